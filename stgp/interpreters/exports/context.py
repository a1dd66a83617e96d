"""The state of writing one function, and the code for each call: inlined, or a call of a copy."""

from __future__ import annotations

import ast
import builtins
import collections.abc
import functools
import itertools
from collections.abc import Collection, Iterable, Sequence
from typing import TypeAlias, TypeVar

import attrs

from stgp.interpreters.exports import evidence, runtime
from stgp.interpreters.exports.blocks import Propagator
from stgp.interpreters.exports.counting import StepCounter
from stgp.interpreters.exports.definitions import ModuleBuilder
from stgp.interpreters.exports.idioms import Idioms
from stgp.interpreters.exports.syntax import (
    Suite,
    call,
    class_of,
    expression,
    load,
    loaded,
    local_name,
    number_of,
    replaced,
    stored,
    substituted,
    typed,
    walk_all,
)
from stgp.interpreters.exports.templates import (
    Template,
    deferred_parameters,
    is_stock_on_builtins,
    template_of,
)
from stgp.trees.expr import Expr
from stgp.trees.nodes import Call, Constant, Lambda, Node, Variable
from stgp.trees.primitive import AnyPrimitive
from stgp.trees.printing import has_inferable_types
from stgp.trees.signature import Signature
from stgp.types.promises import unrefined
from stgp.types.quantities import without_units
from stgp.types.terms import (
    FLOAT,
    Distinct,
    FunctionType,
    Instance,
    LiteralType,
    Quantity,
    Type,
    UnionType,
    type_variables,
    walk,
)
from stgp.types.values import INT_MAX, classes, type_of

CallCode: TypeAlias = tuple[list[str], Suite]
"""A variable for each argument of a call, and statements that return the call's result."""


class FunctionContext:
    """The state that all the code of one function shares.

    Args:
        definitions: The definitions of the module that the function is in.
        exprs: The trees that the function computes.
        variables: The names of the function's parameters.
        state: The name of the state parameter, if there is one.
        rng: The name of its random generator, if it needs one.
        step: The name of its counter of steps, if it needs one.
    """

    def __init__(
        self,
        definitions: ModuleBuilder,
        exprs: Sequence[Expr[object]],
        variables: Collection[str],
        state: str | None = None,
        rng: str | None = None,
        step: str | None = None,
    ) -> None:
        self.definitions = definitions
        self._state, self._rng = state, rng
        self._nodes = list(dict.fromkeys(node for expr in exprs for node in expr.nodes))
        self._template = functools.cache(functools.partial(template_of, limits=definitions.exact))
        self._numbers = itertools.count()
        self._names: dict[Call | int, str] = {}
        self.propagator = Propagator(
            all(map(self._is_pure, self._nodes)), definitions.exact, variables
        )
        self.idioms = Idioms(self.propagator.may_reorder, definitions.namespace.hidden_builtins)
        self.steps = StepCounter(step, self.propagator)
        self._range_check: str | None = None
        self.preamble: Suite = []
        """Statements that must come before all others."""

    def fresh(self, hint: str) -> str:
        return local_name(hint, next(self._numbers))

    def tidied(self, block: Suite, names: Iterable[str]) -> Suite:
        """A block with the variables `names` substituted where possible, and idioms applied."""
        block = list(map(self.idioms, self.propagator(block, names)))
        return list(map(self.idioms, self.propagator.without_aliases(block)))

    def branch(self, index: int) -> str:
        """The name of one of the program's own functions."""
        if index not in self._names:
            self._names[index] = self.definitions.namespace.fresh(f"adf{index}")
        return self._names[index]

    def in_range(self, value: ast.expr, type_: Type) -> ast.expr:
        """A primitive's result. Exact code checks that an integer fits in 64 bits."""
        value, may_be_integer = typed(value, type_), not {int, object}.isdisjoint(classes(type_))
        if not self.definitions.exact or not may_be_integer or self._fits_64_bits(value):
            return value
        self._range_check = self.definitions.refer(runtime.int64)
        return typed(call(self._range_check, value), type_)

    def _fits_64_bits(self, node: ast.expr) -> bool:
        match node:
            case ast.IfExp(_, then, otherwise):
                return self._fits_64_bits(then) and self._fits_64_bits(otherwise)
            case ast.Call(ast.Name(name)):
                return name in ("len", "ord", self._range_check)
            case ast.Call(ast.Attribute(receiver, "count" | "find" | "index" | "rfind")):
                return class_of(receiver) in (str, list)
            case ast.BinOp(_, ast.Mod(), divisor):
                return self._fits_64_bits(divisor)
        return (value := number_of(node)) is not None and abs(value) <= INT_MAX

    def _is_pure(self, node: Node) -> bool:
        if not isinstance(node, Call):
            return isinstance(node, Lambda) or not isinstance(node.type, FunctionType)
        if is_stock_on_builtins(node.primitive):
            return True
        template = self._template(node.primitive)
        signature = node.primitive.signature
        return template is not None and evidence.is_pure(template.body, signature, template.outer)

    def inlined(self, node: Call, args: Sequence[Expr[object]]) -> CallCode | None:
        """The primitive's own statements, or `None` if it should be called here instead."""
        template = self._template(node.primitive)
        if template is None or not _has_simple_types(node, args):
            return None
        params = template.params[len(template.params) - len(args) :]
        if _repeats_part_of_a_formula(node, template, dict(zip(params, args, strict=True))):
            return None
        # Python's closures bind late, so a kept one would see the last value of a loop's variable.
        if any(isinstance(arg.node, Lambda) and self._may_keep_closure(arg) for arg in args):
            return None
        own = {name: load(self.fresh(name)) for name in (*params, *stored(*template.body))}
        if node.primitive.signature.state:
            if template.params[0] in own:
                return None
            own[template.params[0]] = load(str(self._state))
        outer = {
            name: expression(self._outer_name(node, name, value, template.module))
            for name, value in template.outer.items()
        }
        block = [substituted(statement, {**outer, **own}) for statement in template.body]
        return [own[name].id for name in params], block

    def _outer_name(self, node: Call, name: str, value: object, module: str) -> str:
        """The source, in the new module, for a name that a template takes from its own module."""
        if isinstance(value, TypeVar):  # From the annotation of a local variable.
            chosen = zip(node.primitive.signature.type_variables, node.type_args, strict=False)
            for variable, type_ in chosen:
                if variable.source is value:
                    return self.definitions.literals.type(type_)
        if value is getattr(builtins, name, self):
            return self.definitions.namespace.member("builtins", name)
        return self.definitions.refer(value, name, module)

    def _may_keep_closure(self, expr: Expr[object]) -> bool:
        """Whether a lambda's body holds a function that may be called after the body has ended."""
        calls = (node for node in expr.nodes if isinstance(node, Call))
        return isinstance(expr.nodes[1], Lambda) or any(
            any(isinstance(part, FunctionType) for slot in node.params for part in walk(slot))
            or (any(deferred_parameters(node.primitive)) and not self._template(node.primitive))
            for node in calls
            if not is_stock_on_builtins(node.primitive)
        )

    def called(self, node: Call, args: Sequence[Expr[object]], slot: Type) -> CallCode:
        """A call of the module's copy of the primitive."""
        primitive, signature = node.primitive, node.primitive.signature
        instances = [n for n in self._nodes if isinstance(n, Call) and n.primitive is primitive]
        if (
            is_stock_on_builtins(primitive)
            and len(instances) == 1
            and not any(deferred_parameters(primitive))
        ):
            name = self.definitions.primitive(_specialised(node))
        else:
            name = self.definitions.primitive(primitive)
            if (
                signature.type_variables
                and not signature.takes_rng
                and not self._is_inferable(node, args, slot)
            ):
                name = self._instance(name, node)
        names = [self.fresh(param.name) for param in signature.params]
        state = [str(self._state)] if signature.state else []
        result = call(name, *map(load, [*state, *names]))
        if signature.takes_rng:
            result = replaced(result, keywords=[ast.keyword("rng", load(str(self._rng)))])
        return names, [ast.Return(result)]

    def _is_inferable(self, node: Call, args: Sequence[Expr[object]], slot: Type) -> bool:
        """Whether a type checker is sure to choose the same types as the tree has."""
        return (
            self.steps.name is None
            and node.type == slot
            and all(isinstance(t, Instance | Distinct | Quantity) for t in node.type_args)
            and all(arg.node.type == own for arg, own in zip(args, node.params, strict=True))
            and not any(isinstance(arg.node, Lambda) for arg in args)
            and all(
                type_of(a.node.value) == without_units(a.node.type)
                for a in args
                if isinstance(a.node, Constant)
            )
            and has_inferable_types(node, args)
        )

    def _instance(self, generic: str, node: Call) -> str:
        """The name of an alias of a generic primitive, annotated with this call's types."""
        if node not in self._names:
            definitions = self.definitions
            listed = ", ".join(map(definitions.annotation, _signature_of(node).inputs))
            result = definitions.literals.type(node.type)
            type_ = f"{definitions.refer(collections.abc.Callable)}[[{listed}], {result}]"
            name = self._names[node] = definitions.namespace.fresh(generic)
            self.preamble += ast.parse(f"{name}: {type_} = {generic}").body
        return self._names[node]


def _signature_of(node: Call) -> Signature:
    """The signature of a call's primitive, with the call's types for its type variables."""
    signature = node.primitive.signature
    given = zip(signature.params, node.params, strict=True)
    params = tuple(attrs.evolve(param, type=type_) for param, type_ in given)
    return attrs.evolve(signature, params=params, result=node.type)


def _specialised(node: Call) -> AnyPrimitive:
    """A call's primitive, with the call's types in place of its type variables."""
    if not node.primitive.signature.type_variables:
        return node.primitive
    return attrs.evolve(node.primitive, signature=_signature_of(node), units=None)


def _has_simple_types(node: Call, args: Sequence[Expr[object]]) -> bool:
    """Whether a type checker will infer a call's types from its inlined code alone."""
    mentioned = (part for type_ in (*node.params, node.type) for part in walk(type_))
    if any(isinstance(part, UnionType | LiteralType) for part in mentioned):
        return False
    for param, slot, arg in zip(node.primitive.signature.params, node.params, args, strict=True):
        if isinstance(arg.node, Lambda):
            slot, arg = arg.node.params[0], arg.children[0]
        if type_variables(param.type) and _bare(arg.node.type) != _bare(slot):
            return False
    return True


def _bare(type_: Type) -> Type:
    return without_units(unrefined(type_))


def _repeats_part_of_a_formula(
    node: Call, template: Template, args: dict[str, Expr[object]]
) -> bool:
    """Whether inlining a float primitive would need a variable for one of its arguments.

    A protected division reads its divisor twice, for example, and a formula reads better with a
    call than broken into statements. A constant argument is fine, since the guard is then folded
    away.
    """
    if _bare(node.type) != FLOAT or any(deferred_parameters(node.primitive)):
        return False
    read = loaded(*template.body)
    has_guard = any(isinstance(part, ast.IfExp) for part in walk_all(template.body))
    simple = Constant if has_guard else Constant | Variable
    return any(read.count(n) > 1 and not isinstance(arg.node, simple) for n, arg in args.items())
