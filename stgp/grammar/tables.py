"""Montana's possibility tables, extended from depth to size.

For each type and each depth they hold the size of the smallest tree that fits. A choice made
through them can always be completed within both limits, so nothing ever backtracks.

A lambda's parameters count here only if nothing else can give their type. So there is one table
for each *outline* of a scope, which keeps only those, and most sets need one or two. Inside a
lambda a table may then overstate a least size, but never understates one.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import TypeAlias

import attrs

from stgp.errors import StgpError
from stgp.grammar.choice import Choice
from stgp.grammar.scope import Scope
from stgp.grammar.supply import Supply, binds_of
from stgp.grammar.vocabulary import Symbol, literal_constants, params_of
from stgp.trees.depths import MAX_DEPTH
from stgp.trees.nodes import Call, Definitions, Lambda, Node, Variable
from stgp.trees.primitive import AnyPrimitive
from stgp.types.subtyping import is_subtype
from stgp.types.terms import FunctionType, Type, members

MAX_SCARCE_TYPES = 8
"""The most types, in one scope, that only a lambda's parameter can give."""

Pin: TypeAlias = AnyPrimitive | Node | None
"""What a slot is kept for: one primitive, a lambda, or definitions."""


class ScarcityError(StgpError):
    """A set is past `MAX_SCARCE_TYPES`."""


def fills(symbol: Symbol, type_: Type, pin: Pin) -> bool:
    """Whether a symbol may be the root in a slot, scope apart."""
    if not isinstance(symbol, Node):
        return pin is None and is_subtype(symbol.type, type_)
    if isinstance(pin, Node):
        return type(symbol) is type(pin) and symbol.fits(type_)
    if pin is not None:
        return isinstance(symbol, Call) and symbol.primitive == pin and symbol.fits(type_)
    return type(symbol) is not Definitions and symbol.fits(type_)


@attrs.define(eq=False, repr=False)
class Row:
    """One type in one table. `branches` gives each node with children the rows of those."""

    type: Type
    leaves: list[Symbol] = attrs.Factory(list)
    branches: dict[Node, tuple[Row, ...]] = attrs.Factory(dict)
    sizes: list[float] = attrs.Factory(list)
    fullest: int = 0
    """The least depth at which every way to fill the slot is open."""
    _choices: dict[tuple[int, float], Choice] = attrs.Factory(dict)
    roomy: float = 0
    """The size past which more room opens no further branch."""
    _possible: int = 0

    def least_size(self, depth: int) -> float:
        """The size of the smallest tree that fits within a depth; infinite if there is none."""
        sizes = self.sizes
        return sizes[depth] if depth < len(sizes) else sizes[-1]

    @property
    def least_depth(self) -> int | None:
        return next((depth for depth, size in enumerate(self.sizes) if size < math.inf), None)

    def branch_sizes(self, depth: int) -> list[float]:
        """The size of the smallest tree under each branch, within a depth."""
        if depth == 0:
            return [math.inf] * len(self.branches)
        sizes = {
            rows: 1 + sum([row.least_size(depth - 1) for row in rows])
            for rows in set(self.branches.values())
        }
        return list(map(sizes.__getitem__, self.branches.values()))

    def functions(self, depth: int, size: int) -> Choice:
        """The branches that can be completed within a depth and a size."""
        # Past these bounds more room changes nothing, which keeps the memo small.
        deepest, roomy = len(self.sizes), self.roomy
        key = depth if depth < deepest else deepest, size if size < roomy else roomy
        if key not in self._choices:
            sized = zip(self.branches, self.branch_sizes(key[0]), strict=True)
            self._choices[key] = Choice.of([node for node, least in sized if least <= key[1]])
        return self._choices[key]

    def deepen(self) -> bool:
        """Fill in one more depth, and say whether that depth made a difference."""
        depth = len(self.sizes)
        finite = [size for size in self.branch_sizes(depth) if size < math.inf]
        if len(finite) > self._possible:
            self._possible, self.fullest = len(finite), depth
        self.roomy = max([self.roomy, *finite])
        self.sizes.append(1 if self.leaves else min(finite, default=math.inf))
        return depth == 0 or self.sizes[-1] != self.sizes[-2]


class Tables:
    """The rows of some symbols, each worked out when it is first asked for."""

    def __init__(
        self, symbols: Iterable[Symbol], root: AnyPrimitive | None, bound: Sequence[Type]
    ) -> None:
        """`bound` are the types in the signatures of the functions that a program starts with."""
        self.symbols = dict.fromkeys(symbols)
        self._root = root
        slots = dict.fromkeys(slot for symbol in self.symbols for slot in params_of(symbol))
        passed = (type_ for slot in slots for type_ in binds_of(slot))
        self.supply = Supply([*(symbol.type for symbol in self.symbols), *passed, *bound])
        live = self.supply.reach(list(self.symbols), bound, is_hopeful=True)
        self._live = {symbol: n for n, symbol in enumerate(self.symbols) if symbol in live}
        self._by_type: dict[Type, list[Symbol]] = {}
        for symbol in self._live:
            self._by_type.setdefault(symbol.type, []).append(symbol)
        self._fitting: dict[tuple[Type, Pin], list[Symbol]] = {}
        self._rows: dict[tuple[Type, Scope, Pin], Row] = {}
        self._plenty: dict[bool, set[Type]] = {}
        self._depths = 1

    def fitting(self, type_: Type, scope: Scope, pin: Pin) -> list[Symbol]:
        """All that may be the root in a slot."""
        if isinstance(pin, Node):
            return [pin]
        if (type_, pin) not in self._fitting:
            near = (s for t in self.supply.fitting(type_) for s in self._by_type.get(t, ()))
            lambdas = [Lambda.of(t) for t in members(type_) if isinstance(t, FunctionType)]
            found = dict.fromkeys(
                [*sorted(near, key=self._live.__getitem__), *literal_constants(type_), *lambdas]
            )
            self._fitting[type_, pin] = [s for s in found if pin is None or fills(s, type_, pin)]
        shared = self._fitting[type_, pin]
        if not scope.variables:
            shared = [symbol for symbol in shared if not isinstance(symbol, Variable)]
        return shared + [symbol for symbol in scope.symbols if fills(symbol, type_, pin)]

    def places(self, node: Node, scope: Scope) -> Iterator[tuple[Type, Scope, Pin]]:
        """The slot of each child of a node."""
        pins: list[Pin] = [None] * len(node.params)
        if isinstance(node, Definitions):
            pins = [*map(Lambda.of, node.functions), self._root]
        return zip(node.params, scope.under(node), pins, strict=True)

    def row(self, type_: Type, scope: Scope, pin: Pin = None) -> Row:
        key = type_, self._outline(scope), pin
        if key not in self._rows:
            fresh = self._spread(key)
            # Sizes only fall as the depth grows. Once a depth changes none, and the rows that
            # were known before have settled too, no later one will.
            for depth in range(MAX_DEPTH + 1):
                changed = [row.deepen() for row in fresh]
                if any(changed):
                    self._depths = max(self._depths, depth + 1)
                elif depth >= self._depths:
                    break
        return self._rows[key]

    def _spread(self, start: tuple[Type, Scope, Pin]) -> list[Row]:
        """Make a row, and all the new ones that it leads to."""
        keys, rows = [start], self._rows
        rows[start] = Row(start[0])

        def row_at(key: tuple[Type, Scope, Pin]) -> Row:
            if (row := rows.get(key)) is None:
                row = rows[key] = Row(key[0])
                keys.append(key)
            return row

        for key in keys:
            row, scope = rows[key], key[1]
            for symbol in self.fitting(*key):
                if not isinstance(symbol, Node) or not symbol.params:
                    row.leaves.append(symbol)
                elif isinstance(symbol, Call):
                    row.branches[symbol] = tuple([row_at((t, scope, None)) for t in symbol.params])
                else:
                    places = self.places(symbol, scope)
                    under = (row_at((t, self._outline(inner), pin)) for t, inner, pin in places)
                    row.branches[symbol] = tuple(under)
        return [rows[key] for key in keys]

    def _outline(self, scope: Scope) -> Scope:
        if not scope.bound:
            return scope
        scarce = [t for t in dict.fromkeys(scope.bound) if self._is_scarce(t, scope.variables)]
        if len(scarce) > MAX_SCARCE_TYPES:
            raise ScarcityError(
                f"Lambdas take more than {MAX_SCARCE_TYPES} types that nothing else can "
                f"give: {', '.join(map(str, scarce))}. Add constants of some of them."
            )
        return Scope(tuple(sorted(scarce, key=str)), scope.functions, scope.variables)

    def _is_scarce(self, type_: Type, variables: bool) -> bool:
        if variables not in self._plenty:
            seen = [s for s in self._live if variables or not isinstance(s, Variable)]
            self._plenty[variables] = {
                s.type for s in self.supply.reach(seen, (), is_hopeful=False)
            }
        return self._plenty[variables].isdisjoint(self.supply.fitting(type_))


def reachable(start: Row) -> Iterator[tuple[Row, Symbol]]:
    """Each row and symbol that appears in some complete tree for a row."""
    rows, seen = [start], {start}
    for row in rows:
        yield from ((row, leaf) for leaf in row.leaves)
        for (node, under), size in zip(
            row.branches.items(), row.branch_sizes(MAX_DEPTH), strict=True
        ):
            if size < math.inf:
                yield row, node
                rows.extend(child for child in dict.fromkeys(under) if child not in seen)
                seen.update(under)
