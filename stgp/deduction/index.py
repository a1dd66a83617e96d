"""Finding the programs of a bank that give what is wanted."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from stgp.deduction.sizes import SIZE_PER_NODE
from stgp.deduction.wants import Want
from stgp.deduction.work import WorkCounter
from stgp.enumeration import FAULT_KEY, ProgramArrays, key_of
from stgp.types.terms import Type
from stgp.types.values import classes

Ranks: TypeAlias = NDArray[np.intp]
"""Indexes into a `ProgramArrays`. These are sorted by size, so an index is called a *rank*."""
Sampled: TypeAlias = Sequence[tuple[int, Want]]
"""What is wanted at some positions of a sample."""

_SORTED_COLUMNS = 3
_WORK_PER_CALL, _WORK_PER_ITEM, _WORK_OF_SORTING_AN_ITEM = 4, 0.01, 0.1


class OutputIndex:
    """A bank's programs of one type, searchable by their outputs.

    The outputs at a position of the sample are sorted when that position is first searched.
    """

    def __init__(self, programs: ProgramArrays, type_: Type, counter: WorkCounter) -> None:
        self.programs, self._counter = programs, counter
        self.cls = own[0] if len(own := classes(type_)) == 1 else object
        self.sizes = np.maximum(1, np.rint(programs.sizes / SIZE_PER_NODE))
        """About how many nodes each program has."""
        self._sorted: dict[int, tuple[NDArray[Any], Ranks]] = {}

    @functools.cached_property
    def outputs(self) -> NDArray[Any]:
        """Floats as themselves, with NaN at faults, and any other values as their keys."""
        keys = self.programs.keys
        if self.cls is not float:
            return keys
        return np.where(keys == FAULT_KEY, np.nan, self.programs.numbers(float))

    def numbers(self, count: int, positions: Sequence[int]) -> NDArray[np.float64]:
        """The numeric or boolean outputs of the first `count` programs, as floats or NaN."""
        whole = self.programs
        part = ProgramArrays(whole.ids[:count], whole.sizes[:count], whole.keys[:count, positions])
        self._counter.work += _WORK_PER_ITEM * part.keys.size
        return np.where(part.keys == FAULT_KEY, np.nan, part.numbers(self.cls))

    def matching(self, wanted: Sampled, slack: float) -> Ranks:
        """The ranks of the programs that give all that is wanted, smallest first.

        A binary search of the first few positions gives a short list, which the rest then filter.
        """
        spans = [(at, self._spans(want, slack)) for at, want in wanted[:_SORTED_COLUMNS]]
        shortlist = None
        for at, own in spans:
            outputs, order = self._column(at)
            found = [
                order[outputs.searchsorted(low) : outputs.searchsorted(high, "right")]
                for low, high in own
            ]
            self._counter.work += _WORK_PER_CALL * len(own)
            if shortlist is None or sum(map(len, found)) < sum(map(len, shortlist)):
                shortlist = found
            if not any(map(len, shortlist)):
                return order[:0]
        ranks = np.concatenate(shortlist) if shortlist else np.arange(len(self.programs))
        for at, want in wanted:
            ranks = ranks[self._within(self.outputs[ranks, at], want, slack)]
            if not len(ranks):
                return ranks
        return np.unique(ranks)

    def hits(self, count: int, wanted: Sampled, slack: float) -> NDArray[np.bool_]:
        """For each of the first `count` programs, the positions where it gives what is wanted."""
        columns = [self._within(self.outputs[:count, at], want, slack) for at, want in wanted]
        return np.stack(columns, axis=1)

    def _within(self, outputs: NDArray[Any], want: Want, slack: float) -> NDArray[np.bool_]:
        flags = np.zeros(len(outputs), bool)
        for low, high in self._spans(want, slack):
            flags |= outputs == low if low == high else (low <= outputs) & (outputs <= high)
            self._counter.work += _WORK_PER_CALL + _WORK_PER_ITEM * len(outputs)
        return flags

    def _spans(self, want: Want, slack: float) -> list[tuple[Any, Any]]:
        """The closed intervals of `outputs` that satisfy a want."""
        if isinstance(want, range):
            return [(want[0], min(want[-1], FAULT_KEY - 1))] if self.cls is int else []
        if not isinstance(want, tuple):
            return []
        if self.cls is float:
            return [(one - slack, one + slack) for one in want if math.isfinite(one)]
        return [(key, key) for key in map(key_of, want)]

    def _column(self, position: int) -> tuple[NDArray[Any], Ranks]:
        if position not in self._sorted:
            column = np.ascontiguousarray(self.outputs[:, position])
            order = np.argsort(column)
            self._sorted[position] = column[order], order
            self._counter.work += _WORK_OF_SORTING_AN_ITEM * len(column)
        return self._sorted[position]
