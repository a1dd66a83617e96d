"""The candidates of one size: each call, on each choice of children whose sizes add up."""

from __future__ import annotations

import collections
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from stgp.enumeration.catalogue import Catalogue
from stgp.enumeration.operands import BySize, Operands
from stgp.enumeration.trees import NO_CHILD, Candidates, Ids
from stgp.trees.nodes import Call, Node
from stgp.types.terms import Type

Choices: TypeAlias = Callable[[Call], Mapping[int, Sequence[Node]]]
"""Given a call, returns the constants to which some arguments are restricted, by position."""

_CANDIDATES_PER_TURN = 512
"""How many candidates of one call are tried before the other calls have their turn."""


class CallGroup(NamedTuple):
    """Calls with the same slots and the same cost, which share their combinations of operands.

    `choices` has, for each argument, the symbols of the constants that it is restricted to, or
    `None`.
    """

    params: tuple[Type, ...]
    cost: int
    choices: tuple[frozenset[int] | None, ...]
    symbols: NDArray[np.int32]


def call_groups(
    catalogue: Catalogue,
    calls: Sequence[Call],
    cost: Callable[[Node], int],
    choices: Choices | None,
) -> list[CallGroup]:
    groups = collections.defaultdict(list)
    for call in calls:
        allowed = choices(call) if choices else {}
        symbols = tuple(
            frozenset(catalogue.numbers(allowed[at]).tolist()) if at in allowed else None
            for at in range(len(call.params))
        )
        groups[call.params, cost(call), symbols].append(call)
    return [CallGroup(*shared, catalogue.numbers(group)) for shared, group in groups.items()]


class Level:
    """Yields the candidates of one size in a fixed order, however many are taken at a time.

    The calls take turns, so a level that is left unfinished has favoured none of them.
    """

    def __init__(
        self, groups: Sequence[CallGroup], operands: Operands, size: int, width: int
    ) -> None:
        self._waiting = collections.deque(
            _turns(
                group.symbols,
                list(map(operands.of, group.params, group.choices)),
                size - group.cost,
                width,
            )
            for group in groups
        )
        self._left_over: Candidates | None = None

    def take(self, count: int) -> Candidates | None:
        """Up to so many more candidates, or `None` if there are no more."""
        parts = []
        while count > 0 and (part := self._left_over or self._next_turn()):
            is_cut = len(part.symbols) > count
            self._left_over = part.take(slice(count, None)) if is_cut else None
            parts.append(part.take(slice(count)))
            count -= len(part.symbols)
        return Candidates(*map(np.concatenate, zip(*parts, strict=True))) if parts else None

    def _next_turn(self) -> Candidates | None:
        while self._waiting:
            if part := next(self._waiting[0], None):
                self._waiting.rotate(-1)
                return part
            self._waiting.popleft()
        return None


def _turns(
    symbols: NDArray[np.int32], slots: Sequence[BySize], total: int, width: int
) -> Iterator[Candidates]:
    """Each of some calls on each choice of operands whose sizes add up to `total`."""
    for factors in _splits(slots, total):
        # The shortest list varies fastest, so that a batch has few distinct operands.
        order = sorted(range(len(factors)), key=lambda position: len(factors[position]))
        choices = math.prod(map(len, factors))
        for first in range(0, choices, _CANDIDATES_PER_TURN):
            numbers = np.arange(first, min(first + _CANDIDATES_PER_TURN, choices))
            children = np.full((len(numbers), width), NO_CHILD, np.int32)
            for position in order:
                numbers, digits = np.divmod(numbers, len(factors[position]))
                children[:, position] = factors[position][digits]
            yield Candidates(symbols.repeat(len(children)), np.tile(children, (len(symbols), 1)))


def _splits(slots: Sequence[BySize], total: int) -> Iterator[list[Ids]]:
    """Each way to take the operands of one size from each slot, with sizes that add up."""
    # `totals[i]` has the sums that slots `i` and up can reach, so no split is a dead end.
    totals = [{0}]
    for slot in reversed(slots):
        sums = (size + rest for size in slot for rest in totals[0])
        totals.insert(0, {each for each in sums if each <= total})

    def split(position: int, left: int) -> Iterator[list[Ids]]:
        if position == len(slots):
            yield []
            return
        for size, ids in slots[position].items():
            if left - size in totals[position + 1]:
                yield from ([ids, *rest] for rest in split(position + 1, left - size))

    return split(0, total) if total in totals[0] else iter(())
