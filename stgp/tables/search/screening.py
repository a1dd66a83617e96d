"""The linear algebra of guided mutation. Each matrix has a row for each formula."""

from __future__ import annotations

import numpy as np

from stgp.aliases import Floats

_EXPONENT_STEPS = 10
_CHUNK_VALUES = 1 << 16
"""How many values are squared at a time, so that they stay in the processor's cache."""


def screen_pieces(
    values: Floats, carrier: Floats, basis: Floats, residuals: Floats, adds_carrier: bool
) -> tuple[Floats, Floats]:
    """Find how much each of many pieces, times a carrier, would improve a regression.

    Args:
        values: A row of values for each piece.
        carrier: What each piece is multiplied by.
        basis: An orthonormal basis of the regression's present columns.
        residuals: What that basis leaves of the target.
        adds_carrier: Whether the carrier itself joins the regression too.

    Returns:
        For each piece, the share of the error that would be left, and its coefficient. Both are NaN
        if the basis already spans the piece.
    """
    before = residuals @ residuals
    if adds_carrier:
        new = carrier - (basis @ carrier) @ basis
        if (size := np.linalg.norm(new)) > 1e-6 * np.linalg.norm(carrier):
            basis = np.vstack([basis, new := new / size])
            residuals = residuals - (new @ residuals) * new
    products = values @ (np.vstack([residuals, basis]) * carrier).T
    norms = _weighted_squares(values, carrier**2)
    unexplained_norms = norms - np.einsum("ij,ij->i", products[:, 1:], products[:, 1:])
    is_independent = unexplained_norms > 1e-11 * norms
    coefficients = products[:, 0] / np.where(is_independent, unexplained_norms, np.nan)
    left = (residuals @ residuals - coefficients * products[:, 0]) / before
    return np.maximum(left, 1e-12), coefficients


def exponent_changes(
    values: Floats, logarithms: Floats, target: Floats, intercept: Floats
) -> Floats:
    """How to change each column's exponent in each term, by Gauss-Newton with a trust region.

    Args:
        values: A row of weighted values for each term.
        logarithms: A row of logarithms for each column.
        target: The weighted target.
        intercept: The weighted column of ones.
    """
    logarithms = logarithms - logarithms.mean(axis=1, keepdims=True)
    changes, trust_radius = np.zeros((len(values), len(logarithms))), 1.0

    def fitted(changes: Floats) -> tuple[Floats, Floats, Floats]:
        design = np.vstack([values * np.exp(changes @ logarithms), intercept])
        coefficients = least_squares(design, target)
        return design, coefficients, target - coefficients @ design

    design, coefficients, residuals = fitted(changes)
    for _ in range(_EXPONENT_STEPS):
        slopes = (coefficients[:-1, None] * design[:-1])[:, None] * logarithms
        step = least_squares(np.vstack([slopes.reshape(changes.size, -1), design]), residuals)
        step = step[: changes.size].reshape(changes.shape)
        step /= np.maximum(abs(step).max(axis=1, keepdims=True) / trust_radius, 1)
        if not abs(step).max() > 0.03:
            break
        _, _, new_residuals = tried = fitted(changes + step)
        if new_residuals @ new_residuals < residuals @ residuals:
            changes, (design, coefficients, residuals) = changes + step, tried
        else:
            trust_radius /= 3
    return changes


def least_squares(design: Floats, target: Floats) -> Floats:
    """The least-squares coefficient of each row of a design; NaN if the design is not finite."""
    gram = design @ design.T
    if not np.isfinite(gram).all():
        return np.full(len(design), np.nan)
    gram.flat[:: len(gram) + 1] = gram.diagonal() * (1 + 1e-13) + 1e-300
    return np.linalg.solve(gram, design @ target).astype(np.float64)


def _weighted_squares(values: Floats, weights: Floats) -> Floats:
    count = max(1, _CHUNK_VALUES // len(weights))
    parts = (np.square(values[at : at + count]) @ weights for at in range(0, len(values), count))
    return np.concatenate([np.zeros(0), *parts])


def orthonormal(rows: Floats) -> Floats:
    """An orthonormal basis of the span of some rows. It is empty if they are not finite."""
    for _ in range(2):  # The second pass removes what rounding left of their overlap.
        gram = rows @ rows.T
        if not np.isfinite(gram).all():
            return rows[:0]
        sizes = np.sqrt(gram.diagonal()) + 1e-150
        values, vectors = np.linalg.eigh(gram / sizes / sizes[:, None])
        is_kept = values > 1e-13
        rows = (vectors[:, is_kept] / np.sqrt(values[is_kept])).T / sizes @ rows
        if values[is_kept].min(initial=1) > 1e-4:
            break
    return rows
