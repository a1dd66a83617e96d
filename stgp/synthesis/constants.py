"""The constants that some examples suggest."""

from __future__ import annotations

import collections
import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from stgp.synthesis.examples import Column
from stgp.types.terms import FLOAT, INT, Instance, Type

_FEW = 8
_LISTED = ((INT,), (FLOAT,))
_USUAL: dict[Type, list[object]] = {
    INT: [0, 1, 2],
    FLOAT: [0.0, 1.0, 2.0],
    Instance(str): ["", " "],
}


def atoms(values: Iterable[Any], split: bool = False) -> Iterator[Any]:
    """The numbers, flags and texts inside some values; with `split`, characters for texts."""
    for value in values:
        if isinstance(value, list):
            yield from atoms(value, split)
        elif split and isinstance(value, str):
            yield from value
        else:
            yield value


def constants_for(type_: Type, inputs: Sequence[Column], output: Column) -> list[object]:
    cls = getattr(type_, "cls", None)
    if cls is list:
        return [[]] * (type_ == output.type)
    found = [*_USUAL.get(type_, []), *(v for v in _recurring(output) if type(v) is cls)]
    if cls is str:
        found += _marks(inputs, output) + _alphabets(inputs, output)
    elif cls is int or cls is float:
        found += map(cls, _coefficients(inputs, output) if type_ == output.type else ())
        found += [cls(value) for column in inputs for value in _thresholds(column, output, type_)]
        found += _divisors(inputs, output) if cls is int else ()
        found += [10] * (cls is int and any(column.type == INT for column in inputs))
    return list(dict.fromkeys(found))[: 2 * _FEW]


def _coefficients(inputs: Sequence[Column], output: Column) -> list[float]:
    """Those of a linear function of the numbers and lengths in the inputs, if the output is one."""
    columns = [
        [len(v) if isinstance(v, list | str) else v for v in column.values] for column in inputs
    ]
    columns += [list(map(sum, c.values)) for c in inputs if getattr(c.type, "args", 0) in _LISTED]
    wanted = np.array(output.values, float)
    given = np.array([*columns, [1] * len(wanted)], float).T
    if len(wanted) < given.shape[1] + 2 or not (abs(given) < 1e100).all():
        return []
    scales = np.maximum(abs(given).max(axis=0), 1e-100)
    exact = np.linalg.lstsq(given / scales, wanted)[0] / scales
    for digits in range(1, 10):
        near = [
            float(f"{c:.{digits}g}") if abs(c * s) > 1e-13 * abs(wanted).max() else 0
            for c, s in zip(exact, scales, strict=True)
        ]
        if np.allclose(given @ near, wanted, rtol=1e-12, atol=1e-9):
            return [c for c in near if output.type == FLOAT or c == int(c)]
    # Whole numbers that are linear but for rounding down suggest a divisor.
    is_near = output.type == INT and np.std(given @ exact - wanted) < np.std(wanted) / 20
    return [round(1 / abs(c)) for c in exact[:-1] if is_near and 1e-4 < abs(c) < 0.6]


def _groups(column: Column, output: Column) -> list[list[Any]]:
    """An input's distinct values for each output, fewest first."""
    groups: dict[str, dict[object, None]] = {}
    for value, result in zip(column.values, output.values, strict=True):
        groups.setdefault(repr(result), {})[value] = None
    return sorted(map(list, groups.values()), key=len)


def _divisors(inputs: Sequence[Column], output: Column) -> list[int]:
    """The periods of a whole number: the steps between its values that give one output."""
    groups = (g for c in inputs if c.type == INT for g in _groups(c, output) if len(g) > 3)
    periods = collections.Counter(math.gcd(*(v - group[0] for v in group)) for group in groups)
    return [period for period, _ in periods.most_common(4) if period > 1]


def _alphabets(inputs: Sequence[Column], output: Column) -> list[str]:
    """For an input of single characters, those that give each of a few outputs."""
    letters = (c for c in inputs if all(type(v) is str and len(v) == 1 for v in c.values))
    found = (groups[:-1] for c in letters if len(groups := _groups(c, output)) <= _FEW + 1)
    return ["".join(sorted(group)) for groups in found for group in groups]


def _recurring(output: Column) -> list[object]:
    """Values that are outputs too often to have been computed."""
    counts = collections.Counter(atoms(output.values))
    often = [
        value
        for value, count in counts.most_common(_FEW)
        if count > max(1, counts.total() / (40 if isinstance(value, str) else 20))
    ]
    is_enumerated = len(counts) <= min(_FEW, counts.total() / 2)
    if is_enumerated:
        return list(counts)
    return [value for value in often if isinstance(value, str)] or often[:2]


def _marks(inputs: Sequence[Column], output: Column) -> list[str]:
    """What outputs start and end with, and characters that they add to their inputs or drop."""
    texts = [value for value in atoms(output.values) if isinstance(value, str)]
    given = (
        atom for column in inputs for atom in atoms(column.values, True) if isinstance(atom, str)
    )
    before, after = collections.Counter(given), collections.Counter("".join(texts))
    found = [_shared_start(texts), _shared_start([text[::-1] for text in texts])[::-1]]
    if len(set(texts)) > _FEW:
        added = [c for c, count in after.most_common() if count > 2 * before[c] + len(texts) / 10]
        dropped = [c for c, count in before.most_common() if count >= 3 and not after[c]]
        found += [c for c in added if not c.isdigit()][:3] + dropped[:3]
    usual = before.total() / max(len(before), 1)
    return found + [
        c for c, count in before.most_common(2) if count > 3 * usual or len(before) <= 4
    ]


def _shared_start(texts: Sequence[str]) -> str:
    shared = itertools.takewhile(lambda chars: len(set(chars)) == 1, zip(*texts, strict=False))
    return "".join(chars[0] for chars in shared)


def _thresholds(column: Column, output: Column, type_: Type) -> list[float]:
    """Where the output changes as a number or a length grows, if it does so only a few times."""
    if column.type == type_:
        keys = column.values
    elif type_ == INT and isinstance(column.values[0], list | str):
        keys = tuple(map(len, column.values))
    else:
        return []
    ordered = sorted(zip(keys, map(repr, output.values), strict=True))
    gaps = [(a, b) for (a, then), (b, now) in itertools.pairwise(ordered) if then != now]
    return [_roundest(*gap) for gap in gaps] if len(gaps) <= min(_FEW, len(keys) / 2) else []


def _roundest(low: float, high: float) -> float:
    """The number with the fewest digits from `low` to `high`."""
    if low <= 0 <= high:
        return 0
    for digits in range(-math.ceil(math.log10(max(abs(low), abs(high)))), 17):
        if (
            low
            <= (
                near := round(
                    (low + high) / 2 if isinstance(low, float) else -(-(low + high) // 2), digits
                )
            )
            <= high
        ):
            return near
    return high
