"""The constants that the inputs and outputs of some examples suggest."""

from __future__ import annotations

import collections
import itertools
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from stgp.deduction.context import InputRows
from stgp.trees.expr import Expr
from stgp.trees.nodes import Node
from stgp.types.terms import Instance

N = TypeVar("N", int, float)

_MAX_PERIOD = 100
_MIN_REPEATS = 8
"""How many examples must agree with an earlier one for a period to be taken as real."""
_MAX_CHARACTERS = 5


def suggested(inputs: Sequence[Sequence[Any]], outputs: Sequence[Any]) -> list[object]:
    """Constants that may stand anywhere in a program. `inputs` has a column for each variable."""
    found: list[object] = [*_notable_characters(inputs, outputs)]
    for column in inputs:
        if column and all(type(value) is int for value in column):
            found += [*_periods(column, outputs), *_divisors(column, outputs)]
    return list(dict.fromkeys(found))


def output_constants(outputs: Sequence[Any]) -> list[object]:
    """Constants that may be an argument of the root: what the outputs share, or often hold."""
    if not outputs:
        return []
    if all(type(value) is int for value in outputs):
        return [value for value in (min(outputs), math.gcd(*outputs)) if value]
    if not all(type(value) is str for value in outputs):
        return []
    start, end = _common_prefix(outputs), _common_prefix([text[::-1] for text in outputs])[::-1]
    separators = [char for char, _ in _characters(outputs).most_common(12) if not char.isalnum()]
    pairs = [char + " " for char in separators[:2] if any(char + " " in text for text in outputs)]
    return [text for text in dict.fromkeys([start, end, *separators[:2], *pairs]) if text]


def bank_constants(rows: InputRows, outputs: Mapping[int, Any]) -> list[Node]:
    """The leaves that a bank gets beside the set's fixed ones, so far as the set admits them."""
    columns = (rows.column(Expr.of(variable)) for variable in rows.variables)
    inputs = [[column[row] for row in outputs] for column in columns]
    values = suggested(inputs, list(outputs.values()))
    leaves = (rows.language.constant(value, Instance(type(value))) for value in values)
    return [*(leaf.node for leaf in leaves if leaf), *rows.language.drawn_constants]


def roundest(low: N, high: N) -> N:
    """The number with the fewest significant digits in the interval from `low` to `high`."""
    if low <= 0 <= high:
        return type(low)(0)
    if not math.isfinite(low + high):
        return low
    if isinstance(low, int) and high - low > 10 * min(abs(low), abs(high)):
        return low if low > 0 else high  # The other end stands for "unbounded".
    middle = (low + high) / 2 if isinstance(low, float) else -(-(low + high) // 2)
    first = -math.ceil(math.log10(max(abs(low), abs(high))))
    nearby = (round(middle, digits) for digits in range(first, first + 18))
    return next((type(low)(number) for number in nearby if low <= number <= high), high)


def _common_prefix(texts: Sequence[str]) -> str:
    """The common prefix of some strings, ignoring the first and last tenth in sorted order."""
    ordered, spare = sorted(texts), len(texts) // 10
    pairs = zip(ordered[spare], ordered[-1 - spare], strict=False)
    return "".join(a for a, _ in itertools.takewhile(lambda pair: pair[0] == pair[1], pairs))


def _periods(numbers: Sequence[int], outputs: Sequence[Any]) -> list[int]:
    """The factors above 2 of the least `m` for which `number % m` decides the repeated outputs."""
    texts = list(map(repr, outputs))
    counts = collections.Counter(texts)
    labels = [text if counts[text] > 1 else None for text in texts]
    pairs = dict(zip(numbers, labels, strict=True))
    if len(set(labels)) < 2:
        return []
    for period in range(2, _MAX_PERIOD + 1):
        seen: dict[int, str | None] = {}
        if all(seen.setdefault(n % period, label) == label for n, label in pairs.items()):
            commonest = max(collections.Counter(pairs.values()).values())
            surprise = (len(pairs) - len(seen)) * (1 - commonest / len(pairs))
            if surprise >= _MIN_REPEATS / 2:
                return [factor for factor in range(3, period + 1) if period % factor == 0]
    return []


def _divisors(numbers: Sequence[int], outputs: Sequence[Any]) -> list[int]:
    """`[d]` if the outputs are about `number // d` plus an offset, and otherwise `[]`."""
    if len(set(numbers)) < 3 or not all(type(value) is int for value in outputs):
        return []
    x, y = (np.array(values, float) - np.mean(values, dtype=float) for values in (numbers, outputs))
    slope = x @ y / (x @ x or 1.0)
    is_linear = np.abs(y - slope * x).max() < 1 < np.ptp(y)
    return [round(1 / abs(slope))] if is_linear and 0 < abs(slope) < 0.45 else []


def _notable_characters(inputs: Sequence[Sequence[Any]], outputs: Sequence[Any]) -> list[str]:
    """Characters that the outputs add or drop, or that are frequent in the inputs."""
    texts = [list(_strings(row)) for row in zip(*inputs, strict=True)]
    before, after = _characters(itertools.chain(*texts)), _characters(outputs)
    often = max(len(outputs) / 10, 1)
    added = [c for c, count in after.most_common() if count > 2 * before[c] + often]
    dropped = [c for c, count in before.most_common() if after and count > often and not after[c]]
    usual = before.total() / max(len(before), 1)
    abundant = [c for c, count in before.most_common(4) if count > 3 * usual or len(before) <= 4]
    everywhere = [c for c in before if all(any(c in text for text in row) for row in texts)]
    punctuation = (c for c in (*everywhere, *added, *dropped) if not c.isalnum())
    letters = (group for group in (added, dropped) if len(group) <= 2)
    found = dict.fromkeys([*punctuation, *abundant, *itertools.chain(*letters)])
    return list(found)[:_MAX_CHARACTERS]


def _characters(values: Iterable[Any]) -> collections.Counter[str]:
    return collections.Counter("".join(_strings(values)))


def _strings(values: Iterable[Any]) -> Iterator[str]:
    for value in values:
        if isinstance(value, str):
            yield value
        elif isinstance(value, list | tuple):
            yield from _strings(value)
