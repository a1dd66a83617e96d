"""Parsing numbers as people write them, and deciding which text columns are meant as numbers."""

from __future__ import annotations

import decimal
import math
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

Strings: TypeAlias = "pd.Series[Any]"

_MISSING_NUMBER = "(?i:{}|none|[-\N{EN DASH}\N{EM DASH}.]|--|---|\\.[a-z]|)".format(
    "|".join(map(re.escape, sorted(MISSING_MARKS)))
)
"""Marks for an empty cell in a numeric column; `.a` is Stata's. In other columns they are text."""

_GROUP_SEPARATOR = (
    "[ '\N{RIGHT SINGLE QUOTATION MARK}\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}]"
)
"""What may separate thousands, apart from a comma or a point."""
_CURRENCY = "[$€£¥₹]"
_MINUS = "\N{MINUS SIGN}"
_SIGN = f"[-+{_MINUS}]"


def _numeral(point: str, thousands: str) -> str:
    """The pattern of a number with one decimal mark. Thousands come only in groups of three."""
    integer_part = (
        rf"(?:[1-9]\d{{0,2}}(?:(?:{thousands}\d{{3}})+|(?:{_GROUP_SEPARATOR}\d{{3}})+)|\d+)"
    )
    fraction = r"\.\d*" if point == r"\." else r",\d+"
    digits = rf"(?:{integer_part}(?:{fraction})?|{point}\d+)(?:[eEdD]{_SIGN}?\d+)?"
    prefix = f"{_CURRENCY}{_GROUP_SEPARATOR}?{_SIGN}?"
    suffix = f"{_GROUP_SEPARATOR}?(?:%|{_CURRENCY})"
    amount = f"(?:{prefix})?{digits}(?:{suffix})?"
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
_SAMPLE_CELLS = 200
"""How many cells are tried first, so that a test that fails on a long column fails early."""
_FEW = 5
"""Up to this many distinct words among numbers are taken for mistakes."""


def is_numeral(cell: str) -> bool:
    return re.fullmatch(_NUMERAL, cell.strip()) is not None


def as_float(number: float) -> float:
    """A number as a float. An integer beyond the range of floats is infinite, as `1e999` is."""
    try:
        return float(number)
    except OverflowError:
        return math.inf if number > 0 else -math.inf


def is_word(cell: str) -> bool:
    """Whether a cell is neither a number nor empty."""
    return re.fullmatch(f"{_NUMERAL}|{_MISSING_NUMBER}", cell.strip()) is None


def parse_numbers(
    frame: pd.DataFrame, separator: str = "", required: Container[object] | None = None
) -> pd.DataFrame:
    """A copy of a table in which each text column that is meant as numbers is numeric.

    Args:
        frame: The cells. Those that are numbers already are never changed.
        separator: The separator of the text file that the cells are from, if any. It hints at the
            decimal mark.
        required: If given, only these columns must be numbers, and any other is left as it is where
            it cannot be parsed.

    Raises:
        StgpError: If a column is complex, has a word among its numbers, or is ambiguous.
    """
    columns, errors = {}, {}
    for name, cells in frame.items():
        try:
            is_required = required is not None and name in required
            if found := _numeric_column(name, cells, is_required):
                columns[name] = found
        except StgpError as error:
            errors[name] = error
    marks = {column.decimal_mark for column in columns.values()}
    frame = frame.copy(deep=False)
    for name, column in columns.items():
        try:
            mark = column.decimal_mark or column.inferred_mark(marks, separator)
            frame[name] = column.values(mark)
        except StgpError as error:
            errors[name] = error
    for name, failure in errors.items():
        if required is None or name in required:
            raise failure
    return frame


class _SimpleNumbers(NamedTuple):
    """The values of cells that are written as Python writes numbers, but for the decimal `mark`.

    They are right only if `mark` turns out not to separate thousands. It is empty if no cell has
    one.
    """

    values: NDArray[np.float64]
    mark: str


@attrs.frozen
class _NumericColumn:
    """A column whose filled cells are all numbers, although its decimal mark may be unknown.

    Attributes:
        name: The column's label.
        text: The cells that are written as strings.
        known: The value of each cell that is a number already, and NaN for the others.
        simple: The values of `text`, if it has no currencies, percentages or the like.
        decimal_mark: The one that the column's own cells show; empty if they show none.
    """

    name: object
    text: Strings
    known: pd.Series[float]
    simple: _SimpleNumbers | None
    decimal_mark: str

    def inferred_mark(self, marks: Container[str], separator: str) -> str:
        """The decimal mark in cells like `1.200`, by the separator and other columns' `marks`."""
        if self.simple and not self.simple.mark:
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
            f"In the column {self.name!r}, {_first_cell_text(doubtful)}, which may have a decimal "
            f"{'point' if mark == '.' else 'comma'} or a thousands separator. Save the table as "
            "xlsx, or as CSV with decimal points and no thousands separators."
        )

    def values(self, decimal_mark: str) -> pd.Series[Any]:
        """Integers if every cell is one, and otherwise floats."""
        simple = self.simple
        is_simple = simple and simple.mark in (decimal_mark, "")
        parsed = simple.values if simple and is_simple else self._parsed(decimal_mark)
        values = self.known.to_numpy(copy=True)
        is_whole_column = len(self.text) == len(values)
        values[slice(None) if is_whole_column else self.known.index.isin(self.text.index)] = parsed
        are_integers = (values == np.rint(values)).all() and (abs(values) < 2**53).all()
        return pd.Series(values.astype(np.int64) if are_integers else values, self.known.index)

    def _parsed(self, decimal_mark: str) -> NDArray[np.float64]:
        """The values of `text`, allowing for thousands, currencies, `%`, and `(5)` for -5."""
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
                f"In the column {self.name!r}, {_first_cell_text(self.text.loc[signs.index])} but "
                f"{_first_cell_text(odd)}. Write them all in one unit."
            )
        text = text.str.replace(f"{_GROUP_SEPARATOR}|{_CURRENCY}|[%)]", "", regex=True)
        text = text.str.replace(f"[({_MINUS}]", "-", regex=True)
        text = text.str.replace("[dD]", "e", regex=True)
        if (parsed := _floats(text)) is None:  # A cell may have two signs, as `-$-5` has.
            is_unparsed = pd.to_numeric(text, errors="coerce").isna()
            raise _stray_word_error(self.name, self.text[is_unparsed])
        return np.where(is_percent, parsed / 100, parsed)


def _numeric_column(
    name: object, cells: pd.Series[Any], is_required: bool
) -> _NumericColumn | None:
    """Examine a column of strings or mixed cells. It is `None` for other dtypes, and for words."""
    is_mixed = cells.dtype == object
    if pd.api.types.is_complex_dtype(cells) or (is_mixed and any(map(_is_complex, cells))):
        raise _complex_error(name)
    if not is_text(cells) or holds_objects(cells):
        return None
    known = pd.Series(np.nan, cells.index)
    if is_mixed and (is_real := cells.map(_is_real).astype(bool)).any():
        known[is_real], cells = cells[is_real].map(as_float), cells[~is_real]
    text = cells.dropna().astype(TEXT)
    if (simple := _parse_simple(text)) is None:
        is_repetitive = text.head(_SAMPLE_CELLS).nunique() < _SAMPLE_CELLS / 2
        distinct = text.drop_duplicates() if is_repetitive else text
        if not is_required and not _is_meant_as_numbers(name, _filled(distinct), known.nunique()):
            return None
        simple = _parse_simple(text := _filled(text))
    if text.empty and known.isna().all() and not is_required:
        return None
    with_point, with_comma = (
        (simple is not None and simple.mark in (mark, "")) or _all_match(text, pattern)
        for mark, pattern in ((".", _WITH_POINT), (",", _WITH_COMMA))
    )
    if not (with_point or with_comma):
        fits = max((matches(text, pattern) for pattern in (_WITH_POINT, _WITH_COMMA)), key=np.sum)
        raise _stray_word_error(name, text[~fits])
    mark = "" if with_point == with_comma else "." if with_point else ","
    return _NumericColumn(name, text, known, simple, mark)


def _is_meant_as_numbers(name: object, text: Strings, other_numbers: int) -> bool:
    """Whether a column has more distinct numbers than words, so that the words are mistakes."""
    if _all_match(text, _NUMERAL):
        return True
    text = text.drop_duplicates()
    others = text[~matches(text, _NUMERAL)]
    if matches(others.head(_SAMPLE_CELLS), _COMPLEX).all():
        raise _complex_error(name)
    count = len(text) - len(others) + other_numbers
    if not count:
        return len(others) > _FEW and _all_match(others, _NEAR_NUMERAL)
    if count <= 2 * _FEW and matches(text, _CODE).any():
        return False
    near = int(matches(others, _NEAR_NUMERAL).sum())
    words = len(others) - near
    return count + near > (words if words <= _FEW else 4 * words)


def _is_complex(cell: object) -> bool:
    return isinstance(cell, complex | np.complexfloating)


def _is_real(cell: object) -> bool:
    return isinstance(cell, numbers.Real | decimal.Decimal) and not isinstance(cell, bool)


def _filled(text: Strings) -> Strings:
    """The cells that are not marks for a missing number, without their padding."""
    text = text.str.strip()
    return text[~matches(text, _MISSING_NUMBER)]


def _parse_simple(text: Strings) -> _SimpleNumbers | None:
    """Parse cells without any pattern matching, as suits most columns; `None` if that fails."""
    has_comma = text.head(_SAMPLE_CELLS).str.contains(",", regex=False).any()
    if (values := _floats(text.str.replace(",", ".") if has_comma else text)) is None:
        return None
    has_point = any(
        cells.str.contains(".", regex=False).any() for cells in (text.head(_SAMPLE_CELLS), text)
    )
    if has_comma and has_point:
        return None
    return _SimpleNumbers(values, "," if has_comma else "." if has_point else "")


def _floats(text: Strings) -> NDArray[np.float64] | None:
    """The nearest float to each cell, if all are written as Python writes numbers."""
    try:
        # A cast that fails is slow, so the first cells are tried alone.
        for cells in text.head(_SAMPLE_CELLS), text:
            values = pa.array(cells).cast(pa.float64())
    except pa.ArrowInvalid:
        return None
    return np.asarray(values)


def _all_match(text: Strings, pattern: str) -> bool:
    return all(matches(cells, pattern).all() for cells in (text.head(_SAMPLE_CELLS), text))


def _first_cell_text(cells: Strings) -> str:
    return f"row {cells.index[0]} has {brief(cells.iloc[0])}"


def _stray_word_error(name: object, cells: Strings) -> StgpError:
    return StgpError(
        f"The column {name!r} holds numbers, but {_first_cell_text(cells)}. Write a plain number "
        "there, or empty the cell if its value is missing. If the column's values are categories, "
        "put a letter before each, or give it the dtype `category`."
    )


def _complex_error(name: object) -> StgpError:
    return StgpError(
        f"The column {name!r} holds complex numbers. Give its real and imaginary parts, or its "
        "magnitude and phase, as columns of their own."
    )
