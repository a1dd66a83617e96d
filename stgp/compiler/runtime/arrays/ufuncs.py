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
from stgp.compiler.flow import (
    branch,
    by_kind,
    by_kinds,
    enter,
    handing_back_exceptions,
    write_block,
)
from stgp.compiler.memory import allocate
from stgp.compiler.numbers import any_of, as_double, bits_of, is_nan, is_non_finite
from stgp.compiler.operators import truth
from stgp.compiler.runtime.arrays.conversion import as_array, as_element, copied
from stgp.compiler.runtime.arrays.dispatch import (
    NoFormError,
    call_outlined,
    constant,
    function,
    is_given,
    method,
    require,
)
from stgp.compiler.runtime.arrays.elements import (
    ELEMENTS,
    as_operand,
    cast_element,
    converted,
    element_class,
    exposed,
    is_numeric,
    is_uint64,
)
from stgp.compiler.runtime.arrays.indexing import assign, nonzero
from stgp.compiler.runtime.arrays.inner_loops import elementwise_loop
from stgp.compiler.runtime.arrays.kernels import COMPARISONS, Kernel, kernel_for
from stgp.compiler.runtime.arrays.layout import (
    Array,
    all_of,
    any_element,
    broadcast,
    common_shape,
    for_each,
    is_array,
    is_contiguous,
    load,
    new_like,
    on_stack,
    opened,
    require_writable,
    store,
    temporaries,
)
from stgp.compiler.runtime.arrays.properties import element_or_view
from stgp.compiler.scalars import Class, bounds, is_float, is_numpy, memoised
from stgp.compiler.values import Value

_CLIP: np.ufunc = vars(umath)["clip"]

_QUIET: tuple[np.ufunc, ...] = (
    *(np.maximum, np.minimum, np.fmax, np.fmin, _CLIP, np.sign, np.signbit, np.copysign),
    *(np.absolute, np.fabs, np.negative, np.positive, np.floor, np.ceil, np.trunc, np.rint),
    *(np.isnan, np.isinf, np.isfinite, np.left_shift, np.right_shift, np.gcd, *COMPARISONS),
    *(np.logical_and, np.logical_or, np.logical_xor, np.logical_not),
    *(np.bitwise_and, np.bitwise_or, np.bitwise_xor, np.invert),
)
"""Those that never warn."""
_DIVIDING: tuple[np.ufunc, ...] = (np.floor_divide, np.remainder, np.fmod)
_WARNING: tuple[np.ufunc, ...] = (
    *(np.add, np.subtract, np.multiply, np.divide, *_DIVIDING, np.power, np.square, np.sqrt),
    *(np.exp, np.exp2, np.expm1, np.log, np.log2, np.log10, np.log1p, np.cbrt, np.hypot),
    *(np.sin, np.cos, np.tan, np.arcsin, np.arccos, np.arctan, np.arctan2),
    *(np.sinh, np.cosh, np.tanh, np.arcsinh, np.arccosh, np.arctanh),
    *(np.degrees, np.radians, np.deg2rad, np.rad2deg),
)
"""Those that warn of a float only if it is not finite."""
_STRIDE_SENSITIVE = (np.power, _CLIP)
"""Their loops have a shortcut, with other results, for a later operand whose stride is 0."""

_LOOP_MARGIN = 64
"""Bytes left before an output. NumPy's loops take a slower route if it touches an input."""
_MAX_EXACT_DECIMALS = 22


def with_operands(code: Code, values: Sequence[Value], action: Callable[..., Value]) -> Value:
    """Write an action for values that are each a number or an array, of one kind."""

    def operand(one: Value) -> Value:
        return one if is_numeric(one) else as_array(code, one)

    operands = []
    for at, value in enumerate(values):
        with code.within(at):
            operands.append(by_kind(code, value, operand))
    return by_kinds(code, operands, action)


def _dtype_or_weak(operand: Value) -> Any:
    """Python's own integers and floats take on the dtype of the other operands."""
    require(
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


def resolved(ufunc: np.ufunc, operands: Sequence[Value]) -> tuple[Class, ...]:
    """The classes of element that a ufunc computes in: one for each input, and the output's."""
    dtypes = list(map(_dtype_or_weak, operands))
    if not any(isinstance(dtype, np.dtype) for dtype in dtypes):
        dtypes = list(map(np.dtype, dtypes))
    try:
        elements = tuple(dtype.type for dtype in ufunc.resolve_dtypes((*dtypes, None)))
    except TypeError:
        raise NoFormError from None
    require(all(element in ELEMENTS for element in elements))
    if ufunc in COMPARISONS and not any(is_float(e) or is_uint64(e) for e in elements):
        return np.int64, np.int64, np.bool_  # A Python integer need not fit in the other's dtype.
    return elements


def _prepared(code: Code, operands: Sequence[Value], elements: Sequence[Class]) -> list[Value]:
    """Numbers are converted once. Arrays are left as they are."""
    pairs = zip(operands, elements, strict=False)
    return [x if is_array(x) else as_operand(code, x, element) for x, element in pairs]


def apply(code: Code, ufunc: np.ufunc, *values: Value) -> Value:
    """`ufunc(*values)`. Raises `NoFormError`."""

    def apply_to(*operands: Value) -> Value:
        elements = resolved(ufunc, operands)
        if (kernel := kernel_for(ufunc, elements[:-1])) is not None:
            return _by_kernel(code, kernel, operands, elements)
        require(elementwise_loop(ufunc, elements))
        given = _prepared(code, operands, elements)
        return call_outlined(code, _write_by_loop, *given, ufunc=ufunc, elements=elements)

    return with_operands(code, values, apply_to)


def _by_kernel(
    code: Code, kernel: Kernel, operands: Sequence[Value], elements: tuple[Class, ...]
) -> Value:
    given = _prepared(code, operands, elements)
    if not any(map(is_array, given)):
        return exposed(code, kernel(code, *given))
    result = call_outlined(code, _write_by_kernel, *given, kernel=kernel, elements=elements)
    return element_or_view(code, opened(code, result))


def _broadcast_together(code: Code, arrays: Sequence[Array], output: Class) -> list[Array]:
    """The arrays with one shape, and then a new one for the result."""
    shape = common_shape(code, arrays)
    views = [broadcast(code, array, shape) for array in arrays]
    return [*views, new_like(code, output, shape, views)]


def _write_by_kernel(
    code: Code, *operands: Value, kernel: Kernel, elements: tuple[Class, ...]
) -> Value:
    arrays = [opened(code, operand) for operand in operands if is_array(operand)]
    *views, result = _broadcast_together(code, arrays, elements[-1])

    def compute(target: Array, *sources: Array) -> None:
        remaining = iter(sources)
        numbers = [
            cast_element(code, load(code, next(remaining)), element) if is_array(x) else x
            for x, element in zip(operands, elements, strict=False)
        ]
        store(code, target, kernel(code, *numbers))

    for_each(code, [result, *views], compute)
    return result.value(code)


def may_warn(code: Code, result: Array) -> str:
    """Whether NumPy may have an error to report, for a result that it has computed."""
    if not is_float(result.element):
        return "false"
    every = sum(FloatError)
    is_heeded = code.op(
        "icmp ne", code.op("and", code.word(Word.IGNORED_FLOAT_ERRORS), every), every
    )
    found = any_element(code, [result], lambda x: is_non_finite(code, as_double(code, x)))
    return all_of(code, [is_heeded, found])


def _is_unusual(code: Code, ufunc: np.ufunc, given: Sequence[Array], views: Sequence[Array]) -> str:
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

    def natively(give_up_if: Callable[[str], None]) -> Value:
        given = [opened(code, x) if is_array(x) else on_stack(code, x) for x in operands]
        arrays = [as_element(code, *pair) for pair in zip(given, elements, strict=False)]
        if any(array.ndim for array in arrays):
            allocate(code, _LOOP_MARGIN)
            *views, result = _broadcast_together(code, arrays, elements[-1])
        else:
            views, result = arrays, on_stack(code, code.scalar(elements[-1], 0))
        give_up_if(_is_unusual(code, ufunc, given, views))
        loop.run(code, [*views, result])
        if ufunc in _WARNING:
            give_up_if(may_warn(code, result))
        return element_or_view(code, result)

    return or_in_python(code, natively, ufunc, *operands)


def or_in_python(
    code: Code,
    natively: Callable[[Callable[[str], None]], Value],
    pure: Callable[..., object],
    *args: Value,
) -> Value:
    """`natively` is given a function that leaves a call to Python if a condition holds."""
    unusual, after = Label(), Label()
    with contextlib.suppress(Unreachable):
        code.goto(after, natively(lambda holds: code.when(holds, lambda: code.goto(unusual))))
    write_block(code, unusual, lambda: call_back(code, pure, args, {}), after)
    return enter(code, after)


def into(code: Code, out: Value | None, compute: Callable[[], Value]) -> Value:
    """A result, which is assigned to an `out` argument if there is one."""
    if out is None or not is_given(out):
        return compute()
    require(is_array(out))
    require_writable(code, target := opened(code, out))

    def write(result: Value) -> None:
        source = opened(code, as_array(code, result))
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
    require(len(values) == ufunc.nin)
    if where is None:
        return into(code, out, lambda: apply(code, ufunc, *values))
    if out is None or not is_array(out) or ufunc in _STRIDE_SENSITIVE:
        raise NoFormError
    masked = functools.partial(_apply_where, code, ufunc, out)
    return into(code, out, lambda: with_operands(code, [where, *values], masked))


def _apply_where(code: Code, ufunc: np.ufunc, out: Value, mask: Value, *operands: Value) -> Value:
    """Where the mask is false the ufunc is given ones, which raise no error, and `out` is kept."""
    elements = resolved(ufunc, operands)
    require(element_class(mask) is np.bool_ and element_class(out) is elements[-1])
    pairs = zip(_prepared(code, operands, elements), elements, strict=False)
    harmless = [_where(code, mask, x, code.literal(element(1))) for x, element in pairs]
    return _where(code, mask, apply(code, ufunc, *harmless), out)


for _ufunc in _QUIET + _WARNING:
    function(_ufunc)(functools.partial(_call_ufunc, _ufunc))


@function(np.clip)
def _clip(code: Code, a: Value, a_min: Value, a_max: Value, out: Value | None = None) -> Value:
    limits = [limit for limit in (a_min, a_max) if is_given(limit)]
    require(limits)
    ufunc = _CLIP if len(limits) == 2 else np.maximum if is_given(a_min) else np.minimum
    strong = converted(code, a, element_class(a)) if is_numeric(a) else a
    return into(code, out, lambda: apply(code, ufunc, strong, *limits))


@method("clip")
def _clip_method(
    code: Code,
    a: Value,
    min: Value | None = None,
    max: Value | None = None,
    out: Value | None = None,
) -> Value:
    return _clip(code, a, min or code.none, max or code.none, out)


@function(np.round, np.around)
@method("round")
def _round(code: Code, a: Value, decimals: Value | None = None) -> Value:
    digits = constant(decimals, 0)
    require(type(digits) is int and 0 <= digits <= _MAX_EXACT_DECIMALS)

    def round_one(one: Value) -> Value:
        require(is_float(element_class(one)))
        if not digits:
            return apply(code, np.rint, one)
        if is_array(one) and (array := opened(code, one)).ndim > 1:
            is_fortran = is_contiguous(code, array.transposed)  # If not, the result is in C order.
            one = branch(
                code, is_fortran, lambda: array.value(code), lambda: copied(code, array).value(code)
            )
        scale = code.literal(float(10**digits))
        return apply(
            code, np.divide, apply(code, np.rint, apply(code, np.multiply, one, scale)), scale
        )

    return with_operands(code, [a], round_one)


def _pick(code: Code, condition: Value, yes: Value, no: Value) -> Value:
    return code.scalar(yes.cls, code.select(truth(code, condition), bits_of(yes), bits_of(no)))


@function(np.where)
def _where(code: Code, condition: Value, /, *choices: Value) -> Value:
    def choose(*operands: Value) -> Value:
        dtypes = map(_dtype_or_weak, operands[1:])
        element = np.result_type(*(d if isinstance(d, np.dtype) else d() for d in dtypes)).type
        return as_array(code, _by_kernel(code, _pick, operands, (np.bool_, *[element] * 3)))

    if not choices:
        return nonzero(code, condition)
    require(len(choices) == 2)
    return with_operands(code, [condition, *choices], choose)


def _replace_non_finite(code: Code, x: Value, nan: Value, high: Value, low: Value) -> Value:
    double = as_double(code, x)
    infinite = code.select(code.let(f"fcmp ogt double {double}, 0.0"), bits_of(high), bits_of(low))
    replacement = code.select(is_nan(code, double), bits_of(nan), infinite)
    return code.scalar(x.cls, code.select(is_non_finite(code, double), replacement, bits_of(x)))


@function(np.nan_to_num)
def _nan_to_num(
    code: Code,
    x: Value,
    *,
    nan: Value | None = None,
    posinf: Value | None = None,
    neginf: Value | None = None,
) -> Value:
    def replace(one: Value) -> Value:
        require(is_float(element := element_class(one)))
        largest = float(np.finfo(element).max)
        pairs = (nan, 0.0), (posinf, largest), (neginf, -largest)
        numbers = [given or code.literal(default) for given, default in pairs]
        require(all(map(is_numeric, numbers)))
        return _by_kernel(code, _replace_non_finite, [one, *numbers], (element,) * 5)

    return with_operands(code, [x], replace)
