"""Jacobians by finite differences, for programs whose outputs can be asked for."""

from __future__ import annotations

from collections.abc import Callable

import attrs
import numpy as np

from stgp.constants.least_squares import NormalEquations
from stgp.constants.parameters import Floats, Parameters
from stgp.interpreters.columns.evaluator import LEAST_SCALE, STEP
from stgp.population.forest import Indexes
from stgp.population.individuals import Individuals

_ROUNDING = 1e-29
"""A change in the outputs whose square is this share of theirs may be only rounding."""
_MOST_CELLS = 1 << 19
"""How many items of Jacobians are held at a time."""


def scale_of(values: Floats) -> float:
    """Their Euclidean norm, worked out so that no square overflows; 1 if they are all 0."""
    largest = float(abs(values).max()) or 1.0
    return largest * float(np.sqrt(np.square(values / largest).sum())) or 1.0


def squares(rows: Floats) -> Floats:
    """The sum of the squares of each row. Unlike `@`, `einsum` does not call BLAS."""
    sums: Floats = np.einsum("...i,...i->...", rows, rows)
    return sums


@attrs.frozen(eq=False)
class Differences:
    """`outputs` gives a row for each program, which is not finite where it is not defined."""

    parameters: Parameters
    outputs: Callable[[Individuals], Floats]

    def at(self, rows: Indexes, values: Floats) -> Floats:
        return self.outputs(self.parameters.programs_with(rows, values))

    def jacobians(self, rows: Indexes, values: Floats, outputs: Floats) -> Floats:
        """The derivative of some programs' `outputs` by each parameter; 0 where there is none."""
        low, high = self.parameters.box.low[rows], self.parameters.box.high[rows]
        least = np.where(np.isfinite(high - low), np.minimum((high - low) / 100, 1), LEAST_SCALE)
        steps = np.minimum(STEP * np.maximum(abs(values), least), (high - low) / 2)
        moved = np.where(values + steps <= high, values + steps, values - steps).clip(low, high)
        owners, columns = np.nonzero(moved != values)
        jacobians = np.zeros((*values.shape, outputs.shape[1]))
        if len(owners):
            points = values[owners]
            points[np.arange(len(owners)), columns] = moved[owners, columns]
            changes = self.at(rows[owners], points) - outputs[owners]
            sizes = squares(changes)
            changes[~np.isfinite(sizes) | (sizes <= _ROUNDING * squares(outputs)[owners])] = 0
            jacobians[owners, columns] = changes / (moved - values)[owners, columns, None]
        return jacobians


@attrs.frozen(eq=False)
class Residuals:
    """The `Linearize` of programs that should give a `target`. Errors are shares of its square."""

    differences: Differences
    target: Floats
    _scale: float = attrs.field(init=False)

    @_scale.default
    def _norm(self) -> float:
        return scale_of(self.target)

    def __call__(self, rows: Indexes, values: Floats, to_beat: Floats) -> NormalEquations:
        found = NormalEquations.undefined(*values.shape)
        size = max(1, _MOST_CELLS // (values.shape[1] * len(self.target)))
        for first in range(0, len(rows), size):
            part = np.arange(first, min(first + size, len(rows)))
            outputs = self.differences.at(rows[part], values[part])
            residuals = (outputs - self.target) / self._scale
            found.errors[part] = np.fmin(squares(residuals), np.inf)
            is_better = found.errors[part] < to_beat[part]
            part = part[is_better]
            jacobians = self.differences.jacobians(rows[part], values[part], outputs[is_better])
            jacobians /= self._scale
            found.gram[part] = np.einsum("pin,pjn->pij", jacobians, jacobians)
            found.gradient[part] = np.einsum("pin,pn->pi", jacobians, residuals[is_better])
        found.norms[:] = np.einsum("pii->pi", found.gram)
        return found
