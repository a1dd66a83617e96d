import io

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

import stgp
from stgp.errors import ParseError
from stgp.tables import Model, fit, language
from stgp.tables.features import Feature, primitive_set_for
from stgp.tables.fitting.figures import class_figures, regression_figures
from stgp.tables.fitting.parsing import parse_formula

QUICK = {"seed": 1, "generations": 2, "population": 20, "max_size": 25, "workers": 1}
FLAGS = "--seed", 1, "--generations", 2, "--population", 20, "--max-size", 25, "--workers", 1


@pytest.fixture
def table(rng):
    return pd.DataFrame(rng.uniform(1, 5, (100, 2)), columns=["x", "t"])


@pytest.fixture
def saved(tmp_path):
    def save(frame):
        frame.to_csv(tmp_path / "table.csv", index=False)
        return tmp_path / "table.csv"

    return save


def test_figures_agree_with_scikit_learn(rng):
    weights, actual, scores = rng.uniform(size=50), rng.normal(size=50), rng.normal(size=(3, 50))
    given = {"sample_weight": weights}
    assert regression_figures(scores[0], actual, weights) == pytest.approx(
        {
            "r2": metrics.r2_score(actual, scores[0], **given),
            "rmse": metrics.root_mean_squared_error(actual, scores[0], **given),
            "rows": 50,
        }
    )
    codes, predicted, prior = rng.integers(3, size=50), scores.argmax(axis=0), [0.2, 0.5, 0.3]
    chances = (1 / (1 + np.exp(-scores))).T
    recalls = metrics.recall_score(codes, predicted, average=None, **given)
    assert class_figures(scores, codes, weights, "abc", np.array(prior)) == pytest.approx(
        {
            "accuracy": metrics.accuracy_score(codes, predicted, **given),
            "balanced_accuracy": metrics.balanced_accuracy_score(codes, predicted, **given),
            "log_loss": metrics.log_loss(codes, chances / chances.sum(axis=1)[:, None], **given),
            "baseline_accuracy": metrics.accuracy_score(codes, [1] * 50, **given),
            "baseline_balanced_accuracy": 1 / 3,
            "baseline_log_loss": metrics.log_loss(codes, [prior] * 50, **given),
            **{f"recall {label}": recall for label, recall in zip("abc", recalls, strict=True)},
            "rows": 50,
        }
    )


def test_a_rare_class_is_in_every_split_and_is_not_hidden(rng, saved, cli):
    frame = pd.DataFrame({"x": rng.normal(size=500), "state": ["worn"] * 10 + ["fine"] * 490})
    found = fit(frame, "state", search_rows=20, **QUICK)
    assert "recall worn" in found.front[0].training
    assert found.held_out["accuracy"] == found.held_out["baseline_accuracy"] == 0.98
    assert (found.held_out["balanced_accuracy"], found.held_out["recall worn"]) == (0.5, 0)
    assert "none of the training rows of 'worn'" in found.notes[-1]
    prediction = found.model.predict(frame)
    np.testing.assert_allclose(prediction.probabilities.sum(axis=1), 1)
    lines = cli("fit", saved(frame), "--target", "state", *FLAGS).out.splitlines()
    assert ["balanced", "accuracy", "0.500", "0.500", "0.500"] in map(str.split, lines)


@pytest.mark.parametrize("common", [["fine"], ["fine", "new"]])
def test_a_rare_class_is_predicted_although_it_is_never_the_likeliest(common, rng, tmp_path):
    x, t = rng.normal(size=(2, 900))
    is_worn = rng.uniform(size=900) < 1 / (1 + np.exp(3.7 - 1.3 * x))
    state = np.where(is_worn, "worn", np.where(t > 0, common[0], common[-1]))
    frame = pd.DataFrame({"x": x, "t": t, "state": state})
    options = QUICK | {"generations": 0}  # The linear models of the first generation suffice.
    found, plain = (fit(frame, "state", decision=d, **options) for d in ("auto", "likeliest"))
    assert plain.training["recall worn"] < 0.2 < 0.4 < found.training["recall worn"]
    assert "rare classes are found" in found.notes[0]
    found.model.save(tmp_path / "model.json")
    prediction = Model.load(tmp_path / "model.json").predict(frame)
    np.testing.assert_equal(prediction.probabilities, plain.model.predict(frame).probabilities)
    assert prediction.probabilities[:, -1].mean() == pytest.approx(is_worn.mean(), abs=0.02)
    exec(found.model.to_python(), scope := {})
    rows = frame[[feature.column for feature in found.model.used.values()]].to_dict("records")
    assert [scope["predict"](**row) for row in rows] == list(prediction.values)
    assert str(found.model) != str(plain.model)


def test_a_target_over_decades_is_judged_by_its_relative_error(rng):
    mass = 10 ** rng.uniform(-2, 4, 200)
    frame = pd.DataFrame({"M": mass, "y": 3 * mass * rng.normal(1, 0.05, 200)})
    found = fit(frame, "y", **QUICK)
    assert found.front[0].loss == "relative rmse"
    assert found.held_out["relative_rmse"] == pytest.approx(0.05, abs=0.015)
    assert "relative_rmse" in str(found)


def test_weights_move_the_formula_and_the_figures(table, saved, cli):
    table["w"] = np.where(table.index < 30, 1e-9, 1)
    table["y"] = 3 * table["x"] + 40 * (table.index < 30)
    by_column = fit(table, "y", weights="w", ignore="w", **QUICK)
    assert by_column.model.predict(table).values == pytest.approx(3 * table["x"], abs=0.01)
    assert by_column.held_out["r2"] > 0.9999
    assert fit(table, "y", weights=table["w"], ignore="w", **QUICK).model == by_column.model
    ran = cli("fit", saved(table), "--target", "y", "--weights", "w", *FLAGS, "--json")
    assert ran.json["score"] > 0.9999


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"weights": [1, 2]}, "one weight for each of the 100 rows"),
        ({"weights": [-1] + [1] * 99}, "negative in row 0"),
        ({"weights": [0] * 100}, "Every weight is zero"),
        ({"ignore": "t"}, "'t' is named again"),
        ({"loss": "absolut"}, "Did you mean 'absolute'"),
        ({"class_weight": "balanced"}, "this is a regression"),
        ({"choice": {"x": 3}}, "no formula for 'x'"),
        ({"units": {"x": "degC"}}, "unit of 'x' cannot be used"),
        ({"start": "x = 2*x"}, "no formula for 'x'"),
        ({"start": "2*t"}, "'t' is not one of the inputs"),
        ({"start": "x*x + x*x + x", "max_size": 7}, "has 9 nodes"),
        ({"nesting": {"sine": {"sin": 0}}}, "sine"),
        ({"warm_start": True}, "takes a fit, a model or a path"),
    ],
)
def test_a_wrong_option_is_refused_and_replaces_no_run(options, words, table, tmp_path):
    (tmp_path / "fit.json").write_text(earlier := '{"kind": "stgp fit"}')
    with pytest.raises(stgp.StgpError, match=words):
        fit(table, "t", **QUICK | options, out=tmp_path, force=True)
    assert (tmp_path / "fit.json").read_text() == earlier


def test_a_robust_loss_or_your_own_ignores_outliers(table, saved, tmp_path, cli):
    table["y"] = 3 * table["x"] + 50 * (table.index % 10 == 0)
    (code := tmp_path / "mine.py").write_text(
        "def gap(actual, predicted):\n    return abs(actual - predicted)\n"
    )
    command = "fit", saved(table), "--target", "y", *FLAGS, "--out", tmp_path / "m.json", "--force"
    for flags, name in (["absolute"], "mae"), (["gap", "--code", code], "gap"):
        assert f"validated {name}" in cli(*command, "--loss", *flags).out
        values = Model.load(tmp_path / "m.json").predict(table).values
        assert values == pytest.approx(3 * table["x"], abs=0.2)


def test_several_targets_each_use_the_rows_that_they_have(table, saved, tmp_path, cli):
    full = table.assign(a=table["x"] + table["t"], b=2 * table["x"], c=7)
    gappy = full.assign(b=full["b"].where(full.index < 50))
    targets = "--target", "a", "--target", "b", "--target", "c"
    ran = cli("fit", saved(gappy), *targets, *FLAGS, "--run", run := tmp_path / "run", "--json")
    held_out = ran.json["details"]["held_out"]
    assert (held_out["r2"], held_out["rows a"], held_out["rows b"]) == (pytest.approx(1), 20, 10)
    printed = pd.read_csv(io.StringIO(cli("predict", run, saved(table)).out))
    np.testing.assert_allclose(printed.iloc[:, 2:], full.iloc[:, 2:])
    assert list(printed.columns[2:]) == ["prediction a", "prediction b", "prediction c"]
    exec(Model.load(run).to_python(), scope := {})
    assert scope["predict"](x=1.0, t=2.0) == (3, 2, 7)
    assert cli("report", run).status == 0
    with pytest.raises(stgp.StgpError, match="Several targets must all be numbers"):
        fit(full.assign(c=["on", "off"] * 50), ["a", "c"], **QUICK)


def test_a_constant_target_is_fitted_only_on_request(table):
    with pytest.raises(stgp.StgpError, match="give the task as regression"):
        fit(table.assign(y=2), "y", **QUICK)
    found = fit(table.assign(y=2), "y", task="regression", **QUICK)
    assert (str(found.model), found.held_out["r2"]) == ("y = 2", 1)


FEATURES = (
    Feature("x", "number"),
    Feature("unit price", "number"),
    Feature("v [m/s]", "number", unit="m/s"),
    Feature("a-b", "number"),
    Feature("exp", "number"),
    Feature("sex", "level", level="male", seen=("female", "male")),
    Feature("x", "missing"),
)


def parsed(text):
    return parse_formula(
        text, FEATURES, language.FUNCTIONS, primitive_set_for(FEATURES, language.FUNCTIONS)
    )


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("a*x**2 + 3*sin(k_1*x)", 4 + 3 * np.sin(2)),
        ("2x^3 \N{MINUS SIGN} x² + 1e-1(x)", 16 - 4 + 0.2),
        ("-x**2 + x**-2 + x^(3/4) + x**x + x**0.5", -4 + 0.25 + 2**0.75 + 4 + 2**0.5),
        ("unit price*`unit price` / v + v [m/s] - `a-b`", 9 / 5 + 5 - 7),
        ("exp(exp) + e^x + π + ln(x)/log10(x)", np.exp(0.5) + np.exp(2) + np.pi + np.log(10)),
        ("(8 if sex == 'male' else 0) + (x if sex == 'female' else 1) + 9*(sex != 'male')", 9),
        ("arctan(abs(-x)) + 5*missing(x) + 007", np.arctan(2) + 7),
    ],
)
def test_a_typed_formula_means_what_it_says_and_reads_back(text, value):
    expr = parsed(text).expr
    primitives = primitive_set_for(FEATURES, language.FUNCTIONS)
    for one in expr, parsed(Model(("y",), (), FEATURES, (expr,)).formulas[0]).expr:
        assert primitives.compile(one)(2.0, 3.0, 5.0, 7.0, 0.5, True, False) == pytest.approx(value)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("__import__('os').getcwd()", "A test is|no function"),
        ("x.real", "only numbers"),
        ("[x for x in x]", "brackets"),
        ("unit_prise * 2", "Did you mean 'unit price'"),
        ("2*X", "Did you mean 'x'"),
        ("sinn(x)", "Did you mean 'sin'"),
        ("sin(x, x)", "takes 1"),
        ("2*sex", "is a category"),
        ("sex == 'other'", "no value 'other'"),
        ("x x", "each product with"),
        ("x # + 1", "brackets"),
        ("1e999", "only numbers"),
        ("", "brackets"),
        pytest.param("(" * 40 + "x" + ")**3" * 40, "too large", id="cubes"),
        pytest.param("-" * 4000 + "x", "too deep", id="signs"),
        pytest.param("x+" * 4000 + "x", "limit is 5,000", id="long"),
    ],
)
def test_what_is_no_formula_is_refused(text, words):
    with pytest.raises(ParseError, match=words):
        parsed(text)


def test_a_start_has_its_constants_fitted_and_a_warm_start_keeps_it(table, saved, tmp_path, cli):
    table["y"] = 2.5 * table["x"] ** 2 * np.sin(3 * table["t"] * table["x"]) + 4
    start, model = "y = a*x^2*sin(3*t*x) + c", tmp_path / "model.json"
    ran = cli("fit", saved(table), "--target", "y", *FLAGS, "--start", start, "--out", model)
    assert "held out: r2 1," in ran.out
    assert "the constants to fit are a, c" in ran.err
    assert fit(table, "y", **QUICK).held_out["r2"] < 0.99
    warm = fit(saved(table), "y", generations=0, warm_start=model)
    assert (warm.held_out["r2"], warm.seed, warm.notes) == (pytest.approx(1), 1, ())
    moved = fit(table[["y", "t", "x"]], "y", seed=2, generations=0, warm_start=warm)
    assert moved.held_out["r2"] == pytest.approx(1)
    assert "may include those held out" in moved.notes[-1]
    for limit in {"functions": ["exp"]}, {"nesting": 0}:
        assert "left out" in fit(table, "y", generations=0, warm_start=warm, **limit).notes[0]


def test_a_limit_on_nesting_holds_for_the_whole_front(table, saved, cli):
    table["y"] = np.sin(3 * np.sin(table["x"]))
    command = "fit", saved(table), "--target", "y", *FLAGS, "--functions", "sin"
    for limit in "1", "sin:sin=0":
        cli(*command, "--nesting", limit, "--start", "sin(3*sin(x))").refuses("nest")
    front = fit(table, "y", functions="sin", nesting=1, **QUICK).front
    waves = [
        part for entry in front for part in entry.model.to_sympy().find(lambda e: e.is_Function)
    ]
    assert waves
    assert not any(wave.args[0].find(lambda e: e.is_Function) for wave in waves)
    cli(*command, "--nesting", "sin=1").refuses("OUTER:INNER=N")


def test_units_come_from_headers_or_an_option(table, saved, cli):
    table["y"] = table["x"] + table["t"]
    headed = table.set_axis(["x [m]", "t [s]", "y [m]"], axis=1)
    options = {"start": "x + t", "pure_constants": True, **QUICK}
    for frame, units in (headed, None), (table, {"x": "m", "t": "s", "y": "m"}):
        with pytest.raises(stgp.StgpError, match="unit"):
            fit(frame, "y", units=units, **options)
    assert fit(headed, "y", units=False, **options).held_out["r2"] == pytest.approx(1)
    partly = fit(headed.rename(columns={"t [s]": "t"}), "y", **options)
    assert "none is given for ['t']" in partly.notes[0]
    flags = "--unit", "x=m", "--unit", "t=s", "--unit", "y=m", "--pure-constants", "--json"
    front = cli("fit", saved(table), "--target", "y", *FLAGS, *flags).json["details"]["front"]
    assert max(row["r2"] for row in front) < 0.9
