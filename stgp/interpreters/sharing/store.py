"""A mapping that is bounded in bytes."""

import collections
import threading
from collections.abc import Hashable

_ENTRY_BYTES = 1024
"""An allowance for the objects that hold an entry and its key."""


class Store:
    """Drops the entries that were used least recently. Threads may share it."""

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self.size = 0
        """The bytes that it holds."""
        self._entries: collections.OrderedDict[Hashable, tuple[object, int]] = (
            collections.OrderedDict()
        )
        self._lock = threading.Lock()

    def admits(self, size: int) -> bool:
        """Whether a value is small enough to leave room for some others."""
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
        """An object that is quick to compare, and is given only for keys that equal this one."""
        if (token := self.get(key)) is None:
            self.put(key, token := object(), size)
        return token

    def clear(self) -> None:
        with self._lock:
            self._entries.clear()
            self.size = 0


STORE = Store(256 * 2**20)
"""All that one process keeps: results, and the copies that inputs are compared with."""
