"""Line charts, scatter charts and heat maps as SVG."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence

import attrs

from stgp.drawing.markup import Markup, svg, tag

_WIDTH, _HEIGHT = 520, 300
_LEFT, _RIGHT, _TOP, _BOTTOM = 64, 16, 30, 42
_COLOURS = (
    "#0072b2",
    "#d55e00",
    "#009e73",
    "#cc79a7",
    "#e69f00",
    "#56b4e9",
    "#000000",
    "#7f7f7f",
    "#882255",
)
_MOST_POINTS = 1500
_LEGEND_ROW = 16


@attrs.frozen
class Series:
    name: str
    points: Sequence[tuple[float, float]]
    as_dots: bool = False
    as_rings: bool = False


@attrs.frozen
class _Axis:
    """From values to pixels. Values that span over three powers of ten get a logarithmic scale."""

    low: float
    high: float
    is_log: bool
    start: float
    end: float
    is_whole: bool

    @staticmethod
    def of(values: Sequence[float], start: float, end: float) -> _Axis:
        low, high = min(values, default=0), max(values, default=1)
        if low > 0 and high > 1000 * low:
            return _Axis(math.log10(low), math.log10(high), True, start, end, True)
        margin = 0 if high - low > 1e-9 * abs(high) else abs(high) / 10 or 1
        return _Axis(
            low - margin, high + margin, False, start, end, all(v % 1 == 0 for v in values)
        )

    def at(self, value: float) -> float:
        share = ((math.log10(value) if self.is_log else value) - self.low) / (self.high - self.low)
        return round(self.start + share * (self.end - self.start), 1)

    def ticks(self) -> list[float]:
        rough = (self.high - self.low) / 6
        power = 10.0 ** math.floor(math.log10(rough))
        step = next(m * power for m in (1, 2, 5, 10) if m * power >= rough)
        step = math.ceil(step) if self.is_whole else step
        marks = range(math.ceil(self.low / step - 1e-9), math.floor(self.high / step + 1e-9) + 1)
        return [10.0 ** (mark * step) if self.is_log else mark * step for mark in marks]


def chart(title: str, across: str, series: Sequence[Series]) -> Markup:
    """Points that are not finite are left out, and a long series is thinned."""
    series = [attrs.evolve(one, points=_drawable(one.points)) for one in series]
    x = _Axis.of([p[0] for one in series for p in one.points], _LEFT, _WIDTH - _RIGHT)
    y = _Axis.of([p[1] for one in series for p in one.points], _HEIGHT - _BOTTOM, _TOP)
    named = len(series) if len(series) > 1 else 0
    return svg(
        _WIDTH,
        _HEIGHT + _LEGEND_ROW * named,
        title,
        *_captions(title, across),
        *_grid(x, y),
        *(_marks(one, _COLOURS[n % len(_COLOURS)], x, y) for n, one in enumerate(series)),
        *(
            tag(
                "text",
                f"■ {one.name}",
                x=_LEFT,
                y=_HEIGHT + _LEGEND_ROW * n + 8,
                fill=_COLOURS[n % len(_COLOURS)],
            )
            for n, one in enumerate(series[:named])
        ),
    )


def heat_map(
    title: str,
    sides: Sequence[tuple[str, float, float, int]],
    values: Mapping[tuple[int, ...], float],
    is_higher_better: bool,
) -> Markup:
    """Cells that are darker the better their values rank.

    Args:
        title: What the values are.
        sides: For one or two axes, the name, the two ends and the number of cells.
        values: The value of each cell that has one, by its indexes.
        is_higher_better: Which end of the values is dark.
    """
    (across, *ends, columns), (up, *heights, rows) = [*sides, ("", 0, 1, 1)][:2]
    x = _Axis(ends[0], ends[1], False, _LEFT, _WIDTH - _RIGHT, False)
    y = _Axis(heights[0], heights[1], False, _HEIGHT - _BOTTOM, _TOP, False)
    width, height = (x.end - x.start) / columns, (y.start - y.end) / rows
    ranked = sorted(set(values.values()), reverse=not is_higher_better)
    shades = {value: 0.12 + 0.88 * (n + 1) / len(ranked) for n, value in enumerate(ranked)}
    cells = (
        tag(
            "rect",
            tag("title", f"cell {', '.join(map(str, cell))}: {value:.6g}"),
            x=x.start + cell[0] * width,
            y=y.start - ((*cell, 0)[1] + 1) * height,
            width=width,
            height=height,
            opacity=shades[value],
        )
        for cell, value in values.items()
    )
    key = f"{title}: {ranked[0]:.4g} (pale) to {ranked[-1]:.4g} (dark)"
    return svg(
        _WIDTH,
        _HEIGHT,
        title,
        *_captions(key, across),
        tag("text", up, transform=f"translate(14 {_HEIGHT / 2}) rotate(-90)", text_anchor="middle"),
        *_grid(x, y, has_rows=bool(up)),
        tag("g", *cells, fill=_COLOURS[0], shape_rendering="crispEdges"),
    )


def _captions(title: str, across: str) -> list[Markup]:
    middle = (_LEFT + _WIDTH - _RIGHT) / 2
    return [
        tag("text", title, x=_LEFT, y=16, font_weight="bold", font_size=13),
        tag("text", across, x=middle, y=_HEIGHT - 8, text_anchor="middle"),
    ]


def _drawable(points: Sequence[tuple[float, float]]) -> list[tuple[float, float]]:
    finite = [point for point in points if all(abs(value) < 1e300 for value in point)]
    return finite[: -1 : len(finite) // _MOST_POINTS + 1] + finite[-1:]


def _grid(x: _Axis, y: _Axis, has_rows: bool = True) -> Iterator[Markup]:
    for tick in y.ticks() if has_rows else ():
        yield tag("line", x1=x.start, x2=x.end, y1=y.at(tick), y2=y.at(tick), stroke="#e4e7eb")
        yield tag("text", f"{tick:.6g}", x=_LEFT - 6, y=y.at(tick) + 4, text_anchor="end")
    for tick in x.ticks():
        yield tag("line", x1=x.at(tick), x2=x.at(tick), y1=y.start, y2=y.end, stroke="#e4e7eb")
        yield tag("text", f"{tick:.6g}", x=x.at(tick), y=y.start + 16, text_anchor="middle")


def _marks(series: Series, colour: str, x: _Axis, y: _Axis) -> Markup:
    pixels = [(x.at(a), y.at(b)) for a, b in series.points]
    if series.as_rings:
        rings = (tag("circle", cx=a, cy=b, r=8) for a, b in pixels)
        return tag("g", *rings, fill="none", stroke=colour, stroke_width=2.5)
    if series.as_dots or len(pixels) == 1:
        radius = 3.5 if len(pixels) < 100 else 2
        return tag(
            "g", *(tag("circle", cx=a, cy=b, r=radius) for a, b in pixels), fill=colour, opacity=0.7
        )
    points = " ".join(f"{a:g},{b:g}" for a, b in pixels)
    return tag("polyline", points=points, fill="none", stroke=colour, stroke_width=2)
