"""New arrays that are filled with a constant or with evenly spaced numbers."""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np

from stgp.compiler.code import Code
from stgp.compiler.families import MAX_ARRAY_DIMENSIONS
from stgp.compiler.runtime.arrays.dispatch import (
    array_method,
    call_outlined,
    decline_unless,
    element_of,
    integers_of,
    is_given,
    numpy_function,
)
from stgp.compiler.runtime.arrays.elements import converted, is_numeric, natural_element
from stgp.compiler.runtime.arrays.layout import (
    Array,
    for_each,
    is_array,
    new_array,
    new_array_like,
    require_writable_data,
    store_element,
)
from stgp.compiler.runtime.intrinsics import in_python
from stgp.compiler.scalars import Class, is_float
from stgp.compiler.values import Value

_MAX_ARANGE_LENGTH = 1e8


def _write_fill(code: Code, value: Value, number: Value) -> None:
    for_each(code, [Array.of(code, value)], lambda element: store_element(code, element, number))


def filled(code: Code, array: Array, number: Value) -> Value:
    """Assign a scalar to every element, and give the array."""
    decline_unless(is_numeric(number))
    value = array.value(code)
    call_outlined(code, _write_fill, value, converted(code, number, array.element))
    return value


def _of_shape(code: Code, shape: Value, element: Class) -> Array:
    lengths = integers_of(code, shape)
    decline_unless(len(lengths) <= MAX_ARRAY_DIMENSIONS)
    for length in lengths:
        code.raise_if(code.op("icmp slt", length, 0), ValueError)
    return new_array(code, element, lengths)


@numpy_function(np.full)
def _full(code: Code, shape: Value, fill_value: Value, dtype: Value | None = None) -> Value:
    decline_unless(is_numeric(fill_value))
    element = element_of(dtype) or natural_element(fill_value.cls)
    return filled(code, _of_shape(code, shape, element), fill_value)


@numpy_function(np.full_like)
def _full_like(code: Code, a: Value, fill_value: Value, dtype: Value | None = None) -> Value:
    decline_unless(is_array(a))
    model = Array.of(code, a)
    result = new_array_like(code, element_of(dtype) or model.element, model.shape, [model])
    return filled(code, result, fill_value)


def _full_of(number: int, code: Code, shape: Value, dtype: Value | None = None) -> Value:
    result = _of_shape(code, shape, element_of(dtype) or np.float64)
    return filled(code, result, code.integer(number))


def _full_like_of(number: int, code: Code, a: Value, dtype: Value | None = None) -> Value:
    if not is_array(a):
        decline_unless(is_numeric(a))
        result = new_array(code, element_of(dtype) or natural_element(a.cls), ())
        return filled(code, result, code.integer(number))
    return _full_like(code, a, code.integer(number), dtype)


# An empty array is zeroed, so that nothing depends on what the heap held.
numpy_function(np.zeros, np.empty)(functools.partial(_full_of, 0))
numpy_function(np.ones)(functools.partial(_full_of, 1))
numpy_function(np.zeros_like, np.empty_like)(functools.partial(_full_like_of, 0))
numpy_function(np.ones_like)(functools.partial(_full_like_of, 1))


@array_method("fill")
def _fill(code: Code, a: Value, number: Value, /) -> None:
    require_writable_data(code, array := Array.of(code, a))
    filled(code, array, number)


@numpy_function(np.arange)
def _arange(
    code: Code,
    first: Value,
    /,
    stop: Value | None = None,
    step: Value | None = None,
    dtype: Value | None = None,
) -> Value:
    start, end = (first, stop) if stop and is_given(stop) else (code.integer(0), first)
    bounds = start, end, step if step and is_given(step) else code.integer(1)
    decline_unless(all(bound.cls in (int, float, np.int64, np.float64) for bound in bounds))
    has_floats = any(is_float(bound.cls) for bound in bounds)
    element = element_of(dtype) or (np.float64 if has_floats else np.int64)
    decline_unless(element is np.float64 or (not has_floats and issubclass(element, np.integer)))
    return code.call(_compute_arange, *bounds, code.static(element))


def _compute_arange(start: Any, stop: Any, step: Any, dtype: Any) -> Any:
    """As NumPy does, compute the first two elements, and continue by their difference."""
    span = float(stop - start)
    if step == 0 or not 0 < abs(span / float(step)) < _MAX_ARANGE_LENGTH:
        if step and not span:
            return np.zeros(0, dtype)
        return in_python(np.arange, start, stop, step, dtype)
    result = np.empty(max(math.ceil(span / float(step)), 0), dtype)
    second = start + step
    first = float(start) if dtype is np.float64 else int(start)
    delta = (float(second) if dtype is np.float64 else int(second)) - first
    for at in range(len(result)):
        result[at] = first if at == 0 else second if at == 1 else first + at * delta
    return result


@numpy_function(np.linspace)
def _linspace(code: Code, start: Value, stop: Value, num: Value | None = None) -> Value:
    decline_unless(all(bound.cls in (int, float, np.int64, np.float64) for bound in (start, stop)))
    decline_unless(num is None or num.cls in (int, np.int64))
    return code.call(_compute_linspace, start, stop, num or code.integer(50))


def _compute_linspace(start: Any, stop: Any, count: Any) -> Any:
    step = (float(stop) - float(start)) / int(count - 1) if count > 1 else 0.0
    if not 0 < abs(step) < 1e290 or abs(float(start)) > 1e290:
        return in_python(np.linspace, start, stop, count)
    result = np.empty(count)
    for at in range(count):
        result[at] = at * step + float(start)
    result[-1] = stop
    return result
