"""The statement loop and fused leaves, against the reference, step for step."""

from collections.abc import Callable

import attrs
import pytest

import stgp
from stgp import Lazy, library, primitive
from stgp import operators as op
from stgp.interpreters.choosing import choose_runner
from stgp.interpreters.native.control import is_sequence, tail_arguments
from stgp.trees.nodes import Call


@attrs.define
class Log(stgp.State):
    """`digest` depends on every action so far, and on their order."""

    digest: int

    def note(self, action):
        self.digest = (self.digest * 31 + action) % 1_000_003


@primitive
def tick(log: Log) -> None:
    log.note(1)


@primitive
def put(log: Log, n: int) -> None:
    log.note(n % 7)


@primitive
def wait() -> None:
    pass


@primitive
def sloppy(log: Log) -> None:
    log.note(2)
    return 5 if log.digest == 999 else None


@primitive(raises=ValueError)
def risky(log: Log, work: Lazy[None]) -> None:
    if log.digest % 11 == 0:
        raise ValueError
    work()


@primitive
def is_odd(log: Log) -> bool:
    log.note(3)
    return log.digest % 2 == 1


@primitive
def level(log: Log) -> int:
    return log.digest % 4


@primitive
def three(a: None, b: None, c: None) -> None:
    return None


@primitive
def when(condition: bool, work: Lazy[None]) -> None:
    if condition:
        work()


@primitive
def both(first: Lazy[None], second: Lazy[None]) -> None:
    first()
    second()


@primitive
def pick(log: Log, a: Lazy[None], b: Lazy[None], c: Lazy[None]) -> None:
    match log.digest % 3:
        case 0:
            a()
        case 1:
            b()
            return
        case _:
            c()


@primitive
def twice(work: Lazy[None]) -> None:
    work()
    work()


@primitive
def guarded(log: Log, work: Lazy[None]) -> None:
    try:
        return work()
    except ValueError:
        log.note(4)


@primitive
def before(log: Log, work: Lazy[None]) -> None:
    if log.digest % 2:
        work()
    log.note(5)


@primitive
def is_none(value: int | None) -> bool:
    return value is None


@primitive
def each(work: Callable[[int], None]) -> None:
    for n in range(2):
        work(n)


def routine(log: Log) -> None: ...


def subroutine(n: int, nothing: None) -> None: ...


def episode(program, log):
    for _ in range(3):
        program(log)


BASICS = [tick, wait, is_odd, library.seq, three, library.if_, when]
NUMBERS = [put, level, stgp.constant(2), library.times]
SETS = {
    "plain": (BASICS, None),
    "lazy": ([*BASICS, both, pick, twice, guarded, before, risky, library.while_], None),
    "wide": ([*BASICS, *NUMBERS, is_none, stgp.constant(None)], None),
    "not None": ([*BASICS, *NUMBERS, is_none, sloppy], None),
    "lambdas": ([*BASICS, *NUMBERS, each], None),
    "functions": ([*BASICS, *NUMBERS], [subroutine]),
}


@pytest.mark.parametrize("name", SETS)
def test_every_step_limit_halts_where_the_reference_does(name, rng):
    members, functions = SETS[name]
    whole = stgp.PrimitiveSet(members, signature=routine, functions=functions)
    space = op.Space.of(whole, max_size=60)
    exprs = [op.RampedHalfAndHalf(1, 5)(space, rng) for _ in range(80)]
    for limit in 1, 2, 3, 7, 12, 500:
        measure = stgp.Problem.from_states(
            whole.with_step_limit(limit), [Log(1), Log(6)], error=lambda s: s.digest, run=episode
        ).measure
        native, reference = (
            choose_runner(measure.job, measure.cases, one, 1) for one in ("native", "reference")
        )
        ours, theirs = (runner.run(exprs, measure.cases, ()) for runner in (native, reference))
        assert native.route.reason == "everything compiles"
        for part in "errors", "steps", "status":
            assert getattr(ours, part).tolist() == getattr(theirs, part).tolist(), (limit, part)


def test_a_state_may_have_no_fields():
    class Empty(stgp.State): ...

    def idle(state: Empty) -> None: ...

    primitives = stgp.PrimitiveSet([wait, library.seq], signature=idle)
    problem = stgp.Problem.from_states(primitives, [Empty()], error=lambda state: 3)
    assert problem.score("seq(wait, wait)", interpreter="native").value == 3


def test_only_calls_that_end_a_primitive_are_jumps():
    tails = {when: [1], both: [1], pick: [0, 1, 2], twice: [], guarded: [], before: [], risky: []}
    assert {one: tail_arguments(Call.of(one)) for one in tails} == tails
    calls = map(Call.of, (library.seq, three, wait, both, put))
    assert list(map(is_sequence, calls)) == [True, True, False, False, False]
