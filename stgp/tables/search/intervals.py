"""Interval arithmetic, which shows that a formula has no pole in the ranges of its inputs."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from stgp.tables import language
from stgp.tables.language import NodeTuple
from stgp.trees.nodes import Call, Constant, Node
from stgp.types.terms import BOOL

Bounds: TypeAlias = tuple[float, float]

_MARGIN = 0.1
"""How far beyond each end of a column a formula must be defined, as a share of its range."""
_MAX_ANGLE = 1e4
"""A sine of a larger angle oscillates too fast to mean anything, and counts as undefined."""
_MAX_MAGNITUDE = 1e300


def ranges_of(columns: Mapping[str, NDArray[Any]]) -> dict[str, Bounds]:
    """Each column's range, widened by a margin that goes at most half of the way to zero."""
    ranges = {}
    for name, column in columns.items():
        low, high = float(column.min()), float(column.max())
        margin = _MARGIN * (high - low) * (column.dtype.kind == "f")
        ranges[name] = (
            max(low - margin, 0.5 * low) if low >= 0 else low - margin,
            min(high + margin, 0.5 * high) if high <= 0 else high + margin,
        )
    return ranges


def bounds(nodes: NodeTuple, ranges: Mapping[str, Bounds], clips: bool = False) -> Bounds | None:
    """An interval that holds a tree's values; `None` if it may have a pole or leave a domain.

    With `clips`, the arguments of roots and inverse sines are taken to be within their domains.
    """
    stack: list[Bounds] = []
    try:
        for node in reversed(nodes):
            if not node.params:
                value: Any = node.value if isinstance(node, Constant) else None
                stack.append(ranges[node.name] if value is None else (value, value))
                continue
            args = [stack.pop() for _ in node.params]
            if clips and node in _DOMAINS:
                least, most = _DOMAINS[node]
                args[0] = max(args[0][0], least), min(args[0][1], most)
            low, high = _RULES[node](*args) if node in _RULES else _sampled(node, args)
            if not -_MAX_MAGNITUDE < low <= high < _MAX_MAGNITUDE:
                return None
            stack.append((low, high))
    except (ArithmeticError, ValueError):
        return None
    return stack[0]


def _times(a: Bounds, b: Bounds) -> Bounds:
    corners = a[0] * b[0], a[0] * b[1], a[1] * b[0], a[1] * b[1]
    return min(corners), max(corners)


def _divided(a: Bounds, b: Bounds) -> Bounds:
    if b[0] <= 0 <= b[1]:
        raise ZeroDivisionError
    return _times(a, (1 / b[1], 1 / b[0]))


def _power(base: Bounds, exponent: Bounds) -> Bounds:
    if base[0] < 0 and exponent[0] != exponent[1]:
        raise ValueError
    bases = (*base, 0.0) if base[0] < 0 < base[1] else base
    corners = [math.pow(a, b) for a in bases for b in exponent]
    return min(corners), max(corners)


def _magnitude(a: Bounds) -> Bounds:
    return max(a[0], -a[1], 0.0), max(-a[0], a[1])


def _square(a: Bounds) -> Bounds:
    low, high = _magnitude(a)
    return low * low, high * high


def _sine(low: float, high: float) -> Bounds:
    if max(-low, high) > _MAX_ANGLE:
        raise OverflowError

    def passes(angle: float) -> bool:
        return (high - angle) // math.tau > (low - angle) // math.tau

    ends = math.sin(low), math.sin(high)
    return -1.0 if passes(-math.pi / 2) else min(ends), 1.0 if passes(math.pi / 2) else max(ends)


def _increasing(function: Callable[[float], float]) -> Callable[[Bounds], Bounds]:
    return lambda a: (function(a[0]), function(a[1]))


_RULES: dict[Node, Callable[..., Bounds]] = {
    language.ADD: lambda a, b: (a[0] + b[0], a[1] + b[1]),
    language.SUB: lambda a, b: (a[0] - b[1], a[1] - b[0]),
    language.MUL: _times,
    language.DIV: _divided,
    language.SQUARE: _square,
    language.WHEN: lambda flag, a: (min(a[0], 0.0), max(a[1], 0.0)),
    language.IF: lambda flag, a, b: (min(a[0], b[0]), max(a[1], b[1])),
    language.SQRT: _increasing(math.sqrt),
    language.LOG: _increasing(math.log),
    language.EXP: _increasing(math.exp),
    language.TANH: _increasing(math.tanh),
    language.SIN: lambda a: _sine(*a),
    language.COS: lambda a: _sine(a[0] + math.pi / 2, a[1] + math.pi / 2),
    language.POW: _power,
    language.ABS: _magnitude,
    language.ASIN: _increasing(math.asin),
    language.ACOS: lambda a: (math.acos(a[1]), math.acos(a[0])),
    language.ATAN: _increasing(math.atan),
}
_DOMAINS: dict[Node, Bounds] = {
    language.SQRT: (0.0, math.inf),
    language.ASIN: (-1.0, 1.0),
    language.ACOS: (-1.0, 1.0),
}


def _sampled(node: Node, args: Sequence[Bounds]) -> Bounds:
    """Estimate the bounds of a user's primitive, by calling it on a grid over its arguments."""
    assert isinstance(node, Call)
    columns: list[Sequence[object]] = []
    params = node.primitive.signature.params
    for param, type_, (low, high) in zip(params, node.params, args, strict=True):
        points: Sequence[object] = (False, True)
        if type_ != BOOL:
            spaced = np.linspace(low, high, 9 if len(args) == 1 else 3).tolist()
            points = [*spaced, 0.0] if low < 0 < high else spaced
        columns.append([lambda p=p: p for p in points] if param.lazy else points)
    try:
        values: list[Any] = [node.primitive.function(*row) for row in itertools.product(*columns)]
    except node.primitive.raises:
        raise ArithmeticError from None
    return float(min(values)), float(max(values))
