"""The evaluations that a search takes to find a physical law, with units and without.

python -m tests.benchmarks.units [--seeds 10] [--evaluations 200000] [--max-size N]
"""

import argparse
import math
import statistics
import time
from typing import Annotated

import numpy as np

import stgp
from stgp import Problem, Unit, library

MEMBERS = (
    *(*library.ARITHMETIC, library.square, library.sqrt, library.sin, library.exp),
    stgp.constant(1.0),
)
LAWS = {
    "Gravity: G·m·n/r²": (
        lambda G, m, n, r: G * m * n / r**2,
        ["m^3/kg/s^2", "kg", "kg", "m"],
        "N",
    ),
    "Lorentz force: q·(E + B·v·sin a)": (
        lambda q, E, B, v, a: q * (E + B * v * math.sin(a)),
        ["C", "V/m", "T", "m/s", "rad"],
        "N",
    ),
    "Centre of mass: (m·x + n·y)/(m + n)": (
        lambda m, n, x, y: (m * x + n * y) / (m + n),
        ["kg", "kg", "m", "m"],
        "m",
    ),
    "Adding velocities: (u + v)/(1 + u·v/c²)": (
        lambda u, v, c: (u + v) / (1 + u * v / c**2),
        ["m/s", "m/s", "m/s"],
        "m/s",
    ),
    "Barometric formula: n·exp(-m·g·h/(k·T))": (
        lambda n, m, g, h, k, T: n * math.exp(-m * g * h / (k * T)),
        ["1/m^3", "kg", "m/s^2", "m", "J/K", "K"],
        "1/m^3",
    ),
}


def problem_of(law, inputs, result, has_units):
    """Also gives the seconds that its set took to build."""
    types = [Annotated[float, Unit(unit)] if has_units else float for unit in (*inputs, result)]
    params = dict(zip(law.__code__.co_varnames, types[:-1], strict=True))
    start = time.process_time()
    primitives = stgp.PrimitiveSet(MEMBERS, signature=stgp.signature("law", params, types[-1]))
    seconds = time.process_time() - start
    rows = np.random.default_rng(0).uniform(1, 3, (64, len(params))).tolist()
    examples = [(tuple(row), law(*row)) for row in rows]
    return Problem.from_examples(primitives, examples, target=1e-9), seconds


def cells(problem, seeds, budget, **settings):
    """The runs that succeed; the median evaluations, counting failures as more; seconds a run."""
    start, costs = time.process_time(), []
    for seed in range(seeds):
        result = stgp.evolve(problem, seed=seed, evaluations=budget, workers=1, **settings)
        costs.append(result.evaluations if result.solved else math.inf)
    median = statistics.median(costs)
    return [
        f"{sum(map(math.isfinite, costs))}/{seeds}",
        f"{median:,.0f}" if math.isfinite(median) else f"over {budget:,}",
        f"{(time.process_time() - start) / seeds:.1f}",
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--evaluations", type=int, default=200_000)
    parser.add_argument("--max-size", type=int)
    args = parser.parse_args()
    settings = {"max_size": args.max_size} if args.max_size else {}
    print(
        "| Law | With units: found | evaluations | s a run | s to build "
        "| Without: found | evaluations | s a run |\n|---|" + "---:|" * 7
    )
    for name, law in LAWS.items():
        (typed, seconds), (plain, _) = problem_of(*law, True), problem_of(*law, False)
        with_, without = (
            cells(each, args.seeds, args.evaluations, **settings) for each in (typed, plain)
        )
        print(f"| {' | '.join([name, *with_, f'{seconds:.2f}', *without])} |", flush=True)


if __name__ == "__main__":
    main()
