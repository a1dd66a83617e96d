"""What the text in a cell means: whether it is empty or a date, and which category it names."""

from __future__ import annotations

import re
import unicodedata
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from stgp.errors import brief

TEXT = pd.StringDtype("pyarrow")

MISSING_MARKS = frozenset(["NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "?"])
"""What programs write in a file for an empty cell. Case matters, because `Na` is sodium."""

_MAX_SPELLINGS = 50_000
"""A column with more distinct strings than this is free text, and its spellings are not merged."""
_DATE = (
    r"\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}(?:[ T].*)?"
    r"|\d{1,2}[ -]?[A-Za-z]{3,9}[ -]?\d{2,4}|\d{1,2}:\d\d.*"
)


def name_key(text: object) -> str:
    """A key that is the same for names that differ only in case, spacing or Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", str(text)).casefold().split())


def normalized_text(text: str) -> str:
    """Text with single spaces, no padding, and accents in their composed (NFC) form."""
    return " ".join(unicodedata.normalize("NFC", text).strip("\0\ufeff").split())


def exact_key(cell: object) -> str:
    """A cell's category as a string, which is empty for a missing value.

    1.0 gives "1", because one missing value makes pandas store a column of integers as floats.
    """
    if cell is None or (not isinstance(cell, str) and str(cell) in ("nan", "<NA>", "NaT")):
        return ""
    if not isinstance(cell, str) and str(cell) in ("True", "False"):
        return str(cell).lower()
    return f"{cell:.15g}" if isinstance(cell, float) else str(cell)


def spelling_key(cell: object) -> str:
    """One key for the spellings of a category: "Bonn " and "BONN", or 1, "01" and "TRUE".

    Case matters in a symbol of one or two letters, such as `Co` and `CO`, or `Aa` and `AA`.
    """
    key = normalized_text(exact_key(cell))
    if sum(map(str.isalpha, key)) > 2 or key.lower() == "no":
        key = key.casefold()
    return _canonical_integer(key)


def format_1_key(cell: object) -> str:
    """The key by which a model of format 1 compares categories: no case, and `NA` is empty."""
    key = name_key(cell)
    if cell is None or key in ("na", "n/a", "#n/a", "<na>", "nan", "null", "?"):
        return ""
    return _canonical_integer(key)


def _canonical_integer(key: str) -> str:
    """Write "01", "1.0" and "true" all as "1". Any other text is unchanged."""
    integer = re.fullmatch(r"0*(\d+)(\.0*)?", key)
    return integer[1] if integer else {"false": "0", "true": "1"}.get(key, key)


def is_text(column: pd.Series[Any]) -> bool:
    """Whether a column's dtype is string or object. A `category` column does not count."""
    return pd.api.types.is_string_dtype(column.dtype) and column.dtype != "category"


def matches(text: pd.Series[Any], pattern: str) -> NDArray[np.bool_]:
    """Which cells match an RE2 pattern in full. Arrow does this faster than pandas' own methods."""
    found = pc.match_substring_regex(pa.array(text), f"^(?:{pattern})$")
    return np.asarray(found.fill_null(False), bool)


def is_numeric(column: pd.Series[Any]) -> bool:
    return pd.api.types.is_any_real_numeric_dtype(column)


def holds_objects(column: pd.Series[Any]) -> bool:
    """Whether a column's first cells include lists, bytes or the like, which cannot be fitted."""
    some = column.head(100).tolist() if column.dtype == object else []
    return any(isinstance(cell, bytes) or not pd.api.types.is_scalar(cell) for cell in some)


def is_date(cell: object) -> bool:
    return re.fullmatch(_DATE, str(cell)) is not None


def holds_dates(column: pd.Series[Any]) -> bool:
    """Whether a column has a date or duration dtype, or its first cells all look like dates."""
    if pd.api.types.is_datetime64_any_dtype(column) or pd.api.types.is_timedelta64_dtype(column):
        return True
    if is_numeric(column):
        return False
    some = column.dropna().head(100)
    return len(some) > 0 and all(map(is_date, some))


def as_categories(name: object, cells: pd.Series[Any], notes: list[str]) -> pd.Series[Any]:
    """A text column of a file, with one spelling for each category and missing marks removed.

    A column of nothing but "true" and "false" becomes Boolean. Merged spellings are listed in
    `notes`.
    """
    codes, distinct = pd.factorize(cells)
    if len(distinct) > _MAX_SPELLINGS:
        return cells.mask(cells.isin(MISSING_MARKS))
    spellings: dict[str, dict[str, None]] = {}
    labels: list[str | None] = []
    for cell in distinct.tolist():
        label = normalized_text(exact_key(cell))
        if label and label not in MISSING_MARKS:
            (group := spellings.setdefault(spelling_key(label), {}))[label] = None
            labels.append(next(iter(group)))
        else:
            labels.append(None)
    if merged := [list(group) for group in spellings.values() if len(group) > 1]:
        notes.append(f"In {name!r}, these are taken as one value each: {brief(merged)}.")
    if len({key.lower() for key in spellings}) < len(spellings):
        notes.append(f"In {name!r}, short values that differ only in case are kept apart.")
    if {str(label).lower() for label in labels} <= {"true", "false"} and (codes >= 0).all():
        truths = np.array([str(label).lower() == "true" for label in labels], bool)
        return pd.Series(truths[codes], cells.index)
    return pd.Series(pd.array(labels, TEXT).take(codes, allow_fill=True), cells.index)
