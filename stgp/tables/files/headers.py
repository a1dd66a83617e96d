"""The units of a table's columns, from headers such as `speed [m/s]` or from a row of units."""

from __future__ import annotations

import collections
import functools
import re
from collections.abc import Iterable

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from stgp.errors import StgpError
from stgp.types.units import pint_registry

UNITS_KEY = "units"
"""The key in a frame's `attrs` under which the units from a row of units are kept, by column."""

_NAME_AND_BRACKETS = re.compile(
    r"(.*?[^\s_])[\s_]*(?:\[([^\[\]]+)\]|\(((?:[^()]|\([^()]*\))+)\))\s*"
)
_ARGUMENT = re.compile(r"[^\s_](?:\(\w\)|\[\d\])$")
"""`x(t)` is a function of time, not in tonnes, and `x[1]` is an element."""
_MAX_HEADER_LENGTH = 200
_NO_DIMENSION = re.compile(
    r"[$€£¥#]|<\w+>|USD|EUR|GBP|(?i:a\.? ?u\.|arb.*|units?|unitless|text|pcs)"
)
"""Labels that may stand in a row of units, but are no physical unit."""
DASHES = ("-", "--", "\N{EN DASH}", "\N{EM DASH}")
"""In the place of a unit, these mark a pure number."""
# Pint would evaluate arithmetic such as `9**9**9`, so it is given only text that matches _PRODUCT.
_EXPONENT = r"(?:\^(?:-?\d(?:\.\d+)?|\(-?\d(?:/\d)?\)))"
_PRODUCT = re.compile(rf"(?:1 ?/)?(?:(?:[^\W\d]|H2O|[°%‰⁻)]){_EXPONENT}?|[ */(])+")


def read_unit(text: str, name: str = "") -> str:
    """Rewrite a unit as people write it, such as `kg m-3`, in a form that Pint reads.

    Args:
        text: What stands in a header's brackets, or in a row of units.
        name: The column's name, which tells degrees Celsius from coulombs.

    Returns:
        The unit; "1" for a pure number; or the empty string if the text is no unit.
    """
    text = " ".join(text.replace("**", "^").replace("\N{MINUS SIGN}", "-").split())
    if text in (*DASHES, "1"):
        return "1"
    if text in ("C", "F") and re.search(r"(?i:temp)|^T(?![a-z])", name):
        return f"°{text}"
    text = re.sub(r"[·⋅]|(?<=\w)\.(?=[^\W\d])", "*", text).replace("deg ", "deg")
    text = re.sub(r"(?<=[^\W\d_])(-\d|[2-4])(?!\w)", r"^\1", text)
    # People write `J/kg K` for J/(kg K), which Pint would read as J K/kg.
    text = re.sub(r"^([^/]+)/ ?([^/() *]+[ *][^/()]+)$", r"\1/(\2)", text)
    return text if _PRODUCT.fullmatch(text) and _is_known(text) else ""


def read_unit_cell(cell: str, name: str = "") -> str | None:
    """The unit in a cell of a row of units.

    The result is the empty string for a label with no dimension, such as `$`, and `None` for a cell
    that does not belong in such a row.
    """
    bracketed = re.fullmatch(r"\[(.*)\]|\(([^()]*)\)", cell := cell.strip())
    text = (bracketed[1] or bracketed[2] or "") if bracketed else cell
    if unit := read_unit(text, name) if len(text) <= _MAX_HEADER_LENGTH else "":
        return unit
    return "" if bracketed or _NO_DIMENSION.fullmatch(cell) else None


@functools.lru_cache(maxsize=1 << 12)
def _is_known(unit: str) -> bool:
    registry = pint_registry()
    try:
        registry.parse_units(unit)
    except Exception:  # Pint lets out the errors of Python's tokenizer, among others.
        return False
    return True


@functools.lru_cache(maxsize=1 << 12)
def split_unit(header: str) -> tuple[str, str]:
    """A header's name and unit. Brackets with no unit, as in `(2020)`, stay in the name."""
    match = _NAME_AND_BRACKETS.fullmatch(header) if len(header) <= _MAX_HEADER_LENGTH else None
    if match is None or _ARGUMENT.search(header):
        return header, ""
    unit = read_unit(match[2] or match[3], match[1])
    return (match[1], unit) if unit else (header, "")


def units_of(frame: pd.DataFrame, labels: Iterable[object] | None = None) -> dict[str, str]:
    """The unit of each column that has one, by its label as a string.

    Brackets that alone tell two columns apart, as in `temp (min)` and `temp (max)`, are no unit.

    Args:
        frame: A table.
        labels: The columns to look at; by default all.
    """
    headers = list(map(str, frame.columns if labels is None else labels))
    stems = collections.Counter(map(_stem, headers))
    from_row = frame.attrs.get(UNITS_KEY, {})
    units = {
        header: from_row.get(header) or (split_unit(header)[1] if stems[_stem(header)] == 1 else "")
        for header in headers
    }
    return {header: unit for header, unit in units.items() if unit}


def _stem(header: str) -> str:
    """The part of a header before its first bracket."""
    return re.split(r"[\[(]", header)[0].rstrip(" _") or header


def converted(
    numbers: NDArray[np.float64], unit: str, wanted: str, column: str
) -> NDArray[np.float64]:
    """Convert numbers from `unit` to `wanted`. Raises `StgpError` if their dimensions differ."""
    try:
        return np.asarray(pint_registry().Quantity(numbers, unit).m_as(wanted), np.float64)
    except TypeError:
        raise StgpError(
            f"The column {column!r} is in {unit}, which cannot be converted to the model's "
            f"{wanted}."
        ) from None
