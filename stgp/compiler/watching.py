"""Detects changes to the globals, class members and containers that were compiled into code."""

import functools
import math
import operator
import types
from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar

from stgp.compiler.source import outer_value

T = TypeVar("T")

_ABSENT = object()
_COMPARED_BY_VALUE = (int, str, types.BuiltinMethodType)
"""Assigning an equal number or string changes nothing, and each read makes a new bound method."""


class Watchlist:
    """The values that a unit read from Python while compiling, and how to read them again."""

    def __init__(self) -> None:
        self._values: dict[Hashable, tuple[Callable[[], object], object]] = {}
        self._contents: list[tuple[Callable[[], Iterable[object]], list[object]]] = []
        self._item_count = 0
        self._shortcut: tuple[list[Callable[[], object]], list[object]] | None = None
        """A fast check: readers written in C, and their results when nothing had changed."""

    def read(self, key: Hashable, fetch: Callable[[], T]) -> T:
        """Return `fetch()`, and watch that it keeps returning the same object."""
        value = fetch()
        self._values.setdefault(key, (fetch, value))
        self._shortcut = None
        return value

    def watch_contents(self, fetch: Callable[[], Iterable[object]]) -> None:
        """Watch that `fetch()` keeps yielding the same objects, such as the items of a list."""
        self._contents.append((fetch, items := list(fetch())))
        self._item_count += len(items)

    def has_changed(self, max_items: float = math.inf) -> bool:
        """Whether anything has changed. Contents that come to more than `max_items` are skipped."""
        contents = self._contents if self._item_count <= max_items else []
        try:
            if not self._has_same_values():
                return True
            return bool(contents) and not all(
                _are_same(list(fetch()), then) for fetch, then in contents
            )
        except (LookupError, AttributeError, ValueError):  # It was deleted.
            return True

    def _has_same_values(self) -> bool:
        if shortcut := self._shortcut:
            reads, values = shortcut
            if all(map(operator.is_, map(operator.call, reads), values)):
                return True
        if not all(_is_same(fetch(), then) for fetch, then in self._values.values()):
            return False
        reads = [read for fetch, _ in self._values.values() for read in _direct_reads(fetch)]
        self._shortcut = reads, [read() for read in reads]
        return True


def _direct_reads(fetch: Callable[[], object]) -> list[Callable[[], object]]:
    """Return fast readers of every place that decides the result of `fetch`."""
    if not (isinstance(fetch, functools.partial) and fetch.func is outer_value):
        return [fetch]
    function, name = fetch.args
    if name in (free := function.__code__.co_freevars):
        return [functools.partial(getattr, function.__closure__[free.index(name)], "cell_contents")]
    scopes = [function.__globals__] + [function.__builtins__] * (name not in function.__globals__)
    return [functools.partial(scope.get, name, _ABSENT) for scope in scopes]


def _is_same(now: object, then: object) -> bool:
    return now is then or (type(now) is type(then) in _COMPARED_BY_VALUE and now == then)


def _are_same(now: list[object], then: list[object]) -> bool:
    return len(now) == len(then) and (
        all(map(operator.is_, now, then)) or all(map(_is_same, now, then))
    )
