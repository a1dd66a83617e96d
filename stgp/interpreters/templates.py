"""The words that stand for each symbol in a kernel, in a table that routines can read."""

from __future__ import annotations

import struct
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from stgp.compiler.errors import UnsupportedError
from stgp.interpreters import loops
from stgp.population.forest import Forest
from stgp.population.symbols import DEPTH_BITS, DEPTH_MASK, Carrier, Symbol, Symbols
from stgp.trees.nodes import Constant, Node
from stgp.trees.visitor import Visitor

Describe: TypeAlias = Callable[[Sequence[Node]], tuple[Sequence[bytes], object]]
"""Gives four words for each node, or no bytes if it cannot be run; and what they point into."""

FOREIGN = "a program has a node that the set does not"

_ROLES = {float: loops.CARRIES_FLOAT, int: loops.CARRIES_INTEGER}
_TEMPLATE = struct.Struct(f"{8 * loops.NODE_WORDS}sq")


class Resolved(NamedTuple):
    """A forest's `nodes`, each of whose symbols is the number of a row of `templates`."""

    nodes: NDArray[np.int32]
    templates: NDArray[np.int64]
    kept: object


class Templates:
    """It describes each symbol once, and each distinct object constant once for each forest."""

    def __init__(self, symbols: Symbols, describe: Describe) -> None:
        self.symbols, self._describe = symbols, describe
        self._rows = np.zeros((0, loops.TEMPLATE_WORDS), np.int64)
        self._object_carriers: list[int] = []
        self._kept: list[object] = []

    @staticmethod
    def of(symbols: Symbols, visitor: Visitor[bytes]) -> Templates:
        """For a visitor that gives a node's words without looking at its children."""
        return Templates(symbols, lambda nodes: ([n.accept(visitor, ()) for n in nodes], None))

    def resolve(self, forest: Forest) -> Resolved:
        """Each object constant gets a row of its own, after those of the symbols."""
        if len(self._rows) < len(self.symbols.items):
            self._add_new_symbols()
        if not (self._object_carriers and len(forest.values)):
            return Resolved(forest.nodes, self._rows, self._kept)
        numbers = forest.nodes >> DEPTH_BITS
        places = np.flatnonzero(np.isin(numbers, self._object_carriers))
        serials, firsts, own = np.unique(forest.values[places], True, True)
        pairs = zip(numbers[places[firsts]].tolist(), serials.view(np.int64).tolist(), strict=True)
        rows, kept = self._described([self.symbols.constant(*pair) for pair in pairs])
        nodes = forest.nodes.copy()
        nodes[places] = (len(self._rows) + own) << DEPTH_BITS | nodes[places] & DEPTH_MASK
        return Resolved(nodes, np.concatenate([self._rows, rows]), (self._kept, kept))

    def expand(self, forest: Forest) -> tuple[NDArray[np.int64], object]:
        """The words of every node, and what they point into. Raises `UnsupportedError`."""
        nodes, templates, kept = self.resolve(forest)
        words, values = np.empty(loops.NODE_WORDS * len(nodes), np.int64), forest.values
        bits = values.view(np.int64)
        if loops.expand_nodes(nodes, values, bits, len(nodes), templates, words) & loops.MISSING:
            raise UnsupportedError(FOREIGN)
        return words, kept

    def _add_new_symbols(self) -> None:
        new = self.symbols.items[len(self._rows) :]
        rows, kept = self._described(new)
        self._object_carriers += [
            number
            for number, symbol in enumerate(new, len(self._rows))
            if isinstance(symbol, Carrier) and symbol.cls is object
        ]
        self._rows = np.concatenate([self._rows, rows])
        self._kept.append(kept)

    def _described(self, symbols: Sequence[Symbol]) -> tuple[NDArray[np.int64], object]:
        nodes = list(map(_example, symbols))
        words, kept = self._describe(known := [node for node in nodes if node])
        found = dict(zip(known, words, strict=True))
        rows = []
        for symbol, node in zip(symbols, nodes, strict=True):
            if node is None or not found[node]:
                rows.append(_TEMPLATE.pack(b"", loops.MISSING))
            else:
                role = _ROLES[symbol.cls] if isinstance(symbol, Carrier) else loops.FIXED
                rows.append(_TEMPLATE.pack(found[node], role))
        return np.frombuffer(b"".join(rows), np.int64).reshape(-1, loops.TEMPLATE_WORDS), kept


def _example(symbol: Symbol) -> Node | None:
    """The node whose words a symbol has. That of a carrier of numbers is its zero."""
    if isinstance(symbol, Carrier):
        return None if symbol.cls is object else Constant.of(symbol.cls(), symbol.type)
    return symbol if isinstance(symbol, Node) else None
