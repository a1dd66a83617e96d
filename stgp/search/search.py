"""The step from one generation to the next."""

from __future__ import annotations

import math
import time
from collections.abc import Iterator, Sequence
from typing import Any, Generic, ParamSpec, TypeVar

import attrs
import numpy as np

from stgp.errors import StgpError, brief
from stgp.fitness.judges import Judge
from stgp.fitness.population import Population
from stgp.fitness.problem import Problem
from stgp.fitness.scorer import Scorer
from stgp.operators.branches import with_definitions
from stgp.operators.protocols import Tree
from stgp.operators.space import Space
from stgp.search.breeder import Breeder
from stgp.search.generation import Attempt, Generation, Progress, Record, StopReason
from stgp.search.result import Result
from stgp.search.settings import Settings
from stgp.search.staff import Staff
from stgp.search.standings import MAX_CHALLENGES, Standings
from stgp.search.streams import Purpose, stream
from stgp.trees.expr import Expr

P = ParamSpec("P")
R = TypeVar("R")


class Search(Generic[P, R]):
    """One run. Building it checks the settings against the problem; iterating does the work."""

    def __init__(self, problem: Problem[P, R], settings: Settings) -> None:
        if not isinstance(problem, Problem):
            raise StgpError(f"A search needs a `Problem`, but was given {brief(problem)}.")
        self._started = time.monotonic()
        self.problem, self.settings = problem, settings
        self.space = Space.of(
            problem.primitives, max_depth=settings.max_depth, max_size=settings.max_size
        )
        self.initial = [self._starter(given, n) for n, given in enumerate(settings.initial, 1)]
        if settings.case_rate < 1 and problem.measure.case_count is None:
            raise StgpError("case_rate needs a problem that is made from examples or states.")
        self.staff = Staff(problem, settings)
        self.breeder = Breeder(settings, self.space, settings.population)
        self.scorer = Scorer(problem.measure, problem.cache, self.staff.judge)
        self.standings = Standings(problem, self.scorer, stream(settings.seed, 0, Purpose.AUDIT))
        self._pending: Sequence[Tree] = ()
        self._history: list[Record] = []
        self.latest: Generation[P, R] | None = None

    def __iter__(self) -> Iterator[Generation[P, R]]:
        while self.latest is None or self.latest.stopped is None:
            yield self._arrive(self._next())

    @property
    def history(self) -> list[Record]:
        """Up to the latest generation, even if Ctrl-C came while the next was being recorded."""
        last = self.latest.number if self.latest else -1
        return [record for record in self._history if record.generation <= last]

    @property
    def judge(self) -> Judge:
        return self.scorer.judge

    def continue_from(
        self, history: list[Record], population: Population, progress: Progress
    ) -> None:
        self._started -= history[-1].seconds
        self._history = history[:-1]
        self._arrive(self._generation(history[-1], population, progress))

    def result(self, stopped: StopReason) -> Result[P, R] | None:
        """The result so far, unless no program has been scored yet."""
        history, progress = self.history, self.latest.progress if self.latest else None
        if progress is None:
            if not (population := self.scorer.population(self._pending)):
                return None
            progress = Progress(Progress().archive.merged(population, 0), len(population))
            history = [self._record(0, population, progress)]
        if stopped not in ("interrupted", "error"):
            progress = self.standings.concluded(progress, history[-1].generation)
        return Result(
            self.problem,
            tuple(history),
            self.settings.seed,
            self.judge.route.name,
            self.judge.route.reason,
            stopped,
            self.scorer.is_noisy,
            progress,
            self.scorer.measure,
            self.settings.interpreter,
        )

    def _starter(self, given: Expr[Any] | str, number: int) -> Tree:
        expr = self.problem.primitives.parse(given) if isinstance(given, str) else given
        if isinstance(expr, Expr) and self.space.grammar.vocabulary.functions is not None:
            expr = with_definitions(expr, self.space.slot.type)
        self.space.check(expr, f"Initial program {number}")
        return expr

    def _next(self) -> Generation[P, R]:
        latest, breeder = self.latest, self.breeder
        if latest is None:
            return self._settle(0, breeder.starters(0, self.initial), Progress())
        number, progress, parents = latest.number + 1, latest.progress, latest.population
        if self._is_stuck(progress, latest.number):
            return self._settle(
                number, breeder.starters(number), attrs.evolve(progress, attempt=Attempt(number))
            )
        if self.settings.islands == 1:
            rivals = parents.exprs if breeder.survival else ()
            return self._settle(number, breeder.children(number, parents), progress, rivals)
        numbers = self._voyage(number, progress)
        exprs, spent = self.staff.sail(
            self.scorer, parents, numbers, self._deadline - time.monotonic()
        )
        return self._settle(
            numbers[-1], exprs, attrs.evolve(progress, evaluations=progress.evaluations + spent)
        )

    def _voyage(self, first: int, progress: Progress) -> range:
        """The generations up to the next migration, or to the end of the budget."""
        settings = self.settings
        count = -(first - 1) % settings.migration_interval or settings.migration_interval
        if settings.last_generation is not None:
            count = min(count, settings.last_generation - first + 1)
        if settings.evaluations is not None:
            count = min(count, (settings.evaluations - progress.evaluations) // settings.population)
        return range(first, first + count)

    @property
    def _deadline(self) -> float:
        return self._started + (self.settings.seconds or math.inf)

    def _settle(
        self, number: int, children: Sequence[Tree], progress: Progress, rivals: Sequence[Tree] = ()
    ) -> Generation[P, R]:
        """Score a generation, and again each time that counterexamples join the cases."""
        scorer, standings = self.scorer, self.standings
        self._pending = exprs = [*rivals, *children]
        for challenges_left in range(MAX_CHALLENGES, -1, -1):
            round = self.breeder.round(number, scorer.measure.case_count)
            scorer.score(exprs, round, self._deadline)
            if number == 0:
                scorer.listen_for_noise(exprs, round)
            population = scorer.population(exprs)
            progress = standings.update(progress, population, round, number)
            is_due = self._is_polished(progress, number) and standings.is_contender(progress)
            if not (challenges_left and is_due):
                break
            progress = standings.challenge(progress, number)
        spent = max(0, len(population) - len(rivals))
        progress = attrs.evolve(progress, evaluations=progress.evaluations + spent)
        if rivals:
            population = self.breeder.survivors(population)
        return self._generation(self._record(number, population, progress), population, progress)

    def _generation(
        self, record: Record, population: Population, progress: Progress
    ) -> Generation[P, R]:
        seed, interpreter = self.settings.seed, self.judge.route.name
        return Generation(record, population, progress, seed, interpreter, self.problem)

    def _arrive(self, generation: Generation[P, R]) -> Generation[P, R]:
        self._history.append(generation.record)
        self.latest = attrs.evolve(generation, stopped=self._why_stop(generation))
        return self.latest

    def _record(self, number: int, population: Population, progress: Progress) -> Record:
        best, order = progress.archive.top[0], population.order
        return Record(
            generation=number,
            evaluations=progress.evaluations,
            best=best.score.value,
            best_size=best.expr.size,
            leader=population.scores[order[0]].value,
            median=population.scores[order[len(order) // 2]].value,
            mean_size=sum(population.sizes) / len(population),
            invalid=int(np.count_nonzero(population.invalid)),
            solved=progress.winner is not None and self.problem.target is not None,
            seconds=time.monotonic() - self._started,
        )

    def _is_stuck(self, progress: Progress, number: int) -> bool:
        """Starting again suits only a search for a target."""
        patience = self.settings.restart
        return (
            patience is not None
            and self.problem.target is not None
            and progress.attempt.is_stuck(number, patience)
        )

    def _is_polished(self, progress: Progress, number: int) -> bool:
        return number - progress.changed >= self.settings.polish

    def _why_stop(self, generation: Generation[P, R]) -> StopReason | None:
        settings, progress, number = self.settings, generation.progress, generation.number
        reasons: dict[StopReason, object] = {
            "target": self.standings.has_won(progress) and self._is_polished(progress, number),
            "stop": settings.stop and settings.stop(generation),
            "generations": settings.last_generation is not None
            and number >= settings.last_generation,
            "evaluations": progress.evaluations + settings.population
            > (settings.evaluations or math.inf),
            "patience": number - progress.improved >= (settings.patience or math.inf),
            "seconds": generation.record.seconds >= (settings.seconds or math.inf),
        }
        return next((reason for reason, holds in reasons.items() if holds), None)
