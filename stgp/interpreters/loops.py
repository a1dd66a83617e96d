"""Routines that turn a forest into a kernel's input, and a kernel's errors into totals."""

from stgp.compiler.buffers import Bytes, Floats, Int32s, Int64s
from stgp.compiler.routines import Routine
from stgp.population.symbols import DEPTH_BITS

NODE_WORDS = 4
TEMPLATE_WORDS = NODE_WORDS + 1
"""A template is the words of a node and then one of the roles below."""
FIXED, CARRIES_FLOAT, CARRIES_INTEGER, MISSING = 0, 1, 2, 4
"""The last word of a carrier's node is its value. A `MISSING` symbol cannot be run."""

LANES = 8
"""Errors are summed in this many interleaved parts, which are then added in order.

Every interpreter keeps to that, so all of them round a total alike.
"""


@Routine
def expand_nodes(
    nodes: Int32s, values: Floats, bits: Int64s, count: int, templates: Int64s, words: Int64s
) -> int:
    """Write each node's words. `bits` are those of `values`. Gives all the roles met, or-ed."""
    roles = 0
    for at in range(count):
        source, target = TEMPLATE_WORDS * (nodes[at] >> DEPTH_BITS), NODE_WORDS * at
        first, second = templates[source], templates[source + 1]
        third, fourth = templates[source + 2], templates[source + 3]
        roles |= templates[source + NODE_WORDS]
        words[target], words[target + 1] = first, second
        words[target + 2], words[target + 3] = third, fourth
    if roles & (CARRIES_FLOAT | CARRIES_INTEGER):
        for at in range(count):
            role = templates[TEMPLATE_WORDS * (nodes[at] >> DEPTH_BITS) + NODE_WORDS]
            value = int(values[at]) if role == CARRIES_INTEGER else bits[at]
            carrier_mask = -((role | role >> 1) & 1)  # A branch here could not be predicted.
            words[NODE_WORDS * at + 3] |= value & carrier_mask
    return roles


@Routine
def locate_trees(
    starts: Int64s, count: int, address: int, limit: int, stretches: bool, table: Int64s
) -> None:
    """Write each tree's address and step limit. With `stretches`, a limit is at least its size."""
    for row in range(count):
        size = starts[row + 1] - starts[row]
        table[2 * row] = address + 8 * NODE_WORDS * starts[row]
        table[2 * row + 1] = max(limit, size) if stretches else limit


@Routine
def total_errors(
    errors: Floats, statuses: Bytes, halted: int, width: int, count: int, totals: Floats
) -> None:
    """For each row: the sum of its finite errors, and counts of the others and of `halted`."""
    for row in range(count):
        total, invalid, halts = 0.0, 0, 0
        for lane in range(min(width, LANES)):
            part = 0.0
            for at in range(row * width + lane, (row + 1) * width, LANES):
                is_valid = errors[at] - errors[at] == 0
                part += errors[at] if is_valid else 0.0
                invalid += not is_valid
                halts += statuses[at] == halted
            total += part
        totals[3 * row], totals[3 * row + 1], totals[3 * row + 2] = total, invalid, halts
