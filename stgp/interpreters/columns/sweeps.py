"""The *sweeps*, which take trees through their rows one block at a time.

This code is only ever compiled, by `kernel`, and never run by Python. Addresses are integers, and
`memory` has the operations that read and write at them. `request` is the address of the arguments
that all threads share, and `scratch` that of one thread's own memory.

A *node* is four words from Python. Its *record* is a thread's working copy of it, with links to its
parent and children, and a block for its values.
"""

from typing import Any

from stgp.compiler.forms import inline, unchecked
from stgp.interpreters.columns.evaluator import MAX_ARITY, MIN_SCALE, STEP
from stgp.interpreters.columns.row_loops import BLOCK
from stgp.interpreters.loops import LANES, NODE_WORDS

NODE = 8 * NODE_WORDS
KIND, ARITY, PAYLOAD = 0, 8, 24
"""The offsets in a node. The payload is a column's address, a constant or a loop's address."""
VARIABLE, CONSTANT, FLOAT_CONSTANT, CALL = 0, 1, 2, 3

RECORD = 128 + BLOCK
_VALUES, _PARENT, _CHILDREN, _OWN_BLOCK = 32, 40, 48, 128
"""The offsets in a record. `_VALUES` holds the address of the node's current block of values."""

# The offsets in a request. `BlockEvaluator._run` fills them in.
NODES, STARTS, ROWS, BYTES, RESULTS, TROUBLED = range(0, 48, 8)
ONE, TARGET, WIDTH, DERIVATIVES = range(48, 80, 8)
ERROR_LOOP, EXPECTED, TOTALS, TOLERANCE = range(80, 112, 8)

SPARE_BLOCKS = 3
"""Scratch memory holds these, then a block for each column of the products, then the records."""


@inline
@unchecked
def prepare(memory: Any, request: int, item: int, records: int) -> int:
    """Make the records of one tree or group of trees, and return how many there are.

    Records that have no parent yet form a stack, which is linked through their `_PARENT` words.
    """
    starts = memory.get(request + STARTS) + 8 * item
    count: int = memory.get(starts + 8) - memory.get(starts)
    nodes = memory.get(request + NODES) + NODE * memory.get(starts)
    top = 0
    for index in range(count - 1, -1, -1):
        node, record = nodes + NODE * index, records + RECORD * index
        for word in range(0, _VALUES, 8):
            memory.put(record + word, memory.get(node + word))
        memory.put(record + _VALUES, record + _OWN_BLOCK)
        for child in range(MAX_ARITY):
            if child < memory.get(node + ARITY):
                below = memory.get(top + _PARENT)
                memory.put(record + _CHILDREN + 8 * child, top)
                memory.put(top + _PARENT, record)
                top = below
            else:  # The loop ignores this argument, but its address must be readable.
                memory.put(record + _CHILDREN + 8 * child, record)
        if CONSTANT <= memory.get(node + KIND) <= FLOAT_CONSTANT:
            memory.fill(record + _OWN_BLOCK, memory.get(node + PAYLOAD))
        memory.put(record + _PARENT, top)
        top = record
    while top:
        below = memory.get(top + _PARENT)
        memory.put(top + _PARENT, 0)
        top = below
    return count


@inline
@unchecked
def apply(memory: Any, record: int, out: int) -> bool:
    """Run a call's loop on its children's blocks, into `out`. Returns whether it failed."""
    children = record + _CHILDREN
    needs_fallback: bool = memory.call(
        memory.get(record + PAYLOAD),
        out,
        memory.get(memory.get(children) + _VALUES),
        memory.get(memory.get(children + 8) + _VALUES),
        memory.get(memory.get(children + 16) + _VALUES),
        memory.get(memory.get(children + 24) + _VALUES),
    )
    return needs_fallback


@inline
@unchecked
def sweep(memory: Any, records: int, count: int, offset: int) -> bool:
    """Evaluate every record on the block at `offset`. Returns whether any failed."""
    needs_fallback = False
    for record in range(records + RECORD * (count - 1), records - 1, -RECORD):
        kind = memory.get(record + KIND)
        if kind == VARIABLE:
            memory.put(record + _VALUES, memory.get(record + PAYLOAD) + offset)
        elif kind == CALL:
            needs_fallback |= apply(memory, record, memory.get(record + _VALUES))
    return needs_fallback


@inline
@unchecked
def outputs(memory: Any, request: int, scratch: int, tree: int) -> None:
    """Store a tree's value on every row, for `BlockEvaluator.outputs`."""
    size, count = memory.get(request + BYTES), prepare(memory, request, tree, scratch)
    needs_fallback, is_call = False, memory.get(scratch + KIND) == CALL
    for offset in range(0, size, BLOCK):
        out = memory.get(request + RESULTS) + size * tree + offset
        if is_call:
            memory.put(scratch + _VALUES, out)
        needs_fallback |= sweep(memory, scratch, count, offset)
        if not is_call:
            memory.copy(out, memory.get(scratch + _VALUES), BLOCK)
    memory.put(memory.get(request + TROUBLED) + 8 * tree, int(needs_fallback))


@inline
@unchecked
def errors(memory: Any, request: int, scratch: int, tree: int) -> None:
    """Sum a tree's errors, for `BlockEvaluator.errors`. An early return means a fallback."""
    block, tallies, records = scratch, scratch + BLOCK, scratch + SPARE_BLOCKS * BLOCK
    size, count = 8 * memory.get(request + ROWS), prepare(memory, request, tree, records)
    for word in range(3 * LANES):
        memory.put(tallies + 8 * word, 0)
    for offset in range(0, size, BLOCK):
        if sweep(memory, records, count, offset):
            return
        output, expected = memory.get(records + _VALUES), memory.get(request + EXPECTED) + offset
        if memory.call(memory.get(request + ERROR_LOOP), block, output, expected, output, output):
            return
        used = min(BLOCK, size - offset)
        for padding in range(block + used, block + BLOCK, 8):
            memory.put(padding, 0)
        memory.tally(block, tallies)
        if results := memory.get(request + RESULTS):
            memory.copy(results + size * tree + offset, block, used)
    total, invalid, is_large = 0.0, 0, False
    for lane in range(tallies, tallies + 8 * LANES, 8):
        total += memory.get_float(lane)
        invalid += memory.get(lane + 8 * LANES)
        is_large |= memory.get_float(lane + 16 * LANES) > memory.get_float(request + TOLERANCE)
    memory.put(memory.get(request + TOTALS) + 24 * tree, total)
    memory.put(memory.get(request + TOTALS) + 24 * tree + 8, float(invalid))
    memory.put(memory.get(request + TROUBLED) + 8 * tree, int(not is_large))


@inline
@unchecked
def derivative(memory: Any, record: int, spare_blocks: int, out: int, weights: int) -> bool:
    """Store in `out` the finite difference of a tree by one constant, times `weights`.

    Only the nodes between the constant and the root are computed again.
    """
    value = memory.get_float(record + _OWN_BLOCK)
    step = STEP * max(abs(value), MIN_SCALE)
    memory.fill(spare_blocks, value + step)
    needs_fallback, changed, other = False, spare_blocks, spare_blocks + BLOCK
    while parent := memory.get(record + _PARENT):
        memory.put(record + _VALUES, changed)
        needs_fallback |= apply(memory, parent, other)
        memory.put(record + _VALUES, record + _OWN_BLOCK)
        record, changed, other = parent, other, changed
    memory.weigh(out, changed, record + _OWN_BLOCK, weights, 0.0, 1 / step)
    return needs_fallback


@inline
@unchecked
def products(memory: Any, request: int, scratch: int, group: int) -> None:
    """Accumulate the lower triangle of one group's matrix, for `BlockEvaluator.products`."""
    width = memory.get(request + WIDTH)
    zeros, columns = scratch + 2 * BLOCK, scratch + SPARE_BLOCKS * BLOCK
    records = columns + width * BLOCK
    matrix = memory.get(request + RESULTS) + 8 * width * (width + 1) * group
    count = prepare(memory, request, group, records)
    needs_fallback = False
    for offset in range(0, memory.get(request + BYTES), BLOCK):
        if needs_fallback := needs_fallback or sweep(memory, records, count, offset):
            break
        one, target, used = (
            memory.get(request + ONE) + offset,
            memory.get(request + TARGET) + offset,
            2,
        )
        for record in range(records, records + RECORD * count, RECORD):
            if not memory.get(record + _PARENT):
                first, values = matrix + 8 * (width * width + used), memory.get(record + _VALUES)
                if offset == 0:
                    memory.put(first, memory.get(values))
                memory.weigh(
                    columns + BLOCK * used, values, zeros, one, memory.get_float(first), 1.0
                )
                used += 1
        for record in range(records, records + RECORD * count, RECORD):
            if memory.get(request + DERIVATIVES) and memory.get(record + KIND) == FLOAT_CONSTANT:
                needs_fallback |= derivative(memory, record, scratch, columns + BLOCK * used, one)
                used += 1
        for row in range(2, used):
            for column in range(row + 1):
                other = one if column == 0 else target if column == 1 else columns + BLOCK * column
                cell = matrix + 8 * (width * row + column)
                memory.put(cell, memory.get_float(cell) + memory.dot(columns + BLOCK * row, other))
    memory.put(memory.get(request + TROUBLED) + 8 * group, int(needs_fallback))
