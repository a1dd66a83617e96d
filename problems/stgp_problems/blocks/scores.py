"""The ways to score a plan. One number for each case says all that they need."""

from typing import Literal, TypeAlias

import attrs
import numpy as np
from numpy.typing import NDArray

import stgp
from stgp_problems.blocks.robot import Robot

Fitness: TypeAlias = Literal["moves", "solved", "letters", "koza", "graded"]
Errors: TypeAlias = NDArray[np.float64]

WRONG = 100_000
"""What a case costs for each move that is still needed. No plan wastes as many."""

_SMALL, _LARGE = 12, 20


def error(robot: Robot) -> int:
    """The moves wasted on a finished word; otherwise far more, rising with what is left to do."""
    if robot.is_solved:
        return robot.moves - robot.fewest
    return WRONG * (len(robot.stack) + len(robot.word) - 2 * robot.right)


def missing(robot: Robot) -> int:
    """How many letters are not yet right."""
    return len(robot.word) - robot.right


@attrs.frozen
class Moves:
    """The cases unsolved, then the moves wasted if `thrifty`. The size breaks ties."""

    thrifty: bool

    def counted(self, errors: Errors) -> Errors:
        return errors if self.thrifty else np.where(errors < WRONG, 0.0, errors)

    def __call__(self, errors: Errors, steps: NDArray[np.int64], size: int) -> stgp.Score:
        errors = self.counted(errors)
        wasted = errors[errors < WRONG]
        return stgp.Score((len(errors) - len(wasted), int(wasted.sum())), cases=errors)


@attrs.frozen
class Classic:
    """The scores of the classic run, from `missing`. Higher is better."""

    fitness: Fitness
    letters: int
    brisk: float
    """The mean steps that earn the whole bonus for efficiency."""

    def __call__(self, errors: Errors, steps: NDArray[np.int64], size: int) -> stgp.Score:
        solved = errors == 0
        count = int(solved.sum())
        if self.fitness == "solved":
            return stgp.Score(count, cases=solved)
        if self.fitness == "letters":
            return stgp.Score(
                int((self.letters - errors).sum()) + self.letters * count, cases=solved
            )
        share = count / len(errors)
        efficiency = _ramp(float(steps.mean()), self.brisk, 2 * self.letters**2)
        bonus = 15 * efficiency + 15 * _ramp(size, _SMALL, _LARGE)
        earned = share if self.fitness == "graded" else share == 1
        return stgp.Score(70 * share + bonus * earned, cases=solved)


def solves_all(score: stgp.Score) -> bool:
    return score.cases is not None and bool(score.cases.all())


def _ramp(value: float, best: float, worst: float) -> float:
    """1 at `best` or below, and 0 at `worst` or above."""
    return 1.0 if value <= best else 0.0 if value >= worst else (worst - value) / (worst - best)
