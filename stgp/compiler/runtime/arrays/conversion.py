"""Copying arrays, and making them from nested lists, tuples and ranges."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence

import attrs
import numpy as np

from stgp.compiler.callbacks import call_back
from stgp.compiler.code import Code
from stgp.compiler.families import MAX_ARRAY_DIMENSIONS
from stgp.compiler.flow import branch, by_kind, repeat
from stgp.compiler.iteration import is_struct_tuple
from stgp.compiler.kinds import ITEM, LIST, RANGE, TUPLE
from stgp.compiler.memory import boxed, fields_of, new_tuple, read_item
from stgp.compiler.numbers import any_of, bits_of
from stgp.compiler.operators import get_item, length
from stgp.compiler.runtime.arrays.dispatch import (
    DeclinedError,
    array_method,
    call_outlined,
    constant_argument,
    decline_unless,
    element_of,
    numpy_function,
)
from stgp.compiler.runtime.arrays.elements import (
    cast_element,
    converted,
    is_numeric,
    natural_element,
)
from stgp.compiler.runtime.arrays.layout import (
    Array,
    MutableWord,
    for_each,
    is_array,
    load_element,
    new_array,
    new_array_like,
    store_element,
    subarray,
)
from stgp.compiler.scalars import Class
from stgp.compiler.values import Tagged, Unboxed, Value, of_kind

_RAGGED = "it makes an array of sequences that are empty or differ in length"


def copy_into(code: Code, target: Array, source: Array) -> None:
    """Copy and cast each element. The arrays must have one shape, and must not overlap."""

    def copy_one(to: Array, element: Array) -> None:
        store_element(code, to, cast_element(code, load_element(code, element), target.element))

    for_each(code, [target, source], copy_one)


def _write_copy(code: Code, value: Value, *, element: Class, keeps_order: bool) -> Value:
    source = Array.of(code, value)
    result = new_array_like(code, element, source.shape, [source] if keeps_order else [])
    copy_into(code, result, source)
    return result.value(code)


def copied(
    code: Code, array: Array, element: Class | None = None, keeps_order: bool = False
) -> Array:
    """Return a copy, in C order, or with `keeps_order` in the array's own memory order."""
    element, keeps_order = element or array.element, keeps_order and array.ndim > 1
    value = array.value(code)
    return Array.of(
        code, call_outlined(code, _write_copy, value, element=element, keeps_order=keeps_order)
    )


def as_element(code: Code, array: Array, element: Class) -> Array:
    """`array.astype(element, copy=False)`."""
    return array if array.element is element else copied(code, array, element, keeps_order=True)


@attrs.frozen
class InferredShape:
    """The number of axes and the element classes that `np.array` would find in a value."""

    ndim: int
    elements: frozenset[Class]

    @property
    def element(self) -> Class:
        """The element class of the array, if numbers of every possible class are present."""
        promoted: Class = np.result_type(*self.elements or [float]).type
        return promoted


def nesting_of(code: Code, value: Value, depth: int = 0) -> InferredShape:
    """Infer a value's nesting from its kinds. Declines all but numbers at a uniform depth."""
    decline_unless(depth <= MAX_ARRAY_DIMENSIONS)
    if isinstance(value, Tagged) and len(value.kinds) > 1:
        return _merged([nesting_of(code, of_kind(kind), depth) for kind in value.kinds])
    family = value.family
    if is_numeric(value):
        return InferredShape(depth, frozenset([natural_element(value.cls)]))
    if is_array(value) and isinstance(family.detail, type):
        decline_unless(depth + family.size // 2 <= MAX_ARRAY_DIMENSIONS)
        return InferredShape(depth + family.size // 2, frozenset([family.detail]))
    if family == RANGE:
        return nesting_of(code, code.integer(0), depth + 1)
    decline_unless(family in (LIST, TUPLE) or is_struct_tuple(value))
    if isinstance(value, Unboxed):
        parts = value.fields
    else:
        assert isinstance(value, Tagged)
        names = [ITEM] if family.layout == "sequence" else list(range(family.size))
        parts = tuple(of_kind(k) for name in names for k in code.unit.read(value.kind.field(name)))
    inner = [nesting_of(code, part, depth + 1) for part in parts]
    return _merged(inner or [InferredShape(depth + 1, frozenset())])


def _merged(nestings: Sequence[InferredShape]) -> InferredShape:
    decline_unless(len({nesting.ndim for nesting in nestings}) == 1)
    return InferredShape(nestings[0].ndim, frozenset().union(*(n.elements for n in nestings)))


def _nested_shape(code: Code, value: Value, ndim: int) -> Value:
    """Return the shape of nested sequences as a tuple, from the first item at each depth."""

    def measure(one: Value) -> Value:
        if is_array(one):
            return new_tuple(list(map(code.integer, Array.of(code, one).shape)))
        size = code.integer(length(code, one))
        if ndim == 1:
            return new_tuple([size])
        code.hand_back_if(code.op("icmp eq", size.bits, 0), _RAGGED)
        rest = _nested_shape(code, get_item(code, one, code.integer(0)), ndim - 1)
        return new_tuple([size, *fields_of(code, rest)])

    return by_kind(code, value, measure) if ndim else new_tuple([])


def _fill(code: Code, target: Array, value: Value, matches: MutableWord) -> None:
    """Copy nested sequences into an array, handing back if they are ragged.

    `matches` counts the items whose own element class is the target's.
    """

    def fill(one: Value) -> None:
        if is_array(one):
            source = Array.of(code, one)
            for pair in zip(source.shape, target.shape, strict=True):
                code.hand_back_if(code.op("icmp ne", *pair), _RAGGED)
            copy_into(code, target, source)
            matches.add(int(source.element is target.element))
        elif not target.ndim:
            store_element(code, target, converted(code, one, target.element))
            matches.add(int(natural_element(one.cls) is target.element))
        else:
            code.hand_back_if(code.op("icmp ne", length(code, one), target.shape[0]), _RAGGED)
            if is_struct_tuple(one):
                for at, field in enumerate(fields_of(code, one)):
                    _fill(code, subarray(code, target, str(at)), field, matches)
            else:
                code.count_iterations(target.shape[0])
                repeat(code, target.shape[0], lambda at: fill_item(one, at))

    def fill_item(items: Value, at: str) -> None:
        if items.family == RANGE:
            item = get_item(code, items, code.integer(at))
        else:
            item = read_item(code, boxed(code, items), at)
        _fill(code, subarray(code, target, at), item, matches)

    by_kind(code, value, fill)


def _write_from_sequences(code: Code, value: Value, *, element: Class | None) -> Value:
    """Write `np.array(value, element)` for nested sequences."""
    try:
        nesting = nesting_of(code, value)
    except DeclinedError:  # The kinds have grown. The caller is stale too, and will decline.
        code.hand_back("it is still being compiled")
    shape = [bits_of(size) for size in fields_of(code, _nested_shape(code, value, nesting.ndim))]
    result = new_array(code, element or nesting.element, shape)
    _fill(code, result, value, matches := MutableWord(code, 0))
    if element is not None or nesting.elements <= {np.float64}:
        return result.value(code)
    # The dtype depends on which numbers are present, so Python works out the unusual cases.
    is_unusual = any_of(code, [code.op("icmp eq", count, 0) for count in (matches.get(), *shape)])
    return branch(
        code, is_unusual, lambda: call_back(code, np.array, [value], {}), lambda: result.value(code)
    )


def as_array(code: Code, value: Value, element: Class | None = None) -> Value:
    """`np.asarray` of a value of one kind. Without `element`, the result may have several kinds."""
    if is_array(value):
        array = Array.of(code, value)
        return as_element(code, array, element or array.element).value(code)
    nesting = nesting_of(code, value)
    if nesting.ndim:
        return call_outlined(code, _write_from_sequences, value, element=element)
    result = new_array(code, element or nesting.element, ())
    store_element(code, result, converted(code, value, result.element))
    return result.value(code)


def with_array(code: Code, value: Value, action: Callable[[Array], Value]) -> Value:
    """Write an action for each kind of array that `np.asarray` may give."""
    array = by_kind(code, value, functools.partial(as_array, code))
    return by_kind(code, array, lambda one: action(Array.of(code, one)))


@numpy_function(np.asarray, np.asanyarray)
def _asarray(code: Code, a: Value, dtype: Value | None = None) -> Value:
    return as_array(code, a, element_of(dtype))


@numpy_function(np.array)
def _array(
    code: Code, source: Value, /, dtype: Value | None = None, *, copy: Value | None = None
) -> Value:
    decline_unless(constant_argument(copy, True) is True)
    if not is_array(source):
        return as_array(code, source, element_of(dtype))
    return copied(code, Array.of(code, source), element_of(dtype), keeps_order=True).value(code)


@array_method("copy")
def _copy(code: Code, a: Value, order: Value | None = None) -> Value:
    decline_unless((letter := constant_argument(order, "C")) in ("C", "K"))
    return copied(code, Array.of(code, a), keeps_order=letter == "K").value(code)


@numpy_function(np.copy)
def _copy_function(code: Code, a: Value) -> Value:
    return _array(code, a)


@array_method("astype")
def _astype(code: Code, a: Value, dtype: Value, *, copy: Value | None = None) -> Value:
    element = element_of(dtype) or np.float64
    if not constant_argument(copy, True):
        return as_array(code, a, element)
    return copied(code, Array.of(code, a), element, keeps_order=True).value(code)
