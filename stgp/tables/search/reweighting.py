"""Sums of terms under a loss that is not a square, by iteratively reweighted least squares."""

from __future__ import annotations

import math
from collections.abc import Sequence

import attrs
import numpy as np

from stgp.constants import Continuation, Dataset, SumFit
from stgp.tables.language import Floats, Tree, constants_in, tree_of, with_constants
from stgp.tables.search.losses import LogLoss, Loss

_ROUNDS = 12
_HOPED_SHARE = 0.8
"""The share of its error that a step is taken to leave, in judging whether to try one."""
_CLASS_RIDGE = 0.05
"""On standardised terms. It keeps the log-odds finite where the classes can be told apart."""


@attrs.frozen
class ReweightedRegression:
    """What `SumRegression` is for squares. An error is a share of a constant's."""

    dataset: Dataset
    loss: Loss

    def fit(
        self,
        sums: Sequence[Sequence[Tree]],
        steps: int = 0,
        is_worthwhile: Continuation | None = None,
    ) -> list[SumFit]:
        """The fit of each sum. With `steps`, its inner constants take one of Gauss-Newton."""
        fits = list(map(self._linear, sums))
        errors = np.array([fit.error for fit in fits])
        are_stepped = np.full(len(fits), steps > 0)
        if is_worthwhile:
            are_stepped &= is_worthwhile(0, np.arange(len(fits)), errors, _HOPED_SHARE * errors)
        return [
            self._stepped(f) if is_so else f for f, is_so in zip(fits, are_stepped, strict=True)
        ]

    def _linear(self, terms: Sequence[Tree]) -> SumFit:
        loss, outputs = self.loss, self.dataset.outputs(terms)
        middles, spreads = outputs.mean(axis=1), outputs.std(axis=1)
        if not (np.isfinite(spreads) & (spreads > 1e-10 * abs(middles))).all():
            return SumFit(terms, math.inf, 0.0, [0.0] * len(terms), [0.0] * len(terms))
        design = np.vstack(
            [(outputs - middles[:, None]) / spreads[:, None], np.ones(len(loss.target))]
        )
        ridge = np.append(np.full(len(terms), _CLASS_RIDGE * isinstance(loss, LogLoss)), 0.0)

        def cost(values: Floats) -> float:
            return loss.error(values @ design) + float(ridge @ values**2) / 2 / self.dataset.rows

        values = np.append(np.zeros(len(terms)), loss.constant)
        error = loss.constant_error
        for count in range(_ROUNDS):
            residuals, factors = loss.linearized(values @ design)
            if not count and not ridge.any():  # Rows that a constant fits must not hold it there.
                factors = np.sqrt(loss.weights) * np.median(factors)
            inverse = _inverse(weighted := design * factors, ridge)
            step = inverse @ (weighted @ (residuals * factors) - ridge * values)
            before, trials = error, (values + step / 4**n for n in range(3))
            values, error = next(
                ((t, e) for t in trials if (e := cost(t)) < before), (values, error)
            )
            if count and before - error < 0.01 * error / self.dataset.rows:
                break
        multiples = values[:-1] / spreads
        gains = values[:-1] ** 2 / inverse.diagonal()[:-1] / self.dataset.rows
        return SumFit(
            terms,
            error / loss.constant_error,
            float(values[-1] - multiples @ middles),
            multiples.tolist(),
            (gains / loss.constant_error).tolist(),
        )

    def _stepped(self, fit: SumFit) -> SumFit:
        constants = [constants_in(term.nodes) for term in fit.terms]
        if fit.error == math.inf or not any(constants):
            return fit
        outputs = self.dataset.outputs(fit.terms)
        residuals, factors = self.loss.linearized(
            fit.intercept + np.array(fit.coefficients) @ outputs
        )
        multiples = np.repeat(fit.coefficients, list(map(len, constants)))
        derivatives = self.dataset.derivatives(fit.terms) * multiples[:, None]
        weighted = np.vstack([derivatives, outputs, np.ones(len(factors))]) * factors
        damping = 1e-6 * np.square(weighted).sum(axis=1)
        moves = iter(_inverse(weighted, damping) @ (weighted @ (residuals * factors)))
        moved = [{at: value + next(moves) for at, value in own.items()} for own in constants]
        if not all(math.isfinite(value) for own in moved for value in own.values()):
            return fit
        terms = map(with_constants, [term.nodes for term in fit.terms], moved)
        return min(fit, self._linear(list(map(tree_of, terms))), key=lambda one: one.error)


def _inverse(rows: Floats, ridge: Floats) -> Floats:
    """That of the Gram matrix of some rows, with a ridge. The rows may depend on one another."""
    gram = np.nan_to_num(rows @ rows.T + np.diag(ridge), posinf=0, neginf=0)
    sizes = np.sqrt(gram.diagonal()) + 1e-150
    scales = np.outer(sizes, sizes)
    inverse: Floats = np.linalg.inv(gram / scales + 1e-12 * np.eye(len(gram))) / scales
    return inverse
