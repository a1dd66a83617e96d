"""The ways to score a plan: an error for each start, and functions that sum those up."""

from typing import Literal, NamedTuple, TypeAlias

import attrs
import numpy as np
from numpy.typing import NDArray

import stgp
from stgp_problems.blocks.robot import Robot

Fitness: TypeAlias = Literal["moves", "solved", "letters", "koza", "graded"]
Errors: TypeAlias = NDArray[np.float64]

WRONG = 100_000
"""The error of an unfinished word for each move still needed. No plan wastes this many moves."""

_SMALL, _LARGE = 12, 20
"""The sizes that earn the whole bonus for a small plan, and none of it."""


def error(robot: Robot) -> int:
    """The moves wasted on a finished word; otherwise far more, rising with what is left to do."""
    if robot.is_solved:
        return robot.moves - robot.fewest
    return WRONG * (len(robot.stack) + len(robot.word) - 2 * robot.right)


def missing(robot: Robot) -> int:
    """How many letters are not yet right."""
    return len(robot.word) - robot.right


class Shortfall(NamedTuple):
    """The parts of the default score, in order of importance. The size breaks ties."""

    unsolved_cases: int
    wasted_moves: int


@attrs.frozen
class Moves:
    """The default score, from each case's `error`. Lower is better."""

    counts_waste: bool

    def __call__(self, errors: Errors, steps: NDArray[np.int64], size: int) -> stgp.Score:
        if not self.counts_waste:
            errors = np.where(errors < WRONG, 0.0, errors)
        wasted = errors[errors < WRONG]
        return stgp.Score(Shortfall(len(errors) - len(wasted), int(wasted.sum())), cases=errors)


@attrs.frozen
class Classic:
    """The scores of the classic run, from `missing`. Higher is better."""

    fitness: Fitness
    letters: int
    efficient_steps: float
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
        efficiency = _ramp(float(steps.mean()), self.efficient_steps, 2 * self.letters**2)
        bonus = 15 * efficiency + 15 * _ramp(size, _SMALL, _LARGE)
        bonus_share = share if self.fitness == "graded" else share == 1
        return stgp.Score(70 * share + bonus * bonus_share, cases=solved)


def solves_all(score: stgp.Score) -> bool:
    return score.cases is not None and bool(score.cases.all())


def _ramp(value: float, best: float, worst: float) -> float:
    """1 at `best` or below, and 0 at `worst` or above."""
    return 1.0 if value <= best else 0.0 if value >= worst else (worst - value) / (worst - best)
