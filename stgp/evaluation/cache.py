"""The scores of the programs that a run has met lately, by their fingerprints."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stgp.evaluation.score import Score
from stgp.evaluation.score_arrays import ScoreArrays, take_scores
from stgp.population.forest import Indexes
from stgp.population.numbering import Fingerprints, Numbering

_MOST_BYTES = 32 << 20
_ARRAY_ENTRY_BYTES, _OBJECT_ENTRY_BYTES = 200, 400
"""What an entry takes apart from its cases, in arrays and as a `Score`."""
_MOST_ENTRIES = 2 * _MOST_BYTES // _ARRAY_ENTRY_BYTES


class ScoreCache:
    """Call `look_up`, then `store` the scores of the new programs in order, then read `scores`."""

    def __init__(self) -> None:
        self._scores: ScoreArrays | list[Score] = []
        self.clear()

    def clear(self) -> None:
        """Forget every score. Any arrays are used again, since fresh memory is slow to write."""
        self._numbering = Numbering(0)
        self._fingerprints: list[Fingerprints] = []
        self._scores = [] if isinstance(self._scores, list) else self._scores
        self._bytes = 0
        self.stored = 0
        """How many scores it has. An entry from this number on has none yet."""

    @property
    def is_spent(self) -> bool:
        """Whether it should be cleared: it is full, or some scores never came."""
        return self._bytes > _MOST_BYTES or self.stored < self._numbering.count

    def look_up(self, fingerprints: Fingerprints) -> tuple[Indexes, Indexes]:
        """The entry of each program, and the first program of each entry that is new."""
        if (needed := self.stored + len(fingerprints)) > self._numbering.most:
            self._numbering = Numbering(max(needed, min(3 * self.stored, _MOST_ENTRIES)))
            if self._fingerprints:
                self._numbering.add(np.concatenate(self._fingerprints))
        entries, new = self._numbering.add(fingerprints)
        self._fingerprints.append(fingerprints[new])
        return entries, new

    def store(self, batch: Sequence[Score]) -> None:
        held, start, end = self._scores, self.stored, self.stored + len(batch)
        if type(batch) is ScoreArrays and not start and not _is_alike(held, batch):
            held = batch.take(slice(0, 0))
        if type(batch) is ScoreArrays and type(held) is ScoreArrays and _is_alike(held, batch):
            room = self._numbering.count, self._numbering.most
            totals, cases = _written(held.totals, start, batch.totals, *room), None
            if held.cases is not None and batch.cases is not None:
                cases = _written(held.cases, start, batch.cases, *room)
                self._bytes += batch.cases.nbytes
            integers = None
            if held.integers is not None or batch.integers is not None:
                integers = _written(held.are_integers, start, batch.are_integers, *room)
            self._scores = ScoreArrays(totals, cases, held.bit_count, integers)
            self._bytes += len(batch) * _ARRAY_ENTRY_BYTES
        elif batch:
            self._scores = held = held if isinstance(held, list) else list(held[:start])
            held += batch
            row = 0 if held[-1].cases is None else held[-1].cases.nbytes
            self._bytes += len(batch) * (_OBJECT_ENTRY_BYTES + row)
        self.stored = end

    def scores(self, entries: Indexes) -> Sequence[Score]:
        return take_scores(self._scores, entries)


def _is_alike(held: Sequence[Score], batch: ScoreArrays) -> bool:
    shape = batch.case_count, batch.bit_count
    return type(held) is ScoreArrays and (held.case_count, held.bit_count) == shape


def _written(array: NDArray[Any], start: int, rows: NDArray[Any], needed: int, most: int) -> Any:
    """An array with some rows from `start` on, and room for `needed`. It grows to `most` rows."""
    if needed > len(array):
        array, old = np.empty((most, *rows.shape[1:]), rows.dtype), array
        array[:start] = old[:start]
    array[start : start + len(rows)] = rows
    return array
