"""A table's cells written back as CSV, with columns of predictions after them."""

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
from stgp.tables.files.reading import Cells
from stgp.words import inert

_BLOCK = 50_000
_CONTROL = "[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]"
"""What a terminal would act on: control characters, and those that reverse the text."""
_SUSPECT = rf"(?s)(\s*[=+@\t]|\s*-[\d.]*[^\d.]|.*{_CONTROL}).*"
"""A quick test for the cells that `_safe` may change."""


def write_csv(
    cells: Cells,
    added: Mapping[str, NDArray[Any]],
    rows: pd.Index[Any],
    file: TextIO,
    notes: list[str],
) -> None:
    """Write every cell as it was, unless a spreadsheet or a terminal would act on its text.

    Args:
        cells: The table.
        added: The new columns, by name.
        rows: The labels of the rows that the new columns have values for.
        file: Where to write.
        notes: Gains a line for each of the table's columns that must give up its name.
    """
    header, taken = [], {*cells.frame.columns, *added}
    for label in cells.frame.columns:
        name = cells.header.get(label, label)
        if label in added:
            while name in taken:
                name = f"old {name}"
            notes.append(f"The table's own column `{label}` is written as `{name}`.")
        header.append(name)
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(map(_safe, [*header, *added]))
    if cells.units:
        units = [cells.units.get(label, "") for label in cells.frame.columns]
        writer.writerow(map(_safe, units + [""] * len(added)))
    new = (pd.Series(values, rows).reindex(cells.frame.index) for values in added.values())
    columns = [*(column for _, column in cells.frame.items()), *new]
    for start in range(0, len(cells.frame), _BLOCK):
        texts = (_written(column.iloc[start : start + _BLOCK]) for column in columns)
        writer.writerows(zip(*texts, strict=True))


def _written(column: pd.Series[Any]) -> list[str]:
    if column.dtype == np.float64:
        return ["" if math.isnan(value) else repr(value) for value in column.tolist()]
    text = column.astype(TEXT).fillna("")
    if column.dtype == object:  # A workbook's dates have a time of day, which it does not show.
        is_date = [isinstance(cell, datetime.datetime) for cell in column.tolist()]
        text = text.mask(np.array(is_date), text.str.removesuffix(" 00:00:00"))
    written: list[str] = text.to_numpy(object).tolist()
    for at in np.flatnonzero(matches(text, _SUSPECT)):
        written[at] = _safe(written[at])
    return written


def _safe(cell: str) -> str:
    """Numbers such as `-5%`, and bare marks such as `+/-`, are no formulas."""
    cell = re.sub(_CONTROL, lambda match: printable(match[0]), cell)
    return inert(cell) if is_word(cell) and re.search(r"[\w=]", cell) else cell
