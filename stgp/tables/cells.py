"""What the text in cells means."""

from __future__ import annotations

import re
import unicodedata
from typing import Any

import numpy as np
import pandas as pd

from stgp.errors import StgpError, brief

MISSING = ("", "na", "n/a", "#n/a", "nan", "null", "?", "-", "\N{EN DASH}", "\N{EM DASH}", ".")

_EXPONENT = r"(?:[eE][-+]?\d+)?"
_WITH_POINT = rf"[-+]?(?:(?:\d{{1,3}}(?:,\d{{3}})+|\d+)(?:\.\d*)?|\.\d+){_EXPONENT}"
_WITH_COMMA = rf"[-+]?(?:(?:\d{{1,3}}(?:\.\d{{3}})+|\d+)(?:,\d*)?|,\d+){_EXPONENT}"
_DRESS = "[$€£¥'\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}]|^ +| +$| ?% *$"
_DATE = (
    r"\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}(?:[ T].*)?"
    r"|\d{1,2}[ -][A-Za-z]{3,9}[ -]\d{2,4}|\d{1,2}:\d\d.*"
)
_MOSTLY = 0.8


def key_of(text: object) -> str:
    """Names and categories that differ only in case, spacing or how accents are typed are one."""
    return " ".join(unicodedata.normalize("NFKC", str(text)).casefold().split())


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
    frame: pd.DataFrame, separator: str = "", keeps_blanks: bool = False
) -> pd.DataFrame:
    """Text that is all numbers becomes numbers. `separator` is that of a text file's cells."""
    texts = {name: _cleaned(column) for name, column in frame.items() if _is_text(column)}
    bare = {name: _undressed(text.dropna()) for name, text in texts.items()}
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
        if name in numeric:
            is_comma = (
                needs_comma
                if needs_comma != needs_point
                else _is_comma(name, bare[name], separator)
            )
            numbers = _numbers(name, text, bare[name], is_comma)
            text = numbers.where(~text.dropna().str.endswith("%"), numbers / 100).reindex(
                text.index
            )
        frame[name] = text
    blank = frame.isna().all(axis=1)
    return frame[~blank] if blank.any() and not keeps_blanks else frame


def _is_text(column: pd.Series[Any]) -> bool:
    return pd.api.types.is_object_dtype(column) or isinstance(column.dtype, pd.StringDtype)


def _cleaned(column: pd.Series[Any]) -> pd.Series[Any]:
    text = column.astype("string").str.strip()
    return text.mask(text.str.lower().isin(MISSING))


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
    return len(cells) > 0 and bool(
        fits.all() or (fits.mean() >= _MOSTLY and cells[fits].nunique() > 5)
    )


def _is_comma(name: object, cells: pd.Series[Any], separator: str) -> bool:
    if not _match(cells, _WITH_POINT).all() or not cells.str.contains(",").any():
        return bool(_match(cells, _WITH_COMMA).all() and not _match(cells, _WITH_POINT).all())
    if separator in (",", ";") or not _match(cells, _WITH_COMMA).all():
        return separator == ";" and bool(_match(cells, _WITH_COMMA).all())
    example = cells[cells.str.contains(",")].iloc[0]
    raise StgpError(
        f"In the column {name!r}, {brief(example)} may have a decimal comma or a thousands "
        "separator. Save the numbers without thousands separators and with decimal points."
    )


def _numbers(
    name: object, written: pd.Series[Any], cells: pd.Series[Any], is_comma: bool
) -> pd.Series[Any]:
    if len(odd := written.dropna()[~_match(cells, _WITH_COMMA if is_comma else _WITH_POINT)]):
        raise StgpError(
            f"The column {name!r} holds numbers, but row {odd.index[0]} has {brief(odd.iloc[0])}. "
            "Mend that cell, or empty it if its value is missing."
        )
    plain = (
        cells.str.replace(".", "").str.replace(",", ".") if is_comma else cells.str.replace(",", "")
    )
    return pd.Series(plain.to_numpy(object).astype(np.float64), cells.index)
