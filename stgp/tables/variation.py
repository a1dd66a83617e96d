"""Operators that know that a formula is a sum of terms, and the scale of each column."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import attrs

from stgp.operators import (
    Grow,
    HoistMutation,
    Mutation,
    OneOf,
    PointMutation,
    Space,
    SubtreeCrossover,
    SubtreeMutation,
    pick,
)
from stgp.tables.intervals import Interval, bounds
from stgp.tables.language import (
    ADD,
    DIV,
    MUL,
    ONE,
    SQUARE,
    SUB,
    WHEN,
    Nodes,
    Rng,
    Tree,
    number,
    sum_of,
    terms_of,
)
from stgp.trees.expr import end_among
from stgp.trees.nodes import Call, Node, Variable
from stgp.types.terms import FLOAT

_SUBTREES = SubtreeCrossover(children=1)


def _within(terms: Sequence[Nodes], space: Space, otherwise: Tree) -> Tree:
    child = sum_of(terms) if sum(map(len, terms)) + len(terms) <= space.max_size else otherwise
    return child if child in space else otherwise


def cross(mother: Tree, father: Tree, space: Space, rng: Rng) -> Sequence[Tree]:
    """One of the father's terms joins the mother's; or else a subtree moves, as usual."""
    if rng.random() < 0.4:
        return _SUBTREES(mother, father, space, rng)
    return [_within([*terms_of(mother), pick(terms_of(father), rng)], space, mother)]


@attrs.frozen
class Editor:
    """`functions` take one float and give one."""

    variables: Sequence[Variable]
    functions: Sequence[Call]
    ranges: Mapping[str, Interval]

    @property
    def mutation(self) -> Mutation:
        usual = SubtreeMutation(Grow(2)), PointMutation(), HoistMutation()
        own = self.add_term, self.branch_term, self.change_term, self.drop_term
        return OneOf(*own, *usual, weights=(2, 4, 6, 1, 1, 1.5, 1.5))

    def generate(self, space: Space, rng: Rng) -> Tree:
        terms = [self._term(rng) for _ in range(1 + int(rng.random() * 3))]
        return _within(terms, space, sum_of([self._leaf(rng)]))

    def curves(self, most: int) -> list[Tree]:
        """Each function of a multiple of each column, if there are few enough."""
        sizes = {v: max(map(abs, self.ranges[v.name])) for v in self.variables if v.type == FLOAT}
        found = [
            sum_of([(function, MUL, number(slope / (size or 1)), variable)])
            for variable, size in sizes.items()
            for function in self.functions
            for slope in (-2, 2)
        ]
        return found if len(found) <= most else []

    def add_term(self, expr: Tree, space: Space, rng: Rng) -> Tree:
        return _within([*terms_of(expr), self._term(rng)], space, expr)

    def branch_term(self, expr: Tree, space: Space, rng: Rng) -> Tree:
        """A changed copy of a term joins it. If the two are much alike, the weaker will go."""
        terms = terms_of(expr)
        return _within([*terms, self._changed(pick(terms, rng), rng)], space, expr)

    def change_term(self, expr: Tree, space: Space, rng: Rng) -> Tree:
        terms = terms_of(expr)
        if len(terms) > 1 and rng.random() < 0.1:
            factor = self._factor(rng)
            operator = pick((MUL, DIV), rng)
            return _within([(operator, *term, *factor) for term in terms], space, expr)
        index = int(rng.random() * len(terms))
        terms[index] = self._changed(terms[index], rng)
        return _within(terms, space, expr)

    def drop_term(self, expr: Tree, space: Space, rng: Rng) -> Tree:
        terms = terms_of(expr)
        del terms[int(rng.random() * len(terms))]
        return sum_of(terms) if terms else expr

    def _leaf(self, rng: Rng) -> Nodes:
        variable: Node = pick(self.variables, rng)
        return (variable,) if variable.type == FLOAT else (WHEN, variable, ONE)

    def _factor(self, rng: Rng) -> Nodes:
        leaf = self._leaf(rng)
        return leaf if rng.random() < 0.6 or leaf[0] is WHEN else self._wrapped(leaf, rng)

    def _term(self, rng: Rng) -> Nodes:
        term = self._factor(rng)
        while rng.random() < 0.4:
            term = self._multiplied(term, rng)
        return term

    def _multiplied(self, nodes: Nodes, rng: Rng) -> Nodes:
        factor = self._factor(rng)
        if factor[0] is WHEN:
            return (WHEN, factor[1], *nodes)
        return (MUL if rng.random() < 0.55 else DIV, *nodes, *factor)

    def _changed(self, term: Nodes, rng: Rng) -> Nodes:
        start = 0 if rng.random() < 0.5 else int(rng.random() * len(term))
        start *= term[start].type == FLOAT
        end = end_among(term, start)
        change = self._multiplied if rng.random() < (0.35 if start else 0.8) else self._wrapped
        return term[:start] + change(term[start:end], rng) + term[end:]

    def _wrapped(self, nodes: Nodes, rng: Rng) -> Nodes:
        """A function of a subtree, or a sum with it. New constants are of the scale that suits."""
        low, high = bounds(nodes, self.ranges) or (0.0, 1.0)
        size, luck = max(abs(low), abs(high)) or 1.0, rng.random()
        if luck < 0.15:
            return (
                ADD,
                *nodes,
                number(pick((1.0, -1.0, size * rng.normal(), -low * rng.random()), rng)),
            )
        if luck < 0.35:
            other = self._term(rng)
            theirs = max(map(abs, bounds(other, self.ranges) or (1.0,))) or 1.0
            if rng.random() < 0.5:
                return (pick((ADD, SUB), rng), *nodes, *other)
            return (ADD, *nodes, MUL, number(0.3 * size / theirs * rng.normal()), *other)
        function = pick([SQUARE, *self.functions], rng)
        if luck < 0.7:
            return (function, *nodes)
        if luck < 0.85:
            return (function, MUL, number(3 * rng.normal() / size), *nodes)
        if function is SQUARE:
            return (SQUARE, SUB, *nodes, number(rng.uniform(low, high)))
        slope = 2 * rng.normal() / ((high - low) or size)
        return (
            function,
            ADD,
            MUL,
            number(slope),
            *nodes,
            number(1 - slope * rng.uniform(low, high)),
        )
