"""Arithmetic, comparison and choice on whole arrays, one element at a time.

Arrays are aligned on their first axis, which is time in a series. So a 1-D series goes with each
column of a 2-D one, whereas NumPy would align it with each row. NaN spreads as it does in NumPy,
and nothing warns.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from stgp.trees.decorator import primitive
from stgp.trees.primitive import Group

Array: TypeAlias = NDArray[np.float64]
Mask: TypeAlias = NDArray[np.bool_]


def _elementwise(function: Callable[..., Any], *args: object) -> NDArray[Any]:
    """Apply a NumPy function to arrays that are aligned on their first axis, and to scalars."""
    with np.errstate(all="ignore"):
        return np.asarray(function(*[np.asarray(arg).T for arg in args])).T


@primitive
def array_add(a: Array, b: Array | float) -> Array:
    return _elementwise(np.add, a, b)


@primitive
def array_sub(a: Array, b: Array | float) -> Array:
    return _elementwise(np.subtract, a, b)


@primitive
def array_mul(a: Array, b: Array | float) -> Array:
    return _elementwise(np.multiply, a, b)


def _divide(a: Array, b: Array) -> Array:
    return np.where(b != 0, a / b, 1.0)


@primitive
def array_div(a: Array, b: Array | float) -> Array:
    """1 for a zero divisor."""
    return _elementwise(_divide, a, b)


@primitive
def array_min(a: Array, b: Array | float) -> Array:
    return _elementwise(np.minimum, a, b)


@primitive
def array_max(a: Array, b: Array | float) -> Array:
    return _elementwise(np.maximum, a, b)


@primitive
def array_neg(a: Array) -> Array:
    return -a


@primitive
def array_abs(a: Array) -> Array:
    return np.abs(a)


@primitive
def array_sign(a: Array) -> Array:
    return _elementwise(np.sign, a)


@primitive
def array_reciprocal(a: Array) -> Array:
    """1 at 0."""
    return _elementwise(_divide, 1.0, a)


@primitive
def array_log(a: Array) -> Array:
    """Of the magnitude, and 0 at 0."""
    return _elementwise(np.log, np.where(a != 0, np.abs(a), 1.0))


@primitive
def array_sqrt(a: Array) -> Array:
    """Of the magnitude."""
    return _elementwise(np.sqrt, np.abs(a))


@primitive
def array_less(a: Array, b: Array | float) -> Mask:
    """False where either is NaN."""
    return _elementwise(np.less, a, b)


@primitive
def array_greater(a: Array, b: Array | float) -> Mask:
    """False where either is NaN."""
    return _elementwise(np.greater, a, b)


@primitive
def array_and(a: Mask, b: Mask) -> Mask:
    return _elementwise(np.logical_and, a, b)


@primitive
def array_or(a: Mask, b: Mask) -> Mask:
    return _elementwise(np.logical_or, a, b)


@primitive
def array_not(a: Mask) -> Mask:
    return _elementwise(np.logical_not, a)


@primitive
def where(condition: Mask, then: Array | float, otherwise: Array | float) -> Array:
    return _elementwise(np.where, condition, then, otherwise)


ARRAY_ARITHMETIC: Group = (array_add, array_sub, array_mul, array_div)
ARRAY_LOGIC: Group = (array_less, array_greater, array_and, array_or, array_not, where)
ARRAYS: Group = (
    *ARRAY_ARITHMETIC,
    *(array_min, array_max, array_neg, array_abs, array_sign),
    *(array_reciprocal, array_log, array_sqrt),
    *ARRAY_LOGIC,
)
