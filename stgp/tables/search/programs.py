"""The fitness, the operators and the local search that `evolve` is given.

A program is a sum of terms, under the root of its link unless that is the plain one. `evolve` sees
it as a tree, and the operators here work on it as a `LinkedSum`.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from stgp import Population, Score
from stgp.aliases import Rng
from stgp.constants import Dataset
from stgp.operators import Space, pick
from stgp.tables import language
from stgp.tables.language import ONE, NodeTuple, Terms, as_number, is_function, sum_of, terms_of
from stgp.tables.search.algebra import Algebra
from stgp.tables.search.constraints import Constraints
from stgp.tables.search.dictionary import PieceDictionary
from stgp.tables.search.grid import Elites
from stgp.tables.search.guided_mutation import GuidedMutations
from stgp.tables.search.random_mutation import RandomMutations, cross
from stgp.tables.search.terms import TermFitter, formula_size
from stgp.trees.expr import Expr, Tree
from stgp.trees.nodes import Call, Node
from stgp.types.terms import FLOAT

TermMutation: TypeAlias = Callable[[Terms, Rng], Terms]

MAX_DEPTH = 100


_UNLINKING_RATE = 0.06
"""How often a mutation turns a program on another link into one for the plain target."""
_EXPONENT_TOLERANCE = 0.15
"""When it does, a fitted exponent this near to a multiple of 0.5 is rounded."""


class LinkedSum(NamedTuple):
    """A program: the index of a link, and the terms that are fitted on it."""

    link: int
    terms: Terms


class SumOperators:
    """The operators of one search.

    Attributes:
        fitters: One for each link, the plain one first.
        read: Gives the `LinkedSum` of a tree.
    """

    def __init__(
        self,
        dataset: Dataset,
        fitters: Sequence[TermFitter],
        algebra: Algebra,
        constraints: Constraints,
        seed: int,
    ) -> None:
        self.fitters, self._algebra, self._constraints = fitters, algebra, constraints
        self.max_size = 2 * fitters[0].max_size
        """The most nodes in a program, which may be too large until a term is dropped."""
        self._variables = dataset.primitives.grammar.vocabulary.variables
        calls = (call for call in dataset.calls if is_function(call) and constraints.allows(call))
        functions = [call for call in calls if {*call.params, call.type} == {FLOAT}]
        unary = [call for call in functions if len(call.params) == 1]
        space = Space.of(dataset.primitives, max_depth=MAX_DEPTH, max_size=fitters[0].max_size)
        self._unguided = RandomMutations(self._variables, unary, algebra, space)
        dictionary = PieceDictionary(dataset, functions, algebra, constraints, seed)
        self._guided = [GuidedMutations(fitter, dictionary, algebra) for fitter in fitters]
        self._mutations = list(map(self._weighted_mutations, self._guided))
        roots = (fitter.link.root for fitter in fitters)
        self._roots: list[Node | None] = [Call.of(root, ()) if root else None for root in roots]
        self.read = functools.lru_cache(1 << 12)(self._read)

    def _weighted_mutations(self, guided: GuidedMutations) -> list[TermMutation]:
        """Each mutation, as many times as its weight."""
        unguided = self._unguided
        weights: dict[TermMutation, int] = {
            guided.add_term: 8,
            guided.replace_term: 8,
            guided.edit_inside: 8,
            guided.replace_factor: 4,
            guided.wrap_terms: 1,
            guided.fit_exponents: 2,
            guided.freeze_subtree: 2,
            unguided.add_term: 1,
            unguided.branch_term: 2,
            unguided.change_term: 4,
            unguided.drop_term: 3,
            unguided.mutate_term: 3,
            unguided.round_constant: 2,
        }
        return [mutation for mutation, weight in weights.items() for _ in range(weight)]

    def tree(self, program: LinkedSum) -> Tree:
        """The tree of a program; the inverse of `read`."""
        total, root = sum_of(program.terms or [(ONE,)]), self._roots[program.link]
        if root is None:
            return total
        return Expr((root, *total.nodes), bytes([0, *(depth + 1 for depth in total.depths)]))

    def _read(self, expr: Tree) -> LinkedSum:
        link = self._roots.index(expr.node) if expr.node in self._roots else 0
        terms = terms_of(expr.children[0] if link else expr)
        return LinkedSum(link, self.fitters[link].simplified(terms))

    def _child(self, link: int, terms: Terms, fallback: Tree) -> Tree:
        """The tree of some terms once they are simplified, or `fallback` if that is too large."""
        terms = self.fitters[link].simplified(terms)
        if formula_size(terms) > self.max_size:
            return fallback
        child = self.tree(LinkedSum(link, terms))
        return child if child.depth <= MAX_DEPTH else fallback

    def seeds(self, formulas: Sequence[NodeTuple]) -> Iterator[Tree]:
        """Programs for the first generation: the user's formulas, power laws and linear models."""
        fallback = sum_of([(ONE,)])
        for formula in formulas:
            yield self._child(0, (formula,), fallback)
        if scale := self._constraints.dimensional_analysis[0]:
            yield self._child(0, (self._algebra.build_product(1.0, scale),), fallback)
        for link, fitter in enumerate(self.fitters):
            if fitter.free_terms:
                yield self.tree(LinkedSum(link, ()))
                for tolerance in 0.0, 0.25:
                    law = self._unlinked(LinkedSum(link, ()), tolerance, has_intercept=False)
                    yield self._child(0, law, fallback)
        yield from (self._child(0, terms, fallback) for terms in self.linear_models)

    @functools.cached_property
    def linear_models(self) -> list[Terms]:
        """The sums of columns that forward selection gives, from one column up."""
        plain, models = self.fitters[0], list[Terms]()
        columns, terms = list(plain.simplified(map(as_number, self._variables))), Terms()
        while columns and formula_size(terms) + 4 <= plain.max_size:
            errors = [one.error for one in plain.fit([(*terms, column) for column in columns])]
            models.append(terms := (*terms, columns.pop(int(np.argmin(errors)))))
        return models

    def generate(self, space: Space, rng: Rng) -> Tree:
        link = int(rng.random() * len(self.fitters))
        return self._child(link, self._unguided.generate(rng), sum_of([(ONE,)]))

    def mutate(self, expr: Tree, space: Space, rng: Rng) -> Tree:
        link, terms = self.read(expr)
        if link and rng.random() < _UNLINKING_RATE:
            whole = self._unlinked(LinkedSum(link, terms), _EXPONENT_TOLERANCE, rng.random() < 0.5)
            return self._child(0, whole, expr)
        mutation = pick(self._mutations[link], rng) if terms else self._guided[link].add_term
        return self._child(link, mutation(terms, rng), expr)

    def cross(self, first: Tree, second: Tree, space: Space, rng: Rng) -> Sequence[Tree]:
        (link, terms), (_, donated) = self.read(first), self.read(second)
        if not (terms and donated):
            return [first]
        return [self._child(link, cross(terms, donated, rng), first)]

    def scores(self, exprs: Sequence[Tree]) -> list[Score]:
        programs, found = list(map(self.read, exprs)), dict[LinkedSum, Score]()
        for link, group in self._by_link(programs):
            scores = self.fitters[link].scores([program.terms for program in group], link)
            found.update(zip(group, scores, strict=True))
        return [found[program] for program in programs]

    def improve(self, children: list[Tree], parents: Population | None, rng: Rng) -> list[Tree]:
        """The local search: fit the constants inside each child's terms."""
        elites, programs = Elites.of(parents), list(map(self.read, children))
        found: dict[LinkedSum, Terms] = {}
        for link, group in self._by_link(programs):
            fitter = self.fitters[link]
            to_beat = elites.least_errors(link, fitter.max_size)
            improved = fitter.improved([program.terms for program in group], to_beat, rng)
            found.update(zip(group, improved, strict=True))
        return [
            child if found[old] == old.terms else self._child(old.link, found[old], child)
            for child, old in zip(children, programs, strict=True)
        ]

    def adapt_to(self, elites: Elites) -> None:
        """Suit the next generation's mutations to the errors so far."""
        for guided in self._guided:
            guided.is_noisy = not elites.is_clean

    def _by_link(self, programs: Sequence[LinkedSum]) -> Iterator[tuple[int, list[LinkedSum]]]:
        for link in sorted({program.link for program in programs}):
            yield link, [program for program in programs if program.link == link]

    def _unlinked(self, program: LinkedSum, tolerance: float, has_intercept: bool) -> Terms:
        """A program as one term for the plain target, where its error is the true one."""
        fitter = self.fitters[program.link]
        if not program.terms + fitter.free_terms:
            return ()
        (fit,) = fitter.fit([program.terms])
        if fit.error == np.inf:
            return ()
        if not self._constraints.allows(language.POW):
            tolerance = 0.25
        return (fitter.formula(fit, tolerance, has_intercept),)
