"""The symbols that may fill a slot, with their weights."""

from __future__ import annotations

import collections
import itertools
from collections.abc import Sequence

import attrs

from stgp.grammar.vocabulary import Choosable
from stgp.trees.constants import Ephemeral
from stgp.trees.nodes import Call, Variable

_LAMBDA_PARAMETER_WEIGHT = 3.0
"""A lambda that ignores its parameters is seldom of use, so they are likelier than other leaves."""


@attrs.frozen
class WeightedSymbols:
    """Symbols to choose from at random.

    Attributes:
        symbols: The options.
        cumulative: The running sum of their weights, without the last, for bisection.
        total: The sum of all their weights.
    """

    symbols: tuple[Choosable, ...]
    cumulative: tuple[float, ...]
    total: float

    @staticmethod
    def of(symbols: Sequence[Choosable]) -> WeightedSymbols:
        instance_counts = collections.Counter(s.name for s in symbols if isinstance(s, Call))

        def weight(symbol: Choosable) -> float:
            if isinstance(symbol, Call):  # The instances of a generic primitive share its weight.
                return symbol.primitive.weight / instance_counts[symbol.name]
            if isinstance(symbol, Variable) and symbol.index is not None:
                return _LAMBDA_PARAMETER_WEIGHT
            return symbol.weight if isinstance(symbol, Ephemeral) else 1.0

        cumulative = tuple(itertools.accumulate(map(weight, symbols)))
        return WeightedSymbols(tuple(symbols), cumulative[:-1], cumulative[-1] if symbols else 0.0)
