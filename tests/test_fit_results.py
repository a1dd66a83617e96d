import io
import json
import signal
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pytest

import stgp
from stgp.runs import read_fit
from stgp.tables import Model, fit, resume

QUICK = {"seed": 1, "generations": 3, "population": 20, "max_size": 20, "workers": 1}
FLAGS = "--seed", 1, "--generations", 3, "--population", 20, "--max-size", 20, "--workers", 1
RAMP = """\
import pathlib
import stgp

KNEE = 2.5

@stgp.primitive
def ramp(x: float) -> float:
    return x - KNEE if x > KNEE else 0.0
"""


@pytest.fixture
def table(rng):
    frame = pd.DataFrame(rng.uniform(1, 5, (100, 3)), columns=["x", "t", "spare"])
    return frame.assign(y=3 * frame["x"] + np.sin(frame["t"]) + rng.normal(size=100) / 9)


@pytest.fixture
def path(table, tmp_path):
    table.to_csv(tmp_path / "table.csv", index=False)
    return tmp_path / "table.csv"


def test_predict_says_which_rows_are_outside_the_ranges(table, tmp_path, cli):
    table["y"] = 2 * table["x"]
    fit(table, "y", **QUICK).model.save(file := tmp_path / "model.json")
    model = Model.load(file)
    assert model.ranges["x"] == (table["x"].min(), table["x"].max())
    assert model.predict(table).notes == []
    rows = pd.DataFrame({"x": [3, 0.5, None, 9], "spare": 99})
    prediction = model.predict(rows)
    assert prediction.outside.tolist() == [False, True, False, True]
    assert "'x' is outside the range" in prediction.notes[-1]
    assert "2 rows (1, 3)" in prediction.notes[-1]
    rows.to_csv(tmp_path / "rows.csv", index=False)
    ran = cli("predict", file, tmp_path / "rows.csv")
    assert "2 rows (3, 5)" in ran.err
    assert pd.read_csv(io.StringIO(ran.out))["outside range"].tolist() == [False, True, False, True]


def test_any_formula_of_the_front_can_be_chosen(table):
    found = fit(table, "y", **QUICK)
    assert len(found.front) > 2
    for entry in found.front:
        chosen = found.choose(entry.size)
        assert chosen.model == found.choose(entry).model == entry.model
        assert (chosen.training, chosen.held_out) == (entry.training, entry.held_out)
        assert f"*  {entry.size} " in str(chosen)
    assert found.choose(2).choose("default").model == found.model
    best = min(found.front, key=lambda entry: entry.validated)
    assert found.choose("accurate").model == best.model
    assert fit(table, "y", choice=2, **QUICK).model.size == 1


def test_the_command_chooses_again_from_a_model_or_a_run(path, tmp_path, cli):
    model, run, small = tmp_path / "model.json", tmp_path / "run", tmp_path / "small.json"
    fitted = cli("fit", path, "--target", "y", *FLAGS, "--out", model, "--run", run, "--json").json
    front = fitted["details"]["front"]
    path.rename(moved := tmp_path / "moved.csv")
    for source in model, run:
        assert cli("choose", source, "--json").json["details"]["front"] == front
        assert all(row["formula"] in cli("choose", source).out for row in front)
    ran = cli("choose", model, front[1]["size"], "--out", small, "--export", "latex")
    assert f"y = {front[1]['formula']}\n" in ran.out
    assert f"held out: r2 {front[1]['held_out']['r2']:.6g}" in ran.out
    assert cli("predict", small, moved).out == (
        cli("predict", model, moved, "--choose", front[1]["size"]).out
    )
    assert Model.load(small).choose("default") == Model.load(model) != Model.load(small)
    cli("choose", model, "best").refuses("a size from the front")
    cli("choose", model, 1, "--out", model).refuses("exists already")
    assert cli("resume", run, "--table", moved, "--choose", 1).status == 0
    assert [row["size"] for row in read_fit(run)["front"] if row["chosen"]] == [1]


def test_one_class_of_several_has_its_formula_chosen(table):
    table["y"] = np.array(["low", "mid", "high"])[np.digitize(table["x"], [2.3, 3.7])]
    found = fit(table, "y", **QUICK)
    chosen = found.choose({"low": 1})
    sizes = [expr.size for expr in found.model.exprs]
    assert [expr.size for expr in chosen.model.exprs] == [sizes[0], 1, sizes[2]]
    assert chosen.training["log_loss"] > found.training["log_loss"]


def test_the_code_in_a_model_runs_only_on_request(table, path, tmp_path, cli):
    table.assign(y=2 * (table["x"] - 2.5).clip(0)).to_csv(path, index=False)
    (code := tmp_path / "mine.py").write_text(RAMP)
    model, flags = tmp_path / "model.json", ("--code", code, "--start", "ramp(x)")
    assert "y = 2*ramp(x)" in cli("fit", path, "--target", "y", *FLAGS, *flags, "--out", model).out
    wanted = cli("predict", model, path, "--code", code).out
    code.write_text(RAMP.replace("2.5", "2.6"))
    cli("predict", model, path, "--code", code).refuses("another function called ramp")
    code.unlink()
    assert cli("predict", model, path, "--trust").out == wanted

    stored, mark = json.loads(model.read_text()), tmp_path / "ran"
    stored["own_functions"][0]["source"] += f"open({str(mark)!r}, 'w').close()\n"
    stgp.storage.write_document(model, "model", 2, stored, sealed=True)
    cli("predict", model, path).refuses("your own primitive ramp", "--trust")
    with pytest.raises(stgp.StgpError, match="your own primitive ramp"):
        Model.load(model)
    assert "2*ramp(x)" in cli("choose", model).out
    cli("choose", model, 1, "--out", plain := tmp_path / "plain.json")
    with pytest.raises(stgp.StgpError, match="your own primitive ramp"):
        Model.load(plain).choose("default").predict(table)
    assert not mark.exists()
    trusted = Model.load(plain, trust=True).choose("default")
    assert mark.exists()
    assert trusted.predict(pd.DataFrame({"x": [3.0]})).values == [1]
    exec(trusted.to_python(), scope := {})
    assert scope["predict"](3.0) == 1


@pytest.mark.parametrize("targets", ["y", ["y", "t"]])
def test_an_interrupted_fit_resumes_as_if_it_had_not_stopped(targets, table, tmp_path):
    def interrupt(share, line):
        if "generation 2" in line:
            raise KeyboardInterrupt

    options = QUICK | {"generations": 4, "weights": table["x"], "start": "a*sin(x)"}
    assert fit(table, targets, **options, out=tmp_path, watch=interrupt).interrupted
    with pytest.raises(stgp.StgpError, match="array of weights"):
        resume(tmp_path, table)
    with pytest.raises(stgp.StgpError, match="was of a data frame"):
        resume(tmp_path, weights=table["x"])
    resumed, whole = resume(tmp_path, table, weights=table["x"]), fit(table, targets, **options)
    assert not resumed.interrupted
    assert (resumed.model, resumed.notes) == (whole.model, whole.notes)
    assert [entry.formula for entry in resumed.front] == [entry.formula for entry in whole.front]
    assert Model.load(tmp_path) == whole.model


def test_a_finished_fit_goes_on_with_a_larger_budget(table, path, tmp_path, cli):
    command, run = ("fit", path, "--target", "y", *FLAGS), tmp_path / "run"
    first = cli(*command, "--run", run, "--json").json
    again = cli("resume", run, "--json")
    assert again.json["program"] == first["program"]
    assert "give a larger --seconds" in again.err
    longer = cli("resume", run, "--generations", 4, "--json", "--out", tmp_path / "model.json").json
    assert (longer["generation"], longer["seed"]) == (4, 1)
    assert Model.load(tmp_path / "model.json").formulas == [longer["program"]]
    assert read_fit(run)["progress"][0]["generations"] == list(range(5))
    cli("resume", run, "--patience", 2).refuses("--patience does not apply to a fit")
    table.assign(y=table["y"] + 1).to_csv(path, index=False)
    cli("resume", run).refuses("not the one", "--warm-start")


def test_force_leaves_nothing_of_an_earlier_fit_and_all_of_the_users(table, tmp_path):
    options = QUICK | {"generations": 0, "out": tmp_path}
    fit(table, ["y", "t"], **options)
    (mine := tmp_path / "search-2" / "notes.txt").write_text("mine")
    with pytest.raises(stgp.StgpError, match="exists already"):
        fit(table, "y", **options)
    fit(table, "y", **options, force=True)
    assert not list(mine.parent.glob("*.json"))
    assert mine.read_text() == "mine"


@pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="It needs SIGKILL.")
def test_a_killed_fit_resumes_and_a_running_one_is_locked(path, tmp_path, cli):
    run = tmp_path / "run"
    command = (
        "-m",
        "stgp",
        "fit",
        path,
        "--target",
        "y",
        "--population",
        20,
        "--max-size",
        20,
        "--seconds",
        100,
    )
    with subprocess.Popen(
        [sys.executable, *map(str, command), "--run", run], stderr=subprocess.DEVNULL
    ) as process:
        try:
            while process.poll() is None and not (run / "search-1" / "checkpoint.json").exists():
                time.sleep(0.02)
            cli("resume", run).refuses("another run is using it")
        finally:
            process.kill()
    cli("choose", run).refuses("not chosen a formula yet")
    assert cli("resume", run, "--generations", 2, "--json").json["score"] > 0.9


def test_a_saved_model_has_no_text_of_a_column_that_it_does_not_use(tmp_path):
    emails = [f"person{n % 40}@example.org" for n in range(120)]
    table = pd.DataFrame({"x": range(120), "email": emails, "y": range(1, 241, 2)})
    model = fit(table, "y", seed=1, generations=1, out=tmp_path / "run").model
    model.save(tmp_path / "model.json")
    assert Model.load(tmp_path / "model.json") == model
    for path in tmp_path.rglob("*.json"):
        assert "@example.org" not in path.read_text(encoding="utf-8"), path


@pytest.mark.parametrize("classes", [(0, 1), (False, True), (0.5, 1.5), ("0", "b")])
def test_a_class_is_predicted_as_the_value_that_the_table_had(classes, tmp_path):
    table = pd.DataFrame({"x": range(40), "y": [classes[n >= 20] for n in range(40)]})
    fit(table, "y", seed=1, generations=1).model.save(tmp_path / "model.json")
    model = Model.load(tmp_path / "model.json")
    exec(model.to_python(), names := {})
    predicted = [*model.predict(table).values[[0, -1]], names["predict"](0), names["predict"](39)]
    assert list(map(repr, predicted)) == list(map(repr, classes * 2))
