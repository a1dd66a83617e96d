"""Whether a formula is defined everywhere in the box that the data spans."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from stgp.tables import language
from stgp.tables.language import Nodes
from stgp.trees.nodes import Call, Constant, Node
from stgp.types.terms import BOOL

Interval: TypeAlias = tuple[float, float]

_MARGIN = 0.02
_WIDEST_ANGLE = 1e4


def ranges_of(columns: Mapping[str, NDArray[Any]]) -> dict[str, Interval]:
    """Each column's range and a little more, though never across zero."""
    ranges = {}
    for name, column in columns.items():
        low, high = float(column.min()), float(column.max())
        margin = _MARGIN * (high - low) * (column.dtype.kind == "f")
        ranges[name] = (
            max(low - margin, 0.8 * low) if low >= 0 else low - margin,
            min(high + margin, 0.8 * high) if high <= 0 else high + margin,
        )
    return ranges


def bounds(nodes: Nodes, ranges: Mapping[str, Interval]) -> Interval | None:
    """What a tree's values lie within; `None` if it may have a pole or leave a domain."""
    stack: list[Interval] = []
    try:
        for node in reversed(nodes):
            if not node.params:
                value: Any = node.value if isinstance(node, Constant) else None
                stack.append(ranges[node.name] if value is None else (value, value))
                continue
            args = [stack.pop() for _ in node.params]
            low, high = _RULES[node](*args) if node in _RULES else _sampled(node, args)
            if not -1e100 < low <= high < 1e100:
                return None
            stack.append((low, high))
    except (ArithmeticError, ValueError):
        return None
    return stack[0]


def _times(a: Interval, b: Interval) -> Interval:
    corners = a[0] * b[0], a[0] * b[1], a[1] * b[0], a[1] * b[1]
    return min(corners), max(corners)


def _over(a: Interval, b: Interval) -> Interval:
    if b[0] <= 0 <= b[1]:
        raise ZeroDivisionError
    return _times(a, (1 / b[1], 1 / b[0]))


def _square(a: Interval) -> Interval:
    low, high = sorted((a[0] * a[0], a[1] * a[1]))
    return 0.0 if a[0] < 0 < a[1] else low, high


def _sine(low: float, high: float) -> Interval:
    if max(-low, high) > _WIDEST_ANGLE:
        raise OverflowError

    def passes(angle: float) -> bool:
        return (high - angle) // math.tau > (low - angle) // math.tau

    ends = math.sin(low), math.sin(high)
    return -1.0 if passes(-math.pi / 2) else min(ends), 1.0 if passes(math.pi / 2) else max(ends)


def _rising(function: Callable[[float], float]) -> Callable[[Interval], Interval]:
    return lambda a: (function(a[0]), function(a[1]))


_RULES: dict[Node, Callable[..., Interval]] = {
    language.ADD: lambda a, b: (a[0] + b[0], a[1] + b[1]),
    language.SUB: lambda a, b: (a[0] - b[1], a[1] - b[0]),
    language.MUL: _times,
    language.DIV: _over,
    language.SQUARE: _square,
    language.WHEN: lambda flag, a: (min(a[0], 0.0), max(a[1], 0.0)),
    language.IF: lambda flag, a, b: (min(a[0], b[0]), max(a[1], b[1])),
    language.SQRT: _rising(math.sqrt),
    language.LOG: _rising(math.log),
    language.EXP: _rising(math.exp),
    language.TANH: _rising(math.tanh),
    language.SIN: lambda a: _sine(*a),
    language.COS: lambda a: _sine(a[0] + math.pi / 2, a[1] + math.pi / 2),
}


def _sampled(node: Node, args: Sequence[Interval]) -> Interval:
    """The user's own primitive is tried at the ends of each interval, between them, and at 0."""
    assert isinstance(node, Call)
    columns: list[Sequence[object]] = []
    for param, type_, (low, high) in zip(
        node.primitive.signature.params, node.params, args, strict=True
    ):
        points: Sequence[object] = (False, True)
        if type_ != BOOL:
            points = [
                *np.linspace(low, high, 9 if len(args) == 1 else 3).tolist(),
                *[0.0] * (low < 0 < high),
            ]
        columns.append([lambda p=p: p for p in points] if param.lazy else points)
    try:
        values: list[Any] = [node.primitive.function(*row) for row in itertools.product(*columns)]
    except node.primitive.raises:
        raise ArithmeticError from None
    return float(min(values)), float(max(values))
