"""Numbers as people write them in cells, and which columns of text are meant as numbers."""

from __future__ import annotations

import decimal
import numbers
import re
from collections.abc import Container
from typing import Any, NamedTuple, TypeAlias

import attrs
import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from stgp.errors import StgpError, brief
from stgp.tables.files.cells import MISSING_MARKS, TEXT, holds_objects, is_text, matches

Text: TypeAlias = "pd.Series[Any]"

_MISSING_NUMBER = "(?i:{}|none|[-\N{EN DASH}\N{EM DASH}.]|--|---|\\.[a-z]|)".format(
    "|".join(map(re.escape, sorted(MISSING_MARKS)))
)
"""Marks for an empty cell among numbers; `.a` is Stata's. Among words they may mean something."""

_GAP = (
    "[ '\N{RIGHT SINGLE QUOTATION MARK}\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}]"
)
_CURRENCY = "[$€£¥₹]"
_MINUS = "\N{MINUS SIGN}"
_SIGN = f"[-+{_MINUS}]"


def _numeral(point: str, thousands: str) -> str:
    """The pattern of a number with one decimal mark. Thousands come only in groups of three."""
    whole = rf"(?:[1-9]\d{{0,2}}(?:(?:{thousands}\d{{3}})+|(?:{_GAP}\d{{3}})+)|\d+)"
    fraction = r"\.\d*" if point == r"\." else r",\d+"
    digits = rf"(?:{whole}(?:{fraction})?|{point}\d+)(?:[eEdD]{_SIGN}?\d+)?"
    amount = rf"(?:{_CURRENCY}{_GAP}?{_SIGN}?)?{digits}(?:{_GAP}?(?:%|{_CURRENCY}))?"
    return rf"(?:{_SIGN}?(?:{amount}|(?i:inf|infinity))|{_CURRENCY}?\({amount}\))"


_WITH_POINT, _WITH_COMMA = _numeral(r"\.", ","), _numeral(",", r"\.")
_NUMERAL = f"(?:{_WITH_POINT}|{_WITH_COMMA})"
_NEAR_NUMERAL = (
    r"[^\pL\d#]*\d+[^\pL\d+]*|\d+(,\d+)+(\.\d+)?|[^\d]{0,8}\d+[.,]\d+(?:[^\d]{0,8}|\s*±.*)"
)
"""A number with something beside it, such as `<5`, `2.5 kg` or `1.2 ± 0.1`."""
_CODE = r"0\d+|\d+\+"
"""Digits that mark a category, such as `02` or `3+`."""
_COMPLEX = r"\(?(?:[-+]?[\d.]+(?:[eE][-+]?\d+)? ?)?[-+] ?[\d.]+(?:[eE][-+]?\d+)?[ij]\)?"
_SAMPLE = 200
_FEW = 5


def is_numeral(cell: str) -> bool:
    return re.fullmatch(_NUMERAL, cell.strip()) is not None


def is_word(cell: str) -> bool:
    """Whether a cell is neither a number nor empty."""
    return re.fullmatch(f"{_NUMERAL}|{_MISSING_NUMBER}", cell.strip()) is None


def with_numbers(
    frame: pd.DataFrame, separator: str = "", required: Container[object] | None = None
) -> pd.DataFrame:
    """A table in which text that is meant as numbers is numbers.

    Args:
        frame: The cells. Those that are numbers already are never changed.
        separator: What parts the cells, if they are from a text file. It hints at the decimal mark.
        required: If given, only these columns must be numbers, and any other is left as it is
            where it cannot be read.

    Raises:
        StgpError: If a column is complex, has a word among its numbers, or is ambiguous.
    """
    columns, refusals = {}, {}
    for name, cells in frame.items():
        try:
            if found := _read(name, cells, is_required=required is not None and name in required):
                columns[name] = found
        except StgpError as error:
            refusals[name] = error
    marks = {column.decimal_mark for column in columns.values()}
    frame = frame.copy(deep=False)
    for name, column in columns.items():
        try:
            frame[name] = column.values(column.decimal_mark or column.mark_by(marks, separator))
        except StgpError as error:
            refusals[name] = error
    for name, refusal in refusals.items():
        if required is None or name in required:
            raise refusal
    return frame


class _Plain(NamedTuple):
    """The values of cells that have no thousands separator, if `mark` is their decimal mark."""

    values: NDArray[np.float64]
    mark: str


@attrs.frozen
class _Column:
    """A column whose filled cells are all numbers.

    `text` has those that are written as text, and `known` has the value of each other cell.
    `plain` has the values of `text`, if they are simply written. `decimal_mark` is empty
    unless the column's own cells show it.
    """

    name: object
    text: Text
    known: pd.Series[float]
    plain: _Plain | None
    decimal_mark: str

    def mark_by(self, marks: Container[str], separator: str) -> str:
        """The decimal mark of cells such as `1.200`, from those of the table's other columns."""
        if self.plain and not self.plain.mark:
            return "."
        if (doubtful := self.text[matches(self.text, ".*[.,].*")]).empty:
            return "."
        mark = "." if "." in doubtful.iloc[0] else ","
        other = "," if mark == "." else "."
        if other not in marks and (mark in marks or (mark == ",") == (separator == ";")):
            return mark
        if other in marks and mark not in marks and (other, separator) != (",", ","):
            return other
        raise StgpError(
            f"In the column {self.name!r}, {_cell(doubtful)}, which may have a decimal "
            f"{'point' if mark == '.' else 'comma'} or a thousands separator. Save the table as "
            "xlsx, or as CSV with decimal points and no thousands separators."
        )

    def values(self, decimal_mark: str) -> pd.Series[Any]:
        """Integers if every cell is one, and otherwise floats."""
        plain = self.plain
        is_plain = plain and plain.mark in (decimal_mark, "")
        parsed = plain.values if plain and is_plain else self._parsed(decimal_mark)
        values = self.known.to_numpy(copy=True)
        is_whole_column = len(self.text) == len(values)
        values[slice(None) if is_whole_column else self.known.index.isin(self.text.index)] = parsed
        are_integers = (values == np.rint(values)).all() and (abs(values) < 2**53).all()
        return pd.Series(values.astype(np.int64) if are_integers else values, self.known.index)

    def _parsed(self, decimal_mark: str) -> NDArray[np.float64]:
        text = self.text.str.replace("," if decimal_mark == "." else ".", "").str.replace(",", ".")
        if (parsed := _floats(text)) is not None:
            return parsed
        signs = text.str.replace(f"[^%{_CURRENCY[1:]}", "", regex=True)
        # A bare amount has the column's currency, but a bare 5 beside 5% may be 5% or 500%.
        is_percent = signs == "%"
        signs = signs.loc[text.str.contains("[1-9]") if is_percent.any() else signs != ""]
        if signs.nunique() > 1:
            odd = self.text.loc[signs.index[signs != signs.iloc[0]]]
            raise StgpError(
                f"In the column {self.name!r}, {_cell(self.text.loc[signs.index])} but "
                f"{_cell(odd)}. Write them all in one unit."
            )
        text = text.str.replace(f"{_GAP}|{_CURRENCY}|[%)]", "", regex=True)
        text = text.str.replace(f"[({_MINUS}]", "-", regex=True).str.replace(
            "[dD]", "e", regex=True
        )
        if (parsed := _floats(text)) is None:  # As with two signs.
            raise _stray(self.name, self.text[pd.to_numeric(text, errors="coerce").isna()])
        return np.where(is_percent, parsed / 100, parsed)


def _read(name: object, cells: pd.Series[Any], is_required: bool) -> _Column | None:
    """A column of text or of mixed cells as numbers; `None` if it is typed, or is words."""
    is_mixed = cells.dtype == object
    if pd.api.types.is_complex_dtype(cells) or (is_mixed and any(map(_is_complex, cells))):
        raise _complex(name)
    if not is_text(cells) or holds_objects(cells):
        return None
    known = pd.Series(np.nan, cells.index)
    if is_mixed and (is_real := cells.map(_is_real).astype(bool)).any():
        known[is_real], cells = cells[is_real].astype(float), cells[~is_real]
    text = cells.dropna().astype(TEXT)
    if (plain := _quickly(text)) is None:
        is_repetitive = text.head(_SAMPLE).nunique() < _SAMPLE / 2
        distinct = text.drop_duplicates() if is_repetitive else text
        if not is_required and not _is_meant_as_numbers(name, _filled(distinct), known.nunique()):
            return None
        plain = _quickly(text := _filled(text))
    if text.empty and known.isna().all() and not is_required:
        return None
    with_point, with_comma = (
        (plain is not None and plain.mark in (mark, "")) or _all_match(text, pattern)
        for mark, pattern in ((".", _WITH_POINT), (",", _WITH_COMMA))
    )
    if not (with_point or with_comma):
        fits = max((matches(text, pattern) for pattern in (_WITH_POINT, _WITH_COMMA)), key=np.sum)
        raise _stray(name, text[~fits])
    return _Column(name, text, known, plain, "" if with_point == with_comma else ".,"[with_comma])


def _is_meant_as_numbers(name: object, text: Text, other_numbers: int) -> bool:
    """Whether a column has more distinct numbers than words, so that the words are mistakes."""
    if _all_match(text, _NUMERAL):
        return True
    text = text.drop_duplicates()
    others = text[~matches(text, _NUMERAL)]
    if matches(others.head(_SAMPLE), _COMPLEX).all():
        raise _complex(name)
    count = len(text) - len(others) + other_numbers
    near = int(matches(others, _NEAR_NUMERAL).sum()) if count else 0
    if not count:
        return len(others) > _FEW and _all_match(others, _NEAR_NUMERAL)
    if count <= 2 * _FEW and matches(text, _CODE).any():
        return False
    words = len(others) - near
    return count + near > (words if words <= _FEW else 4 * words)


def _is_complex(cell: object) -> bool:
    return isinstance(cell, complex | np.complexfloating)


def _is_real(cell: object) -> bool:
    return isinstance(cell, numbers.Real | decimal.Decimal) and not isinstance(cell, bool)


def _filled(text: Text) -> Text:
    text = text.str.strip()
    return text[~matches(text, _MISSING_NUMBER)]


def _quickly(text: Text) -> _Plain | None:
    """Most columns need no pattern. The mark is empty if no cell has one."""
    has_comma = text.head(_SAMPLE).str.contains(",", regex=False).any()
    if (values := _floats(text.str.replace(",", ".") if has_comma else text)) is None:
        return None
    has_point = any(
        cells.str.contains(".", regex=False).any() for cells in (text.head(_SAMPLE), text)
    )
    return (
        None if has_comma and has_point else _Plain(values, "," if has_comma else "." * has_point)
    )


def _floats(text: Text) -> NDArray[np.float64] | None:
    """The nearest float to each cell, if all are written as Python writes numbers."""
    try:
        # A cast that fails is slow, so the first cells are tried alone.
        for cells in text.head(_SAMPLE), text:
            values = pa.array(cells).cast(pa.float64())
    except pa.ArrowInvalid:
        return None
    return np.asarray(values)


def _all_match(text: Text, pattern: str) -> bool:
    return all(matches(cells, pattern).all() for cells in (text.head(_SAMPLE), text))


def _cell(cells: Text) -> str:
    return f"row {cells.index[0]} has {brief(cells.iloc[0])}"


def _stray(name: object, cells: Text) -> StgpError:
    return StgpError(
        f"The column {name!r} holds numbers, but {_cell(cells)}. Write a plain number there, or "
        "empty the cell if its value is missing. If the column's values are categories, put a "
        "letter before each, or give it the dtype `category`."
    )


def _complex(name: object) -> StgpError:
    return StgpError(
        f"The column {name!r} holds complex numbers. Give its real and imaginary parts, or its "
        "magnitude and phase, as columns of their own."
    )
