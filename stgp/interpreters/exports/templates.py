"""Which primitives are written in place, and the statements that then stand for them.

A primitive's own source is its template, so no table here lists the stock primitives. Those with
lazy arguments or lambdas are inlined because they are a program's branches and loops. Any other is
inlined only if it is one simple expression; a more intricate one reads better under its name.
"""

from __future__ import annotations

import ast
import functools
import types
from collections.abc import Mapping

import attrs

from stgp.compiler.errors import UnsupportedError
from stgp.compiler.source import definition_of, outer_value
from stgp.interpreters.digests import is_users_module
from stgp.interpreters.exports.evidence import is_pure, needs_no_conversion
from stgp.interpreters.exports.scopes import outer_names
from stgp.interpreters.exports.syntax import (
    Suite,
    call,
    expression,
    loaded,
    replaced,
    stored,
    typed,
    walk_all,
    with_children,
)
from stgp.trees.primitive import AnyPrimitive, Primitive
from stgp.types.terms import STR, FunctionType, Instance, walk

_GUARDS_MODULE = "stgp.library.limits"
_MAX_STOCK_NODES, _MAX_USERS_NODES, _MAX_CONTROL_NODES = 70, 30, 200
"""The largest syntax trees that are inlined."""

_STATEMENTS = (
    *(ast.Return, ast.Assign, ast.AnnAssign, ast.AugAssign, ast.Expr),
    *(ast.If, ast.For, ast.While, ast.Break, ast.Continue, ast.Pass),
)
_NEVER_INLINED = (ast.Yield, ast.YieldFrom, ast.Await, ast.NamedExpr, ast.Lambda, ast.JoinedStr)
_READ_THEIR_CALLER = frozenset({"dir", "eval", "exec", "globals", "locals", "super", "vars"})
"""Built-ins that inspect the calling frame, and so would behave differently if inlined."""


@attrs.frozen
class Template:
    """A primitive's body, which ends in its only `return`, or in an `if` whose arms both do.

    Attributes:
        params: The names of the state, if it has one, and of the parameters.
        body: The statements.
        outer: The value of each name that the body takes from an outer scope.
        module: The name of the module that defines it.
    """

    params: tuple[str, ...]
    body: Suite
    outer: Mapping[str, object]
    module: str


def is_stock_on_builtins(primitive: AnyPrimitive) -> bool:
    """Whether a primitive is a stock one on built-in data, and so is pure and well typed."""
    mentioned = (part for type_ in primitive.signature.types for part in walk(type_))
    modules = {part.cls.__module__ for part in mentioned if isinstance(part, Instance)}
    return primitive.is_stock and modules <= {"builtins", "collections.abc"}


def deferred_parameters(primitive: AnyPrimitive) -> list[bool]:
    """For each parameter, whether the primitive itself decides when its argument runs."""
    return [p.lazy or isinstance(p.type, FunctionType) for p in primitive.signature.params]


def template_of(primitive: AnyPrimitive, limits: bool) -> Template | None:
    """The template of a primitive, or `None` if it should be called and not inlined.

    Without `limits`, a stock primitive loses its guards on lengths and iterations.
    """
    return (_read_stock_template if primitive.is_stock else _read_template)(primitive, limits)


@functools.lru_cache(maxsize=1024)
def _read_stock_template(primitive: AnyPrimitive, limits: bool) -> Template | None:
    """Only stock templates are cached, since the globals of a user's function may change."""
    return _read_template(primitive, limits)


def _read_template(primitive: AnyPrimitive, limits: bool) -> Template | None:
    function, signature = primitive.function, primitive.signature
    if not isinstance(function, types.FunctionType) or vars(function) or signature.takes_rng:
        return None
    try:
        definition = definition_of(function)
    except UnsupportedError:
        return None
    arguments = definition.args
    params = tuple(arg.arg for arg in (*arguments.posonlyargs, *arguments.args))
    if len(params) != len(signature.inputs) or arguments.vararg or arguments.kwonlyargs:
        return None
    if isinstance(definition, ast.Lambda):
        statements: Suite = [ast.Return(definition.body)]
    else:
        statements = definition.body[ast.get_docstring(definition) is not None :]
    if primitive.is_stock:
        statements = [with_children(statement, _without_fstrings) for statement in statements]
    if not limits:
        statements = without_guards(statements, function)
    if arguments.kwarg or not _is_portable(statements) or not (body := _in_tail_form(statements)):
        return None
    names = {name.id for name in outer_names(_as_function(params, body))}
    try:
        outer = {name: outer_value(function, name) for name in sorted(names)}
    except (KeyError, ValueError):
        return None
    if not names.isdisjoint([*_READ_THEIR_CALLER, *stored(*body)]):
        return None
    template = Template(params, body, outer, function.__globals__.get("__name__", ""))
    return template if _is_worth_inlining(template, primitive) else None


def without_guards(statements: Suite, function: types.FunctionType) -> Suite:
    """A stock function's statements, less its calls of `library.limits` and their counters."""

    def is_guard(statement: ast.AST) -> bool:
        match statement:
            case ast.Expr(ast.Call(ast.Name(name))):
                return getattr(function.__globals__.get(name), "__module__", "") == _GUARDS_MODULE
        return False

    guards = list(filter(is_guard, walk_all(statements)))
    if not guards or not str(function.__module__).startswith("stgp."):
        return statements
    read = loaded(*statements)
    counters = {name for name in loaded(*guards) if read.count(name) == loaded(*guards).count(name)}

    def is_kept(statement: ast.stmt) -> bool:
        match statement:
            case ast.Assign([ast.Name(name)]) | ast.AugAssign(ast.Name(name)):
                return name not in counters
        return not is_guard(statement)

    def pruned(block: Suite) -> Suite:
        return [
            replaced(each, body=pruned(each.body) or [ast.Pass()], orelse=pruned(each.orelse))
            if isinstance(each, ast.If | ast.For | ast.While)
            else each
            for each in filter(is_kept, block)
        ]

    return pruned(statements)


def _without_fstrings(node: ast.AST) -> ast.AST:
    """A node with each f-string as a sum of `format` calls, which can hold any expression."""
    match node := with_children(node, _without_fstrings):
        case ast.FormattedValue(value, -1, spec):
            return typed(call("format", value, spec or ast.Constant("")), STR)
        case ast.JoinedStr([first, *others] as pieces):
            if not any(isinstance(piece, ast.FormattedValue) for piece in pieces):
                return functools.reduce(_concatenated, others, first)
    return node


def _concatenated(left: ast.expr, right: ast.expr) -> ast.expr:
    return typed(ast.BinOp(left, ast.Add(), right), STR)


def _as_function(params: tuple[str, ...], body: Suite) -> ast.AST:
    return replaced(ast.parse(f"def function({', '.join(params)}): pass").body[0], body=body)


def _is_portable(statements: Suite) -> bool:
    """Whether some statements mean the same in the middle of another function."""
    for part in walk_all(statements):
        if isinstance(part, ast.stmt) and not isinstance(part, _STATEMENTS):
            return False
        if isinstance(part, ast.For | ast.While) and _loop_count(part) > 1:
            return False
    return not any(isinstance(part, _NEVER_INLINED) for part in walk_all(statements))


def _loop_count(node: ast.AST) -> int:
    return sum(isinstance(part, ast.For | ast.While) for part in ast.walk(node))


def _in_tail_form(statements: Suite) -> Suite | None:
    """The statements with every `return` in tail position, or `None` if that would repeat code.

    The code after an early `return` moves into an `else`.
    """
    for at, statement in enumerate(statements):
        before, rest = statements[:at], statements[at + 1 :]
        returns = [part for part in ast.walk(statement) if isinstance(part, ast.Return)]
        if not returns:
            continue
        match statement:
            case ast.Return(value):
                return [*before, ast.Return(value or expression("None"))]
            case ast.If(test, then, otherwise) if not rest or isinstance(then[-1], ast.Return):
                first, second = _in_tail_form(then), _in_tail_form([*otherwise, *rest])
                return [*before, ast.If(test, first, second)] if first and second else None
            case ast.For(orelse=[]) | ast.While(orelse=[]) if not rest:
                if not any(each.value for each in returns):
                    return _in_tail_form([*before, with_children(statement, _return_as_break)])
        return None
    kept = [statement for statement in statements if not isinstance(statement, ast.Pass)]
    return [*kept, ast.Return(expression("None"))]


def _return_as_break(node: ast.AST) -> ast.AST:
    return ast.Break() if isinstance(node, ast.Return) else with_children(node, _return_as_break)


def _is_worth_inlining(template: Template, primitive: AnyPrimitive) -> bool:
    signature, body = primitive.signature, template.body
    names = template.params[len(template.params) - len(signature.params) :]
    is_deferred = deferred_parameters(primitive)
    deferred = [name for name, flag in zip(names, is_deferred, strict=True) if flag]
    size, read = sum(1 for _ in walk_all(body)), loaded(*body)
    if any(read.count(name) > 1 or name in stored(*body) for name in deferred):
        return False  # Each use would repeat a whole subtree.
    if is_stock_on_builtins(primitive):
        branches_in_a_loop = {ast.comprehension, ast.IfExp} <= set(map(type, walk_all(body)))
        needs_its_name = size > _MAX_STOCK_NODES or branches_in_a_loop
        return bool(deferred) or (_is_one_expression(template) and not needs_its_name)
    if not needs_no_conversion(body, signature, template.params, template.outer):
        return False
    if _reads_live_objects(template):
        return False
    if deferred:
        called = [part.func for part in walk_all(body) if isinstance(part, ast.Call)]
        direct = {function.id for function in called if isinstance(function, ast.Name)}
        # A generator, or a function that is passed on, might run after the primitive has returned.
        is_eager = not any(isinstance(part, ast.GeneratorExp) for part in walk_all(body))
        return is_eager and size <= _MAX_CONTROL_NODES and set(deferred) & set(read) <= direct
    return size <= _MAX_USERS_NODES and is_pure(body, signature, template.outer)


def _is_one_expression(template: Template) -> bool:
    return len(template.body) == 1 and isinstance(template.body[0], ast.Return)


def _reads_live_objects(template: Template) -> bool:
    """Whether a template reads a primitive or a user's module, which only a copy can rebind."""
    return any(
        isinstance(value, Primitive)
        or (isinstance(value, types.ModuleType) and is_users_module(vars(value)))
        for value in template.outer.values()
    )
