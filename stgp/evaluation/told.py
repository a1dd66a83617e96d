"""The measure of an ask-and-tell `Search`, whose user supplies the scores."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import attrs

from stgp.errors import StgpError
from stgp.evaluation.batches import ExternalMeasure
from stgp.evaluation.evaluator import Conditions, Evaluator
from stgp.evaluation.score import Directions, Score
from stgp.interpreters.routing import Route
from stgp.representation import AnySet
from stgp.trees.expr import Expr


@attrs.define(eq=False)
class ToldScores(ExternalMeasure, Evaluator):
    """Its own evaluator, which returns the scores that `Search.tell` has just put in `latest`."""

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

    def batches(
        self, exprs: Sequence[Expr[object]], conditions: Conditions
    ) -> Iterator[Sequence[Score]]:
        if len(exprs) != len(self.latest):
            raise StgpError("A `Search` has no fitness, so it cannot score a program itself.")
        yield self.latest
