"""The cells of a text file, whose columns are parted by a character or by spaces."""

from __future__ import annotations

import csv
import io
import itertools
import re
import statistics
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import attrs
import charset_normalizer
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from stgp.errors import StgpError, brief
from stgp.tables.cells import TEXT
from stgp.tables.layout import MAX_PREAMBLE, SAMPLE_ROWS, Layout, Row, Rows, Shape, find_layout
from stgp.tables.numerals import is_numeral, is_word

SPACES = " "

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_COMMENT = re.compile(r" *(?:#(?![\w/!?]*[,;\t|])|//|% |```|sep=.\W*$|(?=.*(?:---|===))[-=+|: ]+$)")
"""Also a code fence, Excel's `sep=` and a ruled line. `#N/A,` and `#1,` start rows of data."""
_BRACKETED = re.compile(r"\"[^\"]*\"|[^\s\[(]+(?: ?(?:\[[^\]]*\]|\([^)]*\)))?\S*|\[[^\]]*\]|\S+")
"""A name in a header that is parted by spaces, with its unit."""


def read_delimited(path: Path) -> tuple[pd.DataFrame, Layout, str]:
    """The rows of data as text, labelled by their numbers; the layout; and the separator."""
    text = _decoded(path.read_bytes())
    *lines, rest = text.split("\n", MAX_PREAMBLE)
    lines += [] if len(lines) == MAX_PREAMBLE else [rest]
    separator = _separator([line for line in lines if not _COMMENT.match(line)])
    # The preview may end inside a quoted cell, so only the data are held to the rules of quoting.
    records = list(_records(lines, separator, 1, strict=False))
    rows: Rows = {number: row for number, _, row in records if any(map(str.strip, row))}
    shape = Shape.of(rows)
    comments = {
        number: _header_cells(re.sub(r"^ *(#+(?! of )|%|//) *", "", lines[line]), separator, shape)
        for number, line, row in records
        if not row and re.match(" *[#%/]", lines[line])
    }
    comments = {n: row for n, row in comments.items() if len(row) == shape.width}
    if separator == SPACES:
        rows = _with_whole_names(rows, {n: lines[line] for n, line, _ in records}, shape)
    layout = find_layout(
        rows, shape, {n: r for n, r in comments.items() if not any(map(is_numeral, r))}
    )
    start, line = next(((n, at) for n, at, row in records if n >= layout.start and row), (0, 0))
    if start and _has_row_names(layout, shape, rows, separator, lines[line]):
        units = ["", *layout.units] if layout.units else ()
        layout = attrs.evolve(layout, header=["", *layout.header], units=units)
    width = len(layout.header) or shape.width
    body = text[sum(map(len, lines[:line])) + line :] if start else ""
    frame = _rectangle(body, separator, width, start)
    return _ragged(body, separator, width, start) if frame is None else frame, layout, separator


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
    """The first character that splits most of the last lines alike; failing that, spaces."""
    lines = [line for line in lines if re.search(r"\w", line)]
    sample = ([line for line in lines if re.search(r"\d", line)] or lines)[-SAMPLE_ROWS:]
    # Spaces come first for lines of nothing but numbers, which may have decimal commas.
    numbers = [line for line in sample if all(map(is_numeral, _split(line, SPACES)))]
    widths = {len(_split(line, SPACES)) for line in numbers}
    if 2 * len(numbers) > len(sample) and len(widths) == 1 and widths != {1}:
        tabs = {line.count("\t") for line in numbers}
        is_aligned = len(tabs) > 1 or min(tabs) < min(widths) - 1
        return SPACES if is_aligned else "\t"
    for mark in "\t;|,":
        counts = [len(row) for _, _, row in _records(sample, mark, 1, strict=False)]
        if counts and statistics.median_high(counts) > 1 and not _is_boxed(sample, mark):
            return mark
    spaced = [row for line in sample if len(row := _split(line, SPACES)) > 1]
    return SPACES if 2 * sum(any(map(is_numeral, row)) for row in spaced) > len(sample) else ","


def _is_boxed(lines: Sequence[str], mark: str) -> bool:
    """Whether a bar only frames the table, as in what Stata lists."""
    return mark == "|" and all(re.fullmatch(r"[ \d.]*\|[^|]*\| *", line) for line in lines[-1:])


def _split(line: str, separator: str) -> list[str]:
    """For a line that has no quotation mark."""
    return line.replace("|", " ").split() if separator == SPACES else line.split(separator)


def _records(
    lines: Iterable[str], separator: str, start: int, strict: bool = True
) -> Iterator[tuple[int, int, list[str]]]:
    """Each row's number, the index of its first line, and its cells. A comment has none."""
    source = enumerate(lines)
    for number, (index, line) in enumerate(source, start):
        if not line or _COMMENT.match(line):
            yield number, index, []
        elif '"' not in line:
            yield number, index, _split(line, separator)
        else:
            first = line.strip().replace("\t", " ") if separator == SPACES else line
            ended = (f"{one}\n" for one in itertools.chain([first], (more for _, more in source)))
            try:
                reader = csv.reader(
                    ended, delimiter=separator, skipinitialspace=True, strict=strict
                )
                yield number, index, next(reader)
            except csv.Error:
                if strict:
                    raise StgpError(
                        f"Row {number} has a quotation mark that does not enclose a whole cell: "
                        f"{brief(line)}. Remove it, or double it inside a quoted cell."
                    ) from None


def _header_cells(line: str, separator: str, shape: Shape) -> Row:
    """Where spaces part the columns, a name may have one too: `flow rate`, or `t (s)`.

    A line that gives no name for each column is then one cell.
    """
    if separator != SPACES:
        return next(_records([line], separator, 1, strict=False), (0, 0, []))[2]
    line = line.replace("|", " ").strip()
    ways = _BRACKETED.findall(line), re.split(r"\s{2,}|\t", line), line.split()
    fitting = (way for width in (shape.width, shape.width - 1) for way in ways if len(way) == width)
    return [cell.strip('"') for cell in next(fitting, [line])]


def _with_whole_names(rows: Rows, lines: dict[int, str], shape: Shape) -> Rows:
    """Each row that is not like the data, split again as a header would be."""
    return {
        number: row
        if len(row) == shape.width and any(map(is_numeral, row))
        else _header_cells(lines[number], SPACES, shape)
        for number, row in rows.items()
    }


def _has_row_names(layout: Layout, shape: Shape, rows: Rows, separator: str, line: str) -> bool:
    """Whether the header lacks a name for the first column, as R, Stata and pandas print it."""
    data = [row for number, row in rows.items() if number >= layout.start]
    if len(layout.header) != shape.width - 1 or not any(row[-1].strip() for row in data):
        return False
    names = [row[0] for row in data]
    is_counter = all(re.fullmatch(r"\d+\.?", name) for name in names)
    are_names = separator in (SPACES, "\t") and (is_counter or all(map(is_word, names)))
    return (are_names or line.startswith('"')) and len(set(names)) == len(names)


def _rectangle(body: str, separator: str, width: int, start: int) -> pd.DataFrame | None:
    """The cells as Arrow reads them, which is quick; `None` unless each line is one full row."""
    if separator == SPACES:
        if '"' in body:
            return None
        body = "\n".join([" ".join(line.split()) for line in body.split("\n")])
    if any(mark[-1] in body and mark in body for mark in ("\n#", f'{separator} "', "\n%", "\n//")):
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
    if '"' in body and len(table) != body.count("\n") + (not body.endswith("\n")):
        return None
    frame: pd.DataFrame = table.to_pandas(types_mapper=lambda _: TEXT)
    return frame.set_axis(frame.index + start)


def _ragged(body: str, separator: str, width: int, start: int) -> pd.DataFrame:
    """A short row is padded, unless spaces part the cells, when it is unknown which is missing."""
    rows = {n: row for n, _, row in _records(body.split("\n"), separator, start) if any(row)}
    # A note under the table has no separator, or no number where the separator is spaces.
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
    frame = pd.DataFrame(list(rows.values()), list(rows), dtype=object).reindex(
        columns=range(width)
    )
    return (frame := frame.astype(TEXT)).mask((frame == "").fillna(False))


def _is_note(row: Row, separator: str, width: int) -> bool:
    if separator == SPACES:
        return len(row) != width and not any(map(is_numeral, row))
    return len(row) == 1 and is_word(row[0])
