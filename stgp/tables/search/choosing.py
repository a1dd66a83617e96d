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

from stgp.aliases import Floats
from stgp.operators import pareto_front
from stgp.tables.language import (
    ONE,
    SQRT,
    WHEN,
    NodeTuple,
    constants_in,
    is_function,
    number,
    tree_of,
)
from stgp.tables.search.algebra import Exponents
from stgp.tables.search.polishing import Polisher, constant_penalty, free_positions
from stgp.tables.search.specification import Formula
from stgp.trees.nodes import Node

_NODE_PENALTY = 2.5
"""What a node adds to a description, in units of deviance."""
_FUNCTION_PENALTY = 2.0
"""What a function adds besides, unless it is a square root."""
_FEW_ROWS = 16
"""On about this many rows or fewer, chance often favours a column, so each costs more."""
_MAX_LEVERAGE = 1 - 1e-6
_MAX_RISE = 0.004
"""The share by which the default's error may exceed the best, for each unit of penalty saved."""
_DISCOUNT, _DISCOUNT_ROWS = 0.65, 50
"""The share of the penalty that is waived for the front's last formula, if rows far exceed 50."""
_MAX_SNAPPED, _ALWAYS_SNAPPED_SIZE = 8, 15
"""Snapping is slow, so it is tried on this many of the best, and on the front up to this size."""


@attrs.frozen(eq=False)
class ValidatedFormula:
    """A whole formula with its errors.

    Attributes:
        nodes: The formula.
        error: Its training error.
        losses: The loss of each row when that row is left out of the fit.
        validated: The weighted mean of `losses`.
        penalty: The length of the formula's own description, in units of deviance.
        description_length: `penalty` plus the deviance of the validated error.
    """

    nodes: NodeTuple
    error: float
    losses: Floats
    validated: float
    penalty: float
    description_length: float


@attrs.frozen
class FormulaChooser:
    """Validates formulas under a polisher's loss, and chooses among them.

    `rows` is the effective number of rows, given their weights and any copies.
    """

    polisher: Polisher
    rows: float
    max_size: int

    def validate(self, nodes: NodeTuple) -> ValidatedFormula:
        loss, predicted = self.polisher.loss, self.polisher.predictions(nodes)
        error = loss.error(predicted)
        freedom = max(self.rows - sum(abs(v) != 1 for v in constants_in(nodes).values()), 0)
        is_exact = error <= loss.floor and freedom > 0
        losses = np.zeros(len(predicted)) if is_exact else self._left_out_losses(nodes, predicted)
        validated = max(float(np.average(losses, weights=loss.weights)), error)
        deviance = loss.deviance(validated, freedom) if validated < math.inf else math.inf
        penalty = self._penalty(nodes)
        return ValidatedFormula(nodes, error, losses, validated, penalty, deviance + penalty)

    def is_exact(self, nodes: NodeTuple) -> bool:
        """Whether a valid formula fits every row, and is too short for that to be chance."""
        floor = self.polisher.loss.floor
        return any(
            one.validated <= floor and one.description_length < 0 for one in self._valid([nodes])
        )

    def _left_out_losses(self, nodes: NodeTuple, predicted: Floats) -> Floats:
        """The loss on each row of a fit to the others, to first order in the constants."""
        loss = self.polisher.loss
        residuals, factors = loss.linearized_for_validation(predicted)
        jacobian = np.nan_to_num(self.polisher.jacobian(nodes, free_positions(nodes)) * factors)
        jacobian /= abs(jacobian).max(axis=1, keepdims=True) + 1e-300
        _, singular, basis = np.linalg.svd(jacobian, full_matrices=False)
        leverages = np.square(basis[singular > 1e-7 * singular.max(initial=0)]).sum(axis=0)
        moved = predicted - residuals * leverages / (1 - np.minimum(leverages, _MAX_LEVERAGE))
        # A row that alone determines a constant cannot be predicted, so it gets the best constant.
        losses = loss.per_row(np.where(leverages < _MAX_LEVERAGE, moved, loss.constant))
        return np.where(np.isfinite(losses), losses, math.inf)

    def _penalty(self, nodes: NodeTuple) -> float:
        """The length of a formula's own description.

        A multiple of a column is cheap, since it was not searched for among many others.
        """
        algebra, rows = self.polisher.algebra, self.rows
        penalty = _NODE_PENALTY * len(nodes)
        penalty += _FUNCTION_PENALTY * sum(map(_is_transcendental, nodes))
        penalty += sum(constant_penalty(value, rows) for value in constants_in(nodes).values())
        linear_penalty = 2 + math.log(len(algebra.ranges)) + _FEW_ROWS / rows
        for coefficient, powers in algebra.summands(nodes):
            if _is_column(powers):
                size = 2 if abs(coefficient) == 1 else 4
                usual = _NODE_PENALTY * size + constant_penalty(coefficient, rows)
                penalty -= max(usual - linear_penalty, 0)
        return penalty

    def _is_linear(self, nodes: NodeTuple) -> bool:
        summands = self.polisher.algebra.summands(nodes)
        return all(_is_column(powers) or not powers for _, powers in summands)

    def choose(
        self, formulas: Iterable[NodeTuple]
    ) -> tuple[list[ValidatedFormula], ValidatedFormula]:
        """The front of training error against size, and its default. It always has a constant."""
        polisher = self.polisher
        found = [self.validate((number(polisher.loss.constant),)), *self._valid(formulas)]
        promising = sorted(found, key=self._length_if_snapped)[:_MAX_SNAPPED]
        short = [one for one in _pareto_front(found) if len(one.nodes) <= _ALWAYS_SNAPPED_SIZE]
        snapped = {one: polisher.snapped(one.nodes) for one in dict.fromkeys(promising + short)}
        found = self._valid(snapped.values()) + found
        best = min(found, key=lambda one: one.description_length)
        default = self._default(found, best)
        default = (self._valid([polisher.snapped(default.nodes)]) or [default])[0]
        last = self._most_accurate(found, best)
        below = [
            one for one in found if len(one.nodes) < len(last.nodes) and one.error > last.error
        ]
        default, *others = map(self._finished, [default, *_pareto_front([best, last, *below])])
        size, error = len(default.nodes), default.error
        # Keep the formulas that neither dominate the default nor are dominated by it.
        beside = [one for one in others if (len(one.nodes) - size) * (one.error - error) < 0]
        return _pareto_front([default, *beside]), default

    def _most_accurate(
        self, found: Sequence[ValidatedFormula], best: ValidatedFormula
    ) -> ValidatedFormula:
        """The formula that ends the front, since any larger one would only fit noise.

        The full penalty guards against every chance fit. For prediction on many rows a smaller one
        is enough, and linear models are so few that their validated errors need no penalty.
        """
        discount = _DISCOUNT * max(1 - _DISCOUNT_ROWS / self.rows, 0)
        cheaper = min(found, key=lambda one: one.description_length - discount * one.penalty)
        linear = (one for one in found if self._is_linear(one.nodes))
        return min([best, cheaper, *linear], key=lambda one: one.validated)

    def _valid(self, formulas: Iterable[NodeTuple]) -> list[ValidatedFormula]:
        fitting = (nodes for nodes in dict.fromkeys(formulas) if len(nodes) <= self.max_size)
        defined = (nodes for nodes in fitting if self.polisher.error(nodes) < math.inf)
        return list(map(self.validate, filter(self.polisher.is_valid, defined)))

    def _length_if_snapped(self, one: ValidatedFormula) -> float:
        """A rough description length if half of a formula's free constants were to snap."""
        saving = math.log(self.rows) + _NODE_PENALTY
        return one.description_length - saving * len(free_positions(one.nodes)) / 2

    def _finished(self, one: ValidatedFormula) -> ValidatedFormula:
        """Round a formula's constants. They are no less fitted, so its validation stands."""
        nodes = self.polisher.finished(one.nodes)
        return attrs.evolve(one, nodes=nodes, error=self.polisher.error(nodes))

    def _default(
        self, found: Sequence[ValidatedFormula], best: ValidatedFormula
    ) -> ValidatedFormula:
        """The smallest formula within one standard error of the best, if it saves enough size."""
        spread = self._standard_error(best.losses)

        def is_as_good(one: ValidatedFormula) -> bool:
            worth = best.validated * _MAX_RISE * (best.penalty - one.penalty)
            noise = math.hypot(spread, self._standard_error(one.losses))
            return one.validated - best.validated <= min(noise, worth)

        smaller = (one for one in found if len(one.nodes) < len(best.nodes) and is_as_good(one))
        return min(smaller, key=lambda one: (len(one.nodes), one.description_length), default=best)

    def _standard_error(self, losses: Floats) -> float:
        weights = self.polisher.loss.weights
        deviations = weights * (losses - np.average(losses, weights=weights))
        return math.sqrt(np.square(deviations).sum()) / len(weights)

    def reported(self, one: ValidatedFormula) -> Formula:
        """A formula as the front lists it, with its errors in the target's own units."""
        loss = self.polisher.loss
        errors = one.error, one.validated, self._standard_error(one.losses)
        reported = (loss.reported(error) if error > loss.floor else 0.0 for error in errors)
        return Formula(tree_of(one.nodes), *reported)


def _is_column(powers: Exponents) -> bool:
    """Whether a product is just one variable, numeric or Boolean."""
    if len(powers) != 1:
        return False
    ((factor, exponent),) = powers.items()
    return exponent == 1 and (len(factor) == 1 or factor[::2] == (WHEN, ONE))


def _is_transcendental(node: Node) -> bool:
    return is_function(node) and node is not SQRT


def _pareto_front(found: Sequence[ValidatedFormula]) -> list[ValidatedFormula]:
    indexes = pareto_front([(len(one.nodes), one.error) for one in found])
    return sorted((found[index] for index in indexes), key=lambda one: len(one.nodes))
