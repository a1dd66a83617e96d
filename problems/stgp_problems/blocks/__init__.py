"""Koza's block stacking: from any start, leave the stack spelling a word."""

import contextlib
import copy
import functools
import math
from collections.abc import Callable, Iterator
from typing import Literal, TypeAlias

import attrs
import numpy as np

import stgp
from stgp import operators
from stgp_problems.blocks import scores
from stgp_problems.blocks.robot import CS, DU, EQ, MS, MT, NN, NOT, TB, Block, Robot, Value, plan
from stgp_problems.blocks.starts import World

__all__ = ["CS", "DU", "EQ", "MS", "MT", "NN", "NOT", "TB", "Block", "Robot", "build", "problem"]

Plan: TypeAlias = stgp.Candidate[[Robot], Value]

_MAX_NATIVE_BLOCKS = 20_000_000
_MAX_PYTHON_BLOCKS = 100_000
"""For each interpreter, the limit on the number of starts tried times the length of the word."""
_COUNTEREXAMPLES = 5
"""How many failed starts join the cases at a time."""


def build(
    word: str = "universal",
    loop: Literal["until", "while"] = "until",
    stack: str | None = None,
    fitness: scores.Fitness = "moves",
    root: Literal["EQ"] | None = None,
) -> stgp.Problem[[Robot], Value]:
    """Koza's block stacking: from any start, leave the stack spelling a word."""
    world = World(word, goal=loop == "until")
    primitives = stgp.PrimitiveSet(
        [CS, TB, NN, MS, MT, NOT, EQ, DU],
        signature=plan,
        root=EQ if root else None,
        step_limit=max(1000, 50 * len(word)),
    )
    robots = world.cases() if stack is None else [world.robot(stack)]
    details = functools.partial(_details_on_one_start, robots[0])
    if fitness != "moves":
        return stgp.Problem.from_states(
            primitives,
            robots,
            error=scores.missing,
            score=scores.Classic(fitness, len(word), _efficient_steps(World(word), primitives)),
            maximize=True,
            target=scores.solves_all,
            show=Robot.spell,
            details=functools.partial(_details_on_cases, robots) if stack is None else details,
        )
    # With repeated letters the sensors cannot tell some stacks apart, so moves must be wasted.
    score = scores.Moves(counts_waste=len(world.letters) == len(word))
    verifier = _Verifier(world, score, robots)
    return stgp.Problem.from_states(
        primitives,
        robots,
        error=scores.error,
        score=score,
        target=(0,),
        show=Robot.spell,
        details=verifier.details if stack is None else details,
        counterexamples=verifier.failures if stack is None else None,
    )


@attrs.frozen
class _Verifier:
    """Tries a plan on every start, or on a large sample where there are too many."""

    world: World
    score: scores.Moves
    cases: list[Robot]
    _last_passed: dict[stgp.Expr[Value], scores.Errors] = attrs.Factory(dict)
    """The errors of the last plan that had no failure, so that `details` need not run it again."""

    def failures(self, program: Plan) -> list[Robot]:
        """A few of the shortest starting stacks on which a plan fails.

        A wasted move counts as a failure only once the plan wastes none on the cases.
        """
        is_strict = self.score.counts_waste and not program.errors(self.cases).any()
        least_failure = 1 if is_strict else scores.WRONG
        passed = []
        for robots in self._starts(program):
            passed.append(program.errors(robots))
            if len(failed := np.flatnonzero(passed[-1] >= least_failure)):
                stride = math.ceil(len(failed) / _COUNTEREXAMPLES)
                return [robots[index] for index in failed[::stride].tolist()]
        self._last_passed.clear()
        self._last_passed[program.expr] = np.concatenate(passed)
        return []

    def details(self, program: Plan) -> dict[str, object]:
        errors = self._last_passed.pop(program.expr, None)
        if errors is None:
            errors = np.concatenate([program.errors(robots) for robots in self._starts(program)])
        return {
            "starts": self.world.count,
            "tried": len(errors),
            "coverage": "every start" if len(errors) == self.world.count else "a seeded sample",
            "solved": int((errors < scores.WRONG).sum()),
            "in_fewest_moves": int((errors == 0).sum()),
        }

    def _starts(self, program: Plan) -> Iterator[stgp.StateTable[Robot]]:
        most = _MAX_NATIVE_BLOCKS if program.interpreter == "native" else _MAX_PYTHON_BLOCKS
        return self.world.starts(most // len(self.world.word))


def _details_on_cases(robots: list[Robot], program: Plan) -> dict[str, object]:
    return {"cases": len(robots), "solved": int((program.errors(robots) == 0).sum())}


def _details_on_one_start(start: Robot, program: Plan) -> dict[str, object]:
    robot = _after_running(program, start)
    return {"stack": robot.spell(), "moves": robot.moves, "steps": program.steps}


def _after_running(program: Callable[[Robot], Value], start: Robot) -> Robot:
    robot = copy.deepcopy(start)
    with contextlib.suppress(stgp.StepLimitError):
        program(robot)
    return robot


def _efficient_steps(world: World, primitives: stgp.PrimitiveSet[[Robot], Value]) -> float:
    """The mean steps of a known efficient plan, which earns the classic scores' whole bonus."""
    efficient = EQ(DU(MT(CS()), EQ(CS(), TB())), DU(MS(NN()), NOT(NN())))
    program, robots = primitives.compile(efficient), world.cases()
    for robot in robots:
        _after_running(program, robot)
    return program.steps / len(robots)


problem = stgp.ProblemDefinition(
    build,
    presets={
        "default": {
            "population": 300,
            "polish": 30,
            "max_size": 40,
            "generations": 300,
        },
        "classic": {
            "fitness": "graded",
            "root": "EQ",
            "population": 500,
            "generation": operators.GrowAndPrune(size=24),
            "selection": operators.Roulette(),
            "elites": 2,
            "restart": None,
            "breeding": operators.Pipeline(),
            "crossover": operators.SubtreeCrossover(children=2),
            "crossover_rate": 0.7,
            "mutation": operators.SubtreeMutation(),
            "mutation_rate": 0.005,
            "generations": 200,
            "polish": 10**9,
        },
    },
)
