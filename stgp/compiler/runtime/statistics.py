"""`math.fsum` and the common functions of `statistics`.

Python computes these exactly and rounds once. Here each is an *estimate* of about twice a float's
precision: a value, a small correction to it, and a bound on the remaining error. Python is called
if that bound leaves the rounding uncertain.
"""

from __future__ import annotations

import math
import statistics
from typing import Any

import numpy as np

from stgp.compiler.forms import form_of, inline
from stgp.compiler.runtime.borrowing import borrowed
from stgp.compiler.runtime.intrinsics import in_python
from stgp.compiler.runtime.maths import as_class, fused_multiply_add, to_float, two_sum

_TINY, _HUGE = 1e-250, 1e250
"""Between these, neither a sum nor its rounding error overflows or underflows."""
_MAX_EXACT_INTEGER = 2**53

for _function in statistics.median, statistics.median_low, statistics.median_high:
    form_of(_function)(borrowed(_function))


def _rounded(value: float, correction: float, error_bound: float) -> float:
    """Round an estimate to a float, or return NaN if its error could change the result."""
    margin = 2 * error_bound + abs(correction) * 2.0**-50 if error_bound else 0.0
    result = value + (correction - margin)
    return result if result == value + (correction + margin) else math.nan


def _sum(items: list[Any]) -> tuple[float, float, float]:
    """Return an estimate of a sum. Each of its parts may be NaN."""
    total = correction = error_bound = 0.0
    for item in items:
        x = to_float(item)
        total, rounding_error = two_sum(total, x if abs(x) < _HUGE else math.nan)
        correction, rounding_error = two_sum(correction, rounding_error)
        error_bound += abs(rounding_error)
    total, correction = two_sum(total, correction)
    return total, correction, error_bound


def _quotient(
    value: float, correction: float, error_bound: float, n: int
) -> tuple[float, float, float]:
    """Divide an estimate by a count. The error bound stays 0 if the result is exact."""
    quotient = value / n
    rest, rounding_error = two_sum(fused_multiply_add(-quotient, n, value), correction)
    small = rest / n
    return (
        quotient,
        small,
        (error_bound + abs(rounding_error) + abs(fused_multiply_add(-small, n, rest))) / n,
    )


def _exact_sum(items: list[Any]) -> Any:
    result = _rounded(*_sum(items))
    return result if result == result else in_python(math.fsum, items)


@form_of(math.fsum)
@inline
def fsum(items: Any, /) -> Any:
    return _exact_sum([to_float(item) for item in items])


@form_of(statistics.fmean)
@inline
def fmean(data: Any) -> Any:
    items = [to_float(item) for item in data]
    if not items:
        raise statistics.StatisticsError
    return _exact_sum(items) / len(items)


def _widest(items: list[Any]) -> Any:
    """Return an item of the class that `statistics` gives its result, or `None` if unsure."""
    widest = items[0]
    for item in items:
        if type(item) is int:
            if not -_MAX_EXACT_INTEGER <= item <= _MAX_EXACT_INTEGER:
                return None
        elif type(item) is not float and type(item) is not np.float64:
            return None
        elif type(widest) is not np.float64:
            widest = item
    return widest


def _mean(items: list[Any]) -> Any:
    if not items:
        raise statistics.StatisticsError
    widest = _widest(items)
    if type(widest) is int:
        exact_total = sum(int(item) for item in items)
        return exact_total / len(items) if exact_total % len(items) else exact_total // len(items)
    if isinstance(widest, float):
        total, correction, error_bound = _sum(items)
        if abs(total) > _TINY or total == error_bound == 0:
            result = _rounded(*_quotient(total, correction, error_bound, len(items)))
            if result == result:
                return result if type(widest) is float else as_class(np.float64, result)
    return in_python(statistics.mean, items)


@form_of(statistics.mean)
@inline
def mean(data: Any) -> Any:
    return _mean(list(data))


def _variance(items: list[Any], divisor: int) -> tuple[float, float, float]:
    """Return an estimate of the sum of squared deviations from the mean, over `divisor`."""
    count = len(items)
    centre = _sum(items)[0] / count
    squares = small_squares = drift = small_drift = 0.0
    is_constant = True
    for item in items:
        gap, small_gap = two_sum(to_float(item), -centre)
        drift, rounding_error = two_sum(drift, gap)
        small_drift += rounding_error + small_gap
        squares, rounding_error = two_sum(squares, gap * gap)
        small_squares += (
            rounding_error + fused_multiply_add(gap, gap, -(gap * gap)) + 2 * gap * small_gap
        )
        is_constant &= to_float(item) == to_float(items[0])
    if is_constant and centre == centre:
        return 0.0, 0.0, 0.0
    if not _TINY < squares < _HUGE:
        return math.nan, 0.0, 0.0
    # The centre is not quite the mean, which adds this much to the squares.
    excess = (drift + small_drift) * (drift + small_drift) / count
    error_bound = squares * (count + 8.0) * (count + 8.0) * 2.0**-100 + excess * 2.0**-48
    squares, small_squares = two_sum(squares, small_squares - excess)
    return _quotient(squares, small_squares, error_bound, divisor)


def _deviation(function: Any, items: list[Any], ddof: int) -> Any:
    if len(items) <= ddof:
        raise statistics.StatisticsError
    if isinstance(_widest(items), int | float):
        variance, correction, error_bound = _variance(items, len(items) - ddof)
        if variance == error_bound == 0:
            return 0.0
        if variance > _TINY and error_bound < variance * 2.0**-50:
            root = math.sqrt(variance)
            step = (fused_multiply_add(-root, root, variance) + correction) / (2 * root)
            result = _rounded(root, step, error_bound / root + root * 2.0**-98)
            if result == result:
                return result
    return in_python(function, items)


@form_of(statistics.stdev)
@inline
def stdev(data: Any) -> Any:
    return _deviation(statistics.stdev, list(data), 1)


@form_of(statistics.pstdev)
@inline
def pstdev(data: Any) -> Any:
    return _deviation(statistics.pstdev, list(data), 0)
