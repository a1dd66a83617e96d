"""The routines that Python calls: one operator on one program, or a plan for a generation."""

from stgp.compiler.buffers import Bytes, Floats, Int32s, Int64s, Struct, copy_items
from stgp.compiler.routines import Routine
from stgp.variation.loops.crossover import cross
from stgp.variation.loops.generation import generate
from stgp.variation.loops.mutation import mutate
from stgp.variation.loops.trees import FIRST, SECOND, Workspace, register, set_size, size_of

CROSS, MUTATE, ALTER, GENERATE = 1, 2, 4, 8
"""The flags of a plan. A child that has none is a copy of its parent."""


class PlanOperators(Struct):
    """The offset of the operator for each flag of a plan."""

    crossover: int
    mutation: int
    architecture: int
    generation: int


@Routine
def generate_one(w: Workspace, operator: int, slot: int) -> None:
    generate(w, operator, register(w, FIRST), slot, w.max_depth, w.max_size)


@Routine
def mutate_one(w: Workspace, operator: int) -> int:
    return int(mutate(w, operator, register(w, FIRST)))


@Routine
def cross_one(w: Workspace, operator: int) -> int:
    return cross(w, operator, register(w, FIRST), register(w, SECOND))


@Routine
def breed(
    w: Workspace,
    operators: PlanOperators,
    plan: Bytes,
    parents: Int64s,
    done: int,
    count: int,
    nodes: Int32s,
    values: Floats,
    starts: Int64s,
    new_nodes: Int32s,
    new_values: Floats,
    new_starts: Int64s,
    capacity: int,
) -> int:
    """Make children from number `done` on, and return how many there are then.

    It stops at `count`, or earlier if the next might not fit in `capacity` nodes. Child `n` comes
    from `parents[n]`, which crosses with `parents[n + 1]`. Their second child takes the next place,
    if that is planned for crossover too.
    """
    first, second = register(w, FIRST), register(w, SECOND)
    while done < count and new_starts[done] + 2 * w.stride <= capacity:
        made = 1
        if plan[done] & GENERATE:
            generate(w, operators.generation, first, w.root, w.max_depth, w.max_size)
        else:
            _load(w, first, nodes, values, starts, parents[done])
        if plan[done] & CROSS:
            _load(w, second, nodes, values, starts, parents[done + 1])
            made = cross(w, operators.crossover, first, second)
            made = made if done + 1 < count and plan[done + 1] & CROSS else 1
        for child in range(made):
            tree = second if child else first
            if plan[done] & MUTATE:
                mutate(w, operators.mutation, tree)
            if plan[done] & ALTER:
                mutate(w, operators.architecture, tree)
            at, size = new_starts[done], size_of(w, tree)
            copy_items(new_nodes, at, w.nodes, tree, size)
            if w.has_values:
                copy_items(new_values, at, w.values, tree, size)
            done += 1
            new_starts[done] = at + size
    return done


def _load(w: Workspace, tree: int, nodes: Int32s, values: Floats, starts: Int64s, row: int) -> None:
    first, size = starts[row], starts[row + 1] - starts[row]
    copy_items(w.nodes, tree, nodes, first, size)
    if w.has_values:
        copy_items(w.values, tree, values, first, size)
    set_size(w, tree, size)
