"""Each form of the native subset, against Python on awkward values."""

import contextlib
import enum
import importlib
import itertools
import linecache
import math
import os
import sys
import warnings

import attrs
import numpy as np
import pytest

import stgp
from stgp.compiler import cache
from stgp.compiler.function import HandedBackError, NativeFunction
from stgp.evaluation.evaluator import Conditions
from tests.samples import TANKS, Tank, miss, set_of


class Dir(enum.IntEnum):
    UP = 0
    DOWN = 5


class Mode(enum.Enum):
    A = "a"
    B = "b"

    def flipped(self):
        return Mode.B if self is Mode.A else Mode.A


@attrs.define
class Scratch:
    a: object
    b: object
    small: np.ndarray
    grid: np.ndarray
    floats: np.ndarray
    items: list
    out: object = None

    @property
    def both(self):
        return self.a, self.b


TABLE = np.array([[1.5, 2.5], [3.5, 4.5]])
NAMES = {1: 10, 2: 2.5}
VALUES = [
    *(0, 1, -1, 2, -7, 63, 100, 2**31, 2**53 + 1, 2**63 - 1, -(2**63), True, False, None),
    *(0.0, -0.0, 0.5, -2.5, 2.675, 1e-320, 1e308, 710.0, math.inf, math.nan),
    *(np.int8(100), np.uint8(3), np.float32(1.1), np.float64(-3), np.True_, Dir.DOWN, Mode.A),
]
EXPRESSIONS = [
    *(f"a {mark} b" for mark in ("+", "-", "*", "/", "//", "%", "&", "|", "^", ">>")),
    *(f"a {mark} b" for mark in ("<", "<=", "==", "!=", "is", "and", "or")),
    *(
        "-a",
        "+a",
        "not a",
        "abs(a)",
        "int(a)",
        "float(a)",
        "bool(a)",
        "round(a)",
        "a ** 3",
        "a ** 0.5",
    ),
    *(
        "2 ** (b % 70 - 3)",
        "a << b % 70",
        "a * b % 7",
        "0 < a <= b",
        "True if a else b",
        "a is None",
    ),
    *("min(a, b)", "max(a, b, 1)", "divmod(a, b)[1]", "sum((a, b, 0.1))", "a in (1, 0.5, None)"),
    *(
        f"math.{name}(a)"
        for name in ("sqrt", "log", "exp", "sin", "acos", "floor", "ceil", "isnan", "log1p")
    ),
    *(
        "math.log(a, b)",
        "math.gcd(a, b)",
        "math.pow(a, b)",
        "math.atan2(a, b)",
        "math.fmod(a, b)",
        "math.copysign(a, b)",
    ),
    *("isinstance(a, int | float)", "(a, b) == s.both", "NAMES[a]", "TABLE[a, b]", "(3, 4.5)[a]"),
    *(
        "s.small[a] + b",
        "s.small[a] * s.small[b]",
        "s.grid[a][b]",
        "s.small[a:b].sum()",
        "s.grid.any()",
    ),
    *(
        "s.floats.sum() + a",
        "s.floats[a:].max()",
        "s.items[a]",
        "s.items.index(a)",
        "s.items.pop(a)",
    ),
    *(
        "any(x > a for x in s.items)",
        "sum(i * x for i, x in enumerate(s.items) if x != a)",
        "Dir(a)",
    ),
]
STATEMENTS = [
    "s.small[a] = b",
    "s.floats[a] += b",
    "s.grid[a] = b",
    "s.items.append(a); s.items.remove(b)",
    "t = 0\n for i in range(a % 5, b % 9, 2): t += 0.5\n s.out = t",
    "while a > 1 and a < 1000:\n  a = a // 2\n  if a == b: break\n else: s.out = a",
    "if a: t = 1\n s.out = t",
    "try: s.out = a // b\n except ZeroDivisionError: s.out = -1",
    "match a:\n  case 1 | 2: s.out = b\n  case None: s.out = 0\n  case Mode.A: s.out = a.flipped()",
    "s.a, s.b = b, a",
    "for x, y in zip(s.items, reversed(s.small)): s.out = x * y + a",
    "assert a, 'no'",
]
BODIES = [*(f"s.out = {text}" for text in EXPRESSIONS), *STATEMENTS]


ARRAYS = np.array([100, -3, 7], np.int8), np.eye(2, dtype=bool), np.linspace(-1, 3, 19) ** 3
FIELDS = ["small", "grid", "floats", "items"]


def scratch(a, b, body):
    """It has only the containers that `body` uses, since packing them takes most of the time."""
    containers = zip(FIELDS, [*ARRAYS, [1, 2, 0.5]], strict=True)
    return Scratch(a, b, *[each.copy() if name in body else None for name, each in containers])


def load(folder, name, text):
    (folder / f"{name}.py").write_text(text)
    sys.modules.pop(name, None)
    importlib.invalidate_caches()
    return importlib.import_module(name)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    return tmp_path


@pytest.mark.parametrize("body", BODIES, ids=lambda body: body[:40])
def test_native_code_gives_pythons_answer_or_hands_back(body, folder):
    source = f"from {__name__} import *\ndef run(s):\n a, b = s.a, s.b\n {body}\n return s\n"
    run, answers = load(folder, "forms", source).run, []
    is_unary = "b" not in compile(body.replace("\n ", "\n"), "", "exec").co_names
    pairs = list(itertools.product(VALUES, [1] if is_unary else VALUES))
    native = NativeFunction(lambda states: run(states[0]), [scratch(v, v, body) for v in VALUES])
    for pair in pairs:
        with contextlib.suppress(HandedBackError):
            answers.append((pair, outcome(native, [scratch(*pair, body)])))
    assert len(answers) >= 2
    with warnings.catch_warnings(action="error"):
        for pair, answer in answers:
            assert answer == outcome(run, scratch(*pair, body)), pair


def outcome(function, argument):
    try:
        fields = attrs.astuple(function(argument), recurse=False)
        return repr([each.tolist() if isinstance(each, np.ndarray) else each for each in fields])
    except (ArithmeticError, LookupError, ValueError, TypeError, AssertionError) as error:
        return type(error)


HELPER = "FACTOR = {}\ndef scaled(n):\n    return n * FACTOR + {}\n"
USER = "import stgp, helper\n@stgp.primitive\ndef f(n: int) -> int:\n    return helper.scaled(n) + {}\n"


def native_value(user):
    primitives = set_of([user.f], {"n": int}, int)
    problem = stgp.Problem.from_examples(primitives, [(1, 0)], error=lambda output, _: output)
    evaluator = problem.measure.evaluator("native")
    return lambda: next(evaluator.scores([primitives.parse("f(n)")], Conditions())).value


def test_code_is_never_stale(folder):
    for factor, offset, own in (2, 0, 0), (3, 0, 0), (3, 10, 0), (3, 10, 100):
        helper = load(folder, "helper", HELPER.format(factor, offset))
        linecache.clearcache()
        value = native_value(load(folder, "user", USER.format(own)))
        assert value() == factor + offset + own
    helper.FACTOR = 1000
    assert value() == 1110


def test_source_that_was_edited_after_import_is_not_compiled(folder):
    load(folder, "helper", HELPER.format(2, 0))
    user = load(folder, "user", USER.format(0))
    (folder / "helper.py").write_text(HELPER.format(2, 5))
    with pytest.raises(stgp.StgpError, match="edited after import"):
        native_value(user)


def test_the_cache_serves_only_whole_entries(tmp_path, monkeypatch):
    monkeypatch.setenv("STGP_CACHE", str(tmp_path / "code"))
    assert (
        cache.cached("key", lambda: b"first") == cache.cached("key", lambda: b"second") == b"first"
    )
    (entry,) = (tmp_path / "code").iterdir()
    entry.write_bytes(entry.read_bytes()[:-1])
    assert cache.cached("key", lambda: b"third") == b"third"
    if os.name == "posix":
        (tmp_path / "code").chmod(0o777)
        assert cache.cached("key", lambda: b"fourth") == b"fourth"


def test_states_may_hold_arrays_of_unlike_shapes():
    @attrs.define
    class Row(Tank):
        cells: np.ndarray

    states = [Row(0, 1, np.zeros(2)), Row(0, 1, np.ones(3))]
    problem = stgp.Problem.from_states(TANKS, states, error=lambda row: row.cells.sum() + miss(row))
    assert problem.score("pour", interpreter="native") == problem.score("pour")
