"""The views `keys()`, `values()` and `items()`, each a struct whose only field is its dict."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from stgp.compiler.forms import inline, intrinsic, stands_for
from stgp.compiler.kinds import MISSING
from stgp.compiler.memory import read_field
from stgp.compiler.runtime.dicts import CHANGED_IN_LOOP, ITEMS_VIEW, KEYS_VIEW, VALUES_VIEW
from stgp.compiler.runtime.intrinsics import hand_back, is_or_equals, item_at, refuse


@inline
def _is_set_view(value: Any) -> bool:
    return isinstance(value, (KEYS_VIEW, ITEMS_VIEW))


@stands_for(KEYS_VIEW, VALUES_VIEW, ITEMS_VIEW)
class View:
    _mapping: Any = property(intrinsic(lambda code, _new_view: read_field(code, _new_view, 0)))

    @inline
    def _item_at_entry(self, entry: int) -> Any:
        if type(self) is KEYS_VIEW:
            return item_at(self._mapping._keys, entry)
        value = item_at(self._mapping._values, entry)
        return value if type(self) is VALUES_VIEW else (item_at(self._mapping._keys, entry), value)

    @inline
    def __len__(self) -> int:
        return len(self._mapping)

    @inline
    def __iter__(self) -> Any:
        return self._iterate(self._mapping._entries(), self._mapping._changes)

    @inline
    def __reversed__(self) -> Any:
        return self._iterate(self._mapping._entries_backwards(), self._mapping._changes)

    def _iterate(self, entries: Any, changes: int) -> Iterator[Any]:
        if self._mapping._changes != changes:
            hand_back(CHANGED_IN_LOOP)
        for entry in entries:
            yield self._item_at_entry(entry)

    def __contains__(self, item: Any) -> bool:
        if type(self) is KEYS_VIEW:
            return item in self._mapping
        if not isinstance(item, tuple) or len(item) != 2:
            return False
        value = self._mapping.get(item[0], MISSING)
        return value is not MISSING and is_or_equals(value, item[1])

    @inline
    def _as_set(self) -> Any:
        if type(self) is not KEYS_VIEW:
            refuse("of a dict's views, only the keys compile as a set")
        return set(self._mapping)

    @inline
    def __or__(self, other: Any) -> Any:
        result = self._as_set()
        result.update(other)
        return result

    @inline
    def __sub__(self, other: Any) -> Any:
        result = self._as_set()
        result.difference_update(other)
        return result

    @inline
    def __rsub__(self, other: Any) -> Any:
        result = set(other)
        result.difference_update(self)
        return result

    def __and__(self: Any, other: Any) -> Any:
        """Loop over the same operand as CPython does, since that decides the result's order."""
        if type(other) is set and len(self) <= len(other):
            return other.intersection(self)
        if _is_set_view(other) and len(other) > len(self):
            return {key for key in self if key in other}
        return {key for key in other if key in self}

    __rand__ = __and__

    def __eq__(self: Any, other: Any) -> Any:
        if type(self) is VALUES_VIEW:
            hand_back("it compares the `values()` of a dict")
        if not (_is_set_view(other) or isinstance(other, set | frozenset)):
            return NotImplemented
        return len(self) == len(other) and all(item in other for item in self)

    def __ne__(self: Any, other: Any) -> Any:
        return not self == other
