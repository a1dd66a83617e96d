"""The cache's storage: a least-recently-used mapping whose size is bounded in bytes."""

import collections
import threading
from collections.abc import Hashable

_ENTRY_BYTES = 1024
"""The estimated overhead of the objects that hold an entry and its key."""


class Store:
    """Holds at most `capacity` bytes, dropping the least recently used. It is thread-safe."""

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self.size = 0
        """The bytes that it holds."""
        self._entries: collections.OrderedDict[Hashable, tuple[object, int]] = (
            collections.OrderedDict()
        )
        self._lock = threading.Lock()

    def admits(self, size: int) -> bool:
        """Whether a value of `size` bytes is small enough to leave room for others."""
        return size <= self.capacity // 4

    def get(self, key: Hashable) -> object | None:
        with self._lock:
            if (entry := self._entries.get(key)) is None:
                return None
            self._entries.move_to_end(key)
            return entry[0]

    def put(self, key: Hashable, value: object, size: int) -> None:
        with self._lock:
            self.size -= self._entries.pop(key, (None, 0))[1]
            self._entries[key] = value, size + _ENTRY_BYTES
            self.size += size + _ENTRY_BYTES
            while self.size > self.capacity:
                self.size -= self._entries.popitem(last=False)[1][1]

    def token(self, key: Hashable, size: int) -> object:
        """A small object that stands for a large key. Unequal keys never get the same one."""
        if (token := self.get(key)) is None:
            self.put(key, token := object(), size)
        return token

    def clear(self) -> None:
        with self._lock:
            self._entries.clear()
            self.size = 0


STORE = Store(256 * 2**20)
"""The one store of the process. It holds results, and copies of the inputs in their keys."""
