"""The compiler's types. They are inferred from the code and the data, never from annotations.

A *family* is a class of value with one tag and one layout, such as all lists or all pairs. A *kind*
is a family together with what its values may hold. A `KindSet` is what one variable, field or list
item may be: at most one kind of each family. Two kinds of one family that meet are unified.
"""

from __future__ import annotations

import types
from collections.abc import Hashable
from typing import Literal, Protocol, TypeAlias, cast

import attrs
import numpy as np

from stgp.compiler.scalars import Class

Layout: TypeAlias = Literal["scalar", "static", "sequence", "struct", "object", "foreign"]
"""What a value's 64 bits are.

- `scalar`: the value itself.
- `static`: nothing. The family has one member, such as a module, a class or a global function.
- `sequence`: the address of a length, the address of the items, and a capacity.
- `struct`: the address of numbered fields that never change. It has no identity.
- `object`: the address of named fields.
- `foreign`: the `id` of a Python object, which only Python can operate on.
"""


@attrs.frozen(eq=False)
class Identity:
    """Makes any object a key that is compared with `is`."""

    target: object

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Identity) and self._key == other._key

    def __hash__(self) -> int:
        return hash(self._key)

    @property
    def _key(self) -> Hashable:
        """A method that is written in C is a new object each time that it is read."""
        target = self.target
        return target if isinstance(target, types.BuiltinMethodType) else id(target)


@attrs.frozen(cache_hash=True)
class Family:
    """`size` is the number of a struct's fields, and `detail` tells apart families of one class."""

    cls: Class
    layout: Layout
    size: int = 0
    detail: Hashable = None


@attrs.frozen
class Sentinel:
    """A static value that only the compiler and its runtime library see."""

    name: str


class Keywords(dict[str, object]):
    """A `**` parameter. Natively it is a struct, whose family's `detail` is the names."""


MISSING = Sentinel("missing")
"""In a field that has not been assigned; also the default of an optional argument."""
UNBOUND = Sentinel("unbound")
"""In a variable that has not been assigned."""
CAUGHT = Sentinel("caught")
"""In the variable of `except ... as`. A native exception has a class and nothing else."""
EXHAUSTED = Sentinel("exhausted")
"""What a finished generator gives."""

LIST = Family(list, "sequence")
STRING = Family(str, "sequence")
TUPLE = Family(tuple, "sequence")
"""A tuple whose length is not known when it is compiled."""
RANGE = Family(range, "struct", 3)
SLICE = Family(slice, "struct", 3)
METHOD = Family(types.MethodType, "struct", 2)
CELL = Family(types.CellType, "object")
"""Holds a variable that a closure shares with the function that made it."""

MAX_STRUCT_TUPLE = 32
"""A longer tuple is always a sequence."""

DOUBLE_STARRED = "**"
"""Among a call's keywords, the name under which a dict of further ones is passed."""

IDENTITY_HASH = "#hash"
"""The field that an object has if it is hashed by its identity."""
ITEM = "#item"
"""The field that stands for all the items of a sequence."""


def scalar_family(cls: Class) -> Family:
    return Family(cls, "scalar")


def static_family(target: object) -> Family:
    return Family(type(target), "static", detail=Identity(target))


def tuple_family(size: int, cls: Class = tuple) -> Family:
    return Family(cls, "struct", size)


def array_family(element: Class, ndim: int) -> Family:
    """The fields are the address of the data, the shape, and the strides in bytes."""
    return Family(np.ndarray, "struct", 1 + 2 * ndim, cast(Hashable, element))


class Reader(Protocol):
    """A function whose code depends on what was inferred."""

    def __hash__(self) -> int: ...


@attrs.define(eq=False)
class KindSet:
    """A set that only grows. `Inference` reads and changes it."""

    members: dict[Family, Kind] = attrs.Factory(dict)
    readers: dict[Reader, None] = attrs.Factory(dict)
    merged_into: KindSet | None = None

    @property
    def root(self) -> KindSet:
        found = self
        while found.merged_into is not None:
            found = found.merged_into
        return found


@attrs.define(eq=False, repr=False)
class Kind:
    """`number` counts up as kinds are made. Of two that are unified, the older stays."""

    family: Family
    tag: int
    number: int
    fields: dict[Hashable, KindSet] = attrs.Factory(dict)
    merged_into: Kind | None = None

    @property
    def root(self) -> Kind:
        found = self
        while found.merged_into is not None:
            found = found.merged_into
        return found

    def field(self, name: Hashable) -> KindSet:
        """What a field may hold."""
        fields = self.root.fields
        return fields.get(name) or fields.setdefault(name, KindSet())

    def __repr__(self) -> str:
        return f"<{self.family.cls.__name__} {self.root.number}>"
