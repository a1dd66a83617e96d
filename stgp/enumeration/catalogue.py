"""What all the banks of one grammar share: the numbers of its symbols, and the slots they fit."""

from __future__ import annotations

import functools
from collections.abc import Hashable, Sequence

import numpy as np
from numpy.typing import NDArray

from stgp.grammar.grammar import Grammar
from stgp.grammar.vocabulary import literal_constants
from stgp.interpreters.caches import Recent
from stgp.population.symbols import Symbols
from stgp.trees.constants import Ephemeral, Grid, edge_constants
from stgp.trees.nodes import Call, Constant, Node, Variable
from stgp.types.terms import Type

_MAX_LISTED = {int: 101, float: 21}
"""An ephemeral with no more values than this has all of them enumerated."""


class Catalogue:
    """Numbers a grammar's nodes for its banks.

    Each constant gets a number of its own, so a `Forest` of these symbols needs no array of values.

    Attributes:
        calls: The grammar's usable calls, apart from those that draw random numbers.
    """

    def __init__(self, grammar: Grammar) -> None:
        self.grammar = grammar
        self.symbols = Symbols(grammar)
        self.calls = [
            symbol
            for symbol in grammar.usable
            if isinstance(symbol, Call) and not symbol.primitive.signature.takes_rng
        ]
        self._fitting: dict[Type | None, NDArray[np.bool_]] = {}
        self._groups = np.zeros(0, np.int64)
        self._group_numbers: dict[Hashable, int] = {}

    @staticmethod
    def of(grammar: Grammar) -> Catalogue:
        """The catalogue of a grammar, which is cached for the few grammars used last."""
        return _recent.find_or_make(grammar, lambda: Catalogue(grammar))

    @functools.cached_property
    def leaves(self) -> list[Node]:
        """The set's variables and constants, with some or all of the values of its ephemerals."""
        grammar = self.grammar
        drawn = [c for source in grammar.vocabulary.ephemerals for c in constants_of(source)]
        return list(dict.fromkeys([*grammar.vocabulary.variables, *grammar.constants, *drawn]))

    def numbers(self, nodes: Sequence[Node]) -> NDArray[np.int32]:
        return np.array(list(map(self.symbols.number, nodes)), np.int32)

    def node(self, number: int) -> Node:
        symbol = self.symbols.items[number]
        assert isinstance(symbol, Node)
        return symbol

    def fitting(self, slot: Type | None) -> NDArray[np.bool_]:
        """For each symbol, whether it may fill a slot, or with `None` be a program's root."""
        known = self._fitting.get(slot, np.zeros(0, bool))
        if new := [self._fits(node, slot) for node in self._nodes_from(len(known))]:
            known = self._fitting[slot] = np.append(known, new)
        return known

    def groups(self) -> NDArray[np.int64]:
        """For each symbol, the number of its group of interchangeable symbols.

        Programs are merged only if their roots are in one group, so that either fits the other's
        slots.
        """
        for node in self._nodes_from(len(self._groups)):
            is_root = isinstance(node, Call) and node.primitive == self.grammar.root
            group = node if node in self._literals else (node.type, is_root)
            number = self._group_numbers.setdefault(group, len(self._group_numbers))
            self._groups = np.append(self._groups, number)
        return self._groups

    def _nodes_from(self, first: int) -> list[Node]:
        return list(map(self.node, range(first, len(self.symbols.items))))

    def _fits(self, node: Node, slot: Type | None) -> bool:
        type_ = self.grammar.start.type if slot is None else slot
        if node in self._literals and node not in literal_constants(type_):
            return False
        return self.grammar.start.accepts(node) if slot is None else node.fits(slot)

    @functools.cached_property
    def _literals(self) -> set[Constant]:
        """The constants that are in the set only because a `Literal` type supplies them."""
        grammar = self.grammar
        unlisted = (c for c in grammar.constants if c not in grammar.tables.symbols)
        return {constant for constant in unlisted if grammar.source_of(constant) is None}


_recent = Recent[Catalogue]()


def has_lazy_parameter(call: Call) -> bool:
    return any(param.lazy for param in call.primitive.signature.params)


def is_bound_variable(node: object) -> bool:
    """Whether a node is the parameter of a lambda."""
    return isinstance(node, Variable) and node.index is not None


def is_fully_listed(source: Ephemeral) -> bool:
    """Whether `constants_of` gives every value of an ephemeral."""
    grid = source.values
    return isinstance(grid, Grid) and grid.count <= _MAX_LISTED[grid.cls]


def constants_of(source: Ephemeral) -> list[Constant]:
    """All the values of a small ephemeral, or a few of a large one."""
    grid = source.values
    if isinstance(grid, Grid) and is_fully_listed(source):
        return [source.node_for(grid.at(index)) for index in range(grid.count)]
    return list(dict.fromkeys(edge_constants(source)))
