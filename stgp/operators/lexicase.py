"""Lexicase selection: take the cases in a random order, and keep only the best on each.

Programs with the same errors on every case have one *behaviour*. The selection runs over the
distinct behaviours, which are often far fewer, and then picks a program for each winner.
"""

import functools
import math
from typing import ClassVar

import attrs
import numpy as np
from numpy.typing import NDArray

from stgp.aliases import Indexes, Rng
from stgp.errors import StgpError, require_integer, require_positive
from stgp.evaluation.population import Population
from stgp.evaluation.score import maximizes_first
from stgp.evaluation.score_arrays import ScoreArrays
from stgp.operators import selection_loops as loops
from stgp.operators.selection import SelectionMethod
from stgp.population.numbering import Numbering, fingerprints_of_rows

_MAX_CANDIDATES = 2000
"""With more distinct behaviours than this, each selection is among a random sample of them."""

_DEVIATION_SAMPLE = 64
"""A case's median absolute deviation is taken over at most this many behaviours."""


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
        cases: The most cases that each generation's selection uses, drawn at random.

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
            require_integer("cases", self.cases, 1)

    def __call__(self, population: Population, count: int, rng: Rng) -> Indexes:
        return _select(population, count, self.epsilon, self.cases, rng)


def _select(
    population: Population, count: int, epsilon: float | None, max_cases: int | None, rng: Rng
) -> Indexes:
    """Lexicase with a tolerance of `epsilon`, or of each case's own deviation if that is `None`."""
    pool = population.eligible
    if population.invalid[pool[0]] == math.inf:  # No program has a score.
        return pool[rng.integers(len(pool), size=count)]
    if population.case_table is None or not population.case_table[0].case_count:
        raise StgpError(
            "Lexicase selection needs an error for each case: have the fitness give "
            "`Score(value, cases=...)`, with as many cases for each program."
        )
    table, rows = population.case_table
    if max_cases is not None and max_cases < table.case_count:
        drawn = np.sort(rng.choice(table.case_count, max_cases, replace=False))
        errors = table.errors(slice(None)).take(drawn, axis=1)
        table = ScoreArrays(table.totals, errors)
    if epsilon == 0 and not table.bit_count:
        # Errors of 0 and 1 always become bits, so that every interpreter gives the same run.
        table, rows = table.take(rows).packed(), np.arange(len(rows))
    assert table.cases is not None
    behaviours, representatives = Numbering(len(rows)).add(fingerprints_of_rows(table.cases, rows))
    maximize = maximizes_first(population.maximize)
    if epsilon == 0 and table.bit_count:
        select_rows = functools.partial(_select_by_bits, table, maximize, rng)
    else:
        select_rows = functools.partial(_select_by_errors, table, maximize, epsilon, rng)
    if len(representatives) <= _MAX_CANDIDATES:
        winners = select_rows(rows[representatives], count)
    else:
        winners = np.empty(count, np.int64)
        for first in range(0, count, _MAX_CANDIDATES):
            candidates = np.sort(rng.choice(len(representatives), _MAX_CANDIDATES, replace=False))
            found = select_rows(
                rows[representatives[candidates]], min(_MAX_CANDIDATES, count - first)
            )
            winners[first : first + _MAX_CANDIDATES] = candidates[found]
    return pool[_programs_with(winners, behaviours, representatives, population.ranks[pool], rng)]


def _programs_with(
    winners: Indexes, behaviours: Indexes, representatives: Indexes, ranks: Indexes, rng: Rng
) -> Indexes:
    """For each winning behaviour, a random one of the best ranked programs that have it.

    `behaviours` and `ranks` have an item for each program. `representatives` has the best program
    of each behaviour.
    """
    equals = np.flatnonzero(ranks == ranks[representatives][behaviours])
    equals = equals[behaviours[equals].argsort(kind="stable")]
    counts = np.bincount(behaviours[equals])
    offsets = (rng.random(len(winners)) * counts[winners]).astype(np.int64)
    chosen: Indexes = equals[counts.cumsum()[winners] - 1 - offsets]
    return chosen


def _select_by_bits(
    table: ScoreArrays, maximize: bool, rng: Rng, rows: Indexes, count: int
) -> Indexes:
    """`count` winners, as indexes into `rows`, where each error is one bit."""
    assert table.cases is not None
    bits, words = np.ascontiguousarray(table.cases), -(-len(rows) // 64)
    given, winners = (bits, bits.shape[1], rows, len(rows)), np.empty(count, np.int64)
    columns = np.empty(64 * bits.shape[1] * words, np.int64)
    work = np.empty(max(64, words + bits.shape[1]), np.int64)
    loops.transpose_bits(*given, work, columns)
    worse = 0 if maximize else -1
    loops.lexicase_on_bits(*given, columns, table.bit_count, worse, work, rng, count, winners)
    return winners


def _select_by_errors(
    table: ScoreArrays, maximize: bool, epsilon: float | None, rng: Rng, rows: Indexes, count: int
) -> Indexes:
    """`count` winners, as indexes into `rows`, where the errors are floats."""
    candidates, cases, errors = len(rows), table.case_count, table.cases
    if table.bit_count:
        errors, rows = table.errors(rows), np.arange(candidates)
    columns, sign = np.empty((cases, candidates)), -1.0 if maximize else 1.0
    loops.transpose_errors(np.ascontiguousarray(errors), cases, rows, candidates, sign, columns)
    epsilons = _deviations(columns) if epsilon is None else np.full(cases, float(epsilon))
    work, winners = (
        (np.arange(cases), np.empty(candidates + 1, np.int64)),
        np.empty(count, np.int64),
    )
    loops.lexicase(
        columns, candidates, cases, columns.min(axis=1), epsilons, *work, rng, count, winners
    )
    return winners


def _deviations(columns: NDArray[np.float64]) -> NDArray[np.float64]:
    """The median absolute deviation of each row, or 0 where that is not finite."""
    sample = columns[:, :: -(-columns.shape[1] // _DEVIATION_SAMPLE)]
    with np.errstate(all="ignore"):
        spread = _medians(np.abs(sample - _medians(sample)[:, None]))
    return np.where(np.isfinite(spread), spread, 0.0)


def _medians(rows: NDArray[np.float64]) -> NDArray[np.float64]:
    """For short rows, sorting is several times quicker than `numpy.median`."""
    ordered, count = np.sort(rows, axis=1), rows.shape[1]
    return ordered[:, (count - 1) // 2] / 2 + ordered[:, count // 2] / 2
