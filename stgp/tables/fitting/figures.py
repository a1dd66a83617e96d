"""A model's figures: how good its predictions are. All but the counts of rows are weighted."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from stgp.aliases import Floats
from stgp.tables.prediction import class_codes, log_probabilities

Figures: TypeAlias = dict[str, float]


def regression_figures(
    predicted: Floats, actual: Floats, weights: Floats, loss: str = "rmse"
) -> Figures:
    """R² and the root mean square error. An undefined prediction counts as the mean.

    If the fit's `loss` was relative or robust, the relative or the absolute error is added.
    """
    undefined = np.isnan(predicted)
    scale = float(abs(actual).max()) or 1.0  # So that no square overflows.
    with np.errstate(all="ignore"):
        wanted = actual / scale
        mean = np.average(wanted, weights=weights)
        residuals = np.where(undefined, mean, predicted / scale) - wanted
        error = float(np.average(residuals**2, weights=weights))
        variance = float(np.average((wanted - mean) ** 2, weights=weights))
    # As in scikit-learn, a constant target has an R² of 1 if it is met, and otherwise of 0.
    r2 = 1 - error / variance if wanted.min() < wanted.max() else float(error == 0)
    figures = {"r2": r2, "rmse": error**0.5 * scale}
    if loss == "relative rmse" and wanted.all():
        with np.errstate(all="ignore"):
            shares = residuals / wanted
            figures["relative_rmse"] = float(np.average(shares**2, weights=weights)) ** 0.5
    elif loss in ("mae", "huber loss"):
        figures["mae"] = float(np.average(abs(residuals), weights=weights)) * scale
    return figures | _counts(undefined)


def class_figures(
    scores: Floats,
    actual: NDArray[np.intp],
    weights: Floats,
    classes: Sequence[str],
    prior: Floats,
    thresholds: Sequence[float] = (),
) -> Figures:
    """Accuracy, balanced accuracy and log loss, each beside a baseline; and each class's recall.

    The baseline ignores the inputs: it predicts the commonest class, with `prior` as its
    probabilities. A row on which a formula is undefined is wrong, and has those probabilities.

    Args:
        scores: The log-odds, with a row for each formula.
        actual: The number of each row's class.
        weights: The weight of each row.
        classes: The names of the classes.
        prior: The share of each class among the training rows.
        thresholds: See `class_codes`.
    """
    predicted = class_codes(scores, thresholds)
    undefined, is_right = predicted < 0, predicted == actual
    totals = np.bincount(actual, weights, len(classes))
    present = np.flatnonzero(totals).tolist()
    recalls = np.bincount(actual, weights * is_right, len(classes))[present] / totals[present]
    baseline_logs = np.log(prior[actual])
    logs = log_probabilities(np.nan_to_num(scores))[np.arange(len(actual)), actual]
    commonest = int(prior.argmax())
    return {
        "accuracy": float(np.average(is_right, weights=weights)),
        "balanced_accuracy": float(recalls.mean()),
        "log_loss": float(-np.average(np.where(undefined, baseline_logs, logs), weights=weights)),
        "baseline_accuracy": float(totals[commonest] / totals.sum()),
        "baseline_balanced_accuracy": float(commonest in present) / len(present),
        "baseline_log_loss": float(-np.average(baseline_logs, weights=weights)),
        **{f"recall {classes[code]}": float(r) for code, r in zip(present, recalls, strict=True)},
        **_counts(undefined),
    }


def combined_figures(by_target: dict[str, Figures]) -> Figures:
    """For several targets: their mean R², and each one's own figures as `r2 NAME` and so on."""
    own = {
        f"{figure} {target}": value
        for target, figures in by_target.items()
        for figure, value in figures.items()
    }
    return {"r2": float(np.mean([figures["r2"] for figures in by_target.values()])), **own}


def _counts(undefined: NDArray[np.bool_]) -> Figures:
    count = int(undefined.sum())
    return {"rows": len(undefined), **({"undefined": count} if count else {})}
