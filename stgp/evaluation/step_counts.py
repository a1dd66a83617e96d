"""Counting the steps that a halted program needs, so that a default step limit can be raised."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterator, Sequence
from typing import Any

import attrs
import numpy as np

from stgp.evaluation.evaluator import Conditions, Evaluator
from stgp.evaluation.measures import Measure
from stgp.evaluation.score import Directions, Score
from stgp.interpreters.closures import closures
from stgp.interpreters.convention import Convention
from stgp.interpreters.program import Program
from stgp.interpreters.routing import ASKED_FOR, Route
from stgp.interpreters.runners import evaluation_error
from stgp.interpreters.semantics import DEFAULT_STEP_LIMIT, is_fault
from stgp.representation import Representation
from stgp.trees.expr import Expr


class _CountAborted(BaseException):
    """Ends a count. It is no `Exception`, so that the user's code does not catch it."""


class _CountingProgram(Program[..., object]):
    """Records the steps of its longest call. It aborts at a halt, or after `total` steps in all."""

    def __init__(
        self, expr: Expr[object], convention: Convention, rng: np.random.Generator, total: float
    ) -> None:
        super().__init__(expr, convention, closures, rng)
        self.longest, self._total = 0, total
        self._calls_left = math.inf  # It never switches to generated or native code.

    def run_in_python(self, inputs: tuple[object, ...]) -> object:
        before = self.python_steps
        try:
            return super().run_in_python(inputs)
        finally:
            self._record_call(self.python_steps - before)

    def count_kept_call(self, steps: int) -> None:
        super().count_kept_call(steps)
        self._record_call(steps)

    def _record_call(self, steps: int) -> None:
        self.longest = max(self.longest, steps)
        if steps >= self._limit or self.python_steps > self._total:
            raise _CountAborted


@attrs.define(eq=False)
class StepCounts(Measure, Evaluator):
    """Scores a program with the pair: the steps of its longest call, and of all its calls.

    The score is `halted` if a call met the limit of `inner`, or if all the calls took over `total`
    steps. This is a `Measure` so that a worker can run it under the search's timeout.
    """

    inner: Measure
    total: float = math.inf
    primitives: Representation[Any] = attrs.field(init=False)
    maximize: Directions = attrs.field(default=False, init=False)
    route: Route = attrs.field(factory=lambda: Route("python", ASKED_FOR), init=False)

    def __attrs_post_init__(self) -> None:
        self.primitives = self.inner.primitives

    @property
    def is_random(self) -> bool:
        return self.inner.is_random

    def evaluator(
        self, interpreter: str, threads: int | None = 1, keep_cases: bool = True
    ) -> Evaluator:
        return self

    def extended(self, counterexamples: Sequence[object]) -> Measure:
        return StepCounts(self.inner.extended(counterexamples), self.total)

    def batches(
        self, exprs: Sequence[Expr[object]], conditions: Conditions
    ) -> Iterator[Sequence[Score]]:
        for expr in exprs:
            rng = np.random.default_rng(conditions.stream)
            trees = self.primitives.trees(expr)
            programs = [_CountingProgram(tree, s.convention, rng, self.total) for s, tree in trees]
            halted = 1
            with contextlib.suppress(_CountAborted), self.inner.warning_filter()():
                try:
                    self.inner.run_programs(programs, conditions)
                except Exception as error:
                    if not is_fault(error, expr):
                        raise evaluation_error(error, expr) from error
                halted = 0
            steps = max(p.longest for p in programs), sum(p.python_steps for p in programs)
            yield [Score(steps, halted=halted)]


def limit_for(steps: float) -> int:
    """The least power of ten above twice a number of steps, but at most the default limit."""
    return min(DEFAULT_STEP_LIMIT, int(10 ** len(str(int(2 * steps)))))


def with_enough_steps(measure: Measure, expr: Expr[object], conditions: Conditions) -> Measure:
    """The measure with a step limit within which a halted program finishes.

    It is the same measure if the user set the limit, or if the program does not finish at all.
    """
    if measure.primitives.step_limit is not None:
        return measure
    count = next(StepCounts(measure.with_step_limit(DEFAULT_STEP_LIMIT)).scores([expr], conditions))
    return measure if count.halted else measure.with_step_limit(limit_for(count.values[0]))
