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
"""The keywords of a program's text, for `Lambda`, `Definitions` and (as `ADF0`) `BranchCall`."""

MAX_FUNCTIONS = 16
MAX_FUNCTION_PARAMETERS = 8

_INTERNED: weakref.WeakValueDictionary[Hashable, Any] = weakref.WeakValueDictionary()


def _intern(key: Hashable, build: Callable[[], N]) -> N:
    """The node for a key. `build` makes it if there is none yet."""
    node: N = _INTERNED.get(key) or _INTERNED.setdefault(key, build())
    return node


@attrs.frozen(eq=False)
class Node(abc.ABC):
    """One node of a tree, apart from its children. Equal nodes are the same object.

    Its kinds are `Call`, `Constant`, `Variable`, `Lambda`, `BranchCall` and `Definitions`. Take
    nodes from trees; `Expr.of(node, children)` makes a tree of one again.

    Attributes:
        name: Its text in a program.
        type: The type of its value.
        params: The type of the slot that each child fills.

    For stgp's own use: `__init__`.

    Example:
        >>> expr = library.less(stgp.constant(1), stgp.constant(2))
        >>> [f"{node.name}: {node.type}" for node in expr.nodes]
        ['less: bool', '1: int', '2: int']
    """

    name: str
    type: Type
    params: tuple[Type, ...]

    @abc.abstractmethod
    def accept(self, visitor: Visitor[R], children: tuple[Expr[object], ...]) -> R:
        """For stgp's own use: call the visitor's method for this kind of node."""

    def fits(self, slot: Type) -> bool:
        """For stgp's own use: whether this node may fill a slot of a type."""
        return is_subtype(self.type, slot)

    def without_units(self) -> Node:
        """For stgp's own use: the node with plain floats for quantities. Both run alike."""
        return self

    def describe_slot(self, index: int) -> str:
        """For stgp's own use: how a message names the slot of a child."""
        return f"argument {index + 1} of {self.name}"

    @property
    def aliases(self) -> Aliases:
        """For stgp's own use: the type aliases that its primitive, if it has one, uses."""
        return Aliases()

    def check(self, children: Sequence[Node]) -> None:
        """For stgp's own use: refuse children, given by their roots, that do not fit this node."""
        if len(children) != len(self.params):
            raise TypeMismatchError(wrong_count_message(self.name, len(self.params), len(children)))
        for index, (slot, child) in enumerate(zip(self.params, children, strict=True)):
            if not child.fits(slot):
                raise TypeMismatchError(
                    mismatch_message(self.describe_slot(index), slot, child, self.aliases)
                )


def wrong_count_message(name: str, wanted: int, given: int) -> str:
    return f"{name} takes {wanted} argument{'s' * (wanted != 1)}, but was given {given}."


def mismatch_message(place: str, slot: Type, node: Node, aliases: Aliases = Aliases()) -> str:  # noqa: B008
    """The message for a node that does not fit the type `slot`. `place` names the slot."""
    wanted, given = map(aliases.over(node.aliases).spell, (slot, node.type))
    return f"{place[0].upper()}{place[1:]} must be {wanted}, but {node.name} is {given}."


@attrs.frozen(eq=False)
class Call(Node):
    """A node that applies a primitive. In a `match` statement it is `Call(name)`.

    Attributes:
        primitive: The primitive. Its `function` is what runs.
        type_args: A type for each of its type variables and then, if its unit rule applies, for
            each variable of that rule.

    Example:
        >>> node = library.add(stgp.constant(1), stgp.constant(2)).node
        >>> node.name, node.primitive is library.add, str(node.type_args[0])
        ('add', True, 'int')
    """

    primitive: AnyPrimitive
    type_args: tuple[Type, ...]

    @staticmethod
    def of(primitive: AnyPrimitive, type_args: tuple[Type, ...] = ()) -> Call:
        """For stgp's own use: the interned node."""
        signature, rule = primitive.signature, primitive.unit_rule
        count = len(signature.type_variables)
        plain, units = type_args[:count], type_args[count:]
        if units and all(unit == FLOAT for unit in units):  # That is the call without units.
            return Call.of(primitive, plain)

        def build() -> Call:
            bindings = dict(zip(signature.type_variables, plain, strict=True))
            types = rule.applied(signature.types, units) if rule and units else signature.types
            *params, result = (substitute(type_, bindings) for type_ in types)
            return Call(primitive.name, result, tuple(params), primitive, type_args)

        return _intern((Call, primitive, type_args), build)

    @staticmethod
    def inferred(primitive: AnyPrimitive, args: Sequence[Type]) -> Call | None:
        """For stgp's own use: the call for arguments of these types, or `None` if undecided."""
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
        """For stgp's own use: whether its primitive's unit rule applies."""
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
    """A leaf with a fixed value. In a `match` statement it is `Constant(value)`.

    Two constants are equal only if their types and their bits are.

    Attributes:
        value: What it gives.
        named: Whether it was given its `name`, which is otherwise the value's text.

    Example:
        >>> node = stgp.constant(0.5).node
        >>> node.value, node.name, node.named
        (0.5, '0.5', False)
    """

    __match_args__ = ("value",)

    value: object
    named: bool

    @staticmethod
    def of(value: object, type_: Type, name: str | None = None) -> Constant:
        """For stgp's own use: the interned node. A value that has no literal needs a `name`."""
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
    """A leaf that reads a parameter. In a `match` statement it is `Variable(name)`.

    Attributes:
        index: `None` for a parameter of the program. For one of an enclosing lambda, it counts back
            from the last parameter of the innermost (de Bruijn's scheme). So a tree has no names to
            capture, and trees that differ only in them are equal.

    Example:
        >>> def f(n: int, items: list[int]) -> list[int]: ...
        >>> primitives = stgp.PrimitiveSet([library.map_, library.add], signature=f)
        >>> expr = primitives.parse("map(lambda a: add(a, n), items)")
        >>> [(node.name, node.index) for node in expr.nodes if isinstance(node, stgp.Variable)]
        [('#0', 0), ('n', None), ('items', None)]
    """

    index: int | None

    @staticmethod
    def of(name: str, type_: Type, index: int | None = None) -> Variable:
        """For stgp's own use: the interned node."""
        return _intern((Variable, name, type_, index), lambda: Variable(name, type_, (), index))

    @staticmethod
    def bound(index: int, type_: Type) -> Variable:
        """For stgp's own use: the parameter of a lambda that has a de Bruijn index."""
        return Variable.of(f"#{index}", type_, index)

    def accept(self, visitor: Visitor[R], children: tuple[Expr[object], ...]) -> R:
        return visitor.visit_variable(self)

    def __reduce__(self) -> tuple[object, ...]:
        return Variable.of, (self.name, self.type, self.index)


@attrs.frozen(eq=False)
class Lambda(Node):
    """A node that gives an evolved function, for a `Callable` slot. Its one child is its body.

    The function may be kept and called later, and sees the arguments of the call that made it.
    Each call of it after the program has returned has a step limit of its own.

    Attributes:
        binds: The type of each of its parameters.

    Example:
        >>> @stgp.lambda_
        ... def is_even(n: stgp.Expr[int]) -> stgp.Expr[bool]:
        ...     return library.is_even(n)
        >>> isinstance(is_even.node, stgp.Lambda), [str(each) for each in is_even.node.binds]
        (True, ['int'])
    """

    binds: tuple[Type, ...]

    @staticmethod
    def of(type_: FunctionType) -> Lambda:
        """For stgp's own use: the interned node."""
        args = type_.args
        return _intern((Lambda, type_), lambda: Lambda(LAMBDA, type_, args[-1:], args[:-1]))

    def accept(self, visitor: Visitor[R], children: tuple[Expr[object], ...]) -> R:
        return visitor.visit_lambda(self, children)

    def fits(self, slot: Type) -> bool:
        # A lambda must have exactly its slot's type. So the parser can take the type from the slot,
        # and the lambda's text need not show it.
        return self.type in members(slot)

    def without_units(self) -> Lambda:
        return Lambda.of(FunctionType(tuple(map(without_units, (*self.binds, *self.params)))))

    def describe_slot(self, index: int) -> str:
        return "the body of a lambda"

    def __reduce__(self) -> tuple[object, ...]:
        return Lambda.of, (self.type,)


@attrs.frozen(eq=False)
class BranchCall(Node):
    """A node that calls one of the program's automatically defined functions.

    Attributes:
        index: The number of that function, from 0.

    For stgp's own use: `function`.

    Example:
        >>> def f(x: float) -> float: ...
        >>> primitives = stgp.PrimitiveSet([library.mul], signature=f, functions=[f])
        >>> call = primitives.parse("with(lambda a: mul(a, a), ADF0(x))").children[-1].node
        >>> isinstance(call, stgp.BranchCall), call.name, call.index
        (True, 'ADF0', 0)
    """

    index: int
    function: FunctionType

    @staticmethod
    def of(index: int, function: FunctionType) -> BranchCall:
        """For stgp's own use: the interned node."""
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

    For stgp's own use: `functions`.

    Example:
        >>> def f(x: float) -> float: ...
        >>> primitives = stgp.PrimitiveSet([library.mul], signature=f, functions=[f])
        >>> expr = primitives.parse("with(lambda a: mul(a, a), ADF0(ADF0(x)))")
        >>> isinstance(expr.node, stgp.Definitions), primitives.compile(expr)(2.0)
        (True, 16.0)
    """

    functions: tuple[FunctionType, ...]

    @staticmethod
    def of(functions: tuple[FunctionType, ...], result: Type) -> Definitions:
        """For stgp's own use: the interned node."""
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
