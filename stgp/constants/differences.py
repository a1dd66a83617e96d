"""Jacobians by forward differences, and the least-squares equations that they give."""

from __future__ import annotations

from collections.abc import Callable

import attrs
import numpy as np

from stgp.aliases import Floats, Indexes
from stgp.constants.least_squares import NormalEquations
from stgp.constants.parameters import Parameters
from stgp.interpreters.columns.evaluator import MIN_SCALE, STEP
from stgp.population.individuals import Individuals

_ROUNDING = 1e-29
"""A change in the outputs is taken for rounding if its square is at most this share of theirs."""
_MAX_CELLS = 1 << 19
"""How many items of Jacobians are held at a time."""


def safe_norm(values: Floats) -> float:
    """Their Euclidean norm, worked out so that no square overflows; 1 if they are all 0."""
    largest = float(abs(values).max()) or 1.0
    return largest * float(np.sqrt(np.square(values / largest).sum())) or 1.0


def sum_of_squares(rows: Floats) -> Floats:
    """The sum of the squares of each row. Unlike `@`, `einsum` does not call BLAS."""
    sums: Floats = np.einsum("...i,...i->...", rows, rows)
    return sums


@attrs.frozen(eq=False)
class FiniteDifferences:
    """The derivatives of some programs' outputs by their constants.

    Attributes:
        parameters: The programs and their constants.
        outputs: Runs programs, and gives a row for each. It is not finite where one is undefined.
    """

    parameters: Parameters
    outputs: Callable[[Individuals], Floats]

    def at(self, rows: Indexes, values: Floats) -> Floats:
        """The outputs of the programs at some indexes, with a row of constants for each."""
        return self.outputs(self.parameters.programs_with(rows, values))

    def jacobians(self, rows: Indexes, values: Floats, outputs: Floats) -> Floats:
        """The derivative of some programs' `outputs` by each parameter; 0 where there is none."""
        low, high = self.parameters.box.low[rows], self.parameters.box.high[rows]
        # A step is relative to the constant, with a floor for one that is near 0.
        floors = np.where(np.isfinite(high - low), np.minimum((high - low) / 100, 1), MIN_SCALE)
        steps = np.minimum(STEP * np.maximum(abs(values), floors), (high - low) / 2)
        # At the upper bound, step backwards.
        moved = np.where(values + steps <= high, values + steps, values - steps).clip(low, high)
        programs, columns = np.nonzero(moved != values)
        jacobians = np.zeros((*values.shape, outputs.shape[1]))
        if len(programs):
            points = values[programs]
            points[np.arange(len(programs)), columns] = moved[programs, columns]
            changes = self.at(rows[programs], points) - outputs[programs]
            sizes = sum_of_squares(changes)
            changes[
                ~np.isfinite(sizes) | (sizes <= _ROUNDING * sum_of_squares(outputs)[programs])
            ] = 0
            jacobians[programs, columns] = changes / (moved - values)[programs, columns, None]
        return jacobians


@attrs.frozen(eq=False)
class Residuals:
    """The `Linearize` of programs that should give a `target`. Errors are relative to its norm."""

    differences: FiniteDifferences
    target: Floats
    _scale: float = attrs.field(init=False)

    @_scale.default
    def _norm(self) -> float:
        return safe_norm(self.target)

    def __call__(self, rows: Indexes, values: Floats, to_beat: Floats) -> NormalEquations:
        equations = NormalEquations.undefined(*values.shape)
        batch_size = max(1, _MAX_CELLS // (values.shape[1] * len(self.target)))
        for first in range(0, len(rows), batch_size):
            part = np.arange(first, min(first + batch_size, len(rows)))
            outputs = self.differences.at(rows[part], values[part])
            residuals = (outputs - self.target) / self._scale
            equations.errors[part] = np.fmin(sum_of_squares(residuals), np.inf)
            is_better = equations.errors[part] < to_beat[part]
            part = part[is_better]
            jacobians = self.differences.jacobians(rows[part], values[part], outputs[is_better])
            jacobians /= self._scale
            equations.gram[part] = np.einsum("pin,pjn->pij", jacobians, jacobians)
            equations.gradient[part] = np.einsum("pin,pn->pi", jacobians, residuals[is_better])
        equations.norms[:] = np.einsum("pii->pi", equations.gram)
        return equations
