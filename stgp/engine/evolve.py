"""The ways to run a search."""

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
from stgp.engine.folder.claim import require_vacant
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
        seed: One seed gives one run, on any number of workers. By default one is drawn.
        population: How many programs a generation has; 500.
        generations, evaluations, seconds: Budgets. With none, a run has 100 generations.
        patience: Stop after this many generations with no better score.
        polish: Once the target is met, go on until the best has stood for this many generations.
        restart: In a search for a target, start a new population after this many generations
            without progress; 10. `None` never does.
        stop: Stop when `stop(generation)` is true.
        max_depth, max_size: Limits on each tree; 17 and 250.
        initial: Programs to start with, as trees or text.
        generation, selection, breeding, crossover, mutation, architecture: From `stgp.operators`,
            or functions of your own.
        crossover_rate, mutation_rate, architecture_rate: How often each is used.
        elites: How many of the best pass unchanged; 1.
        optimize_constants: Whether to fit continuous constants. By default, where that wins.
        improve: A local search of your own, `improve(children, parents, rng)`.
        case_rate: The share of the cases that each generation is scored on; 1.
        case_sampling: `InformedSampling()` chooses those cases; by default they are random.
        islands, migration_interval, migrants: Parts of the population that breed apart.
        interpreter: By default, the fastest that gives Python's answers.
        workers, executor, timeout: Where programs are scored, and the most seconds for each.
        out, force: A folder to keep the run in, and whether to replace one that is there.
        progress: Whether to show a live line of progress.
        statistics: A function of a generation for each further column of the history.

    Returns:
        The best programs, scored again by the reference interpreter, and the run's history.

    Raises:
        EvaluationError: If the problem's code raises what it did not declare.
        StgpError: If a setting is wrong, or does not suit the problem.

    Example:
        result = evolve(Problem.from_examples(primitives, examples), seed=1, seconds=10)
        print(result.best.expr, result.best.program(2.0))
    """
    return finish(*begin(problem, settings))


def generations(
    problem: Problem[P, R], **settings: Unpack[SearchOptions]
) -> Iterator[Generation[P, R]]:
    """The same run as `evolve`, one generation at a time."""
    return _stepping(*begin(problem, settings))


def resume(
    folder: StrPath, problem: Problem[P, R], **settings: Unpack[SearchOptions]
) -> Result[P, R]:
    """Continue the run in a folder, exactly as if it had never stopped.

    `settings` may change its budgets, which count from its start, and who does the work. They
    must give again any function of your own, since no code is stored.
    """
    return finish(*Checkpointer.reopen(folder, problem, settings))


def begin(
    problem: Problem[P, R], settings: Mapping[str, object], command: object = None
) -> tuple[Run[P, R], Checkpointer | None]:
    """`command` is stored for the command line, which finds the problem again by it."""
    checked = Settings.of(settings)
    if checked.out is not None:
        require_vacant(checked.out, checked.force)
    search = Run(problem, checked)
    return search, None if checked.out is None else Checkpointer.create(search, command)


def finish(
    search: Run[P, R],
    checkpointer: Checkpointer | None = None,
    watch: Callable[[Generation[P, R]], object] | None = None,
) -> Result[P, R]:
    with _attending(search, checkpointer), terminable(), display(search.settings) as show:
        try:
            for generation in search:
                if checkpointer:
                    checkpointer.keep_up()
                if watch:
                    watch(generation)
                show(generation)
            result = search.result(_reason(search))
        except KeyboardInterrupt:
            if (result := search.result("interrupted")) is None:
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


def _stepping(search: Run[P, R], checkpointer: Checkpointer | None) -> Iterator[Generation[P, R]]:
    with _attending(search, checkpointer), display(search.settings) as show:
        for generation in search:
            show(generation)
            if checkpointer:
                checkpointer.keep_up()
            yield generation


def _reason(search: Run[P, R]) -> StopReason:
    return (search.latest and search.latest.stopped) or "interrupted"


@contextlib.contextmanager
def _attending(search: Run[P, R], checkpointer: Checkpointer | None) -> Iterator[None]:
    """However a run ends, its workers stop and its folder holds its latest generation."""
    try:
        yield
    except EvaluationError as error:
        error.result = search.result("error")
        raise
    finally:
        search.close()
        if checkpointer:
            checkpointer.close()


@contextlib.contextmanager
def terminable() -> Iterator[None]:
    """SIGTERM acts as Ctrl-C, unless the program around us has its own plans for it."""
    is_main = threading.current_thread() is threading.main_thread()
    if is_ours := is_main and signal.getsignal(signal.SIGTERM) is signal.SIG_DFL:
        signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        if is_ours:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
