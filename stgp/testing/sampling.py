"""Random trees that are likely to expose a bug in code that handles trees.

Such a bug needs a pattern, like `sub(a, a)`, `mul(a, 0)` or `neg(neg(a))`, which uniform choices
seldom make. So each tree has its own size, uses only a few of the set's symbols (swarm testing),
favours constants at the edges, and repeats some of its subtrees.
"""

from __future__ import annotations

import math
import random
from collections.abc import Sequence
from typing import TypeAlias

from stgp.grammar.slots import Slot
from stgp.grammar.vocabulary import Choosable
from stgp.testing.constants import constant_for, random_code
from stgp.trees.constants import Ephemeral
from stgp.trees.expr import Expr
from stgp.trees.nodes import Node
from stgp.types.terms import Type
from stgp.variation.space import Space

ConstantCodes: TypeAlias = dict[tuple[Ephemeral, Node], float]
"""The code of each constant that was drawn, by its source and its node."""

_REPEAT_RATES = (0.5, 1.0)
"""How often an argument repeats a nearby subtree, if one has its size. A tree has one of these."""
_FARTHER_RATE = 0.2
"""How often a repeat passes over an earlier argument for the one before it."""
_WHOLE_ARGUMENT_RATE = 0.15
"""How often a repeat may be a whole argument, and not only one of its children.

A subtree such as `sub(a, a)` has a fixed value, and so hides any bug inside `a`.
"""
_SIZE_TOLERANCE = 2
"""By how many nodes a repeated subtree may miss the size that was meant for its place."""
_MIN_ENABLED = 3
"""The fewest branches, and the fewest leaves, of each type that a tree is allowed to use."""
_SHARE_CONCENTRATION = 0.8
"""The parameter of the Dirichlet distribution that splits a size among arguments.

Below 1, one argument tends to take most of it.
"""


def repeatable(argument: Expr[object]) -> tuple[Expr[object], ...]:
    """The parts of an argument that a later subtree may repeat: the argument and its children."""
    return argument, *argument.children


def admits(space: Space, expr: Expr[object]) -> bool:
    """Whether a subtree from elsewhere has the type, scope and limits of a space."""
    return expr in space and space.slot.fits_subtree(expr, 0, expr.size)


def next_argument(space: Space, node: Node, children: Sequence[Expr[object]]) -> Space:
    """The space of the argument after `children`, which leaves room for those that follow it."""
    slot, *later = space.slot.under(node)[len(children) :]
    depth = space.max_depth - 1
    others = sum(child.size for child in children) + sum(each.least_size(depth) for each in later)
    return Space(space.grammar, slot, depth, space.max_size - 1 - int(others))


class TreeSampler:
    """Makes one tree. The symbols that it may use, and how often it repeats, are drawn once."""

    def __init__(self, rng: random.Random) -> None:
        self.constant_codes: ConstantCodes = {}
        self._rng = rng
        self._repeat_rate = rng.choice(_REPEAT_RATES)
        self._enabled: dict[Type, set[str]] = {}

    def tree(self, space: Space, size: int, earlier: Sequence[Expr[object]] = ()) -> Expr[object]:
        """A tree of the space, with about `size` nodes.

        `earlier` are the arguments that come before it, of its parent and of its other ancestors.
        """
        symbol = self._symbol(space, size)
        if isinstance(symbol, Ephemeral):
            code = random_code(symbol, self._rng)
            node = constant_for(symbol, code)
            self.constant_codes[symbol, node] = code
            return Expr.of(node)
        children: list[Expr[object]] = []
        slots = space.slot.under(symbol)
        shares = self._shares(slots)
        least = [int(slot.least_size(space.max_depth - 1)) for slot in slots]
        for index, share in enumerate(shares):
            below, before = next_argument(space, symbol, children), [*earlier, *children]
            # Each argument has the least size of its type, and its share of the nodes left over.
            spare = max(size - 1 - sum(child.size for child in children) - sum(least[index:]), 0)
            wanted = least[index] + (round(spare * share / sum(shares[index:])) if share else 0)
            children.append(self._repeat(below, wanted, before) or self.tree(below, wanted, before))
        return Expr.of(symbol, children)

    def _repeat(
        self, space: Space, size: int, earlier: Sequence[Expr[object]]
    ) -> Expr[object] | None:
        """Now and then, a nearby subtree that fits here and has about `size` nodes."""
        if not earlier or self._rng.random() >= self._repeat_rate:
            return None
        index = len(earlier) - 1
        while index > 0 and self._rng.random() < _FARTHER_RATE:
            index -= 1
        if earlier[index].size == 1:  # There are few leaves, so they repeat by chance.
            return None
        parts = repeatable(earlier[index])
        if self._rng.random() >= _WHOLE_ARGUMENT_RATE:
            parts = parts[1:]
        options = [
            part
            for part in parts
            if abs(part.size - size) <= _SIZE_TOLERANCE and admits(space, part)
        ]
        return self._rng.choice(options) if options else None

    def _symbol(self, space: Space, size: int) -> Choosable:
        slot, room = space.slot, min(size + 1, space.max_size)
        branches = slot.branches_within(space.max_depth, room).symbols if size > 1 else ()
        symbols = branches or slot.leaves.symbols
        if not symbols:  # No tree of this type is so small.
            symbols = slot.branches_within(
                space.max_depth, int(slot.least_size(space.max_depth))
            ).symbols
        if (enabled := self._enabled.get(slot.type)) is None:
            enabled = self._subset(list(slot.row.branches)) | self._subset(slot.leaves.symbols)
            self._enabled[slot.type] = enabled
        options = [symbol for symbol in symbols if symbol.name in enabled]
        # A source of constants stands for many leaves, so it counts twice.
        options += [symbol for symbol in options if isinstance(symbol, Ephemeral)]
        return self._rng.choice(options or symbols)

    def _subset(self, symbols: Sequence[Choosable]) -> set[str]:
        """The names of some symbols. Their number is log-uniform, so it is often small."""
        names = list(dict.fromkeys(symbol.name for symbol in symbols))
        most = max(len(names), _MIN_ENABLED) + 1
        count = int(math.exp(self._rng.uniform(math.log(_MIN_ENABLED), math.log(most + 1))))
        return set(self._rng.sample(names, min(count, len(names))))

    def _shares(self, slots: Sequence[Slot]) -> list[float]:
        """How to split a size among some arguments. One that must be a leaf has no share."""
        return [
            self._rng.gammavariate(_SHARE_CONCENTRATION, 1) if slot.row.branches else 0.0
            for slot in slots
        ]
