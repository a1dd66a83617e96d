"""Inverses of the primitives on lists and pairs."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from stgp.library import lists
from stgp.trees.inverses import UNBOUNDED, Total


def starts_of(part: Sequence[object], whole: Sequence[object]) -> Iterator[int]:
    """The indexes at which a string or a list occurs in another."""
    return (at for at in range(len(whole) - len(part) + 1) if whole[at : at + len(part)] == part)


@lists.chain.inverse
def after(result: Sequence[object], first: Sequence[object]) -> list[Sequence[object]]:
    """What follows `first` in `result`, or nothing if `result` does not start with it."""
    return [result[len(first) :]] if result[: len(first)] == first else []


@lists.chain.inverse
def before(result: Sequence[object], second: Sequence[object]) -> list[Sequence[object]]:
    """What precedes `second` in `result`, or nothing if `result` does not end with it."""
    end = len(result) - len(second)
    return [result[:end]] if end >= 0 and result[end:] == second else []


@lists.reverse.inverse
def backwards(result: Sequence[object]) -> list[Sequence[object]]:
    return [result[::-1]]


@lists.take.inverse
def ends_of_prefix(result: Sequence[object], items: Sequence[object]) -> Iterable[object]:
    if result == items:
        return range(len(items), UNBOUNDED) if items else [...]
    return [len(result), len(result) - len(items)] if after(items, result) else []


@lists.drop.inverse
def starts_of_suffix(result: Sequence[object], items: Sequence[object]) -> Iterable[object]:
    if not result:
        return range(len(items), UNBOUNDED) if items else [...]
    return [len(items) - len(result), -len(result)] if before(items, result) else []


@lists.sublist.inverse
def bounds(result: Sequence[object], items: Sequence[object]) -> Iterable[object]:
    if not result:
        return [...]
    return [(start, start + len(result)) for start in starts_of(result, items)]


@lists.item_at.inverse
def _indexes(result: object, items: list[object]) -> list[int]:
    return [index for index, item in enumerate(items) if item == result]


@lists.wrap.inverse
def _only_item(result: list[object]) -> list[object]:
    return result if len(result) == 1 else []


@lists.append.inverse
def _all_but_last(result: list[object], item: object) -> list[Sequence[object]]:
    return before(result, [item])


@lists.append.inverse
def _last_item(result: list[object], items: list[object]) -> list[object]:
    return result[-1:] if result[:-1] == items else []


@lists.prepend.inverse
def _all_but_first(result: list[object], item: object) -> list[Sequence[object]]:
    return after(result, [item])


@lists.prepend.inverse
def _first_item(result: list[object], items: list[object]) -> list[object]:
    return result[:1] if result[1:] == items else []


@lists.total.inverse
@lists.flatten.inverse
def parts(result: object) -> list[Total]:
    return [Total(result)]


@lists.mean.inverse
def _averaged(result: float) -> list[Total]:
    return [Total(result, is_mean=True)]


@lists.index_of.inverse
def _item(result: int, items: list[object]) -> list[object]:
    return [items[result]] if items.index(items[result]) == result else []


@lists.running_totals.inverse
def _differences(result: list[float]) -> list[list[float]]:
    return [[*result[:1], *(b - a for a, b in itertools.pairwise(result))]]


@lists.below.inverse
def _stop(result: list[int]) -> Iterable[int]:
    if not result:
        return range(-UNBOUNDED, 1)
    return [len(result)] if result == list(range(len(result))) else []


@lists.up_to.inverse
def _last_number(result: list[int]) -> Iterable[int]:
    return _stop([number - 1 for number in result])


@lists.between.inverse
def _first_and_last(result: list[int]) -> list[object]:
    if not result:
        return [...]
    return [(result[0], result[-1])] if _stop([number - result[0] for number in result]) else []


@lists.stepping.inverse
def _stops(result: list[int], start: int, step: int) -> Iterable[int]:
    if step <= 0 or result != list(range(start, start + step * len(result), step)):
        return []
    return range(result[-1] + 1, result[-1] + step + 1) if result else range(-UNBOUNDED, start + 1)


@lists.pair.inverse
def _both(result: tuple[Any, Any]) -> list[tuple[Any, Any]]:
    return [result]
