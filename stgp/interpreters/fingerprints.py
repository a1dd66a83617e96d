"""Keys that are equal only if no pure function could tell two values apart."""

import enum
import functools
import inspect
import sys
import types
from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stgp.compiler.source import outer_value
from stgp.interpreters.purity import PURE_ATTRIBUTES, Path, is_pure_library_function, outer_paths
from stgp.interpreters.store import Store

_MOST_PARTS = 2000
"""The most objects that one fingerprint describes. It also stops at a value that holds itself."""
_MOST_NESTING = 16
_SAMPLED_ITEMS = 16
_EXACT = frozenset({types.NoneType, types.EllipsisType, bool, int, str, bytes, range})
_PLAIN_KINDS = "biufcmM"
"""The kinds of dtype whose bytes are the whole of their values."""


class UncacheableError(Exception):
    """A value has no fingerprint: it may be impure, cannot be compared, or is seen only now."""


class _Snapshot(NamedTuple):
    """A copy of an array's contents, and the object that stands for them in fingerprints."""

    contents: bytes
    token: object


def is_plain_array(value: object) -> bool:
    return type(value) is np.ndarray and value.dtype.kind in _PLAIN_KINDS


def pandas_array(value: Any) -> NDArray[Any] | None:
    """The one array that holds all the data of a `Series` or a `DataFrame`, if there is one."""
    pandas = sys.modules.get("pandas")
    if pandas is None or type(value) not in (pandas.Series, pandas.DataFrame):
        return None
    if value.attrs or not value.flags.allows_duplicate_labels:
        return None
    array: NDArray[Any] = value.values
    return array if is_plain_array(array) and np.may_share_memory(array, value.values) else None


class Fingerprint:
    """The key of a value, or of a function with everything that it reads.

    An array is compared, byte for byte, with a copy that is kept in `store`; nothing rests on a
    hash or an address. Raises `UncacheableError`.
    """

    def __init__(self, value: object, store: Store) -> None:
        self.arrays: list[NDArray[Any]] = []
        """The arrays that were reached."""
        self.is_mutable = False
        """Whether a pure function that was given the value could change its fingerprint."""
        self.parts = 0
        self._store = store
        self.key = self._key(value, _MOST_NESTING)

    def _key(self, value: Any, room: int) -> object:
        cls = type(value)
        self.parts += 1
        if room == 0 or self.parts > _MOST_PARTS:
            raise UncacheableError
        if cls is np.ndarray:
            return self._array(value)
        if cls in _EXACT or isinstance(value, np.dtype):
            return cls, value
        if cls is float or cls is complex or (isinstance(value, np.number | np.bool_)):
            return cls, np.asarray(value).dtype, np.asarray(value).tobytes()
        if isinstance(value, enum.Enum):
            return cls, value.name, self._key(value.value, room - 1)
        if callable(value) and isinstance(value, Hashable) and is_pure_library_function(value):
            return value
        if (array := pandas_array(value)) is not None:
            return cls, self._array(array), self._labels(value, room - 1)
        self.is_mutable |= cls is list or cls is dict
        return cls, *[self._key(part, room - 1) for part in _parts(value)], *_code(value)

    def _array(self, array: NDArray[Any]) -> object:
        if not is_plain_array(array) or not self._store.admits(array.nbytes):
            raise UncacheableError
        self.arrays.append(array)
        self.is_mutable = True
        items = array.ravel("K")
        sample = items[:: len(items) // _SAMPLED_ITEMS + 1].tobytes()
        outline = array.dtype, array.shape, array.strides, array.flags.writeable, sample
        if len(items) < _SAMPLED_ITEMS:
            return outline
        snapshot = self._store.get(outline)
        if snapshot is None:  # Arrays that never recur should not cost a copy.
            self._store.put(outline, (), 0)
            raise UncacheableError
        if not (
            isinstance(snapshot, _Snapshot) and snapshot.contents.startswith(items.view("B").data)
        ):
            snapshot = _Snapshot(items.tobytes(), object())
            self._store.put(outline, snapshot, array.nbytes)
        return snapshot.token

    def _labels(self, table: Any, room: int) -> object:
        """The index, columns and name of a pandas object."""
        keys = [self._key(table.name, room)] if table.ndim == 1 else []
        for axis in table.axes:
            if isinstance(axis, sys.modules["pandas"].RangeIndex):
                labels = range(axis.start, axis.stop, axis.step).__reduce__()[1]
            else:
                labels = axis.values if is_plain_array(axis.values) else axis.tolist()
            if axis.nlevels > 1 or axis.dtype == "category":
                raise UncacheableError
            frequency = getattr(axis, "freq", None)
            keys.append((type(axis), axis.dtype, frequency, self._key((axis.name, labels), room)))
        return tuple(keys)


def _code(value: object) -> tuple[types.CodeType, ...]:
    return (value.__code__,) if isinstance(value, types.FunctionType) else ()


def _parts(value: Any) -> list[object]:
    """The values that make up a container or a function."""
    cls = type(value)
    if cls is tuple or cls is list:
        return list(value[: _MOST_PARTS + 1])
    if cls is dict and len(value) <= _MOST_PARTS:
        return [*value, *value.values()]
    if cls is slice:
        return [value.start, value.stop, value.step]
    if cls is functools.partial:
        return [value.func, value.args, value.keywords or None]
    if cls is types.FunctionType and (paths := outer_paths(value)) is not None:
        return [value.__defaults__, value.__kwdefaults__, *[_read(value, path) for path in paths]]
    raise UncacheableError


def _read(function: types.FunctionType, path: Path) -> object:
    """What a path leads to, through modules and the plain fields of objects."""
    try:
        value = outer_value(function, path[0])
        for index, name in enumerate(path[1:], 1):
            if isinstance(value, types.ModuleType) or _is_field(value, name):
                value = getattr(value, name)
            elif PURE_ATTRIBUTES.issuperset(path[index:]):
                break
            else:
                raise UncacheableError
    except (KeyError, ValueError, AttributeError):
        raise UncacheableError from None
    return value


def _is_field(owner: object, name: str) -> bool:
    """Whether reading an attribute runs none of the user's code."""
    if type(owner).__getattribute__ not in _PLAIN_LOOKUPS:
        return False
    found = inspect.getattr_static(owner, name, _read)  # A function is never a field.
    is_slot = isinstance(found, types.MemberDescriptorType) and not isinstance(owner, type)
    return is_slot or not hasattr(type(found), "__get__")


_PLAIN_LOOKUPS = [cls.__getattribute__ for cls in (object, type, types.SimpleNamespace)]
