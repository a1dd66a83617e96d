"""Rules for comparisons, Boolean operators and conditional expressions."""

from __future__ import annotations

import ast

from stgp.interpreters.exports.syntax import (
    call,
    class_of,
    is_literal,
    is_same,
    number,
    replaced,
    typed,
)
from stgp.types.terms import BOOL

_ORDERED = {int, str, bool}
"""Classes of which any two values are equal or in order. Floats have NaN."""
_DATA = {*_ORDERED, float, list, tuple}
_SIZED = (list, str)

_Relations = dict[type, type[ast.cmpop]]
_OPPOSITE_ORDERS: _Relations = {ast.Lt: ast.GtE, ast.GtE: ast.Lt, ast.Gt: ast.LtE, ast.LtE: ast.Gt}
_OPPOSITES: _Relations = {
    ast.Eq: ast.NotEq,
    ast.NotEq: ast.Eq,
    ast.In: ast.NotIn,
    ast.NotIn: ast.In,
}
_MIRRORS: _Relations = {
    ast.Eq: ast.Eq,
    ast.NotEq: ast.NotEq,
    ast.Lt: ast.Gt,
    ast.Gt: ast.Lt,
    ast.LtE: ast.GtE,
    ast.GtE: ast.LtE,
}


def negation(test: ast.expr) -> ast.expr:
    """A test that holds where another does not."""
    match test:
        case ast.UnaryOp(ast.Not(), operand):
            return operand
    return negations(_not(test)) or _not(test)


def _not(node: ast.expr) -> ast.expr:
    return typed(ast.UnaryOp(ast.Not(), node), BOOL)


def negations(node: ast.AST) -> ast.expr | None:
    match node:
        # not not a  ->  a
        case ast.UnaryOp(ast.Not(), ast.UnaryOp(ast.Not(), a)) if class_of(a) is bool:
            return a
        # not a < b  ->  a >= b
        case ast.UnaryOp(ast.Not(), ast.Compare(a, [relation], [b]) as comparison):
            for opposites, allowed in (_OPPOSITES, _DATA), (_OPPOSITE_ORDERS, _ORDERED):
                if type(relation) in opposites and {class_of(a), class_of(b)} <= allowed:
                    return replaced(comparison, ops=[opposites[type(relation)]()])
    return None


def comparisons(node: ast.AST) -> ast.expr | None:
    match node:
        # 3 < a  ->  a > 3
        case ast.Compare(left, [relation], [a]) if is_literal(left) and not is_literal(a):
            if type(relation) in _MIRRORS and class_of(left) is class_of(a):
                return ast.Compare(a, [_MIRRORS[type(relation)]()], [left])
        # a == False  ->  not a
        case ast.Compare(a, [ast.Eq() | ast.NotEq() as relation], [ast.Constant(bool(flag))]):
            if class_of(a) is bool:
                return a if flag == isinstance(relation, ast.Eq) else _not(a)
    return None


def connectives(node: ast.AST) -> ast.expr | None:
    """`a and (True and b)` becomes `a and b`."""
    if not isinstance(node, ast.BoolOp):
        return None
    kept: list[ast.expr] = []
    are_booleans = all(class_of(operand) is bool for operand in node.values)
    for operand in node.values:
        if isinstance(operand, ast.BoolOp) and type(operand.op) is type(node.op):
            kept += operand.values
        elif not (are_booleans and isinstance(operand, ast.Constant)):
            kept.append(operand)
        elif operand.value is isinstance(node.op, ast.Or):  # This constant short-circuits.
            kept.append(operand)
            break
    if len(kept) <= 1:
        return (kept or node.values)[0]
    return None if kept == node.values else replaced(node, values=kept)


def conditionals(node: ast.AST) -> ast.expr | None:
    if not isinstance(node, ast.IfExp):
        return None
    are_booleans = set(map(class_of, (node.test, node.body, node.orelse))) == {bool}
    match node.test, node.body, node.orelse:
        case ast.Constant(flag), then, otherwise:
            return then if flag else otherwise
        # True if a else b  ->  a or b, and likewise for the other three.
        case a, ast.Constant(flag), b if are_booleans:
            return ast.BoolOp(ast.Or(), [a, b]) if flag else ast.BoolOp(ast.And(), [_not(a), b])
        case a, b, ast.Constant(flag) if are_booleans:
            return ast.BoolOp(ast.Or(), [_not(a), b]) if flag else ast.BoolOp(ast.And(), [a, b])
        # a if not test else b  ->  b if test else a
        case ast.UnaryOp(ast.Not(), test), a, b:
            return ast.IfExp(test, b, a)
    return None


def emptiness(node: ast.AST) -> ast.AST | None:
    """Test a list or a string by its truth value, and not by its length, where that reads well."""
    match node:
        # len(items) == 0  ->  not items
        case ast.Compare(ast.Call(ast.Name("len"), [items]), [ast.Eq()], [ast.Constant(0)]):
            return _not(items) if class_of(items) in _SIZED else None
        # not not items  ->  len(items) > 0
        case ast.UnaryOp(ast.Not(), ast.UnaryOp(ast.Not(), items)) if class_of(items) in _SIZED:
            return ast.Compare(call("len", items), [ast.Gt()], [number(0)])
        # if len(items) > 0  ->  if items
        case ast.IfExp(test) | ast.If(test) | ast.While(test):
            return replaced(node, test=tested) if (tested := _not_empty(test)) else None
        case ast.comprehension(ifs=[test]):
            return replaced(node, ifs=[tested]) if (tested := _not_empty(test)) else None
    return None


def _not_empty(test: ast.expr) -> ast.expr | None:
    match test:
        case ast.Compare(ast.Call(ast.Name("len"), [items]), [relation], [ast.Constant(0)]):
            if isinstance(relation, ast.Gt | ast.NotEq) and class_of(items) in _SIZED:
                return items
    return None


def needless_tests(node: ast.AST) -> ast.expr | None:
    """`a if test else a` becomes `a`."""
    return node.body if isinstance(node, ast.IfExp) and is_same(node.body, node.orelse) else None


def chains(node: ast.AST) -> ast.expr | None:
    """`a < b and b < c` becomes `a < b < c`, however the first comparison is turned."""
    match node:
        case ast.BoolOp(ast.And(), [ast.Compare(a, [first], [b]), ast.Compare(same, [last], [c])]):
            if isinstance(first, ast.Gt | ast.GtE):
                a, first, b = b, _MIRRORS[type(first)](), a
            if {type(first), type(last)} <= {ast.Lt, ast.LtE} and is_same(b, same):
                return ast.Compare(a, [first, last], [b, c])
    return None
