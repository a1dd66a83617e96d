"""Koza's block stacking: from any start, leave the stack spelling a word."""

import contextlib
import copy
import functools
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
    _latest: dict[stgp.Expr[Value], scores.Errors] = attrs.Factory(dict)

    def failures(self, program: Plan) -> list[Robot]:
        """Some low starts that a plan fails, or wastes moves on if it wastes none on the cases."""
        least = scores.WRONG if program.errors(self.cases).any() or not self.score.thrifty else 1
        passed = []
        for robots in self._starts(program):
            passed.append(program.errors(robots))
            if len(failed := np.flatnonzero(passed[-1] >= least)):
                return [robots[i] for i in failed[:: -(-len(failed) // _COUNTEREXAMPLES)].tolist()]
        self._latest.clear()
        self._latest[program.expr] = np.concatenate(passed)
        return []

    def details(self, program: Plan) -> dict[str, object]:
        errors = self._latest.pop(program.expr, None)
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
        most = _MOST_NATIVE_BLOCKS if program.interpreter == "native" else _MOST_PYTHON_BLOCKS
        return self.world.starts(most // len(self.world.word))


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
