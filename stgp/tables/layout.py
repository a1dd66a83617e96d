"""Where a table is among the first rows of a file: its header, its units and its data."""

from __future__ import annotations

import collections
import itertools
import re
import statistics
from collections.abc import Mapping, Sequence
from typing import TypeAlias

import attrs

from stgp.errors import StgpError
from stgp.tables.cells import is_date
from stgp.tables.headers import unit_in_row
from stgp.tables.numerals import is_numeral, is_word

MAX_COLUMNS = 2000
MAX_PREAMBLE = 1000
"""The header must be among so many rows."""
SAMPLE_ROWS = 20

Row: TypeAlias = Sequence[str]
Rows: TypeAlias = Mapping[int, Row]
"""Rows that are not blank, by their number in the file."""


@attrs.frozen
class Layout:
    """The cells of the header and of the row of units, each empty if there is no such row.

    The data start at the row numbered `start`, and `skipped` are the rows of text above the table.
    """

    header: Row
    units: Row
    start: int
    skipped: Sequence[int]


@attrs.frozen
class Shape:
    """What a row of data is like: its `width`, how many cells it fills, and where numbers are."""

    width: int
    filled: int
    numeric: Sequence[int]

    @staticmethod
    def of(rows: Rows) -> Shape:
        """From the last rows that have numbers, as titles and settings come first."""
        if not rows:
            raise StgpError("The table is empty.")
        if (widest := max(map(_extent, rows.values()))) > MAX_COLUMNS:
            raise StgpError(f"It has {widest:,} columns, and the limit is {MAX_COLUMNS:,}.")
        sample: list[Row] = []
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
        return Shape(statistics.mode(map(len, sample)), filled, numeric)

    def words(self, row: Row) -> int:
        """How many words a row has where the data have numbers."""
        return sum(is_word(row[at]) for at in self.numeric if at < len(row))

    def is_data(self, row: Row) -> bool:
        return _filled(row) >= self.filled and not self.words(row) and _has_numbers(row)


def find_layout(rows: Rows, shape: Shape, comments: Rows | None = None) -> Layout:
    """The header is the row above the data that has the most words where they have numbers.

    Args:
        rows: The first rows of a file.
        shape: What its data are like.
        comments: Lines of comment, split into cells. One of them is the header if no row is.
    """
    first = next((n for n, row in rows.items() if shape.is_data(row)), max(rows) + 1)
    above = {n: row for n, row in rows.items() if n < first}
    commented = {n: row for n, row in (comments or {}).items() if n < first}
    if not shape.numeric:
        usual = statistics.median_high(map(_filled, rows.values()))
        heads = [next(n for n, row in rows.items() if _filled(row) >= usual)]
    else:
        heads = _header_rows(above, shape) or _header_rows(commented, shape)
    if not heads and first in rows and _names_periods(first, rows):
        heads = [first]
    if not heads:
        start = next(
            (n for n, row in rows.items() if not shape.words(row) and _has_numbers(row)), 1
        )
        return Layout((), (), start, [n for n in above if n < start])
    header, *units = ({**commented, **rows}[n] for n in heads)
    return Layout(
        header, units[0] if units else (), heads[-1] + 1, [n for n in above if n < heads[0]]
    )


def _header_rows(rows: Rows, shape: Shape) -> list[int]:
    """The number of the header's row, and then that of the row of units if there is one."""

    def wordiness(number: int) -> tuple[int, int]:
        row = rows.get(number, ())
        return (shape.words(row), _filled(row)) if 2 * _filled(row) > shape.filled else (0, 0)

    def is_units(number: int) -> bool:
        """A row of data with a stray word or two must not pass for one."""
        row = rows.get(number, ())
        cells = [cell.strip() for at, cell in enumerate(row) if at in shape.numeric]
        if not shape.words(row) or any(is_numeral(cell) and cell != "1" for cell in cells):
            return False
        are_units = [unit_in_row(cell) is not None for cell in cells if is_word(cell)]
        return all(are_units) or ("1" not in cells and 2 * sum(are_units) >= len(are_units))

    best = max(reversed(list(rows)), key=wordiness, default=0)
    if not wordiness(best)[0]:
        return []
    # The lower of two full rows of words is the header only if it could be nothing else.
    could_be_data = len(shape.numeric) < shape.filled or _has_repeats(rows[best])
    if wordiness(best - 1) == wordiness(best) and (is_units(best) or could_be_data):
        best -= 1
    below = next((number for number in rows if number > best), 0)
    return [best, below] if is_units(below) else [best]


def _names_periods(number: int, rows: Rows) -> bool:
    """Whether a row is a header such as `country, 2019, 2020`, and not the first row of data."""
    row, others = rows[number], [other for n, other in rows.items() if n > number]
    periods = [cell.strip() for cell in row if is_numeral(cell)]
    words = {at: cell for at, cell in enumerate(row) if is_word(cell) and not is_date(cell)}
    recurs = any(other[at : at + 1] == [cell] for other in others for at, cell in words.items())
    are_whole = all(re.fullmatch(r"\d{1,9}", cell) for cell in periods)
    steps = {int(b) - int(a) for a, b in itertools.pairwise(periods)} if are_whole else {0}
    return bool(words) and not recurs and all(step > 0 for step in steps)


def _has_numbers(row: Row) -> bool:
    return any(map(is_numeral, row))


def _has_repeats(row: Row) -> bool:
    return any(count > 1 for cell, count in collections.Counter(row).items() if cell.strip())


def _filled(row: Row) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _extent(row: Row) -> int:
    return next((at for at in range(len(row), 0, -1) if row[at - 1].strip()), 0)
