"""Finding the programs of a bank that give what is wanted."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from stgp.deduction.clock import Clock
from stgp.deduction.sizes import SIZE_OF_A_NODE
from stgp.deduction.wants import Want
from stgp.enumeration import FAULT_KEY, Programs, key_of
from stgp.types.terms import Type
from stgp.types.values import classes

Places: TypeAlias = NDArray[np.intp]
"""Indexes into some `Programs`."""
Sampled: TypeAlias = Sequence[tuple[int, Want]]
"""What is wanted at some positions of a sample."""

_SORTED_COLUMNS = 3
_WORK_OF_A_CALL, _WORK_OF_AN_ITEM, _WORK_OF_SORTING_AN_ITEM = 4, 0.01, 0.1


class Index:
    """Programs of one type. Their outputs at a position are sorted when that is first searched."""

    def __init__(self, programs: Programs, type_: Type, clock: Clock) -> None:
        self.programs, self._clock = programs, clock
        self.cls = own[0] if len(own := classes(type_)) == 1 else object
        self.sizes = np.maximum(1, np.rint(programs.sizes / SIZE_OF_A_NODE))
        """About how many nodes each program has."""
        self._sorted: dict[int, tuple[NDArray[Any], Places]] = {}

    @functools.cached_property
    def outputs(self) -> NDArray[Any]:
        """Floats as themselves, with NaN at faults, and any other values as their keys."""
        keys = self.programs.keys
        if self.cls is not float:
            return keys
        return np.where(keys == FAULT_KEY, np.nan, self.programs.numbers(float))

    def numbers(self, count: int, positions: Sequence[int]) -> NDArray[np.float64]:
        """The first so many programs' numbers or booleans as floats, with NaN at faults."""
        whole = self.programs
        part = Programs(whole.ids[:count], whole.sizes[:count], whole.keys[:count, positions])
        self._clock.work += _WORK_OF_AN_ITEM * part.keys.size
        return np.where(part.keys == FAULT_KEY, np.nan, part.numbers(self.cls))

    def matching(self, wanted: Sampled, slack: float) -> Places:
        """The programs that give all that is wanted, smallest first."""
        spans = [(at, self._spans(want, slack)) for at, want in wanted[:_SORTED_COLUMNS]]
        fewest = None
        for at, own in spans:
            outputs, order = self._column(at)
            found = [
                order[outputs.searchsorted(low) : outputs.searchsorted(high, "right")]
                for low, high in own
            ]
            self._clock.work += _WORK_OF_A_CALL * len(own)
            if fewest is None or sum(map(len, found)) < sum(map(len, fewest)):
                fewest = found
            if not any(map(len, fewest)):
                return order[:0]
        places = np.concatenate(fewest) if fewest else np.arange(len(self.programs))
        for at, want in wanted:
            places = places[self._within(self.outputs[places, at], want, slack)]
            if not len(places):
                return places
        return np.unique(places)

    def hits(self, count: int, wanted: Sampled, slack: float) -> NDArray[np.bool_]:
        """For each of the first so many programs, where it gives what is wanted."""
        columns = [self._within(self.outputs[:count, at], want, slack) for at, want in wanted]
        return np.stack(columns, axis=1)

    def _within(self, outputs: NDArray[Any], want: Want, slack: float) -> NDArray[np.bool_]:
        flags = np.zeros(len(outputs), bool)
        for low, high in self._spans(want, slack):
            flags |= outputs == low if low == high else (low <= outputs) & (outputs <= high)
            self._clock.work += _WORK_OF_A_CALL + _WORK_OF_AN_ITEM * len(outputs)
        return flags

    def _spans(self, want: Want, slack: float) -> list[tuple[Any, Any]]:
        """The intervals in which one of `outputs` must lie."""
        if isinstance(want, range):
            return [(want[0], min(want[-1], FAULT_KEY - 1))] if self.cls is int else []
        if not isinstance(want, tuple):
            return []
        if self.cls is float:
            return [(one - slack, one + slack) for one in want if math.isfinite(one)]
        return [(key, key) for key in map(key_of, want)]

    def _column(self, position: int) -> tuple[NDArray[Any], Places]:
        if position not in self._sorted:
            column = np.ascontiguousarray(self.outputs[:, position])
            order = np.argsort(column)
            self._sorted[position] = column[order], order
            self._clock.work += _WORK_OF_SORTING_AN_ITEM * len(column)
        return self._sorted[position]
