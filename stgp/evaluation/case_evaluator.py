"""The evaluator of a problem that is made from examples or states."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeAlias

import attrs
import numpy as np
from numpy.typing import NDArray

from stgp.evaluation.evaluator import MAX_PROGRAMS, Conditions, Evaluator, WarningFilter
from stgp.evaluation.score import Directions, Score, ScoreValue, checked_score
from stgp.evaluation.score_arrays import ScoreArrays, in_arrays
from stgp.grammar.grammar import Grammar
from stgp.interpreters.cases import Case, Outcomes, StateTable, state_cases
from stgp.interpreters.runners import Runner, evaluation_error
from stgp.population.forest import Forest
from stgp.population.individuals import forest_of
from stgp.trees.expr import Expr

Summary: TypeAlias = Callable[[NDArray[np.float64], NDArray[np.int64], int], Score | ScoreValue]
"""The user's `score(errors, steps, size)`, which takes the place of the sum of the errors."""

_TABLE_ROWS = 1 << 13
"""How many states of a `StateTable` are run at a time."""


@attrs.define(eq=False, kw_only=True, slots=False)
class CaseEvaluator(Evaluator):
    """Has a runner find the error on each case, and then sums those or passes them to `summary`.

    `read` checks a user's examples or states, and turns them into cases. Scores hold their errors
    on each case only if `keep_cases` is set.
    """

    _grammar: Grammar
    _runner: Runner
    _cases: Sequence[Case]
    _read: Callable[[Iterable[Any]], Sequence[Case]]
    _summary: Summary | None
    _maximize: Directions
    _warning_filter: WarningFilter
    _keep_cases: bool
    _sample: tuple[int, ...] | None = attrs.field(default=None, init=False)
    _sampled_cases: Sequence[Case] = attrs.field(default=(), init=False)

    def __attrs_post_init__(self) -> None:
        self.route, self.vector_maths = self._runner.route, self._runner.vector_maths

    def snapshot(self) -> object | None:
        return self._runner.snapshot() if self._summary is None else None

    def batches(
        self, exprs: Sequence[Expr[object]], conditions: Conditions
    ) -> Iterator[Sequence[Score]]:
        forest, cases = forest_of(self._grammar, exprs), self._cases_in(conditions.sample)
        runner, summary = self._runner, self._summary
        done, count, width = 0, len(forest), len(cases)
        scores: Sequence[Score]
        while done < count:
            self.route.expect((count - done) * width)
            size = min(max(1, runner.pairs_per_batch // width), MAX_PROGRAMS)
            batch = forest if size >= count and not done else forest[done : done + size]
            done += size
            with self._warning_filter():
                if summary is None:
                    totals = runner.totals(batch, cases, conditions.stream, self._keep_cases)
                    scores = ScoreArrays(*totals)
                else:
                    scores = self._summaries(
                        summary, batch, runner.run(batch, cases, conditions.stream)
                    )
            yield scores

    def _cases_in(self, sample: tuple[int, ...] | None) -> Sequence[Case]:
        """The same sample returns the same list, since runners cache packed cases by identity."""
        cases = self._cases
        if sample is None:
            return cases
        if sample != self._sample:
            self._sample, self._sampled_cases = sample, [cases[index] for index in sample]
        return self._sampled_cases

    def _summaries(self, summary: Summary, forest: Forest, outcomes: Outcomes) -> Sequence[Score]:
        """Call the user's `summary` for each program. Plain floats go straight into the arrays."""
        totals, maximize = outcomes.totals(keep_cases=False).table, self._maximize
        given: list[Score | ScoreValue] = []
        try:
            for args in zip(outcomes.errors, outcomes.steps, forest.sizes.tolist(), strict=True):
                given.append(summary(*args))
        except Exception as error:
            raise evaluation_error(error, forest[len(given)]) from error
        numbers = [value for value in given if isinstance(value, float) and math.isfinite(value)]
        if len(numbers) == len(given) and not isinstance(maximize, tuple):
            totals[:, 0] = numbers
            return ScoreArrays(totals)
        counts = zip(given, totals[:, 1:].astype(np.int64).tolist(), strict=True)
        return in_arrays([checked_score(value, maximize, *pair) for value, pair in counts])

    def errors(self, expr: Expr[object], cases: Iterable[object]) -> NDArray[np.float64]:
        if isinstance(cases, StateTable):
            self._read(list(cases[:1]))
            prepared = state_cases(cases)
        else:
            prepared = self._read(cases)
        self.route.expect(len(prepared))
        parts = (
            prepared[first : first + _TABLE_ROWS] for first in range(0, len(prepared), _TABLE_ROWS)
        )
        with self._warning_filter():
            rows = [self._runner.run([expr], part, Conditions().stream).errors[0] for part in parts]
        return np.concatenate([np.zeros(0), *rows])
