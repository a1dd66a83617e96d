"""NumPy's functions that are loops around simpler ones. Each takes the steps that NumPy's does."""

from __future__ import annotations

import itertools
import math
from typing import Any

import numpy as np

from stgp.compiler.code import Code
from stgp.compiler.forms import form_of, inline
from stgp.compiler.iteration import is_struct_tuple
from stgp.compiler.memory import fields_of, new_tuple
from stgp.compiler.runtime.arrays.conversion import with_array
from stgp.compiler.runtime.arrays.dispatch import (
    constant_argument,
    decline_unless,
    integers_of,
    numpy_function,
)
from stgp.compiler.runtime.arrays.layout import Array, is_array
from stgp.compiler.runtime.arrays.shapes import has_c_order
from stgp.compiler.runtime.intrinsics import hand_back, in_python, index, refuse
from stgp.compiler.values import Value

_PAD_MODES = ("constant", "edge", "wrap")


@numpy_function(np.pad)
def _pad(
    code: Code,
    array: Value,
    pad_width: Value,
    mode: Value | None = None,
    *,
    constant_values: Value | None = None,
) -> Value:
    def pad(source: Array) -> Value:
        name = constant_argument(mode, "constant")
        decline_unless(source.ndim in (1, 2) and name in _PAD_MODES)
        if constant_values is not None:
            exact: Any = {np.float64: (int, float), np.int64: (int,)}.get(source.element, ())
            decline_unless(name == "constant" and constant_values.cls in exact)
        widths = _pad_widths(code, pad_width, source.ndim)
        if name == "constant":
            fill = constant_values or code.integer(0)
            return code.call(_pad_with_constant, source.value(code), widths, fill)
        return code.call(
            _pad_with_own_items, source.value(code), widths, code.literal(name == "wrap")
        )

    return with_array(code, array, pad)


def _pad_widths(code: Code, given: Value, ndim: int) -> Value:
    """Return a tuple with a pair for each axis: the widths before and after it."""
    parts = fields_of(code, given) if is_struct_tuple(given) else ()
    is_nested = len(parts) == ndim and all(map(is_struct_tuple, parts))
    pairs = []
    for part in parts if is_nested else [given] * ndim:
        widths = integers_of(code, part)
        numbers = fields_of(code, part) if is_struct_tuple(part) else (part,)
        decline_unless(len(widths) == 2 or (len(widths) == 1 and not is_nested))
        decline_unless(all(f.cls in (int, np.int64) for one in numbers for f in one.families))
        for width in widths:
            code.raise_if(code.op("icmp slt", width, 0), ValueError)
        pairs.append(new_tuple([code.integer(widths[0]), code.integer(widths[-1])]))
    return new_tuple(pairs)


@inline
def _with_margins(a: Any, widths: Any, fill: Any) -> Any:
    """Return a vector or a matrix inside margins of one value."""
    (top, bottom), (left, right) = widths[0], widths[-1]
    if a.ndim == 1:
        vector = np.full(top + len(a) + bottom, fill, a.dtype)
        vector[top : top + len(a)] = a
        return vector
    rows, columns = a.shape
    matrix = np.full((top + rows + bottom, left + columns + right), fill, a.dtype)
    matrix[top : top + rows, left : left + columns] = a
    return matrix


def _pad_with_constant(a: Any, widths: Any, fill: Any) -> Any:
    if a.ndim == 2 and not has_c_order(a):
        return in_python(np.pad, a, widths, constant_values=fill)
    return _with_margins(a, widths, fill)


def _pad_with_own_items(a: Any, widths: Any, wraps: bool) -> Any:
    if not (a.size and has_c_order(a)):
        return in_python(np.pad, a, widths, "wrap" if wraps else "edge")
    result = _with_margins(a, widths, 0)
    _fill_margins(result, widths[0][0], len(a), wraps)
    if a.ndim == 2:
        _fill_margins(result.T, widths[-1][0], a.shape[-1], wraps)
    return result


def _fill_margins(padded: Any, start: int, count: int, wraps: bool) -> None:
    """Fill the rows around the `count` rows from `start` on, with copies of those."""
    for at in range(len(padded)):
        if not start <= at < start + count:
            source = (at - start) % count if wraps else 0 if at < start else count - 1
            padded[at] = padded[start + source]


@numpy_function(np.ptp)
def _peak_to_peak(code: Code, a: Value, axis: Value | None = None) -> Value:
    def span(array: Array) -> Value:
        decline_unless(array.element is not np.bool_)
        args = array.value(code), axis or code.none
        with code.within("least"):
            least = code.call(np.min, *args)
        return code.call(np.subtract, code.call(np.max, *args), least)

    return with_array(code, a, span)


def _is_float_array(code: Code, value: Value, *dimensions: int) -> bool:
    is_float64 = is_array(value) and value.family.detail is np.float64
    return is_float64 and Array.of(code, value).ndim in dimensions


@numpy_function(np.gradient)
def _gradient(code: Code, f: Value, /) -> Value:
    decline_unless(_is_float_array(code, f, 1, 2))
    return code.call(_gradients, f)


def _gradients(f: Any) -> Any:
    if f.ndim == 1:
        return _row_differences(f, np.empty_like(f))
    return _row_differences(f, np.empty_like(f)), _row_differences(f.T, np.empty_like(f).T).T


def _row_differences(f: Any, result: Any) -> Any:
    if len(f) < 2:
        hand_back("it takes the gradient of fewer than two values")
    result[1:-1] = (f[2:] - f[:-2]) / 2.0
    result[0], result[-1] = f[1] - f[0], f[-1] - f[-2]
    return result


@numpy_function(np.polyval)
def _polyval(code: Code, p: Value, x: Value) -> Value:
    def evaluate(coefficients: Array) -> Value:
        decline_unless(coefficients.ndim == 1 and _is_float_array(code, x, 1, 2))
        return code.call(_horner, coefficients.value(code), x)

    return with_array(code, p, evaluate)


def _horner(coefficients: Any, x: Any) -> Any:
    result = np.zeros_like(x)
    for coefficient in coefficients:
        result = result * x + coefficient
    return result


@form_of(np.fromiter)
@inline
def from_iterable(iter: Any, dtype: Any, count: Any = -1) -> Any:
    if index(count) < -1:
        hand_back("it gives `np.fromiter` a count below -1")
    items = []
    for item in itertools.islice(iter, None if count == -1 else index(count)):
        # NumPy would raise for these before it takes the next item.
        if not isinstance(item, int | float | np.number | np.bool_):
            hand_back("it gives `np.fromiter` something other than a number")
        if dtype is not float and dtype is not np.float64 and not math.isfinite(item):
            hand_back("it gives `np.fromiter` an infinity or a NaN")
        items.append(item)
    if len(items) < count:
        raise ValueError
    return np.array(items, float if dtype is None else dtype)


@form_of(np.apply_along_axis)
def apply_along_axis(func1d: Any, axis: Any, arr: Any, *args: Any) -> Any:
    matrix = np.asarray(arr)
    if matrix.ndim != 2:
        refuse("`np.apply_along_axis` compiles only for a matrix")
    if not -2 <= index(axis) < 2 or not matrix.size:
        hand_back("it gives `np.apply_along_axis` an empty matrix, or an axis that it lacks")
    lanes = matrix if axis % 2 else matrix.T
    first = np.asarray(func1d(lanes[0], *args))
    if first.ndim > 1:
        hand_back("the function of `np.apply_along_axis` returns a matrix")
    result = np.zeros(len(lanes) if first.ndim == 0 else (len(lanes), first.size), first.dtype)
    result[0] = first
    for at in range(1, len(lanes)):
        result[at] = np.asarray(func1d(lanes[at], *args))
    return result if axis % 2 else result.T
