"""Calls of a program that go from Python straight to native code, held to the reference."""

import concurrent.futures
import copy
import functools
import gc
import math
import pickle
import random
import sys
import tracemalloc
import types
import weakref
from fractions import Fraction

import numpy as np
import pytest

import stgp
from stgp import constant, library, primitive
from stgp import operators as op
from stgp.evaluation.evaluator import Conditions
from stgp.interpreters import routing
from stgp.interpreters.closures import closures
from stgp.interpreters.entry import cpython
from stgp.interpreters.entry.kernel import EntryKernel
from stgp.interpreters.native.nodes import Nodes
from stgp.interpreters.semantics import is_fault
from tests.samples import set_of

SCALE = 2.0
WEIGHTS = [2.0]
TABLE = np.array([2.0])
settings = types.ModuleType("settings")
settings.rate = 2.0
THIS_MODULE = sys.modules[__name__]

INTEGERS = (0, 1, -7, 1000, 2**30 - 1, 2**30, 2**53 + 1, 2**63 - 1, -(2**63))
NUMBERS = (*INTEGERS, True, False, 0.5, -0.0, 1e308, math.nan)
NUMPY_NUMBERS = (
    *(np.float64(2.5), np.float32(0.1), np.int64(-(2**40)), np.True_, np.False_),
    *(np.int32(-3), np.int16(-3), np.int8(-3), np.uint32(2**32 - 1), np.uint16(9), np.uint8(200)),
)


class Metres(float):
    def __add__(self, other):
        return 0.0


UNUSUAL = (2**63, 10**400, Fraction(1, 3), None, "1", Metres(2), np.float16(1), np.uint64(2**63))


class Config:
    rate = 2.0


def helper(a, by=2.0):
    return a * by


def other_helper(a, by=2.0):
    return a - by


@primitive
def by_global(a: float) -> float:
    return a * SCALE


@primitive
def by_helper(a: float) -> float:
    return helper(a)


@primitive
def by_builtin(a: float) -> float:
    return min(a, 1.0)


@primitive
def by_attributes(a: float) -> float:
    return a * settings.rate + Config.rate + math.sin(a)


def closing_over(rate):
    def by_cell(a: float) -> float:
        return a * rate

    return primitive(by_cell)


by_cell = closing_over(2.0)


@primitive
def by_list(a: float) -> float:
    return a * WEIGHTS[0]


@primitive
def by_array(a: float) -> float:
    return a * TABLE[0]


@primitive(probe=False)
def noisy(a: float, *, rng: np.random.Generator) -> float:
    return a + rng.random()


@primitive(probe=False)
def reseeded(n: int) -> int:
    random.seed(n)
    return random.randrange(1000)


@primitive(probe=False)
def undeclared(n: int) -> int:
    return 12 // n


@primitive(probe=False)
def looped(n: int) -> int:
    total = 0
    for index in range(n):
        total ^= index
    return total


@primitive(probe=False)
def listed(n: int) -> int:
    return len([0] * n)


@primitive(probe=False)
def nested(n: int) -> int:
    return depth(n)


def depth(n):
    return 1 + depth(n - 1) if n else 0


def compiled(primitives):
    entry = primitives.convention.entry_router
    if entry.admits(primitives.grammar, EntryKernel):
        entry.compile()
    return primitives


@functools.cache
def stock_set(result, step_limit=None):
    members = [
        *(*library.NUMBERS, *library.PLAIN, *library.TRIGONOMETRY, *library.LOGIC),
        *(*library.COMPARISONS, library.if_, library.if_less),
        *map(constant, (0, 2, 2**62, 0.0, 1e300)),
        stgp.ephemeral(float, low=-1, high=1),
    ]
    params = {"x": float, "n": int, "flag": bool}
    return compiled(
        set_of(list(dict.fromkeys(members)), params, result, prune=True, step_limit=step_limit)
    )


def outcome(program, *args, **keywords):
    """All that a call shows. `repr` tells apart classes, zeros and NaN."""
    try:
        ending = repr(program(*args, **keywords))
    except Exception as error:
        ending = type(error), str(error), is_fault(error)
    return ending, program.steps


def both(primitives, expr):
    return [primitives.compile(expr, interpreter=name) for name in ("python", "reference")]


def is_native(program, *args):
    """Whether native code answers a call."""
    before = program.python_steps, program.steps
    outcome(program, *args)
    return program.python_steps == before[0] and program.steps > before[1]


@pytest.mark.parametrize(
    ("result", "step_limit"), [(float, None), (int, None), (bool, None), (float, 12)]
)
def test_random_programs_agree_with_the_reference(result, step_limit, rng):
    primitives = stock_set(result, step_limit)
    space, values = op.Space.of(primitives, max_size=40), NUMBERS + NUMPY_NUMBERS
    integers = [value for value in values if not isinstance(value, float | np.floating)]
    native = total = 0
    for _ in range(150):
        expr = op.RampedHalfAndHalf(1, 4)(space, rng)
        program, reference = both(primitives, expr)
        for _ in range(10):
            row = [pool[rng.integers(len(pool))] for pool in (values, integers, (True, np.False_))]
            assert outcome(program, *row) == outcome(reference, *row), (str(expr), row)
        native, total = native + program.steps - program.python_steps, total + program.steps
    assert native > total / 3


@pytest.mark.parametrize(
    ("result", "text"), [(float, "x"), (float, "add(x, x)"), (int, "n"), (bool, "flag")]
)
def test_every_class_of_argument_is_taken_as_the_reference_takes_it(result, text):
    program, reference = both(stock_set(result), text)
    for value in NUMBERS + NUMPY_NUMBERS + UNUSUAL:
        for row in (value, 1, True), (1.0, value, True), (1.0, 1, value):
            assert outcome(program, *row) == outcome(reference, *row), row
    assert all(is_native(program, value, 1, True) for value in NUMBERS + NUMPY_NUMBERS)
    assert not any(is_native(program, value, 1, True) for value in UNUSUAL)


def test_keywords_defaults_and_wrong_counts_are_left_to_python():
    def rule(x: float, /, y: int | float, z: float = 2) -> int | float:
        raise NotImplementedError

    primitives = compiled(stgp.PrimitiveSet([library.add], signature=rule))
    for text in "y", "add(x, z)":
        program, reference = both(primitives, text)
        for args, keywords in [
            ((1, 2, 3), {}),
            ((1, 2.0, 3), {}),
            ((1, True), {}),
            ((1,), {"z": 5, "y": 1}),
            ((1, 2, 3), {"z": 5}),
            ((), {}),
            ((1, 2, 3, 4), {}),
        ]:
            assert outcome(program, *args, **keywords) == outcome(reference, *args, **keywords)
        assert is_native(program, 1, 2, 3)
    assert list(map(program, [1, 2], [0, 0], [1, 1])) == [2.0, 3.0]
    assert functools.partial(program, 1)(0, 4) == 5.0


def test_a_program_stays_native_after_calls_that_are_left_to_python():
    program, reference = both(stock_set(float), "plain_div(1e300, x)")
    for x in [0.0, 2.0] * 500:
        assert outcome(program, x, 0, True) == outcome(reference, x, 0, True)
    assert program._optimized is not None
    assert is_native(program, 2.0, 0, True)


@pytest.mark.parametrize(
    ("member", "small", "large"),
    [(undeclared, 5, 0), (looped, 9, 2_200_000), (listed, 9, 10**6), (nested, 9, 300)],
    ids=["bug", "poll", "heap", "recursion"],
)
def test_what_native_code_cannot_finish_is_done_in_python(member, small, large):
    primitives = compiled(set_of([member], {"n": int}, int))
    program, reference = both(primitives, f"{member.name}(n)")
    assert outcome(program, large) == outcome(reference, large)
    assert outcome(program, small) == outcome(reference, small)
    assert is_native(program, small)


def test_lists_and_strings_may_be_used_inside_a_program():
    members = [library.digits, library.total, library.reverse, library.add]
    program, reference = both(compiled(set_of(members, {"n": int}, int)), "total(digits(n))")
    assert outcome(program, 1234) == outcome(reference, 1234)
    assert is_native(program, 1234)


def test_a_global_generator_is_left_as_python_leaves_it():
    program, reference = both(compiled(set_of([reseeded], {"n": int}, int)), "reseeded(n)")
    before = random.getstate()
    try:
        assert (program(3), random.getstate()) == (reference(3), random.getstate())
    finally:
        random.setstate(before)


def test_a_constant_that_the_set_does_not_have_still_runs():
    primitives = compiled(set_of([library.add], {"n": int}, int))
    for value in 5, 2**70:
        expr = library.add(primitives.variable("n"), constant(value))
        assert outcome(primitives.compile(expr), 1) == outcome(both(primitives, expr)[1], 1)


CHANGES = {
    "global": (by_global, THIS_MODULE, "SCALE", 5),
    "helper": (by_helper, THIS_MODULE, "helper", other_helper),
    "code": (by_helper, helper, "__code__", other_helper.__code__),
    "defaults": (by_helper, helper, "__defaults__", (7.0,)),
    "shadowed builtin": (by_builtin, THIS_MODULE, "min", max),
    "module attribute": (by_attributes, settings, "rate", 3.0),
    "class attribute": (by_attributes, Config, "rate", 3.0),
    "math": (by_attributes, math, "sin", math.cos),
    "cell": (by_cell, by_cell.function.__closure__[0], "cell_contents", 3.0),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_is_seen_by_the_next_call(monkeypatch, change):
    member, owner, name, value = CHANGES[change]
    primitives = compiled(set_of([member, library.add], {"x": float}, float))
    program, bystander = map(primitives.compile, (f"{member.name}(x)", "add(x, x)"))
    assert is_native(program, 4.0)
    assert is_native(bystander, 4.0)
    first = program(4.0)
    with monkeypatch.context() as patch:
        patch.setattr(owner, name, value, raising=False)
        assert program(4.0) == member.function(4.0) != first
        assert is_native(bystander, 4.0)
    assert program(4.0) == first


def test_a_deleted_global_is_seen(monkeypatch):
    program = compiled(set_of([by_global], {"x": float}, float)).compile("by_global(x)")
    assert is_native(program, 1.0)
    monkeypatch.delattr(THIS_MODULE, "SCALE")
    with pytest.raises(NameError):
        program(1.0)


def test_after_a_change_the_entry_is_compiled_again_once_that_is_paid_for(monkeypatch):
    primitives = compiled(set_of([by_global], {"x": float}, float))
    program = primitives.compile("by_global(x)")
    assert program(1.0) == 2.0
    monkeypatch.setattr(THIS_MODULE, "SCALE", 3.0)
    assert program(1.0) == 3.0
    assert not is_native(program, 1.0)
    primitives.convention.entry_router.python_seconds = math.inf
    assert [program(1.0) for _ in range(20)] == [3.0] * 20
    assert is_native(program, 1.0)
    assert program.steps == 2 * 24


@pytest.mark.parametrize(("member", "container"), [(by_list, WEIGHTS), (by_array, TABLE)])
def test_a_set_that_reads_a_mutable_global_stays_in_python(member, container):
    primitives = compiled(set_of([member], {"x": float}, float))
    program = primitives.compile(f"{member.name}(x)")
    assert "could change" in primitives.convention.entry_router.refusal
    for container[0] in 3.0, 2.0:
        assert program(1.0) == container[0]


def test_only_sets_of_numbers_without_rng_get_an_entry():
    for primitives in (
        set_of([noisy], {"x": float}, float),
        set_of([library.length], {"items": list[int]}, int),
    ):
        assert compiled(primitives).convention.entry_router.refusal


def test_an_unknown_layout_leaves_programs_in_python(monkeypatch):
    monkeypatch.setattr(cpython, "_FLAGS_OFFSET", 0)
    primitives = compiled(set_of([library.add], {"x": float}, float))
    assert "layout" in primitives.convention.entry_router.refusal
    assert primitives.compile("add(x, x)")(1) == 2.0


def test_a_bug_in_the_compiler_does_not_fail_a_call(monkeypatch):
    monkeypatch.setattr(routing, "WORTH_COMPILING", 0.0)
    monkeypatch.setattr(Nodes, "link", lambda *args: 1 // 0)
    primitives = set_of([library.add], {"x": float}, float)
    assert primitives.compile("add(x, x)")(1) == 2.0
    assert "ZeroDivisionError" in primitives.convention.entry_router.refusal


@pytest.mark.parametrize("is_generated", [False, True])
def test_a_running_program_moves_to_the_entry_once_compiling_is_paid_for(monkeypatch, is_generated):
    monkeypatch.setattr(routing, "WORTH_COMPILING", 1e9)
    primitives = set_of([library.add], {"x": float}, float)
    program, entry = primitives.compile("add(x, x)"), primitives.convention.entry_router
    assert not is_generated or program.optimize((1.0,))
    assert not any(is_native(program, 1.0) for _ in range(10))
    assert entry.python_seconds > 0
    entry.python_seconds = 1e9
    assert [program(2) for _ in range(30)] == [4.0] * 30
    assert is_native(program, 1.0)
    assert program.steps == 3 * 41


@pytest.mark.parametrize(("interpreter", "expected"), [("auto", True), ("python", False)])
def test_a_fitness_function_that_stays_in_python_calls_the_entry(interpreter, expected):
    seen = []

    def fitness(program):
        seen.append(is_native(program, 1.0))
        return abs(program(1.0))

    primitives = compiled(set_of([library.add], {"x": float}, float))
    evaluator = stgp.Problem(primitives, fitness=fitness).measure.evaluator(interpreter)
    evaluator.route.decide()
    list(evaluator.scores([primitives.parse("add(x, x)")], Conditions()))
    assert seen[-1] is expected


def test_steps_can_be_assigned_and_run_counts_them():
    program = stock_set(float).compile("add(x, x)")
    assert program.run((1.0, 0, True)) == program.run((1.0, 0, True)) == 2.0
    assert (program.steps, program.python_steps) == (6, 0)
    program.steps = 100
    assert program(1.0, 0, True) == program(1.0, 0, flag=True)
    assert program.steps == 106


def test_a_subclass_keeps_its_own_call():
    class Plain(stgp.Program):
        pass

    class Negated(stgp.Program):
        def __call__(self, *args):
            return -super().__call__(*args)

    primitives = stock_set(float)
    for cls, expected in (Plain, 2.0), (Negated, -2.0):
        program = cls(primitives.parse("add(x, x)"), primitives.convention, closures, None)
        program.allow_native(primitives.grammar)
        assert [program(1.0, 0, True) for _ in range(3)] == [expected] * 3
        assert is_native(program, 1.0, 0, True) is (cls is Plain)


def test_a_native_program_can_be_pickled_and_outlives_its_set():
    program = compiled(set_of([library.add], {"x": float}, float)).compile("add(x, x)")
    gc.collect()
    assert is_native(program, 1.0)
    assert pickle.loads(pickle.dumps(program))(2) == copy.copy(program)(2) == 4.0
    references = weakref.ref(program), weakref.ref(program._kernel)
    del program
    assert references[0]() is None
    gc.collect()
    assert references[1]() is None


def test_calls_leak_neither_references_nor_memory():
    programs = [stock_set(float).compile("plain_div(1e300, x)"), stock_set(int).compile("n")]
    rows = [(float("2.5"), int("1000"), True), (0.0, 2**70, True), (Metres(3), 1, True), (1.0,)]

    def call_all():
        for program in programs:
            for row in rows * 500:
                outcome(program, *row)
        gc.collect()
        watched = [*programs, *(program._python_entry for program in programs), *rows[0][:2]]
        return list(map(sys.getrefcount, [*watched, rows[2][0]]))

    call_all()
    before = call_all()
    tracemalloc.start()
    try:
        assert call_all() == before
        assert tracemalloc.get_traced_memory()[0] < 8000
    finally:
        tracemalloc.stop()


def test_threads_may_share_programs_while_the_entry_is_compiled(monkeypatch):
    monkeypatch.setattr(routing, "WORTH_COMPILING", 0.0)
    primitives = set_of([library.add, listed], {"n": int}, int)
    program = primitives.compile("add(n, listed(n))")

    def work(n):
        """Every other call has a keyword, and so runs in Python."""
        return {(program(n), program(n=n)) for _ in range(2000)}

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with concurrent.futures.ThreadPoolExecutor(4) as pool:
            assert list(pool.map(work, range(4))) == [{(2 * n, 2 * n)} for n in range(4)]
    finally:
        sys.setswitchinterval(interval)
    assert program.steps == 4 * 2000 * 2 * 4
    assert any(is_native(program, 1) for _ in range(5000))
