"""Making new trees.

A method's depth is an aim: it gives way to the space's limit, and to types that need more.
"""

import attrs

from stgp.errors import require_rate, require_whole
from stgp.grammar.drawing import draw
from stgp.operators.protocols import Rng, Tree
from stgp.operators.space import Space, graft
from stgp.trees.depths import MAX_DEPTH, end_of


def smallest(space: Space, rng: Rng) -> Tree:
    """A tree of the least size that a space allows: a leaf, if there is one."""
    size = int(space.slot.least_size(space.max_depth))
    return draw(Space(space.grammar, space.slot, space.max_depth, size), space.max_depth, 1.0, rng)


def _require_chance(leaves: float | None) -> None:
    if leaves is not None:
        require_rate("leaves", leaves)


@attrs.frozen
class Full:
    """Functions down to `depth`, wherever the types allow, and then leaves."""

    depth: int = 4

    def __attrs_post_init__(self) -> None:
        require_whole("depth", self.depth, 0, MAX_DEPTH)

    def __call__(self, space: Space, rng: Rng) -> Tree:
        return draw(space, self.depth, 0.0, rng)


@attrs.frozen
class Grow:
    """Anything down to `depth`. A leaf has the chance `leaves`, or else the leaves' share."""

    depth: int = 4
    leaves: float | None = None

    def __attrs_post_init__(self) -> None:
        require_whole("depth", self.depth, 0, MAX_DEPTH)
        _require_chance(self.leaves)

    def __call__(self, space: Space, rng: Rng) -> Tree:
        return draw(space, self.depth, self.leaves, rng)


@attrs.frozen
class RampedHalfAndHalf:
    """Full or grow, equally often, at a depth from `low` to `high`."""

    low: int = 2
    high: int = 6
    leaves: float | None = None

    def __attrs_post_init__(self) -> None:
        require_whole("low", self.low, 0, MAX_DEPTH)
        require_whole("high", self.high, self.low, MAX_DEPTH)
        _require_chance(self.leaves)

    def __call__(self, space: Space, rng: Rng) -> Tree:
        # The range stretches to where a primitive with deep arguments can be chosen too.
        count = max(self.high, space.slot.row.fullest) - self.low + 1
        depth, full = divmod(int(rng.random() * 2 * count), 2)
        return draw(space, self.low + depth, 0.0 if full else self.leaves, rng, self.low > 0)


@attrs.frozen
class GrowAndPrune:
    """Grow; then, while there are over `size` nodes, cut a uniformly chosen branch to a leaf."""

    size: int = 24
    depth: int = 6
    leaves: float | None = None

    def __attrs_post_init__(self) -> None:
        require_whole("size", self.size, 1)
        require_whole("depth", self.depth, 0, MAX_DEPTH)
        _require_chance(self.leaves)

    def __call__(self, space: Space, rng: Rng) -> Tree:
        tree = draw(space, self.depth, self.leaves, rng)
        while len(tree.nodes) > self.size:
            cuts = [
                (position, end, place)
                for position, place in enumerate(space.places(tree))
                if place.slot.least_size(place.max_depth)
                < (end := end_of(tree.depths, position)) - position
            ]
            if not cuts:
                break
            # The root is no branch, and goes only when nothing else can.
            position, end, place = cuts[int(rng.integers(len(cuts) > 1, len(cuts)))]
            stump = smallest(place, rng)
            tree = graft(tree, position, end, stump, 0, len(stump.nodes))
        return tree
