"""Whether a function of floats is continuous, so that it cannot turn a rounding error into a jump.

`vector_maths` is used only for sets in which every function is. The test reads the source, and is
conservative: it accepts arithmetic, some library functions, and the guards of protected operators.
"""

import ast
import functools
import math
import operator
import types
from typing import TypeVar

from stgp.compiler.errors import UnsupportedError
from stgp.interpreters.bodies import resolve_outer, statements_of

F = TypeVar("F")

_MATH = (
    "sin cos tan asin acos atan sinh cosh tanh exp expm1 log log1p log2 log10 sqrt fabs hypot pow"
)
_CONTINUOUS: list[object] = [
    *(abs, min, max, float, operator.add, operator.sub, operator.mul, operator.truediv),
    *(operator.neg, *(getattr(math, name) for name in _MATH.split())),
]
_CONTINUOUS_SYNTAX = (
    *(ast.Return, ast.Assign, ast.Expr, ast.Constant, ast.Name, ast.expr_context),
    *(ast.BinOp, ast.Add, ast.Sub, ast.Mult, ast.Div, ast.Pow, ast.UnaryOp, ast.USub, ast.UAdd),
)
_NEAR_ZERO = 1e-3
_MAX_HELPER_DEPTH = 4


def continuous(function: F) -> F:
    """A decorator that declares a function continuous, to within a rounding error."""
    _CONTINUOUS.append(function)
    return function


def is_continuous(function: object, allows_guards: bool, depth: int = _MAX_HELPER_DEPTH) -> bool:
    """With `allows_guards`, a function may treat zero, or values near it, as a special case."""
    if isinstance(function, functools.partial):
        return is_continuous(function.func, allows_guards, depth)
    if any(function is known for known in _CONTINUOUS):
        return True
    if not isinstance(function, types.FunctionType) or depth == 0:
        return False

    def is_continuous_syntax(node: ast.AST) -> bool:
        match node:
            case ast.Call(callee, args, []):
                target = resolve_outer(function, callee)
                return is_continuous(target, allows_guards, depth - 1) and all(
                    map(is_continuous_syntax, args)
                )
            case ast.If(test, body, orelse):
                return (
                    allows_guards
                    and _is_guard(test)
                    and all(map(is_continuous_syntax, body + orelse))
                )
            case ast.IfExp(test, first, second):
                return (
                    allows_guards
                    and _is_guard(test)
                    and is_continuous_syntax(first)
                    and is_continuous_syntax(second)
                )
            case ast.Attribute():
                return isinstance(resolve_outer(function, node), int | float)
        return isinstance(node, _CONTINUOUS_SYNTAX) and all(
            map(is_continuous_syntax, ast.iter_child_nodes(node))
        )

    try:
        statements = statements_of(function)
    except UnsupportedError:
        return False
    return all(map(is_continuous_syntax, statements))


def _is_guard(test: ast.expr) -> bool:
    """Whether a condition is like `x == 0` or `abs(x) < 1e-9`."""
    match test:
        case ast.Compare(ast.Name(), [ast.Eq() | ast.NotEq()], [ast.Constant(0)]):
            return True
        case ast.Compare(
            ast.Call(ast.Name("abs"), [ast.Name()]), [_], [ast.Constant(float(bound))]
        ):
            return bound <= _NEAR_ZERO
    return False
