"""Reductions over all of an array or along an axis, and the statistics that are made of them."""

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
from stgp.compiler.numbers import as_index
from stgp.compiler.runtime.arrays.conversion import (
    as_array,
    as_element,
    copy_into,
    nesting_of,
    with_array,
)
from stgp.compiler.runtime.arrays.dispatch import (
    axis_of,
    call_outlined,
    constant,
    function,
    is_index,
    method,
    require,
)
from stgp.compiler.runtime.arrays.elements import cast_element, converted
from stgp.compiler.runtime.arrays.inner_loops import elementwise_loop
from stgp.compiler.runtime.arrays.kernels import kernel_for
from stgp.compiler.runtime.arrays.layout import (
    Array,
    broadcast,
    either,
    flat_view,
    for_each,
    is_array,
    is_column_major,
    is_contiguous,
    load,
    new_array,
    on_stack,
    opened,
    product,
    store,
    temporaries,
)
from stgp.compiler.runtime.arrays.products import dot_product
from stgp.compiler.runtime.arrays.properties import element_or_view, row_at
from stgp.compiler.runtime.arrays.shapes import raveled
from stgp.compiler.runtime.arrays.ufuncs import apply, may_warn, or_in_python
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
    require(not is_float(element) or elementwise_loop(ufunc, (element,) * 3))
    write = _write_float_reduction if is_float(element) else _write_exact_reduction
    return call_outlined(code, write, array.value(code), ufunc=ufunc, axis=axis, element=element)


def _started(code: Code, ufunc: np.ufunc, array: Array, axis: int | None, element: Class) -> Array:
    """The result, holding the identity or else the first elements."""
    if axis is None:
        result, first = on_stack(code, code.scalar(element, 0)), array.with_axes(())
    else:
        first = array.with_axes([1 - axis])
        result = new_array(code, element, first.shape)
    if ufunc.identity is None:
        code.raise_if(code.op("icmp eq", _count(code, array, axis), 0), ValueError)
    else:
        identity = converted(code, code.literal(ufunc.identity), element)
        first = broadcast(code, on_stack(code, identity), result.shape)
    copy_into(code, result, first)
    return result


def _count(code: Code, array: Array, axis: int | None) -> str:
    return product(code, array.shape) if axis is None else array.shape[axis]


def _spread(result: Array, array: Array, axis: int | None) -> Array:
    """A view of the result that has, for each element of the array, the one that it goes into."""
    strides = ("0",) * array.ndim if axis is None else result.with_new_axis(axis).strides
    return Array(result.element, result.data, array.shape, strides)


def _write_exact_reduction(
    code: Code, a: Value, *, ufunc: np.ufunc, axis: int | None, element: Class
) -> Value:
    """For integers and booleans, where the order makes no difference."""
    array, kernel = opened(code, a), kernel_for(ufunc, [element])
    assert kernel is not None
    result = _started(code, ufunc, array, axis, element)

    def combine(total: Array, item: Array) -> None:
        number = cast_element(code, load(code, item), element)
        store(code, total, kernel(code, load(code, total), number))

    for_each(code, [_spread(result, array, axis), array], combine)
    return element_or_view(code, result)


@memoised
def _python_reduction(ufunc: np.ufunc, axis: int | None, element: Class) -> Callable[[Any], Any]:
    reduce = functools.partial(ufunc.reduce, axis=axis, dtype=element)
    return functools.update_wrapper(reduce, ufunc, assigned=["__name__"], updated=())


def _write_float_reduction(
    code: Code, a: Value, *, ufunc: np.ufunc, axis: int | None, element: Class
) -> Value:
    """NumPy's loop is called as NumPy calls it, so it adds pairwise along the innermost axis."""
    loop = elementwise_loop(ufunc, (element,) * 3)
    assert loop is not None

    def natively(give_up_if: Callable[[str], None]) -> Value:
        array = opened(code, a)
        give_up_if(code.op("icmp sgt", product(code, array.shape), _BUFFER_LENGTH))
        if axis is None and array.ndim != 1:
            dense = either(code, is_contiguous(code, array), array, array.transposed)
            give_up_if(code.negate(is_contiguous(code, dense)))
            array = flat_view(code, dense)
        array = as_element(code, array, element)
        result = _started(code, ufunc, array, axis, element)
        if ufunc.identity is None:
            array = _without_first(code, array, axis or 0)
        views = [_spread(result, array, axis), array]
        if axis is not None:
            is_flipped = _runs_down_columns(code, array)
            views = [either(code, is_flipped, view.transposed, view) for view in views]
        loop.run(code, [*views, views[0]])
        if ufunc.identity is not None:
            give_up_if(may_warn(code, result))
        return element_or_view(code, result)

    return or_in_python(code, natively, _python_reduction(ufunc, axis, element), a)


def _runs_down_columns(code: Code, matrix: Array) -> str:
    has_one_column = code.op("icmp eq", matrix.shape[1], 1)
    return code.let(f"or i1 {has_one_column}, {is_column_major(code, [matrix])}")


def _without_first(code: Code, array: Array, axis: int) -> Array:
    shape = list(array.shape)
    shape[axis] = code.op("sub", shape[axis], 1)
    data = code.op("add", array.data, array.strides[axis])
    return attrs.evolve(array, data=data, shape=tuple(shape))


def along(
    code: Code,
    a: Value,
    axis: Value | None,
    keepdims: Value | None,
    statistic: Statistic,
    as_floats: bool = False,
) -> Value:
    """Handle the arguments that reductions share. `as_floats` is a hint for a list of numbers."""

    def of_array(array: Array) -> Value:
        chosen = axis_of(axis, array.ndim)
        require(chosen is None or array.ndim <= 2)
        result = statistic(array, chosen if array.ndim == 2 else None)
        if not keeps_axes:
            return result
        return by_kind(code, result, functools.partial(with_axes_kept, array.ndim, chosen))

    def with_axes_kept(ndim: int, chosen: int | None, result: Value) -> Value:
        view = opened(code, as_array(code, result))
        while view.ndim < ndim:
            view = view.with_new_axis(chosen or 0)
        return element_or_view(code, view)

    nesting, keeps_axes = nesting_of(code, a), constant(keepdims, False)
    is_scalar = not keeps_axes and (nesting.ndim < 2 or constant(axis) is None)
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
    return along(code, a, axis, keepdims, functools.partial(reduced, code, ufunc))


for _name, _ufunc in {
    "sum": np.add,
    "prod": np.multiply,
    "min": np.minimum,
    "max": np.maximum,
    "any": np.logical_or,
    "all": np.logical_and,
}.items():
    function(getattr(np, _name))(method(_name)(functools.partial(_reduction, _ufunc)))
function(np.amin)(functools.partial(_reduction, np.minimum))
function(np.amax)(functools.partial(_reduction, np.maximum))


@function(np.count_nonzero)
def _count_nonzero(code: Code, a: Value, axis: Value | None = None) -> Value:
    def count(array: Array, chosen: int | None) -> Value:
        total = reduced(code, np.add, as_element(code, array, np.bool_), chosen, np.intp)
        # Before NumPy 2.3, the count of a whole array is one of Python's integers.
        return (
            converted(code, total, type(np.count_nonzero([1]))) if constant(axis) is None else total
        )

    return along(code, a, axis, None, count)


@method("__contains__")
def _contains(code: Code, a: Value, item: Value) -> Value:
    return code.call(bool, _reduction(np.logical_or, code, apply(code, np.equal, a, item)))


# Means and spreads.


def _average(code: Code, array: Array, axis: int | None, lost: str = "0") -> Value:
    """The sum divided by the count, less some degrees of freedom."""
    element = array.element if is_float(array.element) else np.float64
    count = code.op("sub", _count(code, array, axis), lost)
    code.hand_back_if(code.op("icmp sle", count, 0), "NumPy warns of too few values for a mean")
    total = reduced(code, np.add, array, axis, element)
    quotient = apply(code, np.divide, total, code.scalar(np.intp, count))
    return (
        as_array(code, quotient, element)
        if axis is not None
        else cast_element(code, quotient, element)
    )


@function(np.mean)
@method("mean")
def _mean(
    code: Code, a: Value, axis: Value | None = None, *, keepdims: Value | None = None
) -> Value:
    return along(code, a, axis, keepdims, functools.partial(_average, code), as_floats=True)


@function(np.var)
@method("var")
def _variance(
    code: Code,
    a: Value,
    axis: Value | None = None,
    *,
    ddof: Value | None = None,
    keepdims: Value | None = None,
) -> Value:
    def variance(array: Array, chosen: int | None) -> Value:
        require(array.ndim and (ddof is None or is_index(ddof)))
        mean = _average(code, array, chosen)
        if chosen is not None:
            mean = opened(code, mean).with_new_axis(chosen).value(code)
        squares = apply(code, np.square, apply(code, np.subtract, array.value(code), mean))
        return _average(
            code, opened(code, squares), chosen, as_index(code, ddof or code.integer(0))
        )

    return along(code, a, axis, keepdims, variance, as_floats=True)


@function(np.std)
@method("std")
@functools.wraps(_variance)
def _deviation(code: Code, *args: Value, **keywords: Value) -> Value:
    return apply(code, np.sqrt, _variance(code, *args, **keywords))


@function(np.linalg.norm)
def _norm(
    code: Code, x: Value, *, axis: Value | None = None, keepdims: Value | None = None
) -> Value:
    def norm(array: Array, chosen: int | None) -> Value:
        require(array.ndim in (1, 2))
        array = array if is_float(array.element) else as_element(code, array, np.float64)
        if constant(axis) is not None:
            squares = opened(code, apply(code, np.square, array.value(code)))
            return apply(code, np.sqrt, reduced(code, np.add, squares, chosen))
        if array.ndim == 2:
            array = either(code, is_column_major(code, [array]), array.transposed, array)
        flat = raveled(code, array).value(code)
        return apply(code, np.sqrt, dot_product(code, flat, flat))

    return along(code, x, axis, keepdims, norm, as_floats=True)


# Positions and running totals.


def _position(
    is_least: bool,
    code: Code,
    a: Value,
    axis: Value | None = None,
    *,
    keepdims: Value | None = None,
) -> Value:
    def find(array: Array, chosen: int | None) -> Value:
        code.raise_if(code.op("icmp eq", _count(code, array, chosen), 0), ValueError)
        if chosen is None:
            flat = array if array.ndim == 1 else raveled(code, array)
            return code.call(_extreme_position, flat.value(code), code.literal(is_least))
        lanes = array.with_axes([1 - chosen, chosen]).value(code)
        return code.call(_extreme_positions, lanes, code.literal(is_least))

    return along(code, a, axis, keepdims, find)


@unchecked
def _extreme_position(a: Any, is_least: bool) -> Any:
    """The first NaN wins, or else the first of the equal extremes."""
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


function(np.argmin)(method("argmin")(functools.partial(_position, True)))
function(np.argmax)(method("argmax")(functools.partial(_position, False)))


def _write_running(code: Code, a: Value, *, ufunc: np.ufunc, element: Class) -> Value:
    array, kernel = opened(code, a), kernel_for(ufunc, [element])
    assert kernel is not None
    result = new_array(code, element, array.shape)
    copy_into(code, result, array)

    def combine(total: Array, before: Array) -> None:
        store(code, total, kernel(code, load(code, before), load(code, total)))

    for_each(code, [_without_first(code, result, 0), result], combine)
    return result.value(code)


def _running(ufunc: np.ufunc, code: Code, a: Value, axis: Value | None = None) -> Value:
    def accumulate(array: Array) -> Value:
        require(axis_of(axis, array.ndim) is None or array.ndim == 1)
        element = ufunc.accumulate(np.ones(1, array.element)).dtype.type
        flat = array if array.ndim == 1 else raveled(code, array)
        return call_outlined(code, _write_running, flat.value(code), ufunc=ufunc, element=element)

    return with_array(code, a, accumulate)


function(np.cumsum)(method("cumsum")(functools.partial(_running, np.add)))
function(np.cumprod)(method("cumprod")(functools.partial(_running, np.multiply)))
