"""Integers, shuffles and choices, as `Generator` and `RandomState` both draw them.

A generator supplies `_up_to(top)`, an integer from 0 to an unsigned `top` inclusive, and
`_distinct(count, wanted, is_shuffled)`, a list of different integers below `count`.
"""

from __future__ import annotations

import bisect
import enum
import itertools
import types
from typing import Any

import numpy as np

from stgp.compiler.absorbing import allow_numpy_strings
from stgp.compiler.code import Code
from stgp.compiler.errors import UnsupportedError
from stgp.compiler.families import is_plain_class
from stgp.compiler.forms import inline, intrinsic, unchecked
from stgp.compiler.kinds import ITEM, STRING, Family
from stgp.compiler.memory import boxed, fields_of
from stgp.compiler.runtime.intrinsics import hand_back, index, refuse
from stgp.compiler.runtime.maths import as_class, to_float
from stgp.compiler.runtime.randomness.c_functions import c_distribution
from stgp.compiler.runtime.randomness.draws import (
    BAD_ARGUMENT,
    as_vector,
    draw,
    new_result,
    sequence_to_array,
)
from stgp.compiler.scalars import is_number
from stgp.compiler.values import Value

_SUM_TOLERANCE = 1.4e-8
"""A little less than the distance from 1 at which NumPy rejects a sum of probabilities."""
_SINGLE_SUM_TOLERANCE = 3.4e-4
_ARRAY_HOOKS = ("__len__", "__getitem__", "__array__", "__array_interface__", "__array_struct__")

_interval = c_distribution("random_interval", int)


@unchecked
def _sample_closed(generator: Any, low: int, high: int) -> Any:
    return low + generator._up_to(high - low)


@unchecked
def _sample_half_open(generator: Any, low: int, high: int) -> Any:
    return low + generator._up_to(high - low - 1)


def _is_closed_range(low: int, high: int) -> bool:
    return low <= high


def _is_half_open_range(low: int, high: int) -> bool:
    return low < high


@inline
def integers(generator: Any, low: Any, high: Any, size: Any, dtype: Any, endpoint: Any) -> Any:
    if dtype is not np.int64 and dtype is not int:
        refuse("random integers compile only with the default `dtype`, `int` or `np.int64`")
    bounds = (0, low) if high is None else (low, high)
    if endpoint:
        sample, is_valid = _sample_closed, _is_closed_range
    else:
        sample, is_valid = _sample_half_open, _is_half_open_range
    result = draw(generator, sample, is_valid, (index, index), bounds, size, np.int64)
    if isinstance(result, np.ndarray):
        return result
    return as_class(dtype, result)


def shuffle(generator: Any, items: Any) -> None:
    """Shuffle a list, or an array along its first axis."""
    if not isinstance(items, list | np.ndarray):
        refuse("NumPy's `shuffle` has no native form for {}", items)
    generator._will_draw()
    if isinstance(items, np.ndarray) and items.ndim > 1:
        if items.size == 0:
            hand_back("it shuffles an empty array")
        items[:] = items[permutation(generator, len(items))]
        return
    for at in range(len(items) - 1, 0, -1):
        other = _interval(generator, at)
        items[at], items[other] = items[other], items[at]


@inline
def _shuffled(generator: Any, items: Any) -> Any:
    shuffle(generator, items)
    return items


@inline
def permutation(generator: Any, items: Any) -> Any:
    if isinstance(items, int | np.integer):
        if type(items) is not int and type(items) is not np.int64:
            hand_back(BAD_ARGUMENT)
        return _shuffled(generator, np.arange(index(items)))
    array = sequence_to_array(items)
    if array.ndim == 1:
        return _shuffled(generator, array.copy())
    return array[_shuffled(generator, np.arange(len(array)))]


def _is_opaque(family: Family) -> bool:
    """Whether NumPy keeps a value as it is, in an array of objects."""
    cls: Any = family.cls
    if issubclass(cls, enum.Enum):
        return not issubclass(cls, int | str)
    if family.layout == "object":
        return is_plain_class(cls) and not any(hasattr(cls, name) for name in _ARRAY_HOOKS)
    return cls in (types.NoneType, types.FunctionType)


@intrinsic
def _item_class(code: Code, items: Value) -> Value:
    """Return the class of the items of `np.array(items)`.

    That is a NumPy scalar class, or `object` for objects and strings, or `None` if it depends on
    which numbers are present.
    """
    if items.cls is range:
        return code.static(np.int64)
    if items.family.layout == "struct":
        families = {family for field in fields_of(code, items) for family in field.families}
    else:
        families = {kind.family for kind in code.members(boxed(code, items).kind.field(ITEM))}
    if families == {STRING}:
        allow_numpy_strings(code.unit)
        return code.static(object)
    if any(issubclass(family.cls, str) for family in families):
        raise UnsupportedError("NumPy's `choice` turns these into strings; choose an index")
    if families and all(map(_is_opaque, families)):
        return code.static(object)
    if any(map(_is_opaque, families)):
        raise UnsupportedError("NumPy's `choice` has no native form for objects among other values")
    if all(is_number(f.cls) and not issubclass(f.cls, enum.Enum) for f in families):
        classes = {np.dtype(family.cls).type for family in families}
        if len(classes) == 1:
            return code.static(classes.pop())
    return code.none


def _probabilities(p: Any, count: int) -> list[float]:
    weights = [to_float(weight) for weight in p]
    total = 0.0
    for weight in weights:
        if not weight >= 0:
            hand_back(BAD_ARGUMENT)
        total += weight
    is_single = isinstance(p, np.ndarray) and len(p) > 0 and isinstance(p[0], np.float32)
    tolerance = _SINGLE_SUM_TOLERANCE if is_single else _SUM_TOLERANCE
    if len(weights) != count or not abs(total - 1) < tolerance:
        hand_back(BAD_ARGUMENT)
    return weights


def _cumulative(weights: list[float]) -> list[float]:
    sums = list(itertools.accumulate(weights))
    total = sums[-1]
    for at in range(len(sums)):
        sums[at] /= total
    return sums


@inline
def _weighted(generator: Any, sums: list[float]) -> int:
    return bisect.bisect_right(sums, generator._bits._next_double())


def _weighted_distinct(generator: Any, weights: list[float], wanted: int) -> list[int]:
    """Sample as NumPy does: draw as many as are missing, keep the new ones, and repeat."""
    if sum(weight > 0 for weight in weights) < wanted:
        hand_back(BAD_ARGUMENT)
    found: list[int] = []
    while len(found) < wanted:
        sums = _cumulative(weights)
        for _ in range(wanted - len(found)):
            at = _weighted(generator, sums)
            if weights[at] > 0:
                weights[at] = 0.0
                found.append(at)
    return found


@inline
def _positions(
    generator: Any, count: int, wanted: int, replace: Any, p: Any, is_shuffled: Any
) -> Any:
    if replace:
        if p is None:
            return [generator._up_to(count - 1) for _ in range(wanted)]
        sums = _cumulative(_probabilities(p, count))
        return [_weighted(generator, sums) for _ in range(wanted)]
    if wanted > count:
        hand_back(BAD_ARGUMENT)
    if p is None:
        return generator._distinct(count, wanted, bool(is_shuffled))
    return _weighted_distinct(generator, _probabilities(p, count), wanted)


def _chosen(generator: Any, count: int, size: Any, replace: Any, p: Any, is_shuffled: Any) -> Any:
    """The position of one choice, or an array of the positions of several."""
    generator._will_draw()
    if count <= 0:
        hand_back(BAD_ARGUMENT)
    if size is None:
        if replace and p is None:
            return generator._up_to(count - 1)
        return _positions(generator, count, 1, replace, p, is_shuffled)[0]
    result = new_result(size, np.int64)
    items = as_vector(result)
    for at, position in enumerate(
        _positions(generator, count, len(items), replace, p, is_shuffled)
    ):
        items[at] = position
    return result


@inline
def choice(generator: Any, a: Any, size: Any, replace: Any, p: Any, is_shuffled: Any) -> Any:
    if isinstance(a, int | np.integer):
        return _chosen(generator, index(a), size, replace, p, is_shuffled)
    if not isinstance(a, list | tuple | range | np.ndarray):
        refuse("NumPy's `choice` has no native form for {}", a)
    chosen = _chosen(generator, len(a), size, replace, p, is_shuffled)
    if isinstance(a, np.ndarray):
        return generator._taken(a, chosen)
    cls = _item_class(a)
    if isinstance(chosen, int) and cls is not None:
        return a[chosen] if cls is object else as_class(cls, a[chosen])
    if cls is object:
        refuse("NumPy's `choice` of several objects or strings gives an array; choose indexes")
    return generator._taken(np.array(a), chosen)
