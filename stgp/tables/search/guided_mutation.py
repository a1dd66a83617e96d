"""Guided mutation, which tries thousands of changes at one place and makes one of the best.

A change puts `coefficient * carrier * piece` beside a subtree or in its place. The piece is from
the dictionary, and the carrier is 1 or some of the subtree's factors. To first order, the change
adds one column to a linear regression on the program's terms and their derivatives. So one product
of matrices gives the error that each piece would leave, with all other constants fitted again.
"""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from stgp.aliases import Floats, Rng
from stgp.operators import pick
from stgp.tables.language import (
    ADD,
    LOG,
    MUL,
    ONE,
    NodeTuple,
    Terms,
    constants_in,
    float_positions,
    number,
    replaced,
    subtree_at,
    tree_of,
)
from stgp.tables.search.algebra import Algebra, times
from stgp.tables.search.dictionary import FEW_ROWS, MANY_ROWS, PieceBatch, PieceDictionary
from stgp.tables.search.families import LEVELS
from stgp.tables.search.links import LOGARITHM, weighted_sum
from stgp.tables.search.screening import exponent_changes, least_squares, orthonormal, screen_pieces
from stgp.tables.search.terms import TermFitter
from stgp.trees.nodes import Constant

_CACHE_SIZE = 600
_MAX_EXPONENTS = 40
"""The most exponents that `fit_exponents` fits at once."""
_SHORTLIST = 12
"""How many of the best pieces are kept, in case the first break a limit."""
_VALUES_PER_MUTATION = 600_000
"""About how many of a batch's values one mutation may read, over all its carriers."""
_LEVEL_PENALTY = 0.7
"""What is added to a piece's log error for each level that it is above its program."""
_CARRIER_TERM_RATE = 0.35
"""How often a carrier becomes a term too, so that a piece need only be right up to an offset."""


class _Regression(NamedTuple):
    """A linear regression on the dictionary's sample of rows.

    Attributes:
        target: The values to fit.
        factors: What each residual is multiplied by.
        basis: A row of values for each regressor.
        level: The level of the program that is being changed.
    """

    target: Floats
    factors: Floats
    basis: Floats
    level: int


class GuidedMutations:
    """The guided mutations on one link. Each returns its terms unchanged if it finds nothing.

    Args:
        fitter: The link's fitter.
        dictionary: Where pieces come from.
        algebra: Splits terms into their factors.
    """

    def __init__(self, fitter: TermFitter, dictionary: PieceDictionary, algebra: Algebra) -> None:
        self._fitter, self._dictionary, self._algebra = fitter, dictionary, algebra
        self._columns = functools.lru_cache(_CACHE_SIZE)(self._value_and_derivatives)
        self.is_noisy = True
        """Whether gains are likely to be small, so that they show only on many rows."""

    def add_term(self, terms: Terms, rng: Rng) -> Terms:
        """Add a term, which may share factors with an old one."""
        source = pick(terms, rng) if terms else (ONE,)
        return self._with_term(terms, terms, source, self._pick_batch(terms, rng), rng)

    def replace_term(self, terms: Terms, rng: Rng) -> Terms:
        """Replace a term with one that may keep some of its factors."""
        index = int(rng.random() * len(terms))
        kept, batch = terms[:index] + terms[index + 1 :], self._pick_batch(terms, rng)
        return self._with_term(terms, kept, terms[index], batch, rng)

    def replace_factor(self, terms: Terms, rng: Rng) -> Terms:
        """Replace a factor in all the terms that have it, or give every term a new factor."""
        powers = [self._algebra.as_product(term)[1] for term in terms]
        old = pick([*pick(powers, rng).items(), None], rng)  # A factor with its exponent.
        has_factor = [old is None or old in factors.items() for factors in powers]
        others = tuple(term for term, has in zip(terms, has_factor, strict=True) if not has)
        cofactors = tuple(
            self._algebra.build_product(1.0, {p: n for p, n in factors.items() if (p, n) != old})
            for factors in itertools.compress(powers, has_factor)
        )
        values = self._values(list(itertools.compress(terms, has_factor)))
        coefficients = self._coefficients(self._regression(terms, others), values)
        carrier = coefficients @ self._values(cofactors)
        kept = others + cofactors if rng.random() < _CARRIER_TERM_RATE else others
        batch = self._pick_batch(terms, rng, old and old[0])
        for _, piece, _ in self._ranked(self._regression(terms, kept), carrier[None], batch, rng):
            if new := self._fitter.simplified((MUL, *cofactor, *piece) for cofactor in cofactors):
                return kept + new
        return terms

    def fit_exponents(self, terms: Terms, rng: Rng) -> Terms:
        """Fit the columns' exponents in all terms as real numbers, and then round them."""
        if rng.random() < 0.6:
            mutation = pick((self.add_term, self.replace_term), rng)
            terms = self._fitter.simplified(mutation(terms, rng))
        columns, logarithms = self._dictionary.logarithms
        if self._fitter.link is LOGARITHM or not 0 < len(terms) * len(columns) <= _MAX_EXPONENTS:
            return terms
        rows, regression = slice(2 * FEW_ROWS), self._regression(terms, ())
        changes_by_term = exponent_changes(
            self._values(terms)[:, rows] * regression.factors[rows],
            logarithms[:, rows],
            (regression.target * regression.factors)[rows],
            regression.factors[rows],
        )
        step = 1.0 if rng.random() < 0.7 else 0.5
        changed = []
        for term, changes in zip(terms, step * np.rint(changes_by_term / step), strict=True):
            factor = 1.0, dict(zip(columns, changes.tolist(), strict=True))
            product = times(self._algebra.as_product(term), factor)
            changed.append(self._algebra.build_product(*product))
        return tuple(changed)

    def wrap_terms(self, terms: Terms, rng: Rng) -> Terms:
        """Replace some terms with a function of their sum."""
        is_inside = rng.random(len(terms)) < rng.uniform(0.3, 1.2)
        selected, others = (tuple(itertools.compress(terms, m)) for m in (is_inside, ~is_inside))
        if not selected:
            return terms
        coefficients = self._coefficients(self._regression(terms, others), self._values(selected))
        ratios = (coefficients / abs(coefficients).max()).round(1 if rng.random() < 0.5 else 9)
        if not np.isfinite(ratios).all():
            return terms
        argument = self._algebra.simplified(weighted_sum(selected, ratios.tolist(), 0.0))
        return self._with_term(terms, others, (ONE,), self._dictionary.scaled_shapes(argument), rng)

    def freeze_subtree(self, terms: Terms, rng: Rng) -> Terms:
        """Replace a subtree that varies little with its mean."""
        index = int(rng.random() * len(terms))
        term = terms[index]
        positions = [at for at in float_positions(term) if type(term[at]) is not Constant]
        positions = [pick(positions, rng) for _ in range(3)]
        values = self._values([subtree_at(term, at) for at in positions])
        least = int(np.nan_to_num(values.std(axis=1) / abs(values.mean(axis=1)), nan=1).argmin())
        mean = number(np.nan_to_num(values[least].mean()))
        return (*terms[:index], replaced(term, positions[least], (mean,)), *terms[index + 1 :])

    def edit_inside(self, terms: Terms, rng: Rng) -> Terms:
        """Add a multiple of a piece to a subtree of a term, or put that in the subtree's place."""
        index = int(rng.random() * len(terms))
        term, others = terms[index], terms[:index] + terms[index + 1 :]
        position = pick(float_positions(term)[1:] or [0], rng)
        old, is_kept = subtree_at(term, position), rng.random() < 0.5
        carriers = self._carriers(old, batch := self._pick_batch(terms, rng), rng)
        before, *carried = self._values([old, *carriers])
        step = 1e-6 * float(abs(before).mean()) or 1e-6
        if not math.isfinite(step):
            return terms
        nudged, current = self._values([replaced(term, position, (ADD, *old, number(step))), term])
        regression = self._regression(terms, others)
        coefficient = self._coefficients(regression, current[None])[0]
        # How the prediction changes with the subtree's value, by a finite difference.
        slopes = coefficient * (nudged - current) / step
        removed = range(0) if is_kept else range(position, position + len(old))
        # The term's value and the derivatives by its remaining constants stay in the regression.
        is_free = [True, *(at not in removed for at in constants_in(term))]
        regression = regression._replace(
            target=regression.target + (0 if is_kept else slopes * before),
            basis=np.vstack([regression.basis, self._columns(term)[is_free]]),
        )
        for index, piece, scale in self._ranked(regression, slopes * carried, batch, rng):
            new = MUL, number(scale), MUL, *carriers[index], *piece
            changed = replaced(term, position, (ADD, *old, *new) if is_kept else new)
            if self._fitter.simplified([changed]):
                return (*others, changed)
        return terms

    def _with_term(
        self, terms: Terms, kept: Terms, source: NodeTuple, batch: PieceBatch, rng: Rng
    ) -> Terms:
        """The `kept` terms of a program, and a new one that may share factors with `source`."""
        is_factor = self._fitter.link is LOGARITHM and rng.random() < 0.8
        carriers: list[NodeTuple] = [(ONE,)] if is_factor else self._carriers(source, batch, rng)
        regression, batch = self._regression(terms, kept), batch.logarithms if is_factor else batch
        adds_carrier, values = rng.random() < _CARRIER_TERM_RATE, self._values(carriers)
        for index, piece, _ in self._ranked(regression, values, batch, rng, adds_carrier):
            carrier = carriers[index]
            term = (LOG, *piece) if is_factor else (MUL, *carrier, *piece)
            if new := self._fitter.simplified([term]):
                return (*kept, *new, carrier) if adds_carrier else kept + new
        return terms

    def _carriers(self, source: NodeTuple, batch: PieceBatch, rng: Rng) -> list[NodeTuple]:
        """Some of these: 1, the product `source`, and that product without one factor.

        The larger the batch, the fewer are returned.
        """
        powers = self._algebra.as_product(source)[1]
        options = [{}, powers, *({p: n for p, n in powers.items() if p != out} for out in powers)]
        # A column is less often the factor that is wrong than a larger part is.
        weights = np.array([1.0, 1.5, *(0.5 if len(part) == 1 else 1.5 for part in powers)])
        count = max(1, _VALUES_PER_MUTATION // (len(batch.pieces) * self._row_count(batch) + 1))
        chosen = np.argsort(rng.exponential(size=len(options)) / weights)[:count]
        return list(dict.fromkeys(self._algebra.build_product(1.0, options[at]) for at in chosen))

    def _row_count(self, batch: PieceBatch) -> int:
        return min(batch.values.shape[1], MANY_ROWS if self.is_noisy else 2 * FEW_ROWS)

    def _pick_batch(self, terms: Terms, rng: Rng, around: NodeTuple | None = None) -> PieceBatch:
        """A batch of general pieces; or of functions of a column, or of a subtree.

        The subtree is from `around` if that is given, and otherwise from any of the terms.
        """
        dictionary, on_many_rows = self._dictionary, rng.random() < (0.85 if self.is_noisy else 0.3)
        if not terms or rng.random() < (0.6 if self.is_noisy else 0.8):
            return dictionary.small(rng) if on_many_rows else dictionary.large(rng)
        shapes = dictionary.scaled_shapes if on_many_rows else dictionary.natural_shapes
        if around or rng.random() < (0.4 if on_many_rows else 0.85):
            tree = around or pick(terms, rng)
            for _ in range(3):
                subtree = subtree_at(tree, pick(float_positions(tree), rng))
                argument = self._algebra.build_product(1.0, self._algebra.as_product(subtree)[1])
                # A batch is slow to make, and a subtree with fitted constants seldom recurs.
                if len(argument) > 1 and set(constants_in(argument).values()) <= {1.0}:
                    return shapes(argument)
        return shapes(dictionary.any_column(rng))

    def _values(self, trees: Sequence[NodeTuple]) -> Floats:
        return self._dictionary.sample.outputs(list(map(tree_of, trees)))

    def _value_and_derivatives(self, term: NodeTuple) -> Floats:
        values = self._values([term])
        if not constants_in(term):
            return values
        return np.vstack([values, self._dictionary.sample.derivatives([tree_of(term)])])

    def _regression(self, terms: Terms, kept: Terms) -> _Regression:
        """The regression of a program's target on its `kept` terms and their derivatives."""
        rows, (target, factors) = self._dictionary.rows, self._fitter.linearized(terms)
        columns = map(self._columns, kept + self._fitter.free_terms)
        basis = np.vstack([np.ones(len(rows)), *columns])
        level = self._fitter.family_of(terms) % len(LEVELS)
        return _Regression(target[rows], factors[rows], basis, level)

    def _coefficients(self, regression: _Regression, columns: Floats) -> Floats:
        """The coefficients that some more columns would get in a regression."""
        design = np.vstack([columns, regression.basis]) * regression.factors
        return least_squares(design, regression.target * regression.factors)[: len(columns)]

    def _ranked(
        self,
        regression: _Regression,
        carriers: Floats,
        batch: PieceBatch,
        rng: Rng,
        adds_carrier: bool = False,
    ) -> list[tuple[int, NodeTuple, float]]:
        """The products of a carrier and a piece that help most for their size, best first.

        Each is the carrier's index, the piece and the coefficient. With `adds_carrier`, the carrier
        itself joins the regression too.
        """
        rows = self._row_count(batch)
        values = batch.values[:, :rows]
        factors = regression.factors[:rows] / regression.factors.max()
        basis = orthonormal(regression.basis[:, :rows] * factors)
        residuals = regression.target[:rows] * factors
        residuals = residuals - (basis @ residuals) @ basis
        found = [
            screen_pieces(values, carrier * factors, basis, residuals, adds_carrier)
            for carrier in carriers[:, :rows]
        ]
        errors, coefficients = np.array(found).transpose(1, 0, 2)
        node_penalty = math.exp(rng.uniform(-8, -4) if self.is_noisy else rng.uniform(-5, -1.5))
        rises = np.maximum(batch.levels - regression.level, 0) * (not self.is_noisy)
        penalties = node_penalty * batch.sizes + rng.exponential(_LEVEL_PENALTY) * rises
        costs = (np.log(errors) + penalties).ravel()
        usable = np.flatnonzero(np.isfinite(costs))
        if len(usable) > _SHORTLIST:
            usable = usable[np.argpartition(costs[usable], _SHORTLIST)[:_SHORTLIST]]
        # Sometimes the best few are passed over, so that one parent has various children.
        best = usable[np.argsort(costs[usable], kind="stable")][int(rng.exponential(0.9)) :]
        places = (divmod(at, len(batch.pieces)) for at in best.tolist())
        return [(index, batch.pieces[at], coefficients[index, at]) for index, at in places]
