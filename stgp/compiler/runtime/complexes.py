"""`complex` and `cmath`, as pairs of floats, with the operations in the same order as CPython's.

Special values, and the rarer functions, are called back in Python.
"""

from __future__ import annotations

import cmath
import math
import operator
import sys
from typing import Any

from stgp.compiler.arithmetic import call_libm
from stgp.compiler.code import Code
from stgp.compiler.forms import form_of, inline, intrinsic, stands_for, unchecked
from stgp.compiler.kinds import COMPLEX, MISSING
from stgp.compiler.memory import read_field
from stgp.compiler.numbers import as_double
from stgp.compiler.runtime.intrinsics import hand_back, in_python
from stgp.compiler.runtime.maths import NUMPY_IS_UNFUSED, to_float
from stgp.compiler.values import Unboxed, Value

_FOLLOWS_ANNEX_G = sys.version_info >= (3, 14)
"""Whether Python keeps a real operand real, and recovers infinities from NaNs, as C does."""
_MAX_MULTIPLIED_EXPONENT = 100
_MAX_EXPONENT = 700
"""Below this, `exp` is far from overflowing."""
_TINY, _HUGE = 1e-150, 1e150
"""Between these magnitudes, CPython's functions need no scaling and do not underflow."""


@intrinsic
def _new(code: Code, real: Value, imag: Value) -> Value:
    return Unboxed(COMPLEX, tuple([code.from_double(as_double(code, x)) for x in (real, imag)]))


@intrinsic
def _hypot(code: Code, x: Value, y: Value) -> Value:
    """The C library's `hypot`, which `math.hypot` does not use."""
    return code.from_double(call_libm(code, "hypot", as_double(code, x), as_double(code, y)))


@inline
def _is_number(value: Any) -> bool:
    return type(value) is complex or isinstance(value, int | float)


@inline
def _as_complex(value: Any) -> Any:
    return value if type(value) is complex else _new(value, 0.0)


@inline
def _is_moderate(z: Any) -> Any:
    """Whether each part is zero, or far from overflow and underflow."""
    x, y = abs(z.real), abs(z.imag)
    return (x == 0 or _TINY < x < _HUGE) and (y == 0 or _TINY < y < _HUGE)


@inline
def _sum(a: Any, b: Any) -> Any:
    return _new(a.real + b.real, a.imag + b.imag)


@inline
def _difference(a: Any, b: Any) -> Any:
    return _new(a.real - b.real, a.imag - b.imag)


@inline
def _product(a: Any, b: Any) -> Any:
    if not NUMPY_IS_UNFUSED:
        return in_python(operator.mul, a, b)
    return _new(a.real * b.real - a.imag * b.imag, a.real * b.imag + a.imag * b.real)


@inline
def _quotient(a: Any, b: Any) -> Any:
    """Divide by Smith's method."""
    if not b:
        raise ZeroDivisionError
    if not NUMPY_IS_UNFUSED:
        return in_python(operator.truediv, a, b)
    if abs(b.real) >= abs(b.imag):
        ratio = b.imag / b.real
        divisor = b.real + b.imag * ratio
        return _new((a.real + a.imag * ratio) / divisor, (a.imag - a.real * ratio) / divisor)
    if not abs(b.imag) >= abs(b.real):
        return _new(math.nan, math.nan)
    ratio = b.real / b.imag
    divisor = b.real * ratio + b.imag
    return _new((a.real * ratio + a.imag) / divisor, (a.imag * ratio - a.real) / divisor)


def _methods(op: Any, compute: Any) -> tuple[Any, Any]:
    """Make an operator's method and its reflection, from a function of two complex numbers."""

    @inline
    def apply(a: Any, b: Any) -> Any:
        if not (_is_number(a) and _is_number(b)):
            return NotImplemented
        result = compute(_as_complex(a), _as_complex(b))
        # Annex G changes only NaNs, and the signs of zeros when an operand is real.
        if _FOLLOWS_ANNEX_G and (
            is_nan(result) or (type(a) is not type(b) and not (result.real and result.imag))
        ):
            return in_python(op, a, b)
        return result

    @inline
    def reflected(b: Any, a: Any) -> Any:
        return apply(a, b)

    return apply, reflected


def _power(base: Any, exponent: Any) -> Any:
    n = exponent.real
    if exponent.imag == 0 and base and _is_moderate(base):
        if abs(n) <= _MAX_MULTIPLIED_EXPONENT and n.is_integer():
            result = _integer_power(base, int(abs(n)))
            if result and is_finite(result) and _is_moderate(result):
                return result if n > 0 else _quotient(_new(1.0, 0.0), result)
        elif abs(n * math.log(abs(base))) < _MAX_EXPONENT and abs(n) < _HUGE:
            length, angle = abs(base) ** n, math.atan2(base.imag, base.real) * n
            return _new(length * math.cos(angle), length * math.sin(angle))
    return in_python(operator.pow, base, exponent)


def _integer_power(base: Any, exponent: int) -> Any:
    result = _new(1.0, 0.0)
    while exponent:
        if exponent & 1:
            result = _product(result, base)
        base, exponent = _product(base, base), exponent >> 1
    return result


@stands_for(complex)
class Complex:
    real: Any = property(intrinsic(lambda code, z: read_field(code, z, 0)))
    imag: Any = property(intrinsic(lambda code, z: read_field(code, z, 1)))

    __add__, __radd__ = _methods(operator.add, _sum)
    __sub__, __rsub__ = _methods(operator.sub, _difference)
    __mul__, __rmul__ = _methods(operator.mul, _product)
    __truediv__, __rtruediv__ = _methods(operator.truediv, _quotient)
    __pow__, __rpow__ = _methods(operator.pow, _power)
    __lt__ = __le__ = __gt__ = __ge__ = intrinsic(lambda code, a, b: code.static(NotImplemented))

    @inline
    def __eq__(self, other: Any) -> Any:
        if type(other) is complex:
            return self.real == other.real and self.imag == other.imag
        if isinstance(other, float):
            return self.real == float(other) and self.imag == 0
        return self.imag == 0 and self.real == other if isinstance(other, int) else NotImplemented

    @inline
    def __ne__(self, other: Any) -> Any:
        return not self.__eq__(other) if _is_number(other) else NotImplemented

    @unchecked
    def __hash__(self) -> int:
        result = hash(self.real) + 1_000_003 * hash(self.imag)
        return -2 if result == -1 else result

    @inline
    def __bool__(self) -> Any:
        return self.real != 0 or self.imag != 0

    @inline
    def __pos__(self) -> Any:
        return self

    @inline
    def __neg__(self) -> Any:
        return _new(-self.real, -self.imag)

    def __abs__(self) -> Any:
        if math.isinf(self.real) or math.isinf(self.imag):
            return math.inf
        if is_nan(self):
            hand_back("it takes the magnitude of a NaN")  # Python's result depends on `errno`.
        if math.isinf(length := _hypot(self.real, self.imag)):
            raise OverflowError
        return length

    @inline
    def conjugate(self) -> Any:
        return _new(self.real, -self.imag)


@form_of(complex)
@inline
def make_complex(real: Any = 0.0, imag: Any = MISSING) -> Any:
    if imag is MISSING:
        return in_python(complex, real) if isinstance(real, str) else _as_complex(real)
    if type(real) is complex or type(imag) is complex:
        return in_python(complex, real, imag)
    return _new(real, imag)


@form_of(cmath.isnan)
@inline
def is_nan(z: Any, /) -> bool:
    return math.isnan(_as_complex(z).real) or math.isnan(_as_complex(z).imag)


@form_of(cmath.isinf)
@inline
def is_infinite(z: Any, /) -> bool:
    return math.isinf(_as_complex(z).real) or math.isinf(_as_complex(z).imag)


@form_of(cmath.isfinite)
@inline
def is_finite(z: Any, /) -> bool:
    return math.isfinite(_as_complex(z).real) and math.isfinite(_as_complex(z).imag)


@form_of(cmath.phase)
def phase(number: Any, /) -> Any:
    z = _as_complex(number)
    return math.atan2(z.imag, z.real) if _is_moderate(z) else in_python(cmath.phase, z)


@form_of(cmath.polar)
@inline
def polar(number: Any, /) -> Any:
    z = _as_complex(number)
    return (abs(z), phase(z)) if _is_moderate(z) else in_python(cmath.polar, z)


@form_of(cmath.rect)
def rect(r: Any, phi: Any, /) -> Any:
    length, angle = to_float(r), to_float(phi)
    if not (math.isfinite(length) and math.isfinite(angle)):
        return in_python(cmath.rect, length, angle)
    return _new(length * math.cos(angle), length * math.sin(angle))


@form_of(cmath.exp)
def exp(number: Any, /) -> Any:
    z = _as_complex(number)
    if not (is_finite(z) and z.real < _MAX_EXPONENT):
        return in_python(cmath.exp, z)
    return rect(math.exp(z.real), z.imag)


@form_of(cmath.sqrt)
def sqrt(number: Any, /) -> Any:
    z = _as_complex(number)
    if not z:
        return _new(0.0, z.imag)
    if not _is_moderate(z):
        return in_python(cmath.sqrt, z)
    x, y = abs(z.real) / 8, abs(z.imag)
    larger = 2 * math.sqrt(x + _hypot(x, y / 8))
    smaller = y / (2 * larger)
    if z.real >= 0:
        return _new(larger, math.copysign(smaller, z.imag))
    return _new(smaller, math.copysign(larger, z.imag))


@form_of(cmath.log)
def log(number: Any, /) -> Any:
    z = _as_complex(number)
    if not (z and _is_moderate(z) and NUMPY_IS_UNFUSED):
        return in_python(cmath.log, z)
    if not 0.71 <= (length := abs(z)) <= 1.73:
        return _new(math.log(length), phase(z))
    larger, smaller = max(abs(z.real), abs(z.imag)), min(abs(z.real), abs(z.imag))
    return _new(math.log1p((larger - 1) * (larger + 1) + smaller * smaller) / 2, phase(z))
