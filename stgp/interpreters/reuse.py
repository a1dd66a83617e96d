"""Keeping what was compiled or packed for a problem, and telling that it still holds."""

from __future__ import annotations

import collections
import threading
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, Generic, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from stgp.compiler.kinds import Identity

if TYPE_CHECKING:
    from stgp.compiler.unit import Unit

T = TypeVar("T")
Arrays: TypeAlias = Sequence[NDArray[Any]]

_KEPT = 4
_MOST_COMPARED_BYTES = 1 << 20


def identities(*objects: object) -> Hashable:
    """A key that equals another just if they were made from the very same objects."""
    return tuple(map(Identity, objects))


class Recent(Generic[T]):
    """The few values that were used last. One whose `is_stale` is true counts as absent."""

    def __init__(self) -> None:
        self._values = collections.OrderedDict[Hashable, T]()
        self._lock = threading.Lock()

    def find(self, key: Hashable) -> T | None:
        value = self._values.get(key)
        return None if getattr(value, "is_stale", False) else value

    def find_or_make(self, key: Hashable, make: Callable[[], T]) -> T:
        value = self.find(key)
        return self.put(key, make() if value is None else value)

    def put(self, key: Hashable, value: T) -> T:
        with self._lock:
            self._values[key] = value
            self._values.move_to_end(key)
            if len(self._values) > _KEPT:
                self._values.popitem(last=False)
        return value

    def discard(self, key: Hashable) -> None:
        with self._lock:
            self._values.pop(key, None)


def global_arrays(unit: Unit) -> Arrays:
    """The arrays that a unit's code reads in place. Changing their items does not make it stale."""
    from stgp.compiler.packing import pack_shared

    _, kept = pack_shared(unit, [(constant.kinds, constant.value) for constant in unit.constants])
    assert isinstance(kept, Iterable)
    return [value for value in kept if isinstance(value, np.ndarray)]


class Snapshots:
    """Gives one object for as long as some arrays keep their items."""

    def __init__(self) -> None:
        self._contents: list[bytes] = []
        self._token = object()

    def take(self, arrays: Arrays) -> object | None:
        """`None` if they are too large to compare."""
        if not arrays:
            return self._token
        if sum(array.nbytes for array in arrays) > _MOST_COMPARED_BYTES:
            return None
        if (contents := [array.tobytes() for array in arrays]) != self._contents:
            self._contents, self._token = contents, object()
        return self._token
