"""Fingerprints: tokens that are equal only if no pure function could tell two values apart.

A function's fingerprint covers its code and everything that it reads. Nothing is hashed, so there
are no collisions: each token is handed out by the store for one exact key.
"""

import builtins
import enum
import functools
import inspect
import struct
import types
from collections.abc import Container, Hashable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stgp.interpreters.isolation.copying import fields_of
from stgp.interpreters.sharing.purity import NamePath, is_pure_library_function, outer_paths
from stgp.interpreters.sharing.results import is_number, is_plain_array, pandas_blocks
from stgp.interpreters.sharing.store import STORE

_MAX_PARTS = 2000
"""The most objects that one fingerprint describes."""
_MAX_NESTING = 24
"""This limit also ends the walk of a value that contains itself."""
_PART_BYTES = 128
"""The estimated size of each object's part of a key."""
_SAMPLED_ITEMS = 16
_MISSING = object()
_COMPARED_BY_VALUE = frozenset({types.NoneType, types.EllipsisType, bool, int, str, bytes})
_CALLABLE_CLASSES = (types.FunctionType, types.BuiltinFunctionType, type, np.ufunc, type(np.sum))
_PLAIN_LOOKUPS = [cls.__getattribute__ for cls in (object, type, types.SimpleNamespace)]
_LIBRARY_BASES = frozenset({"abc", "builtins", "enum", "typing"})
_GENERATED_NAMES = """init post_init attrs_init attrs_post_init new repr eq ne hash setattr delattr
getstate setstate getnewargs replace annotate_func attrs_props"""
_GENERATED = frozenset(f"__{name}__" for name in _GENERATED_NAMES.split())
"""The special methods that are generated for a dataclass, an attrs class or a named tuple."""


class Fingerprint(NamedTuple):
    """Its `token` identifies a value, or a function together with everything that it reads."""

    token: Hashable
    arrays: list[NDArray[Any]]
    """The arrays that the value holds or reads."""
    is_mutable: bool
    """Whether a primitive could change the value in place, and so change its token."""


def fingerprint(value: object) -> Fingerprint | None:
    """A value's fingerprint, or `None` if it may be impure, is too large or cannot be compared."""
    builder = _KeyBuilder()
    try:
        key = builder.key(value, _MAX_NESTING)
    except _UncacheableError:
        return None
    token = STORE.token(key, builder.size) if isinstance(key, tuple) else key
    return Fingerprint(token, builder.arrays, builder.is_mutable)


class _UncacheableError(Exception):
    """A value has no fingerprint."""


class _ArrayCopy(NamedTuple):
    """A copy of an array's bytes, and the token that stands for them in keys."""

    contents: bytes
    token: object


class _KeyBuilder:
    """Builds the key of one value, and estimates its `size` in bytes."""

    def __init__(self) -> None:
        self.arrays: list[NDArray[Any]] = []
        self.is_mutable = False
        self.size = 0
        self._parts = 0

    def key(self, value: Any, depth_left: int) -> Hashable:
        """A hashable description of a value. Raises `_UncacheableError`."""
        cls: Any = type(value)
        self._parts += 1
        self.size += _PART_BYTES
        if depth_left == 0 or self._parts > _MAX_PARTS:
            raise _UncacheableError
        if cls is np.ndarray:
            return self._array(value)
        if cls in _COMPARED_BY_VALUE or isinstance(value, np.dtype):
            self.size += len(value) if cls is str or cls is bytes else 0
            return cls, value
        if cls is float:  # The bytes tell 0.0 from -0.0, and NaN equals itself.
            return cls, struct.pack("d", value)
        if isinstance(value, _CALLABLE_CLASSES) and is_pure_library_function(value):
            return (value,)
        if cls is types.FunctionType:
            return value.__code__, *[
                self.key(part, depth_left - 1) for part in _function_parts(value)
            ]
        if is_number(value):
            return cls, np.asarray(value).dtype, np.asarray(value).tobytes()
        if (blocks := pandas_blocks(value)) is not None:
            name = self.key(value.name, depth_left - 1) if value.ndim == 1 else None
            data = [(self._column(b.values), b.mgr_locs.as_array.tobytes()) for b in blocks]
            return cls, name, *data, *[self._axis(axis, depth_left - 1) for axis in value.axes]
        self.is_mutable |= cls is list or cls is dict
        return cls, *[self.key(part, depth_left - 1) for part in _parts(value)]

    def _array(self, array: NDArray[Any]) -> Hashable:
        """The token of an array's contents.

        A sample of its items finds a stored copy, which is then compared with it byte for byte.
        """
        if not is_plain_array(array) or not STORE.admits(array.nbytes):
            raise _UncacheableError
        self.arrays.append(array)
        self.is_mutable = True
        items = array.ravel("K")
        sample = items[:: len(items) // _SAMPLED_ITEMS + 1].tobytes()
        outline = array.dtype, array.shape, array.strides, array.flags.writeable, sample
        stored = STORE.get(outline)
        # Unlike `==`, `startswith` compares with a buffer at the speed of `memcmp`.
        contents = items.view("B").data
        if not (isinstance(stored, _ArrayCopy) and stored.contents.startswith(contents)):
            stored = _ArrayCopy(items.tobytes(), object())
            STORE.put(outline, stored, array.nbytes)
        return stored.token

    def _column(self, values: Any) -> Hashable:
        """The key of the numbers, times or strings in a block or an index of pandas."""
        self.is_mutable = True
        if hasattr(values, "asi8"):
            return values.dtype, self._array(values.asi8)
        if isinstance(values.dtype, np.dtype) and not values.dtype.hasobject:
            return self._array(np.asarray(values))
        if hasattr(values.dtype, "categories") or values.dtype.kind not in "OU":
            raise _UncacheableError
        array = np.asarray(values)
        strings = tuple(array.ravel().tolist())
        if not set(map(type, strings)) <= {str}:
            raise _UncacheableError
        self.size += len(strings) * _PART_BYTES
        return values.dtype, array.shape, strings

    def _axis(self, axis: Any, depth_left: int) -> Hashable:
        """The key of a pandas index: a `MultiIndex`, a `RangeIndex` or any other."""
        labels: Hashable
        if hasattr(axis, "levels"):
            labels = (
                *[self._axis(each, depth_left) for each in axis.levels],
                *map(self._array, axis.codes),
            )
        elif hasattr(axis, "step"):
            labels = axis.start, axis.stop, axis.step
        else:
            labels = getattr(axis, "freq", None), self._column(axis)
        return axis.__class__, self.key(tuple(axis.names), depth_left), labels


def _parts(value: Any) -> Iterable[object]:
    """The values that make up a container or an object."""
    cls = type(value)
    if cls is tuple or cls is list:
        return list(value[: _MAX_PARTS + 1])
    if cls is dict and len(value) <= _MAX_PARTS:
        return *value, *value.values()
    if cls is slice or cls is range:
        return value.start, value.stop, value.step
    if cls is functools.partial:
        return value.func, value.args, value.keywords or None
    if cls is property:
        return (value.fget,)
    fields: dict[str, object] | None
    if isinstance(value, enum.Enum):
        fields = {name: each for name, each in vars(value).items() if not name.startswith("_")}
        fields |= {"name": value.name, "value": value.value}
    elif cls.__bases__ == (tuple,) and hasattr(cls, "_fields"):
        fields = value._asdict()
    elif (fields := fields_of(value)) is None:
        raise _UncacheableError
    return *fields, *fields.values(), *_class_parts(cls, fields)


def _class_parts(cls: type, fields: Container[str]) -> Iterator[object]:
    """The names and values of the class attributes that a pure function could reach.

    Such a function names no attribute that starts with `_`, but it may run a special method.
    """
    for base in cls.__mro__:
        if base.__module__ in _LIBRARY_BASES:
            continue
        for name, member in vars(base).items():
            if name.startswith("_"):
                is_reached = name.endswith("__") and callable(member) and name not in _GENERATED
            else:
                is_member = isinstance(member, enum.Enum) and type(member) is cls
                is_reached = isinstance(member, property) or not (name in fields or is_member)
            if is_reached:
                yield from (name, member)


def _function_parts(function: types.FunctionType) -> list[object]:
    """Every value that a function reads, apart from its arguments."""
    if (paths := outer_paths(function)) is None:
        raise _UncacheableError
    own = function.__defaults__, function.__kwdefaults__, vars(function)
    parts: list[object] = [own] if any(own) else []
    return parts + [_read_path(function, path) for path in paths]


def _read_path(function: types.FunctionType, path: NamePath) -> object:
    """The value of a path, which is followed as far as it goes through modules and plain fields."""
    first, cells, scope = path[0], function.__closure__, function.__globals__
    try:
        if cells and first in function.__code__.co_freevars:
            value = cells[function.__code__.co_freevars.index(first)].cell_contents
        else:
            value = scope[first] if first in scope else vars(builtins)[first]
        for name in path[1:]:
            if not (isinstance(value, types.ModuleType) or _is_field(value, name)):
                break
            value = getattr(value, name)
    except (KeyError, ValueError, AttributeError):
        raise _UncacheableError from None
    return value


def _is_field(owner: object, name: str) -> bool:
    """Whether reading an attribute runs none of the user's code."""
    if isinstance(owner, enum.EnumType):
        return name in owner.__members__
    if type(owner).__getattribute__ not in _PLAIN_LOOKUPS or not hasattr(owner, "__dict__"):
        return False
    found = inspect.getattr_static(owner, name, _MISSING)
    return found is not _MISSING and not hasattr(type(found), "__get__")
