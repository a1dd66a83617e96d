"""The measure of a search whose scores its user tells it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import attrs

from stgp.errors import StgpError
from stgp.evaluation.batches import ExternalMeasure
from stgp.evaluation.measures import AnySet, Evaluator, Round
from stgp.evaluation.score import Directions, Score
from stgp.interpreters.routing import Route
from stgp.trees.expr import Expr


@attrs.define(eq=False)
class Told(ExternalMeasure, Evaluator):
    """`latest` are the scores of the generation that is being evaluated."""

    primitives: AnySet
    maximize: Directions
    latest: Sequence[Score] = ()
    route: Route = attrs.Factory(lambda: Route("python", "the scores were told"))

    @property
    def can_run(self) -> bool:
        return False

    def evaluator(
        self, interpreter: str, threads: int | None = 1, keep_cases: bool = True
    ) -> Evaluator:
        return self

    def batches(self, exprs: Sequence[Expr[object]], round: Round) -> Iterator[Sequence[Score]]:
        if len(exprs) != len(self.latest):
            raise StgpError("A `Search` has no fitness, so it cannot score a program itself.")
        yield self.latest
