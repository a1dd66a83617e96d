"""`Scorer`: scoring one run's populations through its cache."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Sequence

import numpy as np

from stgp.evaluation.cache import ScoreCache
from stgp.evaluation.evaluator import Conditions, Evaluator
from stgp.evaluation.measures import Measure
from stgp.evaluation.population import Population
from stgp.evaluation.score import Score, is_same_score, mean_score
from stgp.evaluation.score_arrays import in_arrays, join_scores, take_scores
from stgp.interpreters.runners import Stream
from stgp.population.individuals import Individuals
from stgp.trees.expr import Expr

_COPY_BATCH = 1 << 16
"""Programs that are not in the cache are copied out this many at a time, to bound the memory."""
_MAX_CARRIED_OVER = 1 << 17
"""How many of the latest generation's scores are kept when a full cache is cleared."""

TRIES = 8
"""How many scores are averaged into the full score of a program, when scores are noisy."""


class Scorer:
    """A run's current measure, its evaluator and cache, and whether its scores are noisy.

    The measure changes during a run when counterexamples join it, or its step limit is raised.
    `prepare` then makes the new evaluator.
    """

    def __init__(
        self, measure: Measure, cache: bool, prepare: Callable[[Measure], Evaluator]
    ) -> None:
        self.measure, self._uses_cache = measure, cache
        self.evaluator = prepare(self.measure)
        self.is_noisy = self.measure.is_random
        self.calls = 0
        """How many times a program has been run to be scored."""
        self.changes = 0
        """How often the fitness has been found to have changed."""
        self.latest: Population | None = None
        """What the latest call of `score` scored, even if Ctrl-C or an error ended it early."""
        self._prepare = prepare
        self._sample: tuple[int, ...] | None = None
        self._snapshot = self.evaluator.snapshot()
        self._cache = ScoreCache()

    @property
    def keeps_scores(self) -> bool:
        """Whether scoring a program again in the same round costs nothing."""
        return self._uses_cache and not self.is_noisy

    def score(
        self, programs: Individuals, conditions: Conditions, deadline: float = math.inf
    ) -> Population:
        """Score some programs. Once the deadline has passed, the remaining batches are left out."""
        if self._uses_cache:
            self._score_through_cache(programs, conditions, deadline)
        else:
            batches: list[Sequence[Score]] = []
            try:
                self._evaluate(programs, conditions, deadline, batches.append)
            finally:
                scores = join_scores(batches)
                scored = programs if len(scores) == len(programs) else programs[: len(scores)]
                self.latest = Population(scored, scores, self.measure.maximize)
        assert self.latest is not None
        return self.latest

    def _score_through_cache(
        self, programs: Individuals, conditions: Conditions, deadline: float
    ) -> None:
        self._refresh_cache(conditions)
        cache = self._cache
        entries, new = cache.look_up(programs.fingerprints)
        try:
            for first in range(0, len(new), _COPY_BATCH):
                rows = new[first : first + _COPY_BATCH]
                unknown = programs if len(rows) == len(programs) else programs.take(rows)
                self._evaluate(unknown, conditions, deadline, cache.store)
                if time.monotonic() > deadline:
                    break
        finally:
            if len(new) and entries[new[-1]] >= cache.stored:
                done = np.flatnonzero(entries < cache.stored)
                programs, entries = programs.take(done), entries[done]
            self.latest = Population(programs, cache.scores(entries), self.measure.maximize)

    def _refresh_cache(self, conditions: Conditions) -> None:
        """Clear the cache if its scores do not hold under these conditions, or if it is full."""
        cache, latest = self._cache, self.latest
        if conditions.sample != self._sample or self.is_noisy:
            self._sample = conditions.sample
            cache.clear()
        elif cache.needs_clearing and latest is not None:
            cache.clear()
            best = latest.order[:_MAX_CARRIED_OVER]
            _, new = cache.look_up(latest.individuals.fingerprints[best])
            cache.store(take_scores(latest.scores, best[new]))

    def _evaluate(
        self,
        programs: Individuals,
        conditions: Conditions,
        deadline: float,
        keep: Callable[[Sequence[Score]], object],
    ) -> None:
        """Pass each batch of scores to `keep`.

        Python scores one program at a time, so consecutive lists are first joined into one batch.
        """
        listed: list[Score] = []
        try:
            for batch in self.evaluator.batches(programs, conditions) if len(programs) else ():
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

    def is_known_unchanged(self) -> bool:
        """Whether scores are known to be free of noise, and unchanged since this was last asked."""
        before, self._snapshot = self._snapshot, self.evaluator.snapshot()
        return self.measure.is_trusted or (before is not None and before is self._snapshot)

    def repeats(
        self, exprs: Sequence[Expr[object]], scores: Sequence[Score], conditions: Conditions
    ) -> bool:
        """Whether some programs get the same scores when they are run again, without the cache."""
        self.calls += len(exprs)
        again = list(self.evaluator.scores(exprs, conditions))
        return all(map(is_same_score, scores, again))

    def in_full(self, exprs: Sequence[Expr[object]], stream: Stream) -> list[Score]:
        """`full_scores` with this evaluator. The calls are counted."""
        self.calls += len(exprs) * (TRIES if self.is_noisy else 1)
        return full_scores(self.evaluator, exprs, stream, self.is_noisy)

    def note_change(self) -> None:
        """Drop the scores that were given before the fitness changed."""
        self.changes += 1
        self._cache.clear()

    def replace(self, measure: Measure) -> None:
        """Continue with another measure, which has more cases or a higher step limit."""
        self.measure = measure
        self._cache.clear()
        self.evaluator = self._prepare(self.measure)


def full_scores(
    evaluator: Evaluator, exprs: Sequence[Expr[object]], stream: Stream, is_noisy: bool
) -> list[Score]:
    """Scores on all the cases, each the mean of several tries if they are noisy."""
    if not is_noisy:
        return list(evaluator.scores(exprs, Conditions(stream)))
    tries = [list(evaluator.scores(exprs, Conditions((n, *stream)))) for n in range(TRIES)]
    return [mean_score(scores) for scores in zip(*tries, strict=True)]
