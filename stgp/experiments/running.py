"""Running the trials of an experiment."""

from __future__ import annotations

import contextlib
import itertools
import warnings
from collections.abc import Generator, Iterable, Mapping, Sequence
from typing import Any, Unpack

import attrs

from stgp.engine.curves import leading
from stgp.engine.definition import ProblemDefinition
from stgp.engine.evolve import finish, terminable
from stgp.engine.reproduction import Reproduction
from stgp.engine.run import Run
from stgp.engine.settings import SearchOptions, Settings
from stgp.errors import StgpError, brief, require_whole
from stgp.evaluation.problem import Problem
from stgp.experiments.ledger import Ledger, with_stored_settings
from stgp.experiments.results import Experiment
from stgp.experiments.scoring_check import sample_of_programs
from stgp.experiments.statistics import Outcome, Trial
from stgp.interpreters.threads import usable_cores
from stgp.terminal import progress

MAX_TRIALS = 1_000_000

_OWN = ("workers", "executor", "out", "force")
"""The settings of the whole experiment, which its trials do not have."""

_Job = tuple[int, int]
"""The number of a setting, and a seed."""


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
    return conduct(problem, seeds, grid or {}, preset, {**(options or {}), **settings}, resume)


def conduct(
    problem: Problem[..., Any] | ProblemDefinition,
    seeds: int | Iterable[int],
    grid: Mapping[str, Iterable[object]],
    preset: str | None,
    given: Mapping[str, Any],
    resume: bool,
    command: object = None,
) -> Experiment:
    own = Settings.of({n: given[n] for n in _OWN if n in given})
    given = {name: value for name, value in given.items() if name not in _OWN}
    combinations = _combinations(grid, given)
    jobs = list(itertools.product(range(len(combinations)), _seeds(seeds, len(combinations))))
    definition = (
        problem if isinstance(problem, ProblemDefinition) else ProblemDefinition.of(problem)
    )
    points = [_prepared(definition, preset, {**given, **values}) for values in combinations]
    if resume and own.out is not None:
        points = with_stored_settings(own.out, points, {*given, *grid})
    plan = _Plan(points)
    trials: dict[_Job, Trial] = {}
    with contextlib.ExitStack() as stack:
        ledger = None
        if own.out is not None:
            ledger = Ledger(own.out, plan.points, command, force=own.force, resume=resume)
            stack.callback(ledger.close)
            trials = {job: trial for job in jobs if (trial := ledger.read(*job))}
        solved = sum(trial.success is not None for trial in trials.values())
        update = stack.enter_context(progress())
        stack.enter_context(terminable())
        with (
            contextlib.suppress(KeyboardInterrupt),
            contextlib.closing(plan.run([j for j in jobs if j not in trials], own)) as ended,
        ):
            for job, trial in ended:
                trials[job] = trial
                if ledger:
                    ledger.write(job[0], trial)
                solved += trial.success is not None
                update(
                    len(trials) / len(jobs), f"{len(trials)} of {len(jobs)} runs, {solved} solved"
                )
        grouped = itertools.groupby((job for job in jobs if job in trials), lambda job: job[0])
        outcomes = [
            Outcome(combinations[n], tuple(map(trials.__getitem__, group))) for n, group in grouped
        ]
        results = Experiment(tuple(outcomes), len(trials) < len(jobs))
        if ledger:
            results.save(ledger.path)
    return results


def _combinations(
    grid: Mapping[str, Iterable[object]], given: Mapping[str, object]
) -> list[dict[str, object]]:
    if "seed" in grid or "seed" in given:
        raise StgpError("An experiment has `seeds`, and no one `seed`.")
    columns = []
    for name, values in grid.items():
        if (
            not isinstance(values, Iterable)
            or isinstance(values, str)
            or not (column := list(values))
        ):
            raise StgpError(f"The grid needs a list of values for {name}, not {brief(values)}.")
        columns.append(column)
    rows = list(itertools.islice(itertools.product(*columns), 10_001))
    require_whole("The number of settings in the grid", len(rows), 1, 10_000)
    return [dict(zip(grid, row, strict=True)) for row in rows]


def _seeds(seeds: int | Iterable[int], settings: int) -> Sequence[int]:
    most = MAX_TRIALS // settings
    if not isinstance(seeds, Iterable):
        require_whole("seeds", seeds, 1, most)
        return range(1, seeds + 1)
    listed = list(dict.fromkeys(itertools.islice(seeds, most + 1)))
    require_whole("The number of seeds", len(listed), 1, most)
    for seed in listed:
        require_whole("A seed", seed, 0)
    return list(map(int, listed))


def _prepared(
    definition: ProblemDefinition, preset: str | None, given: Mapping[str, object]
) -> tuple[Problem[..., Any], Settings]:
    problem, chosen = definition.prepare(preset, **given)
    settings = Settings.of({**chosen, "seed": 0, "workers": 1})
    Reproduction.of(problem, settings)  # Refuses settings that do not suit the problem.
    return problem, settings


@attrs.frozen
class _Plan:
    """The problem and the settings of each point of the grid."""

    points: list[tuple[Problem[..., Any], Settings]]

    def prepare(self) -> None:
        """A worker has nothing to do before its first trial."""

    def run(self, jobs: list[_Job], own: Settings) -> Generator[tuple[_Job, Trial], None, None]:
        width = min(own.workers or usable_cores(), len(jobs))
        if own.executor is None and width <= 1:
            yield from ((job, _trial(self, job)) for job in jobs)
            return
        from stgp.workers.evaluator import Terms, verify_pool
        from stgp.workers.external import open_pool
        from stgp.workers.payload import Payload

        with contextlib.closing(
            open_pool(own.executor, own.workers if own.executor else width, None)
        ) as pool:
            problem, settings = self.points[jobs[0][0]] if jobs else self.points[0]
            terms = Terms(problem.measure, settings.interpreter, True, settings.timeout)
            verify_pool(terms, pool, sample_of_programs(problem, settings))
            yield from pool.run_all(Payload(self), _trial, jobs)


def _trial(plan: _Plan, job: _Job) -> Trial:
    problem, settings = plan.points[job[0]]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "No program was valid")
        result = finish(Run(problem, attrs.evolve(settings, seed=job[1])))
    if result.stopped == "interrupted":
        raise KeyboardInterrupt
    history, best, success = result.history, result.best, None
    if result.solved_in is not None:
        record = next(record for record in history if record.generation >= result.solved_in)
        success = record.generation, record.evaluations
    return Trial(
        job[1],
        str(best.expr),
        best.score.value,
        best.expr.size,
        result.evaluations,
        success,
        tuple(record.generation for record in history),
        tuple(leading(record.best) for record in history),
        result.seconds,
    )
