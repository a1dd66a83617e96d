"""Random trees that are likely to expose a bug in code that handles trees.

Such a bug needs a pattern, like `sub(a, a)`, `mul(a, 0)` or `neg(neg(a))`, which uniform choices
seldom make. So each tree has its own size, uses only a few of the set's symbols (swarm testing),
favours constants at the edges, and repeats some of its subtrees.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TypeVar

import numpy as np

from stgp.grammar.slots import Slot
from stgp.grammar.vocabulary import Symbol
from stgp.trees.constants import Ephemeral, Grid, Interval
from stgp.trees.expr import Expr
from stgp.trees.nodes import Constant, Node
from stgp.types.terms import Type
from stgp.variation.space import Space

T = TypeVar("T")

_SMALL_NUMBERS = (0, 0, 1, 1, -1, -1, 2)
_EDGE_CONSTANT_RATE = 0.8
_REPEAT_RATES = (0.3, 0.9)
"""How often an argument repeats a nearby subtree, if one has its size. A tree has one of these."""
_SIZE_TOLERANCE = 2
"""By how many nodes a repeated subtree may miss the size that was meant for its place."""
_FEWEST_SYMBOLS = 3
"""That a tree may use, among the functions of one type and among its leaves."""
_SHARE_CONCENTRATION = 0.3
"""Of the Dirichlet distribution that splits a size. Below 1, one argument tends to take most."""


def edge_constants(source: Ephemeral) -> list[float]:
    """The ends of a source's range, and the small numbers in it. 0, 1 and -1 come twice."""
    values = source.values
    if isinstance(values, Grid):
        ends = [values.at(0), values.at(values.count - 1)]
        return [*(values.cls(x) for x in _SMALL_NUMBERS if x in values), *ends, *ends]
    if isinstance(values, Interval):
        ends = [values.low, values.high]
        return [*(float(x) for x in _SMALL_NUMBERS if x in values), *ends, *ends]
    return []


def repeatable(earlier: Sequence[Expr[object]]) -> list[tuple[Expr[object], ...]]:
    """What a subtree may repeat: for each earlier argument, nearest first, it and its children."""
    return [(argument, *argument.children) for argument in reversed(earlier)]


def admits(space: Space, expr: Expr[object]) -> bool:
    """Whether a subtree from elsewhere has the type, scope and limits of a space."""
    return expr in space and space.slot.takes(expr, 0, expr.size)


def next_argument(space: Space, node: Node, children: Sequence[Expr[object]]) -> Space:
    """The space of the argument after `children`, which leaves room for those that follow it."""
    slot, *later = space.slot.under(node)[len(children) :]
    depth = space.max_depth - 1
    others = sum(child.size for child in children) + sum(each.least_size(depth) for each in later)
    return Space(space.grammar, slot, depth, space.max_size - 1 - int(others))


class TreeSampler:
    """Makes one tree. The symbols that it may use, and how often it repeats, are drawn once."""

    def __init__(self, rng: np.random.Generator) -> None:
        self._rng = rng
        self._repeat_rate = self._one_of(_REPEAT_RATES)
        self._enabled: dict[Type, set[str]] = {}

    def tree(self, space: Space, size: int, earlier: Sequence[Expr[object]] = ()) -> Expr[object]:
        """A tree of the space, with about `size` nodes.

        `earlier` are the arguments that come before it, of its parent and of its other ancestors.
        """
        symbol = self._symbol(space, size)
        if isinstance(symbol, Ephemeral):
            return Expr.of(self._constant(symbol))
        children: list[Expr[object]] = []
        shares = self._shares(space.slot.under(symbol))
        for index, share in enumerate(shares):
            below, before = next_argument(space, symbol, children), [*earlier, *children]
            # Each argument has one node, and its share of the others that are left.
            spare = size - 1 - sum(child.size for child in children) - len(shares[index:])
            wanted = 1 + (round(spare * share / sum(shares[index:])) if share else 0)
            children.append(self._repeat(below, wanted, before) or self.tree(below, wanted, before))
        return Expr.of(symbol, children)

    def _repeat(
        self, space: Space, size: int, earlier: Sequence[Expr[object]]
    ) -> Expr[object] | None:
        """Now and then, a nearby subtree that fits here and has about `size` nodes."""
        if not earlier or self._rng.random() >= self._repeat_rate:
            return None
        parts = repeatable(earlier)[min(self._rng.geometric(0.8), len(earlier)) - 1]
        if len(parts) == 1:  # There are few leaves, so they repeat by chance.
            return None
        near = (part for part in parts if abs(part.size - size) <= _SIZE_TOLERANCE)
        options = [part for part in near if admits(space, part)]
        return self._one_of(options) if options else None

    def _symbol(self, space: Space, size: int) -> Symbol:
        slot, room = space.slot, min(size + 1, space.max_size)
        functions = slot.functions(space.max_depth, room).symbols if size > 1 else ()
        symbols = functions or slot.leaves.symbols
        if not symbols:  # No tree of this type is so small.
            symbols = slot.functions(space.max_depth, int(slot.least_size(space.max_depth))).symbols
        if slot.type not in self._enabled:
            subsets = self._subset(list(slot.row.branches)), self._subset(slot.leaves.symbols)
            self._enabled[slot.type] = set.union(*subsets)
        options = [symbol for symbol in symbols if symbol.name in self._enabled[slot.type]]
        # A source of constants stands for many leaves, so it counts twice.
        options += [symbol for symbol in options if isinstance(symbol, Ephemeral)]
        return self._one_of(options or symbols)

    def _subset(self, symbols: Sequence[Symbol]) -> set[str]:
        """The names of some symbols. Their number is log-uniform, so it is often small."""
        names = list(dict.fromkeys(symbol.name for symbol in symbols))
        most = max(len(names), _FEWEST_SYMBOLS) + 1
        count = int(math.exp(self._rng.uniform(math.log(_FEWEST_SYMBOLS), math.log(most + 1))))
        return {names[at] for at in self._rng.permutation(len(names))[:count]}

    def _shares(self, slots: Sequence[Slot]) -> list[float]:
        """How to split a size among some arguments. One that must be a leaf has no share."""
        return [
            self._rng.gamma(_SHARE_CONCENTRATION) if slot.row.branches else 0.0 for slot in slots
        ]

    def _constant(self, source: Ephemeral) -> Constant:
        edges = edge_constants(source)
        if edges and self._rng.random() < _EDGE_CONSTANT_RATE:
            return source.holding(self._one_of(edges))
        return source.draw(self._rng)

    def _one_of(self, options: Sequence[T]) -> T:
        return options[int(self._rng.integers(len(options)))]
