"""Running the programs that an optimiser tries, within a run's budgets."""

from __future__ import annotations

import contextlib
import math
import time
from collections.abc import Iterator, Sequence

import numpy as np

from stgp.aliases import Floats
from stgp.evaluation.evaluator import Conditions
from stgp.evaluation.improver import ImproverContext
from stgp.evaluation.population import Population
from stgp.evaluation.score import NO_SCORE, Score
from stgp.evaluation.score_arrays import join_scores
from stgp.population.individuals import Individuals

_MAX_SHARE = 0.5
"""The most that one generation may take of the evaluations that the run has left."""


class BudgetedRunner:
    """Runs programs for one generation's constant fitting, and counts them as evaluations.

    Once the time or the evaluations run out, it runs no more, and reports each program as invalid.

    Attributes:
        spent: How many programs it has run.
    """

    def __init__(self, context: ImproverContext) -> None:
        self._context, self.spent, self._reserved = context, 0, 0
        # Fitting uses its own random stream, so that the generation's score is not overfitted.
        self._conditions = Conditions((1, *context.conditions.stream), context.conditions.sample)

    @property
    def remaining(self) -> float:
        """The evaluations that remain, apart from any that are reserved."""
        if time.monotonic() > self._context.deadline:
            return 0
        return max(0, _MAX_SHARE * self._context.allowance - self.spent - self._reserved)

    @contextlib.contextmanager
    def reserving(self, count: int) -> Iterator[None]:
        """A context in which `count` evaluations are held back, to be spent after it."""
        self._reserved = count
        yield
        self._reserved = 0

    @property
    def expected(self) -> Floats:
        """The expected result of each example."""
        return self._context.outputs().expected(self._conditions)

    def outputs(self, programs: Individuals) -> Floats:
        """A row for each program, with its output on each example."""
        count, context = int(min(len(programs), self.remaining)), self._context
        self.spent += count
        outputs = context.outputs()(programs[:count], self._conditions, context.deadline)
        if count == len(programs):
            return outputs
        return np.concatenate(
            [outputs, np.full((len(programs) - count, outputs.shape[1]), math.inf)]
        )

    def costs(self, programs: Individuals) -> Floats:
        """Each program's value, or the first part of it, negated if it is maximised."""
        population = self._scored(programs, self._conditions)
        return np.where(population.invalid > 0, math.inf, population.values)

    def scored(self, programs: Individuals) -> Population:
        """Some programs with the scores that their generation would give them."""
        return self._scored(programs, self._context.conditions)

    def _scored(self, programs: Individuals, conditions: Conditions) -> Population:
        scorer, batches = self._context.scorer, list[Sequence[Score]]()
        count = int(min(len(programs), self.remaining))
        for batch in scorer.evaluator.batches(programs[:count], conditions) if count else ():
            batches.append(batch)
            self.spent += len(batch)
            if time.monotonic() > self._context.deadline:
                break
        batches.append([NO_SCORE] * (len(programs) - sum(map(len, batches))))
        return Population(programs, join_scores(batches), scorer.measure.maximize)
