"""An interpreter for the block robot alone, written by hand in Numba with no checks: the limit."""

import numba
import numpy as np

from stgp.trees.depths import end_of
from stgp_problems.blocks.scores import WRONG

OPCODES = {
    name: code for code, name in enumerate(["CS", "TB", "NN", "MS", "MT", "NOT", "EQ", "DU"])
}
HEIGHT, RIGHT, MOVES, STEPS, FEWEST, WORD, STACK, TABLE, SIZE = 0, 1, 2, 3, 4, 5, 14, 23, 34
LETTERS, NIL, TRUE, HALT = 9, 0, 1, -1


@numba.njit("int64(CPointer(int64), int64, CPointer(int64))")
def value(code, at, s):
    s[STEPS] -= 1
    if s[STEPS] < 0:
        return HALT
    op = code[at]
    if op == 0:
        return s[STACK + s[HEIGHT] - 1] if s[HEIGHT] else NIL
    if op == 1:
        return s[STACK + s[RIGHT] - 1] if s[RIGHT] else NIL
    if op == 2:
        return s[WORD + s[RIGHT]] if s[RIGHT] < LETTERS else NIL
    if op == 7:
        for _ in range(20):
            x = value(code, code[at + 3], s)
            if x != NIL:
                return x
            x = value(code, at + 2, s)
            if x == HALT:
                return HALT
        return NIL
    x = value(code, at + 2, s)
    if x == HALT:
        return HALT
    if op == 5:
        return TRUE if x == NIL else NIL
    if op == 6:
        y = value(code, code[at + 3], s)
        return HALT if y == HALT else TRUE if x == y else NIL
    if x == NIL or (s[TABLE + x] == 0) == (op == 3):  # The letters of the word are distinct.
        return NIL
    if op == 3:
        if s[RIGHT] == s[HEIGHT] and s[WORD + s[RIGHT]] == x:
            s[RIGHT] += 1
        s[TABLE + x] -= 1
        s[STACK + s[HEIGHT]] = x
        s[HEIGHT] += 1
    else:
        s[HEIGHT] -= 1
        s[TABLE + s[STACK + s[HEIGHT]]] += 1
        s[RIGHT] = min(s[RIGHT], s[HEIGHT])
    s[MOVES] += 1
    return x


@numba.extending.intrinsic
def pointer(context, array):
    def write(context, builder, signature, args):
        return context.make_array(signature.args[0])(context, builder, args[0]).data

    return numba.types.CPointer(array.dtype)(array), write


@numba.njit
def run(code, states, errors, steps):
    s = np.empty(SIZE, np.int64)
    for case in range(len(states)):
        for word in range(SIZE):
            s[word] = states[case, word]
        value(pointer(code), np.int64(0), pointer(s))
        left = s[HEIGHT] + LETTERS - 2 * s[RIGHT]
        errors[case] = s[MOVES] - s[FEWEST] if s[RIGHT] == LETTERS else WRONG * left
        steps[case] = 1000 - max(s[STEPS], 0)


def packed(robots):
    states = np.zeros((len(robots), SIZE), np.int64)
    for row, robot in zip(states, robots, strict=True):
        row[:STACK] = [len(robot.stack), robot.right, 0, 1000, robot.fewest, *robot.word]
        row[STACK : STACK + len(robot.stack)], row[TABLE:] = robot.stack, robot.table
    return states


def lowered(expr):
    """Each node is its opcode, and where the next subtree starts."""
    pairs = [(OPCODES[n.name], 2 * end_of(expr.depths, at)) for at, n in enumerate(expr.nodes)]
    return np.array(pairs, np.int64).ravel()
