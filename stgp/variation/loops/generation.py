"""Making random trees. The tables say which choices can be completed, so nothing backtracks."""

from stgp.population import lookups
from stgp.population.lookups import functions, least_size, look_up, pick
from stgp.variation.loops.constants import emit
from stgp.variation.loops.points import uniform_point
from stgp.variation.loops.trees import (
    SMALLEST,
    USER_OPERATOR,
    Workspace,
    below,
    copy_to_spare,
    depth_at,
    end_of,
    graft,
    move,
    parameter,
    register,
    set_size,
    size_of,
    slot_at,
)

GROW, RAMPED, GROW_AND_PRUNE = 1, 2, 3
"""The opcodes. The parameters are the chance of a leaf, a depth, and a third: for `GROW`, whether
the root must have children; for `RAMPED`, the greatest depth; for `GROW_AND_PRUNE`, the size.
"""

BY_WEIGHT = -1.0
"""As the chance of a leaf, this means the leaves' share of the weights."""


def generate(w: Workspace, operator: int, tree: int, slot: int, depth: int, size: int) -> None:
    """Make a tree for a slot, within a depth and a size that leave room for one."""
    opcode = parameter(w, operator, 0)
    if opcode == USER_OPERATOR:
        w.user_generator(operator, tree, slot, depth, size)
        return
    leaves, target_depth = w.operators[operator + 1], parameter(w, operator, 2)
    root_leaves = 0.0 if opcode == GROW and parameter(w, operator, 3) else leaves
    if opcode == RAMPED:
        # The range is extended to the depth at which every primitive can be chosen.
        high = max(parameter(w, operator, 3), w.tables.answers[slot + lookups.FULL_DEPTH])
        drawn = below(w.rng, 2 * (high - target_depth + 1))
        leaves = 0.0 if drawn & 1 else leaves
        root_leaves = 0.0 if target_depth > 0 else leaves
        target_depth += drawn >> 1
    target_depth = min(target_depth, depth)
    while target_depth < depth and least_size(w.tables, slot, target_depth) > size:
        target_depth += 1
    set_size(
        w, tree, _fill(w, tree, slot, 0, target_depth, depth, size, root_leaves, leaves) - tree
    )
    if opcode == GROW_AND_PRUNE:
        _prune(w, tree, slot, depth, parameter(w, operator, 3))


def fill_smallest(w: Workspace, at: int, slot: int, level: int, depth: int) -> int:
    """Write a subtree of the least size, from depth `level` to `depth`. Returns its end."""
    size = least_size(w.tables, slot, depth - level)
    return _fill(w, at, slot, level, depth, depth, size, 1.0, 1.0)


def _fill(
    w: Workspace,
    at: int,
    slot: int,
    level: int,
    target_depth: int,
    max_depth: int,
    size: int,
    root_leaves: float,
    leaves: float,
) -> int:
    """Write a random subtree of at most `size` nodes at depth `level`, and return its end.

    Its root is a leaf with the chance `root_leaves`, and each other node with the chance `leaves`.
    Lambdas and definitions do not count towards `target_depth`, but do towards `max_depth`.
    """
    tables = w.tables
    function_choice = functions(tables, slot, target_depth - level, size)
    leaf_choice = tables.answers[slot + lookups.LEAVES]
    is_leaf = tables.answers[function_choice] == 0
    if not is_leaf and tables.answers[leaf_choice]:
        share = tables.weights[leaf_choice] / (
            tables.weights[leaf_choice] + tables.weights[function_choice]
        )
        is_leaf = root_leaves != 0 and w.rng.random() < (share if root_leaves < 0 else root_leaves)
    symbol = pick(tables, leaf_choice if is_leaf else function_choice, w.rng.random())
    emit(w, at, level, symbol)
    if is_leaf:
        return at + 1
    kind, root_leaves = tables.kinds[symbol], leaves
    if kind in (lookups.LAMBDA, lookups.DEFINITIONS):
        target_depth, root_leaves = min(target_depth + 1, max_depth), 0.0
    children = look_up(tables, lookups.CHILD_SLOTS, slot, symbol)
    count, spare = tables.answers[children], size - 1
    for index in range(count):
        spare -= least_size(tables, tables.answers[children + 1 + index], target_depth - level - 1)
    # Each child may use all the nodes that its siblings do not need. A random child is filled
    # first, so that a tight size favours no side. The branches of a program get equal shares.
    max_share = spare // count if kind == lookups.DEFINITIONS else spare
    index, end = below(w.rng, count) if count > 1 else 0, at + 1
    leftmost = end
    for _ in range(count):
        child, start = tables.answers[children + 1 + index], end
        needed = least_size(tables, child, target_depth - level - 1)
        room = needed + min(spare, max_share)
        end = _fill(w, start, child, level + 1, target_depth, max_depth, room, root_leaves, leaves)
        spare -= end - start - needed
        leftmost = start if index == 0 else leftmost
        index = index + 1 if index + 1 < count else 0
    if leftmost > at + 1:  # Rotate the children back into their order.
        later = copy_to_spare(w, at + 1, leftmost)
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
    """Replace a subtree by the smallest that fits. `root` is the slot of the whole tree."""
    smallest = register(w, SMALLEST)
    end = fill_smallest(w, smallest, slot_at(w, tree, root, at), depth_at(w, at), depth)
    set_size(w, smallest, end - smallest)
    graft(w, tree, at, end_of(w, at), smallest)


def _prune(w: Workspace, tree: int, root: int, depth: int, size: int) -> None:
    """Shrink random subtrees until a tree has at most `size` nodes, or none can be shrunk."""
    while size_of(w, tree) > size:
        at = uniform_point(
            w.rng,
            tree + 1,
            tree + size_of(w, tree),
            lambda at: can_shrink(w, tree, root, depth, at),
        )
        # The root is shrunk only when no other subtree can be.
        if at < 0 and not can_shrink(w, tree, root, depth, tree):
            return
        shrink(w, tree, root, depth, max(at, tree))
