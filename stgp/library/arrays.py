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
    """The sum of each pair of elements."""
    return _elementwise(np.add, a, b)


@primitive
def array_sub(a: Array, b: Array | float) -> Array:
    """The difference of each pair of elements."""
    return _elementwise(np.subtract, a, b)


@primitive
def array_mul(a: Array, b: Array | float) -> Array:
    """The product of each pair of elements."""
    return _elementwise(np.multiply, a, b)


def _divide(a: Array, b: Array) -> Array:
    return np.where(b != 0, a / b, 1.0)


@primitive
def array_div(a: Array, b: Array | float) -> Array:
    """The quotient of each pair of elements, or 1 where the divisor is 0."""
    return _elementwise(_divide, a, b)


@primitive
def array_min(a: Array, b: Array | float) -> Array:
    """The lesser of each pair of elements."""
    return _elementwise(np.minimum, a, b)


@primitive
def array_max(a: Array, b: Array | float) -> Array:
    """The greater of each pair of elements."""
    return _elementwise(np.maximum, a, b)


@primitive
def array_neg(a: Array) -> Array:
    """Each element negated."""
    return -a


@primitive
def array_abs(a: Array) -> Array:
    """The magnitude of each element."""
    return np.abs(a)


@primitive
def array_sign(a: Array) -> Array:
    """-1, 0 or 1, by the sign of each element."""
    return _elementwise(np.sign, a)


@primitive
def array_reciprocal(a: Array) -> Array:
    """1 over each element, or 1 where that is 0."""
    return _elementwise(_divide, 1.0, a)


@primitive
def array_log(a: Array) -> Array:
    """The natural logarithm of each element's magnitude, or 0 where that is 0."""
    return _elementwise(np.log, np.where(a != 0, np.abs(a), 1.0))


@primitive
def array_sqrt(a: Array) -> Array:
    """The square root of each element's magnitude."""
    return _elementwise(np.sqrt, np.abs(a))


@primitive
def array_less(a: Array, b: Array | float) -> Mask:
    """Where `a` is less than `b`. It is false where either is NaN."""
    return _elementwise(np.less, a, b)


@primitive
def array_greater(a: Array, b: Array | float) -> Mask:
    """Where `a` is greater than `b`. It is false where either is NaN."""
    return _elementwise(np.greater, a, b)


@primitive
def array_and(a: Mask, b: Mask) -> Mask:
    """Where both masks are true."""
    return _elementwise(np.logical_and, a, b)


@primitive
def array_or(a: Mask, b: Mask) -> Mask:
    """Where either mask is true."""
    return _elementwise(np.logical_or, a, b)


@primitive
def array_not(a: Mask) -> Mask:
    """Where the mask is false."""
    return _elementwise(np.logical_not, a)


@primitive
def where(condition: Mask, then: Array | float, otherwise: Array | float) -> Array:
    """Each element of `then` where the condition is true, and of `otherwise` elsewhere.

    >>> library.where.function(np.array([True, False]), np.array([1.0, 2.0]), 0.0)
    array([1., 0.])
    """
    return _elementwise(np.where, condition, then, otherwise)


ARRAY_ARITHMETIC: Group = (array_add, array_sub, array_mul, array_div)
ARRAY_LOGIC: Group = (array_less, array_greater, array_and, array_or, array_not, where)
ARRAYS: Group = (
    *ARRAY_ARITHMETIC,
    *(array_min, array_max, array_neg, array_abs, array_sign),
    *(array_reciprocal, array_log, array_sqrt),
    *ARRAY_LOGIC,
)
