"""The evaluation stage: scoring a generation, and updating the run's progress with it."""

from __future__ import annotations

import functools
import math
import time
from collections.abc import Sequence
from typing import Any

import attrs

from stgp.engine.archive import Archive, ArchiveEntry
from stgp.engine.auditing import MAX_CHALLENGES, Auditor
from stgp.engine.generation import Progress, RunState
from stgp.engine.resources import Resources
from stgp.engine.sampling import CaseSampler, Probes
from stgp.engine.settings import Settings
from stgp.engine.step_limit import StepLimitTuner
from stgp.engine.streams import Purpose, generator, stream
from stgp.evaluation.evaluator import Conditions
from stgp.evaluation.improver import ImproverContext
from stgp.evaluation.outputs import OutputRunner
from stgp.evaluation.population import Population
from stgp.evaluation.problem import Problem
from stgp.evaluation.score import maximizes_first
from stgp.evaluation.scorer import Scorer
from stgp.operators.automatic import Automatic
from stgp.operators.lexicase import EpsilonLexicase, Lexicase
from stgp.operators.map_elites import MapElites
from stgp.operators.pareto import Nsga2
from stgp.population.individuals import Individuals


class Assessment:
    """The evaluation stage, and what it keeps between generations: workers, a cache and a clock."""

    def __init__(self, problem: Problem[..., Any], settings: Settings) -> None:
        self.started = time.monotonic()
        self._problem, self._settings = problem, settings
        self.resources = Resources(problem, settings)
        self.scorer = Scorer(problem.measure, problem.cache, self.resources.evaluator)
        self.auditor = Auditor(problem, self.scorer, settings.seed, settings.interpreter)
        self.sampler = CaseSampler(self.scorer, settings)
        self._counted_calls = self._counted_changes = 0
        self._output_runner: OutputRunner | None = None

    @property
    def initial_progress(self) -> Progress:
        """The progress of a run that has scored nothing."""
        problem = self._problem
        is_nsga2 = isinstance(self._settings.selection, Nsga2)
        has_objectives = is_nsga2 or isinstance(problem.maximize, tuple)
        return Progress(Archive(problem.primitives.species, problem.maximize, has_objectives))

    def conditions(self, number: int, probes: Probes) -> Conditions:
        """The random stream and the cases on which a generation is scored."""
        scoring = stream(self._settings.seed, number, Purpose.SCORING)
        return Conditions(scoring, self.sampler.sample(number, probes))

    def context(
        self, number: int, parents: Population | None, progress: Progress
    ) -> ImproverContext:
        """The context of a generation's improver."""
        settings = self._settings
        allowance = (settings.evaluations or math.inf) - progress.evaluations - self.next_cost
        return ImproverContext(
            number=number,
            parents=parents,
            front=functools.partial(progress.archive.front_since, progress.attempt.began_in),
            scorer=self.scorer,
            outputs=self._outputs,
            conditions=self.conditions(number, progress.probes),
            rng=generator(settings.seed, number, Purpose.IMPROVING),
            allowance=allowance,
            deadline=self._deadline,
        )

    def _outputs(self) -> OutputRunner:
        scorer, runner = self.scorer, self._output_runner
        if runner is None or runner.measure is not scorer.measure:
            prepare = functools.partial(self.resources.evaluator, needs_cases=True)
            uses_vector_maths = scorer.evaluator.vector_maths is not None
            runner = self._output_runner = OutputRunner(scorer.measure, prepare, uses_vector_maths)
        if scorer.evaluator.route.name == "native":  # If scoring was worth compiling, so is this.
            runner.evaluator.route.decide()
        return runner

    def evaluate(
        self, number: int, programs: Individuals, parents: int, progress: Progress
    ) -> tuple[Population, Progress]:
        """Score a generation, and update the progress.

        The generation is scored again whenever that adds counterexamples or raises the step limit.
        `parents` is how many of the programs were counted as evaluations in an earlier generation.
        """
        scorer, auditor = self.scorer, self.auditor
        for tries_left in range(MAX_CHALLENGES, -1, -1):
            measure, conditions = scorer.measure, self.conditions(number, progress.probes)
            population = scorer.score(programs, conditions, self._deadline)
            is_new = number == 0 or scorer.changes > self._counted_changes
            if (
                auditor.finds_noise(population, conditions, thorough=is_new)
                and progress.archive.best
            ):
                progress = auditor.rescored(progress, number)
            if number == 0 and self._selects_by_maximized_cases:
                population.require_cases_like_values()
            progress = auditor.update(progress, population, conditions, number)
            if tries_left:
                progress = self._challenge_contenders(progress, number)
            if tries_left and scorer.measure is measure:
                progress = self._with_enough_steps(progress, population, number)
            if scorer.measure is measure:
                break
        return population, self._with_evaluations(progress, max(0, len(population) - parents))

    def refreshed(self, state: RunState) -> Progress:
        """A generation's progress, with the archive scored again if the fitness has changed."""
        number, population, progress = state
        if self.scorer.is_known_unchanged() or not self.auditor.has_changed(
            progress, population, self.conditions(number, progress.probes), number
        ):
            return progress
        self.scorer.note_change()
        # These are kept so that `patience` and `polish` can end a run whose fitness always changes.
        rescored = self.auditor.rescored(progress, number)
        return attrs.evolve(
            rescored, improved_in=progress.improved_in, changed_in=progress.changed_in
        )

    def conclude(self, state: RunState, has_won: bool) -> tuple[Progress, Sequence[ArchiveEntry]]:
        """The progress at the end of a run, and the best programs with the scores to report."""
        number, progress = state.number, state.progress if has_won else self.refreshed(state)
        if progress.best.score.halted and self._may_raise_limit:
            limit = self._tuner(number).limit_of(progress.best.expr)
            progress = self._with_step_limit(progress, limit, number)
        progress, finalists = self.auditor.concluded(progress, number)
        return self._with_evaluations(progress, 0), finalists

    def is_polishing_done(self, progress: Progress, number: int) -> bool:
        """Whether the best program has stayed the same for `polish` generations."""
        return number - progress.changed_in >= self._settings.polish

    @property
    def next_cost(self) -> int:
        """The evaluations that one more generation and the final result would take."""
        cost = self._settings.population
        if self.scorer.is_noisy and self._settings.has_survival:  # Parents are scored again.
            is_grid = isinstance(self._settings.selection, MapElites)
            cost += len(self.scorer.latest or ()) if is_grid else cost
        return cost + self.auditor.noisy_overhead

    @property
    def _deadline(self) -> float:
        return self.started + (self._settings.seconds or math.inf)

    @property
    def _selects_by_maximized_cases(self) -> bool:
        uses_cases = isinstance(self._settings.selection, Automatic | Lexicase | EpsilonLexicase)
        return uses_cases and maximizes_first(self._problem.maximize)

    def _challenge_contenders(self, progress: Progress, number: int) -> Progress:
        """Challenge the programs that would win, until one does or the cases change."""
        measure = self.scorer.measure
        if self._problem.counterexamples is None or self.is_polishing_done(progress, number):
            while self.scorer.measure is measure and (entry := self.auditor.contender(progress)):
                progress = self.auditor.challenge(progress, entry, number)
        return progress

    @property
    def _may_raise_limit(self) -> bool:
        is_default = self._problem.primitives.step_limit is None
        return is_default and self.scorer.measure.can_run and time.monotonic() < self._deadline

    def _tuner(self, number: int) -> StepLimitTuner:
        conditions = Conditions(stream(self._settings.seed, number, Purpose.SCORING))
        counter = self.resources.evaluator if self._settings.timeout else lambda counts: counts
        return StepLimitTuner(self.scorer, conditions, counter)

    def _with_enough_steps(
        self, progress: Progress, population: Population, number: int
    ) -> Progress:
        """Raise the step limit, if that would let a halted program beat the best."""
        if (
            progress.solved_in is not None
            or not population.halted.any()
            or not self._may_raise_limit
        ):
            return progress
        age = number - progress.attempt.began_in
        limit = self._tuner(number).better_limit(population, progress.best, age)
        return self._with_step_limit(progress, limit, number)

    def _with_step_limit(self, progress: Progress, step_limit: int | None, number: int) -> Progress:
        """Continue with a new step limit, unless it is `None`, and score the archive again."""
        if step_limit is None:
            return progress
        self.scorer.replace(self.scorer.measure.with_step_limit(step_limit))
        return self.auditor.rescored(progress, number)

    def _with_evaluations(self, progress: Progress, children: int) -> Progress:
        """Count some children as evaluations; or every call, if the fitness is noisy or changed."""
        scorer = self.scorer
        evaluations = progress.evaluations + children
        if scorer.is_noisy or scorer.changes > self._counted_changes:
            calls = scorer.calls - self._counted_calls
            evaluations = max(evaluations, progress.evaluations + calls, scorer.calls)
        self._counted_calls, self._counted_changes = scorer.calls, scorer.changes
        return attrs.evolve(progress, evaluations=evaluations)
