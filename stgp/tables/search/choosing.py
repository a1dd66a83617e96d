"""The validation of whole formulas, and the choice of the default among them.

A formula is validated by leaving out each row in turn. Its structure has seen every row, though,
so the best formula is the one with the shortest description: of its validated errors and of itself.
The default is then the smallest formula whose errors cannot be told from the best one's.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence

import attrs
import numpy as np

from stgp.operators import pareto_front
from stgp.tables.language import ONE, SQRT, WHEN, Floats, Nodes, constants_in, number, tree_of
from stgp.tables.search.algebra import Powers
from stgp.tables.search.constraints import is_function
from stgp.tables.search.polishing import Polisher, free_positions, price_of
from stgp.tables.search.specification import Formula
from stgp.trees.nodes import Node

_NODE_PRICE = 2.5
"""What a node adds to a description, in units of deviance."""
_FUNCTION_PRICE = 2.0
"""What a function adds besides, unless it is a square root."""
_FEW_ROWS = 16
"""A column costs more on about this many rows or fewer, where chance more often favours one."""
_MOST_LEVERAGE = 1 - 1e-6
_MOST_RISE = 0.004
"""By what share the default's error may exceed the best, for each unit of price that it saves."""
_DISCOUNT, _DISCOUNT_ROWS = 0.65, 50
"""The share of its price that the front's last formula is let off, on many more rows than these."""
_MOST_SNAPPED = 8


@attrs.frozen(eq=False)
class Candidate:
    """A whole formula with its training error, its validated loss on each row, and their mean.

    `price` is the length of its own description, and `length` adds that of its errors. Both are in
    units of deviance.
    """

    nodes: Nodes
    error: float
    losses: Floats
    validated: float
    price: float
    length: float


@attrs.frozen
class Chooser:
    """`rows` is how many distinct rows the data is worth, given their weights."""

    polisher: Polisher
    rows: float
    max_size: int

    def candidate(self, nodes: Nodes) -> Candidate:
        loss, predicted = self.polisher.loss, self.polisher.predictions(nodes)
        error = loss.error(predicted)
        freedom = max(self.rows - sum(abs(v) != 1 for v in constants_in(nodes).values()), 0)
        is_exact = error <= loss.floor and freedom > 0
        losses = np.zeros(len(predicted)) if is_exact else self._left_out_losses(nodes, predicted)
        validated = max(float(np.average(losses, weights=loss.weights)), error)
        deviance = loss.deviance(validated, freedom) if validated < math.inf else math.inf
        price = self._price(nodes)
        return Candidate(nodes, error, losses, validated, price, deviance + price)

    def is_exact(self, nodes: Nodes) -> bool:
        """Whether a sound formula fits every row, and too briefly for that to be chance."""
        found = self._sound([nodes])
        return (
            bool(found) and found[0].validated <= self.polisher.loss.floor and found[0].length < 0
        )

    def _left_out_losses(self, nodes: Nodes, predicted: Floats) -> Floats:
        """The loss on each row of a fit to the others, to first order in the constants."""
        loss = self.polisher.loss
        residuals, factors = loss.left_out(predicted)
        jacobian = np.nan_to_num(self.polisher.jacobian(nodes, free_positions(nodes)) * factors)
        jacobian /= abs(jacobian).max(axis=1, keepdims=True) + 1e-300
        _, singular, basis = np.linalg.svd(jacobian, full_matrices=False)
        leverages = np.square(basis[singular > 1e-7 * singular.max(initial=0)]).sum(axis=0)
        moved = predicted - residuals * leverages / (1 - np.minimum(leverages, _MOST_LEVERAGE))
        # The other rows say nothing of a row that has a constant to itself.
        losses = loss.of_rows(np.where(leverages < _MOST_LEVERAGE, moved, loss.constant))
        return np.where(np.isfinite(losses), losses, math.inf)

    def _price(self, nodes: Nodes) -> float:
        """The length of a formula's own description.

        A multiple of a column is cheap, since it was not searched for among many others.
        """
        algebra, rows = self.polisher.algebra, self.rows
        price = _NODE_PRICE * len(nodes) + _FUNCTION_PRICE * sum(map(_is_transcendental, nodes))
        price += sum(price_of(value, rows) for value in constants_in(nodes).values())
        linear_price = 2 + math.log(len(algebra.ranges)) + _FEW_ROWS / rows
        for coefficient, powers in algebra.summands(nodes):
            if _is_column(powers):
                usual = _NODE_PRICE * (2 if abs(coefficient) == 1 else 4) + price_of(
                    coefficient, rows
                )
                price -= max(usual - linear_price, 0)
        return price

    def _is_linear(self, nodes: Nodes) -> bool:
        return all(_is_column(own) or not own for _, own in self.polisher.algebra.summands(nodes))

    def choose(self, formulas: Iterable[Nodes]) -> tuple[list[Candidate], Candidate]:
        """The front of training error against size, with a constant at least; and its default."""
        polisher = self.polisher
        found = [self.candidate((number(polisher.loss.constant),)), *self._sound(formulas)]
        promising = sorted(found, key=self._length_if_snapped)[:_MOST_SNAPPED]
        short = [one for one in _front(found) if len(one.nodes) <= 15]
        snapped = {one: polisher.snapped(one.nodes) for one in dict.fromkeys(promising + short)}
        found = self._sound(snapped.values()) + found
        best = min(found, key=lambda one: one.length)
        default = self._default(found, best)
        default = (self._sound([polisher.snapped(default.nodes)]) or [default])[0]
        last = self._most_accurate(found, best)
        below = [
            one for one in found if len(one.nodes) < len(last.nodes) and one.error > last.error
        ]
        default, *others = map(self._finished, [default, *_front([best, last, *below])])
        size, error = len(default.nodes), default.error
        beside = [one for one in others if (len(one.nodes) - size) * (one.error - error) < 0]
        return _front([default, *beside]), default

    def _most_accurate(self, found: Sequence[Candidate], best: Candidate) -> Candidate:
        """Where the front ends, since what is larger or closer owes that to the noise.

        The best formula's price guards against any chance fit. To predict well, on many rows, less
        is enough; and linear models are so few that their validation can be trusted as it is.
        """
        discount = _DISCOUNT * max(1 - _DISCOUNT_ROWS / self.rows, 0)
        cheaper = min(found, key=lambda one: one.length - discount * one.price)
        linear = (one for one in found if self._is_linear(one.nodes))
        return min([best, cheaper, *linear], key=lambda one: one.validated)

    def _sound(self, formulas: Iterable[Nodes]) -> list[Candidate]:
        fitting = (nodes for nodes in dict.fromkeys(formulas) if len(nodes) <= self.max_size)
        defined = (nodes for nodes in fitting if self.polisher.error(nodes) < math.inf)
        return list(map(self.candidate, filter(self.polisher.is_sound, defined)))

    def _length_if_snapped(self, one: Candidate) -> float:
        return one.length - (math.log(self.rows) + _NODE_PRICE) * len(free_positions(one.nodes)) / 2

    def _finished(self, one: Candidate) -> Candidate:
        """Rounding its constants does not make them any less fitted, so its validation stands."""
        nodes = self.polisher.finished(one.nodes)
        return attrs.evolve(one, nodes=nodes, error=self.polisher.error(nodes))

    def _default(self, found: Sequence[Candidate], best: Candidate) -> Candidate:
        """The smallest within one standard error of the best that saves enough to be worth it."""
        spread = self._standard_error(best.losses)

        def is_as_good(one: Candidate) -> bool:
            worth = best.validated * _MOST_RISE * (best.price - one.price)
            noise = math.hypot(spread, self._standard_error(one.losses))
            return one.validated - best.validated <= min(noise, worth)

        smaller = (one for one in found if len(one.nodes) < len(best.nodes) and is_as_good(one))
        return min(smaller, key=lambda one: (len(one.nodes), one.length), default=best)

    def _standard_error(self, losses: Floats) -> float:
        weights = self.polisher.loss.weights
        deviations = weights * (losses - np.average(losses, weights=weights))
        return math.sqrt(np.square(deviations).sum()) / len(weights)

    def reported(self, one: Candidate) -> Formula:
        figures = one.error, one.validated, self._standard_error(one.losses)
        loss = self.polisher.loss
        return Formula(
            tree_of(one.nodes), *(loss.reported(f) if f > loss.floor else 0.0 for f in figures)
        )


def _is_column(powers: Powers) -> bool:
    """Whether a product is just a numeric column or a flag."""
    return [(len(p) == 1 or p[::2] == (WHEN, ONE), n) for p, n in powers.items()] == [(True, 1)]


def _is_transcendental(node: Node) -> bool:
    return is_function(node) and node is not SQRT


def _front(found: Sequence[Candidate]) -> list[Candidate]:
    indexes = pareto_front([(len(one.nodes), one.error) for one in found])
    return sorted((found[index] for index in indexes), key=lambda one: len(one.nodes))
