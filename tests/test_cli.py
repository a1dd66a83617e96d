import os
import pty
import subprocess
import sys

import pytest

from tests.test_problems import B

PROBLEM = """
import stgp
from tests.samples import TANKS, Tank, miss

def build(most: int = 4, label: str = "x") -> stgp.Problem:
    "Fill a tank."
    return stgp.Problem.from_states(TANKS, [Tank(0, most)], error=miss, details=lambda p: {"label": label})

problem = stgp.ProblemDefinition(build, presets={"big": {"most": 30, "population": 7}})
"""


@pytest.fixture
def own(tmp_path):
    (path := tmp_path / "own.py").write_text(PROBLEM)
    return path


def test_list(cli):
    names = ["ant", "bin_packing", "blocks", "flexible_job_shop", "job_shop", "least_squares"]
    names += ["multiplexer", "nth", "parity", "quadratic"]
    assert list(cli("list", "--json").json["problems"]) == names
    assert "--set word: str = 'universal'" in cli("list").out


def test_run_gives_one_json_object(cli):
    ran = cli("run", "quadratic", "--seed", 2, "--json")
    fields = {
        "program",
        "score",
        "size",
        "generation",
        "evaluations",
        "seconds",
        "seed",
        "interpreter",
    }
    assert ran.json.keys() >= fields
    assert "generation 0" in ran.err
    assert (
        cli("eval", "quadratic", ran.json["program"], "--json").json["score"]
        == ran.json["score"]
        < 0.1
    )


def test_a_file_with_options_and_presets(cli, own):
    assert cli("eval", own, "pour", "--preset", "big", "--json").json["score"] == 29
    assert (
        cli("eval", own, "pour", "--preset", "big", "--set", "most=2", "--json").json["score"] == 1
    )
    ran = cli("run", own, "--preset", "big", "--population", 5, "--generations", 0, "--json")
    assert ran.json["evaluations"] == 5
    assert "\\x1b[2J" in cli("eval", own, "pour", "--set", "label=\x1b[2J").out


def test_a_trace_shows_the_stack_move_by_move(cli):
    lines = cli("eval", "blocks", B, "--set", "stack=unil", "--trace").out.splitlines()
    assert [line.split()[-1] for line in lines[1:9]] == [
        "unil",
        "uni",
        "univ",
        "unive",
        "univer",
        "univers",
        "universa",
        "universal",
    ]
    found = cli("eval", "blocks", B, "--set", "stack=unil", "--json").json["details"]
    assert found == {"stack": "universal", "moves": 7, "steps": 37}


def test_check(cli):
    assert "least depth" in cli("check", "blocks").out
    report = cli("check", "multiplexer", "--json").json
    assert (report["sufficiency"], report["programs_by_size"]["2"]) == ("proved", 11)


@pytest.mark.parametrize(
    ("args", "words"),
    [
        (["run", "block"], "Did you mean 'blocks'"),
        (["run", "missing.py"], "no such Python file"),
        (["run", "blocks", "--set", "wrd=a"], "Did you mean 'word'"),
        (["run", "blocks", "--set", "loop=for"], "loop must be"),
        (["run", "blocks", "--set", "stack=zz"], "more of 'z'"),
        (["run", "blocks", "--preset", "old"], "no preset 'old'"),
        (["run", "quadratic", "--population", "0"], "population must be"),
        (["run", "quadratic", "--population", "many"], "invalid int"),
        (["run", "quadratic", "--mutation-rate", "2"], "probability"),
        (["run", "parity", "--set", "bits=99"], "from 1 to 20"),
        (["run", "nth", "--interpreter", "columns"], "cannot run this problem"),
        (["eval", "blocks", "DU(MT(CS), CS)"], "must be bool, but CS is Block | None"),
        (["eval", "blocks", "DU(MT(CS)"], "Expected"),
        (["experiment", "quadratic", "--grid", "population"], "KEY=VALUE"),
        (["resume", "nowhere"], "not the folder of a run"),
        (["frobnicate"], "invalid choice"),
    ],
)
def test_bad_input_gets_a_short_message(cli, args, words):
    cli(*args).refuses(words)


def test_a_single_run_cannot_gain_seeds(cli, own, tmp_path):
    assert cli("run", own, "--generations", 0, "--out", tmp_path / "run").status == 0
    cli("resume", tmp_path / "run", "--seeds", 5).refuses("--seeds does not apply")


def test_a_fault_in_a_problems_file_is_placed(cli, tmp_path):
    (path := tmp_path / "bad.py").write_text("import stgp\n@stgp.primitive\ndef f(x) -> int: ...\n")
    cli("run", path).refuses("bad.py, line 2", "'x' of f has no annotation")


def test_progress_is_live_on_a_terminal():
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "stgp", "run", "parity", "--generations", "3", "--json"]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=theirs, env={**os.environ, "TERM": "xterm"}
    ) as process:
        shown = b""
        while b"\x1b[" not in shown:
            shown += os.read(ours, 4096)
        assert process.communicate()[0].startswith(b'{"program"')
    for end in ours, theirs:
        os.close(end)


def test_importing_loads_no_extra():
    code = "import sys, stgp; stgp.evolve, stgp.PrimitiveSet, stgp.library; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    ).stdout
    assert not {"llvmlite", "rich", "joblib", "pandas", "hypothesis", "distributed"} & set(
        loaded.split()
    )


def test_a_trace_tells_the_episodes_changes_from_the_programs(tmp_path, cli):
    (path := tmp_path / "filling.py").write_text(
        "import stgp\nfrom tests.samples import *\n"
        "def run(program, tank):\n    tank.level += not program(tank)\n"
        "def ask(tank: Tank) -> bool: ...\n"
        "problem = stgp.Problem.from_states(stgp.PrimitiveSet([full], signature=ask), [Tank(0, 1)], error=miss, run=run)"
    )
    rows = [line.split()[1:] for line in cli("eval", path, "full", "--trace").out.splitlines()[2:4]]
    assert rows == [
        ["(program)", "False", "Tank(level=0,", "wanted=1)"],
        ["(episode)", "Tank(level=1,", "wanted=1)"],
    ]
