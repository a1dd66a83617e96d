import os
import runpy
import subprocess
import sys
import textwrap
import threading

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import stgp
from stgp import constant, ephemeral, library, primitive
from stgp import operators as op
from stgp.testing import arguments, edge_cases, primitive_sets, programs
from stgp_problems import ant, blocks, boolean, least_squares, nth
from tests.samples import NUMBERS, Side, Window, set_of
from tests.strict_mypy import strict_mypy
from tests.test_interpreters import ending_of, outcome
from tests.test_operators import lag, varied

ROOT = os.path.dirname(os.path.dirname(__file__))


def exported(primitives, expr):
    exec(primitives.to_python(expr, name="evolved"), scope := {})
    return scope["evolved"]


def assert_mypy_accepts(folder, sources):
    for number, source in enumerate(sources):
        (folder / f"export{number}.py").write_text(source, encoding="utf-8")
    ran = strict_mypy(folder, MYPYPATH=os.pathsep.join([ROOT, os.path.join(ROOT, "problems")]))
    assert f"no issues found in {len(sources)} source" in ran.stdout, ran.stdout[:3000] + ran.stderr


@given(primitive_sets(), st.data())
def test_an_export_behaves_as_the_reference(primitives, data):
    for _ in range(2):
        expr, args = data.draw(programs(primitives)), data.draw(arguments(primitives))
        assert (
            ending_of(exported(primitives, expr), args)[:2] == outcome(primitives, expr, args)[:2]
        )


@primitive
def turned(side: Side) -> Side:
    return Side.LEFT if side is Side.RIGHT else Side.RIGHT


def test_mypy_accepts_hundreds_of_generated_and_varied_programs(tmp_path, rng):
    leaves = [
        constant(None),
        constant("é'"),
        constant([1]),
        constant(True),
        ephemeral(int, low=0, high=3),
    ]
    scalars = [
        *edge_cases.SCALAR,
        *library.CONTROL,
        *library.COMPARISONS,
        library.add,
        library.floor,
    ]
    awkward = [
        *scalars,
        lag,
        turned,
        ephemeral(Window, low=1, high=3),
        edge_cases.twice,
        library.wrap,
        library.head,
    ]
    sets = [
        set_of([*library.ALL, *leaves], {"s": str, "xs": list[float]}, list[int], prune=True),
        set_of([*awkward, *leaves], {"n": int | None, "x": float}, int | None, prune=True),
        set_of(
            [*library.LISTS, *library.PAIRS, *library.HIGHER_ORDER],
            {"xs": list[edge_cases.T]},
            list[edge_cases.T],
            prune=True,
        ),
        *(module.build().primitives for module in (ant, blocks, least_squares, nth)),
        boolean.build_parity(3, adfs=True).primitives,
    ]
    sources = []
    for number, primitives in enumerate(sets):
        distinct = list(dict.fromkeys(varied(op.Space.of(primitives, max_size=25), rng, 40)))
        count = (80 if number < 3 else 15) * int(os.environ.get("STGP_EXAMPLES", "40")) // 40
        sources += map(primitives.to_python, distinct[:: len(distinct) // count + 1])
    assert len(sources) > 200
    assert_mypy_accepts(tmp_path, sources)


@pytest.mark.parametrize("text", ["div(x, x)", "div(x, 0.0)"])
def test_protection_is_exported(text):
    assert exported(NUMBERS, text)(0) == NUMBERS.compile(text)(0) == 1.0


def test_an_export_raises_at_the_step_limit():
    robot = blocks.starts.World("universal").robot("unil")
    endless = "DU(DU(DU(MS(NN), EQ(NN, TB)), EQ(NN, TB)), EQ(NN, TB))"
    with pytest.raises(stgp.StepLimitError):
        exported(blocks.build().primitives, endless)(robot)
    assert robot.spell() == "unilv"


SCRIPT = """
    import dataclasses, enum, functools, math, operator
    from typing import NewType
    import numpy as np
    import stgp

    Metres = NewType("Metres", float)
    WEIGHTS = np.array([0.5, 2.0])
    OFFSETS = {"a": 1.0}

    class Mode(enum.Enum):
        FAST = 1

    @dataclasses.dataclass(frozen=True)
    class Point:
        x: float

    @functools.cache
    def helper(x: float, scale: float = math.e) -> float:
        return float(x * WEIGHTS[1] * scale + OFFSETS["a"])

    @stgp.primitive
    def shift(p: Point, mode: Mode, d: Metres) -> float:
        return helper(p.x) + mode.value + d

    @stgp.primitive
    def jitter(x: float, *, rng: np.random.Generator) -> float:
        return x + rng.random()

    def f(x: float = 2.0) -> float: ...

    members = [
        shift, jitter, stgp.constant(Point(3.0), name="home"), stgp.constant(1.5, type=Metres),
        stgp.primitive(math.sin, args=[float], result=float),
        stgp.primitive(operator.add, args=[float, float], result=float),
        stgp.primitive(lambda a: a * 2, name="abs", args=[float], result=float),
    ]
    primitives = stgp.PrimitiveSet(members, signature=f)
    text = "add(sin(jitter(x)), abs(shift(home, Mode.FAST, 1.5)))"
    print("#", primitives.compile(text, rng=np.random.default_rng(1))())
    print(primitives.to_python(text))
"""


def test_a_scripts_export_stands_alone(tmp_path):
    (script := tmp_path / "script.txt").write_text(textwrap.dedent(SCRIPT))
    source = subprocess.run(
        [sys.executable, script], capture_output=True, text=True, check=True
    ).stdout
    script.unlink()
    assert_mypy_accepts(tmp_path, [source])
    function = runpy.run_path(str(tmp_path / "export0.py"))["f"]
    assert function(rng=np.random.default_rng(1)) == float(source.split()[1])


def test_an_export_that_fails_loses_nothing(tmp_path):
    @primitive
    def size(thing: object) -> int:
        return 1

    primitives = set_of([size, constant(threading.Lock(), name="thing")], {}, int)
    result = stgp.evolve(
        stgp.Problem(primitives, fitness=lambda p: p()), generations=1, out=tmp_path
    )
    with pytest.raises(stgp.StgpError, match="thing"):
        primitives.to_python(result.best.expr)
    assert (result.best.program(), result.save_error) == (1, None)


OWN_CLASSES = """
    import enum, importlib, pathlib, stgp

    class Colour(enum.Enum):
        RED = 1

    class Config:
        gain = 1.0

    @stgp.primitive
    def shade(colour: Colour) -> float:
        return Config.gain * (colour is Colour.RED)

    def f(colour: Colour) -> float: ...

    Config.gain = 4.0
    pathlib.Path("export0.py").write_text(stgp.PrimitiveSet([shade], signature=f).to_python("shade(colour)"))
    importlib.invalidate_caches()
    print(importlib.import_module("export0").f(Colour.RED))
"""


def test_an_export_takes_a_scripts_own_objects_and_its_live_values(tmp_path):
    (script := tmp_path / "script.txt").write_text(textwrap.dedent(OWN_CLASSES))
    assert subprocess.check_output([sys.executable, script], cwd=tmp_path, text=True) == "4.0\n"
    alone = runpy.run_path(str(tmp_path / "export0.py"))
    assert alone["f"](alone["Colour"].RED) == 4
    assert_mypy_accepts(tmp_path, [(tmp_path / "export0.py").read_text()])
