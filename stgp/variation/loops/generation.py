"""Random trees. The tables say what can be completed, so nothing here can dead-end."""

from stgp.population import lookups
from stgp.population.lookups import ask, functions, least_size, pick
from stgp.variation.loops.constants import emit
from stgp.variation.loops.points import uniform_point
from stgp.variation.loops.trees import (
    OWN,
    STUMP,
    Workspace,
    below,
    depth_at,
    end_of,
    graft,
    move,
    parameter,
    register,
    set_aside,
    set_size,
    size_of,
    slot_at,
)

GROW, RAMPED, GROW_AND_PRUNE = 1, 2, 3
"""The parameters are the chance of a leaf, a depth, and then for each in turn: whether the root
must have children; the greatest depth; the size."""

BY_WEIGHT = -1.0
"""In place of the chance of a leaf: the leaves' share of the weights."""


def generate(w: Workspace, operator: int, tree: int, slot: int, depth: int, size: int) -> None:
    """Make a tree for a slot, within a depth and a size that leave room for one."""
    opcode = parameter(w, operator, 0)
    if opcode == OWN:
        w.own_generator(operator, tree, slot, depth, size)
        return
    leaves, aim = w.operators[operator + 1], parameter(w, operator, 2)
    root_leaves = 0.0 if opcode == GROW and parameter(w, operator, 3) else leaves
    if opcode == RAMPED:
        # The range stretches to where a primitive with deep arguments can be chosen too.
        high = max(parameter(w, operator, 3), w.tables.answers[slot + lookups.FULLEST])
        drawn = below(w.rng, 2 * (high - aim + 1))
        leaves = 0.0 if drawn & 1 else leaves
        root_leaves = 0.0 if aim > 0 else leaves
        aim += drawn >> 1
    aim = min(aim, depth)
    while aim < depth and least_size(w.tables, slot, aim) > size:
        aim += 1
    set_size(w, tree, _fill(w, tree, slot, 0, aim, depth, size, root_leaves, leaves) - tree)
    if opcode == GROW_AND_PRUNE:
        _prune(w, tree, slot, depth, parameter(w, operator, 3))


def fill_smallest(w: Workspace, at: int, slot: int, level: int, depth: int) -> int:
    """Write a subtree of the least size, with its nodes from `level` to `depth`. Gives its end."""
    size = least_size(w.tables, slot, depth - level)
    return _fill(w, at, slot, level, depth, depth, size, 1.0, 1.0)


def _fill(
    w: Workspace,
    at: int,
    slot: int,
    level: int,
    aim: int,
    deepest: int,
    size: int,
    chance: float,
    leaves: float,
) -> int:
    """Write a subtree whose root is a leaf with one chance and each other node with another.

    Lambdas and definitions are only frames, and do not use up the depth that is aimed at.
    """
    tables = w.tables
    branches = functions(tables, slot, aim - level, size)
    ends = tables.answers[slot + lookups.LEAVES]
    is_end = tables.answers[branches] == 0
    if not is_end and tables.answers[ends]:
        share = tables.weights[ends] / (tables.weights[ends] + tables.weights[branches])
        is_end = chance != 0 and w.rng.random() < (share if chance < 0 else chance)
    symbol = pick(tables, ends if is_end else branches, w.rng.random())
    emit(w, at, level, symbol)
    if is_end:
        return at + 1
    kind, chance = tables.kinds[symbol], leaves
    if kind in (lookups.LAMBDA, lookups.DEFINITIONS):
        aim, chance = min(aim + 1, deepest), 0.0
    children = ask(tables, lookups.UNDER, slot, symbol)
    count, spare = tables.answers[children], size - 1
    for index in range(count):
        spare -= least_size(tables, tables.answers[children + 1 + index], aim - level - 1)
    # Each child may use all that its siblings do not need. Any of them may go first, so that a
    # tight size favours no side. Only the branches of a program share alike.
    most = spare // count if kind == lookups.DEFINITIONS else spare
    index, end = below(w.rng, count) if count > 1 else 0, at + 1
    leftmost = end
    for _ in range(count):
        child, start = tables.answers[children + 1 + index], end
        needed = least_size(tables, child, aim - level - 1)
        room = needed + min(spare, most)
        end = _fill(w, start, child, level + 1, aim, deepest, room, chance, leaves)
        spare -= end - start - needed
        leftmost = start if index == 0 else leftmost
        index = index + 1 if index + 1 < count else 0
    if leftmost > at + 1:
        later = set_aside(w, at + 1, leftmost)
        move(w, at + 1, leftmost, end)
        move(w, end - size_of(w, later), later, later + size_of(w, later))
    return end


def can_shrink(w: Workspace, tree: int, root: int, depth: int, at: int) -> bool:
    size = end_of(w, at) - at
    return (
        size > 1
        and least_size(w.tables, slot_at(w, tree, root, at), depth - depth_at(w, at)) < size
    )


def shrink(w: Workspace, tree: int, root: int, depth: int, at: int) -> None:
    """Put the smallest tree in place of a subtree. `root` and `depth` are the tree's own space."""
    stump = register(w, STUMP)
    end = fill_smallest(w, stump, slot_at(w, tree, root, at), depth_at(w, at), depth)
    set_size(w, stump, end - stump)
    graft(w, tree, at, end_of(w, at), stump)


def _prune(w: Workspace, tree: int, root: int, depth: int, size: int) -> None:
    while size_of(w, tree) > size:
        at = uniform_point(
            w.rng,
            tree + 1,
            tree + size_of(w, tree),
            lambda at: can_shrink(w, tree, root, depth, at),
        )
        # The root is no branch, and goes only when nothing else can.
        if at < 0 and not can_shrink(w, tree, root, depth, tree):
            return
        shrink(w, tree, root, depth, max(at, tree))
