"""Montana's possibility tables, extended from depth to size.

For each slot and each depth they hold the size of the smallest tree that fits. A choice made
through them can always be completed within both limits, so nothing ever backtracks.
"""

from __future__ import annotations

import bisect
import collections
import itertools
import math
from collections.abc import Iterable, Iterator, Sequence

import attrs

from stgp.grammar.vocabulary import Symbol, literal_constants
from stgp.trees.constants import Ephemeral
from stgp.trees.depths import MAX_DEPTH
from stgp.trees.nodes import Call, Constant, Node
from stgp.trees.primitive import AnyPrimitive
from stgp.types.subtyping import is_subtype
from stgp.types.terms import Type


@attrs.frozen(eq=False)
class Production:
    """A symbol, and the slots that choosing it opens."""

    symbol: Symbol
    slots: tuple[Slot, ...]

    def least_size(self, depth: int) -> float:
        """The size of its smallest tree within a depth; infinite if there is none."""
        if depth == 0 and self.slots:
            return math.inf
        return 1 + sum([slot.least_size(depth - 1) for slot in self.slots])


@attrs.frozen
class Choice:
    """Productions to choose from by weight."""

    productions: tuple[Production, ...]
    cumulative: tuple[float, ...]
    total: float

    @staticmethod
    def of(productions: Sequence[Production]) -> Choice:
        # The instances of a generic primitive share its weight.
        symbols = [production.symbol for production in productions]
        shares = collections.Counter(s.primitive for s in symbols if isinstance(s, Call))
        weights = [
            s.primitive.weight / shares[s.primitive]
            if isinstance(s, Call)
            else s.weight
            if isinstance(s, Ephemeral)
            else 1.0
            for s in symbols
        ]
        cumulative = tuple(itertools.accumulate(weights))
        return Choice(tuple(productions), cumulative[:-1], cumulative[-1] if weights else 0.0)

    def pick(self, uniform: float) -> Production:
        """The production that a number from 0 to 1 stands for."""
        return self.productions[bisect.bisect(self.cumulative, uniform * self.total)]


@attrs.define(eq=False, repr=False)
class Slot:
    """A place for a subtree, and the ways to fill it. `only` pins it to one primitive."""

    tables: Tables
    type: Type
    only: AnyPrimitive | None = None
    productions: list[Production] = attrs.Factory(list)
    _least_sizes: list[float] = attrs.Factory(list)
    _choices: dict[tuple[int, int], tuple[Choice, Choice]] = attrs.Factory(dict)
    _stand_ins: dict[tuple[object, ...], Choice] = attrs.Factory(dict)
    _accepted: dict[Type, bool] = attrs.Factory(dict)
    _roomy: float = 0
    _possible: int = 0
    fullest: int = 0
    """The least depth at which every way to fill the slot is open."""

    def __repr__(self) -> str:
        return f"<Slot {self.type}>"

    def accepts(self, node: Node) -> bool:
        """Whether a subtree with this root may fill the slot."""
        if self.only is not None and not (isinstance(node, Call) and node.primitive == self.only):
            return False
        accepted = self._accepted.get(node.type)
        if accepted is None:
            accepted = self._accepted[node.type] = is_subtype(node.type, self.type)
        return accepted or (isinstance(node, Constant) and node.fits(self.type))

    def under(self, node: Node) -> tuple[Slot, ...]:
        """The slots of a node's arguments, when it fills this one."""
        return self.tables.slots_under(node)

    def least_size(self, depth: int) -> float:
        """The size of the smallest tree that fits within a depth; infinite if there is none."""
        sizes = self._least_sizes
        return sizes[depth] if depth < len(sizes) else sizes[-1]

    @property
    def least_depth(self) -> int | None:
        return next((d for d, size in enumerate(self._least_sizes) if size < math.inf), None)

    def choices(self, depth: int, size: int) -> tuple[Choice, Choice]:
        """The leaves, and the functions, that can be completed within a depth and a size."""
        # Past these bounds more room changes nothing, which keeps the memo small.
        key = min(depth, len(self._least_sizes)), int(min(size, self._roomy))
        if key not in self._choices:
            possible = [p for p in self.productions if p.least_size(key[0]) <= key[1]]
            self._choices[key] = (
                Choice.of([p for p in possible if not p.slots]),
                Choice.of([p for p in possible if p.slots]),
            )
        return self._choices[key]

    def stand_ins(self, node: Node, children: Sequence[Node]) -> Choice:
        """What else could fill this slot over the same children, given by their roots."""
        types = [child.type for child in children]
        drawn = self.tables.is_drawn(node)
        key = (None if drawn else node, *types)
        if (found := self._stand_ins.get(key)) is None:
            # A constant may fit a `Literal` by its value, which an equal slot is sure to take.
            kept = list(zip(types, node.params, strict=True))
            found = self._stand_ins[key] = Choice.of(
                [
                    production
                    for production in self.productions
                    if len(production.slots) == len(types)
                    and (drawn or production.symbol.name != node.name)
                    and all(
                        slot.type == old or is_subtype(type_, slot.type)
                        for (type_, old), slot in zip(kept, production.slots, strict=True)
                    )
                ]
            )
        return found

    def deepen(self) -> bool:
        """Fill in the table for one more depth, and say whether that depth made a difference."""
        depth = len(self._least_sizes)
        sizes = [production.least_size(depth) for production in self.productions]
        finite = [size for size in sizes if size < math.inf]
        if len(finite) > self._possible:
            self._possible, self.fullest = len(finite), depth
        self._roomy = max([self._roomy, *finite])
        self._least_sizes.append(min(sizes, default=math.inf))
        return depth == 0 or self._least_sizes[-1] != self._least_sizes[-2]


class Tables:
    """The slots that some symbols open, each with the symbols that can fill it."""

    def __init__(self, symbols: Iterable[Symbol]) -> None:
        self._symbols = symbols = dict.fromkeys(symbols)
        self._draws = any(isinstance(symbol, Ephemeral) for symbol in symbols)
        opened = dict.fromkeys(t for s in symbols if isinstance(s, Node) for t in s.params)
        self._slots = {type_: Slot(self, type_) for type_ in opened}
        self._under: dict[Node, tuple[Slot, ...]] = {}
        self.productions = [
            Production(s, self.slots_under(s) if isinstance(s, Node) else ()) for s in symbols
        ]
        for slot in self._slots.values():
            slot.productions = self._fitting(slot)
        # Sizes only fall as the depth grows, and once a depth changes none, no later one will.
        self._depths = 1
        while any([slot.deepen() for slot in self._slots.values()]) and self._depths <= MAX_DEPTH:  # noqa: C419
            self._depths += 1

    def is_drawn(self, node: Node) -> bool:
        """Whether a node is one of the countless constants that an ephemeral may give."""
        return self._draws and isinstance(node, Constant) and node not in self._symbols

    def slot(self, type_: Type) -> Slot:
        """The slot of any type, including one that no symbol opens."""
        if type_ not in self._slots:
            self._slots[type_] = self.new_slot(type_)
        return self._slots[type_]

    def new_slot(self, type_: Type, only: AnyPrimitive | None = None) -> Slot:
        slot = Slot(self, type_, only)
        slot.productions = self._fitting(slot)
        for _ in range(self._depths + 1):
            slot.deepen()
        return slot

    def slots_under(self, node: Node) -> tuple[Slot, ...]:
        """The slots of a node's arguments."""
        slots = self._under.get(node)
        if slots is None:
            slots = tuple(map(self.slot, node.params))
            if slots:
                self._under[node] = slots
        return slots

    def _fitting(self, slot: Slot) -> list[Production]:
        def fits(symbol: Symbol) -> bool:
            if isinstance(symbol, Node):
                return slot.accepts(symbol)
            return slot.only is None and is_subtype(symbol.type, slot.type)

        found = [production for production in self.productions if fits(production.symbol)]
        present = {production.symbol for production in found}
        own = (c for c in literal_constants(slot.type) if c not in present and fits(c))
        return found + [Production(constant, ()) for constant in own]


def reachable(start: Slot) -> Iterator[tuple[Slot, Production]]:
    """Each slot and production that appears in some complete tree for a slot."""
    slots, seen = [start], {start}
    for slot in slots:
        for production in slot.productions:
            if production.least_size(MAX_DEPTH) < math.inf:
                yield slot, production
                slots.extend(s for s in dict.fromkeys(production.slots) if s not in seen)
                seen.update(production.slots)
