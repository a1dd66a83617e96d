"""Primitives on integers and floats.

`div`, `log`, `sqrt` and `exp` are *protected*: they give a value for every argument. Their `plain_`
forms raise instead, which makes the case invalid.
"""

import math
from typing import TypeVar

from stgp.library.limits import limit
from stgp.trees.decorator import primitive
from stgp.trees.primitive import Group

N = TypeVar("N", int, float)


@primitive(units="u, u -> u")
def add(a: N, b: N) -> N:
    """The sum `a + b`."""
    return a + b


@primitive(units="u, u -> u")
def sub(a: N, b: N) -> N:
    """The difference `a - b`."""
    return a - b


@primitive(units="u, v -> u*v")
def mul(a: N, b: N) -> N:
    """The product `a * b`."""
    return a * b


@primitive(units="u -> u")
def neg(a: N) -> N:
    """The negation `-a`."""
    return -a


@primitive(units="u -> u^2")
def square(a: N) -> N:
    """The square `a * a`."""
    return a * a


@primitive(name="abs", units="u -> u")
def abs_(a: N) -> N:
    """The magnitude of a number."""
    return abs(a)


@primitive(name="min", units="u, u -> u")
def min_(a: N, b: N) -> N:
    """The lesser of two numbers."""
    return min(a, b)


@primitive(name="max", units="u, u -> u")
def max_(a: N, b: N) -> N:
    """The greater of two numbers."""
    return max(a, b)


@primitive(units="u, v -> u/v")
def div(a: float, b: float) -> float:
    """Protected division: `a / b`, or 1 for a zero divisor."""
    return a / b if b != 0 else 1.0


@primitive
def log(a: float) -> float:
    """The natural logarithm of the magnitude, or 0 at 0."""
    return math.log(abs(a)) if a != 0 else 0.0


@primitive(units="u -> u^(1/2)")
def sqrt(a: float) -> float:
    """The square root of the magnitude."""
    return math.sqrt(abs(a))


@primitive
def exp(a: float) -> float:
    """The exponential, which stays level for arguments above 100."""
    return math.exp(min(a, 100.0))


@primitive(raises=ZeroDivisionError, units="u, v -> u/v")
def plain_div(a: float, b: float) -> float:
    """The quotient `a / b`. A zero divisor makes the case invalid."""
    return a / b


@primitive(raises=ValueError)
def plain_log(a: float) -> float:
    """The natural logarithm. An argument of 0 or less makes the case invalid."""
    return math.log(a)


@primitive(raises=ValueError, units="u -> u^(1/2)")
def plain_sqrt(a: float) -> float:
    """The square root. A negative argument makes the case invalid."""
    return math.sqrt(a)


@primitive
def plain_exp(a: float) -> float:
    """The exponential. An overflow makes the case invalid."""
    return math.exp(a)


@primitive(raises=ValueError)
def sin(a: float) -> float:
    """The sine of an angle in radians."""
    return math.sin(a)


@primitive(raises=ValueError)
def cos(a: float) -> float:
    """The cosine of an angle in radians."""
    return math.cos(a)


@primitive
def tanh(a: float) -> float:
    """The hyperbolic tangent."""
    return math.tanh(a)


@primitive
def increment(a: int) -> int:
    """The next integer, `a + 1`."""
    return a + 1


@primitive
def decrement(a: int) -> int:
    """The previous integer, `a - 1`."""
    return a - 1


@primitive(raises=ZeroDivisionError)
def quotient(a: int, b: int) -> int:
    """The quotient `a // b`, which is rounded down."""
    return a // b


@primitive(raises=ZeroDivisionError)
def remainder(a: int, b: int) -> int:
    """The remainder `a % b`, which has the sign of `b`."""
    return a % b


@primitive
def gcd(a: int, b: int) -> int:
    """The greatest common divisor."""
    return math.gcd(a, b)


@primitive
def power(base: int, exponent: int) -> int:
    """An integer to a power. A negative exponent counts as 0."""
    limit(exponent * 100)  # This refuses an exponent above 100, before a huge integer is computed.
    return int(base ** max(exponent, 0))


@primitive
def is_even(a: int) -> bool:
    """Whether an integer is even."""
    return a % 2 == 0


@primitive
def is_odd(a: int) -> bool:
    """Whether an integer is odd."""
    return a % 2 == 1


@primitive
def to_float(a: int) -> float:
    """An integer as a float."""
    return float(a)


@primitive(raises=ValueError)
def floor(a: float) -> int:
    """The greatest integer that is at most `a`."""
    return math.floor(a)


@primitive(name="round", raises=ValueError)
def round_(a: float) -> int:
    """The nearest integer. A tie goes to the even one."""
    return round(a)


@primitive(raises=ValueError)
def ceil(a: float) -> int:
    """The least integer that is at least `a`."""
    return math.ceil(a)


@primitive
def round_to(a: float, decimals: int) -> float:
    """A float rounded to some decimal places."""
    return round(a, decimals)


@primitive(raises=ZeroDivisionError)
def ratio(a: int, b: int) -> float:
    """The quotient `a / b` of two integers, as a float."""
    return a / b


@primitive(raises=ValueError)
def float_power(base: float, exponent: int) -> float:
    """A float to an integer power."""
    return math.pow(base, exponent)


@primitive(raises=ValueError)
def isqrt(a: int) -> int:
    """The square root, rounded down."""
    return math.isqrt(a)


@primitive(raises=ZeroDivisionError)
def is_multiple(a: int, b: int) -> bool:
    """Whether `a` is a multiple of `b`."""
    return a % b == 0


ARITHMETIC: Group = (add, sub, mul, div)
PROTECTED: Group = (div, log, sqrt, exp)
PLAIN: Group = (plain_div, plain_log, plain_sqrt, plain_exp)
TRIGONOMETRY: Group = (sin, cos, tanh)
WHOLE: Group = (increment, decrement, quotient, remainder, gcd, power, is_even, is_odd)
NUMBERS: Group = (
    *(add, sub, mul, neg, square, abs_, min_, max_, to_float, floor, round_),
    *(*PROTECTED, *TRIGONOMETRY, *WHOLE),
)
MORE_NUMBERS: Group = (ceil, round_to, ratio, float_power, isqrt, is_multiple)
