"""Lexicase selection: take the cases in a random order, and keep only the best on each."""

import functools
import math
from typing import ClassVar

import attrs
import numpy as np
from numpy.typing import NDArray

from stgp.errors import StgpError, require_positive, require_whole
from stgp.evaluation.population import Population
from stgp.evaluation.score import maximizes_first
from stgp.evaluation.score_arrays import ScoreArrays
from stgp.operators import selection_loops as loops
from stgp.operators.selection import SelectionMethod
from stgp.population.forest import Indexes
from stgp.population.numbering import Numbering, fingerprints_of_rows
from stgp.variation.protocols import Rng

MAX_RIVALS = 2000
"""The most distinct behaviours in one contest. With more, each contest is among a random few."""

_MOST_FOR_DEVIATION = 64
"""A case's deviation is taken over at most so many behaviours, spread over the ranks."""


@attrs.frozen
class Lexicase(SelectionMethod):
    """Selection that takes the cases in a random order, and keeps only the best on each.

    Of programs that err alike on every case, the better scored, then the smaller, is chosen.

    Example:
        The specialists win, though the second program has the least total error.

        >>> exprs, rng = [stgp.constant(n) for n in range(3)], np.random.default_rng(0)
        >>> scores = [stgp.Score(sum(row), cases=row) for row in ([0, 9], [4, 4], [9, 0])]
        >>> set(operators.Lexicase()(stgp.Population(exprs, scores), 50, rng).tolist())
        {0, 2}
    """

    needs_cases: ClassVar[bool | None] = True

    def __call__(self, population: Population, count: int, rng: Rng) -> Indexes:
        return _select(population, count, 0.0, None, rng)


@attrs.frozen
class EpsilonLexicase(SelectionMethod):
    """Lexicase for continuous errors: each case keeps all that are near the best that are left.

    Args:
        epsilon: How near. By default each case has its own: the median absolute deviation of the
            errors on it.
        cases: The most cases that each generation's contests use, drawn at random.

    Example:
        The second program is best on neither case, but is near the best on both.

        >>> exprs, rng = [stgp.constant(n) for n in range(3)], np.random.default_rng(0)
        >>> scores = [stgp.Score(sum(row), cases=row) for row in ([0, 9], [0.1, 0.1], [9, 0])]
        >>> set(operators.EpsilonLexicase(0.5)(stgp.Population(exprs, scores), 50, rng).tolist())
        {1}
    """

    epsilon: float | None = None
    cases: int | None = None
    needs_cases: ClassVar[bool | None] = True

    def __attrs_post_init__(self) -> None:
        if self.epsilon is not None:
            require_positive("epsilon", self.epsilon)
        if self.cases is not None:
            require_whole("cases", self.cases, 1)

    def __call__(self, population: Population, count: int, rng: Rng) -> Indexes:
        return _select(population, count, self.epsilon, self.cases, rng)


def _select(
    population: Population, count: int, epsilon: float | None, most_cases: int | None, rng: Rng
) -> Indexes:
    pool = population.eligible
    if population.best_key[0] == math.inf:
        return pool[rng.integers(len(pool), size=count)]
    if population.case_table is None or not population.case_table[0].case_count:
        raise StgpError(
            "Lexicase selection needs an error for each case: have the fitness give "
            "`Score(value, cases=...)`, with as many cases for each program."
        )
    table, rows = population.case_table
    if most_cases is not None and most_cases < table.case_count:
        drawn = np.sort(rng.choice(table.case_count, most_cases, replace=False))
        errors = table.errors(slice(None)).take(drawn, axis=1)
        table = ScoreArrays(table.totals, errors)
    if epsilon == 0 and not table.bit_count:
        # Errors of 0 and 1 take the same contests, and so give the same run, however they came.
        table, rows = table.take(rows).packed(), np.arange(len(rows))
    assert table.cases is not None
    behaviours, leaders = Numbering(len(rows)).add(fingerprints_of_rows(table.cases, rows))
    maximize = maximizes_first(population.maximize)
    if epsilon == 0 and table.bit_count:
        contests = functools.partial(_bit_contests, table, maximize, rng)
    else:
        contests = functools.partial(_contests, table, maximize, epsilon, rng)
    winners = np.empty(count, np.int64)
    if len(leaders) <= MAX_RIVALS:
        winners = contests(rows[leaders], count)
    else:
        for first in range(0, count, MAX_RIVALS):
            rivals = np.sort(rng.choice(len(leaders), MAX_RIVALS, replace=False))
            found = contests(rows[leaders[rivals]], min(MAX_RIVALS, count - first))
            winners[first : first + MAX_RIVALS] = rivals[found]
    # Each behaviour stands for those of its programs that rank as well as its best.
    ranks = population.ranks[pool]
    equals = np.flatnonzero(ranks == ranks[leaders][behaviours])
    equals = equals[behaviours[equals].argsort(kind="stable")]
    counts = np.bincount(behaviours[equals])
    lots = (rng.random(count) * counts[winners]).astype(np.int64)
    chosen: Indexes = equals[counts.cumsum()[winners] - 1 - lots]
    return pool[chosen]


def _bit_contests(
    table: ScoreArrays, maximize: bool, rng: Rng, rows: Indexes, count: int
) -> Indexes:
    assert table.cases is not None
    bits, words = np.ascontiguousarray(table.cases), -(-len(rows) // 64)
    given, winners = (bits, bits.shape[1], rows, len(rows)), np.empty(count, np.int64)
    columns = np.empty(64 * bits.shape[1] * words, np.int64)
    work = np.empty(max(64, words + bits.shape[1]), np.int64)
    loops.transpose_bits(*given, work, columns)
    worse = 0 if maximize else -1
    loops.lexicase_on_bits(*given, columns, table.bit_count, worse, work, rng, count, winners)
    return winners


def _contests(
    table: ScoreArrays, maximize: bool, epsilon: float | None, rng: Rng, rows: Indexes, count: int
) -> Indexes:
    rivals, cases, errors = len(rows), table.case_count, table.cases
    if table.bit_count:
        errors, rows = table.errors(rows), np.arange(rivals)
    columns, sign = np.empty((cases, rivals)), -1.0 if maximize else 1.0
    loops.transpose_errors(np.ascontiguousarray(errors), cases, rows, rivals, sign, columns)
    slack = _deviations(columns) if epsilon is None else np.full(cases, float(epsilon))
    work, winners = (np.arange(cases), np.empty(rivals + 1, np.int64)), np.empty(count, np.int64)
    loops.lexicase(columns, rivals, cases, columns.min(axis=1), slack, *work, rng, count, winners)
    return winners


def _deviations(columns: NDArray[np.float64]) -> NDArray[np.float64]:
    sample = columns[:, :: -(-columns.shape[1] // _MOST_FOR_DEVIATION)]
    with np.errstate(all="ignore"):
        spread = _medians(np.abs(sample - _medians(sample)[:, None]))
    return np.where(np.isfinite(spread), spread, 0.0)


def _medians(rows: NDArray[np.float64]) -> NDArray[np.float64]:
    """For short rows, sorting is several times quicker than `numpy.median`."""
    ordered, count = np.sort(rows, axis=1), rows.shape[1]
    return ordered[:, (count - 1) // 2] / 2 + ordered[:, count // 2] / 2
