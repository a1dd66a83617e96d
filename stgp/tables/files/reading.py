"""Reading a file or a data frame: first its cells as they were written, then as typed columns."""

from __future__ import annotations

import collections
import contextlib
import os
import warnings
import zipfile
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import attrs
import pandas as pd

from stgp.errors import StgpError, brief, suggestion
from stgp.extras import require_extra
from stgp.storage import StrPath
from stgp.tables.features import Feature, find_column, rows_text
from stgp.tables.files.cells import (
    MISSING_MARKS,
    TEXT,
    as_categories,
    is_numeric,
    is_text,
    matches,
    normalized_text,
)
from stgp.tables.files.delimited import read_delimited
from stgp.tables.files.headers import UNITS_KEY, read_unit_cell
from stgp.tables.files.layout import (
    MAX_PREAMBLE,
    DataShape,
    Layout,
    NumberedRows,
    find_layout,
    require_width,
)
from stgp.tables.files.numerals import is_numeral, parse_numbers
from stgp.tables.files.summary_rows import (
    SummaryRows,
    labelled_summaries,
    refuse_unlabelled_summary,
)


@attrs.frozen(eq=False)
class RawTable:
    """A table as it was written. In a file, a row's label is its number, as a spreadsheet shows it.

    Attributes:
        frame: The rows under the header that are not blank.
        path: The file, if there is one.
        is_typed: Whether the source has dtypes, as a data frame and Parquet do. Its strings are
            then taken literally, and no row is taken for a summary.
        separator: The separator of a text file.
        header: Each column's name as it was written, by its label.
        units: Each column's cell in the row of units, if there is one.
        notes: What had to be assumed in order to find the table.
    """

    frame: pd.DataFrame
    path: StrPath | None = None
    is_typed: bool = False
    separator: str = ""
    header: Mapping[str, str] = attrs.Factory(dict)
    units: Mapping[str, str] = attrs.Factory(dict)
    notes: Sequence[str] = ()


def read_table(path: StrPath, *, sheet: str | None = None) -> pd.DataFrame:
    r"""Read a table as `fit` does, with numbers as numbers, and no blank row or summary row.

    Args:
        path: A file of delimited or aligned text, Parquet or xlsx.
        sheet: The name of a workbook's sheet. It is needed only if several have tables.

    Returns:
        The table. A row's label is its number in the file, and `attrs["notes"]` lists what had
        to be assumed.

    Raises:
        StgpError: If the file cannot be read, or is ambiguous.

    Example:
        >>> from pathlib import Path
        >>> from stgp.tables import read_table
        >>> _ = Path("prices.csv").write_text("item;price\ntea;1,5\ncake;12,25\n")
        >>> read_table("prices.csv")["price"].tolist()
        [1.5, 12.25]
    """
    frame = table_to_fit(read_raw_table(path, sheet), notes := list[str]())
    if notes:
        frame.attrs["notes"] = notes
    return frame


def table_to_fit(
    table: StrPath | pd.DataFrame | RawTable, notes: list[str], ignore: Iterable[str] = ()
) -> pd.DataFrame:
    """A table with typed columns, except those to `ignore`. Assumptions are added to `notes`."""
    cells = _raw_table_of(table)
    with _errors_prefixed_with(cells.path):
        if ignored := {find_column(cells.frame, name): "category" for name in ignore}:
            cells = attrs.evolve(cells, frame=cells.frame.astype(ignored))
        frame, summaries = _typed_table(cells, None, notes)
        if cells.is_typed:
            return frame
        summaries.refuse_doubtful()
        refuse_unlabelled_summary(frame)
    for name, column in frame.items():
        if is_text(column):
            frame[name] = as_categories(name, column, notes)
    return frame


def table_to_predict(
    table: StrPath | pd.DataFrame | RawTable, features: Iterable[Feature], notes: list[str]
) -> pd.DataFrame:
    """A table in which each column that `features` use is typed as it was for the fit."""
    cells = _raw_table_of(table)
    with _errors_prefixed_with(cells.path):
        labels = {feature: find_column(cells.frame, feature.column) for feature in features}
        numeric = {label for feature, label in labels.items() if feature.kind == "number"}
        frame, _ = _typed_table(cells, numeric, notes)
    seen = {label: feature.seen for feature, label in labels.items() if label not in numeric}
    for label, levels in seen.items():
        column = cells.frame[label].loc[frame.index]
        if not cells.is_typed:
            # A mark such as `NA` stays a category if the model was fitted with that category.
            distinct = column.dropna().unique().tolist()
            cleaned = {c: normalized_text(c) if isinstance(c, str) else c for c in distinct}
            column = column.map(cleaned)
            column = column.mask(column.isin(MISSING_MARKS.difference(levels)))
        frame[label] = column
    return frame


def _typed_table(
    cells: RawTable, required: Container[object] | None, notes: list[str]
) -> tuple[pd.DataFrame, SummaryRows]:
    """Parse a table's numbers, and drop its summary rows. `required` is as for `parse_numbers`."""
    notes += cells.notes
    if cells.is_typed:
        return parse_numbers(cells.frame, "", required), SummaryRows([], {})
    try:
        frame = parse_numbers(cells.frame, cells.separator, required)
    except StgpError:
        frame = cells.frame  # The word among the numbers may be a summary's label.
    text_columns = [name for name, column in frame.items() if not is_numeric(column)]
    summaries = labelled_summaries(cells.frame, text_columns, cells.separator)
    if summaries.rows:
        notes.append(f"Summaries of the other rows are left out: {rows_text(summaries.rows)}.")
    if summaries.rows or frame is cells.frame:
        frame = parse_numbers(cells.frame.drop(summaries.rows), cells.separator, required)
    if units := {
        name: read_unit_cell(text, name)
        for name, text in cells.units.items()
        if is_numeric(frame[name])
    }:
        frame.attrs[UNITS_KEY] = {name: unit for name, unit in units.items() if unit}
    return frame, summaries


def _raw_table_of(table: object) -> RawTable:
    if isinstance(table, RawTable):
        return table
    if isinstance(table, str | os.PathLike):
        return read_raw_table(table)
    if not isinstance(table, pd.DataFrame):
        raise StgpError(f"A table is a file's path or a data frame, not a {type(table).__name__}.")
    if not table.columns.is_unique:
        raise StgpError("Two columns of the table have the same name; give each its own.")
    return RawTable(table.reset_index(drop=True), is_typed=True)


@contextlib.contextmanager
def _errors_prefixed_with(path: StrPath | None) -> Iterator[None]:
    """Start the message of any `StgpError` with the file's name."""
    try:
        yield
    except StgpError as error:
        if path is None:
            raise
        raise type(error)(f"{path}: {error}") from None


def read_raw_table(path: StrPath, sheet: str | None = None) -> RawTable:
    """Read a file's cells as they were written. Its first bytes say what kind of file it is."""
    try:
        with _errors_prefixed_with(path):
            with Path(path).open("rb") as file:
                magic = file.read(4)
            if magic == b"\xd0\xcf\x11\xe0":
                raise StgpError("It is an old or a locked workbook; save it as xlsx or CSV.")
            if magic == b"PK\x03\x04":
                return _labelled_table(path, *_workbook(Path(path), sheet))
            if sheet is not None:
                raise StgpError(f"It is no workbook, and so has no sheet {brief(sheet)}.")
            if magic == b"PAR1":
                return attrs.evolve(_labelled_table(path, *_parquet(Path(path))), is_typed=True)
            frame, layout, separator = read_delimited(Path(path))
            table = _labelled_table(path, _without_blanks(frame), layout)
            return attrs.evolve(table, separator=separator)
    except (OSError, ValueError, KeyError, SyntaxError, zipfile.BadZipFile) as error:
        reason = getattr(error, "strerror", None) or str(error).strip()
        raise StgpError(f"Cannot read {path} as a table: {reason.rstrip('.')}.") from None


def _parquet(path: Path) -> tuple[pd.DataFrame, Layout]:
    import pyarrow.parquet

    frame = pyarrow.parquet.read_table(path).to_pandas(integer_object_nulls=True)
    frame = frame.reset_index(drop=not any(frame.index.names))
    return frame.set_axis(frame.index + 1), Layout(list(map(str, frame.columns)), (), 1, ())


def _workbook(path: Path, wanted: str | None) -> tuple[pd.DataFrame, Layout]:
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
    if wanted is not None and wanted not in sheets:
        raise StgpError(f"It has no sheet {brief(wanted)}. {suggestion(wanted, list(sheets))}")
    previews = {name: _preview(sheet) for name, sheet in sheets.items()}
    tables = [name for name, rows in previews.items() if _is_table(rows)]
    if wanted is None and len(tables) > 1:
        raise StgpError(
            f"It has several sheets with tables: {brief(tables)}. Name one in --sheet, or `sheet=`."
        )
    name = wanted or next(iter(tables), max(previews, key=lambda name: len(previews[name])))
    layout = find_layout(previews[name], DataShape.of(previews[name]))
    body = sheets[name].iloc[layout.start - 1 :]
    return _without_blanks(body.set_axis(body.index + 1)), layout


def _preview(sheet: pd.DataFrame) -> NumberedRows:
    """The first rows of a sheet as strings, in which to look for its header."""
    rows = sheet.head(MAX_PREAMBLE).fillna("").astype(str).to_numpy().tolist()
    return {number: row for number, row in enumerate(rows, 1) if any(map(str.strip, row))}


def _is_table(rows: NumberedRows) -> bool:
    """Whether a sheet has several rows with a number beside another cell, and so is not notes."""
    filled = ([cell for cell in row if cell.strip()] for row in rows.values())
    return sum(len(cells) > 1 and any(map(is_numeral, cells)) for cells in filled) > 1


def _without_blanks(frame: pd.DataFrame) -> pd.DataFrame:
    """Drop blank rows, and any lines of text that follow the table after a gap."""
    blank = frame
    for number in range(frame.shape[1]):
        if len(blank):
            blank = blank[matches(blank.iloc[:, number].astype(TEXT).fillna(""), r"\s*")]
    frame = frame.drop(blank.index) if len(blank) else frame
    end = len(frame)
    while end > 1 and frame.shape[1] > 1 and _is_note(frame.iloc[end - 1].dropna().tolist()):
        end -= 1
    is_apart = end < len(frame) and frame.index[end] - frame.index[end - 1] > 1
    return frame.iloc[:end] if is_apart else frame


def _is_note(cells: Sequence[object]) -> bool:
    return len(cells) == 1 and isinstance(cells[0], str) and not is_numeral(cells[0])


def _labelled_table(path: StrPath, frame: pd.DataFrame, layout: Layout) -> RawTable:
    """Label the columns, and drop those that have neither a name nor a cell."""
    require_width(frame.shape[1])
    header = layout.header or [""] * frame.shape[1]
    kept = [n for n, name in enumerate(header) if name.strip() or frame.iloc[:, n].count()]
    notes = []
    if layout.skipped:
        notes.append(f"The text above the table is left out: {rows_text(layout.skipped)}.")
    if layout.units:
        notes.append(f"Row {layout.start - 1} is taken for the columns' units.")
    if layout.header:
        labels = [normalized_text(header[n]) or f"Unnamed: {n}" for n in kept]
    else:
        labels = [f"x{n + 1}" for n in range(len(kept))]
        notes.append(f"The table has no header, so its columns are x1 to x{len(kept)}.")
    for label, count in collections.Counter(labels).items():
        if count > 1:
            raise StgpError(f"{count} columns are called {label!r}; give each its own name.")

    def by_label(row: Sequence[str]) -> dict[str, str]:
        return {label: row[n] for label, n in zip(labels, kept, strict=True) if n < len(row)}

    frame = frame.iloc[:, kept].set_axis(labels, axis=1)
    return RawTable(
        frame, path, header=by_label(layout.header), units=by_label(layout.units), notes=notes
    )
