"""The numbers by which flat arrays name the nodes of one grammar.

A node in an array is 32 bits: its symbol's number, and below that its depth. Constants that are
drawn at random are too many to number, so all those of one type share a `ConstantSymbol` symbol,
and each has its value in a second array.
"""

from __future__ import annotations

import builtins
import itertools
import struct
import threading
import weakref
from typing import Any, TypeAlias

import attrs

from stgp.grammar.grammar import Grammar
from stgp.trees.constants import Ephemeral
from stgp.trees.nodes import Constant, Node
from stgp.types.subtyping import is_subtype
from stgp.types.terms import Type

DEPTH_BITS = 8
DEPTH_MASK = (1 << DEPTH_BITS) - 1
MAX_EXACT_INTEGER = 2**53
"""Up to this size, an integer is exact as a float."""

_REMEMBERED_CONSTANTS = 1 << 15
_FLOAT, _BITS = struct.Struct("d"), struct.Struct("q")


@attrs.frozen
class ConstantSymbol:
    """The symbol of any unnamed constant of a type.

    With `cls` int or float, a node's value is the constant's own. With `object`, it is a serial
    number, which `Symbols.constant` turns into the constant.
    """

    type: Type
    cls: builtins.type[Any]


Symbol: TypeAlias = Node | Ephemeral | ConstantSymbol


class Symbols:
    """The numbering of the nodes of one grammar. `items` has each symbol at its number.

    Numbers are given in the order of first use. So they differ between processes, and no result may
    depend on them.
    """

    def __init__(self, grammar: Grammar) -> None:
        self.items: list[Symbol] = []
        self.has_objects = False
        """Whether any carrier holds serial numbers."""
        self.has_ephemerals = bool(sources := grammar.vocabulary.ephemerals)
        self._fixed = {
            constant
            for constant in grammar.constants
            if constant.named or not any(is_subtype(constant.type, s.type) for s in sources)
        }
        self.fixed_numbers: list[Any] = [c.value for c in self._fixed if _is_exact_number(c)]
        """The values of the unnamed numbers that have symbols of their own."""
        self._numbers: dict[object, int] = {}
        self._encoded: dict[Node, tuple[int, float]] = {}
        self._decoded: dict[tuple[int, int], Constant] = {}
        self._serials = weakref.WeakKeyDictionary[Constant, int]()
        self._objects = weakref.WeakValueDictionary[int, Constant]()
        self._next_serial = itertools.count(1)
        self._lock = threading.Lock()

    @staticmethod
    def of(grammar: Grammar) -> Symbols:
        return _symbols.get(grammar) or _symbols.setdefault(grammar, Symbols(grammar))

    def number(self, symbol: Symbol) -> int:
        key = id(symbol) if isinstance(symbol, Ephemeral) else symbol  # A sampler may not hash.
        if key not in self._numbers:
            with self._lock:
                self.items.append(symbol)
                self._numbers.setdefault(key, len(self.items) - 1)
        return self._numbers[key]

    def encode(self, node: Node) -> tuple[int, float]:
        """A node at depth 0, and its value, which is 0 unless its symbol is a carrier."""
        if found := self._encoded.get(node):
            return found
        symbol: Symbol = node
        value = 0.0
        if isinstance(node, Constant) and node not in self._fixed:
            own: Any = node.value
            if _is_exact_number(node):
                symbol, value = ConstantSymbol(node.type, type(own)), float(own)
            else:  # It may be large, so it is not remembered.
                return self.number(ConstantSymbol(node.type, object)) << DEPTH_BITS, self._serial(
                    node
                )
        if len(self._encoded) >= _REMEMBERED_CONSTANTS + len(self.items):
            self._encoded = {}
        found = self._encoded[node] = self.number(symbol) << DEPTH_BITS, value
        return found

    def _serial(self, constant: Constant) -> float:
        self.has_objects = True
        serial = self._serials.setdefault(constant, next(self._next_serial))
        self._objects[serial] = constant
        return float(serial)

    def constant(self, number: int, bits: int) -> Constant:
        """The constant of a carrier's node, given the 64 bits of its value."""
        if found := self._decoded.get((number, bits)):
            return found
        carrier, (value,) = self.items[number], _FLOAT.unpack(_BITS.pack(bits))
        assert isinstance(carrier, ConstantSymbol)
        if carrier.cls is object:
            return self._objects[int(value)]
        if len(self._decoded) >= _REMEMBERED_CONSTANTS:
            self._decoded = {}
        found = self._decoded[number, bits] = Constant.of(carrier.cls(value), carrier.type)
        return found


def _is_exact_number(node: Constant) -> bool:
    own = node.value
    is_exact = type(own) is float or (type(own) is int and abs(own) <= MAX_EXACT_INTEGER)
    return is_exact and not node.named


_symbols = weakref.WeakKeyDictionary[Grammar, Symbols]()
