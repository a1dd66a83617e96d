import csv
import json
from xml.etree import ElementTree

import pytest

import stgp
from stgp.experiments.statistics import effort, wilson
from stgp_problems import boolean
from tests.samples import NUMBERS, POINTS, curve_problem


def test_the_interval_and_the_effort_have_their_known_values():
    assert wilson(8, 10) == pytest.approx((0.4902, 0.9433), abs=1e-4)
    assert wilson(0, 30) == pytest.approx((0, 0.1135), abs=1e-4)
    assert wilson(30, 30)[1] == 1
    assert effort([1000, 2000, 50_000], 4) == 7 * 2000
    assert (effort([500] * 3, 3), effort([], 3)) == (500, None)


def test_a_grid_of_options_and_settings_on_any_number_of_cores():
    given = {"seeds": 3, "grid": {"bits": [2, 6], "population": [30, 40]}, "generations": 12}
    results = stgp.experiment(boolean.parity, **given, workers=2)
    assert results == stgp.experiment(boolean.parity, **given, workers=1)
    assert [outcome.figures["successes"] > 0 for outcome in results.outcomes] == [1, 1, 0, 0]
    alone = stgp.evolve(boolean.build_parity(2), seed=2, population=40, generations=12)
    assert results.outcomes[1].trials[1].success == (alone.best.generation, alone.evaluations)


def test_the_command_writes_each_form_and_resumes(tmp_path, cli):
    command = (
        "experiment",
        "blocks",
        "--set",
        "stack=",
        "--grid",
        "word==1+,ab",
        "--generations",
        2,
        "--workers",
        1,
    )
    assert "95% interval" in cli(*command, "--seeds", 2, "--out", tmp_path).out
    cli(*command, "--out", tmp_path).refuses("exists already")
    kept = (tmp_path / "trial-0-1.json").stat().st_mtime_ns
    (tmp_path / "trial-1-2.json").unlink()
    resumed = cli("resume", tmp_path, "--seeds", 3, "--workers", 1, "--json").json
    assert (tmp_path / "trial-0-1.json").stat().st_mtime_ns == kept
    assert resumed == json.loads((tmp_path / "results.json").read_text())
    with (tmp_path / "results.csv").open() as file:
        assert [(row["word"], row["runs"]) for row in csv.DictReader(file)] == [
            ("'=1+", "3"),
            ("ab", "3"),
        ]
    for name in "fitness.svg", "success.svg":
        assert len(ElementTree.parse(tmp_path / name).findall("{*}polyline")) == 2


def test_stored_trials_count_only_for_the_same_problem(tmp_path):
    given = {"seeds": 1, "population": 10, "generations": 1, "out": tmp_path, "resume": True}
    assert stgp.experiment(curve_problem(), **given) == stgp.experiment(curve_problem(), **given)
    with pytest.raises(stgp.StgpError, match="had another checksum of the cases"):
        stgp.experiment(stgp.Problem.from_examples(NUMBERS, [(x, x) for x in POINTS]), **given)


def test_the_table_has_the_score_of_the_program_that_validation_chose():
    examples, validation = [(x, x**3 + x * x) for x in POINTS], [(x, x) for x in POINTS]
    problem = stgp.Problem.from_examples(NUMBERS, examples, validation=validation)
    (outcome,) = stgp.experiment(problem, seeds=1, population=30, generations=5, workers=1).outcomes
    (trial,) = outcome.trials
    assert outcome.figures["median_score"] == problem.score(trial.program).value > trial.curve[-1]


def test_an_interval_is_not_rounded_to_certainty():
    trial = stgp.Trial(1, "x", 0.0, 1, 10, (0, 10), (0,), (0.0,), 0.1)
    assert "99.6% to 100%" in str(stgp.Experiment((stgp.Outcome({}, (trial,) * 1000),)))
