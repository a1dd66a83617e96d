"""The stage between variation and evaluation, in which local search may improve the children."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import attrs

from stgp.engine.archive import Archive
from stgp.evaluation.measures import Round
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
        archive: The best programs so far.
        scorer: The run's measure and evaluator.
        round: The terms on which the children will be scored.
        rng: A stream of the improver's own.
        allowance: How many evaluations it may spend without passing the run's budget.
        deadline: When, by `time.monotonic`, the run's time is up.
    """

    number: int
    parents: Population | None
    archive: Archive
    scorer: Scorer
    round: Round
    rng: Rng
    allowance: float
    deadline: float


class Improved(NamedTuple):
    """As many children, in the same order; and the evaluations that were spent on them."""

    children: Individuals
    evaluations: int


Improver: TypeAlias = Callable[[Individuals, Context], Improved]
