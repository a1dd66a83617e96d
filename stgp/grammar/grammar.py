"""The language of one primitive set."""

import functools

from stgp.errors import StgpError, TypeMismatchError, brief
from stgp.grammar.tables import Slot, Tables, reachable
from stgp.grammar.vocabulary import Symbol, Vocabulary, literal_constants
from stgp.trees.constants import Ephemeral
from stgp.trees.depths import parent_of
from stgp.trees.expr import Expr
from stgp.trees.nodes import Call, Constant, Node, Variable, mismatch
from stgp.trees.primitive import AnyPrimitive


class Grammar:
    """A vocabulary with its tables. `start` is the slot of a whole program."""

    def __init__(self, vocabulary: Vocabulary, root: AnyPrimitive | None = None) -> None:
        self.vocabulary = vocabulary
        self.signature = vocabulary.signature
        self.tables = Tables(vocabulary.symbols())
        self.start = self.tables.new_slot(self.signature.result, root)
        self._primitives = frozenset(vocabulary.primitives)
        self._variables = vocabulary.variables

    def __reduce__(self) -> tuple[object, ...]:
        return Grammar, (self.vocabulary, self.start.only)

    @functools.cached_property
    def usable(self) -> tuple[Symbol, ...]:
        """The symbols that appear in some program."""
        return tuple(dict.fromkeys(production.symbol for _, production in reachable(self.start)))

    @functools.cached_property
    def constants(self) -> tuple[Constant, ...]:
        """The fixed constants, with those that enums and `Literal` types supply."""
        symbols = [production.symbol for production in self.tables.productions]
        slots = [self.start.type, *(t for s in symbols if isinstance(s, Node) for t in s.params)]
        supplied = [constant for slot in slots for constant in literal_constants(slot)]
        return tuple(dict.fromkeys([*(s for s in symbols if isinstance(s, Constant)), *supplied]))

    def slot_at(self, expr: Expr[object], position: int) -> Slot:
        """The slot that a position of a whole program fills."""
        if position == 0:
            return self.start
        parent, index = parent_of(expr.depths, position)
        return self.tables.slots_under(expr.nodes[parent])[index]

    def source_of(self, node: Constant) -> Ephemeral | None:
        """An ephemeral that could have drawn a constant."""
        return next((source for source in self.vocabulary.ephemerals if source.admits(node)), None)

    def check_members(self, expr: Expr[object]) -> None:
        """Refuse a tree that uses another set's primitives or variables. Any constant may run."""
        if not isinstance(expr, Expr):
            raise StgpError(f"A program is a tree, but this is {brief(expr)}.")
        for node in expr.nodes:
            if isinstance(node, Call) and node.primitive not in self._primitives:
                raise StgpError(f"The primitive {node.name} is not in this set; add it.")
            if isinstance(node, Variable) and node not in self._variables:
                raise StgpError(f"{node.name}: {node.type} is not a parameter of {self.signature}.")

    def check_program(self, expr: Expr[object]) -> None:
        """Refuse a tree that cannot stand for the set's signature."""
        self.check_members(expr)
        if not expr.node.fits(self.start.type):
            raise TypeMismatchError(mismatch("the program", self.start.type, expr.node))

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
