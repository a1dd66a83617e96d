"""One call of a program from Python, beside DEAP's call of the same tree."""

import itertools
import operator

import numpy as np
from deap import gp

import stgp
from stgp import library, primitive
from tests.benchmarks.measuring import Row, rates

SIZES = (3, 7, 15, 81)
"""A tree of binary primitives has an odd number of nodes."""
VARIABLES = ("x", "y", "z")
TREES, ROWS = 20, 2000


@primitive
def plus(a: float, b: float) -> float:
    return a + b


@primitive
def minus(a: float, b: float) -> float:
    return a - b


@primitive
def times(a: float, b: float) -> float:
    return a * b


@primitive
def over(a: float, b: float) -> float:
    if abs(b) < 1e-9:
        return 1.0
    return a / b


OPERATORS = (operator.add, operator.sub, operator.mul)
RING = (library.add, library.sub, library.mul)
SETS = {
    "stock": (float, (*RING, library.div), (*OPERATORS, library.div.function)),
    "user's": (float, (plus, minus, times, over), (*OPERATORS, over.function)),
    "integer": (int, RING, OPERATORS),
}
"""The type of each set, its primitives, and DEAP's, which are C functions wherever one exists."""


def random_text(names, size, rng):
    if size == 1:
        return str(rng.choice(VARIABLES))
    left = 2 * int(rng.integers(size // 2)) + 1
    first, second = (random_text(names, part, rng) for part in (left, size - 1 - left))
    return f"{rng.choice(names)}({first}, {second})"


def calling(programs, rows):
    def run():
        for program in programs:
            for x, y, z in rows:
                program(x, y, z)
        return len(programs) * len(rows)

    return run


def call_rows(kind, argument):
    """Both sides have compiled the same trees beforehand, and give the same results."""
    type_, ours, theirs = SETS[kind]
    signature = stgp.signature("rule", dict.fromkeys(VARIABLES, type_), type_)
    primitives, pset = stgp.PrimitiveSet(ours, signature=signature), gp.PrimitiveSet("rule", 3)
    pset.renameArguments(**{f"ARG{index}": name for index, name in enumerate(VARIABLES)})
    for member, function in zip(ours, theirs, strict=True):
        pset.addPrimitive(function, 2, name=member.name)
    rng = np.random.default_rng(0)
    rows = [tuple(map(argument, row)) for row in rng.uniform(1, 10, (ROWS, 3))]
    for size in SIZES:
        texts = [random_text([member.name for member in ours], size, rng) for _ in range(TREES)]
        programs = [primitives.compile(text) for text in texts]
        peers = [gp.compile(gp.PrimitiveTree.from_string(text, pset), pset) for text in texts]
        for (program, peer), row in itertools.product(zip(programs, peers, strict=True), rows[:5]):
            assert program(*row) == peer(*row)
        found = rates(calling(programs, rows), calling(peers, rows), rounds=7)
        name = "np.float64" if argument is np.float64 else argument.__name__
        work = f"A call of {size} nodes, {kind} primitives, `{name}` arguments"
        yield Row(work, "DEAP", "million calls/s", *(rate / 1e6 for rate in found))


def calls():
    for kind, argument in itertools.product(("stock", "user's"), (float, np.float64, int)):
        yield from call_rows(kind, argument)
    yield from call_rows("integer", int)
