"""The routine that runs Boolean programs, with one bit for each case.

A tree is first turned into a list of gates, each of which is any function of three inputs. The
gates are then applied to one block of cases at a time. Neither step branches on the kind of a node,
unless it has more than three arguments.

A *slot* is one block's words for one value, and is named by the index of its first word.
"""

from stgp.compiler.buffers import (
    GATE_WORDS,
    Floats,
    Int32s,
    Int64s,
    Struct,
    apply_gate,
    copy_items,
    count_ones,
)
from stgp.compiler.forms import inline
from stgp.compiler.routines import Routine
from stgp.interpreters.columns.truth import MAX_TABLE_ARITY
from stgp.interpreters.loops import NODE_WORDS, TEMPLATE_WORDS
from stgp.population.symbols import DEPTH_BITS, DEPTH_MASK
from stgp.trees.nodes import MAX_FUNCTIONS

ARITY, IS_GATE, TABLE, SLOT = range(NODE_WORDS)
"""The words of a node's template.

`IS_GATE` is a mask: -1 for a gate, and 0 for a leaf. `SLOT` is a leaf's slot, and 0 for a gate.
"""

TABLE_WORDS = (1 << MAX_TABLE_ARITY) // 64
"""The size of a truth table. A shorter table repeats to fill it.

Bit `n` is the result when the last argument is bit 0 of `n`, the one before it is bit 1, and so on.
"""
LEAF_TABLE, DEFINITIONS_TABLE, PRIMITIVE_TABLES = range(MAX_FUNCTIONS, MAX_FUNCTIONS + 3)
"""The numbers of tables. Those of a program's own functions come first, from 0.

`LEAF_TABLE` and `DEFINITIONS_TABLE` are never read: they only mark those kinds of node.
"""

_MAX_PARTS = 1 << (MAX_TABLE_ARITY - 3)
"""A node with more than three arguments is split into this many three-input gates at most."""
MAX_GATES_PER_NODE = 2 * _MAX_PARTS - 1

FALSE, TRUE, _RESULT, PATTERNS = range(0, 4 * GATE_WORDS, GATE_WORDS)
"""The fixed slots. From `PATTERNS` on, each parameter of a function has its column of a table."""
_PARTS = PATTERNS + MAX_TABLE_ARITY * GATE_WORDS
COLUMNS = _PARTS + _MAX_PARTS * GATE_WORDS
"""The slots of the current block: the results for a false and a true output, then the variables.

The slots of the evaluation stack follow.
"""
VARIABLES = COLUMNS + 2 * GATE_WORDS

GATE_FIELDS = 5
"""A gate is the slots of its target and of its three inputs, and its table."""
GATES_PER_BATCH = 2048
"""Trees are turned into gates until there are this many, which then run on all the blocks."""

_SELECT = 0b11001010
"""The table of `x1 if x2 else x0`."""

TREE_TOO_LARGE, HAS_FOREIGN_NODE = -1, -2


class GateWorkspace(Struct):
    """The cases, and the memory that one thread needs for trees of up to `capacity` nodes."""

    columns: Int64s
    """For each block, the `block_words` words to copy to the slots from `COLUMNS` on."""
    block_words: int
    row_words: int
    """The number of words that hold one bit for each case."""
    tables: Int64s
    costs: Int64s
    """For each table of a function, the most steps that its body takes. For other tables, 0."""
    step_limit: int
    is_default_limit: bool
    """If so, the step limit of a tree is at least its size."""
    capacity: int
    slots: Int64s
    stack: Int32s
    """The slots of the values that are waiting for their parents."""
    gates: Int32s
    ends: Int32s
    """The index in `gates` at which each program of the batch ends."""


@inline
def _add_gate(gates: Int32s, at: int, target: int, x0: int, x1: int, x2: int, table: int) -> int:
    """Write a gate at index `at`, and return the index of the next."""
    gates[at], gates[at + 1], gates[at + 2], gates[at + 3] = target, x0, x1, x2
    gates[at + 4] = table & 255
    return at + GATE_FIELDS


def _add_wide_node(
    work: GateWorkspace, at: int, top: int, arity: int, table: int, target: int
) -> int:
    """Add a node of over three arguments by Shannon expansion. Returns the end of its gates.

    Each byte of its table becomes a gate on the last three arguments, and the others select among
    those.
    """
    gates, stack, parts = work.gates, work.stack, 1 << (arity - 3)
    for part in range(parts):
        byte = work.tables[TABLE_WORDS * table + (part >> 3)] >> (8 * (part & 7))
        slot = _PARTS + GATE_WORDS * part
        at = _add_gate(gates, at, slot, stack[top], stack[top + 1], stack[top + 2], byte)
    for argument in range(3, arity):
        parts >>= 1
        for part in range(parts):
            low = _PARTS + 2 * GATE_WORDS * part
            slot = _PARTS + GATE_WORDS * part if parts > 1 else target
            at = _add_gate(gates, at, slot, low, low + GATE_WORDS, stack[top + argument], _SELECT)
    return at


@inline
def _add_tree(
    work: GateWorkspace, templates: Int64s, nodes: Int32s, first: int, last: int, at: int
) -> int:
    """Add a tree's gates and return their end, or -1 if it has a node from another set.

    The slot of its value is left in `work.stack[0]`.
    """
    gates, stack, tables = work.gates, work.stack, work.tables
    stack_slots, height, roles = COLUMNS + work.block_words, 0, 0
    for position in range(last - 1, first - 1, -1):
        template = TEMPLATE_WORDS * (nodes[position] >> DEPTH_BITS)
        arity, is_gate = templates[template + ARITY], templates[template + IS_GATE]
        table, top = templates[template + TABLE], height - arity
        target = stack_slots + GATE_WORDS * top
        roles |= templates[template + NODE_WORDS]
        if arity > 3:
            at = _add_wide_node(work, at, top, arity, table, target)
        else:  # A leaf's gate is overwritten by the next. Inputs past the arity are ignored.
            byte = tables[TABLE_WORDS * table]
            _add_gate(gates, at, target, stack[top], stack[top + 1], stack[top + 2], byte)
            at += GATE_FIELDS & is_gate
        stack[top] = templates[template + SLOT] + (target & is_gate)
        height = top + 1
    return -1 if roles else at


@inline
def _apply_gates(work: GateWorkspace, first: int, last: int) -> None:
    gates, slots = work.gates, work.slots
    for at in range(first, last, GATE_FIELDS):
        apply_gate(slots, gates[at], gates[at + 1], gates[at + 2], gates[at + 3], gates[at + 4])


def _max_steps(work: GateWorkspace, templates: Int64s, nodes: Int32s, first: int, last: int) -> int:
    """The steps of a branch if every lazy argument runs, capped at a number over the limit."""
    steps, over_limit = last - first, max(work.step_limit, work.capacity) + 1
    for position in range(first, last):
        table = templates[TEMPLATE_WORDS * (nodes[position] >> DEPTH_BITS) + TABLE]
        steps = min(steps + work.costs[table], over_limit)
    return steps


def _tabulate_functions(
    work: GateWorkspace, templates: Int64s, nodes: Int32s, root: int, last: int, at: int
) -> int:
    """Compute each function's table and cost. Returns the result branch's start, or -1."""
    branch, number = root + 1, 0
    for position in range(root + 2, last):
        if nodes[position] & DEPTH_MASK == 1:
            end = _add_tree(work, templates, nodes, branch + 1, position, at)
            if end < 0:
                return -1
            _apply_gates(work, at, end)
            copy_items(work.tables, TABLE_WORDS * number, work.slots, work.stack[0], TABLE_WORDS)
            work.costs[number] = _max_steps(work, templates, nodes, branch + 1, position)
            branch, number = position, number + 1
    return branch


@inline
def _add_program(
    work: GateWorkspace, templates: Int64s, nodes: Int32s, starts: Int64s, row: int, at: int
) -> tuple[int, bool]:
    """Add a program's gates. Returns their end or -1, and whether the program may halt."""
    first, last = starts[row], starts[row + 1]
    steps = last - first
    limit = max(work.step_limit, steps) if work.is_default_limit else work.step_limit
    if templates[TEMPLATE_WORDS * (nodes[first] >> DEPTH_BITS) + TABLE] == DEFINITIONS_TABLE:
        first = _tabulate_functions(work, templates, nodes, first, last, at)
        if first < 0:
            return -1, False
        steps = _max_steps(work, templates, nodes, first, last) + 1
    at = _add_tree(work, templates, nodes, first, last, at)
    if at >= 0:
        output = work.stack[0]
        at = _add_gate(work.gates, at, _RESULT, COLUMNS, COLUMNS + GATE_WORDS, output, _SELECT)
    return at, steps > limit


@Routine
def run_programs(
    work: GateWorkspace,
    templates: Int64s,
    nodes: Int32s,
    starts: Int64s,
    count: int,
    totals: Floats,
    results: Int64s,
    keeps_results: bool,
) -> int:
    """Run programs on all the cases. `totals` has three items for each program.

    The first is increased by the number of results that are 1. The third becomes 1 if the program
    may reach its step limit. Returns the number of such programs, or `TREE_TOO_LARGE` or
    `HAS_FOREIGN_NODE`.
    """
    slots, ends, row_words = work.slots, work.ends, work.row_words
    first = may_halt_count = 0
    while first < count:
        last, at = first, 0
        while last < count and at < GATE_FIELDS * GATES_PER_BATCH:
            if starts[last + 1] - starts[last] > work.capacity:
                return TREE_TOO_LARGE
            at, may_halt = _add_program(work, templates, nodes, starts, last, at)
            if at < 0:
                return HAS_FOREIGN_NODE
            totals[3 * last + 2] = may_halt
            may_halt_count += may_halt
            last += 1
            ends[last - first] = at
        for word in range(0, row_words, GATE_WORDS):
            source = word // GATE_WORDS * work.block_words
            copy_items(slots, COLUMNS, work.columns, source, work.block_words)
            for row in range(first, last):
                _apply_gates(work, ends[row - first], ends[row - first + 1])
                ones = 0
                for offset in range(GATE_WORDS):
                    ones += count_ones(slots[_RESULT + offset])
                totals[3 * row] += ones
                target, size = row * row_words + word, row_words - word
                if keeps_results and size >= GATE_WORDS:  # A copy of a fixed size needs no call.
                    copy_items(results, target, slots, _RESULT, GATE_WORDS)
                elif keeps_results:
                    copy_items(results, target, slots, _RESULT, size)
        first = last
    return may_halt_count
