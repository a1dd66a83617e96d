"""A program as a sum of terms: its score, and the local search that improves it."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

import attrs
import numpy as np
from numpy.typing import NDArray

from stgp import Population, Score
from stgp.constants import SumFit, SumRegression
from stgp.operators import Space, pareto_front
from stgp.tables import algebra
from stgp.tables.intervals import Interval, bounds
from stgp.tables.language import (
    ADD,
    SUB,
    Floats,
    Nodes,
    Rng,
    Terms,
    Tree,
    sum_of,
    terms_of,
    tree_of,
)
from stgp.trees.nodes import Variable

EXACT = 1e-11
"""The least error that the normal equations can be trusted to tell from none."""

_MOST_CACHED = 50_000
_STEPS = 4
_NEGLIGIBLE = 2.0
"""A term is dropped if it explains less than this many rows' worth of the error."""
_INVALID = Score(math.nan)


def printed_size(terms: Sequence[Nodes]) -> int:
    """With the intercept, and each term's coefficient."""
    return 1 + sum(map(len, terms)) + 3 * len(terms)


@attrs.define(eq=False)
class TermFitter:
    """`scores` is a search's fitness and `improve` its local search. They share their caches."""

    regression: SumRegression
    ranges: Mapping[str, Interval]
    space: Space
    _tidy: dict[Nodes, Nodes | None] = attrs.Factory(dict)
    _terms: dict[Tree, Terms] = attrs.Factory(dict)
    _errors: dict[Terms, float] = attrs.Factory(dict)

    def terms(self, expr: Tree) -> Terms:
        """A program's distinct terms, tidied, less those that are constant or have a pole."""
        if (terms := self._terms.get(expr)) is not None:
            return terms
        if len(self._tidy) + len(self._terms) > _MOST_CACHED:
            self._tidy, self._terms = {}, {}
        known = self._tidy
        found = [known[term] if term in known else self._tidied(term) for term in terms_of(expr)]
        return self._terms.setdefault(expr, tuple(dict.fromkeys(filter(None, found))))

    def fit(self, programs: Sequence[Terms]) -> list[SumFit]:
        """The coefficients of each program's terms, whose own constants stay as they are."""
        return self.regression.fit([list(map(tree_of, terms)) for terms in programs])

    def scores(self, exprs: Sequence[Tree]) -> list[Score]:
        """The objectives are the logarithm of the error, and the size as printed."""
        programs = list(map(self.terms, exprs))
        unknown = self._unknown(programs, self.space.max_size)
        self._errors.update(zip(unknown, [one.error for one in self.fit(unknown)], strict=True))
        return list(map(self._score, programs))

    def improve(self, children: list[Tree], parents: Population | None, rng: Rng) -> list[Tree]:
        """Each new child has its inner constants fitted, and then loses a term that is idle."""
        if len(self._errors) > _MOST_CACHED:
            self._errors.clear()
        programs = list(map(self.terms, children))
        unknown = self._unknown(programs, 1.25 * self.space.max_size)
        to_beat = _front_errors(parents, list(map(printed_size, unknown)))

        def is_worthwhile(
            step: int, rows: NDArray[np.int64], errors: Floats, predicted: Floats
        ) -> NDArray[np.bool_]:
            """Constants move only while a program may yet reach the front."""
            gains = (predicted <= 0.998 * errors) & (errors >= EXACT / 100)
            return gains & (predicted < 1.1 * to_beat[rows])

        sums = [list(map(tree_of, terms)) for terms in unknown]
        better: dict[Terms, Tree] = {}
        fits = self.regression.fit(sums, _STEPS, is_worthwhile, self._has_no_pole)
        for old, one in zip(unknown, fits, strict=True):
            self._errors[new := tuple([term.nodes for term in one.terms])] = one.error
            if (child := sum_of(self._pruned(new, one))) in self.space:
                better[old] = child
        return list(map(better.get, programs, children))

    def _unknown(self, programs: Sequence[Terms], max_size: float) -> list[Terms]:
        new = (terms for terms in dict.fromkeys(programs) if terms and terms not in self._errors)
        return [terms for terms in new if printed_size(terms) <= max_size]

    def _score(self, terms: Terms) -> Score:
        error, size = self._errors.get(terms, math.inf), printed_size(terms)
        if error == math.inf or size > self.space.max_size:
            return _INVALID
        # Rounding gives one score to programs that are the same but for their form.
        error = max(float(f"{error:.6g}"), EXACT)
        return Score(error, objectives=(math.log(error), size))

    def _tidied(self, term: Nodes) -> Nodes | None:
        tidy = algebra.product(1.0, algebra.product_of(term)[1])
        tidy = tidy if len(tidy) <= len(term) + 2 and tidy[0] not in (ADD, SUB) else term
        is_usable = Variable in map(type, tidy) and bounds(tidy, self.ranges) is not None
        self._tidy[term] = self._tidy[tidy] = tidy if is_usable else None
        return self._tidy[term]

    def _has_no_pole(self, expr: Tree) -> bool:
        """For a term that is tidy already."""
        if (term := expr.nodes) not in self._tidy:
            self._tidy[term] = term if bounds(term, self.ranges) else None
        return self._tidy[term] is not None

    def _pruned(self, terms: Terms, one: SumFit) -> Terms:
        if len(terms) == 1 or one.error == math.inf:
            return terms
        least = max(_NEGLIGIBLE * one.error / self.regression.dataset.rows, EXACT / 10)
        weakest = min(range(len(terms)), key=one.losses.__getitem__)
        if one.losses[weakest] > least and printed_size(terms) <= self.space.max_size:
            return terms
        return terms[:weakest] + terms[weakest + 1 :]


def _front_errors(parents: Population | None, sizes: Sequence[int]) -> Floats:
    """For each size, the least error of a parent that is no larger; 1 if there is none."""
    if parents is None or parents.invalid.all():
        return np.ones(len(sizes))
    front = parents.objectives[pareto_front(parents.objectives)]
    logs, limits = front[np.argsort(front[:, 1])].T
    errors: Floats = np.exp([0, *logs])[np.searchsorted(limits, sizes, "right")]
    return errors
