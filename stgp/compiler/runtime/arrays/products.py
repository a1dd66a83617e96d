"""Products of vectors and matrices. They reach BLAS through the loop of `np.matmul`."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

from stgp.compiler.code import Code
from stgp.compiler.numbers import all_of, any_of
from stgp.compiler.runtime.arrays.conversion import as_element
from stgp.compiler.runtime.arrays.dispatch import (
    array_method,
    call_outlined,
    decline_unless,
    numpy_function,
)
from stgp.compiler.runtime.arrays.inner_loops import (
    InnerLoop,
    are_identical,
    find_loop,
    trial_numbers,
)
from stgp.compiler.runtime.arrays.layout import Array, is_array, is_contiguous, new_array, product
from stgp.compiler.runtime.arrays.properties import element_or_view
from stgp.compiler.runtime.arrays.ufuncs import loop_elements, may_warn, or_in_python, with_operands
from stgp.compiler.scalars import Class, is_float, memoised
from stgp.compiler.values import Value


@memoised
def _product_loop(multiply: Callable[..., Any], element: Class) -> InnerLoop | None:
    """Return `np.matmul`'s loop, if it agrees with `multiply` on misaligned trial operands."""
    if (loop := find_loop(np.matmul, [element] * 3)) is None:
        return None
    for rows, inner, columns in itertools.product((1, 5), (3, 37), (1, 6)):
        shapes = (rows, inner), (inner, columns), (rows, columns)
        arrays = [trial_numbers(element, m * n + 1, m)[1:].reshape(m, n) for m, n in shapes]
        wanted = multiply(arrays[0].copy(), arrays[1].copy())
        strides = [stride for array in arrays for stride in array.strides]
        loop.try_on(arrays, [1, rows, inner, columns], [0, 0, 0, *strides])
        if not are_identical(arrays[2], wanted):
            return None
    return loop


def _suits_dot(code: Code, array: Array) -> str:
    """Whether `np.dot` passes an array to BLAS as `np.matmul` does."""
    is_long = all_of(code, [code.op("icmp sgt", length, 1) for length in array.shape])
    if array.ndim == 1:
        return all_of(code, [is_long, code.op("icmp sgt", array.strides[0], 0)])
    is_dense = any_of(code, [is_contiguous(code, view) for view in (array, array.transposed)])
    return all_of(code, [is_long, is_dense])


def _write_product(
    code: Code, a: Value, b: Value, *, multiply: Callable[..., Any], element: Class
) -> Value:
    loop = _product_loop(multiply, element)
    assert loop is not None

    def write_native(fall_back_if: Callable[[str], None]) -> Value:
        first, second = given = Array.of(code, a), Array.of(code, b)
        code.raise_if(code.op("icmp ne", first.shape[-1], second.shape[0]), ValueError)
        for array in given if is_float(element) else ():
            if multiply is np.dot:
                fall_back_if(code.negate(_suits_dot(code, array)))
            if array.element is not element and array.ndim == 2:  # A cast may change its order.
                fall_back_if(code.negate(is_contiguous(code, array)))
        left, right = (as_element(code, array, element) for array in given)
        result = view = new_array(code, element, left.shape[:-1] + right.shape[1:])
        if left.ndim == 1:
            left, view = left.with_new_axis(0), view.with_new_axis(0)
        if right.ndim == 1:
            right, view = right.with_new_axis(1), view.with_new_axis(1)
        lengths = [*left.shape, right.shape[1]]
        code.count_iterations(product(code, lengths))
        strides = [stride for array in (left, right, view) for stride in array.strides]
        loop.call(code, [left.data, right.data, view.data], ["1", *lengths], ["0"] * 3 + strides)
        fall_back_if(may_warn(code, result))
        return element_or_view(code, result)

    return or_in_python(code, write_native, multiply, a, b)


def _product(multiply: Callable[..., Any], code: Code, a: Value, b: Value, /) -> Value:
    def of_arrays(*operands: Value) -> Value:
        decline_unless(all(is_array(x) and Array.of(code, x).ndim in (1, 2) for x in operands))
        for given, operand in zip((a, b), operands, strict=True):
            if not is_array(given):  # `np.dot` does not take an empty list as `float64`.
                is_empty = code.op("icmp eq", product(code, Array.of(code, operand).shape), 0)
                code.hand_back_if(is_empty, "it takes the product of an empty sequence")
        element = loop_elements(np.matmul, operands)[-1]
        decline_unless(_product_loop(multiply, element))
        return call_outlined(code, _write_product, *operands, multiply=multiply, element=element)

    return with_operands(code, [a, b], of_arrays)


matrix_product = numpy_function(np.matmul)(functools.partial(_product, np.matmul))
dot_product = numpy_function(np.dot)(array_method("dot")(functools.partial(_product, np.dot)))
