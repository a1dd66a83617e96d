"""The loss functions, each with the weighted least-squares problem that approximates it."""

from __future__ import annotations

import functools
import math
from typing import ClassVar

import attrs
import numpy as np

from stgp.aliases import Floats
from stgp.errors import StgpError
from stgp.tables.search.specification import FormulaOptions, LossFunction

_ROUNDING = 1e-12
"""A relative error this small is taken to be the rounding of float64."""
_DECADES_RATIO = 30
"""A target spans decades if the middle 90% of its values span this ratio."""
_HUBER_WIDTH = 0.1
"""Where Huber's loss turns linear, as a share of the target's median absolute deviation."""
_MIN_RESIDUAL = 1e-9
"""In reweighting, a residual counts as at least this share of the target's scale."""


def root_mean_square(values: Floats) -> float:
    """The root mean square, computed so that no square overflows. It is 1 if all are 0."""
    largest = float(abs(values).max()) or 1.0
    return largest * math.sqrt(np.mean(np.square(values / largest))) or 1.0


@attrs.frozen(eq=False, slots=False)
class Loss:
    """A loss on one target. `weights` are positive, and their mean is 1."""

    name: str
    target: Floats
    weights: Floats

    degree: ClassVar[int] = 2
    """The power of a residual that the loss grows with."""

    def per_row(self, predicted: Floats) -> Floats:
        """The unweighted loss of each row."""
        raise NotImplementedError

    def linearized(self, predicted: Floats) -> tuple[Floats, Floats]:
        """Residuals, and a factor for each, whose least-squares fit is a step to a lower loss."""
        raise NotImplementedError

    def linearized_for_validation(self, predicted: Floats) -> tuple[Floats, Floats]:
        """As `linearized`, for estimating how a fit changes when one row is left out."""
        return self.target - predicted, np.sqrt(self.weights)

    def error(self, predicted: Floats) -> float:
        """The weighted mean loss. It is at least `floor`, and infinite if it is not defined."""
        if not np.isfinite(predicted).all():
            return math.inf
        with np.errstate(all="ignore"):
            mean = float(self.per_row(predicted) @ self.weights) / len(self.weights)
        return max(mean, self.floor) if mean == mean else math.inf

    def deviance(self, error: float, freedom: float) -> float:
        """Twice the negative log-likelihood ratio of a formula to the best constant.

        `freedom` is the number of degrees of freedom that the formula's constants leave.
        """
        return 2 / self.degree * freedom * math.log(error / self.constant_error)

    def reported(self, error: float) -> float:
        """An error in the target's own units."""
        return error

    @functools.cached_property
    def scale(self) -> float:
        return root_mean_square(self.target)

    @functools.cached_property
    def floor(self) -> float:
        """The error of a formula that is exact."""
        return max(float(self.per_row(self.target + _ROUNDING * self.scale).mean()), 1e-300)

    @functools.cached_property
    def constant(self) -> float:
        """The one prediction for all rows that has the least error."""
        value = float(np.average(self.target, weights=self.weights))
        for _ in range(50):
            residuals, factors = self.linearized(np.full(len(self.target), value))
            value += float(np.average(residuals, weights=(factors / factors.max()) ** 2))
        return value

    @functools.cached_property
    def constant_error(self) -> float:
        return self.error(np.full(len(self.target), self.constant))


class Squared(Loss):
    """The square of the residual. Within the search it is a share of the target's mean square."""

    @functools.cached_property
    def sizes(self) -> Floats:
        """What each residual is divided by."""
        return np.full(len(self.target), self.scale)

    @functools.cached_property
    def factors(self) -> Floats:
        """What each residual is multiplied by, with its row's weight."""
        return np.sqrt(self.weights) / self.sizes

    def per_row(self, predicted: Floats) -> Floats:
        return np.square((predicted - self.target) / self.sizes)

    def linearized(self, predicted: Floats) -> tuple[Floats, Floats]:
        return self.target - predicted, self.factors

    linearized_for_validation = linearized

    def reported(self, error: float) -> float:
        return error * self.scale * self.scale

    @functools.cached_property
    def floor(self) -> float:
        return _ROUNDING**2


class Relative(Squared):
    """The square of the residual as a share of the actual value."""

    @functools.cached_property
    def sizes(self) -> Floats:
        return abs(self.target)

    def reported(self, error: float) -> float:
        return error


class LogLoss(Loss):
    """The negative log-likelihood of a class, for predictions that are its log-odds."""

    def per_row(self, predicted: Floats) -> Floats:
        softplus: Floats = np.log1p(np.exp(-abs(predicted))) + np.maximum(predicted, 0)
        return softplus - self.target * predicted

    def linearized(self, predicted: Floats) -> tuple[Floats, Floats]:
        probability = (1 + np.tanh(predicted / 2)) / 2
        variance = np.maximum(probability * (1 - probability), 1e-6)
        return (self.target - probability) / variance, np.sqrt(self.weights * variance)

    linearized_for_validation = linearized

    def deviance(self, error: float, freedom: float) -> float:
        return 2 * freedom * (error - self.constant_error)

    @functools.cached_property
    def floor(self) -> float:
        return 1e-300

    @functools.cached_property
    def constant(self) -> float:
        share = float(np.clip(np.average(self.target, weights=self.weights), 1e-9, 1 - 1e-9))
        return math.log(share / (1 - share))


@attrs.frozen(eq=False, slots=False)
class FunctionLoss(Loss):
    """Any loss that is 0 where the prediction is right."""

    function: LossFunction

    def per_row(self, predicted: Floats) -> Floats:
        return np.asarray(self.function(self.target, predicted), np.float64)

    def linearized(self, predicted: Floats) -> tuple[Floats, Floats]:
        """Give each row a parabola that is least at the actual value and has the loss's slope."""
        residuals = self.target - predicted
        least = _MIN_RESIDUAL * self.scale
        distances = np.copysign(np.maximum(abs(residuals), least), residuals)
        with np.errstate(all="ignore"):
            near, far = (self.per_row(self.target - k * distances) for k in (0.999, 1.001))
            curvatures = np.nan_to_num((far - near) / 0.004 / distances**2, posinf=0, neginf=0)
        return residuals, np.sqrt(self.weights * curvatures.clip(1e-300))


class Absolute(FunctionLoss):
    degree = 1


def _absolute(actual: Floats, predicted: Floats) -> Floats:
    return abs(actual - predicted)


def _huber(width: float, actual: Floats, predicted: Floats) -> Floats:
    distances = abs(actual - predicted)
    near = np.minimum(distances, width)
    return near * (distances - near / 2)


def spans_decades(target: Floats) -> bool:
    """Whether a target has one sign, and ranges over orders of magnitude."""
    low, high = np.quantile(abs(target), [0.05, 0.95])
    return bool((target.min() > 0 or target.max() < 0) and high >= _DECADES_RATIO * low)


def losses_for(target: Floats, options: FormulaOptions) -> list[Loss]:
    """The loss to search under; and then, under "auto", any that may suit the noise better.

    Raises:
        StgpError: If the options' loss cannot be used on this target.
    """
    weights = np.ones(len(target)) if options.weights is None else options.weights
    weights = weights / weights.max()  # So that their sum cannot overflow.
    loss, weights = options.loss, weights / weights.mean()
    if options.is_class:
        if loss != "auto":
            raise StgpError("A class is always fitted by its log loss, so it takes no `loss`.")
        return [LogLoss("log", target, weights)]
    if callable(loss):
        return [_checked(FunctionLoss(getattr(loss, "__name__", "loss"), target, weights, loss))]
    if loss == "absolute":
        return [Absolute(loss, target, weights, _absolute)]
    if loss == "huber":
        deviations = abs(target - np.median(target))
        width = _HUBER_WIDTH * float(np.median(deviations) or deviations.mean() or 1.0)
        return [FunctionLoss(loss, target, weights, functools.partial(_huber, width))]
    squared, relative = Squared("squared", target, weights), Relative("relative", target, weights)
    if loss == "relative":
        if not target.all():
            raise StgpError('loss="relative" divides by the target, which is 0 in some rows.')
        return [relative]
    return [squared, relative] if loss == "auto" and spans_decades(target) else [squared]


def _checked(loss: FunctionLoss) -> FunctionLoss:
    """Refuse a user's function that is not a loss."""
    wrong = loss.per_row(np.full(len(loss.target), loss.target.mean()))
    if wrong.shape != loss.target.shape:
        raise StgpError(
            f"`{loss.name}(actual, predicted)` must give an array with the loss of each row, "
            f"but it gave one of shape {wrong.shape}."
        )
    right = loss.per_row(loss.target)
    if not (wrong.min() >= 0 and abs(right).max() <= 1e-6 * wrong.max() < math.inf):
        raise StgpError(
            f"`{loss.name}(actual, predicted)` must be finite, never negative, and 0 where the "
            "prediction is right."
        )
    return loss
