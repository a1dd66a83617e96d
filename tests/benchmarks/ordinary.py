"""Whole runs with default settings on problems in ordinary Python, as a ratio to DEAP.

python -m tests.benchmarks.ordinary [FILE ...]

Each file defines `problem`. Those in `problems/` were written by a model that had read only the
README and the tutorial, and was not allowed to see what compiles.
"""

import argparse
import statistics
import time
import warnings
from pathlib import Path

from threadpoolctl import threadpool_limits

import stgp
from stgp.interpreters.sharing.store import STORE
from tests.benchmarks.peer import Peer, load

MAX_SIZE = 60


def timed_run(problem, cache, settings):
    """The generations of a run that never stops early, and its CPU seconds."""
    endless = stgp.Problem.of(problem.measure, {"target": None, "cache": cache})
    STORE.clear()
    started = time.process_time()
    generations = list(stgp.generations(endless, **settings))
    return generations, time.process_time() - started


def ratios(problem, settings):
    """The interpreter, DEAP's seconds, and those over stgp's: at first, and again with no cache."""
    generations, first = timed_run(problem, True, settings)
    _, uncached = timed_run(problem, False, settings)
    peer = Peer(problem)
    populations = [list(map(peer.individual, each.population.exprs)) for each in generations]
    started = time.process_time()
    peer.replay(populations, MAX_SIZE)
    theirs = time.process_time() - started
    return generations[-1].interpreter, theirs, theirs / first, theirs / uncached


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path)
    parser.add_argument("--population", type=int, default=500)
    parser.add_argument("--generations", type=int, default=10)
    args = parser.parse_args()
    # DEAP fits no constants, and has one core.
    settings = {"seed": 1, "max_size": MAX_SIZE, "workers": 1, "optimize_constants": False}
    settings |= {"population": args.population, "generations": args.generations}
    print("| Problem | Interpreter | DEAP's seconds | First run | Second run, with no cache |")
    print("|---|---|--:|--:|--:|")
    rows = []
    for path in args.files or sorted(Path(__file__).with_name("problems").glob("*.py")):
        with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
            interpreter, seconds, first, second = ratios(load(path), settings)
        print(
            f"| `{path.stem}` | {interpreter} | {seconds:.1f} | {first:.1f} | {second:.1f} |",
            flush=True,
        )
        rows.append((first, second))
    print(
        "| Median | | | {:.1f} | {:.1f} |".format(*map(statistics.median, zip(*rows, strict=True)))
    )


if __name__ == "__main__":
    main()
