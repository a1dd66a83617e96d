"""The language of one primitive set."""

import functools

from stgp.errors import StgpError, TypeMismatchError, brief
from stgp.grammar.scope import Scope
from stgp.grammar.slots import Slot, Slots
from stgp.grammar.tables import Tables, reachable
from stgp.grammar.vocabulary import Symbol, Vocabulary, literal_constants, params_of
from stgp.trees.constants import Ephemeral
from stgp.trees.expr import Expr
from stgp.trees.nodes import Call, Constant, Definitions, Node, Variable, mismatch
from stgp.trees.primitive import AnyPrimitive
from stgp.types.terms import FunctionType, members, walk


class Grammar:
    """A vocabulary with its tables. `start` is the slot of a whole program."""

    def __init__(self, vocabulary: Vocabulary, root: AnyPrimitive | None = None) -> None:
        self.vocabulary, self.root = vocabulary, root
        self.signature = signature = vocabulary.signature
        self.tables = Tables(
            vocabulary.symbols(), root, [t for own in vocabulary.functions or () for t in own.args]
        )
        self._wanted = dict.fromkeys(t for s in self.tables.symbols for t in params_of(s))
        self.has_lambdas = any(
            isinstance(part, FunctionType) for slot in self._wanted for part in members(slot)
        )
        own = vocabulary.functions
        self.is_scoped = self.has_lambdas or own is not None
        self.slots = Slots(self.tables, self.is_scoped)
        pin = root if own is None else Definitions.of(own, signature.result)
        self.start = self.slots(signature.result, pin=pin)
        self._primitives = frozenset(vocabulary.primitives)
        self._variables = vocabulary.variables

    def __reduce__(self) -> tuple[object, ...]:
        return Grammar, (self.vocabulary, self.root)

    @functools.cached_property
    def usable(self) -> tuple[Symbol, ...]:
        """The symbols that appear in some program."""
        return tuple(dict.fromkeys(symbol for _, symbol in reachable(self.start.row)))

    @functools.cached_property
    def runnable(self) -> tuple[Symbol, ...]:
        """The same for a kernel, to which calls that differ only in their units are one."""
        plain = (s.without_units() if isinstance(s, Node) else s for s in self.usable)
        return tuple(dict.fromkeys(plain))

    @functools.cached_property
    def constants(self) -> tuple[Constant, ...]:
        """The fixed constants, with those that enums and `Literal` types supply."""
        own = self.vocabulary.functions or ()
        slots = [part for slot in (self.start.type, *self._wanted, *own) for part in walk(slot)]
        symbols = [*self.tables.symbols, *(c for slot in slots for c in literal_constants(slot))]
        return tuple(dict.fromkeys(symbol for symbol in symbols if isinstance(symbol, Constant)))

    def slot_at(self, expr: Expr[object], position: int) -> Slot:
        """The slot that a position of a whole program fills."""
        if position == 0:
            return self.start
        depth = expr.depths[position]
        parent = expr.depths.rfind(depth - 1, 0, position)
        above = self.slot_at(expr, parent) if self.is_scoped else self.start
        return above.under(expr.nodes[parent])[expr.depths.count(depth, parent, position)]

    def source_of(self, node: Constant) -> Ephemeral | None:
        """An ephemeral that could have drawn a constant."""
        return next((source for source in self.vocabulary.ephemerals if source.admits(node)), None)

    def fits_any_scope(self, node: Node) -> bool:
        """Whether a node is one of the set's, and refers to no lambda or function around it."""
        if isinstance(node, Call):
            return node.primitive in self._primitives
        if isinstance(node, Constant):
            return self.has_constant(node)
        return node in self._variables

    def check_members(self, expr: Expr[object], scope: Scope = Scope()) -> None:  # noqa: B008
        """Refuse a tree that uses another set's primitives or variables. Any constant may run."""
        if not isinstance(expr, Expr):
            raise StgpError(f"A program is a tree, but this is {brief(expr)}.")
        for node in expr.nodes:
            if isinstance(node, Call) and node.primitive not in self._primitives:
                raise StgpError(f"The primitive {node.name} is not in this set; add it.")
            if isinstance(node, Variable) and node.index is None and node not in self._variables:
                raise StgpError(f"{node.name}: {node.type} is not a parameter of {self.signature}.")
        if stranger := scope.stranger(expr, 0, expr.size):
            raise StgpError(f"{stranger.name}: {stranger.type} is out of its scope in {expr}")
        if any(isinstance(node, Definitions) for node in expr.nodes[1:]):
            raise StgpError(f"Functions can be defined only at the root of a program: {expr}")

    def check_program(self, expr: Expr[object]) -> None:
        """Refuse a tree that cannot stand for the set's signature."""
        self.check_members(expr)
        if not expr.node.fits(self.start.type):
            raise TypeMismatchError(
                mismatch("the program", self.start.type, expr.node, self.vocabulary.aliases)
            )

    def check_constants(self, expr: Expr[object]) -> None:
        """Refuse a tree with a constant that the set could not have made, or read back."""
        for node in expr.nodes:
            if isinstance(node, Constant) and not self.has_constant(node):
                raise StgpError(f"The constant {node.name} is not in this set. {self.offer}")

    def has_constant(self, node: Constant) -> bool:
        return node in self.constants or self.source_of(node) is not None

    @property
    def offer(self) -> str:
        """A sentence on which constants there are."""
        names = [node.name for node in self.constants]
        names = names[:12] + ["..."] * (len(names) > 12)
        names += [f"{source.type} {source.values}" for source in self.vocabulary.ephemerals]
        return f"It has: {', '.join(names)}." if names else "It has no constants."
