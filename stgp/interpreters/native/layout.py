"""Where each part of a case lies in the block of memory that native code works on.

A layout is read off the cases themselves, and then widened by what the code stores in it.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, TypeAlias

import attrs
import numpy as np

from stgp.interpreters.copying import fields_of
from stgp.interpreters.native.kinds import Kind, is_scalar, ordered
from stgp.interpreters.native.values import is_plain_array

WORD = 8
_MAX_NESTING = 16
_MAX_TUPLE = 64
_LEAST_CAPACITY = 24


@attrs.define(eq=False)
class Cell:
    """A scalar: its bits, then a tag if it may have several kinds."""

    kinds: tuple[Kind, ...]

    @property
    def size(self) -> int:
        return 2 * WORD if len(self.kinds) > 1 else WORD


@attrs.frozen
class Block:
    """A NumPy array, as its bytes."""

    kind: Kind
    shape: tuple[int, ...]

    @property
    def data_size(self) -> int:
        return math.prod(self.shape) * np.dtype(self.kind).itemsize

    @property
    def size(self) -> int:
        return self.data_size + -self.data_size % WORD


@attrs.define(eq=False)
class Series:
    """A list of scalars: its length, then its cells. Growing past `capacity` bails."""

    item: Cell
    longest: int
    grows: bool = False

    @property
    def capacity(self) -> int:
        return max(2 * self.longest, _LEAST_CAPACITY) if self.grows else self.longest

    @property
    def size(self) -> int:
        return WORD + self.capacity * self.item.size

    def __str__(self) -> str:
        return "a list"


@attrs.define(eq=False)
class Record:
    """An object's attributes, or a tuple's items, one after another."""

    cls: type
    fields: dict[Any, Layout]

    @property
    def size(self) -> int:
        return sum(field.size for field in self.fields.values())

    def offset(self, name: object) -> int:
        before = list(self.fields).index(name)
        return sum(field.size for field in list(self.fields.values())[:before])

    def __str__(self) -> str:
        return f"a {self.cls.__name__}"


@attrs.frozen
class Foreign:
    """Something that stays in Python. Only code that touches it is refused."""

    reason: str
    size: int = 0


Layout: TypeAlias = Cell | Block | Series | Record | Foreign


def parts_of(value: object) -> dict[Any, object] | None:
    """The fields of what a `Record` holds."""
    return dict(enumerate(value)) if type(value) is tuple else fields_of(value)


def layout_of(values: Sequence[Any], seen: set[int], room: int = _MAX_NESTING) -> Layout:
    """A layout that holds each of some values: the same part of every case."""
    if all(map(is_scalar, values)):
        return Cell(ordered(map(type, values)))
    cls = type(values[0])
    if any(type(value) is not cls for value in values):
        return Foreign("is not of one class in every case")
    if cls is not tuple and not claim(values, seen):
        return Foreign("is the same object as another field")
    if cls is np.ndarray:
        if not all(map(is_plain_array, values)):
            return Foreign("is not a C-ordered array of bools, integers, float32 or float64")
        if len({(value.dtype.type, value.shape) for value in values}) > 1:
            return Foreign("does not have one shape and dtype in every case")
        return Block(values[0].dtype.type, values[0].shape)
    if cls is list:
        item = layout_of([item for value in values for item in value], seen, 0)
        if not isinstance(item, Cell):
            return Foreign("is a list of something other than numbers, flags or enum members")
        return Series(item, max(map(len, values)))
    parts = [found for found in map(parts_of, values) if found is not None]
    if not parts or room == 0 or (cls is tuple and len(parts[0]) > _MAX_TUPLE):
        return Foreign("is an int beyond 64 bits" if cls is int else f"is a {cls.__name__}")
    if any(found.keys() != parts[0].keys() for found in parts):
        return Foreign("does not have the same fields in every case")
    columns = {name: [found[name] for found in parts] for name in parts[0]}
    return Record(cls, {name: layout_of(c, seen, room - 1) for name, c in columns.items()})


def claim(values: Sequence[object], seen: set[int]) -> bool:
    """Note some mutable objects, unless one has a place already: a copy would not share changes."""
    identities = set(map(id, values))
    if not seen.isdisjoint(identities):
        return False
    seen |= identities
    return True
