"""The robot, breeding, the ant and the multiplexer, beside DEAP."""

import contextlib
import functools
import itertools
import operator
import random

import attrs
import numpy as np
from deap import algorithms, base, creator, gp, tools

import stgp
from stgp import operators as op
from stgp.engine.reproduction import Reproduction
from stgp.engine.settings import Settings
from stgp.evaluation.evaluator import Conditions
from stgp.evaluation.score_arrays import ScoreArrays
from stgp.interpreters.choosing import choose_runner
from stgp.population.individuals import Individuals
from stgp_problems import ant, blocks, boolean
from tests.benchmarks import robot_by_hand as by_hand
from tests.benchmarks.measuring import Row, rates

creator.create("Error", base.Fitness, weights=(-1.0,))
creator.create("Individual", gp.PrimitiveTree, fitness=creator.Error)

Value = type("Value", (), {})
MaybeBlock, Predicate = (type(name, (Value,), {}) for name in ("MaybeBlock", "Predicate"))

SETTINGS = {
    "selection": op.Tournament(7),
    "breeding": op.Pipeline(),
    "crossover_rate": 0.9,
    "mutation": op.SubtreeMutation(op.Grow(2)),
    "mutation_rate": 0.1,
    "elites": 0,
    "restart": None,
    "workers": 1,
}


def robot_set(closures):
    pset = gp.PrimitiveSetTyped("plan", [], Value)
    for name in "CS", "TB", "NN":
        pset.addTerminal(closures[name], MaybeBlock, name=name)
    for name, args, result in [
        *((name, [MaybeBlock], MaybeBlock) for name in ("MS", "MT")),
        *(("NOT", [Value], Predicate), ("EQ", [Value, Value], Predicate)),
        ("DU", [Value, Predicate], Predicate),
    ]:
        pset.addPrimitive(closures[name], args, result, name=name)
    return pset


def around_our_functions():
    """Closures that count steps and call the very functions that stgp is given."""
    robot, halt = by_hand.robot, by_hand.OutOfStepsError

    def sensor(function):
        def run():
            robot.steps -= 1
            if robot.steps < 0:
                raise halt
            return function(robot)

        return run

    def action(function, x):
        def run():
            robot.steps -= 1
            if robot.steps < 0:
                raise halt
            return function(robot, x())

        return run

    def not_(x, function=blocks.NOT.function):
        def run():
            robot.steps -= 1
            if robot.steps < 0:
                raise halt
            return function(x())

        return run

    def eq(a, b, function=blocks.EQ.function):
        def run():
            robot.steps -= 1
            if robot.steps < 0:
                raise halt
            return function(a(), b())

        return run

    def du(work, until, function=blocks.DU.function):
        def run():
            robot.steps -= 1
            if robot.steps < 0:
                raise halt
            return function(robot, work, until)

        return run

    return {
        **{p.name: sensor(p.function) for p in (blocks.CS, blocks.TB, blocks.NN)},
        **{p.name: functools.partial(action, p.function) for p in (blocks.MS, blocks.MT)},
        "NOT": not_,
        "EQ": eq,
        "DU": du,
    }


def robot():
    """The programs are those of a real search's fifth generation."""
    from tests.benchmarks import robot_in_numba as limit

    problem, settings = blocks.problem.prepare(seed=1, generations=5, workers=1)
    *_, last = stgp.generations(problem, **settings)
    exprs, measure = list(dict.fromkeys(last.population.exprs)), problem.measure
    starts = [case.args[0] for case in measure.cases]
    runners = {
        name: choose_runner(measure.job, measure.cases, name, 1) for name in ("native", "python")
    }
    wanted = runners["native"].run(exprs, measure.cases, ())
    few = slice(0, 40)

    def ours(name, part):
        return lambda: runners[name].run(exprs[part], measure.cases, ()).steps.sum()

    def deap(closures):
        pset = robot_set(closures)
        trees = [gp.PrimitiveTree.from_string(str(expr), pset) for expr in exprs[few]]

        def run():
            errors, steps, state = [], 0, by_hand.robot
            for program in (gp.compile(tree, pset) for tree in trees):
                for start in starts:
                    state.reset(start)
                    try:
                        program()
                    except by_hand.OutOfStepsError:
                        state.steps = 0
                    errors.append(blocks.scores.error(state))
                    steps += 1000 - state.steps
            assert (errors, steps) == (wanted.errors[few].ravel().tolist(), wanted.steps[few].sum())
            return steps

        return run

    codes, states = list(map(limit.lowered, exprs)), limit.packed(starts)
    errors, steps = np.zeros((2, *wanted.errors.shape), np.int64)

    def numba():
        for row, code in enumerate(codes):
            limit.run(code, states, errors[row], steps[row])
        return steps.sum()

    numba()
    assert (errors == wanted.errors).all()
    contenders = (
        ours("native", slice(None)),
        ours("python", few),
        deap(around_our_functions()),
        deap(by_hand.CLOSURES),
        numba,
    )
    native, python, same, inlined, best = (rate / 1e6 for rate in rates(*contenders, rounds=5))
    unit = "million steps/s"
    for work, rate in ("Robot, `native`", native), ("Robot, `python`", python):
        yield Row(work, "DEAP, closures around the same functions", unit, rate, same)
        yield Row(work, "DEAP, bodies written into the closures", unit, rate, inlined)
    yield Row("Robot, `native`", "Hand-written Numba, unchecked", unit, native, best)


def toolbox_for(pset, max_size, grow):
    """It keeps the same two limits as stgp does, on size and on depth."""
    toolbox = base.Toolbox()
    toolbox.register("select", tools.selTournament, tournsize=7)
    toolbox.register("mate", gp.cxOnePoint)
    toolbox.register("mutate", gp.mutUniform, expr=grow, pset=pset)
    for name in "mate", "mutate":
        toolbox.decorate(name, gp.staticLimit(lambda t: len(t) > max_size or t.height > 17, 0))
    return toolbox


def breeding():
    primitives, rng = blocks.build().primitives, np.random.default_rng(0)
    space, pset = op.Space.of(primitives, max_size=100), robot_set(by_hand.CLOSURES)
    drawn = (op.Full(12)(attrs.evolve(space, max_size=52), rng) for _ in itertools.count())
    exprs = list(itertools.islice((expr for expr in drawn if expr.size >= 48), 1000))
    errors = rng.random(len(exprs)).tolist()
    trees = [creator.Individual(gp.PrimitiveTree.from_string(str(expr), pset)) for expr in exprs]
    for tree, error in zip(trees, errors, strict=True):
        tree.fitness.values = (error,)

    def grow(pset, type_):
        """DEAP dead-ends when it wants a leaf of a type that has none, so it must try again."""
        while True:
            with contextlib.suppress(IndexError):
                return gp.genGrow(pset, 0, 2, type_)

    toolbox, flat = toolbox_for(pset, 100, grow), Individuals.of(primitives.species, exprs)

    def ours(settings, scores):
        """Ranking the parents counts."""
        step = Reproduction.of(blocks.build(), Settings(max_size=100, **settings)).select_and_vary
        return lambda: sum(
            len(step(stgp.Population(flat, scores), len(exprs), rng)) for _ in range(20)
        )

    measure = blocks.build().measure
    by_case = list(measure.evaluator("native").scores(exprs, Conditions()))
    *found, theirs = rates(
        ours(SETTINGS, ScoreArrays.of(errors)),
        ours({}, ScoreArrays.of(errors)),
        ours({}, ScoreArrays.of(errors, cases=np.array([score.cases for score in by_case]))),
        lambda: len(algorithms.varAnd(toolbox.select(trees, len(trees)), toolbox, 0.9, 0.1)),
        rounds=9,
    )
    kinds = "the same operators", "default operators", "default operators, lexicase on 166 cases"
    for kind, rate in zip(kinds, found, strict=True):
        yield Row(f"Selection and breeding, 50 nodes, {kind}", "DEAP", "children/s", rate, theirs)


def whole_runs(work, peer, problem, pset, evaluate):
    """Programs have at most 60 nodes. DEAP skips unchanged children, and stgp scores them again."""
    toolbox = toolbox_for(pset, 60, functools.partial(gp.genGrow, min_=0, max_=2))
    toolbox.register("evaluate", lambda tree: (evaluate(gp.compile(tree, pset)),))

    def deap(population, generations):
        random.seed(1)
        trees = (gp.genHalfAndHalf(pset, 2, 4) for _ in range(10**6))
        first = [
            creator.Individual(next(t for t in trees if len(t) <= 60)) for _ in range(population)
        ]
        algorithms.eaSimple(first, toolbox, 0.9, 0.1, generations, verbose=False)
        return population * (generations + 1)

    def ours(cache, settings):
        endless = stgp.Problem.of(problem.measure, {"target": None, "cache": cache})
        return lambda: sum(stgp.evolve(endless, seed=s, **settings).evaluations for s in range(5))

    same = {"generation": op.RampedHalfAndHalf(2, 4), **SETTINGS}
    for population, generations in (500, 20), (1000, 50):
        size = {"population": population, "generations": generations, "max_size": 60, "workers": 1}
        contenders = {
            "tournaments": ours(False, same | size),
            "default operators": ours(False, size),
            "default operators and cache": ours(True, size),
        }
        theirs = functools.partial(deap, population, generations)
        *found, baseline = rates(*contenders.values(), theirs, rounds=3)
        for name, rate in zip(contenders, found, strict=True):
            run = f"{work}, {population:,} programs for {generations} generations"
            yield Row(f"{run}, {name}", peer, "programs/s", rate, baseline)


class DeapAnt:
    """Lists and bound methods, which is how DEAP's users write it."""

    trail = ant.start().food.tolist()

    def run(self, program):
        self.food, self.left, self.time = [row.copy() for row in self.trail], 89, 0
        self.row, self.column, self.down, self.across = 0, 0, 0, 1
        while self.time < 600 and self.left:
            program()
        return self.left

    def move(self):
        if self.time < 600:
            self.time += 1
            self.row, self.column = (self.row + self.down) % 32, (self.column + self.across) % 32
            if self.food[self.row][self.column]:
                self.food[self.row][self.column] = False
                self.left -= 1

    def turn_left(self):
        self.time, self.down, self.across = self.time + 1, -self.across, self.down

    def turn_right(self):
        self.time, self.down, self.across = self.time + 1, self.across, -self.down

    def if_food(self, then, otherwise):
        def run():
            ahead = self.food[(self.row + self.down) % 32][(self.column + self.across) % 32]
            return then() if ahead else otherwise()

        return run


def santa_fe():
    simulator, pset = DeapAnt(), gp.PrimitiveSet("ant", 0)
    pset.addPrimitive(simulator.if_food, 2)
    pset.addPrimitive(lambda first, second: lambda: first() or second(), 2, name="seq")
    for action in simulator.move, simulator.turn_left, simulator.turn_right:
        pset.addTerminal(action)
    return whole_runs("Ant", "DEAP", ant.build(), pset, simulator.run)


def multiplexer():
    problem, pset = boolean.build_multiplexer(), gp.PrimitiveSet("mux", 11)
    rows = [(*case.args, case.expected) for case in problem.measure.cases]
    *inputs, wanted = (
        sum(bit << at for at, bit in enumerate(column)) for column in zip(*rows, strict=True)
    )
    ones = (1 << len(rows)) - 1
    pset.addPrimitive(operator.and_, 2)
    pset.addPrimitive(operator.or_, 2)
    pset.addPrimitive(lambda a: a ^ ones, 1, name="not_")
    pset.addPrimitive(lambda c, a, b: b ^ (c & (a ^ b)), 3, name="if_")
    return whole_runs(
        "11-multiplexer",
        "DEAP on bit-parallel integers",
        problem,
        pset,
        lambda program: (program(*inputs) ^ wanted).bit_count(),
    )
