"""The population of a search for formulas: the best for each link, family and size."""

from __future__ import annotations

import collections
import math
from collections.abc import Iterator

import attrs
import numpy as np
from numpy.typing import NDArray

from stgp import Population
from stgp.operators import MapElites, pick
from stgp.tables.language import Floats, Rng
from stgp.tables.search.families import FAMILIES, LEVELS

_CLEAN = 0.02
"""An error below which the data may follow a law, so that every link is worth searching."""
_KNEE_SHARE_IF_CLEAN, _KNEE_SHARE_IF_NOISY = 0.85, 0.1
"""The share of the parents that are taken at knees of the front. The rest are from all along it."""
_NODE_PRICES = 0.05, 0.5
"""The range of what a node costs, in the logarithm of the error."""
_FITTED_PRICE = 1.0
"""The same for having fitted constants."""
_SIZE_LIMITS = 14, 60
"""The range of the largest size that may be chosen. An approximation gains at every size."""
_PATIENCE = 20
"""After this many turns as a parent, a program's error counts as `e` times as large."""
_OUTSIDE = 1e3
"""What a program costs if it is not of the size, link or family that is wanted."""
_PLAIN_SHARE = 0.93
"""Of the parents from along the front, the share that are on the plain link."""
_MOST_RIVALS = 24
_NEAR_SIZES = 3


@attrs.frozen(eq=False)
class Cells:
    """Where the valid programs of a population are. The arrays have an item for each."""

    indexes: NDArray[np.int64]
    links: NDArray[np.int64]
    families: NDArray[np.int64]
    sizes: NDArray[np.int64]
    errors: Floats

    @staticmethod
    def of(population: Population | None) -> Cells:
        scores = enumerate(population.scores if population else ())
        rows = [
            (at, *s.descriptors, s.objectives[0])
            for at, s in scores
            if s.descriptors and s.objectives
        ]
        *places, errors = np.array(rows, np.float64).reshape(-1, 5).T
        indexes, links, families, sizes = np.array(places, np.int64)
        return Cells(indexes, links, families, sizes, errors)

    @property
    def is_clean(self) -> bool:
        return bool(self.errors.min(initial=1) <= _CLEAN)

    def least_errors(self, link: int, max_size: int) -> Floats:
        """For each family and size, the least error of a program on a link that is no larger."""
        table, is_own = np.ones((FAMILIES, max_size + 1)), self.links == link
        table[self.families[is_own], self.sizes[is_own]] = self.errors[is_own]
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
        cells = Cells.of(population)
        if not len(cells.indexes):
            return super().__call__(population, count, rng)
        knees = round(count * (_KNEE_SHARE_IF_CLEAN if cells.is_clean else _KNEE_SHARE_IF_NOISY))
        chosen = [*self._at_knees(cells, knees, rng), *_along_front(cells, count - knees, rng)]
        return cells.indexes.take(rng.permutation(np.array(chosen, np.int64)))

    def _at_knees(self, cells: Cells, count: int, rng: Rng) -> Iterator[int]:
        """Programs whose error is least for their size, at a random price for a node.

        Each is the best up to a random size, in the whole grid, a link or the plainer families.
        A program's error counts as larger each time that it is a parent, so others get a turn.
        """
        errors, links = cells.errors.tolist(), np.unique(cells.links)
        turns = np.array([self._turns[error] for error in errors], np.float64)
        merits = np.log(cells.errors) + _FITTED_PRICE * (cells.families >= len(LEVELS))
        for _ in range(count):
            price = math.exp(rng.uniform(*np.log(_NODE_PRICES)))
            costs = merits + price * cells.sizes + np.sqrt(turns / _PATIENCE)
            costs[cells.sizes > math.exp(rng.uniform(*np.log(_SIZE_LIMITS)))] += _OUTSIDE
            if rng.random() < 0.85:
                costs[cells.links != pick(links.tolist(), rng)] += _OUTSIDE
            if rng.random() < 0.6:
                costs[cells.families > rng.integers(len(LEVELS))] += _OUTSIDE
            turns[best := int(costs.argmin())] += 1
            self._turns[errors[best]] += 1
            yield best


def _along_front(cells: Cells, count: int, rng: Rng) -> Iterator[int]:
    """Programs of any size, mostly of the plain link. Each is the best of a few near its size."""
    gaps, is_plain = np.zeros(len(cells.errors)), cells.links == 0
    for link in np.unique(cells.links).tolist():
        sizes = cells.sizes[is_own := cells.links == link]
        front = cells.least_errors(link, int(sizes.max())).min(axis=0)
        gaps[is_own] = cells.errors[is_own] / front[sizes]
    chances = np.where(
        is_plain, _PLAIN_SHARE / is_plain.sum(), (1 - _PLAIN_SHARE) / (~is_plain).sum()
    )
    for first in rng.choice(len(gaps), count, p=chances / chances.sum()).tolist():
        is_near = abs(cells.sizes - cells.sizes[first]) <= _NEAR_SIZES
        near = np.flatnonzero(is_near & (cells.links == cells.links[first]))
        rivals = near[rng.integers(len(near), size=rng.integers(_MOST_RIVALS + 1))]
        yield min([first, *rivals.tolist()], key=gaps.__getitem__)
