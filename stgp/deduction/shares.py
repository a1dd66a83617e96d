"""Splitting totals into the part that each call of a lambda contributes.

Equal arguments are assumed to give equal parts. Each example is then a linear equation, whose
unknowns are the parts of the distinct arguments. For a string or a list, it is the lengths of the
parts that add up.
"""

from __future__ import annotations

import collections
import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stgp.deduction.work import WorkCounter
from stgp.enumeration import key_of
from stgp.enumeration.table import InputRow

_MAX_UNKNOWNS = 400
_MAX_EQUATIONS = 1000
_PROJECTIONS = 300


def shares_of(
    calls: Mapping[int, Sequence[InputRow]],
    totals: Mapping[int, Any],
    are_booleans: bool,
    counter: WorkCounter,
) -> dict[int, list[object]]:
    """For each example, the part that each call gives, or `...` where that is not determined.

    Args:
        calls: The arguments of each call, by example.
        totals: What the parts of each example add up to. Those that are ranges are not used.
        are_booleans: Whether the parts are booleans, which the totals count.
        counter: The work is added to it.
    """
    totals = {row: total for row, total in totals.items() if not isinstance(total, range)}
    if all(map(lengths_add_up, totals.values(), map(calls.__getitem__, totals))):
        return {
            row: _cut(whole, [len(args[-1]) for args in calls[row]])
            for row, whole in totals.items()
        }
    items = {row: list(map(key_of, calls[row])) for row in totals}
    counter.work += 3 * sum(map(len, items.values()))
    sizes = {row: len(t) if isinstance(t, str | list) else t for row, t in totals.items()}
    known = _solved(list(items.values()), list(sizes.values()), are_booleans, counter)
    shares: dict[int, list[object]] = {}
    for row, total in totals.items():
        own = [known.get(item) for item in items[row]]
        if len(own) == 1:
            shares[row] = [bool(total) if are_booleans else total]
        elif are_booleans and total in (0, len(own)):
            shares[row] = [bool(total)] * len(own)
        elif isinstance(total, str | list):
            shares[row] = _cut(total, own)
        else:
            cls = bool if are_booleans else type(total)
            shares[row] = [... if share is None else cls(share) for share in own]
    return shares


def lengths_add_up(whole: object, calls: Sequence[InputRow]) -> bool:
    """Whether `whole` is a string as long as the string arguments of all the calls together."""
    items = [args[-1] for args in calls if args and isinstance(args[-1], str)]
    return (
        isinstance(whole, str) and len(items) == len(calls) and len(whole) == sum(map(len, items))
    )


def _cut(whole: Sequence[object], lengths: Sequence[float | None]) -> list[object]:
    """The first parts of a string or a list, as far as their lengths are known."""
    known = [int(n or 0) for n in itertools.takewhile(lambda n: n is not None, lengths)]
    return [whole[a:b] for a, b in itertools.pairwise(itertools.accumulate(known, initial=0))]


def _solved(
    examples: Sequence[Sequence[int]],
    totals: Sequence[float],
    are_booleans: bool,
    counter: WorkCounter,
) -> dict[int, float]:
    """The parts that the equations determine, by the key of the argument; none if they conflict."""
    tallies = list(map(collections.Counter[int], examples))[:_MAX_EQUATIONS]
    unknowns = list(dict.fromkeys(itertools.chain(*tallies)))
    if not 0 < len(unknowns) <= min(_MAX_UNKNOWNS, len(tallies)):
        return {}
    counts = np.array([[tally.get(item, 0) for item in unknowns] for tally in tallies], float)
    wanted = np.array(totals[: len(tallies)], float)
    counter.work += counts.size * (0.1 + len(unknowns) / 400)
    inverse = np.linalg.pinv(counts, rcond=1e-9)
    parts = inverse @ wanted
    if not np.allclose(counts @ parts, wanted, atol=1e-9 * np.abs(wanted).max()):
        return {}
    is_determined = np.einsum("ij,ji->i", inverse, counts) > 1 - 1e-6
    are_integers = all(type(total) is int for total in totals)
    if are_integers and not is_determined.all() and wanted.min() >= 0:
        counter.work += _PROJECTIONS * (10 + len(unknowns) ** 2 / 4000)
        bounded = _bounded(parts, inverse @ counts, 1.0 if are_booleans else np.inf).round()
        if np.array_equal(counts @ bounded, wanted):
            parts, is_determined = bounded, np.ones_like(is_determined)
    if are_integers:
        if np.abs(parts - parts.round())[is_determined].max(initial=0) > 1e-4:
            return {}
        parts = parts.round()
    return dict(itertools.compress(zip(unknowns, parts.tolist(), strict=True), is_determined))


def _bounded(
    solution: NDArray[np.float64], projection: NDArray[np.float64], upper_bound: float
) -> NDArray[np.float64]:
    """Another solution of the equations, from 0 to `upper_bound`, by Douglas-Rachford iteration.

    Where no part is negative and many are 0, that often leaves just one.
    """
    point = solution
    for _ in range(_PROJECTIONS):
        clipped = point.clip(0, upper_bound)
        reflected = 2 * clipped - point
        point = clipped - projection @ reflected + solution
    return point.clip(0, upper_bound)
