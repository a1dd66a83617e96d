"""Values and tables as plain text, for a terminal, a page or a spreadsheet."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Protocol

from stgp.drawing.markup import printable


class Printer(Protocol):
    """What IPython and Hypothesis pass to `_repr_pretty_`.

    Without that method, Hypothesis prints an attrs class field by field and ignores its `repr`.
    """

    def text(self, text: str, /) -> object: ...


def value_text(value: object) -> str:
    """A value for a reader: a float to six digits, a boolean as yes or no, and `None` as a dash."""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, tuple):
        return f"({', '.join(map(value_text, value))})"
    if isinstance(value, float):
        return f"{value:.6g}"
    return "-" if value is None else str(value)


def flattened(figures: Mapping[str, object]) -> Iterator[tuple[str, object]]:
    """Each name and value, with a pair `("outer: inner", value)` for each item of a nested dict."""
    for name, value in figures.items():
        if isinstance(value, Mapping) and value:
            yield from ((f"{name}: {inner}", item) for inner, item in flattened(value))
        else:
            yield str(name), value


def table_text(rows: Sequence[Sequence[object]]) -> str:
    """Rows of values in aligned columns, with any control characters escaped."""
    cells = [[printable(value_text(value)).replace("\n", "\\n") for value in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


def spreadsheet_safe(cell: str) -> str:
    """A CSV cell, with a leading apostrophe if a spreadsheet would run it as a formula."""
    is_formula = cell.lstrip().startswith(("=", "+", "-", "@")) or cell.startswith(("\t", "\r"))
    return f"'{cell}" if is_formula else cell
