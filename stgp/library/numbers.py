"""Whole numbers and floats. The `plain_` ones make a case invalid where others are protected."""

import math
from typing import TypeVar

from stgp.library.limits import limit
from stgp.trees.decorator import primitive
from stgp.trees.primitive import Group

N = TypeVar("N", int, float)


@primitive(units="u, u -> u")
def add(a: N, b: N) -> N:
    return a + b


@primitive(units="u, u -> u")
def sub(a: N, b: N) -> N:
    return a - b


@primitive(units="u, v -> u*v")
def mul(a: N, b: N) -> N:
    return a * b


@primitive(units="u -> u")
def neg(a: N) -> N:
    return -a


@primitive(units="u -> u^2")
def square(a: N) -> N:
    return a * a


@primitive(name="abs", units="u -> u")
def abs_(a: N) -> N:
    return abs(a)


@primitive(name="min", units="u, u -> u")
def min_(a: N, b: N) -> N:
    return min(a, b)


@primitive(name="max", units="u, u -> u")
def max_(a: N, b: N) -> N:
    return max(a, b)


@primitive(units="u, v -> u/v")
def div(a: float, b: float) -> float:
    """1 for a zero divisor."""
    return a / b if b != 0 else 1.0


@primitive
def log(a: float) -> float:
    """Of the magnitude, and 0 at 0."""
    return math.log(abs(a)) if a != 0 else 0.0


@primitive(units="u -> u^(1/2)")
def sqrt(a: float) -> float:
    """Of the magnitude."""
    return math.sqrt(abs(a))


@primitive
def exp(a: float) -> float:
    """Level above 100."""
    return math.exp(min(a, 100.0))


@primitive(raises=ZeroDivisionError, units="u, v -> u/v")
def plain_div(a: float, b: float) -> float:
    return a / b


@primitive(raises=ValueError)
def plain_log(a: float) -> float:
    return math.log(a)


@primitive(raises=ValueError, units="u -> u^(1/2)")
def plain_sqrt(a: float) -> float:
    return math.sqrt(a)


@primitive
def plain_exp(a: float) -> float:
    return math.exp(a)


@primitive(raises=ValueError)
def sin(a: float) -> float:
    return math.sin(a)


@primitive(raises=ValueError)
def cos(a: float) -> float:
    return math.cos(a)


@primitive
def tanh(a: float) -> float:
    return math.tanh(a)


@primitive
def increment(a: int) -> int:
    return a + 1


@primitive
def decrement(a: int) -> int:
    return a - 1


@primitive(raises=ZeroDivisionError)
def quotient(a: int, b: int) -> int:
    return a // b


@primitive(raises=ZeroDivisionError)
def remainder(a: int, b: int) -> int:
    return a % b


@primitive
def gcd(a: int, b: int) -> int:
    return math.gcd(a, b)


@primitive
def power(base: int, exponent: int) -> int:
    """A negative exponent counts as 0."""
    limit(exponent * 100)
    return int(base ** max(exponent, 0))


@primitive
def is_even(a: int) -> bool:
    return a % 2 == 0


@primitive
def is_odd(a: int) -> bool:
    return a % 2 == 1


@primitive
def to_float(a: int) -> float:
    return float(a)


@primitive(raises=ValueError)
def floor(a: float) -> int:
    return math.floor(a)


@primitive(name="round", raises=ValueError)
def round_(a: float) -> int:
    return round(a)


@primitive(raises=ValueError)
def ceil(a: float) -> int:
    return math.ceil(a)


@primitive
def round_to(a: float, decimals: int) -> float:
    return round(a, decimals)


@primitive(raises=ZeroDivisionError)
def ratio(a: int, b: int) -> float:
    return a / b


@primitive(raises=ValueError)
def float_power(base: float, exponent: int) -> float:
    return math.pow(base, exponent)


@primitive(raises=ValueError)
def isqrt(a: int) -> int:
    """The square root, rounded down."""
    return math.isqrt(a)


@primitive(raises=ZeroDivisionError)
def is_multiple(a: int, b: int) -> bool:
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
