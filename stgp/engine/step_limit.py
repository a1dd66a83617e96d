"""Raising a search's step limit when good programs need more, for a set that gives no limit.

Most programs that halt would never finish, so the limit starts low. A few of them are tried again
with ten times the limit, fewer with a hundred times, and so on up to the default. The effort is
counted in steps and not in seconds, so that one seed gives one run.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

import attrs

from stgp.engine.archive import ArchiveEntry
from stgp.evaluation.evaluator import Conditions, Evaluator
from stgp.evaluation.population import Population
from stgp.evaluation.score import RankKey, Score, rank_key
from stgp.evaluation.scorer import Scorer
from stgp.evaluation.step_counts import StepCounts, limit_for
from stgp.interpreters.bodies import may_repeat
from stgp.interpreters.semantics import DEFAULT_STEP_LIMIT, FIRST_STEP_LIMIT
from stgp.population.individuals import Individuals
from stgp.population.numbering import distinct
from stgp.trees.expr import Expr

_FIRST_BUDGET = 2000
"""The steps to spend on retries at each limit, for each program of a new population."""
_LATER_BUDGET = 10
"""The same in later generations. It doubles in every second, again in every fourth, etc."""
_RETRY_INTERVAL = 8
"""Programs are retried in each of this many first generations, and then once in this many."""
_CALLS_AT_THE_LIMIT = 100
_MAX_STEPS = 5 * DEFAULT_STEP_LIMIT
"""All the calls of one retried program may take this many steps, or that many times the limit."""


@attrs.frozen
class StepLimitTuner:
    """Retries halted programs with higher limits, to find a limit that the search should have.

    `conditions` has all the cases. `counter` makes an evaluator that keeps to the search's timeout.
    """

    scorer: Scorer
    conditions: Conditions
    counter: Callable[[StepCounts], Evaluator]

    def better_limit(self, population: Population, best: ArchiveEntry, age: int) -> int | None:
        """A higher limit under which a halted program beats the best, if retries find one.

        `age` is the number of generations since the last restart.
        """
        is_due = age < _RETRY_INTERVAL or age % _RETRY_INTERVAL == 0
        if not is_due or not (programs := _halted(population)):
            return None
        power_of_two = age & -age  # The largest that divides the age.
        if best.score.halted and age == power_of_two and (limit := self.limit_of(best.expr)):
            return limit
        budget = len(population) * (_LATER_BUDGET * power_of_two if age else _FIRST_BUDGET)
        halted: Sequence[Expr[object]] = programs
        smallest = programs.sizes.min() if age == 0 else 0
        best_key = self._key(best.score)
        for level, limit in enumerate(self._higher_limits()):
            if level and age and limit > budget:
                break
            spent, unfinished = 0.0, []
            for expr in halted:
                count = self._count(expr, limit)
                if count.invalid:  # It met the timeout, or killed its worker.
                    break
                longest_call, all_calls = count.values
                spent += all_calls if count.halted else 2 * all_calls  # It is then scored too.
                if count.halted:
                    unfinished.append(expr)
                else:
                    # If a smallest program with one loop halts, the limit is too low for the data.
                    is_simplest = expr.size == smallest and sum(map(may_repeat, expr.nodes)) == 1
                    if is_simplest or self._key(self._score(expr, limit)) < best_key:
                        return max(limit, limit_for(longest_call))
                if spent >= budget:
                    break
            halted = unfinished
        return None

    def limit_of(self, expr: Expr[object]) -> int | None:
        """A higher limit within which a halted program finishes, if there is one."""
        if not (limits := self._higher_limits()):
            return None
        count = self._count(expr, DEFAULT_STEP_LIMIT)
        is_finished = not count.halted and not count.invalid
        return max(limits[0], limit_for(count.values[0])) if is_finished else None

    def _higher_limits(self) -> Sequence[int]:
        current = self.scorer.measure.primitives.step_limit or FIRST_STEP_LIMIT
        return [current * 10**n for n in range(1, 7) if current * 10**n <= DEFAULT_STEP_LIMIT]

    def _count(self, expr: Expr[object], limit: int) -> Score:
        total = min(limit * _CALLS_AT_THE_LIMIT, _MAX_STEPS)
        counts = StepCounts(self.scorer.measure.with_step_limit(limit), total)
        self.scorer.calls += 1
        (count,) = self.counter(counts).scores([expr], self.conditions)
        return count

    def _score(self, expr: Expr[object], limit: int) -> Score:
        self.scorer.calls += 1
        evaluator = self.scorer.measure.with_step_limit(limit).evaluator("python")
        return next(evaluator.scores([expr], self.conditions))

    def _key(self, score: Score) -> RankKey:
        return rank_key(score, 0, self.scorer.measure.maximize)


def _halted(population: Population) -> Individuals:
    """The distinct halted programs: those that halted on the fewest cases first, then by rank."""
    order = population.order[population.halted[population.order] > 0]
    halted = population.individuals.take(order[population.halted[order].argsort(kind="stable")])
    return halted.take(distinct(halted.fingerprints))
