"""Routines that copy trees, rank programs, and find equal trees or rows by their fingerprints.

A fingerprint is a pair of multilinear hashes: sums of each word times a random key for its
position, modulo 2**63. Different items are assumed never to have the same fingerprint.
"""

from stgp.compiler.buffers import Floats, Int32s, Int64s, copy_items
from stgp.compiler.routines import Routine

_MASK = (1 << 63) - 1
_INFINITY = 0x7FF << 52
"""The bits of a float's infinity. A NaN has higher bits, if its sign is ignored."""

KEY_COLUMNS = 4
"""The parts of a sort key: invalid cases, value, halted cases and size."""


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


def _folded(word: int) -> int:
    """Mix the high bits into the low. Floats often differ only there, and a product loses them."""
    return word ^ ((word >> 32) & 0xFFFF_FFFF)


@Routine
def add_tree_fingerprints(
    nodes: Int32s,
    values: Int64s,
    starts: Int64s,
    count: int,
    has_values: bool,
    keys: Int64s,
    fingerprints: Int64s,
) -> None:
    """Combine each tree's hash with the fingerprint in its row, which is that of earlier trees.

    `values` are the bits of the floats. `keys` has two for the combining, and then four for each
    position in a tree.
    """
    for row in range(count):
        first = starts[row]
        low, high = fingerprints[2 * row] * keys[0], fingerprints[2 * row + 1] * keys[1]
        for at in range(starts[row + 1] - first):
            node = nodes[first + at] + 1
            low, high = low + node * keys[4 * at + 2], high + node * keys[4 * at + 3]
            if has_values:
                value = _folded(values[first + at])
                low, high = low + value * keys[4 * at + 4], high + value * keys[4 * at + 5]
        fingerprints[2 * row], fingerprints[2 * row + 1] = low & _MASK, high & _MASK


@Routine
def row_fingerprints(
    words: Int64s, width: int, rows: Int64s, count: int, keys: Int64s, fingerprints: Int64s
) -> None:
    for index in range(count):
        low, high, first = 0, 0, rows[index] * width
        for column in range(width):
            word = _folded(words[first + column])
            low, high = low + word * keys[2 * column], high + word * keys[2 * column + 1]
        fingerprints[2 * index], fingerprints[2 * index + 1] = low & _MASK, high & _MASK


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
        at = (low >> 32) & (capacity - 1)
        while table[3 * at + 2] and (table[3 * at] != low or table[3 * at + 1] != high):
            at = (at + 1) & (capacity - 1)
        if not table[3 * at + 2]:
            firsts[new] = row
            new += 1
            table[3 * at], table[3 * at + 1], table[3 * at + 2] = low, high, known + new
        numbers[row] = table[3 * at + 2] - 1
    return new


@Routine
def rank_programs(
    totals: Int64s, sizes: Int64s, count: int, sign: int, work: Int64s, ranked: Int64s
) -> int:
    """Sort by invalid cases, value times `sign`, halted cases and size, and keep equals in order.

    `totals` are the bits of three floats for each: the value, and those two counts. `ranked` gains
    the order and then the ranks. `work` has room for the keys and 256 more words. Gives the number
    of programs that have the fewest invalid cases.
    """
    for row in range(count):
        bits = totals[3 * row]
        has_value = bits & _MASK <= _INFINITY
        work[row] = totals[3 * row + 1] if has_value else _INFINITY
        work[count + row] = sign * (bits if bits >= 0 else -(bits & _MASK)) * has_value
        work[2 * count + row] = totals[3 * row + 2] * has_value
        work[3 * count + row] = sizes[row]
        ranked[row] = row
    order = 0
    for column in range(KEY_COLUMNS - 1, -1, -1):
        order = _sort_by(work, column * count, count, ranked, order)
    copy_items(ranked, 0, ranked, order, count)
    rank, eligible_count = 0, 0
    for place in range(count):
        row, before, difference = ranked[place], ranked[max(place - 1, 0)], 0
        for column in range(KEY_COLUMNS):
            difference |= work[column * count + row] ^ work[column * count + before]
        rank += difference != 0
        ranked[count + row] = rank
        eligible_count += work[row] == work[ranked[0]]
    return eligible_count


def _sort_by(work: Int64s, keys: int, count: int, ranked: Int64s, order: int) -> int:
    """A stable radix sort of the rows that start at `order`, 0 or `count`. Gives the new start."""
    differing, buckets = 0, KEY_COLUMNS * count
    for row in range(count):
        differing |= work[keys + row] ^ work[keys]
    shift = 0
    while shift < 64 and differing >> shift:
        while not (differing >> shift) & 1 and shift < 56:
            shift += 1
        shift = min(shift, 56)
        flip, target = 128 if shift == 56 else 0, count - order  # Negative keys come first.
        for digit in range(256):
            work[buckets + digit] = 0
        for row in range(count):
            work[buckets + ((work[keys + row] >> shift) & 255 ^ flip)] += 1
        for digit in range(256):
            work[buckets + digit], target = target, target + work[buckets + digit]
        for place in range(order, order + count):
            bucket = buckets + ((work[keys + ranked[place]] >> shift) & 255 ^ flip)
            ranked[work[bucket]] = ranked[place]
            work[bucket] += 1
        order, shift = count - order, shift + 8
    return order
