"""The `queue` module's queues, when native code makes them, so that only one thread uses them.

A call that would wait is handed back.
"""

from __future__ import annotations

import collections
import heapq
import queue
from typing import Any

from stgp.compiler.forms import InstanceProperty, form_of, inline, stands_for
from stgp.compiler.runtime.intrinsics import hand_back, index, new

_WAITS = "it waits for a queue"


def _add_constructor(cls: type, container: type) -> None:
    @form_of(cls)
    @inline
    def make_queue(maxsize: Any = 0) -> Any:
        return new(cls, _items=container(), _limit=maxsize, _unfinished=0)


_add_constructor(queue.Queue, collections.deque)
_add_constructor(queue.LifoQueue, list)
_add_constructor(queue.PriorityQueue, list)


@inline
def _check_timeout(timeout: Any) -> None:
    if timeout is not None and timeout < 0:
        hand_back("it gives a queue a negative timeout")


@stands_for(queue.Queue)
class Queue:
    """The stand-in for `LifoQueue` and `PriorityQueue` too."""

    _items: Any
    _limit: Any
    _unfinished: int

    @InstanceProperty
    def queue(self) -> Any:
        return self._items

    @InstanceProperty
    def maxsize(self) -> Any:
        return self._limit

    def qsize(self) -> int:
        return len(self._items)

    def empty(self) -> bool:
        return not self._items

    def full(self) -> Any:
        return 0 < index(self._limit) <= len(self._items)

    def put(self, item: Any, block: Any = True, timeout: Any = None) -> None:
        _check_timeout(timeout)
        if self.full():
            if block:
                hand_back(_WAITS)
            raise queue.Full
        if isinstance(self, queue.PriorityQueue):
            heapq.heappush(self._items, item)
        else:
            self._items.append(item)
        self._unfinished += 1

    def get(self, block: Any = True, timeout: Any = None) -> Any:
        _check_timeout(timeout)
        if not self._items:
            if block:
                hand_back(_WAITS)
            raise queue.Empty
        if isinstance(self, queue.PriorityQueue):
            return heapq.heappop(self._items)
        return self._items.pop() if isinstance(self, queue.LifoQueue) else self._items.popleft()

    def put_nowait(self, item: Any) -> None:
        self.put(item, False)

    def get_nowait(self) -> Any:
        return self.get(False)

    def task_done(self) -> None:
        if not self._unfinished:
            raise ValueError
        self._unfinished -= 1
