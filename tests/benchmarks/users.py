"""Problems as users write them, beside DEAP on the same programs, in process CPU time.

`whole_runs` reads each problem file in the folder that the variable `STGP_USERS` names.
"""

import functools
import os
import random
import tempfile
import warnings
from pathlib import Path

import stgp
from stgp import library
from stgp import operators as op
from stgp.evaluation.evaluator import Conditions
from stgp.interpreters.sharing.store import STORE
from tests import readme
from tests.benchmarks.classic import SETTINGS
from tests.benchmarks.host import cpu_rates
from tests.benchmarks.measuring import Row
from tests.benchmarks.peer import Peer, load

MAX_SIZE = 60
SHORT_RUN, LONG_RUN = (200, 10), (500, 20)
"""A population and generations. The long run is for where DEAP scores 1,000 programs a second."""


def whole_run(name, problem, population, generations, seed=1):
    """With the same operators on both sides. Compiling is done beforehand."""
    options = {"generation": op.RampedHalfAndHalf(2, 4), "max_size": MAX_SIZE, **SETTINGS}
    options |= {"seed": seed, "population": population, "generations": generations}
    peer, total, routes = Peer(problem), population * (generations + 1), []

    def endless(cache):
        return stgp.Problem.of(problem.measure, {"target": None, "cache": cache})

    def ours(cache):
        STORE.clear()
        routes.append(stgp.evolve(endless(cache), **options).interpreter)
        return total

    problem.measure.evaluator("auto").route.decide()
    populations = [
        list(map(peer.individual, generation.population.exprs))
        for generation in stgp.generations(endless(True), **options)
    ]

    deap = functools.partial(peer.replay, populations, MAX_SIZE)
    cached, raw, theirs = cpu_rates(lambda: ours(True), lambda: ours(False), deap, rounds=2)
    yield Row(f"`{name}` ({routes[0]}), whole run", "DEAP", "programs/s", cached, theirs)
    yield Row(f"`{name}`, without the cache of scores", "DEAP", "programs/s", raw, theirs)


def short_or_long_run(name, problem):
    with warnings.catch_warnings(action="ignore"):
        rows = list(whole_run(name, problem, *SHORT_RUN))
        return list(whole_run(name, problem, *LONG_RUN)) if rows[0].theirs > 1000 else rows


def readme_example():
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "readme.py")).write_text(readme.PROBLEM, encoding="utf-8")
        yield from short_or_long_run("readme", load(path))


def whole_runs():
    """No rows unless `STGP_USERS` is set. DEAP has no lambdas, so sets with them are left out."""
    folder = os.environ.get("STGP_USERS")
    for path in sorted(Path(folder).glob("*.py")) if folder else ():
        if not (problem := load(path)).primitives.grammar.is_scoped:
            yield from short_or_long_run(path.stem, problem)


def library_problems():
    """Sets of the stock library, each with 100 examples."""
    rng = random.Random(0)
    numbers = [[rng.randint(-50, 50) for _ in range(rng.randint(1, 20))] for _ in range(100)]
    words = ["".join(rng.choices("abcde AB1", k=rng.randint(1, 25))) for _ in range(100)]
    basics = (
        library.add,
        library.sub,
        library.less,
        library.if_,
        stgp.ephemeral(int, low=0, high=9),
    )
    for name, members, params, result, examples in (
        (
            "lists",
            library.LISTS,
            {"xs": list[int]},
            list[int],
            [((xs,), sorted(xs)) for xs in numbers],
        ),
        (
            "strings",
            (*library.TEXT, library.length, stgp.constant(" ")),
            {"s": str},
            str,
            [((s,), s.title()) for s in words],
        ),
        (
            "lambdas",
            (*library.HIGHER_ORDER, library.reverse, library.tail),
            {"xs": list[int]},
            int,
            [((xs,), sum(xs)) for xs in numbers],
        ),
    ):
        signature = stgp.signature(name, params, result)
        primitives = stgp.PrimitiveSet([*members, *basics], signature=signature, prune=True)
        yield name, stgp.Problem.from_examples(primitives, examples)


def lists_and_strings():
    """Scoring the last generation of a short run, with the default error."""
    for name, problem in library_problems():
        endless = stgp.Problem.of(problem.measure, {"target": None})
        *_, last = stgp.generations(endless, seed=1, population=300, generations=4, workers=1)
        exprs = last.population.exprs

        def score_with(evaluator, exprs=exprs):
            return len(list(evaluator.scores(exprs, Conditions())))

        evaluators = [
            problem.measure.evaluator(interpreter) for interpreter in ("native", "python")
        ]
        found = cpu_rates(*(functools.partial(score_with, evaluator) for evaluator in evaluators))
        yield Row(f"Scoring programs over {name}", "`python`", "programs/s", *found)
