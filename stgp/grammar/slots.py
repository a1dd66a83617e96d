"""`Slot`: a place for a subtree, and the ways to fill it. Operators choose through slots."""

from __future__ import annotations

from collections.abc import Callable

from stgp.grammar.choice import WeightedSymbols
from stgp.grammar.scope import Scope
from stgp.grammar.tables import Pin, Tables, fills
from stgp.grammar.vocabulary import literal_constants, params_of
from stgp.trees.expr import Expr
from stgp.trees.nodes import BranchCall, Call, Constant, Node
from stgp.types.terms import Type

_MAX_SLOTS = 20_000
"""The size at which the cache of slots is emptied. Nested lambdas make endless scopes."""


class Slots:
    """Makes and caches the slots of one grammar. `is_scoped` is as in `Grammar`."""

    def __init__(self, tables: Tables, is_scoped: bool) -> None:
        self.tables = tables
        self.is_scoped = is_scoped
        self._cache: dict[tuple[Type, Scope, Pin], Slot] = {}

    def __call__(self, type_: Type, scope: Scope = Scope(), pin: Pin = None) -> Slot:  # noqa: B008
        key = type_, scope, pin
        if key not in self._cache:
            if len(self._cache) >= _MAX_SLOTS:
                for slot in self._cache.values():
                    slot.clear_cache()
                self._cache.clear()
            self._cache[key] = Slot(self, type_, scope, pin)
        return self._cache[key]


class _AcceptedNodes(dict[Node, bool]):
    """A cache of whether each node may be the root in a slot. A hit runs no Python code."""

    def __init__(self, type_: Type, pin: Pin) -> None:
        self._type, self._pin = type_, pin
        self._constants: dict[Type, bool] = {}
        self._has_literals = bool(literal_constants(type_))

    def __missing__(self, node: Node) -> bool:
        if type(node) is not Constant:
            return self.setdefault(node, fills(node, self._type, self._pin))
        # Constants are endless, so they are cached by type, unless a `Literal` makes values matter.
        if self._has_literals or (is_accepted := self._constants.get(node.type)) is None:
            is_accepted = self._constants[node.type] = fills(node, self._type, self._pin)
        return is_accepted


class _ChildSlots(dict[Node, tuple["Slot", ...]]):
    """A cache of the slots of each node's children, in one scope. A hit runs no Python code."""

    def __init__(self, slots: Slots, scope: Scope) -> None:
        self._slots, self._scope = slots, scope

    def __missing__(self, node: Node) -> tuple[Slot, ...]:
        if not node.params:
            return ()
        places = self._slots.tables.child_slots(node, self._scope)
        return self.setdefault(node, tuple(self._slots(*place) for place in places))


class Slot:
    """A place for a subtree: a type, in a scope, and perhaps with a `Pin` on its root.

    Attributes:
        row: Its row of the possibility tables.
        leaves: The leaves that fit it.
        branches_within: A function of a depth and a size that gives the branches that fit them.
        least_size: `least_size(depth)` gives the size of the smallest tree within a depth.
        accepts: `accepts(node)` says whether a subtree with that root has the right type.
        under: `under(node)` gives the slots of that node's children.
    """

    def __init__(self, slots: Slots, type_: Type, scope: Scope, pin: Pin) -> None:
        self.type, self.scope, self.pin = type_, scope, pin
        self.row = row = slots.tables.row(type_, scope, pin)
        self.branches_within = row.branches_within
        self._slots = slots
        leaves = row.leaves
        if scope.bound:  # Rows are shared between scopes, so they lack most lambda parameters.
            leaves = [s for s in slots.tables.fitting(type_, scope, pin) if not params_of(s)]
        self.leaves = WeightedSymbols.of(leaves)
        self.least_size: Callable[[int], float] = (lambda depth: 1) if leaves else row.least_size
        self._child_slots = _ChildSlots(slots, scope)
        self.accepts: Callable[[Node], bool] = _AcceptedNodes(type_, pin).__getitem__
        self.under: Callable[[Node], tuple[Slot, ...]] = self._child_slots.__getitem__

    def clear_cache(self) -> None:
        self._child_slots.clear()

    def __repr__(self) -> str:
        return f"<Slot {self.type}>"

    def fits_subtree(self, expr: Expr[object], first: int, last: int) -> bool:
        """Whether the subtree `expr.nodes[first:last]` has the type and the scope to move here."""
        return self.accepts(expr.nodes[first]) and not (
            self._slots.is_scoped and self.scope.first_out_of_scope(expr, first, last)
        )

    def point_replacements(self, node: Node | None) -> WeightedSymbols:
        """The other symbols with as many children as `node` that fit here, for point mutation.

        `None` stands for a constant from an ephemeral, which any leaf may replace.
        """
        if node is None:
            return self.leaves
        symbols = self.row.branches if node.params else self.leaves.symbols
        return WeightedSymbols.of(
            [
                symbol
                for symbol in symbols
                if symbol.name != node.name
                and len(params_of(symbol)) == len(node.params)
                and (not node.params or _keep_scope(symbol, node))
            ]
        )


def _keep_scope(*nodes: object) -> bool:
    """Whether some nodes leave the scope of their children as it is."""
    return all(isinstance(node, Call | BranchCall) for node in nodes)
