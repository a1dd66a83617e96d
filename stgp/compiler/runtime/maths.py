"""The `math` module and the numeric built-ins, through the C library that Python itself calls."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import math
import platform
from collections.abc import Callable
from typing import Any

import numpy as np

from stgp.compiler.addresses import c_address
from stgp.compiler.arithmetic import call_libm, folded
from stgp.compiler.attributes import call_method
from stgp.compiler.callbacks import call_back
from stgp.compiler.code import Code
from stgp.compiler.flow import branch, by_kind
from stgp.compiler.forms import Intrinsic, form_of, inline, intrinsic, stands_for
from stgp.compiler.kinds import MISSING
from stgp.compiler.numbers import (
    any_of,
    as_double,
    bits_of,
    cast,
    is_infinite,
    is_nan,
    is_non_finite,
    magnitude,
    truncated,
)
from stgp.compiler.runtime.integers import modular_power
from stgp.compiler.runtime.intrinsics import hand_back, in_python, index
from stgp.compiler.scalars import is_integer, is_numpy, result_class
from stgp.compiler.values import Value

NUMPY_IS_UNFUSED = platform.machine().lower() in ("x86_64", "amd64")
"""Whether NumPy's C code rounds `a * b + c` twice. Elsewhere its compiler may have fused them."""

_OVERFLOWING = ("exp", "expm1", "sinh", "cosh", "exp2")
_NEVER_OVERFLOWING = (
    *("sin", "cos", "tan", "asin", "acos", "atan", "tanh", "asinh", "acosh", "atanh"),
    *("log2", "log10", "log1p", "sqrt", "erf", "erfc", "cbrt"),
)
_DEGREES, _RADIANS = 180 / math.pi, math.pi / 180
_POWERS_OF_TEN = [10.0**n for n in range(23)]
"""The powers of ten that a double holds exactly."""


def _of_double(write: Callable[[Code, str], Value]) -> Intrinsic:
    """Make an intrinsic of one number, from a writer that takes it as a `double` operand."""

    def call(code: Code, x: Value, /) -> Value:
        return write(code, as_double(code, x))

    return intrinsic(call)


@functools.cache
def _is_c_function(name: str, arity: int) -> bool:
    """Whether a function of `math` gives the C library's bits.

    A build of Python may use its own formula instead, as 3.11 does for `log2` on Windows.
    """
    try:
        c_function = ctypes.CFUNCTYPE(*[ctypes.c_double] * (arity + 1))(c_address(name))
    except AttributeError:
        return False
    for step in range(1, 400):
        args = ((-1) ** step * 1.0371 ** (step - 250), step / 97)[:arity]
        with contextlib.suppress(ValueError, OverflowError):
            if getattr(math, name)(*args) != c_function(*args):
                return False
    return True


def _call_unary(name: str, code: Code, x: str) -> Value:
    """Call a C function of one double, and raise what `math` raises for a non-finite result."""
    if not _is_c_function(name, 1):
        return call_back(code, getattr(math, name), [code.from_double(x)], {})
    result = code.math("sqrt", x) if name == "sqrt" else call_libm(code, name, x)

    def handle_non_finite() -> None:
        is_new_nan = code.let(f"and i1 {is_nan(code, result)}, {code.negate(is_nan(code, x))}")
        code.raise_if(is_new_nan, ValueError)
        was_finite = code.negate(is_non_finite(code, x))
        code.raise_if(was_finite, OverflowError if name in _OVERFLOWING else ValueError)

    branch(code, is_non_finite(code, result), handle_non_finite, lambda: None, is_rare=True)
    return code.from_double(result)


def _call_binary(name: str, code: Code, first: Value, second: Value, /) -> Value:
    """Call a C function of two doubles, and raise what `math` raises."""
    x, y = as_double(code, first), as_double(code, second)
    if not _is_c_function(name, 2):
        return call_back(code, getattr(math, name), [code.from_double(x), code.from_double(y)], {})
    is_special = any_of(code, [is_non_finite(code, z) for z in (x, y)])
    code.hand_back_if(is_special, f"it gives `{name}` an infinity or a NaN")
    result = call_libm(code, name, x, y)
    code.raise_if(is_nan(code, result), ValueError)
    if name == "pow":
        is_pole = code.let(f"fcmp oeq double {x}, 0.0")
        code.raise_if(code.let(f"and i1 {is_infinite(code, result)}, {is_pole}"), ValueError)
        code.raise_if(is_infinite(code, result), OverflowError)
    return code.from_double(result)


def _llvm_function(name: str) -> Intrinsic:
    """Make an intrinsic from one of LLVM's on doubles, which has no errors to report."""
    return intrinsic(
        lambda code, *args: code.from_double(code.math(name, *(as_double(code, x) for x in args)))
    )


def _to_integer(function: Callable[..., object], rounding: str, code: Code, x: Value, /) -> Value:
    """Write `int`, `round`, `floor`, `ceil` or `trunc`. `rounding` names LLVM's intrinsic."""

    def convert(value: Value) -> Value:
        if value.family.layout != "scalar":
            return call_method(code, value, f"__{function.__name__}__")
        if result := folded(code, function, value):
            return result
        if result_class(function, value.cls) is not int or issubclass(value.cls, str):
            code.type_error(f"gives `{function.__name__}` something other than a number")
        if is_integer(value.cls) and (function in (int, round) or not is_numpy(value.cls)):
            return code.scalar(int, bits_of(value))
        return truncated(code, code.math(rounding, as_double(code, value, is_exact=True)))

    return by_kind(code, x, convert)


for _name in _NEVER_OVERFLOWING + _OVERFLOWING:
    form_of(getattr(math, _name))(_of_double(functools.partial(_call_unary, _name)))
for _name in "atan2", "fmod", "pow", "remainder":
    form_of(getattr(math, _name))(intrinsic(functools.partial(_call_binary, _name)))
for _name in "floor", "ceil", "trunc":
    form_of(getattr(math, _name))(
        intrinsic(functools.partial(_to_integer, getattr(math, _name), _name))
    )
form_of(math.fabs)(_of_double(lambda code, x: code.from_double(magnitude(code, x))))
form_of(math.isnan)(_of_double(lambda code, x: code.boolean(is_nan(code, x))))
form_of(math.isinf)(_of_double(lambda code, x: code.boolean(is_infinite(code, x))))
form_of(math.isfinite)(
    _of_double(lambda code, x: code.boolean(code.negate(is_non_finite(code, x))))
)

natural_log = _of_double(functools.partial(_call_unary, "log"))
to_float = _of_double(lambda code, x: code.from_double(x))
fused_multiply_add = _llvm_function("fma")
round_to_even = _llvm_function("roundeven")
_copy_sign = _llvm_function("copysign")
_truncate = intrinsic(functools.partial(_to_integer, int, "trunc"))
_round = intrinsic(functools.partial(_to_integer, round, "roundeven"))


@form_of(math.copysign)
@inline
def copy_sign(x: Any, y: Any, /) -> Any:
    if y != y:
        hand_back("it takes the sign of a NaN")
    return _copy_sign(x, y)


@form_of(math.log)
@inline
def log(x: Any, base: Any = MISSING, /) -> Any:
    return natural_log(x) if base is MISSING else natural_log(x) / natural_log(base)


@form_of(math.degrees)
@inline
def degrees(x: Any, /) -> Any:
    return to_float(x) * _DEGREES


@form_of(math.radians)
@inline
def radians(x: Any, /) -> Any:
    return to_float(x) * _RADIANS


@form_of(float)
@intrinsic
def make_float(code: Code, x: Value | None = None, /) -> Value:
    def convert(one: Value) -> Value:
        if one.cls is str:
            return call_back(code, float, [one], {})
        if one.family.layout == "scalar" or one.cls is int:
            return folded(code, float, one) or code.from_double(as_double(code, one))
        return call_method(code, one, "__float__")

    return code.literal(0.0) if x is None else by_kind(code, x, convert)


@form_of(int)
@inline
def make_int(x: Any = 0, /) -> Any:
    return _parse_integer(x) if type(x) is str else _truncate(x)


def _parse_integer(text: str) -> Any:
    """`int(text)`. Only plain decimal integers and plain errors are handled natively."""
    digits = text[1:] if text.startswith("-") else text
    if not text or any(
        "a" <= character.lower() <= "z" for character in text if character.isascii()
    ):
        raise ValueError
    if not (0 < len(digits) < 19 and digits.isascii() and digits.isdigit()):
        return in_python(int, text)
    result = 0
    for digit in digits:
        result = 10 * result + ord(digit) - ord("0")
    return result if len(digits) == len(text) else -result


@form_of(round)
@inline
def builtin_round(number: Any, ndigits: Any = None) -> Any:
    if ndigits is None:
        return _round(number)
    if type(number) is float or type(number) is np.float64:
        return _round_to_digits(number, index(ndigits))
    if type(number) is int and index(ndigits) >= 0:
        return number
    return in_python(round, number, ndigits)


def _round_to_digits(number: Any, digits: int) -> Any:
    if not 0 <= digits < len(_POWERS_OF_TEN):
        return in_python(round, number, digits)
    x, scale = float(number), _POWERS_OF_TEN[digits]
    scaled = x * scale
    if not abs(scaled) < 2.0**51:
        return in_python(round, number, digits)
    nearest = round_to_even(scaled)
    if type(number) is np.float64:
        return as_class(np.float64, nearest / scale)
    # Python rounds the exact product, so the product's rounding error breaks an apparent tie.
    error = fused_multiply_add(x, scale, -scaled)
    if error and abs(scaled - nearest) == 0.5:
        nearest = _copy_sign(scaled + _copy_sign(0.5, error), x)
    return nearest / scale


@intrinsic
def as_class(code: Code, cls: Value, number: Value) -> Value:
    """Convert a number to another scalar class; see `numbers.cast`."""
    return by_kind(code, number, lambda one: cast(code, one, cls.known))


@form_of(pow)
@inline
def builtin_pow(base: Any, exp: Any, mod: Any = None) -> Any:
    return base**exp if mod is None else modular_power(base, exp, mod)


@form_of(math.gcd)
def gcd(a: Any, b: Any, /) -> int:
    x, y = abs(index(a)), abs(index(b))
    while y:
        x, y = y, x % y
    return int(x)


@form_of(math.isqrt)
def isqrt(n: Any, /) -> Any:
    root = int(math.sqrt(index(n)))
    return root - (root * root > index(n))


@form_of(math.isclose)
def is_close(a: Any, b: Any, *, rel_tol: Any = 1e-09, abs_tol: Any = 0.0) -> bool:
    x, y, relative, absolute = to_float(a), to_float(b), to_float(rel_tol), to_float(abs_tol)
    if relative < 0 or absolute < 0:
        raise ValueError
    if x == y or math.isinf(x) or math.isinf(y):
        return bool(x == y)
    gap = abs(y - x)
    return bool(gap <= abs(relative * y) or gap <= abs(relative * x) or gap <= absolute)


@inline
def two_sum(a: float, b: float) -> tuple[float, float]:
    """Return a sum and its exact rounding error, by Knuth's algorithm."""
    total = a + b
    part = total - a
    return total, (a - (total - part)) + (b - part)


@inline
def _is_rounding_certain(value: float, correction: float) -> bool:
    """Whether `value + correction` rounds the same way if the correction is slightly wrong."""
    return value + correction * (1 + 2.0**-30) == value + correction * (1 - 2.0**-30)


@form_of(math.hypot)
def hypot(*sides: Any) -> Any:
    """Compute a correctly rounded result, as Python does except very near a tie.

    Such near ties, and extreme magnitudes, are left to Python.
    """
    total = error = 0.0
    is_zero = True
    for side in sides:
        x = to_float(side)
        total, rounding_error = two_sum(total, x * x)
        error += rounding_error + fused_multiply_add(x, x, -(x * x))
        is_zero &= x == 0
    if is_zero:
        return 0.0
    if 1e-250 < total < 1e250:
        root = math.sqrt(total)
        correction = (fused_multiply_add(-root, root, total) + error) / (2 * root)
        if _is_rounding_certain(root, correction):
            return root + correction
    return in_python(math.hypot, *sides)


@form_of(math.dist)
def dist(first: Any, second: Any, /) -> Any:
    p = first if isinstance(first, list | np.ndarray) else tuple(first)
    q = second if isinstance(second, list | np.ndarray) else tuple(second)
    if len(p) != len(q):
        raise ValueError
    if len(p) == 2:
        return math.hypot(to_float(p[0]) - to_float(q[0]), to_float(p[1]) - to_float(q[1]))
    return math.hypot(*[to_float(a) - to_float(b) for a, b in zip(p, q, strict=True)])


@stands_for(float)
class Float:
    @property
    def real(self: Any) -> float:
        return float(self)

    @property
    def imag(self) -> float:
        return 0.0

    def is_integer(self: Any) -> Any:
        return math.isfinite(self) and float(self) == round_to_even(self)


@stands_for(int)
class Integer:
    @property
    def real(self: Any) -> int:
        return int(self)

    @property
    def imag(self) -> int:
        return 0

    def bit_length(self: Any) -> int:
        count, left = 0, abs(self + 0)
        while left:
            count, left = count + 1, left >> 1
        return count

    def bit_count(self: Any) -> int:
        count, left = 0, abs(self + 0)
        while left:
            count, left = count + 1, left & (left - 1)
        return count
