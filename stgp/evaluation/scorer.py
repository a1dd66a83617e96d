"""Scoring the populations of one run: the cache, noise, and cases that join along the way."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Sequence

from stgp.evaluation.measures import Evaluator, Measure, Round
from stgp.evaluation.population import Population
from stgp.evaluation.score import Score, is_same_score, mean_score
from stgp.interpreters.runners import Stream
from stgp.trees.expr import Expr
from stgp.trees.nodes import Node

_CACHE_BYTES = 32 << 20
_ENTRY_BYTES = 400
TRIES = 8
"""How many tries make up the full score of a program when scores are noisy."""

_Tree = tuple[Node, ...]


class Scorer:
    """`scored` holds the work of the latest `score`, even if it was cut short."""

    def __init__(
        self, measure: Measure, cache: bool, prepare: Callable[[Measure], Evaluator]
    ) -> None:
        self.measure, self._caches = measure, cache
        self.evaluator = prepare(self.measure)
        self.is_noisy = self.measure.is_random
        self.scored: dict[_Tree, Score] = {}
        self.calls = 0
        """How many times a program has been run to be scored."""
        self.changes = 0
        """How often the fitness has been found to have changed."""
        self._prepare = prepare
        self._sample: tuple[int, ...] | None = None
        self._forget()

    def _forget(self) -> None:
        # Two halves make a cheap LRU: when the newer is full, it replaces the older.
        self._newer: dict[_Tree, Score] = {}
        self._older: dict[_Tree, Score] = {}
        self._bytes = 0

    def score(
        self, exprs: Sequence[Expr[object]], round: Round, deadline: float = math.inf
    ) -> None:
        """Fill `scored`. Past the deadline, programs after the first are left out."""
        if round.sample != self._sample or self.is_noisy or not self._caches:
            self._sample = round.sample
            self._forget()
        self.scored = scored = {}
        newer, older = self._newer, self._older
        unknown = {}
        for expr in exprs:
            tree = expr.nodes
            if score := newer.get(tree):
                scored[tree] = score
            elif score := older.get(tree):
                scored[tree] = newer[tree] = score
                self._bytes += _ENTRY_BYTES
            else:
                unknown[tree] = expr
        clock = time.monotonic
        for tree, score in zip(
            unknown, self.evaluator.scores(list(unknown.values()), round), strict=True
        ):
            scored[tree] = newer[tree] = score
            self.calls += 1
            if clock() > deadline:
                break
        if unknown and score:
            row = 0 if score.cases is None else score.cases.nbytes
            self._bytes += len(unknown) * (_ENTRY_BYTES + row) + 9 * sum(map(len, unknown))
        if self._bytes > _CACHE_BYTES:
            self._older, self._newer, self._bytes = newer, {}, 0

    def repeats(self, population: Population, round: Round) -> bool:
        """Whether some programs, run again without the cache, get the scores that they have."""
        self.calls += len(population)
        again = list(self.evaluator.scores(population.exprs, round))
        return all(map(is_same_score, population.scores, again))

    def in_full(self, exprs: Sequence[Expr[object]], stream: Stream) -> Population:
        """See `full_scores`."""
        self.calls += len(exprs) * (TRIES if self.is_noisy else 1)
        scores = full_scores(self.evaluator, exprs, stream, self.is_noisy)
        return Population(exprs, scores, self.measure.maximize)

    def note_change(self) -> None:
        """Drop the scores that were given before the fitness changed."""
        self.changes += 1
        self._forget()

    def population(self, exprs: Sequence[Expr[object]]) -> Population:
        """Those of some programs that the latest `score` came to."""
        found = list(map(self.scored.get, [expr.nodes for expr in exprs]))
        scores = list(filter(None, found))
        if len(scores) < len(exprs):
            exprs = [expr for expr, score in zip(exprs, found, strict=True) if score]
        return Population(exprs, scores, self.measure.maximize)

    def replace(self, measure: Measure) -> None:
        """Go on with more cases, or with another step limit."""
        self.measure = measure
        self.evaluator = self._prepare(self.measure)
        self._forget()


def full_scores(
    evaluator: Evaluator, exprs: Sequence[Expr[object]], stream: Stream, is_noisy: bool
) -> list[Score]:
    """Scores on all the cases, each the mean of several tries if they are noisy."""
    if not is_noisy:
        return list(evaluator.scores(exprs, Round(stream)))
    tries = [list(evaluator.scores(exprs, Round((n, *stream)))) for n in range(TRIES)]
    return [mean_score(scores) for scores in zip(*tries, strict=True)]
