"""Sums of terms under a loss that is not a square, by iteratively reweighted least squares."""

from __future__ import annotations

import math
from collections.abc import Sequence

import attrs
import numpy as np

from stgp.aliases import Floats
from stgp.constants import Continuation, Dataset, SumFit
from stgp.tables.language import constants_in, tree_of, with_constants
from stgp.tables.search.losses import LogLoss, Loss
from stgp.trees.expr import Tree

_MAX_ROUNDS = 12
_EXPECTED_ERROR_SHARE = 0.8
"""The share of the error that a step is assumed to leave, when deciding whether to try one."""
_CLASS_RIDGE = 0.05
"""The ridge penalty on standardised terms. It keeps log-odds finite if the classes separate."""


@attrs.frozen
class ReweightedRegression:
    """The counterpart of `SumRegression` for other losses. Errors are relative to a constant's."""

    dataset: Dataset
    loss: Loss

    def fit(
        self,
        sums: Sequence[Sequence[Tree]],
        steps: int = 0,
        is_worthwhile: Continuation | None = None,
    ) -> list[SumFit]:
        """Fit each sum. If `steps` is positive, its inner constants take one Gauss-Newton step."""
        fits = list(map(self._fit_coefficients, sums))
        errors = np.array([fit.error for fit in fits])
        are_stepped = np.full(len(fits), steps > 0)
        if is_worthwhile:
            expected = _EXPECTED_ERROR_SHARE * errors
            are_stepped &= is_worthwhile(0, np.arange(len(fits)), errors, expected)
        return [
            self._step_constants(f) if is_stepped else f
            for f, is_stepped in zip(fits, are_stepped, strict=True)
        ]

    def _fit_coefficients(self, terms: Sequence[Tree]) -> SumFit:
        loss, outputs = self.loss, self.dataset.outputs(terms)
        means, deviations = outputs.mean(axis=1), outputs.std(axis=1)
        if not (np.isfinite(deviations) & (deviations > 1e-10 * abs(means))).all():
            return SumFit(terms, math.inf, 0.0, [0.0] * len(terms), [0.0] * len(terms))
        standardized = (outputs - means[:, None]) / deviations[:, None]
        design = np.vstack([standardized, np.ones(len(loss.target))])
        ridge = np.append(np.full(len(terms), _CLASS_RIDGE * isinstance(loss, LogLoss)), 0.0)

        def cost(values: Floats) -> float:
            return loss.error(values @ design) + float(ridge @ values**2) / 2 / self.dataset.rows

        values = np.append(np.zeros(len(terms)), loss.constant)
        error = loss.constant_error
        for count in range(_MAX_ROUNDS):
            residuals, factors = loss.linearized(values @ design)
            if not count and not ridge.any():
                # Rows that the starting constant fits would get huge weights, and pin the fit.
                factors = np.sqrt(loss.weights) * np.median(factors)
            inverse = _inverse_gram(weighted := design * factors, ridge)
            step = inverse @ (weighted @ (residuals * factors) - ridge * values)
            before = error
            for trial in values + step, values + step / 4, values + step / 16:
                if (trial_error := cost(trial)) < before:
                    values, error = trial, trial_error
                    break
            if count and before - error < 0.01 * error / self.dataset.rows:
                break
        coefficients = values[:-1] / deviations
        gains = values[:-1] ** 2 / inverse.diagonal()[:-1] / self.dataset.rows
        return SumFit(
            terms,
            error / loss.constant_error,
            float(values[-1] - coefficients @ means),
            coefficients.tolist(),
            (gains / loss.constant_error).tolist(),
        )

    def _step_constants(self, fit: SumFit) -> SumFit:
        """A fit after one Gauss-Newton step on the constants inside its terms, if that helps."""
        constants = [constants_in(term.nodes) for term in fit.terms]
        if fit.error == math.inf or not any(constants):
            return fit
        outputs = self.dataset.outputs(fit.terms)
        predicted = fit.intercept + np.array(fit.coefficients) @ outputs
        residuals, factors = self.loss.linearized(predicted)
        coefficients = np.repeat(fit.coefficients, list(map(len, constants)))
        derivatives = self.dataset.derivatives(fit.terms) * coefficients[:, None]
        weighted = np.vstack([derivatives, outputs, np.ones(len(factors))]) * factors
        damping = 1e-6 * np.square(weighted).sum(axis=1)
        changes = iter(_inverse_gram(weighted, damping) @ (weighted @ (residuals * factors)))
        moved = [{at: value + next(changes) for at, value in own.items()} for own in constants]
        if not all(math.isfinite(value) for own in moved for value in own.values()):
            return fit
        terms = map(with_constants, [term.nodes for term in fit.terms], moved)
        stepped = self._fit_coefficients(list(map(tree_of, terms)))
        return stepped if stepped.error < fit.error else fit


def _inverse_gram(rows: Floats, ridge: Floats) -> Floats:
    """The inverse of the Gram matrix of some rows plus a ridge. The rows may be dependent."""
    gram = np.nan_to_num(rows @ rows.T + np.diag(ridge), posinf=0, neginf=0)
    sizes = np.sqrt(gram.diagonal()) + 1e-150
    scales = np.outer(sizes, sizes)
    inverse: Floats = np.linalg.inv(gram / scales + 1e-12 * np.eye(len(gram))) / scales
    return inverse
