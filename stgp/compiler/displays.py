"""Recognises the list, set and dict displays whose items are all constants.

Long ones are loaded as data, and sets must be built from the same constant as in CPython.
"""

from __future__ import annotations

import ast
import functools
import types
from collections.abc import Iterator

_FOLDABLE_NODES = (
    ast.Constant,
    ast.UnaryOp,
    ast.BinOp,
    ast.Tuple,
    ast.unaryop,
    ast.operator,
    ast.Load,
)
"""The nodes of an expression that Python may turn into a constant."""


@functools.lru_cache(maxsize=1 << 10)
def constant_items(node: ast.List | ast.Set) -> tuple[object, ...] | None:
    """Return the items of a display, if they are all hashable literals."""
    return _hashable_literal(ast.Tuple(node.elts, ast.Load()))


@functools.lru_cache(maxsize=1 << 10)
def constant_pairs(node: ast.Dict) -> tuple[object, ...] | None:
    """Return the keys and values of a dict display as pairs, if all are hashable literals."""
    if None in node.keys:
        return None
    pairs = zip(filter(None, node.keys), node.values, strict=True)
    return _hashable_literal(
        ast.Tuple([ast.Tuple(list(pair), ast.Load()) for pair in pairs], ast.Load())
    )


def _hashable_literal(node: ast.Tuple) -> tuple[object, ...] | None:
    try:
        items: tuple[object, ...] = ast.literal_eval(node)
        hash(items)
    except (ValueError, TypeError):
        return None
    return items


@functools.lru_cache(maxsize=1 << 10)
def folded_frozenset(node: ast.Set, function: types.FunctionType) -> object:
    """Return the frozenset that CPython folded a set display into, if it did.

    It is taken from the function's own constants, since an equal one may iterate in another order.
    """
    if not all(isinstance(part, _FOLDABLE_NODES) for item in node.elts for part in ast.walk(item)):
        return None
    membership = ast.Compare(ast.Name("item", ast.Load()), [ast.In()], [node])
    folded = compile(ast.Expression(ast.fix_missing_locations(membership)), "", "eval")
    wanted = [sorted(map(repr, items)) for items in _frozensets(folded)]
    own = _frozensets(function.__code__)
    return next((items for items in own if sorted(map(repr, items)) in wanted), None)


def _frozensets(code: types.CodeType) -> Iterator[frozenset[object]]:
    for constant in code.co_consts:
        if isinstance(constant, frozenset):
            yield constant
        elif isinstance(constant, types.CodeType):
            yield from _frozensets(constant)
