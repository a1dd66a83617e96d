"""Primitives that take an evolved lambda."""

import itertools
from collections.abc import Callable
from typing import TypeVar

from stgp.trees.decorator import primitive
from stgp.trees.primitive import Group

T = TypeVar("T")
U = TypeVar("U")
N = TypeVar("N", int, float)


@primitive(name="map")
def map_(function: Callable[[T], U], items: list[T]) -> list[U]:
    """The function of each item."""
    return [function(item) for item in items]


@primitive(name="filter")
def filter_(test: Callable[[T], bool], items: list[T]) -> list[T]:
    """The items that pass a test."""
    return [item for item in items if test(item)]


@primitive
def fold(function: Callable[[U, T], U], start: U, items: list[T]) -> U:
    """The state that is left when `function(state, item)` has taken each item, from `start`.

    >>> library.fold.function(lambda number, digit: 10 * number + digit, 0, [1, 2, 3])
    123
    """
    state = start
    for item in items:
        state = function(state, item)
    return state


@primitive
def scan(function: Callable[[T, T], T], items: list[T]) -> list[T]:
    """Each running result of a fold that starts from the first item.

    >>> library.scan.function(max, [3, 1, 4, 2])
    [3, 3, 4, 4]
    """
    return list(itertools.accumulate(items, function))


@primitive
def zip_with(function: Callable[[T, T], U], firsts: list[T], seconds: list[T]) -> list[U]:
    """The function of the items at each index, as far as the shorter list goes."""
    return [function(one, other) for one, other in zip(firsts, seconds, strict=False)]


@primitive
def take_while(test: Callable[[T], bool], items: list[T]) -> list[T]:
    """The items before the first that fails a test."""
    return list(itertools.takewhile(test, items))


@primitive
def sort_by(key: Callable[[T], int], items: list[T]) -> list[T]:
    """The items in ascending order of their keys."""
    return sorted(items, key=key)


@primitive
def count_if(test: Callable[[T], bool], items: list[T]) -> int:
    """How many items pass a test."""
    return sum(1 for item in items if test(item))


@primitive(units="u, 1 -> u")
def sum_of(function: Callable[[T], N], items: list[T]) -> N:
    """The sum of the function of each item."""
    return sum(function(item) for item in items)


@primitive(name="any")
def any_(test: Callable[[T], bool], items: list[T]) -> bool:
    """Whether some item passes a test."""
    return any(test(item) for item in items)


@primitive(name="all")
def all_(test: Callable[[T], bool], items: list[T]) -> bool:
    """Whether every item passes a test."""
    return all(test(item) for item in items)


@primitive
def drop_while(test: Callable[[T], bool], items: list[T]) -> list[T]:
    """The items from the first that fails a test."""
    return list(itertools.dropwhile(test, items))


@primitive
def map_adjacent(function: Callable[[T, T], U], items: list[T]) -> list[U]:
    """The function of each item and the next.

    >>> library.map_adjacent.function(lambda item, following: following - item, [1, 4, 9])
    [3, 5]
    """
    return [function(item, following) for item, following in itertools.pairwise(items)]


@primitive(raises=IndexError)
def find_first(test: Callable[[T], bool], items: list[T]) -> T:
    """The first item to pass a test."""
    return [item for item in items if test(item)][0]  # noqa: RUF015 - `next` raises StopIteration.


@primitive
def find_index(test: Callable[[T], bool], items: list[T]) -> int:
    """The index of the first item to pass a test, or -1."""
    return next((index for index, item in enumerate(items) if test(item)), -1)


@primitive(raises=ValueError)
def min_by(key: Callable[[T], int], items: list[T]) -> T:
    """The first item with the least key."""
    return min(items, key=key)


@primitive(raises=ValueError)
def max_by(key: Callable[[T], int], items: list[T]) -> T:
    """The first item with the greatest key."""
    return max(items, key=key)


HIGHER_ORDER: Group = (
    map_,
    filter_,
    fold,
    scan,
    zip_with,
    take_while,
    sort_by,
    count_if,
    sum_of,
    any_,
    all_,
)
MORE_HIGHER_ORDER: Group = (drop_while, map_adjacent, find_first, find_index, min_by, max_by)
