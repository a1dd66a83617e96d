"""Helpers for Python's syntax trees. None modifies its argument, so trees may share subtrees."""

from __future__ import annotations

import ast
import copy
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, TypeAlias, TypeVar

from stgp.types.terms import Type
from stgp.types.values import classes

N = TypeVar("N", bound=ast.AST)

Suite: TypeAlias = list[ast.stmt]
"""Statements. One that computes a value ends in a `return`, or in an `if` whose arms both do."""


_TYPE = "stgp_type"
_LOCAL_MARK = "#"
_MAX_DEPTH = 150


def expression(text: str) -> ast.expr:
    return ast.parse(text, mode="eval").body


def load(name: str) -> ast.Name:
    return ast.Name(name, ast.Load())


def assign(name: str, value: ast.expr) -> ast.Assign:
    return ast.Assign([ast.Name(name, ast.Store())], value)


def call(function: str, *args: ast.expr) -> ast.Call:
    return ast.Call(load(function), list(args), [])


def local_name(hint: str, number: int) -> str:
    """A placeholder name that cannot clash with a real one. `naming` replaces it at the end."""
    return f"{hint}{_LOCAL_MARK}{number}"


def hint_of(name: str) -> str | None:
    """The hint that a `local_name` was made from, or `None` for any other name."""
    hint, mark, _ = name.partition(_LOCAL_MARK)
    return hint if mark else None


def replaced(node: N, **fields: Any) -> N:
    """A copy with other values in some fields."""
    other = copy.copy(node)
    vars(other).update(fields)
    return other


def typed(node: N, type_: Type | None) -> N:
    """A copy of an expression that is marked with a type, unless it has one already."""
    return node if type_ is None or type_of(node) else replaced(node, **{_TYPE: type_})


def type_of(node: ast.AST) -> Type | None:
    """The type that an expression was marked with. Those for the program's nodes have one."""
    type_: Type | None = vars(node).get(_TYPE)
    return type_


def class_of(node: ast.AST) -> type | None:
    """The class of an expression's value, if that is known."""
    if type_ := type_of(node):
        first, *others = classes(type_)
        return None if others else first
    match node:
        case ast.Constant(value) | ast.UnaryOp(ast.USub(), ast.Constant(value)):
            return type(value)
        case ast.Call(ast.Name("len")):
            return int
        case ast.UnaryOp(ast.Not()):
            return bool
        case ast.Compare(left, _, rights):
            return bool if {*map(class_of, (left, *rights))} <= {int, float, str} else None
        case ast.BoolOp(_, operands):
            return bool if {*map(class_of, operands)} == {bool} else None
        case ast.BinOp(left, ast.Add() | ast.Sub() | ast.Mult() | ast.Mod(), right):
            return int if class_of(right) is int and class_of(left) is int else None
    return None


def number_of(node: ast.AST | None) -> int | float | None:
    """The value of a literal number, which may have a minus sign."""
    match node:
        case ast.Constant(int(value) | float(value)) if type(value) is not bool:
            return value
        case ast.UnaryOp(ast.USub(), ast.Constant(int(value) | float(value))):
            return -value
    return None


def number(value: float) -> ast.expr:
    return expression(repr(value))


def is_literal(node: ast.AST) -> bool:
    return isinstance(node, ast.Constant) or number_of(node) is not None


def is_atom(node: ast.AST) -> bool:
    """Whether an expression is a name or a literal, and so may be repeated, moved or dropped."""
    return isinstance(node, ast.Name) or is_literal(node)


def with_children(node: N, change: Callable[[ast.AST], ast.AST]) -> N:
    """A copy of a node with `change` applied to each child; the node itself if none changes."""
    changes: dict[str, object] = {}
    for field, old in ast.iter_fields(node):
        if isinstance(old, ast.AST):
            if (new := change(old)) is not old:
                changes[field] = new
        elif isinstance(old, list):
            items = [change(item) if isinstance(item, ast.AST) else item for item in old]
            if items != old:
                changes[field] = items
    return replaced(node, **changes) if changes else node


def substituted(node: N, values: Mapping[str, ast.expr]) -> N:
    """A node with an expression in place of each of some names, which no inner scope may bind."""

    def visit(part: Any) -> Any:
        if not isinstance(part, ast.Name):
            return with_children(part, visit)
        if (value := values.get(part.id)) is None:
            return part
        if isinstance(value, ast.Name):
            value = replaced(value, ctx=part.ctx)
        return typed(value, type_of(part))

    result: N = visit(node)
    return result


def walk_all(nodes: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """Some nodes and all their descendants."""
    for node in nodes:
        yield from ast.walk(node)


def loaded(*nodes: ast.AST) -> list[str]:
    """The names that some nodes read, once for each use."""
    return [
        n.id for n in walk_all(nodes) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Load)
    ]


def stored(*nodes: ast.AST) -> list[str]:
    """The names that some nodes assign, once for each assignment."""
    return [
        n.id for n in walk_all(nodes) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)
    ]


def is_deep(node: ast.AST) -> bool:
    """Whether an expression is too deep to nest in another, since Python limits nesting."""
    level = [node]
    for _ in range(_MAX_DEPTH):
        if not (level := [child for part in level for child in ast.iter_child_nodes(part)]):
            return False
    return True


def is_same(one: ast.AST, other: ast.AST) -> bool:
    return ast.dump(one) == ast.dump(other)


def eager_operands(node: ast.AST) -> list[ast.expr]:
    """The children that a node always evaluates, once each and in order, before all else."""
    match node:
        case ast.Return(ast.expr() as value) | ast.Expr(value) | ast.Assign(value=value):
            return [value]
        case (
            ast.If(first) | ast.IfExp(first) | ast.For(iter=first) | ast.BoolOp(values=[first, *_])
        ):
            return [first]
        case ast.ListComp() | ast.SetComp() | ast.DictComp() | ast.GeneratorExp():
            return [node.generators[0].iter]
        case ast.Compare(left, _, [right, *_]):
            return [left, right]
        case ast.Call(function, args, keywords):
            receiver = [function.value] if isinstance(function, ast.Attribute) else [function]
            return [*receiver, *args, *(keyword.value for keyword in keywords)]
        case ast.Lambda() | ast.Dict() | ast.stmt():
            return []
    return [part for part in ast.iter_child_nodes(node) if isinstance(part, ast.expr)]
