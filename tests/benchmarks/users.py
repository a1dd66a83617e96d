"""Problems as users write them, beside DEAP on the same programs, in process CPU time.

`whole_runs` reads each problem file in the folder that the variable `STGP_USERS` names.
"""

import functools
import importlib.util
import os
import random
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
from deap import algorithms, creator, gp

import stgp
from stgp import library
from stgp import operators as op
from stgp.evaluation.evaluator import Conditions
from stgp.evaluation.measures import ByFunction
from stgp.interpreters.sharing.store import STORE
from stgp.trees.nodes import Call, Constant
from tests import readme
from tests.benchmarks.classic import SETTINGS, toolbox_for
from tests.benchmarks.host import IN_C, cpu_rates
from tests.benchmarks.measuring import Row

MAX_SIZE = 60
SHORT_RUN, LONG_RUN = (200, 10), (500, 20)
"""A population and generations. The long run is for where DEAP scores 1,000 programs a second."""


class Peer:
    """A problem as a user of DEAP would write it, with the same functions and the same simulator.

    A state is one more argument. A lazy argument is wrapped in a lambda, which DEAP's own `compile`
    evaluates with the rest.
    """

    def __init__(self, problem):
        self.measure, signature = problem.measure, problem.primitives.grammar.signature
        self.pset = gp.PrimitiveSet("rule", len(signature.inputs))
        names = ["state"] * (signature.state is not None) + [p.name for p in signature.params]
        self.pset.renameArguments(**{f"ARG{index}": name for index, name in enumerate(names)})
        self.nodes = {}
        for symbol in problem.primitives.grammar.usable:
            if isinstance(symbol, Call):
                self.pset._add(self.node(symbol))

    def node(self, node):
        if node not in self.nodes:
            self.nodes[node] = self._call(node) if isinstance(node, Call) else self._leaf(node)
        return self.nodes[node]

    def _leaf(self, node):
        return gp.Terminal(
            repr(node.value) if isinstance(node, Constant) else node.name, True, object
        )

    def _call(self, node):
        primitive, name = node.primitive, f"{node.name}_"
        self.pset.context[name] = IN_C.get(node.name, primitive.function)
        params = enumerate(primitive.signature.params)
        args = ["state"] * (primitive.signature.state is not None)
        args += [f"lambda: {{{at}}}" if param.lazy else f"{{{at}}}" for at, param in params]
        text = f"{name}({', '.join(args)})"
        if not node.params:
            return gp.Terminal(text, True, object)
        made = gp.Primitive(f"{name}{len(self.nodes)}", [object] * len(node.params), object)
        made.seq = text
        return made

    def individual(self, expr):
        return creator.Individual(map(self.node, expr.nodes))

    def score(self, tree, generation):
        measure, program = self.measure, gp.compile(tree, self.pset)
        rng = np.random.default_rng(generation) if measure.is_random else None
        if isinstance(measure, ByFunction):
            return measure.fitness(program, **measure.keywords(rng))
        task, total = measure.task, 0.0
        for case in measure.cases:
            (state,) = case.copy_args()
            if task.run is None:
                program(state)
            else:
                task.run(program, state, **({"rng": rng} if task.random else {}))
            total += task.error(state)
        return total


def whole_run(name, problem, population, generations, seed=1):
    """DEAP goes through the populations of stgp's run, so both score programs of the same cost.

    It selects and breeds from each one as `eaSimple` does. Then, for each child that it changed,
    it scores the program that stgp has in that place. Compiling is done beforehand.
    """
    options = {"generation": op.RampedHalfAndHalf(2, 4), "max_size": MAX_SIZE, **SETTINGS}
    options |= {"seed": seed, "population": population, "generations": generations}
    peer, total, routes = Peer(problem), population * (generations + 1), []
    toolbox = toolbox_for(peer.pset, MAX_SIZE, functools.partial(gp.genGrow, min_=0, max_=2))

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

    def deap():
        random.seed(seed)
        changed = [True] * population
        for number, trees in enumerate(populations):
            for tree, is_changed in zip(trees, changed, strict=True):
                try:
                    peer.score(tree, number) if is_changed else None
                except (IndexError, ArithmeticError):
                    continue
                finally:
                    tree.fitness.values = (random.random(),)
            if number < generations:
                children = algorithms.varAnd(toolbox.select(trees, population), toolbox, 0.9, 0.1)
                changed = [not child.fitness.valid for child in children]
        return total

    cached, raw, theirs = cpu_rates(lambda: ours(True), lambda: ours(False), deap, rounds=2)
    yield Row(f"`{name}` ({routes[0]}), whole run", "DEAP", "programs/s", cached, theirs)
    yield Row(f"`{name}`, without the cache of scores", "DEAP", "programs/s", raw, theirs)


def load(path):
    spec = importlib.util.spec_from_file_location(f"users_{path.stem}", path)
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module.problem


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
