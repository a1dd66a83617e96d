"""Means, variances and norms, composed of the same reductions and ufuncs as NumPy's."""

from __future__ import annotations

import functools

import numpy as np

from stgp.compiler.code import Code
from stgp.compiler.numbers import as_index
from stgp.compiler.runtime.arrays.conversion import as_array, as_element
from stgp.compiler.runtime.arrays.dispatch import (
    array_method,
    constant_argument,
    decline_unless,
    is_index,
    numpy_function,
)
from stgp.compiler.runtime.arrays.elements import cast_element
from stgp.compiler.runtime.arrays.layout import Array, is_column_major, select_layout
from stgp.compiler.runtime.arrays.products import dot_product
from stgp.compiler.runtime.arrays.reductions import reduced, reduced_length, write_statistic
from stgp.compiler.runtime.arrays.shapes import raveled
from stgp.compiler.runtime.arrays.ufuncs import apply_ufunc
from stgp.compiler.scalars import is_float
from stgp.compiler.values import Value


def _average(code: Code, array: Array, axis: int | None, degrees: str = "0") -> Value:
    """Return the sum divided by the count less some degrees of freedom."""
    element = array.element if is_float(array.element) else np.float64
    count = code.op("sub", reduced_length(code, array, axis), degrees)
    code.hand_back_if(code.op("icmp sle", count, 0), "NumPy warns of too few values for a mean")
    total = reduced(code, np.add, array, axis, element)
    quotient = apply_ufunc(code, np.divide, total, code.scalar(np.intp, count))
    return (
        as_array(code, quotient, element)
        if axis is not None
        else cast_element(code, quotient, element)
    )


@numpy_function(np.mean)
@array_method("mean")
def _mean(
    code: Code, a: Value, axis: Value | None = None, *, keepdims: Value | None = None
) -> Value:
    return write_statistic(
        code, a, axis, keepdims, functools.partial(_average, code), as_floats=True
    )


@numpy_function(np.var)
@array_method("var")
def _variance(
    code: Code,
    a: Value,
    axis: Value | None = None,
    *,
    ddof: Value | None = None,
    keepdims: Value | None = None,
) -> Value:
    def variance(array: Array, chosen: int | None) -> Value:
        decline_unless(array.ndim and (ddof is None or is_index(ddof)))
        mean = _average(code, array, chosen)
        if chosen is not None:
            mean = Array.of(code, mean).with_new_axis(chosen).value(code)
        squares = apply_ufunc(
            code, np.square, apply_ufunc(code, np.subtract, array.value(code), mean)
        )
        return _average(
            code, Array.of(code, squares), chosen, as_index(code, ddof or code.integer(0))
        )

    return write_statistic(code, a, axis, keepdims, variance, as_floats=True)


@numpy_function(np.std)
@array_method("std")
@functools.wraps(_variance)
def _deviation(code: Code, *args: Value, **keywords: Value) -> Value:
    return apply_ufunc(code, np.sqrt, _variance(code, *args, **keywords))


@numpy_function(np.linalg.norm)
def _norm(
    code: Code, x: Value, *, axis: Value | None = None, keepdims: Value | None = None
) -> Value:
    def norm(array: Array, chosen: int | None) -> Value:
        decline_unless(array.ndim in (1, 2))
        array = array if is_float(array.element) else as_element(code, array, np.float64)
        if constant_argument(axis) is not None:
            squares = Array.of(code, apply_ufunc(code, np.square, array.value(code)))
            return apply_ufunc(code, np.sqrt, reduced(code, np.add, squares, chosen))
        if array.ndim == 2:
            array = select_layout(code, is_column_major(code, [array]), array.transposed, array)
        flat = raveled(code, array).value(code)
        return apply_ufunc(code, np.sqrt, dot_product(code, flat, flat))

    return write_statistic(code, x, axis, keepdims, norm, as_floats=True)
