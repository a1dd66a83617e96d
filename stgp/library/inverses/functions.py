"""Inverses of the primitives that take a lambda. Each says what the lambda's calls return."""

from collections.abc import Sequence

from stgp.library import functions, schemes
from stgp.library.inverses.lists import after, before
from stgp.trees.inverses import Total


@functions.map_.inverse
@schemes.map_indexed.inverse
def _mapped(result: list[object], items: list[object]) -> list[list[object]]:
    return [result] if len(result) == len(items) else []


@functions.zip_with.inverse
def _zipped(
    result: list[object], firsts: list[object], seconds: list[object]
) -> list[list[object]]:
    return _mapped(result, min(firsts, seconds, key=len))


@functions.map_adjacent.inverse
def _mapped_adjacent(result: list[object], items: list[object]) -> list[list[object]]:
    return _mapped(result, items[1:])


@functions.scan.inverse
def _scanned(result: list[object], items: list[object]) -> list[list[object]]:
    return [result[1:]] if len(result) == len(items) and result[:1] == items[:1] else []


@schemes.scan_from.inverse
def _scanned_from(result: list[object], state: object, items: list[object]) -> list[list[object]]:
    return _mapped(result, items)


@functions.fold.inverse
def _folded(result: object, start: object, items: list[object]) -> list[object]:
    """Only a list of one item shows what a step gives."""
    if not items:
        return [[]] if result == start else []
    return [[result]] if len(items) == 1 else [...]


@functions.filter_.inverse
def _kept(result: list[object], items: list[object]) -> list[list[bool]]:
    """Equal items pass or fail alike."""
    kept = [item in result for item in items]
    return [kept] if [item for item in items if item in result] == result else []


@schemes.filter_indexed.inverse
def _kept_by_position(result: list[object], items: list[object]) -> list[object]:
    """The result shows which items passed, unless it can be picked from them in two ways."""
    earliest = _picked(result, items)
    if sum(earliest) < len(result):
        return []
    return [earliest] if earliest == _picked(result[::-1], items[::-1])[::-1] else [...]


@functions.take_while.inverse
def _taken(result: list[object], items: list[object]) -> list[list[bool]]:
    return [_passes_then_fails(len(result), items)] if after(items, result) else []


@functions.drop_while.inverse
def _dropped(result: list[object], items: list[object]) -> list[list[bool]]:
    return [_passes_then_fails(len(items) - len(result), items)] if before(items, result) else []


@functions.find_index.inverse
def _found(result: int, items: list[object]) -> list[list[bool]]:
    if not -1 <= result < len(items):
        return []
    return [[False] * len(items) if result == -1 else [False] * result + [True]]


@functions.find_first.inverse
def _found_item(result: object, items: list[object]) -> list[list[bool]]:
    return _found(items.index(result), items)


@functions.sum_of.inverse
def _summed(result: float, items: list[object]) -> list[Total]:
    return [Total(result)] if items or result == 0 else []


@functions.count_if.inverse
def _counted(result: int, items: list[object]) -> list[Total]:
    return [Total(result)] if 0 <= result <= len(items) else []


@functions.any_.inverse
def _any(result: bool, items: list[object]) -> list[Total]:
    if not result:
        return [Total(0)]
    return [Total(range(1, len(items) + 1))] if items else []


@functions.all_.inverse
def _all(result: bool, items: list[object]) -> list[Total]:
    if result:
        return [Total(len(items))]
    return [Total(range(len(items)))] if items else []


def _passes_then_fails(count: int, items: Sequence[object]) -> list[bool]:
    return [True] * count + [False] * (count < len(items))


def _picked(wanted: Sequence[object], items: Sequence[object]) -> list[bool]:
    """For each item, whether it is taken when `wanted` are taken as early as they can be."""
    is_taken, count = [], 0
    for item in items:
        is_taken.append(count < len(wanted) and item == wanted[count])
        count += is_taken[-1]
    return is_taken
