"""Encoding a `Forest` as the four-word nodes that a kernel reads.

Each symbol is encoded once, as a row in a table of *templates*. The routine `loops.expand_nodes`
then copies a row for each node, so no Python code runs for each node. `native` and both kinds of
`columns` use this, each with its own meaning for the words.
"""

from __future__ import annotations

import struct
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from stgp.compiler.errors import UnsupportedError
from stgp.interpreters import loops
from stgp.population.forest import Forest
from stgp.population.symbols import DEPTH_BITS, DEPTH_MASK, ConstantSymbol, Symbol, Symbols
from stgp.trees.nodes import Constant, Node
from stgp.trees.visitor import Visitor

EncodeNodes: TypeAlias = Callable[[Sequence[Node]], tuple[Sequence[bytes], object]]
"""Returns four words for each node, and an object that keeps alive what they point to.

A node that the kernel cannot run is encoded as empty bytes.
"""

FOREIGN_NODE = "a program has a node that the set does not"

_ROLES = {float: loops.CARRIES_FLOAT, int: loops.CARRIES_INTEGER}
_TEMPLATE = struct.Struct(f"{8 * loops.NODE_WORDS}sq")


class Resolved(NamedTuple):
    """A forest's `nodes`, with symbols that index the rows of `templates`.

    `kept` must stay alive while the templates are in use.
    """

    nodes: NDArray[np.int32]
    templates: NDArray[np.int64]
    kept: object


class Templates:
    """The table of templates for one kernel. It grows as the set gains symbols."""

    def __init__(self, symbols: Symbols, encode: EncodeNodes) -> None:
        self.symbols, self._encode = symbols, encode
        self._rows = np.zeros((0, loops.TEMPLATE_WORDS), np.int64)
        self._object_carriers: list[int] = []
        self._kept: list[object] = []

    @staticmethod
    def of(symbols: Symbols, visitor: Visitor[bytes]) -> Templates:
        """The templates of a visitor that encodes a node without looking at its children."""
        return Templates(symbols, lambda nodes: ([n.accept(visitor, ()) for n in nodes], None))

    def resolve(self, forest: Forest) -> Resolved:
        """Bring the table up to date, with an extra row for each distinct object constant.

        An object constant is a drawn value that is not a number, such as a string.
        """
        if len(self._rows) < len(self.symbols.items):
            self._add_new_symbols()
        if not (self._object_carriers and len(forest.values)):
            return Resolved(forest.nodes, self._rows, self._kept)
        numbers = forest.nodes >> DEPTH_BITS
        places = np.flatnonzero(np.isin(numbers, self._object_carriers))
        serials, firsts, row_offsets = np.unique(forest.values[places], True, True)
        pairs = zip(numbers[places[firsts]].tolist(), serials.view(np.int64).tolist(), strict=True)
        rows, kept = self._template_rows([self.symbols.constant(*pair) for pair in pairs])
        nodes = forest.nodes.copy()
        nodes[places] = (len(self._rows) + row_offsets) << DEPTH_BITS | nodes[places] & DEPTH_MASK
        return Resolved(nodes, np.concatenate([self._rows, rows]), (self._kept, kept))

    def expand(self, forest: Forest) -> tuple[NDArray[np.int64], object]:
        """The words of every node, and what keeps them valid. Raises `UnsupportedError`."""
        nodes, templates, kept = self.resolve(forest)
        words, values = np.empty(loops.NODE_WORDS * len(nodes), np.int64), forest.values
        bits = values.view(np.int64)
        if loops.expand_nodes(nodes, values, bits, len(nodes), templates, words) & loops.MISSING:
            raise UnsupportedError(FOREIGN_NODE)
        return words, kept

    def _add_new_symbols(self) -> None:
        new = self.symbols.items[len(self._rows) :]
        rows, kept = self._template_rows(new)
        self._object_carriers += [
            number
            for number, symbol in enumerate(new, len(self._rows))
            if isinstance(symbol, ConstantSymbol) and symbol.cls is object
        ]
        self._rows = np.concatenate([self._rows, rows])
        self._kept.append(kept)

    def _template_rows(self, symbols: Sequence[Symbol]) -> tuple[NDArray[np.int64], object]:
        nodes = list(map(_representative_node, symbols))
        words, kept = self._encode(known := [node for node in nodes if node])
        found = dict(zip(known, words, strict=True))
        rows = []
        for symbol, node in zip(symbols, nodes, strict=True):
            if node is None or not found[node]:
                rows.append(_TEMPLATE.pack(b"", loops.MISSING))
            else:
                role = _ROLES[symbol.cls] if isinstance(symbol, ConstantSymbol) else loops.FIXED
                rows.append(_TEMPLATE.pack(found[node], role))
        return np.frombuffer(b"".join(rows), np.int64).reshape(-1, loops.TEMPLATE_WORDS), kept


def _representative_node(symbol: Symbol) -> Node | None:
    """The node to encode for a symbol. For drawn numbers, it is the constant zero."""
    if isinstance(symbol, ConstantSymbol):
        return None if symbol.cls is object else Constant.of(symbol.cls(), symbol.type)
    return symbol if isinstance(symbol, Node) else None
