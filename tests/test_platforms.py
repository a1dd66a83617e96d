"""What differs between operating systems and versions of Python. `tests/wine.sh` runs these too."""

import _thread
import concurrent.futures
import math
import os
import re
import subprocess
import sys
import textwrap
import threading
import time

import numpy as np
import psutil
import pytest

import stgp
from stgp.compiler.function import NativeFunction
from tests import readme
from tests.samples import NUMBERS


def python(*args, **env):
    """The standard output of a process that succeeds, and has nothing to warn of."""
    command = [sys.executable, "-W", "error", *map(str, args)]
    ran = subprocess.run(command, capture_output=True, env=os.environ | env, check=False)
    errors = ran.stderr.decode()
    assert (ran.returncode, "Warning" in errors, "Traceback" in errors) == (0, False, False), errors
    return ran.stdout.decode()


def written(path, source):
    path.write_text(textwrap.dedent(source), encoding="utf-8")
    return path


def test_the_readme_example(tmp_path):
    printed = python(written(tmp_path / "example.py", readme.EXAMPLE))
    assert printed.split() == readme.OUTPUT.split()


def test_redirected_output_is_utf8(tmp_path):
    rows = "".join(f"{n},{3 * n}\n" for n in range(30))
    table, model = written(tmp_path / "table.csv", f"Δt,y\n{rows}"), tmp_path / "model.json"
    fit = "fit", table, "--target", "y", "--generations", 1, "--seed", 1, "--out", model
    source = python("-m", "stgp", *fit, "--export", "python", PYTHONIOENCODING="cp1252")
    assert "def predict(Δt: float" in source
    lines = python("-m", "stgp", "predict", model, table, PYTHONIOENCODING="cp1252").splitlines()
    assert (lines[0], len(lines)) == ("Δt,y,prediction", 31)


STUCK = """
    import os, pathlib, sys, time, stgp
    def fitness(program):
        pathlib.Path(sys.argv[1], str(os.getpid())).touch()
        time.sleep(600)
    primitives = stgp.PrimitiveSet(stgp.library.ARITHMETIC, signature=stgp.signature("f", {"x": float}, float))
    stgp.evolve(stgp.Problem(primitives, fitness=fitness), workers=2, timeout=600, interpreter="python")
"""


def has_ended(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def wait_until(condition):
    for _ in range(6000):
        if condition():
            return
        time.sleep(0.01)
    pytest.fail("It never happened.")


def test_workers_end_with_a_killed_parent(tmp_path):
    (pids := tmp_path / "pids").mkdir()
    command = [sys.executable, written(tmp_path / "stuck.py", STUCK), pids]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as parent:
        try:
            wait_until(lambda: len(list(pids.iterdir())) == 2)
            workers = [psutil.Process(int(path.name)) for path in pids.iterdir()]
        finally:
            parent.kill()
    wait_until(lambda: all(map(has_ended, workers)))


def test_workers_stop_without_warnings(tmp_path):
    script = STUCK.replace("timeout=600", "timeout=0.3, population=2, generations=0")
    script = script.replace(
        "time.sleep(600)", "return time.sleep(600 * (program.expr.size > 1)) or 0"
    )
    script = script.replace("workers=2", 'workers=2, initial=["x", "add(x, x)"]')
    python(written(tmp_path / "stuck.py", script), tmp_path)


@pytest.mark.parametrize("on_threads", [False, True])
def test_ctrl_c_interrupts_a_wait_for_workers(on_threads, tmp_path):
    """`interrupt_main` only sets a flag, as Ctrl-C does on Windows. It ends no system call."""

    def fitness(program):
        (tmp_path / "started").touch()
        while not (tmp_path / "interrupted").exists():
            time.sleep(0.01)
        return 0

    def interrupt():
        wait_until((tmp_path / "started").exists)
        _thread.interrupt_main()

    threading.Thread(target=interrupt).start()
    with concurrent.futures.ThreadPoolExecutor(1) as threads:
        pool = {"executor": threads} if on_threads else {"timeout": 600}
        with pytest.raises(KeyboardInterrupt):
            stgp.evolve(
                stgp.Problem(NUMBERS, fitness=fitness), seed=1, interpreter="python", **pool
            )
        (tmp_path / "interrupted").touch()


def all_of_math(x, y):
    unit = x / (1 + abs(x))
    return (
        (math.sin(x), math.cos(x), math.tan(x), math.asin(unit), math.acos(unit), math.atan(x)),
        (math.sinh(y), math.cosh(y), math.tanh(y), math.asinh(x), math.acosh(1 + abs(x))),
        (math.atanh(unit), math.exp(y), math.expm1(y), math.exp2(y), math.erf(y), math.erfc(y)),
        (math.log(abs(x)), math.log2(abs(x)), math.log10(abs(x)), math.log1p(abs(x))),
        (math.cbrt(x), math.sqrt(abs(x)), math.atan2(x, y), math.fmod(x, y), math.hypot(x, y)),
        (abs(x) ** y, math.pow(abs(y), unit), x % y, x // y, math.floor(x), math.ceil(x), round(x)),
        (math.fmod(-0.0, y), math.fmod(-y, y), math.atan2(-0.0, y), math.log1p(-0.0 * abs(y))),
    )


def test_native_maths_gives_the_bits_of_pythons_c_library(rng):
    native = NativeFunction(all_of_math, 1.0, 1.0)
    xs = rng.normal(size=3000) * 10.0 ** rng.integers(-6, 7, 3000)
    for x, y in np.stack([xs, rng.normal(size=3000) * 4], 1).tolist():
        assert repr(native(x, y)) == repr(all_of_math(x, y))


ANNOTATED = """
    import dataclasses, functools, typing
    import attrs, stgp
    if typing.TYPE_CHECKING:
        from elsewhere import Missing

    class Pair(typing.NamedTuple):
        first: Missing
        second: list[Missing]

    @dataclasses.dataclass
    class Note:
        text: Missing
        size: typing.NoSuchThing = 1

    @attrs.define
    class Dial(stgp.State):
        at: Missing

    def helper(n: Missing, unused: 1 / 0 = None) -> Missing:
        return Pair(Note(n).text, 0).first

    @stgp.primitive
    def turn(dial: Dial, by: int, *, scale: Missing = 1) -> int:
        dial.at += helper(by) * scale
        return by

    @stgp.primitive(args=[int], result=int)
    def double(n: Missing) -> Missing:
        return 2 * n

    @stgp.primitive
    def toss(*, rng: Missing) -> int:
        return int(rng.integers(2))

    def draw(rng: Missing) -> Missing:
        return int(rng.integers(9))

    def plan(dial: Dial) -> int: ...

    def error(dial: Missing) -> Missing:
        return abs(dial.at - 61)

    def fitness(program: Missing, goal: Missing, *, rng: Missing) -> Missing:
        program(dial := Dial(0))
        return abs(dial.at - goal)

    def stop(generation: Missing) -> Missing:
        return False

    primitives = stgp.PrimitiveSet([turn, double, toss, stgp.ephemeral(int, draw)], signature=plan)
    for problem in (
        stgp.Problem.from_states(primitives, [Dial(0)], error=error),
        stgp.Problem(primitives, fitness=functools.partial(fitness, goal=61)),
    ):
        settings = {"seed": 1, "population": 20, "generations": 2, "stop": stop}
        result = stgp.evolve(problem, **settings, interpreter="python")
        assert stgp.evolve(problem, **settings, interpreter="native").history == result.history
        assert stgp.evolve(problem, **settings, interpreter="python", workers=2).history == result.history
    assert "def plan" in primitives.to_python(primitives.parse("turn(double(1))"))

    def needed(n: Missing) -> int: ...
    try:
        stgp.primitive(needed)
    except stgp.StgpError as error:
        print(error)
"""


@pytest.mark.skipif(sys.version_info < (3, 14), reason="Annotations are evaluated at once.")
@pytest.mark.parametrize("imported", [False, True])
def test_an_annotation_that_is_not_needed_may_name_anything(imported, tmp_path):
    script = written(tmp_path / "annotated.py", ANNOTATED)
    if imported:
        head, _, tail = textwrap.dedent(ANNOTATED).partition("for problem in (")
        written(script, head)
        script = written(tmp_path / "main.py", f"from annotated import *\nfor problem in ({tail}")
    assert re.match(r"The parameter 'n' of needed .*'Missing' is not defined", python(script))
