"""Indexing arrays, lists, tuples and constant tables."""

import functools

import numpy as np

from stgp.compiler.errors import UnsupportedError
from stgp.interpreters.native import memory
from stgp.interpreters.native.arithmetic import scalar
from stgp.interpreters.native.code import Code
from stgp.interpreters.native.comparisons import equal_items
from stgp.interpreters.native.layout import WORD, Series
from stgp.interpreters.native.values import (
    NOTHING,
    ArrayShape,
    Items,
    Pointer,
    Scalar,
    Static,
    Value,
    describe,
    lift,
    whole,
)
from stgp.interpreters.native.variables import by_kind, first_of


def as_index(code: Code, value: Value) -> str:
    """A whole number used to count or to index. A flag bails, since NumPy takes it as a mask."""

    def check(index: Scalar) -> Value:
        if index.kind is bool or not issubclass(index.kind, int | np.integer):
            code.bail()
        return whole(index.bits)

    return scalar(by_kind(code, scalar(value), check)).bits


def as_items(code: Code, value: Value) -> Value:
    """A constant list, range or named tuple reads as a tuple does."""
    if isinstance(value, Static) and isinstance(value.object, list | tuple | range):
        fixed = value.object
        if type(fixed).__getitem__ in (list.__getitem__, tuple.__getitem__, range.__getitem__):
            return Items(tuple(lift(code, item) for item in fixed))
    return value


def length(code: Code, container: Value) -> str:
    match as_items(code, container):
        case Items(items):
            return str(len(items))
        case Pointer(ArrayShape(), _, count):
            return count
        case Pointer(Series(), address):
            return code.load(address)
    raise UnsupportedError(f"it uses {describe(container)} as a sequence")


def item_at(code: Code, container: Value, position: str) -> Value:
    """The item at a position that is known to be in range."""
    match as_items(code, container):
        case Items(()):
            code.bail()
        case Items(items):
            arms = (
                (
                    code.let(f"icmp eq i64 {position}, {index}"),
                    functools.partial(items.__getitem__, index),
                )
                for index in range(len(items) - 1)
            )
            return first_of(code, arms, lambda: items[-1])
        case Pointer(ArrayShape() as shape, address):
            return _settled(code, memory.row(code, shape, address, position))
        case Pointer(Series() as series, address):
            return memory.read(code, series.item, _cell(code, series, address, position), "")
    raise UnsupportedError(f"it indexes {describe(container)}")


def get_item(code: Code, container: Value, key: Value | slice) -> Value:
    container = as_items(code, container)
    match container, key:
        case Pointer(ArrayShape()), _:
            return _settled(code, _view(code, container, key))
        case _, slice():
            raise UnsupportedError(f"it slices {describe(container)}, which would make a new one")
        case Static(dict() as table), Scalar() | Items() if type(table) is dict:
            arms = (
                (equal_items(code, key, lift(code, name)), functools.partial(lift, code, item))
                for name, item in table.items()
            )
            return first_of(code, arms, lambda: _raise(code, KeyError))
        case Items(items), Scalar((kind,)) if kind is int and key.is_known:
            index = int(key.bits)
            return items[index] if -len(items) <= index < len(items) else _raise(code, IndexError)
    assert not isinstance(key, slice)
    return item_at(code, container, _position(code, container, key))


def set_item(code: Code, container: Value, key: Value | slice, value: Value) -> None:
    match container:
        case Pointer(ArrayShape()):
            view = _view(code, container, key)
            assert isinstance(view.target, ArrayShape)
            memory.fill(code, view.target, view, value)
        case Pointer(Series() as series, address) if not isinstance(key, slice):
            _put(code, series, address, _position(code, container, key), value)
        case _:
            raise UnsupportedError(f"it assigns to an item or a slice of {describe(container)}")


def append(code: Code, series: Series, address: str, value: Value) -> Value:
    code.unit.stale |= not series.grows
    series.grows = True
    count = code.load(address)
    code.bail_if(code.let(f"icmp sge i64 {count}, {series.capacity}"))
    _put(code, series, address, count, value)
    code.store(code.let(f"add i64 {count}, 1"), address)
    return NOTHING


def shorten(code: Code, address: str, count: str) -> Value:
    """Keep only the first items of a list."""
    code.unit.writes = True
    code.store(count, address)
    return NOTHING


def _put(code: Code, series: Series, address: str, position: str, value: Value) -> None:
    memory.write(code, series.item, _cell(code, series, address, position), value, "an item")


def _cell(code: Code, series: Series, address: str, position: str) -> str:
    return code.offset(code.offset(address, WORD), position, series.item.size)


def _raise(code: Code, error: type[Exception]) -> Value:
    code.raise_if("true", error)
    return NOTHING


def _from_end(code: Code, index: str, count: str) -> str:
    negative = code.let(f"icmp slt i64 {index}, 0")
    return code.let(
        f"select i1 {negative}, i64 {code.let(f'add i64 {index}, {count}')}, i64 {index}"
    )


def _position(code: Code, container: Value, key: Value) -> str:
    count = length(code, container)
    position = _from_end(code, as_index(code, key), count)
    code.raise_if(code.let(f"icmp uge i64 {position}, {count}"), IndexError)
    return position


def _view(code: Code, array: Pointer, key: Value | slice) -> Pointer:
    """The part of an array that a key selects."""
    shape = array.target
    assert isinstance(shape, ArrayShape)
    if isinstance(key, Items):
        for index in key.items:
            array = _view(code, array, scalar(index))
        return array
    if not shape.dimensions:
        code.bail()
    if not isinstance(key, slice):
        return memory.row(code, shape, array.address, _position(code, array, key))

    def clamp(bound: Value | None, least: str, default: str) -> str:
        if bound is None:
            return default
        position = _from_end(code, as_index(code, bound), array.length)
        position = code.call("i64", "llvm.smax.i64", "i64", position, least)
        return code.call("i64", "llvm.smin.i64", "i64", position, array.length)

    start = clamp(key.start, "0", "0")
    count = code.let(f"sub i64 {clamp(key.stop, start, array.length)}, {start}")
    return Pointer(shape, memory.row(code, shape, array.address, start).address, count)


def _settled(code: Code, view: Pointer) -> Value:
    """An array with no dimensions left is its element."""
    assert isinstance(view.target, ArrayShape)
    if view.target.dimensions:
        return view
    return memory.read_element(code, view.target.kind, view.address)
