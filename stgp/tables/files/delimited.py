"""Splitting a text file into cells, which are separated by a character or by runs of spaces."""

from __future__ import annotations

import csv
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import attrs
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from bs4.dammit import UnicodeDammit

from stgp.errors import StgpError, brief
from stgp.tables.files.cells import TEXT
from stgp.tables.files.layout import (
    MAX_PREAMBLE,
    SAMPLE_ROWS,
    CellRow,
    DataShape,
    Layout,
    find_layout,
)
from stgp.tables.files.numerals import is_numeral, is_word

SPACES = " "
"""The separator of a file whose columns are aligned with spaces or tabs."""

_ENCODINGS = ["utf-8", "windows-1252"]
"""These are tried in order, unless a byte-order mark names the encoding."""
_TAIL_LENGTH = 4000
"""How many characters at the end of a file may hold notes and totals without slowing the read."""
_LINE = re.compile(r".*\n|.+")
_DECORATION = r"```|sep=.\W*$|(?=.*(?:---|===))[-=+|: ]+$"
"""A line that carries no data: a code fence, Excel's `sep=`, or a ruled line."""
_COMMENT_START = r"[#@](?![\w/!?]*[,;\t|])|//|% "
"""How a comment starts. `#N/A,` and `#1,` start rows of data."""
_DECORATED_LINE = re.compile(f" *(?:{_DECORATION})")
_SKIPPED_LINE = re.compile(f" *(?:{_COMMENT_START}|{_DECORATION})")
_NAME_WITH_UNIT = re.compile(
    r"\"[^\"]*\"|[^\s\[(]+(?: ?(?:\[[^\]]*\]|\([^)]*\)))?\S*|\[[^\]]*\]|\S+"
)
"""One column's name with its unit, such as `t (s)`, in a header that is separated by spaces."""


class _Record(NamedTuple):
    """One row of a file, which spans several lines if a quoted cell does.

    Attributes:
        number: The row's number, as a spreadsheet would show it.
        line_index: The index of its first line.
        line: The text of its first line.
        cells: Its cells; none for a comment or an empty line.
    """

    number: int
    line_index: int
    line: str
    cells: list[str]


def read_delimited(path: Path) -> tuple[pd.DataFrame, Layout, str]:
    """Read a text file.

    Returns:
        The rows of data as strings, labelled by their row numbers; the layout; and the separator.
    """
    text = _decoded(path.read_bytes())
    first_lines = itertools.islice(_LINE.finditer(text), MAX_PREAMBLE)
    lines = [line[0].removesuffix("\n") for line in first_lines]
    separator = _separator([line for line in lines if not _SKIPPED_LINE.match(line)])
    # These lines may end inside a quoted cell, so bad quoting is not refused until later.
    records = list(_records(lines, separator, strict=False))
    layout, shape = _layout(records, separator)
    below = (record for record in records if record.number >= layout.start)
    first = next((one for one in below if one.line and not _DECORATED_LINE.match(one.line)), None)
    start, skipped = (first.number, first.line_index) if first else (layout.start, len(lines))
    offset = sum(len(line) + 1 for line in lines[:skipped])
    shape = attrs.evolve(shape, width=len(layout.header) or shape.width)
    # Notes and totals come last, and everything before them is usually regular.
    cut = max(offset, text.rfind("\n", 0, -_TAIL_LENGTH) + 1)
    if (head := _read_regular(text[offset:cut], separator, shape.width, start)) is None:
        return _read_irregular(text[offset:], separator, shape, start), layout, separator
    tail = _read_irregular(text[cut:], separator, shape, start + len(head))
    return pd.concat([head, tail]), layout, separator


def _layout(records: Sequence[_Record], separator: str) -> tuple[Layout, DataShape]:
    """Find the layout, allowing for a header in a comment and an unnamed column of row names."""
    rows = {one.number: one.cells for one in records if any(map(str.strip, one.cells))}
    shape, comments = DataShape.of(rows), {}
    for number, _, line, cells in records:
        if not cells and re.match(" *[#%/]", line):
            names = _header_cells(re.sub(r"^ *(#+(?! of )|%|//) *", "", line), separator, shape)
            if len(names) == shape.width and not any(map(is_numeral, names)):
                comments[number] = names
        elif separator == SPACES and number in rows:
            is_like_data = len(cells) == shape.width and any(map(is_numeral, cells))
            rows[number] = cells if is_like_data else _header_cells(line, SPACES, shape)
    layout = find_layout(rows, shape, comments)
    data = [one for one in records if one.number >= layout.start and one.number in rows]
    if len(layout.header) == shape.width - 1 and _have_row_names(data, separator):
        units = ["", *layout.units] if layout.units else ()
        layout = attrs.evolve(layout, header=["", *layout.header], units=units)
    is_under_a_word = not layout.header and layout.start - 1 in layout.skipped
    if is_under_a_word and data and all(re.fullmatch(r"-?\d+,\d+", one.line) for one in data):
        raise StgpError(
            f"Row {layout.start} has {brief(data[0].line)}, which may be two numbers or one with "
            "a decimal comma. Name both columns, or write decimal points."
        )
    return layout, shape


def _decoded(data: bytes) -> str:
    """A file's text, with every line ending in a line feed."""
    # Latin-1 decodes any bytes, so the library never goes on to guess or to replace characters.
    decoded = UnicodeDammit(data or b"\n", user_encodings=[*_ENCODINGS, "latin-1"])
    text, encoding = decoded.unicode_markup or "", decoded.original_encoding or "utf-8"
    is_binary = text.count("\0", 0, 1000) > 10  # A database's export may have a stray NUL or two.
    if is_binary or not encoding.startswith(("utf", *_ENCODINGS)):
        raise StgpError("It is not text in UTF-8, UTF-16 or Windows-1252; save it as UTF-8.")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _separator(lines: Sequence[str]) -> str:
    """The separator of some lines, judged by the last of them that have digits."""
    lines = [line for line in lines if re.search(r"\w", line)]
    sample = ([line for line in lines if re.search(r"\d", line)] or lines)[-SAMPLE_ROWS:]
    # Lines of numbers with spaces between them may have decimal commas, which separate nothing.
    numeric = [line for line in sample if all(map(is_numeral, _split(line, SPACES)))]
    widths = {len(_split(line, SPACES)) for line in numeric}
    if 2 * len(numeric) > len(sample) and len(widths) == 1 and widths != {1}:
        tabs = {line.count("\t") for line in numeric}
        return "\t" if len(tabs) == 1 and tabs != {0} else SPACES

    def splits(mark: str, into_numbers: bool = False) -> bool:
        """Whether a mark splits at least half of the lines, and optionally isolates a number."""
        rows = [record.cells for record in _records(sample, mark, strict=False)]
        split = [row for row in rows if len(row) > 1]
        if into_numbers:
            split = [row for row in split if any(map(is_numeral, row))]
        return 2 * len(split) >= len(rows)

    marks = [mark for mark in "\t;|," if splits(mark) and not _is_boxed(sample, mark)]
    if not marks:
        return SPACES if splits(SPACES, into_numbers=True) else ","
    # A bar or a semicolon may just be part of a cell's text, and then it isolates no number.
    return next((mark for mark in marks if splits(mark, into_numbers=True)), marks[0])


def _is_boxed(lines: Sequence[str], mark: str) -> bool:
    """Whether `mark` is a bar that only frames the table, as in Stata's listings."""
    return mark == "|" and all(re.fullmatch(r"[ \d.]*\|[^|]*\| *", line) for line in lines[-1:])


def _split(line: str, separator: str) -> list[str]:
    """The cells of a line that has no quotation mark."""
    return line.replace("|", " ").split() if separator == SPACES else line.split(separator)


def _records(
    lines: Iterable[str], separator: str, start: int = 1, strict: bool = True
) -> Iterator[_Record]:
    """Parse lines as rows, numbered from `start`. Bad quoting is refused only if `strict`."""
    source = enumerate(lines)
    for number, (index, line) in enumerate(source, start):
        if not line or _SKIPPED_LINE.match(line):
            yield _Record(number, index, line, [])
        elif '"' not in line:
            yield _Record(number, index, line, _split(line, separator))
        else:
            first = line.strip().replace("\t", " ") if separator == SPACES else line
            ended = (f"{one}\n" for one in itertools.chain([first], (more for _, more in source)))
            try:
                reader = csv.reader(
                    ended, delimiter=separator, skipinitialspace=True, strict=strict
                )
                yield _Record(number, index, line, next(reader))
            except csv.Error:
                if strict:
                    raise StgpError(
                        f"Row {number} has a quotation mark that does not enclose a whole cell: "
                        f"{brief(line)}. Remove it, or double it inside a quoted cell."
                    ) from None


def _header_cells(line: str, separator: str, shape: DataShape) -> list[str]:
    """Split a line that may be the header.

    Where spaces separate the columns, a name may contain one too, as in `flow rate` or `t (s)`. So
    several ways of splitting are tried. If none gives a name for each column, the line is one cell.
    """
    if separator != SPACES:
        return [cell for one in _records([line], separator, strict=False) for cell in one.cells]
    line = line.replace("|", " ").strip()
    ways = _NAME_WITH_UNIT.findall(line), re.split(r"\s{2,}|\t", line), line.split()
    fitting = (way for width in (shape.width, shape.width - 1) for way in ways if len(way) == width)
    return [cell.strip('"') for cell in next(fitting, [line])]


def _have_row_names(data: Sequence[_Record], separator: str) -> bool:
    """Whether the first cells name the rows, as R, Stata and pandas print them."""
    names = [record.cells[0] for record in data]
    if len(set(names)) < len(names) or not any(record.cells[-1].strip() for record in data):
        return False
    is_counter = all(re.fullmatch(r"\d+\.?", name) for name in names)
    are_names = separator in (SPACES, "\t") and (is_counter or all(map(is_word, names)))
    return are_names or data[0].line.startswith('"')


def _read_regular(body: str, separator: str, width: int, start: int) -> pd.DataFrame | None:
    """Read rows with Arrow, which is fast. It is `None` unless each line is one full row."""
    if separator == SPACES:
        if '"' in body:
            return None
        body = "\n".join([" ".join(line.split()) for line in body.split("\n")])
    # Arrow cannot skip comments, or a space before a quotation mark. Searching for one character
    # is much faster than for several, so each mark's last character is looked for first.
    marks = "\n#", "\n@", "\n%", "\n//", f'{separator} "'
    if _SKIPPED_LINE.match(body[:9]) or any(mark[-1] in body and mark in body for mark in marks):
        return None
    names = list(map(str, range(width)))
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(body.encode()),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False),
            pyarrow.csv.ParseOptions(delimiter=separator, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.large_string()),
                null_values=[""],
                strings_can_be_null=True,
            ),
        )
    except pa.ArrowInvalid:
        return None
    if '"' in body and (len(table) != body.count("\n") or body.count('"') % 2):
        return None
    frame: pd.DataFrame = table.to_pandas(types_mapper=lambda _: TEXT)
    return frame.set_axis(frame.index + start).set_axis(range(width), axis=1)


def _read_irregular(body: str, separator: str, shape: DataShape, start: int) -> pd.DataFrame:
    """Read rows in Python, skipping comments and trailing notes.

    A short row is padded with empty cells. Where spaces separate the cells it is refused instead,
    since nothing shows which cell is missing.
    """
    rows, width = {}, shape.width
    for number, _, line, cells in _records(body.split("\n"), separator, start):
        if any(cells):
            rows[number] = cells
        elif not cells and 0 not in shape.numeric:
            split = _split(line, separator)
            if len(split) == width and shape.is_data(split):
                raise StgpError(
                    f"Row {number} may be a comment or data: {brief(line)}. Remove it, or put its "
                    "first cell in quotation marks."
                )
    while rows and width > 1 and _is_note(rows[last := next(reversed(rows))], separator, width):
        del rows[last]
    for number, row in rows.items():
        if len(row) != width and (separator == SPACES or any(map(str.strip, row[width:]))):
            fix = (
                "Write NA in an empty cell, and put text that has spaces in quotation marks."
                if separator == SPACES
                else f"Put a cell that contains {separator!r} in quotation marks."
            )
            raise StgpError(
                f"Row {number} has {len(row)} cells, but the table has {width} columns: "
                f"{brief(separator.join(row))}. {fix}"
            )
    padded = [row if len(row) == width else (row + [""] * width)[:width] for row in rows.values()]
    row_numbers = np.array(list(rows), np.int64)
    frame = pd.DataFrame(padded, row_numbers, range(width), dtype=object).astype(TEXT)
    return frame.mask(frame == "")


def _is_note(row: CellRow, separator: str, width: int) -> bool:
    """Whether a line under the table is prose."""
    if separator == SPACES:
        return len(row) != width and 2 * sum(map(is_word, row)) > len(row)
    return len(row) == 1 and is_word(row[0])
