"""A run at one moment."""

from __future__ import annotations

from typing import Any, Generic, Literal, NamedTuple, ParamSpec, TypeAlias, TypeVar

import attrs

from stgp.engine.archive import Archive, Entry
from stgp.engine.history import Record
from stgp.engine.solution import Solution
from stgp.evaluation.population import Population
from stgp.evaluation.problem import Problem
from stgp.evaluation.score import Key, Score
from stgp.population.forest import Indexes
from stgp.trees.expr import Expr

P = ParamSpec("P")
R_co = TypeVar("R_co", covariant=True)

_LEAST_PROGRESS = 0.01

StopReason: TypeAlias = Literal[
    "target", "generations", "evaluations", "seconds", "patience", "stop", "interrupted", "error"
]


@attrs.frozen
class Validated:
    """A generation's leader, and its validation score."""

    entry: Entry
    score: Score


@attrs.frozen
class Attempt:
    """The stretch of a run since its population was last made from nothing."""

    began: int = 0
    best: Key | None = None
    improved: int = 0

    def after(self, leader: Key, number: int, goal: float | None) -> Attempt:
        """`goal` is the target's first part as a cost, if the target is a value.

        Short of it, an attempt makes no progress by shrinking, or by a step that is a tiny share
        of the way left: a population that has converged does both for ever.
        """
        best = self.best
        if best is None or goal is None or best[1] <= goal:
            is_better = best is None or leader < best
        elif leader[0] == best[0] and leader[1] != best[1]:
            is_better = leader[1] - goal < (1 - _LEAST_PROGRESS) * (best[1] - goal)
        else:
            is_better = leader[:-1] < best[:-1]
        return Attempt(self.began, leader, number) if is_better else self

    def is_stuck(self, number: int, patience: int) -> bool:
        """An attempt that kept improving for long is given as long again."""
        return number - self.improved >= max(patience, self.improved - self.began)


@attrs.frozen
class Progress:
    """What a run carries from one generation to the next, apart from its population."""

    archive: Archive
    evaluations: int = 0
    attempt: Attempt = Attempt()
    improved: int = 0
    """The generation in which the best score last changed."""
    changed: int = 0
    """The generation in which the best program last changed."""
    winner: Entry | None = None
    """The best program to meet the target, if there is one, and to have no counterexample."""
    solved_in: int | None = None
    """The generation in which the first winner appeared. It is `None` if there is no target."""
    challenged: tuple[Expr[object], ...] = ()
    """The programs whose counterexamples have joined the cases, in order."""
    validation: Score | None = None
    """That of the latest generation's leader."""
    chosen: Validated | None = None
    """The leader that has validated best."""
    births: Indexes | None = attrs.field(default=None, eq=False)
    """Under `MapElites`, the generation in which each of the population joined it."""
    probes: tuple[Expr[object], ...] = ()
    """Under `InformedSampling`, the parents whose errors inform the sample of cases."""

    @property
    def best(self) -> Entry:
        """What meets the target comes before whatever else may rank higher."""
        best = self.winner if self.winner and self.solved_in is not None else self.archive.best
        assert best is not None
        return best


class RunState(NamedTuple):
    """A scored generation. Its population is laid out island after island."""

    number: int
    population: Population
    progress: Progress


@attrs.frozen(eq=False, repr=False)
class Generation(Generic[P, R_co]):
    """One scored generation, as `generations` gives it, and as `stop` and `statistics` take it.

    Attributes:
        record: Its figures, as the history has them.
        population: Its programs and their scores.
        seed: That of the run.
        interpreter: The one that scored it.
        stopped: Why it is the last, if it is.

    For stgp's own use: `progress` and `__init__`.

    Example:
        >>> def f(n: int) -> int: ...
        >>> primitives = stgp.PrimitiveSet([library.add, library.mul], signature=f)
        >>> problem = stgp.Problem.from_examples(primitives, [(1, 2), (2, 6), (3, 12)])
        >>> generation = next(stgp.generations(problem, population=10))
        >>> generation.number, len(generation.population)
        (0, 10)
        >>> generation.best.score.value == generation.population.values.min().item()
        True
    """

    record: Record
    population: Population
    progress: Progress
    seed: int
    interpreter: str
    _problem: Problem[P, Any]
    stopped: StopReason | None = None

    @property
    def number(self) -> int:
        """Its place in the run, from 0."""
        return self.record.generation

    @property
    def state(self) -> RunState:
        """For stgp's own use: what the next generation follows from."""
        return RunState(self.record.generation, self.population, self.progress)

    @property
    def evaluations(self) -> int:
        """How many the run has made so far."""
        return self.record.evaluations

    @property
    def best(self) -> Solution[P, R_co]:
        """The best of the run so far, by validation if the problem has that."""
        if (chosen := self.progress.chosen) is None:
            return Solution.of(self.progress.best, self._problem)
        return attrs.evolve(Solution.of(chosen.entry, self._problem), validation=chosen.score)

    def __repr__(self) -> str:
        return f"<Generation {self.number}, best {self.record.best}>"
