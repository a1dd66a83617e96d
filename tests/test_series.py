"""The stock primitives for arrays and time series."""

import pickle

import numpy as np
import pandas as pd
import pytest

import stgp
from stgp import library
from stgp.interpreters.sharing.fingerprints import fingerprint
from stgp.library import ARRAYS, CROSS_SECTION, TIME_SERIES, VECTORS, Array, Mask, Window

EVERYTHING = (*ARRAYS, *TIME_SERIES, *CROSS_SECTION, *VECTORS)
WINDOWS = [1, 2, 3, 7, 255, 256, 299, 300, 10**15]
ASSETS = 9


def series(shape, seed=0, gaps=True):
    """Values with ties and zeros, and with missing ones alone and in runs."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=shape).round(1)
    if gaps:
        holes = rng.random(shape) < 0.1
        x[holes] = rng.choice([np.nan, np.inf, -np.inf], holes.sum())
        x[20:30] = np.nan
    return x


def frame(x):
    return pd.DataFrame(x).replace([np.inf, -np.inf], np.nan)


def assert_close(got, wanted, atol=1e-9):
    assert got.dtype == np.float64
    np.testing.assert_allclose(got, np.asarray(wanted).reshape(got.shape), rtol=1e-9, atol=atol)


def alpha(close: Array, volume: Array) -> Array:
    raise NotImplementedError


@pytest.fixture(scope="module")
def primitives():
    constants = [
        stgp.ephemeral(Window, low=-3, high=12),
        stgp.ephemeral(Window, low=250, high=290),
        stgp.ephemeral(float, low=-2, high=2),
        library.random_vectors(ASSETS),
    ]
    samples = [series((40, ASSETS))]
    return stgp.PrimitiveSet([*EVERYTHING, *constants], signature=alpha, samples=samples)


@pytest.fixture(scope="module")
def exprs(primitives):
    search = stgp.Search(primitives, seed=1, population=250, max_size=40)
    found = [program.expr for program in search.ask()]
    assert {p.name for p in EVERYTHING} <= {node.name for expr in found for node in expr.nodes}
    return found


@pytest.mark.parametrize("shape", [(300,), (300, 3)])
@pytest.mark.parametrize("gaps", [False, True])
@pytest.mark.parametrize("name", ["sum", "mean", "min", "max", "std", "rank"])
def test_rolling_statistics_are_those_of_pandas(name, gaps, shape):
    x, options = series(shape, gaps=gaps), {"std": {"ddof": 0}, "rank": {"pct": True}}.get(name, {})
    for window in WINDOWS:
        wanted = getattr(frame(x).rolling(min(window, 999), min_periods=1), name)(**options)
        got = getattr(library, f"rolling_{name}").function(x, window)
        assert got.shape == shape
        assert_close(got, wanted, atol=1e-7)
        assert gaps or np.isfinite(got).all()


@pytest.mark.parametrize("shape", [(300,), (300, 3)])
@pytest.mark.parametrize("window", WINDOWS[:-1])
def test_lags_averages_and_correlations_are_those_of_pandas(window, shape):
    whole, x, y = series(shape, gaps=False), series(shape), series(shape, seed=1)
    lagged = frame(whole).shift(window).fillna(frame(whole).iloc[0])
    assert_close(library.lag.function(whole, window), lagged)
    assert_close(library.delta.function(whole, window), frame(whole) - lagged)
    assert_close(library.ema.function(x, window), frame(x).ewm(span=window).mean())
    assert_close(library.ema.function(whole, window), frame(whole).ewm(span=window).mean())
    a, b = frame(x) + 0 * frame(y), frame(y) + 0 * frame(x)
    a, b = a.rolling(window, min_periods=1), b.rolling(window, min_periods=1)
    wanted = a.corr(b.obj).mask((a.min() == a.max()) | (b.min() == b.max()), 0.0)
    assert_close(library.rolling_corr.function(x, y, window), wanted, atol=1e-7)


@pytest.mark.parametrize("shape", [(50,), (50, 12)])
def test_cross_sections_are_those_of_pandas(shape):
    x = series(shape)
    assert_close(library.cross_rank.function(x), frame(x).rank(axis=1, pct=True))
    assert_close(library.cross_demean.function(x), frame(x).sub(frame(x).mean(axis=1), axis=0))


def test_a_large_value_spoils_no_later_window():
    x = 1e9 + series(60, gaps=False)
    x[10] = 1e150
    windows = np.lib.stride_tricks.sliding_window_view(x[11:] - 1e9, 5)
    assert_close(library.rolling_std.function(x, 5)[15:], windows.std(axis=1))
    assert_close(library.rolling_mean.function(x, 5)[15:], 1e9 + windows.mean(axis=1))
    assert not library.rolling_std.function(np.full(50, 0.1), 7).any()


def test_elementwise_values():
    a, b = np.array([4.0, -4.0, 0.0, np.nan]), np.array([2.0, 0.0, 0.0, 1.0])
    nan, log = np.nan, np.log(4)
    for name, args, wanted in [
        ("add", (a, 1.0), [5, -3, 1, nan]),
        ("sub", (a, b), [2, -4, 0, nan]),
        ("mul", (a, b), [8, 0, 0, nan]),
        ("div", (a, b), [2, 1, 1, nan]),
        ("div", (a, 0.0), [1, 1, 1, 1]),
        ("min", (a, b), [2, -4, 0, nan]),
        ("max", (a, 1.0), [4, 1, 1, nan]),
        ("neg", (a,), [-4, 4, 0, nan]),
        ("abs", (a,), [4, 4, 0, nan]),
        ("sign", (a,), [1, -1, 0, nan]),
        ("reciprocal", (a,), [0.25, -0.25, 1, nan]),
        ("log", (a,), [log, log, 0, nan]),
        ("sqrt", (a,), [2, 2, 0, nan]),
        ("less", (a, b), [0, 1, 0, 0]),
        ("greater", (a, 0.0), [1, 0, 0, 0]),
        ("and", (a > 0, b > 0), [1, 0, 0, 0]),
        ("or", (a < 0, b > 0), [1, 1, 0, 1]),
        ("not", (a > 0,), [0, 1, 1, 1]),
    ]:
        np.testing.assert_array_equal(getattr(library, f"array_{name}").function(*args), wanted)
    assert library.where.function(a > 0, 1.0, b).tolist() == [1, 0, 0, 1]


def test_a_series_goes_with_each_column_even_of_a_square_panel():
    market, panel = np.array([1.0, 2.0]), np.array([[10.0, 20.0], [30.0, 40.0]])
    assert library.array_sub.function(panel, market).tolist() == [[9, 19], [28, 38]]
    assert library.weighted.function(panel, (1.0, -1.0)).tolist() == [[10, -20], [30, -40]]
    assert library.weighted_sum.function(panel, (1.0, 2.0)).tolist() == [[50, 50], [110, 110]]


@pytest.mark.parametrize("shape", [(0,), (0, ASSETS), (1,), (1, ASSETS), (30,), (30, ASSETS)])
def test_every_primitive_is_closed_and_leaves_its_arguments_alone(shape):
    extremes = [np.nan, np.inf, -np.inf, 0.0, 1e308, -1e308, 5e-324, 1.0]
    x = np.random.default_rng(0).choice(extremes, shape)
    x.flags.writeable = False
    for primitive in EVERYTHING:
        for window in (-5, 0, 1, 4, 2**63 - 1):
            given = {"window": window, "weights": (0.5,) * ASSETS}
            args = [
                given.get(param.name, x > 0 if "bool" in str(param.type) else x)
                for param in primitive.signature.params
            ]
            with np.errstate(all="raise"):
                result = primitive.function(*args)
            assert result.shape == ((len(x), ASSETS) if primitive in VECTORS else shape)
            assert not np.shares_memory(result, x)


@pytest.mark.parametrize(
    "shapes", [[(280,)] * 2, [(280, ASSETS)] * 2, [(ASSETS, ASSETS), (ASSETS,)]]
)
def test_no_program_looks_ahead(primitives, exprs, shapes):
    rng = np.random.default_rng(2)
    for number, expr in enumerate(exprs):
        program = primitives.compile(expr, interpreter="reference")
        inputs = [series(shape, rng.integers(99), number % 2) * np.pi for shape in shapes]
        cut = int(rng.integers(1, shapes[0][0]))
        changed = [np.concatenate([x[:cut], 1e6 * series(x[cut:].shape)]) for x in inputs]
        wanted = program(*inputs)[:cut]
        np.testing.assert_array_equal(program(*changed)[:cut], wanted, str(expr))
        np.testing.assert_array_equal(program(*(x[:cut] for x in inputs)), wanted, str(expr))


def test_programs_are_cached_saved_and_exported(primitives, exprs, tmp_path):
    assert all(fingerprint(primitive.function) for primitive in EVERYTHING)
    assert not primitives.report.unprobed
    inputs = series((280, ASSETS)), series((280, ASSETS), seed=1)
    for expr in exprs[:60]:
        wanted = primitives.compile(expr, interpreter="reference")(*inputs)
        primitives.save(expr, tmp_path / "program.json")
        assert (
            primitives.load(tmp_path / "program.json") == expr == pickle.loads(pickle.dumps(expr))
        )
        source, module = primitives.to_python(expr), {}
        assert "from stgp" not in source
        exec(source, module)
        for program in (module["alpha"], primitives.compile(expr), primitives.compile(expr)):
            np.testing.assert_array_equal(program(*inputs), wanted)


def test_a_rule_is_found():
    def rule(x: Array) -> Mask:
        raise NotImplementedError

    x = series(200, gaps=False)
    members = [library.array_less, library.lag, stgp.ephemeral(Window, low=1, high=5)]
    wanted = x < np.concatenate([x[:1].repeat(3), x[:-3]])
    problem = stgp.Problem.from_examples(stgp.PrimitiveSet(members, signature=rule), [(x, wanted)])
    assert stgp.evolve(problem, seed=1, population=50, generations=10).solved


def test_vectors_are_drawn_in_range_and_a_wrong_size_is_named():
    drawn = library.random_vectors(3, low=2, high=3).draw(np.random.default_rng(0)).value
    assert len(set(drawn)) == 3
    assert all(2 <= item <= 3 for item in drawn)
    with pytest.raises(stgp.StgpError, match="size of random_vectors"):
        library.random_vectors(0)
    with pytest.raises(stgp.StgpError, match="above high"):
        library.random_vectors(2, low=2)
    members = [*VECTORS, library.random_vectors(3)]
    with pytest.raises(stgp.ClosureError, match=r"use `random_vectors\(4\)`"):
        stgp.PrimitiveSet(members, signature=alpha, samples=[np.ones((5, 4))])


def test_synthesis_has_no_array_primitives():
    assert not set(EVERYTHING) & set(library.ALL)
