"""The parts that `evolve` is given: the fitness, the operators and the local search.

A program is a sum of terms, under the root of its link unless that is the plain one.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from stgp import Population, Score
from stgp.constants import Dataset
from stgp.operators import Space, pick
from stgp.tables import language
from stgp.tables.language import ONE, Nodes, Rng, Terms, Tree, as_number, sum_of, terms_of
from stgp.tables.search.algebra import Algebra
from stgp.tables.search.constraints import Constraints, is_function
from stgp.tables.search.dictionary import Dictionary
from stgp.tables.search.grid import Cells
from stgp.tables.search.guided_mutation import Guide
from stgp.tables.search.random_mutation import Editor, cross
from stgp.tables.search.terms import TermFitter, printed_size
from stgp.trees.expr import Expr
from stgp.trees.nodes import Call, Node
from stgp.types.terms import FLOAT

Move: TypeAlias = Callable[[Terms, Rng], Terms]

MAX_DEPTH = 100


_UNLINKING_RATE = 0.06
_EXPONENT_TOLERANCE = 0.15


class Program(NamedTuple):
    """The index of a link, and the terms that are fitted on it."""

    link: int
    terms: Terms


class Programs:
    """The programs of one search. `fitters` has one for each link, the plain one first."""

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
        self._editor = Editor(self._variables, unary, algebra, space)
        dictionary = Dictionary(dataset, functions, algebra, constraints, seed)
        self._guides = [Guide(fitter, dictionary, algebra) for fitter in fitters]
        self._moves = list(map(self._moves_with, self._guides))
        roots = (fitter.link.root for fitter in fitters)
        self._roots: list[Node | None] = [Call.of(root, ()) if root else None for root in roots]
        self.read = functools.lru_cache(1 << 12)(self._read)

    def _moves_with(self, guide: Guide) -> list[Move]:
        """Each mutation, as many times as its weight."""
        editor = self._editor
        weights: dict[Move, int] = {
            guide.add_term: 8,
            guide.replace_term: 8,
            guide.edit_inside: 8,
            guide.replace_factor: 4,
            guide.wrap_terms: 1,
            guide.fit_exponents: 2,
            guide.freeze_subtree: 2,
            editor.add_term: 1,
            editor.branch_term: 2,
            editor.change_term: 4,
            editor.drop_term: 3,
            editor.mutate_term: 3,
            editor.round_constant: 2,
        }
        return [move for move, weight in weights.items() for _ in range(weight)]

    def tree(self, program: Program) -> Tree:
        total, root = sum_of(program.terms or [(ONE,)]), self._roots[program.link]
        if root is None:
            return total
        return Expr((root, *total.nodes), bytes([0, *(depth + 1 for depth in total.depths)]))

    def _read(self, expr: Tree) -> Program:
        link = self._roots.index(expr.node) if expr.node in self._roots else 0
        terms = terms_of(expr.children[0] if link else expr)
        return Program(link, self.fitters[link].tidied(terms))

    def _child(self, link: int, terms: Terms, otherwise: Tree) -> Tree:
        terms = self.fitters[link].tidied(terms)
        if printed_size(terms) > self.max_size:
            return otherwise
        child = self.tree(Program(link, terms))
        return child if child.depth <= MAX_DEPTH else otherwise

    def seeds(self, formulas: Sequence[Nodes]) -> Iterator[Tree]:
        """The user's formulas; power laws; and linear models."""
        fallback = sum_of([(ONE,)])
        for formula in formulas:
            yield self._child(0, (formula,), fallback)
        if scale := self._constraints.dimensional_analysis[0]:
            yield self._child(0, (self._algebra.product(1.0, scale),), fallback)
        for link, fitter in enumerate(self.fitters):
            if fitter.free_terms:
                yield self.tree(Program(link, ()))
                for tolerance in 0.0, 0.25:
                    yield self._child(
                        0, self._unlinked(Program(link, ()), tolerance, False), fallback
                    )
        yield from (self._child(0, terms, fallback) for terms in self.linear_models)

    @functools.cached_property
    def linear_models(self) -> list[Terms]:
        """Sums of columns, each with the most useful column added to the last."""
        plain, models = self.fitters[0], list[Terms]()
        columns, terms = list(plain.tidied(map(as_number, self._variables))), Terms()
        while columns and printed_size(terms) + 4 <= plain.max_size:
            errors = [one.error for one in plain.fit([(*terms, column) for column in columns])]
            models.append(terms := (*terms, columns.pop(int(np.argmin(errors)))))
        return models

    def generate(self, space: Space, rng: Rng) -> Tree:
        link = int(rng.random() * len(self.fitters))
        return self._child(link, self._editor.generate(rng), sum_of([(ONE,)]))

    def mutate(self, expr: Tree, space: Space, rng: Rng) -> Tree:
        link, terms = self.read(expr)
        if link and rng.random() < _UNLINKING_RATE:
            whole = self._unlinked(Program(link, terms), _EXPONENT_TOLERANCE, rng.random() < 0.5)
            return self._child(0, whole, expr)
        move = pick(self._moves[link], rng) if terms else self._guides[link].add_term
        return self._child(link, move(terms, rng), expr)

    def cross(self, mother: Tree, father: Tree, space: Space, rng: Rng) -> Sequence[Tree]:
        (link, own), (_, other) = self.read(mother), self.read(father)
        return [self._child(link, cross(own, other, rng), mother) if own and other else mother]

    def scores(self, exprs: Sequence[Tree]) -> list[Score]:
        programs, found = list(map(self.read, exprs)), dict[Program, Score]()
        for link, own in self._by_link(programs):
            scores = self.fitters[link].scores([program.terms for program in own], link)
            found.update(zip(own, scores, strict=True))
        return [found[program] for program in programs]

    def improve(self, children: list[Tree], parents: Population | None, rng: Rng) -> list[Tree]:
        cells, programs = Cells.of(parents), list(map(self.read, children))
        found: dict[Program, Terms] = {}
        for link, own in self._by_link(programs):
            fitter = self.fitters[link]
            to_beat = cells.least_errors(link, fitter.max_size)
            improved = fitter.improved([program.terms for program in own], to_beat, rng)
            found.update(zip(own, improved, strict=True))
        return [
            child if found[old] == old.terms else self._child(old.link, found[old], child)
            for child, old in zip(children, programs, strict=True)
        ]

    def follow(self, cells: Cells) -> None:
        """Suit the next generation's mutations to the errors so far."""
        for guide in self._guides:
            guide.is_noisy = not cells.is_clean

    def _by_link(self, programs: Sequence[Program]) -> Iterator[tuple[int, list[Program]]]:
        for link in sorted({program.link for program in programs}):
            yield link, [program for program in programs if program.link == link]

    def _unlinked(self, program: Program, tolerance: float, has_intercept: bool) -> Terms:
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
