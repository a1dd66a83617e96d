"""`experiment`: running each trial, here or on workers, and collecting the results."""

from __future__ import annotations

import contextlib
import itertools
import warnings
from collections.abc import Generator, Iterable, Mapping, Sequence
from typing import Any, Unpack

import attrs

from stgp.engine.curves import leading
from stgp.engine.definition import ProblemDefinition
from stgp.engine.evolve import finish_run, sigterm_as_interrupt
from stgp.engine.run import Run
from stgp.engine.settings import SearchOptions, Settings
from stgp.evaluation.problem import Problem
from stgp.experiments.folder import ExperimentFolder, with_stored_settings
from stgp.experiments.grid import GridPoint, checked_seeds, combinations_of
from stgp.experiments.results import Experiment
from stgp.experiments.scoring_check import sample_of_programs
from stgp.experiments.statistics import Outcome, Trial
from stgp.interpreters.threads import usable_cores
from stgp.terminal import progress

_EXPERIMENT_SETTINGS = ("workers", "executor", "out", "force")
"""The settings of the whole experiment, which its trials do not have."""

_Job = tuple[int, int]
"""The index of a point of the grid, and a seed."""


def experiment(
    problem: Problem[..., Any] | ProblemDefinition,
    *,
    seeds: int | Iterable[int] = 30,
    grid: Mapping[str, Iterable[object]] | None = None,
    preset: str | None = None,
    options: Mapping[str, object] | None = None,
    resume: bool = False,
    **settings: Unpack[SearchOptions],
) -> Experiment:
    """Run each seed under each combination of a grid's settings and options, on all cores.

    Args:
        problem: A problem, or a definition of a family of them.
        seeds: The seeds; or how many, counted from 1.
        grid: The values to try for some settings, or for some options of a definition.
        preset: One of a definition's presets.
        options: Values for its other options.
        resume: Whether to keep the trials that `out` holds already, and run only the rest.
        **settings: Those of `evolve`, but for `seed`. `workers`, `executor`, `out` and `force` are
            those of the whole experiment.

    Returns:
        The trials and statistics of each combination. After Ctrl-C, it has those that had ended.

    Raises:
        StgpError: If a setting, an option or the grid is not valid; or if `out` holds other work.

    Example:
        >>> def f(n: int) -> int: ...
        >>> primitives = stgp.PrimitiveSet([library.add, library.mul], signature=f)
        >>> problem = stgp.Problem.from_examples(primitives, [(1, 2), (2, 6), (3, 12)])
        >>> grid = {"max_size": [3, 9]}
        >>> results = stgp.experiment(
        ...     problem, seeds=2, grid=grid, population=50, generations=2, workers=1
        ... )
        >>> [(outcome.setting, len(outcome.successes)) for outcome in results.outcomes]
        [({'max_size': 3}, 0), ({'max_size': 9}, 2)]
    """
    given = {**(options or {}), **settings}
    return run_experiment(problem, seeds, grid or {}, preset, given, resume)


def run_experiment(
    problem: Problem[..., Any] | ProblemDefinition,
    seeds: int | Iterable[int],
    grid: Mapping[str, Iterable[object]],
    preset: str | None,
    given: Mapping[str, Any],
    resume: bool,
    command: object = None,
) -> Experiment:
    """`experiment`, with its options and settings in `given`.

    `command` is stored in the folder, for `stgp resume` to build the problem again.
    """
    overall = Settings.of({name: given[name] for name in _EXPERIMENT_SETTINGS if name in given})
    shared = {name: value for name, value in given.items() if name not in _EXPERIMENT_SETTINGS}
    combinations = combinations_of(grid)
    indexes = range(len(combinations))
    jobs = list(itertools.product(indexes, checked_seeds(seeds, len(combinations))))
    if not isinstance(problem, ProblemDefinition):
        problem = ProblemDefinition.of(problem)
    points = [GridPoint.of(problem, preset, shared | values) for values in combinations]
    if overall.out is None:
        return _results(combinations, jobs, _completed_trials(points, jobs, overall, None))
    if resume:
        points = with_stored_settings(overall.out, points, {*shared, *grid})
    folder = ExperimentFolder(overall.out, points, command, force=overall.force, resume=resume)
    with contextlib.closing(folder):
        results = _results(combinations, jobs, _completed_trials(points, jobs, overall, folder))
        results.save(folder.path)
    return results


def _completed_trials(
    points: Sequence[GridPoint],
    jobs: Sequence[_Job],
    overall: Settings,
    folder: ExperimentFolder | None,
) -> dict[_Job, Trial]:
    """The trial of each job, read from the folder or run now. Ctrl-C leaves some out."""
    trials = {job: trial for job in jobs if folder and (trial := folder.read(*job))}
    solved = sum(trial.success is not None for trial in trials.values())
    remaining = [job for job in jobs if job not in trials]
    with (
        progress() as update,
        sigterm_as_interrupt(),
        contextlib.suppress(KeyboardInterrupt),
        contextlib.closing(_run_trials(points, remaining, overall)) as ended,
    ):
        for job, trial in ended:
            trials[job] = trial
            if folder:
                folder.write(job[0], trial)
            solved += trial.success is not None
            update(len(trials) / len(jobs), f"{len(trials)} of {len(jobs)} runs, {solved} solved")
    return trials


def _results(
    combinations: Sequence[Mapping[str, object]], jobs: Sequence[_Job], trials: Mapping[_Job, Trial]
) -> Experiment:
    by_point = itertools.groupby((job for job in jobs if job in trials), lambda job: job[0])
    outcomes = tuple(
        Outcome(combinations[index], tuple(trials[job] for job in group))
        for index, group in by_point
    )
    return Experiment(outcomes, interrupted=len(trials) < len(jobs))


def _run_trials(
    points: Sequence[GridPoint], jobs: Sequence[_Job], overall: Settings
) -> Generator[tuple[_Job, Trial], None, None]:
    """Each job with its trial, in the order in which they end."""
    processes = min(overall.workers or usable_cores(), len(jobs))
    if not jobs or (overall.executor is None and processes == 1):
        yield from ((job, _run_trial(points, job)) for job in jobs)
        return
    from stgp.workers.evaluator import ScoringSetup, verify_pool
    from stgp.workers.external import open_pool
    from stgp.workers.payload import Payload

    size = processes if overall.executor is None else overall.workers
    with contextlib.closing(open_pool(overall.executor, size, None)) as pool:
        problem, settings = points[jobs[0][0]]
        terms = ScoringSetup(problem.measure, settings.interpreter, True, settings.timeout)
        verify_pool(terms, pool, sample_of_programs(problem, settings))
        yield from pool.run_all(Payload(points), _run_trial, jobs)


def _run_trial(points: Sequence[GridPoint], job: _Job) -> Trial:
    index, seed = job
    problem, settings = points[index]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "No program was valid")
        result = finish_run(Run(problem, attrs.evolve(settings, seed=seed)))
    if result.stopped == "interrupted":
        raise KeyboardInterrupt
    history, best, success = result.history, result.best, None
    if result.solved_in is not None:
        record = next(record for record in history if record.generation >= result.solved_in)
        success = record.generation, record.evaluations
    return Trial(
        seed=seed,
        program=str(best.expr),
        score=best.score.value,
        size=best.expr.size,
        evaluations=result.evaluations,
        success=success,
        generations=tuple(record.generation for record in history),
        curve=tuple(leading(record.best) for record in history),
        seconds=result.seconds,
    )
