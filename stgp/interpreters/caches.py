"""Small caches for kernels and packed cases, and a check that global arrays are unchanged."""

from __future__ import annotations

import collections
import threading
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, Generic, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from stgp.compiler.kinds import Identity

if TYPE_CHECKING:
    from stgp.compiler.unit import CompilationUnit

T = TypeVar("T")
GlobalArrays: TypeAlias = Sequence[NDArray[Any]]

_CAPACITY = 4
_MAX_COMPARED_BYTES = 1 << 20


def identities(*objects: object) -> Hashable:
    """A cache key that compares its objects by identity, and keeps them alive."""
    return tuple(map(Identity, objects))


class Recent(Generic[T]):
    """A cache of the few most recently used values. A value whose `is_stale` is true is a miss."""

    def __init__(self) -> None:
        self._values = collections.OrderedDict[Hashable, T]()
        self._lock = threading.Lock()

    def find(self, key: Hashable) -> T | None:
        """The cached value, or `None`. Unlike the other methods, it does not count as a use."""
        value = self._values.get(key)
        return None if getattr(value, "is_stale", False) else value

    def find_or_make(self, key: Hashable, make: Callable[[], T]) -> T:
        value = self.find(key)
        return self.put(key, make() if value is None else value)

    def put(self, key: Hashable, value: T) -> T:
        with self._lock:
            self._values[key] = value
            self._values.move_to_end(key)
            if len(self._values) > _CAPACITY:
                self._values.popitem(last=False)
        return value

    def discard(self, key: Hashable) -> None:
        with self._lock:
            self._values.pop(key, None)


def global_arrays(unit: CompilationUnit) -> GlobalArrays:
    """The global arrays that a unit's code reads in place.

    Changing their items changes the code's results, but does not make the unit stale.
    """
    from stgp.compiler.packing import pack_shared

    _, kept = pack_shared(unit, [(constant.kinds, constant.value) for constant in unit.constants])
    assert isinstance(kept, Iterable)
    return [value for value in kept if isinstance(value, np.ndarray)]


class ArrayWatcher:
    """Notices changes to the items of some arrays, by comparing them with a copy."""

    def __init__(self, max_bytes: float = _MAX_COMPARED_BYTES) -> None:
        self._max_bytes = max_bytes
        self._contents: list[bytes] = []
        self._token = object()

    def token(self, arrays: GlobalArrays) -> object | None:
        """An object that is replaced when the arrays change, or `None` if they are too large."""
        if not arrays:
            return self._token
        if sum(array.nbytes for array in arrays) > self._max_bytes:
            return None
        if (contents := [array.tobytes() for array in arrays]) != self._contents:
            self._contents, self._token = contents, object()
        return self._token
