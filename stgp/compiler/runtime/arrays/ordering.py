"""Sorting and searching vectors, and the statistics that come from their order.

NumPy's default sort is not stable, and depends on the processor. So Python is called wherever
elements that compare as equal can be told apart.
"""

from __future__ import annotations

import bisect
import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from stgp.compiler.code import Code
from stgp.compiler.forms import inline
from stgp.compiler.runtime.arrays.conversion import with_array
from stgp.compiler.runtime.arrays.dispatch import (
    array_method,
    axis_of,
    constant_argument,
    decline_unless,
    numpy_function,
)
from stgp.compiler.runtime.arrays.elements import element_class, is_numeric
from stgp.compiler.runtime.arrays.indexing import assign
from stgp.compiler.runtime.arrays.layout import Array, require_writable_data, temporaries
from stgp.compiler.runtime.arrays.reductions import write_statistic
from stgp.compiler.runtime.arrays.shapes import raveled
from stgp.compiler.runtime.intrinsics import hand_back, in_python, raw_bits
from stgp.compiler.scalars import INT_MIN, memoised
from stgp.compiler.values import Value

_STABLE = ("stable", "mergesort")
_QUANTILE_ELEMENTS = (np.float64, np.int64)


def _sorting(
    sort: Callable[..., Any],
    code: Code,
    a: Value,
    axis: Value | None = None,
    kind: Value | None = None,
    *,
    stable: Value | None = None,
) -> Value:
    def of_array(array: Array) -> Value:
        axis_of(axis, 1)
        decline_unless(
            array.ndim == 1
            and constant_argument(kind) in (None, *_STABLE)
            and not (kind and stable)
        )
        is_stable = constant_argument(kind) in _STABLE or bool(constant_argument(stable))
        return code.call(sort, array.value(code), code.literal(is_stable))

    return with_array(code, a, of_array)


@inline
def _has_nan_or_negative_zero(items: Any) -> bool:
    """Whether there is a NaN or a -0.0."""
    return any(type(x) is float and (x != x or raw_bits(x) == INT_MIN) for x in items)


def _compute_sort(a: Any, is_stable: bool) -> Any:
    items = a.tolist()
    if _has_nan_or_negative_zero(items):
        return in_python(np.sort, a, stable=is_stable)
    items.sort()
    return np.array(items, a.dtype)


def _compute_argsort(a: Any, is_stable: bool) -> Any:
    items = a.tolist()
    if not _has_nan_or_negative_zero(items):
        order = sorted(range(len(items)), key=lambda at: items[at])
        if is_stable or all(items[order[at - 1]] < items[order[at]] for at in range(1, len(order))):
            return np.array(order, np.intp)
    return in_python(np.argsort, a, stable=is_stable)


numpy_function(np.sort)(functools.partial(_sorting, _compute_sort))
numpy_function(np.argsort)(array_method("argsort")(functools.partial(_sorting, _compute_argsort)))


@array_method("sort")
def _sort_in_place(code: Code, a: Value, *args: Value, **keywords: Value) -> None:
    decline_unless(all(value.known is not None for value in (*args, *keywords.values())))
    require_writable_data(code, target := Array.of(code, a))
    with temporaries(code):
        assign(code, target, Array.of(code, code.call(np.sort, a, *args, **keywords)))


@numpy_function(np.median)
def _median(code: Code, a: Value) -> Value:
    def median(array: Array, axis: int | None) -> Value:
        return code.call(_compute_median, raveled(code, array).value(code))

    return write_statistic(code, a, None, None, median, as_floats=True)


def _compute_median(a: Any) -> Any:
    ordered = np.sort(a)
    if not len(a):
        hand_back("NumPy warns of too few values for a median")
    if ordered[-1] != ordered[-1]:
        return in_python(np.median, a)
    return np.mean(ordered[(len(a) - 1) // 2 : len(a) // 2 + 1])


def _quantile(is_percent: bool, code: Code, a: Value, q: Value) -> Value:
    def quantile(array: Array, axis: int | None) -> Value:
        decline_unless(
            array.element in _QUANTILE_ELEMENTS
            and (q.cls in (float, np.float64) or (is_percent and q.cls is int))
        )
        fraction = code.call(_as_fraction, q, code.literal(is_percent))
        return code.call(_compute_quantile, raveled(code, array).value(code), fraction)

    return write_statistic(code, a, None, None, quantile)


@inline
def _as_fraction(q: Any, is_percent: bool) -> float:
    return float(q) / 100 if is_percent else float(q)


def _compute_quantile(a: Any, fraction: float) -> Any:
    if not 0 <= fraction <= 1:
        raise ValueError
    if not len(a) or not all(math.isfinite(x) and raw_bits(x) != INT_MIN for x in a):
        return in_python(np.quantile, a, fraction)
    ordered, position = np.sort(a), (len(a) - 1) * fraction
    below = math.floor(position)
    low, high = ordered[below], ordered[min(below + 1, len(a) - 1)]
    weight = position - below
    return high - (high - low) * (1 - weight) if weight >= 0.5 else low + (high - low) * weight


numpy_function(np.percentile)(functools.partial(_quantile, True))
numpy_function(np.quantile)(functools.partial(_quantile, False))


@memoised
def _searches_by_bisection() -> bool:
    """Whether NumPy probes in the same order as `bisect`, which matters for an unsorted array."""
    items = np.random.default_rng(0).permutation(23).tolist()
    return all(np.searchsorted(items, x) == bisect.bisect_left(items, x) for x in items)


@numpy_function(np.searchsorted)
@array_method("searchsorted")
def _search(code: Code, a: Value, v: Value, side: Value | None = None) -> Value:
    def search(array: Array) -> Value:
        decline_unless(array.ndim == 1 and is_numeric(v) and _searches_by_bisection())
        decline_unless((chosen := constant_argument(side, "left")) in ("left", "right"))
        common = np.result_type(array.element, element_class(v)).type
        is_right = code.literal(chosen == "right")
        return code.call(_compute_searchsorted, array.value(code), v, code.static(common), is_right)

    return with_array(code, a, search)


@inline
def _precedes(x: Any, y: Any) -> Any:
    """Whether `x` sorts before `y`, where a NaN comes after every number."""
    return x < y or (y != y and x == x)


def _compute_searchsorted(a: Any, key: Any, common: Any, is_right: bool) -> Any:
    low, high, wanted = 0, len(a), common(key)
    while low < high:
        middle = (low + high) >> 1
        item = common(a[middle])
        if not _precedes(wanted, item) if is_right else _precedes(item, wanted):
            low = middle + 1
        else:
            high = middle
    return np.intp(low)
