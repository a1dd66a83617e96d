"""Working out each part of some totals, on the assumption that equal items give equal parts.

Each example is then a linear equation, whose unknowns are the parts of the distinct items. Of a
string or a list, it is the lengths of the parts that add up.
"""

from __future__ import annotations

import collections
import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stgp.deduction.clock import Clock
from stgp.deduction.context import Row
from stgp.enumeration import key_of

_MAX_UNKNOWNS = 400
_MAX_EQUATIONS = 1000
_PROJECTIONS = 300


def shares_of(
    calls: Mapping[int, Sequence[Row]], totals: Mapping[int, Any], are_flags: bool, clock: Clock
) -> dict[int, list[object]]:
    """For each example, the part that each call gives, or `...` where that is not settled.

    Args:
        calls: The arguments of each call, by example.
        totals: What the parts of each example add up to. Those that are ranges are not used.
        are_flags: Whether the parts are booleans, which the totals count.
        clock: Is charged for the work.
    """
    totals = {row: total for row, total in totals.items() if not isinstance(total, range)}
    if all(map(is_as_long, totals.values(), map(calls.__getitem__, totals))):
        return {
            row: _cut(whole, [len(args[-1]) for args in calls[row]])
            for row, whole in totals.items()
        }
    items = {row: list(map(key_of, calls[row])) for row in totals}
    clock.work += 3 * sum(map(len, items.values()))
    sizes = {row: len(t) if isinstance(t, str | list) else t for row, t in totals.items()}
    known = _solved(list(items.values()), list(sizes.values()), are_flags, clock)
    shares: dict[int, list[object]] = {}
    for row, total in totals.items():
        own = [known.get(item) for item in items[row]]
        if len(own) == 1:
            shares[row] = [bool(total) if are_flags else total]
        elif are_flags and total in (0, len(own)):
            shares[row] = [bool(total)] * len(own)
        elif isinstance(total, str | list):
            shares[row] = _cut(total, own)
        else:
            cls = bool if are_flags else type(total)
            shares[row] = [... if share is None else cls(share) for share in own]
    return shares


def is_as_long(whole: object, calls: Sequence[Row]) -> bool:
    """Whether a string is as long as the items together, so that each may have kept its length."""
    items = [args[-1] for args in calls if args and isinstance(args[-1], str)]
    return (
        isinstance(whole, str) and len(items) == len(calls) and len(whole) == sum(map(len, items))
    )


def _cut(whole: Sequence[object], lengths: Sequence[float | None]) -> list[object]:
    """The first parts of a string or a list, as far as their lengths are known."""
    known = [int(n or 0) for n in itertools.takewhile(lambda n: n is not None, lengths)]
    return [whole[a:b] for a, b in itertools.pairwise(itertools.accumulate(known, initial=0))]


def _solved(
    examples: Sequence[Sequence[int]], totals: Sequence[float], are_flags: bool, clock: Clock
) -> dict[int, float]:
    """The parts that the equations settle. There are none if the equations conflict."""
    tallies = list(map(collections.Counter[int], examples))[:_MAX_EQUATIONS]
    unknowns = list(dict.fromkeys(itertools.chain(*tallies)))
    if not 0 < len(unknowns) <= min(_MAX_UNKNOWNS, len(tallies)):
        return {}
    counts = np.array([[tally.get(item, 0) for item in unknowns] for tally in tallies], float)
    wanted = np.array(totals[: len(tallies)], float)
    clock.work += counts.size * (0.1 + len(unknowns) / 400)
    inverse = np.linalg.pinv(counts, rcond=1e-9)
    parts = inverse @ wanted
    if not np.allclose(counts @ parts, wanted, atol=1e-9 * np.abs(wanted).max()):
        return {}
    is_settled = np.einsum("ij,ji->i", inverse, counts) > 1 - 1e-6
    are_whole = all(type(total) is int for total in totals)
    if are_whole and not is_settled.all() and wanted.min() >= 0:
        clock.work += _PROJECTIONS * (10 + len(unknowns) ** 2 / 4000)
        bounded = _bounded(parts, inverse @ counts, 1.0 if are_flags else np.inf).round()
        if np.array_equal(counts @ bounded, wanted):
            parts, is_settled = bounded, np.ones_like(is_settled)
    if are_whole:
        if np.abs(parts - parts.round())[is_settled].max(initial=0) > 1e-4:
            return {}
        parts = parts.round()
    return dict(itertools.compress(zip(unknowns, parts.tolist(), strict=True), is_settled))


def _bounded(
    solution: NDArray[np.float64], projection: NDArray[np.float64], most: float
) -> NDArray[np.float64]:
    """Another solution of the same equations, from 0 to `most`, by Douglas-Rachford iteration.

    Where no part is negative and many are 0, that often leaves just one.
    """
    point = solution
    for _ in range(_PROJECTIONS):
        inside = point.clip(0, most)
        reflected = 2 * inside - point
        point = inside - projection @ reflected + solution
    return point.clip(0, most)
