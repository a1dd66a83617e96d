"""Reading and editing the branches of a program that has functions of its own.

Its root is a `Definitions`. Branch `n` is the lambda of function `n`, and the last branch is the
result. An edit that returns `False` has run out of room, and may have left the tree half changed.
"""

from stgp.population import derivations, lookups
from stgp.population.lookups import least_size, look_up
from stgp.population.symbols import DEPTH_BITS
from stgp.variation.loops.generation import shrink
from stgp.variation.loops.points import MASK_OFFSET
from stgp.variation.loops.trees import (
    Workspace,
    depth_at,
    end_of,
    kind_at,
    size_of,
    slot_at,
    splice,
    symbol_at,
)


def derive(w: Workspace, query: int, symbol: int, operand: int) -> int:
    """Look up one of the `derivations` of a symbol."""
    return look_up(w.tables, lookups.DERIVE, operand, symbol << derivations.QUERY_BITS | query)


def fact_at(w: Workspace, query: int, at: int) -> int:
    return derive(w, query, symbol_at(w, at), 0)


def called_at(w: Workspace, at: int) -> int:
    """The number of the function that a node calls, or -1."""
    return fact_at(w, derivations.CALLED, at) if kind_at(w, at) == lookups.REFERENCE else -1


def put(w: Workspace, at: int, depth: int, symbol: int) -> None:
    """Write a node whose symbol is not a constant."""
    w.nodes[at] = symbol << DEPTH_BITS | depth
    if w.has_values:
        w.values[at] = 0.0


def rename(w: Workspace, at: int, query: int, operand: int) -> None:
    """Give a node a symbol that is derived from its own."""
    put(w, at, depth_at(w, at), derive(w, query, symbol_at(w, at), operand))


def child_of(w: Workspace, parent: int, index: int) -> int:
    child = parent + 1
    for _ in range(index):
        child = end_of(w, child)
    return child


def count_bound(w: Workspace, first: int, last: int) -> None:
    """Record, for `bound_at`, how many variables the lambdas of a subtree bind at each node."""
    w.scratch[depth_at(w, first)] = 0
    for at in range(first, last):
        bound = w.scratch[MASK_OFFSET + at - first] = w.scratch[depth_at(w, at)]
        binds = fact_at(w, derivations.COUNT, at) if kind_at(w, at) == lookups.LAMBDA else 0
        w.scratch[depth_at(w, at) + 1] = bound + binds


def bound_at(w: Workspace, first: int, at: int) -> int:
    return w.scratch[MASK_OFFSET + at - first]


def parameter_at(w: Workspace, function: int, at: int) -> int:
    """Which of a function's parameters a node reads, or -1. Call `count_bound` first."""
    index = fact_at(w, derivations.VARIABLE_INDEX, at)
    return bound_at(w, function, at) - 1 - index if index >= 0 else -1


def has_effects(w: Workspace, first: int, last: int, if_it_calls: bool) -> bool:
    """Whether a span uses the state or `rng`; or, with `if_it_calls`, calls any function."""
    for at in range(first, last):
        if fact_at(w, derivations.HAS_EFFECTS, at) or (if_it_calls and called_at(w, at) >= 0):
            return True
    return False


def insert(w: Workspace, tree: int, at: int, depth: int, subtree: int) -> bool:
    """Put the tree of another register before a position."""
    has_room = size_of(w, tree) + size_of(w, subtree) <= w.max_size
    if has_room:
        splice(w, tree, at, at, depth, subtree, subtree + size_of(w, subtree))
    return has_room


def remove(w: Workspace, tree: int, start: int) -> None:
    splice(w, tree, start, end_of(w, start), 0, start, start)


def replace_by_smallest(w: Workspace, tree: int, at: int) -> bool:
    """Put the smallest tree that fits in place of a subtree."""
    size = least_size(w.tables, slot_at(w, tree, w.root, at), w.max_depth - depth_at(w, at))
    has_room = size_of(w, tree) - (end_of(w, at) - at) + size <= w.max_size
    if has_room:
        shrink(w, tree, w.root, w.max_depth, at)
    return has_room


def define(w: Workspace, tree: int, count: int) -> None:
    """Rebuild the root to match the lambdas of the first `count` branches."""
    rename(w, tree, derivations.NO_FUNCTIONS, 0)
    branch = tree + 1
    for _ in range(count):
        rename(w, tree, derivations.WITH_FUNCTION, symbol_at(w, branch))
        branch = end_of(w, branch)
