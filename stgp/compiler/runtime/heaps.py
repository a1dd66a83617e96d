"""`heapq` and `bisect`. A heap's items move exactly as in CPython, so ties come out the same."""

from __future__ import annotations

import bisect
import heapq
from typing import Any

from stgp.compiler.forms import form_of, inline, unchecked
from stgp.compiler.runtime.intrinsics import before_mutation, hand_back, index, item_at, set_item_at
from stgp.compiler.runtime.sorting import sort_by_keys


@inline
def _require_list(heap: Any) -> None:
    if not isinstance(heap, list):
        hand_back("it uses something other than a list as a heap")
    before_mutation(heap)


@unchecked
def _sift_toward_root(heap: Any, top: int, at: int) -> None:
    """Swap an item with its parent while it is less, but not above the index `top`."""
    item = item_at(heap, at)
    while at > top:
        above = (at - 1) >> 1
        parent = item_at(heap, above)
        if not item < parent:
            break
        set_item_at(heap, at, parent)
        set_item_at(heap, above, item)
        at = above


@unchecked
def _sift_toward_leaves(heap: Any, top: int) -> None:
    """Move an item down to a leaf along the lesser children, and then back up to its place."""
    at, size, item = top, len(heap), item_at(heap, top)
    while at < size >> 1:
        child = 2 * at + 1
        if child + 1 < size:
            child += not item_at(heap, child) < item_at(heap, child + 1)
        set_item_at(heap, at, item_at(heap, child))
        set_item_at(heap, child, item)
        at = child
    _sift_toward_root(heap, top, at)


@form_of(heapq.heappush)
def push(heap: Any, item: Any, /) -> None:
    _require_list(heap)
    heap.append(item)
    _sift_toward_root(heap, 0, len(heap) - 1)


@form_of(heapq.heappop)
def pop(heap: Any, /) -> Any:
    _require_list(heap)
    last = heap.pop()
    return replace(heap, last) if heap else last


@form_of(heapq.heapreplace)
def replace(heap: Any, item: Any, /) -> Any:
    _require_list(heap)
    least, heap[0] = heap[0], item
    _sift_toward_leaves(heap, 0)
    return least


@form_of(heapq.heappushpop)
def push_and_pop(heap: Any, item: Any, /) -> Any:
    _require_list(heap)
    return replace(heap, item) if heap and heap[0] < item else item


@form_of(heapq.heapify)
def heapify(heap: Any, /) -> None:
    _require_list(heap)
    for top in range(len(heap) // 2 - 1, -1, -1):
        _sift_toward_leaves(heap, top)


@form_of(heapq.nsmallest)
@inline
def nsmallest(n: Any, iterable: Any, key: Any = None) -> Any:
    return _first_in_order(n, iterable, key, False)


@form_of(heapq.nlargest)
@inline
def nlargest(n: Any, iterable: Any, key: Any = None) -> Any:
    return _first_in_order(n, iterable, key, True)


@inline
def _first_in_order(count: Any, items: Any, key: Any, is_reversed: bool) -> Any:
    """Sort and slice, which agrees with `heapq` if any two keys are equal or ordered."""
    if index(count) <= 0:
        if not isinstance(items, list):
            hand_back("it asks `heapq` for no items")
        return items[:0]
    ordered = list(items)
    keys = ordered.copy() if key is None else [key(item) for item in ordered]
    sort_by_keys(ordered, keys, is_reversed)
    for at in range(1, len(keys)):
        low, high = (keys[at], keys[at - 1]) if is_reversed else (keys[at - 1], keys[at])
        if not (low < high or low == high):
            hand_back("it gives `heapq` items that are neither equal nor ordered, such as a NaN")
    return ordered[:count]


@inline
def _bisect(is_left: bool, items: Any, wanted: Any, low: Any, high: Any, key: Any) -> int:
    if isinstance(items, dict):
        hand_back("it gives `bisect` a dict")
    start: int = index(low)
    stop = len(items) if high is None or high == -1 else index(high)
    if start < 0:
        raise ValueError
    while start < stop:
        middle = (start + stop) // 2
        rank = items[middle] if key is None else key(items[middle])
        if rank < wanted if is_left else not wanted < rank:
            start = middle + 1
        else:
            stop = middle
    return start


@form_of(bisect.bisect_left)
def bisect_left(a: Any, x: Any, lo: Any = 0, hi: Any = None, *, key: Any = None) -> int:
    return _bisect(True, a, x, lo, hi, key)


@form_of(bisect.bisect_right)
def bisect_right(a: Any, x: Any, lo: Any = 0, hi: Any = None, *, key: Any = None) -> int:
    return _bisect(False, a, x, lo, hi, key)


@form_of(bisect.insort_left)
def insort_left(a: Any, x: Any, lo: Any = 0, hi: Any = None, *, key: Any = None) -> None:
    a.insert(_bisect(True, a, x if key is None else key(x), lo, hi, key), x)


@form_of(bisect.insort_right)
def insort_right(a: Any, x: Any, lo: Any = 0, hi: Any = None, *, key: Any = None) -> None:
    a.insert(_bisect(False, a, x if key is None else key(x), lo, hi, key), x)
