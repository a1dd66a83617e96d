"""`list`, `sorted`, and the methods that change a list. `sequences` has those that only read."""

from __future__ import annotations

from typing import Any

from stgp.compiler import memory
from stgp.compiler.code import Code
from stgp.compiler.flow import by_kind
from stgp.compiler.forms import form_of, inline, intrinsic, outlined, stands_for, unchecked
from stgp.compiler.kinds import MISSING, SLICE
from stgp.compiler.memory import LENGTH, header
from stgp.compiler.runtime.intrinsics import (
    before_mutation,
    copy_items,
    hand_back,
    index,
    item_at,
    new_list,
    new_sequence_like,
    resize,
    set_item_at,
    set_length,
)
from stgp.compiler.runtime.ranges import slice_indices
from stgp.compiler.runtime.sequences import Sequence, checked_position, joined, position_in
from stgp.compiler.runtime.sorting import sort_by_keys, sort_items
from stgp.compiler.values import Tagged, Value


@unchecked
def _replace_range(items: Any, start: int, count: int, new: Any) -> None:
    after = len(items) - start - count
    resize(items, start + len(new) + after)
    copy_items(items, start + len(new), items, start + count, after)
    copy_items(items, start, new, 0, len(new))


def _assign_slice(items: Any, key: Any, new: Any) -> None:
    start, step, count = slice_indices(key, len(items))
    if step == 1:
        _replace_range(items, start, count, new)
        return
    if len(new) != count:
        raise ValueError
    for at in range(count):
        items[start + at * step] = new[at]


def _delete_slice(items: Any, key: Any) -> None:
    start, step, count = slice_indices(key, len(items))
    if step == 1:
        _replace_range(items, start, count, new_sequence_like(items, 0))
    else:
        for at in range(count):
            items.pop(start + (at if step < 0 else count - 1 - at) * step)


@stands_for(list)
class List(Sequence):
    @intrinsic
    def __setitem__(code: Code, items: Tagged, key: Value, item: Value) -> None:
        def assign(one: Value) -> None:
            if one.family == SLICE:
                code.call(_assign_slice, items, one, code.call(list, item))
                return
            at = checked_position(code, one, header(code, items, LENGTH))
            memory.require_writable(code, items)
            memory.write_item(code, items, at, item)

        by_kind(code, key, assign)

    def __delitem__(self: Any, key: Any) -> None:
        if isinstance(key, slice):
            _delete_slice(self, key)
        else:
            self.pop(key)

    @outlined
    def append(code: Code, items: Tagged, item: Value, /) -> None:
        size = header(code, items, LENGTH)
        code.call(resize, items, code.integer(code.op("add", size, 1)))
        memory.write_item(code, items, size, item)

    @inline
    def extend(self: Any, items: Any, /) -> None:
        if isinstance(items, list):
            _extend(self, items)
        else:
            for item in items:
                self.append(item)

    @unchecked
    def insert(self: Any, position: Any, item: Any, /) -> None:
        size, at = len(self), index(position)
        at = max(at + size, 0) if at < 0 else min(at, size)
        resize(self, size + 1)
        copy_items(self, at + 1, self, at, size - at)
        set_item_at(self, at, item)

    @unchecked
    def pop(self: Any, position: Any = MISSING, /) -> Any:
        last = len(self) - 1
        at = position_in(-1 if position is MISSING else position, len(self))
        item = item_at(self, at)
        before_mutation(self)
        if position is not MISSING:
            copy_items(self, at, self, at + 1, last - at)
        set_length(self, last)
        return item

    def remove(self: Any, wanted: Any, /) -> None:
        self.pop(self.index(wanted))

    def clear(self: Any) -> None:
        resize(self, 0)

    @inline
    def copy(self: Any) -> Any:
        result = new_sequence_like(self, len(self))
        copy_items(result, 0, self, 0, len(self))
        return result

    @unchecked
    def reverse(self: Any) -> None:
        before_mutation(self)
        for at in range(len(self) // 2):
            first, mirror = item_at(self, at), len(self) - 1 - at
            set_item_at(self, at, item_at(self, mirror))
            set_item_at(self, mirror, first)

    @inline
    def sort(self: Any, *, key: Any = None, reverse: Any = False) -> None:
        before_mutation(self)
        if key is None:
            sort_items(self, index(reverse) != 0)
            return
        # As in CPython, the list is empty while the keys are computed, and must not be changed.
        items = self.copy()
        set_length(self, 0)
        try:
            keys = [key(item) for item in items]
        finally:
            if self:
                hand_back("it changes a list while sorting it")
            _extend(self, items)
        sort_by_keys(self, keys, index(reverse) != 0)

    @inline
    def __add__(self: Any, other: Any) -> Any:
        if not isinstance(other, list):
            return NotImplemented
        return joined(new_list(len(self) + len(other)), self, other)

    @inline
    def __iadd__(self: Any, items: Any) -> Any:
        self.extend(items)
        return self

    @inline
    def __imul__(self: Any, times: Any) -> Any:
        self[:] = self * index(times)
        return self


@unchecked
def _extend(items: Any, more: Any) -> None:
    size, count = len(items), len(more)
    resize(items, size + count)
    copy_items(items, size, more, 0, count)


@form_of(list)
@inline
def make_list(items: Any = MISSING, /) -> Any:
    result = new_list(0)
    if items is not MISSING:
        result.extend(items)
    return result


@form_of(sorted)
@inline
def builtin_sorted(items: Any, /, *, key: Any = None, reverse: Any = False) -> Any:
    result = list(items)
    if key is None:
        sort_items(result, index(reverse) != 0)
    else:
        sort_by_keys(result, [key(item) for item in result], index(reverse) != 0)
    return result
