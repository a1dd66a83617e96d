"""Finding a table's header, row of units and first row of data among the first rows of a file."""

from __future__ import annotations

import itertools
import re
import statistics
from collections.abc import Mapping, Sequence
from typing import TypeAlias

import attrs

from stgp.errors import StgpError, brief
from stgp.tables.files.cells import is_date
from stgp.tables.files.headers import DASHES, read_unit_cell
from stgp.tables.files.numerals import is_numeral, is_word

MAX_COLUMNS = 2000
MAX_PREAMBLE = 1000
"""The header must be among the first this many rows."""
SAMPLE_ROWS = 20
"""How many rows of data are examined to find the separator and the shape of the data."""

CellRow: TypeAlias = Sequence[str]
NumberedRows: TypeAlias = Mapping[int, CellRow]
"""Rows that are not blank, by their number in the file."""


@attrs.frozen
class Layout:
    """Where a table is in its file.

    Attributes:
        header: The cells of the header; empty if there is none.
        units: The cells of the row of units; empty if there is none.
        start: The number of the first row of data.
        skipped: The numbers of the rows of text above the table.
    """

    header: CellRow
    units: CellRow
    start: int
    skipped: Sequence[int]


@attrs.frozen
class DataShape:
    """What a typical row of data looks like.

    Attributes:
        width: How many cells it has.
        filled: How many of those are not blank.
        numeric: The indexes of the columns that hold numbers.
    """

    width: int
    filled: int
    numeric: Sequence[int]

    @staticmethod
    def of(rows: NumberedRows) -> DataShape:
        """Infer it from the last rows that have numbers, since titles and settings come first."""
        if not rows:
            raise StgpError("The table is empty.")
        require_width(max(map(_extent, rows.values())))
        sample: list[CellRow] = []
        for row in reversed(list(rows.values())):
            if _has_numbers(row):
                sample.append(row)
            elif len(sample) > 1 and sum(map(is_word, row)) > 1:
                break  # This may be the header.
            if len(sample) == SAMPLE_ROWS:
                break
        sample = sample or list(rows.values())
        filled = max(statistics.multimode(map(_filled, sample)))
        sample = [row for row in sample if 2 * _filled(row) > filled]
        columns = itertools.zip_longest(*sample, fillvalue="")
        numeric = [
            at
            for at, cells in enumerate(columns)
            if sum(map(is_numeral, cells)) >= max(1, sum(map(is_word, cells)))
        ]
        return DataShape(statistics.mode(map(len, sample)), filled, numeric)

    def word_count(self, row: CellRow) -> int:
        """How many words a row has where the data have numbers."""
        return sum(is_word(row[at]) for at in self.numeric if at < len(row))

    def is_data(self, row: CellRow) -> bool:
        return _filled(row) >= self.filled and not self.word_count(row) and _has_numbers(row)


def require_width(columns: int) -> None:
    """Refuse a table that has too many columns."""
    if columns > MAX_COLUMNS:
        raise StgpError(f"It has {columns:,} columns, and the limit is {MAX_COLUMNS:,}.")


def find_layout(
    rows: NumberedRows, shape: DataShape, comments: NumberedRows | None = None
) -> Layout:
    """Find the header: the row above the data with the most words in the numeric columns.

    Args:
        rows: The first rows of a file.
        shape: What its data are like.
        comments: Lines of comment, split into cells. One of them is the header if no row is.

    Raises:
        StgpError: If the header could be either of two rows, or another table is above it.
    """
    first = next((n for n, row in rows.items() if shape.is_data(row)), max(rows) + 1)
    above = {n: row for n, row in rows.items() if n < first}
    commented = {n: row for n, row in (comments or {}).items() if n < first}
    if shape.numeric:
        header_rows = _header_rows(above, shape)
        header_rows = header_rows or _header_rows(commented, shape, are_comments=True)
    else:
        usual = statistics.median_high(map(_filled, rows.values()))
        header_rows = [next(n for n, row in rows.items() if _filled(row) >= usual)]
    with_data = (n for n, row in rows.items() if _has_numbers(row) and not shape.word_count(row))
    top = header_rows[0] if header_rows else next(with_data, min(rows))
    if not header_rows and _has_numbers_for_names(top, rows):
        header_rows = [top]
    skipped = [n for n in above if n < top]
    _refuse_earlier_table({n: rows[n] for n in skipped}, top)
    cells = [rows[n] if n in rows else commented[n] for n in header_rows]
    return Layout(
        header=cells[0] if cells else (),
        units=cells[1] if len(cells) > 1 else (),
        start=header_rows[-1] + 1 if header_rows else top,
        skipped=skipped,
    )


def _refuse_earlier_table(skipped: NumberedRows, top: int) -> None:
    """Refuse to skip several rows that are mostly numbers, above a table that starts at `top`."""
    numeric = [
        n for n, row in skipped.items() if sum(map(is_numeral, row)) > max(1, _filled(row) / 2)
    ]
    if len(numeric) > 2:
        raise StgpError(
            f"Rows {numeric[0]} to {numeric[-1]} are another table than that from row {top} on. "
            "Save each in a file of its own."
        )


def _header_rows(rows: NumberedRows, shape: DataShape, are_comments: bool = False) -> list[int]:
    """The row numbers of the header and then of any row of units; none if there is no header."""

    def header_score(number: int) -> tuple[int, int]:
        row = rows.get(number, ())
        return (shape.word_count(row), _filled(row)) if 2 * _filled(row) > shape.filled else (0, 0)

    best = max(reversed(list(rows)), key=header_score, default=0)
    if not header_score(best)[0]:
        return []
    if header_score(best - 1) == header_score(best):
        if _is_units(rows[best], shape) or len(shape.numeric) < shape.filled:
            best -= 1  # The lower row is units, or may be data with a stray word.
        elif best - 2 not in rows and not are_comments:
            # With more rows above, the upper row would be the last of a list of settings.
            raise StgpError(
                f"Rows {best - 1} and {best} could each be the header: {brief(rows[best - 1])} "
                f"and {brief(rows[best])}. Remove one, or put units in brackets."
            )
    below = next((number for number in rows if number > best), 0)
    return [best, below] if _is_units(rows.get(below, ()), shape) else [best]


def _is_units(row: CellRow, shape: DataShape) -> bool:
    """Whether a row holds units. A row of data with a stray word or two must not pass."""
    filled = [cell.strip() for cell in row if cell.strip()]
    if filled and all(cell in DASHES for cell in filled):
        return True
    cells = [cell.strip() for at, cell in enumerate(row) if at in shape.numeric]
    if not shape.word_count(row) or any(is_numeral(cell) and cell != "1" for cell in cells):
        return False
    are_units = [read_unit_cell(cell) is not None for cell in cells if is_word(cell)]
    return all(are_units) or ("1" not in cells and 2 * sum(are_units) >= len(are_units))


def _has_numbers_for_names(number: int, rows: NumberedRows) -> bool:
    """Whether a first row is a header such as `land, 2019, 2020`, and not data.

    Raises:
        StgpError: If it is 0, 1, 2 and so on, as a program numbers columns.
    """
    row, others = rows[number], [other for n, other in rows.items() if n > number]
    cells = [cell.strip() for cell in row if cell.strip()]
    is_count = cells == list(map(str, range(len(cells))))
    if is_count and len(row) > 2:
        raise StgpError(
            f"Row {number} is {', '.join(cells[:3])}{', ...' * (len(cells) > 3)}, which may number "
            "the columns or be data. Give the columns names, in its place or above it."
        )
    words = [at for at, cell in enumerate(row) if is_word(cell) and not is_date(cell)]
    recurs = any(other[at : at + 1] == [row[at]] for other in others for at in words)
    if recurs or (not words and row[0].strip()):
        return False
    names = {at: _value(cell) for at, cell in enumerate(row) if is_numeral(cell)}
    are_years = all(name.is_integer() and 1800 < name < 2200 for name in names.values())
    if are_years and len(names) > 1 and len(set(names.values())) == len(names):
        return True
    # Other numeric names, such as wavelengths or doses, lie far outside their columns' values.
    for at, name in names.items():
        values = [_value(other[at]) for other in others if other[at:] and is_numeral(other[at])]
        low, high = min(values, default=0), max(values, default=0)
        if len(values) < 3 or 2 * low - high <= name <= 2 * high - low:
            return False
    return True


def _value(cell: str) -> float:
    """The approximate value of a numeral, with either decimal mark."""
    found = re.search(r"-?\d*[.,]?\d+", cell)
    return float(found[0].replace(",", ".")) if found else 0.0


def _has_numbers(row: CellRow) -> bool:
    return any(map(is_numeral, row))


def _filled(row: CellRow) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _extent(row: CellRow) -> int:
    """The width of a row without its trailing blank cells."""
    return next((at for at in range(len(row), 0, -1) if row[at - 1].strip()), 0)
