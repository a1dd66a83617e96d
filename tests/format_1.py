"""The problems behind `fixtures/format-1`. Run under release 0.1.0, this file writes that folder."""

import itertools
import math
import os
import random
import shutil
import sys
from collections.abc import Callable
from pathlib import Path

import stgp
from stgp import Lazy, library, operators, primitive
from stgp.cli import main
from stgp_problems import boolean

FOLDER = Path(__file__).parent / "fixtures" / "format-1"
POINTS = [n / 5 for n in range(-6, 7)]
SETTINGS = {"population": 8, "max_size": 15, "generations": 8}
STORED_GENERATIONS = 3
PROGRAM = "twice(lambda a: mul(a, a), add(x, 1.0))"


@primitive
def twice(function: Callable[[float], float], value: float) -> float:
    return function(function(value))


@primitive
def retry(work: Lazy[float], until: Lazy[bool]) -> float:
    while not until():
        work()
    return work()


@primitive
def below(a: float, b: float) -> bool:
    return a < b


def formula(x: float) -> float:
    raise NotImplementedError


def numbers(*more):
    return stgp.PrimitiveSet([*library.ARITHMETIC, stgp.constant(1.0), *more], signature=formula)


def curve(*more, wanted=math.exp, **options):
    return stgp.Problem.from_examples(numbers(*more), [(x, wanted(x)) for x in POINTS], **options)


def two_objectives():
    def fitness(program):
        value = sum(abs(program(x) - math.exp(x)) for x in POINTS)
        return stgp.Score(value, objectives=(value, program.expr.depth))

    return stgp.Problem(numbers(), fitness=fitness)


def growing(power=5):
    def harder(program):
        return [(x, x**power) for x in POINTS if abs(program(x) - x**power) > 1e-9][:1]

    return stgp.Problem.from_examples(numbers(), [(1.0, 1.0)], counterexamples=harder)


def seeded(wanted=math.exp):
    def fitness(program, *, rng):
        return sum(abs(program(x) - wanted(x)) for x in rng.uniform(-1, 1, 5).tolist())

    return stgp.Problem(numbers(), fitness=fitness)


def noisy():
    noise = random.Random(0)
    return stgp.Problem(numbers(), fitness=lambda program: abs(program(2.0) - 9) + noise.random())


RUNS = {
    "plain": (curve, {}),
    "islands": (curve, {"islands": 2, "migration_interval": 2}),
    "functions": (lambda: boolean.build_parity(4, "evolving"), {"max_size": 25}),
    "lambdas": (lambda: curve(twice), {"initial": [PROGRAM]}),
    "loops": (lambda: curve(retry, below), {}),
    "nsga2": (two_objectives, {"selection": operators.Nsga2()}),
    "ephemerals": (lambda: curve(stgp.ephemeral(float, low=-2, high=2)), {}),
    "counterexamples": (growing, {}),
    "seeded": (seeded, {}),
    "noisy": (noisy, {}),
}
EXPERIMENTS = {
    "plain": curve,
    "counterexamples": lambda: growing(2),
    "seeded": seeded,
    "noisy": noisy,
}


def write():
    shutil.rmtree(FOLDER, ignore_errors=True)
    FOLDER.mkdir()
    os.chdir(FOLDER)
    for name, (build, settings) in RUNS.items():
        run = stgp.generations(build(), **SETTINGS | settings, seed=1, out=f"run-{name}")
        list(itertools.islice(run, STORED_GENERATIONS))
        run.close()
    for name, build in EXPERIMENTS.items():
        stgp.experiment(build(), **SETTINGS, seeds=2, workers=1, out=f"experiment-{name}")
    command = "experiment quadratic --grid population=8,10 --generations 3 --seeds 2 --workers 1"
    main([*command.split(), "--out", "experiment-command"])
    Path("experiment-command/trial-1-2.json").unlink()
    numbers(twice).save(numbers(twice).parse(PROGRAM), "program.json")
    Path("table.csv").write_text("x,y\n" + "".join(f"{x},{3 * x * x + 1}\n" for x in range(30)))
    command = "fit table.csv --target y --generations 5 --population 50 --seed 1 --out model.json"
    main(command.split())
    for pattern in "table.csv", "*/.lock", "*/results.*", "*/*.svg":
        for path in Path().glob(pattern):
            path.unlink()


if __name__ == "__main__":
    sys.exit(write())
