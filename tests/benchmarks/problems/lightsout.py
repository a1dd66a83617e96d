"""Evolve a routine that switches off every lamp in the Lights Out puzzle."""

import random
from dataclasses import dataclass, field

import stgp
from stgp import Lazy, primitive
from stgp.library import seq

N = 5


@dataclass
class Board(stgp.State):
    lit: set[tuple[int, int]] = field(default_factory=set)
    presses: int = 0

    def press(self, row: int, col: int) -> None:
        cross = [(row, col), (row - 1, col), (row + 1, col), (row, col - 1), (row, col + 1)]
        self.lit ^= {(r, c) for r, c in cross if 0 <= r < N and 0 <= c < N}
        self.presses += 1


@primitive
def press_top(board: Board, col: int) -> None:
    board.press(0, col % N)


@primitive
def chase(board: Board) -> None:
    """Push all the lights down to the bottom row."""
    for row in range(1, N):
        for col in range(N):
            if (row - 1, col) in board.lit:
                board.press(row, col)


@primitive
def if_bottom_lit(board: Board, col: int, then: Lazy[None]) -> None:
    if (N - 1, col % N) in board.lit:
        then()


def solve(board: Board) -> None:
    raise NotImplementedError


def scrambled(seed: int) -> Board:
    rng, board = random.Random(seed), Board()
    for cell in rng.sample(range(N * N), 8):
        board.press(*divmod(cell, N))
    board.presses = 0
    return board


moves = stgp.PrimitiveSet(
    [press_top, chase, if_bottom_lit, seq, stgp.ephemeral(int, low=0, high=N - 1)], signature=solve
)
problem = stgp.Problem.from_states(
    moves, [scrambled(s) for s in range(25)], error=lambda b: len(b.lit)
)
