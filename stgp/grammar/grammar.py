"""`Grammar`: which trees are programs of a primitive set."""

import functools

from stgp.errors import StgpError, TypeMismatchError, brief
from stgp.grammar.scope import Scope
from stgp.grammar.slots import Slot, Slots
from stgp.grammar.tables import Tables, reachable
from stgp.grammar.vocabulary import Choosable, Vocabulary, literal_constants, params_of
from stgp.trees.constants import Ephemeral
from stgp.trees.expr import Expr
from stgp.trees.nodes import Call, Constant, Definitions, Node, Variable, mismatch_message
from stgp.trees.primitive import AnyPrimitive
from stgp.types.terms import FunctionType, members, walk

_MAX_LISTED = 12
"""The most constants that an error message lists."""


class Grammar:
    """A vocabulary with its possibility tables.

    Attributes:
        root: The primitive that every evolved program must start with, if any.
        has_lambdas: Whether some primitive takes a function.
        is_scoped: Whether a subtree can refer to a lambda's parameters or a program's functions.
        slots: Gives the `Slot` for a type and a scope.
        start: The slot of a whole program.
    """

    def __init__(self, vocabulary: Vocabulary, root: AnyPrimitive | None = None) -> None:
        self.vocabulary, self.root = vocabulary, root
        self.signature = signature = vocabulary.signature
        functions = vocabulary.functions
        function_types = [type_ for function in functions or () for type_ in function.args]
        self.tables = Tables(vocabulary.symbols(), root, function_types)
        self._slot_types = dict.fromkeys(t for s in self.tables.symbols for t in params_of(s))
        self.has_lambdas = any(
            isinstance(part, FunctionType) for slot in self._slot_types for part in members(slot)
        )
        self.is_scoped = self.has_lambdas or functions is not None
        self.slots = Slots(self.tables, self.is_scoped)
        pin = root if functions is None else Definitions.of(functions, signature.result)
        self.start = self.slots(signature.result, pin=pin)
        self._primitives = frozenset(vocabulary.primitives)
        self._variables = vocabulary.variables

    def __reduce__(self) -> tuple[object, ...]:
        return Grammar, (self.vocabulary, self.root)

    @functools.cached_property
    def usable(self) -> tuple[Choosable, ...]:
        """The symbols that appear in some program."""
        return tuple(dict.fromkeys(symbol for _, symbol in reachable(self.start.row)))

    @functools.cached_property
    def runnable(self) -> tuple[Choosable, ...]:
        """The `usable` symbols without their units, so that each is compiled only once."""
        plain = (s.without_units() if isinstance(s, Node) else s for s in self.usable)
        return tuple(dict.fromkeys(plain))

    @functools.cached_property
    def constants(self) -> tuple[Constant, ...]:
        """The fixed constants, with those that enums and `Literal` types supply."""
        functions = self.vocabulary.functions or ()
        slots = [
            part for slot in (self.start.type, *self._slot_types, *functions) for part in walk(slot)
        ]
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
        """Refuse a tree with another set's primitives or variables, or a node out of scope.

        Constants are not checked, since any constant can be evaluated.
        """
        if not isinstance(expr, Expr):
            raise StgpError(f"A program is a tree, but this is {brief(expr)}.")
        for node in expr.nodes:
            if isinstance(node, Call) and node.primitive not in self._primitives:
                raise StgpError(f"The primitive {node.name} is not in this set; add it.")
            if isinstance(node, Variable) and node.index is None and node not in self._variables:
                raise StgpError(f"{node.name}: {node.type} is not a parameter of {self.signature}.")
        if out_of_scope := scope.first_out_of_scope(expr, 0, expr.size):
            raise StgpError(
                f"{out_of_scope.name}: {out_of_scope.type} is out of its scope in {expr}"
            )
        if any(isinstance(node, Definitions) for node in expr.nodes[1:]):
            raise StgpError(f"Functions can be defined only at the root of a program: {expr}")

    def check_program(self, expr: Expr[object]) -> None:
        """Refuse a tree that is not a program of the set with the signature's result type."""
        self.check_members(expr)
        if not expr.node.fits(self.start.type):
            raise TypeMismatchError(
                mismatch_message("the program", self.start.type, expr.node, self.vocabulary.aliases)
            )

    def check_constants(self, expr: Expr[object]) -> None:
        """Refuse a tree with a constant that the set could not have made, or read back."""
        for node in expr.nodes:
            if isinstance(node, Constant) and not self.has_constant(node):
                raise StgpError(
                    f"The constant {node.name} is not in this set. {self.constants_hint}"
                )

    def has_constant(self, node: Constant) -> bool:
        """Whether a constant is a fixed one, or one that an ephemeral could have drawn."""
        return node in self.constants or self.source_of(node) is not None

    @property
    def constants_hint(self) -> str:
        """A sentence for an error message, which lists the set's constants."""
        names = [node.name for node in self.constants]
        names = names[:_MAX_LISTED] + ["..."] * (len(names) > _MAX_LISTED)
        names += [f"{source.type} {source.values}" for source in self.vocabulary.ephemerals]
        return f"It has: {', '.join(names)}." if names else "It has no constants."
