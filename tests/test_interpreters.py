import copy
import json
import math
import threading
from typing import NamedTuple

import attrs
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import stgp
from stgp import Lazy, constant, library, primitive
from stgp import operators as op
from stgp.interpreters.cases import Case, CaseTask, Status
from stgp.interpreters.choosing import choose_runner
from stgp.interpreters.runners import Job
from stgp.testing import arguments, edge_cases, primitive_sets
from tests.samples import (
    NUMBERS,
    Tank,
    full,
    miss,
    pour,
    repeat,
    set_of,
    story,
    tank_problem,
)


class Outcome(NamedTuple):
    ending: str
    state: str
    steps: int | None = None


def ending_of(call, args):
    args = copy.deepcopy(args)
    try:
        ending = repr(call(*args))
    except (ArithmeticError, LookupError, ValueError, stgp.StepLimitError) as error:
        ending = type(error).__name__
    return Outcome(ending, repr(args))


def outcome(primitives, expr, args, interpreter="reference"):
    program = primitives.compile(expr, interpreter=interpreter)
    return ending_of(program, args)._replace(steps=program.steps)


def digest(output, expected):
    if isinstance(output, edge_cases.Colour):
        return 7 if output is edge_cases.Colour.RED else 8
    return -1 if output is None else output if isinstance(output, float) else output % 1009


def run_all(primitives, task, exprs, cases, name):
    runner = choose_runner(Job(primitives.grammar, primitives.convention, task), cases, name, 2)
    return runner.run(exprs, cases, ())


@settings(max_examples=settings().max_examples // 2)
@given(primitive_sets(collections=False, lambdas=False), st.data(), st.integers(0, 2**32))
def test_native_code_agrees_with_the_reference(primitives, data, seed):
    space, rng = op.Space.of(primitives, max_size=30), np.random.default_rng(seed)
    exprs = [op.RampedHalfAndHalf(1, 4)(space, rng) for _ in range(60)]
    cases = [Case(data.draw(arguments(primitives))) for _ in range(4)]
    task = CaseTask(digest, on_state=False)
    native, wanted = (
        run_all(primitives, task, exprs, cases, name) for name in ("native", "reference")
    )
    np.testing.assert_equal(attrs.asdict(native), attrs.asdict(wanted))


HAZARDS = set_of(
    [
        *edge_cases.SCALAR,
        library.quotient,
        library.plain_sqrt,
        library.floor,
        library.mul,
        constant(False),
    ],
    {"a": int, "b": int},
    int,
    step_limit=50,
    prune=True,
)


@pytest.mark.parametrize("interpreter", ["reference", "python", "native"])
@pytest.mark.parametrize(
    ("text", "args", "status", "error"),
    [
        ("quotient(a, b)", (-7, 2), Status.FINISHED, -4 % 1009),
        ("quotient(a, b)", (1, 0), Status.FAULTED, math.inf),
        ("prime(a)", (-5, 0), Status.FINISHED, 2),
        ("prime(a)", (5, 0), Status.FAULTED, math.inf),
        ("floor(plain_sqrt(half(a)))", (-4, 0), Status.FAULTED, math.inf),
        (
            "mul_mod(a, b)",
            (2**62, 3),
            Status.FINISHED,
            2**62 * 3 * 4_000_000_007 % 1_000_003 % 1009,
        ),
        ("mul(a, b)", (2**62, 2), Status.FAULTED, math.inf),
        ("attempt(prime(a), b)", (9, 4), Status.FINISHED, 4),
        ("attempt(total_until(a, False), b)", (1, 4), Status.HALTED, math.inf),
    ],
)
def test_each_hazard_has_pythons_outcome(interpreter, text, args, status, error):
    found = run_all(
        HAZARDS, CaseTask(digest, False), [HAZARDS.parse(text)], [Case(args)], interpreter
    )
    assert (found.status[0, 0], found.errors[0, 0]) == (status, error)


def test_a_sensor_is_called_once_for_each_visit_left_to_right():
    calls = []

    @primitive(probe=False)
    def sensor() -> int:
        calls.append(len(calls))
        return calls[-1]

    primitives = set_of([sensor, library.sub], {}, int)
    for interpreter in "python", "reference":
        calls.clear()
        assert primitives.compile("sub(sensor, sensor)", interpreter=interpreter)() == -1
        assert len(calls) == 2


def test_the_default_limit_stretches_for_a_program_that_repeats_nothing(rng):
    expr = op.Full(10)(op.Space.of(set_of([library.add], {"x": float}, float), max_size=5000), rng)
    assert set_of([library.add], {"x": float}, float).compile(expr)(1) == 1024.0


def test_lambda_bodies_count_steps():
    primitives = set_of([library.sum_of, library.square], {"xs": list[int]}, int, step_limit=23)
    program = primitives.compile("sum_of(lambda a: square(a), xs)")
    assert (program([2] * 10), program.steps) == (40, 23)
    with pytest.raises(stgp.StepLimitError, match="23 steps"):
        program([2] * 11)


def test_a_halted_state_is_judged_as_it_stands_and_loses_a_tie():
    primitives = stgp.PrimitiveSet(
        [pour, full, repeat, constant(False), constant(None)], signature=TANKS_PLAN
    )
    problem = stgp.Problem.from_states(primitives, [Tank(0, 0)], error=miss)
    idle, endless = (
        primitives.parse("repeat(repeat(None, full), full)"),
        primitives.parse("repeat(None, False)"),
    )
    assert problem.score(endless) == attrs.evolve(problem.score(idle), halted=1)
    assert problem.key(problem.score(idle), idle) < problem.key(problem.score(endless), endless)


TANKS_PLAN = stgp.signature("plan", {"tank": Tank}, None)


def test_no_program_spoils_a_case_or_a_constant():
    @primitive(probe=False)
    def push(items: list[int]) -> list[int]:
        items.append(0)
        return items

    primitives = set_of([push, library.length, constant([1])], {"xs": list[int]}, int)
    examples = [([5], 2)]
    problem = stgp.Problem.from_examples(primitives, examples)
    for text in ["length(push(xs))", "length(push([1]))"] * 2:
        assert problem.score(text, interpreter="python").value == problem.score(text).value == 0
    assert examples == [([5], 2)]


def test_threads_may_share_a_program():
    barrier = threading.Barrier(2, timeout=10)

    @primitive(probe=False)
    def wait(value: Lazy[int]) -> int:
        barrier.wait()
        return value()

    program, results = set_of([wait], {"n": int}, int).compile("wait(n)"), {}
    threads = [threading.Thread(target=lambda n=n: results.update({n: program(n)})) for n in (1, 2)]
    for step in threading.Thread.start, threading.Thread.join:
        list(map(step, threads))
    assert results == {1: 1, 2: 2}


@attrs.define
class Cart(stgp.State):
    x: float
    speed: float
    angle: float
    spin: float
    ticks: int = 0

    def push(self, force):
        cos, sin = math.cos(self.angle), math.sin(self.angle)
        pull = (force + 0.05 * self.spin**2 * sin) / 1.1
        turn = (9.8 * sin - cos * pull) / (0.5 * (4 / 3 - 0.1 * cos**2 / 1.1))
        self.x += 0.02 * self.speed
        self.speed += 0.02 * (pull - 0.05 * turn * cos / 1.1)
        self.angle += 0.02 * self.spin
        self.spin += 0.02 * turn
        self.ticks += 1


def balance(program, cart):
    while cart.ticks < 150 and abs(cart.x) < 2.4 and abs(cart.angle) < math.radians(12):
        cart.push(10.0 if program(cart.x, cart.speed, cart.angle, cart.spin) > 0 else -10.0)


def test_a_cart_pole_runs_natively_and_just_as_in_python():
    params = dict.fromkeys(["x", "speed", "angle", "spin"], float)
    primitives = set_of([*library.ARITHMETIC, stgp.ephemeral(float, low=-1, high=1)], params, float)
    carts = [Cart(0.1, 0.0, 0.1, 0.0), Cart(-1.0, 0.2, -0.05, 0.3)]
    problem = stgp.Problem.from_states(
        primitives, carts, run=balance, error=lambda cart: 150 - cart.ticks + abs(cart.x)
    )
    native, python = (
        stgp.evolve(problem, seed=3, population=60, generations=6, interpreter=name)
        for name in ("native", "python")
    )
    assert (native.interpreter, native.interpreter_reason) == ("native", "everything compiles")
    assert story(native) == story(python)
    assert native.best.score.value < 5


def test_auto_says_which_primitive_keeps_it_in_python():
    @primitive
    def digits(tank: Tank) -> bool:
        return len(json.dumps(tank.level)) > 1

    primitives = stgp.PrimitiveSet([pour, digits, repeat], signature=TANKS_PLAN)
    problem = stgp.Problem.from_states(primitives, [Tank(0, 10)], error=miss)
    result = stgp.evolve(problem, seed=1, population=20)
    assert (result.interpreter, result.best.score.value) == ("python", 0)
    assert "`digits`" in result.interpreter_reason
    with pytest.raises(stgp.StgpError, match=r"native .* `digits`.* line \d+"):
        stgp.evolve(problem, interpreter="native")


def test_generic_primitives_and_defined_functions_run_natively():
    def twice(a: float, b: float) -> float: ...

    members = [library.add, library.if_, library.less, library.mul]
    primitives = set_of(members, {"x": float}, float, functions=[twice])
    problem = stgp.Problem.from_examples(primitives, [(x, x**4) for x in (0.5, 2.0, 3.0)])
    native, python = (
        stgp.evolve(
            problem, seed=1, population=50, generations=5, interpreter=name, architecture_rate=0.2
        )
        for name in ("native", "python")
    )
    assert story(native) == story(python)


def test_a_users_visitor():
    class Leaves(stgp.FirstOrderVisitor):
        def visit_call(self, node, args):
            return [leaf for arg in args for leaf in arg.accept(self)]

        def visit_constant(self, node):
            return [node.value]

        def visit_variable(self, node):
            return [node.name]

    assert NUMBERS.parse("add(x, mul(0.5, x))").accept(Leaves()) == ["x", 0.5, "x"]
    assert tank_problem().score("repeat(pour, full)").value == 0
