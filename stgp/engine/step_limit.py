"""Raising a search's step limit when good programs need more, for a set that gives no limit.

Most programs that halt would never finish, so the limit starts low. A few of them are tried again
with ten times the limit, fewer with a hundred times, and so on up to the default. The effort is
counted in steps and not in seconds, so that one seed gives one run.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

import attrs

from stgp.engine.archive import Entry
from stgp.evaluation.measures import Evaluator, Round
from stgp.evaluation.population import Population
from stgp.evaluation.score import Key, Score, rank_key
from stgp.evaluation.scorer import Scorer
from stgp.evaluation.step_counts import StepCounts, limit_for
from stgp.interpreters.bodies import may_repeat
from stgp.interpreters.semantics import DEFAULT_STEP_LIMIT, FIRST_STEP_LIMIT
from stgp.population.individuals import Individuals
from stgp.population.numbering import distinct
from stgp.trees.expr import Expr

_FIRST_EFFORT = 2000
"""Steps for each member of a new population, at each limit."""
_LATER_EFFORT = 10
"""The same for later generations: twice as much in every second, four times in every fourth..."""
_RETRY_INTERVAL = 8
"""A population's programs are retried in each of its first generations, and then this seldom."""
_CALLS_AT_THE_LIMIT = 100
_MOST_STEPS = 5 * DEFAULT_STEP_LIMIT
"""These two bound the steps of all the calls that one retried program makes."""


@attrs.frozen
class Retries:
    """`round` has all the cases. `counter` gives an evaluator on the search's own workers."""

    scorer: Scorer
    round: Round
    counter: Callable[[StepCounts], Evaluator]

    def better_limit(self, population: Population, best: Entry, age: int) -> int | None:
        """A higher limit, if the halted programs show the need. `age` is the population's."""
        is_due = age < _RETRY_INTERVAL or age % _RETRY_INTERVAL == 0
        if not is_due or not (programs := _halted(population)):
            return None
        if best.score.halted and age & (age - 1) == 0 and (limit := self.limit_of(best.expr)):
            return limit
        budget = len(population) * (_LATER_EFFORT * (age & -age) if age else _FIRST_EFFORT)
        halted: Sequence[Expr[object]] = programs
        smallest = programs.sizes.min() if age == 0 else 0
        bar = self._key(best.score)
        for level, limit in enumerate(self._limits()):
            if level and age and limit > budget:
                break
            spent, unfinished = 0.0, []
            for expr in halted:
                count = self._count(expr, limit)
                if count.invalid:  # It met the timeout, or killed its worker.
                    break
                spent += count.values[1] if count.halted else 2 * count.values[1]
                if count.halted:
                    unfinished.append(expr)
                else:
                    # If the simplest of loops needs more steps, then the data is long.
                    is_simplest = expr.size == smallest and sum(map(may_repeat, expr.nodes)) == 1
                    if is_simplest or self._key(self._score(expr, limit)) < bar:
                        return max(limit, limit_for(count.values[0]))
                if spent >= budget:
                    break
            halted = unfinished
        return None

    def limit_of(self, expr: Expr[object]) -> int | None:
        """A higher limit within which a halted program finishes, if there is one."""
        if not (limits := self._limits()):
            return None
        count = self._count(expr, DEFAULT_STEP_LIMIT)
        is_finished = not count.halted and not count.invalid
        return max(limits[0], limit_for(count.values[0])) if is_finished else None

    def _limits(self) -> Sequence[int]:
        current = self.scorer.measure.primitives.step_limit or FIRST_STEP_LIMIT
        return [current * 10**n for n in range(1, 7) if current * 10**n <= DEFAULT_STEP_LIMIT]

    def _count(self, expr: Expr[object], limit: int) -> Score:
        total = min(limit * _CALLS_AT_THE_LIMIT, _MOST_STEPS)
        counts = StepCounts(self.scorer.measure.with_step_limit(limit), total)
        self.scorer.calls += 1
        (count,) = self.counter(counts).scores([expr], self.round)
        return count

    def _score(self, expr: Expr[object], limit: int) -> Score:
        self.scorer.calls += 1
        return next(
            self.scorer.measure.with_step_limit(limit)
            .evaluator("python")
            .scores([expr], self.round)
        )

    def _key(self, score: Score) -> Key:
        return rank_key(score, 0, self.scorer.measure.maximize)


def _halted(population: Population) -> Individuals:
    """The distinct halted programs: those that halted on the fewest cases first, then by rank."""
    order = population.order[population.halted[population.order] > 0]
    halted = population.individuals.take(order[population.halted[order].argsort(kind="stable")])
    return halted.take(distinct(halted.fingerprints))
