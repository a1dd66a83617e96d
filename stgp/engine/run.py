"""`Run`: repeats the generation step, records the history, and decides when to stop."""

from __future__ import annotations

import math
import time
from collections.abc import Iterator, Sequence
from typing import Generic, ParamSpec, TypeVar, cast

import attrs
import numpy as np

from stgp.engine.archive import ArchiveEntry
from stgp.engine.assessment import Assessment
from stgp.engine.folder.identity import scoring_digests
from stgp.engine.generation import Generation, RunState, StopReason
from stgp.engine.history import Record
from stgp.engine.improvement import improver_of
from stgp.engine.reproduction import Reproduction
from stgp.engine.result import Result
from stgp.engine.settings import Settings
from stgp.engine.step import Step
from stgp.engine.validation import Validator
from stgp.errors import StgpError, brief
from stgp.evaluation.evaluator import Evaluator
from stgp.evaluation.problem import Problem
from stgp.operators.map_elites import MapElites

P = ParamSpec("P")
R = TypeVar("R")


class Run(Generic[P, R]):
    """Making a run checks the settings against the problem; iterating it does the work."""

    def __init__(self, problem: Problem[P, R], settings: Settings) -> None:
        if not isinstance(problem, Problem):
            raise StgpError(f"A search needs a `Problem`, but was given {brief(problem)}.")
        self.problem, self.settings = problem, settings
        reproduction = Reproduction.of(problem, settings)
        improver = improver_of(problem, settings, reproduction)
        if settings.case_rate < 1 and problem.measure.case_count is None:
            raise StgpError("case_rate needs a problem that is made from examples or states.")
        self.assessment = Assessment(problem, settings)
        self.scorer = self.assessment.scorer
        validator, prepare = None, self.assessment.resources.evaluator_for_few
        if problem.validation is not None:
            validator = Validator(problem.validation, self.scorer, settings.seed, prepare)
        # Restarts help only in a search for a target, and would empty a MAP-Elites grid.
        restarts = problem.target is not None and not isinstance(settings.selection, MapElites)
        self.step = Step(settings, reproduction, improver, self.assessment, validator, restarts)
        self.latest: Generation[P, R] | None = None
        self._history: list[Record] = []

    def __iter__(self) -> Iterator[Generation[P, R]]:
        while self.latest is None or self.latest.stopped is None:
            yield self.advance_to(self.step(self.latest.state if self.latest else None))

    def advance_to(self, state: RunState) -> Generation[P, R]:
        """Record a new generation, with the user's statistics, and make it the latest."""
        record = self._record(state)
        if statistics := self.settings.statistics:
            generation = self._generation(state, record, None)
            figures = {
                name: _as_python(function(generation)) for name, function in statistics.items()
            }
            record = attrs.evolve(record, statistics=figures)
        return self._set_latest(state, record)

    def continue_from(self, history: list[Record], state: RunState) -> None:
        """Continue from the state and history of a checkpoint."""
        self.assessment.started -= history[-1].seconds
        self._history, self.scorer.calls = history[:-1], 0
        self._set_latest(state, history[-1])

    def close(self) -> None:
        """Stop the workers."""
        self.assessment.resources.close()

    @property
    def history(self) -> list[Record]:
        """The records up to the latest generation, without any that Ctrl-C left after it."""
        last = self.latest.number if self.latest else -1
        return [record for record in self._history if record.generation <= last]

    @property
    def evaluator(self) -> Evaluator:
        return self.scorer.evaluator

    def result(self, stopped: StopReason) -> Result[P, R] | None:
        """The result so far, unless no program has been scored yet."""
        history, latest = self.history, self.latest
        if latest is not None:
            progress = latest.progress
        elif population := self.scorer.latest:  # The first generation was interrupted.
            progress = self.assessment.initial_progress
            archive = progress.archive.with_generation(population, 0)
            progress = attrs.evolve(progress, archive=archive, evaluations=len(population))
            history = [self._record(RunState(0, population, progress))]
        else:
            return None
        finalists: Sequence[ArchiveEntry] = (
            [progress.best] if progress.solved_in is not None else []
        )
        if latest is not None and stopped not in ("interrupted", "error"):
            progress, finalists = self.assessment.conclude(latest.state, latest.stopped == "target")
            if progress.solved_in is not None and not self.settings.polish:
                stopped = "target"
        # A run is not solved if validation chose another program than the winner.
        if progress.chosen and (
            progress.solved_in is None or progress.chosen.entry.expr != progress.best.expr
        ):
            progress, finalists = attrs.evolve(progress, winner=None, solved_in=None), []
        return Result(
            problem=self.problem,
            history=tuple(history),
            seed=self.settings.seed,
            interpreter=self.evaluator.route.name,
            interpreter_reason=self.evaluator.route.reason,
            stopped=stopped,
            is_noisy=self.scorer.is_noisy,
            progress=progress,
            measure=self.scorer.measure,
            requested_interpreter=self.settings.interpreter,
            finalists=tuple(finalists),
            grid=self.grid(),
            digests=scoring_digests(self.problem) if self.scorer.is_noisy else {},
        )

    def grid(self) -> dict[tuple[int, ...], ArchiveEntry] | None:
        """Under `MapElites`, the best program so far in each cell, by the cell's indexes."""
        if not isinstance(selection := self.settings.selection, MapElites):
            return None
        if self.latest is None or (births := self.latest.progress.births) is None:
            return {}
        rows, cells = selection.elites(self.latest.population)
        elites = self.latest.population.take(rows)
        entries = map(ArchiveEntry, elites.exprs, elites.scores, births[rows].tolist())
        return dict(sorted(zip(map(tuple, cells.tolist()), entries, strict=True)))

    def _set_latest(self, state: RunState, record: Record) -> Generation[P, R]:
        self._history.append(record)
        stopped = self._stop_reason(state, record)
        if stopped == "target" and self.settings.stop:  # `stop` may have changed the fitness.
            state = state._replace(progress=self.assessment.refreshed(state))
            if state.progress.solved_in is None:
                stopped = self._stop_reason(state, record, calls_stop=False)
        self.latest = self._generation(state, record, stopped)
        return self.latest

    def _generation(
        self, state: RunState, record: Record, stopped: StopReason | None
    ) -> Generation[P, R]:
        seed, interpreter = self.settings.seed, self.evaluator.route.name
        return Generation(
            record, state.population, state.progress, seed, interpreter, self.problem, stopped
        )

    def _record(self, state: RunState) -> Record:
        number, population, progress = state
        best, order = progress.best, population.order
        return Record(
            generation=number,
            evaluations=progress.evaluations,
            best=best.score.value,
            best_size=best.expr.size,
            leader=cast(float, population.value(order[0])),
            median=cast(float, population.value(order[len(order) // 2])),
            mean_size=int(population.sizes.sum()) / len(order),
            invalid=int(np.count_nonzero(population.invalid)),
            solved=progress.solved_in is not None,
            seconds=time.monotonic() - self.assessment.started,
            validation=progress.validation.value if progress.validation else None,
        )

    def _stop_reason(
        self, state: RunState, record: Record, calls_stop: bool = True
    ) -> StopReason | None:
        """The first reason to stop that holds. The user's `stop` is asked only if `calls_stop`."""
        settings, assessment, (number, _, progress) = self.settings, self.assessment, state
        last = settings.last_generation
        reasons: dict[StopReason, object] = {
            "target": progress.solved_in is not None
            and assessment.auditor.contender(progress) is None
            and assessment.is_polishing_done(progress, number),
            "stop": calls_stop
            and settings.stop
            and settings.stop(self._generation(state, record, None)),
            "generations": last is not None and number >= last,
            "evaluations": settings.evaluations
            and progress.evaluations + assessment.next_cost > settings.evaluations,
            "patience": number - progress.improved_in >= (settings.patience or math.inf),
            "seconds": record.seconds >= (settings.seconds or math.inf),
        }
        return next((reason for reason, holds in reasons.items() if holds), None)


def _as_python(figure: object) -> object:
    return figure.item() if isinstance(figure, np.generic) else figure
