import json
import math
import shutil

import numpy as np
import pandas as pd
import pytest

import stgp
from stgp.engine.folder.checkpoint import read_history
from stgp.engine.folder.serialization import stored_settings
from stgp.experiments import scoring_check
from stgp.runs import read_fit
from stgp.tables.model import Model
from tests import format_1, format_1_models
from tests.format_1 import EXPERIMENTS, FOLDER, RUNS, SETTINGS


def copied(name, tmp_path):
    return shutil.copytree(FOLDER / name, tmp_path / name)


def read(path):
    return json.loads(path.read_text())


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.glob("*.json")}


@pytest.mark.parametrize("name", RUNS)
def test_an_unfinished_run_opens_and_resumes(name, tmp_path, cli):
    folder, (build, _) = copied(f"run-{name}", tmp_path), RUNS[name]
    history = read_history(read(folder / "checkpoint.json")["history"])
    best = read(folder / "best.json")["top"][0]
    assert cli("report", folder).status == 0
    assert "<svg" in (folder / "report.html").read_text()
    as_stored = stgp.resume(folder, build(), generations=history[-1].generation)
    assert list(as_stored.history) == history
    if name not in ("seeded", "noisy"):
        assert (str(as_stored.best.expr), as_stored.best.score.value) == (
            best["program"],
            pytest.approx(best["score"], rel=1e-12),
        )
        assert as_stored.best.generation == best["generation"]
    assert best["program"] in [str(each.expr) for each in as_stored.top(20)]

    result = stgp.resume(copied(f"run-{name}", tmp_path / "again"), build())
    assert list(result.history[: len(history)]) == history
    assert history[-1].generation < result.history[-1].generation == SETTINGS["generations"]
    if name not in ("seeded", "noisy", "counterexamples"):
        assert result.best.score.value <= best["score"]
    assert cli("report", tmp_path / "again" / folder.name).status == 0


@pytest.mark.parametrize(
    ("name", "problem"),
    [
        ("plain", lambda: format_1.curve(wanted=math.sin)),
        ("seeded", lambda: format_1.seeded(math.sin)),
    ],
)
def test_a_changed_problem_is_refused(name, problem, tmp_path):
    run, trials = copied(f"run-{name}", tmp_path), copied(f"experiment-{name}", tmp_path)
    before = contents(run), contents(trials)
    with pytest.raises(stgp.StgpError, match="now scores"):
        stgp.resume(run, problem())
    with pytest.raises(stgp.StgpError, match="now scores"):
        stgp.experiment(problem(), **SETTINGS, seeds=3, workers=1, out=trials, resume=True)
    assert (contents(run), contents(trials)) == before


def test_a_changed_problem_with_counterexamples_is_refused(tmp_path):
    problem = stgp.Problem.from_examples(
        format_1.numbers(), [(1.0, 50.0)], counterexamples=lambda program: []
    )
    folder = copied("experiment-counterexamples", tmp_path)
    with pytest.raises(stgp.StgpError, match="now scores"):
        stgp.experiment(problem, **SETTINGS, seeds=3, workers=1, out=folder, resume=True)


@pytest.mark.parametrize("name", EXPERIMENTS)
def test_an_experiment_gains_seeds(name, tmp_path):
    folder = copied(f"experiment-{name}", tmp_path)
    stored = [read(folder / f"trial-0-{seed}.json") for seed in (1, 2)]
    for seeds in 3, 4:
        given = {"seeds": seeds, "workers": 1, "out": folder, "resume": True}
        (outcome,) = stgp.experiment(EXPERIMENTS[name](), **SETTINGS, **given).outcomes
        assert len(outcome.trials) == seeds
        assert [(t.program, t.score) for t in outcome.trials[:2]] == [
            (t["program"], t["score"]) for t in stored
        ]


def test_the_command_finishes_an_experiment(tmp_path, cli):
    folder = copied("experiment-command", tmp_path)
    kept = read(folder / "trial-1-1.json")["program"]
    settings = cli("resume", folder, "--workers", 1, "--json").json["settings"]
    assert [setting["runs"] for setting in settings] == [2, 2]
    assert settings[1]["trials"][0]["program"] == kept


def test_a_setting_that_a_plan_lacks_had_its_default(tmp_path, monkeypatch):
    given = {"seeds": 1, "out": tmp_path, "resume": True}

    def with_fewer_keys(settings):
        stored = stored_settings(settings)
        del stored["elites"], stored["crossover"]["children"]
        return stored

    with monkeypatch.context() as patch:
        patch.setattr("stgp.experiments.folder.stored_settings", with_fewer_keys)
        first = stgp.experiment(format_1.curve(), **SETTINGS, **given)
    with pytest.raises(stgp.StgpError, match="had another elites"):
        stgp.experiment(format_1.curve(), **SETTINGS, **given, elites=2)
    assert stgp.experiment(format_1.curve(), **SETTINGS, **given) == first


def test_the_check_of_an_experiment_does_not_depend_on_the_generator(tmp_path, monkeypatch):
    given = {**SETTINGS, "seeds": 1, "out": tmp_path, "resume": True}
    first = stgp.experiment(format_1.seeded(), **given)
    monkeypatch.setattr(scoring_check, "sample_of_programs", lambda p, _: [p.primitives.parse("x")])
    (tmp_path / "trial-0-1.json").unlink()
    with pytest.raises(stgp.StgpError, match="now scores"):
        stgp.experiment(format_1.seeded(math.sin), **given)
    assert stgp.experiment(format_1.seeded(), **given) == first


def test_a_saved_program_and_a_saved_model_open():
    primitives = format_1.numbers(format_1.twice)
    expr = primitives.load(FOLDER / "program.json")
    assert (str(expr), primitives.compile(expr)(1.0)) == (format_1.PROGRAM, 16.0)
    values = Model.load(FOLDER / "model.json").predict(pd.DataFrame({"x": [2.0, 10.0]})).values
    assert values == pytest.approx([13, 301])


MODELS = format_1_models.FOLDER
PREDICTED = read(MODELS / "predicted.json")
# Release 0.1.0 wrongly gave NaN for two rows, on which only the branch not taken is undefined.
for _predicted in PREDICTED["every-function"].values():
    _predicted["scores"][0][3:5] = (
        math.exp(0.5) - math.sin(-1) ** 2 + math.tanh(-1) + 7,
        math.exp(-0.5) - math.sin(1) ** 2 + 7,
    )


@pytest.mark.parametrize("name", PREDICTED)
def test_a_model_predicts_exactly_as_it_did(name, tmp_path):
    model = Model.load(MODELS / f"{name}.json", [format_1_models.ramp])
    model.save(tmp_path / "again.json")
    for one in model, Model.load(tmp_path / "again.json", [format_1_models.ramp]):
        for source, found in format_1_models.predictions(one, MODELS).items():
            wanted = PREDICTED[name][source]
            # Only the last digit of a function such as `sin` may depend on the processor.
            np.testing.assert_allclose(found["scores"], wanted["scores"], rtol=1e-14)
            if model.classes:
                assert found["values"] == wanted["values"]
            else:
                np.testing.assert_equal(found["values"], found["scores"][0])


@pytest.mark.parametrize(("target", "output", "size"), [("cost", "cost", 21), ("big", "yes", 23)])
def test_the_folder_of_a_fit_keeps_its_page(target, output, size, tmp_path, cli):
    folder = shutil.copytree(MODELS / f"run-{target}", tmp_path / "run")
    stored, report = read(folder / "predictions.json"), read_fit(folder)
    front = report["front"]
    assert [[row["size"], row["figure"], row["formula"]] for row in front] == stored["front"]
    assert [(row["output"], row["size"]) for row in front if row["chosen"]] == [(output, size)]
    assert report["targets"][0]["predicted"] == stored["predicted"]
    assert cli("report", folder).status == 0
    assert "net mass" in (folder / "report.html").read_text()
    cli("resume", folder).refuses(str(folder))
