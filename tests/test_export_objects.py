"""An export computes what its program does, in a process that has nothing of the script's."""

import subprocess
import sys
import textwrap

import pytest

DEFINITIONS = """
import collections, dataclasses, enum, fractions, functools, math, threading
from math import sin as s
from random import choice
import attrs, numpy as np, stgp
import settings
from settings import boost

@dataclasses.dataclass
class Ramp:
    angle: float
    unit: dataclasses.InitVar[float] = 1.0
    def __post_init__(self, unit):
        self.angle = math.radians(self.angle) * unit

@attrs.frozen
class Tax:
    rate: float = attrs.field(converter=lambda percent: percent / 100)

@dataclasses.dataclass(init=False)
class Halved:
    size: float
    def __init__(self, size):
        self.size = size / 2

@dataclasses.dataclass
class Scaler:
    mean: float = dataclasses.field(init=False, default=0.0)
    def centred(self, x: float) -> float:
        return x - self.mean

class Gauge:
    __slots__ = ("__readings",)
    shared = None
    def __init__(self):
        self.__readings = collections.deque([1.0, 4.0], 2)
    def last(self, x: float) -> float:
        return x * self.__readings[-1]
    def __call__(self, x: float) -> float:
        return x + 1
    @classmethod
    def common(cls, x: float) -> float:
        return x * cls.shared.mean

class Mode(enum.Enum):
    FAST = 3

n = 3
class Sized:
    n = n + 1
    def size(self):
        return n + self.n

RAMP, TAX, HALVED, SCALER, GAUGE = Ramp(30, 2), Tax(20), Halved(8), Scaler(), Gauge()
SCALER.mean, SCALER.extra, Gauge.shared = 15.0, 2.0, SCALER
SAME, THIRD, TABLE = SCALER, fractions.Fraction(1, 3), {1: 5.0}
POLYNOMIAL, lookup = np.polynomial.Polynomial([1, 2]), TABLE.get
settings.GAIN, SCALER.tables = 7.0, [TABLE]

def doubled(function):
    @functools.wraps(function)
    def wrapper(*args):
        return 2 * function(*args)
    return wrapper

def tuned(x):
    return x * tuned.factor
tuned.factor = 1.5

def converted(x: float) -> float:
    return x * RAMP.angle * TAX.rate * HALVED.size * SCALER.extra
def shadowed(x: float) -> float:
    return x * n + sum(n for n in range(n)) + (lambda n: n)(1) + Sized().size() + Mode.FAST.value
def renamed(x: float) -> float:
    sin = 2.0
    return s(x) * sin
def aliased(x: float) -> float:
    return x * (SAME is SCALER) * (Gauge.shared is SCALER) + Scaler().mean + (SAME.tables[0] is TABLE)
def libraries(x: float) -> float:
    return float(POLYNOMIAL(x) * THIRD) + lookup(1) + choice([2.0])
def configured(x: float) -> float:
    return settings.GAIN * boost(x) + tuned(x)
@stgp.primitive
@doubled
def decorated(x: float) -> float:
    return x + 1

def f(x: float) -> float: ...

functions = [converted, shadowed, renamed, aliased, libraries, configured]
functions += [SCALER.centred, GAUGE.last, Gauge.common]
members = [*map(stgp.primitive, functions), decorated, stgp.primitive(GAUGE, name="gauge")]
primitives = stgp.PrimitiveSet(members, signature=f)
"""
EXPORTING = """
for member in members:
    text = f"{member.name}(x)"
    with open(f"export_{member.name}.py", "w") as file:
        check = f"assert f(2.0) == {primitives.compile(text)(2.0)}, f(2.0)"
        file.write(f"{primitives.to_python(text)}{check}")
"""
CHECKING = """
import glob, runpy
print(len([runpy.run_path(name) for name in glob.glob("export_*.py")]))
"""
NOTEBOOK = """
import sys
from IPython.core.interactiveshell import InteractiveShell
shell = InteractiveShell.instance()
for cell in "class Mode: SLOW = 1", *open("script.txt").read().split("\\n\\n"):
    shell.run_cell(cell).raise_error()
"""


def python(folder, *args):
    ran = subprocess.run([sys.executable, *args], cwd=folder, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stdout[-2000:] + ran.stderr[-2000:]
    return ran.stdout


@pytest.mark.parametrize("command", [["script.txt"], ["-c", NOTEBOOK]], ids=["script", "notebook"])
def test_objects_methods_and_names_are_exported_as_they_are(command, tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    (tmp_path / "settings.py").write_text("GAIN = 1.0\ndef boost(x): return x * GAIN")
    (tmp_path / "script.txt").write_text(DEFINITIONS + EXPORTING)
    python(tmp_path, *command)
    assert python(tmp_path, "-c", CHECKING) == "11\n"


@pytest.mark.parametrize("setup", ["BOX.part = threading.Lock()", "BOX.part = BOX"])
def test_what_only_the_script_has_is_refused(setup, tmp_path):
    script = f"""
        import threading, stgp
        class Box: ...
        BOX = Box()
        {setup}
        def has(x: float) -> float: return x * bool(BOX.part)
        try:
            stgp.PrimitiveSet([stgp.primitive(has)], signature=has).to_python("has(x)")
        except stgp.StgpError as error:
            print(error)
    """
    (tmp_path / "script.txt").write_text(textwrap.dedent(script))
    assert "uses BOX, which can be neither" in python(tmp_path, "script.txt")
