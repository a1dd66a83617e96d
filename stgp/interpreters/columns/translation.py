"""A primitive's source, run on NumPy arrays of floats and flags.

Both sides of a branch are worked out. A row on which the side that it takes meets anything
infinite or NaN is *doubtful*: only there could Python raise, and the primitive itself is asked.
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
from stgp.compiler.source import definition_of, outer_value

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
_EXACT: dict[object, Callable[..., Any]] = {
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
}
_VECTOR: dict[object, Callable[..., Any]] = {
    getattr(math, name): getattr(np, name) for name in ("exp", "log", "sin", "cos", "tanh")
}
_MOST_CALLS = 8


class Translation:
    """One call of one primitive over all the rows. Raises `UnsupportedError`.

    A whole number in the source is taken as a float, so it may only ever meet one.
    """

    def __init__(self) -> None:
        self.doubtful: Any = False
        self.used_vector_maths = False
        self._depth = 0

    def call(self, function: Any, args: Sequence[Any], active: Any = True) -> Any:
        if isinstance(function, functools.partial) and not function.keywords:
            return self.call(function.func, [*map(_known, function.args), *args], active)
        if isinstance(function, Lazily) and not args:
            return function.value
        if not isinstance(function, types.FunctionType):
            vector = _VECTOR.get(function) if callable(function) else None
            self.used_vector_maths |= vector is not None
            return self._applied(
                vector or (_EXACT.get(function) if callable(function) else None), args, active
            )
        definition, code = definition_of(function), function.__code__
        self._depth += 1
        if self._depth > _MOST_CALLS or not len(args) == code.co_argcount or code.co_kwonlyargcount:
            raise UnsupportedError(f"it calls `{function.__name__}` in a way that needs Python")
        names = {"": function, **dict(zip(code.co_varnames, args, strict=False))}
        body = (
            [ast.Return(definition.body)] if isinstance(definition, ast.Lambda) else definition.body
        )
        result = self._block(body, names, active)
        self._depth -= 1
        return result

    def _block(self, body: Sequence[ast.stmt], names: dict[str, Any], active: Any) -> Any:
        """The value that some statements return. Each side of an `if` goes on with the rest."""
        match body:
            case [ast.Expr(ast.Constant()), *rest]:
                return self._block(rest, names, active)
            case [ast.Assign([ast.Name(name)], value), *rest]:
                return self._block(rest, {**names, name: self._value(value, names, active)}, active)
            case [ast.Return(ast.expr() as value), *_]:
                return self._value(value, names, active)
            case [ast.If(test, yes, no), *rest]:
                holds = _flag(self._value(test, names, active))
                sides = ((yes, holds), (no, ~holds))
                return _where(
                    holds, *(self._block([*side, *rest], names, active & on) for side, on in sides)
                )
        raise UnsupportedError("it has a statement that needs Python")

    def _value(self, node: ast.expr, names: dict[str, Any], active: Any) -> Any:
        def value(inner: ast.expr, on: Any = True) -> Any:
            return self._value(inner, names, active if on is True else active & on)

        match node:
            case ast.Constant(constant):
                return _known(constant)
            case ast.Name(name):
                return names[name] if name in names else _known(outer_value(names[""], name))
            case ast.Attribute(owner, name) if isinstance(module := value(owner), types.ModuleType):
                return _known(getattr(module, name))
            case ast.Call(function, args, []):
                return self.call(value(function), list(map(value, args)), active)
            case ast.UnaryOp(ast.Not(), operand):
                return ~_flag(value(operand))
            case ast.UnaryOp(ast.USub(), ast.Constant(int(number))):
                return -number
            case ast.UnaryOp(op, operand):
                return self._applied(_OPERATORS.get(type(op)), [value(operand)], active)
            case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]):
                return self._applied(_OPERATORS.get(type(op)), [value(left), value(right)], active)
            case ast.BoolOp(op, [left, right]):
                first = _flag(value(left))
                if isinstance(op, ast.And):
                    return first & _flag(value(right, first))
                return first | _flag(value(right, ~first))
            case ast.IfExp(test, yes, no):
                holds = _flag(value(test))
                return _where(holds, value(yes, holds), value(no, ~holds))
        raise UnsupportedError(f"it has `{ast.unparse(node)}`")

    def _applied(
        self, function: Callable[..., Any] | None, args: Sequence[Any], active: Any
    ) -> Any:
        kinds = {_kind(arg) for arg in args}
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
            self.doubtful = self.doubtful | (active & ~finite)
        return result


class Lazily:
    """A lazy argument, whose value is known already."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __call__(self) -> Any:
        return self.value


def _known(value: object) -> object:
    return (
        np.float64(value)
        if type(value) is float
        else np.bool_(value)
        if type(value) is bool
        else value
    )


def _kind(value: Any) -> str:
    if type(value) is int and abs(value) < 2**53:
        return "i"
    return value.dtype.kind if getattr(value, "dtype", None) in (np.float64, np.bool_) else "?"


def _flag(value: Any) -> Any:
    if _kind(value) != "b":
        raise UnsupportedError("it tests the truth of a number")
    return value


def _where(holds: Any, yes: Any, no: Any) -> Any:
    if {_kind(yes), _kind(no)} not in ({"f"}, {"b"}):
        raise UnsupportedError("it gives values of several classes")
    return np.where(holds, yes, no)
