"""What can be read off an array: its shape and dtype, and its elements as Python's own values."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from stgp.compiler.code import Code
from stgp.compiler.flow import repeat
from stgp.compiler.forms import intrinsic, stands_for, unchecked
from stgp.compiler.kinds import LIST
from stgp.compiler.memory import new_sequence, new_tuple, write_item
from stgp.compiler.numbers import bits_of
from stgp.compiler.runtime.arrays.dispatch import (
    ArrayMethods,
    array_method,
    array_property,
    constant_argument,
    declinable,
    decline_unless,
    numpy_function,
)
from stgp.compiler.runtime.arrays.elements import ELEMENTS, as_python, as_scalar
from stgp.compiler.runtime.arrays.layout import Array, is_array, load_element, product, subarray
from stgp.compiler.runtime.intrinsics import count_iterations
from stgp.compiler.values import Value

_PROPERTIES: dict[str, Callable[[Code, Array], Value]] = {
    "shape": lambda code, array: new_tuple(list(map(code.integer, array.shape))),
    "size": lambda code, array: code.integer(product(code, array.shape)),
    "ndim": lambda code, array: code.integer(array.ndim),
    "dtype": lambda code, array: code.static(np.dtype(array.element)),
    "itemsize": lambda code, array: code.integer(array.itemsize),
    "T": lambda code, array: array.transposed.value(code),
}


def _read(name: str, code: Code, a: Value) -> Value:
    decline_unless(is_array(a))
    return _PROPERTIES[name](code, Array.of(code, a))


for _name in _PROPERTIES:
    array_property(_name)(functools.partial(_read, _name))
for _name in "shape", "size", "ndim":
    numpy_function(getattr(np, _name))(functools.partial(_read, _name))
numpy_function(np.transpose)(array_method("transpose")(functools.partial(_read, "T")))


@array_method("__len__")
def _length(code: Code, a: Value) -> Value:
    if not (array := Array.of(code, a)).ndim:
        code.type_error("takes the length of an array with no axes")
    return code.integer(array.shape[0])


def element_or_view(code: Code, array: Array) -> Value:
    """Return an array as a value, or its one element if it has no axes, as NumPy's results do."""
    return array.value(code) if array.ndim else as_scalar(code, load_element(code, array))


@intrinsic
def row_at(code: Code, a: Value, index: Value) -> Value:
    """`a[index]`, with no check."""
    return element_or_view(code, subarray(code, Array.of(code, a), bits_of(index)))


@unchecked
def _rows(a: Any) -> Iterator[Any]:
    count, at = len(a), 0
    count_iterations(count)
    while at < count:
        yield row_at(a, at)
        at += 1


setattr(ArrayMethods, "__iter__", _rows)  # noqa: B010


@array_method("tolist")
def _tolist(code: Code, a: Value) -> Value:
    def listed(array: Array) -> Value:
        if not array.ndim:
            return as_python(code, load_element(code, array))
        count = array.shape[0]
        result = new_sequence(code, code.unit.kind(LIST, code.site(array.ndim)), count)
        code.count_iterations(count)
        repeat(
            code, count, lambda at: write_item(code, result, at, listed(subarray(code, array, at)))
        )
        return result

    return listed(Array.of(code, a))


@array_method("item")
def _item(code: Code, a: Value, *indexes: Value) -> Value:
    array = Array.of(code, a)
    if indexes:
        decline_unless(len(indexes) == array.ndim and all(index.cls is int for index in indexes))
        return as_python(code, code.call(operator.getitem, a, new_tuple(indexes)))
    code.raise_if(code.op("icmp ne", product(code, array.shape), 1), ValueError)
    return as_python(code, load_element(code, array))


@array_method("__bool__")
def _truth(code: Code, a: Value) -> Value:
    array = Array.of(code, a)
    size = product(code, array.shape)
    code.hand_back_if(code.op("icmp eq", size, 0), "it takes the truth of an empty array")
    code.raise_if(code.op("icmp ne", size, 1), ValueError)
    return code.call(bool, load_element(code, array))


def _as_number(cls: type, code: Code, a: Value) -> Value:
    if Array.of(code, a).ndim:
        code.type_error(f"gives `{cls.__name__}` an array")
    return code.call(cls, _item(code, a))


array_method("__float__")(functools.partial(_as_number, float))
array_method("__int__")(functools.partial(_as_number, int))


@stands_for(*ELEMENTS)
class Scalar:
    item = tolist = declinable(lambda code, number: as_python(code, number), np.generic.item)
    dtype = property(intrinsic(lambda code, number: code.static(np.dtype(number.cls))))


def _compare_dtypes(op: Callable[[Any, Any], bool], code: Code, a: Value, b: Value) -> Value:
    return code.literal(op(a.known, constant_argument(b)))


@stands_for(np.dtype)
class DataType:
    __eq__ = declinable(functools.partial(_compare_dtypes, operator.eq), operator.eq)
    __ne__ = declinable(functools.partial(_compare_dtypes, operator.ne), operator.ne)
