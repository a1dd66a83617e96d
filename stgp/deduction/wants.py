"""What is wanted of a program on one row."""

from __future__ import annotations

import math
import statistics
from collections.abc import Hashable, Iterable
from typing import Any, TypeAlias

from stgp.enumeration import key_of
from stgp.trees.inverses import Total

Want: TypeAlias = tuple[Any, ...] | range | Total
"""Any one of some values, any integer in a range, or parts with a known total."""

_BITS_PER_CHARACTER = 5.0


def accepts(want: Want, value: object, slack: float) -> bool:
    """Whether a value is wanted. A float may be off by `slack`."""
    if isinstance(want, range):
        return type(value) is int and value in want
    if isinstance(want, Total):
        return False
    if type(value) is float:
        return any(type(one) is float and abs(value - one) <= slack for one in want)
    if isinstance(value, int | str):
        return value in want
    return key_of(value) in map(key_of, want)


def want_key(want: Want) -> Hashable:
    """A key that two wants share only if they are the same."""
    if isinstance(want, Total):
        return want if isinstance(want.value, range) else Total(key_of(want.value), want.is_mean)
    return want if isinstance(want, range) else tuple(map(key_of, want))


def bits(wants: Iterable[Want]) -> float:
    """Roughly how many bits it takes to write down some wants. Ranges and totals count for none."""
    values = [want[0] for want in wants if isinstance(want, tuple)]
    if values and all(type(value) is int for value in values):  # Count a shared offset once.
        middle = statistics.median_low(values)
        values = [middle, *(value - middle for value in values)]
    return sum(map(_bits, values))


def _bits(value: object) -> float:
    if isinstance(value, str):
        return 1 + _BITS_PER_CHARACTER * len(value)
    if isinstance(value, list | tuple):
        return 1 + sum(map(_bits, value))
    if isinstance(value, float):
        return 1 + math.log2(10) * len(f"{value:.11e}".partition("e")[0].rstrip("0"))
    return 1 + math.log2(1 + abs(value)) if isinstance(value, int) else 8.0
