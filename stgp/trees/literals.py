"""The text of a constant's value, which `grammar.syntax` reads back exactly."""

import enum
import math
from typing import Any

import numpy as np

WORDS = {"None": None, "True": True, "False": False, "inf": math.inf, "nan": math.nan}
"""The values that are written as a bare word."""
DTYPES = frozenset(np.dtype(code).name for code in "?bhiqBHIQefd")
"""The names of the dtypes whose arrays and scalars have a literal."""


def literal(value: Any, numpy: bool = False) -> str | None:
    """The text of a value, or `None` if it has none, so that it can only be a named constant.

    With `numpy`, arrays and NumPy scalars have text too, such as `np.array([1, 2], 'int64')`. Named
    constants leave that off, since their array may be a large table that should not be printed.
    """
    if isinstance(value, enum.Enum):
        simple = value.name is not None and value.name.isidentifier()
        return f"{type(value).__name__}.{value.name}" if simple else None
    if value is None or type(value) in (bool, int, float, str, bytes):
        return repr(value)
    if type(value) is dict:
        pairs = [(literal(key, numpy), literal(item, numpy)) for key, item in value.items()]
        if any(None in pair for pair in pairs):
            return None
        return "{" + ", ".join(f"{key}: {item}" for key, item in pairs) + "}"
    if type(value) is list or type(value) is tuple:
        items = [literal(item, numpy) for item in value]
        if None in items:
            return None
        text = ", ".join(map(str, items))
        return f"[{text}]" if type(value) is list else f"({text}{',' * (len(items) == 1)})"
    if numpy and isinstance(value, np.generic) and value.dtype.name in DTYPES:
        return f"np.{value.dtype.name}({value.item()!r})"
    if numpy and type(value) is np.ndarray and value.dtype.name in DTYPES:
        shows_shape = 0 not in value.shape[:-1]
        return f"np.array({value.tolist()!r}, {value.dtype.name!r})" if shows_shape else None
    return None
