"""Workers, memory, saving and start-up. Each measure that needs it has a process of its own.

python -m tests.benchmarks.scaling [NAME ...]
"""

import functools
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import stgp
from stgp import library
from stgp.engine.folder.checkpointer import Checkpointer
from stgp.interpreters.choosing import choose_runner
from stgp_problems import ant, blocks, job_shop, quadratic
from tests import large_sets
from tests.benchmarks.measuring import rates
from tests.samples import set_of


def measured(*args):
    """The seconds and the peak megabytes of a command."""
    started = time.perf_counter()
    with subprocess.Popen(
        [sys.executable, *map(str, args)], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as process:
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, args
    return time.perf_counter() - started, usage.ru_maxrss / 1024


def slow_fitness(program):
    until = time.process_time() + 0.005
    while time.process_time() < until:
        pass
    return abs(program(0.5) - 7)


def workers():
    problem = stgp.Problem(quadratic.build().primitives, fitness=slow_fitness, cache=False)
    settings = {"seed": 1, "population": 500, "generations": 5}
    one, two = rates(
        *(lambda n=n: stgp.evolve(problem, workers=n, **settings).evaluations for n in (1, 2)),
        rounds=1,
    )
    print(f"Two workers against one, 5 ms of fitness, start-up included: {two / one:.2f}")
    robots, settings = blocks.problem.prepare(seed=1, generations=3, population=2000)
    *_, last = stgp.generations(robots, **settings)
    measure = robots.measure
    runners = [choose_runner(measure.job, measure.cases, "native", n) for n in (1, 2)]
    one, two = rates(
        *(lambda r=r: r.run(last.population.exprs, measure.cases, ()).steps.sum() for r in runners),
        rounds=7,
    )
    print(f"Two native threads against one, scoring blocks: {two / one:.2f}")


def memory():
    for population, generations in (500, 50), (500, 500), (500, 1000), (10_000, 4), (100_000, 4):
        command = "-m", "stgp", "run", "blocks", "--seed", 1, "--set", "polish=1000000"
        seconds, megabytes = measured(
            *command, "--population", population, "--generations", generations
        )
        print(
            f"blocks, {population:,} programs, {generations:,} generations: {seconds:.1f} s, {megabytes:.0f} MB"
        )


MILLION = """
import sys, stgp
from tests.samples import curve_problem
stgp.evolve(curve_problem(), seed=1, population=int(sys.argv[1]), generations=3, workers=1,
            generation=stgp.operators.Full(5), max_size=51, optimize_constants=False)
"""


def million():
    for population in 100_000, 100_000, 1_000_000:  # The first fills the cache of machine code.
        seconds, megabytes = measured("-c", MILLION, population)
        print(f"{population:,} programs of 50 nodes: {seconds:.1f} s, {megabytes:.0f} MB")


def threads():
    for module, populations in (job_shop, [60]), (blocks, [500, 5000]), (ant, [500, 5000]):
        for population in populations:
            options, name = {"target": None, "cache": False}, module.__name__
            problem = stgp.Problem.of(module.problem.prepare()[0].measure, options)
            settings = {"seed": 1, "population": population, "generations": 15, "max_size": 60}
            runs = (functools.partial(stgp.evolve, problem, workers=n, **settings) for n in (1, 2))
            one, two = rates(*(lambda run=run: run().evaluations for run in runs), rounds=3)
            print(f"Two threads against one, {name}, {population:,} programs: {two / one:.2f}")


def tables():
    make = "import numpy as n, pandas as p, sys; X = n.random.default_rng(0).uniform(1, 2, (int(sys.argv[1]), 10)); p.DataFrame(X, columns=list('abcdefghij')).assign(j=X[:, 0] * X[:, 1] + X[:, 9] / 9).to_csv(sys.argv[2], index=False, float_format='%.7g')"
    with tempfile.TemporaryDirectory() as folder:
        for rows in 100_000, 1_000_000:
            measured("-c", make, rows, path := Path(folder) / "table.csv")
            seconds, megabytes = measured(
                "-m", "stgp", "fit", path, "--target", "j", "--generations", 5, "--seed", 1
            )
            print(
                f"fit, {rows:,} rows by 10 columns, 5 generations: {seconds:.1f} s, {megabytes:.0f} MB"
            )


def saving():
    spent, write = [], Checkpointer.save

    def timed(*args):
        started = time.perf_counter()
        write(*args)
        spent.append(time.perf_counter() - started)

    Checkpointer.save = timed
    problem, settings = blocks.problem.prepare("classic", seed=1)
    with tempfile.TemporaryDirectory() as folder:
        result = stgp.evolve(problem, **settings, out=folder)
    print(f"Saving, as a share of the classic blocks run: {sum(spent) / result.seconds:.1%}")


def seconds(work):
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def building():
    whole = seconds(lambda: set_of(library.ALL, {"xs": list[int], "s": str}, int, prune=True))
    fifty = [*library.NUMBERS, *library.LOGIC, *library.TEXT][:50]
    part = seconds(
        lambda: set_of(fifty, {"n": int, "x": float, "s": str}, int, samples=["a b"], prune=True)
    )
    print(
        f"Building and checking a set: {len(library.ALL)} stock primitives {whole:.2f} s, 50 {part:.2f} s"
    )


def many_types():
    for make in large_sets.classes, large_sets.new_types, large_sets.subclasses:
        for name, generics in ("", ()), (" with `if_`", large_sets.WITH_IF):
            sets = [large_sets.chain(make(count), generics) for count in (200, 2000)]
            few, many = (seconds(lambda s=s: stgp.PrimitiveSet(s[0], signature=s[1])) for s in sets)
            print(f"A set of {make.__name__}{name}: 200 types {few:.2f} s, 2,000 {many:.2f} s")


def start_up():
    commands = {
        "import stgp": ["-c", "import stgp"],
        "import stgp, and use a set and evolve": [
            "-c",
            "import stgp; stgp.PrimitiveSet, stgp.evolve",
        ],
        "stgp --help": ["-m", "stgp", "--help"],
        "stgp run blocks, again": ["-m", "stgp", "run", "blocks", "--seed", 1],
    }
    for name, args in commands.items():
        print(f"{name}: {min(measured(*args)[0] for _ in range(3)):.2f} s")


if __name__ == "__main__":
    for part in workers, threads, memory, million, tables, saving, building, many_types, start_up:
        if part.__name__ in sys.argv or len(sys.argv) == 1:
            part()
