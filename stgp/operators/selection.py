"""Selection by a score's value."""

from typing import ClassVar

import attrs
import numpy as np
from numpy.typing import NDArray

from stgp.errors import require_positive, require_whole
from stgp.evaluation.population import Population
from stgp.evaluation.score import maximizes_first
from stgp.operators.protocols import Rng

_ROUNDS = 8
"""How many rivals are drawn for each tournament at a time."""


@attrs.frozen
class Tournament:
    """The best of `size` programs drawn at random. At equal score the smaller wins.

    Only those with the fewest invalid cases take part. `parsimony` is what each node costs.
    """

    size: int = 7
    parsimony: float = 0.0
    needs_cases: ClassVar[bool] = False

    def __attrs_post_init__(self) -> None:
        require_whole("The size of a tournament", self.size, 1, 10_000)
        if self.parsimony != 0:
            require_positive("parsimony", self.parsimony)

    def __call__(self, population: Population, count: int, rng: Rng) -> NDArray[np.intp]:
        pool = population.soundest
        ranks = population.ranks[pool]
        if self.parsimony:
            costs = population.values[pool] + self.parsimony * np.array(population.sizes)[pool]
            ranks = np.lexsort((ranks, costs)).argsort()
        return pool[best_of(ranks, self.size, count, rng)]


def best_of(ranks: NDArray[np.intp], size: int, count: int, rng: Rng) -> NDArray[np.intp]:
    """The winners of some tournaments, as indexes into `ranks`."""
    winners = rng.integers(len(ranks), size=count)
    for drawn in range(1, size, _ROUNDS):
        rivals = rng.integers(len(ranks), size=(count, min(_ROUNDS, size - drawn)))
        rivals = np.column_stack([winners, rivals])
        winners = rivals[np.arange(count), ranks[rivals].argmin(axis=1)]
    return winners


@attrs.frozen
class Roulette:
    """Chances in proportion to fitness: the score if it is maximised, else 1 / (1 + error).

    Negative values are first shifted up to zero. If no program has any fitness, all are alike.
    """

    needs_cases: ClassVar[bool] = False

    def __call__(self, population: Population, count: int, rng: Rng) -> NDArray[np.intp]:
        pool = population.soundest
        maximize = maximizes_first(population.maximize)
        values = -population.values[pool] if maximize else population.values[pool]
        with np.errstate(all="ignore"):
            values = values - min(values.min(), 0)
            weights = np.nan_to_num(values if maximize else 1 / (1 + values))
        if not weights.any():
            return pool[rng.integers(len(pool), size=count)]
        weights /= weights.max()
        return pool[rng.choice(len(pool), count, p=weights / weights.sum())]
