"""The linear algebra of guided mutation. A matrix has a row for each formula."""

from __future__ import annotations

import numpy as np

from stgp.tables.language import Floats

_EXPONENT_STEPS = 10
_CELLS_A_CHUNK = 1 << 16
"""How many values are squared at a time, so that they stay in the processor's cache."""


def screened(
    values: Floats, carrier: Floats, basis: Floats, residuals: Floats, keeps: bool
) -> tuple[Floats, Floats]:
    """For each row of `values` times a carrier, the share of the error that it leaves when it joins
    an orthonormal basis, and its multiple. The share is NaN if the basis spans it already."""
    before = residuals @ residuals
    if keeps and (
        size := np.linalg.norm(new := carrier - (basis @ carrier) @ basis)
    ) > 1e-6 * np.linalg.norm(carrier):
        basis = np.vstack([basis, new := new / size])
        residuals = residuals - (new @ residuals) * new
    products = values @ (np.vstack([residuals, basis]) * carrier).T
    norms = _weighted_squares(values, carrier**2)
    novelties = norms - np.einsum("ij,ij->i", products[:, 1:], products[:, 1:])
    multiples = products[:, 0] / np.where(novelties > 1e-11 * norms, novelties, np.nan)
    left = (residuals @ residuals - multiples * products[:, 0]) / before
    return np.maximum(left, 1e-12), multiples


def exponent_moves(values: Floats, logarithms: Floats, target: Floats, ones: Floats) -> Floats:
    """How to change each column's exponent in each term, by Gauss-Newton with a trust region."""
    logarithms = logarithms - logarithms.mean(axis=1, keepdims=True)
    moves, reach = np.zeros((len(values), len(logarithms))), 1.0

    def fitted(moves: Floats) -> tuple[Floats, Floats, Floats]:
        design = np.vstack([values * np.exp(moves @ logarithms), ones])
        coefficients = solution(design, target)
        return design, coefficients, target - coefficients @ design

    design, coefficients, residuals = fitted(moves)
    for _ in range(_EXPONENT_STEPS):
        slopes = (coefficients[:-1, None] * design[:-1])[:, None] * logarithms
        step = solution(np.vstack([slopes.reshape(moves.size, -1), design]), residuals)
        step = step[: moves.size].reshape(moves.shape)
        step /= np.maximum(abs(step).max(axis=1, keepdims=True) / reach, 1)
        if not abs(step).max() > 0.03:
            break
        if (tried := fitted(moves + step))[2] @ tried[2] < residuals @ residuals:
            moves, (design, coefficients, residuals) = moves + step, tried
        else:
            reach /= 3
    return moves


def solution(design: Floats, target: Floats) -> Floats:
    """The least-squares coefficient of each row of a design."""
    gram = design @ design.T
    if not np.isfinite(gram).all():
        return np.full(len(design), np.nan)
    gram.flat[:: len(gram) + 1] = gram.diagonal() * (1 + 1e-13) + 1e-300
    return np.linalg.solve(gram, design @ target).astype(np.float64)


def _weighted_squares(values: Floats, weights: Floats) -> Floats:
    count = max(1, _CELLS_A_CHUNK // len(weights))
    parts = (np.square(values[at : at + count]) @ weights for at in range(0, len(values), count))
    return np.concatenate([np.zeros(0), *parts])


def orthonormal(rows: Floats) -> Floats:
    """A basis of what some rows span. It is empty if they are not finite."""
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
