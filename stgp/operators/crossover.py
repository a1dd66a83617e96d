"""Crossover: a subtree of one parent takes the place of one that it can stand in for."""

import attrs

from stgp.errors import require_whole
from stgp.operators.generation import RampedHalfAndHalf
from stgp.operators.points import RandomPoint
from stgp.operators.protocols import Generator, Points, Rng, Tree
from stgp.operators.space import Space, graft
from stgp.trees.depths import end_of

_ATTEMPTS = range(8)


@attrs.frozen
class SubtreeCrossover:
    """A point in the first parent, and one in the second among those that keep types and limits.

    With `children=2` the two subtrees swap. Parents with no such points are returned as they are.
    """

    children: int = 2
    points: Points = RandomPoint()

    def __attrs_post_init__(self) -> None:
        require_whole("children", self.children, 1, 2)

    def __call__(self, mother: Tree, father: Tree, space: Space, rng: Rng) -> tuple[Tree, ...]:
        slot_at, swap = space.grammar.slot_at, self.children == 2
        mine, theirs = mother.depths, father.depths
        too_deep, is_scoped = space.max_depth + 1, space.grammar.slots.is_scoped
        last = 0

        def fits(first: int) -> bool:
            nonlocal last
            if not slot.accepts(father.nodes[first]):
                return False
            last = end_of(theirs, first)
            growth, sinking = (last - first) - (end - start), mine[start] - theirs[first]
            if (
                len(mine) + growth > space.max_size
                or theirs.find(too_deep - sinking, first, last) >= 0
            ):
                return False
            if is_scoped and not slot.takes(father, first, last):
                return False
            return not swap or (
                len(theirs) - growth <= space.max_size
                and mine.find(too_deep + sinking, start, end) < 0
                and slot_at(father, first).takes(mother, start, end)
            )

        for _ in _ATTEMPTS:
            start = self.points(mother, None, rng) or 0
            end, slot = end_of(mine, start), slot_at(mother, start)
            first = self.points(father, fits, rng)
            if first is not None:
                last = end_of(theirs, first)
                child = graft(mother, start, end, father, first, last)
                return (child, graft(father, first, last, mother, start, end)) if swap else (child,)
        return (mother, father)[: self.children]


@attrs.frozen
class HeadlessChicken:
    """A mutation: crossover with a new random program."""

    generate: Generator = RampedHalfAndHalf()
    points: Points = RandomPoint()

    def __call__(self, expr: Tree, space: Space, rng: Rng) -> Tree:
        return SubtreeCrossover(1, self.points)(expr, self.generate(space, rng), space, rng)[0]
