"""Koza's block stacking: from any start, leave the stack spelling a word."""

import contextlib
import copy
import functools
from collections.abc import Callable
from typing import Literal, TypeAlias

import numpy as np

import stgp
from stgp import operators
from stgp_problems.blocks import scores
from stgp_problems.blocks.robot import CS, DU, EQ, MS, MT, NN, NOT, TB, Block, Robot, Value, plan
from stgp_problems.blocks.starts import World

__all__ = ["CS", "DU", "EQ", "MS", "MT", "NN", "NOT", "TB", "Block", "Robot", "build", "problem"]

Plan: TypeAlias = stgp.Candidate[[Robot], Value]

_MOST_NATIVE_BLOCKS = 20_000_000
_MOST_PYTHON_BLOCKS = 100_000
"""How many starts are tried, times the length of the word."""
_COUNTEREXAMPLES = 5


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
    details = functools.partial(_on_one_start, robots[0])
    if fitness != "moves":
        return stgp.Problem.from_states(
            primitives,
            robots,
            error=scores.missing,
            score=scores.Classic(fitness, len(word), _brisk(World(word), primitives)),
            maximize=True,
            target=scores.solves_all,
            show=Robot.spell,
            details=functools.partial(_on_cases, robots) if stack is None else details,
        )
    # With repeated letters the sensors cannot tell some stacks apart, so moves must be wasted.
    score = scores.Moves(thrifty=len(world.letters) == len(word))
    return stgp.Problem.from_states(
        primitives,
        robots,
        error=scores.error,
        score=score,
        target=(0,),
        show=Robot.spell,
        details=functools.partial(_on_all_starts, world) if stack is None else details,
        counterexamples=functools.partial(_failures, world, score, robots)
        if stack is None
        else None,
    )


def _starts(world: World, program: Plan) -> int:
    most = _MOST_NATIVE_BLOCKS if program.interpreter == "native" else _MOST_PYTHON_BLOCKS
    return most // len(world.word)


def _failures(world: World, score: scores.Moves, cases: list[Robot], program: Plan) -> list[Robot]:
    """Some low starts that a plan fails, or wastes moves on if it wastes none on the cases."""
    least = scores.WRONG if program.errors(cases).any() or not score.thrifty else 1
    for robots in world.starts(_starts(world, program)):
        if len(failed := np.flatnonzero(program.errors(robots) >= least)):
            return [robots[i] for i in failed[:: -(-len(failed) // _COUNTEREXAMPLES)].tolist()]
    return []


def _on_all_starts(world: World, program: Plan) -> dict[str, object]:
    errors = np.concatenate(
        [program.errors(robots) for robots in world.starts(_starts(world, program))]
    )
    return {
        "starts": world.count,
        "tried": len(errors),
        "coverage": "every start" if len(errors) == world.count else "a seeded sample",
        "solved": int((errors < scores.WRONG).sum()),
        "in_fewest_moves": int((errors == 0).sum()),
    }


def _on_cases(robots: list[Robot], program: Plan) -> dict[str, object]:
    return {"cases": len(robots), "solved": int((program.errors(robots) == 0).sum())}


def _on_one_start(start: Robot, program: Plan) -> dict[str, object]:
    robot = _played(program, start)
    return {"stack": robot.spell(), "moves": robot.moves, "steps": program.steps}


def _played(program: Callable[[Robot], Value], start: Robot) -> Robot:
    robot = copy.deepcopy(start)
    with contextlib.suppress(stgp.StepLimitError):
        program(robot)
    return robot


def _brisk(world: World, primitives: stgp.PrimitiveSet[[Robot], Value]) -> float:
    """The mean steps of the plan that the classic scores take as their yardstick."""
    yardstick = EQ(DU(MT(CS()), EQ(CS(), TB())), DU(MS(NN()), NOT(NN())))
    program, robots = primitives.compile(yardstick), world.cases()
    for robot in robots:
        _played(program, robot)
    return program.steps / len(robots)


problem = stgp.ProblemDefinition(
    build,
    presets={
        "default": {"polish": 25, "max_size": 40, "generations": 300},
        "classic": {
            "fitness": "graded",
            "root": "EQ",
            "population": 500,
            "generation": operators.GrowAndPrune(size=24),
            "selection": operators.Roulette(),
            "elites": 2,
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
