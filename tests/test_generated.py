"""Programs that are written as one function, held to the reference interpreter."""

import copy
import functools
import gc
import math
import pickle
import sys
import weakref
from fractions import Fraction

import attrs
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import stgp
from stgp import Lazy, constant, library, primitive
from stgp import operators as op
from stgp.interpreters.generated.warm_up import LONG_WARM_UP, SHORT_WARM_UP, WarmUp
from stgp.interpreters.semantics import is_fault
from stgp.testing import arguments, edge_cases, primitive_sets, programs
from tests.samples import NUMBERS, set_of

SCALE = 2.0
ODD = (1.5, 3, True, np.float32(0.1), np.int64(4), Fraction(1, 3), None, 2**70, -(2**63), 10**400)
"""Values of many classes, for primitives and arguments that do not keep to their types."""


@attrs.define
class Log(stgp.State):
    events: list[float] = attrs.Factory(list)


@primitive(probe=False)
def odd_float(log: Log, index: int) -> float:
    log.events.append(index)
    return ODD[(index + len(log.events)) % len(ODD)]


@primitive(probe=False, raises=TypeError)
def odd_int(index: int) -> int:
    return ODD[index % len(ODD)]


@primitive(probe=False)
def note(log: Log, value: float) -> float:
    log.events.append(value)
    return value


@primitive
def scaled(a: float) -> float:
    return a * SCALE


@primitive
def clamp(a: float, low: float, high: float) -> float:
    a = max(a, low, -5)
    return min(a, high)


@primitive
def noisy(a: float, *, rng: np.random.Generator) -> float:
    return a + rng.random()


@primitive(raises=(ZeroDivisionError, ValueError))
def mixed(a: int, b: int) -> int:
    if a > b or not a:
        return a % b - (a >> (b & 7)) + (a ^ ~b)
    return -a // b * (a < b <= 9) | int(math.sqrt(b))


@primitive(probe=False)
def after(first: Lazy[float], second: Lazy[float]) -> float:
    value = first()
    if value > 0:
        return value**2 + 1
    return second()


@primitive
def either(first: Lazy[bool], second: Lazy[bool]) -> bool:
    return first() or second()


def offset_by(amount):
    def offset(a: float) -> float:
        return a - amount

    return primitive(offset)


SAFE = [
    *(
        note,
        scaled,
        clamp,
        noisy,
        mixed,
        after,
        either,
        offset_by(3),
        edge_cases.half,
        edge_cases.shift,
    ),
    *(library.add, library.sub, library.mul, library.neg, library.abs_, library.min_),
    *(library.div, library.log, library.exp, library.floor, *library.PLAIN, library.to_float),
    *(library.if_, library.if_less, library.less, library.and_, library.not_),
    *map(constant, (0, 2, 2**62, 0.0, -0.0, 1e300, math.nan)),
]
PARAMS = {"log": Log, "x": float, "y": float, "n": int, "flag": bool}


@functools.cache
def scalar_set(is_odd, result):
    members = SAFE + [odd_float, odd_int] * is_odd
    return set_of(members, PARAMS, result, samples={Log: [Log()]}, prune=True)


def outcome(program, args):
    """All that a call shows. `repr` tells apart classes, zeros and NaN."""
    args = copy.deepcopy(args)
    try:
        ending = repr(program(*args))
    except Exception as error:
        ending = type(error), is_fault(error)
    return ending, repr(args), program.steps, program.rng.bit_generator.state


def both(primitives, expr):
    return [
        primitives.compile(expr, interpreter=name, rng=np.random.default_rng(0))
        for name in ("python", "reference")
    ]


def check(primitives, expr, rows, sample=None):
    """Write the function again before each row, since a surprise makes a program drop it."""
    program, reference = both(primitives, expr)
    is_written = False
    for row in rows:
        if program._optimized is None:
            is_written = program.optimize(sample or rows[0])
        assert outcome(program, row) == outcome(reference, row), (str(expr), row)
    return is_written


@given(primitive_sets(), st.data())
def test_closures_and_functions_of_any_set_agree_with_the_reference(primitives, data):
    for _ in range(5):
        expr, rows = (
            data.draw(programs(primitives)),
            [data.draw(arguments(primitives)) for _ in range(3)],
        )
        closures, reference = both(primitives, expr)
        assert [outcome(closures, row) for row in rows] == [outcome(reference, row) for row in rows]
        check(primitives, expr, rows)


FLOATS = st.sampled_from([0, -3, 7, True, np.float64(2.5), np.int8(-2), -0.0]) | st.floats()
INTEGERS = st.integers(-9, 9) | st.integers(-(2**63), 2**63) | st.just(np.int64(2**40))
ROWS = st.tuples(st.builds(Log), FLOATS, FLOATS, INTEGERS, st.sampled_from([True, np.False_]))


@given(st.booleans(), st.sampled_from([float, int]), st.lists(ROWS, min_size=4), st.integers(0))
def test_inlined_bodies_agree_with_the_reference(is_odd, result, rows, seed):
    primitives, rng = scalar_set(is_odd, result), np.random.default_rng(seed)
    space = op.Space.of(primitives, max_size=40)
    exprs = [op.RampedHalfAndHalf(1, 5)(space, rng) for _ in range(20)]
    assert sum(check(primitives, expr, rows[:6]) for expr in exprs) >= 10


@pytest.mark.parametrize("value", ODD, ids=lambda value: repr(value)[:12])
@pytest.mark.parametrize("text", ["add(note(x), mul(y, x))", "to_float(mul(n, add(n, n)))"])
def test_an_argument_of_another_class_is_taken_as_the_reference_takes_it(text, value):
    usual = Log(), 1.0, 2.0, 3, True
    odd = (Log(), value, 2.0, 3, True) if "x" in text else (Log(), 1.0, 2.0, value, True)
    assert check(scalar_set(False, float), text, [usual, odd, usual])
    assert check(scalar_set(False, float), text, [odd, usual], sample=usual)


@pytest.mark.parametrize(("name", "value"), [("SCALE", 5), ("SCALE", Fraction(1, 2)), ("min", max)])
def test_a_changed_global_is_seen(monkeypatch, name, value):
    program, reference = both(scalar_set(False, float), "scaled(clamp(x, 0.0, y))")
    row = Log(), 1.0, 4.0, 0, True
    assert program.optimize(row)
    first = program(*row)
    monkeypatch.setattr(sys.modules[__name__], name, value, raising=False)
    assert program(*row) == reference(*row) != first


def test_a_program_that_may_halt_stays_interpreted():
    primitives = set_of([library.add], {"x": float}, float, step_limit=4)
    assert check(primitives, "add(x, x)", [(1.0,)])
    assert not check(primitives, "add(x, add(x, x))", [(1.0,)])


def test_a_program_is_called_in_the_same_way_before_and_after_it_is_written():
    def rule(x: float, /, y: float, min: float = 2) -> float:
        raise NotImplementedError

    program = stgp.PrimitiveSet([library.sub, library.max_], signature=rule).compile("max(x, min)")
    bound = functools.partial(program, 1)
    for count in range(1, LONG_WARM_UP):
        assert repr((program(1, 0), bound(min=np.int8(3), y=0))) == "(2.0, 3.0)"
        assert program.run((5.0, 0.0, 1.0)) == 5.0
        assert program.steps == 9 * count
        with pytest.raises(TypeError, match=r"rule.*'y'"):
            program(1)
    assert program._optimized is not None


def test_a_written_program_can_be_pickled_and_freed():
    program = NUMBERS.compile("add(x, x)")
    assert program.optimize((1.0,))
    assert pickle.loads(pickle.dumps(program))(2) == copy.copy(program)(2) == 4.0
    reference = weakref.ref(program)
    del program
    gc.collect()
    assert reference() is None


def test_the_warm_up_is_short_only_while_programs_are_called_often():
    warm_up = WarmUp()
    assert {warm_up.begin() for _ in range(5)} == {LONG_WARM_UP}
    often = []
    for _ in range(100):
        often.append(warm_up.begin())
        warm_up.finish()
    assert often.count(SHORT_WARM_UP) > 90
    assert {warm_up.begin() for _ in range(100)} == {SHORT_WARM_UP, LONG_WARM_UP}
    assert warm_up.begin() == LONG_WARM_UP
