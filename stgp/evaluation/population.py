"""Scored programs, in the forms that selection needs."""

from __future__ import annotations

import functools
import itertools
import math
import statistics
from collections.abc import Iterable, Sequence

import attrs
import numpy as np
from numpy.typing import NDArray

from stgp.errors import StgpError
from stgp.evaluation.score import Directions, Key, Score, as_costs, maximizes_first, rank_key
from stgp.trees.expr import Expr

_LEAST_CORRELATION = 0.3
_LEAST_DEVIATIONS = 2.4
"""A rank correlation is believed if it is that strong, and that many standard errors from zero."""


@attrs.frozen(eq=False, repr=False)
class Population:
    """Programs and their scores. In each array here, lower is better whatever the direction."""

    exprs: Sequence[Expr[object]]
    scores: Sequence[Score]
    maximize: Directions = False

    def __len__(self) -> int:
        return len(self.exprs)

    def __repr__(self) -> str:
        return f"<Population of {len(self)}>"

    def take(self, indexes: Iterable[int]) -> Population:
        chosen = list(indexes)
        return Population(
            [self.exprs[i] for i in chosen], [self.scores[i] for i in chosen], self.maximize
        )

    def sample(self, count: int, offset: int = 0) -> Population:
        """At most `count` programs that have a value, evenly spaced and counted from `offset`."""
        pool = np.flatnonzero(np.isfinite(self.invalid))
        return self.take(np.roll(pool, -offset)[:: len(pool) // (count + 1) + 1][:count].tolist())

    def __add__(self, other: Population) -> Population:
        return Population([*self.exprs, *other.exprs], [*self.scores, *other.scores], self.maximize)

    @functools.cached_property
    def sizes(self) -> list[int]:
        return [len(expr.nodes) for expr in self.exprs]

    @functools.cached_property
    def keys(self) -> list[Key]:
        return list(map(rank_key, self.scores, self.sizes, itertools.repeat(self.maximize)))

    @functools.cached_property
    def _table(self) -> NDArray[np.float64] | None:
        """The keys as rows, in the usual case that each value is one float."""
        values = [score.value for score in self.scores]
        if set(map(type, values)) != {float}:
            return None
        columns = [
            [score.invalid for score in self.scores],
            values,
            [s.halted for s in self.scores],
            self.sizes,
        ]
        table = np.array(columns, np.float64).T
        table[:, 1] *= -1 if maximizes_first(self.maximize) else 1
        table[np.isnan(table[:, 1]), :3] = math.inf, 0, 0
        return table

    @functools.cached_property
    def order(self) -> NDArray[np.intp]:
        """The indexes from the best program to the worst. Of equals, the earlier comes first."""
        if self._table is not None:
            return np.lexsort(self._table.T[::-1])
        return np.array(sorted(range(len(self)), key=self.keys.__getitem__), np.intp)

    @functools.cached_property
    def ranks(self) -> NDArray[np.intp]:
        """Each program's place, from 0. Equals in score and size share one."""
        if self._table is not None:
            rows = self._table[self.order]
            steps = (rows[1:] != rows[:-1]).any(axis=1)
        else:
            keys = [self.keys[index] for index in self.order.tolist()]
            steps = list(map(tuple.__ne__, keys, keys[1:]))
        ranks = np.zeros(len(self), np.intp)
        ranks[self.order[1:]] = np.cumsum(steps)
        return ranks

    def _column(self, index: int) -> NDArray[np.float64]:
        if self._table is not None:
            return self._table[:, index]
        return np.array([key[index] for key in self.keys], np.float64)

    @functools.cached_property
    def invalid(self) -> NDArray[np.float64]:
        """How many invalid cases each has; infinitely many if it has no score at all."""
        return self._column(0)

    @functools.cached_property
    def soundest(self) -> NDArray[np.intp]:
        """The indexes of those with the fewest invalid cases, best first."""
        return self.order[: np.count_nonzero(self.invalid == self.invalid.min(initial=math.inf))]

    @functools.cached_property
    def values(self) -> NDArray[np.float64]:
        """Each score's value, or the first part of it."""
        return self._column(1)

    def case_errors(self, indexes: Iterable[int]) -> NDArray[np.float64]:
        """A row for each of some programs and a column for each case; infinite where invalid."""
        rows = [self.scores[index].cases for index in indexes]
        if len({None if row is None else len(row) for row in rows}) != 1 or rows[0] is None:
            raise StgpError(
                "Lexicase selection needs an error for each case: have the fitness give "
                "`Score(value, cases=...)`, with as many cases for each program."
            )
        errors = np.array(rows, np.float64)
        if maximizes_first(self.maximize):
            errors = -errors
        errors[~np.isfinite(errors)] = math.inf
        return errors

    def require_cases_like_values(self) -> None:
        """Refuse a maximised fitness whose `cases` are errors: lexicase would raise them."""
        valid = [score for score in self.scores if not score.invalid and score.cases is not None]
        with np.errstate(all="ignore"):
            points = {(s.values[0], float(s.cases.sum())) for s in valid if s.cases is not None}
        if len(points) < 3:
            return
        ranks = [np.unique(column, return_inverse=True)[1] for column in zip(*points, strict=True)]
        if not all(column.any() for column in ranks):
            return
        correlation = statistics.correlation(ranks[0].tolist(), ranks[1].tolist())
        if correlation < -max(_LEAST_CORRELATION, _LEAST_DEVIATIONS / math.sqrt(len(points))):
            raise StgpError(
                "The problem maximises, so higher `cases` are better too, but they fall as the "
                "score's value rises. If they are errors, negate them, as in "
                "`cases=[-error for error in errors]`."
            )

    @functools.cached_property
    def objectives(self) -> NDArray[np.float64]:
        """A row for each of the `soundest`.

        It holds the score's objectives, or else the items of its tuple, or else its value and size.
        """
        pool = self.soundest.tolist()
        scores = [self.scores[index] for index in pool]
        own = [s.objectives or (s.value if isinstance(s.value, tuple) else None) for s in scores]
        if None not in own and len(set(map(len, filter(None, own)))) == 1:
            points = np.array(own, np.float64)
            points *= as_costs([1.0] * points.shape[1], self.maximize)
            return points
        if any(own):
            raise StgpError("Scores must all have the same number of objectives.")
        return np.delete(
            np.array([self.keys[index] for index in pool], np.float64), [0, -2], axis=1
        )
