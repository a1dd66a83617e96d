"""What the pages of runs and of fits have in common."""

from __future__ import annotations

from collections.abc import Container, Iterable, Mapping, Sequence

from stgp.drawing.markup import Markup, tag


def table(
    heads: Sequence[object] | None, rows: Iterable[Sequence[object]], marked: Container[int] = ()
) -> Markup:
    """`marked` has the indexes of the rows that stand out."""
    first = [tag("tr", *(tag("th", head) for head in heads))] if heads else []
    lines = (
        tag(
            "tr", *(tag("td", cell) for cell in row), **({"class": "marked"} if n in marked else {})
        )
        for n, row in enumerate(rows)
    )
    return tag("table", *first, *lines)


def side_by_side(*charts: Markup) -> Markup:
    return tag("div", *charts, class_="charts")


def closing_sections(checks: str | None, settings: Mapping[str, object]) -> list[Markup]:
    return [
        *([tag("h2", "Checks"), tag("pre", checks)] if checks else []),
        tag("h2", "Settings"),
        table(None, [(key, _setting(value)) for key, value in settings.items()]),
    ]


def _setting(stored: object) -> str:
    if isinstance(stored, list):
        return f"[{', '.join(map(_setting, stored))}]"
    if not isinstance(stored, dict):
        return str(stored)
    fields = ", ".join(
        f"{key}={_setting(value)}" for key, value in stored.items() if key != "operator"
    )
    return f"{stored['operator']}({fields})" if "operator" in stored else fields
