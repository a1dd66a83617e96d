"""Converting single elements between dtypes, and the constructors of NumPy's scalars."""

from __future__ import annotations

import functools

import numpy as np

from stgp.compiler.arithmetic import folded
from stgp.compiler.code import Code
from stgp.compiler.flow import by_kind
from stgp.compiler.numbers import as_double, bits_of, cast, fitted, magnitude, rounded
from stgp.compiler.operators import truth
from stgp.compiler.runtime.arrays.dispatch import decline_unless, numpy_function
from stgp.compiler.runtime.arrays.layout import Array, is_array, load_element, narrowed, widened
from stgp.compiler.scalars import Class, is_float, is_number, is_numpy
from stgp.compiler.values import Value

ELEMENTS: tuple[Class, ...] = tuple(
    dict.fromkeys(np.dtype(code).type for code in "?fd" + np.typecodes["AllInteger"])
)


def is_numeric(value: Value) -> bool:
    return all(family.layout == "scalar" and is_number(family.cls) for family in value.families)


def is_uint64(element: Class) -> bool:
    return issubclass(element, np.unsignedinteger) and np.dtype(element).itemsize == 8


def natural_element(cls: Class) -> Class:
    """The class of element that NumPy stores a number of some class as."""
    element: Class = np.dtype(cls if cls in (*ELEMENTS, bool, float) else int).type
    return element


def element_class(value: Value) -> Class:
    """Return the element class of an array, or the one that a number would be stored as."""
    element = value.family.detail if is_array(value) else natural_element(value.cls)
    assert isinstance(element, type)
    return element


def as_scalar(code: Code, element: Value) -> Value:
    """Return an element for use as a scalar, handing back for a `uint64` of 2**63 or more.

    Arrays can hold those, but all scalar code treats the 64 bits as signed.
    """
    if is_uint64(element.cls):
        code.hand_back_if(code.op("icmp slt", bits_of(element), 0), "a `uint64` needs all 64 bits")
    return element


def as_python(code: Code, element: Value) -> Value:
    """`element.item()`."""
    cls = float if is_float(element.cls) else bool if element.cls is np.bool_ else int
    return code.scalar(cls, bits_of(as_scalar(code, element)))


def wrapped(code: Code, bits: str, element: Class) -> Value:
    """An integer modulo the range of a class."""
    return widened(code, narrowed(code, code.scalar(int, bits), element), element)


def converted(code: Code, number: Value, element: Class) -> Value:
    """Convert a scalar as assigning it to an element does. One out of range hands back."""

    def convert(one: Value) -> Value:
        if element is np.bool_:
            return code.boolean(truth(code, one), np.bool_)
        if is_float(element) or not is_float(one.cls):
            return cast(code, one, element)
        x = as_double(code, one)
        is_huge = code.let(f"fcmp uge double {magnitude(code, x)}, {2.0**63:f}")
        code.hand_back_if(is_huge, "it casts a NaN or a huge float to an integer")
        return fitted(code, code.let(f"fptosi double {x} to i64"), element)

    return by_kind(code, number, convert)


def cast_element(code: Code, number: Value, element: Class) -> Value:
    """Convert an element as `astype` does, so that integers wrap around."""
    if number.cls is element:
        return number
    if is_float(number.cls) and is_float(element):
        return code.from_double(rounded(code, as_double(code, number), element), element)
    if element is np.bool_ or is_float(number.cls):
        return converted(code, number, element)
    if not is_float(element):
        return wrapped(code, bits_of(number), element)
    instruction = "uitofp" if is_uint64(number.cls) else "sitofp"
    type_ = "float" if element is np.float32 else "double"
    return widened(code, code.let(f"{instruction} i64 {bits_of(number)} to {type_}"), element)


def as_operand(code: Code, number: Value, element: Class) -> Value:
    """Convert a scalar operand of a ufunc. NumPy's integers wrap around, but Python's must fit."""
    return (cast_element if is_numpy(number.cls) else converted)(code, number, element)


def _construct(element: Class, code: Code, number: Value, /) -> Value:
    if is_array(number) and not (array := Array.of(code, number)).ndim:
        return as_scalar(code, cast_element(code, load_element(code, array), element))
    decline_unless(is_numeric(number))
    return folded(code, element, number) or as_scalar(code, as_operand(code, number, element))


for _element in ELEMENTS:
    numpy_function(_element)(functools.partial(_construct, _element))
