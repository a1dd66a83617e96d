"""Evolve the steering of the snake in the game Snake."""

import random
from collections import deque
from enum import IntEnum

import stgp
from stgp import Lazy, primitive

W, H = 10, 10
DIRS = [(0, -1), (1, 0), (0, 1), (-1, 0)]
Turn = IntEnum("Turn", {"LEFT": -1, "STRAIGHT": 0, "RIGHT": 1})


class Game(stgp.State):
    def __init__(self, seed: int) -> None:
        rng = random.Random(seed)
        self.apples = [(rng.randrange(W), rng.randrange(H)) for _ in range(20)]
        self.body = deque([(5, 5), (4, 5), (3, 5)])
        self.heading = 1

    def ahead(self, turn: Turn) -> tuple[int, int]:
        (x, y), (dx, dy) = self.body[0], DIRS[(self.heading + turn) % 4]
        return x + dx, y + dy

    def deadly(self, cell: tuple[int, int]) -> bool:
        x, y = cell
        return not (0 <= x < W and 0 <= y < H) or cell in self.body


@primitive
def danger(game: Game, turn: Turn) -> bool:
    return game.deadly(game.ahead(turn))


@primitive
def closer(game: Game, turn: Turn) -> bool:
    def dist(cell):
        return sum(abs(a - b) for a, b in zip(cell, game.apples[-1], strict=True))

    return dist(game.ahead(turn)) < dist(game.body[0])


@primitive
def branch(test: bool, yes: Lazy[Turn], no: Lazy[Turn]) -> Turn:
    return yes() if test else no()


def steer(game: Game) -> Turn: ...


def play(program, game: Game) -> None:
    for _ in range(120):
        turn = program(game)
        head = game.ahead(turn)
        if game.deadly(head):
            return
        game.heading = (game.heading + turn) % 4
        game.body.appendleft(head)
        if head == game.apples[-1]:
            game.apples.pop()
            if not game.apples:
                return
        else:
            game.body.pop()


pset = stgp.PrimitiveSet([danger, closer, branch], signature=steer)
games = [Game(s) for s in range(10)]
problem = stgp.Problem.from_states(pset, games, run=play, error=lambda g: len(g.apples))
