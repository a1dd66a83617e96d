"""Finding, from their source, the primitives that the statement loop can turn into jumps."""

from __future__ import annotations

import ast
import inspect
import types
from collections.abc import Iterator, Sequence

from stgp.compiler.bodies import FunctionSyntax, body_of
from stgp.compiler.errors import UnsupportedError
from stgp.trees.nodes import Call
from stgp.types.terms import NONE

_POSITIONAL = inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD


def is_sequence(node: Call) -> bool:
    """Whether a statement evaluates other statements in order, and does nothing else."""
    syntax, params = _analysable_syntax(node), node.primitive.signature.params
    return (
        syntax is not None
        and set(node.params) == {NONE}
        and not any(param.lazy for param in params)
        and all(map(_does_nothing, syntax.statements))
    )


def tail_arguments(node: Call) -> list[int]:
    """The positions of the `Lazy[None]` arguments that a statement calls only as its last act."""
    if (syntax := _analysable_syntax(node)) is None:
        return []
    signature = node.primitive.signature
    names = list(syntax.signature.parameters)[signature.state is not None :]
    tails = set(_tail_callees(syntax.statements, is_last=True))
    parts = [part for statement in syntax.statements for part in ast.walk(statement)]
    excluded = syntax.reassigned | {
        p.id for p in parts if isinstance(p, ast.Name) and p not in tails
    }
    return [
        at
        for at, (param, slot) in enumerate(zip(signature.params, node.params, strict=True))
        if param.lazy and slot == NONE and names[at] not in excluded
    ]


def _analysable_syntax(node: Call) -> FunctionSyntax | None:
    """A primitive's syntax, if it is an ordinary function that declares no exception."""
    function, signature = node.primitive.function, node.primitive.signature
    if not isinstance(function, types.FunctionType) or node.primitive.raises:
        return None
    try:
        syntax = body_of(function).syntax
    except UnsupportedError:
        return None
    positional = sum(p.kind in _POSITIONAL for p in syntax.signature.parameters.values())
    return syntax if positional >= len(signature.inputs) and not syntax.yields else None


def _does_nothing(statement: ast.stmt) -> bool:
    return (
        isinstance(statement, ast.Pass)
        or _returns_none(statement)
        or (isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant))
    )


def _returns_none(statement: ast.stmt) -> bool:
    match statement:
        case ast.Return(None | ast.Constant(None)):
            return True
    return False


def _tail_callees(statements: Sequence[ast.stmt], is_last: bool) -> Iterator[ast.expr]:
    """The callees of the tail calls in some statements, outside loops and `try` blocks.

    `is_last` says whether the function returns straight after the statements.
    """
    for after, statement in enumerate(statements, 1):
        is_at_end = _returns_none(statements[after]) if after < len(statements) else is_last
        match statement:
            case ast.Return(ast.expr() as value):
                yield from _outermost_callees(value)
            case ast.Expr(value) if is_at_end:
                yield from _outermost_callees(value)
            case ast.If(_, body, otherwise):
                yield from _tail_callees(body, is_at_end)
                yield from _tail_callees(otherwise, is_at_end)
            case ast.Match(_, cases):
                for case in cases:
                    yield from _tail_callees(case.body, is_at_end)


def _outermost_callees(expression: ast.expr) -> Iterator[ast.expr]:
    match expression:
        case ast.Call(callee, [], []):
            yield callee
        case ast.IfExp(_, then, otherwise):
            yield from _outermost_callees(then)
            yield from _outermost_callees(otherwise)
