"""Listing every tree of a grammar from the top down, without storing or running any."""

from __future__ import annotations

import functools
from collections.abc import Iterator

from stgp.enumeration.catalogue import constants_of
from stgp.grammar.grammar import Grammar
from stgp.grammar.slots import Slot
from stgp.trees.constants import Ephemeral
from stgp.trees.depths import MAX_DEPTH
from stgp.trees.expr import Expr
from stgp.trees.nodes import Node

_Tree = tuple[tuple[Node, ...], bytes]
"""The nodes and the depths of some subtrees, concatenated in prefix order."""


def every_program(grammar: Grammar, max_size: int = MAX_DEPTH) -> Iterator[Expr[object]]:
    """The programs of up to some size, smallest first."""
    lister = _Lister(grammar)
    for size in range(1, max_size + 1):
        for nodes, depths in lister.trees(grammar.start, size, 0):
            yield Expr(nodes, depths)


class _Lister:
    """Lists the trees of a given size.

    It starts a tree only if that can be completed, so the wait for the next one is always short.
    """

    def __init__(self, grammar: Grammar) -> None:
        self._grammar = grammar
        self._symbols = functools.cache(self._list_symbols)
        self._roots = functools.cache(self._find_roots)
        self._first_sizes = functools.cache(self._find_first_sizes)

    def trees(self, slot: Slot, size: int, depth: int) -> Iterator[_Tree]:
        own = bytes([depth])
        for root in self._roots(slot, size):
            if size == 1:
                yield (root,), own
                continue
            for nodes, depths in self._children(slot.under(root), size - 1, depth + 1):
                yield (root, *nodes), own + depths

    def _children(self, slots: tuple[Slot, ...], total: int, depth: int) -> Iterator[_Tree]:
        """Each way to fill some slots with subtrees that have `total` nodes between them."""
        if len(slots) == 1:
            yield from self.trees(slots[0], total, depth)
            return
        for size in self._first_sizes(slots, total):
            for nodes, depths in self.trees(slots[0], size, depth):
                for more_nodes, more_depths in self._children(slots[1:], total - size, depth):
                    yield nodes + more_nodes, depths + more_depths

    def _list_symbols(self, slot: Slot) -> list[Node]:
        nodes: list[Node] = []
        for symbol in self._grammar.tables.fitting(slot.type, slot.scope, slot.pin):
            nodes += constants_of(symbol) if isinstance(symbol, Ephemeral) else [symbol]
        return list(dict.fromkeys(nodes))

    def _find_roots(self, slot: Slot, size: int) -> list[Node]:
        """The nodes that are the root of some tree of exactly this size."""
        if size == 1:
            return [node for node in self._symbols(slot) if not node.params]
        branches = (node for node in self._symbols(slot) if 0 < len(node.params) < size)
        return [node for node in branches if self._first_sizes(slot.under(node), size - 1)]

    def _find_first_sizes(self, slots: tuple[Slot, ...], total: int) -> list[int]:
        """The sizes that the first of some subtrees can have, if all add up to a total."""
        if len(slots) == 1:
            return [total] if self._roots(slots[0], total) else []
        sizes = (size for size in range(1, total - len(slots) + 2) if self._roots(slots[0], size))
        return [size for size in sizes if self._first_sizes(slots[1:], total - size)]
