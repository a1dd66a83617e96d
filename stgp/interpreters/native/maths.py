"""The `math` module and the numeric built-ins, through the C library that Python itself calls."""

import functools
import math
import operator
from collections.abc import Callable

from stgp.interpreters.native.arithmetic import binary, by_kinds, scalar
from stgp.interpreters.native.code import Code
from stgp.interpreters.native.kinds import is_float, is_numpy, is_whole, result_kind
from stgp.interpreters.native.numbers import (
    as_double,
    is_infinite,
    is_nan,
    is_wild,
    magnitude,
    truncated,
)
from stgp.interpreters.native.values import Scalar, Value, flag, lift, real, whole
from stgp.interpreters.native.variables import by_kind

_OVERFLOWING = ("exp", "expm1", "sinh", "cosh")
_PLAIN = (
    *("sin", "cos", "tan", "asin", "acos", "atan", "tanh", "asinh", "acosh", "atanh"),
    *("log2", "log10", "log1p", "sqrt", "erf", "erfc"),
)


def _of_double(
    action: Callable[[Code, str], Value],
) -> Callable[[Code, Value], Value]:
    return lambda code, x: by_kind(code, scalar(x), lambda v: action(code, as_double(code, v)))


def _library(name: str, code: Code, x: str) -> Value:
    if write := code.unit.vector_maths.get(name):
        code.unit.used_vector_maths = True
        code.bail_if(is_nan(code, result := write(code, x)))
        return real(code, result)
    result = code.call("double", "llvm.sqrt.f64" if name == "sqrt" else name, "double", x)

    def explain() -> None:
        born = code.let(f"and i1 {is_nan(code, result)}, {code.negate(is_nan(code, x))}")
        code.raise_if(born, ValueError)
        code.raise_if(
            code.negate(is_wild(code, x)), OverflowError if name in _OVERFLOWING else ValueError
        )

    code.branch(is_wild(code, result), explain, lambda: None)
    return real(code, result)


def _log(code: Code, x: Value, base: Value | None = None, /) -> Value:
    natural = _of_double(functools.partial(_library, "log"))
    if base is None:
        return natural(code, x)
    return binary(code, operator.truediv, natural(code, x), natural(code, base))


def _of_two(name: str, code: Code, first: Value, second: Value, /) -> Value:
    def action(a: Scalar, b: Scalar) -> Value:
        x, y = as_double(code, a), as_double(code, b)
        code.bail_if(code.let(f"or i1 {is_wild(code, x)}, {is_wild(code, y)}"))
        result = code.call("double", name, "double", x, y)
        code.raise_if(is_nan(code, result), ValueError)
        if name == "pow":
            pole = code.let(f"fcmp oeq double {x}, 0.0")
            code.raise_if(code.let(f"and i1 {is_infinite(code, result)}, {pole}"), ValueError)
            code.raise_if(is_infinite(code, result), OverflowError)
        return real(code, result)

    return by_kinds(code, first, second, action)


def _to_whole(function: Callable[..., object], intrinsic: str, code: Code, x: Value, /) -> Value:
    def action(value: Scalar) -> Value:
        if result_kind(function, value.kind) is not int:
            code.bail()
        if is_whole(value.kind) and (function is int or not is_numpy(value.kind)):
            return whole(value.bits)
        if not (is_whole(value.kind) or is_float(value.kind)):
            code.bail()
        double = as_double(code, value, exact=True)
        return truncated(code, code.call("double", f"llvm.{intrinsic}.f64", "double", double))

    return by_kind(code, scalar(x), action)


def _scaled(factor: float, code: Code, x: str) -> Value:
    return binary(code, operator.mul, real(code, x), lift(code, factor))


FUNCTIONS: dict[object, Callable[..., Value]] = {
    **{
        getattr(math, name): _of_double(functools.partial(_library, name))
        for name in _PLAIN + _OVERFLOWING
    },
    **{getattr(math, name): functools.partial(_of_two, name) for name in ("atan2", "fmod", "pow")},
    math.copysign: functools.partial(_of_two, "llvm.copysign.f64"),
    math.log: _log,
    math.fabs: _of_double(lambda code, x: real(code, magnitude(code, x))),
    math.degrees: _of_double(functools.partial(_scaled, 180 / math.pi)),
    math.radians: _of_double(functools.partial(_scaled, math.pi / 180)),
    math.isnan: _of_double(lambda code, x: flag(code, is_nan(code, x))),
    math.isinf: _of_double(lambda code, x: flag(code, is_infinite(code, x))),
    math.isfinite: _of_double(lambda code, x: flag(code, code.negate(is_wild(code, x)))),
    math.floor: functools.partial(_to_whole, math.floor, "floor"),
    math.ceil: functools.partial(_to_whole, math.ceil, "ceil"),
    math.trunc: functools.partial(_to_whole, math.trunc, "trunc"),
    round: functools.partial(_to_whole, round, "roundeven"),
    int: functools.partial(_to_whole, int, "trunc"),
    float: _of_double(real),
}
