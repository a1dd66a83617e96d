"""The robot's world and its primitives."""

from typing import NewType, TypeAlias

import attrs

import stgp
from stgp import Lazy, primitive

Block = NewType("Block", int)
Value: TypeAlias = Block | bool | None

FIRST_BLOCK = 2
"""Blocks are numbered from here, so that none equals `False` or `True`."""


@attrs.define
class Robot(stgp.State):
    """The stack and the table, with the word that the stack should spell."""

    letters: str
    """The letter of each block, from `FIRST_BLOCK` on."""
    word: list[Block]
    stack: list[Block]
    """From the bottom up."""
    table: list[int]
    """`table[block]` is how many of that block lie on the table."""
    right: int
    """How many blocks at the bottom of the stack are right."""
    fewest: int
    """The fewest moves that would finish the word from the start."""
    turns: int
    """The most times that one `DU` repeats its work."""
    goal: bool
    """What `DU`'s predicate must give to end the loop."""
    moves: int = 0

    @property
    def is_solved(self) -> bool:
        return self.right == len(self.word)

    def spell(self) -> str:
        return "".join(self.letters[block - FIRST_BLOCK] for block in self.stack)


@primitive
def CS(robot: Robot) -> Block | None:
    """The top block of the stack."""
    return robot.stack[-1] if robot.stack else None


@primitive
def TB(robot: Robot) -> Block | None:
    """The highest block that is right, with all below it right."""
    return robot.stack[robot.right - 1] if robot.right else None


@primitive
def NN(robot: Robot) -> Block | None:
    """The letter that belongs just above `TB`."""
    return None if robot.right == len(robot.word) else robot.word[robot.right]


@primitive
def MS(robot: Robot, x: Block | None) -> Block | None:
    """Move `x` from the table to the stack."""
    if x is None or robot.table[x] == 0:
        return None
    if robot.right == len(robot.stack) and robot.word[robot.right] == x:
        robot.right += 1
    robot.table[x] -= 1
    robot.stack.append(x)
    robot.moves += 1
    return x


@primitive
def MT(robot: Robot, x: Block | None) -> Block | None:
    """If `x` is anywhere in the stack, move the top block to the table."""
    if x is None or x not in robot.stack:
        return None
    robot.table[robot.stack.pop()] += 1
    if robot.right > len(robot.stack):
        robot.right -= 1
    robot.moves += 1
    return x


@primitive
def NOT(x: Value) -> bool:
    """Whether `x` is NIL: `None` or `False`."""
    return not x


@primitive
def EQ(a: Value, b: Value) -> bool:
    return (a or None) == (b or None)


@primitive
def DU(robot: Robot, work: Lazy[Value], until: Lazy[bool]) -> bool:
    """Do `work` until the predicate holds, or give up."""
    for _ in range(robot.turns):
        if until() == robot.goal:
            return True
        work()
    return False


def plan(robot: Robot) -> Value:
    raise NotImplementedError
