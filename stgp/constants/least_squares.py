"""Levenberg-Marquardt for many small problems at once, within bounds."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from stgp.aliases import Floats, Indexes
from stgp.constants.elimination import sweep
from stgp.constants.parameters import Box

_MIN_DAMPING = 1e-14


class NormalEquations(NamedTuple):
    """The linear approximation of some problems, whose residuals are `r` and Jacobians `J`.

    Attributes:
        errors: Each `r'r`. It is infinite where the residuals are not defined.
        gram: Each `J'J`.
        gradient: Each `J'r`.
        norms: What the damping of each parameter is relative to; usually the diagonal of `gram`.
            A parameter whose norm is 0 does not move.

    Example:
        >>> residuals, jacobian = np.array([1.0, 2.0]), np.array([[1.0], [3.0]])
        >>> gram = jacobian.T @ jacobian
        >>> parts = residuals @ residuals, gram, jacobian.T @ residuals, gram.diagonal()
        >>> stgp.constants.NormalEquations(*(np.array([part]) for part in parts)).gradient
        array([[7.]])
    """

    errors: Floats
    gram: Floats
    gradient: Floats
    norms: Floats

    @staticmethod
    def undefined(count: int, width: int) -> NormalEquations:
        """The equations of `count` problems of `width` parameters, with infinite errors."""
        vectors = np.zeros((count, width)), np.zeros((count, width))
        return NormalEquations(np.full(count, np.inf), np.zeros((count, width, width)), *vectors)


Linearize: TypeAlias = Callable[[Indexes, Floats, Floats], NormalEquations]
"""Takes the indexes of some problems, a row of parameters for each, and an error for each to beat.

For a problem that does not beat its error, only `errors` need be filled in.
"""

Continuation: TypeAlias = Callable[[int, Indexes, Floats, Floats], NDArray[np.bool_]]
"""Says which problems are worth another step.

It takes the step's number, the problems' indexes, their errors, and the errors that the step is
predicted to bring.
"""


def levenberg_marquardt(
    linearize: Linearize, box: Box, steps: int, is_worthwhile: Continuation, damping: float = 1e-4
) -> tuple[Floats, Floats]:
    """Minimise the sum of squares of each of many small problems at once, within bounds.

    Args:
        linearize: `linearize(rows, values, to_beat)` gives the `NormalEquations` of the problems at
            some indexes, for a row of parameters each. For a problem whose error is not below its
            `to_beat`, only `errors` need be filled in.
        box: Where each problem starts, and its bounds.
        steps: The most steps to try.
        is_worthwhile: `is_worthwhile(step, rows, errors, predicted)` says which problems take a
            step, given their errors and those that the step is predicted to bring.
        damping: The damping of the first step.

    Returns:
        The best parameters of each problem, and their errors.

    Example:
        The square roots of 2 and of 9, by the one residual `x * x - square` of each:

        >>> from stgp.constants import Box, NormalEquations, levenberg_marquardt
        >>> squares = np.array([[2.0], [9.0]])
        >>> def linearize(rows, x, to_beat):
        ...     r, slope = x * x - squares[rows], 2 * x
        ...     return NormalEquations(r[:, 0] ** 2, slope[:, None] ** 2, slope * r, slope**2)
        >>> def is_worthwhile(step, rows, errors, predicted):
        ...     return errors > 1e-20
        >>> box = Box(np.ones((2, 1)), np.zeros((2, 1)), np.full((2, 1), 10.0))
        >>> roots, errors = levenberg_marquardt(linearize, box, 30, is_worthwhile)
        >>> roots.round(4).tolist()
        [[1.4142], [3.0]]
    """
    values, rows = box.start.copy(), np.arange(len(box.start))
    dampings, step_shares = np.full(len(rows), damping), np.ones(len(rows))
    with np.errstate(all="ignore"):
        best = linearize(rows, values, np.full(len(rows), np.inf))
        rows = rows[np.isfinite(best.errors)]
        for step in range(steps):
            current = NormalEquations(*(part[rows] for part in best))
            at, low, high = values[rows], box.low[rows], box.high[rows]
            # A parameter on a bound is frozen if the error falls only beyond that bound.
            is_blocked = np.where(current.gradient > 0, at <= low, at >= high)
            moves, gains = _damped_steps(current, is_blocked, dampings[rows])
            proposed = (at + step_shares[rows, None] * moves).clip(low, high)
            goes_on = np.isfinite(proposed).all(axis=1) & (proposed != at).any(axis=1)
            goes_on &= is_worthwhile(step, rows, current.errors, current.errors - gains)
            if not len(rows := rows[goes_on]):
                break
            found = linearize(rows, proposed := proposed[goes_on], best.errors[rows])
            is_better = found.errors < best.errors[rows]
            for kept, new in zip((values, *best), (proposed, *found), strict=True):
                kept[rows[is_better]] = new[is_better]
            # Multiplying a tiny damping by 10 would hardly change the next step. So after a failure
            # it rises to its square root if that is more, and the step is halved as well.
            lowered = np.maximum(dampings[rows] / 30, _MIN_DAMPING)
            raised = np.maximum(10 * dampings[rows], np.sqrt(dampings[rows]))
            dampings[rows] = np.where(is_better, lowered, raised)
            step_shares[rows] = np.where(is_better, 1, step_shares[rows] / 2)
    return values, best.errors


def _damped_steps(
    equations: NormalEquations, is_blocked: NDArray[np.bool_], dampings: Floats
) -> tuple[Floats, Floats]:
    """Each problem's step, and the fall in its error that the approximation predicts."""
    count, width = equations.gradient.shape
    is_free = ~is_blocked & (equations.norms > 0) & np.isfinite(equations.norms)
    scales = np.where(is_free, 1 / np.sqrt(equations.norms), 0)
    # Sweeping [[J'J + damping, -J'r], [-r'J, 0]] leaves the step in the last column, and minus the
    # predicted fall in the corner.
    system, diagonal = np.zeros((count, width + 1, width + 1)), np.arange(width)
    system[:, :width, :width] = equations.gram * scales[:, :, None] * scales[:, None, :]
    system[:, diagonal, diagonal] += dampings[:, None]
    system[:, width, :width] = system[:, :width, width] = -equations.gradient * scales
    solved = sweep(np.nan_to_num(system, posinf=0, neginf=0), np.full(count, width))
    return solved[:, :width, width] * scales, -solved[:, width, width]
