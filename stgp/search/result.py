"""What a run gives. Every score in it has been worked out again by the reference interpreter."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from typing import Any, Generic, ParamSpec, TypeVar

import attrs

from stgp.errors import require_whole
from stgp.fitness.judges import Measure
from stgp.fitness.problem import Candidate, Problem
from stgp.fitness.scorer import full_scores
from stgp.search.archive import MAX_TOP, Archive, Entry
from stgp.search.generation import Progress, Record, Solution, StopReason
from stgp.search.streams import Purpose, stream

P = ParamSpec("P")
R_co = TypeVar("R_co", covariant=True)

_NOISY_FINALISTS = 10


@attrs.frozen(eq=False, repr=False)
class Result(Generic[P, R_co]):
    """`interpreter_reason` says why that interpreter ran, and `stopped` why the run ended."""

    problem: Problem[P, Any]
    history: tuple[Record, ...]
    seed: int
    interpreter: str
    interpreter_reason: str
    stopped: StopReason
    is_noisy: bool
    _progress: Progress
    _measure: Measure
    """The problem's own, with the counterexamples that joined."""

    @property
    def evaluations(self) -> int:
        return self.history[-1].evaluations

    @property
    def seconds(self) -> float:
        return self.history[-1].seconds

    @property
    def solved(self) -> bool:
        """Whether a program met the target, with no counterexample."""
        return self._progress.winner is not None and self.problem.target is not None

    @property
    def best(self) -> Solution[P, R_co]:
        return Solution.of(self._finalists[0], self.problem)

    def top(self, count: int) -> list[Solution[P, R_co]]:
        """The best distinct programs of the run, best first."""
        require_whole("The count of top programs", count, 1, MAX_TOP)
        others = self._again(self._progress.archive.top[len(self._finalists) : count])
        return [Solution.of(entry, self.problem) for entry in (*self._finalists, *others.top)][
            :count
        ]

    @functools.cached_property
    def front(self) -> list[Solution[P, R_co]]:
        """The programs that none beat in every objective: by default, in score and size."""
        front = self._again(self._progress.archive.front).front
        return [Solution.of(entry, self.problem) for entry in front]

    @functools.cached_property
    def details(self) -> Mapping[str, object]:
        """The problem's own figures for the best program."""
        if self.problem.details is None:
            return {}
        judge = self._measure.judge(self.interpreter, threads=None)
        return self.problem.details(Candidate(self.best.expr, self.problem.primitives, judge))

    @functools.cached_property
    def _finalists(self) -> tuple[Entry, ...]:
        return self._again(
            self._progress.archive.top[: _NOISY_FINALISTS if self.is_noisy else 1]
        ).top

    def _again(self, entries: Sequence[Entry]) -> Archive:
        exprs = [entry.expr for entry in entries]
        fresh = stream(self.seed, 0, Purpose.REPORT)
        scores = full_scores(self._measure.judge("reference"), exprs, fresh, self.is_noisy)
        rescored = [attrs.evolve(e, score=score) for e, score in zip(entries, scores, strict=True)]
        return Archive.of(rescored, self.problem.maximize)

    def __repr__(self) -> str:
        return f"<Result {self.best.expr}, score {self.best.score.value}, seed {self.seed}>"
