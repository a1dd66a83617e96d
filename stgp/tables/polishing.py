"""The last work on a whole formula: fitting its constants closely, and making them simple."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction

import attrs

from stgp.constants import ROUNDING, Dataset
from stgp.tables.algebra import tidied
from stgp.tables.intervals import Interval, bounds
from stgp.tables.language import Floats, Nodes, Tree, number, tree_of
from stgp.trees.nodes import Constant

_STEPS, _STEPS_AFTER_SNAPPING = 30, 16
_PRICE = 2.0
"""How many rows' worth of error one less free constant may cost, as in Akaike's criterion."""
_UNITS = (1.0, math.pi, 1 / math.pi, math.pi**2, math.pi**-2, (2 * math.pi) ** -0.5)


def _values(nodes: Nodes) -> dict[int, float]:
    found = ((at, node.value) for at, node in enumerate(nodes) if isinstance(node, Constant))
    return {at: value for at, value in found if isinstance(value, float)}


def _with(nodes: Nodes, values: Mapping[int, float]) -> Nodes:
    changed = list(nodes)
    for at, value in values.items():
        changed[at] = number(value)
    return tuple(changed)


def to_digits(nodes: Nodes, digits: int) -> Nodes:
    return _with(nodes, {at: float(f"{value:.{digits}g}") for at, value in _values(nodes).items()})


@attrs.frozen
class Polisher:
    """Errors are sums of squares, with the target scaled to a mean square of 1."""

    dataset: Dataset
    target: Floats
    ranges: Mapping[str, Interval]

    def outputs(self, trees: Sequence[Nodes]) -> Floats:
        return self.dataset.outputs(list(map(tree_of, trees)))

    def error(self, nodes: Nodes) -> float:
        return self.dataset.error(tree_of(nodes), self.target)

    def is_defined(self, nodes: Nodes) -> bool:
        """A formula that is exact on the data needs no proof that it has no pole."""
        return bounds(nodes, self.ranges) is not None or self.error(nodes) <= ROUNDING

    def fitted(self, nodes: Nodes, free: Sequence[int] | None = None, steps: int = _STEPS) -> Nodes:
        """With the constants at some positions fitted. No step may bring in a pole."""
        accepts = self._has_no_pole if self._has_no_pole(expr := tree_of(nodes)) else None
        return self.dataset.fit(
            expr, self.target, positions=free, steps=steps, accepts=accepts
        ).nodes

    def _has_no_pole(self, expr: Tree) -> bool:
        return bounds(expr.nodes, self.ranges) is not None

    def snapped(self, nodes: Nodes) -> Nodes:
        """Each constant in turn takes a simple value, if the others can make up for it."""
        for _ in range(2):
            nodes = self._tidied(self._snapped(self._tidied(nodes)))
        return self.rounded(nodes)

    def _tidied(self, nodes: Nodes) -> Nodes:
        tidy = tidied(nodes)
        is_fine = len(tidy) <= len(nodes) and self._is_as_good(tidy, self.error(nodes), 0.01)
        return tidy if is_fine else nodes

    def _snapped(self, nodes: Nodes) -> Nodes:
        free, start = list(_values(nodes)), self.error(nodes)
        for at in list(free):
            error, own = self.error(nodes), free.index(at)
            alone, adjusted = self.dataset.curvatures(tree_of(nodes), self.target, free)
            value, others = _values(nodes)[at], [other for other in free if other != at]
            is_redundant = adjusted[own] <= 1e-10 * alone[own]
            for simple in _simple_values(value, error < 1e-12, is_redundant):
                if is_redundant or adjusted[own] * (simple - value) ** 2 <= 4 * max(
                    error * _PRICE / len(self.target), ROUNDING
                ):
                    tried = self.fitted(_with(nodes, {at: simple}), others, _STEPS_AFTER_SNAPPING)
                    if self._is_as_good(tried, error, _PRICE) and self._is_as_good(
                        tried, start, 3 * _PRICE
                    ):
                        nodes, free = tried, others
                        break
        return nodes

    def rounded(self, nodes: Nodes) -> Nodes:
        """With as few digits in the constants as costs next to nothing."""
        error = self.error(nodes)
        options = (to_digits(nodes, digits) for digits in range(3, 16 if error > ROUNDING else 8))
        return next((short for short in options if self._is_as_good(short, error, 0.1)), nodes)

    def _is_as_good(self, nodes: Nodes, error: float, price: float) -> bool:
        return self.error(nodes) <= error * (1 + price / len(self.target)) and self.is_defined(
            nodes
        )


def _simple_values(value: float, is_exact: bool, is_redundant: bool) -> Iterator[float]:
    """Simplest first. A constant that the others make up for entirely may as well be 1."""
    if is_redundant:
        yield math.copysign(1.0, value)
    if abs(value) < 1e6:
        yield from dict.fromkeys([0.0, float(round(value)), round(2 * value) / 2])
    for unit in _UNITS if is_exact and 1e-4 < abs(value) < 1e6 else ():
        near = float(Fraction(value / unit).limit_denominator(64)) * unit
        if math.isclose(near, value, rel_tol=1e-5):
            yield near
