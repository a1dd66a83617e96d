"""Writing a table back as CSV with columns of predictions added, for `stgp predict`."""

from __future__ import annotations

import csv
import datetime
import math
import re
from collections.abc import Mapping
from typing import Any, TextIO

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from stgp.drawing.markup import printable
from stgp.tables.files.cells import TEXT, matches
from stgp.tables.files.numerals import is_word
from stgp.tables.files.reading import RawTable
from stgp.words import spreadsheet_safe

_BLOCK_ROWS = 50_000
_CONTROL = "[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]"
"""What a terminal would act on: control characters, and those that reverse the text."""
_SUSPECT = rf"(?s)(\s*[=+@\t]|\s*-[\d.]*[^\d.]|.*{_CONTROL}).*"
"""A quick test for the cells that `_escaped` may change."""


def write_csv(
    table: RawTable,
    added: Mapping[str, NDArray[Any]],
    rows: pd.Index[Any],
    file: TextIO,
    notes: list[str],
) -> None:
    """Write every cell as it was, unless a spreadsheet or a terminal would act on its text.

    Args:
        table: The table, as it was read.
        added: The new columns, by name.
        rows: The labels of the rows that the new columns have values for.
        file: Where to write.
        notes: Gains a line for each of the table's columns that is renamed to avoid a clash.
    """
    header, taken = [], {*table.frame.columns, *added}
    for label in table.frame.columns:
        name = table.header.get(label, label)
        if label in added:
            while name in taken:
                name = f"old {name}"
            notes.append(f"The table's own column `{label}` is written as `{name}`.")
        header.append(name)
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(map(_escaped, [*header, *added]))
    if table.units:
        units = [table.units.get(label, "") for label in table.frame.columns]
        writer.writerow(map(_escaped, units + [""] * len(added)))
    new = (pd.Series(values, rows).reindex(table.frame.index) for values in added.values())
    columns = [*(column for _, column in table.frame.items()), *new]
    for start in range(0, len(table.frame), _BLOCK_ROWS):
        texts = (_cell_texts(column.iloc[start : start + _BLOCK_ROWS]) for column in columns)
        writer.writerows(zip(*texts, strict=True))


def _cell_texts(column: pd.Series[Any]) -> list[str]:
    if column.dtype == np.float64:
        return ["" if math.isnan(value) else repr(value) for value in column.tolist()]
    text = column.astype(TEXT).fillna("")
    if column.dtype == object:  # A workbook's dates have a time of day, which it does not show.
        is_date = [isinstance(cell, datetime.datetime) for cell in column.tolist()]
        text = text.mask(np.array(is_date), text.str.removesuffix(" 00:00:00"))
    written: list[str] = text.to_numpy(object).tolist()
    for at in np.flatnonzero(matches(text, _SUSPECT)):
        written[at] = _escaped(written[at])
    return written


def _escaped(cell: str) -> str:
    """Escape control characters, and mark text that a spreadsheet would run as a formula.

    Numbers such as `-5%` and bare signs such as `+/-` are not formulas, and are left alone.
    """
    cell = re.sub(_CONTROL, lambda match: printable(match[0]), cell)
    return spreadsheet_safe(cell) if is_word(cell) and re.search(r"[\w=]", cell) else cell
