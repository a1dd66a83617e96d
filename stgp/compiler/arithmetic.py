"""Python's and NumPy's operators on scalars.

The class of a result is whatever Python gives for sample operands, so no promotion rule is repeated
here. The value is computed in 64 bits, and anything that would not be exact is handed back.
"""

import operator
import warnings
from collections.abc import Callable
from types import NoneType
from typing import Any, TypeAlias

import numpy as np

from stgp.compiler.addresses import c_address
from stgp.compiler.code import Code
from stgp.compiler.families import described
from stgp.compiler.flow import branch, by_member
from stgp.compiler.ir import is_literal
from stgp.compiler.memory import lift
from stgp.compiler.numbers import (
    BEYOND_64_BITS,
    any_of,
    as_double,
    bits_of,
    check_float,
    fitted,
    is_infinite,
    is_non_finite,
    magnitude,
    require_bits,
    require_range,
    rounded,
)
from stgp.compiler.scalars import (
    INT_MAX,
    INT_MIN,
    Class,
    bounds,
    encode,
    flag_bits,
    is_flag,
    is_float,
    is_number,
    is_numpy,
    result_class,
    sample,
)
from stgp.compiler.values import Value

Operator: TypeAlias = Callable[..., Any]

_CAN_OVERFLOW = {operator.add: "add", operator.sub: "sub", operator.mul: "mul"}
_BITWISE = {operator.and_: "and", operator.or_: "or", operator.xor: "xor"}
_FLOATING = {
    operator.add: "fadd",
    operator.sub: "fsub",
    operator.mul: "fmul",
    operator.truediv: "fdiv",
}
_DIVIDING = (operator.truediv, operator.floordiv, operator.mod)
COMPARISONS: dict[Operator, tuple[str, str]] = {
    operator.eq: ("eq", "oeq"),
    operator.ne: ("ne", "une"),
    operator.lt: ("slt", "olt"),
    operator.le: ("sle", "ole"),
    operator.gt: ("sgt", "ogt"),
    operator.ge: ("sge", "oge"),
}
"""LLVM's integer and floating-point predicates for each comparison."""
_MAX_FOLDED_EXPONENT = 1024
_NON_FINITE = "it divides with a remainder, or takes a power, and the result is not finite"


def call_libm(code: Code, name: str, *operands: str, type_: str = "double") -> str:
    """Call the C library that Python itself calls, under a name that LLVM does not rewrite."""
    args = ((type_, x) for x in operands)
    return code.call_c(type_, f"libm.{name}", *args, address=c_address(name), is_pure=True)


def folded(code: Code, op: Operator, *operands: Value) -> Value | None:
    """Constant-fold an operator.

    Returns `None` if an operand is unknown, or it fails or is slow.
    """
    if code.position.is_unchecked and op in (*_CAN_OVERFLOW, operator.lshift):
        return None
    if not all(operand.is_known for operand in operands):
        return None
    known = [operand.known for operand in operands]
    try:
        if op in (operator.pow, operator.lshift) and not abs(known[1]) <= _MAX_FOLDED_EXPONENT:
            return None
        with warnings.catch_warnings(action="error"), np.errstate(all="raise"):
            result = op(*known)
    except (ArithmeticError, TypeError, ValueError, Warning):
        return None
    return lift(code, result) if is_number(type(result)) else None


def _class_of(code: Code, op: Operator, *operands: Value) -> Class:
    """Return the class of an operator's result, or hand back if Python rejects the operands."""
    cls = result_class(op, *(operand.cls for operand in operands))
    if cls is None:
        what = " and ".join(described(operand.family) for operand in operands)
        code.type_error(f"applies `{op.__name__.rstrip('_')}` to {what}")
    return cls


def binary(code: Code, op: Operator, a: Value, b: Value) -> Value:
    """Apply a binary operator to two scalars, each of one class."""
    if result := folded(code, op, a, b):
        return result
    if op in COMPARISONS:
        return _compare(code, op, a, b)
    cls = _class_of(code, op, a, b)
    if is_flag(a.cls) and is_flag(b.cls) and a.cls is not b.cls:
        code.hand_back("it combines flags of two classes")
    for mine, theirs in (a, b), (b, a):
        if issubclass(theirs.cls, np.integer) and issubclass(mine.cls, int):
            fitted(code, bits_of(mine), theirs.cls)  # NumPy refuses `uint8 + 300`.
    if is_float(cls):
        return _float_operation(code, op, a, b, cls)
    x, y = bits_of(a), bits_of(b)
    if op in _DIVIDING:
        if is_numpy(cls):
            code.hand_back_if(code.op("icmp eq", y, 0), "NumPy warns of a division by zero")
        else:
            code.raise_if(code.op("icmp eq", y, 0), ZeroDivisionError)
    if op is operator.pow and cls is int and not (b.is_known and b.known >= 0):
        return branch(
            code,
            code.op("icmp slt", y, 0),
            lambda: _float_operation(code, op, a, b, float),
            lambda: code.scalar(int, _integer_power(code, x, y)),
        )
    return fitted(code, _integer_operation(code, op, x, y), cls)


def checked_operation(code: Code, op: Operator, a: str, b: str) -> str:
    """Add, subtract or multiply two integers, handing back on overflow unless the code is
    unchecked.
    """
    if code.position.is_unchecked:
        return code.op(_CAN_OVERFLOW[op], a, b)
    result, overflows = with_overflow(code, op, a, b)
    code.hand_back_if(overflows, BEYOND_64_BITS)
    return result


def with_overflow(code: Code, op: Operator, a: str, b: str) -> tuple[str, str]:
    """Return a wrapping sum, difference or product, and the condition that it overflowed."""
    name = f"llvm.s{_CAN_OVERFLOW[op]}.with.overflow.i64"
    pair = code.call_c("{i64, i1}", name, ("i64", a), ("i64", b))
    result, overflows = (code.let(f"extractvalue {{i64, i1}} {pair}, {at}") for at in (0, 1))
    return result, overflows


def _integer_operation(code: Code, op: Operator, a: str, b: str) -> str:
    if op in _CAN_OVERFLOW:
        return checked_operation(code, op, a, b)
    if op in _BITWISE:
        return code.op(_BITWISE[op], a, b)
    if op is operator.pow:
        return _integer_power(code, a, b)
    if op in (operator.lshift, operator.rshift):
        require_range(code, b, 0, 63, "it shifts by a count that is not from 0 to 63")
        if op is operator.rshift:
            return code.op("ashr", a, b)
        shifted = code.op("shl", a, b)
        if not code.position.is_unchecked:
            code.hand_back_if(code.op("icmp ne", code.op("ashr", shifted, b), a), BEYOND_64_BITS)
        return shifted
    # The machine rounds a quotient towards zero, and Python downwards.
    if not is_literal(b) or int(b) == -1:
        require_range(code, a, INT_MIN + 1, INT_MAX, BEYOND_64_BITS)
    rest = code.op("srem", a, b)
    signs_differ = code.op("icmp slt", code.op("xor", rest, b), 0)
    adjust = code.let(f"and i1 {signs_differ}, {code.op('icmp ne', rest, 0)}")
    plain, by = (rest, b) if op is operator.mod else (code.op("sdiv", a, b), "-1")
    return code.op("add", plain, code.select(adjust, by, 0))


def _integer_power(code: Code, base: str, exponent: str) -> str:
    """Exponentiate by squaring.

    The base is squared only while bits remain, to avoid false overflow.
    """
    if exponent == "2":
        return checked_operation(code, operator.mul, base, base)
    code.hand_back_if(code.op("icmp slt", exponent, 0), "NumPy refuses a negative integer power")
    top, again, done = code.new_block(), code.new_block(), code.new_block()
    phis = [code.phi(top, [(start, code.block)]) for start in ("1", base, exponent)]
    result, square, bits = (phi.name for phi in phis)
    code.jump(top)
    code.block = top
    factor = code.select(code.let(f"trunc i64 {bits} to i1"), square, 1)
    result, bits = checked_operation(code, operator.mul, result, factor), code.op("lshr", bits, 1)
    code.fork(code.op("icmp eq", bits, 0), done, again)
    code.block = again
    square = checked_operation(code, operator.mul, square, square)
    for phi, operand in zip(phis, (result, square, bits), strict=True):
        phi.incoming.append((operand, code.block))
    code.jump(top)
    code.block = done
    return result


def _float_operation(code: Code, op: Operator, a: Value, b: Value, cls: Class) -> Value:
    # Python divides integers exactly, and only then rounds.
    is_exact = cls is np.float32 or not (is_float(a.cls) or is_float(b.cls) or is_numpy(cls))
    x, y = (rounded(code, as_double(code, value, is_exact), cls) for value in (a, b))
    by_zero = code.let(f"fcmp oeq double {y}, 0.0") if op in _DIVIDING else "false"
    if not is_numpy(cls):
        code.raise_if(by_zero, ZeroDivisionError)
    if op in _FLOATING:
        result = code.let(f"{_FLOATING[op]} double {x}, {y}")
        if is_numpy(cls):
            check_float(code, result, (x, y), by_zero)
    elif op is operator.pow:
        result = _float_power(code, x, y, cls)
    elif cls is np.float32:
        code.hand_back("it divides a float32 with a remainder")
    else:
        result = _float_divmod(code, x, y)[op is operator.mod]
    return code.from_double(rounded(code, result, cls), cls)


def _float_power(code: Code, x: str, y: str, cls: Class) -> str:
    if cls is np.float32:
        narrow = (code.let(f"fptrunc double {operand} to float") for operand in (x, y))
        power = call_libm(code, "powf", *narrow, type_="float")
        result = code.let(f"fpext float {power} to double")
    else:
        result = call_libm(code, "pow", x, y)
    is_pole = code.let(f"fcmp oeq double {x}, 0.0")
    if is_numpy(cls):
        check_float(code, result, (x, y), is_pole)
        return result

    def handle_non_finite() -> None:
        code.hand_back_if(any_of(code, [is_non_finite(code, z) for z in (x, y)]), _NON_FINITE)
        code.raise_if(is_pole, ZeroDivisionError)
        code.raise_if(is_infinite(code, result), OverflowError)
        code.hand_back("a power is a complex number")

    code.when(is_non_finite(code, result), handle_non_finite)
    return result


def _float_divmod(code: Code, x: str, y: str) -> tuple[str, str]:
    """Return the quotient and remainder of two doubles, as CPython's `float_divmod` does.

    The remainder takes the divisor's sign, and the quotient is rounded to the nearest integer.
    """

    def pick(condition: str, yes: str, no: str) -> str:
        return code.select(code.let(condition), yes, no, "double")

    rest = call_libm(code, "fmod", x, y)
    ratio = code.let(f"fdiv double {code.let(f'fsub double {x}, {rest}')}, {y}")
    code.hand_back_if(any_of(code, [is_non_finite(code, z) for z in (ratio, y)]), _NON_FINITE)
    signs = [code.let(f"fcmp olt double {operand}, 0.0") for operand in (rest, y)]
    signs_differ = code.let(f"xor i1 {signs[0]}, {signs[1]}")
    adjust = f"and i1 {signs_differ}, {code.let(f'fcmp one double {rest}, 0.0')}"
    ratio = pick(adjust, code.let(f"fsub double {ratio}, 1.0"), ratio)
    moved = pick(adjust, code.let(f"fadd double {rest}, {y}"), rest)
    floor = code.math("floor", ratio)
    nearer_up = f"fcmp ogt double {code.let(f'fsub double {ratio}, {floor}')}, 0.5"
    snapped = pick(nearer_up, code.let(f"fadd double {floor}, 1.0"), floor)
    zero_quotient = code.math("copysign", "0.0", code.let(f"fdiv double {x}, {y}"))
    return (
        pick(f"fcmp oeq double {ratio}, 0.0", zero_quotient, snapped),
        pick(f"fcmp oeq double {rest}, 0.0", code.math("copysign", "0.0", y), moved),
    )


def _compare(code: Code, op: Operator, a: Value, b: Value) -> Value:
    cls = _class_of(code, op, a, b)
    integer, floating = COMPARISONS[op]
    if not (is_number(a.cls) and is_number(b.cls)):
        if issubclass(a.cls, str) and issubclass(b.cls, str):  # Members of enums of strings.
            return by_member(
                code, a, lambda x: by_member(code, b, lambda y: code.literal(op(x, y)))
            )
        if a.cls is not b.cls or a.cls is NoneType:
            return code.literal(op(sample(a.cls), sample(b.cls)))
    elif is_float(a.cls) or is_float(b.cls):
        common = _class_of(code, operator.add, a, b)
        x, y = (rounded(code, as_double(code, value, is_exact=True), common) for value in (a, b))
        return code.boolean(code.let(f"fcmp {floating} double {x}, {y}"), cls)
    return code.boolean(code.op(f"icmp {integer}", bits_of(a), bits_of(b)), cls)


def unary(code: Code, op: Operator, value: Value) -> Value:
    """Apply a unary operator or `abs` to a scalar of one class."""
    if op is operator.invert and value.cls is bool:
        code.hand_back("`~` on a bool is deprecated")
    if result := folded(code, op, value):
        return result
    cls, bits = _class_of(code, op, value), bits_of(value)
    if op is operator.pos:
        return code.scalar(cls, bits)
    if is_float(cls):
        x = as_double(code, value)
        result_bits = magnitude(code, x) if op is operator.abs else code.let(f"fneg double {x}")
        return code.from_double(result_bits, cls)
    if is_flag(cls):  # The bits that `~` sets depend on the class and on Python's version.
        require_bits(code, bits, flag_bits(cls))
        return code.scalar(cls, code.op("xor", bits, encode(~cls(0))))
    if op is operator.invert:
        low, high = bounds(cls)
        return fitted(code, code.op("xor", bits, high if low == 0 and high < INT_MAX else -1), cls)
    negated = checked_operation(code, operator.sub, "0", bits)
    if op is operator.abs:
        negated = code.math("smax", bits, negated, type_="i64")
    return fitted(code, negated, cls)
