"""`np.clip`, `np.round` and `np.nan_to_num`, which are composed of ufuncs and kernels."""

from __future__ import annotations

import numpy as np

from stgp.compiler.code import Code
from stgp.compiler.flow import branch
from stgp.compiler.numbers import as_double, bits_of, is_nan, is_non_finite
from stgp.compiler.runtime.arrays.conversion import copied
from stgp.compiler.runtime.arrays.dispatch import (
    array_method,
    constant_argument,
    decline_unless,
    is_given,
    numpy_function,
)
from stgp.compiler.runtime.arrays.elements import converted, element_class, is_numeric
from stgp.compiler.runtime.arrays.layout import Array, is_array, is_contiguous
from stgp.compiler.runtime.arrays.ufuncs import (
    CLIP,
    apply_kernel,
    apply_ufunc,
    with_operands,
    with_out,
)
from stgp.compiler.scalars import is_float
from stgp.compiler.values import Value

_MAX_EXACT_DECIMALS = 22


@numpy_function(np.clip)
def _clip(code: Code, a: Value, a_min: Value, a_max: Value, out: Value | None = None) -> Value:
    limits = [limit for limit in (a_min, a_max) if is_given(limit)]
    decline_unless(limits)
    ufunc = CLIP if len(limits) == 2 else np.maximum if is_given(a_min) else np.minimum
    strong = converted(code, a, element_class(a)) if is_numeric(a) else a
    return with_out(code, out, lambda: apply_ufunc(code, ufunc, strong, *limits))


@array_method("clip")
def _clip_method(
    code: Code,
    a: Value,
    min: Value | None = None,
    max: Value | None = None,
    out: Value | None = None,
) -> Value:
    return _clip(code, a, min or code.none, max or code.none, out)


@numpy_function(np.round, np.around)
@array_method("round")
def _round(code: Code, a: Value, decimals: Value | None = None) -> Value:
    digits = constant_argument(decimals, 0)
    decline_unless(type(digits) is int and 0 <= digits <= _MAX_EXACT_DECIMALS)

    def round_one(one: Value) -> Value:
        decline_unless(is_float(element_class(one)))
        if not digits:
            return apply_ufunc(code, np.rint, one)
        if is_array(one) and (array := Array.of(code, one)).ndim > 1:
            is_fortran = is_contiguous(code, array.transposed)  # If not, the result is in C order.
            one = branch(
                code, is_fortran, lambda: array.value(code), lambda: copied(code, array).value(code)
            )
        scale = code.literal(float(10**digits))
        return apply_ufunc(
            code,
            np.divide,
            apply_ufunc(code, np.rint, apply_ufunc(code, np.multiply, one, scale)),
            scale,
        )

    return with_operands(code, [a], round_one)


def _replace_non_finite(code: Code, x: Value, nan: Value, high: Value, low: Value) -> Value:
    double = as_double(code, x)
    infinite = code.select(code.let(f"fcmp ogt double {double}, 0.0"), bits_of(high), bits_of(low))
    replacement = code.select(is_nan(code, double), bits_of(nan), infinite)
    return code.scalar(x.cls, code.select(is_non_finite(code, double), replacement, bits_of(x)))


@numpy_function(np.nan_to_num)
def _nan_to_num(
    code: Code,
    x: Value,
    *,
    nan: Value | None = None,
    posinf: Value | None = None,
    neginf: Value | None = None,
) -> Value:
    def replace(one: Value) -> Value:
        decline_unless(is_float(element := element_class(one)))
        largest = float(np.finfo(element).max)
        pairs = (nan, 0.0), (posinf, largest), (neginf, -largest)
        numbers = [given or code.literal(default) for given, default in pairs]
        decline_unless(all(map(is_numeric, numbers)))
        return apply_kernel(code, _replace_non_finite, [one, *numbers], (element,) * 5)

    return with_operands(code, [x], replace)
