"""Filling in a grammar's tables, as routines need each answer. `lookups` has the layout."""

from __future__ import annotations

import math
import threading
import weakref
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stgp.grammar.choice import WeightedSymbols
from stgp.grammar.grammar import Grammar
from stgp.grammar.slots import Slot
from stgp.population import derivations, lookups
from stgp.population.lookups import IMPOSSIBLE, DenseTables
from stgp.population.symbols import DEPTH_BITS, MAX_EXACT_INTEGER, ConstantSymbol, Symbol, Symbols
from stgp.trees.constants import Ephemeral, Grid, Interval
from stgp.trees.expr import Expr
from stgp.trees.nodes import BranchCall, Definitions, Lambda, Node, Variable
from stgp.types.subtyping import is_subtype

_FIRST_CAPACITY = 16
_MAX_SLOTS, _MAX_ANSWERS = 20_000, 1 << 22
"""Past either limit the tables are emptied between two uses, as lambdas give endless slots."""

_KINDS: dict[type, int] = {
    Lambda: lookups.LAMBDA,
    Definitions: lookups.DEFINITIONS,
    Variable: lookups.REFERENCE,
    BranchCall: lookups.REFERENCE,
    ConstantSymbol: lookups.CARRIER,
}


class GrammarTables:
    """The tables of one grammar, which all searches share.

    `record` and the numbers of slots are valid only within a `with` block, which holds a lock.
    """

    def __init__(self, grammar: Grammar) -> None:
        self.symbols, self._ephemerals = Symbols.of(grammar), grammar.vocabulary.ephemerals
        self.record = DenseTables(is_scoped=grammar.is_scoped, compute=self._compute)
        self._lock, self._users = threading.RLock(), 0
        self._empty()

    @staticmethod
    def of(grammar: Grammar) -> GrammarTables:
        return _tables.get(grammar) or _tables.setdefault(grammar, GrammarTables(grammar))

    def __enter__(self) -> GrammarTables:
        self._lock.acquire()
        self._users += 1
        return self

    def __exit__(self, failure: object, *details: object) -> None:
        """An exception, such as Ctrl-C, may leave the tables half changed, so it empties them."""
        try:
            self._users -= 1
            is_large = len(self.slots) > _MAX_SLOTS or self._entries + self._used > _MAX_ANSWERS
            if not self._users and (failure or is_large):
                self._empty()
        finally:
            self._lock.release()

    def _empty(self) -> None:
        self.slots: dict[int, Slot] = {}
        self._slot_numbers: dict[Slot, int] = {}
        self._used = self._entries = self._described = 0
        self._arrays: dict[str, NDArray[Any]] = {
            "answers": np.zeros(_FIRST_CAPACITY, np.int32),
            "weights": np.zeros(_FIRST_CAPACITY),
            "kinds": np.zeros(_FIRST_CAPACITY, np.int32),
            "emitted": np.zeros(_FIRST_CAPACITY, np.int32),
            "numbers": np.zeros(_FIRST_CAPACITY),
            "memo": np.zeros(2 * _FIRST_CAPACITY, np.int64),
        }
        self.record.assign(**self._arrays, mask=_FIRST_CAPACITY - 1)

    def slot_number(self, slot: Slot) -> int:
        if slot not in self._slot_numbers:
            row, leaves = slot.row, self._choice(slot.leaves)
            sizes = [min(slot.least_size(depth), IMPOSSIBLE) for depth in range(len(row.sizes))]
            full_size = min(row.full_size, IMPOSSIBLE - 1)
            number = self._append([row.full_depth, len(sizes), full_size, leaves, *sizes])
            self.slots[number], self._slot_numbers[slot] = slot, number
        return self._slot_numbers[slot]

    def describe_symbols(self) -> None:
        """Give a row to each symbol that has been numbered since this was last called."""
        items = self.symbols.items
        while (number := self._described) < len(items):
            kind, emitted, numbers = self._description(items[number])
            self._write("kinds", number, [kind])
            self._write("emitted", number, [emitted])
            self._write(
                "numbers", lookups.ROW * number, [*numbers, *[0] * lookups.ROW][: lookups.ROW]
            )
            self._described += 1

    def _description(self, symbol: Symbol) -> tuple[int, int, Sequence[float]]:
        if not isinstance(symbol, Ephemeral):
            node, value = self.symbols.encode(symbol) if isinstance(symbol, Node) else (0, 0.0)
            return _KINDS.get(type(symbol), lookups.PLAIN), node, [value]
        values = symbol.values
        if isinstance(values, Interval):
            carrier = self.symbols.number(ConstantSymbol(symbol.type, float))
            return lookups.INTERVAL, carrier << DEPTH_BITS, [values.low, values.high]
        if isinstance(values, Grid) and (numbers := _grid_numbers(values)):
            carrier = self.symbols.number(ConstantSymbol(symbol.type, values.cls))
            return lookups.GRID, carrier << DEPTH_BITS, numbers
        return lookups.SAMPLER, 0, []

    def _compute(self, query: int, slot: int, operand: int) -> int:
        """Answer a query that is not in the memo, and add it there."""
        if query == lookups.DERIVE:
            symbol, which = divmod(operand, 1 << derivations.QUERY_BITS)
            answer = derivations.derive(self.symbols, which, symbol, slot)
        else:
            answer = self._answer(query, self.slots[slot], operand)
        self.describe_symbols()
        self._entries += 1
        memo, entries = self._arrays["memo"], [(lookups.key_of(query, slot, operand), answer)]
        if 6 * self._entries > len(memo):
            entries += memo.reshape(-1, 2)[memo[::2] != 0].tolist()
            memo = self._arrays["memo"] = np.zeros(4 * len(memo), np.int64)
            self.record.assign(memo=memo, mask=len(memo) // 2 - 1)
        for key, value in entries:
            at = lookups.entry_of(self.record, key)
            memo[at + 1], memo[at] = value, key
        return answer

    def _answer(self, query: int, slot: Slot, operand: int) -> int:
        if query == lookups.FUNCTIONS:
            return self._choice(slot.branches_within(operand & 255, operand >> 8))
        symbol = self.symbols.items[operand]
        if query == lookups.SOURCES:
            sources = [s for s in self._ephemerals if is_subtype(symbol.type, s.type)]
            return self._choice(WeightedSymbols.of(sources))
        if query == lookups.ALTERNATIVES:
            return self._choice(
                slot.point_replacements(symbol if isinstance(symbol, Node) else None)
            )
        if not isinstance(symbol, Node):
            assert query == lookups.ACCEPTS
            return int(slot.pin is None and is_subtype(symbol.type, slot.type))
        if query == lookups.CHILD_SLOTS:
            return self._append([len(symbol.params), *map(self.slot_number, slot.under(symbol))])
        if query == lookups.IS_IN_SCOPE:
            return int(slot.scope.first_out_of_scope(Expr((symbol,), b"\0"), 0, 1) is None)
        return int(slot.accepts(symbol))

    def _choice(self, choice: WeightedSymbols) -> int:
        numbers = list(map(self.symbols.number, choice.symbols))
        weights = [choice.total, *choice.cumulative, choice.total][: len(numbers) + 1]
        self._write("weights", self._used, weights)
        return self._append([len(numbers), *numbers])

    def _append(self, answer: Sequence[float]) -> int:
        self._write("answers", offset := self._used, answer)
        self._used += len(answer)
        return offset

    def _write(self, name: str, offset: int, items: Sequence[float]) -> None:
        array, end = self._arrays[name], offset + len(items)
        if end > len(array):
            array = self._arrays[name] = np.concatenate([array, np.zeros(end, array.dtype)])
            self.record.assign(**{name: array})
        array[offset:end] = items


def _grid_numbers(grid: Grid) -> list[float] | None:
    """`None` if a float cannot hold the grid's indexes or its integers."""
    low, high = grid.at(0), grid.at(grid.count - 1)
    largest_integer = max(-low, high) if grid.cls is int else 0
    if max(grid.count, largest_integer) > MAX_EXACT_INTEGER:
        return None
    denominator = math.lcm(grid.low.denominator, grid.step.denominator)
    numerator, step = int(grid.low * denominator), int(grid.step * denominator)
    if max(denominator, abs(numerator) + grid.count * step) > MAX_EXACT_INTEGER:
        return [low, high, grid.count]
    return [low, high, grid.count, numerator, step, denominator]


_tables = weakref.WeakKeyDictionary[Grammar, GrammarTables]()
