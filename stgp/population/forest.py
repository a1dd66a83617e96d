"""Many trees of one grammar, in flat arrays."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, overload

import attrs
import numpy as np
from numpy.typing import NDArray

from stgp.aliases import Indexes
from stgp.grammar.grammar import Grammar
from stgp.population import loops
from stgp.population.symbols import DEPTH_BITS, ConstantSymbol, Symbols
from stgp.trees.expr import Expr
from stgp.trees.nodes import Constant, Node

NO_VALUES = np.zeros(0)
_DECODE_BATCH = 256


@attrs.frozen(eq=False, repr=False, slots=False)
class Forest(Sequence[Expr[object]]):
    """An immutable sequence of trees in flat arrays. Each `Expr` is made when it is asked for.

    Attributes:
        symbols: What the nodes' numbers stand for.
        nodes: Every tree in prefix order, as `symbol << DEPTH_BITS | depth`.
        starts: Where each tree begins in `nodes`, from 0, and then where the last one ends.
        values: For each node, its carrier's value or else 0. It is empty if the set has no
            ephemeral constants and the trees have no carriers.
    """

    symbols: Symbols
    nodes: NDArray[np.int32]
    starts: Indexes
    values: NDArray[np.float64] = NO_VALUES
    _objects: list[Constant] = attrs.field(init=False)
    """Strong references to the constants whose serial numbers are among the values."""

    @_objects.default
    def _find_objects(self) -> list[Constant]:
        if not (self.symbols.has_objects and len(self.values)):
            return []
        found = []
        for number, symbol in enumerate(self.symbols.items):
            if isinstance(symbol, ConstantSymbol) and symbol.cls is object:
                serials = np.unique(self.values[self.nodes >> DEPTH_BITS == number])
                found += [self.symbols.constant(number, b) for b in serials.view(np.int64).tolist()]
        return found

    @staticmethod
    def of(grammar: Grammar, exprs: Sequence[Expr[object]]) -> Forest:
        """Some trees as a forest, at no cost if they are one of this grammar already."""
        symbols = Symbols.of(grammar)
        if isinstance(exprs, Forest) and exprs.symbols is symbols:
            return exprs
        exprs = list(exprs)
        starts = np.array([0, *itertools.accumulate(len(expr.nodes) for expr in exprs)], np.int64)
        nodes, values = encoded(symbols, exprs)
        return Forest(symbols, nodes, starts, values)

    @staticmethod
    def joined(parts: Sequence[Forest]) -> Forest:
        """One or more forests, one after another."""
        ends = itertools.accumulate((len(part.nodes) for part in parts), initial=0)
        starts = [part.starts[1:] + offset for part, offset in zip(parts, ends, strict=False)]
        values = NO_VALUES
        if any(len(part.values) for part in parts):
            each = [p.values if len(p.values) else np.zeros(len(p.nodes)) for p in parts]
            values = np.concatenate(each)
        nodes = np.concatenate([part.nodes for part in parts])
        return Forest(parts[0].symbols, nodes, np.concatenate([[0], *starts]), values)

    def take(self, indexes: Indexes) -> Forest:
        """The trees at some indexes, which must be in range."""
        starts = np.zeros(len(indexes) + 1, np.int64)
        np.cumsum(self.sizes[indexes], out=starts[1:])
        nodes = np.empty(starts[-1], np.int32)
        values = np.empty(len(nodes)) if len(self.values) else NO_VALUES
        source = self.nodes, self.values, self.starts
        loops.copy_trees(*source, indexes, len(indexes), nodes, values, len(values) > 0)
        return Forest(self.symbols, nodes, starts, values)

    @functools.cached_property
    def sizes(self) -> Indexes:
        return self.starts[1:] - self.starts[:-1]

    @functools.cached_property
    def largest(self) -> int:
        """The size of the largest tree."""
        return int(self.sizes.max(initial=0))

    def __len__(self) -> int:
        return len(self.starts) - 1

    @overload
    def __getitem__(self, index: int) -> Expr[object]: ...
    @overload
    def __getitem__(self, index: slice) -> Forest: ...
    def __getitem__(self, index: int | slice) -> Expr[object] | Forest:
        chosen = range(len(self))[index]
        if isinstance(chosen, int):
            span = slice(self.starts[chosen], self.starts[chosen + 1])
            return decoded(self.symbols, self.nodes[span], self.values[span])
        if len(chosen) == len(self) and chosen.step == 1:
            return self
        if chosen.step != 1 or not chosen:
            return self.take(np.array(chosen, np.int64))
        starts = self.starts[chosen.start : chosen.stop + 1]
        span = slice(starts[0], starts[-1])
        return Forest(self.symbols, self.nodes[span], starts - starts[0], self.values[span])

    def __iter__(self) -> Iterator[Expr[object]]:
        for first in range(0, len(self), _DECODE_BATCH):
            part = self[first : first + _DECODE_BATCH]
            whole = decoded(self.symbols, part.nodes, part.values)
            for start, end in itertools.pairwise(part.starts.tolist()):
                yield Expr(whole.nodes[start:end], whole.depths[start:end])

    def __reduce__(self) -> tuple[object, ...]:
        """The numbers mean nothing to another process, so it is sent as a list of trees."""
        return list, (list(self),)

    def __repr__(self) -> str:
        return f"<Forest of {len(self)}>"


def encoded(
    symbols: Symbols, exprs: Iterable[Expr[object]]
) -> tuple[NDArray[np.int32], NDArray[np.float64]]:
    """The `nodes` and `values` of some trees, which must stay alive until a `Forest` has these."""
    flat, depths = list[Node](), list[bytes]()
    for expr in exprs:
        flat += expr.nodes
        depths.append(expr.depths)
    pairs = {node: symbols.encode(node) for node in set(flat)}
    numbers = {node: number for node, (number, _) in pairs.items()}
    nodes = np.fromiter(map(numbers.__getitem__, flat), np.int32, len(flat))
    nodes += np.frombuffer(b"".join(depths), np.uint8)
    has_carriers = symbols.has_ephemerals or any(
        type(symbols.items[number >> DEPTH_BITS]) is ConstantSymbol for number in numbers.values()
    )
    return nodes, np.array([pairs[node][1] for node in flat]) if has_carriers else NO_VALUES


def decoded(symbols: Symbols, nodes: NDArray[np.int32], values: NDArray[np.float64]) -> Expr[Any]:
    """The tree, or the trees end to end, in some `nodes` and `values`."""
    numbers = (nodes >> DEPTH_BITS).tolist()
    found: Iterable[Any] = map(symbols.items.__getitem__, numbers)
    if len(values):
        found = [
            symbols.constant(number, bits) if type(symbol) is ConstantSymbol else symbol
            for symbol, number, bits in zip(
                found, numbers, values.view(np.int64).tolist(), strict=True
            )
        ]
    return Expr(tuple(found), nodes.astype(np.uint8).tobytes())
