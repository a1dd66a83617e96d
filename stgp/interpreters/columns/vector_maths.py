"""exp, log, sin, cos and tanh with no branches and no calls, so that LLVM vectorises them.

Each reduces its argument and sums a Taylor series, to within a few units in the last place. Outside
the range in which that holds it returns NaN, and the program is left to a scalar interpreter. Every
operation is one that IEEE 754 defines exactly, so every processor gives the same result.
"""

from __future__ import annotations

import functools
import math
import struct
from collections.abc import Hashable, Sequence
from fractions import Fraction

import attrs

from stgp.compiler.code import Code
from stgp.compiler.forms import intrinsic
from stgp.compiler.kinds import Identity
from stgp.compiler.numbers import as_double, is_nan
from stgp.compiler.runtime.maths import natural_log
from stgp.compiler.values import Value

_PI = Fraction("3.14159265358979323846264338327950288419716939937510582")
_LN2 = Fraction("0.69314718055994530941723212145817656807550013436025525")

_FRACTION_BITS, _EXPONENT_BIAS = 52, 1023
_EXP_TERMS, _LOG_TERMS, _SIN_TERMS = 14, 11, 11
_MAX_EXP_ARGUMENT, _MAX_ANGLE = 708.0, 1e7


@attrs.frozen
class _MathsWriter:
    """Writes LLVM instructions. A `str` is an operand, and any other number is a literal."""

    code: Code

    def number(self, value: float | Fraction) -> str:
        return f"0x{struct.unpack('Q', struct.pack('d', float(value)))[0]:016X}"

    def do(self, operation: str, a: str, b: str | float | Fraction) -> str:
        return self.code.let(
            f"{operation} double {a}, {b if isinstance(b, str) else self.number(b)}"
        )

    def on_bits(self, operation: str, a: str, b: str | int) -> str:
        return self.code.op(operation, a, b)

    def intrinsic(self, name: str, *args: str | float | Fraction) -> str:
        operands = (arg if isinstance(arg, str) else self.number(arg) for arg in args)
        return self.code.math(name, *operands)

    def as_bits(self, x: str) -> str:
        return self.code.let(f"bitcast double {x} to i64")

    def as_float(self, bits: str) -> str:
        return self.code.let(f"bitcast i64 {bits} to double")

    def choose(self, condition: str, yes: str, no: str | float) -> str:
        other = no if isinstance(no, str) else self.number(no)
        return self.code.let(f"select i1 {condition}, double {yes}, double {other}")

    def polynomial(self, x: str, coefficients: Sequence[Fraction]) -> str:
        """Horner's rule on the even and the odd terms separately, which halves the latency."""
        square, halves = self.do("fmul", x, x), []
        for part in coefficients[::2], coefficients[1::2]:
            total = self.number(part[-1])
            for coefficient in part[-2::-1]:
                total = self.intrinsic("fma", total, square, coefficient)
            halves.append(total)
        return self.intrinsic("fma", halves[1], x, halves[0])

    def round_to_integer(self, x: str) -> tuple[str, str]:
        """The nearest integer, as a float and in the low bits of a word.

        Adding 1.5 * 2**52 pushes the fraction out of a double, which rounds it.
        """
        shifted = self.do("fadd", x, magic := 3 << _FRACTION_BITS - 1)
        return self.do("fsub", shifted, magic), self.as_bits(shifted)

    def reduce(self, x: str, count: str, period: Fraction) -> str:
        """`x - count * period`, with the period split into parts whose products are exact."""
        for _ in range(3):
            scale = Fraction(2) ** (_FRACTION_BITS // 2 - math.frexp(period)[1])
            part = round(period * scale) / scale
            x, period = self.intrinsic("fma", count, -part, x), period - part
        return self.intrinsic("fma", count, -period, x)

    def exp(self, x: str) -> str:
        count, bits = self.round_to_integer(self.do("fmul", x, 1 / _LN2))
        terms = [Fraction(1, math.factorial(n)) for n in range(_EXP_TERMS)]
        power = self.as_float(
            self.on_bits("shl", self.on_bits("add", bits, _EXPONENT_BIAS), _FRACTION_BITS)
        )
        result = self.do("fmul", self.polynomial(self.reduce(x, count, _LN2), terms), power)
        result = self.choose(self.do("fcmp ugt", x, -2 * _MAX_EXP_ARGUMENT), result, 0.0)
        # Far below the range, the result is exactly 0.
        is_far = self.do("fcmp olt", x, -2 * _MAX_EXP_ARGUMENT)
        is_near = self.do("fcmp ole", self.intrinsic("fabs", x), _MAX_EXP_ARGUMENT)
        return self.choose(self.code.let(f"or i1 {is_far}, {is_near}"), result, math.nan)

    def log(self, x: str) -> str:
        # x = m * 2**e, where sqrt(0.5) <= m < sqrt(2). log(m) = 2 * atanh((m - 1) / (m + 1)).
        low, one = self.as_bits(self.number(math.sqrt(0.5))), _EXPONENT_BIAS << _FRACTION_BITS
        moved = self.on_bits("add", self.on_bits("sub", self.as_bits(x), low), one)
        m = self.as_float(
            self.on_bits("add", self.on_bits("and", moved, (1 << _FRACTION_BITS) - 1), low)
        )
        large = self.as_bits(self.number(1 << _FRACTION_BITS))
        biased = self.as_float(
            self.on_bits("or", self.on_bits("lshr", moved, _FRACTION_BITS), large)
        )
        e = self.do("fsub", biased, (1 << _FRACTION_BITS) + _EXPONENT_BIAS)
        s = self.do("fdiv", self.do("fsub", m, 1), self.do("fadd", m, 1))
        terms = [Fraction(2, 2 * n + 1) for n in range(_LOG_TERMS)]
        result = self.intrinsic(
            "fma", e, _LN2, self.do("fmul", s, self.polynomial(self.do("fmul", s, s), terms))
        )
        result = self.choose(self.do("fcmp oge", x, 2.0 ** (1 - _EXPONENT_BIAS)), result, math.nan)
        return self.choose(self.do("fcmp olt", x, math.inf), result, math.nan)

    def _shifted_sin(self, x: str, phase: float) -> str:
        """sin(x + phase * pi)."""
        count, bits = self.round_to_integer(self.intrinsic("fma", x, 1 / _PI, phase))
        r = self.reduce(x, self.do("fsub", count, phase), _PI)
        terms = [Fraction((-1) ** n, math.factorial(2 * n + 1)) for n in range(_SIN_TERMS)]
        magnitude = self.as_bits(self.do("fmul", r, self.polynomial(self.do("fmul", r, r), terms)))
        result = self.as_float(self.on_bits("xor", magnitude, self.on_bits("shl", bits, 63)))
        return self.choose(
            self.do("fcmp ole", self.intrinsic("fabs", x), _MAX_ANGLE), result, math.nan
        )

    def sin(self, x: str) -> str:
        return self.choose(self.do("fcmp oeq", x, 0.0), x, self._shifted_sin(x, 0.0))

    def cos(self, x: str) -> str:
        return self._shifted_sin(x, 0.5)

    def tanh(self, x: str) -> str:
        """e / (e + 2), where e = exp(2|x|) - 1. Near 0, e has its own series, for accuracy."""
        twice = self.do("fmul", self.intrinsic("fabs", x), 2)
        twice = self.choose(self.do("fcmp ule", twice, 80), twice, 80.0)
        terms = [Fraction(1, math.factorial(n + 1)) for n in range(_EXP_TERMS + 2)]
        near = self.do("fmul", twice, self.polynomial(twice, terms))
        e = self.choose(self.do("fcmp olt", twice, 0.7), near, self.do("fsub", self.exp(twice), 1))
        return self.intrinsic("copysign", self.do("fdiv", e, self.do("fadd", e, 2)), x)


@attrs.define
class VectorMaths:
    """The forms to compile in place of `math`'s functions. `is_used` says whether any was."""

    is_used: bool = False

    @property
    def replacements(self) -> dict[Hashable, object]:
        targets = {name: getattr(math, name) for name in ("exp", "sin", "cos", "tanh")}
        return {
            Identity(target): intrinsic(functools.partial(self._write, name))
            for name, target in (targets | {"log": natural_log}).items()
        }

    def _write(self, name: str, code: Code, x: Value, /) -> Value:
        self.is_used = True
        result = getattr(_MathsWriter(code), name)(as_double(code, x))
        code.hand_back_if(is_nan(code, result), "a vector function is out of its range")
        return code.from_double(result)
