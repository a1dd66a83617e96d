"""Choosing a position among those that pass a test. Each function returns -1 if none does."""

from collections.abc import Callable

from stgp.compiler.buffers import Int32s, Random
from stgp.compiler.forms import inline
from stgp.population.symbols import DEPTH_MASK
from stgp.variation.loops.trees import USER_OPERATOR, Workspace, below, parameter, size_of

RANDOM, RESERVOIR = 1, 2

MASK_OFFSET = DEPTH_MASK + 2
"""Where in `scratch` a word for each position of a tree begins, after one for each depth."""

_REJECTION_TRIES = 16


@inline
def reservoir_point(rng: Random, first: int, last: int, fits: Callable[[int], bool]) -> int:
    """Reservoir sampling: one pass over all the positions."""
    chosen, seen = -1, 0
    for at in range(first, last):
        if fits(at):
            seen += 1
            if rng.random() * seen < 1:
                chosen = at
    return chosen


@inline
def uniform_point(rng: Random, first: int, last: int, fits: Callable[[int], bool]) -> int:
    """Rejection sampling, which is as uniform and far cheaper; then a full pass if that fails."""
    for _ in range(min(_REJECTION_TRIES, last - first)):
        at = first + below(rng, last - first)
        if fits(at):
            return at
    return reservoir_point(rng, first, last, fits)


@inline
def stock_point(
    opcode: int,
    functions: float,
    nodes: Int32s,
    first: int,
    last: int,
    rng: Random,
    fits: Callable[[int], bool],
) -> int:
    """`functions` is the chance of preferring a node with children, if it is not negative."""
    if opcode == RESERVOIR:
        return reservoir_point(rng, first, last, fits)
    if functions >= 0:
        wants_function = rng.random() < functions
        preferred = uniform_point(
            rng,
            first,
            last,
            lambda at: (
                (nodes[at + 1] & DEPTH_MASK > nodes[at] & DEPTH_MASK) == wants_function and fits(at)
            ),
        )
        if preferred >= 0:
            return preferred
    return uniform_point(rng, first, last, fits)


@inline
def choose_point(w: Workspace, operator: int, tree: int, fits: Callable[[int], bool]) -> int:
    """A position that fits, by a stock operator or by a user's."""
    opcode, end = parameter(w, operator, 0), tree + size_of(w, tree)
    if opcode != USER_OPERATOR:
        return stock_point(opcode, w.operators[operator + 1], w.nodes, tree, end, w.rng, fits)
    for at in range(tree, end):
        w.scratch[MASK_OFFSET + at - tree] = int(fits(at))
    return w.user_points(operator, tree, 1)


def any_point(w: Workspace, operator: int, tree: int) -> int:
    """The same with no test, so there always is one."""
    if parameter(w, operator, 0) == USER_OPERATOR:
        return max(tree, w.user_points(operator, tree, 0))
    return choose_point(w, operator, tree, lambda at: True)
