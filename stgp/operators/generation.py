"""Making new trees. The tables say what can be completed, so nothing here can dead-end.

A method's depth is an aim: it gives way to the space's limit, and to types that need more.
"""

import attrs

from stgp.errors import require_rate, require_whole
from stgp.grammar.tables import Slot
from stgp.operators.protocols import Rng, Tree
from stgp.operators.space import Space, graft
from stgp.trees.constants import Ephemeral
from stgp.trees.depths import MAX_DEPTH, end_of
from stgp.trees.expr import Expr
from stgp.trees.nodes import Node


def build(space: Space, depth: int, leaves: float | None, rng: Rng, branch: bool = False) -> Tree:
    """A tree of about a depth, in which a node is a leaf with the chance `leaves`, where it can be.

    Without `leaves`, that chance is their share of the weights. With `branch`, the root is no leaf.
    """
    uniform = rng.random

    def fill(
        slot: Slot, level: int, size: int, chance: float | None
    ) -> tuple[list[Node], list[int]]:
        room = depth - level
        ends, functions = slot.choices(room, size)
        if not functions.total:
            choice = ends
        elif not ends.total:
            choice = functions
        else:
            share = ends.total / (ends.total + functions.total) if chance is None else chance
            choice = ends if uniform() < share else functions
        symbol = choice.pick(uniform()).symbol
        if isinstance(symbol, Ephemeral):
            return [symbol.draw(rng)], [level]
        nodes, depths = [symbol], [level]
        if choice is ends:
            return nodes, depths
        # Each child may use all that its siblings do not need. Any of them may go first, so that
        # a tight size favours no side.
        slots = slot.under(symbol)
        needs = [int(child.least_size(room - 1)) for child in slots]
        spare = size - 1 - sum(needs)
        first = int(uniform() * len(slots)) if len(slots) > 1 else 0
        parts = []
        for index in range(first - len(slots), first):
            parts.append(part := fill(slots[index], level + 1, needs[index] + spare, leaves))
            spare -= len(part[0]) - needs[index]
        for index in range(-first, len(slots) - first):
            nodes += parts[index][0]
            depths += parts[index][1]
        return nodes, depths

    depth = min(depth, space.max_depth)
    while space.slot.least_size(depth) > space.max_size and depth < space.max_depth:
        depth += 1
    nodes, depths = fill(space.slot, 0, space.max_size, 0.0 if branch else leaves)
    return Expr(tuple(nodes), bytes(depths))


def smallest(space: Space, rng: Rng) -> Tree:
    """A tree of the least size that a space allows: a leaf, if there is one."""
    size = int(space.slot.least_size(space.max_depth))
    return build(Space(space.grammar, space.slot, space.max_depth, size), space.max_depth, 1.0, rng)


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
        return build(space, self.depth, 0.0, rng)


@attrs.frozen
class Grow:
    """Anything down to `depth`. A leaf has the chance `leaves`, or else the leaves' share."""

    depth: int = 4
    leaves: float | None = None

    def __attrs_post_init__(self) -> None:
        require_whole("depth", self.depth, 0, MAX_DEPTH)
        _require_chance(self.leaves)

    def __call__(self, space: Space, rng: Rng) -> Tree:
        return build(space, self.depth, self.leaves, rng)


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
        count = max(self.high, space.slot.fullest) - self.low + 1
        depth, full = divmod(int(rng.random() * 2 * count), 2)
        return build(space, self.low + depth, 0.0 if full else self.leaves, rng, self.low > 0)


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
        tree = build(space, self.depth, self.leaves, rng)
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
