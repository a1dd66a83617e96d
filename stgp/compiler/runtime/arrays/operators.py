"""The operators of arrays."""

from __future__ import annotations

import operator
from collections.abc import Callable

import numpy as np

from stgp.compiler.arithmetic import Operator
from stgp.compiler.code import Code
from stgp.compiler.forms import Intrinsic, intrinsic
from stgp.compiler.runtime.arrays.dispatch import ArrayMethods, declinable, decline_unless
from stgp.compiler.runtime.arrays.elements import element_class, is_numeric
from stgp.compiler.runtime.arrays.inner_loops import are_identical, trial_inputs
from stgp.compiler.runtime.arrays.kernels import COMPARISONS
from stgp.compiler.runtime.arrays.layout import is_array
from stgp.compiler.runtime.arrays.products import matrix_product
from stgp.compiler.runtime.arrays.ufuncs import apply_ufunc, with_out
from stgp.compiler.scalars import Class, is_float, memoised
from stgp.compiler.values import Value

_ARITHMETIC: dict[Operator, np.ufunc] = {
    operator.add: np.add,
    operator.sub: np.subtract,
    operator.mul: np.multiply,
    operator.truediv: np.divide,
    operator.floordiv: np.floor_divide,
    operator.mod: np.remainder,
    operator.and_: np.bitwise_and,
    operator.or_: np.bitwise_or,
    operator.xor: np.bitwise_xor,
    operator.lshift: np.left_shift,
    operator.rshift: np.right_shift,
}
_UNARY: dict[Operator, np.ufunc] = {
    operator.neg: np.negative,
    operator.pos: np.positive,
    operator.abs: np.absolute,
    operator.invert: np.invert,
}


def _applying(ufunc: np.ufunc) -> Callable[..., Value]:
    return lambda code, *values: apply_ufunc(code, ufunc, *values)


@memoised
def _power_is_ufunc(base: Class, exponent: Class) -> bool:
    """Whether `**` agrees with `np.power`. In some versions of NumPy only `**` has shortcuts."""
    (numbers,) = trial_inputs([base])
    is_integral = not (is_float(base) or is_float(exponent))
    tried = (
        (0, 1, 2) if is_integral or issubclass(exponent, np.unsignedinteger) else (-1, 0, 0.5, 1, 2)
    )
    with np.errstate(all="ignore"):
        return all(
            are_identical(numbers ** exponent(x), np.power(numbers, exponent(x))) for x in tried
        )


def _power(code: Code, base: Value, exponent: Value) -> Value:
    if is_array(base) and is_numeric(exponent):
        element = element_class(base)
        decline_unless(
            element is not np.bool_ and (exponent.cls in (int, float, element_class(exponent)))
        )
        if exponent.cls is int and exponent.known == 2:
            return apply_ufunc(code, np.square, base)
        decline_unless(_power_is_ufunc(element, exponent.cls))
    return apply_ufunc(code, np.power, base, exponent)


def _reflected(forward: Intrinsic) -> Intrinsic:
    return intrinsic(lambda code, a, b: code.call(forward, b, a))


def _in_place(forward: Intrinsic) -> Intrinsic:
    return declinable(
        lambda code, a, b: with_out(code, a, lambda: code.call(forward, a, b)),
        "this operator has no native form on an array for this operand",
    )


def _define(op: Operator, write: Callable[..., Value], *variants: str) -> None:
    """Register an operator's method, and any of its variants: "r" (reflected), "i" (in place)."""
    name, forward = op.__name__.rstrip("_"), declinable(write, op)
    setattr(ArrayMethods, f"__{name}__", forward)
    for prefix in variants:
        derive = _reflected if prefix == "r" else _in_place
        setattr(ArrayMethods, f"__{prefix}{name}__", derive(forward))


for _op, _ufunc in _ARITHMETIC.items():
    _define(_op, _applying(_ufunc), "r", "i")
for _op, _ufunc in (_UNARY | {op: ufunc for ufunc, op in COMPARISONS.items()}).items():
    _define(_op, _applying(_ufunc))
_define(operator.pow, _power, "r", "i")
_define(operator.matmul, matrix_product, "r")
