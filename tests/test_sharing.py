"""The cache of subtrees on arrays, held to the reference interpreter."""

import collections
import copy
import dataclasses
import enum
import functools
import random
import sys
import time
import types
import warnings
from collections.abc import Callable
from typing import NamedTuple

import attrs
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.typing import NDArray

import stgp
from stgp import Lazy, constant, library, primitive
from stgp import operators as op
from stgp.interpreters.reference import ReferenceVisitor
from stgp.interpreters.semantics import is_fault
from stgp.interpreters.sharing import evaluator
from stgp.interpreters.sharing.budget import CacheBudget
from stgp.interpreters.sharing.fingerprints import fingerprint
from stgp.interpreters.sharing.store import STORE
from tests.samples import set_of

Array = NDArray[np.float64]
THIS = sys.modules[__name__]
GAIN, WEIGHTS, CONFIG = 2.0, np.ones(4), types.SimpleNamespace(offsets=[1.0])
unprobed = functools.partial(primitive, probe=False)


@pytest.fixture(autouse=True)
def _cache_everything(monkeypatch):
    """No decision depends on a time."""
    monkeypatch.setattr(CacheBudget, "allows_caching", True)
    monkeypatch.setattr(CacheBudget, "should_time_next_program", lambda self: True)
    monkeypatch.setattr(evaluator, "_STORING_SECONDS", -1.0)
    STORE.clear()


@pytest.fixture
def applied(monkeypatch):
    """How often each primitive has run."""
    counts, apply = collections.Counter(), ReferenceVisitor.apply

    def counting(self, node, values):
        counts[node.name] += 1
        return apply(self, node, values)

    monkeypatch.setattr(ReferenceVisitor, "apply", counting)
    return counts


@dataclasses.dataclass
class Market(stgp.State):
    prices: Array

    @property
    def changes(self):
        return self.prices - self.prices[0]


def amplified(a):
    return a * GAIN


@unprobed
def plus(a: Array, b: Array) -> Array:
    return a + b


@unprobed
def louder(a: Array) -> Array:
    return amplified(a)


@unprobed
def weighted(a: Array) -> Array:
    return amplified(a) * WEIGHTS + CONFIG.offsets[0]


@unprobed(raises=FloatingPointError)
def over(a: Array, b: Array) -> Array:
    return a / b


@unprobed
def changes(market: Market) -> Array:
    return market.changes


@unprobed
def reverse(a: Array) -> Array:
    return a[::-1]


@unprobed
def weights() -> Array:
    return WEIGHTS


@unprobed
def negate_in_place(a: Array) -> Array:
    a *= -1
    return a + 0


@unprobed
def raise_gain(a: Array) -> Array:
    global GAIN
    GAIN = GAIN % 3 + 1
    return a


@unprobed
def jitter(a: Array, *, rng: np.random.Generator) -> Array:
    return a + rng.random()


@unprobed
def is_positive(a: Array) -> bool:
    return a.sum() > 0


@unprobed
def around_a_write(target: Array, work: Lazy[Array]) -> Array:
    first = work()
    target[0] += 1
    second = work() - first
    target[0] -= 1
    return second


@unprobed(raises=FloatingPointError)
def strictly(work: Lazy[Array]) -> Array:
    with np.errstate(all="raise"):
        return work()


@unprobed
def twice(function: Callable[[Array], Array], a: Array) -> Array:
    return function(function(a))


PURE = [plus, louder, weighted, over, changes, reverse, weights, is_positive, library.if_, strictly]
IMPURE = [negate_in_place, raise_gain, jitter, around_a_write, twice]


@functools.cache
def array_set(step_limit=None, has_functions=False):
    own = [stgp.signature("own", {"p": Array, "q": Array}, Array)] if has_functions else None
    params = {"market": Market, "x": Array, "y": Array}
    return set_of(PURE + IMPURE, params, Array, step_limit=step_limit, functions=own, prune=True)


def fresh_inputs():
    global GAIN, WEIGHTS
    GAIN, WEIGHTS, CONFIG.offsets = 2.0, np.ones(4), [1.0]
    x, y, prices = np.random.default_rng(0).integers(-2, 3, (3, 40, 4)).astype(float)
    return Market(prices), x, y


CHANGES = [
    lambda args, result: None,
    lambda args, result: result.fill(7),
    lambda args, result: np.put(args[1], 77, args[1].flat[77] + 1),
    lambda args, result: np.negative(args[2], out=args[2]),
    lambda args, result: setattr(args[0], "prices", args[0].prices[::-1].copy()),
    lambda args, result: np.put(WEIGHTS, 1, 3 - WEIGHTS[1]),
    lambda args, result: setattr(THIS, "GAIN", 5 - GAIN),
    lambda args, result: CONFIG.offsets.insert(0, -CONFIG.offsets[0]),
]
"""What a host may do between calls."""


def history(primitives, interpreter, calls):
    """All that can be seen of some calls, each followed by a change."""
    args, rng, seen = fresh_inputs(), np.random.default_rng(0), []
    for expr, change in calls:
        program = primitives.compile(expr, interpreter=interpreter, rng=rng)
        try:
            with np.errstate(all="ignore"):
                result = program(*args)
        except Exception as error:
            seen.append((str(expr), type(error), is_fault(error), program.steps))
            continue
        seen.append((str(expr), result.tobytes(), result.strides, program.steps))
        change(args, result)
        arrays = args[0].prices, *args[1:], WEIGHTS
        seen.append((GAIN, *[array.tobytes() for array in arrays]))
    return seen


@given(st.sampled_from([None, 9]), st.booleans(), st.integers(0, 2**32))
def test_related_programs_agree_with_the_reference(step_limit, has_functions, seed):
    primitives, rng = array_set(step_limit, has_functions), np.random.default_rng(seed)
    space = op.Space.of(primitives, max_size=25)
    exprs = [op.RampedHalfAndHalf(1, 4)(space, rng) for _ in range(6)]
    for first, second in rng.integers(6, size=(6, 2)):
        exprs += op.SubtreeCrossover()(exprs[first], exprs[second], space, rng)
    picks = zip(rng.integers(len(exprs), size=60), rng.integers(-8, 8, size=60), strict=True)
    calls = [(exprs[index], CHANGES[max(change, 0)]) for index, change in picks]
    wanted = history(primitives, "reference", calls)
    for capacity in STORE.capacity, 12_000:
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(STORE, "capacity", capacity)
            STORE.clear()
            assert history(primitives, "python", calls) == wanted
            assert STORE.size <= capacity


@pytest.mark.parametrize(
    "texts",
    [
        ["plus(negate_in_place(x), negate_in_place(x))", "negate_in_place(x)"],
        ["plus(louder(x), plus(raise_gain(y), louder(x)))"],
        ["plus(weighted(x), plus(negate_in_place(weights), weighted(x)))"],
        ["around_a_write(x, plus(x, x))", "plus(x, x)"],
        ["over(x, y)", "strictly(over(x, y))"],
        ["negate_in_place(plus(x, y))", "plus(x, y)", "reverse(x)", "weights"],
    ],
)
@pytest.mark.parametrize("change", range(len(CHANGES)))
def test_writes_during_and_between_calls_are_seen(texts, change):
    calls = [(text, each) for each in (CHANGES[0], CHANGES[change]) * 2 for text in texts]
    assert history(array_set(), "python", calls) == history(array_set(), "reference", calls)


def test_a_shared_subtree_is_computed_once(applied):
    args = fresh_inputs()
    for text in "weighted(changes)", "plus(weighted(changes), x)", "plus(y, weighted(changes))":
        array_set().compile(text)(*copy.deepcopy(args))
    assert applied == {"changes": 1, "weighted": 1, "plus": 2}


def test_a_filter_that_makes_a_warning_an_error_is_seen():
    program, args = array_set().compile("over(x, y)"), fresh_inputs()
    with warnings.catch_warnings(action="ignore"):
        program(*args)
    with warnings.catch_warnings(action="error"), pytest.raises(RuntimeWarning):
        program(*args)


@unprobed
def close(table: pd.DataFrame) -> pd.Series:
    return table.close * table["volume"]


@unprobed
def smooth(series: pd.Series, window: int) -> pd.Series:
    return series.rolling(window, min_periods=1).mean()


@pytest.mark.parametrize(
    "index",
    [
        pd.RangeIndex(30),
        pd.date_range("2020", periods=30, tz="UTC"),
        pd.MultiIndex.from_product([range(10), list("abc")]),
    ],
)
def test_pandas_objects_are_cached_with_their_labels(applied, index):
    primitives = set_of([close, smooth, constant(3)], {"table": pd.DataFrame}, pd.Series)
    table = pd.DataFrame({"close": np.linspace(1, 2, 30), "volume": 5, "ticker": "A"}, index)
    program = primitives.compile("smooth(close(table), 3)")

    def check(runs):
        for _ in range(2):
            result = program(table)
            wanted = smooth.function(close.function(table), 3)
            pd.testing.assert_series_equal(result, wanted, check_exact=True)
            result.iloc[0], result.name = -1, "spoiled"
        assert applied["smooth"] == runs

    check(1)
    table.iloc[17, 1] = 6
    check(2)
    table.index = index[::-1]
    check(3)


class Mode(enum.Enum):
    FAST = 1


class Pair(NamedTuple):
    low: Array
    high: float


@attrs.frozen
class Kernel:
    values: Array

    def __call__(self, a):
        return np.convolve(a, self.values)


class Clock:
    @property
    def size(self):
        return time.time()


GENERATOR = np.random.default_rng(0)


@pytest.mark.parametrize(
    "value",
    [
        lambda a: np.fft.rfft(a).real + np.add.reduce(a) * np.pi,
        lambda a, mode=Mode.FAST: a if mode == Mode.FAST else None,
        functools.partial(amplified, np.ones(3)),
        Pair(np.ones(3), float("nan")),
        Kernel(np.ones(3)),
        {"a": [slice(1, None), np.float32(1)]},
    ],
)
def test_pure_functions_and_plain_values_keep_their_fingerprints(value):
    assert fingerprint(value).token is fingerprint(value).token


@pytest.mark.parametrize(
    "value",
    [
        lambda a: a + np.random.rand(),
        lambda a: a + GENERATOR.random(),
        lambda a: a + random.random(),
        lambda a: a * time.time(),
        lambda a: a.sample(3),
        lambda a: a.base,
        lambda a: print(a),
        lambda a: np.load("weights.npy"),
        functools.cache(amplified),
        eval("lambda a: a"),
        Clock(),
        np.array([None]),
        np.ma.array([1.0]),
    ],
)
def test_what_may_be_impure_or_hidden_has_no_fingerprint(value):
    assert fingerprint(value) is None


def test_values_that_compare_equal_but_behave_differently_have_different_fingerprints():
    square, zeros = np.eye(30), pd.Series([0.0])
    values = [0, 0.0, -0.0, False, np.float32(0), (0,), [0], zeros, zeros.rename("a")]
    values += [square, np.asfortranarray(square), square.ravel(), square.view(np.int64)]
    assert len({fingerprint(value).token for value in values}) == len(values)


def test_the_budget_stops_a_cache_that_loses_time_and_tries_it_again(monkeypatch):
    monkeypatch.undo()

    def share_of_cached_calls(uncached, cached):
        budget, decisions = CacheBudget(), []
        for _ in range(10_000):
            decisions.append(budget.allows_caching)
            budget.record(uncached, cached if decisions[-1] else uncached)
        return np.mean(decisions)

    assert share_of_cached_calls(1e-3, 5e-4) > 0.99
    assert 0.01 < share_of_cached_calls(1e-3, 2e-3) < 0.05
    assert share_of_cached_calls(1e-5, 5e-6) == 0
