"""Down-sampling: the cases that each generation is scored on."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray

from stgp.engine.settings import Settings
from stgp.engine.streams import Purpose, generator, stream
from stgp.evaluation.evaluator import Conditions
from stgp.evaluation.population import Population
from stgp.evaluation.scorer import Scorer
from stgp.operators.sampling import case_profiles, farthest_first
from stgp.trees.expr import Expr

Probes = tuple[Expr[object], ...]
"""The parents whose errors on all the cases inform the sample."""


class CaseSampler:
    """Chooses the cases. A sample depends only on the seed, the generation and the probes."""

    def __init__(self, scorer: Scorer, settings: Settings) -> None:
        self._scorer, self._settings = scorer, settings
        self._profiles: NDArray[np.uint64] | None = None
        self._profiles_key: object = None
        """What `_profiles` was worked out from: the probes, and the state of the measure."""

    def probes(self, number: int, parents: Population, current: Probes) -> Probes:
        """The probes for a generation that is bred from `parents`: `current`, or a new draw."""
        sampling = self._settings.case_sampling
        if sampling is None or (current and (number - 1) % sampling.interval):
            return current
        rng, pool = generator(self._settings.seed, number, Purpose.PROBING), parents.eligible
        rows = rng.choice(pool, min(sampling.parents, len(pool)), replace=False)
        return tuple(parents.take(rows).exprs)

    def sample(self, number: int, probes: Probes) -> tuple[int, ...] | None:
        """The indexes of a generation's cases, or `None` for all of them."""
        cases = self._scorer.measure.case_count
        if not cases or (count := math.ceil(cases * self._settings.case_rate)) >= cases:
            return None
        rng = generator(self._settings.seed, number, Purpose.SAMPLING)
        if probes and (profiles := self._profiles_by(probes)) is not None:
            chosen = farthest_first(profiles, count, rng)
        else:
            chosen = rng.choice(cases, count, replace=False)
        return tuple(np.sort(chosen).tolist())

    def _profiles_by(self, probes: Probes) -> NDArray[np.uint64] | None:
        """Which probes pass each case, or `None` if no probe's score has an error for each."""
        scorer, measure = self._scorer, self._scorer.measure
        key = probes, measure.case_count, measure.primitives.step_limit, scorer.changes
        if key != self._profiles_key:
            conditions = Conditions(stream(self._settings.seed, 0, Purpose.PROBING))
            rows = [
                score.cases
                for score in scorer.evaluator.scores(probes, conditions)
                if score.cases is not None and len(score.cases) == measure.case_count
            ]
            self._profiles_key = key
            self._profiles = case_profiles(np.array(rows, np.float64)) if rows else None
        return self._profiles
