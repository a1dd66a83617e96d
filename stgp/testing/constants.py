"""Each constant of an `Ephemeral` as one number, its *code*, which Hypothesis can shrink.

On a grid, the code is the number of steps from the value nearest to 0. In an interval it is the
value itself. For a user's sampler it is the seed that the sampler is called with.
"""

from __future__ import annotations

import functools
import random

import numpy as np
from hypothesis import strategies as st

from stgp.trees.constants import Ephemeral, Grid, Interval
from stgp.trees.nodes import Constant

_SMALL_NUMBERS = (0, 0, 1, 1, -1, -1, 2)
"""Those that are listed twice are chosen twice as often."""
_EDGE_RATE = 0.8
"""How often a random constant is a small number or an end of its range."""
_MAX_SEED = 2**32


def constant_for(source: Ephemeral, code: float) -> Constant:
    """The constant that a code stands for."""
    values = source.values
    if isinstance(values, Grid):
        return source.node_for(values.at(values.nearest_index(0) + int(code)))
    if isinstance(values, Interval):
        return source.node_for(code)
    return source.draw(np.random.default_rng(int(code)))


def codes(source: Ephemeral) -> st.SearchStrategy[float]:
    """A strategy for all the codes of a source."""
    low, high = _code_range(source)
    if isinstance(source.values, Interval):
        return st.floats(low, high)
    return st.integers(int(low), int(high))


def random_code(source: Ephemeral, rng: random.Random) -> float:
    """A code that is usually that of an edge case, and is otherwise uniform."""
    if (edges := _edge_codes(source)) and rng.random() < _EDGE_RATE:
        return rng.choice(edges)
    if isinstance(source.values, Interval):
        return source.values.between(rng.random())
    low, high = _code_range(source)
    return rng.randint(int(low), int(high))


def _code_range(source: Ephemeral) -> tuple[float, float]:
    values = source.values
    if isinstance(values, Grid):
        zero = values.nearest_index(0)
        return -zero, values.count - 1 - zero
    return (values.low, values.high) if isinstance(values, Interval) else (0, _MAX_SEED)


@functools.lru_cache(maxsize=256)
def _edge_codes(source: Ephemeral) -> list[float]:
    """The codes of the small numbers in a range and, twice each, of its ends."""
    values, ends = source.values, list(_code_range(source)) * 2
    if isinstance(values, Grid):
        zero = values.nearest_index(0)
        return [*(values.index(n) - zero for n in _SMALL_NUMBERS if n in values), *ends]
    if isinstance(values, Interval):
        return [*(float(n) for n in _SMALL_NUMBERS if n in values), *ends]
    return []
