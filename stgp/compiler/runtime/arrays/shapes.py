"""Reshaping, rearranging and joining arrays."""

from __future__ import annotations

from typing import Any

import attrs
import numpy as np

from stgp.compiler.code import Code
from stgp.compiler.families import MAX_ARRAY_DIMENSIONS
from stgp.compiler.flow import branch, by_kind
from stgp.compiler.forms import inline, intrinsic
from stgp.compiler.iteration import is_struct_tuple
from stgp.compiler.memory import fields_of, new_tuple
from stgp.compiler.numbers import any_of, bits_of
from stgp.compiler.runtime.arrays.conversion import copied, nesting_of, with_array
from stgp.compiler.runtime.arrays.dispatch import (
    DeclinedError,
    array_method,
    axis_of,
    constant_argument,
    decline_unless,
    integers_of,
    is_index,
    numpy_function,
)
from stgp.compiler.runtime.arrays.layout import (
    Array,
    contiguous_at,
    flat_view,
    is_array,
    is_c_ordered,
    is_contiguous,
    product,
    strided_address,
)
from stgp.compiler.runtime.intrinsics import hand_back, in_python
from stgp.compiler.values import Value


def raveled(code: Code, array: Array) -> Array:
    """Return the elements in C order: a view if the array is contiguous, and otherwise a copy."""
    flat = branch(
        code,
        is_contiguous(code, array),
        lambda: flat_view(code, array).value(code),
        lambda: flat_view(code, copied(code, array)).value(code),
    )
    return Array.of(code, flat)


@numpy_function(np.ravel)
@array_method("ravel")
def _ravel(code: Code, a: Value) -> Value:
    return with_array(code, a, lambda array: raveled(code, array).value(code))


@array_method("flatten")
def _flatten(code: Code, a: Value) -> Value:
    return flat_view(code, copied(code, Array.of(code, a))).value(code)


def _inferred_length(size: int, lengths: Any) -> int:
    """Check a new shape against a size, and return the length that its -1 stands for."""
    known, unknowns = 1, 0
    for length in lengths:
        if length < 0:
            unknowns += 1
        else:
            known *= length
    if min(lengths) < -1 or unknowns > 1 or (unknowns and not known):
        hand_back("it reshapes an array to a shape that is not valid")
    if size % known if unknowns else size != known:
        raise ValueError
    return size // known if unknowns else 0


def _viewable(code: Code, array: Array, ndim: int) -> tuple[Array, str]:
    """Return an array with evenly spaced elements, copying if NumPy would, and their stride."""
    if array.ndim == 1:
        return array, array.strides[0]
    if array.ndim == 2 and ndim == 1:
        is_even = code.op(
            "icmp eq", array.strides[0], product(code, [array.shape[1], array.strides[1]])
        )
        has_view = any_of(code, [is_even, *(code.op("icmp eq", n, 1) for n in array.shape)])
        stride = code.select(code.op("icmp eq", array.shape[1], 1), *array.strides)
        view = Array(array.element, array.data, (product(code, array.shape),), (stride,))
        flat = branch(
            code, has_view, lambda: view.value(code), lambda: raveled(code, array).value(code)
        )
        return _viewable(code, Array.of(code, flat), ndim)
    code.hand_back_if(code.negate(is_contiguous(code, array)), "it reshapes an array that has gaps")
    return array, str(array.itemsize)


@array_method("reshape")
def _reshape(code: Code, a: Value, /, *shape: Value) -> Value:
    def reshape(array: Array) -> Value:
        given = integers_of(code, shape[0] if len(shape) == 1 else new_tuple(shape))
        decline_unless(0 < len(given) <= MAX_ARRAY_DIMENSIONS)
        size = code.integer(product(code, array.shape))
        rest = bits_of(code.call(_inferred_length, size, new_tuple(list(map(code.integer, given)))))
        lengths = [code.select(code.op("icmp slt", n, 0), rest, n) for n in given]
        source, stride = _viewable(code, array, len(lengths))
        return contiguous_at(code, array.element, source.data, lengths, stride).value(code)

    return with_array(code, a, reshape)


numpy_function(np.reshape)(lambda code, a, shape, /: _reshape(code, a, shape))


@numpy_function(np.flip)
def _flip(code: Code, m: Value, axis: Value | None = None) -> Value:
    def flip(array: Array) -> Value:
        decline_unless(array.ndim)
        chosen, data, strides = axis_of(axis, array.ndim), array.data, list(array.strides)
        for at in range(array.ndim) if chosen is None else [chosen]:
            last = code.math("smax", code.op("sub", array.shape[at], 1), "0", type_="i64")
            data = strided_address(code, data, last, strides[at])
            strides[at] = code.op("sub", 0, strides[at])
        return attrs.evolve(array, data=data, strides=tuple(strides)).value(code)

    return with_array(code, m, flip)


@numpy_function(np.flipud)
def _flip_rows(code: Code, m: Value) -> Value:
    return _flip(code, m, code.integer(0))


@numpy_function(np.fliplr)
def _flip_columns(code: Code, m: Value) -> Value:
    return _flip(code, m, code.integer(1))


@numpy_function(np.rot90)
def _rot90(code: Code, m: Value, k: Value | None = None) -> Value:
    def rotate(array: Array) -> Value:
        decline_unless(array.ndim == 2 and (k is None or is_index(k)))
        return code.call(_rotated, array.value(code), k or code.integer(1))

    return with_array(code, m, rotate)


@inline
def _rotated(matrix: Any, turns: Any) -> Any:
    turns = int(turns) % 4
    if turns % 2:
        return matrix[:, ::-1].T if turns == 1 else matrix.T[:, ::-1]
    return matrix[::-1, ::-1] if turns else matrix[:]


@numpy_function(np.swapaxes)
@array_method("swapaxes")
def _swap_axes(code: Code, a: Value, first: Value, second: Value, /) -> Value:
    def swap(array: Array) -> Value:
        i, j = axis_of(first, array.ndim), axis_of(second, array.ndim)
        if i is None or j is None:
            raise DeclinedError
        return array.with_axes({i: j, j: i}.get(at, at) for at in range(array.ndim)).value(code)

    return with_array(code, a, swap)


@numpy_function(np.expand_dims)
def _expand_dims(code: Code, a: Value, axis: Value) -> Value:
    def expand(array: Array) -> Value:
        if (at := axis_of(axis, array.ndim + 1)) is None or array.ndim == MAX_ARRAY_DIMENSIONS:
            raise DeclinedError
        return array.with_new_axis(at).value(code)

    return with_array(code, a, expand)


@numpy_function(np.roll)
def _roll(code: Code, a: Value, shift: Value, axis: Value | None = None) -> Value:
    def roll(array: Array) -> Value:
        shifts, axes = (
            fields_of(code, one) if is_struct_tuple(one) else (one,)
            for one in (shift, axis or code.none)
        )
        decline_unless(len(shifts) == len(axes) > 0 and all(map(is_index, shifts)))
        result = array.value(code)
        for by, along in zip(shifts, axes, strict=True):
            chosen = axis_of(along, array.ndim)
            decline_unless(array.ndim in ((1,) if chosen is None else (1, 2)))
            decline_unless(chosen is not None or not (axis and is_struct_tuple(axis)))
            result = code.call(_rolled, result, by, code.literal(chosen == 1))
        return result

    return with_array(code, a, roll)


def _rolled(a: Any, shift: Any, along_columns: bool) -> Any:
    result = np.empty_like(a)
    target, source = (result.T, a.T) if along_columns else (result, a)
    count = len(source)
    split = int(shift) % max(count, 1)
    target[split:] = source[: count - split]
    target[:split] = source[count - split :]
    return result


@numpy_function(np.diff)
def _diff(code: Code, a: Value, *, axis: Value | None = None) -> Value:
    def diff(array: Array) -> Value:
        decline_unless(array.ndim and array.element is not np.bool_)
        chosen = axis_of(axis, array.ndim, -1)
        decline_unless(chosen in (0, array.ndim - 1))
        return code.call(_differences, array.value(code), code.literal(chosen == 0))

    return with_array(code, a, diff)


def _differences(a: Any, is_first_axis: bool) -> Any:
    return a[1:] - a[:-1] if is_first_axis else a[..., 1:] - a[..., :-1]


@numpy_function(np.array_equal)
def _array_equal(code: Code, a1: Value, a2: Value) -> Value:
    decline_unless(nesting_of(code, a1).ndim == nesting_of(code, a2).ndim)
    return code.call(_are_equal, a1, a2)


def _are_equal(first: Any, second: Any) -> bool:
    a, b = np.asarray(first), np.asarray(second)
    return a.shape == b.shape and bool(np.all(a == b))


# Joining.


@numpy_function(np.concatenate)
def _concatenate(code: Code, parts: Value, /, axis: Value | None = None) -> Value:
    nesting = nesting_of(code, parts)
    decline_unless(nesting.ndim in (2, 3) and (axis is None or constant_argument(axis) is not None))
    along_columns = code.literal(axis_of(axis, nesting.ndim - 1) == 1)
    return code.call(_concatenated, parts, code.static(nesting.element), along_columns)


@intrinsic
def has_c_order(code: Code, a: Value) -> Value:
    return by_kind(code, a, lambda one: code.boolean(is_c_ordered(code, Array.of(code, one))))


def _concatenated(parts: Any, dtype: Any, along_columns: bool) -> Any:
    """Concatenate arrays. `dtype` is the result's if the parts have every class that they may."""
    arrays = [np.asarray(part) for part in parts]
    count, has_dtype, is_plain = 0, False, True
    for array in arrays:
        count += array.shape[-1] if along_columns else len(array)
        has_dtype |= array.dtype == dtype
        is_plain &= has_c_order(array) and (array.size > 0 or array.dtype == dtype)
    if not (has_dtype and is_plain):
        return in_python(np.concatenate, arrays, 1 if along_columns else 0)
    first = arrays[0]
    result = np.empty((len(first), count) if along_columns else (count, *first.shape[1:]), dtype)
    target, at = result.T if along_columns else result, 0
    for array in arrays:
        source = array.T if along_columns else array
        if source.shape[1:] != target.shape[1:]:
            raise ValueError
        target[at : at + len(source)] = source
        at += len(source)
    return result


@numpy_function(np.append)
def _append(code: Code, arr: Value, values: Value, axis: Value | None = None) -> Value:
    if constant_argument(axis) is not None:
        return _concatenate(code, new_tuple([arr, values]), axis)
    with code.within("values"):
        added = _ravel(code, values)
    return _concatenate(code, new_tuple([_ravel(code, arr), added]))


def _stacked(code: Code, parts: Value, as_columns: bool) -> Value:
    """Vectors as the rows or the columns of a matrix."""

    def stack(rows: Array) -> Value:
        code.hand_back_if(code.op("icmp eq", rows.shape[1], 0), "it stacks empty arrays")
        return (copied(code, rows.transposed) if as_columns else rows).value(code)

    decline_unless(not is_array(parts) and nesting_of(code, parts).ndim == 2)
    return with_array(code, parts, stack)


@numpy_function(np.stack)
def _stack(code: Code, arrays: Value, axis: Value | None = None) -> Value:
    decline_unless((chosen := axis_of(axis, 2, default=0)) is not None)
    return _stacked(code, arrays, as_columns=chosen == 1)


@numpy_function(np.column_stack)
def _column_stack(code: Code, tup: Value) -> Value:
    return _stacked(code, tup, as_columns=True)


@numpy_function(np.vstack)
def _vstack(code: Code, tup: Value) -> Value:
    if nesting_of(code, tup).ndim == 2:
        return _stacked(code, tup, as_columns=False)
    return _concatenate(code, tup)


@numpy_function(np.hstack)
def _hstack(code: Code, tup: Value) -> Value:
    return _concatenate(code, tup, code.integer(-1))
