"""Making new trees.

A method's depth is an aim: it gives way to the space's limit, and to types that need more.
"""

from collections.abc import Sequence

import attrs

from stgp.errors import require_rate, require_whole
from stgp.trees.depths import MAX_DEPTH
from stgp.variation.bases import ArrayGenerator
from stgp.variation.encoding import OperatorTable
from stgp.variation.loops.generation import BY_WEIGHT, GROW, GROW_AND_PRUNE, RAMPED
from stgp.variation.space import MAX_SIZE


def _chance(leaves: float | None) -> float:
    if leaves is None:
        return BY_WEIGHT
    require_rate("leaves", leaves)
    return leaves


@attrs.frozen
class Full(ArrayGenerator):
    """Functions down to `depth`, wherever the types allow, and then leaves."""

    depth: int = 4

    def __attrs_post_init__(self) -> None:
        require_whole("depth", self.depth, 0, MAX_DEPTH)

    def encode(self, table: OperatorTable) -> Sequence[float]:
        return GROW, 0.0, self.depth, False


@attrs.frozen
class Grow(ArrayGenerator):
    """Anything down to `depth`. A leaf has the chance `leaves`, or else the leaves' share."""

    depth: int = 4
    leaves: float | None = None

    def __attrs_post_init__(self) -> None:
        require_whole("depth", self.depth, 0, MAX_DEPTH)
        _chance(self.leaves)

    def encode(self, table: OperatorTable) -> Sequence[float]:
        return GROW, _chance(self.leaves), self.depth, False


@attrs.frozen
class RampedHalfAndHalf(ArrayGenerator):
    """Full or grow, equally often, at a depth from `low` to `high`."""

    low: int = 2
    high: int = 6
    leaves: float | None = None

    def __attrs_post_init__(self) -> None:
        require_whole("low", self.low, 0, MAX_DEPTH)
        require_whole("high", self.high, self.low, MAX_DEPTH)
        _chance(self.leaves)

    def encode(self, table: OperatorTable) -> Sequence[float]:
        return RAMPED, _chance(self.leaves), self.low, self.high


@attrs.frozen
class GrowAndPrune(ArrayGenerator):
    """Grow; then, while there are over `size` nodes, cut a uniformly chosen branch to a leaf."""

    size: int = 24
    depth: int = 6
    leaves: float | None = None

    def __attrs_post_init__(self) -> None:
        require_whole("size", self.size, 1)
        require_whole("depth", self.depth, 0, MAX_DEPTH)
        _chance(self.leaves)

    def encode(self, table: OperatorTable) -> Sequence[float]:
        return GROW_AND_PRUNE, _chance(self.leaves), self.depth, min(self.size, MAX_SIZE)
