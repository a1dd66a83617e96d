"""Elementwise functions of scalars, sequences and arrays, with broadcasting and promotion.

NumPy itself chooses the dtypes. The elements are then computed by a kernel, or by NumPy's own loop.
"""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy._core import umath

from stgp.compiler.callbacks import call_back
from stgp.compiler.code import Code, Label, Unreachable
from stgp.compiler.context import FloatError, Word
from stgp.compiler.flow import by_kind, by_kinds, enter, handing_back_exceptions, write_block
from stgp.compiler.memory import allocate
from stgp.compiler.numbers import all_of, any_of, as_double, bits_of, is_non_finite
from stgp.compiler.operators import truth
from stgp.compiler.runtime.arrays.conversion import as_array, as_element
from stgp.compiler.runtime.arrays.dispatch import (
    DeclinedError,
    call_outlined,
    decline_unless,
    is_given,
    numpy_function,
)
from stgp.compiler.runtime.arrays.elements import (
    ELEMENTS,
    as_operand,
    as_scalar,
    cast_element,
    element_class,
    is_numeric,
    is_uint64,
)
from stgp.compiler.runtime.arrays.indexing import assign, nonzero
from stgp.compiler.runtime.arrays.inner_loops import elementwise_loop
from stgp.compiler.runtime.arrays.kernels import COMPARISONS, ElementFunction, kernel_for
from stgp.compiler.runtime.arrays.layout import (
    Array,
    any_element,
    broadcast,
    common_shape,
    for_each,
    is_array,
    load_element,
    new_array_like,
    on_stack,
    require_writable_data,
    store_element,
    temporaries,
)
from stgp.compiler.runtime.arrays.properties import element_or_view
from stgp.compiler.scalars import Class, bounds, is_float, is_numpy, memoised
from stgp.compiler.values import Value

CLIP: np.ufunc = vars(umath)["clip"]

_NEVER_WARNING: tuple[np.ufunc, ...] = (
    *(np.maximum, np.minimum, np.fmax, np.fmin, CLIP, np.sign, np.signbit, np.copysign),
    *(np.absolute, np.fabs, np.negative, np.positive, np.floor, np.ceil, np.trunc, np.rint),
    *(np.isnan, np.isinf, np.isfinite, np.left_shift, np.right_shift, np.gcd, *COMPARISONS),
    *(np.logical_and, np.logical_or, np.logical_xor, np.logical_not),
    *(np.bitwise_and, np.bitwise_or, np.bitwise_xor, np.invert),
)
"""The ufuncs that never warn."""
_DIVIDING: tuple[np.ufunc, ...] = (np.floor_divide, np.remainder, np.fmod)
_WARNING_IF_NON_FINITE: tuple[np.ufunc, ...] = (
    *(np.add, np.subtract, np.multiply, np.divide, *_DIVIDING, np.power, np.square, np.sqrt),
    *(np.exp, np.exp2, np.expm1, np.log, np.log2, np.log10, np.log1p, np.cbrt, np.hypot),
    *(np.sin, np.cos, np.tan, np.arcsin, np.arccos, np.arctan, np.arctan2),
    *(np.sinh, np.cosh, np.tanh, np.arcsinh, np.arccosh, np.arctanh),
    *(np.degrees, np.radians, np.deg2rad, np.rad2deg),
)
"""The ufuncs that warn about a float result only if it is not finite."""
_STRIDE_SENSITIVE = (np.power, CLIP)
"""The ufuncs whose loops give other results when a later operand has a stride of 0."""

_LOOP_MARGIN = 64
"""The gap in bytes before an output. NumPy's loops take a slower path if it adjoins an input."""


def with_operands(code: Code, values: Sequence[Value], action: Callable[..., Value]) -> Value:
    """Convert each value to a number or an array, and write an action for their kinds."""

    def operand(one: Value) -> Value:
        return one if is_numeric(one) else as_array(code, one)

    operands = []
    for at, value in enumerate(values):
        with code.within(at):
            operands.append(by_kind(code, value, operand))
    return by_kinds(code, operands, action)


def _dtype_or_weak(operand: Value) -> Any:
    """Return an operand's dtype, or `int` or `float` for Python's, which NumPy promotes weakly."""
    decline_unless(
        is_array(operand)
        or is_numpy(operand.cls)
        or operand.cls in (bool, int, float)
        or _are_subclasses_strong()
    )
    return operand.cls if operand.cls in (int, float) else np.dtype(element_class(operand))


@memoised
def _are_subclasses_strong() -> bool:
    """Whether a member of an `IntEnum` counts as an `int64`, which depends on NumPy's version."""
    return bool(np.add(np.ones(1, np.int8), FloatError.divide).dtype == np.int64)


def loop_elements(ufunc: np.ufunc, operands: Sequence[Value]) -> tuple[Class, ...]:
    """The classes of element that a ufunc computes in: one for each input, and the output's."""
    dtypes = list(map(_dtype_or_weak, operands))
    if not any(isinstance(dtype, np.dtype) for dtype in dtypes):
        dtypes = list(map(np.dtype, dtypes))
    try:
        elements = tuple(dtype.type for dtype in ufunc.resolve_dtypes((*dtypes, None)))
    except TypeError:
        raise DeclinedError from None
    decline_unless(all(element in ELEMENTS for element in elements))
    if ufunc in COMPARISONS and not any(is_float(e) or is_uint64(e) for e in elements):
        return np.int64, np.int64, np.bool_  # A Python integer need not fit in the other's dtype.
    return elements


def _prepared(code: Code, operands: Sequence[Value], elements: Sequence[Class]) -> list[Value]:
    """Convert the scalar operands to their element classes. Arrays are cast later, by element."""
    pairs = zip(operands, elements, strict=False)
    return [x if is_array(x) else as_operand(code, x, element) for x, element in pairs]


def apply_ufunc(code: Code, ufunc: np.ufunc, *values: Value) -> Value:
    """`ufunc(*values)`. Raises `DeclinedError`."""

    def apply_to(*operands: Value) -> Value:
        elements = loop_elements(ufunc, operands)
        if (kernel := kernel_for(ufunc, elements[:-1])) is not None:
            return apply_kernel(code, kernel, operands, elements)
        decline_unless(elementwise_loop(ufunc, elements))
        given = _prepared(code, operands, elements)
        return call_outlined(code, _write_by_loop, *given, ufunc=ufunc, elements=elements)

    return with_operands(code, values, apply_to)


def apply_kernel(
    code: Code, kernel: ElementFunction, operands: Sequence[Value], elements: tuple[Class, ...]
) -> Value:
    """Apply a kernel with broadcasting. `elements` are the classes of its inputs and output."""
    given = _prepared(code, operands, elements)
    if not any(map(is_array, given)):
        return as_scalar(code, kernel(code, *given))
    result = call_outlined(code, _write_by_kernel, *given, kernel=kernel, elements=elements)
    return element_or_view(code, Array.of(code, result))


def _broadcast_together(code: Code, arrays: Sequence[Array], output: Class) -> list[Array]:
    """Return the arrays broadcast to one shape, followed by a new array for the result."""
    shape = common_shape(code, arrays)
    views = [broadcast(code, array, shape) for array in arrays]
    return [*views, new_array_like(code, output, shape, views)]


def _write_by_kernel(
    code: Code, *operands: Value, kernel: ElementFunction, elements: tuple[Class, ...]
) -> Value:
    arrays = [Array.of(code, operand) for operand in operands if is_array(operand)]
    *views, result = _broadcast_together(code, arrays, elements[-1])

    def compute(target: Array, *sources: Array) -> None:
        remaining = iter(sources)
        numbers = [
            cast_element(code, load_element(code, next(remaining)), element) if is_array(x) else x
            for x, element in zip(operands, elements, strict=False)
        ]
        store_element(code, target, kernel(code, *numbers))

    for_each(code, [result, *views], compute)
    return result.value(code)


def may_warn(code: Code, result: Array) -> str:
    """Whether NumPy may have an error to report, for a result that it has computed."""
    if not is_float(result.element):
        return "false"
    every = sum(FloatError)
    is_reported = code.op(
        "icmp ne", code.op("and", code.word(Word.IGNORED_FLOAT_ERRORS), every), every
    )
    found = any_element(code, [result], lambda x: is_non_finite(code, as_double(code, x)))
    return all_of(code, [is_reported, found])


def _needs_numpy(
    code: Code, ufunc: np.ufunc, given: Sequence[Array], views: Sequence[Array]
) -> str:
    """Whether the loop would fail, or NumPy might call it in a way that changes its answer."""
    conditions, element = ["false"], views[0].element
    if is_float(element):
        # NumPy's SIMD routes depend on the strides, and it may first copy to a buffer.
        for array, view in zip(given, views, strict=True):
            if view.ndim > 1 or array.element is not view.element:
                conditions += [code.op("icmp slt", stride, 0) for stride in array.strides]
        for array, view in zip(given[1:], views[1:], strict=True):
            if ufunc in _STRIDE_SENSITIVE and array.ndim:
                conditions += [code.op("icmp eq", stride, 0) for stride in view.strides]
                conditions += [code.op("icmp eq", length, 1) for length in view.shape]
    elif ufunc is np.power and not is_uint64(element):
        conditions.append(
            any_element(code, given[1:], lambda x: code.op("icmp slt", bits_of(x), 0))
        )
    elif ufunc in _DIVIDING:

        def fails(x: Value, y: Value) -> str:
            extremes = (
                code.op("icmp eq", bits_of(x), bounds(element)[0]),
                code.op("icmp eq", bits_of(y), -1),
            )
            return any_of(code, [code.op("icmp eq", bits_of(y), 0), all_of(code, extremes)])

        conditions.append(any_element(code, views, fails))
    return any_of(code, conditions)


def _write_by_loop(
    code: Code, *operands: Value, ufunc: np.ufunc, elements: tuple[Class, ...]
) -> Value:
    loop = elementwise_loop(ufunc, elements)
    assert loop is not None

    def write_native(fall_back_if: Callable[[str], None]) -> Value:
        given = [Array.of(code, x) if is_array(x) else on_stack(code, x) for x in operands]
        arrays = [as_element(code, *pair) for pair in zip(given, elements, strict=False)]
        if any(array.ndim for array in arrays):
            allocate(code, _LOOP_MARGIN)
            *views, result = _broadcast_together(code, arrays, elements[-1])
        else:
            views, result = arrays, on_stack(code, code.scalar(elements[-1], 0))
        fall_back_if(_needs_numpy(code, ufunc, given, views))
        loop.run(code, [*views, result])
        if ufunc in _WARNING_IF_NON_FINITE:
            fall_back_if(may_warn(code, result))
        return element_or_view(code, result)

    return or_in_python(code, write_native, ufunc, *operands)


def or_in_python(
    code: Code,
    write_native: Callable[[Callable[[str], None]], Value],
    pure: Callable[..., object],
    *args: Value,
) -> Value:
    """Write a native fast path, with a callback of `pure(*args)` as its fallback.

    `write_native` is passed a function `fall_back_if(condition)`.
    """
    unusual, after = Label(), Label()
    with contextlib.suppress(Unreachable):
        code.goto(after, write_native(lambda holds: code.when(holds, lambda: code.goto(unusual))))
    write_block(code, unusual, lambda: call_back(code, pure, args, {}), after)
    return enter(code, after)


def with_out(code: Code, out: Value | None, compute: Callable[[], Value]) -> Value:
    """Compute a result, and assign it to the `out` argument if there is one."""
    if out is None or not is_given(out):
        return compute()
    decline_unless(is_array(out))
    require_writable_data(code, target := Array.of(code, out))

    def write(result: Value) -> None:
        source = Array.of(code, as_array(code, result))
        if source.ndim > target.ndim or not np.can_cast(
            source.element, target.element, "same_kind"
        ):
            code.type_error("puts a result in an array that cannot hold it")
        assign(code, target, source)

    with temporaries(code):
        # NumPy checks that `out` can hold the result before it checks the operands' shapes.
        with handing_back_exceptions(code, "an operation in place raises"):
            computed = compute()
        by_kind(code, computed, write)
    return out


def _call_ufunc(
    ufunc: np.ufunc,
    code: Code,
    *values: Value,
    out: Value | None = None,
    where: Value | None = None,
) -> Value:
    if len(values) == ufunc.nin + 1 and out is None:
        values, out = values[:-1], values[-1]
    decline_unless(len(values) == ufunc.nin)
    if where is None:
        return with_out(code, out, lambda: apply_ufunc(code, ufunc, *values))
    if out is None or not is_array(out) or ufunc in _STRIDE_SENSITIVE:
        raise DeclinedError
    masked = functools.partial(_apply_where, code, ufunc, out)
    return with_out(code, out, lambda: with_operands(code, [where, *values], masked))


def _apply_where(code: Code, ufunc: np.ufunc, out: Value, mask: Value, *operands: Value) -> Value:
    """Apply a ufunc under a mask. Masked-out operands become ones, so that they raise no error."""
    elements = loop_elements(ufunc, operands)
    decline_unless(element_class(mask) is np.bool_ and element_class(out) is elements[-1])
    pairs = zip(_prepared(code, operands, elements), elements, strict=False)
    harmless = [_where(code, mask, x, code.literal(element(1))) for x, element in pairs]
    return _where(code, mask, apply_ufunc(code, ufunc, *harmless), out)


for _ufunc in _NEVER_WARNING + _WARNING_IF_NON_FINITE:
    numpy_function(_ufunc)(functools.partial(_call_ufunc, _ufunc))


def _pick(code: Code, condition: Value, yes: Value, no: Value) -> Value:
    return code.scalar(yes.cls, code.select(truth(code, condition), bits_of(yes), bits_of(no)))


@numpy_function(np.where)
def _where(code: Code, condition: Value, /, *choices: Value) -> Value:
    def choose(*operands: Value) -> Value:
        dtypes = map(_dtype_or_weak, operands[1:])
        element = np.result_type(*(d if isinstance(d, np.dtype) else d() for d in dtypes)).type
        return as_array(code, apply_kernel(code, _pick, operands, (np.bool_, *[element] * 3)))

    if not choices:
        return nonzero(code, condition)
    decline_unless(len(choices) == 2)
    return with_operands(code, [condition, *choices], choose)
