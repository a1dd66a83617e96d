"""The mutations, in place. Each keeps types and limits, and returns whether it applied."""

from stgp.population import lookups
from stgp.population.lookups import accepts, child_slot, functions, least_size, look_up, pick
from stgp.variation.loops.architecture import alter
from stgp.variation.loops.constants import emit, perturb, source_at
from stgp.variation.loops.crossover import exchange
from stgp.variation.loops.generation import can_shrink, fill_smallest, generate, shrink
from stgp.variation.loops.points import any_point, reservoir_point, uniform_point
from stgp.variation.loops.trees import (
    NEW,
    Workspace,
    below,
    copy_to_spare,
    depth_at,
    end_of,
    graft,
    is_leaf,
    is_within_depth,
    kind_at,
    parameter,
    place,
    register,
    set_size,
    size_of,
    slot_at,
    symbol_at,
    takes,
)

SUBTREE, HEADLESS_CHICKEN = 1, 2
"""Opcodes whose parameters are the operators that generate a tree and that choose points."""
POINT, CONSTANT, SHRINK, HOIST, INSERT = 3, 4, 5, 6, 7
ONE_OF = 8
"""Its parameters are a count, and then for each mutation its operator and cumulative weight."""
ALTERATION = 9

_INSERT_ATTEMPTS = 16


def mutate(w: Workspace, operator: int, tree: int) -> bool:
    opcode = parameter(w, operator, 0)
    if opcode == ONE_OF:
        return _one_of(w, operator, tree)
    if opcode == SUBTREE:
        return _subtree(w, parameter(w, operator, 1), parameter(w, operator, 2), tree)
    if opcode == HEADLESS_CHICKEN:
        generate(w, parameter(w, operator, 1), register(w, NEW), w.root, w.max_depth, w.max_size)
        return exchange(w, parameter(w, operator, 2), tree, register(w, NEW), False)
    if opcode == POINT:
        return _point(w, tree)
    if opcode == CONSTANT:
        return _constant(w, tree)
    if opcode == SHRINK:
        return _shrink(w, tree)
    if opcode == HOIST:
        return _hoist(w, tree)
    if opcode == INSERT:
        return _insert(w, tree)
    if opcode == ALTERATION:
        return alter(w, operator, tree)
    return w.user_mutation(operator, tree) != 0


def _one_of(w: Workspace, operator: int, tree: int) -> bool:
    count = parameter(w, operator, 1)
    drawn, index = w.rng.random() * w.operators[operator + 1 + 2 * count], 0
    for earlier in range(count - 1):
        index += w.operators[operator + 3 + 2 * earlier] <= drawn
    for _ in range(count):
        if mutate(w, parameter(w, operator, 2 + 2 * index), tree):
            return True
        index = index + 1 if index + 1 < count else 0
    return False


def _subtree(w: Workspace, generator: int, points: int, tree: int) -> bool:
    start = any_point(w, points, tree)
    end, slot = end_of(w, start), slot_at(w, tree, w.root, start)
    depth, size = w.max_depth - depth_at(w, start), w.max_size - size_of(w, tree) + end - start
    if least_size(w.tables, slot, depth) > size:
        return False  # Inside a lambda, the tables may not know how small the subtree can be.
    generate(w, generator, register(w, NEW), slot, depth, size)
    graft(w, tree, start, end, register(w, NEW))
    return True


def _point(w: Workspace, tree: int) -> bool:
    at = uniform_point(
        w.rng, tree, tree + size_of(w, tree), lambda at: _alternative(w, tree, at) >= 0
    )
    if at >= 0:
        emit(w, at, depth_at(w, at), _alternative(w, tree, at))
    return at >= 0


def _alternative(w: Workspace, tree: int, at: int) -> int:
    """Another symbol, chosen by weight, that fits the same slot over the same children; or -1."""
    tables, slot = w.tables, slot_at(w, tree, w.root, at)
    choice = look_up(tables, lookups.ALTERNATIVES, slot, symbol_at(w, at))
    if tables.answers[choice] and is_leaf(w, at):
        return pick(tables, choice, w.rng.random())
    chosen, total, before = -1, 0.0, 0.0
    for entry in range(choice + 1, choice + 1 + tables.answers[choice]):
        weight, before = tables.weights[entry] - before, tables.weights[entry]
        if _takes_children(w, slot, at, tables.answers[entry]):
            total += weight
            chosen = tables.answers[entry] if w.rng.random() * total <= weight else chosen
    return chosen


def _takes_children(w: Workspace, slot: int, at: int, symbol: int) -> bool:
    """Whether another symbol could take the children of the node at a position."""
    child, index = at + 1, 0
    while depth_at(w, child) > depth_at(w, at):
        # A constant may fit by its value, which the tables cannot see; its own slot is safe.
        new = child_slot(w.tables, slot, symbol, index)
        is_same = new == child_slot(w.tables, slot, symbol_at(w, at), index)
        if not (is_same or accepts(w.tables, new, symbol_at(w, child))):
            return False
        child, index = end_of(w, child), index + 1
    return True


def _constant(w: Workspace, tree: int) -> bool:
    if not w.has_values:
        return False
    at = uniform_point(w.rng, tree, tree + size_of(w, tree), lambda at: _can_move(w, tree, at))
    if at >= 0:
        perturb(w, at, source_at(w, at))
    return at >= 0


def _can_move(w: Workspace, tree: int, at: int) -> bool:
    source = source_at(w, at) if kind_at(w, at) == lookups.CARRIER else -1
    return source >= 0 and accepts(w.tables, slot_at(w, tree, w.root, at), source)


def _shrink(w: Workspace, tree: int) -> bool:
    at = uniform_point(
        w.rng,
        tree,
        tree + size_of(w, tree),
        lambda at: can_shrink(w, tree, w.root, w.max_depth, at),
    )
    if at >= 0:
        shrink(w, tree, w.root, w.max_depth, at)
    return at >= 0


def _hoist(w: Workspace, tree: int) -> bool:
    at = uniform_point(
        w.rng, tree, tree + size_of(w, tree), lambda at: _descendant(w, tree, at) >= 0
    )
    if at >= 0:
        first = _descendant(w, tree, at)
        graft(w, tree, at, end_of(w, at), copy_to_spare(w, first, end_of(w, first)))
    return at >= 0


def _descendant(w: Workspace, tree: int, start: int) -> int:
    """A subtree within another that could take its place, or -1."""
    if is_leaf(w, start):
        return -1
    slot = slot_at(w, tree, w.root, start)
    return uniform_point(
        w.rng, start + 1, end_of(w, start), lambda at: takes(w, slot, at, end_of(w, at))
    )


def _insert(w: Workspace, tree: int) -> bool:
    for _ in range(_INSERT_ATTEMPTS):
        if _insert_above(w, tree, tree + below(w.rng, size_of(w, tree))):
            return True
    return False


def _insert_above(w: Workspace, tree: int, start: int) -> bool:
    """Put a new primitive above a subtree, with the smallest trees as its other arguments."""
    tables, end, slot = w.tables, end_of(w, start), slot_at(w, tree, w.root, start)
    depth, spare = w.max_depth - depth_at(w, start), w.max_size - size_of(w, tree) - 1
    choice = functions(tables, slot, depth, spare + 1 + end - start)
    if spare < 0 or not tables.answers[choice] or not is_within_depth(w, start, end, depth - 1):
        return False
    symbol = pick(tables, choice, w.rng.random())
    children = look_up(tables, lookups.CHILD_SLOTS, slot, symbol)
    first, last = children + 1, children + 1 + tables.answers[children]
    kept = reservoir_point(w.rng, first, last, lambda at: takes(w, tables.answers[at], start, end))
    for child in range(first, last):
        spare -= 0 if child == kept else least_size(tables, tables.answers[child], depth - 1)
    if kept < 0 or spare < 0:
        return False
    new = register(w, NEW)
    emit(w, new, 0, symbol)
    at = new + 1
    for child in range(first, last):
        if child == kept:
            place(w, at, 1, start, end)
            at += end - start
        else:
            at = fill_smallest(w, at, tables.answers[child], 1, depth)
    set_size(w, new, at - new)
    graft(w, tree, start, end, new)
    return True
