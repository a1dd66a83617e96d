"""The built-ins that return iterators: `enumerate`, `reversed`, `zip`, `map` and `filter`.

The annotation `Iterable` has an effect here. If a generator is not inlined, the compiler calls
`iter` on each such parameter when the generator is created, as the built-ins do.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from stgp.compiler.forms import form_of, inline, unchecked
from stgp.compiler.kinds import EXHAUSTED
from stgp.compiler.runtime.intrinsics import count_iterations, hand_back, index, is_struct, item_at

_INDEXED = (list, tuple, str, range, np.ndarray)
"""The classes that can be looped over by index, with no iterator."""


@form_of(enumerate)
@inline
def builtin_enumerate(iterable: Any, start: Any = 0) -> Any:
    return _enumerate(iterable, index(start))


def _enumerate(items: Iterable[Any], number: int) -> Iterator[Any]:
    for item in items:
        yield number, item
        number += 1


@form_of(reversed)
@inline
def builtin_reversed(items: Any, /) -> Any:
    if isinstance(items, list):
        return _list_backwards(items, len(items) - 1)
    if hasattr(type(items), "__reversed__"):
        return items.__reversed__()
    if not hasattr(type(items), "__getitem__"):
        hand_back("it reverses something that is not a sequence")
    return (items[at] for at in range(len(items) - 1, -1, -1))


@unchecked
def _list_backwards(items: Any, at: int) -> Iterator[Any]:
    count_iterations(at + 1)
    while 0 <= at < len(items):
        yield item_at(items, at)
        at -= 1


@inline
def _cursor(items: Any) -> Any:
    """Return a *cursor* for `zip`: a sequence that can be indexed, or else an iterator."""
    return items if isinstance(items, _INDEXED) else iter(items)


@inline
def _take(cursor: Any, at: int) -> Any:
    """Return a cursor's item for the row `at`, or `EXHAUSTED`."""
    if isinstance(cursor, _INDEXED):
        return cursor[at] if at < len(cursor) else EXHAUSTED
    return next(cursor, EXHAUSTED)


@inline
def _cursors(iterables: Any) -> Any:
    if not is_struct(iterables):
        return [_cursor(items) for items in iterables]
    return (_cursor(iterables[0]), *_cursors(iterables[1:])) if iterables else ()


def _rows(cursors: Any, at: int, row: Any) -> Iterator[Any]:
    """Yield `row` extended with each cursor's next item, or nothing if a cursor has ended.

    It is a recursive generator so that, once inlined, the tuple stays in registers.
    """
    if not cursors:
        yield row
    elif isinstance(cursor := cursors[0], _INDEXED):
        if at < len(cursor):
            yield from _rows(cursors[1:], at, (*row, cursor[at]))
    elif (item := next(cursor, EXHAUSTED)) is not EXHAUSTED:
        yield from _rows(cursors[1:], at, (*row, item))


@form_of(zip)
@inline
def builtin_zip(*iterables: Any, strict: Any = False) -> Any:
    if not is_struct(iterables):
        return _zip_any_number(_cursors(iterables), strict)
    return _zip(iterables[0], _cursors(iterables[1:]), strict) if iterables else ().__iter__()


def _zip(first: Iterable[Any], cursors: Any, is_strict: Any) -> Iterator[Any]:
    at = 0
    for item in first:
        is_complete = False
        for row in _rows(cursors, at, (item,)):
            is_complete = True
            yield row
        if not is_complete:
            if is_strict:
                raise ValueError
            return
        at += 1
    if is_strict:
        _require_ended(cursors, at)


def _require_ended(cursors: Any, at: int) -> None:
    for cursor in cursors:
        if _take(cursor, at) is not EXHAUSTED:
            raise ValueError


def _zip_any_number(cursors: Any, is_strict: Any) -> Iterator[Any]:
    at = 0
    while cursors:
        row: list[Any] = []
        for cursor in cursors:
            if (item := _take(cursor, at)) is EXHAUSTED:
                if is_strict:
                    if row:
                        raise ValueError
                    _require_ended(cursors[1:], at)
                return
            row.append(item)
        yield tuple(row)
        at += 1


@form_of(map)
def builtin_map(function: Any, first: Iterable[Any], /, *others: Any) -> Iterator[Any]:
    if is_struct(others) and not others:
        for item in first:
            yield function(item)
    else:
        for row in zip(first, *others):  # noqa: B905
            yield function(*row)


@form_of(filter)
def builtin_filter(predicate: Any, items: Iterable[Any], /) -> Iterator[Any]:
    for item in items:
        if item if predicate is None else predicate(item):
            yield item
