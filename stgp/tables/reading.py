"""A file as a data frame. pandas reads it; this only finds where the table is in the file."""

from __future__ import annotations

import collections
import csv
import itertools
import math
import os
import re
import warnings
import zipfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TextIO

import charset_normalizer
import pandas as pd

from stgp.drawing.markup import printable
from stgp.errors import StgpError, brief
from stgp.extras import require_extra
from stgp.storage import StrPath
from stgp.tables.cells import is_number, is_numeric, typed_columns
from stgp.tables.features import Feature, find_column
from stgp.words import inert

MAX_COLUMNS = 2000

_SEPARATORS = "\t;|,"
_PREVIEW = 200
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def read_table(path: StrPath) -> pd.DataFrame:
    """CSV, TSV, Parquet or xlsx, with numbers as numbers and no blank row or column.

    A row's label is its number in the file, as a spreadsheet would show it.
    """
    frame, separator = read_cells(path, as_written=False)
    try:
        return typed_columns(frame, separator)
    except StgpError as error:
        raise StgpError(f"{path}: {error}") from None


def table_to_fit(table: StrPath | pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """A file or a data frame as typed columns. What had to be assumed goes in `notes`."""
    if isinstance(table, str | os.PathLike):
        return read_table(table)
    return typed_columns(_checked(table))


def table_to_predict(
    table: StrPath | pd.DataFrame, features: Iterable[Feature], notes: list[str]
) -> pd.DataFrame:
    """A file or a data frame, in which the columns that `features` use are typed as they say."""
    is_file = isinstance(table, str | os.PathLike)
    cells, separator = read_cells(table) if is_file else (_checked(table), "")  # type: ignore[arg-type]
    numeric = [find_column(cells, f.column) for f in features if f.kind == "number"]
    return typed_columns(cells, separator, numeric)


def _checked(table: object) -> pd.DataFrame:
    if not isinstance(table, pd.DataFrame):
        raise StgpError(f"A table is a file's path or a data frame, not a {type(table).__name__}.")
    if not table.columns.is_unique:
        raise StgpError("Two columns of the table have the same name; give each its own.")
    return table.reset_index(drop=True)


def read_cells(path: StrPath, as_written: bool = True) -> tuple[pd.DataFrame, str]:
    """The cells, and their separator if it is a text file. Letting pandas type them is quicker."""
    try:
        with Path(path).open("rb") as file:
            magic = file.read(4)
        if magic == b"\xd0\xcf\x11\xe0":
            raise StgpError("It is an old or a locked workbook; save it as xlsx or CSV.")
        read = {b"PAR1": _parquet, b"PK\x03\x04": _workbook}.get(magic, _text)
        frame, separator = read(Path(path), as_written)
        blank = frame.isna().all(axis=1) & (read is not _parquet)
        return _named(frame[~blank] if blank.any() else frame), separator
    except StgpError as error:
        raise StgpError(f"{path}: {error}") from None
    except (
        OSError,
        ValueError,
        KeyError,
        csv.Error,
        zipfile.BadZipFile,
        pd.errors.ParserWarning,
    ) as error:
        reason = getattr(error, "strerror", None) or str(error).strip().removeprefix(
            "Error tokenizing data. C error: "
        )
        raise StgpError(f"Cannot read {path} as a table: {reason.rstrip('.')}.") from None


def _parquet(path: Path, as_written: bool) -> tuple[pd.DataFrame, str]:
    require_extra("tables", "pyarrow")
    frame = pd.read_parquet(path)
    frame = frame.reset_index(drop=not any(frame.index.names))
    return frame.set_axis(frame.index + 1), ""


def _workbook(path: Path, as_written: bool) -> tuple[pd.DataFrame, str]:
    require_extra("tables", "openpyxl")
    with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
        sheets = pd.read_excel(
            file,
            sheet_name=None,
            header=None,
            engine="openpyxl",
            dtype=object,
            keep_default_na=False,
            na_values=[""],
        )
    tables = {name: sheet for name, sheet in sheets.items() if (sheet.count(axis=1) > 1).sum() > 1}
    if len(tables) > 1:
        raise StgpError(
            f"It has several sheets with tables: {brief(list(tables))}. Save one alone."
        )
    sheet = next(iter(tables.values() or sheets.values()))
    rows = [
        ["" if pd.isna(cell) else str(cell) for cell in row]
        for row in sheet.head(_PREVIEW).to_numpy()
    ]
    header = _header(rows)
    body = sheet.iloc[header + 1 :].set_axis(rows[header], axis=1)
    return (body if as_written else body.infer_objects()).set_axis(body.index + 1), ""


def _encoding(path: Path) -> str:
    found = charset_normalizer.from_path(path, cp_isolation=_ENCODINGS, threshold=0.5)
    if (best := found.best()) is None:
        raise StgpError("It is not text in UTF-8, UTF-16 or Windows-1252; save it as UTF-8.")
    # Other text is seldom valid UTF-8, yet a lone `Δ` may be ranked as two letters of Windows-1252.
    is_utf8 = best.encoding in ("utf_8", "cp1252") and any(
        "utf_8" in match.could_be_from_charset for match in found
    )
    return "utf-8-sig" if is_utf8 else best.encoding


def _text(path: Path, as_written: bool) -> tuple[pd.DataFrame, str]:
    encoding = _encoding(path)
    with path.open(encoding=encoding, newline="") as file:
        lines = list(itertools.islice(file, _PREVIEW))
    previews = {
        mark: list(csv.reader(lines, delimiter=mark, skipinitialspace=True)) for mark in _SEPARATORS
    }
    separator = next((mark for mark, rows in previews.items() if _is_grid(rows)), ",")
    header = _header(rows := previews[separator])
    if not any(map(any, rows[header + 1 :])):
        return pd.DataFrame(columns=rows[header]), separator
    with warnings.catch_warnings(action="error", category=pd.errors.ParserWarning):
        warnings.simplefilter("ignore", pd.errors.DtypeWarning)
        frame = pd.read_csv(
            path,
            sep=separator,
            encoding=encoding,
            header=None,
            names=range(len(rows[header])),
            index_col=False,
            skiprows=header + 1,
            skip_blank_lines=False,
            skipinitialspace=True,
            # Where commas do not part the cells, a point may part thousands.
            dtype=str if as_written or separator != "," else None,
            keep_default_na=False,
            na_values=[""],
            compression=None,
        )
    return frame.set_axis(rows[header], axis=1).set_axis(frame.index + header + 2), separator


def _is_grid(rows: Sequence[Sequence[str]]) -> bool:
    widths = collections.Counter(len(row) for row in rows if any(row))
    return any(width > 1 and count > widths.total() / 2 for width, count in widths.items())


def _header(rows: Sequence[Sequence[str]]) -> int:
    """The first row that is about as full as the fullest. A title or a note has few cells."""
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    if not any(filled):
        raise StgpError("The table is empty.")
    usual = max(
        collections.Counter(filter(None, filled)).most_common(), key=lambda pair: pair[::-1]
    )[0]
    margins = [next((at for at, cell in enumerate(row) if cell.strip()), math.inf) for row in rows]

    def is_header(index: int) -> bool:
        row, count = rows[index], filled[index]
        if count >= usual or not count or re.match("sep=|# ", row[0]):
            return count >= usual
        below = next((other for other in rows[index + 1 :] if any(other)), [])
        is_title = all(cell.strip() and not is_number(cell) for cell in below[int(min(margins)) :])
        # The first columns may be an index, which has no name.
        width = count + margins[index] - min(margins)
        return count >= 2 and width >= usual - 1 and not (is_title and width < usual)

    index = next(filter(is_header, range(len(rows))))
    if all(is_number(cell) for cell in rows[index] if cell.strip()):
        raise StgpError(f"Row {index + 1} has numbers where the names of the columns should be.")
    return index


def _named(frame: pd.DataFrame) -> pd.DataFrame:
    names = [" ".join(str(name).replace("\ufeff", "").split()) for name in frame.columns]
    if len(names) > MAX_COLUMNS:
        raise StgpError(f"It has {len(names):,} columns, and the limit is {MAX_COLUMNS:,}.")
    for key, count in collections.Counter(filter(None, names)).items():
        if count > 1:
            raise StgpError(f"{count} columns are called {key!r}; give each its own name.")
    unnamed = [number for number, name in enumerate(names) if not name]
    frame = frame.set_axis([name or f"Unnamed: {n}" for n, name in enumerate(names)], axis=1)
    return frame.drop(columns=[frame.columns[n] for n in unnamed if frame.iloc[:, n].isna().all()])


def write_csv(frame: pd.DataFrame, file: TextIO) -> None:
    """In a way that neither a spreadsheet nor a terminal acts on its text."""

    def safe(cell: object) -> object:
        return inert(printable(cell)) if isinstance(cell, str) and not is_number(cell) else cell

    columns = {
        safe(name): column if is_numeric(column) else column.map(safe)
        for name, column in frame.items()
    }
    pd.DataFrame(columns).to_csv(file, index=False, lineterminator="\n")
