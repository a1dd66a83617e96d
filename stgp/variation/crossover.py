"""Crossover: a subtree of one parent takes the place of one that it can stand in for."""

from collections.abc import Sequence

import attrs

from stgp.errors import require_integer
from stgp.variation.bases import ArrayCrossover, ArrayPoints
from stgp.variation.encoding import OperatorTable
from stgp.variation.loops.crossover import SUBTREE
from stgp.variation.points import RandomPoint
from stgp.variation.protocols import Points


@attrs.frozen
class SubtreeCrossover(ArrayCrossover):
    """A point in the first parent, and one in the second among those that keep types and limits.

    Parents with no such points are returned as they are.

    Args:
        children: With 2, the subtrees swap. With 1, the first parent takes the second's.
        points: What chooses them.

    Example:
        >>> def f(x: float, y: float) -> float: ...
        >>> primitives = stgp.PrimitiveSet([library.add, library.neg], signature=f)
        >>> space, rng = operators.Space.of(primitives), np.random.default_rng(0)
        >>> mother, father = primitives.parse("neg(x)"), primitives.parse("y")
        >>> cross = operators.SubtreeCrossover()
        >>> sorted({tuple(map(str, cross(mother, father, space, rng))) for _ in range(30)})
        [('neg(y)', 'x'), ('y', 'neg(x)')]
    """

    children: int = 2
    points: Points = RandomPoint()

    def __attrs_post_init__(self) -> None:
        require_integer("children", self.children, 1, 2)

    def encode(self, table: OperatorTable) -> Sequence[float]:
        return SUBTREE, self.children, table.add(self.points, ArrayPoints)
