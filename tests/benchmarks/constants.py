"""What `optimize_constants` gains at equal evaluations and equal processor time; what it recovers.

python -m tests.benchmarks.constants [--seeds 10] [--generations 40] [--recovery]
"""

import argparse
import dataclasses
import math
import statistics
import time
from math import cos, exp, pi, sin

import numpy as np

import stgp
from stgp import Problem, library


@stgp.primitive
def add(a: float, b: float) -> float:
    return a + b


@stgp.primitive
def sub(a: float, b: float) -> float:
    return a - b


@stgp.primitive
def mul(a: float, b: float) -> float:
    return a * b


@stgp.primitive(name="sin", raises=ValueError)
def sine(a: float) -> float:
    return math.sin(a)


OWN = add, sub, mul, sine
STOCK = *library.ARITHMETIC, library.sin, library.cos, library.exp, library.log


def set_of(members, names):
    signature = stgp.signature("f", dict.fromkeys(names, float), float)
    return stgp.PrimitiveSet([*members, stgp.ephemeral(float, low=-5, high=5)], signature=signature)


def examples(members, law, count, low, high, noise=0.0):
    rng, names = np.random.default_rng(0), law.__code__.co_varnames
    rows = rng.uniform(low, high, (count, len(names))).tolist()
    pairs = [(tuple(row), law(*row) + noise * rng.normal()) for row in rows]
    return Problem.from_examples(set_of(members, names), pairs)


def wave(x):
    return 2.718 * sin(1.37 * x) - 0.414


def friedman(a, b, c, d, e):
    return 10 * sin(pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e


POINTS = [n / 5 - 2 for n in range(21)]


def worst_gap(program):
    return max(abs(program(x) - wave(x)) for x in POINTS)


def quartic_gap(program):
    return sum(abs(program(x) - x * (1 + x * (1 + x * (1 + x)))) for x in POINTS)


def sampled_gap(program, *, rng):
    total = 0.0
    for _ in range(20):
        x = rng.uniform(-2, 2)
        total += abs(program(x) - 1.3 * x * x + 0.6)
    return total


@dataclasses.dataclass
class Pendulum:
    angle: float
    speed: float
    cost: float = 0.0


def balance(program, state):
    for step in range(25):
        torque = max(-3.0, min(3.0, program(state.angle, state.speed)))
        state.speed += 0.2 * (torque + 0.8 + 1.5 * sin(state.angle))
        state.angle += 0.2 * state.speed
        state.cost += abs(state.angle) * (step > 12)


def pendulum():
    starts = [Pendulum(*pair) for pair in [(1.0, 0.0), (-1.0, 0.5), (0.5, -1.0), (-0.3, -0.4)]]
    primitives = set_of(library.ARITHMETIC, ["angle", "speed"])
    return Problem.from_states(primitives, starts, run=balance, error=lambda state: state.cost)


PROBLEMS = {
    "Wave, 50 rows": lambda: examples(OWN, wave, 50, -3, 3),
    "Cubic, 30": lambda: examples(OWN, lambda x: 0.3 * x**3 - 1.7 * x + 2.2, 30, -2, 2),
    "Decay, 100": lambda: examples(STOCK, lambda x: 3.1 * exp(-0.7 * x) + 0.5, 100, 0, 5),
    "Ratio, 1,000": lambda: examples(STOCK, lambda x, y: 2.3 * x / (1.4 + y * y), 1000, -2, 2),
    "Noisy ringing, 60": lambda: examples(
        STOCK, lambda x: exp(-0.3 * x) * cos(2.1 * x), 60, 0, 6, 0.02
    ),
    "Friedman-1, 2,000": lambda: examples(STOCK, friedman, 2000, 0, 1, 1),
    "Quartic, 20 *": lambda: examples(STOCK, lambda x: x**4 + x**3 + x**2 + x, 20, -1, 1),
    "Nguyen-5, 20 *": lambda: examples(STOCK, lambda x: sin(x * x) * cos(x) - 1, 20, -2, 2),
    "Two waves, 500 *": lambda: examples(STOCK, lambda x, y: sin(x) * cos(y) + x * y, 500, -2, 2),
    "Pagie-1, 300 *": lambda: examples(
        STOCK, lambda x, y: 1 / (1 + x**-4) + 1 / (1 + y**-4), 300, -5, 5
    ),
    "Pendulum, states": pendulum,
    "Worst gap, `fitness=`": lambda: Problem(set_of(OWN, "x"), fitness=worst_gap),
    "Quartic, `fitness=` *": lambda: Problem(set_of(STOCK, "x"), fitness=quartic_gap),
    "Random points, noisy": lambda: Problem(set_of(OWN, "x"), fitness=sampled_gap),
}

LAWS = {
    "`2.718 sin(1.37 x) - 0.414`": (wave, (20, 50, 200)),
    "`1.9 sin(0.83 x + 0.6)`": (lambda x: 1.9 * sin(0.83 * x + 0.6), (50,)),
    "`0.77 x² - 1.23 x + 3.1`": (lambda x: 0.77 * x * x - 1.23 * x + 3.1, (50,)),
    "`x sin(2.45 x) + 1.61`": (lambda x: x * sin(2.45 * x) + 1.61, (50,)),
    "`0.58 x - 1.44 sin(3.3 x)`": (lambda x: 0.58 * x - 1.44 * sin(3.3 * x), (50,)),
    "`1.62 x y + 0.35 sin(y)`": (lambda x, y: 1.62 * x * y + 0.35 * sin(y), (50,)),
}


def trial(problem, seed, generations):
    """The errors with fitting, without it at equal evaluations, and without it at equal time."""
    started = time.process_time()
    on = stgp.evolve(
        problem, seed=seed, generations=generations, workers=1, optimize_constants=True
    )
    spent, started, ends = time.process_time() - started, time.process_time(), {}
    for step in stgp.generations(
        problem, seed=seed, generations=10**6, workers=1, optimize_constants=False
    ):
        if step.evaluations >= on.evaluations or step.stopped:
            ends.setdefault("evaluations", step.record.best)
        if time.process_time() - started >= spent or step.stopped:
            ends.setdefault("time", step.record.best)
        if len(ends) == 2:
            break
    return on.history[-1].best, ends["evaluations"], ends["time"]


def compare(seeds, generations, only):
    print("| Problem | On | Off, equal evaluations | Off, equal time |\n|---|--:|--:|--:|")
    for name, make in PROBLEMS.items():
        if only in name:
            trial(problem := make(), seeds, generations)  # So that compiling is not timed.
            columns = zip(
                *(trial(problem, seed, generations) for seed in range(seeds)), strict=True
            )
            print(f"| {name} |", *(f"{statistics.median(c):.3g} |" for c in columns), flush=True)


def recover(seeds, only):
    print("| Formula | Examples | Solved | Median generation |\n|---|--:|--:|--:|")
    for name, (law, counts) in LAWS.items():
        for count in counts * (only in name):
            problem = examples(OWN, law, count, -3, 3)
            runs = [stgp.evolve(problem, seed=seed) for seed in range(100, 100 + seeds)]
            solved = [run.solved_in for run in runs if run.solved]
            middle = statistics.median(solved or [math.nan])
            print(f"| {name} | {count} | {len(solved)} of {seeds} | {middle:g} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--generations", type=int, default=40)
    parser.add_argument("--recovery", action="store_true")
    parser.add_argument("--only", default="", help="a part of the names")
    args = parser.parse_args()
    if args.recovery:
        recover(args.seeds, args.only)
    else:
        compare(args.seeds, args.generations, args.only)


if __name__ == "__main__":
    main()
