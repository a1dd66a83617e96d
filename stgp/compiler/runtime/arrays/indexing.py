"""Reading and assigning by integers, slices, masks and arrays of indexes."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Sequence
from types import EllipsisType, NoneType
from typing import Any

import attrs
import numpy as np

from stgp.compiler.code import Code
from stgp.compiler.families import MAX_ARRAY_DIMENSIONS
from stgp.compiler.flow import branch, by_kind, by_kinds
from stgp.compiler.iteration import is_struct_tuple, unpack
from stgp.compiler.kinds import SLICE, TUPLE, array_family
from stgp.compiler.memory import fields_of, new_tuple
from stgp.compiler.numbers import all_of, bits_of
from stgp.compiler.operators import length, truth
from stgp.compiler.runtime.arrays.conversion import (
    as_array,
    copied,
    copy_into,
    nesting_of,
    with_array,
)
from stgp.compiler.runtime.arrays.creation import filled
from stgp.compiler.runtime.arrays.dispatch import (
    array_method,
    call_outlined,
    decline_unless,
    is_index,
    numpy_function,
)
from stgp.compiler.runtime.arrays.elements import as_scalar, converted, is_numeric
from stgp.compiler.runtime.arrays.layout import (
    Array,
    MutableWord,
    broadcast,
    contiguous_at,
    for_each,
    is_array,
    load_element,
    new_array,
    new_array_like,
    overlaps,
    product,
    require_writable_data,
    store_element,
    strided_address,
    temporaries,
)
from stgp.compiler.runtime.arrays.shapes import has_c_order
from stgp.compiler.runtime.intrinsics import in_python
from stgp.compiler.runtime.ranges import slice_indices
from stgp.compiler.runtime.sequences import checked_position
from stgp.compiler.scalars import is_float
from stgp.compiler.values import Value

_INDEX_ELEMENTS = (np.int8, np.uint8, np.int16, np.uint16, np.int32, np.uint32, np.int64)


@attrs.frozen
class _Selection:
    """The part of an array that a key selects.

    Attributes:
        view: The result of the key's integers and slices, at the array's own address.
        offset: The bytes to add to that address, kept apart so that LLVM sees an indexed access.
        is_element: Whether the result is a scalar.
        offsets: For a key with masks or index arrays, the byte offset of each selected `view`.
        position: The axis of the result along which those views are stacked.
    """

    view: Array
    offset: str = "0"
    is_element: bool = False
    offsets: Array | None = None
    position: int = 0

    def placed(self, code: Code) -> Array:
        return self.view.at(code.op("add", self.view.data, self.offset))


def _with_selection(
    code: Code, a: Value, key: Value, action: Callable[[_Selection], Value | None]
) -> Value:
    """Write an action on what a key selects, for each combination of its parts' kinds."""
    array = Array.of(code, a)
    parts: Sequence[Value] = fields_of(code, key) if is_struct_tuple(key) else [key]
    if key.family == TUPLE:
        is_partial = code.op("icmp ne", length(code, key), array.ndim)
        code.hand_back_if(is_partial, "a tuple of unknown length does not index every axis")
        parts = unpack(code, key, array.ndim).fields
    # Make integers of several classes one kind, so that they need no dispatch.
    parts = [code.integer(bits_of(p)) if is_index(p) and not p.is_known else p for p in parts]
    parts = [_as_index_array(code, part) for part in parts]
    return by_kinds(code, parts, lambda *ones: action(_select(code, array, ones)))


def _as_index_array(code: Code, part: Value) -> Value:
    def convert(one: Value) -> Value:
        if not issubclass(one.cls, list | tuple | range):
            return one
        elements = nesting_of(code, one).elements
        decline_unless(elements == {np.bool_} or all(issubclass(e, np.integer) for e in elements))
        if elements == {np.bool_}:
            code.hand_back_if(code.op("icmp eq", length(code, one), 0), "a mask is an empty list")
        return as_array(code, one, np.bool_ if elements == {np.bool_} else np.intp)

    has_sequences = any(issubclass(f.cls, list | tuple | range) for f in part.families)
    return by_kind(code, part, convert) if has_sequences else part


def _axes_taken(part: Value) -> int:
    """Return how many of the array's axes one part of a key consumes."""
    if is_array(part) and part.family.detail is np.bool_:
        return part.family.size // 2
    return 0 if part.cls in (NoneType, EllipsisType) else 1


def _select(code: Code, array: Array, parts: Sequence[Value]) -> _Selection:
    unindexed = array.ndim - sum(map(_axes_taken, parts))
    ellipses = sum(part.cls is EllipsisType for part in parts)
    if unindexed < 0 or ellipses > 1 or any(is_float(part.cls) for part in parts):
        code.type_error("indexes an array with a float, or with too many indexes")
    axes: list[tuple[str, str]] = []  # The length and the stride of each axis of the view.
    offset, axis, offsets, position = "0", 0, None, None
    for part in parts if ellipses else [*parts, code.static(...)]:
        count = unindexed if part.cls is EllipsisType else _axes_taken(part)
        taken, axis = array.with_axes(range(axis, axis + count)), axis + count
        if part.cls is EllipsisType:
            axes += zip(taken.shape, taken.strides, strict=True)
        elif part.cls is NoneType:
            axes.append(("1", "0"))
        elif part.family == SLICE:
            bounds = code.call(slice_indices, part, code.integer(taken.shape[0]))
            start, step, size = map(bits_of, fields_of(code, bounds))
            start = code.select(code.op("icmp eq", size, 0), 0, start)
            offset = strided_address(code, offset, start, taken.strides[0])
            axes.append((size, code.op("mul", step, taken.strides[0])))
        elif is_index(part):
            at = checked_position(code, part, taken.shape[0])
            offset = strided_address(code, offset, at, taken.strides[0])
        else:
            offsets = _offsets(code, taken, part, offsets)
            position = len(axes) if position is None else position
    decline_unless(len(axes) + (offsets is not None) <= MAX_ARRAY_DIMENSIONS)
    view = Array(array.element, array.data, tuple(n for n, _ in axes), tuple(s for _, s in axes))
    # By NumPy's rule, advanced indexes that are not adjacent put their axis first.
    places = [at for at, part in enumerate(parts) if is_array(part) or is_index(part)]
    if places and places[-1] - places[0] >= len(places):
        position = 0
    is_element = not axes and not ellipses and offsets is None
    return _Selection(view, offset, is_element, offsets, position or 0)


def _offsets(code: Code, axes: Array, part: Value, earlier: Array | None) -> Array:
    """Return the byte offsets that a mask or an index array selects, added to `earlier` ones."""
    decline_unless(is_array(part))
    key = Array.of(code, part)
    is_mask = key.element is np.bool_
    decline_unless(key.ndim >= 1 if is_mask else key.ndim == 1 and not is_float(key.element))
    write = _write_mask_offsets if is_mask else _write_index_offsets
    offsets = Array.of(code, call_outlined(code, write, axes.value(code), part))
    if earlier is not None:
        differ = code.op("icmp ne", offsets.shape[0], earlier.shape[0])
        code.hand_back_if(differ, "it broadcasts arrays of indexes")

        def add(own: Array, other: Array) -> None:
            total = code.op(
                "add", bits_of(load_element(code, own)), bits_of(load_element(code, other))
            )
            store_element(code, own, code.integer(total))

        for_each(code, [offsets, earlier], add)
    return offsets


def _write_index_offsets(code: Code, a: Value, key: Value) -> Value:
    axis, indexes = Array.of(code, a), Array.of(code, key)
    result = new_array(code, np.int64, indexes.shape)

    def convert(offset: Array, index: Array) -> None:
        at, size = bits_of(as_scalar(code, load_element(code, index))), axis.shape[0]
        at = code.select(code.op("icmp slt", at, 0), code.op("add", at, size), at)
        # NumPy may raise another error first, or none if nothing is selected.
        code.hand_back_if(code.op("icmp uge", at, size), "an array of indexes is out of range")
        store_element(code, offset, code.integer(code.op("mul", at, axis.strides[0])))

    for_each(code, [result, indexes], convert)
    return result.value(code)


def _write_mask_offsets(code: Code, a: Value, key: Value) -> Value:
    axes, mask = Array.of(code, a), Array.of(code, key)
    for pair in zip(axes.shape, mask.shape, strict=True):
        code.hand_back_if(code.op("icmp ne", *pair), "a mask has the wrong shape")
    return _true_indexes(code, mask, axes.strides)


def _true_indexes(code: Code, mask: Array, weights: Sequence[str]) -> Value:
    """Return a vector of the weighted sum of each true element's indexes, in C order."""
    return call_outlined(code, _write_true_indexes, mask.value(code), *map(code.integer, weights))


def _write_true_indexes(code: Code, a: Value, *weights: Value) -> Value:
    mask = Array.of(code, a)
    result, count = new_array(code, np.int64, [product(code, mask.shape)]), MutableWord(code, 0)

    # Strides of `weights` from address 0 make each element's address the weighted sum.
    def append_if_true(flag: Array, place: Array) -> None:
        at = count.add(code.boolean(truth(code, load_element(code, flag))).bits)
        store_element(code, result, code.integer(place.data), code.op("mul", at, result.itemsize))

    for_each(
        code, [mask, Array(np.int64, "0", mask.shape, tuple(map(bits_of, weights)))], append_if_true
    )
    return attrs.evolve(result, shape=(count.get(),)).value(code)


def _at_offsets(
    code: Code, view: Array, offsets: Array, other: Array, move: Callable[[Array, Array], None]
) -> None:
    """Call `move` with the view at each offset, and the matching row of `other`."""

    def move_row(offset: Array, row: Array) -> None:
        move(view.at(code.op("add", view.data, bits_of(load_element(code, offset)))), row)

    for_each(code, [offsets, other], move_row)


def _write_take(code: Code, a: Value, places: Value) -> Value:
    view, offsets = Array.of(code, a), Array.of(code, places)
    models = [view.with_new_axis(0)] if view.ndim > 1 else []
    result = new_array_like(code, view.element, (*offsets.shape, *view.shape), models)
    _at_offsets(code, view, offsets, result, lambda source, row: copy_into(code, row, source))
    return result.value(code)


def _write_put(code: Code, a: Value, places: Value, values: Value) -> None:
    view, offsets = Array.of(code, a), Array.of(code, places)
    _at_offsets(code, view, offsets, Array.of(code, values), functools.partial(copy_into, code))


def _result_axes(selection: _Selection) -> list[int]:
    """Return the order of the result's axes, where 0 is the offsets' and the rest the view's."""
    axes = list(range(1, selection.view.ndim + 1))
    axes.insert(selection.position, 0)
    return axes


@array_method("__getitem__")
def _get_item(code: Code, a: Value, key: Value) -> Value:
    def read(selection: _Selection) -> Value:
        if selection.is_element:
            return as_scalar(code, load_element(code, selection.view, selection.offset))
        view = selection.placed(code).value(code)
        if selection.offsets is None:
            return view
        taken = call_outlined(code, _write_take, view, selection.offsets.value(code))
        return Array.of(code, taken).with_axes(_result_axes(selection)).value(code)

    parts = fields_of(code, key) if is_struct_tuple(key) else (key,)
    if len(parts) == Array.of(code, a).ndim in (1, 2) and all(map(_is_index_matrix, parts)):
        return code.call(_looked_up, a, key, parts[0], parts[-1])
    return _with_selection(code, a, key, read)


def _is_index_matrix(part: Value) -> bool:
    return any(part.families == (array_family(element, 2),) for element in _INDEX_ELEMENTS)


def _looked_up(table: Any, key: Any, first: Any, last: Any) -> Any:
    """`table[key]`, where the key is one or two matrices of indexes: `first` and `last`."""
    if first.shape != last.shape or not (has_c_order(first) and has_c_order(last)):
        return in_python(operator.getitem, table, key)
    flat = table[first.ravel()] if table.ndim == 1 else table[first.ravel(), last.ravel()]
    return flat.reshape(first.shape)


@array_method("__setitem__")
def _set_item(code: Code, a: Value, key: Value, new: Value) -> None:
    def write(selection: _Selection) -> None:
        view = selection.view
        require_writable_data(code, view)
        if selection.is_element:
            number = new
            if is_array(new) and not (source := Array.of(code, new)).ndim:
                number = as_scalar(code, load_element(code, source))
            decline_unless(is_numeric(number))
            store_element(code, view, converted(code, number, view.element), selection.offset)
        elif selection.offsets is not None:
            _put(code, Array.of(code, a), selection, selection.offsets, new)
        elif is_numeric(new):
            filled(code, selection.placed(code), new)
        else:
            decline_unless(is_array(new) or nesting_of(code, new).ndim <= view.ndim)
            values = new if is_array(new) else as_array(code, new, view.element)
            assign(code, selection.placed(code), Array.of(code, values))

    _with_selection(code, a, key, write)


def _put(code: Code, whole: Array, selection: _Selection, offsets: Array, new: Value) -> None:
    view, order = selection.placed(code), _result_axes(selection)
    decline_unless(nesting_of(code, new).ndim <= len(order))
    values = Array.of(code, as_array(code, new, view.element))
    if is_array(new):
        is_aliased = overlaps(code, whole, values)
        code.hand_back_if(is_aliased, "it assigns a view of an array to it by a mask or by indexes")
    lengths = (*offsets.shape, *view.shape)
    values = broadcast(code, values, [lengths[axis] for axis in order])
    values = values.with_axes(map(order.index, range(len(order))))
    call_outlined(code, _write_put, view.value(code), offsets.value(code), values.value(code))


def assign(code: Code, target: Array, source: Array) -> None:
    """`target[...] = source`, once the target is known to be writable."""
    call_outlined(code, _write_assignment, target.value(code), source.value(code))


def _write_assignment(code: Code, a: Value, new: Value) -> None:
    target, source = Array.of(code, a), Array.of(code, new)

    def detached() -> Value:
        if target.ndim == 1 and source.ndim:  # NumPy makes no copy if both run the same way.
            strides = target.strides[0], source.strides[-1]
            is_parallel = code.op("icmp sgt", code.op("mul", *strides), 0)
            is_unsafe = all_of(code, [is_parallel, code.op("icmp ne", *strides)])
            code.hand_back_if(is_unsafe, "it assigns between overlapping views of unequal strides")
        return copied(code, source).value(code)

    with temporaries(code):
        if source.element is target.element:
            new = branch(code, overlaps(code, target, source), detached, lambda: new)
        copy_into(code, target, broadcast(code, Array.of(code, new), target.shape))


# The indexes of true elements.


@numpy_function(np.nonzero)
@array_method("nonzero")
def nonzero(code: Code, a: Value) -> Value:
    def find(array: Array) -> Value:
        decline_unless(array.ndim)
        axes = range(array.ndim)
        return new_tuple(
            [_true_indexes(code, array, [str(int(i == j)) for j in axes]) for i in axes]
        )

    return with_array(code, a, find)


@numpy_function(np.flatnonzero)
def _flat_nonzero(code: Code, a: Value) -> Value:
    def find(array: Array) -> Value:
        return _true_indexes(code, array, contiguous_at(code, np.int8, "0", array.shape).strides)

    return with_array(code, a, find)


@numpy_function(np.argwhere)
def _argwhere(code: Code, a: Value) -> Value:
    return Array.of(code, as_array(code, nonzero(code, a), np.intp)).transposed.value(code)
