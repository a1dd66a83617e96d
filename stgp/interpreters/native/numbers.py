"""Moving one scalar, of one kind, between representations."""

import numpy as np

from stgp.interpreters.native.code import Code
from stgp.interpreters.native.kinds import Kind, bounds, is_float, is_number
from stgp.interpreters.native.values import Scalar, real, whole
from stgp.types.values import INT_MAX, INT_MIN

INFINITY = "0x7FF0000000000000"


def as_double(code: Code, value: Scalar, exact: bool = False) -> str:
    """A number as a double. With `exact`, it bails on a whole number that might be rounded."""
    if is_float(value.kind):
        return code.let(f"bitcast i64 {value.bits} to double")
    if not is_number(value.kind):
        code.bail()
    if exact:
        require_range(code, value.bits, -(2**53), 2**53)
    return code.let(f"sitofp i64 {value.bits} to double")


def require_range(code: Code, operand: str, low: int, high: int) -> None:
    if code.is_trusted:
        return
    if low > INT_MIN:
        code.bail_if(code.let(f"icmp slt i64 {operand}, {low}"))
    if high < INT_MAX:
        code.bail_if(code.let(f"icmp sgt i64 {operand}, {high}"))


def fitted(code: Code, operand: str, kind: Kind) -> Scalar:
    """A whole number as a kind. NumPy would wrap, warn or raise where it does not fit."""
    require_range(code, operand, *bounds(kind))
    return whole(operand, kind)


def is_nan(code: Code, operand: str) -> str:
    return code.let(f"fcmp uno double {operand}, 0.0")


def is_infinite(code: Code, operand: str) -> str:
    return code.let(f"fcmp oeq double {magnitude(code, operand)}, {INFINITY}")


def is_wild(code: Code, operand: str) -> str:
    """Whether a double is infinite or NaN."""
    return code.let(f"fcmp ueq double {magnitude(code, operand)}, {INFINITY}")


def magnitude(code: Code, operand: str) -> str:
    return code.call("double", "llvm.fabs.f64", "double", operand)


def rounded(code: Code, operand: str, kind: Kind) -> str:
    """A double as the nearest value of a float kind."""
    if kind is not np.float32:
        return operand
    narrow = code.let(f"fpext float {code.let(f'fptrunc double {operand} to float')} to double")
    code.bail_if(is_wild(code, narrow))
    return narrow


def truncated(code: Code, operand: str) -> Scalar:
    """`int(x)` of a double."""
    code.raise_if(is_nan(code, operand), ValueError)
    code.raise_if(is_infinite(code, operand), OverflowError)
    code.bail_if(code.let(f"fcmp oge double {magnitude(code, operand)}, {2.0**63:f}"))
    return whole(code.let(f"fptosi double {operand} to i64"))


def cast(code: Code, value: Scalar, kind: Kind) -> Scalar:
    """A number as another kind that holds it, or the nearest float."""
    if value.kind is kind:
        return value
    if is_float(kind):
        operand = as_double(code, value, exact=kind is np.float32)
        return real(code, rounded(code, operand, kind), kind)
    if not is_number(value.kind) or is_float(value.kind):
        code.bail()
    return fitted(code, value.bits, kind)
