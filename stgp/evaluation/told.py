"""The measure of a search whose scores its user tells it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import attrs

from stgp.errors import StgpError
from stgp.evaluation.measures import AnySet, Evaluator, Measure, Round
from stgp.evaluation.score import Directions, Score
from stgp.interpreters.routing import Route
from stgp.trees.expr import Expr


@attrs.define(eq=False)
class Told(Measure, Evaluator):
    """`latest` are the scores of the generation that is being evaluated."""

    primitives: AnySet
    maximize: Directions
    latest: Sequence[Score] = ()
    route: Route = attrs.Factory(lambda: Route("python", "the scores were told"))

    @property
    def is_random(self) -> bool:
        return False

    @property
    def is_steady(self) -> bool:
        return True

    @property
    def can_run(self) -> bool:
        return False

    def evaluator(
        self, interpreter: str, threads: int | None = 1, keep_cases: bool = True
    ) -> Evaluator:
        return self

    def extended(self, counterexamples: Sequence[object]) -> Measure:
        raise StgpError("A `Search` takes no counterexamples.")

    def batches(self, exprs: Sequence[Expr[object]], round: Round) -> Iterator[Sequence[Score]]:
        if len(exprs) != len(self.latest):
            raise StgpError("A `Search` has no fitness, so it cannot score a program itself.")
        yield self.latest
