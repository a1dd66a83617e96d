"""Levenberg-Marquardt for many small problems at once, within bounds."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from stgp.constants.elimination import swept
from stgp.constants.parameters import Box, Floats
from stgp.population.forest import Indexes

_LEAST_DAMPING = 1e-14


class NormalEquations(NamedTuple):
    """The linear approximation of some problems, whose residuals are `r` and Jacobians `J`.

    Attributes:
        errors: Each `r'r`. It is infinite where the residuals are not defined.
        gram: Each `J'J`.
        gradient: Each `J'r`.
        norms: What the damping of each parameter is relative to; usually the diagonal of `gram`.
            A parameter whose norm is 0 does not move.
    """

    errors: Floats
    gram: Floats
    gradient: Floats
    norms: Floats

    @staticmethod
    def undefined(count: int, width: int) -> NormalEquations:
        vectors = np.zeros((count, width)), np.zeros((count, width))
        return NormalEquations(np.full(count, np.inf), np.zeros((count, width, width)), *vectors)


Linearize: TypeAlias = Callable[[Indexes, Floats, Floats], NormalEquations]
"""Takes the indexes of some problems, a row of parameters for each, and an error for each to beat.

It need give only the error of one that does not beat it.
"""

Continuation: TypeAlias = Callable[[int, Indexes, Floats, Floats], NDArray[np.bool_]]
"""Says which problems are worth a step, given its number, their indexes, their errors, and the
errors that the step is predicted to bring."""


def levenberg_marquardt(
    linearize: Linearize, box: Box, steps: int, is_worthwhile: Continuation, damping: float = 1e-4
) -> tuple[Floats, Floats]:
    """The best parameters that at most `steps` steps find for each problem, and their errors."""
    values, rows = box.start.copy(), np.arange(len(box.start))
    dampings, lengths = np.full(len(rows), damping), np.ones(len(rows))
    with np.errstate(all="ignore"):
        best = linearize(rows, values, np.full(len(rows), np.inf))
        rows = rows[np.isfinite(best.errors)]
        for step in range(steps):
            here = NormalEquations(*(part[rows] for part in best))
            at, low, high = values[rows], box.low[rows], box.high[rows]
            is_blocked = np.where(here.gradient > 0, at <= low, at >= high)
            moves, gains = _damped_steps(here, is_blocked, dampings[rows])
            trials = (at + lengths[rows, None] * moves).clip(low, high)
            is_kept = np.isfinite(trials).all(axis=1) & (trials != at).any(axis=1)
            is_kept &= is_worthwhile(step, rows, here.errors, here.errors - gains)
            if not len(rows := rows[is_kept]):
                break
            found = linearize(rows, trials := trials[is_kept], best.errors[rows])
            is_better = found.errors < best.errors[rows]
            for kept, new in zip((values, *best), (trials, *found), strict=True):
                kept[rows[is_better]] = new[is_better]
            # A slight damping has little effect, so it rises fast, and a failed step is halved too.
            less, more = (
                dampings[rows] / 30,
                np.maximum(10 * dampings[rows], np.sqrt(dampings[rows])),
            )
            dampings[rows] = np.where(is_better, np.maximum(less, _LEAST_DAMPING), more)
            lengths[rows] = np.where(is_better, 1, lengths[rows] / 2)
    return values, best.errors


def _damped_steps(
    equations: NormalEquations, is_blocked: NDArray[np.bool_], dampings: Floats
) -> tuple[Floats, Floats]:
    """Each problem's step, and the fall in its error that the approximation predicts."""
    count, width = equations.gradient.shape
    is_free = ~is_blocked & (equations.norms > 0) & np.isfinite(equations.norms)
    scales = np.where(is_free, 1 / np.sqrt(equations.norms), 0)
    system, diagonal = np.zeros((count, width + 1, width + 1)), np.arange(width)
    system[:, :width, :width] = equations.gram * scales[:, :, None] * scales[:, None, :]
    system[:, diagonal, diagonal] += dampings[:, None]
    system[:, width, :width] = system[:, :width, width] = -equations.gradient * scales
    solved = swept(np.nan_to_num(system, posinf=0, neginf=0), np.full(count, width))
    return solved[:, :width, width] * scales, -solved[:, width, width]
