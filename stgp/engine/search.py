"""`Search`: an ask-and-tell search, whose user scores the programs."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Mapping
from typing import Any, Generic, ParamSpec, Self, TypeVar, Unpack, cast

import attrs
import numpy as np

from stgp.engine.display import display
from stgp.engine.evolve import start_run
from stgp.engine.folder.checkpointer import RUN, Checkpointer, read_part
from stgp.engine.folder.serialization import read_setting
from stgp.engine.generation import Attempt, Generation, Progress
from stgp.engine.result import Result
from stgp.engine.run import Run
from stgp.engine.settings import SearchOptions
from stgp.engine.step import Proposal
from stgp.engine.streams import Purpose, generator
from stgp.errors import StgpError, brief
from stgp.evaluation.options import Target
from stgp.evaluation.problem import Problem
from stgp.evaluation.score import (
    Directions,
    Score,
    ScoreValue,
    checked_score,
    is_same_score,
    read_directions,
)
from stgp.evaluation.told import ToldScores
from stgp.interpreters.program import Program
from stgp.primitive_set import PrimitiveSet
from stgp.storage import StrPath
from stgp.trees.expr import Expr

P = ParamSpec("P")
R = TypeVar("R")

_FITNESS_SETTINGS = ("workers", "executor", "timeout", "optimize_constants")
"""The settings that apply only where stgp calls the fitness itself."""


class Search(Generic[P, R]):
    """A search that asks for the scores of each generation, and is told them.

    It serves co-evolution, batched simulators and people in the loop. No score is taken to hold for
    later, so elites and duplicates are asked again.

    Args:
        primitives: What the programs are made of.
        maximize: Whether higher scores are better, as for a `Problem`.
        target: The value that is good enough, or a test of a `Score`.
        **settings: Those of `evolve`, apart from the ones that say how to run a fitness. With
            `out`, every generation is saved when it is told.

    Raises:
        StgpError: If a setting is wrong.

    Example:
        >>> def f(x: float) -> float: ...
        >>> primitives = stgp.PrimitiveSet([library.add, library.mul], signature=f)
        >>> search = stgp.Search(primitives, target=0, seed=1, population=50)
        >>> while not search.done:
        ...     search.tell([abs(program(3.0) - 12.0) for program in search.ask()])
        >>> search.result().best.program(3.0)
        12.0
    """

    def __init__(
        self,
        primitives: PrimitiveSet[P, R],
        *,
        maximize: Directions = False,
        target: Target = None,
        **settings: Unpack[SearchOptions],
    ) -> None:
        self._start(*start_run(_problem(primitives, maximize, target, settings), settings))

    @classmethod
    def resume(
        cls,
        folder: StrPath,
        primitives: PrimitiveSet[P, R],
        *,
        target: Target = None,
        **settings: Unpack[SearchOptions],
    ) -> Self:
        """Continue the search in a folder from the last generation that it was told.

        `settings` are as for `stgp.resume`. A `target` that is a function must be given again.
        """
        stored = read_part(folder, RUN)["problem"]
        target = read_setting("target", stored["target"]) if target is None else target
        problem = _problem(primitives, stored["maximize"], target, settings)
        search = cls.__new__(cls)
        search._start(*Checkpointer.reopen(folder, problem, settings))
        return search

    def _start(self, run: Run[P, R], checkpointer: Checkpointer | None) -> None:
        self._run, self._checkpointer = run, checkpointer
        self._asked: tuple[Proposal, list[Program[P, R]]] | None = None
        self._display = contextlib.ExitStack()
        self._show = self._display.enter_context(display(run.settings))
        if checkpointer:
            checkpointer.pause()

    @property
    def done(self) -> bool:
        """Whether the target is met or a budget has ended."""
        return self.generation is not None and self.generation.stopped is not None

    @property
    def generation(self) -> Generation[P, R] | None:
        """The generation that was told last."""
        return self._run.latest

    def ask(self) -> list[Program[P, R]]:
        """The programs of the next generation. Until they are told, it gives the same ones."""
        if self.generation and self.done:
            raise StgpError(f"The search is done ({self.generation.stopped}); call `result()`.")
        if self._asked is None:
            run = self._run
            proposal = run.step.propose(run.latest.state if run.latest else None)
            primitives, seed, programs = run.problem.primitives, run.settings.seed, []
            is_random = primitives.is_random
            for expr in proposal.programs:
                rng = generator(seed, proposal.number, Purpose.SCORING) if is_random else None
                programs.append(primitives.compile(cast(Expr[R], expr), rng=rng))
            self._asked = proposal, programs
        return list(self._asked[1])

    def tell(self, scores: Iterable[Score | ScoreValue | np.floating | np.integer]) -> None:
        """Give the score of each program that `ask` gave, in order. NaN marks an invalid one.

        Raises:
            StgpError: If they are too few, too many or not scores. They can then be told again.
        """
        if self._asked is None:
            raise StgpError("There are no programs to tell the scores of; call `ask()` first.")
        (proposal, programs), run = self._asked, self._run
        given: list[Any] = list(scores) if isinstance(scores, Iterable) else []
        if len(given) != len(programs):
            raise StgpError(
                f"`tell` takes a score for each of the {len(programs)} programs that were asked, "
                f"but was given {len(given) or brief(scores)}."
            )
        told = [checked_score(score, run.problem.maximize) for score in given]
        cast(ToldScores, run.problem.measure).latest = told
        progress = self._without_stale_scores(proposal.progress, programs, told)
        generation = run.advance_to(run.step.complete(proposal._replace(progress=progress)))
        self._asked = None
        self._show(generation)
        if self.done:
            self._display.close()
        if self._checkpointer:
            self._checkpointer.save_while_paused(self.result() if self.done else None)

    def result(self) -> Result[P, R]:
        """The result so far. Its scores are those that were told."""
        if self.generation is None:
            raise StgpError("The search has no result until it has been told some scores.")
        result = self._run.result(self.generation.stopped or "interrupted")
        assert result is not None
        return attrs.evolve(
            result, save_error=self._checkpointer.error if self._checkpointer else None
        )

    def _without_stale_scores(
        self, progress: Progress, programs: list[Program[P, R]], scores: list[Score]
    ) -> Progress:
        """Empty the archive, unless the new scores show that the old ones still hold.

        They do if the best program was asked again, and every archived program that was asked again
        got its old score. In co-evolution they seldom do.
        """
        known = {entry.expr: entry.score for entry in progress.archive.entries}
        repeated = [(p.expr, s) for p, s in zip(programs, scores, strict=True) if p.expr in known]
        best = progress.archive.best
        if best is None or (
            any(expr == best.expr for expr, _ in repeated)
            and all(is_same_score(known[expr], score) for expr, score in repeated)
        ):
            return progress
        attempt = Attempt(progress.attempt.began_in)
        initial = self._run.assessment.initial_progress
        return attrs.evolve(
            progress, archive=initial.archive, attempt=attempt, winner=None, solved_in=None
        )


def _problem(
    primitives: PrimitiveSet[P, R], maximize: object, target: Target, settings: Mapping[str, object]
) -> Problem[P, R]:
    if not isinstance(primitives, PrimitiveSet):
        raise StgpError(f"A `Search` starts from a `PrimitiveSet`, not from {brief(primitives)}.")
    for name in _FITNESS_SETTINGS:
        if settings.get(name):
            raise StgpError(f"A `Search` runs no fitness, so it takes no `{name}=`.")
    return Problem.of(
        ToldScores(primitives, read_directions(maximize)), {"target": target, "cache": False}
    )
