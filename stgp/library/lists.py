"""Lists and pairs. None changes a list that it is given."""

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
    """Of a text too."""
    return len(items)


@primitive
def is_empty(items: Sized) -> bool:
    return len(items) == 0


@primitive
def empty() -> list[T]:
    return []


@primitive
def wrap(item: T) -> list[T]:
    return [item]


@primitive(raises=IndexError)
def head(items: list[T]) -> T:
    return items[0]


@primitive(raises=IndexError)
def last(items: list[T]) -> T:
    return items[-1]


@primitive(raises=IndexError)
def item_at(items: list[T], index: int) -> T:
    return items[index]


@primitive
def tail(items: list[T]) -> list[T]:
    return items[1:]


@primitive
def take(items: list[T], end: int) -> list[T]:
    return items[:end]


@primitive
def drop(items: list[T], start: int) -> list[T]:
    return items[start:]


@primitive
def reverse(items: list[T]) -> list[T]:
    return items[::-1]


@primitive
def append(items: list[T], item: T) -> list[T]:
    limit(len(items) + 1)
    return [*items, item]


@primitive
def chain(first: list[T], second: list[T]) -> list[T]:
    limit(len(first) + len(second))
    return first + second


@primitive
def flatten(lists: list[list[T]]) -> list[T]:
    limit(sum(map(len, lists)))
    return [item for items in lists for item in items]


@primitive
def sort(items: list[Ordered]) -> list[Ordered]:
    return sorted(items)


@primitive
def distinct(items: list[Ordered]) -> list[Ordered]:
    return list(dict.fromkeys(items))


@primitive
def contains(items: list[T], item: T) -> bool:
    return item in items


@primitive
def count(items: list[T], item: T) -> int:
    return items.count(item)


@primitive(raises=ValueError)
def index_of(items: list[T], item: T) -> int:
    return items.index(item)


@primitive
def positions(items: list[T], item: T) -> list[int]:
    return [index for index, other in enumerate(items) if other == item]


@primitive(units="u -> u")
def total(items: list[N]) -> N:
    return sum(items)


@primitive(raises=ValueError)
def least(items: list[Ordered]) -> Ordered:
    return min(items)


@primitive(raises=ValueError)
def greatest(items: list[Ordered]) -> Ordered:
    return max(items)


@primitive
def below(stop: int) -> list[int]:
    limit(stop)
    return list(range(stop))


@primitive
def up_to(last: int) -> list[int]:
    """From 1."""
    limit(last)
    return list(range(1, last + 1))


@primitive
def between(first: int, last: int) -> list[int]:
    """Both included."""
    limit(last - first)
    return list(range(first, last + 1))


@primitive(raises=ValueError)
def stepping(start: int, stop: int, step: int) -> list[int]:
    limit(len(range(start, stop, step)))
    return list(range(start, stop, step))


@primitive
def pair(first: T, second: U) -> tuple[T, U]:
    return (first, second)


@primitive
def first(both: tuple[T, U]) -> T:
    return both[0]


@primitive
def second(both: tuple[T, U]) -> U:
    return both[1]


@primitive(name="zip")
def zip_(firsts: list[T], seconds: list[U]) -> list[tuple[T, U]]:
    return list(zip(firsts, seconds, strict=False))


@primitive(name="enumerate")
def enumerate_(items: list[T]) -> list[tuple[int, T]]:
    return list(enumerate(items))


@primitive
def digits(number: int) -> list[int]:
    return [int(digit) for digit in str(abs(number))]


@primitive
def indexes(items: Sized) -> list[int]:
    """Of a text too."""
    return list(range(len(items)))


@primitive
def prepend(item: T, items: list[T]) -> list[T]:
    limit(len(items) + 1)
    return [item, *items]


@primitive
def but_last(items: list[T]) -> list[T]:
    return items[:-1]


@primitive
def sublist(items: list[T], start: int, stop: int) -> list[T]:
    return items[start:stop]


@primitive(raises=ValueError)
def every(items: list[T], step: int) -> list[T]:
    """The first item, and then one in every `step`."""
    return items[::step]


@primitive(raises=ValueError)
def chunks(items: list[T], size: int) -> list[list[T]]:
    """Runs of `size` items. The last may be shorter."""
    return [items[start : start + size] for start in range(0, len(items), size)]


@primitive
def common(items: list[T], others: list[T]) -> list[T]:
    """The intersection of multisets: each of `others` is matched at most once."""
    return [item for at, item in enumerate(items) if items[:at].count(item) < others.count(item)]


@primitive
def without(items: list[T], others: list[T]) -> list[T]:
    """The difference of multisets: each of `others` removes at most one item."""
    return [item for at, item in enumerate(items) if items[:at].count(item) >= others.count(item)]


@primitive
def running_totals(items: list[N]) -> list[N]:
    return list(itertools.accumulate(items))


@primitive
def product(items: list[N]) -> N:
    return math.prod(items)


@primitive(raises=ZeroDivisionError)
def mean(items: list[N]) -> float:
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
