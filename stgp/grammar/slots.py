"""A place for a subtree, and the ways to fill it."""

from __future__ import annotations

from collections.abc import Callable

from stgp.grammar.choice import Choice
from stgp.grammar.scope import Scope
from stgp.grammar.tables import Pin, Tables, fills
from stgp.grammar.vocabulary import literal_constants, params_of
from stgp.trees.expr import Expr
from stgp.trees.nodes import BranchCall, Call, Constant, Node
from stgp.types.terms import Type

_MAX_SLOTS = 20_000
"""How many are remembered. Lambdas nest in countless ways."""


class Slots:
    """The slots of one grammar. Only if it `is_scoped` can a subtree refer to what is around it."""

    def __init__(self, tables: Tables, is_scoped: bool) -> None:
        self.tables = tables
        self.is_scoped = is_scoped
        self._known: dict[tuple[Type, Scope, Pin], Slot] = {}

    def __call__(self, type_: Type, scope: Scope = Scope(), pin: Pin = None) -> Slot:  # noqa: B008
        key = type_, scope, pin
        if key not in self._known:
            if len(self._known) >= _MAX_SLOTS:
                for slot in self._known.values():
                    slot.forget()
                self._known.clear()
            self._known[key] = Slot(self, type_, scope, pin)
        return self._known[key]


class _Verdicts(dict[Node, bool]):
    """Whether each node has the type for a slot. A known one takes no Python code to look up."""

    def __init__(self, type_: Type, pin: Pin) -> None:
        self._type, self._pin = type_, pin
        self._constants: dict[Type, bool] = {}
        self._takes_values = bool(literal_constants(type_))

    def __missing__(self, node: Node) -> bool:
        if type(node) is not Constant:
            return self.setdefault(node, fills(node, self._type, self._pin))
        # There is no end of constants, so only their types are remembered.
        if self._takes_values or (verdict := self._constants.get(node.type)) is None:
            verdict = self._constants[node.type] = fills(node, self._type, self._pin)
        return verdict


class _Below(dict[Node, tuple["Slot", ...]]):
    def __init__(self, slots: Slots, scope: Scope) -> None:
        self._slots, self._scope = slots, scope

    def __missing__(self, node: Node) -> tuple[Slot, ...]:
        if not node.params:
            return ()
        places = self._slots.tables.places(node, self._scope)
        return self.setdefault(node, tuple(self._slots(*place) for place in places))


class Slot:
    """`accepts(node)` says whether a subtree with that root has the right type, and `under(node)`
    gives the slots of its arguments."""

    def __init__(self, slots: Slots, type_: Type, scope: Scope, pin: Pin) -> None:
        self.type, self.scope, self.pin = type_, scope, pin
        self.row = row = slots.tables.row(type_, scope, pin)
        self.functions = row.functions
        self._slots = slots
        leaves = row.leaves
        if scope.bound:  # A row knows only the outline of a scope.
            leaves = [s for s in slots.tables.fitting(type_, scope, pin) if not params_of(s)]
        self.leaves = Choice.of(leaves)
        self.least_size: Callable[[int], float] = (lambda depth: 1) if leaves else row.least_size
        self._below = _Below(slots, scope)
        self.accepts: Callable[[Node], bool] = _Verdicts(type_, pin).__getitem__
        self.under: Callable[[Node], tuple[Slot, ...]] = self._below.__getitem__

    def forget(self) -> None:
        self._below.clear()

    def __repr__(self) -> str:
        return f"<Slot {self.type}>"

    def takes(self, expr: Expr[object], first: int, last: int) -> bool:
        """Whether the subtree in a span may move here: it fits, and finds what it refers to."""
        return self.accepts(expr.nodes[first]) and not (
            self._slots.is_scoped and self.scope.stranger(expr, first, last)
        )

    def stand_ins(self, node: Node | None) -> Choice:
        """What else could fill this slot with as many children. `None` is a drawn constant."""
        if node is None:
            return self.leaves
        symbols = self.row.branches if node.params else self.leaves.symbols
        return Choice.of(
            [
                symbol
                for symbol in symbols
                if symbol.name != node.name
                and len(params_of(symbol)) == len(node.params)
                and (not node.params or _is_plain(symbol, node))
            ]
        )


def _is_plain(*nodes: object) -> bool:
    """Whether some nodes leave the scope of their children as it is."""
    return all(isinstance(node, Call | BranchCall) for node in nodes)
