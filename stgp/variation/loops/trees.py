"""Reading and editing the few trees that variation works on at one time.

They lie in the *registers* of a workspace, which are equal parts of one array. A tree is known by
the position of its root. The word before the root holds its size. The word after its end is a node
of depth 0, which stops any scan. A *span* is the positions from `first` up to `last`.
"""

from stgp.compiler.buffers import Floats, Host, Int32s, Random, Struct, copy_items
from stgp.population import lookups
from stgp.population.lookups import DenseTables, accepts, child_slot, look_up
from stgp.population.symbols import DEPTH_BITS, DEPTH_MASK

# The registers: two parents, a new subtree, a smallest subtree, and temporary storage.
FIRST, SECOND, NEW, SMALLEST, SPARE, REGISTERS = range(6)

USER_OPERATOR = 0
"""The opcode of a user's own operator, which the routine calls back in Python."""


class Workspace(Struct):
    """Everything that the routines of variation read and write."""

    tables: DenseTables
    rng: Random
    root: int
    """The slot of a whole program."""
    max_depth: int
    max_size: int
    operators: Floats
    """An `OperatorTable`. An operator is the offset of its opcode, which its parameters follow."""
    nodes: Int32s
    values: Floats
    has_values: bool
    stride: int
    """The length of a register."""
    scratch: Int32s
    draw_constant: Host
    user_generator: Host
    user_mutation: Host
    user_crossover: Host
    user_points: Host


def register(w: Workspace, number: int) -> int:
    """The position of the tree in a register."""
    return number * w.stride + 1


def parameter(w: Workspace, operator: int, index: int) -> int:
    """An operator's opcode, at index 0, or one of its parameters."""
    return int(w.operators[operator + index])


def below(rng: Random, count: int) -> int:
    """A random integer from 0 up to `count`."""
    return int(rng.random() * count)


def size_of(w: Workspace, tree: int) -> int:
    return w.nodes[tree - 1]


def set_size(w: Workspace, tree: int, size: int) -> None:
    w.nodes[tree - 1], w.nodes[tree + size] = size, 0


def symbol_at(w: Workspace, at: int) -> int:
    return w.nodes[at] >> DEPTH_BITS


def depth_at(w: Workspace, at: int) -> int:
    return w.nodes[at] & DEPTH_MASK


def kind_at(w: Workspace, at: int) -> int:
    return w.tables.kinds[symbol_at(w, at)]


def is_leaf(w: Workspace, at: int) -> bool:
    return depth_at(w, at + 1) <= depth_at(w, at)


def end_of(w: Workspace, start: int) -> int:
    """The position just past a subtree."""
    depth, end = depth_at(w, start), start + 1
    while depth_at(w, end) > depth:
        end += 1
    return end


def is_within_depth(w: Workspace, first: int, last: int, depth: int) -> bool:
    """Whether the subtree in a span is at most so deep, counting from its own root."""
    if last - first - 1 <= depth:
        return True
    deepest = 0
    for at in range(first, last):
        deepest = max(deepest, depth_at(w, at))
    return deepest - depth_at(w, first) <= depth


def slot_at(w: Workspace, tree: int, root: int, position: int) -> int:
    """The slot that a position fills, in a tree whose own slot is `root`."""
    if position == tree:
        return root
    depth, parent, index = depth_at(w, position), position - 1, 0
    while depth_at(w, parent) >= depth:
        index += depth_at(w, parent) == depth
        parent -= 1
    # Without scopes, a node's children have the same slots wherever it stands.
    above = slot_at(w, tree, root, parent) if w.tables.is_scoped else root
    return child_slot(w.tables, above, symbol_at(w, parent), index)


def takes(w: Workspace, slot: int, first: int, last: int) -> bool:
    """Whether the subtree in a span may move to a slot: by its type, and by its variables."""
    if not accepts(w.tables, slot, symbol_at(w, first)):
        return False
    return not w.tables.is_scoped or _is_in_scope(w, slot, first, last)


def _is_in_scope(w: Workspace, slot: int, first: int, last: int) -> bool:
    """Whether a slot's scope has all that a subtree refers to. Scopes go in `scratch`."""
    w.scratch[depth_at(w, first)] = slot
    for at in range(first, last):
        scope, kind, symbol = w.scratch[depth_at(w, at)], kind_at(w, at), symbol_at(w, at)
        if kind == lookups.DEFINITIONS:  # It is a whole program, and refers to nothing outside.
            return True
        if kind == lookups.REFERENCE and not look_up(w.tables, lookups.IS_IN_SCOPE, scope, symbol):
            return False
        if kind == lookups.LAMBDA:
            scope = child_slot(w.tables, scope, symbol, 0)
        w.scratch[depth_at(w, at) + 1] = scope
    return True


def move(w: Workspace, at: int, first: int, last: int) -> None:
    """Copy a span to a position, which it may overlap."""
    copy_items(w.nodes, at, w.nodes, first, last - first)
    if w.has_values:
        copy_items(w.values, at, w.values, first, last - first)


def place(w: Workspace, at: int, depth: int, first: int, last: int) -> None:
    """Copy the subtree in a span of another register to a position, with its root at a depth."""
    shift = depth - depth_at(w, first)
    for offset in range(last - first):
        w.nodes[at + offset] = w.nodes[first + offset] + shift
    if w.has_values:
        copy_items(w.values, at, w.values, first, last - first)


def splice(
    w: Workspace, tree: int, start: int, end: int, depth: int, first: int, last: int
) -> None:
    """Put a subtree of another register in place of a span. Either may be empty."""
    size = size_of(w, tree)
    move(w, start + last - first, end, tree + size)
    place(w, start, depth, first, last)
    set_size(w, tree, size + (last - first) - (end - start))


def replace(w: Workspace, tree: int, start: int, end: int, first: int, last: int) -> None:
    """Put a subtree of another register in place of a tree's own. Nothing is checked."""
    splice(w, tree, start, end, depth_at(w, start), first, last)


def graft(w: Workspace, tree: int, start: int, end: int, subtree: int) -> None:
    """`replace`, with the whole tree of another register."""
    replace(w, tree, start, end, subtree, subtree + size_of(w, subtree))


def copy_to_spare(w: Workspace, first: int, last: int) -> int:
    """Copy a span to the spare register, and return it as a tree."""
    spare = register(w, SPARE)
    move(w, spare, first, last)
    set_size(w, spare, last - first)
    return spare
