"""The generators of new trees.

A generator's depth is only an aim. A tree is never deeper than the space allows, and is deeper than
the aim if its types need that.
"""

from collections.abc import Sequence

import attrs

from stgp.errors import require_integer, require_rate
from stgp.trees.depths import MAX_DEPTH
from stgp.variation.bases import ArrayGenerator
from stgp.variation.encoding import OperatorTable
from stgp.variation.loops.generation import BY_WEIGHT, GROW, GROW_AND_PRUNE, RAMPED
from stgp.variation.space import MAX_SIZE


def _chance(leaves: float | None) -> float:
    """The checked chance of a leaf, as a routine reads it."""
    if leaves is None:
        return BY_WEIGHT
    require_rate("leaves", leaves)
    return leaves


@attrs.frozen
class Full(ArrayGenerator):
    """Makes trees with functions down to a depth, wherever the types allow, and then leaves.

    Args:
        depth: That depth. The space's limit may lower it, and types that need more may raise it.

    Example:
        >>> def f(x: float) -> float: ...
        >>> primitives = stgp.PrimitiveSet([library.add, library.mul], signature=f)
        >>> space, rng = operators.Space.of(primitives), np.random.default_rng(0)
        >>> tree = operators.Full(depth=3)(space, rng)
        >>> tree.depth, tree.size
        (3, 15)
    """

    depth: int = 4

    def __attrs_post_init__(self) -> None:
        require_integer("depth", self.depth, 0, MAX_DEPTH)

    def encode(self, table: OperatorTable) -> Sequence[float]:
        return GROW, 0.0, self.depth, False


@attrs.frozen
class Grow(ArrayGenerator):
    """Makes trees of any shape, down to a depth.

    Args:
        depth: That depth. The space's limit may lower it, and types that need more may raise it.
        leaves: The chance of a leaf at each node. By default, the leaves' share of the set.

    Example:
        >>> def f(x: float) -> float: ...
        >>> primitives = stgp.PrimitiveSet([library.add, library.mul], signature=f)
        >>> space, rng = operators.Space.of(primitives), np.random.default_rng(0)
        >>> sorted({str(operators.Grow(depth=1)(space, rng)) for _ in range(30)})
        ['add(x, x)', 'mul(x, x)', 'x']
    """

    depth: int = 4
    leaves: float | None = None

    def __attrs_post_init__(self) -> None:
        require_integer("depth", self.depth, 0, MAX_DEPTH)
        _chance(self.leaves)

    def encode(self, table: OperatorTable) -> Sequence[float]:
        return GROW, _chance(self.leaves), self.depth, False


@attrs.frozen
class RampedHalfAndHalf(ArrayGenerator):
    """The default generator: `Full` or `Grow`, equally often, at a random depth.

    Args:
        low, high: The range of that depth, both included.
        leaves: As for `Grow`.

    Example:
        >>> def f(x: float) -> float: ...
        >>> primitives = stgp.PrimitiveSet([library.add, library.mul], signature=f)
        >>> space, rng = operators.Space.of(primitives), np.random.default_rng(0)
        >>> generate = operators.RampedHalfAndHalf(low=1, high=3, leaves=0.0)
        >>> {generate(space, rng).depth for _ in range(30)}
        {1, 2, 3}
    """

    low: int = 2
    high: int = 6
    leaves: float | None = None

    def __attrs_post_init__(self) -> None:
        require_integer("low", self.low, 0, MAX_DEPTH)
        require_integer("high", self.high, self.low, MAX_DEPTH)
        _chance(self.leaves)

    def encode(self, table: OperatorTable) -> Sequence[float]:
        return RAMPED, _chance(self.leaves), self.low, self.high


@attrs.frozen
class GrowAndPrune(ArrayGenerator):
    """Grows a tree, and then cuts uniformly chosen branches to leaves until it is small enough.

    Args:
        size: The most nodes that it may keep.
        depth, leaves: As for `Grow`.

    Example:
        >>> def f(x: float) -> float: ...
        >>> primitives = stgp.PrimitiveSet([library.add, library.mul], signature=f)
        >>> space, rng = operators.Space.of(primitives), np.random.default_rng(0)
        >>> max(operators.GrowAndPrune(size=7)(space, rng).size for _ in range(20))
        7
    """

    size: int = 24
    depth: int = 6
    leaves: float | None = None

    def __attrs_post_init__(self) -> None:
        require_integer("size", self.size, 1)
        require_integer("depth", self.depth, 0, MAX_DEPTH)
        _chance(self.leaves)

    def encode(self, table: OperatorTable) -> Sequence[float]:
        return GROW_AND_PRUNE, _chance(self.leaves), self.depth, min(self.size, MAX_SIZE)
