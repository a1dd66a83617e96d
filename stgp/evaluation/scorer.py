"""Scoring the populations of one run: the cache, noise, and cases that join along the way."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Sequence

import numpy as np

from stgp.evaluation.cache import ScoreCache
from stgp.evaluation.measures import Evaluator, Measure, Round
from stgp.evaluation.population import Population
from stgp.evaluation.score import Score, is_same_score, mean_score
from stgp.evaluation.score_arrays import in_arrays, join_scores, take_scores
from stgp.interpreters.runners import Stream
from stgp.population.individuals import Individuals
from stgp.trees.expr import Expr

_COPIED_TOGETHER = 1 << 16
"""Programs that the cache lacks are copied out so many at a time, which bounds the memory."""
_MOST_CARRIED_OVER = 1 << 17

TRIES = 8
"""How many tries make up the full score of a program when scores are noisy."""


class Scorer:
    """One run's measure as it now stands, its evaluator, and what has been learnt of its scores."""

    def __init__(
        self, measure: Measure, cache: bool, prepare: Callable[[Measure], Evaluator]
    ) -> None:
        self.measure, self._caches = measure, cache
        self.evaluator = prepare(self.measure)
        self.is_noisy = self.measure.is_random
        self.calls = 0
        """How many times a program has been run to be scored."""
        self.changes = 0
        """How often the fitness has been found to have changed."""
        self.latest: Population | None = None
        """What the latest `score` came to, even if an exception cut it short."""
        self._prepare = prepare
        self._sample: tuple[int, ...] | None = None
        self._snapshot = self.evaluator.snapshot()
        self._cache = ScoreCache()

    @property
    def keeps_scores(self) -> bool:
        """Whether scoring a program again in the same round costs nothing."""
        return self._caches and not self.is_noisy

    def score(self, programs: Individuals, round: Round, deadline: float = math.inf) -> Population:
        """Past the deadline, programs after the first batch are left out."""
        if self._caches:
            self._score_through_cache(programs, round, deadline)
        else:
            batches: list[Sequence[Score]] = []
            try:
                self._evaluate(programs, round, deadline, batches.append)
            finally:
                scores = join_scores(batches)
                scored = programs if len(scores) == len(programs) else programs[: len(scores)]
                self.latest = Population(scored, scores, self.measure.maximize)
        assert self.latest is not None
        return self.latest

    def _score_through_cache(self, programs: Individuals, round: Round, deadline: float) -> None:
        self._tidy_cache(round)
        cache = self._cache
        entries, new = cache.look_up(programs.fingerprints)
        try:
            for first in range(0, len(new), _COPIED_TOGETHER):
                rows = new[first : first + _COPIED_TOGETHER]
                unknown = programs if len(rows) == len(programs) else programs.take(rows)
                self._evaluate(unknown, round, deadline, cache.store)
                if time.monotonic() > deadline:
                    break
        finally:
            if len(new) and entries[new[-1]] >= cache.stored:
                done = np.flatnonzero(entries < cache.stored)
                programs, entries = programs.take(done), entries[done]
            self.latest = Population(programs, cache.scores(entries), self.measure.maximize)

    def _tidy_cache(self, round: Round) -> None:
        """Clear a cache that does not hold for a round. A spent one keeps the latest best."""
        cache, latest = self._cache, self.latest
        if round.sample != self._sample or self.is_noisy:
            self._sample = round.sample
            cache.clear()
        elif cache.is_spent and latest is not None:
            cache.clear()
            best = latest.order[:_MOST_CARRIED_OVER]
            _, new = cache.look_up(latest.individuals.fingerprints[best])
            cache.store(take_scores(latest.scores, best[new]))

    def _evaluate(
        self,
        programs: Individuals,
        round: Round,
        deadline: float,
        keep: Callable[[Sequence[Score]], object],
    ) -> None:
        """Consecutive lists of scores are kept as one batch, in arrays if those can hold them."""
        listed: list[Score] = []
        try:
            for batch in self.evaluator.batches(programs, round) if len(programs) else ():
                if isinstance(batch, list):
                    listed += batch
                else:
                    for each in (in_arrays(listed), batch) if listed else (batch,):
                        keep(each)
                    listed = []
                self.calls += len(batch)
                if time.monotonic() > deadline:
                    break
        finally:
            if listed:
                keep(in_arrays(listed))

    def is_known_steady(self) -> bool:
        """Whether the scores are sure to have no noise, and no change since this was last asked."""
        before, self._snapshot = self._snapshot, self.evaluator.snapshot()
        return self.measure.is_steady or (before is not None and before is self._snapshot)

    def repeats(self, exprs: Sequence[Expr[object]], scores: Sequence[Score], round: Round) -> bool:
        """Whether some programs, run again without the cache, get the scores that they have."""
        self.calls += len(exprs)
        again = list(self.evaluator.scores(exprs, round))
        return all(map(is_same_score, scores, again))

    def in_full(self, exprs: Sequence[Expr[object]], stream: Stream) -> list[Score]:
        """See `full_scores`."""
        self.calls += len(exprs) * (TRIES if self.is_noisy else 1)
        return full_scores(self.evaluator, exprs, stream, self.is_noisy)

    def note_change(self) -> None:
        """Drop the scores that were given before the fitness changed."""
        self.changes += 1
        self._cache.clear()

    def replace(self, measure: Measure) -> None:
        """Go on with more cases, or with another step limit."""
        self.measure = measure
        self._cache.clear()
        self.evaluator = self._prepare(self.measure)


def full_scores(
    evaluator: Evaluator, exprs: Sequence[Expr[object]], stream: Stream, is_noisy: bool
) -> list[Score]:
    """Scores on all the cases, each the mean of several tries if they are noisy."""
    if not is_noisy:
        return list(evaluator.scores(exprs, Round(stream)))
    tries = [list(evaluator.scores(exprs, Round((n, *stream)))) for n in range(TRIES)]
    return [mean_score(scores) for scores in zip(*tries, strict=True)]
