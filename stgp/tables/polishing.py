"""The last work on a whole formula: fitting its constants closely, and making them simple."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction

import attrs
import numpy as np

from stgp.grammar.grammar import Grammar
from stgp.interpreters.columns.evaluator import LEAST_SCALE, STEP, ColumnEvaluator, Outputs
from stgp.tables.algebra import tidied
from stgp.tables.intervals import Interval, bounds
from stgp.tables.language import Nodes, as_forest, number
from stgp.tables.solver import Floats, scale_of
from stgp.trees.nodes import Constant

ROUNDING = 1e-27
"""The error, as a share of the target's mean square, that float64 alone can make."""

_STEPS = 12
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

    evaluator: ColumnEvaluator
    grammar: Grammar
    target: Floats
    ranges: Mapping[str, Interval]
    _scale: float = attrs.field(init=False)

    @_scale.default
    def _size(self) -> float:
        return scale_of(self.target)

    def outputs(self, trees: Sequence[Nodes]) -> Outputs:
        return self.evaluator.outputs(as_forest(self.grammar, trees))

    def residuals(self, trees: Sequence[Nodes]) -> Floats:
        values, troubled = self.outputs(trees)
        with np.errstate(all="ignore"):
            return np.where(troubled[:, None], np.inf, (values - self.target) / self._scale)

    def error(self, nodes: Nodes) -> float:
        with np.errstate(all="ignore"):
            error = float((self.residuals([nodes]) ** 2).sum())
        return max(error, ROUNDING) if math.isfinite(error) else math.inf

    def is_sound(self, nodes: Nodes) -> bool:
        """A formula that is exact on the data needs no proof that it has no pole."""
        return bounds(nodes, self.ranges) is not None or self.error(nodes) <= ROUNDING

    def _slopes(self, nodes: Nodes, free: Sequence[int]) -> tuple[Floats, Floats]:
        values = _values(nodes)
        steps = np.array([STEP * max(abs(values[at]), LEAST_SCALE) for at in free])
        nudged = [
            _with(nodes, {at: values[at] + step})
            for at, step in zip(free, steps.tolist(), strict=True)
        ]
        rows = self.residuals([nodes, *nudged])
        with np.errstate(all="ignore"):
            return rows[0], np.nan_to_num((rows[1:] - rows[0]) / steps[:, None], posinf=0, neginf=0)

    def fitted(self, nodes: Nodes, free: Sequence[int] | None = None, steps: int = _STEPS) -> Nodes:
        """Levenberg-Marquardt, on the constants at some positions. No step may bring in a pole."""
        free = list(_values(nodes)) if free is None else free
        error, damping, guards = self.error(nodes), 1e-12, bounds(nodes, self.ranges) is not None
        for _ in range(steps if free and ROUNDING < error < math.inf else 0):
            residual, slopes = self._slopes(nodes, free)
            sizes = np.linalg.norm(slopes, axis=1) + 1e-150
            unit = slopes / sizes[:, None]
            gram, pull, values, before = unit @ unit.T, unit @ residual, _values(nodes), error
            while damping < 1e3 and error == before:
                step = np.linalg.solve(gram + damping * np.eye(len(free)), pull) / sizes
                moved = _with(
                    nodes, {at: values[at] - by for at, by in zip(free, step.tolist(), strict=True)}
                )
                if (found := self.error(moved)) < error and not (
                    guards and bounds(moved, self.ranges) is None
                ):
                    nodes, error, damping = moved, found, max(damping / 100, 1e-14)
                else:
                    damping *= 100
            if error <= ROUNDING or error > before * (1 - 0.01 / len(self.target)):
                break
        return nodes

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
            error, slopes = self.error(nodes), self._slopes(nodes, free)[1]
            sizes = np.linalg.norm(slopes, axis=1) + 1e-150
            unit, own = slopes / sizes[:, None], free.index(at)
            # How fast the error grows as this constant moves, once the others have adjusted.
            stiffness = sizes[own] ** 2 / abs(
                np.linalg.inv(unit @ unit.T + 1e-13 * np.eye(len(free)))[own, own]
            )
            value, others = _values(nodes)[at], [other for other in free if other != at]
            is_loose = stiffness < 1e-10 * sizes[own] ** 2
            for simple in _simple_values(value, error < 1e-12, is_loose):
                if is_loose or stiffness * (simple - value) ** 2 <= 4 * max(
                    error * _PRICE / len(self.target), ROUNDING
                ):
                    tried = self.fitted(_with(nodes, {at: simple}), others, 8)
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
        return self.error(nodes) <= error * (1 + price / len(self.target)) and self.is_sound(nodes)


def _simple_values(value: float, is_exact: bool, is_loose: bool) -> Iterator[float]:
    """Simplest first. A constant that the others make up for entirely may as well be 1."""
    if is_loose:
        yield math.copysign(1.0, value)
    if abs(value) < 1e6:
        yield from dict.fromkeys([0.0, float(round(value)), round(2 * value) / 2])
    for unit in _UNITS if is_exact and 1e-4 < abs(value) < 1e6 else ():
        near = float(Fraction(value / unit).limit_denominator(64)) * unit
        if math.isclose(near, value, rel_tol=1e-5):
            yield near
