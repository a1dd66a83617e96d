"""A stable merge sort. It is not CPython's, but all stable sorts agree on a consistent order.

If the keys may be ordered inconsistently, as NaNs and sets are, that is checked afterwards.
"""

from __future__ import annotations

from datetime import date, timedelta
from typing import Any

import numpy as np

from stgp.compiler.forms import inline, unchecked
from stgp.compiler.runtime.intrinsics import (
    copy_items,
    count_iterations,
    hand_back,
    item_at,
    new_sequence_like,
    set_item_at,
)

_RUN_LENGTH = 16
"""Runs of this many are sorted by insertion, and then merged."""
_MAX_TIES = 512
"""Checking that an order is consistent takes time that is quadratic in the number of ties."""


@inline
def sort_items(items: Any, is_reversed: bool) -> None:
    _sort(items, None, is_reversed)


@inline
def sort_by_keys(items: Any, keys: Any, is_reversed: bool) -> None:
    _sort(keys, items, is_reversed)


@unchecked
def _sort(keys: Any, items: Any, is_reversed: bool) -> None:
    """Sort `keys` in place, and permute `items` in the same way unless it is `None`."""
    size = len(keys)
    if size < 2:
        return
    is_ordered = True
    for key in keys:
        is_ordered &= _has_total_order(key)
    if is_reversed:
        _reverse(keys, items)
    has_moved = False
    for start in range(0, size, _RUN_LENGTH):
        has_moved |= _insertion_sort(keys, items, start, min(start + _RUN_LENGTH, size))
    width, spare_keys = _RUN_LENGTH, new_sequence_like(keys, size if size > _RUN_LENGTH else 0)
    spare_items = None if items is None else new_sequence_like(items, len(spare_keys))
    while width < size:
        for start in range(0, size - width, 2 * width):
            middle = start + width
            if item_at(keys, middle) < item_at(keys, middle - 1):
                has_moved = True
                _merge(
                    keys, items, spare_keys, spare_items, start, middle, min(middle + width, size)
                )
        width *= 2
        count_iterations(size)
    if len(keys) != size:
        hand_back("it changes a list while sorting it")
    if has_moved and not is_ordered:
        _require_consistent(keys)
    if is_reversed:
        _reverse(keys, items)


@inline
def _reverse(keys: Any, items: Any) -> None:
    keys.reverse()
    if items is not None:
        items.reverse()


def _has_total_order(key: Any) -> bool:
    """Whether `<` is sure to be consistent for a key, as it may not be for a set or an object."""
    if isinstance(key, tuple | list):
        return all(_has_total_order(part) for part in key)
    if isinstance(key, float | np.float32):
        return bool(key == key)
    return isinstance(key, int | str | bytes | np.generic | date | timedelta)


def _require_consistent(keys: Any) -> None:
    """Hand back unless sorted keys form groups of ties, each wholly less than the next."""
    previous = start = 0
    for at in range(1, len(keys)):
        key = keys[at]
        if keys[at - 1] < key:
            previous, start = start, at
        if at - previous > _MAX_TIES:
            hand_back("it sorts many objects that tie")
        for before in range(previous, at):
            if key < keys[before] or bool(keys[before] < key) != (before < start):
                hand_back("it sorts by an order that is not consistent, or by a NaN")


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
