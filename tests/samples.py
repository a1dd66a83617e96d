"""Small sets and problems that several tests share."""

import enum
import math
from typing import NewType

import attrs

import stgp
from stgp import Lazy, library, primitive

Window = NewType("Window", int)


class Side(enum.Enum):
    LEFT = 1
    RIGHT = 2


@attrs.define
class Tank(stgp.State):
    level: int
    wanted: int


@primitive
def pour(tank: Tank) -> None:
    tank.level += 1


@primitive
def full(tank: Tank) -> bool:
    return tank.level >= tank.wanted


@primitive
def repeat(work: Lazy[None], until: Lazy[bool]) -> None:
    while not until():
        work()


def plan(tank: Tank) -> None:
    raise NotImplementedError


def miss(tank: Tank) -> float:
    return abs(tank.level - tank.wanted)


def formula(x: float) -> float:
    raise NotImplementedError


def whole(n: int) -> int:
    raise NotImplementedError


TANKS = stgp.PrimitiveSet([pour, full, repeat], signature=plan)
NUMBERS = stgp.PrimitiveSet(
    [*library.ARITHMETIC, stgp.ephemeral(float, low=-2, high=2)], signature=formula
)
POINTS = [n / 5 for n in range(-6, 7)]


def tank_problem(**options):
    return stgp.Problem.from_states(TANKS, [Tank(0, n) for n in range(9)], error=miss, **options)


def curve_problem(**options):
    """No program meets it, so a run uses its whole budget."""
    return stgp.Problem.from_examples(NUMBERS, [(x, math.exp(x)) for x in POINTS], **options)


def noisy_fitness(program, *, rng):
    return sum(abs(program(x) - math.exp(x)) for x in rng.uniform(-1, 1, 5).tolist())


def story(result):
    """All of a run that must not depend on who did the work, or on a break in it."""
    return list(result.history), [(str(s.expr), s.score, s.generation) for s in result.top(5)]


def set_of(members, params, result, **options):
    return stgp.PrimitiveSet(members, signature=stgp.signature("f", params, result), **options)
