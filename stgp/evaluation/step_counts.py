"""Finding how many steps a halted program needs, for a set that gives no step limit."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterator, Sequence
from typing import Any

import attrs
import numpy as np

from stgp.evaluation.measures import Evaluator, Measure, Round
from stgp.evaluation.score import Directions, Score
from stgp.interpreters.closures import closures
from stgp.interpreters.program import Convention, Program
from stgp.interpreters.routing import ASKED_FOR, Route
from stgp.interpreters.runners import bug
from stgp.interpreters.semantics import DEFAULT_STEP_LIMIT, is_fault
from stgp.representation import Representation
from stgp.trees.expr import Expr


class _GivenUp(BaseException):
    """Ends a count at once, whatever the user's code catches."""


class _CountingProgram(Program[..., object]):
    """Notes its longest call. It gives up at its first halt, or after `total` steps in all."""

    def __init__(
        self, expr: Expr[object], convention: Convention, rng: np.random.Generator, total: float
    ) -> None:
        super().__init__(expr, convention, closures, rng)
        self.longest, self._total, self._calls_left = 0, total, math.inf

    def run_in_python(self, inputs: tuple[object, ...]) -> object:
        before = self.python_steps
        try:
            return super().run_in_python(inputs)
        finally:
            self._note(self.python_steps - before)

    def count_kept_call(self, steps: int) -> None:
        super().count_kept_call(steps)
        self._note(steps)

    def _note(self, steps: int) -> None:
        self.longest = max(self.longest, steps)
        if steps >= self._limit or self.python_steps > self._total:
            raise _GivenUp


@attrs.define(eq=False)
class StepCounts(Measure, Evaluator):
    """Scores a program by the steps of its longest call, and then by the steps of all its calls.

    The score is `halted` if a call met the limit of `inner`, or if all of them took over `total`.
    As a measure, it can be sent to a worker that is under a timeout.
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

    def batches(self, exprs: Sequence[Expr[object]], round: Round) -> Iterator[Sequence[Score]]:
        for expr in exprs:
            rng = np.random.default_rng(round.stream)
            trees = self.primitives.trees(expr)
            programs = [_CountingProgram(tree, s.convention, rng, self.total) for s, tree in trees]
            halted = 1
            with contextlib.suppress(_GivenUp), self.inner.quieting()():
                try:
                    self.inner.exercise(programs, round)
                except Exception as error:
                    if not is_fault(error, expr):
                        raise bug(error, expr) from error
                halted = 0
            steps = max(p.longest for p in programs), sum(p.python_steps for p in programs)
            yield [Score(steps, halted=halted)]


def limit_for(steps: float) -> int:
    """The least power of ten that leaves a call of some steps room to double, up to the default."""
    return min(DEFAULT_STEP_LIMIT, int(10 ** len(str(int(2 * steps)))))


def with_room_for(measure: Measure, expr: Expr[object], round: Round) -> Measure:
    """For a program that halted: the measure with a limit within which it finishes.

    That is the same measure if the limit is the user's, or if the program never finishes.
    """
    if measure.primitives.step_limit is not None:
        return measure
    count = next(StepCounts(measure.with_step_limit(DEFAULT_STEP_LIMIT)).scores([expr], round))
    return measure if count.halted else measure.with_step_limit(limit_for(count.values[0]))
