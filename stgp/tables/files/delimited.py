"""The cells of a text file, whose columns are parted by a character or by spaces."""

from __future__ import annotations

import csv
import io
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import attrs
import charset_normalizer
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from stgp.errors import StgpError, brief
from stgp.tables.files.cells import TEXT
from stgp.tables.files.layout import MAX_PREAMBLE, SAMPLE_ROWS, Layout, Row, Shape, find_layout
from stgp.tables.files.numerals import is_numeral, is_word

SPACES = " "

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_TAIL = 4000
_LINE = re.compile(r".*\n|.+")
_RULE = r"```|sep=.\W*$|(?=.*(?:---|===))[-=+|: ]+$"
"""A code fence, Excel's `sep=` or a ruled line."""
_REMARK = r"[#@](?![\w/!?]*[,;\t|])|//|% "
"""How a comment starts. `#N/A,` and `#1,` start rows of data."""
_COMMENT = re.compile(f" *(?:{_REMARK}|{_RULE})")
_BRACKETED = re.compile(r"\"[^\"]*\"|[^\s\[(]+(?: ?(?:\[[^\]]*\]|\([^)]*\)))?\S*|\[[^\]]*\]|\S+")
"""A name in a header that is parted by spaces, with its unit."""


class _Record(NamedTuple):
    """A row: its number, the index and the text of its first line, and its cells, if no comment."""

    number: int
    line_index: int
    line: str
    cells: list[str]


def read_delimited(path: Path) -> tuple[pd.DataFrame, Layout, str]:
    """The rows of data as text, labelled by their numbers; the layout; and the separator."""
    text = _decoded(path.read_bytes())
    lines = [
        line[0].removesuffix("\n") for line in itertools.islice(_LINE.finditer(text), MAX_PREAMBLE)
    ]
    separator = _separator([line for line in lines if not _COMMENT.match(line)])
    # These lines may end inside a quoted cell, so only the data are held to the rules of quoting.
    records = list(_records(lines, separator, 1, strict=False))
    layout, shape = _layout(records, separator)
    below = (record for record in records if record.number >= layout.start)
    first = next((r for r in below if r.line and not re.match(f" *(?:{_RULE})", r.line)), None)
    start, skipped = (first.number, first.line_index) if first else (layout.start, len(lines))
    begin = sum(map(len, lines[:skipped])) + skipped
    shape = attrs.evolve(shape, width=len(layout.header) or shape.width)
    # Notes and totals come last, and all before them is usually regular.
    cut = max(begin, text.rfind("\n", 0, -_TAIL) + 1)
    if (head := _rectangle(text[begin:cut], separator, shape.width, start)) is None:
        return _ragged(text[begin:], separator, shape, start), layout, separator
    tail = _ragged(text[cut:], separator, shape, start + len(head))
    return pd.concat([head, tail]), layout, separator


def _layout(records: Sequence[_Record], separator: str) -> tuple[Layout, Shape]:
    rows = {one.number: one.cells for one in records if any(map(str.strip, one.cells))}
    shape, comments = Shape.of(rows), {}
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
    found = charset_normalizer.from_bytes(data, cp_isolation=_ENCODINGS, threshold=0.5)
    if (best := found.best()) is None:
        raise StgpError("It is not text in UTF-8, UTF-16 or Windows-1252; save it as UTF-8.")
    # Other text is seldom valid UTF-8, yet a lone `Δ` may be ranked as two letters of Windows-1252.
    is_utf8 = best.encoding in ("utf_8", "cp1252") and any(
        "utf_8" in match.could_be_from_charset for match in found
    )
    return io.TextIOWrapper(io.BytesIO(data), "utf-8-sig" if is_utf8 else best.encoding).read()


def _separator(lines: Sequence[str]) -> str:
    """The first character that splits most of the last lines; failing that, spaces."""
    lines = [line for line in lines if re.search(r"\w", line)]
    sample = ([line for line in lines if re.search(r"\d", line)] or lines)[-SAMPLE_ROWS:]
    # Spaces come first for lines of nothing but numbers, which may have decimal commas.
    numbers = [line for line in sample if all(map(is_numeral, _split(line, SPACES)))]
    widths = {len(_split(line, SPACES)) for line in numbers}
    tabs = {line.count("\t") for line in numbers}
    if 2 * len(numbers) > len(sample) and len(widths) == 1 and widths != {1}:
        return "\t" if len(tabs) == 1 and tabs != {0} else SPACES
    grids = {}
    for mark in ("\t", ";", "|", ",", SPACES):
        rows = [record.cells for record in _records(sample, mark, 1, strict=False)]
        if 2 * sum(len(row) > 1 for row in rows) >= len(rows) and not _is_boxed(sample, mark):
            grids[mark] = 2 * sum(len(r) > 1 and any(map(is_numeral, r)) for r in rows) >= len(rows)
    # A bar or a semicolon may only stand in the text of a cell, and then sets no number free.
    marks = [mark for mark in grids if mark != SPACES] or [m for m in grids if grids[m]] or [","]
    return next((mark for mark in marks if grids.get(mark)), marks[0])


def _is_boxed(lines: Sequence[str], mark: str) -> bool:
    """Whether a bar only frames the table, as in what Stata lists."""
    return mark == "|" and all(re.fullmatch(r"[ \d.]*\|[^|]*\| *", line) for line in lines[-1:])


def _split(line: str, separator: str) -> list[str]:
    """For a line that has no quotation mark."""
    return line.replace("|", " ").split() if separator == SPACES else line.split(separator)


def _records(
    lines: Iterable[str], separator: str, start: int, strict: bool = True
) -> Iterator[_Record]:
    source = enumerate(lines)
    for number, (index, line) in enumerate(source, start):
        if not line or _COMMENT.match(line):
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


def _header_cells(line: str, separator: str, shape: Shape) -> list[str]:
    """Where spaces part the columns, a name may have one too: `flow rate`, or `t (s)`.

    A line that gives no name for each column is then one cell.
    """
    if separator != SPACES:
        return [cell for one in _records([line], separator, 1, strict=False) for cell in one.cells]
    line = line.replace("|", " ").strip()
    ways = _BRACKETED.findall(line), re.split(r"\s{2,}|\t", line), line.split()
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


def _rectangle(body: str, separator: str, width: int, start: int) -> pd.DataFrame | None:
    """The cells as Arrow reads them, which is quick; `None` unless each line is one full row."""
    if separator == SPACES:
        if '"' in body:
            return None
        body = "\n".join([" ".join(line.split()) for line in body.split("\n")])
    # Arrow knows no comments, and no space before a quotation mark. One character is found fastest.
    marks = "\n#", "\n@", "\n%", "\n//", f'{separator} "'
    if _COMMENT.match(body[:9]) or any(mark[-1] in body and mark in body for mark in marks):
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


def _ragged(body: str, separator: str, shape: Shape, start: int) -> pd.DataFrame:
    """A short row is padded, unless spaces part the cells, when it is unknown which is missing."""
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
    frame = pd.DataFrame(padded, np.array(list(rows), np.int64), range(width), dtype=object).astype(
        TEXT
    )
    return frame.mask(frame == "")


def _is_note(row: Row, separator: str, width: int) -> bool:
    """Whether a line under the table is prose."""
    if separator == SPACES:
        return len(row) != width and 2 * sum(map(is_word, row)) > len(row)
    return len(row) == 1 and is_word(row[0])
