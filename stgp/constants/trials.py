"""Running the programs that an optimiser tries, within a run's budgets."""

from __future__ import annotations

import contextlib
import math
import time
from collections.abc import Iterator, Sequence

import numpy as np

from stgp.constants.parameters import Floats
from stgp.evaluation.context import Context
from stgp.evaluation.evaluator import Round
from stgp.evaluation.population import Population
from stgp.evaluation.score import NO_SCORE, Score
from stgp.evaluation.score_arrays import join_scores
from stgp.population.individuals import Individuals

_SHARE = 0.5
"""The most that one generation may take of the evaluations that the run has left."""


class Trials:
    """Each program that it runs is `spent`. Those that no budget is left for count as invalid."""

    def __init__(self, context: Context) -> None:
        self._context, self.spent, self._reserved = context, 0, 0
        # Constants that were fitted to one stream of random numbers are judged on another.
        self._round = Round((1, *context.round.stream), context.round.sample)

    @property
    def left(self) -> float:
        """The evaluations that remain, apart from any that are reserved."""
        if time.monotonic() > self._context.deadline:
            return 0
        return max(0, _SHARE * self._context.allowance - self.spent - self._reserved)

    @contextlib.contextmanager
    def reserving(self, count: int) -> Iterator[None]:
        """Meanwhile, some evaluations are kept for later."""
        self._reserved = count
        yield
        self._reserved = 0

    @property
    def expected(self) -> Floats:
        return self._context.outputs().expected(self._round)

    def outputs(self, programs: Individuals) -> Floats:
        """A row for each program, with its output on each example."""
        count, context = int(min(len(programs), self.left)), self._context
        self.spent += count
        found = context.outputs()(programs[:count], self._round, context.deadline)
        if count == len(programs):
            return found
        return np.concatenate([found, np.full((len(programs) - count, found.shape[1]), math.inf)])

    def costs(self, programs: Individuals) -> Floats:
        """Each program's value, or the first part of it, made such that lower is better."""
        population = self._scored(programs, self._round)
        return np.where(population.invalid > 0, math.inf, population.values)

    def scored(self, programs: Individuals) -> Population:
        """Some programs with the scores that their generation would give them."""
        return self._scored(programs, self._context.round)

    def _scored(self, programs: Individuals, round: Round) -> Population:
        scorer, batches = self._context.scorer, list[Sequence[Score]]()
        count = int(min(len(programs), self.left))
        for batch in scorer.evaluator.batches(programs[:count], round) if count else ():
            batches.append(batch)
            self.spent += len(batch)
            if time.monotonic() > self._context.deadline:
                break
        batches.append([NO_SCORE] * (len(programs) - sum(map(len, batches))))
        return Population(programs, join_scores(batches), scorer.measure.maximize)
