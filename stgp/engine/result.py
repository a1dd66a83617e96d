"""`Result`: what a run returns. The reference interpreter confirms each score in it."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Generic, Literal, ParamSpec, TypeAlias, TypeVar

import attrs

from stgp.engine.archive import MAX_TOP, Archive, ArchiveEntry
from stgp.engine.folder.identity import differing_digests, scoring_digests
from stgp.engine.generation import Progress, StopReason
from stgp.engine.history import Record
from stgp.engine.solution import Solution
from stgp.engine.streams import Purpose, stream
from stgp.errors import StgpError, require_integer
from stgp.evaluation.evaluator import Conditions
from stgp.evaluation.measures import Measure
from stgp.evaluation.problem import Problem
from stgp.evaluation.score import Score
from stgp.evaluation.scorer import full_scores
from stgp.interpreters.routing import TOO_LITTLE_WORK

P = ParamSpec("P")
R_co = TypeVar("R_co", covariant=True)

Method: TypeAlias = Literal["enumeration", "deduction", "evolution"]

_CHECKED_PROGRAMS = 10


def reported_scores(
    entries: Sequence[ArchiveEntry], measure: Measure, seed: int, is_noisy: bool, interpreter: str
) -> list[ArchiveEntry]:
    """Some entries with the scores that the reference interpreter gives them.

    A noisy score is a mean of many tries, so the search's own, faster `interpreter` takes those.
    """
    if not measure.can_run:
        return list(entries)
    # A program with no score may have hung or killed a worker, so it is never run here.
    exprs = [entry.expr for entry in entries if entry.has_value]
    scores = full_scores(
        measure.evaluator(interpreter if is_noisy else "reference"),
        exprs,
        stream(seed, 0, Purpose.REPORT),
        is_noisy,
    )
    rescored = dict(zip(exprs, scores, strict=True))
    return [attrs.evolve(entry, score=rescored.get(entry.expr, entry.score)) for entry in entries]


def _have_values(entries: Sequence[ArchiveEntry], scores: Iterable[Score]) -> bool:
    """Whether each entry that has a value has that of the score in its place."""
    pairs = zip(entries, scores, strict=True)
    return all(entry.score.values == score.values for entry, score in pairs if entry.has_value)


# With slots, `help` would not show the docstrings of the cached properties.
@attrs.frozen(eq=False, repr=False, slots=False, getstate_setstate=True)
class Result(Generic[P, R_co]):
    """What a search found, and how it went.

    Each solution is scored again when it is first read: by the reference interpreter, unless the
    fitness is noisy. If the problem's globals have changed since the run, it keeps the run's score.

    Attributes:
        problem: The one that was searched.
        history: A `Record` for each generation, which `pandas.DataFrame` reads.
        seed: The one that gives this run again.
        interpreter: The one that the run ended on.
        stopped: Why it ended: "target", the name of a setting, "interrupted" or "error".
        is_noisy: Whether the fitness is random, or gave one program different scores.
        save_error: Why the final save to the run's folder failed, if it did.

    For stgp's own use: `__init__`.

    Example:
        >>> def f(n: int) -> int: ...
        >>> primitives = stgp.PrimitiveSet([library.add, library.mul], signature=f)
        >>> problem = stgp.Problem.from_examples(primitives, [(1, 2), (2, 6), (3, 12)])
        >>> result = stgp.evolve(problem, seed=1, population=50)
        >>> result.solved, result.stopped, result.best.score.value
        (True, 'target', 0.0)
        >>> scores = [solution.score.value for solution in result.top(5)]
        >>> scores == sorted(scores)
        True
    """

    problem: Problem[P, Any]
    history: tuple[Record, ...]
    seed: int
    interpreter: str
    _interpreter_reason: str
    stopped: StopReason
    is_noisy: bool
    _progress: Progress
    _measure: Measure
    """The problem's measure, with any counterexamples and the final step limit."""
    _requested_interpreter: str
    _finalists: tuple[ArchiveEntry, ...]
    """The best programs that have their reported scores already. It may be empty."""
    _grid: Mapping[tuple[int, ...], ArchiveEntry] | None
    _digests: Mapping[str, str]
    """If the fitness is noisy, the checksums of its code and data as the run ended."""
    save_error: str | None = None
    _method: Method = "evolution"

    @functools.cached_property
    def interpreter_reason(self) -> str:
        """Why that interpreter ran, and the share of cases that native code handed back.

        If the run was too short to try compiling, this tries, and gives any reasons for a refusal.
        """
        if self._interpreter_reason != TOO_LITTLE_WORK:
            return self._interpreter_reason
        route = self._measure.evaluator(self._requested_interpreter).route
        route.decide()
        return route.reason if route.name == self.interpreter else TOO_LITTLE_WORK

    @property
    def evaluations(self) -> int:
        """The programs scored, cached or not, and every further call of a noisy fitness."""
        return self._progress.evaluations

    @property
    def seconds(self) -> float:
        """How long the run took."""
        return self.history[-1].seconds

    @property
    def solved(self) -> bool:
        """Whether `best` meets the target, with no counterexample."""
        return self._progress.solved_in is not None

    @property
    def method(self) -> Method | None:
        """What found the solution, if there is one. Only `solve` has other ways than evolution."""
        return self._method if self.solved else None

    def after(
        self,
        evaluations: int,
        seconds: float,
        method: Method,
        stopped: StopReason,
        generation: int = 0,
    ) -> Result[P, R_co]:
        """For stgp's own use: this result with the work and time of a whole `solve` added.

        `generation` is the one in which evolution found the best program, if it did.
        """
        total = self.evaluations + evaluations
        best, *others = self._leaders
        solved_in = generation if self.solved else None
        return attrs.evolve(
            self,
            history=(attrs.evolve(self.history[-1], evaluations=total, seconds=seconds),),
            progress=attrs.evolve(self._progress, evaluations=total, solved_in=solved_in),
            finalists=(attrs.evolve(best, generation=generation), *others),
            method=method,
            stopped="target" if self.solved else stopped,
        )

    @property
    def solved_in(self) -> int | None:
        """The generation in which the first program to meet the target appeared."""
        return self._progress.solved_in

    @property
    def archive(self) -> Archive:
        """For stgp's own use: the best programs, with the scores that the search gave them."""
        return self._progress.archive

    @property
    def is_invalid(self) -> bool:
        """Whether even the best program has invalid cases."""
        return (*self._finalists, self._progress.best)[0].score.invalid > 0

    @functools.cached_property
    def best(self) -> Solution[P, R_co]:
        """The best program, by validation if the problem has that."""
        chosen, best = self._progress.chosen, Solution.of(self._leaders[0], self.problem)
        return attrs.evolve(best, validation=chosen.score) if chosen else best

    def top(self, count: int) -> list[Solution[P, R_co]]:
        """The `count` best distinct programs of the run, best first."""
        require_integer("The count of top programs", count, 1, MAX_TOP)
        known = {entry.expr for entry in self._leaders}
        rest = [entry for entry in self.archive.top if entry.expr not in known]
        others = self._rescored(rest[: max(0, count - len(known))]).top
        return [
            self.best,
            *(Solution.of(e, self.problem) for e in (*self._leaders, *others)[1:count]),
        ]

    @functools.cached_property
    def front(self) -> list[Solution[P, R_co]]:
        """The programs that none beat in every objective: by default, in score and size."""
        front = self._rescored(self._progress.archive.front).front
        return [Solution.of(entry, self.problem) for entry in front]

    @functools.cached_property
    def grid(self) -> dict[tuple[int, ...], Solution[P, R_co]]:
        """Under `MapElites`, the best program in each cell that has one, by the cell's indexes."""
        if self._grid is None:
            raise StgpError("Only a search with `selection=MapElites(...)` has a grid.")
        solutions = (
            Solution.of(e, self.problem) for e in self._reported(list(self._grid.values()))
        )
        return dict(zip(self._grid, solutions, strict=True))

    @functools.cached_property
    def details(self) -> Mapping[str, object]:
        """The problem's own figures for the best program, worked out when they are first read."""
        if self.problem.details is None:
            return {}
        evaluator = self._measure.evaluator(self._requested_interpreter, threads=None)
        return self.problem.details(*self.problem.candidates(self.best.expr, evaluator))

    @functools.cached_property
    def _leaders(self) -> tuple[ArchiveEntry, ...]:
        """The finalists, or else the one best program, with their reported scores."""
        if self._finalists:
            return self._finalists
        chosen = self._progress.chosen
        return self._rescored([chosen.entry if chosen else self._progress.best]).top

    def _rescored(self, entries: Sequence[ArchiveEntry]) -> Archive:
        """An archive of some entries with their reported scores."""
        known = {entry.expr: entry for entry in self._finalists}
        unknown = [entry for entry in entries if entry.expr not in known]
        known |= {entry.expr: entry for entry in self._reported(unknown)}
        return self.archive.with_only([known[entry.expr] for entry in entries])

    def _reported(self, entries: Sequence[ArchiveEntry]) -> list[ArchiveEntry]:
        """Some entries with their reported scores, unless the problem has changed since the run.

        A global that the fitness reads may have been reassigned, as in a loop over a parameter.
        The entries then keep the scores that the search gave them.
        """
        if self.is_noisy and differing_digests(self._digests, scoring_digests(self.problem)):
            return list(entries)
        interpreter = self._requested_interpreter
        reported = reported_scores(entries, self._measure, self.seed, self.is_noisy, interpreter)
        scores = (entry.score for entry in reported)
        if self.is_noisy or _have_values(entries, scores) or self._archive_still_holds():
            return reported
        return list(entries)

    def _archive_still_holds(self) -> bool:
        """Whether the search's own interpreter gives the best programs the scores that it did."""
        best = [entry for entry in self.archive.top[:_CHECKED_PROGRAMS] if entry.has_value]
        interpreter = "auto" if self.interpreter == "native" else self.interpreter
        scores = self._measure.evaluator(interpreter).scores([e.expr for e in best], Conditions())
        return _have_values(best, scores)

    def _repr_html_(self) -> str:
        from stgp.drawing.markup import Markup, tag
        from stgp.engine.curves import score_chart, size_chart
        from stgp.words import value_text

        best = self.best
        facts = f"score {value_text(best.score.value)}, {best.expr.size} nodes, seed {self.seed}"
        charts = score_chart(self.history, self.problem.maximize), size_chart(self.history)
        tree = tag("div", Markup(best.expr.to_svg()), style="overflow: auto")
        return tag("div", tag("pre", best.expr), tag("p", facts), tree, *charts)

    def __repr__(self) -> str:
        return f"<Result {self.best.expr}, score {self.best.score.value}, seed {self.seed}>"
