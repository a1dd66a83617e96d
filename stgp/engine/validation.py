"""Validation: choosing the best program of a run by cases that never guide its breeding."""

from __future__ import annotations

import math
from collections.abc import Callable

import attrs

from stgp.engine.archive import ArchiveEntry
from stgp.engine.generation import Progress, RunState, Validated
from stgp.engine.streams import Purpose, stream
from stgp.evaluation.evaluator import Evaluator
from stgp.evaluation.measures import Measure
from stgp.evaluation.score import NO_SCORE, RankKey, Score, rank_key
from stgp.evaluation.scorer import Scorer, full_scores
from stgp.trees.expr import Expr


class Validator:
    """Scores each generation's leader by a second measure. Those calls are not evaluations."""

    def __init__(
        self, measure: Measure, scorer: Scorer, seed: int, prepare: Callable[[Measure], Evaluator]
    ) -> None:
        self._measure, self._scorer, self._prepare = measure, scorer, prepare
        self._stream = stream(seed, 0, Purpose.VALIDATION)
        self._evaluator: Evaluator | None = None
        self._latest: tuple[Expr[object], Score] | None = None

    def __call__(self, state: RunState) -> Progress:
        """A generation's progress, with its leader validated."""
        number, population, progress = state
        index = population.order[0]
        if population.invalid[index] == math.inf:  # Running it again might hang.
            return attrs.evolve(progress, validation=NO_SCORE)
        leader = ArchiveEntry(population.exprs[index], population.scores[index], number)
        challenger, chosen = Validated(leader, self.score(leader.expr)), progress.chosen
        if chosen is None or (
            chosen.entry.expr != leader.expr and self._key(challenger) < self._key(chosen)
        ):
            chosen = challenger
        return attrs.evolve(progress, validation=challenger.score, chosen=chosen)

    def score(self, expr: Expr[object]) -> Score:
        """A program's validation score, under the search's current step limit."""
        step_limit = self._scorer.measure.primitives.step_limit
        if step_limit and step_limit != self._measure.primitives.step_limit:
            self._measure = self._measure.with_step_limit(step_limit)
            self._evaluator = self._latest = None
        if self._latest is None or self._latest[0] != expr:
            self._evaluator = self._evaluator or self._prepare(self._measure)
            (score,) = full_scores(self._evaluator, [expr], self._stream, self._measure.is_random)
            self._latest = expr, score
        return self._latest[1]

    def _key(self, validated: Validated) -> tuple[RankKey, RankKey]:
        """Of two that validate alike, the one that the search ranks higher is better."""
        entry, maximize = validated.entry, self._measure.maximize
        search_key = rank_key(entry.score, entry.expr.size, maximize)
        return rank_key(validated.score, 0, maximize), search_key
