"""The packing and scheduling problems: their default runs, DEAP's, and the baselines' parameters.

python -m tests.benchmarks.heuristics [--only NAME ...] [--seeds N ...] [--deap SECONDS | --tune]

Each uses one core. Times are CPU seconds, and include compiling but not the figures in `details`.
"""

import argparse
import functools
import itertools
import random
import statistics
import time

import numpy as np
from deap import algorithms, base, creator, gp, tools

import stgp
from stgp_problems import bin_packing, flexible_job_shop, job_shop

PROBLEMS = {
    "weibull": (bin_packing.problem, {"items": "weibull"}),
    "uniform": (bin_packing.problem, {"items": "uniform"}),
    "job_shop": (job_shop.problem, {}),
    "flexible_job_shop": (flexible_job_shop.problem, {}),
}
TUNING_SEEDS = range(1000, 1020)
"""Of simulations. `details` uses those from 0 to 29."""

creator.create("Least", base.Fitness, weights=(-1.0,))
creator.create("Trees", list, fitness=creator.Least)


def with_stgp(problem, settings, seed):
    result = stgp.evolve(problem, seed=seed, workers=1, **settings)
    return result.best.expr, f"{result.evaluations} evaluations, {result.interpreter}"


def deap_set(primitives, name):
    """The same functions, parameters and constants. A lazy argument becomes a plain one."""
    grammar = primitives.grammar
    pset = gp.PrimitiveSet(name, len(grammar.signature.params))
    pset.renameArguments(**{f"ARG{i}": p.name for i, p in enumerate(grammar.signature.params)})
    for primitive in grammar.vocabulary.primitives:
        if primitive.name == "if_less":
            pset.addPrimitive(lambda a, b, then, other: then if a < b else other, 4, "if_less")
        else:
            function = primitive.function
            pset.addPrimitive(function, function.__code__.co_argcount, primitive.name)
    (numbers,) = grammar.vocabulary.ephemerals
    rng = np.random.default_rng(random.getrandbits(32))
    pset.addEphemeralConstant(name, functools.partial(numbers.values.draw, rng))
    return pset


def with_deap(problem, settings, seed, seconds, population):
    """`eaSimple`'s step with one elite, on the problem's own fitness function, until time is up.

    As in stgp, a generation shares one simulation. The result is the last generation's best.
    """
    deadline, fitness = time.process_time() + seconds, problem.measure.fitness
    random.seed(seed)
    psets = [deap_set(each, f"set{id(each)}") for each in problem.primitives.sets]
    is_random = problem.measure.is_random
    limited = gp.staticLimit(len, settings["max_size"])

    def mate(first, second):
        i = random.randrange(len(psets))
        first[i], second[i] = limited(gp.cxOnePoint)(first[i], second[i])
        return first, second

    def mutate(trees):
        i, grow = random.randrange(len(psets)), functools.partial(gp.genGrow, min_=0, max_=2)
        (trees[i],) = limited(gp.mutUniform)(trees[i], expr=grow, pset=psets[i])
        return (trees,)

    toolbox = base.Toolbox()
    toolbox.register("mate", mate)
    toolbox.register("mutate", mutate)
    individuals = [
        creator.Trees(gp.PrimitiveTree(gp.genHalfAndHalf(pset, 2, 4)) for pset in psets)
        for _ in range(population)
    ]
    generation, evaluations, best = 0, 0, None
    while True:
        for trees in individuals:
            if best is not None and time.process_time() > deadline:
                texts = tuple(map(str, best))
                expr = problem.program(texts if len(texts) > 1 else texts[0])
                return expr, f"{evaluations} evaluations, population {population}"
            if is_random or not trees.fitness.valid:
                rng = {"rng": np.random.default_rng((generation, 1, seed))} if is_random else {}
                trees.fitness.values = (fitness(*map(gp.compile, trees, psets), **rng),)
                evaluations += 1
        best = toolbox.clone(tools.selBest(individuals, 1)[0])
        parents = tools.selTournament(individuals, population - 1, settings["selection"].size)
        individuals = [toolbox.clone(best), *algorithms.varAnd(parents, toolbox, 0.8, 0.3)]
        generation += 1


def tune(name, problem):
    """The best parameters for a problem's tuned baseline, on instances that are not reported."""
    if name in bin_packing.FAMILIES:
        family = bin_packing.FAMILIES[name]
        sequences = bin_packing.instances(name, family.batch, bin_packing.TRAINING)

        def excess(pair):
            return sum(bin_packing.excesses(bin_packing.two_thresholds(*pair), sequences, family))

        return min(itertools.product(range(9), range(18, 40)), key=excess)

    def tardiness(pair):
        rules = job_shop.weighted_atc(*pair)
        if name == "flexible_job_shop":
            rules = flexible_job_shop.ROUTINGS["least backlog"], rules
        return statistics.fmean(
            problem.score(rules, seed=seed, interpreter="native").value for seed in TUNING_SEEDS
        )

    grid = itertools.product([1.0, 2.0, 4.0, 6.0, 10.0, 20.0, 50.0], [0.0, 0.5, 1.0, 2.0, 3.0])
    return min(grid, key=tardiness)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="*", choices=PROBLEMS, default=list(PROBLEMS))
    parser.add_argument("--seeds", nargs="*", type=int, default=[1, 2, 3, 4, 5])
    parser.add_argument("--deap", type=float, metavar="SECONDS", help="run DEAP for this long")
    parser.add_argument("--population", type=int, default=100, help="DEAP's")
    parser.add_argument("--tune", action="store_true", help="sweep the baselines' parameters")
    args = parser.parse_args()
    search = with_stgp
    if args.deap:
        search = functools.partial(with_deap, seconds=args.deap, population=args.population)
    for name in args.only:
        definition, options = PROBLEMS[name]
        if args.tune:
            print(name, tune(name, definition.build(**options)), flush=True)
            continue
        for seed in args.seeds:
            problem, settings = definition.prepare(**options)
            started = time.process_time()
            expr, work = search(problem, settings, seed)
            print(f"{name}, seed {seed}: {time.process_time() - started:.0f} s, {work}\n  {expr}")
            candidates = problem.candidates(expr, problem.measure.evaluator("auto"))
            print(f"  {problem.details(*candidates)}", flush=True)


if __name__ == "__main__":
    main()
