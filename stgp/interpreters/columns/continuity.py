"""Whether a function of floats could turn a rounding error into a jump.

Vector maths is used only where none can. The test is of the source, and is cautious: it knows
arithmetic, some continuous library functions, and the guards of protected operators.
"""

import ast
import functools
import math
import operator
import types
from typing import TypeVar

from stgp.compiler.errors import UnsupportedError
from stgp.compiler.source import definition_of, outer_value

F = TypeVar("F")

_MATH = (
    "sin cos tan asin acos atan sinh cosh tanh exp expm1 log log1p log2 log10 sqrt fabs hypot pow"
)
_CONTINUOUS: list[object] = [
    *(abs, min, max, float, operator.add, operator.sub, operator.mul, operator.truediv),
    *(operator.neg, *(getattr(math, name) for name in _MATH.split())),
]
_PLAIN_SYNTAX = (
    *(ast.Return, ast.Assign, ast.Expr, ast.Constant, ast.Name, ast.expr_context),
    *(ast.BinOp, ast.Add, ast.Sub, ast.Mult, ast.Div, ast.Pow, ast.UnaryOp, ast.USub, ast.UAdd),
)
_NEAR_ZERO = 1e-3
_MAX_HELPER_DEPTH = 4


def continuous(function: F) -> F:
    """Vouch for a function whose only jump is as small as a rounding error."""
    _CONTINUOUS.append(function)
    return function


def is_continuous(function: object, allows_guards: bool, depth: int = _MAX_HELPER_DEPTH) -> bool:
    """With `allows_guards`, it may treat zero, or what is near zero, as a special case."""
    if isinstance(function, functools.partial):
        return is_continuous(function.func, allows_guards, depth)
    if any(function is known for known in _CONTINUOUS):
        return True
    if not isinstance(function, types.FunctionType) or depth == 0:
        return False

    def passes(node: ast.AST) -> bool:
        match node:
            case ast.Call(callee, args, []):
                target = _resolved(function, callee)
                return is_continuous(target, allows_guards, depth - 1) and all(map(passes, args))
            case ast.If(test, body, orelse):
                return allows_guards and _is_guard(test) and all(map(passes, body + orelse))
            case ast.IfExp(test, first, second):
                return allows_guards and _is_guard(test) and passes(first) and passes(second)
            case ast.Attribute():
                return isinstance(_resolved(function, node), int | float)
        return isinstance(node, _PLAIN_SYNTAX) and all(map(passes, ast.iter_child_nodes(node)))

    try:
        body = definition_of(function).body
    except UnsupportedError:
        return False
    return all(map(passes, body if isinstance(body, list) else [body]))


def _resolved(function: types.FunctionType, node: ast.expr) -> object:
    if isinstance(node, ast.Attribute):
        owner = _resolved(function, node.value)
        return getattr(owner, node.attr, None) if isinstance(owner, types.ModuleType) else None
    try:
        return outer_value(function, node.id) if isinstance(node, ast.Name) else None
    except (KeyError, ValueError):
        return None


def _is_guard(test: ast.expr) -> bool:
    match test:
        case ast.Compare(ast.Name(), [ast.Eq() | ast.NotEq()], [ast.Constant(0)]):
            return True
        case ast.Compare(
            ast.Call(ast.Name("abs"), [ast.Name()]), [_], [ast.Constant(float(bound))]
        ):
            return bound <= _NEAR_ZERO
    return False
