"""The interface of an improver: a local search on a generation's children, before scoring."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import attrs

from stgp.aliases import Rng
from stgp.evaluation.evaluator import Conditions
from stgp.evaluation.outputs import OutputRunner
from stgp.evaluation.population import Population
from stgp.evaluation.scorer import Scorer
from stgp.population.individuals import Individuals


@attrs.frozen
class ImproverContext:
    """What an improver may use. Its result must depend on nothing else, or resuming is not exact.

    Attributes:
        number: The number of the new generation.
        parents: The last generation, or `None` if the children are a new population.
        front: Returns the programs that have joined the Pareto front since the last restart. It
            needs `parents`.
        scorer: The run's measure and evaluator.
        outputs: Returns a runner of programs on the measure's examples, which must be floats.
        conditions: The random stream and the cases on which the children will be scored.
        rng: A random stream for the improver alone.
        allowance: How many evaluations it may spend without passing the run's budget.
        deadline: When, by `time.monotonic`, the run's time is up.
    """

    number: int
    parents: Population | None
    front: Callable[[], Population]
    scorer: Scorer
    outputs: Callable[[], OutputRunner]
    conditions: Conditions
    rng: Rng
    allowance: float
    deadline: float


class Improved(NamedTuple):
    """The children after local search, in the same order, and the evaluations spent on them."""

    children: Individuals
    evaluations: int


Improver: TypeAlias = Callable[[Individuals, ImproverContext], Improved]
