"""The last work on a whole formula: fitting its constants closely, and making them simple."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator, Sequence

import attrs
import numpy as np

from stgp.constants import Dataset
from stgp.tables.language import Floats, Nodes, Tree, constants_in, tree_of, with_constants
from stgp.tables.search.algebra import Algebra
from stgp.tables.search.constraints import Constraints
from stgp.tables.search.intervals import bounds
from stgp.tables.search.losses import LogLoss, Loss, Squared

_REWEIGHTINGS = 12
_UNIT_COSTS = {
    1.0: 0.0,
    math.pi: 3.0,
    1 / math.pi: 3.0,
    math.pi**2: 6.0,
    math.pi**-2: 6.0,
    math.tau**-0.5: 6.0,
    math.tau**0.5: 6.0,
}
"""What a simple fraction may be a multiple of, and the nats that saying so takes."""
_MOST_DENOMINATOR = 64


@functools.cache
def _simple_values() -> tuple[Floats, Floats]:
    """The positive values that a constant may snap to, in order, and the nats that each takes."""
    numbers = range(1, _MOST_DENOMINATOR + 1)
    fractions = [(p, q) for p in numbers for q in numbers if math.gcd(p, q) == 1]
    rows = sorted(
        (p / q * unit, 1 + 1.5 * math.log(p * q) + cost)
        for p, q in fractions
        for unit, cost in _UNIT_COSTS.items()
    )
    values, costs = np.array(rows).T
    return np.array(values), np.array(costs)


def _as_simple(value: float) -> float | None:
    """The simple value that a number is, but for rounding."""
    if abs(value) < 1e6 and math.isclose(value, round(value), rel_tol=1e-14):
        return float(round(value))
    values, _ = _simple_values()
    near = float(values.take(values.searchsorted(abs(value) * (1 - 1e-14)), mode="clip"))
    return math.copysign(near, value) if math.isclose(near, abs(value), rel_tol=1e-14) else None


def _without_rounding(nodes: Nodes) -> Nodes:
    values = constants_in(nodes).items()
    return with_constants(nodes, {at: _as_simple(value) or value for at, value in values})


def price_of(value: float, rows: float) -> float:
    """What a constant adds to a description, in units of deviance. A simple one may be cheap."""
    values, costs = _simple_values()
    if _as_simple(value) is None or abs(value) > _MOST_DENOMINATOR:
        return math.log(rows)
    return min(float(costs[abs(values - abs(value)).argmin()]) - 1, math.log(rows))


def free_positions(nodes: Nodes) -> list[int]:
    """Those of the constants that are not simple, and so count as fitted."""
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
    """Works on formulas under one loss. `box` has random points in and around the data's ranges."""

    dataset: Dataset
    box: Dataset
    loss: Loss
    algebra: Algebra
    constraints: Constraints

    def predictions(self, nodes: Nodes) -> Floats:
        values: Floats = self.dataset.outputs([tree_of(nodes)])[0]
        return values

    def error(self, nodes: Nodes) -> float:
        return self.loss.error(self.predictions(nodes))

    def is_sound(self, nodes: Nodes) -> bool:
        """Whether the user allows a formula, and it is defined in and around the data's ranges.

        A formula that is exact on the data needs no proof of that.
        """
        if not self.constraints.admits(nodes):
            return False
        if self.algebra.bounds(nodes) is not None:
            return True
        # Intervals overstate what a column that comes twice can do, so a domain is also sampled.
        has_no_pole = bounds(nodes, self.algebra.ranges, clips=True) is not None
        if has_no_pole and np.isfinite(self.box.outputs([tree_of(nodes)])).all():
            return True
        return self.error(nodes) <= self.loss.floor

    def fitted(self, nodes: Nodes, steps: int = 20) -> Nodes:
        """With its free constants fitted. No step may bring in a pole.

        Log-odds are left as they are, since without a ridge they could grow without end.
        """
        if isinstance(self.loss, LogLoss) or not (free := free_positions(nodes)):
            return nodes
        accepts = self._has_no_pole if self.algebra.bounds(nodes) else None
        rounds, steps = (1, steps) if isinstance(self.loss, Squared) else (_REWEIGHTINGS, 2)
        predicted = self.predictions(nodes)
        for _ in range(rounds if (error := self.loss.error(predicted)) < math.inf else 0):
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

    def jacobian(self, nodes: Nodes, positions: Sequence[int]) -> Floats:
        """A row for the constant at each of some positions."""
        if not positions:
            return np.zeros((0, self.dataset.rows))
        is_wanted = [at in positions for at in constants_in(nodes)]
        return self.dataset.derivatives([tree_of(nodes)])[is_wanted]

    def tidied(self, nodes: Nodes, algebra: Algebra | None = None) -> Nodes:
        """In its shortest form, unless that is worse by rounding or is not sound."""
        tidy = (algebra or self.algebra).shortened(_without_rounding(nodes))
        tidy = (algebra or self.algebra).tidied(_without_rounding(tidy))
        is_fine = len(tidy) <= len(nodes) and self._is_as_good(tidy, self.error(nodes), 0.01)
        return tidy if is_fine else nodes

    def snapped(self, nodes: Nodes) -> Nodes:
        """One constant after another takes a simple value, if the others can make up for it.

        Each may cost what a free constant does in the Bayesian information criterion.
        """
        if isinstance(self.loss, LogLoss):
            return nodes
        start, price = self.error(nodes), max(math.log(self.dataset.rows), 2.0)
        nodes, refused = self.tidied(nodes), 0
        while refused < 6:
            error = self.error(nodes)
            for at, simple in self._snaps(nodes, error, price)[: 6 - refused]:
                tried = self.algebra.tidied(_without_rounding(with_constants(nodes, {at: simple})))
                if len(free_positions(tried)) < len(
                    free_positions(nodes)
                ) and self.constraints.admits(tried):
                    tried = self.fitted(tried, 10)
                    if self._is_as_good(
                        tried, min(error, start * (1 + 2 * price / self.dataset.rows)), price
                    ):
                        nodes = tried
                        break
                refused += 1
            else:
                break
        return self.tidied(nodes)

    def _snaps(self, nodes: Nodes, error: float, price: float) -> list[tuple[int, float]]:
        """Positions and simple values that are within the constants' uncertainty, best first."""
        free, values = free_positions(nodes), constants_in(nodes)
        residuals, factors = self.loss.left_out(self.predictions(nodes))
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
                if (distance := abs(simple - value) / deviation) < math.sqrt(2 * price):
                    found.append(
                        (distance + 2 * (simple != 0) + 2 * (abs(simple) not in (0, 1)), at, simple)
                    )
        return [(at, simple) for _, at, simple in sorted(found)]

    def finished(self, nodes: Nodes) -> Nodes:
        """As it is printed: with powers as `pow`, and as few digits as costs next to nothing."""
        nodes = self.tidied(nodes, Algebra(self.algebra.ranges, self.constraints.allows, True))
        error, values = self.error(nodes), constants_in(nodes)
        simple = {at: _as_simple(value) for at, value in values.items()}
        for digits in range(3, 16):
            short = {at: simple[at] or float(f"{v:.{digits}g}") for at, v in values.items()}
            if self._is_as_good(tried := with_constants(nodes, short), error, 0.1):
                return tried
        return nodes

    def _is_as_good(self, nodes: Nodes, error: float, price: float) -> bool:
        """Whether a formula is sound, and worse than an error by at most some rows' worth."""
        return self.error(nodes) <= error * (1 + price / self.dataset.rows) and self.is_sound(nodes)
