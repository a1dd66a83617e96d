"""The two ways to run a search."""

import warnings
from collections.abc import Callable, Iterator
from typing import ParamSpec, TypeVar, Unpack

from stgp.errors import EvaluationError
from stgp.fitness.problem import Problem
from stgp.search.generation import Generation, StopReason
from stgp.search.result import Result
from stgp.search.search import Search
from stgp.search.settings import SearchOptions, Settings

P = ParamSpec("P")
R = TypeVar("R")


def evolve(problem: Problem[P, R], **settings: Unpack[SearchOptions]) -> Result[P, R]:
    """Search until the target is met or a budget ends. Ctrl-C gives the best so far."""
    return finish(Search(problem, Settings.of(settings)))


def generations(
    problem: Problem[P, R], **settings: Unpack[SearchOptions]
) -> Iterator[Generation[P, R]]:
    """The same run as `evolve`, one generation at a time."""
    return _reporting(Search(problem, Settings.of(settings)))


def finish(
    search: Search[P, R], watch: Callable[[Generation[P, R]], object] | None = None
) -> Result[P, R]:
    stopped: StopReason = "interrupted"
    try:
        for generation in _reporting(search):
            stopped = generation.stopped or stopped
            if watch:
                watch(generation)
    except KeyboardInterrupt:
        if search.result(stopped) is None:
            raise
    result = search.result(stopped)
    assert result is not None
    if result.best.score.invalid:
        warnings.warn(
            "No program was valid: each raised, halted or gave NaN or infinity on some case. "
            f"The best is {result.best.expr}",
            RuntimeWarning,
            stacklevel=3,
        )
    return result


def _reporting(search: Search[P, R]) -> Iterator[Generation[P, R]]:
    try:
        yield from search
    except EvaluationError as error:
        error.result = search.result("error")
        raise
