import errno
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import stgp
from stgp import operators as op
from stgp.engine.folder.checkpoint import read_history
from stgp_problems import blocks, boolean, quadratic
from tests.samples import NUMBERS, POINTS, curve_problem, noisy_fitness, story

SETTINGS = {"seed": 2, "population": 30, "max_size": 25}
FIXTURES = Path(__file__).parent / "fixtures"


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).glob("*.json")}


@pytest.mark.parametrize(
    ("build", "settings"),
    [
        (curve_problem, {"restart": 2}),
        (curve_problem, {"selection": op.Nsga2(), "breeding": op.Pipeline(), "initial": ["x"]}),
        (curve_problem, {"case_rate": 0.4}),
        (curve_problem, {"case_rate": 0.3, "case_sampling": op.InformedSampling(interval=4)}),
        (curve_problem, {"islands": 3, "migration_interval": 5}),
        (lambda: stgp.Problem(NUMBERS, fitness=noisy_fitness), {}),
        (lambda: boolean.build_parity(6, "evolving"), {}),
        (lambda: blocks.build("banana"), {"population": 100, "polish": 1000}),
    ],
)
def test_ten_generations_and_ten_more_are_twenty(build, settings, tmp_path):
    settings = {**SETTINGS, **settings}
    stgp.evolve(build(), **settings, generations=10, out=tmp_path)
    resumed = stgp.resume(tmp_path, build(), generations=20)
    assert story(resumed) == story(stgp.evolve(build(), **settings, generations=20))
    assert story(stgp.resume(tmp_path, build())) == story(resumed)


def test_counterexamples_are_found_again(tmp_path):
    def harder(program):
        return [(x, x**5) for x in POINTS if abs(program(x) - x**5) > 1e-9][:1]

    def build():
        return stgp.Problem.from_examples(NUMBERS, [(0.0, 0.0)], counterexamples=harder)

    run = stgp.generations(build(), **SETTINGS, generations=8, out=tmp_path)
    assert [next(run) for _ in range(2)][-1].progress.challenged
    run.close()
    assert story(stgp.resume(tmp_path, build())) == story(
        stgp.evolve(build(), **SETTINGS, generations=8)
    )


def test_your_own_operator_must_be_given_again(tmp_path):
    def idle(expr, space, rng):
        return expr

    stgp.evolve(curve_problem(), **SETTINGS, generations=1, mutation=idle, out=tmp_path)
    with pytest.raises(stgp.StgpError, match="your own idle; pass `mutation=` again"):
        stgp.resume(tmp_path, curve_problem())
    assert len(stgp.resume(tmp_path, curve_problem(), mutation=idle, generations=3).history) == 4


@pytest.mark.parametrize(
    ("problem", "settings", "message"),
    [
        (quadratic.build, {}, "another primitive set"),
        (lambda: stgp.Problem.from_examples(NUMBERS, [(x, x) for x in POINTS]), {}, "of the cases"),
        (lambda: curve_problem(error=lambda got, wanted: 3.0), {}, "now scores"),
        (lambda: curve_problem(target=1), {}, "its target was"),
        (curve_problem, {"population": 31}, "cannot change"),
    ],
)
def test_a_changed_problem_is_refused_and_the_files_survive(problem, settings, message, tmp_path):
    stgp.evolve(curve_problem(), **SETTINGS, generations=2, out=tmp_path)
    before = contents(tmp_path)
    with pytest.raises(stgp.StgpError, match=message):
        stgp.resume(tmp_path, problem(), generations=5, **settings)
    assert contents(tmp_path) == before


def test_a_folder_is_neither_overwritten_nor_shared(tmp_path, cli):
    command = "run", "quadratic", "--generations", 1, "--out", tmp_path
    (notes := tmp_path / "notes.txt").write_text("mine")
    cli(*command).refuses("exists already")
    assert os.listdir(tmp_path) == ["notes.txt"]
    assert cli(*command, "--force").status == 0
    assert notes.read_text() == "mine"
    run = stgp.generations(curve_problem(), **SETTINGS, out=tmp_path, force=True)
    next(run)
    cli(*command, "--force").refuses("another run is using it")
    with pytest.raises(stgp.StgpError, match="another run is using it"):
        stgp.resume(tmp_path, curve_problem())
    run.close()
    cli("resume", tmp_path).refuses("--problem")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text[: len(text) // 2], "damaged"),
        (lambda text: text.replace('"evaluations":', '"evaluations":1,"was":', 1), "checksum"),
        (lambda text: text.replace('"format":1', '"format":2'), "Upgrade stgp"),
        (lambda text: '{"some": "thing"}', "not a checkpoint"),
        (lambda text: (FIXTURES / "run-1" / "checkpoint.json").read_text(), "another run"),
    ],
)
def test_a_damaged_foreign_or_newer_folder(change, message, tmp_path, cli):
    cli("run", "quadratic", "--generations", 1, "--out", tmp_path)
    path = tmp_path / "checkpoint.json"
    path.write_text(change(path.read_text()))
    before = contents(tmp_path)
    for command in "resume", "report":
        cli(command, tmp_path).refuses(message)
    assert contents(tmp_path) == before


def test_a_full_disk_is_reported_and_loses_nothing(tmp_path, cli, monkeypatch):
    cli("run", "parity", "--seed", 1, "--population", 30, "--generations", 2, "--out", tmp_path)
    before, sync, calls = contents(tmp_path), os.fsync, []

    def filling(descriptor):
        calls.append(sync(descriptor))
        if len(calls) > 1:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", filling)
    with pytest.warns(RuntimeWarning, match="No space left"):
        result = stgp.resume(tmp_path, boolean.build_parity(), generations=5)
    monkeypatch.undo()
    assert "No space left" in result.save_error
    assert contents(tmp_path)["checkpoint.json"] == before["checkpoint.json"]
    assert story(stgp.resume(tmp_path, boolean.build_parity())) == story(result)


def test_a_folder_of_format_1_opens(tmp_path, cli):
    folder = shutil.copytree(FIXTURES / "run-1", tmp_path / "run")
    stored = read_history(json.loads((folder / "checkpoint.json").read_text())["history"])
    assert cli("report", folder).status == 0
    assert cli("resume", folder, "--generations", 6, "--json").json["evaluations"] == 7 * 12
    assert (
        read_history(json.loads((folder / "checkpoint.json").read_text())["history"])[:4] == stored
    )


def started(folder, *args):
    """A command, once it has saved something new."""

    def stamp():
        return (folder / "checkpoint.json").exists() and (
            folder / "checkpoint.json"
        ).stat().st_mtime_ns

    before = stamp()
    process = subprocess.Popen(
        [sys.executable, "-m", "stgp", *args, "--json"],
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
    )
    while stamp() == before and process.poll() is None:
        time.sleep(0.005)
    return process


def test_a_run_that_is_killed_again_and_again_ends_as_an_unbroken_one(tmp_path, cli, rng):
    kills = int(os.environ.get("STGP_KILLS", "4"))
    command = ["run", "parity", "--set", "bits=11", "--seed", "1", "--population", "60"]
    folder, statuses = tmp_path / "broken", []
    for number in range(kills):
        with started(
            folder,
            *(
                ["resume", folder]
                if number
                else [*command, "--generations", "10000000", "--out", folder]
            ),
        ) as process:
            time.sleep(rng.uniform(0, 0.25))
            process.kill()
        statuses.append(process.returncode)
    saved = json.loads((folder / "checkpoint.json").read_text())["history"]["generation"][-1]
    budget = "--generations", saved + 20, "--json"
    ends = [
        cli("resume", folder, *budget).json,
        cli(*command, *budget, "--out", tmp_path / "whole").json,
    ]
    assert set(statuses) == {1 if sys.platform == "win32" else -signal.SIGKILL}
    assert ends[0] | {"seconds": 0} == ends[1] | {"seconds": 0}
    histories = [
        json.loads((tmp_path / name / "checkpoint.json").read_text())["history"]
        for name in ("broken", "whole")
    ]
    assert read_history(histories[0]) == read_history(histories[1])


@pytest.mark.skipif(sys.platform == "win32", reason="A process cannot be sent these signals.")
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_a_native_run_with_its_best(number, tmp_path):
    command = "run", "blocks", "--preset", "classic", "--generations", "1000000", "--out", tmp_path
    with started(tmp_path, *command) as process:
        process.send_signal(number)
        printed = json.loads(process.communicate(timeout=60)[0])
    assert (process.returncode, printed["stopped"]) == (130, "interrupted")
    assert (
        json.loads((tmp_path / "best.json").read_text())["top"][0]["program"] == printed["program"]
    )
