"""The routines behind selection: tournaments, lexicase and Pareto fronts."""

import math

from stgp.compiler.buffers import Floats, Int64s, Random, count_ones, lowest_one, shifted_left
from stgp.compiler.routines import Routine
from stgp.variation.loops.trees import below

_TILE_ROWS = 8
"""Transposing this many rows at once writes whole cache lines."""


@Routine
def tournaments(
    ranks: Int64s, candidates: int, size: int, rng: Random, count: int, winners: Int64s
) -> None:
    """Each winner has the least rank of `size` random candidates. Of equals, the first wins."""
    for selection in range(count):
        best = below(rng, candidates)
        least = ranks[best]
        for _ in range(size - 1):
            candidate = below(rng, candidates)
            # Without a branch, since the processor could not predict it.
            best += (candidate - best) * (ranks[candidate] < least)
            least = min(least, ranks[candidate])
        winners[selection] = best


@Routine
def transpose_bits(
    bits: Int64s, width: int, rows: Int64s, count: int, block: Int64s, columns: Int64s
) -> None:
    """Transpose some rows of `width` words into `columns`, which have a bit for each row.

    It works on squares of 64 by 64 bits, in `block`.
    """
    words = (count + 63) >> 6
    for word in range(words):
        for row_word in range(width):
            for row in range(64):
                index = 64 * word + row
                block[row] = bits[rows[index] * width + row_word] if index < count else 0
            _swap_quarters(block, 32, 0x0000_0000_FFFF_FFFF)
            _swap_quarters(block, 16, 0x0000_FFFF_0000_FFFF)
            _swap_quarters(block, 8, 0x00FF_00FF_00FF_00FF)
            _swap_quarters(block, 4, 0x0F0F_0F0F_0F0F_0F0F)
            _swap_quarters(block, 2, 0x3333_3333_3333_3333)
            _swap_quarters(block, 1, 0x5555_5555_5555_5555)
            for column in range(64):
                columns[(64 * row_word + column) * words + word] = block[column]


def _swap_quarters(block: Int64s, half: int, mask: int) -> None:
    """One step of the transposition: swap the off-diagonal quarters of each square of a size."""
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
    candidates: int,
    columns: Int64s,
    cases: int,
    worse: int,
    work: Int64s,
    rng: Random,
    count: int,
    winners: Int64s,
) -> None:
    """Lexicase over distinct rows of bits. `worse` is -1 if a set bit is the worse, and else 0.

    A case on which the survivors tie changes nothing, and a case that has been used is such a case.
    So cases can be drawn with replacement. After a run of ties, the next is drawn from just the
    cases on which the survivors differ. `work` begins with a bit for each survivor.
    """
    words = (candidates + 63) >> 6
    for selection in range(count):
        for word in range(words):
            work[word] = -1
        work[words - 1] = ~shifted_left(-2, (candidates - 1) & 63)
        remaining, misses = candidates, 0
        while remaining > 1:
            if misses < remaining - 2:
                column = below(rng, cases) * words
            else:
                column = _differing_case(bits, width, rows, work, words, rng) * words
            kept = 0
            for word in range(words):
                kept += count_ones(work[word] & (columns[column + word] ^ worse))
            is_decisive = int(kept > 0) & int(kept < remaining)
            # Without branches: the mask keeps every survivor unless the case is decisive.
            for word in range(words):
                work[word] &= (columns[column + word] ^ worse) | (is_decisive - 1)
            remaining, misses = (
                remaining + (kept - remaining) * is_decisive,
                (misses + 1) * (1 - is_decisive),
            )
        winners[selection] = _nth_bit(work, 0, 0)


def _differing_case(
    bits: Int64s, width: int, rows: Int64s, work: Int64s, words: int, rng: Random
) -> int:
    """A random case on which the survivors differ. `work` has room for a row."""
    first = rows[_nth_bit(work, 0, 0)] * width
    for row_word in range(width):
        work[words + row_word] = 0
    for word in range(words):
        survivors = work[word]
        while survivors:
            other = rows[64 * word + lowest_one(survivors)] * width
            survivors ^= shifted_left(1, lowest_one(survivors))
            for row_word in range(width):
                work[words + row_word] |= bits[first + row_word] ^ bits[other + row_word]
    total = 0
    for row_word in range(width):
        total += count_ones(work[words + row_word])
    return _nth_bit(work, words, below(rng, total))


def _nth_bit(work: Int64s, start: int, index: int) -> int:
    """The position of the set bit with an index, in the words from `start` on."""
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
    """Copy some rows, times `sign`, to a column for each case. NaN becomes infinity."""
    for first in range(0, count, _TILE_ROWS):
        for case in range(cases):
            for row in range(first, min(first + _TILE_ROWS, count)):
                error = errors[rows[row] * cases + case]
                columns[case * count + row] = sign * error if abs(error) < math.inf else math.inf


@Routine
def lexicase(
    columns: Floats,
    candidates: int,
    cases: int,
    least: Floats,
    epsilons: Floats,
    order: Int64s,
    survivors: Int64s,
    rng: Random,
    count: int,
    winners: Int64s,
) -> None:
    """Lexicase that keeps, on each case, the survivors within its epsilon of the best survivor.

    `least` has the least error of all the candidates on each case. `order` holds the cases, and is
    shuffled only as far as each selection needs.
    """
    for selection in range(count):
        remaining, turn = candidates, 0
        while turn == 0 or (remaining > 1 and turn < cases):
            drawn = turn + below(rng, cases - turn)
            case = order[drawn]
            order[drawn], order[turn] = order[turn], case
            column, kept = case * candidates, 0
            if turn == 0:
                limit = least[case] + epsilons[case]
                for candidate in range(candidates):
                    survivors[kept] = candidate
                    kept += columns[column + candidate] <= limit
            else:
                limit = _least_error(columns, column, survivors, remaining) + epsilons[case]
                for index in range(remaining):
                    candidate = survivors[kept] = survivors[index]
                    kept += columns[column + candidate] <= limit
            remaining, turn = kept, turn + 1
        # Only an epsilon leaves several. A fixed choice among them would soon end diversity.
        winners[selection] = survivors[below(rng, remaining)]


def _least_error(columns: Floats, column: int, survivors: Int64s, remaining: int) -> float:
    """The survivors' least error. Two chains of comparisons let the processor overlap them."""
    front = back = math.inf
    for index in range((remaining + 1) >> 1):
        front = min(front, columns[column + survivors[index]])
        back = min(back, columns[column + survivors[remaining - 1 - index]])
    return min(front, back)


@Routine
def number_fronts(points: Floats, count: int, width: int, work: Int64s, fronts: Int64s) -> None:
    """The Pareto rank of each of some distinct points, which are in lexicographic order.

    Only an earlier point can dominate a later one. If no point of a front dominates it, none of a
    later front does, so its front is found by bisection. `work` holds the fronts as linked lists:
    first the last point of each front, and then for each point the one before it.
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
    """Whether the front that ends with `last` dominates a point.

    With two objectives, only its last point could.
    """
    while last >= 0:
        column = 1
        while column < width and points[last * width + column] <= points[point * width + column]:
            column += 1
        if column == width:
            return True
        last = work[count + last] if width > 2 else -1
    return False
