"""Figures for a problem's `details`, with their confidence intervals."""

import statistics
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

import stgp

FRESH = 30
"""How many test instances a reported figure is the mean of. No search sees any of them."""

Rules: TypeAlias = stgp.Expr[Any] | str | tuple[stgp.Expr[Any] | str, ...]
"""A tree or its text, or one for each of a problem's sets."""


def interval(values: Sequence[float], paired: Sequence[float] | None = None) -> list[float]:
    """The 95% bootstrap interval of a mean, or of its ratio to the mean of `paired`."""
    samples = np.random.default_rng(0).integers(len(values), size=(10_000, len(values)))
    means = np.array(values)[samples].mean(axis=1)
    if paired is not None:
        means /= np.array(paired)[samples].mean(axis=1)
    return [round(float(end), 3) for end in np.percentile(means, [2.5, 97.5])]


def against_baselines(
    problem: stgp.Problem[..., Any], evolved: Rules, baselines: Mapping[str, Rules]
) -> dict[str, object]:
    """The mean tardiness of some rules and of the baselines, all in the same fresh simulations.

    `gain` is the percentage by which the evolved rules' tardiness is below the best baseline's.
    """

    def simulations(rules: Rules) -> list[float]:
        # A search never uses the random streams that `score` does.
        scores = (problem.score(rules, seed=seed, interpreter="native") for seed in range(FRESH))
        return [score.values[0] for score in scores]

    ours, theirs = simulations(evolved), {name: simulations(r) for name, r in baselines.items()}
    best = min(theirs, key=lambda name: sum(theirs[name]))
    savings = [100 * (old - new) for old, new in zip(theirs[best], ours, strict=True)]
    figures: dict[str, object] = {
        "tardiness": round(statistics.fmean(ours), 1),
        "baselines": {name: round(statistics.fmean(each), 1) for name, each in theirs.items()},
        "best_baseline": best,
    }
    if all(theirs[best]):  # In a lightly loaded shop there may be no tardiness to save.
        figures["gain"] = round(sum(savings) / sum(theirs[best]), 3)
        figures["gain_interval"] = interval(savings, theirs[best])
    return figures
