"""`Population`: scored programs, with the rankings and arrays that selection needs."""

from __future__ import annotations

import functools
import itertools
import math
import statistics
from collections.abc import Sequence
from typing import NamedTuple

import attrs
import numpy as np
from numpy.typing import ArrayLike, NDArray

from stgp.aliases import Indexes
from stgp.errors import StgpError
from stgp.evaluation.score import (
    Directions,
    RankKey,
    Score,
    ScoreValue,
    as_costs,
    maximizes_first,
    rank_key,
)
from stgp.evaluation.score_arrays import ScoreArrays, join_scores, take_scores
from stgp.population import loops
from stgp.population.individuals import Individuals
from stgp.population.symbols import MAX_EXACT_INTEGER
from stgp.trees.expr import Expr

_MIN_CORRELATION = 0.3
_MIN_STANDARD_ERRORS = 2.4
"""A rank correlation counts only if it is that strong, and that many standard errors from 0."""


class _Ranking(NamedTuple):
    order: Indexes
    ranks: Indexes
    fewest_invalid: Indexes


@attrs.frozen(eq=False, repr=False, slots=False)
class Population:
    """Programs and their scores. In each array here, lower is better whatever the direction.

    In a run both are held in flat arrays, and each `Expr` or `Score` is made when it is asked for.

    Attributes:
        exprs: The programs.
        scores: The score of each.
        maximize: Whether higher scores are better, as for a `Problem`.

    Example:
        >>> exprs = [stgp.constant(n) for n in range(3)]
        >>> population = stgp.Population(exprs, [stgp.Score(5.0), stgp.Score(1.0), stgp.Score(3.0)])
        >>> population.order.tolist(), population.ranks.tolist()
        ([1, 2, 0], [2, 0, 1])
    """

    exprs: Sequence[Expr[object]]
    scores: Sequence[Score]
    maximize: Directions = False

    def __len__(self) -> int:
        return len(self.scores)

    def __repr__(self) -> str:
        return f"<Population of {len(self)}>"

    @property
    def individuals(self) -> Individuals:
        """For stgp's own use: the `exprs` of a population that a run made."""
        assert isinstance(self.exprs, Individuals)
        return self.exprs

    def take(self, indexes: ArrayLike) -> Population:
        """The programs at some indexes."""
        rows = np.arange(len(self))[np.asarray(indexes, np.int64)]
        exprs = self.exprs
        chosen = exprs.take(rows) if type(exprs) is Individuals else [exprs[i] for i in rows]
        return Population(chosen, take_scores(self.scores, rows), self.maximize)

    @staticmethod
    def joined(parts: Sequence[Population]) -> Population:
        """For stgp's own use: one or more of a run's populations, one after another."""
        exprs = Individuals.joined([part.individuals for part in parts])
        return Population(exprs, join_scores([part.scores for part in parts]), parts[0].maximize)

    def spread(self, count: int, offset: int = 0) -> Indexes:
        """For stgp's own use: the indexes of up to `count` evenly spaced programs that have a
        value.
        """
        pool = np.flatnonzero(np.isfinite(self.invalid))
        return np.roll(pool, -offset)[:: len(pool) // (count + 1) + 1][:count]

    @functools.cached_property
    def sizes(self) -> Indexes:
        """The number of nodes in each program."""
        if type(self.exprs) is Individuals:
            return self.exprs.sizes
        return np.array([len(expr.nodes) for expr in self.exprs], np.int64)

    @functools.cached_property
    def best_key(self) -> RankKey:
        """For stgp's own use: the `rank_key` of the best program."""
        index = int(self.order[0])
        if type(self.scores) is not ScoreArrays:
            return rank_key(self.scores[index], int(self.sizes[index]), self.maximize)
        invalid, halted = map(int, self.scores.totals[index, 1:].tolist())
        score = Score(self.scores.value(index), None, None, invalid, halted)
        return rank_key(score, int(self.sizes[index]), self.maximize)

    def value(self, index: int) -> ScoreValue:
        """One program's value, as its score has it."""
        if type(self.scores) is ScoreArrays:
            return self.scores.value(index)
        return self.scores[index].value

    @functools.cached_property
    def _keys(self) -> list[RankKey]:
        sizes = self.sizes.tolist()
        return list(map(rank_key, self.scores, sizes, itertools.repeat(self.maximize)))

    @functools.cached_property
    def _totals(self) -> NDArray[np.float64] | None:
        """The scores as `ScoreArrays.totals`, or `None` if a value is not exact as one float."""
        if type(self.scores) is ScoreArrays:
            return np.ascontiguousarray(self.scores.totals)
        rows = [(score.value, score.invalid, score.halted) for score in self.scores]
        for value, _, _ in rows:
            if type(value) is not float and (
                type(value) is not int or abs(value) > MAX_EXACT_INTEGER
            ):
                return None
        return np.array(rows, np.float64).reshape(-1, 3)

    @functools.cached_property
    def _ranking(self) -> _Ranking:
        """Python sorts tuples and huge integers by their keys; a routine sorts all else."""
        count = len(self)
        if self._totals is None:
            order = sorted(range(count), key=self._keys.__getitem__)
            keys, ranks = [self._keys[index] for index in order], np.zeros(count, np.int64)
            ranks[order[1:]] = np.cumsum(list(map(tuple.__ne__, keys, keys[1:])))
            eligible_count = [key[0] for key in keys].count(keys[0][0])
            indexes = np.array(order, np.int64)
            return _Ranking(indexes, ranks, indexes[:eligible_count])
        work = np.empty(loops.KEY_COLUMNS * count + 256, np.int64)
        ranked = np.empty(2 * count, np.int64)
        bits, sign = self._totals.view(np.int64), -1 if maximizes_first(self.maximize) else 1
        eligible_count = loops.rank_programs(bits, self.sizes, count, sign, work, ranked)
        return _Ranking(ranked[:count], ranked[count:], ranked[:eligible_count])

    @property
    def order(self) -> Indexes:
        """The indexes from the best program to the worst. Of equals, the earlier comes first."""
        return self._ranking.order

    @property
    def ranks(self) -> Indexes:
        """Each program's place, from 0. Equals in score and size share one."""
        return self._ranking.ranks

    @property
    def eligible(self) -> Indexes:
        """The indexes of those with the fewest invalid cases, best first. Only they breed."""
        return self._ranking.fewest_invalid

    @functools.cached_property
    def invalid(self) -> NDArray[np.float64]:
        """Each program's number of invalid cases, which is infinite if it has no score at all."""
        if self._totals is None:
            return np.array([key[0] for key in self._keys], np.float64)
        return np.where(np.isnan(self._totals[:, 0]), math.inf, self._totals[:, 1])

    @property
    def halted(self) -> NDArray[np.float64]:
        """Each program's number of halted cases."""
        if self._totals is None:
            return np.array([score.halted for score in self.scores], np.float64)
        return self._totals[:, 2]

    @functools.cached_property
    def values(self) -> NDArray[np.float64]:
        """Each score's value, or the first part of it; 0 if it has none."""
        if self._totals is None:
            return np.array([key[1] for key in self._keys], np.float64)
        values = self._totals[:, 0]
        return np.where(np.isnan(values), 0, -values if maximizes_first(self.maximize) else values)

    @functools.cached_property
    def case_table(self) -> tuple[ScoreArrays, Indexes] | None:
        """For stgp's own use: scores with cases, and the rows of the `eligible` programs in them.

        It is `None` unless they all have the same number of cases.
        """
        if type(self.scores) is ScoreArrays:
            return None if self.scores.cases is None else (self.scores, self.eligible)
        rows = [self.scores[index].cases for index in self.eligible.tolist()]
        if len({None if row is None else len(row) for row in rows}) != 1 or rows[0] is None:
            return None
        table = ScoreArrays(np.zeros((len(rows), 3)), np.array(rows, np.float64))
        return table, np.arange(len(rows))

    def require_cases_like_values(self) -> None:
        """For stgp's own use: refuse a maximised fitness whose `cases` fall as its value rises.

        Lexicase selection would choose the worst programs. The test is Spearman's correlation.
        """
        valid = [score for score in self.scores if not score.invalid and score.cases is not None]
        with np.errstate(all="ignore"):
            points = {(s.values[0], float(s.cases.sum())) for s in valid if s.cases is not None}
        if len(points) < 3:
            return
        ranks = [np.unique(column, return_inverse=True)[1] for column in zip(*points, strict=True)]
        if not all(column.any() for column in ranks):
            return
        correlation = statistics.correlation(ranks[0].tolist(), ranks[1].tolist())
        if correlation < -max(_MIN_CORRELATION, _MIN_STANDARD_ERRORS / math.sqrt(len(points))):
            raise StgpError(
                "The problem maximises, so higher `cases` are better too, but they fall as the "
                "score's value rises. If they are errors, negate them, as in "
                "`cases=[-error for error in errors]`."
            )

    @functools.cached_property
    def objectives(self) -> NDArray[np.float64]:
        """A row of objectives for each of the `eligible` programs.

        It holds the score's objectives, or else the items of its tuple, or else its value and size.
        """
        pool = self.eligible
        scores = [] if type(self.scores) is ScoreArrays else take_scores(self.scores, pool)
        own = [
            s.objectives or (s.values if isinstance(s.number_or_tuple, tuple) else None)
            for s in scores
        ]
        if not any(own):
            return np.column_stack([self.values[pool], self.sizes[pool]])
        if None in own or len(set(map(len, filter(None, own)))) > 1:
            raise StgpError("Scores must all have the same number of objectives.")
        points = np.array(own, np.float64)
        points *= as_costs([1.0] * points.shape[1], self.maximize)
        return points
