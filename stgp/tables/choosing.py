"""From the programs of a search to whole formulas, and the choice of one.

The choice is by description length: what the residuals cost to write down, plus what the formula
does. It needs no rows of its own, so all of them can be fitted.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence

import attrs
import numpy as np

from stgp.tables import algebra
from stgp.tables.intervals import Interval, bounds
from stgp.tables.language import EXP, MUL, WHEN, Floats, Nodes, Terms, number
from stgp.tables.polishing import to_digits
from stgp.trees.nodes import Constant

_PARAMETER = 2.0
_NODE = 2.0
_RIDGE = 0.1


@attrs.frozen
class Link:
    """What is searched for is the target to a `power`, or its logarithm if that is 0.

    Laws that are hard to find as sums often turn into sums of products this way. Errors then
    count relative to the target, which makes a product of many columns easy to climb to.
    """

    power: int = 1
    is_relative: bool = False

    def target(self, values: Floats) -> tuple[Floats, Floats | None]:
        """The values to fit, and the weight of each row."""
        if self.power == 0:
            return np.log(abs(values)), None
        fitted = values if self.power == 1 else abs(values) ** float(self.power)
        weights = 1 / (abs(fitted) + 0.1 * np.median(abs(fitted)) + 1e-300)
        return fitted, weights if self.is_relative else None

    def formula(
        self, terms: Sequence[algebra.Term], sign: float, ranges: Mapping[str, Interval]
    ) -> Nodes:
        def is_positive(part: Nodes) -> bool:
            return (bounds(part, ranges) or (0, 0))[0] > 0

        if self.power == 1 and not self.is_relative:
            return algebra.total(terms)
        nodes = (
            algebra.raised(terms, 1 / self.power, is_positive)
            if self.power
            else (EXP, *algebra.total(terms))
        )
        return nodes if sign > 0 or self.power == 1 else (MUL, number(-1), *nodes)


@attrs.frozen
class Formula:
    """`deviance` is twice the negative log-likelihood, but for a constant."""

    nodes: Nodes
    deviance: float
    penalty: float

    @property
    def length(self) -> float:
        return self.deviance + self.penalty


def _constants_in(term: Nodes) -> int:
    return list(map(type, term)).count(Constant)


def penalty_of(terms: Terms, rows: int) -> float:
    """A column on its own was never searched for, so it costs only its multiple."""
    return sum(
        _PARAMETER
        if len(term) == 1 or (term[0] is WHEN and len(term) == 3 and _constants_in(term))
        else _PARAMETER + _NODE * len(term) + (1 + _constants_in(term)) * math.log(rows) / 2
        for term in terms
    )


def weighted(terms: Terms, coefficients: Sequence[float], intercept: float) -> list[algebra.Term]:
    products = zip(coefficients, map(algebra.product_of, terms), strict=True)
    return [*((multiple * own, powers) for multiple, (own, powers) in products), (intercept, {})]


def logistic(terms: Terms, values: Callable[[Terms], Floats], labels: Floats) -> Formula:
    """The log-odds of a class, as a sum of some terms. A slight ridge keeps it finite."""
    columns = values(terms).T
    middle, spread = columns.mean(axis=0), columns.std(axis=0) + 1e-300
    design = np.column_stack([(columns - middle) / spread, np.ones(len(labels))])
    ridge, fitted = _RIDGE * np.eye(len(terms) + 1), np.zeros(len(terms) + 1)

    def deviance(at: Floats) -> float:
        odds = design @ at
        return float(2 * (np.logaddexp(0, odds) - labels * odds).sum() + at @ ridge @ at)

    for _ in range(30):
        chance = (1 + np.tanh(design @ fitted / 2)) / 2
        curvature = (design.T * (chance * (1 - chance))) @ design + ridge
        step = np.linalg.solve(curvature, design.T @ (labels - chance) - ridge @ fitted)
        before = deviance(fitted)
        fitted = min((fitted + step / 4**n for n in range(3)), key=deviance)
        if before - deviance(fitted) < 1e-6:
            break
    multiples = fitted[:-1] / spread
    intercept = float(fitted[-1] - multiples @ middle)
    nodes = algebra.total(weighted(terms, multiples.tolist(), intercept))
    odds = values((nodes,))[0]
    short = (to_digits(nodes, digits) for digits in range(4, 16))
    nodes = next((one for one in short if abs(values((one,))[0] - odds).max() < 0.02), nodes)
    return Formula(nodes, deviance(fitted), penalty_of(terms, len(labels)))
