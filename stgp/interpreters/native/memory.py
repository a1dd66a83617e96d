"""The code that reads and writes a case's memory."""

import functools
import math

import numpy as np

from stgp.compiler.errors import UnsupportedError
from stgp.interpreters.native.arithmetic import scalar
from stgp.interpreters.native.code import Code
from stgp.interpreters.native.comparisons import truth
from stgp.interpreters.native.kinds import Kind, is_float, ordered
from stgp.interpreters.native.layout import WORD, Block, Cell, Foreign, Layout, Record
from stgp.interpreters.native.numbers import as_double, cast, fitted
from stgp.interpreters.native.values import (
    ArrayShape,
    Items,
    Pointer,
    Scalar,
    Value,
    describe,
    flag,
    real,
    whole,
)
from stgp.interpreters.native.variables import by_kind


def read(code: Code, layout: Layout, address: str, name: str) -> Value:
    """What lies at an address. `name` is for a refusal."""
    match layout:
        case Cell(()):
            code.bail()
        case Cell(kinds):
            for kind in kinds:
                code.unit.tag(kind)
            tag = code.load(code.offset(address, WORD)) if len(kinds) > 1 else None
            return Scalar(kinds, code.load(address), tag)
        case Block(kind, shape):
            return Pointer(ArrayShape(kind, shape, True), address, str(shape[0]))
        case Record(cls, fields) if cls is tuple:
            return Items(tuple(read_field(code, layout, address, i, name) for i in fields))
        case Foreign(reason):
            raise UnsupportedError(f"{name} {reason}")
    return Pointer(layout, address)


def read_field(code: Code, record: Record, address: str, key: object, name: str) -> Value:
    return read(code, record.fields[key], code.offset(address, record.offset(key)), name)


def write(code: Code, layout: Layout, address: str, value: Value, name: str) -> None:
    code.unit.writes = True
    match layout, value:
        case Cell(kinds), Scalar():
            layout.kinds = ordered(kinds + value.kinds)
            code.unit.stale |= len(layout.kinds) != len(kinds)
            code.store(value.bits, address)
            if len(layout.kinds) > 1:
                code.store(value.tag_in(code), code.offset(address, WORD))
        case Record(cls, fields), Items(items) if cls is tuple and len(items) == len(fields):
            for key, item in zip(fields, items, strict=True):
                write(code, fields[key], code.offset(address, layout.offset(key)), item, name)
        case Foreign(reason), _:
            raise UnsupportedError(f"{name} {reason}")
        case _:
            raise UnsupportedError(f"{name} is replaced with {describe(value)}; change it in place")


def _machine_type(kind: Kind) -> str:
    bits = 8 * np.dtype(kind).itemsize
    return {32: "float", 64: "double"}[bits] if is_float(kind) else f"i{bits}"


def row(code: Code, shape: ArrayShape, address: str, index: str) -> Pointer:
    """`array[index]`, as an array of one dimension fewer, which may be none."""
    inner = shape.dimensions[1:]
    stride = math.prod(inner) * np.dtype(shape.kind).itemsize
    target = ArrayShape(shape.kind, inner, shape.writable)
    return Pointer(target, code.offset(address, index, stride), str(inner[0] if inner else 1))


def flattened(code: Code, shape: ArrayShape, array: Pointer) -> Pointer:
    """All the elements of an array as one row."""
    length = code.let(f"mul i64 {array.length}, {math.prod(shape.dimensions[1:])}")
    target = ArrayShape(shape.kind, (math.prod(shape.dimensions),), shape.writable)
    return Pointer(target, array.address, length)


def read_element(code: Code, kind: Kind, address: str) -> Scalar:
    type_ = _machine_type(kind)
    raw = code.load(address, type_)
    if is_float(kind):
        return real(
            code, raw if type_ == "double" else code.let(f"fpext float {raw} to double"), kind
        )
    if kind is np.bool_:
        return flag(code, code.let(f"icmp ne i8 {raw}, 0"), kind)
    if type_ == "i64":
        return fitted(code, raw, kind)
    widen = "sext" if issubclass(kind, np.signedinteger) else "zext"
    return whole(code.let(f"{widen} {type_} {raw} to i64"), kind)


def fill(code: Code, shape: ArrayShape, array: Pointer, value: Value) -> None:
    """Store one scalar in every element of an array, which may have no dimensions."""
    if not shape.writable:
        raise UnsupportedError("it writes to an array outside the state")
    code.unit.writes = True
    type_ = _machine_type(shape.kind)
    raw = _element(code, shape.kind, scalar(value))
    if not shape.dimensions:
        code.store(raw, array.address, type_)
        return
    length, index = flattened(code, shape, array).length, code.local("i64", "0")
    top, done = code.label(), code.label()
    code.goto(top)
    code.enter(top)
    at = code.load(index)
    code.leave_if(code.let(f"icmp sge i64 {at}, {length}"), done)
    code.store(raw, code.offset(array.address, at, np.dtype(shape.kind).itemsize), type_)
    code.store(code.let(f"add i64 {at}, 1"), index)
    code.goto(top)
    code.enter(done)


def _element(code: Code, kind: Kind, value: Scalar) -> str:
    """A scalar as an array of a kind stores it."""
    if kind is np.bool_:
        return code.let(f"zext i1 {truth(code, value)} to i8")
    stored = scalar(by_kind(code, value, functools.partial(cast, code, kind=kind)))
    type_ = _machine_type(kind)
    if is_float(kind):
        double = as_double(code, stored)
        return double if type_ == "double" else code.let(f"fptrunc double {double} to float")
    return stored.bits if type_ == "i64" else code.let(f"trunc i64 {stored.bits} to {type_}")
