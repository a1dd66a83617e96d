"""Facts about a primitive that are read from its source, and the form in which it can be inlined.

Every test here is conservative: where the source is missing or unclear, it gives the safe answer.
"""

from __future__ import annotations

import ast
import collections
import functools
import inspect
import types
from collections.abc import Iterator, Sequence
from typing import TypeAlias

import attrs
import numpy as np

from stgp.compiler.errors import UnsupportedError
from stgp.compiler.source import definition_of, outer_value
from stgp.trees.nodes import BranchCall, Call, Lambda, Node
from stgp.trees.primitive import AnyPrimitive

_REPEATING_SYNTAX = (ast.For, ast.While, ast.comprehension, ast.Lambda, ast.FunctionDef)

_MAX_SYNTAX_NODES = 150
"""A body with a larger syntax tree is called, not inlined."""
_INLINABLE_SYNTAX = (
    *(ast.Return, ast.Assign, ast.If, ast.Expr, ast.Pass, ast.keyword, ast.Load),
    *(ast.Constant, ast.Name, ast.Attribute, ast.Subscript, ast.Slice, ast.Tuple, ast.List),
    *(ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.Compare, ast.IfExp, ast.Call, ast.Store),
    *(ast.operator, ast.unaryop, ast.boolop, ast.cmpop),
)
_FRAME_INSPECTORS = frozenset({"dir", "eval", "exec", "globals", "locals", "super", "vars"})
"""Built-ins that look at their caller's frame, and so would behave differently once inlined."""
_OPERAND = ".operand"
"""The local that holds the left operand of `and` or `or`. No user's name can start with a dot."""


def statements_of(function: types.FunctionType) -> list[ast.stmt]:
    """A function's body, with a lambda's as one `return`. Raises `UnsupportedError`."""
    body = definition_of(function).body
    return body if isinstance(body, list) else [ast.Return(body)]


def resolve_outer(function: types.FunctionType, node: ast.expr) -> object:
    """The current value of a non-local name in a function, or of a path such as `np.add.at`.

    A path is followed only through modules and ufuncs. Any other expression resolves to `None`.
    """
    if isinstance(node, ast.Attribute):
        owner = resolve_outer(function, node.value)
        is_library = isinstance(owner, types.ModuleType | np.ufunc)
        return getattr(owner, node.attr, None) if is_library else None
    try:
        return outer_value(function, node.id) if isinstance(node, ast.Name) else None
    except (KeyError, ValueError):  # The name is a local, or is not assigned yet.
        return None


def may_loop(primitive: AnyPrimitive) -> bool:
    """Whether a primitive might call one of its lazy arguments more than once."""
    lazy = [param.name for param in primitive.signature.params if param.lazy]
    if not lazy or not isinstance(primitive.function, types.FunctionType):
        return bool(lazy)
    try:
        parts = list(ast.walk(definition_of(primitive.function)))[1:]
    except UnsupportedError:
        return True
    uses = [part.id for part in parts if isinstance(part, ast.Name) and part.id in lazy]
    calls = [p.func.id for p in parts if isinstance(p, ast.Call) and isinstance(p.func, ast.Name)]
    is_called_once = all(uses.count(name) == calls.count(name) == 1 for name in lazy)
    return not is_called_once or any(isinstance(part, _REPEATING_SYNTAX) for part in parts)


@functools.lru_cache(maxsize=4096)
def may_repeat(node: Node) -> bool:
    """Whether a node may cause others to run more than once in a call of the program."""
    return isinstance(node, Lambda | BranchCall) or (
        isinstance(node, Call) and may_loop(node.primitive)
    )


def returns_only_booleans(primitive: AnyPrimitive) -> bool:
    """Whether a primitive's source shows that it returns only `True`, `False` or `None`."""
    if not isinstance(primitive.function, types.FunctionType):
        return False
    try:
        definition = definition_of(primitive.function)
    except UnsupportedError:
        return False

    def is_boolean(result: ast.expr | None) -> bool:
        match result:
            case None | ast.Constant(None | True | False) | ast.UnaryOp(ast.Not()):
                return True
        return False

    results = (part.value for part in ast.walk(definition) if isinstance(part, ast.Return))
    return isinstance(definition, ast.FunctionDef) and all(map(is_boolean, results))


@attrs.frozen
class Let:
    """Evaluate `value`, assign it to `name` unless that is `None`, and continue with `rest`."""

    name: str | None
    value: ast.expr
    rest: Flow


@attrs.frozen
class IfElse:
    """An `if`, with the statements that follow it moved into both of its arms."""

    test: ast.expr
    then: Flow
    otherwise: Flow


Flow: TypeAlias = Let | IfElse | ast.expr
"""The statements of a body as a tree, whose leaves are the expressions that it returns."""


@attrs.frozen
class InlinableBody:
    """A function that is small and simple enough to be inlined.

    A lazy parameter is called in at most one place, and that call is a whole expression of `flow`.

    Attributes:
        params: The names of its parameters.
        flow: Its statements.
        uses: How many times each name is read.
        outer: The names that it reads and that are not its locals.
    """

    params: tuple[str, ...]
    flow: Flow
    uses: collections.Counter[str]
    outer: frozenset[str]


def inlinable_body(primitive: AnyPrimitive) -> InlinableBody | None:
    """A primitive's body, or `None` if it cannot be inlined."""
    function = primitive.function
    return (
        _inlinable_body(primitive, function.__code__)
        if isinstance(function, types.FunctionType)
        else None
    )


@functools.lru_cache(maxsize=4096)
def _inlinable_body(primitive: AnyPrimitive, code: types.CodeType) -> InlinableBody | None:
    """`code` is in the cache's key, because reloading a module may replace a function's code."""
    inputs, params = primitive.signature.inputs, code.co_varnames[: code.co_argcount]
    has_extra_params = code.co_kwonlyargcount or code.co_flags & (
        inspect.CO_VARARGS | inspect.CO_VARKEYWORDS
    )
    if has_extra_params or len(params) != len(inputs):
        return None
    lazy = {name for name, param in zip(params, inputs, strict=True) if param.lazy}
    assert isinstance(primitive.function, types.FunctionType)
    try:
        statements = statements_of(primitive.function)
        parts = [part for statement in statements for part in ast.walk(statement)]
        if len(parts) > _MAX_SYNTAX_NODES or not all(map(_can_inline, parts)):
            return None
        flow = _flow(statements, lazy)
        expressions = list(_expressions(flow, set(params), set(code.co_varnames), lazy))
    except UnsupportedError:
        return None
    uses = collections.Counter(name for expr in expressions for name in _names(expr))
    calls = collections.Counter(map(called_name, expressions))
    # `raises` also covers exceptions from lazy arguments, which inlined code would not mark as
    # declared.
    if lazy and (primitive.raises or any(not uses[name] == calls[name] <= 1 for name in lazy)):
        return None
    return InlinableBody(params, flow, uses, frozenset(uses) - {*code.co_varnames, _OPERAND})


def called_name(expr: ast.expr) -> str | None:
    """The name in an expression of the form `name()`."""
    match expr:
        case ast.Call(ast.Name(name), [], []):
            return name
    return None


def _can_inline(part: ast.AST) -> bool:
    match part:
        case ast.Name(name):
            return name not in _FRAME_INSPECTORS and not name.startswith("__")
        case ast.Attribute(attr=name):  # Inside a class, Python renames private attributes.
            return not name.startswith("__")
    return isinstance(part, _INLINABLE_SYNTAX)


def _flow(statements: Sequence[ast.stmt], lazy: set[str]) -> Flow:
    if not statements:
        return ast.Constant(None)
    first, *rest = statements
    match first:
        case ast.Return(value):
            return _returned_flow(value or ast.Constant(None), lazy)
        case ast.Pass() | ast.Expr(ast.Constant()):
            return _flow(rest, lazy)
        case ast.If(test, then, otherwise):
            return IfElse(test, _flow([*then, *rest], lazy), _flow([*otherwise, *rest], lazy))
        case ast.Expr(value):
            return Let(None, value, _flow(rest, lazy))
        case ast.Assign([ast.Name(name)], value):
            return Let(name, value, _flow(rest, lazy))
    raise UnsupportedError("it assigns to something other than one name")


def _returned_flow(expr: ast.expr, lazy: set[str]) -> Flow:
    """A returned expression, with each choice between lazy arguments made a `IfElse`."""
    if lazy.isdisjoint(_names(expr)):
        return expr
    match expr:
        case ast.IfExp(test, then, otherwise):
            return IfElse(test, _returned_flow(then, lazy), _returned_flow(otherwise, lazy))
        case ast.BoolOp(operator, [first, *others]):
            operand = ast.Name(_OPERAND, ast.Load())
            rest = _returned_flow(ast.BoolOp(operator, others) if others[1:] else others[0], lazy)
            arms = (rest, operand) if isinstance(operator, ast.And) else (operand, rest)
            return Let(_OPERAND, first, IfElse(operand, *arms))
    return expr


def _expressions(
    flow: Flow, bound: set[str], local_names: set[str], lazy: set[str]
) -> Iterator[ast.expr]:
    """Every expression of a flow. `bound` are the locals that have been assigned so far."""
    expr = flow.value if isinstance(flow, Let) else flow.test if isinstance(flow, IfElse) else flow
    if not (local_names - bound).isdisjoint(_names(expr)):
        raise UnsupportedError("it may read a local before assigning to it")
    yield expr
    if isinstance(flow, Let):
        if flow.name in lazy:
            raise UnsupportedError("it assigns to a lazy parameter")
        yield from _expressions(flow.rest, bound | {flow.name or _OPERAND}, local_names, lazy)
    elif isinstance(flow, IfElse):
        yield from _expressions(flow.then, bound, local_names, lazy)
        yield from _expressions(flow.otherwise, bound, local_names, lazy)


def _names(expr: ast.expr) -> list[str]:
    return [part.id for part in ast.walk(expr) if isinstance(part, ast.Name)]
