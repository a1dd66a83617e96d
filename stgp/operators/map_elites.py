"""Quality-diversity: the best program in each cell of a grid of behaviours."""

from __future__ import annotations

import math
from collections.abc import Iterable

import attrs
import numpy as np

from stgp.aliases import Indexes, Rng
from stgp.errors import StgpError, brief, require_integer
from stgp.evaluation.population import Population
from stgp.evaluation.score_arrays import take_scores
from stgp.operators.pareto import distinct_rows
from stgp.operators.selection import Survival

MAX_BINS = 1_000_000


def _as_bins(bins: int | Iterable[int]) -> int | tuple[int, ...]:
    return tuple(bins) if isinstance(bins, Iterable) else bins


def _as_ranges(ranges: Iterable[Iterable[float]]) -> tuple[tuple[float, float], ...]:
    try:
        pairs = tuple((float(low), float(high)) for low, high in ranges)
    except (TypeError, ValueError):
        pairs = ()
    if not pairs or not all(0 < high - low < math.inf for low, high in pairs):
        raise StgpError(
            "`ranges` takes a finite pair (low, high) for each descriptor, with low below high, "
            f"as in [(0, 1), (0, 50)], not {brief(ranges)}."
        )
    return pairs


@attrs.frozen
class MapElites(Survival):
    """MAP-Elites: keeps the best program in each cell of a grid, and draws parents uniformly.

    The fitness gives `Score(value, descriptors=...)`, and `result.grid` has the cells. The setting
    `population` is the number of children in each generation.

    Args:
        bins: Into how many equal parts each range is cut: one number, or one for each descriptor.
        ranges: A pair `(low, high)` for each descriptor. A value outside counts as the nearest end.

    Example:
        >>> def f(x: float) -> float: ...
        >>> primitives = stgp.PrimitiveSet([library.add], signature=f)
        >>> def fitness(program):
        ...     return stgp.Score(program.expr.size, descriptors=[program(1.0)])
        >>> result = stgp.evolve(
        ...     stgp.Problem(primitives, fitness=fitness),
        ...     selection=operators.MapElites(bins=2, ranges=[(0.5, 2.5)]),
        ...     seed=1, population=30, max_depth=2, generations=2,
        ... )
        >>> [str(result.grid[cell].expr) for cell in sorted(result.grid)]
        ['x', 'add(x, x)']
    """

    bins: int | tuple[int, ...] = attrs.field(converter=_as_bins)
    ranges: tuple[tuple[float, float], ...] = attrs.field(converter=_as_ranges)

    def __attrs_post_init__(self) -> None:
        if len(self._shape) != len(self.ranges):
            raise StgpError(f"MapElites has {len(self._shape)} bins but {len(self.ranges)} ranges.")
        for count in self._shape:
            require_integer("bins", count, 1, MAX_BINS)

    @property
    def _shape(self) -> tuple[int, ...]:
        return self.bins if isinstance(self.bins, tuple) else (self.bins,) * len(self.ranges)

    def __call__(self, population: Population, count: int, rng: Rng) -> Indexes:
        pool = population.eligible
        return pool[rng.integers(len(pool), size=count)]

    def survivors(self, population: Population, count: int) -> Indexes:
        elites, _ = self.elites(population)
        return elites if len(elites) else population.order[:count]

    def elites(self, population: Population) -> tuple[Indexes, Indexes]:
        """For stgp's own use: the best valid program in each cell, and the indexes of its cell."""
        valid = population.eligible[population.invalid[population.eligible] == 0]
        rows = [score.descriptors for score in take_scores(population.scores, valid)]
        for row in rows:
            if row is None or len(row) != len(self.ranges):
                raise StgpError(
                    f"MapElites has {len(self.ranges)} ranges, so the fitness must give as many in "
                    f"`Score(value, descriptors=...)`, but it gave {brief(row)}."
                )
        if not rows:
            return valid, np.zeros((0, len(self.ranges)), np.int64)
        (low, high), shape = np.array(self.ranges).T, np.array(self._shape)
        places = (np.array(rows, np.float64).clip(low, high) - low) * shape / (high - low)
        cells = np.minimum(np.floor(places), shape - 1)
        firsts = distinct_rows(cells)
        return valid[firsts], cells[firsts].astype(np.int64)
