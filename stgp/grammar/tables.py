"""Montana's possibility tables, extended from depth to size.

For each type and each depth they hold the size of the smallest tree that fits. A choice made
through them can always be completed within both limits, so nothing ever backtracks.

Every scope could need tables of its own, but there are endless scopes. So a lambda's parameter
counts here only if its type is *scarce*: nothing else in the set can give it. Scopes with the same
scarce types share their rows, and most sets need only one or two such groups. Inside a lambda a
table may therefore overstate a least size, but it never understates one.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import TypeAlias

import attrs

from stgp.errors import StgpError
from stgp.grammar.choice import WeightedSymbols
from stgp.grammar.producible import ProducibleTypes, lambda_params_of
from stgp.grammar.scope import Scope
from stgp.grammar.vocabulary import Choosable, literal_constants, params_of
from stgp.trees.depths import MAX_DEPTH
from stgp.trees.nodes import Call, Definitions, Lambda, Node, Variable
from stgp.trees.primitive import AnyPrimitive
from stgp.types.subtyping import is_subtype
from stgp.types.terms import FunctionType, Type, members

MAX_SCARCE_TYPES = 8
"""The most types, in one scope, that only a lambda's parameter can give."""

Pin: TypeAlias = AnyPrimitive | Node | None
"""What the root in a slot is restricted to: one primitive, a lambda, definitions, or nothing."""


class ScarcityError(StgpError):
    """A scope has more than `MAX_SCARCE_TYPES` scarce types."""


def fills(symbol: Choosable, type_: Type, pin: Pin) -> bool:
    """Whether a symbol has the type, and meets the pin, of a slot. Its scope is not checked."""
    if not isinstance(symbol, Node):
        return pin is None and is_subtype(symbol.type, type_)
    if isinstance(pin, Node):
        return type(symbol) is type(pin) and symbol.fits(type_)
    if pin is not None:
        return isinstance(symbol, Call) and symbol.primitive == pin and symbol.fits(type_)
    return type(symbol) is not Definitions and symbol.fits(type_)


@attrs.define(eq=False, repr=False)
class SlotOptions:
    """The ways to fill a slot of one type, in one group of scopes.

    Attributes:
        leaves: The symbols without children that fit.
        branches: Each node with children that fits, and the rows of its children.
        sizes: By depth, the size of the smallest tree. The last entry holds for all greater depths.
        fullest: The least depth within which every possible branch can be completed.
        roomy: The size above which a higher limit makes no further branch possible.
    """

    type: Type
    leaves: list[Choosable] = attrs.Factory(list)
    branches: dict[Node, tuple[SlotOptions, ...]] = attrs.Factory(dict)
    sizes: list[float] = attrs.Factory(list)
    full_depth: int = 0
    full_size: float = 0
    _choices: dict[tuple[int, float], WeightedSymbols] = attrs.Factory(dict)
    _possible_count: int = 0

    def least_size(self, depth: int) -> float:
        """The size of the smallest tree that fits within a depth; infinite if there is none."""
        sizes = self.sizes
        return sizes[depth] if depth < len(sizes) else sizes[-1]

    @property
    def least_depth(self) -> int | None:
        """The depth of the shallowest tree that fits, or `None` if no tree does."""
        return next((depth for depth, size in enumerate(self.sizes) if size < math.inf), None)

    def branch_sizes(self, depth: int) -> list[float]:
        """The size of the smallest tree under each branch, within a depth."""
        if depth == 0:
            return [math.inf] * len(self.branches)
        sizes = []
        for children in self.branches.values():  # Plain loops: this is the hot path of large sets.
            size: float = 1
            for child in children:
                size += child.least_size(depth - 1)
            sizes.append(size)
        return sizes

    def branches_within(self, depth: int, size: int) -> WeightedSymbols:
        """The branches that can be completed within a depth and a size."""
        # Higher limits than these change nothing, so clamping them keeps the cache small.
        key = min(depth, len(self.sizes)), min(size, self.full_size)
        if key not in self._choices:
            sized = zip(self.branches, self.branch_sizes(key[0]), strict=True)
            self._choices[key] = WeightedSymbols.of(
                [node for node, least in sized if least <= key[1]]
            )
        return self._choices[key]

    def deepen(self) -> bool:
        """Append the least size for the next depth. Returns whether it differs from the last."""
        depth = len(self.sizes)
        finite = [size for size in self.branch_sizes(depth) if size < math.inf]
        if len(finite) > self._possible_count:
            self._possible_count, self.full_depth = len(finite), depth
        self.full_size = max([self.full_size, *finite])
        self.sizes.append(1 if self.leaves else min(finite, default=math.inf))
        return depth == 0 or self.sizes[-1] != self.sizes[-2]


class Tables:
    """The rows for a set's symbols. Each is computed when it is first asked for."""

    def __init__(
        self, symbols: Iterable[Choosable], root: AnyPrimitive | None, bound: Sequence[Type]
    ) -> None:
        """`root` is as in `Grammar`. `bound` are the types in the signatures of the set's ADFs."""
        self.symbols = dict.fromkeys(symbols)
        self._root = root
        slots = dict.fromkeys(slot for symbol in self.symbols for slot in params_of(symbol))
        lambda_params = (type_ for slot in slots for type_ in lambda_params_of(slot))
        self.producible = ProducibleTypes(
            [*(symbol.type for symbol in self.symbols), *lambda_params, *bound]
        )
        completable = self.producible.completable(list(self.symbols), bound, assume_lambdas=True)
        self._completable = {
            symbol: n for n, symbol in enumerate(self.symbols) if symbol in completable
        }
        self._by_type: dict[Type, list[Choosable]] = {}
        for symbol in self._completable:
            self._by_type.setdefault(symbol.type, []).append(symbol)
        self._fitting: dict[tuple[Type, Pin], list[Choosable]] = {}
        self._rows: dict[tuple[Type, Scope, Pin], SlotOptions] = {}
        self._common_types: dict[bool, set[Type]] = {}
        self._settled_depth = 1

    def fitting(self, type_: Type, scope: Scope, pin: Pin) -> list[Choosable]:
        """The symbols that may be the root in a slot, in the order in which the set lists them."""
        if isinstance(pin, Node):
            return [pin]
        if (type_, pin) not in self._fitting:
            candidates = (
                s for t in self.producible.fitting(type_) for s in self._by_type.get(t, ())
            )
            lambdas = [Lambda.of(t) for t in members(type_) if isinstance(t, FunctionType)]
            found = dict.fromkeys(
                [
                    *sorted(candidates, key=self._completable.__getitem__),
                    *literal_constants(type_),
                    *lambdas,
                ]
            )
            self._fitting[type_, pin] = [s for s in found if pin is None or fills(s, type_, pin)]
        shared = self._fitting[type_, pin]
        if not scope.variables:
            shared = [symbol for symbol in shared if not isinstance(symbol, Variable)]
        return shared + [symbol for symbol in scope.symbols if fills(symbol, type_, pin)]

    def child_slots(self, node: Node, scope: Scope) -> Iterator[tuple[Type, Scope, Pin]]:
        """The type, the scope and the pin of the slot of each child of a node."""
        pins: list[Pin] = [None] * len(node.params)
        if isinstance(node, Definitions):
            pins = [*map(Lambda.of, node.functions), self._root]
        return zip(node.params, scope.under(node), pins, strict=True)

    def row(self, type_: Type, scope: Scope, pin: Pin = None) -> SlotOptions:
        """The row for a slot, with its sizes filled in."""
        key = type_, self._scarce_part(scope), pin
        if key not in self._rows:
            new_rows = self._add_rows(key)
            # Sizes only fall as the depth grows. So stop at the first depth that changes no new
            # row, provided that the older rows, which these may refer to, have settled by then.
            for depth in range(MAX_DEPTH + 1):
                changed = [row.deepen() for row in new_rows]
                if any(changed):
                    self._settled_depth = max(self._settled_depth, depth + 1)
                elif depth >= self._settled_depth:
                    break
        return self._rows[key]

    def is_producible(self, type_: Type) -> bool:
        """Whether some tree has a type, outside any lambda."""
        return self.row(type_, Scope()).least_depth is not None

    def can_complete(self, call: Call) -> bool:
        """Whether a call can be given all its arguments, outside any lambda."""
        return call in self._completable and all(map(self.is_producible, call.params))

    def _add_rows(self, start: tuple[Type, Scope, Pin]) -> list[SlotOptions]:
        """Add the row for a key, and each missing row that it leads to. Their sizes are empty."""
        keys, rows = [start], self._rows
        rows[start] = SlotOptions(start[0])

        def row_at(key: tuple[Type, Scope, Pin]) -> SlotOptions:
            if (row := rows.get(key)) is None:
                row = rows[key] = SlotOptions(key[0])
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
                    child_slots = self.child_slots(symbol, scope)
                    under = (
                        row_at((t, self._scarce_part(inner), pin)) for t, inner, pin in child_slots
                    )
                    row.branches[symbol] = tuple(under)
        return [rows[key] for key in keys]

    def _scarce_part(self, scope: Scope) -> Scope:
        """A scope with only its scarce parameters, in a fixed order, as the key of its rows."""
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
        """Whether only a lambda's parameter can give a type. `variables` is as in `Scope`."""
        if variables not in self._common_types:
            visible = [s for s in self._completable if variables or not isinstance(s, Variable)]
            self._common_types[variables] = {
                s.type for s in self.producible.completable(visible, (), assume_lambdas=False)
            }
        return self._common_types[variables].isdisjoint(self.producible.fitting(type_))


def reachable(start: SlotOptions) -> Iterator[tuple[SlotOptions, Choosable]]:
    """Each row and symbol that appears in some complete tree for a row."""
    rows, seen = [start], {start}
    for row in rows:
        yield from ((row, leaf) for leaf in row.leaves)
        sizes = row.branch_sizes(MAX_DEPTH)
        for (node, under), size in zip(row.branches.items(), sizes, strict=True):
            if size < math.inf:
                yield row, node
                rows.extend(child for child in dict.fromkeys(under) if child not in seen)
                seen.update(under)
