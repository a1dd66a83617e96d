"""The artificial ant on the Santa Fe trail."""

from collections.abc import Callable

import attrs
import numpy as np
from numpy.typing import NDArray

import stgp
from stgp import Lazy, primitive
from stgp.operators import Full

SIDE = 32
"""The grid has this many rows and columns, and wraps around."""
TIME = 600
"""The number of moves and turns that the ant may make."""

_TRAIL = {
    0: "1-3",
    1: "3",
    2: "3 25-27",
    3: "3 24 29",
    4: "3 24 29",
    5: "3-6 8-12 21-22",
    6: "12 29",
    7: "12 20",
    8: "12 20",
    9: "12 20 29",
    10: "20",
    11: "12",
    12: "12 29",
    13: "12 20",
    14: "12 20 26-28",
    15: "17 23",
    17: "12",
    18: "12 16 24",
    19: "12 16 27",
    20: "12 16",
    21: "12 16",
    22: "12 26",
    23: "12 23",
    24: "3-4 7-11 16",
    25: "1 16",
    26: "1 16",
    27: "1 8-14",
    28: "1 7",
    29: "7",
    30: "2-5",
}
"""For each row, the columns that have a pellet."""


@attrs.define
class Ant(stgp.State):
    """The ant and the food. A move adds `down` to its row and `across` to its column."""

    food: NDArray[np.bool_]
    left: int
    """How many pellets are left."""
    row: int = 0
    column: int = 0
    down: int = 0
    across: int = 1
    time: int = 0

    @property
    def is_done(self) -> bool:
        return self.time == TIME or self.left == 0

    def turn(self, side: int) -> None:
        """Turn right if `side` is 1, and left if it is -1."""
        if not self.is_done:
            self.time += 1
            self.down, self.across = side * self.across, -side * self.down


@primitive
def move(ant: Ant) -> None:
    if not ant.is_done:
        ant.time += 1
        ant.row, ant.column = (ant.row + ant.down) % SIDE, (ant.column + ant.across) % SIDE
        if ant.food[ant.row, ant.column]:
            ant.food[ant.row, ant.column] = False
            ant.left -= 1


@primitive
def left(ant: Ant) -> None:
    ant.turn(-1)


@primitive
def right(ant: Ant) -> None:
    ant.turn(1)


@primitive
def food_ahead(ant: Ant) -> bool:
    return bool(ant.food[(ant.row + ant.down) % SIDE, (ant.column + ant.across) % SIDE])


@primitive
def if_(condition: bool, then: Lazy[None], otherwise: Lazy[None]) -> None:
    return then() if condition else otherwise()


@primitive
def seq(first: None, second: None) -> None:
    """Arguments run left to right, so there is nothing left to do."""


def forage(ant: Ant) -> None:
    raise NotImplementedError


def episode(program: Callable[[Ant], None], ant: Ant) -> None:
    while not ant.is_done:
        program(ant)


def uneaten(ant: Ant) -> int:
    return ant.left


def start() -> Ant:
    food = np.zeros((SIDE, SIDE), bool)
    for row, runs in _TRAIL.items():
        for ends in (run.split("-") for run in runs.split()):
            food[row, int(ends[0]) : int(ends[-1]) + 1] = True
    return Ant(food, int(food.sum()))


def _details(program: Callable[[Ant], None]) -> dict[str, int]:
    episode(program, ant := start())
    return {"eaten": start().left - ant.left, "time": ant.time}


def _show(ant: Ant) -> str:
    facing = {(0, 1): "east", (1, 0): "south", (0, -1): "west", (-1, 0): "north"}
    direction = facing[ant.down, ant.across]
    return f"row {ant.row}, column {ant.column}, {direction}, {ant.left} left"


def build() -> stgp.Problem[[Ant], None]:
    """The Santa Fe trail: eat 89 pellets in 600 moves and turns."""
    primitives = stgp.PrimitiveSet([move, left, right, food_ahead, if_, seq], signature=forage)
    return stgp.Problem.from_states(
        primitives, [start()], error=uneaten, run=episode, details=_details, show=_show
    )


# The trail is deceptive, so many short tries from bushy programs beat one long one.
_DEFAULT = {
    "population": 200,
    "generation": Full(4),
    "max_size": 40,
    "restart": 3,
    "generations": 1000,
}

problem = stgp.ProblemDefinition(build, presets={"default": _DEFAULT})
