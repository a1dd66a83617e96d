"""The built-ins that give iterators, and `itertools`.

A generator that is kept calls `iter` at once on each parameter that is annotated `Iterable`.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from stgp.compiler.forms import form_of, inline, unchecked
from stgp.compiler.kinds import EXHAUSTED, MISSING
from stgp.compiler.runtime.intrinsics import (
    hand_back,
    index,
    is_constant,
    is_struct,
    item_at,
    same,
    spend,
)

_INDEXED = (list, tuple, str, range, np.ndarray)
"""Looping over one of these is reading it at each index in turn, so it needs no iterator."""


@form_of(enumerate)
@inline
def numbered(iterable: Any, start: Any = 0) -> Any:
    return _numbered(iterable, index(start))


def _numbered(items: Iterable[Any], number: int) -> Iterator[Any]:
    for item in items:
        yield number, item
        number += 1


@form_of(reversed)
@inline
def backwards(items: Any, /) -> Any:
    if isinstance(items, list):
        return _list_backwards(items, len(items) - 1)
    if hasattr(type(items), "__reversed__"):
        return items.__reversed__()
    if not hasattr(type(items), "__getitem__"):
        hand_back("it reverses something that is not a sequence")
    return (items[at] for at in range(len(items) - 1, -1, -1))


@unchecked
def _list_backwards(items: Any, at: int) -> Iterator[Any]:
    spend(at + 1)
    while 0 <= at < len(items):
        yield item_at(items, at)
        at -= 1


@inline
def _cursor(items: Any) -> Any:
    return items if isinstance(items, _INDEXED) else iter(items)


@inline
def _take(cursor: Any, at: int) -> Any:
    if isinstance(cursor, _INDEXED):
        return cursor[at] if at < len(cursor) else EXHAUSTED
    return next(cursor, EXHAUSTED)


@inline
def _cursors(iterables: Any) -> Any:
    if not is_struct(iterables):
        return [_cursor(items) for items in iterables]
    return (_cursor(iterables[0]), *_cursors(iterables[1:])) if iterables else ()


def _rows(cursors: Any, at: int, row: Any) -> Iterator[Any]:
    """Yield the row at an index once, unless a cursor has ended. A tuple stays in registers."""
    if not cursors:
        yield row
    elif isinstance(cursor := cursors[0], _INDEXED):
        if at < len(cursor):
            yield from _rows(cursors[1:], at, (*row, cursor[at]))
    elif (item := next(cursor, EXHAUSTED)) is not EXHAUSTED:
        yield from _rows(cursors[1:], at, (*row, item))


@form_of(zip)
@inline
def zipped(*iterables: Any, strict: Any = False) -> Any:
    if not is_struct(iterables):
        return _zip_any_number(_cursors(iterables), strict)
    return _zip(iterables[0], _cursors(iterables[1:]), strict) if iterables else ().__iter__()


def _zip(first: Iterable[Any], cursors: Any, is_strict: Any) -> Iterator[Any]:
    at = 0
    for item in first:
        is_whole = False
        for row in _rows(cursors, at, (item,)):
            is_whole = True
            yield row
        if not is_whole:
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


@form_of(itertools.zip_longest)
def zip_longest(
    first: Iterable[Any], second: Iterable[Any], /, *, fillvalue: Any = None
) -> Iterator[Any]:
    first, second = iter(first), iter(second)
    while True:
        a, b = next(first, EXHAUSTED), next(second, EXHAUSTED)
        if a is EXHAUSTED and b is EXHAUSTED:
            return
        yield fillvalue if a is EXHAUSTED else a, fillvalue if b is EXHAUSTED else b


@form_of(map)
def mapped(function: Any, first: Iterable[Any], /, *others: Any) -> Iterator[Any]:
    if is_struct(others) and not others:
        for item in first:
            yield function(item)
    else:
        for row in zip(first, *others):  # noqa: B905
            yield function(*row)


@form_of(itertools.starmap)
def star_mapped(function: Any, rows: Iterable[Any], /) -> Iterator[Any]:
    for row in rows:
        yield function(*row)


@form_of(filter)
def filtered(predicate: Any, items: Iterable[Any], /) -> Iterator[Any]:
    for item in items:
        if item if predicate is None else predicate(item):
            yield item


@form_of(itertools.filterfalse)
def rejected(predicate: Any, items: Iterable[Any], /) -> Iterator[Any]:
    for item in items:
        if not (item if predicate is None else predicate(item)):
            yield item


@form_of(itertools.compress)
def compressed(data: Iterable[Any], selectors: Iterable[Any]) -> Iterator[Any]:
    for item, is_selected in zip(data, selectors):  # noqa: B905
        if is_selected:
            yield item


@form_of(itertools.takewhile)
def take_while(predicate: Any, items: Iterable[Any], /) -> Iterator[Any]:
    for item in items:
        if not predicate(item):
            return
        yield item


@form_of(itertools.dropwhile)
def drop_while(predicate: Any, items: Iterable[Any], /) -> Iterator[Any]:
    is_dropping = True
    for item in items:
        is_dropping = is_dropping and bool(predicate(item))
        if not is_dropping:
            yield item


@form_of(itertools.chain)
@inline
def chain(*iterables: Any) -> Any:
    return flattened(iterables)


@form_of(itertools.chain.from_iterable)
def flattened(iterables: Iterable[Any], /) -> Iterator[Any]:
    for items in iterables:
        yield from items


@form_of(itertools.count)
def counted(start: Any = 0, step: Any = 1) -> Iterator[Any]:
    if not (type(start) is int or type(start) is float):
        hand_back("it counts from something other than an `int` or a `float`")
    while True:
        yield start
        start = start + step


@form_of(itertools.cycle)
def cycled(items: Iterable[Any], /) -> Iterator[Any]:
    seen = []
    for item in items:
        seen.append(item)
        yield item
    while seen:
        yield from seen


@form_of(itertools.repeat)
def repeated(object: Any, times: Any = MISSING) -> Iterator[Any]:
    left = 1 if times is MISSING else index(times)
    while left > 0:
        yield object
        left -= times is not MISSING


@form_of(itertools.islice)
@inline
def sliced(items: Any, first: Any, stop: Any = MISSING, step: Any = None, /) -> Any:
    start, end = (None, first) if stop is MISSING else (first, stop)
    start, step = 0 if start is None else index(start), 1 if step is None else index(step)
    if start < 0 or step < 1 or (end is not None and index(end) < 0):
        raise ValueError
    return _sliced(items, start, -1 if end is None else index(end), step)


def _sliced(items: Iterable[Any], start: int, stop: int, step: int) -> Iterator[Any]:
    taken, end = 0, max(start, stop) if stop >= 0 else -1
    if end != 0:
        for item in items:
            if taken >= start and (taken - start) % step == 0:
                yield item
            taken += 1
            if taken == end:
                return


@form_of(itertools.accumulate)
def accumulated(iterable: Iterable[Any], func: Any = None, *, initial: Any = None) -> Iterator[Any]:
    result = MISSING if initial is None else initial
    if result is not MISSING:
        yield result
    for item in iterable:
        result = (
            item if result is MISSING else result + item if func is None else func(result, item)
        )
        yield result


@form_of(itertools.pairwise)
def pairs(items: Iterable[Any], /) -> Iterator[Any]:
    previous = MISSING
    for item in items:
        if previous is not MISSING:
            yield previous, item
        previous = item


@form_of(itertools.groupby)
def grouped(iterable: Iterable[Any], key: Any = None) -> Iterator[Any]:
    """As in CPython, the groups read from one iterator, and each ends when the next is given."""
    items, number = iter(iterable), 0
    item: Any = MISSING
    item_key: Any = MISSING

    def advance() -> bool:
        nonlocal item, item_key
        if (following := next(items, EXHAUSTED)) is EXHAUSTED:
            return False
        item, item_key = following, following if key is None else key(following)
        return True

    def group(own_key: Any, own_number: int) -> Iterator[Any]:
        nonlocal item, item_key
        while number == own_number and (item is not MISSING or advance()):
            taken, taken_key = item, item_key
            if taken is MISSING or taken_key is MISSING or not same(own_key, taken_key):
                return
            item = item_key = MISSING
            yield taken

    last_key: Any = MISSING
    while True:
        found = item_key
        if found is not MISSING and (last_key is MISSING or not same(last_key, found)):
            last_key = found
            yield found, iter(group(found, number))
            number += 1
        elif not advance():
            return


@form_of(itertools.product)
@inline
def cartesian_product(*iterables: Any, repeat: Any = 1) -> Any:
    if is_struct(iterables) and is_constant(repeat) and 1 <= repeat <= 2:
        pools = _pools(iterables)
        return _nested_loops(pools if repeat == 1 else (*pools, *pools), ())
    if repeat < 0:
        raise ValueError
    return _odometer([list(items) for items in iterables] * repeat)


@inline
def _pools(iterables: Any) -> Any:
    if not iterables:
        return ()
    first = iterables[0]
    return (
        first if isinstance(first, tuple | str | range) else list(first),
        *_pools(iterables[1:]),
    )


def _nested_loops(pools: Any, row: Any) -> Iterator[Any]:
    if not pools:
        yield row
    else:
        for item in pools[0]:
            yield from _nested_loops(pools[1:], (*row, item))


def _odometer(pools: Any) -> Iterator[Any]:
    positions, wheel = [0] * len(pools), 0
    while wheel >= 0 and all(pools):
        yield tuple([pools[at][positions[at]] for at in range(len(pools))])
        wheel = len(pools) - 1
        while wheel >= 0 and positions[wheel] + 1 == len(pools[wheel]):
            positions[wheel] = 0
            wheel -= 1
        if wheel >= 0:
            positions[wheel] += 1


@inline
def _picked(pool: Any, positions: Any, count: Any) -> Any:
    if is_constant(count) and count == 2:
        return pool[positions[0]], pool[positions[1]]
    return tuple([pool[at] for at in positions])


@form_of(itertools.combinations)
@inline
def combinations(iterable: Any, r: Any) -> Any:
    if index(r) < 0:
        raise ValueError
    return _combinations(list(iterable), index(r))


def _combinations(pool: Any, count: int) -> Iterator[Any]:
    positions, spare = list(range(min(count, len(pool)))), len(pool) - count
    while spare >= 0:
        yield _picked(pool, positions, count)
        at = count - 1
        while at >= 0 and positions[at] == at + spare:
            at -= 1
        if at < 0:
            return
        positions[at] += 1
        for later in range(at + 1, count):
            positions[later] = positions[later - 1] + 1


@form_of(itertools.combinations_with_replacement)
@inline
def multisets(iterable: Any, r: Any) -> Any:
    """Each is a combination from a longer range, less each position's own index."""
    pool = list(iterable)
    places = combinations(range(len(pool) + index(r) - 1), r)
    return (tuple([pool[place - at] for at, place in enumerate(row)]) for row in places)


@form_of(itertools.permutations)
@inline
def permutations(iterable: Any, r: Any = None) -> Any:
    pool = list(iterable)
    count = len(pool) if r is None else index(r)
    if count < 0:
        raise ValueError
    return _permutations(pool, count)


def _permutations(pool: Any, count: int) -> Iterator[Any]:
    """Lists of distinct positions, in lexicographic order."""
    positions: list[int] = []
    candidate = 0
    while count <= len(pool):
        if len(positions) == count:
            yield _picked(pool, positions, count)
        elif candidate < len(pool):
            if candidate not in positions:
                positions.append(candidate)
                candidate = -1
            candidate += 1
            continue
        if not positions:
            return
        candidate = positions.pop() + 1
