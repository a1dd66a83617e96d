"""Kernels: the ufuncs whose code for one element is written inline.

These give the same bits on every processor, so they do not need NumPy's own loops. A kernel takes
scalars of the one class that the ufunc computes in.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from stgp.compiler import arithmetic
from stgp.compiler.arithmetic import Operator
from stgp.compiler.code import Code
from stgp.compiler.numbers import (
    as_double,
    bits_of,
    check_float,
    is_infinite,
    is_nan,
    is_non_finite,
    rounded,
)
from stgp.compiler.operators import truth
from stgp.compiler.runtime.arrays.elements import is_uint64, wrapped
from stgp.compiler.runtime.arrays.inner_loops import are_identical, trial_inputs
from stgp.compiler.runtime.arrays.layout import absolute
from stgp.compiler.scalars import Class, is_float, memoised
from stgp.compiler.values import Value

ElementFunction: TypeAlias = Callable[..., Value]

COMPARISONS: dict[np.ufunc, Operator] = {
    np.equal: operator.eq,
    np.not_equal: operator.ne,
    np.less: operator.lt,
    np.less_equal: operator.le,
    np.greater: operator.gt,
    np.greater_equal: operator.ge,
}


def _scalar(op: Operator) -> ElementFunction:
    """Make a kernel from an operator that behaves on arrays as it does on NumPy's scalars."""
    return lambda code, a, b: arithmetic.binary(code, op, a, b)


def _wrapping(instruction: str) -> ElementFunction:
    return lambda code, a, b: wrapped(code, code.op(instruction, bits_of(a), bits_of(b)), a.cls)


def _logical(instruction: str) -> ElementFunction:
    return lambda code, a, b: code.boolean(
        code.let(f"{instruction} i1 {truth(code, a)}, {truth(code, b)}"), np.bool_
    )


def _logical_not(code: Code, a: Value) -> Value:
    return code.boolean(code.negate(truth(code, a)), np.bool_)


def _llvm_function(name: str) -> ElementFunction:
    return lambda code, a: code.from_double(code.math(name, as_double(code, a)), a.cls)


def _test(condition: Callable[[Code, str], str]) -> ElementFunction:
    return lambda code, a: code.boolean(condition(code, as_double(code, a)), np.bool_)


def _square_root(code: Code, a: Value) -> Value:
    root = code.math("sqrt", x := as_double(code, a))
    check_float(code, root, [x])
    return code.from_double(rounded(code, root, a.cls), a.cls)


def _integer_extreme(name: str, code: Code, a: Value, b: Value) -> Value:
    signed = "u" if is_uint64(a.cls) else "s"
    return code.scalar(a.cls, code.math(signed + name, bits_of(a), bits_of(b), type_="i64"))


def _float_extreme(predicate: str, code: Code, a: Value, b: Value) -> Value:
    x, y = as_double(code, a), as_double(code, b)
    wins = code.let(f"or i1 {code.let(f'fcmp {predicate} double {x}, {y}')}, {is_nan(code, x)}")
    return code.from_double(code.select(wins, x, y, "double"), a.cls)


@memoised
def _ties_go_to_second(element: Class) -> bool:
    """Whether `np.maximum` and `np.minimum` return their second operand for 0.0 and -0.0.

    The kernels do, but NumPy's choice depends on the processor.
    """
    a, b = trial_inputs([element, element])
    return all(
        are_identical(ufunc(a, b), np.where(wins(a, b) | np.isnan(a), a, b))
        and all(np.signbit(ufunc(element(z), element(-z))) != np.signbit(z) for z in (0.0, -0.0))
        for ufunc, wins in ((np.maximum, np.greater), (np.minimum, np.less))
    )


def _has_sign_bit(code: Code, x: str) -> str:
    code.hand_back_if(is_nan(code, x), "it takes the sign of a NaN")
    return code.op("icmp slt", code.from_double(x).bits, 0)


_ALL_DTYPES: dict[np.ufunc, ElementFunction] = {
    np.logical_and: _logical("and"),
    np.logical_or: _logical("or"),
    np.logical_xor: _logical("xor"),
    np.logical_not: _logical_not,
    np.positive: lambda code, a: a,
    **{ufunc: _scalar(op) for ufunc, op in COMPARISONS.items()},
}
_FLOATS: dict[np.ufunc, ElementFunction] = {
    **_ALL_DTYPES,
    np.add: _scalar(operator.add),
    np.subtract: _scalar(operator.sub),
    np.multiply: _scalar(operator.mul),
    np.divide: _scalar(operator.truediv),
    np.negative: lambda code, a: arithmetic.unary(code, operator.neg, a),
    np.square: lambda code, a: arithmetic.binary(code, operator.mul, a, a),
    np.sqrt: _square_root,
    **dict.fromkeys((np.absolute, np.fabs), _llvm_function("fabs")),
    **{getattr(np, name): _llvm_function(name) for name in ("floor", "ceil", "trunc")},
    np.rint: _llvm_function("roundeven"),
    np.signbit: _test(_has_sign_bit),
    np.isnan: _test(is_nan),
    np.isinf: _test(is_infinite),
    np.isfinite: _test(lambda code, x: code.negate(is_non_finite(code, x))),
    np.maximum: functools.partial(_float_extreme, "ogt"),
    np.minimum: functools.partial(_float_extreme, "olt"),
}
_UNSIGNED: dict[np.ufunc, ElementFunction] = {
    **_ALL_DTYPES,
    np.add: _wrapping("add"),
    np.subtract: _wrapping("sub"),
    np.multiply: _wrapping("mul"),
    np.bitwise_and: _wrapping("and"),
    np.bitwise_or: _wrapping("or"),
    np.bitwise_xor: _wrapping("xor"),
    np.invert: lambda code, a: wrapped(code, code.op("xor", bits_of(a), -1), a.cls),
    np.negative: lambda code, a: wrapped(code, code.op("sub", 0, bits_of(a)), a.cls),
    np.square: lambda code, a: _wrapping("mul")(code, a, a),
    np.absolute: lambda code, a: a,
    np.maximum: functools.partial(_integer_extreme, "max"),
    np.minimum: functools.partial(_integer_extreme, "min"),
}
_SIGNED: dict[np.ufunc, ElementFunction] = {
    **_UNSIGNED,
    np.absolute: lambda code, a: wrapped(code, absolute(code, bits_of(a)), a.cls),
}
_BOOLEANS: dict[np.ufunc, ElementFunction] = {
    **_UNSIGNED,
    np.add: _wrapping("or"),
    np.invert: _logical_not,
}
_BY_DTYPE_KIND = {"f": _FLOATS, "u": _UNSIGNED, "i": _SIGNED, "b": _BOOLEANS}


def kernel_for(ufunc: np.ufunc, inputs: Sequence[Class]) -> ElementFunction | None:
    element = inputs[0]
    if len(set(inputs)) > 1 or (ufunc in COMPARISONS and is_uint64(element)):
        return None
    if ufunc in (np.maximum, np.minimum) and is_float(element) and not _ties_go_to_second(element):
        return None
    return _BY_DTYPE_KIND[np.dtype(element).kind].get(ufunc)
