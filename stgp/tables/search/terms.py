"""Fitting and scoring the programs of one link, each of which is a sum of terms."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from stgp import Score
from stgp.aliases import Floats, Rng
from stgp.constants import Dataset, SumFit, SumRegression
from stgp.tables.language import DIV, LOG, ONE, WHEN, NodeTuple, Terms, tree_of
from stgp.tables.search.algebra import Algebra
from stgp.tables.search.constraints import Constraints
from stgp.tables.search.families import LEVELS, family_of
from stgp.tables.search.links import LOGARITHM, Link, logarithm_of, weighted_sum
from stgp.tables.search.losses import Loss, Squared
from stgp.tables.search.reweighting import ReweightedRegression
from stgp.trees.expr import Tree
from stgp.trees.nodes import Variable
from stgp.types.terms import FLOAT
from stgp.types.units import Unit

EXACT = 1e-11
"""The smallest error that the normal equations can tell from zero."""

_CACHE_SIZE = 30_000
_MAX_FREE_TERMS = 12
_CONSTANT_STEPS = 5
_UNFITTED_RATE = 0.5
"""How often a program whose constants are all simple is left without fitting them."""
_NEGLIGIBLE_ROWS = 2.0
"""A term is dropped if it explains less than this many rows' worth of the error."""
_INVALID = Score(math.nan)


def formula_size(terms: Terms) -> int:
    """The number of nodes in a sum once it has its intercept and its coefficients.

    In `1/x` and `when(b, 1)`, the coefficient takes the place of the 1.
    """
    ones = sum(t[:2] == (DIV, ONE) or (t[0] is WHEN and t[2] is ONE) for t in terms)
    return 1 + sum(map(len, terms)) + 3 * len(terms) - 2 * ones


class TermFitter:
    """Fits sums of terms to the target on one link.

    Attributes:
        free_terms: Terms that every sum has besides its own. On the logarithmic link they are the
            columns' logarithms, so that the search need not find any power of a column.
        linearized: For a program, a target and a factor for each residual, on which to judge
            changes.
    """

    def __init__(
        self,
        link: Link,
        dataset: Dataset,
        loss: Loss,
        algebra: Algebra,
        constraints: Constraints,
        max_size: int,
    ) -> None:
        self.link, self.loss, self.max_size = link, loss, max_size
        self._dataset, self._algebra, self._constraints = dataset, algebra, constraints
        self._regression: SumRegression | ReweightedRegression = ReweightedRegression(dataset, loss)
        if isinstance(loss, Squared):
            self._problem = link.least_squares_problem(loss)
            self._regression = SumRegression(dataset, *self._problem)
        self._errors: dict[Terms, float] = {}
        self._simplified_term = functools.lru_cache(_CACHE_SIZE)(self._usable_terms)
        self.linearized = functools.lru_cache(64)(self._linearized)
        self.free_terms: Terms = self._logarithms() if link is LOGARITHM else ()

    def family_of(self, terms: Terms) -> int:
        return family_of(terms, self.link is LOGARITHM)

    def simplified(self, terms: Iterable[NodeTuple]) -> Terms:
        """The distinct terms without coefficients, less any that has a pole or breaks a limit."""
        return tuple(dict.fromkeys(part for term in terms for part in self._simplified_term(term)))

    def fit(self, programs: Sequence[Terms]) -> list[SumFit]:
        """Fit each program. The coefficients of the free terms come after those of its own."""
        return self._regression.fit(self._sums(programs))

    def _linearized(self, terms: Terms) -> tuple[Floats, Floats]:
        if isinstance(self.loss, Squared):
            return self._problem
        (fit,) = self.fit([terms])
        predicted = np.full(self._dataset.rows, self.loss.constant)
        if fit.error < math.inf:
            outputs = self._dataset.outputs(fit.terms)
            predicted = fit.intercept + np.array(fit.coefficients) @ outputs
        residuals, factors = self.loss.linearized(predicted)
        return predicted + residuals, np.minimum(factors, 10 * np.quantile(factors, 0.9))

    def formula(self, fit: SumFit, tolerance: float, has_intercept: bool = True) -> NodeTuple:
        """A fit as a whole formula for the target. See `Link.formula` for `tolerance`."""
        terms = tuple(term.nodes for term in fit.terms)
        total = weighted_sum(terms, fit.coefficients, fit.intercept * has_intercept)
        sign = math.copysign(1, self.loss.target.sum())
        return self.link.formula(total, sign, self._algebra, tolerance)

    def scores(self, programs: Sequence[Terms], link_index: int) -> list[Score]:
        """The score of each program, whose descriptors are `link_index`, family and size."""
        unscored = self._unscored(programs, self.max_size)
        self._errors.update(zip(unscored, [one.error for one in self.fit(unscored)], strict=True))
        return [self._score(terms, link_index) for terms in programs]

    def improved(self, programs: Sequence[Terms], to_beat: Floats, rng: Rng) -> list[Terms]:
        """Fit the inner constants of each new program, and then drop a term that adds nothing.

        `to_beat` has the least error so far for each family and size. Some programs whose constants
        are all simple keep them, since most laws have no others.
        """
        if len(self._errors) > _CACHE_SIZE:
            self._errors.clear()
        unscored = self._unscored(programs, 1.3 * self.max_size)
        families = np.array(list(map(self.family_of, unscored)), np.int64)
        sizes = np.minimum(list(map(formula_size, unscored)), self.max_size).astype(np.int64)
        rivals = to_beat[families % len(LEVELS) + len(LEVELS), sizes]
        rivals[(families < len(LEVELS)) & (rng.random(len(unscored)) < _UNFITTED_RATE)] = 0

        def is_worthwhile(
            step: int, rows: NDArray[np.int64], errors: Floats, predicted: Floats
        ) -> NDArray[np.bool_]:
            """Constants move only while a program may yet beat its rivals."""
            gains: NDArray[np.bool_] = (predicted <= 0.998 * errors) & (errors >= EXACT / 100)
            gains &= predicted < 1.1 * rivals[rows]
            return gains

        better: dict[Terms, Terms] = {}
        fits = self._regression.fit(self._sums(unscored), _CONSTANT_STEPS, is_worthwhile)
        for old, fit in zip(unscored, fits, strict=True):
            new = tuple([term.nodes for term in fit.terms[: len(old)]])
            if new == old or all(map(self._simplified_term, new)):
                self._errors[new] = fit.error
                better[old] = self.simplified(self._pruned(new, fit))
        return [better.get(terms) or terms for terms in programs]

    def _sums(self, programs: Sequence[Terms]) -> list[list[Tree]]:
        return [list(map(tree_of, terms + self.free_terms)) for terms in programs]

    def _unscored(self, programs: Sequence[Terms], max_size: float) -> list[Terms]:
        new = (terms for terms in dict.fromkeys(programs) if terms not in self._errors)
        return [t for t in new if (t or self.free_terms) and formula_size(t) <= max_size]

    def _score(self, terms: Terms, link_index: int) -> Score:
        error, size = self._errors.get(terms, math.inf), formula_size(terms)
        if error == math.inf or size > self.max_size:
            return _INVALID
        # Rounding gives one score to programs that are the same but for their form.
        error = max(float(f"{error:.6g}"), EXACT)
        cell = link_index, self.family_of(terms), size
        # The run's history shows the best value. Only the plain link's error is the true one, so
        # other links add 1 to theirs. Selection uses the objectives instead.
        return Score(error + bool(link_index), objectives=(error, size), descriptors=cell)

    def _logarithms(self) -> Terms:
        variables = self._dataset.primitives.grammar.vocabulary.variables
        terms = [logarithm_of((v,), self._algebra) for v in variables if v.type == FLOAT]
        outputs = self._dataset.outputs(list(map(tree_of, terms)))
        defined = tuple(t for t, row in zip(terms, outputs, strict=True) if np.isfinite(row).all())
        return defined if len(defined) <= _MAX_FREE_TERMS else ()

    def _usable_terms(self, term: NodeTuple) -> Terms:
        """A term split into its simplified summands, less those that are not valid."""
        algebra = self._algebra
        if self.link is LOGARITHM and term[0] is LOG:  # Each factor gets an exponent of its own.
            factors = [
                part for part in algebra.as_product(term[1:])[1] if self._is_valid(part, None)
            ]
            logarithms = (logarithm_of(factor, algebra) for factor in factors)
            return tuple(one for one in logarithms if one not in self.free_terms)
        unit = self._constraints.term_unit(self.link.power)
        return tuple(part for part in algebra.bare_terms(term) if self._is_valid(part, unit))

    def _is_valid(self, nodes: NodeTuple, unit: Unit | None) -> bool:
        return (
            Variable in map(type, nodes)
            and self._algebra.bounds(nodes) is not None
            and self._constraints.violation(nodes, unit) is None
        )

    def _pruned(self, terms: Terms, fit: SumFit) -> Terms:
        """Drop the weakest term if it adds nothing, or if the program is too large."""
        if len(terms) < 2 or fit.error == math.inf:
            return terms
        least = max(_NEGLIGIBLE_ROWS * fit.error / self._dataset.rows, EXACT / 10)
        weakest = min(range(len(terms)), key=fit.losses.__getitem__)
        if fit.losses[weakest] > least and formula_size(terms) <= self.max_size:
            return terms
        return terms[:weakest] + terms[weakest + 1 :]
