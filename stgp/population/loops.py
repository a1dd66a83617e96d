"""Routines that copy trees, and that find equal trees or equal rows by their fingerprints.

A fingerprint is two words of 63 bits. Two different items are taken never to share one.
"""

from stgp.compiler.buffers import Floats, Int32s, Int64s, copy_items
from stgp.compiler.routines import Routine

_MASK = (1 << 63) - 1


@Routine
def copy_trees(
    nodes: Int32s,
    values: Floats,
    starts: Int64s,
    indexes: Int64s,
    count: int,
    new_nodes: Int32s,
    new_values: Floats,
    has_values: bool,
) -> None:
    at = 0
    for row in range(count):
        first = starts[indexes[row]]
        size = starts[indexes[row] + 1] - first
        copy_items(new_nodes, at, nodes, first, size)
        if has_values:
            copy_items(new_values, at, values, first, size)
        at += size


def _mixed(word: int, position: int) -> int:
    mixed = (word * 0x2545F4914F6CDD1D + position * 0x1E3779B97F4A7C15) & _MASK
    mixed = ((mixed ^ (mixed >> 31)) * 0x3F58476D1CE4E5B9 + (word >> 63)) & _MASK
    return mixed ^ (mixed >> 29)


def _remixed(mixed: int) -> int:
    mixed = (mixed * 0x14D049BB133111EB) & _MASK
    return mixed ^ (mixed >> 32)


@Routine
def add_tree_fingerprints(
    nodes: Int32s,
    values: Int64s,
    starts: Int64s,
    count: int,
    has_values: bool,
    salt: int,
    fingerprints: Int64s,
) -> None:
    """`values` are the bits of the floats. Each tree of an individual has its own `salt`."""
    for row in range(count):
        first, low, high = starts[row], fingerprints[2 * row], fingerprints[2 * row + 1]
        for at in range(first, starts[row + 1]):
            # A node and its position make one word, so that any change to either shows.
            mixed = _mixed(values[at] if has_values else 0, nodes[at] + ((at - first + salt) << 32))
            low, high = low + mixed, high + _remixed(mixed)
        fingerprints[2 * row], fingerprints[2 * row + 1] = low & _MASK, high & _MASK


@Routine
def row_fingerprints(words: Int64s, width: int, count: int, fingerprints: Int64s) -> None:
    for row in range(count):
        low = high = 0
        for column in range(width):
            mixed = _mixed(words[row * width + column], column + 1)
            low, high = low + mixed, high + _remixed(mixed)
        fingerprints[2 * row], fingerprints[2 * row + 1] = low & _MASK, high & _MASK


@Routine
def number_fingerprints(
    fingerprints: Int64s,
    count: int,
    table: Int64s,
    capacity: int,
    known: int,
    numbers: Int64s,
    firsts: Int64s,
) -> int:
    """Number each fingerprint, and list in `firsts` the rows that were new. Gives their count.

    `table` is a hash table of `known` fingerprints. Each entry is the two words and then the number
    plus one. Its `capacity` is a power of two.
    """
    new = 0
    for row in range(count):
        low, high = fingerprints[2 * row], fingerprints[2 * row + 1]
        at = (low >> 8) & (capacity - 1)
        while table[3 * at + 2] and (table[3 * at] != low or table[3 * at + 1] != high):
            at = (at + 1) & (capacity - 1)
        if not table[3 * at + 2]:
            firsts[new] = row
            new += 1
            table[3 * at], table[3 * at + 1], table[3 * at + 2] = low, high, known + new
        numbers[row] = table[3 * at + 2] - 1
    return new
