"""`collections.deque`, as a list with a gap of unused slots before its first item."""

from __future__ import annotations

import collections
from collections.abc import Callable, Iterator
from typing import Any

from stgp.compiler.forms import form_of, inline, stands_for, unchecked
from stgp.compiler.kinds import MISSING
from stgp.compiler.runtime.intrinsics import (
    copy_items,
    count_iterations,
    hand_back,
    index,
    is_or_equals,
    item_at,
    new,
    resize,
)
from stgp.compiler.runtime.sequences import position_in

_GAP_SLACK = 8
"""`popleft` closes the gap once it is longer than the deque by this much."""


@form_of(collections.deque)
@inline
def make_deque(iterable: Any = MISSING, maxlen: Any = None) -> Any:
    if maxlen is not None and (type(maxlen) is not int or maxlen < 0):
        hand_back("it gives a deque a bad `maxlen`")
    result = new(
        collections.deque, _items=[], _start=0, _limit=-1 if maxlen is None else maxlen, _changes=0
    )
    if iterable is not MISSING:
        result.extend(iterable)
    return result


@stands_for(collections.deque)
class Deque:
    _items: list[Any]
    _start: int
    """The index in `_items` of the first item."""
    _limit: int
    """`maxlen`, or -1 for none."""
    _changes: int
    """Counts changes, so that a loop over the deque notices them."""

    @staticmethod
    def _to_fields(items: Any) -> dict[str, object]:
        limit = -1 if items.maxlen is None else items.maxlen
        return {"_items": list(items), "_start": 0, "_limit": limit, "_changes": 0}

    @staticmethod
    def _blank(cls: Any, read: Callable[[str], Any]) -> Any:
        return cls((), None if read("_limit") < 0 else read("_limit"))

    @staticmethod
    def _refill(result: Any, fields: dict[str, Any]) -> None:
        result.extend(fields["_items"][fields["_start"] :])

    @property
    def maxlen(self) -> int | None:
        return None if self._limit < 0 else self._limit

    @inline
    @unchecked
    def __len__(self) -> int:
        return len(self._items) - self._start

    @inline
    def __iter__(self) -> Any:
        return self._iterate(0, 1, self._changes)

    @inline
    def __reversed__(self) -> Any:
        return self._iterate(len(self) - 1, -1, self._changes)

    @unchecked
    def _iterate(self, at: int, step: int, changes: int) -> Iterator[Any]:
        count_iterations(len(self))
        while self._changes == changes:
            if not 0 <= at < len(self):
                return
            yield item_at(self._items, self._start + at)
            at += step
        hand_back("it changes a deque while looping over it")

    @unchecked
    def __getitem__(self, position: Any) -> Any:
        return item_at(self._items, self._start + position_in(position, len(self)))

    def __setitem__(self, position: Any, item: Any) -> None:
        self._items[self._start + position_in(position, len(self))] = item

    def __delitem__(self, position: Any) -> None:
        del self._items[self._start + position_in(position, len(self))]
        self._changes += 1

    @unchecked
    def _move_to(self, start: int) -> None:
        """Shift the items so that the gap before them has `start` slots."""
        items, size = self._items, len(self)
        resize(items, max(start, self._start) + size)
        copy_items(items, start, items, self._start, size)
        resize(items, start + size)
        self._start = start

    @unchecked
    def append(self, item: Any, /) -> None:
        self._changes += 1
        self._items.append(item)
        if 0 <= self._limit < len(self):
            self.popleft()

    @unchecked
    def appendleft(self, item: Any, /) -> None:
        self._changes += 1
        if self._start == 0:
            self._move_to(len(self) // 2 + 1)
            for at in range(self._start):  # Unpacking reads the gap too.
                self._items[at] = item
        self._start -= 1
        self._items[self._start] = item
        if 0 <= self._limit < len(self):
            self.pop()

    @unchecked
    def pop(self) -> Any:
        if not self:
            raise IndexError
        self._changes += 1
        return self._items.pop()

    @unchecked
    def popleft(self) -> Any:
        item = self[0]
        self._changes += 1
        self._start += 1
        if self._start > len(self) + _GAP_SLACK:
            self._move_to(0)
        return item

    @inline
    def extend(self, items: Any, /) -> None:
        for item in list(items) if isinstance(items, collections.deque) else items:
            self.append(item)

    @inline
    def extendleft(self, items: Any, /) -> None:
        for item in list(items) if isinstance(items, collections.deque) else items:
            self.appendleft(item)

    @inline
    def __iadd__(self, items: Any) -> Any:
        self.extend(items)
        return self

    def insert(self, position: Any, item: Any, /) -> None:
        at = max(index(position) + len(self), 0) if position < 0 else index(position)
        if len(self) == self._limit:
            raise IndexError
        self._items.insert(self._start + min(at, len(self)), item)
        self._changes += 1

    def index(self, item: Any, /) -> int:
        return self._items.index(item, self._start) - self._start

    def count(self, item: Any, /) -> int:
        return self._items[self._start :].count(item)

    def __contains__(self, item: Any) -> bool:
        return any(is_or_equals(other, item) for other in self)

    def remove(self, item: Any, /) -> None:
        del self[self.index(item)]

    def clear(self) -> None:
        self._items.clear()
        self._start, self._changes = 0, self._changes + 1

    def rotate(self, steps: Any = 1, /) -> None:
        self._changes += len(self) > 1
        for _ in range(index(steps) % max(len(self), 1)):
            self.appendleft(self.pop())

    def reverse(self) -> None:
        self._items, self._start = self._items[self._start :][::-1], 0
        self._changes += 1

    @inline
    def copy(self) -> Any:
        return collections.deque(self, self.maxlen)

    def __eq__(self, other: Any) -> Any:
        return list(self) == list(other) if isinstance(other, collections.deque) else NotImplemented

    def __ne__(self, other: Any) -> Any:
        return list(self) != list(other) if isinstance(other, collections.deque) else NotImplemented
