"""The `itertools` module. As in `iterators`, the annotation `Iterable` has an effect."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator
from typing import Any

from stgp.compiler.forms import form_of, inline
from stgp.compiler.kinds import EXHAUSTED, MISSING
from stgp.compiler.runtime.intrinsics import hand_back, index, is_constant, is_or_equals, is_struct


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


@form_of(itertools.starmap)
def starmap(function: Any, rows: Iterable[Any], /) -> Iterator[Any]:
    for row in rows:
        yield function(*row)


@form_of(itertools.filterfalse)
def filterfalse(predicate: Any, items: Iterable[Any], /) -> Iterator[Any]:
    for item in items:
        if not (item if predicate is None else predicate(item)):
            yield item


@form_of(itertools.compress)
def compress(data: Iterable[Any], selectors: Iterable[Any]) -> Iterator[Any]:
    for item, is_selected in zip(data, selectors):  # noqa: B905
        if is_selected:
            yield item


@form_of(itertools.takewhile)
def takewhile(predicate: Any, items: Iterable[Any], /) -> Iterator[Any]:
    for item in items:
        if not predicate(item):
            return
        yield item


@form_of(itertools.dropwhile)
def dropwhile(predicate: Any, items: Iterable[Any], /) -> Iterator[Any]:
    is_dropping = True
    for item in items:
        is_dropping = is_dropping and bool(predicate(item))
        if not is_dropping:
            yield item


@form_of(itertools.chain)
@inline
def chain(*iterables: Any) -> Any:
    return chain_from_iterable(iterables)


@form_of(itertools.chain.from_iterable)
def chain_from_iterable(iterables: Iterable[Any], /) -> Iterator[Any]:
    for items in iterables:
        yield from items


@form_of(itertools.count)
def count_from(start: Any = 0, step: Any = 1) -> Iterator[Any]:
    if not (type(start) is int or type(start) is float):
        hand_back("it counts from something other than an `int` or a `float`")
    while True:
        yield start
        start = start + step


@form_of(itertools.cycle)
def cycle(items: Iterable[Any], /) -> Iterator[Any]:
    seen = []
    for item in items:
        seen.append(item)
        yield item
    while seen:
        yield from seen


@form_of(itertools.repeat)
def repeat_item(object: Any, times: Any = MISSING) -> Iterator[Any]:
    left = 1 if times is MISSING else index(times)
    while left > 0:
        yield object
        left -= times is not MISSING


@form_of(itertools.islice)
@inline
def islice(items: Any, first: Any, stop: Any = MISSING, step: Any = None, /) -> Any:
    start, end = (None, first) if stop is MISSING else (first, stop)
    start, step = 0 if start is None else index(start), 1 if step is None else index(step)
    if start < 0 or step < 1 or (end is not None and index(end) < 0):
        raise ValueError
    return _islice(items, start, -1 if end is None else index(end), step)


def _islice(items: Iterable[Any], start: int, stop: int, step: int) -> Iterator[Any]:
    taken, end = 0, max(start, stop) if stop >= 0 else -1
    if end != 0:
        for item in items:
            if taken >= start and (taken - start) % step == 0:
                yield item
            taken += 1
            if taken == end:
                return


@form_of(itertools.accumulate)
def accumulate(iterable: Iterable[Any], func: Any = None, *, initial: Any = None) -> Iterator[Any]:
    result = MISSING if initial is None else initial
    if result is not MISSING:
        yield result
    for item in iterable:
        result = (
            item if result is MISSING else result + item if func is None else func(result, item)
        )
        yield result


@form_of(itertools.pairwise)
def pairwise(items: Iterable[Any], /) -> Iterator[Any]:
    previous = MISSING
    for item in items:
        if previous is not MISSING:
            yield previous, item
        previous = item


@form_of(itertools.groupby)
def groupby(iterable: Iterable[Any], key: Any = None) -> Iterator[Any]:
    """As in CPython, all groups read from one iterator, and each ends when the next is yielded."""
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
            if taken is MISSING or taken_key is MISSING or not is_or_equals(own_key, taken_key):
                return
            item = item_key = MISSING
            yield taken

    last_key: Any = MISSING
    while True:
        found = item_key
        if found is not MISSING and (last_key is MISSING or not is_or_equals(last_key, found)):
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
    return _product_by_indexes([list(items) for items in iterables] * repeat)


@inline
def _pools(iterables: Any) -> Any:
    """Return a tuple of the iterables, each as a sequence that can be looped over repeatedly."""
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


def _product_by_indexes(pools: Any) -> Iterator[Any]:
    """Yield the Cartesian product of any number of lists, advancing the last one fastest."""
    positions, axis = [0] * len(pools), 0
    while axis >= 0 and all(pools):
        yield tuple([pools[at][positions[at]] for at in range(len(pools))])
        axis = len(pools) - 1
        while axis >= 0 and positions[axis] + 1 == len(pools[axis]):
            positions[axis] = 0
            axis -= 1
        if axis >= 0:
            positions[axis] += 1


@inline
def _picked(pool: Any, positions: Any, count: Any) -> Any:
    """Return the items at some positions. A pair is a struct, which is faster."""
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
def combinations_with_replacement(iterable: Any, r: Any) -> Any:
    """Take combinations of a longer range, and subtract from each position its own index."""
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
    """Backtrack through the lists of distinct positions, in lexicographic order."""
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
