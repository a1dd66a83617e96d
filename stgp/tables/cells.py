"""What the text in cells means."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Container
from typing import Any

import numpy as np
import pandas as pd

from stgp.errors import StgpError, brief

_NO_NUMBER = ("-", "\N{EN DASH}", "\N{EM DASH}", ".", "None", "NONE", "none")
"""Marks for an empty cell among numbers. Among words they may mean something."""

_EXPONENT = r"(?:[eE][-+]?\d+)?"
_WITH_POINT = rf"[-+]?(?:(?:\d{{1,3}}(?:,\d{{3}})+|\d+)(?:\.\d*)?|\.\d+){_EXPONENT}"
_WITH_COMMA = rf"[-+]?(?:(?:[1-9]\d{{0,2}}(?:\.\d{{3}})+|\d+)(?:,\d*)?|,\d+){_EXPONENT}"
_DRESS = "[$€£¥'\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}]|^ +| +$| ?% *$"
_DATE = (
    r"\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}(?:[ T].*)?"
    r"|\d{1,2}[ -][A-Za-z]{3,9}[ -]\d{2,4}|\d{1,2}:\d\d.*"
)
_MOSTLY = 0.8
_LONGEST_MARK = 4


def key_of(text: object) -> str:
    """Names and categories that differ only in case, spacing or how accents are typed are one."""
    return " ".join(unicodedata.normalize("NFKC", str(text)).casefold().split())


def level_key(cell: object) -> str:
    """What a category's cell is compared by: 1, "01" and "TRUE" are one. Nothing if it is empty."""
    key = key_of(cell)
    if cell is None or key in ("na", "n/a", "#n/a", "<na>", "nan", "null", "?"):
        return ""
    whole = re.fullmatch(r"0*(\d+)(\.0*)?", key)
    return whole[1] if whole else {"false": "0", "true": "1"}.get(key, key)


def is_number(cell: str) -> bool:
    return re.fullmatch(f"{_WITH_POINT}|{_WITH_COMMA}", cell.strip()) is not None


def is_numeric(column: pd.Series[Any]) -> bool:
    return pd.api.types.is_any_real_numeric_dtype(column)


def is_dates(column: pd.Series[Any]) -> bool:
    if pd.api.types.is_datetime64_any_dtype(column) or pd.api.types.is_timedelta64_dtype(column):
        return True
    some = column.dropna().head(100)
    return (
        not is_numeric(column)
        and len(some) > 0
        and all(re.fullmatch(_DATE, str(cell)) for cell in some)
    )


def typed_columns(
    frame: pd.DataFrame, separator: str = "", only: Container[object] | None = None
) -> pd.DataFrame:
    """Text that is all numbers becomes numbers. `separator` is that of a text file's cells."""
    texts = {name: _cleaned(column) for name, column in frame.items() if _is_text(column)}
    filled = {name: text[~text.isin(_NO_NUMBER)].dropna() for name, text in texts.items()}
    bare = {name: _undressed(text) for name, text in filled.items()}
    # One cell that can be read only one way decides for the file, which has one convention.
    numeric = {name: cells for name, cells in bare.items() if _is_meant_as_numbers(cells)}
    needs_comma = any(
        (~_match(cells, _WITH_POINT) & _match(cells, _WITH_COMMA)).any()
        for cells in numeric.values()
    )
    needs_point = any(
        (_match(cells, _WITH_POINT) & ~_match(cells, _WITH_COMMA)).any()
        for cells in numeric.values()
    )
    frame = frame.copy(deep=False)
    for name, text in texts.items():
        if only is not None and name not in only:
            continue
        if name in numeric:
            is_told = needs_comma != needs_point
            is_comma = needs_comma if is_told else _is_comma(name, bare[name], separator)
            numbers = _numbers(name, filled[name], bare[name], is_comma)
            text = numbers.where(~filled[name].str.endswith("%"), numbers / 100).reindex(text.index)
        frame[name] = text
    return frame


def _is_text(column: pd.Series[Any]) -> bool:
    return pd.api.types.is_object_dtype(column) or isinstance(column.dtype, pd.StringDtype)


def _cleaned(column: pd.Series[Any]) -> pd.Series[Any]:
    text = column.astype("string").str.strip()
    short = text[text.str.len() <= _LONGEST_MARK].dropna().unique()
    return text.mask(text.isin([cell for cell in short if not level_key(cell)]))


def _undressed(cells: pd.Series[Any]) -> pd.Series[Any]:
    cells = cells.str.replace(_DRESS, "", regex=True).str.replace("\N{MINUS SIGN}", "-")
    return cells.str.replace(r"(\d) (\d{3})\b", r"\1\2", regex=True).str.replace(
        r"^\((.*)\)$", r"-\1", regex=True
    )


def _match(cells: pd.Series[Any], pattern: str) -> pd.Series[bool]:
    return cells.str.fullmatch(pattern).astype(bool)


def _is_meant_as_numbers(cells: pd.Series[Any]) -> bool:
    """A few distinct words among a few distinct numbers, as in 1, 2, 3+, are a category."""
    fits = _match(cells, f"{_WITH_POINT}|{_WITH_COMMA}")
    if fits.all():
        return len(cells) > 0
    numbers, words = cells[fits].nunique(), cells[~fits].nunique()
    return bool((fits.mean() >= _MOSTLY and numbers > 5) or numbers > 5 + 5 * words)


def _is_comma(name: object, cells: pd.Series[Any], separator: str) -> bool:
    """For a column of a file whose other cells do not tell. Its separator may."""
    with_point, with_comma = _match(cells, _WITH_POINT).all(), _match(cells, _WITH_COMMA).all()
    if not (with_point and with_comma):
        return bool(with_comma)
    doubtful = cells[cells.str.contains("." if separator == ";" else ",", regex=False)]
    if separator == "," or doubtful.empty:
        return separator == ";"
    mark = "point" if separator == ";" else "comma"
    raise StgpError(
        f"In the column {name!r}, {brief(doubtful.iloc[0])} may have a decimal {mark} or a "
        "thousands separator. Save the table as xlsx, or as CSV with commas and decimal points."
    )


def _numbers(
    name: object, written: pd.Series[Any], cells: pd.Series[Any], is_comma: bool
) -> pd.Series[Any]:
    if len(odd := written[~_match(cells, _WITH_COMMA if is_comma else _WITH_POINT)]):
        raise StgpError(
            f"The column {name!r} holds numbers, but row {odd.index[0]} has {brief(odd.iloc[0])}. "
            "Mend that cell, or empty it if its value is missing."
        )
    plain = (
        cells.str.replace(".", "").str.replace(",", ".") if is_comma else cells.str.replace(",", "")
    )
    return pd.Series(plain.to_numpy(object).astype(np.float64), cells.index)
