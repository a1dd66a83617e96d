"""The `Routine`s that encode a forest for a kernel, and that sum a kernel's errors.

They share a module because a module's routines are compiled and cached together.
"""

from stgp.compiler.buffers import Bytes, Floats, Int32s, Int64s
from stgp.compiler.routines import Routine
from stgp.population.symbols import DEPTH_BITS

NODE_WORDS = 4
TEMPLATE_WORDS = NODE_WORDS + 1
"""A symbol's *template* is the words of its node, followed by one of the roles below."""
FIXED, CARRIES_FLOAT, CARRIES_INTEGER, MISSING = 0, 1, 2, 4
"""The roles, as bit flags.

A `FIXED` node is its template. A carrier is a drawn constant, whose value goes in the node's last
word. A `MISSING` symbol is one that the kernel cannot run.
"""

LANES = 8
"""Errors are summed in this many interleaved parts, which are then added in order.

That suits vector instructions. Every interpreter sums in this order, so all round a total alike.
"""


@Routine
def expand_nodes(
    nodes: Int32s, values: Floats, bits: Int64s, count: int, templates: Int64s, words: Int64s
) -> int:
    """Write the words of each node, and return the bitwise or of all their roles.

    `bits` is the array `values`, viewed as integers.
    """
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
    starts: Int64s, count: int, address: int, limit: int, is_default_limit: bool, table: Int64s
) -> None:
    """Write the address and step limit of each tree. `step_limit_of` gives the same limits."""
    for row in range(count):
        size = starts[row + 1] - starts[row]
        table[2 * row] = address + 8 * NODE_WORDS * starts[row]
        table[2 * row + 1] = max(limit, size) if is_default_limit else limit


@Routine
def total_errors(
    errors: Floats, statuses: Bytes, halted: int, width: int, count: int, totals: Floats
) -> None:
    """Fill in `Totals.table` from `count` rows of `width` errors and statuses."""
    for row in range(count):
        total, invalid, halts = 0.0, 0, 0
        for lane in range(min(width, LANES)):
            part = 0.0
            for at in range(row * width + lane, (row + 1) * width, LANES):
                is_valid = errors[at] - errors[at] == 0  # False for infinity and NaN.
                part += errors[at] if is_valid else 0.0
                invalid += not is_valid
                halts += statuses[at] == halted
            total += part
        totals[3 * row], totals[3 * row + 1], totals[3 * row + 2] = total, invalid, halts
