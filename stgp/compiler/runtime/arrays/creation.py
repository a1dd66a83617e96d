"""New arrays that are filled with a constant or with evenly spaced numbers."""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np

from stgp.compiler.code import Code
from stgp.compiler.families import MAX_ARRAY_DIMENSIONS
from stgp.compiler.runtime.arrays.dispatch import (
    call_outlined,
    element_of,
    function,
    integers_of,
    is_given,
    method,
    require,
)
from stgp.compiler.runtime.arrays.elements import converted, is_numeric, natural_element
from stgp.compiler.runtime.arrays.layout import (
    Array,
    for_each,
    is_array,
    new_array,
    new_like,
    opened,
    require_writable,
    store,
)
from stgp.compiler.runtime.intrinsics import in_python
from stgp.compiler.scalars import Class, is_float
from stgp.compiler.values import Value

_LONGEST_RANGE = 1e8


def _write_fill(code: Code, value: Value, number: Value) -> None:
    for_each(code, [opened(code, value)], lambda element: store(code, element, number))


def filled(code: Code, array: Array, number: Value) -> Value:
    """Assign a scalar to every element, and give the array."""
    require(is_numeric(number))
    value = array.value(code)
    call_outlined(code, _write_fill, value, converted(code, number, array.element))
    return value


def _of_shape(code: Code, shape: Value, element: Class) -> Array:
    lengths = integers_of(code, shape)
    require(len(lengths) <= MAX_ARRAY_DIMENSIONS)
    for length in lengths:
        code.raise_if(code.op("icmp slt", length, 0), ValueError)
    return new_array(code, element, lengths)


@function(np.full)
def _full(code: Code, shape: Value, fill_value: Value, dtype: Value | None = None) -> Value:
    require(is_numeric(fill_value))
    element = element_of(dtype) or natural_element(fill_value.cls)
    return filled(code, _of_shape(code, shape, element), fill_value)


@function(np.full_like)
def _full_like(code: Code, a: Value, fill_value: Value, dtype: Value | None = None) -> Value:
    require(is_array(a))
    model = opened(code, a)
    result = new_like(code, element_of(dtype) or model.element, model.shape, [model])
    return filled(code, result, fill_value)


def _constant(number: int, code: Code, shape: Value, dtype: Value | None = None) -> Value:
    result = _of_shape(code, shape, element_of(dtype) or np.float64)
    return filled(code, result, code.integer(number))


def _constant_like(number: int, code: Code, a: Value, dtype: Value | None = None) -> Value:
    if not is_array(a):
        require(is_numeric(a))
        result = new_array(code, element_of(dtype) or natural_element(a.cls), ())
        return filled(code, result, code.integer(number))
    return _full_like(code, a, code.integer(number), dtype)


# An empty array is zeroed, so that nothing depends on what the heap held.
function(np.zeros, np.empty)(functools.partial(_constant, 0))
function(np.ones)(functools.partial(_constant, 1))
function(np.zeros_like, np.empty_like)(functools.partial(_constant_like, 0))
function(np.ones_like)(functools.partial(_constant_like, 1))


@method("fill")
def _fill(code: Code, a: Value, number: Value, /) -> None:
    require_writable(code, array := opened(code, a))
    filled(code, array, number)


@function(np.arange)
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
    require(all(bound.cls in (int, float, np.int64, np.float64) for bound in bounds))
    has_floats = any(is_float(bound.cls) for bound in bounds)
    element = element_of(dtype) or (np.float64 if has_floats else np.int64)
    require(element is np.float64 or (not has_floats and issubclass(element, np.integer)))
    return code.call(_stepped, *bounds, code.static(element))


def _stepped(start: Any, stop: Any, step: Any, dtype: Any) -> Any:
    """NumPy works out the first two elements, and continues with their difference."""
    span = float(stop - start)
    if step == 0 or not 0 < abs(span / float(step)) < _LONGEST_RANGE:
        return (
            np.zeros(0, dtype)
            if step and not span
            else in_python(np.arange, start, stop, step, dtype)
        )
    result = np.empty(max(math.ceil(span / float(step)), 0), dtype)
    second = start + step
    first = float(start) if dtype is np.float64 else int(start)
    delta = (float(second) if dtype is np.float64 else int(second)) - first
    for at in range(len(result)):
        result[at] = first if at == 0 else second if at == 1 else first + at * delta
    return result


@function(np.linspace)
def _linspace(code: Code, start: Value, stop: Value, num: Value | None = None) -> Value:
    require(all(bound.cls in (int, float, np.int64, np.float64) for bound in (start, stop)))
    require(num is None or num.cls in (int, np.int64))
    return code.call(_spaced, start, stop, num or code.integer(50))


def _spaced(start: Any, stop: Any, count: Any) -> Any:
    step = (float(stop) - float(start)) / int(count - 1) if count > 1 else 0.0
    if not 0 < abs(step) < 1e290 or abs(float(start)) > 1e290:
        return in_python(np.linspace, start, stop, count)
    result = np.empty(count)
    for at in range(count):
        result[at] = at * step + float(start)
    result[-1] = stop
    return result
