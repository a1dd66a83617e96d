"""Random generation, mutation and crossover of sums of terms, with constants scaled to the data."""

from __future__ import annotations

from collections.abc import Sequence

import attrs

from stgp.aliases import Rng
from stgp.operators import (
    Grow,
    HoistMutation,
    OneOf,
    PointMutation,
    Space,
    SubtreeMutation,
    pick,
)
from stgp.tables.language import (
    ADD,
    DIV,
    MUL,
    SQUARE,
    SUB,
    WHEN,
    NodeTuple,
    Terms,
    as_number,
    constants_in,
    float_positions,
    number,
    replaced,
    subtree_at,
    tree_of,
    with_constants,
)
from stgp.tables.search.algebra import Algebra
from stgp.trees.expr import subtree_end
from stgp.trees.nodes import Call, Variable
from stgp.types.terms import FLOAT

_TREE_MUTATION = OneOf(
    SubtreeMutation(Grow(2)), PointMutation(), HoistMutation(), weights=(2, 3, 3)
)


def cross(first: Terms, second: Terms, rng: Rng) -> Terms:
    """Add one of the second parent's terms to the first, or do subtree crossover on two terms."""
    term = pick(second, rng)
    if rng.random() < 0.6:
        return (*first, term)
    others, host = _without_one(first, rng)
    subtree = subtree_at(term, pick(float_positions(term), rng))
    return (*others, replaced(host, pick(float_positions(host), rng), subtree))


def _without_one(terms: Terms, rng: Rng) -> tuple[Terms, NodeTuple]:
    """All terms but a random one, and that one."""
    index = int(rng.random() * len(terms))
    return terms[:index] + terms[index + 1 :], terms[index]


@attrs.frozen
class RandomMutations:
    """The unguided operators. Each mutation takes a program's terms and returns new ones.

    Attributes:
        variables: The formula's variables.
        functions: The allowed functions of one float.
        algebra: Gives the range of a subtree, which new constants are scaled to.
        space: The limits on one term.
    """

    variables: Sequence[Variable]
    functions: Sequence[Call]
    algebra: Algebra
    space: Space

    def generate(self, rng: Rng) -> Terms:
        return tuple(self._term(rng) for _ in range(1 + int(rng.random() * 3)))

    def add_term(self, terms: Terms, rng: Rng) -> Terms:
        return (*terms, self._term(rng))

    def branch_term(self, terms: Terms, rng: Rng) -> Terms:
        """Add a changed copy of a term. If the two are much alike, pruning drops the weaker."""
        return (*terms, self._changed(pick(terms, rng), rng))

    def change_term(self, terms: Terms, rng: Rng) -> Terms:
        others, term = _without_one(terms, rng)
        return (*others, self._changed(term, rng))

    def drop_term(self, terms: Terms, rng: Rng) -> Terms:
        return _without_one(terms, rng)[0]

    def mutate_term(self, terms: Terms, rng: Rng) -> Terms:
        """Apply the engine's subtree, point or hoist mutation, which can reach every primitive."""
        others, term = _without_one(terms, rng)
        if tree_of(term) not in self.space:
            return others
        return (*others, _TREE_MUTATION(tree_of(term), self.space, rng).nodes)

    def round_constant(self, terms: Terms, rng: Rng) -> Terms:
        """Set a constant to 0, ±1 or a multiple of 0.5, so that simplification may remove it."""
        others, term = _without_one(terms, rng)
        if not (constants := constants_in(term)):
            return others
        at, value = pick(list(constants.items()), rng)
        simple = pick((0.0, 1.0 if value > 0 else -1.0, round(2 * value) / 2), rng)
        return (*others, with_constants(term, {at: simple}))

    def _leaf(self, rng: Rng) -> NodeTuple:
        return as_number(pick(self.variables, rng))

    def _factor(self, rng: Rng) -> NodeTuple:
        leaf = self._leaf(rng)
        return leaf if rng.random() < 0.6 or leaf[0] is WHEN else self._wrapped(leaf, rng)

    def _term(self, rng: Rng) -> NodeTuple:
        term = self._factor(rng)
        while rng.random() < 0.4:
            term = self._multiplied(term, rng)
        return term

    def _multiplied(self, nodes: NodeTuple, rng: Rng) -> NodeTuple:
        factor = self._factor(rng)
        if factor[0] is WHEN:
            return (WHEN, factor[1], *nodes)
        return (MUL if rng.random() < 0.55 else DIV, *nodes, *factor)

    def _changed(self, term: NodeTuple, rng: Rng) -> NodeTuple:
        start = 0 if rng.random() < 0.5 else int(rng.random() * len(term))
        if term[start].type != FLOAT:
            start = 0
        end = subtree_end(term, start)
        change = self._multiplied if rng.random() < (0.35 if start else 0.8) else self._wrapped
        return term[:start] + change(term[start:end], rng) + term[end:]

    def _wrapped(self, nodes: NodeTuple, rng: Rng) -> NodeTuple:
        """A function of a subtree, or a sum with it. New constants suit the subtree's range."""
        low, high = self.algebra.bounds(nodes) or (0.0, 1.0)
        size, draw = max(abs(low), abs(high)) or 1.0, rng.random()
        if draw < 0.15:
            offset = pick((1.0, -1.0, size * rng.normal(), -low * rng.random()), rng)
            return (ADD, *nodes, number(offset))
        if draw < 0.35:
            other = self._term(rng)
            other_size = max(map(abs, self.algebra.bounds(other) or (1.0,))) or 1.0
            if rng.random() < 0.5:
                return (pick((ADD, SUB), rng), *nodes, *other)
            return (ADD, *nodes, MUL, number(0.3 * size / other_size * rng.normal()), *other)
        function = pick([SQUARE, *self.functions], rng)
        if draw < 0.7:
            return (function, *nodes)
        if draw < 0.85:
            return (function, MUL, number(3 * rng.normal() / size), *nodes)
        if function is SQUARE:
            return (SQUARE, SUB, *nodes, number(rng.uniform(low, high)))
        slope = 2 * rng.normal() / ((high - low) or size)
        offset = 1 - slope * rng.uniform(low, high)
        return (function, ADD, MUL, number(slope), *nodes, number(offset))
