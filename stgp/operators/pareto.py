"""Several objectives at once: Pareto fronts, and NSGA-II."""

import attrs
import numpy as np
from numpy.typing import ArrayLike, NDArray

from stgp.aliases import Rng
from stgp.evaluation.population import Population
from stgp.operators import selection_loops
from stgp.operators.selection import Survival, tournament_winners


def distinct_rows(points: NDArray[np.float64]) -> NDArray[np.intp]:
    """The index of the first of each group of equal rows, in order."""
    order = np.lexsort(points.T)
    ordered = points[order]
    is_first = np.concatenate([[True], (ordered[1:] != ordered[:-1]).any(axis=1)])
    return np.sort(order[is_first])


def front_numbers(points: NDArray[np.float64]) -> NDArray[np.intp]:
    """The Pareto rank of each of some distinct rows: 0 if no other dominates it, and so on."""
    order, (count, width) = np.lexsort(points.T[::-1]), points.shape
    in_order, numbers = np.empty(count, np.int64), np.empty(count, np.int64)
    ordered, work = np.ascontiguousarray(points[order], np.float64), np.empty(2 * count, np.int64)
    selection_loops.number_fronts(ordered, count, width, work, in_order)
    numbers[order] = in_order
    return numbers


def pareto_front(points: ArrayLike) -> NDArray[np.intp]:
    """The indexes of the rows that no other dominates, in order. Of equal rows, it gives the first.

    Args:
        points: A row of objectives for each candidate. Lower is better in each column.

    Example:
        >>> operators.pareto_front([(1, 9), (5, 5), (6, 6), (9, 1)]).tolist()
        [0, 1, 3]
    """
    rows = np.asarray(points, np.float64)
    if not len(rows):
        return np.zeros(0, np.intp)
    firsts = distinct_rows(rows)
    front: NDArray[np.intp] = firsts[front_numbers(rows[firsts]) == 0]
    return front


def crowding(points: NDArray[np.float64], fronts: NDArray[np.intp]) -> NDArray[np.float64]:
    """Each row's crowding distance within its front, which is infinite at the front's ends."""
    distances = np.zeros(len(points))
    for column in points.T:
        order = np.lexsort((column, fronts))
        values, numbers = column[order], fronts[order]
        firsts = np.searchsorted(numbers, numbers)
        lasts = np.searchsorted(numbers, numbers, "right") - 1
        with np.errstate(all="ignore"):
            gaps = np.nan_to_num(
                (np.roll(values, -1) - np.roll(values, 1)) / (values[lasts] - values[firsts])
            )
        gaps[firsts] = gaps[lasts] = np.inf
        distances[order] += gaps
    return distances


@attrs.frozen
class Nsga2(Survival):
    """NSGA-II: parents and children survive by Pareto front, and then by crowding distance.

    Parents are chosen in tournaments of two. A program with the same objectives as a better ranked
    one comes last, since copies of the smallest tree would otherwise fill the first front.

    Example:
        >>> def f(x: float) -> float: ...
        >>> primitives = stgp.PrimitiveSet([library.add], signature=f)
        >>> def error_and_size(program):
        ...     return abs(program(1.0) - 3.0), program.expr.size
        >>> problem = stgp.Problem(primitives, fitness=error_and_size)
        >>> result = stgp.evolve(
        ...     problem, selection=operators.Nsga2(),
        ...     seed=1, population=30, max_depth=2, generations=2
        ... )
        >>> sorted(solution.score.values for solution in result.front)
        [(0.0, 5), (1.0, 3), (2.0, 1)]
    """

    def __call__(self, population: Population, count: int, rng: Rng) -> NDArray[np.intp]:
        pool = self._ordered(population)
        return pool[tournament_winners(np.arange(len(pool)), 2, count, rng)]

    def survivors(self, population: Population, count: int) -> NDArray[np.intp]:
        pool = self._ordered(population)
        return np.concatenate([pool, population.order[len(pool) :]])[:count]

    def _ordered(self, population: Population) -> NDArray[np.intp]:
        """The eligible programs by front, then by crowding distance, and then the duplicates."""
        pool = population.eligible
        if population.invalid[pool[0]]:
            return pool
        points = population.objectives
        firsts = distinct_rows(points)
        fronts = front_numbers(points[firsts])
        order = np.lexsort((-crowding(points[firsts], fronts), fronts))
        return np.concatenate([pool[firsts[order]], np.delete(pool, firsts)])
