"""The base classes of selection, and the methods that read only the value of a score."""

import abc
from collections.abc import Callable, Sequence
from typing import ClassVar, TypeAlias

import attrs
import numpy as np
from numpy.typing import NDArray

from stgp.aliases import Indexes, Rng
from stgp.errors import StgpError, brief, require_integer, require_positive
from stgp.evaluation.population import Population
from stgp.evaluation.score import maximizes_first
from stgp.operators import selection_loops
from stgp.variation.protocols import OperatorKind

Selection: TypeAlias = Callable[[Population, int, Rng], NDArray[np.intp] | Sequence[int]]
"""Gives the indexes of some number of parents."""


class SelectionMethod(abc.ABC):
    """The base class of the stock selections."""

    operator_kind: ClassVar[OperatorKind] = "selection"
    needs_cases: ClassVar[bool | None] = False
    """Whether it reads the errors on each case, or `None` if it can work with or without them."""

    @abc.abstractmethod
    def __call__(self, population: Population, count: int, rng: Rng) -> Indexes:
        """The indexes of `count` parents."""


class Survival(SelectionMethod):
    """A selection under which parents compete with their children for places in the population."""

    @abc.abstractmethod
    def survivors(self, population: Population, count: int) -> Indexes:
        """For stgp's own use: the indexes of those who stay in a population of `count`."""


@attrs.frozen
class UserSelection(SelectionMethod):
    """Wraps a user's selection function, and checks the indexes that it returns."""

    selection: Selection
    needs_cases: ClassVar[bool | None] = True

    def __call__(self, population: Population, count: int, rng: Rng) -> Indexes:
        chosen = np.asarray(self.selection(population, count, rng))
        if chosen.shape != (count,) or (count and chosen.dtype.kind not in "iu"):
            raise StgpError(f"The selection must give {count} indexes, but gave {brief(chosen)}.")
        if count and not -len(population) <= chosen.min() <= chosen.max() < len(population):
            raise StgpError(
                f"The selection must give indexes below {len(population)}, "
                f"but gave {brief(chosen)}."
            )
        return chosen.astype(np.int64) % len(population)


@attrs.frozen
class Tournament(SelectionMethod):
    """Selection of the best of some programs drawn at random. At equal score the smaller wins.

    Only those with the fewest invalid cases take part.

    Args:
        size: How many are drawn.
        parsimony: What each node adds to a program's score.
        distinct: Whether only the smallest program with each score takes part, so that the variants
            of one program cannot fill the population.

    Example:
        >>> exprs, rng = [stgp.constant(n) for n in range(3)], np.random.default_rng(0)
        >>> population = stgp.Population(exprs, [stgp.Score(5.0), stgp.Score(1.0), stgp.Score(3.0)])
        >>> wins = np.bincount(operators.Tournament(2)(population, 300, rng))
        >>> bool(wins[1] > wins[2] > wins[0] > 0)
        True
    """

    size: int = 7
    parsimony: float = 0.0
    distinct: bool = False

    def __attrs_post_init__(self) -> None:
        require_integer("The size of a tournament", self.size, 1, 10_000)
        if self.parsimony != 0:
            require_positive("parsimony", self.parsimony)

    def __call__(self, population: Population, count: int, rng: Rng) -> Indexes:
        pool = population.eligible
        if self.distinct:
            firsts = {population.value(index): index for index in pool[::-1].tolist()}
            pool = pool[np.isin(pool, list(firsts.values()))]
        ranks = population.ranks[pool]
        if self.parsimony:
            costs = population.values[pool] + self.parsimony * population.sizes[pool]
            ranks[np.lexsort((ranks, costs))] = np.arange(len(pool))
        return pool[tournament_winners(ranks, self.size, count, rng)]


def tournament_winners(ranks: Indexes, size: int, count: int, rng: Rng) -> Indexes:
    """The winners of `count` tournaments of a size, as indexes into `ranks`."""
    if not len(ranks):
        raise StgpError("There are no programs to select from.")
    winners = np.empty(count, np.int64)
    selection_loops.tournaments(ranks, len(ranks), size, rng, count, winners)
    return winners


@attrs.frozen
class Roulette(SelectionMethod):
    """Chances in proportion to fitness: the score if it is maximised, else 1 / (1 + error).

    Negative values are first shifted up to 0. If every fitness is 0, the choice is uniform.

    Example:
        >>> exprs, rng = [stgp.constant(n) for n in range(3)], np.random.default_rng(0)
        >>> scores = [stgp.Score(0.0), stgp.Score(1.0), stgp.Score(4.0)]
        >>> chosen = operators.Roulette()(stgp.Population(exprs, scores, maximize=True), 1000, rng)
        >>> (np.bincount(chosen) / 1000).round(1).tolist()
        [0.0, 0.2, 0.8]
    """

    def __call__(self, population: Population, count: int, rng: Rng) -> Indexes:
        pool = population.eligible
        maximize = maximizes_first(population.maximize)
        values = -population.values[pool] if maximize else population.values[pool]
        with np.errstate(all="ignore"):
            values = values - min(values.min(), 0)
            weights = np.nan_to_num(values if maximize else 1 / (1 + values))
        if not weights.any():
            return pool[rng.integers(len(pool), size=count)]
        weights /= weights.max()
        return pool[rng.choice(len(pool), count, p=weights / weights.sum())]
