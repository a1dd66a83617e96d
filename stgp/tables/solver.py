"""Least squares for a whole population at once.

A program stands for a constant plus a multiple of each of its top-level terms, which generalises
linear scaling. The multiples come from the normal equations. For the constants inside terms, the
derivative of a term is one more regressor, which gives a Levenberg-Marquardt step.
"""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import attrs
import numpy as np
from numpy.typing import NDArray

from stgp.grammar.grammar import Grammar
from stgp.interpreters.columns.evaluator import ONE, TARGET, ColumnEvaluator
from stgp.tables.features import Columns
from stgp.tables.language import Nodes, as_forest, number
from stgp.trees.nodes import Constant, Node

Floats: TypeAlias = NDArray[np.float64]
Terms: TypeAlias = tuple[Nodes, ...]

EXACT = 1e-11
"""The least error that the normal equations can be trusted to tell from none."""
_RIDGE = 1e-13


class Solved(NamedTuple):
    """Errors are shares of the target's variance; infinite where a program is not defined.

    `losses` say how much the error would rise without each term. `hoped` is the error that the
    `steps` of the constants should bring.
    """

    error: float
    intercept: float = 0.0
    multiples: Sequence[float] = ()
    losses: Sequence[float] = ()
    hoped: float = math.inf
    steps: Sequence[float] = ()


@functools.lru_cache(maxsize=1 << 13)
def constants_in(term: Nodes) -> int:
    return list(map(type, term)).count(Constant)


def scale_of(values: Floats) -> float:
    """Their norm, worked out so that no square overflows; 1 if they are all 0."""
    largest = float(abs(values).max()) or 1.0
    return largest * float(np.linalg.norm(values / largest)) or 1.0


def stepped(terms: Terms, steps: Sequence[float], share: float) -> Terms:
    """The terms with their constants moved, in order, by a share of some steps."""
    moves = iter(steps)

    def moved(node: Any) -> Node:
        return number(node.value + share * next(moves))

    return tuple(
        [
            tuple([moved(n) if type(n) is Constant else n for n in t]) if constants_in(t) else t
            for t in terms
        ]
    )


@attrs.define
class Solver:
    """Fits a target, with a weight on the error in each row."""

    evaluator: ColumnEvaluator
    _grammar: Grammar
    _mean: float
    _scale: float
    _weight: float

    @staticmethod
    def of(
        evaluator: ColumnEvaluator,
        grammar: Grammar,
        columns: Columns,
        target: Floats,
        weights: Floats | None,
    ) -> Solver:
        """The evaluator is this solver's alone from now on."""
        weights = np.ones(len(target)) if weights is None else weights / weights.max()
        mean = float(np.average(target, weights=weights**2))
        centred = (target - mean) * weights
        scale = scale_of(centred)
        evaluator.load({**columns, ONE: weights, TARGET: centred / scale})
        return Solver(evaluator, grammar, mean, scale, float(weights @ weights))

    def solve(
        self, programs: Sequence[Terms], damping: Sequence[float] | None = None
    ) -> list[Solved]:
        """With a `damping` for each program, also work out a step for its constants."""
        counts = [[*map(constants_in, terms)] if damping else [] for terms in programs]
        widths = [
            2 + len(terms) + sum(count) for terms, count in zip(programs, counts, strict=True)
        ]
        solved = [Solved(math.inf)] * len(programs)
        order = sorted(range(len(programs)), key=widths.__getitem__)
        for first in range(0, len(order), 100):  # Those of a like width share their padding.
            batch = order[first : first + 100]
            trees = itertools.chain.from_iterable(programs[index] for index in batch)
            terms = np.array([len(programs[index]) for index in batch])
            sums, troubled = self.evaluator.products(
                as_forest(self._grammar, trees),
                np.concatenate([[0], terms.cumsum()]),
                damping is not None,
                widths[batch[-1]],
            )
            with np.errstate(all="ignore"):
                found = self._batch(
                    sums,
                    troubled,
                    terms,
                    np.array([damping[i] for i in batch]) if damping else None,
                )
            for index, one in zip(batch, found, strict=True):
                solved[index] = _trimmed(one, len(programs[index]), counts[index])
        return solved

    def _batch(
        self,
        sums: Floats,
        troubled: NDArray[np.bool_],
        terms: NDArray[np.int_],
        damping: Floats | None,
    ) -> list[Solved]:
        troubled = troubled | ~np.isfinite(sums).all(axis=(1, 2))
        sums[troubled] = 0
        totals, firsts = sums[:, 2:-1, 0], sums[:, -1, 2:]
        # Centre and scale the columns. One that does not vary, beyond rounding, is left out.
        gram = sums[:, 2:-1, 2:] - totals[:, :, None] * totals[:, None, :] / self._weight
        spread = np.einsum("pii->pi", gram)
        varies = spread > 1e6 * _RIDGE**2 * self._weight * firsts**2 + 1e-290
        scale = np.where(varies, 1 / np.sqrt(np.where(varies, spread, 1)), 0)
        gram = gram * scale[:, :, None] * scale[:, None, :]
        right, eye = sums[:, 2:-1, 1] * scale, np.eye(gram.shape[1])
        is_term = np.arange(gram.shape[1]) < terms[:, None]

        def fitted(gram: Floats, right: Floats, inverse: Floats) -> tuple[Floats, Floats]:
            """The error allows for what rounding can hide when large multiples cancel."""
            x = np.einsum("pij,pj->pi", inverse, right)
            x += np.einsum("pij,pj->pi", inverse, right - np.einsum("pij,pj->pi", gram, x))
            error = 1 - np.einsum("pi,pi->p", x, 2 * right - np.einsum("pij,pj->pi", gram, x))
            return x, abs(error) + 1e-2 * _RIDGE * (x**2).sum(axis=1)

        most = int(terms.max())
        linear = (gram * is_term[:, :, None] * is_term[:, None, :])[:, :most, :most]
        inverse = _inverse(linear + _RIDGE * eye[:most, :most])
        x, errors = fitted(linear, (right * is_term)[:, :most], inverse)
        errors[troubled | ~np.isfinite(errors)] = math.inf
        multiples = x * scale[:, :most] * self._scale
        intercepts = self._mean - (multiples * (firsts + totals / self._weight)[:, :most]).sum(
            axis=1
        )
        fields = [errors, intercepts, multiples, x**2 / np.einsum("pii->pi", inverse)]
        if damping is not None:
            ridge = np.where(is_term, _RIDGE, damping[:, None] + _RIDGE)
            y = np.linalg.solve(gram + ridge[:, :, None] * eye + 1e-12 * eye, right[:, :, None])[
                :, :, 0
            ]
            fields += [1 - (y * right).sum(axis=1), y * scale * self._scale]
        return list(map(Solved, *(field.tolist() for field in fields)))


def _inverse(matrices: Floats) -> NDArray[Any]:
    try:
        return np.linalg.inv(matrices)
    except np.linalg.LinAlgError:
        return np.linalg.pinv(matrices, hermitian=True)


def _trimmed(one: Solved, terms: int, counts: Sequence[int]) -> Solved:
    """Without the padding. A derivative's coefficient is its step times its term's multiple."""
    owners = [
        multiple
        for multiple, count in zip(one.multiples, counts, strict=False)
        for _ in range(count)
    ]
    steps = [
        raw / owner if owner else 0.0 for raw, owner in zip(one.steps[terms:], owners, strict=False)
    ]
    return Solved(
        one.error, one.intercept, one.multiples[:terms], one.losses[:terms], one.hoped, steps
    )
