"""Running a primitive's source on NumPy arrays of floats and booleans.

Both sides of each branch are computed, and `active` masks the rows that take the current side.
Python could raise only on a row where an active operation gives infinity or NaN. Those rows are
marked in `needs_python`, and the caller runs the primitive itself on them.
"""

from __future__ import annotations

import ast
import functools
import math
import operator
import types
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from stgp.compiler.errors import UnsupportedError
from stgp.compiler.source import outer_value
from stgp.interpreters.bodies import statements_of

_OPERATORS: dict[type[ast.AST], Callable[..., Any]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.USub: np.negative,
    ast.Eq: np.equal,
    ast.NotEq: np.not_equal,
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
}
_FUNCTIONS: dict[object, Callable[..., Any]] = {
    operator.add: np.add,
    operator.sub: np.subtract,
    operator.mul: np.multiply,
    operator.truediv: np.divide,
    operator.neg: np.negative,
    math.sqrt: np.sqrt,
    abs: np.abs,
    math.fabs: np.abs,
    float: np.positive,
    min: lambda a, b: np.where(b < a, b, a),
    max: lambda a, b: np.where(b > a, b, a),
    **{getattr(math, name): getattr(np, name) for name in ("exp", "log", "sin", "cos", "tanh")},
}
_MAX_CALL_DEPTH = 8
_FUNCTION = ".function"
"""The key under which a scope holds its function, for looking up globals."""


class Translation:
    """One call of one primitive, over all the rows. Raises `UnsupportedError`.

    An integer literal is treated as a float, so it is supported only in an operation with a float.
    """

    def __init__(self) -> None:
        self.needs_python: Any = False
        """A mask of rows, or `False` if there are none."""
        self._depth = 0

    def call(self, function: Any, args: Sequence[Any], active: Any = True) -> Any:
        if isinstance(function, functools.partial) and not function.keywords:
            return self.call(function.func, [*map(_as_numpy, function.args), *args], active)
        if isinstance(function, EvaluatedArgument) and not args:
            return function.value
        if not isinstance(function, types.FunctionType):
            return self._apply(
                _FUNCTIONS.get(function) if callable(function) else None, args, active
            )
        statements, code = statements_of(function), function.__code__
        self._depth += 1
        if self._depth > _MAX_CALL_DEPTH or len(args) != code.co_argcount or code.co_kwonlyargcount:
            raise UnsupportedError(f"it calls `{function.__name__}` in a way that needs Python")
        names = {_FUNCTION: function, **dict(zip(code.co_varnames, args, strict=False))}
        result = self._block(statements, names, active)
        self._depth -= 1
        return result

    def _block(self, body: Sequence[ast.stmt], names: dict[str, Any], active: Any) -> Any:
        """The value that some statements return. Each side of an `if` continues with the rest."""
        match body:
            case [ast.Expr(ast.Constant()), *rest]:
                return self._block(rest, names, active)
            case [ast.Assign([ast.Name(name)], value), *rest]:
                return self._block(rest, {**names, name: self._value(value, names, active)}, active)
            case [ast.Return(ast.expr() as value), *_]:
                return self._value(value, names, active)
            case [ast.If(test, yes, no), *rest]:
                condition = _condition(self._value(test, names, active))
                sides = ((yes, condition), (no, ~condition))
                return _where(
                    condition,
                    *(self._block([*side, *rest], names, active & on) for side, on in sides),
                )
        raise UnsupportedError("it has a statement that needs Python")

    def _value(self, node: ast.expr, names: dict[str, Any], active: Any) -> Any:
        def value(inner: ast.expr, on: Any = True) -> Any:
            return self._value(inner, names, active if on is True else active & on)

        match node:
            case ast.Constant(constant):
                return _as_numpy(constant)
            case ast.Name(name):
                return (
                    names[name] if name in names else _as_numpy(outer_value(names[_FUNCTION], name))
                )
            case ast.Attribute(owner, name) if isinstance(module := value(owner), types.ModuleType):
                return _as_numpy(getattr(module, name))
            case ast.Call(function, args, []):
                return self.call(value(function), list(map(value, args)), active)
            case ast.UnaryOp(ast.Not(), operand):
                return ~_condition(value(operand))
            case ast.UnaryOp(ast.USub(), ast.Constant(int(number))):
                return -number
            case ast.UnaryOp(op, operand):
                return self._apply(_OPERATORS.get(type(op)), [value(operand)], active)
            case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]):
                return self._apply(_OPERATORS.get(type(op)), [value(left), value(right)], active)
            case ast.BoolOp(op, [left, right]):
                first = _condition(value(left))
                if isinstance(op, ast.And):
                    return first & _condition(value(right, first))
                return first | _condition(value(right, ~first))
            case ast.IfExp(test, yes, no):
                condition = _condition(value(test))
                return _where(condition, value(yes, condition), value(no, ~condition))
        raise UnsupportedError(f"it has `{ast.unparse(node)}`")

    def _apply(self, function: Callable[..., Any] | None, args: Sequence[Any], active: Any) -> Any:
        kinds = {_kind_code(arg) for arg in args}
        is_equality = function in (np.equal, np.not_equal) and kinds == {"b"}
        is_unary = isinstance(function, np.ufunc) and function.nin == 1
        is_mixed = isinstance(function, np.ufunc) and kinds == {"f", "i"}
        if (
            function is None
            or not (kinds == {"f"} or is_mixed or is_equality)
            or len(args) != 2 - is_unary
        ):
            raise UnsupportedError("it has an operation that needs Python")
        result = function(*args)
        if result.dtype.kind == "f" and not (finite := np.isfinite(result)).all():
            self.needs_python = self.needs_python | (active & ~finite)
        return result


class EvaluatedArgument:
    """A lazy argument whose value has already been computed."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __call__(self) -> Any:
        return self.value


def _as_numpy(value: object) -> object:
    if type(value) is float:
        return np.float64(value)
    return np.bool_(value) if type(value) is bool else value


def _kind_code(value: Any) -> str:
    """`f` for floats, `b` for booleans, `i` for an `int` that is exactly a float, or `?`."""
    if type(value) is int and abs(value) < 2**53:
        return "i"
    return value.dtype.kind if getattr(value, "dtype", None) in (np.float64, np.bool_) else "?"


def _condition(value: Any) -> Any:
    if _kind_code(value) != "b":
        raise UnsupportedError("it tests the truth of a number")
    return value


def _where(condition: Any, yes: Any, no: Any) -> Any:
    if {_kind_code(yes), _kind_code(no)} not in ({"f"}, {"b"}):
        raise UnsupportedError("it gives values of several classes")
    return np.where(condition, yes, no)
