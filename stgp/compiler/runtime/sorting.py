"""A stable sort. Where the order is consistent, every stable sort gives the same result."""

from __future__ import annotations

from typing import Any

import numpy as np

from stgp.compiler.forms import inline, unchecked
from stgp.compiler.runtime.intrinsics import (
    copy_items,
    hand_back,
    item_at,
    new_like,
    set_item_at,
    spend,
)

_RUN = 16
"""Runs of this many are sorted by insertion, and then merged."""


@inline
def sort_items(items: Any, is_reversed: bool) -> None:
    _sort(items, None, is_reversed)


@inline
def sort_by_keys(items: Any, keys: Any, is_reversed: bool) -> None:
    _sort(keys, items, is_reversed)


@unchecked
def _sort(keys: Any, items: Any, is_reversed: bool) -> None:
    """`items`, if there are any, move with the keys."""
    size = len(keys)
    if size < 2:
        return
    for key in keys:
        if _has_nan(key):
            hand_back("it sorts by a NaN, which has no order")
    if is_reversed:
        _reverse(keys, items)
    has_moved = False
    for start in range(0, size, _RUN):
        has_moved |= _insertion_sort(keys, items, start, min(start + _RUN, size))
    width, spare_keys = _RUN, new_like(keys, size if size > _RUN else 0)
    spare_items = None if items is None else new_like(items, len(spare_keys))
    while width < size:
        for start in range(0, size - width, 2 * width):
            middle = start + width
            if item_at(keys, middle) < item_at(keys, middle - 1):
                has_moved = True
                _merge(
                    keys, items, spare_keys, spare_items, start, middle, min(middle + width, size)
                )
        width *= 2
        spend(size)
    if has_moved:
        _require_consistent(keys)
    if is_reversed:
        _reverse(keys, items)


@inline
def _reverse(keys: Any, items: Any) -> None:
    keys.reverse()
    if items is not None:
        items.reverse()


def _has_nan(key: Any) -> bool:
    if isinstance(key, float | np.float32):
        return bool(key != key)
    if isinstance(key, tuple | list):
        for part in key:
            if _has_nan(part):
                return True
    return False


def _require_consistent(keys: Any) -> None:
    """A user's `__lt__` may leave some key unordered with all the others, as a NaN is."""
    first, last = keys[0], keys[-1]
    for key in keys:
        if not isinstance(key, int | float | str | np.generic) and not (first < key or key < last):
            hand_back("it sorts by an order that is not consistent")


@inline
def _move(keys: Any, items: Any, at: int, from_keys: Any, from_items: Any, source: int) -> None:
    set_item_at(keys, at, item_at(from_keys, source))
    if items is not None:
        set_item_at(items, at, item_at(from_items, source))


@unchecked
def _insertion_sort(keys: Any, items: Any, start: int, stop: int) -> bool:
    has_moved = False
    for following in range(start + 1, stop):
        at, key = following, item_at(keys, following)
        item = None if items is None else item_at(items, following)
        while at > start and key < item_at(keys, at - 1):
            _move(keys, items, at, keys, items, at - 1)
            at, has_moved = at - 1, True
        set_item_at(keys, at, key)
        if items is not None:
            set_item_at(items, at, item)
    return has_moved


@unchecked
def _merge(
    keys: Any, items: Any, left_keys: Any, left_items: Any, start: int, middle: int, stop: int
) -> None:
    count = middle - start
    copy_items(left_keys, 0, keys, start, count)
    if items is not None:
        copy_items(left_items, 0, items, start, count)
    left, right, at = 0, middle, start
    while left < count:
        if right < stop and item_at(keys, right) < item_at(left_keys, left):
            _move(keys, items, at, keys, items, right)
            right += 1
        else:
            _move(keys, items, at, left_keys, left_items, left)
            left += 1
        at += 1
