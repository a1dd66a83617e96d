import io
import json
import math
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sympy

import stgp
from stgp.tables import Model, SymbolicRegressor, fit
from stgp.tables.fitting.splitting import split_rows
from tests.test_export import assert_mypy_accepts

FIXTURES = Path(__file__).parent / "fixtures"
QUICK = {"seed": 1, "generations": 12, "population": 40, "max_size": 30, "workers": 1}
BRIEF = QUICK | {"generations": 2, "population": 20}
"""For tables with no exact formula, whose searches use their whole budget."""


@pytest.fixture
def shop(rng):
    frame = pd.DataFrame(
        {
            "Order ID": range(200),
            "day": pd.date_range("2024-01-01", periods=200).strftime("%d/%m/%Y"),
            "unit price": rng.uniform(1, 9, 200).round(2),
            "count": rng.integers(1, 9, 200).astype(float),
            "town": rng.choice(["=Köln", "Bonn", "Ulm'}"], 200),
        }
    )
    frame["total"] = frame["unit price"] * frame["count"] + 5 * (frame["town"] == "=Köln")
    return frame


def test_a_law_is_recovered_in_the_columns_own_names(shop):
    found = fit(shop, "TOTAL", **QUICK)
    assert set(found.model.formulas[0].split(" + ")) == {
        "`unit price`*count",
        "(5 if town == '=Köln' else 0)",
    }
    assert found.held_out == {"r2": 1, "rmse": pytest.approx(0, abs=1e-12), "rows": 40}
    assert [note.split("'")[1] for note in found.notes] == ["Order ID", "day"]


def test_held_out_rows_guide_no_choice(shop):
    shop["total"] += np.random.default_rng(1).normal(size=200)
    first = fit(shop, "total", **BRIEF)
    held = np.random.default_rng(1).permutation(200)[:40]
    shop.loc[held, ["total", "unit price"]] *= -3
    second = fit(shop, "total", **BRIEF)
    assert second.model == first.model
    assert second.held_out["r2"] < first.held_out["r2"]


def split(inputs, target, by_class=False):
    actual, notes = np.array([target], float), []
    return *split_rows(pd.DataFrame(inputs), actual, by_class, 0.2, 1, notes), notes


@pytest.mark.parametrize("by_class", [False, True])
@pytest.mark.parametrize(
    "inputs",
    [
        {"x": np.linspace(0, 1, 60)},
        {"x": np.arange(60), "gaps": [None, "a"] * 30},
        {name: (np.arange(60) >> bit) % 2 == 1 for bit, name in enumerate("abcdef")},
    ],
)
def test_copies_of_a_row_stay_on_one_side(inputs, by_class, rng):
    originals = rng.permutation(np.repeat(np.arange(60), rng.integers(1, 4, 60)))
    target = (np.arange(60) % 2 if by_class else rng.normal(size=60))[originals]
    held, training, notes = split(pd.DataFrame(inputs).iloc[originals], target, by_class)
    assert set(originals[held]).isdisjoint(originals[training])
    assert sorted([*held, *training]) == list(range(len(originals)))
    assert len(held) == pytest.approx(0.2 * len(originals), abs=5)
    assert notes == []


def test_a_row_with_very_many_copies_is_for_training():
    x = np.r_[np.zeros(400), np.arange(1, 101)]
    held, _, _ = split({"x": x}, 2 * x)
    assert 0 < len(held) <= 100
    assert x[held].all()


@pytest.mark.parametrize(
    ("inputs", "target"),
    [
        ({"a": [0, 0, 1, 1] * 50, "b": [0, 1] * 100}, [0, 1, 1, 0] * 50),
        ({"town": list("abcdefghijklmnopqrst") * 10}, list(range(20)) * 10),
        ({"dose": list(range(25)) * 8}, [0] * 100 + [1] * 100),
    ],
)
def test_rows_that_agree_by_chance_are_split_singly(inputs, target):
    held, training, notes = split(inputs, target)
    table = pd.DataFrame(inputs).assign(y=target)
    assert len(held) == 40
    assert len(table.iloc[training].drop_duplicates()) == len(table.drop_duplicates())
    assert "held-out rows may equal training rows" in notes[0]


def test_copies_are_recognised_whatever_their_identifiers(rng):
    table = pd.DataFrame({"x": np.arange(30), "y": rng.normal(size=30)})
    doubled = pd.concat([table] * 2).assign(id=range(60))
    found = fit(doubled, "y", seed=1, generations=0, population=10).choose(1)
    prepared = found._prepared
    assert set(prepared.held_out % 30).isdisjoint(prepared.training % 30)
    assert (found.training["rows"], found.held_out["rows"]) == (48, 12)


def test_an_integer_too_large_for_a_float_is_refused():
    small = pd.DataFrame({"x": range(12), "y": range(0, 24, 2)})
    huge = pd.Series([*range(11), -(10**400)], dtype=object)
    model = fit(small.assign(z=huge), "y", ignore="z", **BRIEF).model
    assert model.predict(small.assign(z=huge)).values[1] == 2
    for call in (
        lambda: fit(small.assign(x=huge), "y"),
        lambda: fit(small.assign(y=huge), "y"),
        lambda: fit(small, "y", weights=huge),
        lambda: model.predict(small.assign(x=huge)),
        lambda: SymbolicRegressor().fit(huge.to_numpy()[:, None], small["y"]),
        lambda: SymbolicRegressor().fit(small[["x"]], huge),
    ):
        with pytest.raises(stgp.StgpError, match="too large"):
            call()


def test_a_primitive_of_your_own(rng, tmp_path):
    @stgp.primitive
    def ramp(x: float) -> float:
        return x if x > 0 else 0.0

    frame = pd.DataFrame({"x": (x := rng.normal(size=99)), "y": 2 * x.clip(0)})
    model = fit(frame, "y", functions=[ramp], **QUICK).model
    assert model.formulas == ["2*ramp(x)"]
    model.save(path := tmp_path / "model.json")
    with pytest.raises(stgp.StgpError, match="your own primitive ramp"):
        Model.load(path)
    assert Model.load(path, [ramp]) == model


def test_what_is_printed_and_exported_is_what_is_computed(shop, rng, tmp_path):
    shop["total"] += 9 * np.sin(shop["unit price"]) / shop["count"] + rng.normal(size=200) / 9
    shop.loc[::9, "count"] = None
    model = fit(shop, "total", **BRIEF).model
    assert model.size > 10
    exec(source := model.to_python(), scope := {})
    symbolic = model.to_sympy()
    for (_, row), wanted in zip(shop[:10].iterrows(), model.predict(shop).values, strict=False):
        cells = {"unit_price": row["unit price"], "count": row["count"], "town": row["town"]}
        assert scope["predict"](
            **{k: v for k, v in cells.items() if f"{k}:" in source}
        ) == pytest.approx(wanted, rel=1e-13)
        if not math.isnan(row["count"]):
            text = model.formulas[0].replace("`unit price`", "unit_price")
            assert eval(text, {**vars(math), "missing": math.isnan, **cells}) == pytest.approx(
                wanted, rel=1e-13
            )
            known = {
                **row,
                "missing(count)": False,
                **{f"town == {t!r}": row["town"] == t for t in shop["town"]},
            }
            assert float(
                symbolic.subs(
                    {sympy.Symbol(k): v for k, v in known.items() if k not in ("day", "town")}
                )
            ) == pytest.approx(wanted)
    assert r"\text{unit price}" in model.to_latex()
    assert_mypy_accepts(tmp_path, [source])


def test_classification(shop):
    shop["size"] = pd.cut(shop["unit price"], [0, 4, 6, 9], labels=["low", "mid", "high"])
    assert fit(shop, "size", **BRIEF).held_out["accuracy"] >= 0.95
    shop["bit"] = (shop["count"] > 4).astype(int)
    at_once = BRIEF | {"generations": 0}
    assert fit(shop, "bit", **at_once).model.classes == ("0", "1")
    assert fit(shop, "bit", task="regression", **at_once).model.classes == ()


def test_fit_then_predict_and_report(shop, tmp_path, cli):
    shop.loc[3, "total"] = None
    shop.to_csv(table := tmp_path / "shop.csv", index=False)
    model, command = (
        tmp_path / "model.json",
        ("fit", table, "--target", "total", "--seed", 1, "--generations", 10, "--max-size", 30),
    )
    ran = cli(*command, "--out", model, "--run", tmp_path / "run")
    assert "held out: r2 1" in ran.out
    assert "target is empty in row 5" in ran.err
    cli(*command, "--out", model).refuses("exists already")
    cli("report", tmp_path / "run")
    assert "Predicted against actual" in (tmp_path / "run" / "report.html").read_text()
    (new := tmp_path / "new.csv").write_text(
        "TOWN;Count;unit_price\n=köln ;2;1,5\nJena;;2\n", encoding="cp1252"
    )
    ran = cli("predict", model, new)
    printed = pd.read_csv(io.StringIO(ran.out))
    assert (printed["prediction"][0], printed["TOWN"][0]) == (8, "'=köln ")
    assert "unseen values ['Jena']" in ran.err
    assert "'count' is empty in row 3" in ran.err
    new.write_text("town,count\nBonn,1\n")
    cli("predict", model, new).refuses("no column 'unit price'")
    model.write_text(model.read_text().replace("5.0", "6.0"))
    cli("predict", model, table).refuses("damaged")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("x,y\n", "no rows"),
        ("x,y\n1,2\n2,2\n3,2\n", "constant"),
        ("x,z\n1,2\n", "no column 'y'"),
        ("x,y\n1,\n2,\n", "empty in every row"),
        ("x,y\n1,1\n1,2\n1,3\n", "does not vary"),
        ("x,y\ninf,1\n1,2\n3,3\n", "infinite"),
    ],
)
def test_a_table_that_cannot_be_fitted(text, words, tmp_path, cli):
    (table := tmp_path / "table.csv").write_text(text)
    cli("fit", table, "--target", "y").refuses(words)


def test_a_model_of_format_1_opens():
    rows = pd.DataFrame({"mass": [4.0, -1.0, None], "kind": ["a", "b", None]})
    prediction = Model.load(FIXTURES / "model-1.json").predict(rows)
    np.testing.assert_equal(prediction.values, [2 * 2 + 3, np.nan, 2 * 3 - 1])
    assert "undefined in row 1" in prediction.notes[-1]


def test_an_estimator_takes_a_data_frame_with_categories(shop):
    X, y = shop.drop(columns="total"), shop["total"]
    estimator = SymbolicRegressor(generations=12, population=40, max_size=30, random_state=1).fit(
        X, y
    )
    assert estimator.score(X, y) == pytest.approx(1)
    assert "town ==" in str(estimator.model_)


def test_a_model_opens_after_a_tool_indents_and_reorders_it(tmp_path):
    stored = json.loads((FIXTURES / "model-1.json").read_text())
    (path := tmp_path / "model.json").write_text(
        json.dumps(dict(reversed(stored.items())), indent=2)
    )
    assert Model.load(path).formulas == stored["formulas"]
