"""Writes a tree as text, in four notations. `grammar.parser` reads all of them back.

A type is written after a name, as in `3<Window>` or `empty<int>`, only where the parser would
otherwise infer another. So the two share the functions here that say what can be inferred.
"""

from __future__ import annotations

import itertools
import json
import math
import string
from collections.abc import Callable, Container, Iterator, Sequence
from typing import TYPE_CHECKING, Literal, TypeAlias

import attrs

from stgp.errors import StgpError, brief, suggestion
from stgp.trees.nodes import LAMBDA, BranchCall, Call, Constant, Definitions, Lambda, Variable
from stgp.trees.visitor import Visitor
from stgp.types.inference import infer
from stgp.types.terms import FunctionType, Type, members, substitute, type_variables
from stgp.types.values import is_instance, type_of

if TYPE_CHECKING:
    from stgp.trees.expr import Expr
    from stgp.trees.primitive import AnyPrimitive

Notation: TypeAlias = Literal["calls", "lisp", "brackets", "lists"]


@attrs.frozen
class Term:
    """A tree whose nodes are already text, ready for any notation or for a drawing.

    Attributes:
        head: The node's name, with its types in angle brackets if they must be written.
        type: The type of its value.
        args: Its children. For a lambda, the names of its parameters and then its body.
        literal: The node itself, if it is a constant that is written as its value.
    """

    head: str
    type: Type
    args: tuple[Term, ...] = ()
    literal: Constant | None = None

    @property
    def is_lambda(self) -> bool:
        return self.head.partition("<")[0] == LAMBDA


def to_term(expr: Expr[object]) -> Term:
    return expr.accept(_Printer(None, (), {node.name for node in expr.nodes}))


def to_text(expr: Expr[object], notation: Notation) -> str:
    """Text that `PrimitiveSet.parse` reads back."""
    if notation not in _WRITERS:
        fix = suggestion(str(notation), _WRITERS)
        raise StgpError(f"There is no notation {brief(notation)}. {fix}")
    return _WRITERS[notation](to_term(expr))


def _as_calls(term: Term) -> str:
    texts = list(map(_as_calls, term.args))
    if term.is_lambda:
        return f"{term.head} {', '.join(texts[:-1])}".rstrip() + f": {texts[-1]}"
    return f"{term.head}({', '.join(texts)})" if texts else term.head


def _as_lisp(term: Term) -> str:
    return f"({' '.join([term.head, *map(_as_lisp, term.args)])})" if term.args else term.head


def _as_brackets(term: Term) -> str:
    return term.head if term.literal else f"{term.head}[{', '.join(map(_as_brackets, term.args))}]"


def _as_lists(term: Term) -> object:
    if term.literal and term.literal.name == term.head:
        value = term.literal.value
        if type(value) is int or (type(value) is float and math.isfinite(value)):
            return value
    return [term.head, *map(_as_lists, term.args)] if term.args else term.head


def _as_json(term: Term) -> str:
    return json.dumps(_as_lists(term) if term.args else [_as_lists(term)], ensure_ascii=False)


_WRITERS: dict[str, Callable[[Term], str]] = {
    "calls": _as_calls,
    "lisp": _as_lisp,
    "brackets": _as_brackets,
    "lists": _as_json,
}


def fresh_names(taken: Container[str]) -> Iterator[str]:
    """Names for the parameters of lambdas: a to h, then a2 and so on, except those `taken`."""
    suffixes = itertools.chain([""], map(str, itertools.count(2)))
    names = (letter + suffix for suffix in suffixes for letter in string.ascii_lowercase[:8])
    return (name for name in names if name not in taken)


def default_literal_type(value: object, slot: Type | None) -> Type | None:
    """The type that the parser gives to a literal with no `<type>`; `None` if it is ambiguous."""
    shown_type = type_of(value)
    if slot is None or (shown_type is not None and Constant.of(value, shown_type).fits(slot)):
        return shown_type
    containing = [member for member in members(slot) if is_instance(value, member)]
    return containing[0] if len(containing) == 1 else None


def fixed_slot_types(primitive: AnyPrimitive) -> list[Type | None]:
    """The type of each parameter, or `None` where that has a type variable or a unit variable."""
    declared, rule = primitive.signature.types[:-1], primitive.unit_rule
    units = rule.params if rule else [None] * len(declared)
    return [
        type_ if unit is None and not type_variables(type_) else None
        for type_, unit in zip(declared, units, strict=True)
    ]


def inferred_lambda_params(
    primitive: AnyPrimitive, given: Sequence[Type | None], index: int
) -> tuple[Type, ...] | None:
    """The parameter types of the lambda that is argument `index`, if the other arguments fix them.

    `given` has the type of each argument, and `None` for each that is a lambda.
    """
    declared = [param.type for param in primitive.signature.params]
    known = [(param, arg) for param, arg in zip(declared, given, strict=True) if arg is not None]
    solved = infer([param for param, _ in known], [arg for _, arg in known])
    function = declared[index]
    if not isinstance(function, FunctionType):
        return None
    binds = tuple(substitute(param, solved) for param in function.args[:-1])
    return None if type_variables(*binds) else binds


def has_inferable_types(node: Call, args: Sequence[Expr[object]]) -> bool:
    """Whether a call's type arguments can be inferred from `args`, and so need not be written."""
    if not node.type_args:
        return True
    given = [None if isinstance(arg.node, Lambda) else arg.node.type for arg in args]
    types = []
    for index, arg in enumerate(args):
        if not isinstance(arg.node, Lambda):
            types.append(arg.node.type)
        elif arg.node.binds == inferred_lambda_params(node.primitive, given, index):
            types.append(FunctionType((*arg.node.binds, arg.nodes[1].type)))
        else:
            return False
    return node is Call.inferred(node.primitive, types)


@attrs.frozen
class _Printer(Visitor[Term]):
    """Makes the `Term` of a subtree.

    Attributes:
        slot: The type that the parser will expect here, if it will know one.
        names: The names of the enclosing lambdas' parameters, outermost first.
        taken: The names in the whole tree, which no parameter may have.
        in_call: Whether the parent is a primitive, whose type arguments give a lambda its type.
    """

    slot: Type | None
    names: tuple[str, ...]
    taken: set[str]
    in_call: bool = False

    def _terms(
        self, args: Sequence[Expr[object]], slots: Sequence[Type | None], in_call: bool = False
    ) -> tuple[Term, ...]:
        printers = [_Printer(slot, self.names, self.taken, in_call) for slot in slots]
        return tuple([arg.accept(printer) for arg, printer in zip(args, printers, strict=True)])

    def visit_call(self, node: Call, args: tuple[Expr[object], ...]) -> Term:
        head = (
            node.name if has_inferable_types(node, args) else _with_types(node.name, node.type_args)
        )
        return Term(
            head, node.type, self._terms(args, fixed_slot_types(node.primitive), in_call=True)
        )

    def visit_constant(self, node: Constant) -> Term:
        is_inferable = node.named or node.type == default_literal_type(node.value, self.slot)
        head = node.name if is_inferable else _with_types(node.name, [node.type])
        return Term(head, node.type, (), None if node.named else node)

    def visit_variable(self, node: Variable) -> Term:
        if node.index is None or node.index >= len(self.names):
            return Term(node.name, node.type)
        return Term(self.names[-1 - node.index], node.type)

    def visit_lambda(self, node: Lambda, args: tuple[Expr[object], ...]) -> Term:
        names = tuple(itertools.islice(fresh_names({*self.taken, *self.names}), len(node.binds)))
        slot = None if self.slot is None else node.params[0]
        body = args[0].accept(_Printer(slot, self.names + names, self.taken))
        is_inferable = self.in_call or self.slot is not None
        head = node.name if is_inferable else _with_types(node.name, [*node.binds, *node.params])
        return Term(head, node.type, (*map(Term, names, node.binds), body))

    def visit_branch_call(self, node: BranchCall, args: tuple[Expr[object], ...]) -> Term:
        return Term(node.name, node.type, self._terms(args, node.params))

    def visit_definitions(self, node: Definitions, args: tuple[Expr[object], ...]) -> Term:
        slots = [*(None for _ in node.functions), node.type]
        return Term(node.name, node.type, self._terms(args, slots))


def _with_types(name: str, types: Sequence[Type]) -> str:
    return f"{name}<{', '.join(map(str, types))}>"
