"""Taking trees through their rows, one block at a time. This is only ever compiled, never run.

It is in the subset that primitives compile from. Addresses are integers, and `m` holds what
reads and writes at them. A *node* is four words from Python, and its *record* is this thread's
working copy, followed by a block of its own.
"""

from typing import Any

from stgp.compiler.forms import inline, unchecked
from stgp.interpreters.columns.evaluator import LEAST_SCALE, STEP
from stgp.interpreters.columns.loops import BLOCK
from stgp.interpreters.loops import LANES, NODE_WORDS

NODE = 8 * NODE_WORDS
KIND, ARITY, PAYLOAD = 0, 8, 24
VARIABLE, CONSTANT, FLOAT_CONSTANT, CALL = 0, 1, 2, 3

RECORD = 128 + BLOCK
_PLACE, _PARENT, _CHILDREN, _OWN = 32, 40, 48, 128

# The words of a job, which is the same for every thread.
NODES, STARTS, ROWS, BYTES, RESULTS, TROUBLED = range(0, 48, 8)
ONE, TARGET, WIDTH, SLOPES = range(48, 80, 8)
ERROR_LOOP, EXPECTED, TOTALS, TOLERANCE = range(80, 112, 8)

SPARE_BLOCKS = 3
"""Scratch memory holds these, then a block for each column of the products, then the records."""


@inline
@unchecked
def prepare(m: Any, nodes: int, count: int, records: int) -> None:
    """Link each record with its children's. Until it has a parent, a record is on a stack."""
    top = 0
    for index in range(count - 1, -1, -1):
        node, record = nodes + NODE * index, records + RECORD * index
        for word in range(0, _PLACE, 8):
            m.put(record + word, m.get(node + word))
        m.put(record + _PLACE, record + _OWN)
        for child in range(4):
            if child < m.get(node + ARITY):
                below = m.get(top + _PARENT)
                m.put(record + _CHILDREN + 8 * child, top)
                m.put(top + _PARENT, record)
                top = below
            else:
                m.put(record + _CHILDREN + 8 * child, record)
        if VARIABLE < m.get(node + KIND) < CALL:
            m.fill(record + _OWN, m.get(node + PAYLOAD))
        m.put(record + _PARENT, top)
        top = record
    while top:
        below = m.get(top + _PARENT)
        m.put(top + _PARENT, 0)
        top = below


@inline
@unchecked
def apply(m: Any, record: int, out: int) -> bool:
    children = record + _CHILDREN
    troubled: bool = m.call(
        m.get(record + PAYLOAD),
        out,
        m.get(m.get(children) + _PLACE),
        m.get(m.get(children + 8) + _PLACE),
        m.get(m.get(children + 16) + _PLACE),
        m.get(m.get(children + 24) + _PLACE),
    )
    return troubled


@inline
@unchecked
def sweep(m: Any, records: int, count: int, offset: int) -> bool:
    troubled = False
    for record in range(records + RECORD * (count - 1), records - 1, -RECORD):
        kind = m.get(record + KIND)
        if kind == VARIABLE:
            m.put(record + _PLACE, m.get(record + PAYLOAD) + offset)
        elif kind == CALL:
            troubled |= apply(m, record, m.get(record + _PLACE))
    return troubled


@inline
@unchecked
def outputs(m: Any, job: int, scratch: int, tree: int) -> None:
    start, size = m.get(m.get(job + STARTS) + 8 * tree), m.get(job + BYTES)
    count = m.get(m.get(job + STARTS) + 8 * tree + 8) - start
    prepare(m, m.get(job + NODES) + NODE * start, count, scratch)
    troubled, is_call = False, m.get(scratch + KIND) == CALL
    for offset in range(0, size, BLOCK):
        out = m.get(job + RESULTS) + size * tree + offset
        if is_call:
            m.put(scratch + _PLACE, out)
        troubled |= sweep(m, scratch, count, offset)
        if not is_call:
            m.copy(out, m.get(scratch + _PLACE), BLOCK)
    m.put(m.get(job + TROUBLED) + 8 * tree, int(troubled))


@inline
@unchecked
def errors(m: Any, job: int, scratch: int, tree: int) -> None:
    """Total a tree's errors while each block of them is in the cache. Copy them to any results."""
    start, size = m.get(m.get(job + STARTS) + 8 * tree), 8 * m.get(job + ROWS)
    count = m.get(m.get(job + STARTS) + 8 * tree + 8) - start
    block, tallies, records = scratch, scratch + BLOCK, scratch + SPARE_BLOCKS * BLOCK
    prepare(m, m.get(job + NODES) + NODE * start, count, records)
    for word in range(3 * LANES):
        m.put(tallies + 8 * word, 0)
    for offset in range(0, size, BLOCK):
        if sweep(m, records, count, offset):
            return
        output, expected = m.get(records + _PLACE), m.get(job + EXPECTED) + offset
        if m.call(m.get(job + ERROR_LOOP), block, output, expected, output, output):
            return
        used = min(BLOCK, size - offset)
        for padding in range(block + used, block + BLOCK, 8):
            m.put(padding, 0)
        m.tally(block, tallies)
        if results := m.get(job + RESULTS):
            m.copy(results + size * tree + offset, block, used)
    total, invalid, is_large = 0.0, 0, False
    for lane in range(tallies, tallies + 8 * LANES, 8):
        total += m.get_float(lane)
        invalid += m.get(lane + 8 * LANES)
        is_large |= m.get_float(lane + 16 * LANES) > m.get_float(job + TOLERANCE)
    m.put(m.get(job + TOTALS) + 24 * tree, total)
    m.put(m.get(job + TOTALS) + 24 * tree + 8, float(invalid))
    m.put(m.get(job + TROUBLED) + 8 * tree, int(not is_large))


@inline
@unchecked
def slope(m: Any, record: int, spares: int, out: int, weights: int) -> bool:
    """Nudge a constant, and work out again only what lies between it and its root."""
    value = m.get_float(record + _OWN)
    step = STEP * max(abs(value), LEAST_SCALE)
    m.fill(spares, value + step)
    troubled, changed, other = False, spares, spares + BLOCK
    while parent := m.get(record + _PARENT):
        m.put(record + _PLACE, changed)
        troubled |= apply(m, parent, other)
        m.put(record + _PLACE, record + _OWN)
        record, changed, other = parent, other, changed
    m.weigh(out, changed, record + _OWN, weights, 0.0, 1 / step)
    return troubled


@inline
@unchecked
def products(m: Any, job: int, scratch: int, forest: int) -> None:
    start, width = m.get(m.get(job + STARTS) + 8 * forest), m.get(job + WIDTH)
    count = m.get(m.get(job + STARTS) + 8 * forest + 8) - start
    zeros, columns = scratch + 2 * BLOCK, scratch + SPARE_BLOCKS * BLOCK
    records = columns + width * BLOCK
    matrix = m.get(job + RESULTS) + 8 * width * (width + 1) * forest
    prepare(m, m.get(job + NODES) + NODE * start, count, records)
    troubled = False
    for offset in range(0, m.get(job + BYTES), BLOCK):
        if troubled := troubled or sweep(m, records, count, offset):
            break
        one, target, used = m.get(job + ONE) + offset, m.get(job + TARGET) + offset, 2
        for record in range(records, records + RECORD * count, RECORD):
            if not m.get(record + _PARENT):
                first, place = matrix + 8 * (width * width + used), m.get(record + _PLACE)
                if offset == 0:
                    m.put(first, m.get(place))
                m.weigh(columns + BLOCK * used, place, zeros, one, m.get_float(first), 1.0)
                used += 1
        for record in range(records, records + RECORD * count * m.get(job + SLOPES), RECORD):
            if m.get(record + KIND) == FLOAT_CONSTANT:
                troubled |= slope(m, record, scratch, columns + BLOCK * used, one)
                used += 1
        for row in range(2, used):
            for column in range(row + 1):
                other = one if column == 0 else target if column == 1 else columns + BLOCK * column
                cell = matrix + 8 * (width * row + column)
                m.put(cell, m.get_float(cell) + m.dot(columns + BLOCK * row, other))
    m.put(m.get(job + TROUBLED) + 8 * forest, int(troubled))
