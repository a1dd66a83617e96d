"""How routines look up a grammar: which symbols fit a slot, and how small its trees can be.

Lambdas and generics give more slots than could be listed, so the tables are a memo. On a miss,
Python computes the answer in `tables`, and may reallocate the arrays. So never keep one of the
arrays in a variable across a lookup.

A *slot* here is the offset of its header in `answers`. A *choice* is the offset of a count, which
that many symbols follow. At the same offsets, `weights` has their total weight and then their
cumulative weights.
"""

from stgp.compiler.buffers import Floats, Host, Int32s, Int64s, Struct

# The kinds of symbol. INTERVAL, GRID and SAMPLER are ephemerals, by how they draw a value.
PLAIN, LAMBDA, DEFINITIONS, REFERENCE, INTERVAL, GRID, SAMPLER, CARRIER = range(8)

# A symbol's row of `numbers`. A constant's value is at LOW. Point `n` of a grid is exactly
# `(NUMERATOR + n * STEP) / DENOMINATOR`, unless the denominator is 0.
LOW, HIGH, COUNT, NUMERATOR, STEP, DENOMINATOR, ROW = range(7)

# A slot's header. The least size for each depth follows it.
FULL_DEPTH, DEPTHS, FULL_SIZE, LEAVES, HEADER = range(5)

CHILD_SLOTS, ACCEPTS, IS_IN_SCOPE, FUNCTIONS, ALTERNATIVES, SOURCES, DERIVE = range(1, 8)
"""The queries, which `GrammarTables` answers. `DERIVE` stands for all those of `derivations`."""

IMPOSSIBLE = 1 << 17
"""The least size of a tree that cannot be made. It is above any limit on size."""


class DenseTables(Struct):
    """The arrays of a `GrammarTables`, as routines see them."""

    memo: Int64s
    """An open-addressing hash table. Each entry is the key of a query, and then its answer."""
    mask: int
    answers: Int32s
    weights: Floats
    kinds: Int32s
    emitted: Int32s
    """For each symbol, the node at depth 0 that is written when it is chosen."""
    numbers: Floats
    is_scoped: bool
    compute: Host


def key_of(query: int, slot: int, operand: int) -> int:
    return ((slot << 27 | operand) << 3) | query


def entry_of(tables: DenseTables, key: int) -> int:
    """Where a key is in the memo, or else the empty entry where it belongs."""
    at = ((key * 0x2545F4914F6CDD1D) >> 32) & tables.mask
    while tables.memo[2 * at] != key and tables.memo[2 * at]:
        at = (at + 1) & tables.mask
    return 2 * at


def look_up(tables: DenseTables, query: int, slot: int, operand: int) -> int:
    """The answer to a query, from the memo or else from Python."""
    entry = entry_of(tables, key_of(query, slot, operand))
    return tables.memo[entry + 1] if tables.memo[entry] else tables.compute(query, slot, operand)


def accepts(tables: DenseTables, slot: int, symbol: int) -> bool:
    """Whether a subtree with a symbol at its root has the type for a slot."""
    return look_up(tables, ACCEPTS, slot, symbol) != 0


def child_slot(tables: DenseTables, slot: int, symbol: int, index: int) -> int:
    children = look_up(tables, CHILD_SLOTS, slot, symbol)
    return tables.answers[children + 1 + index]


def least_size(tables: DenseTables, slot: int, depth: int) -> int:
    if depth < 0:
        return IMPOSSIBLE
    return tables.answers[slot + HEADER + min(depth, tables.answers[slot + DEPTHS] - 1)]


def functions(tables: DenseTables, slot: int, depth: int, size: int) -> int:
    """The choice of the symbols with children that can be completed within a depth and a size."""
    # Past these bounds more room changes nothing, which keeps the memo small.
    depth = max(0, min(depth, tables.answers[slot + DEPTHS]))
    size = max(0, min(size, tables.answers[slot + FULL_SIZE]))
    return look_up(tables, FUNCTIONS, slot, size << 8 | depth)


def pick(tables: DenseTables, choice: int, uniform: float) -> int:
    """The symbol of a non-empty choice that a uniform number in [0, 1) selects, by bisection."""
    goal, at, left = uniform * tables.weights[choice], choice, tables.answers[choice]
    while left > 1:
        half = left >> 1
        at += half * (tables.weights[at + half] <= goal)
        left -= half
    return tables.answers[at + 1]
