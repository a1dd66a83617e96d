"""Each feature through `evolve`, with default settings otherwise, on one core.

python -m tests.benchmarks.features [NAME ...]
"""

import math
import sys
import tempfile
import time

import numpy as np

import stgp
from stgp import library
from stgp import operators as op
from stgp_problems import ant, boolean
from tests.samples import set_of

SIZES = (500, 50), (20_000, 5)
"""Populations, each with its generations."""


def endless(problem, **options):
    return stgp.Problem.of(problem.measure, {"target": None, **options})


def regression(rows=100):
    members = [*library.ARITHMETIC, stgp.ephemeral(float, low=-2, high=2)]
    primitives = set_of(members, {"x": float, "y": float}, float)
    points = np.random.default_rng(0).uniform(-2, 2, (rows, 2)).tolist()
    return stgp.Problem.from_examples(primitives, [(p, math.exp(p[0]) * p[1]) for p in points])


def lambdas():
    members = [library.map_, library.filter_, library.total, library.add, library.mul, library.less]
    primitives = set_of([*members, stgp.constant(1)], {"xs": list[int]}, int)
    lists = np.random.default_rng(0).integers(-9, 9, (20, 4)).tolist()
    return endless(stgp.Problem.from_examples(primitives, [((x,), max(x) - x[0]) for x in lists]))


def one_tree(program):
    return abs(program(0.5, 2.0) - math.pi) + abs(program(1.5, -1.0) - math.e)


def two_trees(first, second):
    return abs(first(0.5, second(1.0, 2.0)) - math.pi) + abs(second(1.5, -1.0) - math.e)


def described(program):
    return stgp.Score(one_tree(program), descriptors=(program(0.0, 0.0), program(1.0, 1.0)))


def own_mutation(tree, space, rng):
    return tree.subtree(tree.size - 1)


def features():
    multiplexer, table = endless(boolean.build_multiplexer()), regression()
    numbers, plain = table.primitives, {"optimize_constants": False}
    fitness = stgp.Problem(numbers, fitness=one_tree)
    yield "Multiplexer, default (lexicase on bits)", multiplexer, {}
    for selection in op.Tournament(), op.Roulette(), op.Nsga2():
        yield f"Multiplexer, `{type(selection).__name__}`", multiplexer, {"selection": selection}
    yield "Multiplexer, 4 islands", multiplexer, {"islands": 4}
    yield "Multiplexer, saving", multiplexer, {"out": tempfile.mkdtemp(), "force": True}
    yield "Multiplexer, `case_rate=0.1`", multiplexer, {"case_rate": 0.1}
    yield (
        "Multiplexer, own mutation at 0.1",
        multiplexer,
        {"mutation": own_mutation, "mutation_rate": 0.1},
    )
    yield "7-parity, fixed ADFs", endless(boolean.build_parity(7, "fixed")), {}
    yield "7-parity, evolving ADFs", endless(boolean.build_parity(7, "evolving")), {}
    yield "Ant", endless(ant.build()), {}
    yield "Lambdas over 20 lists", lambdas(), {}
    yield "Regression, 100 rows, default", table, {}
    yield "Regression, 100 rows, constants not fitted", table, plain
    yield "Regression, 100 rows, `Lexicase`", table, {"selection": op.Lexicase(), **plain}
    yield "Regression, 1,000 rows, constants not fitted", regression(1000), plain
    held_out = [(case.args, case.expected) for case in regression(200).measure.cases[100:]]
    yield "Regression, 100 rows, `validation=`", endless(table, validation=held_out), plain
    yield "`fitness=` of two calls", fitness, plain
    grid = {"selection": op.MapElites(20, [(-3, 3)] * 2), **plain}
    yield "The same, `MapElites`", stgp.Problem(numbers, fitness=described), grid
    yield "The same, two trees", stgp.Problem.from_sets((numbers,) * 2, fitness=two_trees), plain


def measured(problem, settings, population, generations):
    """Programs a second in the best of three runs, and their mean size."""
    best = 0.0
    for _ in range(3):
        started = time.perf_counter()
        result = stgp.evolve(
            problem, seed=1, population=population, generations=generations, workers=1, **settings
        )
        best = max(best, population * len(result.history) / (time.perf_counter() - started))
    return f"{best:,.0f} | {np.mean([record.mean_size for record in result.history]):.0f}"


if __name__ == "__main__":
    print("| Run |", *(f"{size:,} programs | Nodes |" for size, _ in SIZES))
    print("|---|" + "--:|--:|" * len(SIZES))
    for name, problem, settings in features():
        if len(sys.argv) == 1 or any(part in name for part in sys.argv[1:]):
            row = (measured(problem, settings, *size) for size in SIZES)
            print(f"| {name} | {' | '.join(row)} |", flush=True)
