"""The kinds of node in a tree.

Nodes are interned, so equal nodes are the same object. A tree of them is then compared and
hashed without running any Python code.
"""

from __future__ import annotations

import abc
import pickle
import weakref
from collections.abc import Callable, Hashable, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

import attrs

from stgp.errors import TypeMismatchError
from stgp.trees.literals import literal
from stgp.types.aliases import Aliases
from stgp.types.inference import infer
from stgp.types.quantities import may_be_float, without_units
from stgp.types.subtyping import is_subtype
from stgp.types.terms import FLOAT, FunctionType, Instance, LiteralType, Type, members, substitute

if TYPE_CHECKING:
    from stgp.trees.expr import Expr
    from stgp.trees.primitive import AnyPrimitive
    from stgp.trees.visitor import Visitor

R = TypeVar("R")
N = TypeVar("N", bound="Node")

LAMBDA, WITH, BRANCH = "lambda", "with", "ADF"
"""The words that stand for a lambda, for definitions and, with a number, for a branch call."""

MAX_FUNCTIONS = 16
MAX_FUNCTION_PARAMETERS = 8

_INTERNED: weakref.WeakValueDictionary[Hashable, Any] = weakref.WeakValueDictionary()


def _intern(key: Hashable, build: Callable[[], N]) -> N:
    node: N = _INTERNED.get(key) or _INTERNED.setdefault(key, build())
    return node


@attrs.frozen(eq=False)
class Node(abc.ABC):
    """One node, apart from its children. `params` are the types of the slots that they fill."""

    name: str
    type: Type
    params: tuple[Type, ...]

    @abc.abstractmethod
    def accept(self, visitor: Visitor[R], children: tuple[Expr[object], ...]) -> R:
        """Call the visitor's method for this kind of node."""

    def fits(self, slot: Type) -> bool:
        """Whether this node may fill a slot of a type."""
        return is_subtype(self.type, slot)

    def without_units(self) -> Node:
        """A node that runs just as this one does, and so can share its machine code."""
        return self

    def describe_slot(self, index: int) -> str:
        return f"argument {index + 1} of {self.name}"

    @property
    def aliases(self) -> Aliases:
        """The names that its primitive, if it has one, gives to types."""
        return Aliases()

    def check(self, children: Sequence[Node]) -> None:
        """Refuse children, given by their roots, that do not fit this node."""
        if len(children) != len(self.params):
            raise TypeMismatchError(wrong_count(self.name, len(self.params), len(children)))
        for index, (slot, child) in enumerate(zip(self.params, children, strict=True)):
            if not child.fits(slot):
                raise TypeMismatchError(
                    mismatch(self.describe_slot(index), slot, child, self.aliases)
                )


def wrong_count(name: str, wanted: int, given: int) -> str:
    return f"{name} takes {wanted} argument{'s' * (wanted != 1)}, but was given {given}."


def mismatch(place: str, slot: Type, node: Node, aliases: Aliases = Aliases()) -> str:  # noqa: B008
    wanted, given = map(aliases.over(node.aliases).spell, (slot, node.type))
    return f"{place[0].upper()}{place[1:]} must be {wanted}, but {node.name} is {given}."


@attrs.frozen(eq=False)
class Call(Node):
    """A primitive, with a type chosen for each of its type variables.

    If its unit rule applies, `type_args` goes on with a type for each variable of that rule.
    """

    primitive: AnyPrimitive
    type_args: tuple[Type, ...]

    @staticmethod
    def of(primitive: AnyPrimitive, type_args: tuple[Type, ...] = ()) -> Call:
        signature, rule = primitive.signature, primitive.unit_rule
        count = len(signature.type_variables)
        plain, units = type_args[:count], type_args[count:]
        if units and all(unit == FLOAT for unit in units):
            return Call.of(primitive, plain)

        def build() -> Call:
            bindings = dict(zip(signature.type_variables, plain, strict=True))
            types = rule.applied(signature.types, units) if rule and units else signature.types
            *params, result = (substitute(type_, bindings) for type_ in types)
            return Call(primitive.name, result, tuple(params), primitive, type_args)

        return _intern((Call, primitive, type_args), build)

    @staticmethod
    def inferred(primitive: AnyPrimitive, args: Sequence[Type]) -> Call | None:
        """The instance that the arguments' types call for, unless they leave it open."""
        signature = primitive.signature
        params, units = signature.types[:-1], tuple[Type, ...]()
        solved = infer(params, args)
        if (rule := primitive.unit_rule) and any(arg != without_units(arg) for arg in args):
            units = rule.solved(params, args)
        if any(unit != FLOAT for unit in units):
            solved |= dict.fromkeys(filter(may_be_float, signature.type_variables), FLOAT)
        if len(solved) < len(signature.type_variables):
            return None
        return Call.of(primitive, (*(solved[name] for name in signature.type_variables), *units))

    @property
    def has_units(self) -> bool:
        """Whether its primitive's unit rule applies."""
        return len(self.type_args) > len(self.primitive.signature.type_variables)

    def without_units(self) -> Call:
        if not self.type_args:
            return self
        return Call.of(self.primitive, tuple(map(without_units, self.type_args)))

    def accept(self, visitor: Visitor[R], children: tuple[Expr[object], ...]) -> R:
        return visitor.visit_call(self, children)

    def describe_slot(self, index: int) -> str:
        return self.primitive.describe_slot(index)

    @property
    def aliases(self) -> Aliases:
        return self.primitive.signature.aliases

    def __reduce__(self) -> tuple[object, ...]:
        return Call.of, (self.primitive, self.type_args)


@attrs.frozen(eq=False, match_args=False)
class Constant(Node):
    """A fixed value. Its name is the value's text, unless it was given one.

    In a `match` statement it is `Constant(value)`. Every other kind of node matches by its name,
    as in `Call("add")`.
    """

    __match_args__ = ("value",)

    value: object
    named: bool

    @staticmethod
    def of(value: object, type_: Type, name: str | None = None) -> Constant:
        """`name` is required of a value that has no literal."""
        # Text tells apart what `==` does not: 1, 1.0 and True, or 0.0 and -0.0.
        text = literal(value, numpy=name is None)
        key = text or (value if _is_hashable(value) else pickle.dumps(value))
        return _intern(
            (Constant, type(value), key, type_, name),
            lambda: Constant(name or str(text), type_, (), value, name is not None),
        )

    def accept(self, visitor: Visitor[R], children: tuple[Expr[object], ...]) -> R:
        return visitor.visit_constant(self)

    def fits(self, slot: Type) -> bool:
        # As in mypy, the constant `1` is an `int` that also fits `Literal[1]`.
        cls = type(self.value)
        return is_subtype(self.type, slot) or (
            cls is not float
            and self.type == Instance(cls)
            and _is_hashable(self.value)
            and is_subtype(LiteralType(self.value, cls), slot)
        )

    def __reduce__(self) -> tuple[object, ...]:
        return Constant.of, (self.value, self.type, self.name if self.named else None)


def _is_hashable(value: object) -> bool:
    try:
        hash(value)
    except TypeError:
        return False
    return True


@attrs.frozen(eq=False)
class Variable(Node):
    """One of the program's parameters or, if it has an `index`, of an enclosing lambda's.

    The index counts back from the last parameter of the innermost lambda (de Bruijn's scheme), so
    a tree has no names to capture, and trees that differ only in them are equal.
    """

    index: int | None

    @staticmethod
    def of(name: str, type_: Type, index: int | None = None) -> Variable:
        return _intern((Variable, name, type_, index), lambda: Variable(name, type_, (), index))

    @staticmethod
    def bound(index: int, type_: Type) -> Variable:
        return Variable.of(f"#{index}", type_, index)

    def accept(self, visitor: Visitor[R], children: tuple[Expr[object], ...]) -> R:
        return visitor.visit_variable(self)

    def __reduce__(self) -> tuple[object, ...]:
        return Variable.of, (self.name, self.type, self.index)


@attrs.frozen(eq=False)
class Lambda(Node):
    """An evolved function. Its one child is its body, and `binds` are its parameters' types."""

    binds: tuple[Type, ...]

    @staticmethod
    def of(type_: FunctionType) -> Lambda:
        args = type_.args
        return _intern((Lambda, type_), lambda: Lambda(LAMBDA, type_, args[-1:], args[:-1]))

    def accept(self, visitor: Visitor[R], children: tuple[Expr[object], ...]) -> R:
        return visitor.visit_lambda(self, children)

    def fits(self, slot: Type) -> bool:
        # It takes its type from its slot, so that its text needs none.
        return self.type in members(slot)

    def without_units(self) -> Lambda:
        return Lambda.of(FunctionType(tuple(map(without_units, (*self.binds, *self.params)))))

    def describe_slot(self, index: int) -> str:
        return "the body of a lambda"

    def __reduce__(self) -> tuple[object, ...]:
        return Lambda.of, (self.type,)


@attrs.frozen(eq=False)
class BranchCall(Node):
    """A call of the program's own function number `index`: an automatically defined function."""

    index: int
    function: FunctionType

    @staticmethod
    def of(index: int, function: FunctionType) -> BranchCall:
        args = function.args
        return _intern(
            (BranchCall, index, function),
            lambda: BranchCall(f"{BRANCH}{index}", args[-1], args[:-1], index, function),
        )

    def accept(self, visitor: Visitor[R], children: tuple[Expr[object], ...]) -> R:
        return visitor.visit_branch_call(self, children)

    def __reduce__(self) -> tuple[object, ...]:
        return BranchCall.of, (self.index, self.function)


@attrs.frozen(eq=False)
class Definitions(Node):
    """The root of a program with its own functions: a lambda for each, then the result branch.

    A function sees only its own parameters and the functions before it, so none is recursive.
    """

    functions: tuple[FunctionType, ...]

    @staticmethod
    def of(functions: tuple[FunctionType, ...], result: Type) -> Definitions:
        return _intern(
            (Definitions, functions, result),
            lambda: Definitions(WITH, result, (*functions, result), functions),
        )

    def accept(self, visitor: Visitor[R], children: tuple[Expr[object], ...]) -> R:
        return visitor.visit_definitions(self, children)

    def describe_slot(self, index: int) -> str:
        return f"{BRANCH}{index}" if index < len(self.functions) else "the result branch"

    def __reduce__(self) -> tuple[object, ...]:
        return Definitions.of, (self.functions, self.type)
