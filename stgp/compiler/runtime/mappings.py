"""`defaultdict`, `OrderedDict` and `Counter`, which have the fields of a dict."""

from __future__ import annotations

import collections
import operator
from collections.abc import Iterator
from typing import Any

from stgp.compiler.context import WRITES_GLOBAL
from stgp.compiler.forms import form_of, inline, stands_for
from stgp.compiler.kinds import MISSING
from stgp.compiler.runtime.dicts import Dict, dict_from, empty_dict, keyword_pairs
from stgp.compiler.runtime.intrinsics import hand_back, is_global


@form_of(collections.defaultdict)
@inline
def make_defaultdict(factory: Any = None, items: Any = MISSING, /, **named: Any) -> Any:
    if factory is not None and not callable(factory):
        raise TypeError
    return dict_from(collections.defaultdict, factory, items, **named)


@stands_for(collections.defaultdict)
class DefaultDict(Dict):
    def __missing__(self, key: Any) -> Any:
        if (factory := self._factory) is None:
            raise KeyError
        if is_global(self):  # Not refused, so that reading a global's existing keys compiles.
            hand_back(WRITES_GLOBAL)
        self[key] = value = factory()
        return value

    copy = Dict.copy


@form_of(collections.OrderedDict)
@inline
def make_ordered_dict(items: Any = MISSING, /, **named: Any) -> Any:
    return dict_from(collections.OrderedDict, None, items, **named)


@stands_for(collections.OrderedDict)
class OrderedDict(Dict):
    def popitem(self, last: Any = True) -> Any:
        return self._pop_entry(bool(last))

    def move_to_end(self, key: Any, last: Any = True) -> None:
        if (entry := self._find(key, hash(key))) < 0:
            raise KeyError
        self._remove(entry)
        key, value = self._keys[entry], self._values[entry]
        if last:
            self[key] = value
        else:
            others = list(self.items())
            self.clear()
            self[key] = value
            self.update(others)

    def __eq__(self: Any, other: Any) -> Any:
        if isinstance(other, collections.OrderedDict) and list(self) != list(other):
            return False
        return dict.__eq__(self, other)

    # `OrderedDict` overrides these in C, so `find_member` would not reach those of `dict`.
    __iter__, __reversed__, __ne__ = Dict.__iter__, Dict.__reversed__, Dict.__ne__
    __setitem__, __delitem__ = Dict.__setitem__, Dict.__delitem__
    keys, values, items, copy, clear = Dict.keys, Dict.values, Dict.items, Dict.copy, Dict.clear
    pop, setdefault, update = Dict.pop, Dict.setdefault, Dict.update


@form_of(collections.Counter)
@inline
def make_counter(items: Any = None, /, **named: Any) -> Any:
    return dict_from(collections.Counter, None, items, **named)


@stands_for(collections.Counter)
class Counter(Dict):
    @inline
    def __missing__(self, key: Any) -> int:
        return 0

    def __delitem__(self, key: Any) -> None:
        self.pop(key, None)

    @inline
    def update(self, other: Any = None, /, **named: Any) -> None:
        if isinstance(other, dict):
            was_empty = not self
            for key, count in other.items():
                self[key] = count if was_empty else count + self.get(key, 0)
        elif other is not None:
            for key in other:
                self[key] = self.get(key, 0) + 1
        if keyword_pairs(named):
            self.update(dict(**named))

    @inline
    def subtract(self, other: Any, /) -> None:
        if isinstance(other, dict):
            for key, count in other.items():
                self[key] = self.get(key, 0) - count
        else:
            for key in other:
                self[key] = self.get(key, 0) - 1

    def total(self) -> Any:
        return sum(self.values())

    def most_common(self, n: Any = None) -> Any:
        ranked = sorted(self.items(), key=lambda item: item[1], reverse=True)
        return ranked if n is None else ranked[: max(operator.index(n), 0)]

    def elements(self) -> Iterator[Any]:
        for key, count in self.items():
            for _ in range(count):
                yield key

    def __eq__(self: Any, other: Any) -> Any:
        """A missing key counts as zero."""
        if not isinstance(other, collections.Counter):
            return NotImplemented
        return all(self[key] == other[key] for counts in (self, other) for key in counts)

    def __ne__(self: Any, other: Any) -> Any:
        return not self == other if isinstance(other, collections.Counter) else NotImplemented

    def __add__(self, other: Any) -> Any:
        return _combined(self, other, operator.add, lambda count: count)

    def __sub__(self, other: Any) -> Any:
        return _combined(self, other, operator.sub, lambda count: 0 - count)

    def __or__(self, other: Any) -> Any:
        return _combined(self, other, lambda a, b: b if a < b else a, lambda count: count)

    def __and__(self, other: Any) -> Any:
        return _combined(self, other, lambda a, b: a if a < b else b, lambda count: 0)

    def __iadd__(self, other: Any) -> Any:
        for key, count in other.items():
            self[key] += count
        return self._keep_positive()

    def __isub__(self, other: Any) -> Any:
        for key, count in other.items():
            self[key] -= count
        return self._keep_positive()

    def _keep_positive(self) -> Any:
        for key in [key for key, count in self.items() if not count > 0]:
            del self[key]
        return self

    copy = Dict.copy


@inline
def _combined(first: Any, second: Any, of_both: Any, of_second: Any) -> Any:
    """Combine two counters, keeping only positive counts.

    `of_both` computes the count of a key in `first`, and `of_second` that of any other key.
    """
    if not isinstance(second, collections.Counter):
        return NotImplemented
    result = empty_dict(collections.Counter)
    for key, count in first.items():
        if (combined := of_both(count, second[key])) > 0:
            result[key] = combined
    for key, count in second.items():
        if key not in first and (combined := of_second(count)) > 0:
            result[key] = combined
    return result
