"""Finishing a whole formula: fitting its constants closely, and snapping them to simple values.

A simple value is an integer, a small fraction, or such a fraction of a power of π. Any other
constant is free, and counts as fitted.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterator, Sequence

import attrs
import numpy as np

from stgp.aliases import Floats
from stgp.constants import Dataset
from stgp.tables.language import NodeTuple, constants_in, tree_of, with_constants
from stgp.tables.search.algebra import Algebra
from stgp.tables.search.constraints import Constraints
from stgp.tables.search.intervals import bounds
from stgp.tables.search.losses import LogLoss, Loss, Squared
from stgp.trees.expr import Tree

_REWEIGHTINGS = 12
_MULTIPLIER_COSTS = {
    1.0: 0.0,
    math.pi: 3.0,
    1 / math.pi: 3.0,
    math.pi**2: 6.0,
    math.pi**-2: 6.0,
    math.tau**-0.5: 6.0,
    math.tau**0.5: 6.0,
}
"""What a simple fraction may be multiplied by, and the description length of that in nats."""
_MAX_DENOMINATOR = 64
_MAX_FAILED_SNAPS = 6
_CACHED_PREDICTIONS = 16


@functools.cache
def _simple_values() -> tuple[Floats, Floats]:
    """The positive simple values in order, and the description length of each in nats."""
    numbers = range(1, _MAX_DENOMINATOR + 1)
    fractions = [(p, q) for p in numbers for q in numbers if math.gcd(p, q) == 1]
    rows = sorted(
        (p / q * multiplier, 1 + 1.5 * math.log(p * q) + cost)
        for p, q in fractions
        for multiplier, cost in _MULTIPLIER_COSTS.items()
    )
    values, costs = np.array(rows).T
    return np.array(values), np.array(costs)


def _as_simple(value: float) -> float | None:
    """The simple value that a number equals but for rounding, if there is one."""
    if abs(value) < 1e6 and math.isclose(value, round(value), rel_tol=1e-14):
        return float(round(value))
    values, _ = _simple_values()
    near = float(values.take(values.searchsorted(abs(value) * (1 - 1e-14)), mode="clip"))
    return math.copysign(near, value) if math.isclose(near, abs(value), rel_tol=1e-14) else None


def _with_exact_constants(nodes: NodeTuple) -> NodeTuple:
    """A formula in which each constant that is simple but for rounding is exactly so."""
    values = constants_in(nodes).items()
    return with_constants(nodes, {at: _as_simple(value) or value for at, value in values})


def constant_penalty(value: float, rows: float) -> float:
    """What a constant adds to a description, in units of deviance. A simple one may add less."""
    values, costs = _simple_values()
    if _as_simple(value) is None or abs(value) > _MAX_DENOMINATOR:
        return math.log(rows)
    return min(float(costs[abs(values - abs(value)).argmin()]) - 1, math.log(rows))


def free_positions(nodes: NodeTuple) -> list[int]:
    """The positions of the constants that are not simple, and so count as fitted."""
    return [at for at, value in constants_in(nodes).items() if _as_simple(value) is None]


def _simple_near(value: float, deviation: float) -> Iterator[float]:
    """Simple values that a constant with some standard deviation may be, simplest first.

    Apart from integers and halves, a value must take fewer nats than the digits that it replaces.
    """
    if abs(value) < 1e6:
        yield from (0.0, math.copysign(1.0, value), float(round(value)), round(2 * value) / 2)
    values, costs = _simple_values()
    near = slice(*np.searchsorted(values, [abs(value) - 3 * deviation, abs(value) + 3 * deviation]))
    totals = costs[near] + ((values[near] - abs(value)) / deviation) ** 2 / 2
    if len(totals) and totals.min() < math.log(abs(value) / deviation + 1e-300):
        yield math.copysign(values[near][totals.argmin()], value)


@attrs.frozen
class Polisher:
    """Fits, simplifies and checks whole formulas under one loss.

    Attributes:
        dataset: The rows that are searched on.
        box: Random points in and around the columns' ranges, on which a formula must be defined.
    """

    dataset: Dataset
    box: Dataset
    loss: Loss
    algebra: Algebra
    constraints: Constraints

    @functools.cached_property
    def predictions(self) -> Callable[[NodeTuple], Floats]:
        """Gives a formula's value on each row. Each step asks several times, so it has a cache."""
        return functools.lru_cache(_CACHED_PREDICTIONS)(self._predictions)

    def _predictions(self, nodes: NodeTuple) -> Floats:
        values: Floats = self.dataset.outputs([tree_of(nodes)])[0]
        return values

    def error(self, nodes: NodeTuple) -> float:
        return self.loss.error(self.predictions(nodes))

    def is_valid(self, nodes: NodeTuple) -> bool:
        """Whether the user allows a formula, and it is defined in and around the data's ranges.

        A formula that is exact on the data needs no proof of that.
        """
        if not self.constraints.admits(nodes):
            return False
        if self.algebra.bounds(nodes) is not None:
            return True
        # Intervals are too wide where a column occurs twice, so sampling decides on the domains.
        has_no_pole = bounds(nodes, self.algebra.ranges, clips=True) is not None
        if has_no_pole and np.isfinite(self.box.outputs([tree_of(nodes)])).all():
            return True
        return self.error(nodes) <= self.loss.floor

    def fitted(self, nodes: NodeTuple, steps: int = 20) -> NodeTuple:
        """A formula with its free constants fitted. No step may introduce a pole.

        Log-odds are left as they are, since without a ridge they could grow without end.
        """
        if isinstance(self.loss, LogLoss) or not (free := free_positions(nodes)):
            return nodes
        accepts = self._has_no_pole if self.algebra.bounds(nodes) else None
        rounds, steps = (1, steps) if isinstance(self.loss, Squared) else (_REWEIGHTINGS, 2)
        predicted = self.predictions(nodes)
        if (error := self.loss.error(predicted)) == math.inf:
            return nodes
        for _ in range(rounds):
            _, factors = self.loss.linearized(predicted)
            tried = self.dataset.fit(
                tree_of(nodes),
                self.loss.target,
                weights=factors,
                positions=free,
                steps=steps,
                accepts=accepts,
            ).nodes
            before, error = error, self.loss.error(predicted := self.predictions(tried))
            nodes = tried if error <= before else nodes
            if error > before * (1 - 0.01 / self.dataset.rows):
                break
        return nodes

    def _has_no_pole(self, expr: Tree) -> bool:
        return self.algebra.bounds(expr.nodes) is not None

    def jacobian(self, nodes: NodeTuple, positions: Sequence[int]) -> Floats:
        """The formula's derivative by the constant at each of some positions, a row for each."""
        if not positions:
            return np.zeros((0, self.dataset.rows))
        is_wanted = [at in positions for at in constants_in(nodes)]
        return self.dataset.derivatives([tree_of(nodes)])[is_wanted]

    def simplified(self, nodes: NodeTuple, algebra: Algebra | None = None) -> NodeTuple:
        """A formula's shortest form, unless rounding makes that worse or it is not valid."""
        short = (algebra or self.algebra).shortened(_with_exact_constants(nodes))
        short = (algebra or self.algebra).simplified(_with_exact_constants(short))
        is_better = len(short) <= len(nodes) and self._is_as_good(short, self.error(nodes), 0.01)
        return short if is_better else nodes

    def snapped(self, nodes: NodeTuple) -> NodeTuple:
        """Give one constant after another a simple value, if the others can make up for it.

        Each snap may raise the error by what the Bayesian information criterion charges for a
        free constant, and all together by twice that.
        """
        if isinstance(self.loss, LogLoss):
            return nodes
        allowance = max(math.log(self.dataset.rows), 2.0)
        ceiling = self.error(nodes) * (1 + 2 * allowance / self.dataset.rows)
        nodes, tries_left = self.simplified(nodes), _MAX_FAILED_SNAPS
        while tries_left:
            error = self.error(nodes)
            for at, simple in self._snaps(nodes, allowance)[:tries_left]:
                tried = self._with_snap(nodes, at, simple)
                if tried and self._is_as_good(tried, min(error, ceiling), allowance):
                    nodes = tried
                    break
                tries_left -= 1
            else:
                break
        return self.simplified(nodes)

    def _with_snap(self, nodes: NodeTuple, position: int, simple: float) -> NodeTuple | None:
        """A formula with one constant snapped and the rest refitted, if that saves a constant."""
        tried = with_constants(nodes, {position: simple})
        tried = self.algebra.simplified(_with_exact_constants(tried))
        has_fewer = len(free_positions(tried)) < len(free_positions(nodes))
        return self.fitted(tried, 10) if has_fewer and self.constraints.admits(tried) else None

    def _snaps(self, nodes: NodeTuple, allowance: float) -> list[tuple[int, float]]:
        """Positions and simple values that are within the constants' uncertainty, best first."""
        free, values = free_positions(nodes), constants_in(nodes)
        residuals, factors = self.loss.linearized_for_validation(self.predictions(nodes))
        jacobian = self.jacobian(nodes, free) * factors
        gram = jacobian @ jacobian.T
        if not free or not np.isfinite(gram).all():
            return []
        sizes = np.sqrt(gram.diagonal()) + 1e-150
        inverse = np.linalg.inv(gram / sizes / sizes[:, None] + 1e-13 * np.eye(len(free)))
        noise = math.sqrt(np.mean((residuals * factors) ** 2))
        noise = max(noise, 1e-11 * math.sqrt(np.mean((self.loss.target * factors) ** 2)))
        found = []
        for at, inflation, size in zip(free, abs(inverse.diagonal()), sizes, strict=True):
            value, deviation = values[at], noise * math.sqrt(inflation) / size + 1e-300
            if inflation > 1e11:  # The other constants make up for this one entirely.
                found.append((-1.0, at, math.copysign(1.0, value)))
            for simple in dict.fromkeys(_simple_near(value, deviation)):
                if (distance := abs(simple - value) / deviation) < math.sqrt(2 * allowance):
                    complexity = 0 if simple == 0 else 2 if abs(simple) == 1 else 4
                    found.append((distance + complexity, at, simple))
        return [(at, simple) for _, at, simple in sorted(found)]

    def finished(self, nodes: NodeTuple) -> NodeTuple:
        """A formula as it is printed: with powers as `pow`, and no more digits than matter."""
        nodes = self.simplified(nodes, Algebra(self.algebra.ranges, self.constraints.allows, True))
        error, values = self.error(nodes), constants_in(nodes)
        simple = {at: _as_simple(value) for at, value in values.items()}
        for digits in range(3, 16):
            short = {at: simple[at] or float(f"{v:.{digits}g}") for at, v in values.items()}
            if self._is_as_good(tried := with_constants(nodes, short), error, 0.1):
                return tried
        return nodes

    def _is_as_good(self, nodes: NodeTuple, error: float, allowance: float) -> bool:
        """Whether a formula is valid, and exceeds `error` by at most `allowance` rows' worth."""
        limit = error * (1 + allowance / self.dataset.rows)
        return self.error(nodes) <= limit and self.is_valid(nodes)
