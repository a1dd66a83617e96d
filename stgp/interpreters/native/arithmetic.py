"""Python's and NumPy's operators on scalars.

The kind of a result is whatever Python gives for sample operands, so no promotion rule is
repeated here. The value is computed in 64 bits, and anything that would not be exact bails.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from stgp.compiler.errors import UnsupportedError
from stgp.interpreters.native.code import Code
from stgp.interpreters.native.kinds import Kind, bounds, is_float, is_number, is_numpy, result_kind
from stgp.interpreters.native.numbers import (
    as_double,
    fitted,
    is_infinite,
    is_wild,
    magnitude,
    require_range,
    rounded,
)
from stgp.interpreters.native.values import Scalar, Value, describe, real, whole
from stgp.interpreters.native.variables import by_kind, first_of
from stgp.types.values import INT_MAX, INT_MIN

Operator: TypeAlias = Callable[..., Any]

_CHECKED = {operator.add: "sadd", operator.sub: "ssub", operator.mul: "smul"}
_BITWISE = {operator.and_: "and", operator.or_: "or", operator.xor: "xor"}
_FLOATING = {operator.add: "fadd", operator.sub: "fsub", operator.mul: "fmul"}
_DIVIDING = (operator.truediv, operator.floordiv, operator.mod)

BINARY: tuple[Operator, ...] = (
    *_CHECKED,
    *_BITWISE,
    *_DIVIDING,
    operator.pow,
    operator.lshift,
    operator.rshift,
)
UNARY: tuple[Operator, ...] = (operator.neg, operator.pos, operator.invert, operator.abs)


def scalar(value: Value) -> Scalar:
    if not isinstance(value, Scalar):
        raise UnsupportedError(f"{describe(value)} is used where only a number compiles")
    return value


def by_kinds(code: Code, a: Value, b: Value, action: Callable[[Scalar, Scalar], Value]) -> Value:
    return by_kind(code, scalar(a), lambda x: by_kind(code, scalar(b), lambda y: action(x, y)))


def binary(code: Code, op: Operator, left: Value, right: Value) -> Value:
    return by_kinds(code, left, right, lambda a, b: _binary(code, op, a, b))


def unary(code: Code, op: Operator, operand: Value) -> Value:
    return by_kind(code, scalar(operand), lambda value: _unary(code, op, value))


def _binary(code: Code, op: Operator, a: Scalar, b: Scalar) -> Value:
    if not (is_number(a.kind) and is_number(b.kind)):
        code.bail()
    kind = result_kind(op, a.kind, b.kind) or code.bail()
    for mine, theirs in (a, b), (b, a):
        if issubclass(theirs.kind, np.integer) and issubclass(mine.kind, int):
            require_range(code, mine.bits, *bounds(theirs.kind))  # NumPy refuses `uint8 + 300`.
    if op in _DIVIDING:
        zero = code.let(f"fcmp oeq double {as_double(code, b)}, 0.0")
        if is_numpy(kind):
            code.bail_if(zero)
        else:
            code.raise_if(zero, ZeroDivisionError)
    if is_float(kind):
        return _floating(code, op, a, b, kind)
    if op is operator.pow and kind is int:
        negative = code.let(f"icmp slt i64 {b.bits}, 0")
        if not (b.is_known and int(b.bits) >= 0):
            arms = [(negative, lambda: _floating(code, op, a, b, float))]
            return first_of(code, arms, lambda: whole(_power(code, a.bits, b.bits)))
    return fitted(code, _integral(code, op, a.bits, b.bits), kind)


def checked(code: Code, op: Operator, a: str, b: str) -> str:
    """Add, subtract or multiply. Python would carry on past 64 bits, so that bails."""
    if code.is_trusted:
        return code.let(f"{_CHECKED[op][1:]} nsw i64 {a}, {b}")
    pair = code.call("{i64, i1}", f"llvm.{_CHECKED[op]}.with.overflow.i64", "i64", a, b)
    code.bail_if(code.let(f"extractvalue {{i64, i1}} {pair}, 1"))
    return code.let(f"extractvalue {{i64, i1}} {pair}, 0")


def _integral(code: Code, op: Operator, a: str, b: str) -> str:
    if op in _CHECKED:
        return checked(code, op, a, b)
    if op in _BITWISE:
        return code.let(f"{_BITWISE[op]} i64 {a}, {b}")
    if op is operator.pow:
        return _power(code, a, b)
    if op in (operator.lshift, operator.rshift):
        require_range(code, b, 0, 63)
        if op is operator.rshift:
            return code.let(f"ashr i64 {a}, {b}")
        shifted = code.let(f"shl i64 {a}, {b}")
        code.bail_if(code.let(f"icmp ne i64 {code.let(f'ashr i64 {shifted}, {b}')}, {a}"))
        return shifted
    # The machine rounds a quotient towards zero, and Python downwards.
    require_range(code, a, INT_MIN + 1, INT_MAX)
    rest = code.let(f"srem i64 {a}, {b}")
    opposed = code.let(f"icmp slt i64 {code.let(f'xor i64 {rest}, {b}')}, 0")
    adjust = code.let(f"and i1 {opposed}, {code.let(f'icmp ne i64 {rest}, 0')}")
    plain, by = (rest, b) if op is operator.mod else (code.let(f"sdiv i64 {a}, {b}"), "-1")
    return code.let(f"add i64 {plain}, {code.let(f'select i1 {adjust}, i64 {by}, i64 0')}")


def _power(code: Code, base: str, exponent: str) -> str:
    """By squaring. The base is squared only while bits remain, so only a true overflow bails."""
    require_range(code, exponent, 0, INT_MAX)
    result, square, bits = (code.local("i64", start) for start in ("1", base, exponent))
    top, done = code.label(), code.label()
    code.goto(top)
    code.enter(top)
    odd = code.let(f"trunc i64 {code.load(bits)} to i1")
    factor = code.let(f"select i1 {odd}, i64 {code.load(square)}, i64 1")
    code.store(checked(code, operator.mul, code.load(result), factor), result)
    code.store(code.let(f"lshr i64 {code.load(bits)}, 1"), bits)
    code.leave_if(code.let(f"icmp eq i64 {code.load(bits)}, 0"), done)
    code.store(checked(code, operator.mul, code.load(square), code.load(square)), square)
    code.goto(top)
    code.enter(done)
    return code.load(result)


def _floating(code: Code, op: Operator, a: Scalar, b: Scalar, kind: Kind) -> Scalar:
    # Python divides whole numbers exactly, and only then rounds.
    exact = kind is np.float32 or not (is_float(a.kind) or is_float(b.kind))
    x, y = (rounded(code, as_double(code, value, exact), kind) for value in (a, b))
    if op in _FLOATING or op is operator.truediv:
        result = code.let(f"{_FLOATING.get(op, 'fdiv')} double {x}, {y}")
    elif kind is np.float32:
        raise UnsupportedError("only +, -, * and / compile for float32")
    elif op is operator.pow:
        result = _float_power(code, x, y, kind)
    else:
        result = _float_divmod(code, x, y)[op is operator.mod]
    if is_numpy(kind):
        code.bail_if(is_wild(code, result))  # NumPy warns, and a warning can be an error.
    return real(code, rounded(code, result, kind), kind)


def _float_power(code: Code, x: str, y: str, kind: Kind) -> str:
    result = code.call("double", "pow", "double", x, y)

    def explain() -> None:
        code.bail_if(code.let(f"or i1 {is_wild(code, x)}, {is_wild(code, y)}"))
        code.raise_if(code.let(f"fcmp oeq double {x}, 0.0"), ZeroDivisionError)
        code.raise_if(is_infinite(code, result), OverflowError)
        code.bail()  # A complex number.

    code.branch(is_wild(code, result), code.bail if is_numpy(kind) else explain, lambda: None)
    return result


def _float_divmod(code: Code, x: str, y: str) -> tuple[str, str]:
    """`divmod`: the remainder takes the divisor's sign, and the quotient is snapped to a whole."""

    def pick(condition: str, yes: str, no: str) -> str:
        return code.let(f"select i1 {code.let(condition)}, double {yes}, double {no}")

    def signed_zero(like: str) -> str:
        return code.call("double", "llvm.copysign.f64", "double", "0.0", like)

    rest = code.call("double", "fmod", "double", x, y)
    ratio = code.let(f"fdiv double {code.let(f'fsub double {x}, {rest}')}, {y}")
    code.bail_if(code.let(f"or i1 {is_wild(code, ratio)}, {is_wild(code, y)}"))
    signs = [code.let(f"fcmp olt double {operand}, 0.0") for operand in (rest, y)]
    opposed = code.let(f"xor i1 {signs[0]}, {signs[1]}")
    adjust = f"and i1 {opposed}, {code.let(f'fcmp one double {rest}, 0.0')}"
    ratio = pick(adjust, code.let(f"fsub double {ratio}, 1.0"), ratio)
    moved = pick(adjust, code.let(f"fadd double {rest}, {y}"), rest)
    floor = code.call("double", "llvm.floor.f64", "double", ratio)
    nearer_up = f"fcmp ogt double {code.let(f'fsub double {ratio}, {floor}')}, 0.5"
    snapped = pick(nearer_up, code.let(f"fadd double {floor}, 1.0"), floor)
    return (
        pick(
            f"fcmp oeq double {ratio}, 0.0", signed_zero(code.let(f"fdiv double {x}, {y}")), snapped
        ),
        pick(f"fcmp oeq double {rest}, 0.0", signed_zero(y), moved),
    )


def _unary(code: Code, op: Operator, value: Scalar) -> Value:
    if op is operator.invert and value.kind is bool:
        code.bail()  # Deprecated, with a warning.
    kind = result_kind(op, value.kind) or code.bail()
    if op is operator.pos:
        return Scalar((kind,), value.bits)
    if is_float(kind):
        x = as_double(code, value)
        return real(
            code, magnitude(code, x) if op is operator.abs else code.let(f"fneg double {x}"), kind
        )
    if op is operator.invert:
        return fitted(
            code, code.let(f"xor i64 {value.bits}, {1 if kind is np.bool_ else -1}"), kind
        )
    if op is operator.neg and kind is int and value.is_known and int(value.bits) > INT_MIN:
        return whole(-int(value.bits))  # So that `items[-1]` has a constant index.
    negated = checked(code, operator.sub, "0", value.bits)
    if op is operator.abs:
        negated = code.call("i64", "llvm.smax.i64", "i64", value.bits, negated)
    return fitted(code, negated, kind)
