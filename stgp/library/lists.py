"""Primitives on lists and pairs. None of them changes its arguments."""

import itertools
import math
from collections.abc import Sized
from typing import TypeVar

from stgp.library.limits import limit
from stgp.trees.decorator import primitive
from stgp.trees.primitive import Group

T = TypeVar("T")
U = TypeVar("U")
N = TypeVar("N", int, float)
Ordered = TypeVar("Ordered", int, float, str)


@primitive
def length(items: Sized) -> int:
    """How many items a list has, or characters a string."""
    return len(items)


@primitive
def is_empty(items: Sized) -> bool:
    """Whether a list or a string has no items."""
    return len(items) == 0


@primitive
def empty() -> list[T]:
    """A list with no items."""
    return []


@primitive
def wrap(item: T) -> list[T]:
    """A list of one item."""
    return [item]


@primitive(raises=IndexError)
def head(items: list[T]) -> T:
    """The first item."""
    return items[0]


@primitive(raises=IndexError)
def last(items: list[T]) -> T:
    """The last item."""
    return items[-1]


@primitive(raises=IndexError)
def item_at(items: list[T], index: int) -> T:
    """The item at an index, which counts from the end if it is negative."""
    return items[index]


@primitive
def tail(items: list[T]) -> list[T]:
    """All the items but the first."""
    return items[1:]


@primitive
def take(items: list[T], end: int) -> list[T]:
    """The slice `items[:end]`."""
    return items[:end]


@primitive
def drop(items: list[T], start: int) -> list[T]:
    """The slice `items[start:]`."""
    return items[start:]


@primitive
def reverse(items: list[T]) -> list[T]:
    """The items in reverse order."""
    return items[::-1]


@primitive
def append(items: list[T], item: T) -> list[T]:
    """A list with one more item at its end."""
    limit(len(items) + 1)
    return [*items, item]


@primitive
def chain(first: list[T], second: list[T]) -> list[T]:
    """One list followed by another."""
    limit(len(first) + len(second))
    return first + second


@primitive
def flatten(lists: list[list[T]]) -> list[T]:
    """The items of each list in turn."""
    limit(sum(map(len, lists)))
    return [item for items in lists for item in items]


@primitive
def sort(items: list[Ordered]) -> list[Ordered]:
    """The items in ascending order."""
    return sorted(items)


@primitive
def distinct(items: list[Ordered]) -> list[Ordered]:
    """The first occurrence of each item, in order."""
    return list(dict.fromkeys(items))


@primitive
def contains(items: list[T], item: T) -> bool:
    """Whether an item is in a list."""
    return item in items


@primitive
def count(items: list[T], item: T) -> int:
    """How many times an item occurs."""
    return items.count(item)


@primitive(raises=ValueError)
def index_of(items: list[T], item: T) -> int:
    """The index of an item's first occurrence."""
    return items.index(item)


@primitive
def positions(items: list[T], item: T) -> list[int]:
    """The index of each occurrence of an item.

    >>> library.positions.function([7, 0, 7], 7)
    [0, 2]
    """
    return [index for index, other in enumerate(items) if other == item]


@primitive(units="u -> u")
def total(items: list[N]) -> N:
    """The sum of the items."""
    return sum(items)


@primitive(raises=ValueError)
def least(items: list[Ordered]) -> Ordered:
    """The smallest item."""
    return min(items)


@primitive(raises=ValueError)
def greatest(items: list[Ordered]) -> Ordered:
    """The largest item."""
    return max(items)


@primitive
def below(stop: int) -> list[int]:
    """The integers from 0, without `stop`."""
    limit(stop)
    return list(range(stop))


@primitive
def up_to(last: int) -> list[int]:
    """The integers from 1 to `last`, both included."""
    limit(last)
    return list(range(1, last + 1))


@primitive
def between(first: int, last: int) -> list[int]:
    """The integers from `first` to `last`, both included."""
    limit(last - first + 1)
    return list(range(first, last + 1))


@primitive(raises=ValueError)
def stepping(start: int, stop: int, step: int) -> list[int]:
    """The integers of `range(start, stop, step)`."""
    limit(len(range(start, stop, step)))
    return list(range(start, stop, step))


@primitive
def pair(first: T, second: U) -> tuple[T, U]:
    """A tuple of two values."""
    return (first, second)


@primitive
def first(both: tuple[T, U]) -> T:
    """The first of a pair."""
    return both[0]


@primitive
def second(both: tuple[T, U]) -> U:
    """The second of a pair."""
    return both[1]


@primitive(name="zip")
def zip_(firsts: list[T], seconds: list[U]) -> list[tuple[T, U]]:
    """A pair of the items at each index, as far as the shorter list goes."""
    return list(zip(firsts, seconds, strict=False))


@primitive(name="enumerate")
def enumerate_(items: list[T]) -> list[tuple[int, T]]:
    """A pair of each index, from 0, and its item."""
    return list(enumerate(items))


@primitive
def digits(number: int) -> list[int]:
    """The decimal digits of a number, without its sign.

    >>> library.digits.function(-407)
    [4, 0, 7]
    """
    return [int(digit) for digit in str(abs(number))]


@primitive
def indexes(items: Sized) -> list[int]:
    """The index of each item of a list, or character of a string."""
    return list(range(len(items)))


@primitive
def prepend(item: T, items: list[T]) -> list[T]:
    """A list with one more item at its start."""
    limit(len(items) + 1)
    return [item, *items]


@primitive
def but_last(items: list[T]) -> list[T]:
    """All the items but the last."""
    return items[:-1]


@primitive
def sublist(items: list[T], start: int, stop: int) -> list[T]:
    """The slice `items[start:stop]`."""
    return items[start:stop]


@primitive(raises=ValueError)
def every(items: list[T], step: int) -> list[T]:
    """The first item, and then one in every `step`.

    >>> library.every.function([1, 2, 3, 4, 5], 2)
    [1, 3, 5]
    """
    return items[::step]


@primitive(raises=ValueError)
def chunks(items: list[T], size: int) -> list[list[T]]:
    """Runs of `size` items. The last may be shorter.

    >>> library.chunks.function([1, 2, 3, 4, 5], 2)
    [[1, 2], [3, 4], [5]]
    """
    return [items[start : start + size] for start in range(0, len(items), size)]


@primitive
def common(items: list[T], others: list[T]) -> list[T]:
    """The intersection of multisets: each of `others` is matched at most once.

    >>> library.common.function([1, 1, 2, 3], [1, 3])
    [1, 3]
    """
    return [item for at, item in enumerate(items) if items[:at].count(item) < others.count(item)]


@primitive
def without(items: list[T], others: list[T]) -> list[T]:
    """The difference of multisets: each of `others` removes at most one item.

    >>> library.without.function([1, 1, 2, 3], [1, 3])
    [1, 2]
    """
    return [item for at, item in enumerate(items) if items[:at].count(item) >= others.count(item)]


@primitive
def running_totals(items: list[N]) -> list[N]:
    """The sum so far at each item.

    >>> library.running_totals.function([1, 2, 3])
    [1, 3, 6]
    """
    return list(itertools.accumulate(items))


@primitive
def product(items: list[N]) -> N:
    """The product of the items."""
    return math.prod(items)


@primitive(raises=ZeroDivisionError)
def mean(items: list[N]) -> float:
    """The arithmetic mean of the items."""
    return sum(items) / len(items)


LISTS: Group = (
    *(length, is_empty, empty, wrap, head, last, item_at, tail, take, drop, reverse, append, chain),
    *(flatten, sort, distinct, contains, count, index_of, positions, total, least, greatest),
    *(below, up_to, between, stepping, digits),
)
PAIRS: Group = (pair, first, second, zip_, enumerate_)
MORE_LISTS: Group = (
    *(indexes, prepend, but_last, sublist, every, chunks, common, without),
    *(running_totals, product, mean),
)
