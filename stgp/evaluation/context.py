"""What an improver is: a local search on a generation's children, before they are scored."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import attrs

from stgp.evaluation.evaluator import Round
from stgp.evaluation.outputs import OutputRunner
from stgp.evaluation.population import Population
from stgp.evaluation.scorer import Scorer
from stgp.population.individuals import Individuals
from stgp.variation.protocols import Rng


@attrs.frozen
class Context:
    """What an improver may use. To resume exactly, its result must follow from this alone.

    Attributes:
        number: That of the new generation.
        parents: The last generation, unless the children are a new population.
        front: If there are `parents`, gives what has joined the Pareto front since any restart.
        scorer: The run's measure and evaluator.
        outputs: Gives what runs programs on the measure's examples, if those are floats.
        round: The terms on which the children will be scored.
        rng: A stream of the improver's own.
        allowance: How many evaluations it may spend without passing the run's budget.
        deadline: When, by `time.monotonic`, the run's time is up.
    """

    number: int
    parents: Population | None
    front: Callable[[], Population]
    scorer: Scorer
    outputs: Callable[[], OutputRunner]
    round: Round
    rng: Rng
    allowance: float
    deadline: float


class Improved(NamedTuple):
    """As many children, in the same order; and the evaluations that were spent on them."""

    children: Individuals
    evaluations: int


Improver: TypeAlias = Callable[[Individuals, Context], Improved]
