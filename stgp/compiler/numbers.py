"""Conversions between scalar values and LLVM operands, range checks, and tests on doubles."""

import enum
import functools
from collections.abc import Iterable, Sequence

import numpy as np

from stgp.compiler.code import Code
from stgp.compiler.context import FloatError, Word
from stgp.compiler.errors import UnsupportedError
from stgp.compiler.families import described
from stgp.compiler.flow import branch, by_kind
from stgp.compiler.ir import is_literal
from stgp.compiler.scalars import (
    INT_MAX,
    INT_MIN,
    Class,
    bounds,
    flag_bits,
    is_flag,
    is_float,
    is_integer,
    is_number,
)
from stgp.compiler.values import Tagged, Value

INFINITY = "0x7FF0000000000000"
BEYOND_64_BITS = "an integer grows beyond 64 bits"


def bits_of(value: Value) -> str:
    """Return the operand for the 64 bits of a value, which must be `Tagged`."""
    assert isinstance(value, Tagged)
    return value.bits


def require_number(code: Code, value: Value) -> None:
    if value.family.layout not in ("scalar", "sequence"):
        raise UnsupportedError(f"it uses {described(value.family)} where only a number compiles")
    if not is_number(value.cls):
        code.type_error(f"uses {described(value.family)} as a number")


def as_double(code: Code, value: Value, is_exact: bool = False) -> str:
    """A number as a double. With `is_exact`, an integer that might be rounded is handed back."""
    if len(value.families) > 1:
        value = by_kind(code, value, lambda one: code.from_double(as_double(code, one, is_exact)))
    if value.cls is np.ndarray:  # One with no axes, as `np.where` gives, is a number to `math`.
        value = code.call(float, value)
    require_number(code, value)
    if is_float(value.cls):
        return code.let(f"bitcast i64 {bits_of(value)} to double")
    if is_exact:
        _require_within(
            code, bits_of(value), -(2**53), 2**53, "an integer is too large for a float"
        )
    return code.let(f"sitofp i64 {bits_of(value)} to double")


def as_index(code: Code, value: Value) -> str:
    """`operator.index(value)`, as an operand."""

    def index(one: Value) -> Value:
        require_number(code, one)
        if not is_integer(one.cls) or one.cls is np.bool_:
            code.type_error(f"uses {described(one.family)} as an integer")
        return code.scalar(int, bits_of(one))

    return bits_of(by_kind(code, value, index))


def require_range(code: Code, operand: str, low: int, high: int, reason: str) -> None:
    """Hand back unless `low <= operand <= high`. Unchecked code is trusted to stay in range."""
    if not code.position.is_unchecked:
        _require_within(code, operand, low, high, reason)


def _require_within(code: Code, operand: str, low: int, high: int, reason: str) -> None:
    if is_literal(operand) and low <= int(operand) <= high:
        return
    if low > INT_MIN:
        code.hand_back_if(code.op("icmp slt", operand, low), reason)
    if high < INT_MAX:
        code.hand_back_if(code.op("icmp sgt", operand, high), reason)


def fitted(code: Code, operand: str, cls: Class) -> Tagged:
    """Return an integer as a value of a class, handing back if it is outside that class's range."""
    if is_flag(cls):
        allowed = INT_MAX if cls._boundary_ is enum.KEEP else flag_bits(cls)
        require_bits(code, operand, allowed)
    require_range(code, operand, *bounds(cls), f"an integer does not fit in `{cls.__name__}`")
    return code.scalar(cls, operand)


def require_bits(code: Code, operand: str, allowed: int) -> None:
    """Hand back if the value of a flag has any bit outside a mask."""
    has_others = code.op("icmp ne", code.op("and", operand, ~allowed), 0)
    code.hand_back_if(has_others, "a flag has a bit that is not a member of its class")


def magnitude(code: Code, operand: str) -> str:
    return code.math("fabs", operand)


def is_nan(code: Code, operand: str) -> str:
    return code.let(f"fcmp uno double {operand}, 0.0")


def is_infinite(code: Code, operand: str) -> str:
    return code.let(f"fcmp oeq double {magnitude(code, operand)}, {INFINITY}")


def is_non_finite(code: Code, operand: str) -> str:
    return code.let(f"fcmp ueq double {magnitude(code, operand)}, {INFINITY}")


def any_of(code: Code, conditions: Sequence[str]) -> str:
    """Return the disjunction of one or more conditions."""
    return functools.reduce(lambda a, b: code.let(f"or i1 {a}, {b}"), conditions)


def all_of(code: Code, conditions: Iterable[str]) -> str:
    """Return the conjunction of any number of conditions."""
    remaining = [condition for condition in conditions if condition != "true"] or ["true"]
    return functools.reduce(lambda a, b: code.let(f"and i1 {a}, {b}"), remaining)


def require_ignored(code: Code, errors: str) -> None:
    """Hand back unless NumPy is set to ignore a mask of `FloatError`s, as a warning may raise."""
    reported = code.op("xor", code.word(Word.IGNORED_FLOAT_ERRORS), -1)
    is_reported = code.op("icmp ne", code.op("and", errors, reported), 0)
    code.hand_back_if(
        is_reported, "NumPy warns of an overflow, a division by zero or an invalid value"
    )


def check_float(code: Code, result: str, operands: Sequence[str], is_pole: str = "false") -> None:
    """Hand back if NumPy would report an error for a result, given its operands.

    `is_pole` is the condition that an infinite result is a division by zero, and not an overflow.
    """

    def handle_non_finite() -> None:
        had_nan = any_of(code, [is_nan(code, x) for x in operands])
        had_non_finite = any_of(code, [is_non_finite(code, x) for x in operands])
        infinite = code.select(is_pole, FloatError.divide.value, FloatError.over.value)
        errors = code.select(
            is_nan(code, result),
            code.select(had_nan, 0, FloatError.invalid.value),
            code.select(had_non_finite, 0, infinite),
        )
        require_ignored(code, errors)

    branch(code, is_non_finite(code, result), handle_non_finite, lambda: None, is_rare=True)


def rounded(code: Code, operand: str, cls: Class) -> str:
    """Round a double to the precision of a float class. The result is still a double."""
    if cls is not np.float32:
        return operand
    narrow = code.let(f"fpext float {code.let(f'fptrunc double {operand} to float')} to double")
    check_float(code, narrow, [operand])
    return narrow


def truncated(code: Code, operand: str) -> Tagged:
    """`int(x)` of a double."""

    def handle_non_finite() -> None:
        code.raise_if(is_nan(code, operand), ValueError)
        code.raise_if(is_infinite(code, operand), OverflowError)
        code.hand_back(BEYOND_64_BITS)

    code.when(
        code.let(f"fcmp uge double {magnitude(code, operand)}, {2.0**63:f}"), handle_non_finite
    )
    return code.scalar(int, code.let(f"fptosi double {operand} to i64"))


def cast(code: Code, value: Value, cls: Class) -> Value:
    """Convert a number to another class: exactly to an integer class, or to the nearest float."""
    if value.cls is cls:
        return value
    if is_float(cls):
        return code.from_double(rounded(code, as_double(code, value, cls is np.float32), cls), cls)
    require_number(code, value)
    if is_float(value.cls):
        code.type_error("uses a float as an integer")
    return fitted(code, bits_of(value), cls)
