"""Writing a call's lazy arguments and lambdas into the statements of its primitive."""

from __future__ import annotations

import ast
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

import attrs

from stgp.interpreters.exports.blocks import branch, discarded, replace_returns, value_of
from stgp.interpreters.exports.context import FunctionContext
from stgp.interpreters.exports.syntax import (
    Suite,
    assign,
    call,
    expression,
    hint_of,
    is_deep,
    load,
    replaced,
    substituted,
    typed,
    with_children,
)
from stgp.types.terms import NONE, Type

N = TypeVar("N", bound=ast.AST)


@attrs.frozen
class DeferredArgument:
    """A lazy argument or a lambda.

    Attributes:
        params: The type of each of its parameters, by name.
        result: The type that it gives.
        block: The statements that compute that.
        is_kept: Whether its caller might keep it, and call it after the program has returned.
    """

    params: Mapping[str, Type]
    result: Type
    block: Suite
    is_kept: bool = False

    def typed_arguments(self, args: Sequence[ast.expr]) -> list[ast.expr]:
        return [typed(arg, type_) for arg, type_ in zip(args, self.params.values(), strict=True)]

    def named_like(self, args: Sequence[ast.expr], context: FunctionContext) -> DeferredArgument:
        """A copy whose parameters take their name hints from the variables that are passed in."""
        hints = (hint_of(arg.id) if isinstance(arg, ast.Name) else None for arg in args)
        names = {
            old: context.fresh(hint or "") for old, hint in zip(self.params, hints, strict=True)
        }
        renamed = {old: load(new) for old, new in names.items()}
        return attrs.evolve(
            self,
            params={names[old]: type_ for old, type_ in self.params.items()},
            block=[substituted(statement, renamed) for statement in self.block],
        )

    def definition(self, name: str, context: FunctionContext) -> ast.stmt:
        """The argument as a `def` statement."""
        spell = context.definitions.literals.type
        params = [ast.arg(param, expression(spell(type_))) for param, type_ in self.params.items()]
        return replaced(
            ast.parse(f"def function() -> {spell(self.result)}: pass").body[0],
            name=name,
            args=_arguments(params),
            body=replace_returns(self.block, discarded) if self.result == NONE else self.block,
        )


def _arguments(params: list[ast.arg]) -> ast.arguments:
    return ast.arguments([], params, None, [], [], None, [])


@attrs.frozen
class Splicer:
    """Puts each deferred argument of one call where its primitive uses it.

    Attributes:
        callees: The state that all the code of the function shares.
        deferred: The arguments, by the names that the primitive's statements have for them.
        is_inlined: Whether the statements are the primitive's own, and not a call of its copy.
        definitions: Collects a `def` for each argument that needs statements but is used inside an
            expression. The caller must put these before the spliced code.
    """

    context: FunctionContext
    deferred: Mapping[str, DeferredArgument]
    is_inlined: bool
    definitions: Suite = attrs.Factory(list)

    def block(self, statements: Suite) -> Suite:
        """Some statements, with each use of a deferred argument replaced by its code."""
        if not self.deferred:
            return statements
        return [each for statement in statements for each in self._statement(statement)]

    def _statement(self, statement: ast.stmt) -> Suite:
        match statement:
            case ast.Expr(value):
                return replace_returns(self._value(value), discarded)
            case ast.Return(ast.expr() as value) | ast.Assign([ast.Name()], value):
                return replace_returns(self._value(value), lambda v: [replaced(statement, value=v)])
            case ast.If(test, then, otherwise):
                return branch(self.expression(test), self.block(then), self.block(otherwise))
            case ast.For() | ast.While():
                head = self.expression(replaced(statement, body=[], orelse=[]))
                body, otherwise = self.block(statement.body), self.block(statement.orelse)
                return [replaced(head, body=body, orelse=otherwise)]
        return [self.expression(statement)]

    def _value(self, node: ast.expr) -> Suite:
        """Statements that return the value of an expression."""
        if found := self._deferred_call(node):
            name, args = found
            return self._applied(self.deferred[name], args)
        if not isinstance(node, ast.IfExp):
            return [ast.Return(self.expression(node))]
        test, arms = self.expression(node.test), (self._value(node.body), self._value(node.orelse))
        then, otherwise = map(value_of, arms)
        if then and otherwise:
            return [ast.Return(ast.IfExp(test, then, otherwise))]
        return [ast.If(test, *arms)]

    def expression(self, node: N) -> N:
        """A node in which each use of a deferred argument is an expression."""
        result: Any
        if found := self._deferred_call(node):
            name, args = found
            function = self.deferred[name]
            result = self.context.steps.as_expression(self._applied(function, args))
            if result is None:
                defined = self._defined(name, function.named_like(args, self.context))
                result = typed(call(defined, *function.typed_arguments(args)), function.result)
        elif isinstance(node, ast.Name) and node.id in self.deferred:
            result = self._as_value(node.id)
        else:
            result = with_children(node, self.expression)
        same_kind: N = result
        return same_kind

    def _deferred_call(self, node: ast.AST) -> tuple[str, list[ast.expr]] | None:
        """If a node simply calls a deferred argument: its name, and what is passed to it."""
        match node:
            case ast.Call(ast.Name(name), args, []) if name in self.deferred:
                if not any(isinstance(arg, ast.Starred) for arg in args):
                    return name, list(map(self.expression, args))
        return None

    def _applied(self, function: DeferredArgument, args: Sequence[ast.expr]) -> Suite:
        bindings = map(assign, function.params, function.typed_arguments(args))
        return self.context.tidied([*bindings, *function.block], function.params)

    def _as_value(self, name: str) -> ast.expr:
        """A `lambda`, or the name of a `def`, for an argument that is passed on and not called."""
        function = self.deferred[name]
        value = self.context.steps.as_expression(function.block)
        result: ast.expr
        if value is None or is_deep(value) or (self.is_inlined and _needs_types(value)):
            result = load(self._defined(name, function))
        else:
            result = ast.Lambda(_arguments(list(map(ast.arg, function.params))), value)
        return self.context.steps.keepable(result) if function.is_kept else result

    def _defined(self, name: str, function: DeferredArgument) -> str:
        own = self.context.fresh(hint_of(name) or name)
        self.definitions.append(function.definition(own, self.context))
        return own


def _needs_types(value: ast.expr) -> bool:
    """Whether a lambda with this body needs annotations, since mypy cannot infer nested ones."""
    return any(isinstance(p, ast.Lambda) for p in ast.walk(value))
