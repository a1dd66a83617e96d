"""Programs that are called from Python, beside DEAP on the same trees, in process CPU time.

Each set's native entry is compiled beforehand, and that time is not counted.
"""

import functools
import itertools
import operator
import time

import numpy as np
from deap import gp

import stgp
from stgp import library, primitive
from stgp.interpreters.entry.kernel import EntryKernel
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


RING = (library.add, library.sub, library.mul)
SETS = {
    "stock": (float, (*RING, library.div)),
    "user's": (float, (plus, minus, times, over)),
    "integer": (int, RING),
}
IN_C = {"add": operator.add, "sub": operator.sub, "mul": operator.mul, "less": operator.lt}
"""What DEAP is given in place of these stock primitives."""

cpu_rates = functools.partial(rates, clock=time.process_time)


def deap_set(primitives):
    """The same functions and variables, without types."""
    names = list(primitives.convention.positions)
    pset = gp.PrimitiveSet("rule", len(names))
    pset.renameArguments(**{f"ARG{index}": name for index, name in enumerate(names)})
    for member in primitives.grammar.vocabulary.primitives:
        function = IN_C.get(member.name, member.function)
        pset.addPrimitive(function, len(member.signature.params), name=member.name)
    return pset


def random_text(names, size, rng):
    if size == 1:
        return str(rng.choice(VARIABLES))
    left = 2 * int(rng.integers(size // 2)) + 1
    first, second = (random_text(names, part, rng) for part in (left, size - 1 - left))
    return f"{rng.choice(names)}({first}, {second})"


@functools.cache
def compiled_set(kind):
    """With its native entry, which a set otherwise gets after half a second of calls."""
    type_, members = SETS[kind]
    signature = stgp.signature("rule", dict.fromkeys(VARIABLES, type_), type_)
    primitives = stgp.PrimitiveSet(members, signature=signature)
    router = primitives.convention.entry_router
    assert router.admits(primitives.grammar, EntryKernel)
    router.compile()
    assert router.refusal is None, router.refusal
    return primitives


def compilers(kind, size, count):
    """For stgp and for DEAP, functions that each compile one of the same random trees."""
    primitives, members, rng = compiled_set(kind), SETS[kind][1], np.random.default_rng(0)
    pset, names = deap_set(primitives), [member.name for member in members]
    texts = [random_text(names, size, rng) for _ in range(count)]
    trees = [gp.PrimitiveTree.from_string(text, pset) for text in texts]
    return (
        [functools.partial(primitives.compile, primitives.parse(text)) for text in texts],
        [functools.partial(gp.compile, tree, pset) for tree in trees],
    )


def argument_rows(cls, count):
    return [tuple(map(cls, row)) for row in np.random.default_rng(0).uniform(1, 10, (count, 3))]


def call_all(programs, rows):
    for program in programs:
        for x, y, z in rows:
            program(x, y, z)
    return len(programs) * len(rows)


def calls():
    """Both sides have compiled the same trees beforehand, and give the same results."""
    cases = [*itertools.product(("stock", "user's"), (float, np.float64, int)), ("integer", int)]
    for (kind, cls), size in itertools.product(cases, SIZES):
        rows = argument_rows(cls, ROWS)
        sides = [[build() for build in side] for side in compilers(kind, size, TREES)]
        found = cpu_rates(*(functools.partial(call_all, side, rows) for side in sides), rounds=9)
        assert all(ours(*rows[0]) == peer(*rows[0]) for ours, peer in zip(*sides, strict=True))
        name = "np.float64" if cls is np.float64 else cls.__name__
        work = f"A call of {size} nodes, {kind} primitives, `{name}` arguments, entry compiled"
        yield Row(work, "DEAP", "million calls/s", *(rate / 1e6 for rate in found))


def builds():
    """Each program is compiled, called some times and dropped, as in a search."""

    def build_and_call(side, rows):
        return sum(call_all([build()], rows) for build in side) / len(rows)

    for size, count in itertools.product((7, 81), (1, 10, 100, 1000, 10_000)):
        rows, sides = argument_rows(float, count), compilers("user's", size, TREES)
        found = cpu_rates(*(functools.partial(build_and_call, s, rows) for s in sides), rounds=5)
        work = f"Building {size} nodes, entry compiled, then calls: {count:,}"
        yield Row(work, "DEAP", "programs/s", *found)
