import math

import attrs
import numpy as np
import pytest

import stgp
from stgp import Unit
from stgp.constants import Dataset
from stgp.tables import language
from stgp.tables.search.algebra import Algebra
from stgp.tables.search.constraints import Constraints
from stgp.tables.search.intervals import bounds
from stgp.tables.search.random_mutation import RandomMutations
from stgp.tables.search.running import check_options, find_formulas
from stgp.tables.search.specification import FormulaOptions
from stgp.trees.expr import from_nodes

PRIMITIVES = language.primitive_set({"x": float, "y": float, "b": bool}, language.FUNCTIONS)
RANGES = {"x": (-1.0, 2.0), "y": (0.5, 3.0), "b": (0.0, 1.0)}


def search(columns, target, generations=3, population=30, **options):
    options = {"max_size": 25} | options
    options = FormulaOptions(
        seed=1, generations=generations, population=population, workers=1, **options
    )
    return find_formulas(columns, target, options)


def values(formula, columns):
    kinds = dict.fromkeys(columns, float)
    dataset = Dataset(language.primitive_set(kinds, language.FUNCTIONS), columns, 1)
    return dataset.outputs([formula.expr])[0]


def uniform(rng, names, low=1, high=5, rows=200):
    return {name: rng.uniform(low, high, rows) for name in names}


@pytest.mark.parametrize(
    ("law", "size"),
    [
        (lambda x, y: 3 * x**0.73 / y, 7),
        (lambda x, y: x / (2 * math.pi * y**2), 6),
        (lambda x, y: np.sqrt(x**2 + y**2), 6),
        (lambda x, y: x * y / (x + y), 9),
        (lambda x, y: np.arcsin(x / (5 * y)), 6),
        (lambda x, y: abs(x - y), 4),
    ],
)
def test_a_law_is_recovered_and_holds_outside_the_data(law, size, rng):
    columns, far = uniform(rng, "xy"), uniform(rng, "xy", 6, 20)
    found = search(columns, law(**columns), 25, 60).chosen
    assert found.size <= size
    assert found.validated_error == 0
    assert values(found, far) == pytest.approx(law(**far), rel=1e-9)


@stgp.primitive
def hypotenuse(a: float, b: float) -> float:
    return math.sqrt(a * a + b * b)


def test_a_function_of_your_own_is_tried_on_the_columns(rng):
    columns = uniform(rng, "xyz")
    target = columns["z"] + np.hypot(columns["x"], columns["y"])
    found = search(columns, target, 8, functions=[hypotenuse]).chosen
    assert (found.size, found.training_error) == (5, 0)


def test_exponents_and_constants_snap_under_noise(rng):
    columns = uniform(rng, "xy", rows=400)
    target = columns["x"] ** 2 / columns["y"] / 2 + rng.normal(0, 0.03, 400)
    assert str(search(columns, target).chosen.expr) == "div(mul(0.5, square(x)), y)"


@pytest.mark.parametrize("rows", [5, 8, 20, 300])
def test_noise_is_not_fitted(rows, rng):
    columns, noise = uniform(rng, "xy", 1, 10, rows), rng.normal(0, 0.5, rows)
    assert search(columns, 10 + noise).chosen.size == 1
    line = search(columns, 2 * columns["x"] + 1 + noise).chosen
    assert line.size <= 5
    assert line.training_error > 0.1 * noise.var()


def test_the_validated_error_is_that_of_leaving_out_each_row(rng):
    x = rng.uniform(1, 10, 25)
    target = 2.3 * x + 7.3 + rng.normal(0, 0.3, 25)
    front = search({"x": x}, target, 0)
    others = [np.arange(25) != row for row in range(25)]
    lines = (np.polyfit(x[kept], target[kept], 1) for kept in others)
    losses = (
        np.array([np.polyval(line, at) for line, at in zip(lines, x, strict=True)]) - target
    ) ** 2
    assert front.chosen.size == 5
    assert front.chosen.validated_error == pytest.approx(losses.mean(), rel=1e-4)
    assert front.chosen.standard_error == pytest.approx(losses.std() / 5, rel=1e-4)
    errors = [formula.training_error for formula in front.formulas]
    assert errors == sorted(errors, reverse=True)
    assert front.formulas[0].size == 1


def test_a_target_that_spans_decades_is_right_at_its_small_end(rng):
    x = 10 ** rng.uniform(-2, 4, 200)
    front = search({"x": x}, 3.4 * x**0.6 * rng.normal(1, 0.05, 200))
    assert front.loss == "relative"
    assert values(front.chosen, {"x": x}) == pytest.approx(3.4 * x**0.6, rel=0.03)


def test_weights_say_how_much_each_row_counts(rng):
    x = np.tile(rng.uniform(1, 5, 60), 3)
    target, weights = x * np.repeat([2.0, 6.0, 100.0], 60), np.repeat([3.0, 1.0, 1e-12], 60)
    assert values(search({"x": x}, target, weights=weights).chosen, {"x": x}) == pytest.approx(
        3 * x
    )


def upper_decile(actual, predicted):
    return np.maximum(0.9 * (actual - predicted), 0.1 * (predicted - actual))


@pytest.mark.parametrize(("loss", "offset"), [("absolute", 0), ("huber", 0), (upper_decile, 50)])
def test_a_loss_decides_what_outliers_do(loss, offset, rng):
    columns = uniform(rng, "x", 1, 20)
    target = 3 * columns["x"] + 50 * (np.arange(200) % 5 == 0) + rng.normal(0, 0.05, 200)
    found = search(columns, target, loss=loss).chosen
    assert values(found, columns) == pytest.approx(3 * columns["x"] + offset, abs=0.8)


def test_a_class_gets_calibrated_log_odds(rng):
    x = rng.normal(size=4000)
    labels = rng.random(4000) < 1 / (1 + np.exp(4 - 1.5 * x))
    front = search({"x": x}, labels.astype(float), 1, is_class=True)
    odds = values(front.chosen, {"x": x})
    assert front.loss == "log"
    assert np.polyfit(x, odds, 1) == pytest.approx([1.5, -4], abs=0.3)
    assert (1 / (1 + np.exp(-odds))).mean() == pytest.approx(labels.mean(), rel=0.03)


def test_a_starting_formula_is_fitted_again(rng):
    columns = uniform(rng, "xy")
    start = PRIMITIVES.parse("mul(1.0, sin(add(mul(1.0, x), exp(div(y, 2.0)))))")
    target = 2.5 * np.sin(1.1 * columns["x"] + np.exp(columns["y"] / 2.01))
    assert search(columns, target, 0, initial=[start]).chosen.training_error == 0


@pytest.mark.parametrize(
    ("text", "options", "is_allowed"),
    [
        ("sin(add(x, sin(y)))", {"nesting": 1}, False),
        ("mul(sin(x), square(sin(y)))", {"nesting": 1}, True),
        ("sin(exp(sin(y)))", {"nesting": {"sin": {"sin": 0}}}, False),
        ("exp(sin(exp(y)))", {"nesting": {"sin": {"sin": 0, "exp": 1}}}, True),
        ("sin(x)", {"functions": ["cos"]}, False),
        ("add(x, y)", {"units": {"x": "m", "y": "s"}}, False),
        ("sin(x)", {"units": {"x": "m"}}, False),
        ("add(x, mul(2.0, y))", {"units": {"x": "m", "y": "s"}}, True),
        ("add(x, mul(2.0, y))", {"units": {"x": "m", "y": "s"}, "pure_constants": True}, False),
        ("sin(div(x, sqrt(y)))", {"units": {"x": "km", "y": "m^2"}}, True),
    ],
)
def test_limits_on_formulas(text, options, is_allowed):
    units = {name: Unit(unit) for name, unit in options.get("units", {}).items()}
    options = FormulaOptions(seed=1, **options | {"units": units})
    constraints = Constraints(PRIMITIVES.grammar.vocabulary.variables, options)
    assert constraints.admits(PRIMITIVES.parse(text).nodes) is is_allowed


def test_every_formula_of_the_front_keeps_the_limits(rng):
    columns = uniform(rng, "xy")
    target = np.exp(np.sin(columns["x"])) * columns["y"] ** 0.7
    front = search(columns, target, functions=["sin", "exp"], nesting=1, max_size=20)
    for formula in front.formulas:
        calls = [at for at, node in enumerate(formula.expr.nodes) if node.name in ("sin", "exp")]
        assert all(str(formula.expr.subtree(at))[3:].count("sin(") == 0 for at in calls)
        assert formula.size <= 20
        assert not any(n in str(formula.expr) for n in ("pow", "log", "sqrt"))
    assert front.formulas[-1].size > 5


def test_units_give_the_one_consistent_product_from_columns_that_hardly_tell(rng):
    length, gravity = rng.uniform(1, 5, 12), rng.uniform(9.78, 9.83, 12)
    found = search(
        {"length": length, "g": gravity},
        math.tau * np.sqrt(length / gravity) + rng.normal(0, 0.05, 12),
        units={"length": Unit("m"), "g": Unit("m/s^2")},
        target_unit=Unit("s"),
        pure_constants=True,
    ).chosen
    on_the_moon = values(found, {"length": np.ones(1), "g": np.full(1, 1.62)})
    assert on_the_moon == pytest.approx(math.tau / math.sqrt(1.62), rel=0.02)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"loss": "relative"}, "0 in some rows"),
        ({"loss": lambda actual, predicted: 1.0}, "loss of each row"),
        ({"loss": lambda actual, predicted: actual - predicted}, "never negative"),
        ({"nesting": {"sine": {}}}, "no function 'sine'"),
    ],
)
def test_a_wrong_option_is_refused(options, words):
    with pytest.raises(stgp.StgpError, match=words):
        check_options({"x": np.arange(3.0)}, np.arange(3.0), FormulaOptions(seed=1, **options))


def test_a_search_repeats_and_resumes(rng, tmp_path):
    columns = uniform(rng, "xy")
    target = np.sin(columns["x"] * columns["y"]) + rng.normal(0, 0.1, 200)
    options = FormulaOptions(
        seed=1, generations=2, population=15, max_size=20, out=tmp_path / "run"
    )
    first = find_formulas(columns, target, options)
    assert first == find_formulas(columns, target, attrs.evolve(options, out=None))
    later = find_formulas(columns, target, attrs.evolve(options, generations=4, resume=True))
    assert later.generation == 4
    assert later.evaluations - first.evaluations < first.evaluations


def test_no_formula_has_a_pole_near_the_data(rng):
    x = rng.uniform(1, 5, 200)
    around = {"x": np.linspace(0.65, 5.35, 20_001)}
    for formula in search({"x": x}, 1 / (5.15 - x) + rng.normal(0, 0.05, 200)).formulas:
        curve = values(formula, around)
        assert (abs(np.diff(curve)) < 0.05 * (1 + abs(curve[1:]))).all()


@pytest.mark.parametrize(
    "text",
    [
        "div(y, x)",
        "log(x)",
        "div(y, square(sub(y, 1.0)))",
        "div(x, add(1.0, cos(mul(y, 2.0))))",
        "pow(x, 0.5)",
        "pow(x, -2.0)",
        "asin(x)",
    ],
)
def test_poles_and_domains_are_seen(text):
    assert bounds(PRIMITIVES.parse(text).nodes, RANGES) is None


def test_bounds_hold_and_rewriting_changes_no_value(rng):
    functions = [
        language.SIN,
        language.COS,
        language.EXP,
        language.SQRT,
        language.ABS,
        language.LOG,
    ]
    space, sound = stgp.operators.Space.of(PRIMITIVES, max_size=60), 0
    algebras = [Algebra(RANGES, lambda node: True, is_final) for is_final in (False, True)]
    editor = RandomMutations(PRIMITIVES.grammar.vocabulary.variables, functions, algebras[0], space)
    for _ in range(300):
        terms = editor.generate(rng)
        for change in editor.branch_term, editor.change_term, editor.mutate_term:
            terms = change(terms, rng)
        expr = language.sum_of(terms)
        if limits := bounds(expr.nodes, RANGES):
            row, sound = (rng.uniform(-1, 2), rng.uniform(0.5, 3), bool(rng.integers(2))), sound + 1
            value = PRIMITIVES.compile(expr)(*row)
            assert limits[0] - 1e-9 <= value <= limits[1] + 1e-9
            for algebra in algebras:
                short = PRIMITIVES.compile(from_nodes(algebra.shortened(expr.nodes)))
                assert short(*row) == pytest.approx(value, rel=1e-6, abs=1e-9), expr
    assert sound > 60
