"""The tables, rows of charts and closing sections that the pages of runs and of fits share."""

from __future__ import annotations

import re
from collections.abc import Container, Iterable, Mapping, Sequence
from typing import Any, TypeAlias

from stgp.drawing.charts import Point, Series, chart
from stgp.drawing.markup import Markup, tag

Stored: TypeAlias = Mapping[str, Any]
"""An object that was read from a JSON document. See docs/formats.md."""


def table(
    header: Sequence[object], rows: Iterable[Sequence[object]], marked: Container[int] = ()
) -> Markup:
    """A table that scrolls sideways on a narrow screen. The rows at `marked` are highlighted."""
    lines = [tag("tr", *(tag("th", name) for name in header))]
    for index, row in enumerate(rows):
        highlight = {"class": "marked"} if index in marked else {}
        lines.append(tag("tr", *(tag("td", cell) for cell in row), **highlight))
    return tag("div", tag("table", *lines), class_="data")


def fact_table(facts: Iterable[tuple[str, object]], caption: str | None = None) -> Markup:
    """A row for each name and its value."""
    rows = (tag("tr", tag("th", name), tag("td", value)) for name, value in facts)
    return tag("table", tag("caption", caption) if caption else "", *rows, class_="facts")


def side_by_side(*charts: Markup) -> Markup:
    return tag("div", *charts, class_="charts")


def capitalized(text: str) -> str:
    """Unlike `str.capitalize`, it leaves all but the first letter alone."""
    return text[:1].upper() + text[1:]


def front_chart(
    y_label: str, x_label: str, points: Sequence[Point], marked: Iterable[int], mark_name: str
) -> Markup:
    """A Pareto front, with a ring around each of the points at the indexes `marked`."""
    series = [Series("on the front", points, "dots")]
    if ringed := [points[index] for index in marked]:
        series.append(Series(mark_name, ringed, "rings"))
    return chart(capitalized(y_label), x_label, series)


def without_open_sufficiency(checks: str, replacement: str = "") -> str:
    """The text of the checks, less the line that says that sufficiency is unknown."""
    return re.sub(r"(?m)^sufficiency: unknown.*\n?", replacement, checks)


def closing_sections(checks: str | None, settings: Stored) -> list[Markup]:
    """The report of the checks, if there is one, and the settings."""
    shown = [(name, _setting_text(value)) for name, value in settings.items()]
    return [
        *([tag("h2", "Checks"), tag("pre", checks, class_="wrapped")] if checks else []),
        tag("h2", "Settings"),
        fact_table(shown),
    ]


def _setting_text(stored: object) -> str:
    """A stored setting as it would be written in Python, such as `Tournament(size=7)`."""
    if isinstance(stored, list):
        return f"[{', '.join(map(_setting_text, stored))}]"
    if not isinstance(stored, dict):
        return str(stored)
    fields = ", ".join(
        f"{key}={_setting_text(value)}" for key, value in stored.items() if key != "operator"
    )
    return f"{stored['operator']}({fields})" if "operator" in stored else fields
