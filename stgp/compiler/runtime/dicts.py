"""`dict`: lists of entries in insertion order, and a hash table of their indexes.

The table uses linear probing. Its layout is not CPython's, since it does not affect the order.
"""

from __future__ import annotations

import collections
from collections.abc import Callable, Iterator
from typing import Any

from stgp.compiler.code import Code
from stgp.compiler.expressions import keywords_of
from stgp.compiler.forms import form_of, inline, intrinsic, stands_for, unchecked
from stgp.compiler.kinds import MISSING, Family
from stgp.compiler.memory import lift, new_tuple
from stgp.compiler.runtime.intrinsics import (
    before_mutation,
    count_iterations,
    hand_back,
    is_or_equals,
    item_at,
    new,
    new_integer_list,
    new_sequence_like,
    resize,
    set_item_at,
)
from stgp.compiler.values import Unboxed, Value

_EMPTY = -1
"""Marks a free slot in the table, and a deleted entry among the hashes. No hash is -1."""
_HASH_MULTIPLIER = 0x1E3779B97F4A7C15
_MIN_SLOTS = 8
CHANGED_IN_LOOP = "it adds to or removes from a dict while looping over it"

KEYS_VIEW: type = type({}.keys())
VALUES_VIEW: type = type({}.values())
ITEMS_VIEW: type = type({}.items())


@inline
@unchecked
def _first_slot(hashed: int, mask: int) -> int:
    return (hashed * _HASH_MULTIPLIER >> 32) & mask


@unchecked
def _slots_for(count: int) -> int:
    """Return a table size that `count` entries fill at most half. This also runs in Python."""
    size = _MIN_SLOTS
    while size < 2 * count:
        size *= 2
    return size


@unchecked
def _fill_table(table: list[int], hashes: list[int]) -> list[int]:
    """Insert every entry's index into an empty table. This also runs in Python."""
    mask = len(table) - 1
    for entry in range(len(hashes)):
        slot = _first_slot(hashes[entry], mask)
        while table[slot] != _EMPTY:
            slot = (slot + 1) & mask
        table[slot] = entry
    return table


@inline
def empty_dict(cls: Any, factory: Any = None) -> Any:
    return new(
        cls,
        _keys=[],
        _values=[],
        _hashes=new_integer_list(0),
        _table=new_integer_list(0),
        _size=0,
        _first=0,
        _changes=0,
        _factory=factory,
    )


@intrinsic
def keyword_pairs(code: Code, named: Value) -> Value:
    """Return the items of a `**` parameter, as a tuple of pairs."""
    items = keywords_of(code, named).items()
    return new_tuple([new_tuple([lift(code, name), value]) for name, value in items])


@stands_for(dict)
class Dict:
    _keys: list[Any]
    _values: list[Any]
    _hashes: list[int]
    _table: list[int]
    _size: int
    _first: int
    """No entry before this one is live."""
    _changes: int
    """Counts insertions and deletions, so that a loop notices them."""
    _factory: Any

    @staticmethod
    def _to_fields(mapping: Any) -> dict[str, object]:
        hashes = list(map(hash, mapping))
        return {
            "_keys": list(mapping),
            "_values": list(mapping.values()),
            "_hashes": hashes,
            "_table": _fill_table([_EMPTY] * _slots_for(len(hashes)), hashes),
            "_size": len(hashes),
            "_first": 0,
            "_changes": 0,
            "_factory": getattr(mapping, "default_factory", None),
        }

    @staticmethod
    def _blank(cls: Any, read: Callable[[str], Any]) -> Any:
        return cls(read("_factory")) if cls is collections.defaultdict else cls()

    @staticmethod
    def _refill(result: Any, fields: dict[str, Any]) -> None:
        for key, value, hashed in zip(
            fields["_keys"], fields["_values"], fields["_hashes"], strict=True
        ):
            if hashed != _EMPTY:
                result[key] = value

    @unchecked
    def _find(self, key: Any, hashed: int) -> int:
        """Return the index of a key's entry, or -1."""
        table = self._table
        if not table:
            return -1
        slot = _first_slot(hashed, len(table) - 1)
        while (entry := item_at(table, slot)) != _EMPTY:
            if item_at(self._hashes, entry) == hashed and is_or_equals(
                item_at(self._keys, entry), key
            ):
                break
            slot = (slot + 1) & (len(table) - 1)
        return int(entry)

    @unchecked
    def _add(self, key: Any, hashed: int, value: Any) -> None:
        """Add a key that is absent."""
        self._changes += 1
        if 2 * len(self._hashes) >= len(self._table):
            self._rebuild()
        table = self._table
        slot = _first_slot(hashed, len(table) - 1)
        while item_at(table, slot) != _EMPTY:
            slot = (slot + 1) & (len(table) - 1)
        table[slot] = len(self._hashes)
        self._keys.append(key)
        self._values.append(value)
        self._hashes.append(hashed)
        self._size += 1

    @unchecked
    def _rebuild(self) -> None:
        """Drop the deleted entries, and make a table with room for twice the live ones."""
        keys, values, hashes, kept = self._keys, self._values, self._hashes, 0
        for entry in range(len(hashes)):
            if hashes[entry] != _EMPTY:
                keys[kept], values[kept], hashes[kept] = keys[entry], values[entry], hashes[entry]
                kept += 1
        resize(keys, kept)
        resize(values, kept)
        resize(hashes, kept)
        self._table, self._first = new_integer_list(_slots_for(2 * kept), _EMPTY), 0
        _fill_table(self._table, hashes)

    @unchecked
    def _remove(self, entry: int) -> None:
        self._changes += 1
        self._size -= 1
        self._hashes[entry] = _EMPTY
        while self._first < len(self._hashes) and self._hashes[self._first] == _EMPTY:
            self._first += 1

    @unchecked
    def _entries(self) -> Iterator[int]:
        entry, changes = self._first, self._changes
        count_iterations(self._size)
        while entry < len(self._hashes):
            if item_at(self._hashes, entry) != _EMPTY:
                yield entry
                if self._changes != changes:
                    hand_back(CHANGED_IN_LOOP)
            entry += 1

    def _entries_backwards(self) -> Iterator[int]:
        changes = self._changes
        for entry in range(len(self._hashes) - 1, self._first - 1, -1):
            if self._hashes[entry] != _EMPTY:
                yield entry
                if self._changes != changes:
                    hand_back(CHANGED_IN_LOOP)

    def _pop_entry(self, is_last: bool) -> Any:
        if not self._size:
            raise KeyError
        if not is_last:
            self._remove(entry := self._first)
            return self._keys[entry], self._values[entry]
        if self._hashes[-1] == _EMPTY:
            self._rebuild()
        # The newest entry is in no other key's probe sequence, so its slot can simply be freed.
        mask = len(self._table) - 1
        slot = _first_slot(self._hashes.pop(), mask)
        while self._table[slot] != len(self._hashes):
            slot = (slot + 1) & mask
        self._table[slot] = _EMPTY
        self._size, self._changes = self._size - 1, self._changes + 1
        return self._keys.pop(), self._values.pop()

    @inline
    def __len__(self) -> int:
        return self._size

    @inline
    def __iter__(self) -> Any:
        return self.keys().__iter__()

    @inline
    def __reversed__(self) -> Any:
        return self.keys().__reversed__()

    def __contains__(self, key: Any) -> bool:
        return self._find(key, hash(key)) >= 0

    def __getitem__(self: Any, key: Any) -> Any:
        if (entry := self._find(key, hash(key))) >= 0:
            return item_at(self._values, entry)
        if hasattr(type(self), "__missing__"):
            return self.__missing__(key)
        raise KeyError

    def get(self, key: Any, default: Any = None, /) -> Any:
        entry = self._find(key, hash(key))
        return item_at(self._values, entry) if entry >= 0 else default

    def __setitem__(self, key: Any, value: Any) -> None:
        if (entry := self._find(key, hashed := hash(key))) < 0:
            self._add(key, hashed, value)
        else:
            before_mutation(self._values)
            set_item_at(self._values, entry, value)

    def setdefault(self, key: Any, default: Any = None, /) -> Any:
        if (entry := self._find(key, hashed := hash(key))) >= 0:
            return self._values[entry]
        self._add(key, hashed, default)
        return default

    def __delitem__(self, key: Any) -> None:
        self.pop(key)

    def pop(self, key: Any, default: Any = MISSING, /) -> Any:
        if (entry := self._find(key, hash(key))) >= 0:
            self._remove(entry)
            return self._values[entry]
        if default is MISSING:
            raise KeyError
        return default

    def popitem(self) -> Any:
        return self._pop_entry(True)

    def clear(self) -> None:
        self._keys, self._values = (
            new_sequence_like(self._keys, 0),
            new_sequence_like(self._values, 0),
        )
        self._hashes, self._table = new_integer_list(0), new_integer_list(0)
        self._size, self._first, self._changes = 0, 0, self._changes + 1

    @inline
    def update(self: Any, other: Any = MISSING, /, **named: Any) -> None:
        # An `OrderedDict` calls a subclass's `__getitem__`, and other dicts bypass it.
        if type(other) is dict or (
            isinstance(other, dict) and not isinstance(self, collections.OrderedDict)
        ):
            for key, value in other.items():
                self[key] = value
        elif hasattr(type(other), "keys"):
            for key in other.keys():  # noqa: SIM118
                self[key] = other[key]
        elif other is not MISSING:
            for key, value in other:
                self[key] = value
        if keyword_pairs(named):
            for key, value in keyword_pairs(named):
                self[key] = value

    @inline
    def copy(self) -> Any:
        return new(
            type(self),
            _keys=self._keys.copy(),
            _values=self._values.copy(),
            _hashes=self._hashes.copy(),
            _table=self._table.copy(),
            _size=self._size,
            _first=self._first,
            _changes=0,
            _factory=self._factory,
        )

    @classmethod
    @inline
    def fromkeys(cls: Any, keys: Any, value: Any = None, /) -> Any:
        result = cls()
        for key in keys:
            result[key] = value
        return result

    @inline
    def __or__(self: Any, other: Any) -> Any:
        if not isinstance(other, dict):
            return NotImplemented
        result = self.copy()
        result.update(other)
        return result

    @inline
    def __ior__(self, other: Any) -> Any:
        self.update(other)
        return self

    def __eq__(self, other: Any) -> Any:
        if not isinstance(other, dict):
            return NotImplemented
        if len(self) != len(other):
            return False
        for key, value in self.items():
            if (theirs := other.get(key, MISSING)) is MISSING or not is_or_equals(value, theirs):
                return False
        return True

    def __ne__(self, other: Any) -> Any:
        return not self == other if isinstance(other, dict) else NotImplemented

    @inline
    def keys(self) -> Any:
        return _new_view(KEYS_VIEW, self)

    @inline
    def values(self) -> Any:
        return _new_view(VALUES_VIEW, self)

    @inline
    def items(self) -> Any:
        return _new_view(ITEMS_VIEW, self)


@intrinsic
def _new_view(code: Code, cls: Value, mapping: Value) -> Value:
    """Return a view of a dict; see `dict_views`."""
    return Unboxed(Family(cls.known, "struct", 1), (mapping,))


@form_of(dict)
@inline
def make_dict(items: Any = MISSING, /, **named: Any) -> Any:
    return dict_from(dict, None, items, **named)


@inline
def dict_from(cls: Any, factory: Any, items: Any, /, **named: Any) -> Any:
    """Return a new dict of some class, filled by that class's `update`."""
    result = empty_dict(cls, factory)
    result.update(items, **named)
    return result
