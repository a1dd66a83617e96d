"""The population of a search: a MAP-Elites grid with a cell for each link, family and size."""

from __future__ import annotations

import collections
import math
from collections.abc import Iterator

import attrs
import numpy as np
from numpy.typing import NDArray

from stgp import Population
from stgp.aliases import Floats, Rng
from stgp.operators import MapElites, pick
from stgp.tables.search.families import FAMILIES, LEVELS

_CLEAN_ERROR = 0.02
"""An error below which the data may follow a law, so that every link is worth searching."""
_KNEE_SHARE_IF_CLEAN, _KNEE_SHARE_IF_NOISY = 0.85, 0.1
"""The share of the parents that come from knees of the front. The rest are from all along it."""
_NODE_PENALTIES = 0.05, 0.5
"""The range of the penalty for a node, which is added to the logarithm of the error."""
_FITTED_PENALTY = 1.0
"""The penalty for having fitted constants."""
_SIZE_LIMITS = 14, 60
"""The range of a random limit on size. Without one, large approximations would always win."""
_FATIGUE_TURNS = 20
"""After this many turns as a parent, a program's error counts as `e` times as large."""
_EXCLUDED_PENALTY = 1e3
"""The penalty for not being of the size, link or family that was drawn."""
_PLAIN_SHARE = 0.93
"""Of the parents from along the front, the share that are on the plain link."""
_MAX_RIVALS, _NEAR_SIZES = 24, 3
"""The most rivals in a tournament along the front, and how far their sizes may differ."""


@attrs.frozen(eq=False)
class Elites:
    """The index, grid cell and error of each valid program of a population, as arrays."""

    indexes: NDArray[np.int64]
    links: NDArray[np.int64]
    families: NDArray[np.int64]
    sizes: NDArray[np.int64]
    errors: Floats

    @staticmethod
    def of(population: Population | None) -> Elites:
        scores = enumerate(population.scores if population else ())
        rows = [
            (at, *s.descriptors, s.objectives[0])
            for at, s in scores
            if s.descriptors and s.objectives
        ]
        *places, errors = np.array(rows, np.float64).reshape(-1, 5).T
        indexes, links, families, sizes = np.array(places, np.int64)
        return Elites(indexes, links, families, sizes, errors)

    @property
    def is_clean(self) -> bool:
        """Whether the best error is so small that the data may follow a law."""
        return bool(self.errors.min(initial=1) <= _CLEAN_ERROR)

    def least_errors(self, link: int, max_size: int) -> Floats:
        """For each family and size, the least error on a link of a program that is no larger."""
        table, on_link = np.ones((FAMILIES, max_size + 1)), self.links == link
        table[self.families[on_link], self.sizes[on_link]] = self.errors[on_link]
        return np.minimum.accumulate(table, axis=1)


@attrs.frozen
class FormulaGrid(MapElites):
    """MAP-Elites, with parents that are chosen for their error and their size."""

    _turns: collections.Counter[float] = attrs.field(factory=collections.Counter, eq=False)
    """How often the program with each error has been a parent."""

    @staticmethod
    def of(links: int, max_size: int) -> FormulaGrid:
        counts = links, FAMILIES, max_size + 1
        return FormulaGrid(counts, [(-0.5, count - 0.5) for count in counts])

    def __call__(self, population: Population, count: int, rng: Rng) -> NDArray[np.int64]:
        elites = Elites.of(population)
        if not len(elites.indexes):
            return super().__call__(population, count, rng)
        knees = round(count * (_KNEE_SHARE_IF_CLEAN if elites.is_clean else _KNEE_SHARE_IF_NOISY))
        chosen = [*self._at_knees(elites, knees, rng), *_along_front(elites, count - knees, rng)]
        return elites.indexes.take(rng.permutation(np.array(chosen, np.int64)))

    def _at_knees(self, elites: Elites, count: int, rng: Rng) -> Iterator[int]:
        """Pick programs that best trade error against size, at a random penalty for a node.

        Each is the best up to a random size, and often only within one link or the simpler
        families. A program's error counts as larger each time that it is a parent, so that others
        get a turn.
        """
        errors, links = elites.errors.tolist(), np.unique(elites.links)
        turns = np.array([self._turns[error] for error in errors], np.float64)
        base_costs = np.log(elites.errors) + _FITTED_PENALTY * (elites.families >= len(LEVELS))
        for _ in range(count):
            node_penalty = math.exp(rng.uniform(*np.log(_NODE_PENALTIES)))
            costs = base_costs + node_penalty * elites.sizes + np.sqrt(turns / _FATIGUE_TURNS)
            costs[elites.sizes > math.exp(rng.uniform(*np.log(_SIZE_LIMITS)))] += _EXCLUDED_PENALTY
            if rng.random() < 0.85:
                costs[elites.links != pick(links.tolist(), rng)] += _EXCLUDED_PENALTY
            if rng.random() < 0.6:
                costs[elites.families > rng.integers(len(LEVELS))] += _EXCLUDED_PENALTY
            turns[best := int(costs.argmin())] += 1
            self._turns[errors[best]] += 1
            yield best


def _along_front(elites: Elites, count: int, rng: Rng) -> Iterator[int]:
    """Pick programs of any size, mostly on the plain link, by tournaments among similar sizes.

    The winner is the one whose error is nearest to the front.
    """
    gaps, is_plain = np.zeros(len(elites.errors)), elites.links == 0
    for link in np.unique(elites.links).tolist():
        sizes = elites.sizes[on_link := elites.links == link]
        front = elites.least_errors(link, int(sizes.max())).min(axis=0)
        gaps[on_link] = elites.errors[on_link] / front[sizes]
    probabilities = np.where(
        is_plain, _PLAIN_SHARE / is_plain.sum(), (1 - _PLAIN_SHARE) / (~is_plain).sum()
    )
    for first in rng.choice(len(gaps), count, p=probabilities / probabilities.sum()).tolist():
        is_near = abs(elites.sizes - elites.sizes[first]) <= _NEAR_SIZES
        near = np.flatnonzero(is_near & (elites.links == elites.links[first]))
        rivals = near[rng.integers(len(near), size=rng.integers(_MAX_RIVALS + 1))]
        yield min([first, *rivals.tolist()], key=gaps.__getitem__)
