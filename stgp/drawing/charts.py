"""Line charts, scatter charts and heat maps as SVG, for pages, notebooks and experiments."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal, TypeAlias

import attrs

from stgp.drawing.markup import Markup, svg, tag

Point: TypeAlias = tuple[float, float]

_WIDTH, _HEIGHT = 520, 300
_LEFT, _RIGHT, _TOP, _BOTTOM = 70, _WIDTH - 20, 32, _HEIGHT - 46
"""The edges of the plot area, in pixels."""
_LEGEND_ROW_HEIGHT = 18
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
_GRID_COLOUR = "#e4e7eb"
_MAX_POINTS = 1500
"""A longer series is thinned to about this many."""
_PADDING = 0.04
"""The share of an axis that is left empty at each end, so that no mark lies on the border."""
_DARKEST, _PALEST = (0, 82, 140), (220, 234, 244)
"""The red, green and blue of the best cell of a heat map, and of the worst."""


@attrs.frozen
class Series:
    """Some points in one colour. A chart with several series has a legend of their names."""

    name: str
    points: Sequence[Point]
    style: Literal["line", "dots", "rings"] = "line"


@attrs.frozen
class BinnedAxis:
    """An axis of a heat map: the range from `low` to `high`, cut into equal `bins`."""

    name: str
    low: float
    high: float
    bins: int


@attrs.frozen
class _Scale:
    """Maps the values from `low` to `high` onto the pixels from `start` to `end`.

    On a logarithmic scale, `low` and `high` are exponents of ten.
    """

    low: float
    high: float
    start: float
    end: float
    is_log: bool = False
    has_integer_ticks: bool = False

    @staticmethod
    def covering(values: Sequence[float], start: float, end: float) -> _Scale:
        """It is logarithmic if the values are positive and span over three powers of ten."""
        low, high = min(values, default=0), max(values, default=1)
        if is_log := low > 0 and high > 1000 * low:
            low, high = math.log10(low), math.log10(high)
        is_flat = high - low <= 1e-9 * abs(high)
        padding = (abs(high) / 10 or 1) if is_flat else _PADDING * (high - low)
        are_integers = is_log or all(value % 1 == 0 for value in values)
        return _Scale(low - padding, high + padding, start, end, is_log, are_integers)

    def pixel(self, value: float) -> float:
        share = ((math.log10(value) if self.is_log else value) - self.low) / (self.high - self.low)
        return round(self.start + share * (self.end - self.start), 1)

    def ticks(self) -> list[float]:
        """Up to seven values, 1, 2 or 5 times a power of ten apart."""
        least_step = (self.high - self.low) / 7
        power = 10.0 ** math.floor(math.log10(least_step))
        step = next(m * power for m in (1, 2, 5, 10) if m * power >= least_step)
        step = math.ceil(step) if self.has_integer_ticks else step
        first, last = math.ceil(self.low / step - 1e-9), math.floor(self.high / step + 1e-9)
        ticks = [multiple * step for multiple in range(first, last + 1)]
        return [10.0**tick for tick in ticks] if self.is_log else ticks


def chart(title: str, x_label: str, series: Sequence[Series]) -> Markup:
    """A chart whose title names its y axis. Points that are not finite are left out."""
    series = [attrs.evolve(one, points=_drawable(one.points)) for one in series]
    points = [point for one in series for point in one.points]
    x_scale = _Scale.covering([x for x, _ in points], _LEFT, _RIGHT)
    y_scale = _Scale.covering([y for _, y in points], _BOTTOM, _TOP)
    coloured = [(one, _COLOURS[n % len(_COLOURS)]) for n, one in enumerate(series)]
    legend = [
        tag("text", f"■ {one.name}", x=_LEFT, y=_legend_baseline(row), fill=colour)
        for row, (one, colour) in enumerate(coloured if len(series) > 1 else ())
    ]
    return svg(
        _WIDTH,
        _HEIGHT + _LEGEND_ROW_HEIGHT * len(legend),
        title,
        *_captions(title, x_label),
        *_x_ticks(x_scale),
        *_y_ticks(y_scale),
        *(_marks(one, colour, x_scale, y_scale) for one, colour in coloured),
        *legend,
    )


def heat_map(
    title: str,
    axes: Sequence[BinnedAxis],
    values: Mapping[tuple[int, ...], float],
    is_higher_better: bool,
) -> Markup:
    """A grid of cells that are darker the better their values rank.

    Args:
        title: What the values are.
        axes: The x axis and, unless there is only one row of cells, the y axis.
        values: The value of each cell that has one, by its index along each axis.
        is_higher_better: Which end of the values is dark.
    """
    x_axis, y_axis = axes[0], axes[1] if len(axes) > 1 else None
    width, height = (
        (_RIGHT - _LEFT) / x_axis.bins,
        (_BOTTOM - _TOP) / (y_axis.bins if y_axis else 1),
    )
    # Shading by rank keeps one outlier from making all the other cells alike.
    best_first = sorted(set(values.values()), reverse=is_higher_better)
    colours = {
        value: _shade(rank / max(1, len(best_first) - 1)) for rank, value in enumerate(best_first)
    }
    cells = (
        tag(
            "rect",
            tag("title", f"cell {', '.join(map(str, cell))}: {value:.6g}"),
            x=_LEFT + cell[0] * width,
            y=_BOTTOM - (cell[1] + 1) * height if y_axis else _TOP,
            width=width,
            height=height,
            fill=colours[value],
        )
        for cell, value in values.items()
    )
    keys = {
        "best": best_first[0],
        "median": best_first[len(best_first) // 2],
        "worst": best_first[-1],
    }
    legend = (
        tag(
            "text",
            tag("tspan", "■ ", fill=colours[value]),
            f"{label} {value:.4g}",
            x=_LEFT + column * (_RIGHT - _LEFT) / 3,
            y=_legend_baseline(0),
        )
        for column, (label, value) in enumerate(keys.items())
    )
    return svg(
        _WIDTH,
        _HEIGHT + _LEGEND_ROW_HEIGHT,
        title,
        *_captions(title, x_axis.name),
        *_x_ticks(_Scale(x_axis.low, x_axis.high, _LEFT, _RIGHT)),
        *(_labelled_y_axis(y_axis) if y_axis else ()),
        tag("g", *cells, shape_rendering="crispEdges"),
        *legend,
    )


def _shade(paleness: float) -> str:
    channels = zip(_DARKEST, _PALEST, strict=True)
    return "#" + "".join(f"{round(dark + paleness * (pale - dark)):02x}" for dark, pale in channels)


def _labelled_y_axis(axis: BinnedAxis) -> Iterator[Markup]:
    upright = f"translate(16 {(_TOP + _BOTTOM) / 2}) rotate(-90)"
    yield tag("text", axis.name, transform=upright, text_anchor="middle")
    yield from _y_ticks(_Scale(axis.low, axis.high, _BOTTOM, _TOP))


def _captions(title: str, x_label: str) -> list[Markup]:
    return [
        tag("text", title, x=_LEFT, y=18, font_weight="bold", font_size="1.1em"),
        tag("text", x_label, x=(_LEFT + _RIGHT) / 2, y=_HEIGHT - 10, text_anchor="middle"),
    ]


def _legend_baseline(row: int) -> int:
    return _HEIGHT + _LEGEND_ROW_HEIGHT * row + 10


def _drawable(points: Sequence[Point]) -> list[Point]:
    """The points whose differences cannot overflow, thinned evenly but for the last."""
    finite = [point for point in points if all(abs(value) < 1e300 for value in point)]
    return finite[: -1 : len(finite) // _MAX_POINTS + 1] + finite[-1:]


def _x_ticks(scale: _Scale) -> Iterator[Markup]:
    for tick in scale.ticks():
        x = scale.pixel(tick)
        yield tag("line", x1=x, x2=x, y1=_BOTTOM, y2=_TOP, stroke=_GRID_COLOUR)
        yield tag("text", f"{tick:.6g}", x=x, y=_BOTTOM + 17, text_anchor="middle")


def _y_ticks(scale: _Scale) -> Iterator[Markup]:
    for tick in scale.ticks():
        y = scale.pixel(tick)
        yield tag("line", x1=_LEFT, x2=_RIGHT, y1=y, y2=y, stroke=_GRID_COLOUR)
        yield tag("text", f"{tick:.6g}", x=_LEFT - 6, y=y + 4, text_anchor="end")


def _marks(series: Series, colour: str, x_scale: _Scale, y_scale: _Scale) -> Markup:
    pixels = [(x_scale.pixel(x), y_scale.pixel(y)) for x, y in series.points]
    if series.style == "rings":
        rings = (tag("circle", cx=x, cy=y, r=8) for x, y in pixels)
        return tag("g", *rings, fill="none", stroke=colour, stroke_width=2.5)
    if series.style == "dots" or len(pixels) == 1:
        radius = 3.5 if len(pixels) < 100 else 2
        dots = (tag("circle", cx=x, cy=y, r=radius) for x, y in pixels)
        return tag("g", *dots, fill=colour, opacity=0.7)
    points = " ".join(f"{x:g},{y:g}" for x, y in pixels)
    return tag("polyline", points=points, fill="none", stroke=colour, stroke_width=2)
