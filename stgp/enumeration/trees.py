"""The programs of a bank, each stored as its root and the ids of its children."""

from __future__ import annotations

from typing import NamedTuple, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from stgp.compiler.buffers import Int32s
from stgp.compiler.routines import Routine
from stgp.enumeration.catalogue import Catalogue
from stgp.population.forest import Forest
from stgp.population.symbols import DEPTH_BITS
from stgp.trees.expr import Expr, from_nodes
from stgp.trees.nodes import Node

T = TypeVar("T", bound=np.generic)
Ids: TypeAlias = NDArray[np.int32]

NO_CHILD = 0
"""Pads a row of children to the full width. No program has this id."""
NOT_IN_TABLE = -1
"""The table index of a lambda, which has no outputs and so is in no table."""

_GROWTH = 7
"""How many times its size an array gains when it grows. Untouched memory costs nothing."""
_SYMBOL, _NODE_COUNT, _SIZE, _TABLE_INDEX, _CHILDREN = range(5)
"""The columns of a tree's row."""


class Candidates(NamedTuple):
    """Programs that have yet to be tried: the symbol of each root, and a row of children."""

    symbols: NDArray[np.int32]
    children: Ids

    def take(self, chosen: NDArray[np.int64] | slice) -> Candidates:
        return Candidates(self.symbols[chosen], self.children[chosen])


def with_capacity(array: NDArray[T], used: int, wanted: int, spare: int) -> NDArray[T]:
    """`array` if it has `wanted` rows, and otherwise a larger copy of its first `used` rows.

    The copy has up to `spare` rows beyond those wanted.
    """
    if wanted <= len(array):
        return array
    larger = np.empty((wanted + min(_GROWTH * wanted, spare), *array.shape[1:]), array.dtype)
    larger[:used] = array[:used]
    return larger


class TreeStore:
    """The store of a bank's programs, which it shares with the banks of its lambdas' bodies.

    Attributes:
        width: The most children that a node has.
        bytes_left: What those banks together may still spend on programs.
    """

    def __init__(self, catalogue: Catalogue, max_bytes: int) -> None:
        self.catalogue = catalogue
        self.width = max([1, *(len(call.params) for call in catalogue.calls)])
        self.bytes_left = max_bytes
        self._rows: NDArray[np.int32] = np.zeros((1, _CHILDREN + self.width), np.int32)
        self._count = 1

    def __len__(self) -> int:
        return self._count

    @property
    def bytes_per_program(self) -> int:
        return int(self._rows[0].nbytes)

    def add(self, new: Candidates, size: int, first_table_index: int | None, spare: int) -> Ids:
        """Store programs of one size, and return their ids.

        `first_table_index` is `None` for lambdas. `spare` bounds the room that is reserved for
        later programs.
        """
        first, last = self._count, self._count + len(new.symbols)
        self._rows, self._count = with_capacity(self._rows, first, last, spare), last
        rows, ids = self._rows[first:last], np.arange(first, last, dtype=np.int32)
        rows[:, _SYMBOL], rows[:, _CHILDREN:], rows[:, _SIZE] = new.symbols, new.children, size
        rows[:, _NODE_COUNT] = self.node_counts(new)
        rows[:, _TABLE_INDEX] = (
            NOT_IN_TABLE if first_table_index is None else ids - first + first_table_index
        )
        return ids

    def node_counts(self, candidates: Candidates) -> NDArray[np.int32]:
        counts = np.ones(len(candidates.symbols), np.int32)
        for children in candidates.children.T:
            counts += self._rows[children, _NODE_COUNT]
        return counts

    def symbols(self, ids: Ids) -> NDArray[np.int32]:
        return self._column(_SYMBOL, ids)

    def sizes(self, ids: Ids) -> NDArray[np.int32]:
        return self._column(_SIZE, ids)

    def table_indexes(self, ids: Ids) -> NDArray[np.int32]:
        return self._column(_TABLE_INDEX, ids)

    def _column(self, column: int, ids: Ids) -> NDArray[np.int32]:
        found: NDArray[np.int32] = self._rows[:, column][ids]
        return found

    def table_index(self, id_: int) -> int:
        return int(self._rows.item(id_, _TABLE_INDEX))

    def parts(self, id_: int) -> tuple[Node, list[int]]:
        """A program's root and the ids of its children."""
        row = self._rows[id_].tolist()
        node = self.catalogue.node(row[_SYMBOL])
        return node, row[_CHILDREN : _CHILDREN + len(node.params)]

    def nodes(self, id_: int) -> list[Node]:
        """A program in prefix order."""
        node, children = self.parts(id_)
        return [node, *(part for child in children for part in self.nodes(child))]

    def expr(self, id_: int) -> Expr[object]:
        return from_nodes(tuple(self.nodes(id_)))

    def forest(self, ids: Ids) -> Forest:
        """Some programs as flat arrays."""
        counts, starts = self._rows[ids, _NODE_COUNT], np.zeros(len(ids) + 1, np.int64)
        np.cumsum(counts, out=starts[1:])
        nodes, stack = np.empty(starts[-1], np.int32), np.empty(2 * counts.max(initial=1), np.int32)
        rows = self._rows[: self._count]
        _write_trees(rows, rows.shape[1], ids, len(ids), stack, nodes)
        return Forest(self.catalogue.symbols, nodes, starts)


@Routine
def _write_trees(
    rows: Int32s, columns: int, ids: Int32s, count: int, stack: Int32s, nodes: Int32s
) -> None:
    """Write each tree in prefix order. The stack holds pairs of an id and a depth."""
    written = 0
    for index in range(count):
        stack[0], stack[1], top = ids[index], 0, 2
        while top:
            top -= 2
            row, depth = stack[top] * columns, stack[top + 1]
            nodes[written] = rows[row + _SYMBOL] << DEPTH_BITS | depth
            written += 1
            for column in range(columns - 1, _CHILDREN - 1, -1):
                if rows[row + column] != NO_CHILD:
                    stack[top], stack[top + 1] = rows[row + column], depth + 1
                    top += 2
