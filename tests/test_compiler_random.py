"""Native random numbers against the real generators, including where each stream is left."""

import copy
import dataclasses
import enum
import random
import re
import sys

import numpy as np
import pytest

pytest.importorskip("llvmlite")

from stgp.compiler.context import WRITES_GLOBAL
from stgp.compiler.errors import UnsupportedError
from stgp.compiler.function import HandedBackError, NativeFunction
from tests.compiler_cases import native_calls


def exact(value):
    """A value as plain data that is equal only for the same classes, bits and generator states."""
    if isinstance(value, np.random.Generator):
        return exact(value.bit_generator.state), repr(value.bit_generator.seed_seq)
    if isinstance(value, np.random.RandomState):
        return exact(value.get_state())
    if isinstance(value, random.Random):
        return value.getstate()
    if isinstance(value, np.ndarray):
        return value.dtype, value.shape, value.tobytes()
    if isinstance(value, dict):
        return exact(list(value.items()))
    if isinstance(value, list | tuple):
        return type(value), [exact(item) for item in value]
    return type(value), repr(value)


def check(function, *cases):
    try:
        for native, args in native_calls(function, cases):
            assert exact(native(*args)) == exact(function(*copy.deepcopy(args)))
    except UnsupportedError as error:
        if sys.platform == "win32" and "legacy integers have 32 bits" in str(error):
            pytest.skip("On Windows, NumPy's legacy integers are refused.")
        raise


def generators(make=np.random.default_rng):
    return [(make(seed),) for seed in range(20)]


@pytest.fixture(autouse=True)
def _restore_global_generators():
    standard, legacy = random.getstate(), np.random.get_state()
    yield
    random.setstate(standard)
    np.random.set_state(legacy)


class Side(enum.Enum):
    LEFT = 1
    RIGHT = 2


@dataclasses.dataclass
class World:
    rng: object


def continuous(rng):
    return (
        (rng.random(), rng.uniform(), rng.uniform(1, 99), rng.normal(), rng.normal(2, scale=0.5)),
        (rng.standard_normal(), rng.exponential(30), rng.standard_exponential(), rng.lognormal()),
        (rng.gamma(0.5, 2), rng.standard_gamma(3), rng.beta(2, 3), rng.weibull(1.5), rng.power(2)),
        (rng.triangular(0, 1, 4), rng.pareto(3), rng.laplace(1, 2), rng.gumbel(), rng.logistic()),
        (rng.chisquare(3), rng.f(2, 5), rng.rayleigh(), rng.standard_cauchy(), rng.standard_t(4)),
        (rng.vonmises(1, 2), rng.wald(1, 2), rng.noncentral_chisquare(2, 1)),
        (rng.noncentral_f(2, 3, 1), rng.normal(np.float32(0.1), np.int64(2)), rng),
    )


def discrete(rng):
    return (
        (
            rng.integers(7),
            rng.integers(2, 7),
            rng.integers(3, 4),
            rng.integers(1, 6, endpoint=True),
        ),
        (rng.integers(2**32), rng.integers(-(2**63), 2**63 - 1), rng.integers(9, dtype=int)),
        (rng.poisson(), rng.poisson(50), rng.binomial(10, 0.3), rng.binomial(1000, 0.6)),
        (rng.geometric(0.1), rng.zipf(2), rng.logseries(0.5), rng.negative_binomial(3, 0.4)),
        (rng.hypergeometric(20, 30, 15), rng),
    )


def single_choices(rng):
    items = list(range(9))
    rng.shuffle(items)
    return (
        (rng.choice(5), rng.choice([1, 2, 4]), rng.choice((0.5, 1.5)), rng.choice(range(3, 9))),
        (rng.choice([True, False]), rng.choice(list(Side)), rng.choice([World(1), World(2)])),
        (rng.choice(3, p=[0.2, 0.5, 0.3]), rng.choice(9, replace=False), items, rng),
    )


def array_draws(rng):
    return (
        (rng.random(3), rng.normal(0, 2, (2, 3)), rng.integers(5, size=5), rng.poisson(3, size=0)),
        (rng.uniform([0, 1], [2, 5]), rng.normal(np.arange(3), 0.1, size=(2, 3))),
        (rng.integers(0, [3, 2**40, 7]), rng.binomial([4, 90], 0.5), rng),
    )


def array_choices(rng):
    table = np.array([[0, 1], [2, 3], [4, 5], [6, 7]])
    rng.shuffle(table)
    return (
        (rng.permutation(6), rng.permutation([1.5, 2, 3]), rng.permutation(table), table),
        (rng.choice([1, 2.5]), rng.choice(table), rng.choice([5, 6, 7], 4), rng.choice(9, (2, 2))),
        (rng.choice(3, 5, p=(0.5, 0, 0.5)), rng.choice(4, 3, False, [0.7, 0.1, 0.1, 0.1]), rng),
    )


@pytest.mark.parametrize(
    "function", [continuous, discrete, single_choices, array_draws, array_choices]
)
def test_generator(function):
    check(function, *generators())


def test_choice_without_replacement():
    def distinct(rng, count, wanted, shuffle):
        return rng.choice(count, wanted, replace=False, shuffle=shuffle), rng

    sizes = [(6, 2), (5, 5), (5, 0), (90, 60), (10_001, 200), (10_001, 201), (10_001, 10_001)]
    check(
        distinct, *((np.random.default_rng(1), *size, s) for size in sizes for s in (True, False))
    )


def test_generator_over_a_twister():
    def draws(rng):
        return [rng.normal() for _ in range(400)], rng.integers(9), rng

    check(draws, *generators(lambda seed: np.random.Generator(np.random.MT19937(seed))))


def test_default_rng():
    def seeded(seed):
        return np.random.default_rng(seed)

    check(seeded, *((seed,) for seed in (0, 1, 2**32 - 1, 2**32, 2**63 - 1, np.int64(5))))
    check(seeded, ([1],), ([1, 2**40, 3, 4, 5, 6],), ([],), ((7, 8),))


def test_copies():
    def copies(world):
        deep, shallow = copy.deepcopy([world, world.rng]), copy.copy(world.rng)
        draws = [rng.random() for rng in (deep[0].rng, deep[1], shallow, world.rng)]
        return draws, deep[1], world.rng

    for make in np.random.default_rng, random.Random, np.random.RandomState:
        check(copies, (World(make(3)),))


def test_arguments_that_numpy_rejects_are_handed_back():
    def draw(rng, which, x):
        if which == 0:
            return rng.exponential(x)
        if which == 1:
            return rng.uniform(0, x)
        return rng.integers(int(x)) if which == 2 else rng.choice(2, p=[0.5, x])

    rng = np.random.default_rng(0)
    native = NativeFunction(draw, rng, 0, 1.0)
    for which, x in (0, -1.0), (0, -0.0), (1, -1.0), (1, np.inf), (2, 0.0), (3, 0.6), (3, np.nan):
        with pytest.raises((ValueError, OverflowError)):
            draw(rng, which, x)
        with pytest.raises(HandedBackError, match="NumPy may reject"):
            native(rng, which, x)


def standard_integers(rng):
    items = list("abcdefg")
    rng.shuffle(items)
    return (
        (rng.randint(1, 6), rng.randrange(2**40), rng.randrange(3, 9), rng.randrange(20, 0, -3)),
        [rng.getrandbits(k) for k in (0, 1, 32, 33, 63)],
        (rng.choice(items), rng.choice((1, 2.5)), rng.sample(items, 3), rng.sample(range(999), 9)),
        (rng.choices(items, k=2), rng.choices([1, 2], [0.2, 3], k=3), items, rng),
    )


def standard_floats(rng):
    return (
        ([rng.random() for _ in range(700)], rng.uniform(1, 9), rng.triangular(0, 4, 1)),
        (rng.gauss(), rng.gauss(1, 2), rng.gauss(0, 1), rng.normalvariate(1, 2)),
        (rng.expovariate(0.5), rng.lognormvariate(0, 1), rng.betavariate(2, 0.5)),
        (rng.gammavariate(1, 2), rng.paretovariate(3), rng.weibullvariate(1, 2)),
        (rng.vonmisesvariate(1, 2), rng),
    )


@pytest.mark.parametrize("function", [standard_integers, standard_floats])
def test_standard_generator(function):
    check(function, *generators(random.Random))


def test_standard_seeds():
    def seeded(seed):
        return random.Random(seed)

    check(seeded, *((seed,) for seed in (0, 42, -42, 2**32, 2**63 - 1)))
    check(seeded, (-1.5,), ("",), ("text" * 700,))


def test_standard_errors_are_raised():
    def draw(rng, n):
        return rng.randrange(n), rng.sample([1, 2], n)

    native = NativeFunction(draw, random.Random(0), 1)
    for n in 0, 3:
        with pytest.raises(ValueError, match=r"^$"):
            native(random.Random(0), n)


def legacy_scalars(rng):
    items = list(range(9))
    rng.shuffle(items)
    return (
        (rng.rand(), rng.random_sample(), rng.uniform(1, 3), rng.randn(), rng.normal(1, 2)),
        (rng.lognormal(), rng.exponential(3), rng.poisson(20), rng.triangular(0, 1, 3)),
        (rng.gumbel(), rng.laplace(), rng.logistic(), rng.randint(9), rng.randint(-5, 2**40)),
        (rng.choice(5), rng.choice([1, 2, 4], p=[0.2, 0.5, 0.3]), items, rng),
    )


def legacy_arrays(rng):
    return (
        (rng.rand(2, 3), rng.randn(3), rng.randint(1, 7, 4), rng.permutation(5)),
        (rng.choice(9, 3, replace=False), rng.choice([1.5, 2.5], 3), rng),
    )


@pytest.mark.parametrize("function", [legacy_scalars, legacy_arrays])
def test_legacy_generator(function):
    check(function, *generators(np.random.RandomState))


def test_legacy_seeds():
    check(lambda seed: np.random.RandomState(seed), (0,), (2**32 - 1,), ([1, 2, 3],))


def test_module_functions():
    def draws(seed):
        random.seed(seed)
        np.random.seed(seed)
        first = random.random(), random.randint(1, 6), random.gauss(0, 1), np.random.randn()
        random.seed(seed + 1)
        return first, random.gauss(0, 1), np.random.uniform(1, 2), np.random.randint(9)

    check(draws, (0,), (42,), (0,))


def test_a_seed_lasts_for_one_call():
    def draw(seeds):
        if seeds:
            random.seed(1)
        return random.random()

    native = NativeFunction(draw, True)
    assert native(True) == random.Random(1).random()
    with pytest.raises(HandedBackError, match=WRITES_GLOBAL):
        native(False)


GENERATOR, STANDARD = np.random.default_rng(0), random.Random(0)


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (lambda: np.random.default_rng().random(), "a seed from the operating system"),
        (lambda: random.Random().random(), "a seed from the operating system"),
        (lambda: random.random(), "`random`, which it never seeds"),
        (lambda: np.random.rand(), "`numpy.random`, which it never seeds"),
        (lambda: GENERATOR.normal(), "changes a global `Generator`"),
        (lambda: STANDARD.gauss(0, 1), "changes a global"),
        (lambda: np.random.default_rng(0).spawn(2), "`Generator.spawn` has no native form"),
        (lambda: np.random.default_rng(0).choice(["a", 1]), "into strings"),
        (lambda: np.random.default_rng(0).random(dtype=np.float32), "`random` has no native form"),
        (lambda: np.random.beta(1, 2), "`numpy.random.beta` has no native form"),
    ],
)
def test_refusals(function, reason):
    with pytest.raises(UnsupportedError, match=re.escape(reason)):
        NativeFunction(function)
