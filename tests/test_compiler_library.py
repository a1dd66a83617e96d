"""Library calls that compile by a form, by a callback, or by doing nothing."""

import collections
import copy
import dataclasses
import functools
import itertools
import logging
import math
import re
import time
import typing
import uuid
from decimal import Decimal
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

from stgp.compiler.errors import UnsupportedError
from stgp.compiler.function import HandedBackError, NativeFunction

Point = collections.namedtuple("Point", "x y")
GRID = np.arange(12.0).reshape(3, 4)
LOG = logging.getLogger("tests.quiet")


class Row(typing.TypedDict):
    size: int


@dataclasses.dataclass
class Link:
    rate: float
    delay: int = 1
    queue: tuple = dataclasses.field(default_factory=tuple)


def scaled(a, b=2, *, c=3):
    return a + b * c


def counted(**options):
    return options.get("x", 0) + len(options)


@functools.cache
def ways(n):
    return 1 if n < 2 else ways(n - 1) + ways(n - 2)


def knapsack(n):
    @functools.lru_cache(maxsize=None)  # noqa: UP033
    def best(item, room):
        if item == 0:
            return 0
        return max(best(item - 1, room), best(item - 1, room - item) + item if room >= item else 0)

    return best(20 * n, 500)


def draws(n):
    rng = np.random.default_rng(n)
    shares, letter = rng.dirichlet([1, 2]), rng.choice(["a", "b"])
    return shares.tolist(), rng.random(), {"a": 1, "b": 2}[letter], f"{letter}"


def through_a_view(n):
    grid = GRID * n
    np.moveaxis(grid, 0, 1)[0, 1] = -1
    return grid.tolist()


def by_name(n):
    link = Link(0.5)
    for name in "rate", "delay":
        setattr(link, name, getattr(link, name) + n)
    return link


def double_starred(n):
    factors, fields = {"a": n, "c": 2}, {"rate": 1.5, "delay": n}
    return scaled(**factors), Link(**fields), counted(x=n, y=1)


def timed(n):
    start = time.perf_counter()
    total = sum(range(n))
    elapsed = (time.perf_counter() - start) * 1000
    LOG.debug(f"{total} in {elapsed / 2:.3f} ms")
    LOG.debug("%f" % elapsed, elapsed)  # noqa: UP031
    return total


def not_a_number(n):
    try:
        return float("x" * n)
    except ValueError:
        return math.gamma(n)


FUNCTIONS = [
    *(knapsack, draws, through_a_view, by_name, not_a_number),
    lambda n: ways(25 * n),
    lambda n: math.dist((5, 2), {3: 0, 4 + n: 1}),
    double_starred,
    timed,
    lambda n: [math.comb(a, b) for a in (0, 9, 33 * n // 2 + 17) for b in (0, n, 10, 33)],
    lambda n: (math.factorial(n), math.factorial(20), math.lcm(-4, n), math.lcm(0, 0 * n)),
    lambda n: [pow(-n, e, m) for e in (0, 5, 2**62) for m in (1, -7, 3037000499, 2**61)],
    lambda n: [(bin(x), oct(x), hex(x)) for x in (0, -n, 255, 2**63 - 1, True)],
    lambda n: [math.remainder(x / 2, -n) for x in range(-9, 9)],
    lambda n: ("abcé" * n).translate({97: None, 98: "xy", 233: 0x1F600}),
    lambda n: (Point(1, n)._asdict(), Point._make([1, n]), Row(size=n)),
    lambda n: (LOG.debug("%d", n), id(items := [n]) == id(items) != id([n])),
    lambda n: [np.interp(x / 3 - 1, [0, 1, 2.5], [3, n, 0.1]) for x in range(14)],
    lambda n: (np.diff(GRID**n, axis=0).tolist(), np.maximum.accumulate(-GRID * n).tolist()),
    lambda n: (set.intersection(*[{1, 8}, {n, 1}]), {1, n}.intersection({1}, [1, 2])),
]


@pytest.mark.parametrize("function", FUNCTIONS)
def test_it_gives_pythons_answer(function):
    native = NativeFunction(function, 1)
    for n in 2, 3:
        assert repr(native(n)) == repr(function(n))


def test_a_method_of_a_class_in_c_does_not_make_the_code_stale():
    native = NativeFunction(lambda n: list(itertools.chain.from_iterable([[n]])), 1)
    assert not native.executable.is_stale


def test_the_slowest_callbacks_are_named():
    native = NativeFunction(lambda n: (math.gamma(n), n > 9 and math.lgamma(n)), 1)
    native(2)
    assert native.executable.slowest_callbacks() == ["math.gamma"]
    with pytest.raises(HandedBackError, match=r"`math\.gamma` raises an exception"):
        native(1000)


@dataclasses.dataclass
class Parcel:
    weight: int
    label: object


def test_a_value_with_no_native_form_can_be_carried_in_a_field():
    def heavier(parcels):
        return [dataclasses.replace(one, weight=one.weight + 1) for one in parcels]

    labels = Decimal(1), Fraction(1, 3), re.compile("a"), b"b", Path("c"), uuid.UUID(int=4)
    parcels = [Parcel(*pair) for pair in enumerate(labels)]
    assert NativeFunction(heavier, parcels)(parcels) == heavier(parcels)
    assert NativeFunction(lambda some: copy.deepcopy(some), parcels[:4])(parcels[:4]) == parcels[:4]


def test_a_dict_that_does_not_fit_the_parameters_is_handed_back():
    native = NativeFunction(lambda options: scaled(**options), {"a": 1})
    for options in {"b": 1}, {"a": 1, "d": 2}:
        with pytest.raises(HandedBackError):
            native(options)


def test_what_could_tell_numpys_strings_from_pythons_is_refused():
    with pytest.raises(UnsupportedError, match="one of NumPy's"):
        NativeFunction(lambda text: repr(text), np.str_("a"))


def test_a_logger_that_is_enabled_is_not_compiled():
    native = NativeFunction(lambda n: LOG.info(n), 1)
    LOG.setLevel(logging.INFO)
    try:
        assert native.executable.is_stale
        with pytest.raises(UnsupportedError, match="logs"):
            NativeFunction(lambda n: LOG.info(n), 1)
    finally:
        LOG.setLevel(logging.NOTSET)


def test_reversing_a_set_is_left_to_python_even_if_the_result_is_not_used():
    with pytest.raises(HandedBackError, match="not a sequence"):
        NativeFunction(lambda items: (reversed(items), 1)[1], {1})({1})


def timed_in_a_closure(n):
    last = total = 0.0

    def tick():
        nonlocal last
        last = time.time()

    for _ in range(n):
        total += last
        tick()
    return total


@pytest.mark.parametrize(
    "function",
    [
        timed_in_a_closure,
        lambda n: time.time() - n,
        lambda n: 1 if time.time() - 1 else n,
        lambda n: len(f"{time.time()}"),
        lambda n: (time.time(), n)[1] + [time.time()][0],
        lambda n: LOG.debug(1 / time.time()),
        lambda n: LOG.debug(f"{time.time():d}"),
    ],
)
def test_any_other_use_of_a_clock_is_refused(function):
    with pytest.raises(UnsupportedError, match="the time from `time"):
        NativeFunction(function, 1)
