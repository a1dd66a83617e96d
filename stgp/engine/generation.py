"""The state of a run after a generation, and the public view of it."""

from __future__ import annotations

from typing import Any, Generic, Literal, NamedTuple, ParamSpec, TypeAlias, TypeVar

import attrs

from stgp.aliases import Indexes
from stgp.engine.archive import Archive, ArchiveEntry
from stgp.engine.history import Record
from stgp.engine.solution import Solution
from stgp.evaluation.population import Population
from stgp.evaluation.problem import Problem
from stgp.evaluation.score import RankKey, Score
from stgp.trees.expr import Expr

P = ParamSpec("P")
R_co = TypeVar("R_co", covariant=True)

_MIN_GAIN = 0.01
"""The least share of the distance to the target that counts as an improvement."""

StopReason: TypeAlias = Literal[
    "target", "generations", "evaluations", "seconds", "patience", "stop", "interrupted", "error"
]


@attrs.frozen
class Validated:
    """A generation's leader, and its validation score."""

    entry: ArchiveEntry
    score: Score


@attrs.frozen
class Attempt:
    """The generations since the last restart.

    Attributes:
        began_in: The generation of that restart, or 0.
        best: The rank key of the best program since then.
        improved_in: The generation in which that last improved.
    """

    began_in: int = 0
    best: RankKey | None = None
    improved_in: int = 0

    def after(self, leader: RankKey, number: int, target_cost: float | None) -> Attempt:
        """The attempt after a generation whose best program has the key `leader`.

        `target_cost` is the target's first part, signed so that lower is better. Until that is
        reached, neither a smaller size nor a tiny gain counts, because a converged population goes
        on making both.
        """
        best = self.best
        # A key is the invalid cases, the value's parts as costs, the halted cases and the size.
        if best is None or target_cost is None or best[1] <= target_cost:
            is_better = best is None or leader < best
        elif leader[0] == best[0] and leader[1] != best[1]:
            is_better = leader[1] - target_cost < (1 - _MIN_GAIN) * (best[1] - target_cost)
        else:
            is_better = leader[:-1] < best[:-1]
        return Attempt(self.began_in, leader, number) if is_better else self

    def is_stuck(self, number: int, patience: int) -> bool:
        """Whether it has stalled for `patience` generations, and for as long as it had improved."""
        return number - self.improved_in >= max(patience, self.improved_in - self.began_in)


@attrs.frozen
class Progress:
    """What a run carries from one generation to the next, apart from its population."""

    archive: Archive
    evaluations: int = 0
    attempt: Attempt = Attempt()
    improved_in: int = 0
    """The generation in which the best score last changed."""
    changed_in: int = 0
    """The generation in which the best program last changed."""
    winner: ArchiveEntry | None = None
    """The best program that has met any target, and has no counterexample."""
    solved_in: int | None = None
    """The generation in which the first winner appeared. It is `None` if there is no target."""
    challenged: tuple[Expr[object], ...] = ()
    """The programs whose counterexamples have joined the cases, in order."""
    validation: Score | None = None
    """The validation score of the latest generation's leader."""
    chosen: Validated | None = None
    """The leader with the best validation score so far."""
    births: Indexes | None = attrs.field(default=None, eq=False)
    """Under `MapElites`, the generation in which each program joined the population."""
    probes: tuple[Expr[object], ...] = ()
    """Under `InformedSampling`, the parents whose errors inform the sample of cases."""

    @property
    def best(self) -> ArchiveEntry:
        """The winner of a solved run, even if another program ranks higher; else the archive's
        best.
        """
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
