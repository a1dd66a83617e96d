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

BitsLayout: TypeAlias = Literal["scalar", "static", "sequence", "struct", "object", "foreign"]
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
        """A built-in method is a new object on each attribute access, so it is compared by `==`."""
        target = self.target
        return target if isinstance(target, types.BuiltinMethodType) else id(target)


@attrs.frozen(cache_hash=True)
class Family:
    """A set of values that share one tag and one memory layout.

    Attributes:
        cls: The Python class of the values.
        layout: What their 64 bits mean.
        size: The number of fields, for a struct.
        detail: Distinguishes families of one class, such as arrays of different dtypes.
    """

    cls: Class
    layout: BitsLayout
    size: int = 0
    detail: Hashable = None


@attrs.frozen
class Sentinel:
    """A static value that only the compiler and its runtime library see."""

    name: str


class Keywords(dict[str, object]):
    """A `**` parameter. Natively it is a struct, whose family's `detail` is the names."""


MISSING = Sentinel("missing")
"""The value of a field that has not been assigned, and of an omitted optional argument."""
UNBOUND = Sentinel("unbound")
"""The value of a variable that has not been assigned."""
CAUGHT = Sentinel("caught")
"""The value of the variable of `except ... as`. A native exception has only a class, no object."""
EXHAUSTED = Sentinel("exhausted")
"""What resuming a finished generator returns."""

LIST = Family(list, "sequence")
STRING = Family(str, "sequence")
BYTES = Family(bytes, "sequence")
TUPLE = Family(tuple, "sequence")
"""A tuple whose length is not known when it is compiled."""
COMPLEX = Family(complex, "struct", 2)
RANGE = Family(range, "struct", 3)
SLICE = Family(slice, "struct", 3)
METHOD = Family(types.MethodType, "struct", 2)
CELL = Family(types.CellType, "object")
"""Holds a variable that a closure shares with the function that made it."""

MAX_STRUCT_TUPLE = 32
"""The most items in a tuple that is laid out as a struct. A longer one is a sequence."""

DOUBLE_STARRED = "**"
"""The key under which a call's keyword arguments hold the dict of a `**mapping` argument."""

IDENTITY_HASH = "#hash"
"""The name of the hidden field that stores the hash of an object that is hashed by identity."""
ITEM = "#item"
"""The name of the pseudo-field whose kinds are those of all the items of a sequence."""


def scalar_family(cls: Class) -> Family:
    return Family(cls, "scalar")


def static_family(target: object) -> Family:
    """Return the family whose only member is `target`, such as one module, class or function."""
    return Family(type(target), "static", detail=Identity(target))


def tuple_family(size: int, cls: Class = tuple) -> Family:
    return Family(cls, "struct", size)


def array_family(element: Class, ndim: int) -> Family:
    """Return the family of NumPy arrays with one element class and number of axes.

    The struct's fields are the address of the data, the shape, and the strides in bytes.
    """
    return Family(np.ndarray, "struct", 1 + 2 * ndim, cast(Hashable, element))


class Reader(Protocol):
    """A function whose code depends on what was inferred."""

    def __hash__(self) -> int: ...


@attrs.define(eq=False)
class KindSet:
    """The kinds that a variable, field or item may have. It only grows, through `Inference`.

    Attributes:
        members: At most one kind for each family.
        readers: The functions to write again when a member is added, as an ordered set.
        merged_into: The parent in a union-find forest. Only the `root` is up to date.
    """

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
    """A family, together with the kinds that each field of its values may hold.

    Attributes:
        family: The class and layout of the values.
        tag: The integer that identifies the family at run time.
        number: The order of creation. Of two kinds that are unified, the older is kept.
        fields: The kinds of each field, by its name or position.
        merged_into: The parent in a union-find forest. Only the `root` is up to date.
    """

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
        """Return the kinds that a field may hold, creating an empty set for a new field."""
        fields = self.root.fields
        return fields.get(name) or fields.setdefault(name, KindSet())

    def __repr__(self) -> str:
        return f"<{self.family.cls.__name__} {self.root.number}>"
