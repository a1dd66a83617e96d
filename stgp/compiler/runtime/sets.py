"""`set` and `frozenset`. Iteration follows the hash table, so the table is exactly CPython's.

Every method inserts, deletes and resizes in the same steps as `Objects/setobject.c`.
"""

from __future__ import annotations

import ctypes
import sys
from collections.abc import Iterator
from typing import Any

from stgp.compiler.forms import form_of, inline, stands_for, unchecked
from stgp.compiler.kinds import MISSING
from stgp.compiler.runtime.intrinsics import (
    count_iterations,
    hand_back,
    is_or_equals,
    item_at,
    new,
    new_integer_list,
    new_sequence_like,
    refuse,
    shift_right,
)

_EMPTY, _DELETED = -1, -2
_MIN_SLOTS = 8
_LINEAR_PROBES = 9
_IS_ORDER_KNOWN = sys.implementation.name == "cpython" and sys.version_info < (3, 15)
_SETS = (set, frozenset)


@inline
def _empty_set(cls: Any) -> Any:
    table = new_integer_list(_MIN_SLOTS, _EMPTY)
    return new(
        cls,
        _keys=[],
        _hashes=new_integer_list(0),
        _table=table,
        _used=0,
        _filled=0,
        _finger=0,
        _changes=0,
    )


@unchecked
def _probes(hashed: int, mask: int) -> Iterator[int]:
    """Yield CPython's endless probe sequence for a hash."""
    start, perturbation = hashed & mask, hashed
    while True:
        slot, last = start, start + (_LINEAR_PROBES if start + _LINEAR_PROBES <= mask else 0)
        while slot <= last:
            yield slot
            slot += 1
        perturbation = shift_right(perturbation, 5)
        start = (start * 5 + 1 + perturbation) & mask


@stands_for(set, frozenset)
class Set:
    _keys: list[Any]
    _hashes: list[int]
    _table: list[int]
    """In each slot, an index into `_keys` and `_hashes`, or `_EMPTY` or `_DELETED`."""
    _used: int
    """The number of keys."""
    _filled: int
    """The number of slots that are not empty, including the deleted ones."""
    _finger: int
    """Where `pop` looks first."""
    _changes: int
    """Counts changes, so that a loop over the set notices them."""

    @staticmethod
    def _to_fields(keys: Any) -> dict[str, object]:
        """Read the table from CPython's `PySetObject`, since it depends on the set's history."""
        filled, used, mask, address, _, finger = (ctypes.c_ssize_t * 6).from_address(
            id(keys) + object.__basicsize__
        )
        entries = (ctypes.c_ssize_t * (2 * mask + 2)).from_address(address)
        table, hashes = [], list[int]()
        for key, hashed in zip(entries[::2], entries[1::2], strict=True):
            table.append(_EMPTY if not key else _DELETED if hashed == -1 else len(hashes))
            hashes += [hashed] * (table[-1] >= 0)
        return {
            "_keys": list(keys),
            "_hashes": hashes,
            "_table": table,
            "_used": used,
            "_filled": filled,
            "_finger": finger,
            "_changes": 0,
        }

    @staticmethod
    def _accepts(keys: Any) -> bool:
        return _IS_ORDER_KNOWN

    @staticmethod
    def _from_fields(cls: Any, fields: dict[str, Any]) -> Any:
        return cls(fields["_keys"][entry] for entry in fields["_table"] if entry >= 0)

    @unchecked
    def _find(self, key: Any, hashed: int) -> int:
        """Return a key's slot, or if it is absent the bitwise complement of the slot for it."""
        reusable = -1
        for slot in _probes(hashed, len(self._table) - 1):
            entry = item_at(self._table, slot)
            if entry == _EMPTY:
                break
            if entry == _DELETED:
                reusable = slot
            elif item_at(self._hashes, entry) == hashed and is_or_equals(
                item_at(self._keys, entry), key
            ):
                return slot
        return ~(slot if reusable < 0 else reusable)

    @unchecked
    def _insert(self, key: Any, hashed: int) -> None:
        if (slot := ~self._find(key, hashed)) >= 0:
            is_new_slot = self._table[slot] == _EMPTY
            self._place(slot, key, hashed)
            if is_new_slot and self._filled * 5 >= (len(self._table) - 1) * 3:
                self._grow()

    @unchecked
    def _place(self, slot: int, key: Any, hashed: int) -> None:
        self._changes += 1
        self._used += 1
        self._filled += self._table[slot] == _EMPTY
        self._table[slot] = len(self._keys)
        self._keys.append(key)
        self._hashes.append(hashed)

    @unchecked
    def _insert_distinct(self, key: Any, hashed: int) -> None:
        """Insert a key that is known to be absent, into a table with no deleted slots."""
        for slot in _probes(hashed, len(self._table) - 1):
            if item_at(self._table, slot) == _EMPTY:
                self._place(slot, key, hashed)
                return

    @inline
    def _grow(self) -> None:
        self._resize(self._used * (2 if self._used > 50_000 else 4))

    def _resize(self, least: int) -> None:
        size = _MIN_SLOTS
        while size <= least:
            size *= 2
        keys, hashes, table = self._keys, self._hashes, self._table
        self._reset(size)
        for entry in table:
            if entry >= 0:
                self._insert_distinct(keys[entry], hashes[entry])

    def _reset(self, size: int) -> None:
        self._keys, self._hashes = new_sequence_like(self._keys, 0), new_integer_list(0)
        self._table = new_integer_list(size, _EMPTY)
        self._used, self._filled, self._changes = 0, 0, self._changes + 1

    def _reserve(self, count: int) -> None:
        if (self._filled + count) * 5 >= (len(self._table) - 1) * 3:
            self._resize((self._used + count) * 2)

    def _merge(self, other: Any) -> None:
        if other is self or not other:
            return
        self._reserve(len(other))
        is_empty = self._filled == 0
        is_copy = is_empty and len(self._table) == len(other._table) and other._filled == len(other)
        for slot, entry in enumerate(other._table):
            if entry < 0:
                continue
            key, hashed = other._keys[entry], other._hashes[entry]
            if is_copy:
                self._place(slot, key, hashed)
            elif is_empty:
                self._insert_distinct(key, hashed)
            else:
                self._insert(key, hashed)

    @inline
    def _update(self, items: Any) -> None:
        if isinstance(items, _SETS):
            self._merge(items)
            return
        if type(items) is dict:
            self._reserve(len(items))
        for key in items:
            self._insert(key, hash(key))

    @inline
    def _slot_of(self, key: Any) -> int:
        if isinstance(key, set):
            hand_back("it looks for a set in a set")
        return self._find(key, hash(key))

    def _discard(self, key: Any) -> bool:
        if (slot := self._slot_of(key)) >= 0:
            self._table[slot] = _DELETED
            self._used, self._changes = self._used - 1, self._changes + 1
        return slot >= 0

    @inline
    def _subtract(self: Any, items: Any) -> None:
        if items is self:
            self._reset(_MIN_SLOTS)
            return
        for key in items:
            self._discard(key)
        if self._filled - self._used > (len(self._table) - 1) // 4:
            self._grow()

    def _toggle(self: Any, other: Any) -> None:
        if other is self:
            self._reset(_MIN_SLOTS)
            return
        for key in other:
            if not self._discard(key):
                self._insert(key, hash(key))

    @inline
    def _copy(self) -> Any:
        result = _empty_set(type(self))
        result._merge(self)
        return result

    @inline
    def __len__(self) -> int:
        return self._used

    @inline
    def __iter__(self) -> Any:
        if not _IS_ORDER_KNOWN:
            refuse("the order of a set is not known for this version of Python")
        return self._iterate(self._changes)

    @unchecked
    def _iterate(self, changes: int) -> Iterator[Any]:
        slot = 0
        count_iterations(len(self._table))
        while self._changes == changes:
            if slot == len(self._table):
                return
            if (entry := item_at(self._table, slot)) >= 0:
                yield item_at(self._keys, entry)
            slot += 1
        hand_back("it changes a set while looping over it")

    def __contains__(self, key: Any) -> bool:
        return self._slot_of(key) >= 0

    def add(self, key: Any, /) -> None:
        self._insert(key, hash(key))

    def discard(self, key: Any, /) -> None:
        self._discard(key)

    def remove(self, key: Any, /) -> None:
        if not self._discard(key):
            raise KeyError

    def pop(self) -> Any:
        if not self._used:
            raise KeyError
        mask = len(self._table) - 1
        slot = self._finger & mask
        while self._table[slot] < 0:
            slot = (slot + 1) & mask
        key, self._table[slot] = self._keys[self._table[slot]], _DELETED
        self._used, self._finger, self._changes = self._used - 1, slot + 1, self._changes + 1
        return key

    def clear(self) -> None:
        self._reset(_MIN_SLOTS)

    @inline
    def copy(self) -> Any:
        return self if isinstance(self, frozenset) else self._copy()

    @inline
    def update(self, *others: Any) -> None:
        for items in others:
            self._update(items)

    @inline
    def union(self: Any, *others: Any) -> Any:
        result = self._copy()
        for items in others:
            if not (isinstance(items, _SETS) and items is self):
                result._update(items)
        return result

    @inline
    def intersection(self: Any, *others: Any) -> Any:
        result = self if others else self._copy()
        for other in others:
            result = result._intersection(other)
        return result

    @inline
    def _intersection(self: Any, other: Any) -> Any:
        result = _empty_set(type(self))
        if not isinstance(other, _SETS):
            for key in other:
                if key in self:
                    result._insert(key, hash(key))
                    if len(result) == len(self):
                        break
        elif other is self:
            result._merge(self)
        else:
            smaller, larger = (self, other) if len(other) > len(self) else (other, self)
            result._update(key for key in smaller if key in larger)
        return result

    @inline
    def difference(self: Any, other: Any, /) -> Any:
        if (isinstance(other, _SETS) or type(other) is dict) and len(self) >> 2 <= len(other):
            result = _empty_set(type(self))
            result._update(key for key in self if key not in other)
        else:
            result = self._copy()
            result._subtract(other)
        return result

    @inline
    def symmetric_difference(self: Any, other: Any, /) -> Any:
        result = _empty_set(type(self))
        result._update(other)
        result._toggle(self)
        return result

    @inline
    def difference_update(self, other: Any, /) -> None:
        self._subtract(other)

    @inline
    def intersection_update(self, other: Any, /) -> None:
        kept = self._intersection(other)
        self._keys, self._hashes, self._table = kept._keys, kept._hashes, kept._table
        self._used, self._filled, self._changes = kept._used, kept._filled, self._changes + 1

    @inline
    def symmetric_difference_update(self, other: Any, /) -> None:
        self._toggle(other if isinstance(other, _SETS) or type(other) is dict else set(other))

    @inline
    def issubset(self: Any, other: Any, /) -> bool:
        return bool(self <= (other if isinstance(other, _SETS) else set(other)))

    @inline
    def issuperset(self, other: Any, /) -> bool:
        return all(key in self for key in other)

    @inline
    def isdisjoint(self, other: Any, /) -> bool:
        return not any(key in self for key in other)

    @inline
    def __or__(self, other: Any) -> Any:
        return self.union(other) if isinstance(other, _SETS) else NotImplemented

    @inline
    def __and__(self, other: Any) -> Any:
        return self._intersection(other) if isinstance(other, _SETS) else NotImplemented

    @inline
    def __sub__(self, other: Any) -> Any:
        return self.difference(other) if isinstance(other, _SETS) else NotImplemented

    @inline
    def __xor__(self, other: Any) -> Any:
        return self.symmetric_difference(other) if isinstance(other, _SETS) else NotImplemented

    @inline
    def __ior__(self, other: Any) -> Any:
        if not isinstance(other, _SETS):
            return NotImplemented
        self._merge(other)
        return self

    @inline
    def __iand__(self, other: Any) -> Any:
        if not isinstance(other, _SETS):
            return NotImplemented
        self.intersection_update(other)
        return self

    @inline
    def __isub__(self, other: Any) -> Any:
        if not isinstance(other, _SETS):
            return NotImplemented
        self._subtract(other)
        return self

    @inline
    def __ixor__(self, other: Any) -> Any:
        if not isinstance(other, _SETS):
            return NotImplemented
        self._toggle(other)
        return self

    def __le__(self, other: Any) -> Any:
        if not isinstance(other, _SETS):
            return NotImplemented
        return len(self) <= len(other) and all(key in other for key in self)

    def __lt__(self, other: Any) -> Any:
        if not isinstance(other, _SETS):
            return NotImplemented
        return len(self) < len(other) and self <= other

    def __ge__(self, other: Any) -> Any:
        return other <= self if isinstance(other, _SETS) else NotImplemented

    def __gt__(self, other: Any) -> Any:
        return other < self if isinstance(other, _SETS) else NotImplemented

    def __eq__(self, other: Any) -> Any:
        if not isinstance(other, _SETS):
            return NotImplemented
        return len(self) == len(other) and self <= other

    def __ne__(self, other: Any) -> Any:
        return not self == other if isinstance(other, _SETS) else NotImplemented

    @unchecked
    def __hash__(self: Any) -> int:
        if type(self) is set:
            hand_back("it hashes a set")
        result = 0
        for entry in self._table:
            if entry >= 0:
                hashed = self._hashes[entry]
                result ^= (hashed ^ 89869747 ^ (hashed << 16)) * 3644798167
        result ^= (self._used + 1) * 1927868237
        result = (result ^ shift_right(result, 11) ^ shift_right(result, 25)) * 69069 + 907133923
        return 590923713 if result == -1 else int(result)


@form_of(set)
@inline
def make_set(items: Any = MISSING, /) -> Any:
    result = _empty_set(set)
    if items is not MISSING:
        result._update(items)
    return result


@form_of(frozenset)
@inline
def make_frozenset(items: Any = MISSING, /) -> Any:
    if isinstance(items, frozenset):
        return items
    result = _empty_set(frozenset)
    if items is not MISSING:
        result._update(items)
    return result
