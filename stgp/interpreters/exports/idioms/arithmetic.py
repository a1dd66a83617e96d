"""Rules for numbers. None regroups floats, since that would change how they round."""

from __future__ import annotations

import ast
import contextlib
import math
import operator
from collections.abc import Callable
from typing import Any

from stgp.interpreters.exports.syntax import (
    class_of,
    expression,
    is_literal,
    number,
    number_of,
    replaced,
    type_of,
    typed,
)

_ON_NUMBERS: dict[object, Callable[..., object]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.USub: operator.neg,
    "abs": abs,
    "float": float,
    "max": max,
    "min": min,
}
_ON_ANY_LITERALS: dict[object, Callable[..., object]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Not: operator.not_,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}


def constants(node: ast.AST) -> ast.expr | None:
    """Fold an operation on literals, such as the guard of a protected division by 2."""
    key: object
    match node:
        case ast.BinOp(left, sign, right) | ast.Compare(left, [sign], [right]):
            key, operands = type(sign), [left, right]
        case ast.UnaryOp(op=unary, operand=operand):
            key, operands = type(unary), [operand]
        case ast.Call(ast.Name(key), operands, []):
            pass
        case _:
            return None
    if not all(map(is_literal, operands)):
        return None
    are_numbers = None not in map(number_of, operands)
    function = _ON_ANY_LITERALS.get(key) or (_ON_NUMBERS.get(key) if are_numbers else None)
    with contextlib.suppress(TypeError, OverflowError):
        value: Any = function and function(*map(ast.literal_eval, operands))
        if type(value) is bool or (math.isfinite(value) and _is_shorter(value, node)):
            return expression(repr(value))
    return None


def _is_shorter(value: object, node: ast.AST) -> bool:
    """Whether folding shortens the code. It does not for `0.1 + 0.2`, which is left as it is."""
    return len(repr(value)) <= len(ast.unparse(node))


def signs(node: ast.AST) -> ast.expr | None:
    match node:
        # a + -b  ->  a - b
        case ast.BinOp(a, ast.Add() | ast.Sub() as sign, ast.UnaryOp(ast.USub(), b)):
            if _are_like_numbers(a, b):
                return ast.BinOp(a, ast.Sub() if isinstance(sign, ast.Add) else ast.Add(), b)
        # -1 * a  ->  -a
        case ast.BinOp(factor, ast.Mult(), a) if number_of(factor) == -1:
            if _are_like_numbers(factor, a):
                return ast.UnaryOp(ast.USub(), a)
        # --a  ->  a
        case ast.UnaryOp(ast.USub(), ast.UnaryOp(ast.USub(), a)) if _are_like_numbers(a):
            return a
    return None


def _are_like_numbers(*nodes: ast.expr) -> bool:
    return set(map(class_of, nodes)) in ({int}, {float})


def integers(node: ast.AST) -> ast.expr | None:
    match node:
        # a * a  ->  a ** 2
        case ast.BinOp(ast.Name(name) as a, ast.Mult(), ast.Name(same)) if name == same:
            return ast.BinOp(a, ast.Pow(), number(2)) if class_of(a) is int else None
        # int(a ** 2)  ->  a ** 2
        case ast.Call(ast.Name("int"), [ast.BinOp(a, ast.Pow(), ast.Constant(int(n))) as power]):
            return power if class_of(a) is int and n > 0 else None
        # a - 1 + 3  ->  a + 2
        case ast.BinOp(ast.BinOp(a) as inner) if class_of(a) is int:
            first, second = _offset(inner), _offset(node)
            if first is not None and second is not None:
                return ast.BinOp(a, ast.Add(), number(first + second)) if first + second else a
    return None


def _offset(node: ast.BinOp) -> int | None:
    """The literal integer that an addition or a subtraction adds."""
    value = number_of(node.right)
    if not isinstance(value, int) or not isinstance(node.op, ast.Add | ast.Sub):
        return None
    return value if isinstance(node.op, ast.Add) else -value


def conversions(node: ast.AST) -> ast.expr | None:
    """Drop a `float(n)` where Python converts the integer itself."""
    match node:
        case ast.BinOp(left, ast.Add() | ast.Sub() | ast.Mult() | ast.Div(), right):
            if class_of(left) is float and (integer := _converted_integer(right)):
                return replaced(node, right=integer)
            if class_of(right) is float and (integer := _converted_integer(left)):
                return replaced(node, left=integer)
        case ast.Call(ast.Attribute(ast.Name("math"), "sqrt"), [operand]):
            if integer := _converted_integer(operand):
                return replaced(node, args=[integer])
    return None


def _converted_integer(node: ast.expr) -> ast.expr | None:
    match node:
        case ast.Call(ast.Name("float"), [operand], []) if class_of(operand) is int:
            return operand
    return None


def regrouping(node: ast.AST) -> ast.expr | None:
    match node:
        # a + (b - c)  ->  a + b - c, and a * (b * c)  ->  a * b * c
        case ast.BinOp(a, outer, ast.BinOp(b, inner, c)):
            is_sum = isinstance(outer, ast.Add) and isinstance(inner, ast.Add | ast.Sub)
            is_product = isinstance(outer, ast.Mult) and isinstance(inner, ast.Mult)
            if (is_sum or is_product) and set(map(class_of, (a, b, c))) in ({int}, {list}):
                return ast.BinOp(typed(ast.BinOp(a, outer, b), type_of(node)), inner, c)
        # min(min(a, b), c)  ->  min(a, b, c). Among floats, a NaN makes the order matter.
        case ast.Call(ast.Name("min" | "max" as name), [first, *rest], []) if rest:
            merged = [*_arguments(name, first)]
            for arg in rest:
                merged += _arguments(name, arg) if class_of(arg) is int else [arg]
            return replaced(node, args=merged) if len(merged) > 1 + len(rest) else None
    match node:
        # float(a) / b  ->  a / b, which differs only in the last bit, and only past 2 ** 53.
        case ast.BinOp(left, ast.Div(), right) if class_of(right) is int:
            return replaced(node, left=integer) if (integer := _converted_integer(left)) else None
    return None


def _arguments(function: str, node: ast.expr) -> list[ast.expr]:
    match node:
        case ast.Call(ast.Name(name), [_, _, *_] as args, []) if name == function:
            return args
    return [node]
