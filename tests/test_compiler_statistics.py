"""Native `math.fsum` and `statistics` against Python's exact arithmetic."""

import functools
import math
import random
import statistics

import numpy as np
import pytest

pytest.importorskip("llvmlite")

from stgp.compiler.function import NativeFunction


def summary(data):
    return (
        (math.fsum(data), statistics.fmean(x for x in data), statistics.mean(data)),
        (statistics.median(data), statistics.median_low(data), statistics.median_high(data)),
        (statistics.stdev(data), statistics.pstdev(data)),
    )


ITEMS = {
    "uniform": lambda rng: rng.random(),
    "cancelling": lambda rng: rng.choice([1e16, -1e16, 1.0, 1e-16, 0.1, -0.1, -0.0]),
    "nearly constant": lambda rng: 1e9 + rng.randrange(3) * 2.0**-23,
    "any magnitude": lambda rng: rng.gauss(0, 1) * 10.0 ** rng.randint(-320, 300),
    "integers": lambda rng: rng.randint(-9, 9),
    "mixed": lambda rng: rng.choice([int, float, np.float64])(rng.uniform(-9, 9)),
}


@functools.cache
def native_summary(*classes):
    return NativeFunction(summary, [cls(1) for cls in classes])


@pytest.mark.parametrize("name", ITEMS)
def test_results_are_exact(name):
    rng = random.Random(name)
    cases = [[ITEMS[name](rng) for _ in range(rng.choice([2, 3, 4, 30]))] for _ in range(150)]
    native = native_summary(*sorted({type(item) for data in cases for item in data}, key=str))
    for data in cases:
        assert repr(native(data)) == repr(summary(data))


def test_too_few_items_raise():
    native = native_summary(float)
    for data in [], [1.0]:
        with pytest.raises(statistics.StatisticsError):
            native(data)
