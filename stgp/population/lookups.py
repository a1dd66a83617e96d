"""How routines ask about a grammar: which symbols fit a slot, and how small its trees can be.

Lambdas and generics give more slots than could be listed, so the tables are a memo. `tables` works
out each answer when it is first asked for, and may then move the arrays: never keep one in a
variable across a question.

A *slot* here is the offset of its header in `answers`. A *choice* is the offset of a count and then
that many symbols; beside them, `weights` has the total weight and then the running totals.
"""

from stgp.compiler.buffers import Floats, Host, Int32s, Int64s, Struct

# What a symbol is.
PLAIN, LAMBDA, DEFINITIONS, REFERENCE, INTERVAL, GRID, SAMPLER, CARRIER = range(8)

# A symbol's row of `numbers`. A constant's value is at LOW. Point `n` of a grid is exactly
# `(NUMERATOR + n * STEP) / DENOMINATOR`, unless the denominator is 0.
LOW, HIGH, COUNT, NUMERATOR, STEP, DENOMINATOR, ROW = range(7)

# A slot's header. The least size for each depth follows it.
FULLEST, DEPTHS, ROOMY, LEAVES, HEADER = range(5)

UNDER, ACCEPTS, SEES, FUNCTIONS, STAND_INS, SOURCES, DERIVE = range(1, 8)
"""The questions. `DERIVE` stands for those of `derivations`, with a number in place of a slot."""

IMPOSSIBLE = 1 << 17
"""The least size of a tree that cannot be made. It is above any limit on size."""


class DenseTables(Struct):
    memo: Int64s
    """A hash table, whose entries are a question's key and its answer."""
    mask: int
    answers: Int32s
    weights: Floats
    kinds: Int32s
    emitted: Int32s
    """The node, at depth 0, that choosing each symbol puts in a tree."""
    numbers: Floats
    is_scoped: bool
    learn: Host


def key_of(question: int, slot: int, operand: int) -> int:
    return ((slot << 27 | operand) << 3) | question


def entry_of(tables: DenseTables, key: int) -> int:
    """Where a key is in the memo, or else the empty entry where it belongs."""
    at = ((key * 0x2545F4914F6CDD1D) >> 32) & tables.mask
    while tables.memo[2 * at] != key and tables.memo[2 * at]:
        at = (at + 1) & tables.mask
    return 2 * at


def ask(tables: DenseTables, question: int, slot: int, operand: int) -> int:
    entry = entry_of(tables, key_of(question, slot, operand))
    return tables.memo[entry + 1] if tables.memo[entry] else tables.learn(question, slot, operand)


def accepts(tables: DenseTables, slot: int, symbol: int) -> bool:
    """Whether a subtree with a symbol at its root has the type for a slot."""
    return ask(tables, ACCEPTS, slot, symbol) != 0


def child_slot(tables: DenseTables, slot: int, symbol: int, index: int) -> int:
    children = ask(tables, UNDER, slot, symbol)
    return tables.answers[children + 1 + index]


def least_size(tables: DenseTables, slot: int, depth: int) -> int:
    if depth < 0:
        return IMPOSSIBLE
    return tables.answers[slot + HEADER + min(depth, tables.answers[slot + DEPTHS] - 1)]


def functions(tables: DenseTables, slot: int, depth: int, size: int) -> int:
    """The choice of the symbols with children that can be completed within a depth and a size."""
    # Past these bounds more room changes nothing, which keeps the memo small.
    depth = max(0, min(depth, tables.answers[slot + DEPTHS]))
    size = max(0, min(size, tables.answers[slot + ROOMY]))
    return ask(tables, FUNCTIONS, slot, size << 8 | depth)


def pick(tables: DenseTables, choice: int, uniform: float) -> int:
    """The symbol that a number from 0 to 1 stands for, in a choice that is not empty."""
    goal, at, left = uniform * tables.weights[choice], choice, tables.answers[choice]
    while left > 1:
        half = left >> 1
        at += half * (tables.weights[at + half] <= goal)
        left -= half
    return tables.answers[at + 1]
