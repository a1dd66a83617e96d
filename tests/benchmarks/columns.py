"""Formulas over many rows, beside pyoperon, gplearn and DEAP with NumPy."""

import functools
import random

import numpy as np
import pyoperon
from deap import algorithms, creator, gp
from gplearn.genetic import SymbolicRegressor as Gplearn
from pyoperon.sklearn import SymbolicRegressor as Operon

import stgp
from stgp import library
from stgp import operators as op
from stgp.interpreters.columns.blocks import BlockEvaluator
from stgp.interpreters.columns.evaluator import pure_calls
from stgp.interpreters.threads import Threads
from stgp.population.forest import Forest
from stgp.tables import language
from tests.benchmarks.classic import SETTINGS, toolbox_for
from tests.benchmarks.measuring import Row, rates

NAMES = [f"x{n}" for n in range(10)]
FUNCTIONS = {"arithmetic": [], "with sin, cos, exp, log": ["sin", "cos", "exp", "log"]}
UNIT = "billion node-rows/s"


def table(rows):
    X = np.asfortranarray(np.random.default_rng(0).uniform(0.5, 2, (rows, len(NAMES))))
    return X, X[:, 0] * X[:, 1] + np.sin(3 * X[:, 2]) / X[:, 3] + np.log(X[:, 4] + X[:, 5])


def primitives_with(functions):
    members = [library.add, library.sub, library.mul, *functions]
    members.append(stgp.ephemeral(float, low=0.5, high=2, weight=2))
    return stgp.PrimitiveSet(
        members, signature=stgp.signature("f", dict.fromkeys(NAMES, float), float)
    )


def as_operon(expr, hashes):
    """Operon's trees are postfix, with the first argument nearest to its parent."""
    nodes = []
    for node in reversed(expr.nodes):
        if node.params:
            nodes.append(getattr(pyoperon.Node, node.name.capitalize())())
        else:
            nodes.append(
                pyoperon.Node.Variable(1.0)
                if node.name in hashes
                else pyoperon.Node.Constant(node.value)
            )
            if node.name in hashes:
                nodes[-1].HashValue = hashes[node.name]
    return pyoperon.Tree(nodes).UpdateNodes()


def evaluation():
    """The same 25-node trees, which are defined on every row. Every output is written out."""
    for (label, names), rows in ((f, n) for f in FUNCTIONS.items() for n in (10_000, 100_000)):
        primitives = primitives_with([language.div, *language.functions_named(names)])
        X, rng = table(rows)[0], np.random.default_rng(0)
        columns, calls = dict(zip(NAMES, X.T, strict=True)), pure_calls(primitives.grammar)
        blocks = BlockEvaluator.of(calls, columns, Threads(1))
        space, exprs = op.Space.of(primitives, max_size=25), []
        while len(exprs) < 100:
            expr = op.Full(6)(space, rng)
            values, needs_fallback = blocks.outputs(Forest.of(primitives.grammar, [expr]))
            exprs += [expr] * bool(
                expr.size >= 24 and not needs_fallback[0] and abs(values).max() < 1e20
            )
        narrow = np.asfortranarray(X, np.float32)  # The data set only borrows it.
        dataset = pyoperon.Dataset(narrow)
        hashes = dict(
            zip(
                NAMES,
                (v.Hash for v in sorted(dataset.Variables, key=lambda v: v.Index)),
                strict=True,
            )
        )
        trees = [as_operon(expr, hashes) for expr in exprs]
        forest = Forest.of(primitives.grammar, exprs)
        results, work = np.zeros(len(trees) * rows, np.float32), len(forest.nodes) * rows / 1e9
        contenders = [
            functools.partial(blocks.outputs, forest),
            functools.partial(
                pyoperon.EvaluateTrees, trees, dataset, pyoperon.Range(0, rows), results, 1
            ),
        ]
        ours, theirs = rates(
            *(lambda run=run, work=work: (run(), work)[1] for run in contenders), rounds=7
        )
        assert np.isclose(blocks.outputs(forest).values.ravel(), results, 1e-3, 1e-3).mean() > 0.9
        yield Row(
            f"Evaluation, {label}, {rows:,} rows, float64",
            "pyoperon `EvaluateTrees`, float32",
            UNIT,
            ours,
            theirs,
        )


def regression():
    """Arithmetic, no fitting of constants, and up to 50 nodes. Each side gives its nodes run."""
    for rows in 1000, 10_000, 100_000:
        (X, y), generations = table(rows), 15 if rows < 100_000 else 6
        same = {**SETTINGS, "generation": op.RampedHalfAndHalf(3, 5)}
        ours, default = rates(*(_ours(X, y, generations, s) for s in (same, {"workers": 1})))
        peers = {"pyoperon": _operon, "gplearn": _gplearn, "DEAP with NumPy": _deap}
        for name, peer in peers.items():
            with np.errstate(all="ignore"):
                (theirs,) = rates(
                    functools.partial(peer, X, y, generations), rounds=1 + (peer is _operon)
                )
            work, scale = f"Regression, whole run, {rows:,} rows", rows / 1e9
            yield Row(f"{work}, tournaments", name, UNIT, ours * scale, theirs * scale)
            if peer is _operon:
                yield Row(f"{work}, default operators", name, UNIT, default * scale, theirs * scale)


def _ours(X, y, generations, operators):
    """With no cache of scores, every program is run. A first run counts their nodes, and compiles."""
    examples = zip(map(tuple, X.tolist()), y.tolist(), strict=True)
    problem = stgp.Problem.from_examples(primitives_with([library.div]), examples, cache=False)
    settings = {**operators, "max_size": 50, "optimize_constants": False}
    settings |= {"seed": 1, "population": 500, "generations": generations}
    nodes = sum(int(g.population.sizes.sum()) for g in stgp.generations(problem, **settings))
    return lambda: (stgp.evolve(problem, **settings), nodes)[1]


def _operon(X, y, generations):
    """It does not count nodes, so each evaluation is taken to have its last generation's mean."""
    model = Operon(
        allowed_symbols="add,sub,mul,div,constant,variable",
        population_size=500,
        pool_size=500,
        generations=generations,
        optimizer_iterations=0,
        initialization_max_length=50,
        n_threads=1,
        random_state=1,
    ).fit(X, y)
    lengths = [one.Genotype.Length for one in model.individuals_]
    return model.stats_["evaluation_count"] * np.mean(lengths)


def _gplearn(X, y, generations):
    model = Gplearn(
        population_size=500,
        generations=min(generations, 4),
        init_depth=(3, 5),
        parsimony_coefficient=0.0,
        random_state=1,
    )
    return 500 * sum(model.fit(X, y).run_details_["average_length"])


def _deap(X, y, generations):
    pset, nodes = gp.PrimitiveSet("f", len(NAMES)), []
    for function in np.add, np.subtract, np.multiply, np.divide:
        pset.addPrimitive(function, 2, name=function.__name__)
    columns = list(X.T.astype(np.float32, order="C"))

    def error(tree):
        nodes.append(len(tree))
        return (
            float(np.nan_to_num(np.mean((gp.compile(tree, pset)(*columns) - y) ** 2), nan=1e30)),
        )

    toolbox = toolbox_for(pset, 50, functools.partial(gp.genGrow, min_=0, max_=2))
    toolbox.register("evaluate", error)
    random.seed(1)
    population = [creator.Individual(gp.genHalfAndHalf(pset, 3, 4)) for _ in range(500)]
    algorithms.eaSimple(population, toolbox, 0.9, 0.1, min(generations, 4), verbose=False)
    return sum(nodes)
