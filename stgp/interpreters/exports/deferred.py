"""Writing a call's lazy arguments and lambdas into the statements of its primitive."""

from __future__ import annotations

import ast
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

import attrs

from stgp.interpreters.exports.blocks import branch, discarded, redirected, value_of
from stgp.interpreters.exports.callees import Callees
from stgp.interpreters.exports.syntax import (
    Block,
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
class Deferred:
    """A lazy argument or a lambda.

    Attributes:
        params: The type of each of its parameters, by name.
        result: The type that it gives.
        block: The statements that compute that.
        is_kept: Whether its caller might keep it, and call it after the program has returned.
    """

    params: Mapping[str, Type]
    result: Type
    block: Block
    is_kept: bool = False

    def typed_arguments(self, args: Sequence[ast.expr]) -> list[ast.expr]:
        return [typed(arg, type_) for arg, type_ in zip(args, self.params.values(), strict=True)]

    def named_like(self, args: Sequence[ast.expr], callees: Callees) -> Deferred:
        """The same, with parameters that will be named like the variables that it is given."""
        hints = (hint_of(arg.id) if isinstance(arg, ast.Name) else None for arg in args)
        names = {
            old: callees.fresh(hint or "") for old, hint in zip(self.params, hints, strict=True)
        }
        renamed = {old: load(new) for old, new in names.items()}
        return attrs.evolve(
            self,
            params={names[old]: type_ for old, type_ in self.params.items()},
            block=[substituted(statement, renamed) for statement in self.block],
        )

    def definition(self, name: str, callees: Callees) -> ast.stmt:
        """As a `def`."""
        spell = callees.definitions.literals.type
        params = [ast.arg(param, expression(spell(type_))) for param, type_ in self.params.items()]
        return replaced(
            ast.parse(f"def function() -> {spell(self.result)}: pass").body[0],
            name=name,
            args=_arguments(params),
            body=redirected(self.block, discarded) if self.result == NONE else self.block,
        )


def _arguments(params: list[ast.arg]) -> ast.arguments:
    return ast.arguments([], params, None, [], [], None, [])


@attrs.frozen
class Splicer:
    """Puts each deferred argument of one call where its primitive uses it.

    Attributes:
        callees: What is shared by all the code of the function.
        deferred: The arguments, by the names that the primitive's statements have for them.
        is_inlined: Whether those are the primitive's own statements, and not a call of its copy.
        definitions: Gathers a `def` for each argument that needs statements, where there is room
            only for an expression. They must come before the rest.
    """

    callees: Callees
    deferred: Mapping[str, Deferred]
    is_inlined: bool
    definitions: Block = attrs.Factory(list)

    def block(self, statements: Block) -> Block:
        if not self.deferred:
            return statements
        return [each for statement in statements for each in self._statement(statement)]

    def _statement(self, statement: ast.stmt) -> Block:
        match statement:
            case ast.Expr(value):
                return redirected(self._value(value), discarded)
            case ast.Return(ast.expr() as value) | ast.Assign([ast.Name()], value):
                return redirected(self._value(value), lambda v: [replaced(statement, value=v)])
            case ast.If(test, then, otherwise):
                return branch(self.expression(test), self.block(then), self.block(otherwise))
            case ast.For() | ast.While():
                head = self.expression(replaced(statement, body=[], orelse=[]))
                body, otherwise = self.block(statement.body), self.block(statement.orelse)
                return [replaced(head, body=body, orelse=otherwise)]
        return [self.expression(statement)]

    def _value(self, node: ast.expr) -> Block:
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
            result = self.callees.steps.as_expression(self._applied(function, args))
            if result is None:
                defined = self._defined(name, function.named_like(args, self.callees))
                result = typed(call(defined, *function.typed_arguments(args)), function.result)
        elif isinstance(node, ast.Name) and node.id in self.deferred:
            result = self._as_value(node.id)
        else:
            result = with_children(node, self.expression)
        same_kind: N = result
        return same_kind

    def _deferred_call(self, node: ast.AST) -> tuple[str, list[ast.expr]] | None:
        """If a node plainly calls a deferred argument, the name of that, and what it is given."""
        match node:
            case ast.Call(ast.Name(name), args, []) if name in self.deferred:
                if not any(isinstance(arg, ast.Starred) for arg in args):
                    return name, list(map(self.expression, args))
        return None

    def _applied(self, function: Deferred, args: Sequence[ast.expr]) -> Block:
        bindings = map(assign, function.params, function.typed_arguments(args))
        return self.callees.tidied([*bindings, *function.block], function.params)

    def _as_value(self, name: str) -> ast.expr:
        function = self.deferred[name]
        value = self.callees.steps.as_expression(function.block)
        result: ast.expr
        if value is None or is_deep(value) or (self.is_inlined and _needs_types(value)):
            result = load(self._defined(name, function))
        else:
            result = ast.Lambda(_arguments(list(map(ast.arg, function.params))), value)
        return self.callees.steps.keepable(result) if function.is_kept else result

    def _defined(self, name: str, function: Deferred) -> str:
        own = self.callees.fresh(hint_of(name) or name)
        self.definitions.append(function.definition(own, self.callees))
        return own


def _needs_types(value: ast.expr) -> bool:
    """Whether a lambda with this body is more than mypy can infer for a generic function."""
    return any(isinstance(p, ast.Lambda) for p in ast.walk(value))
