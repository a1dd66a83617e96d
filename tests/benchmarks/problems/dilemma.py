"""Evolve a strategy for the iterated prisoner's dilemma."""

from enum import Enum, auto

import stgp
from stgp import Lazy


class Move(Enum):
    C = auto()
    D = auto()


C, D = Move.C, Move.D
History = list[Move]
PAYOFF = {(C, C): 3, (C, D): 0, (D, C): 5, (D, D): 1}
OPPONENTS = {
    "tit for tat": lambda mine, theirs: theirs[-1] if theirs else C,
    "grim": lambda mine, theirs: D if D in theirs else C,
    "pavlov": lambda mine, theirs: C if not mine or mine[-1] == theirs[-1] else D,
    "alternator": lambda mine, theirs: (C, D)[len(mine) % 2],
    "cooperator": lambda mine, theirs: C,
    "defector": lambda mine, theirs: D,
}


@stgp.primitive
def ago(history: History, n: int) -> Move:
    try:
        return history[-n]
    except IndexError:
        return C


@stgp.primitive
def usual(history: History) -> Move:
    return max(Move, key=history.count)


@stgp.primitive
def if_defected(move: Move, then: Lazy[Move], otherwise: Lazy[Move]) -> Move:
    return then() if move is D else otherwise()


def strategy(mine: History, theirs: History) -> Move:
    raise NotImplementedError


def match(player, opponent, rounds=60):
    ours, theirs = [], []
    for _ in range(rounds):
        a, b = player(ours, theirs), opponent(theirs, ours)
        ours.append(a)
        theirs.append(b)
    return sum(PAYOFF[pair] for pair in zip(ours, theirs, strict=True)) / rounds


def tournament(player):
    scores = [match(player, opponent) for opponent in OPPONENTS.values()]
    return stgp.Score(sum(scores) / len(scores), cases=scores)


pset = stgp.PrimitiveSet(
    [ago, usual, if_defected, stgp.ephemeral(int, low=1, high=4)], signature=strategy
)
problem = stgp.Problem(pset, fitness=tournament, maximize=True)
