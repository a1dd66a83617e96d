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
from stgp.compiler.runtime.arrays.dispatch import axis_of, constant, function, method, require
from stgp.compiler.runtime.arrays.elements import element_class, is_numeric
from stgp.compiler.runtime.arrays.indexing import assign
from stgp.compiler.runtime.arrays.layout import Array, opened, require_writable, temporaries
from stgp.compiler.runtime.arrays.reductions import along
from stgp.compiler.runtime.arrays.shapes import raveled
from stgp.compiler.runtime.intrinsics import hand_back, in_python, raw_bits
from stgp.compiler.scalars import INT_MIN, memoised
from stgp.compiler.values import Value

_STABLE = ("stable", "mergesort")
_WIDE = (np.float64, np.int64)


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
        require(array.ndim == 1 and constant(kind) in (None, *_STABLE) and not (kind and stable))
        is_stable = constant(kind) in _STABLE or bool(constant(stable))
        return code.call(sort, array.value(code), code.literal(is_stable))

    return with_array(code, a, of_array)


@inline
def _has_odd_float(items: Any) -> bool:
    """Whether there is a NaN or a -0.0."""
    return any(type(x) is float and (x != x or raw_bits(x) == INT_MIN) for x in items)


def _sorted(a: Any, is_stable: bool) -> Any:
    items = a.tolist()
    if _has_odd_float(items):
        return in_python(np.sort, a, stable=is_stable)
    items.sort()
    return np.array(items, a.dtype)


def _sorting_order(a: Any, is_stable: bool) -> Any:
    items = a.tolist()
    if not _has_odd_float(items):
        order = sorted(range(len(items)), key=lambda at: items[at])
        if is_stable or all(items[order[at - 1]] < items[order[at]] for at in range(1, len(order))):
            return np.array(order, np.intp)
    return in_python(np.argsort, a, stable=is_stable)


function(np.sort)(functools.partial(_sorting, _sorted))
function(np.argsort)(method("argsort")(functools.partial(_sorting, _sorting_order)))


@method("sort")
def _sort_in_place(code: Code, a: Value, *args: Value, **keywords: Value) -> None:
    require(all(value.known is not None for value in (*args, *keywords.values())))
    require_writable(code, target := opened(code, a))
    with temporaries(code):
        assign(code, target, opened(code, code.call(np.sort, a, *args, **keywords)))


@function(np.median)
def _median(code: Code, a: Value) -> Value:
    def median(array: Array, axis: int | None) -> Value:
        return code.call(_middle, raveled(code, array).value(code))

    return along(code, a, None, None, median, as_floats=True)


def _middle(a: Any) -> Any:
    ordered = np.sort(a)
    if not len(a):
        hand_back("NumPy warns of too few values for a median")
    if ordered[-1] != ordered[-1]:
        return in_python(np.median, a)
    return np.mean(ordered[(len(a) - 1) // 2 : len(a) // 2 + 1])


def _quantile(is_percent: bool, code: Code, a: Value, q: Value) -> Value:
    def quantile(array: Array, axis: int | None) -> Value:
        require(
            array.element in _WIDE
            and (q.cls in (float, np.float64) or (is_percent and q.cls is int))
        )
        share = code.call(_share, q, code.literal(is_percent))
        return code.call(_interpolated, raveled(code, array).value(code), share)

    return along(code, a, None, None, quantile)


@inline
def _share(q: Any, is_percent: bool) -> float:
    return float(q) / 100 if is_percent else float(q)


def _interpolated(a: Any, share: float) -> Any:
    if not 0 <= share <= 1:
        raise ValueError
    if not len(a) or not all(math.isfinite(x) and raw_bits(x) != INT_MIN for x in a):
        return in_python(np.quantile, a, share)
    ordered, position = np.sort(a), (len(a) - 1) * share
    below = math.floor(position)
    low, high = ordered[below], ordered[min(below + 1, len(a) - 1)]
    weight = position - below
    return high - (high - low) * (1 - weight) if weight >= 0.5 else low + (high - low) * weight


function(np.percentile)(functools.partial(_quantile, True))
function(np.quantile)(functools.partial(_quantile, False))


@memoised
def _searches_by_bisection() -> bool:
    """Whether NumPy probes as `bisect` does, which shows if an array is not sorted."""
    items = np.random.default_rng(0).permutation(23).tolist()
    return all(np.searchsorted(items, x) == bisect.bisect_left(items, x) for x in items)


@function(np.searchsorted)
@method("searchsorted")
def _search(code: Code, a: Value, v: Value, side: Value | None = None) -> Value:
    def search(array: Array) -> Value:
        require(array.ndim == 1 and is_numeric(v) and _searches_by_bisection())
        require((chosen := constant(side, "left")) in ("left", "right"))
        common = np.result_type(array.element, element_class(v)).type
        is_right = code.literal(chosen == "right")
        return code.call(_bisected, array.value(code), v, code.static(common), is_right)

    return with_array(code, a, search)


@inline
def _precedes(x: Any, y: Any) -> Any:
    """A NaN comes after every number."""
    return x < y or (y != y and x == x)


def _bisected(a: Any, key: Any, common: Any, is_right: bool) -> Any:
    low, high, wanted = 0, len(a), common(key)
    while low < high:
        middle = (low + high) >> 1
        item = common(a[middle])
        if not _precedes(wanted, item) if is_right else _precedes(item, wanted):
            low = middle + 1
        else:
            high = middle
    return np.intp(low)
