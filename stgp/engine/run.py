"""The step from one generation to the next."""

from __future__ import annotations

import math
import time
from collections.abc import Iterator, Sequence
from typing import Any, Generic, ParamSpec, TypeVar

import attrs
import numpy as np

from stgp.engine.archive import Archive, Entry
from stgp.engine.breeder import Breeder
from stgp.engine.generation import Attempt, Generation, Progress, Record, StopReason
from stgp.engine.result import Result
from stgp.engine.settings import Settings
from stgp.engine.staff import Staff
from stgp.engine.standings import MAX_CHALLENGES, Standings
from stgp.engine.step_limit import Retries
from stgp.errors import StgpError, brief
from stgp.evaluation.measures import Evaluator, Round
from stgp.evaluation.population import Population
from stgp.evaluation.problem import Problem
from stgp.evaluation.score import maximizes_first
from stgp.evaluation.scorer import Scorer
from stgp.operators.automatic import Automatic
from stgp.operators.branches import with_definitions
from stgp.operators.lexicase import EpsilonLexicase, Lexicase
from stgp.operators.pareto import Nsga2
from stgp.operators.protocols import Tree
from stgp.operators.space import Space
from stgp.trees.expr import Expr

P = ParamSpec("P")
R = TypeVar("R")


class Run(Generic[P, R]):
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
        self.scorer = Scorer(problem.measure, problem.cache, self.staff.evaluator)
        self.standings = Standings(problem, self.scorer, settings.seed, settings.interpreter)
        self._counted_calls = self._counted_changes = 0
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
    def evaluator(self) -> Evaluator:
        return self.scorer.evaluator

    @property
    def empty_archive(self) -> Archive:
        maximize = self.problem.maximize
        return Archive(
            maximize, isinstance(self.settings.selection, Nsga2) or isinstance(maximize, tuple)
        )

    def continue_from(
        self, history: list[Record], population: Population, progress: Progress
    ) -> None:
        self._started -= history[-1].seconds
        self._history = history[:-1]
        self.scorer.calls = 0
        self._arrive(self._generation(history[-1], population, progress))

    def result(self, stopped: StopReason) -> Result[P, R] | None:
        """The result so far, unless no program has been scored yet."""
        history, latest = self.history, self.latest
        if latest is not None:
            progress = latest.progress
        elif population := self.scorer.population(self._pending):
            progress = Progress(self.empty_archive.merged(population, 0), len(population))
            history = [self._record(0, population, progress)]
        else:
            return None
        finalists: Sequence[Entry] = [progress.best] if progress.solved_in is not None else []
        if latest is not None and stopped not in ("interrupted", "error"):
            progress, finalists = self._concluded(latest)
            if progress.solved_in is not None and not self.settings.polish:
                stopped = "target"
        return Result(
            self.problem,
            tuple(history),
            self.settings.seed,
            self.evaluator.route.name,
            self.evaluator.route.reason,
            stopped,
            self.scorer.is_noisy,
            progress,
            self.scorer.measure,
            self.settings.interpreter,
            tuple(finalists),
        )

    def _concluded(self, latest: Generation[P, R]) -> tuple[Progress, Sequence[Entry]]:
        progress, number = latest.progress, latest.number
        if latest.stopped != "target":
            progress = self._following(latest)
        best = progress.best
        if best.score.halted and self._may_raise_limit:
            progress = self._raised(progress, self._retries(number).limit_of(best.expr), number)
        progress, finalists = self.standings.concluded(progress, number)
        return self._counted(progress, 0), finalists

    def _starter(self, given: Expr[Any] | str, number: int) -> Tree:
        expr = self.problem.primitives.parse(given) if isinstance(given, str) else given
        if isinstance(expr, Expr) and self.space.grammar.vocabulary.functions is not None:
            expr = with_definitions(expr, self.space.slot.type)
        self.space.check(expr, f"Initial program {number}")
        return expr

    def _next(self) -> Generation[P, R]:
        latest, breeder = self.latest, self.breeder
        if latest is None:
            return self._settle(0, breeder.starters(0, self.initial), Progress(self.empty_archive))
        number, progress, parents = latest.number + 1, self._following(latest), latest.population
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

    def _following(self, latest: Generation[P, R]) -> Progress:
        """A generation's progress, scored again if the fitness has changed since."""
        number, progress = latest.number, latest.progress
        round = self.breeder.round(number, self.scorer.measure.case_count)
        if not self.standings.has_changed(progress, latest.population, round, number):
            return progress
        self.scorer.note_change()
        # A fitness that always changes would otherwise never run out of patience, or be polished.
        rescored = self.standings.rescored(progress, number)
        return attrs.evolve(rescored, improved=progress.improved, changed=progress.changed)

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
        """Score a generation, and again each time that its cases or its step limit change."""
        scorer, standings = self.scorer, self.standings
        self._pending = exprs = [*rivals, *children]
        for tries_left in range(MAX_CHALLENGES, -1, -1):
            measure = scorer.measure
            round = self.breeder.round(number, measure.case_count)
            scorer.score(exprs, round, self._deadline)
            population = scorer.population(exprs)
            is_new = number == 0 or scorer.changes > self._counted_changes
            if standings.finds_noise(population, round, thorough=is_new) and progress.archive.top:
                progress = standings.rescored(progress, number)
            if number == 0 and self._selects_by_maximized_cases:
                population.require_cases_like_values()
            progress = standings.update(progress, population, round, number)
            if tries_left:
                progress = self._challenged(progress, number)
            if tries_left and scorer.measure is measure:
                progress = self._with_enough_steps(progress, population, number)
            if scorer.measure is measure:
                break
        progress = self._counted(progress, max(0, len(population) - len(rivals)))
        if rivals:
            population = self.breeder.survivors(population)
        return self._generation(self._record(number, population, progress), population, progress)

    @property
    def _selects_by_maximized_cases(self) -> bool:
        uses_cases = isinstance(self.settings.selection, Automatic | Lexicase | EpsilonLexicase)
        return uses_cases and maximizes_first(self.problem.maximize)

    def _challenged(self, progress: Progress, number: int) -> Progress:
        """Challenge the would-be winners, until one wins or the cases change."""
        measure = self.scorer.measure
        if self.problem.counterexamples is None or self._is_polished(progress, number):
            while self.scorer.measure is measure and (entry := self.standings.contender(progress)):
                progress = self.standings.challenge(progress, entry, number)
        return progress

    @property
    def _may_raise_limit(self) -> bool:
        is_default = self.problem.primitives.convention.step_limit is None
        return is_default and time.monotonic() < self._deadline

    def _retries(self, number: int) -> Retries:
        round = Round(self.breeder.round(number, None).stream)
        counter = self.staff.evaluator if self.settings.timeout else lambda counts: counts
        return Retries(self.scorer, round, counter)

    def _with_enough_steps(
        self, progress: Progress, population: Population, number: int
    ) -> Progress:
        if progress.solved_in is not None or not self._may_raise_limit:
            return progress
        age = number - progress.attempt.began
        limit = self._retries(number).better_limit(population, progress.best, age)
        return self._raised(progress, limit, number)

    def _raised(self, progress: Progress, step_limit: int | None, number: int) -> Progress:
        if step_limit is None:
            return progress
        self.scorer.replace(self.scorer.measure.with_step_limit(step_limit))
        return self.standings.rescored(progress, number)

    def _counted(self, progress: Progress, children: int) -> Progress:
        """Add some children to the evaluations, or every call of a noisy or changed fitness."""
        scorer = self.scorer
        evaluations = progress.evaluations + children
        if scorer.is_noisy or scorer.changes > self._counted_changes:
            calls = scorer.calls - self._counted_calls
            evaluations = max(evaluations, progress.evaluations + calls, scorer.calls)
        self._counted_calls, self._counted_changes = scorer.calls, scorer.changes
        return attrs.evolve(progress, evaluations=evaluations)

    def _generation(
        self, record: Record, population: Population, progress: Progress
    ) -> Generation[P, R]:
        seed, interpreter = self.settings.seed, self.evaluator.route.name
        return Generation(record, population, progress, seed, interpreter, self.problem)

    def _arrive(self, generation: Generation[P, R]) -> Generation[P, R]:
        self._history.append(generation.record)
        stopped = self._why_stop(generation)
        if stopped == "target" and self.settings.stop:  # It may have changed the fitness.
            generation = attrs.evolve(generation, progress=self._following(generation))
            if generation.progress.solved_in is None:
                stopped = self._why_stop(generation, asks=False)
        self.latest = attrs.evolve(generation, stopped=stopped)
        return self.latest

    def _record(self, number: int, population: Population, progress: Progress) -> Record:
        best, order = progress.best, population.order
        return Record(
            generation=number,
            evaluations=progress.evaluations,
            best=best.score.value,
            best_size=best.expr.size,
            leader=population.scores[order[0]].value,
            median=population.scores[order[len(order) // 2]].value,
            mean_size=sum(population.sizes) / len(population),
            invalid=int(np.count_nonzero(population.invalid)),
            solved=progress.solved_in is not None,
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

    def _has_won(self, progress: Progress, number: int) -> bool:
        is_final = progress.solved_in is not None and self.standings.contender(progress) is None
        return is_final and self._is_polished(progress, number)

    @property
    def _next_cost(self) -> int:
        """The evaluations that another generation would add, with those of the result."""
        scores_parents = self.scorer.is_noisy and self.breeder.survival is not None
        return self.settings.population * (1 + scores_parents) + self.standings.noisy_overhead

    def _why_stop(self, generation: Generation[P, R], asks: bool = True) -> StopReason | None:
        settings, progress, number = self.settings, generation.progress, generation.number
        reasons: dict[StopReason, object] = {
            "target": self._has_won(progress, number),
            "stop": asks and settings.stop and settings.stop(generation),
            "generations": settings.last_generation is not None
            and number >= settings.last_generation,
            "evaluations": progress.evaluations + self._next_cost
            > (settings.evaluations or math.inf),
            "patience": number - progress.improved >= (settings.patience or math.inf),
            "seconds": generation.record.seconds >= (settings.seconds or math.inf),
        }
        return next((reason for reason, holds in reasons.items() if holds), None)
