"""Numbers and tables as plain text."""

from collections.abc import Sequence
from typing import Protocol

from stgp.drawing.markup import printable


class Printer(Protocol):
    """Hypothesis's. It lists the fields of an attrs class, unless that has `_repr_pretty_`."""

    def text(self, text: str, /) -> object: ...


def value_text(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, tuple):
        return f"({', '.join(map(value_text, value))})"
    return "-" if value is None else f"{value:.6g}" if isinstance(value, float) else str(value)


def table_text(rows: Sequence[Sequence[object]]) -> str:
    cells = [[printable(value_text(value)).replace("\n", "\\n") for value in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


def inert(cell: str) -> str:
    """Text that a spreadsheet will not take for a formula."""
    return (
        f"'{cell}"
        if cell.lstrip().startswith(("=", "+", "-", "@")) or cell[:1] in ("\t", "\r")
        else cell
    )
