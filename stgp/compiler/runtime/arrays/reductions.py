"""Reductions of a whole array or along an axis, the positions of extremes, and running totals."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable
from typing import Any

import attrs
import numpy as np

from stgp.compiler.code import Code
from stgp.compiler.flow import by_kind
from stgp.compiler.forms import unchecked
from stgp.compiler.runtime.arrays.conversion import (
    as_array,
    as_element,
    copy_into,
    nesting_of,
    with_array,
)
from stgp.compiler.runtime.arrays.dispatch import (
    array_method,
    axis_of,
    call_outlined,
    constant_argument,
    decline_unless,
    numpy_function,
)
from stgp.compiler.runtime.arrays.elements import cast_element, converted
from stgp.compiler.runtime.arrays.inner_loops import elementwise_loop
from stgp.compiler.runtime.arrays.kernels import kernel_for
from stgp.compiler.runtime.arrays.layout import (
    Array,
    broadcast,
    flat_view,
    for_each,
    is_array,
    is_column_major,
    is_contiguous,
    load_element,
    new_array,
    on_stack,
    product,
    select_layout,
    store_element,
    temporaries,
)
from stgp.compiler.runtime.arrays.properties import element_or_view, row_at
from stgp.compiler.runtime.arrays.shapes import raveled
from stgp.compiler.runtime.arrays.ufuncs import apply_ufunc, may_warn, or_in_python
from stgp.compiler.scalars import Class, is_float, memoised
from stgp.compiler.values import Value

_BUFFER_LENGTH = 8192
"""NumPy may split a longer reduction into pieces, which changes how a sum is rounded."""

Statistic = Callable[[Array, int | None], Value]
"""Writes the result for an array and an axis."""


def reduced(
    code: Code, ufunc: np.ufunc, array: Array, axis: int | None, element: Class | None = None
) -> Value:
    """`ufunc.reduce(array, axis, element)`, for an array of at most two axes if one is given."""
    element = element or type(ufunc.reduce(np.ones(1, array.element)))
    decline_unless(not is_float(element) or elementwise_loop(ufunc, (element,) * 3))
    write = _write_float_reduction if is_float(element) else _write_exact_reduction
    return call_outlined(code, write, array.value(code), ufunc=ufunc, axis=axis, element=element)


def _initial_result(
    code: Code, ufunc: np.ufunc, array: Array, axis: int | None, element: Class
) -> Array:
    """Allocate a reduction's result, initialised to the identity or else to the first elements."""
    if axis is None:
        result, first = on_stack(code, code.scalar(element, 0)), array.with_axes(())
    else:
        first = array.with_axes([1 - axis])
        result = new_array(code, element, first.shape)
    if ufunc.identity is None:
        code.raise_if(code.op("icmp eq", reduced_length(code, array, axis), 0), ValueError)
    else:
        identity = converted(code, code.literal(ufunc.identity), element)
        first = broadcast(code, on_stack(code, identity), result.shape)
    copy_into(code, result, first)
    return result


def reduced_length(code: Code, array: Array, axis: int | None) -> str:
    """Return how many elements go into each result of a reduction."""
    return product(code, array.shape) if axis is None else array.shape[axis]


def _accumulators(result: Array, array: Array, axis: int | None) -> Array:
    """View the result with the array's shape, to line up each element with its accumulator."""
    strides = ("0",) * array.ndim if axis is None else result.with_new_axis(axis).strides
    return Array(result.element, result.data, array.shape, strides)


def _write_exact_reduction(
    code: Code, a: Value, *, ufunc: np.ufunc, axis: int | None, element: Class
) -> Value:
    """Reduce integers or booleans, for which the order of operations makes no difference."""
    array, kernel = Array.of(code, a), kernel_for(ufunc, [element])
    assert kernel is not None
    result = _initial_result(code, ufunc, array, axis, element)

    def combine(total: Array, item: Array) -> None:
        number = cast_element(code, load_element(code, item), element)
        store_element(code, total, kernel(code, load_element(code, total), number))

    for_each(code, [_accumulators(result, array, axis), array], combine)
    return element_or_view(code, result)


@memoised
def _python_reduction(ufunc: np.ufunc, axis: int | None, element: Class) -> Callable[[Any], Any]:
    reduce = functools.partial(ufunc.reduce, axis=axis, dtype=element)
    return functools.update_wrapper(reduce, ufunc, assigned=["__name__"], updated=())


def _write_float_reduction(
    code: Code, a: Value, *, ufunc: np.ufunc, axis: int | None, element: Class
) -> Value:
    """Reduce floats by calling NumPy's loop as NumPy does, so that sums round the same way."""
    loop = elementwise_loop(ufunc, (element,) * 3)
    assert loop is not None

    def write_native(fall_back_if: Callable[[str], None]) -> Value:
        array = Array.of(code, a)
        fall_back_if(code.op("icmp sgt", product(code, array.shape), _BUFFER_LENGTH))
        if axis is None and array.ndim != 1:
            dense = select_layout(code, is_contiguous(code, array), array, array.transposed)
            fall_back_if(code.negate(is_contiguous(code, dense)))
            array = flat_view(code, dense)
        array = as_element(code, array, element)
        result = _initial_result(code, ufunc, array, axis, element)
        if ufunc.identity is None:
            array = _without_first(code, array, axis or 0)
        views = [_accumulators(result, array, axis), array]
        if axis is not None:
            is_flipped = _runs_down_columns(code, array)
            views = [select_layout(code, is_flipped, view.transposed, view) for view in views]
        loop.run(code, [*views, views[0]])
        if ufunc.identity is not None:
            fall_back_if(may_warn(code, result))
        return element_or_view(code, result)

    return or_in_python(code, write_native, _python_reduction(ufunc, axis, element), a)


def _runs_down_columns(code: Code, matrix: Array) -> str:
    has_one_column = code.op("icmp eq", matrix.shape[1], 1)
    return code.let(f"or i1 {has_one_column}, {is_column_major(code, [matrix])}")


def _without_first(code: Code, array: Array, axis: int) -> Array:
    shape = list(array.shape)
    shape[axis] = code.op("sub", shape[axis], 1)
    data = code.op("add", array.data, array.strides[axis])
    return attrs.evolve(array, data=data, shape=tuple(shape))


def write_statistic(
    code: Code,
    a: Value,
    axis: Value | None,
    keepdims: Value | None,
    statistic: Statistic,
    as_floats: bool = False,
) -> Value:
    """Write a statistic, handling the arguments `a`, `axis` and `keepdims` that reductions share.

    With `as_floats`, a list of numbers is converted straight to `float64`.
    """

    def of_array(array: Array) -> Value:
        chosen = axis_of(axis, array.ndim)
        decline_unless(chosen is None or array.ndim <= 2)
        result = statistic(array, chosen if array.ndim == 2 else None)
        if not keeps_axes:
            return result
        return by_kind(code, result, functools.partial(with_axes_kept, array.ndim, chosen))

    def with_axes_kept(ndim: int, chosen: int | None, result: Value) -> Value:
        view = Array.of(code, as_array(code, result))
        while view.ndim < ndim:
            view = view.with_new_axis(chosen or 0)
        return element_or_view(code, view)

    nesting, keeps_axes = nesting_of(code, a), constant_argument(keepdims, False)
    is_scalar = not keeps_axes and (nesting.ndim < 2 or constant_argument(axis) is None)
    with temporaries(code) if is_scalar else contextlib.nullcontext():
        if as_floats and not is_array(a) and np.float32 not in nesting.elements:
            a = as_array(code, a, np.float64)
        return with_array(code, a, of_array)


def _reduction(
    ufunc: np.ufunc,
    code: Code,
    a: Value,
    axis: Value | None = None,
    *,
    keepdims: Value | None = None,
) -> Value:
    return write_statistic(code, a, axis, keepdims, functools.partial(reduced, code, ufunc))


for _name, _ufunc in {
    "sum": np.add,
    "prod": np.multiply,
    "min": np.minimum,
    "max": np.maximum,
    "any": np.logical_or,
    "all": np.logical_and,
}.items():
    numpy_function(getattr(np, _name))(array_method(_name)(functools.partial(_reduction, _ufunc)))
numpy_function(np.amin)(functools.partial(_reduction, np.minimum))
numpy_function(np.amax)(functools.partial(_reduction, np.maximum))


@numpy_function(np.count_nonzero)
def _count_nonzero(code: Code, a: Value, axis: Value | None = None) -> Value:
    def count(array: Array, chosen: int | None) -> Value:
        total = reduced(code, np.add, as_element(code, array, np.bool_), chosen, np.intp)
        # Before NumPy 2.3, the count of a whole array is one of Python's integers.
        return (
            converted(code, total, type(np.count_nonzero([1])))
            if constant_argument(axis) is None
            else total
        )

    return write_statistic(code, a, axis, None, count)


@array_method("__contains__")
def _contains(code: Code, a: Value, item: Value) -> Value:
    return code.call(bool, _reduction(np.logical_or, code, apply_ufunc(code, np.equal, a, item)))


# Positions and running totals.


def _argmin_or_argmax(
    is_least: bool,
    code: Code,
    a: Value,
    axis: Value | None = None,
    *,
    keepdims: Value | None = None,
) -> Value:
    def find(array: Array, chosen: int | None) -> Value:
        code.raise_if(code.op("icmp eq", reduced_length(code, array, chosen), 0), ValueError)
        if chosen is None:
            flat = array if array.ndim == 1 else raveled(code, array)
            return code.call(_extreme_position, flat.value(code), code.literal(is_least))
        lanes = array.with_axes([1 - chosen, chosen]).value(code)
        return code.call(_extreme_positions, lanes, code.literal(is_least))

    return write_statistic(code, a, axis, keepdims, find)


@unchecked
def _extreme_position(a: Any, is_least: bool) -> Any:
    """Return the index of the first NaN, or else of the first least or greatest element."""
    found, best = 0, row_at(a, 0)
    for at, item in enumerate(a):
        if item != item:
            return np.intp(at)
        if item < best if is_least else item > best:
            found, best = at, item
    return np.intp(found)


def _extreme_positions(lanes: Any, is_least: bool) -> Any:
    result = np.empty(len(lanes), np.intp)
    for at, lane in enumerate(lanes):
        result[at] = _extreme_position(lane, is_least)
    return result


numpy_function(np.argmin)(array_method("argmin")(functools.partial(_argmin_or_argmax, True)))
numpy_function(np.argmax)(array_method("argmax")(functools.partial(_argmin_or_argmax, False)))


def _write_accumulate(code: Code, a: Value, *, ufunc: np.ufunc, element: Class) -> Value:
    array, kernel = Array.of(code, a), kernel_for(ufunc, [element])
    assert kernel is not None
    result = new_array(code, element, array.shape)
    copy_into(code, result, array)

    def combine(total: Array, before: Array) -> None:
        store_element(
            code, total, kernel(code, load_element(code, before), load_element(code, total))
        )

    for_each(code, [_without_first(code, result, 0), result], combine)
    return result.value(code)


def _accumulate(ufunc: np.ufunc, code: Code, a: Value, axis: Value | None = None) -> Value:
    def accumulate(array: Array) -> Value:
        decline_unless(axis_of(axis, array.ndim) is None or array.ndim == 1)
        element = ufunc.accumulate(np.ones(1, array.element)).dtype.type
        flat = array if array.ndim == 1 else raveled(code, array)
        return call_outlined(
            code, _write_accumulate, flat.value(code), ufunc=ufunc, element=element
        )

    return with_array(code, a, accumulate)


numpy_function(np.cumsum)(array_method("cumsum")(functools.partial(_accumulate, np.add)))
numpy_function(np.cumprod)(array_method("cumprod")(functools.partial(_accumulate, np.multiply)))
