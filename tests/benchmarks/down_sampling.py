"""Informed against random down-sampling: runs solved, and generations taken.

python -m tests.benchmarks.down_sampling [SEEDS]
"""

import statistics
import sys
import time

import numpy as np

import stgp
from stgp import constant, library
from stgp.operators import InformedSampling, Lexicase
from stgp_problems import boolean

CASE_RATE, GENERATIONS = 0.05, 100
MEMBERS = [
    *(library.add, library.sub, library.mul, library.min_, library.max_),
    *(library.less, library.equal, library.if_, constant(0), constant(1)),
]


def on_integers(function, inputs):
    params = dict.fromkeys("abc"[: len(inputs[0])], int)
    primitives = stgp.PrimitiveSet(MEMBERS, signature=stgp.signature("f", params, int))
    return stgp.Problem.from_examples(primitives, [(args, function(*args)) for args in inputs])


def problems():
    triples = list(map(tuple, np.random.default_rng(0).integers(-20, 21, (200, 3)).tolist()))
    yield "11-multiplexer", boolean.build_multiplexer(), 0.01
    yield "Median of three", on_integers(lambda *args: sorted(args)[1], triples), CASE_RATE
    rarely = on_integers(lambda a, b, c: c if a == b else 1 if b == c else a + b, triples)
    yield "Two rare branches", rarely, CASE_RATE


def main(seeds):
    for name, problem, rate in problems():
        for sampling in None, InformedSampling():
            options = {"selection": Lexicase(), "case_rate": rate, "case_sampling": sampling}
            started = time.process_time()
            results = [
                stgp.evolve(problem, **options, generations=GENERATIONS, max_size=150, seed=seed)
                for seed in range(seeds)
            ]
            print(
                f"{name}, {'informed' if sampling else 'random'}: "
                f"{sum(result.history[-1].solved for result in results)} of {seeds} solved, median "
                f"{statistics.median(len(result.history) - 1 for result in results):g} generations, "
                f"{(time.process_time() - started) / seeds:.2f} CPU seconds a run",
                flush=True,
            )


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 20)
