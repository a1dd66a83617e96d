"""What the source of a primitive plainly shows."""

from __future__ import annotations

import ast
import collections
import functools
import inspect
import types
from collections.abc import Iterator, Sequence
from typing import TypeAlias

import attrs

from stgp.compiler.errors import UnsupportedError
from stgp.compiler.source import definition_of
from stgp.trees.nodes import BranchCall, Call, Lambda, Node
from stgp.trees.primitive import AnyPrimitive

_LOOPS = (ast.For, ast.While, ast.comprehension, ast.Lambda, ast.FunctionDef)

_MOST_SYNTAX = 150
"""The most nodes in the syntax tree of a body that is inlined."""
_INLINED = (
    *(ast.Return, ast.Assign, ast.If, ast.Expr, ast.Pass, ast.keyword, ast.Load),
    *(ast.Constant, ast.Name, ast.Attribute, ast.Subscript, ast.Slice, ast.Tuple, ast.List),
    *(ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.Compare, ast.IfExp, ast.Call, ast.Store),
    *(ast.operator, ast.unaryop, ast.boolop, ast.cmpop),
)
_READ_THEIR_CALLER = frozenset({"dir", "eval", "exec", "globals", "locals", "super", "vars"})
_OPERAND = ".operand"


def may_loop(primitive: AnyPrimitive) -> bool:
    """False only if its source plainly calls each lazy argument once at the most."""
    lazy = [param.name for param in primitive.signature.params if param.lazy]
    if not lazy or not isinstance(primitive.function, types.FunctionType):
        return bool(lazy)
    try:
        parts = list(ast.walk(definition_of(primitive.function)))[1:]
    except UnsupportedError:
        return True
    uses = [part.id for part in parts if isinstance(part, ast.Name) and part.id in lazy]
    calls = [p.func.id for p in parts if isinstance(p, ast.Call) and isinstance(p.func, ast.Name)]
    is_plain = all(uses.count(name) == calls.count(name) == 1 for name in lazy)
    return not is_plain or any(isinstance(part, _LOOPS) for part in parts)


@functools.lru_cache(maxsize=4096)
def may_repeat(node: Node) -> bool:
    """Whether a node may cause others to run more than once in a call of the program."""
    return isinstance(node, Lambda | BranchCall) or (
        isinstance(node, Call) and may_loop(node.primitive)
    )


def gives_only_flags(primitive: AnyPrimitive) -> bool:
    """True only if its source plainly gives nothing but `None`, `True` and `False`."""
    if not isinstance(primitive.function, types.FunctionType):
        return False
    try:
        definition = definition_of(primitive.function)
    except UnsupportedError:
        return False

    def is_flag(result: ast.expr | None) -> bool:
        match result:
            case None | ast.Constant(None | True | False) | ast.UnaryOp(ast.Not()):
                return True
        return False

    results = (part.value for part in ast.walk(definition) if isinstance(part, ast.Return))
    return isinstance(definition, ast.FunctionDef) and all(map(is_flag, results))


@attrs.frozen
class Let:
    """Evaluate an expression, name its value unless `name` is `None`, and go on."""

    name: str | None
    value: ast.expr
    rest: Flow


@attrs.frozen
class Branch:
    """An `if`, with the statements that follow it moved into both of its arms."""

    test: ast.expr
    then: Flow
    otherwise: Flow


Flow: TypeAlias = Let | Branch | ast.expr
"""The statements of a body as a tree, whose leaves are the expressions that it returns."""


@attrs.frozen
class Body:
    """A function that is small and simple enough to be written into its caller.

    `uses` counts the reads of each local, and `outer` are the other names that it reads. A lazy
    parameter is called in one place at the most, and that call is a whole expression of `flow`.
    """

    params: tuple[str, ...]
    flow: Flow
    uses: collections.Counter[str]
    outer: frozenset[str]


def body_of(primitive: AnyPrimitive) -> Body | None:
    """A primitive's body, if it can be inlined."""
    function = primitive.function
    return _body(primitive, function.__code__) if isinstance(function, types.FunctionType) else None


@functools.lru_cache(maxsize=4096)
def _body(primitive: AnyPrimitive, code: types.CodeType) -> Body | None:
    inputs, params = primitive.signature.inputs, code.co_varnames[: code.co_argcount]
    takes_more = code.co_kwonlyargcount or code.co_flags & (
        inspect.CO_VARARGS | inspect.CO_VARKEYWORDS
    )
    if takes_more or len(params) != len(inputs):
        return None
    lazy = {name for name, param in zip(params, inputs, strict=True) if param.lazy}
    assert isinstance(primitive.function, types.FunctionType)
    try:
        body = definition_of(primitive.function).body
        statements = body if isinstance(body, list) else [ast.Return(body)]
        parts = [part for statement in statements for part in ast.walk(statement)]
        if len(parts) > _MOST_SYNTAX or not all(map(_can_inline, parts)):
            return None
        flow = _flow(statements, lazy)
        expressions = list(_expressions(flow, set(params), set(code.co_varnames), lazy))
    except UnsupportedError:
        return None
    uses = collections.Counter(name for expr in expressions for name in _names(expr))
    calls = collections.Counter(map(called_name, expressions))
    # A primitive's `raises` also covers its lazy arguments, which inlining would not mark.
    if lazy and (primitive.raises or any(not uses[name] == calls[name] <= 1 for name in lazy)):
        return None
    return Body(params, flow, uses, frozenset(uses) - {*code.co_varnames, _OPERAND})


def called_name(expr: ast.expr) -> str | None:
    """The name in an expression of the form `name()`."""
    match expr:
        case ast.Call(ast.Name(name), [], []):
            return name
    return None


def _can_inline(part: ast.AST) -> bool:
    match part:
        case ast.Name(name):
            return name not in _READ_THEIR_CALLER and not name.startswith("__")
        case ast.Attribute(attr=name):  # Inside a class, Python renames private attributes.
            return not name.startswith("__")
    return isinstance(part, _INLINED)


def _flow(statements: Sequence[ast.stmt], lazy: set[str]) -> Flow:
    if not statements:
        return ast.Constant(None)
    first, *rest = statements
    match first:
        case ast.Return(value):
            return _result(value or ast.Constant(None), lazy)
        case ast.Pass() | ast.Expr(ast.Constant()):
            return _flow(rest, lazy)
        case ast.If(test, then, otherwise):
            return Branch(test, _flow([*then, *rest], lazy), _flow([*otherwise, *rest], lazy))
        case ast.Expr(value):
            return Let(None, value, _flow(rest, lazy))
        case ast.Assign([ast.Name(name)], value):
            return Let(name, value, _flow(rest, lazy))
    raise UnsupportedError("it assigns to something other than one name")


def _result(expr: ast.expr, lazy: set[str]) -> Flow:
    """A returned expression, with each choice between lazy arguments made a `Branch`."""
    if lazy.isdisjoint(_names(expr)):
        return expr
    match expr:
        case ast.IfExp(test, then, otherwise):
            return Branch(test, _result(then, lazy), _result(otherwise, lazy))
        case ast.BoolOp(operator, [first, *others]):
            operand = ast.Name(_OPERAND, ast.Load())
            rest = _result(ast.BoolOp(operator, others) if others[1:] else others[0], lazy)
            arms = (rest, operand) if isinstance(operator, ast.And) else (operand, rest)
            return Let(_OPERAND, first, Branch(operand, *arms))
    return expr


def _expressions(flow: Flow, bound: set[str], own: set[str], lazy: set[str]) -> Iterator[ast.expr]:
    """Every expression of a flow. `own` are its locals, of which `bound` have values so far."""
    expr = flow.value if isinstance(flow, Let) else flow.test if isinstance(flow, Branch) else flow
    if not (own - bound).isdisjoint(_names(expr)):
        raise UnsupportedError("it may read a local before assigning to it")
    yield expr
    if isinstance(flow, Let):
        if flow.name in lazy:
            raise UnsupportedError("it assigns to a lazy parameter")
        yield from _expressions(flow.rest, bound | {flow.name or _OPERAND}, own, lazy)
    elif isinstance(flow, Branch):
        yield from _expressions(flow.then, bound, own, lazy)
        yield from _expressions(flow.otherwise, bound, own, lazy)


def _names(expr: ast.expr) -> list[str]:
    return [part.id for part in ast.walk(expr) if isinstance(part, ast.Name)]
