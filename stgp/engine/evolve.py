"""The public ways to run a search: `evolve`, `generations` and `resume`."""

from __future__ import annotations

import contextlib
import signal
import threading
import warnings
from collections.abc import Callable, Iterator, Mapping
from typing import ParamSpec, TypeVar, Unpack

import attrs

from stgp.engine.display import display
from stgp.engine.folder.checkpointer import Checkpointer
from stgp.engine.folder.lock import require_vacant
from stgp.engine.generation import Generation, StopReason
from stgp.engine.result import Result
from stgp.engine.run import Run
from stgp.engine.settings import SearchOptions, Settings
from stgp.errors import EvaluationError
from stgp.evaluation.problem import Problem
from stgp.storage import StrPath

P = ParamSpec("P")
R = TypeVar("R")


def evolve(problem: Problem[P, R], **settings: Unpack[SearchOptions]) -> Result[P, R]:
    """Search until the target is met or a budget ends. Ctrl-C gives the best so far.

    Args:
        problem: The primitives, and what makes their programs good.
        seed: One seed gives one run, on any number of workers. By default one is drawn, and the
            result has it.
        population: How many programs a generation has. The default is 500.
        generations, evaluations, seconds: Budgets. With none, and no `patience`, a run has 100
            generations. `evaluations` counts cached programs too, and each call of a noisy fitness.
        patience: Stop after this many generations with no better score.
        stop: Stop when `stop(generation)` is true.
        polish: Once the target is met, go on until the best has not changed for this many
            generations. The default is 0.
        restart: In a search for a target, begin a new population after this many generations
            without progress, or as many as the attempt spent improving. Progress is a hundredth of
            the way left to the target. The best so far is kept. The default is 10, and `None`
            never restarts.
        max_depth: The most edges from a tree's root to a leaf. With several sets, a tuple gives one
            for each. The default is 17.
        max_size: The most nodes in a tree, or a tuple likewise. The default is 250.
        initial: Programs to start with, as trees or text; with several sets, also as tuples.
        generation, selection, breeding, crossover, mutation, architecture: From `stgp.operators`,
            or functions of your own.
        crossover_rate, mutation_rate, architecture_rate: How often each is used. One that is not
            given takes what the others leave: crossover and mutation split that 65 to 35, after 0.1
            for architecture if the set has `functions=()`.
        elites: How many of the best pass unchanged. The default is 1.
        optimize_constants: Whether to fit continuous constants. By default, where that wins.
        improve: A local search of your own, `improve(children, parents, rng)`.
        case_rate: The share of the cases that each generation is scored on. The best is always
            judged on all. The default is 1.
        case_sampling: `InformedSampling()` chooses those cases. By default they are random.
        islands: How many parts of the population breed apart. The default is 1.
        migration_interval: The generations between two migrations. The default is 10.
        migrants: How many of an island's best then move to the next. The default is 2.
        interpreter: "native", "columns", "python" or "reference". The default is "auto", which is
            the fastest that gives Python's answers.
        workers: How many processes or threads score programs.
        executor: An executor or a Dask client to score them on instead.
        timeout: The most seconds that scoring one program may take.
        out: A folder to keep the run in, for `resume` and `stgp report`.
        force: Whether to replace a run that is in that folder.
        progress: Whether to show a live line of progress.
        statistics: `{name: f}`, where each `f(generation)` is a further column of the history.

    Returns:
        The best programs, scored again by the reference interpreter, and the run's history.

    Raises:
        EvaluationError: If the problem's code raises what it did not declare.
        StgpError: If a setting is wrong, or does not suit the problem.

    Example:
        >>> def f(n: int) -> int: ...
        >>> primitives = stgp.PrimitiveSet([library.add, library.mul], signature=f)
        >>> problem = stgp.Problem.from_examples(primitives, [(1, 2), (2, 6), (3, 12)])
        >>> result = stgp.evolve(problem, seed=1, population=50)
        >>> result.solved, result.best.program(10)
        (True, 110)
    """
    return finish_run(*start_run(problem, settings))


def generations(
    problem: Problem[P, R], **settings: Unpack[SearchOptions]
) -> Iterator[Generation[P, R]]:
    """The same run as `evolve`, one generation at a time.

    Args:
        problem: The primitives, and what makes their programs good.
        **settings: Those of `evolve`.

    Example:
        >>> def f(x: float) -> float: ...
        >>> primitives = stgp.PrimitiveSet([library.add, library.mul], signature=f)
        >>> problem = stgp.Problem(primitives, fitness=lambda program: abs(program(2.0) - 7.0))
        >>> for generation in stgp.generations(problem, population=10, generations=2):
        ...     print(generation.number, generation.evaluations, generation.stopped)
        0 10 None
        1 20 None
        2 30 generations
    """
    return _iterate(*start_run(problem, settings))


def resume(
    folder: StrPath, problem: Problem[P, R], **settings: Unpack[SearchOptions]
) -> Result[P, R]:
    """Continue the run in a folder, exactly as if it had never stopped.

    Args:
        folder: The `out` of that run.
        problem: The same problem, since no code is stored.
        **settings: May change its budgets, which count from its start, and who does the work. They
            must give again any function of your own.

    Raises:
        StgpError: If the folder holds no run, or one of another problem.

    Example:
        >>> def f(x: float) -> float: ...
        >>> primitives = stgp.PrimitiveSet([library.add, library.mul], signature=f)
        >>> problem = stgp.Problem(primitives, fitness=lambda program: abs(program(2.0) - 7.0))
        >>> first = stgp.evolve(problem, population=10, generations=1, out="run")
        >>> [record.generation for record in stgp.resume("run", problem, generations=3).history]
        [0, 1, 2, 3]
    """
    return finish_run(*Checkpointer.reopen(folder, problem, settings))


def start_run(
    problem: Problem[P, R], settings: Mapping[str, object], command: object = None
) -> tuple[Run[P, R], Checkpointer | None]:
    """Check the settings, and make a run and its folder.

    `command` is stored in the folder, so that `stgp resume` can find the problem again.
    """
    checked = Settings.of(settings)
    if checked.out is not None:
        require_vacant(checked.out, checked.force)
    run = Run(problem, checked)
    return run, None if checked.out is None else Checkpointer.create(run, command)


def finish_run(
    run: Run[P, R],
    checkpointer: Checkpointer | None = None,
    watch: Callable[[Generation[P, R]], object] | None = None,
) -> Result[P, R]:
    """Take a run to its end, or to Ctrl-C, and return its result. `watch` sees each generation."""
    with _closing(run, checkpointer), sigterm_as_interrupt(), display(run.settings) as show:
        try:
            for generation in run:
                if checkpointer:
                    checkpointer.save_if_due()
                if watch:
                    watch(generation)
                show(generation)
            result = run.result(_stop_reason(run))
        except KeyboardInterrupt:
            if (result := run.result("interrupted")) is None:
                raise
        assert result is not None
        if checkpointer:
            checkpointer.save(result)
            result = attrs.evolve(result, save_error=checkpointer.error)
    if result.is_invalid:
        warnings.warn(
            "No program was valid: each raised, halted or gave NaN or infinity on some case. "
            f"The best is {result.best.expr}",
            RuntimeWarning,
            stacklevel=3,
        )
    return result


def _iterate(run: Run[P, R], checkpointer: Checkpointer | None) -> Iterator[Generation[P, R]]:
    with _closing(run, checkpointer), display(run.settings) as show:
        for generation in run:
            show(generation)
            if checkpointer:
                checkpointer.save_if_due()
            yield generation


def _stop_reason(run: Run[P, R]) -> StopReason:
    return (run.latest and run.latest.stopped) or "interrupted"


@contextlib.contextmanager
def _closing(run: Run[P, R], checkpointer: Checkpointer | None) -> Iterator[None]:
    """However a run ends, stop its workers and save its latest generation."""
    try:
        yield
    except EvaluationError as error:
        error.result = run.result("error")
        raise
    finally:
        run.close()
        if checkpointer:
            checkpointer.close()


@contextlib.contextmanager
def sigterm_as_interrupt() -> Iterator[None]:
    """Make SIGTERM act as Ctrl-C, unless the calling program has set a handler for it."""
    is_main = threading.current_thread() is threading.main_thread()
    if is_unhandled := is_main and signal.getsignal(signal.SIGTERM) is signal.SIG_DFL:
        signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        if is_unhandled:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
