"""Guided mutation: of thousands of changes at one place, the one that promises most.

A change puts `multiple * carrier * item` beside a subtree or in its place, where the item is from a
page of the dictionary, and the carrier is 1 or some of the subtree's factors. To first order it
adds one column to a linear regression on the program's terms and their derivatives. So one product
of matrices gives the error that every item would leave, with all the other constants fitted again.
"""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from stgp.operators import pick
from stgp.tables.language import (
    ADD,
    LOG,
    MUL,
    ONE,
    Floats,
    Nodes,
    Rng,
    Terms,
    constants_in,
    float_positions,
    number,
    replaced,
    subtree_at,
    tree_of,
)
from stgp.tables.search.algebra import Algebra, times
from stgp.tables.search.dictionary import FEW_ROWS, MANY_ROWS, Dictionary, Page
from stgp.tables.search.families import LEVELS
from stgp.tables.search.links import LOGARITHM, weighted_sum
from stgp.tables.search.screening import exponent_moves, orthonormal, screened, solution
from stgp.tables.search.terms import TermFitter
from stgp.trees.nodes import Constant

_MOST_CACHED = 600
_MOST_EXPONENTS = 40
_SHORTLIST = 12
_CELLS_A_MOVE = 600_000
"""About how many values of a page one mutation may read, over all its carriers."""
_LEVEL_PRICE = 0.7
"""What an item pays, in the logarithm of the error, for each level above its program's."""
_KEEPING_RATE = 0.35
"""How often a carrier becomes a term too, so that an item need only be right up to an offset."""


class _Problem(NamedTuple):
    """A regression of `target` on the rows of `basis`. `factors` multiply its residuals.

    `level` is that of the program that is being changed.
    """

    target: Floats
    factors: Floats
    basis: Floats
    level: int


class Guide:
    """The guided mutations of the programs on one link. Each gives its parent if it finds nothing.

    Args:
        fitter: That of the link.
        dictionary: Where items come from.
        algebra: For the factors of terms.
    """

    def __init__(self, fitter: TermFitter, dictionary: Dictionary, algebra: Algebra) -> None:
        self._fitter, self._dictionary, self._algebra = fitter, dictionary, algebra
        self._columns = functools.lru_cache(_MOST_CACHED)(self._value_and_derivatives)
        self.is_noisy = True
        """Whether gains are likely to be small, so that they show only on many rows."""

    def add_term(self, terms: Terms, rng: Rng) -> Terms:
        """A new term joins, which may share factors with an old one."""
        source = pick(terms, rng) if terms else (ONE,)
        return self._with_term(terms, terms, source, self._page(terms, rng), rng)

    def replace_term(self, terms: Terms, rng: Rng) -> Terms:
        """A term gives way to a new one, which may keep some of its factors."""
        index = int(rng.random() * len(terms))
        kept, page = terms[:index] + terms[index + 1 :], self._page(terms, rng)
        return self._with_term(terms, kept, terms[index], page, rng)

    def replace_factor(self, terms: Terms, rng: Rng) -> Terms:
        """A factor is replaced in all the terms that have it; or every term gets a new one."""
        powers = [self._algebra.term_of(term)[1] for term in terms]
        old = pick([*pick(powers, rng).items(), None], rng)
        has_it = [old is None or old in own.items() for own in powers]
        others = tuple(term for term, is_so in zip(terms, has_it, strict=True) if not is_so)
        rests = tuple(
            self._algebra.product(1.0, dict(item for item in own.items() if item != old))
            for own in itertools.compress(powers, has_it)
        )
        values = self._values(list(itertools.compress(terms, has_it)))
        carrier = self._coefficients(self._problem(terms, others), values) @ self._values(rests)
        kept = others + rests * (rng.random() < _KEEPING_RATE)
        page = self._page(terms, rng, old and old[0])
        for _, item, _ in self._ranked(self._problem(terms, kept), carrier[None], page, rng):
            if new := self._fitter.tidied((MUL, *rest, *item) for rest in rests):
                return kept + new
        return terms

    def fit_exponents(self, terms: Terms, rng: Rng) -> Terms:
        """The columns' exponents in all terms are fitted as real numbers, and then rounded."""
        if rng.random() < 0.6:
            terms = self._fitter.tidied(pick((self.add_term, self.replace_term), rng)(terms, rng))
        columns, logarithms = self._dictionary.logarithms
        if self._fitter.link is LOGARITHM or not 0 < len(terms) * len(columns) <= _MOST_EXPONENTS:
            return terms
        rows, problem = slice(2 * FEW_ROWS), self._problem(terms, ())
        moves = exponent_moves(
            self._values(terms)[:, rows] * problem.factors[rows],
            logarithms[:, rows],
            (problem.target * problem.factors)[rows],
            problem.factors[rows],
        )
        step = 1.0 if rng.random() < 0.7 else 0.5
        changes = (
            dict(zip(columns, row, strict=True)) for row in (step * np.rint(moves / step)).tolist()
        )
        products = (
            times(self._algebra.term_of(t), (1.0, c)) for t, c in zip(terms, changes, strict=True)
        )
        return tuple(self._algebra.product(*product) for product in products)

    def wrap_terms(self, terms: Terms, rng: Rng) -> Terms:
        """A function of the sum of some terms takes their place."""
        is_inside = rng.random(len(terms)) < rng.uniform(0.3, 1.2)
        inside, others = (tuple(itertools.compress(terms, m)) for m in (is_inside, ~is_inside))
        if not inside:
            return terms
        multiples = self._coefficients(self._problem(terms, others), self._values(inside))
        ratios = (multiples / abs(multiples).max()).round(1 if rng.random() < 0.5 else 9)
        if not np.isfinite(ratios).all():
            return terms
        argument = self._algebra.tidied(weighted_sum(inside, ratios.tolist(), 0.0))
        return self._with_term(terms, others, (ONE,), self._dictionary.scaled_shapes(argument), rng)

    def freeze_subtree(self, terms: Terms, rng: Rng) -> Terms:
        """A subtree that varies little is replaced by its mean."""
        index = int(rng.random() * len(terms))
        term = terms[index]
        positions = [at for at in float_positions(term) if type(term[at]) is not Constant]
        positions = [pick(positions, rng) for _ in range(3)]
        values = self._values([subtree_at(term, at) for at in positions])
        least = int(np.nan_to_num(values.std(axis=1) / abs(values.mean(axis=1)), nan=1).argmin())
        mean = number(np.nan_to_num(values[least].mean()))
        return (*terms[:index], replaced(term, positions[least], (mean,)), *terms[index + 1 :])

    def edit_inside(self, terms: Terms, rng: Rng) -> Terms:
        """Something is added to a subtree of a term, or takes its place."""
        index = int(rng.random() * len(terms))
        term, others = terms[index], terms[:index] + terms[index + 1 :]
        position = pick(float_positions(term)[1:] or [0], rng)
        old, is_kept = subtree_at(term, position), rng.random() < 0.5
        carriers = self._carriers(old, page := self._page(terms, rng), rng)
        before, *carried = self._values([old, *carriers])
        step = 1e-6 * float(abs(before).mean()) or 1e-6
        if not math.isfinite(step):
            return terms
        nudged, own = self._values([replaced(term, position, (ADD, *old, number(step))), term])
        problem = self._problem(terms, others)
        multiple = self._coefficients(problem, own[None])[0]
        slopes = multiple * (nudged - own) / step
        inside = range(position, position + len(old) * (not is_kept))
        is_free = [True, *(at not in inside for at in constants_in(term))]
        problem = problem._replace(
            target=problem.target + (0 if is_kept else slopes * before),
            basis=np.vstack([problem.basis, self._columns(term)[is_free]]),
        )
        for index, item, scale in self._ranked(problem, slopes * carried, page, rng):
            new = MUL, number(scale), MUL, *carriers[index], *item
            changed = replaced(term, position, (ADD, *old, *new) if is_kept else new)
            if self._fitter.tidied([changed]):
                return (*others, changed)
        return terms

    def _with_term(self, terms: Terms, kept: Terms, source: Nodes, page: Page, rng: Rng) -> Terms:
        """Some of a program's terms, and a new one that may share factors with `source`."""
        is_factor = self._fitter.link is LOGARITHM and rng.random() < 0.8
        carriers: list[Nodes] = [(ONE,)] if is_factor else self._carriers(source, page, rng)
        problem, page = self._problem(terms, kept), page.logarithms if is_factor else page
        keeps, values = rng.random() < _KEEPING_RATE, self._values(carriers)
        for index, item, _ in self._ranked(problem, values, page, rng, keeps):
            carrier = carriers[index]
            if new := self._fitter.tidied([(LOG, *item) if is_factor else (MUL, *carrier, *item)]):
                return kept + new + (carrier,) * keeps
        return terms

    def _carriers(self, source: Nodes, page: Page, rng: Rng) -> list[Nodes]:
        """Some of 1, a product, and that without each factor: as many as there is time to try."""
        powers = self._algebra.term_of(source)[1]
        options = [{}, powers, *({p: n for p, n in powers.items() if p != out} for out in powers)]
        # A column is less often the factor that is wrong than a larger part is.
        weights = np.array([1.0, 1.5, *(0.5 if len(part) == 1 else 1.5 for part in powers)])
        count = max(1, _CELLS_A_MOVE // (len(page.items) * self._rows(page) + 1))
        chosen = np.argsort(rng.exponential(size=len(options)) / weights)[:count]
        return list(dict.fromkeys(self._algebra.product(1.0, options[at]) for at in chosen))

    def _rows(self, page: Page) -> int:
        return min(page.values.shape[1], MANY_ROWS if self.is_noisy else 2 * FEW_ROWS)

    def _page(self, terms: Terms, rng: Rng, around: Nodes | None = None) -> Page:
        """Any formulas; or functions of a column, or of a subtree of `around` or of some term."""
        dictionary, is_fine = self._dictionary, rng.random() < (0.85 if self.is_noisy else 0.3)
        if not terms or rng.random() < (0.6 if self.is_noisy else 0.8):
            return dictionary.small(rng) if is_fine else dictionary.large(rng)
        shapes = dictionary.scaled_shapes if is_fine else dictionary.natural_shapes
        if around or rng.random() < (0.4 if is_fine else 0.85):
            tree = around or pick(terms, rng)
            for _ in range(3):
                subtree = subtree_at(tree, pick(float_positions(tree), rng))
                argument = self._algebra.product(1.0, self._algebra.term_of(subtree)[1])
                # A page takes time to make, and a subtree with fitted constants seldom comes again.
                if len(argument) > 1 and set(constants_in(argument).values()) <= {1.0}:
                    return shapes(argument)
        return shapes(dictionary.any_column(rng))

    def _values(self, trees: Sequence[Nodes]) -> Floats:
        return self._dictionary.sample.outputs(list(map(tree_of, trees)))

    def _value_and_derivatives(self, term: Nodes) -> Floats:
        values = self._values([term])
        if not constants_in(term):
            return values
        return np.vstack([values, self._dictionary.sample.derivatives([tree_of(term)])])

    def _problem(self, terms: Terms, kept: Terms) -> _Problem:
        """That of a program, with only some of its terms in the basis."""
        rows, (target, factors) = self._dictionary.rows, self._fitter.linearized(terms)
        columns = map(self._columns, kept + self._fitter.free_terms)
        basis = np.vstack([np.ones(len(rows)), *columns])
        return _Problem(
            target[rows], factors[rows], basis, self._fitter.family_of(terms) % len(LEVELS)
        )

    def _coefficients(self, problem: _Problem, columns: Floats) -> Floats:
        """Those of some more columns in a regression."""
        design = np.vstack([columns, problem.basis]) * problem.factors
        return solution(design, problem.target * problem.factors)[: len(columns)]

    def _ranked(
        self, problem: _Problem, carriers: Floats, page: Page, rng: Rng, keeps: bool = False
    ) -> list[tuple[int, Nodes, float]]:
        """The products of a carrier and an item that help most for their size.

        Each is the carrier's index, the item and the multiple. With `keeps`, the carrier itself
        joins the regression too.
        """
        rows = self._rows(page)
        values, factors = page.values[:, :rows], problem.factors[:rows] / problem.factors.max()
        basis = orthonormal(problem.basis[:, :rows] * factors)
        residuals = problem.target[:rows] * factors
        residuals = residuals - (basis @ residuals) @ basis
        found = [
            screened(values, own * factors, basis, residuals, keeps) for own in carriers[:, :rows]
        ]
        errors, multiples = np.array(found).transpose(1, 0, 2)
        price = math.exp(rng.uniform(-8, -4) if self.is_noisy else rng.uniform(-5, -1.5))
        rises = np.maximum(page.levels - problem.level, 0) * (not self.is_noisy)
        prices = price * page.sizes + rng.exponential(_LEVEL_PRICE) * rises
        costs = (np.log(errors) + prices).ravel()
        usable = np.flatnonzero(np.isfinite(costs))
        if len(usable) > _SHORTLIST:
            usable = usable[np.argpartition(costs[usable], _SHORTLIST)[:_SHORTLIST]]
        # Sometimes the best few are passed over, so that one parent has various children.
        best = usable[np.argsort(costs[usable], kind="stable")][int(rng.exponential(0.9)) :]
        places = (divmod(at, len(page.items)) for at in best.tolist())
        return [(index, page.items[at], multiples[index, at]) for index, at in places]
