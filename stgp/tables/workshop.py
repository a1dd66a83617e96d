"""A table as a problem for the search: scoring programs, and improving them before that."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence

import attrs
import numpy as np

from stgp.errors import StgpError
from stgp.evaluation.measures import AnySet, Evaluator, Measure, Round
from stgp.evaluation.score import NO_SCORE, Directions, Score
from stgp.interpreters.routing import Route
from stgp.tables import algebra
from stgp.tables.intervals import Interval, bounds
from stgp.tables.language import ADD, SUB, Nodes, sum_of, terms_of
from stgp.tables.solver import EXACT, Floats, Solved, Solver, Terms, stepped
from stgp.trees.expr import Expr
from stgp.trees.nodes import Variable
from stgp.variation.breeding import Exclusive, Parents, Variation
from stgp.variation.protocols import Rng, Tree
from stgp.variation.space import Space

_MOST_MEMORIES = 50_000
_DAMPING = 1e-4
_TUNING_STEPS = 4
_NEGLIGIBLE = 2.0
"""A term goes if it explains less than this many rows' worth of the error."""


def printed_size(terms: Sequence[Nodes]) -> int:
    """With the constant, and each term's multiple."""
    return 1 + sum(map(len, terms)) + 3 * len(terms)


@attrs.define(eq=False)
class Workshop(Measure, Evaluator):
    """It is the problem's measure, evaluator and breeding, since they share what they learn."""

    primitives: AnySet
    solver: Solver
    ranges: Mapping[str, Interval]
    max_size: int
    maximize: Directions = False
    route: Route = attrs.Factory(lambda: Route("columns", "a table's rows are run many at once"))
    _tidy: dict[Nodes, Nodes | None] = attrs.Factory(dict)
    _errors: dict[Terms, float] = attrs.Factory(dict)
    _records: Floats = attrs.field(init=False)
    """The least error so far within each size."""

    def __attrs_post_init__(self) -> None:
        self._records = np.ones(self.max_size + 1)

    @property
    def is_random(self) -> bool:
        return False

    @property
    def is_steady(self) -> bool:
        return True

    def evaluator(
        self, interpreter: str, threads: int | None = 1, keep_cases: bool = True
    ) -> Evaluator:
        return self

    def extended(self, counterexamples: Sequence[object]) -> Measure:
        raise StgpError("A table takes no counterexamples.")

    def terms(self, expr: Tree) -> Terms:
        """A program's distinct terms, tidied, less those that are constant or have a pole."""
        if len(self._tidy) > _MOST_MEMORIES:
            self._tidy.clear()
        known = self._tidy
        found = [known[term] if term in known else self._learn(term) for term in terms_of(expr)]
        return tuple(dict.fromkeys(filter(None, found)))

    def _learn(self, term: Nodes) -> Nodes | None:
        tidy = algebra.product(1.0, algebra.product_of(term)[1])
        tidy = tidy if len(tidy) <= len(term) + 2 and tidy[0] not in (ADD, SUB) else term
        is_sound = Variable in map(type, tidy) and bounds(tidy, self.ranges) is not None
        self._tidy[term] = self._tidy[tidy] = tidy if is_sound else None
        return self._tidy[term]

    def batches(self, exprs: Sequence[Expr[object]], round: Round) -> Iterator[Sequence[Score]]:
        yield list(self._scores(exprs))

    def _scores(self, exprs: Sequence[Expr[object]]) -> Iterator[Score]:
        programs = list(map(self.terms, exprs))
        self._solve([terms for terms in programs if terms not in self._errors], None)
        for terms in programs:
            size = printed_size(terms)
            error = self._errors.get(terms, math.inf) if size <= self.max_size else math.inf
            if error == math.inf:
                yield NO_SCORE
            else:  # Rounding makes one point of programs that are the same but for their form.
                error = max(float(f"{error:.6g}"), EXACT)
                self._records[size] = min(self._records[size], error)
                yield Score(error, objectives=(math.log(error), size))
        self._records = np.minimum.accumulate(self._records)

    def _solve(self, programs: Sequence[Terms], damping: Sequence[float] | None) -> list[Solved]:
        programs = list(filter(None, programs))
        solved = self.solver.solve(programs, damping)
        self._errors.update(zip(programs, [one.error for one in solved], strict=True))
        return solved

    def __call__(
        self, select: Parents, count: int, variation: Variation, space: Space, rng: Rng
    ) -> list[Tree]:
        if len(self._errors) > _MOST_MEMORIES:
            self._errors.clear()
        return self.tuned(Exclusive()(select, count, variation, space, rng), space)

    def tuned(self, children: Sequence[Tree], space: Space) -> list[Tree]:
        programs = list(map(self.terms, children))
        fresh = [
            t
            for t in dict.fromkeys(programs)
            if t and t not in self._errors and printed_size(t) <= 1.25 * self.max_size
        ]
        better = {old: sum_of(new) for old, new in self._improved(fresh).items()}
        return [
            better[terms] if terms in better and better[terms] in space else child
            for terms, child in zip(programs, children, strict=True)
        ]

    def _improved(self, programs: list[Terms]) -> dict[Terms, Terms]:
        """Constants move only while a program may yet set a record. Then idle terms go."""
        solved = self._solve(programs, [_DAMPING] * len(programs))
        best = dict(zip(programs, zip(programs, solved, strict=True), strict=True))
        reach = {old: 1.0 for old, found in best.items() if self._is_promising(*found)}
        for _ in range(_TUNING_STEPS):
            moved = [
                stepped(best[old][0], best[old][1].steps, share) for old, share in reach.items()
            ]
            tried = self._solve(moved, [_DAMPING / 100] * len(moved))
            for old, terms, one in zip(list(reach), moved, tried, strict=True):
                if one.error < best[old][1].error and all(map(self._is_sound, terms)):
                    best[old], reach[old] = (terms, one), 1.0
                else:
                    reach[old] /= 4
                if not self._is_promising(*best[old]):
                    del reach[old]
        return {old: self._pruned(*found) for old, found in best.items()}

    def _is_sound(self, term: Nodes) -> bool:
        """For a term that is tidy already."""
        if term not in self._tidy:
            self._tidy[term] = term if bounds(term, self.ranges) else None
        return self._tidy[term] is not None

    def _is_promising(self, terms: Terms, one: Solved) -> bool:
        if not one.steps or one.hoped > 0.998 * one.error or one.error < EXACT / 100:
            return False
        record = self._records[min(printed_size(terms), self.max_size)]
        return bool(one.hoped < 1.1 * record and sum(map(abs, one.steps)) < 1e30)

    def _pruned(self, terms: Terms, one: Solved) -> Terms:
        if len(terms) == 1 or one.error == math.inf:
            return terms
        least = max(_NEGLIGIBLE * one.error / self.solver.evaluator.rows, EXACT / 10)
        weakest = min(range(len(terms)), key=one.losses.__getitem__)
        if one.losses[weakest] > least and printed_size(terms) <= self.max_size:
            return terms
        return terms[:weakest] + terms[weakest + 1 :]
