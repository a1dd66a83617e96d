"""Inverses of arithmetic and logic. Where the arguments commute, one inverse serves both."""

import math
from collections.abc import Iterable

from stgp.library import logic, numbers
from stgp.trees.inverses import UNBOUNDED


@numbers.add.inverse
def _addend(result: float, a: float) -> list[float]:
    return [result - a]


@numbers.sub.inverse
def _subtrahend(result: float, a: float) -> list[float]:
    return [a - result]


@numbers.sub.inverse
def _minuend(result: float, b: float) -> list[float]:
    return [result + b]


@numbers.mul.inverse
def _factor(result: float, a: float) -> list[object]:
    if a == 0:
        return [...] if result == 0 else []
    if isinstance(result, int):
        return [] if result % a else [result // a]
    return [result / a]


@numbers.div.inverse
@numbers.plain_div.inverse
def _divisor(result: float, a: float) -> list[object]:
    if a == 0:
        return [...] if result == 0 else []
    return [a / result]


@numbers.div.inverse
@numbers.plain_div.inverse
def _dividend(result: float, b: float) -> list[float]:
    return [result * b] if b else []


@numbers.ratio.inverse
def _numerator(result: float, b: int) -> list[int]:
    return _integer_near(result * b) if b else []


@numbers.to_float.inverse
def _integer_near(result: float) -> list[int]:
    return [round(result)] if math.isclose(result, round(result), abs_tol=1e-9) else []


@numbers.quotient.inverse
def _integer_dividends(result: int, b: int) -> Iterable[int]:
    return range(result * b, (result + 1) * b) if b > 0 else ()


@numbers.min_.inverse
def _other_of_min(result: float, a: float) -> Iterable[object]:
    if a == result:
        return range(result, result + UNBOUNDED) if isinstance(result, int) else [...]
    return [result] if a > result else []


@numbers.max_.inverse
def _other_of_max(result: float, a: float) -> Iterable[object]:
    if a == result:
        return range(result - UNBOUNDED, result + 1) if isinstance(result, int) else [...]
    return [result] if a < result else []


@numbers.abs_.inverse
def _either_sign(result: float) -> list[float]:
    return [result, -result] if result >= 0 else []


@numbers.square.inverse
def _roots(result: float) -> list[float]:
    if isinstance(result, int):
        return _either_sign(math.isqrt(result)) if math.isqrt(result) ** 2 == result else []
    return _either_sign(math.sqrt(result))


@numbers.sqrt.inverse
@numbers.plain_sqrt.inverse
def _squared(result: float) -> list[float]:
    return [result * result] if result >= 0 else []


@numbers.exp.inverse
@numbers.plain_exp.inverse
def _logarithm(result: float) -> list[float]:
    return [math.log(result)]


@numbers.log.inverse
@numbers.plain_log.inverse
def _exponential(result: float) -> list[float]:
    return [math.exp(result)]


@logic.less.inverse
def _right_of_less(result: bool, a: float) -> Iterable[object]:
    if not isinstance(a, int):
        return []
    return range(a + 1, a + UNBOUNDED) if result else range(a - UNBOUNDED, a + 1)


@logic.at_most.inverse
def _right_of_at_most(result: bool, a: float) -> Iterable[object]:
    return _right_of_less(result, a - 1)


@logic.equal.inverse
def _other_of_equal(result: bool, a: object) -> list[object]:
    if isinstance(a, bool):
        return [a == result]
    return [] if isinstance(a, list) else [a if result else ...]


@logic.not_.inverse
def _negated(result: bool) -> list[bool]:
    return [not result]


@logic.and_.inverse
def _conjunct(result: bool, a: bool) -> list[object]:
    return [result] if a else [] if result else [...]


@logic.or_.inverse
def _disjunct(result: bool, a: bool) -> list[object]:
    return [result] if not a else [...] if result else []


@logic.xor.inverse
def _other_of_xor(result: bool, a: bool) -> list[bool]:
    return [result != a]
