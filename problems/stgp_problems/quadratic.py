"""Symbolic regression of x² + x + 1."""

import math

import stgp
from stgp import operators, primitive


@primitive
def add(a: float, b: float) -> float:
    return a + b


@primitive
def sub(a: float, b: float) -> float:
    return a - b


@primitive
def mul(a: float, b: float) -> float:
    return a * b


@primitive
def div(a: float, b: float) -> float:
    """Protected: a zero divisor gives 1."""
    return a / b if b != 0 else 1.0


def formula(x: float) -> float:
    raise NotImplementedError


def build() -> stgp.Problem[[float], float]:
    """Symbolic regression of x² + x + 1."""
    constants = stgp.ephemeral(float, low=-5, high=5, step=0.1)
    primitives = stgp.PrimitiveSet([add, sub, mul, div, constants], signature=formula)
    points = [tenths / 10 for tenths in range(-10, 11)]
    examples = [((x,), x * x + x + 1) for x in points]
    return stgp.Problem.from_examples(primitives, examples, target=math.nextafter(0.1, 0))


problem = stgp.ProblemDefinition(
    build,
    presets={
        "default": {"selection": operators.Lexicase()},
        "classic": {
            "population": 4,
            "generation": operators.RampedHalfAndHalf(1, 2),
            "selection": operators.Tournament(2),
            "crossover": operators.SubtreeCrossover(children=1),
            "crossover_rate": 0.5,
            "mutation": operators.SubtreeMutation(operators.Grow(2)),
            "mutation_rate": 0.25,
            "elites": 0,
            "restart": None,
            "generations": 10_000,
        },
    },
)
