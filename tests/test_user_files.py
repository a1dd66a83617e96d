"""Only what stgp wrote is replaced, and what it stored is used only with the same problem."""

import dataclasses
import enum
import functools
import json
import os
import random
import shutil
import subprocess
import sys

import numpy as np
import pytest

import stgp
from stgp import constant, primitive
from stgp.interpreters.digests import digest
from tests.samples import NUMBERS, set_of

RUN = "run", "quadratic", "--generations", 1, "--population", 20
EXPERIMENT = "experiment", *RUN[1:], "--seeds", 1, "--workers", 1
SMALL = {"seed": 1, "population": 20, "generations": 2}


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize(
    ("command", "name"),
    [
        *((RUN, name) for name in ("run.json", "best.json", "checkpoint.json", ".lock")),
        *((EXPERIMENT, name) for name in ("results.csv", "fitness.svg", "trial-0-1.json")),
    ],
)
def test_force_refuses_a_users_file_that_is_in_the_way(command, name, tmp_path, cli):
    (tmp_path / name).write_text('{"mine": 1}')
    cli(*command, "--out", tmp_path, "--force").refuses("stgp did not write")
    assert contents(tmp_path) == {name: b'{"mine": 1}'}


def test_force_clears_its_own_files_and_leaves_the_others(tmp_path, cli):
    assert cli(*EXPERIMENT, "--out", tmp_path).status == 0
    assert cli(*EXPERIMENT, "--out", tmp_path, "--force").status == 0
    assert cli(*RUN, "--out", tmp_path, "--force").status == 0
    assert cli("report", tmp_path).status == cli("report", tmp_path).status == 0
    assert cli(*RUN, "--out", tmp_path, "--force").status == 0
    assert contents(tmp_path).keys() - {".lock"} == {"run.json", "best.json", "checkpoint.json"}
    names = "predictions.json", "experiment.json", "report.html", "trial-a-b.json", ".a.json.1.tmp"
    for name in names:
        (tmp_path / name).write_text("mine")
    assert cli(*RUN, "--out", tmp_path, "--force").status == 0
    assert cli("resume", tmp_path, "--generations", 2).status == 0
    cli("report", tmp_path).refuses("even --force")
    assert {contents(tmp_path)[name] for name in names} == {b"mine"}


def test_force_replaces_one_file_only_if_stgp_wrote_it(tmp_path, cli):
    (examples := tmp_path / "examples.jsonl").write_text('{"x": 2, "output": 2}\n')
    (table := tmp_path / "t.csv").write_text("x,y\n" + "".join(f"{n},{n / 3}\n" for n in range(30)))
    cli(*RUN, "--out", tmp_path / "run")
    fit = "fit", table, "--target", "y", "--generations", 1, "--population", 20
    for command in ("synth", examples, "--workers", 1), fit, ("report", tmp_path / "run"):
        (out := tmp_path / "out").write_text("mine")
        cli(*command, "--out", out, "--force").refuses("even --force")
        assert out.read_text() == "mine"
        out.unlink()
        assert cli(*command, "--out", out).status == 0
        assert cli(*command, "--out", out, "--force").status == 0


def test_the_lock_outlasts_a_copy_of_the_folder(tmp_path):
    problem = stgp.Problem(NUMBERS, fitness=lambda program: program(1.0))
    run = stgp.generations(problem, **SMALL, out=tmp_path / "run")
    next(run)
    shutil.copytree(tmp_path / "run", tmp_path / "copy")
    command = [sys.executable, "-m", "stgp", *map(str, RUN), "--force", "--out", tmp_path / "run"]
    assert (
        "another run is using it" in subprocess.run(command, capture_output=True, text=True).stderr
    )
    assert len(stgp.resume(tmp_path / "copy", problem).history) == 3
    run.close()


@dataclasses.dataclass
class Material:
    strength: object

    @functools.cached_property
    def weight(self):
        return 1.0


@primitive
def weigh(material: Material) -> float:
    return material.weight


@pytest.mark.parametrize(
    "wrap", [float, lambda n: np.full(2000, n), lambda n: {"a": {n}}, lambda n: Material([n])]
)
def test_a_changed_named_constant_is_refused(wrap, tmp_path):
    def build(number):
        return set_of([weigh, constant(Material(wrap(number)), name="steel")], {}, float)

    path = tmp_path / "program.json"
    (first := build(1)).save(first.parse("weigh(steel)"), path)
    assert str(build(1).load(path)) == "weigh(steel)"
    with pytest.raises(stgp.StgpError, match="steel had another value"):
        build(2).load(path)
    stgp.evolve(stgp.Problem(first, fitness=lambda p: p()), **SMALL, out=tmp_path / "run")
    with pytest.raises(stgp.StgpError, match="checksum of steel"):
        stgp.resume(tmp_path / "run", stgp.Problem(build(2), fitness=lambda p: p()))
    (document := json.loads(path.read_text())).pop("constants")
    path.write_text(json.dumps(document))
    assert str(build(1).load(path)) == "weigh(steel)"


def test_a_changed_enum_member_is_refused(tmp_path):
    def build(value):
        return set_of([], {}, enum.Enum("Metal", {"STEEL": value}))

    (first := build(1)).save(first.parse("Metal.STEEL"), tmp_path / "program.json")
    with pytest.raises(stgp.StgpError, match="another value"):
        build(2).load(tmp_path / "program.json")


def test_a_checksum_is_the_same_in_every_process():
    value = "[{'a', 'b', 'c'}, {'x': 0.1 + 0.2}, np.arange(3) / 7, np.random.default_rng(0), int]"
    code = f"import numpy as np, stgp.interpreters.digests as d; print(d.digest({value}))"
    env = {**os.environ, "PYTHONHASHSEED": "7"}
    printed = subprocess.check_output([sys.executable, "-c", code], env=env, text=True)
    assert printed.strip() == digest(eval(value.replace("0.1 + 0.2", "0.3")))


def test_an_edited_case_is_refused_though_no_sample_has_it(tmp_path):
    examples = [(float(n), n**3 + 0.5) for n in range(40)]
    stgp.evolve(
        stgp.Problem.from_examples(NUMBERS, examples), **SMALL, case_rate=0.05, out=tmp_path
    )
    for index in 7, 8:
        edited = [*examples[:index], (float(index), 0.0), *examples[index + 1 :]]
        with pytest.raises(stgp.StgpError, match="checksum of the cases"):
            stgp.resume(tmp_path, stgp.Problem.from_examples(NUMBERS, edited))


class Simulator:
    def __init__(self, targets):
        self.targets, self.calls, self.rng = np.array(targets), 0, random.Random()

    def fitness(self, program):
        self.calls += 1
        return abs(program(2.0) - self.targets[0]) + self.rng.random()

    def squared(self, program):
        return self.fitness(program) ** 2


def test_a_noisy_problem_resumes_only_if_it_is_the_same(tmp_path):
    def noisy(fitness):
        return stgp.Problem(NUMBERS, fitness=fitness)

    used = Simulator([7.5])
    stgp.evolve(noisy(used.fitness), **SMALL, out=tmp_path)
    for fitness in Simulator([7.6]).fitness, Simulator([7.5]).squared:
        with pytest.raises(stgp.StgpError, match=r"(targets|code of .*) is not the same"):
            stgp.resume(tmp_path, noisy(fitness), generations=3)
    assert len(stgp.resume(tmp_path, noisy(used.fitness), generations=3).history) == 4
    assert len(stgp.resume(tmp_path, noisy(Simulator([7.5]).fitness), generations=4).history) == 5


def test_a_noisy_experiment_resumes_only_if_it_is_the_same(tmp_path):
    def conduct(target):
        problem = stgp.Problem(NUMBERS, fitness=Simulator([target]).fitness)
        options = {"population": 20, "generations": 1, "workers": 1}
        stgp.experiment(problem, seeds=1, **options, out=tmp_path, resume=True)

    conduct(7.5)
    conduct(7.5)
    with pytest.raises(stgp.StgpError, match="targets"):
        conduct(7.6)
