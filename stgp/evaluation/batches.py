"""The measure of `Problem.from_batches`, whose fitness function takes many trees at once."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeAlias, TypeVar

import attrs

from stgp.errors import StgpError, brief
from stgp.evaluation.evaluator import Conditions, Evaluator
from stgp.evaluation.measures import Measure
from stgp.evaluation.score import Directions, Score, ScoreValue, checked_score
from stgp.interpreters.routing import Route
from stgp.representation import AnySet
from stgp.trees.expr import Expr

R = TypeVar("R")

BatchFitness: TypeAlias = Callable[[list[Expr[R]]], Iterable[Score | ScoreValue]]


class ExternalMeasure(Measure):
    """A measure under which stgp runs no program itself, and trusts the scores that it is given."""

    @property
    def is_random(self) -> bool:
        return False

    @property
    def is_trusted(self) -> bool:
        return True

    def extended(self, counterexamples: Sequence[object]) -> Measure:
        raise StgpError("Scores that come from outside stgp take no counterexamples.")


@attrs.frozen(eq=False)
class ByBatches(ExternalMeasure):
    """The user's `fitness(exprs)`, which runs the trees in any way that it likes."""

    primitives: AnySet
    maximize: Directions
    fitness: BatchFitness[Any]

    @property
    def functions(self) -> Sequence[object]:
        return (self.fitness,)

    def evaluator(
        self, interpreter: str, threads: int | None = 1, keep_cases: bool = True
    ) -> Evaluator:
        return _BatchEvaluator(self)


class _BatchEvaluator(Evaluator):
    def __init__(self, measure: ByBatches) -> None:
        self._measure = measure
        self.route = Route("python", "the fitness runs the trees itself")

    def batches(
        self, exprs: Sequence[Expr[object]], conditions: Conditions
    ) -> Iterator[Sequence[Score]]:
        given = self._measure.fitness(list(exprs)) if len(exprs) else []
        scores = list(given) if isinstance(given, Iterable) else []
        if len(scores) != len(exprs):
            raise StgpError(
                f"`fitness` must give a score for each of {len(exprs)} trees, "
                f"but it gave {len(scores) or brief(given)}."
            )
        yield [checked_score(score, self._measure.maximize) for score in scores]
