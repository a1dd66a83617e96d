"""Crossover: a subtree of one parent takes the place of one that it can stand in for."""

from collections.abc import Callable, Sequence

import attrs

from stgp.errors import require_whole
from stgp.grammar.slots import Slot
from stgp.operators.generation import RampedHalfAndHalf
from stgp.operators.points import RandomPoint
from stgp.operators.protocols import Generator, Points, Rng, Tree
from stgp.operators.space import Space, graft
from stgp.trees.depths import end_of

_ATTEMPTS, _GUESSES = range(8), range(24)
_UNIFORM = RandomPoint()


@attrs.frozen
class SubtreeCrossover:
    """A point in the first parent, and one in the second among those that keep types and limits.

    With `children=2` the two subtrees swap. Parents with no such points are returned as they are.
    """

    children: int = 2
    points: Points = _UNIFORM

    def __attrs_post_init__(self) -> None:
        require_whole("children", self.children, 1, 2)

    def __call__(self, mother: Tree, father: Tree, space: Space, rng: Rng) -> Sequence[Tree]:
        return self.prepared(space, rng, rng.random)(mother, father)

    def prepared(
        self, space: Space, rng: Rng, uniform: Callable[[], float]
    ) -> Callable[[Tree, Tree], Sequence[Tree]]:
        """The same for many pairs, with each look-up done once. This is breeding's hot loop."""
        swapped, slot_at, points = (
            _swapper(space, self.children == 2),
            space.grammar.slot_at,
            self.points,
        )
        guesses = _GUESSES if points == _UNIFORM else ()

        def cross(mother: Tree, father: Tree) -> Sequence[Tree]:
            theirs = father.nodes
            for _ in _ATTEMPTS:
                start = (
                    int(uniform() * len(mother.nodes))
                    if guesses
                    else points(mother, None, rng) or 0
                )
                slot = slot_at(mother, start)
                for _ in guesses:  # A guess that fits is as uniform as a choice among all that do.
                    first = int(uniform() * len(theirs))
                    if slot.accepts(theirs[first]) and (
                        made := swapped(mother, start, slot, father, first)
                    ):
                        return made
                if made := searched(mother, start, slot, father):
                    return made
            return (mother, father)[: self.children]

        def searched(mother: Tree, start: int, slot: Slot, father: Tree) -> Sequence[Tree]:
            def fits(at: int) -> bool:
                return slot.accepts(father.nodes[at]) and bool(
                    swapped(mother, start, slot, father, at)
                )

            first = points(father, fits, rng)
            return () if first is None else swapped(mother, start, slot, father, first)

        return cross


def _swapper(
    space: Space, is_mutual: bool
) -> Callable[[Tree, int, Slot, Tree, int], Sequence[Tree]]:
    """A function that gives the children, unless one would break a type, a scope or a limit."""
    slot_at, is_scoped = space.grammar.slot_at, space.grammar.is_scoped
    # Depths rise one at a time, so a tree is too deep only if it has the first depth too many.
    largest, too_deep = space.max_size, space.max_depth + 1

    def swapped(mother: Tree, start: int, slot: Slot, father: Tree, first: int) -> Sequence[Tree]:
        if is_mutual and not (back := slot_at(father, first)).accepts(mother.nodes[start]):
            return ()
        end, last = end_of(mother.depths, start), end_of(father.depths, first)
        if is_scoped and not (
            slot.takes(father, first, last) and (not is_mutual or back.takes(mother, start, end))
        ):
            return ()
        child = graft(mother, start, end, father, first, last)
        if len(depths := child.depths) > largest or too_deep in depths:
            return ()
        if not is_mutual:
            return (child,)
        other = graft(father, first, last, mother, start, end)
        return () if len(depths := other.depths) > largest or too_deep in depths else (child, other)

    return swapped


@attrs.frozen
class HeadlessChicken:
    """A mutation: crossover with a new random program."""

    generate: Generator = RampedHalfAndHalf()
    points: Points = _UNIFORM

    def __call__(self, expr: Tree, space: Space, rng: Rng) -> Tree:
        return SubtreeCrossover(1, self.points)(expr, self.generate(space, rng), space, rng)[0]
