"""The routines behind selection: tournaments, lexicase and Pareto fronts."""

import math

from stgp.compiler.buffers import Floats, Int64s, Random, count_ones, lowest_one, shifted_left
from stgp.compiler.routines import Routine
from stgp.variation.loops.trees import below

_ROWS_TOGETHER = 8
"""Copying so many rows at once fills a line of the processor's cache for each column."""


@Routine
def tournaments(
    ranks: Int64s, rivals: int, size: int, rng: Random, count: int, winners: Int64s
) -> None:
    """Each winner has the least rank of `size` draws. Of equals, it is the first drawn."""
    for contest in range(count):
        best = below(rng, rivals)
        least = ranks[best]
        for _ in range(size - 1):
            rival = below(rng, rivals)
            best += (rival - best) * (ranks[rival] < least)
            least = min(least, ranks[rival])
        winners[contest] = best


@Routine
def transpose_bits(
    bits: Int64s, width: int, rows: Int64s, count: int, block: Int64s, columns: Int64s
) -> None:
    """Give each of the `64 * width` columns of some rows as words, with a bit for each row."""
    words = (count + 63) >> 6
    for word in range(words):
        for across in range(width):
            for row in range(64):
                index = 64 * word + row
                block[row] = bits[rows[index] * width + across] if index < count else 0
            _swap_quarters(block, 32, 0x0000_0000_FFFF_FFFF)
            _swap_quarters(block, 16, 0x0000_FFFF_0000_FFFF)
            _swap_quarters(block, 8, 0x00FF_00FF_00FF_00FF)
            _swap_quarters(block, 4, 0x0F0F_0F0F_0F0F_0F0F)
            _swap_quarters(block, 2, 0x3333_3333_3333_3333)
            _swap_quarters(block, 1, 0x5555_5555_5555_5555)
            for column in range(64):
                columns[(64 * across + column) * words + word] = block[column]


def _swap_quarters(block: Int64s, half: int, mask: int) -> None:
    """In each square of twice `half` bits, the two quarters off the diagonal change places."""
    for first in range(0, 64, 2 * half):
        for row in range(first, first + half):
            moved = ((block[row] >> half) ^ block[row + half]) & mask
            block[row + half] ^= moved
            block[row] ^= shifted_left(moved, half)


@Routine
def lexicase_on_bits(
    bits: Int64s,
    width: int,
    rows: Int64s,
    rivals: int,
    columns: Int64s,
    cases: int,
    worse: int,
    work: Int64s,
    rng: Random,
    count: int,
    winners: Int64s,
) -> None:
    """Contests among distinct rows of bits. `worse` is -1 if a set bit is the worse, and else 0.

    A case on which the survivors tie changes nothing, and one that has been used is such a case. So
    cases can be drawn with replacement, or from just those on which the survivors differ.
    `work` begins with a bit for each survivor.
    """
    words = (rivals + 63) >> 6
    for contest in range(count):
        for word in range(words):
            work[word] = -1
        work[words - 1] = ~shifted_left(-2, (rivals - 1) & 63)
        left, misses = rivals, 0
        while left > 1:
            if misses < left - 2:
                column = below(rng, cases) * words
            else:
                column = _differing_case(bits, width, rows, work, words, rng) * words
            kept = 0
            for word in range(words):
                kept += count_ones(work[word] & (columns[column + word] ^ worse))
            is_decisive = int(kept > 0) & int(kept < left)
            for word in range(words):
                work[word] &= (columns[column + word] ^ worse) | (is_decisive - 1)
            left, misses = left + (kept - left) * is_decisive, (misses + 1) * (1 - is_decisive)
        winners[contest] = _nth_bit(work, 0, 0)


def _differing_case(
    bits: Int64s, width: int, rows: Int64s, work: Int64s, words: int, rng: Random
) -> int:
    first = rows[_nth_bit(work, 0, 0)] * width
    for across in range(width):
        work[words + across] = 0
    for word in range(words):
        survivors = work[word]
        while survivors:
            other = rows[64 * word + lowest_one(survivors)] * width
            survivors ^= shifted_left(1, lowest_one(survivors))
            for across in range(width):
                work[words + across] |= bits[first + across] ^ bits[other + across]
    total = 0
    for across in range(width):
        total += count_ones(work[words + across])
    return _nth_bit(work, words, below(rng, total))


def _nth_bit(work: Int64s, start: int, index: int) -> int:
    """The position of a set bit, in the words from `start` on."""
    at = start
    while index >= count_ones(work[at]):
        index -= count_ones(work[at])
        at += 1
    word = work[at]
    for _ in range(index):
        word &= word - 1
    return 64 * (at - start) + lowest_one(word)


@Routine
def transpose_errors(
    errors: Floats, cases: int, rows: Int64s, count: int, sign: float, columns: Floats
) -> None:
    """Give each case's errors on some rows, times `sign`. One that is not finite is the worst."""
    for first in range(0, count, _ROWS_TOGETHER):
        for case in range(cases):
            for row in range(first, min(first + _ROWS_TOGETHER, count)):
                error = errors[rows[row] * cases + case]
                columns[case * count + row] = sign * error if abs(error) < math.inf else math.inf


@Routine
def lexicase(
    columns: Floats,
    rivals: int,
    cases: int,
    least: Floats,
    slack: Floats,
    order: Int64s,
    survivors: Int64s,
    rng: Random,
    count: int,
    winners: Int64s,
) -> None:
    """On each case, keep those within its `slack` of the best that are left.

    `least` has the best of all on each case. `order` holds the cases, and is shuffled in use.
    """
    for contest in range(count):
        left, turn = rivals, 0
        while turn == 0 or (left > 1 and turn < cases):
            drawn = turn + below(rng, cases - turn)
            case = order[drawn]
            order[drawn], order[turn] = order[turn], case
            column, kept = case * rivals, 0
            if turn == 0:
                limit = least[case] + slack[case]
                for rival in range(rivals):
                    survivors[kept] = rival
                    kept += columns[column + rival] <= limit
            else:
                limit = _least_error(columns, column, survivors, left) + slack[case]
                for index in range(left):
                    rival = survivors[kept] = survivors[index]
                    kept += columns[column + rival] <= limit
            left, turn = kept, turn + 1
        # Only epsilon leaves several. To favour any of them would soon make them all alike.
        winners[contest] = survivors[below(rng, left)]


def _least_error(columns: Floats, column: int, survivors: Int64s, left: int) -> float:
    """It works from both ends, so that the processor can overlap two chains of comparisons."""
    front = back = math.inf
    for index in range((left + 1) >> 1):
        front = min(front, columns[column + survivors[index]])
        back = min(back, columns[column + survivors[left - 1 - index]])
    return min(front, back)


@Routine
def number_fronts(points: Floats, count: int, width: int, work: Int64s, fronts: Int64s) -> None:
    """The Pareto front of each of some distinct points, which are in lexicographic order.

    Only an earlier point can dominate a later. If none of a front does, none of a later front does,
    so the fronts are bisected. `work` has the last point of each front, and then for each point the
    one before it on its front.
    """
    known = 0
    for point in range(count):
        low, high = 0, known
        while low < high:
            middle = (low + high) >> 1
            if _is_dominated(points, width, point, work, count, work[middle]):
                low = middle + 1
            else:
                high = middle
        work[count + point] = work[low] if low < known else -1
        work[low], fronts[point], known = point, low, max(known, low + 1)


def _is_dominated(
    points: Floats, width: int, point: int, work: Int64s, count: int, last: int
) -> bool:
    """By any of the front that ends with `last`. With two objectives, only that one could."""
    while last >= 0:
        column = 1
        while column < width and points[last * width + column] <= points[point * width + column]:
            column += 1
        if column == width:
            return True
        last = work[count + last] if width > 2 else -1
    return False
