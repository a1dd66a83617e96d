"""The cache of the scores of the programs that a run has met recently."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeGuard

import numpy as np
from numpy.typing import NDArray

from stgp.aliases import Indexes
from stgp.evaluation.score import Score
from stgp.evaluation.score_arrays import ScoreArrays, take_scores
from stgp.population.numbering import Fingerprints, Numbering

_MAX_BYTES = 32 << 20
_ARRAY_ENTRY_BYTES, _OBJECT_ENTRY_BYTES = 200, 400
"""The memory that an entry takes apart from its cases: as a row of arrays, and as a `Score`."""


class ScoreCache:
    """A table from fingerprints to scores, whose entries are numbered in the order of insertion.

    Call `look_up`, then `store` the scores of the new programs in order, then read `scores`. The
    scores are held as `ScoreArrays` until a batch comes that does not fit those.
    """

    def __init__(self) -> None:
        self._scores: ScoreArrays | list[Score] = []
        self.clear()

    def clear(self) -> None:
        """Forget every score. Any arrays are reused, since fresh memory is slow to write."""
        self._numbering = Numbering(0)
        self._scores = [] if isinstance(self._scores, list) else self._scores
        self._bytes = 0
        self.stored = 0
        """The number of scores that it holds. An entry from this number on has no score yet."""

    @property
    def needs_clearing(self) -> bool:
        """Whether it is full, or has entries whose scores were never stored."""
        return self._bytes > _MAX_BYTES or self.stored < self._numbering.count

    def look_up(self, fingerprints: Fingerprints) -> tuple[Indexes, Indexes]:
        """Return each program's entry, and the index of the first program of each new entry."""
        self._numbering.make_room(len(fingerprints))
        return self._numbering.add(fingerprints)

    def store(self, batch: Sequence[Score]) -> None:
        """Add the scores of the next entries that have none."""
        held = self._scores
        if type(batch) is ScoreArrays and not self.stored and not _has_same_shape(held, batch):
            held = batch.take(slice(0, 0))
        if type(batch) is ScoreArrays and _has_same_shape(held, batch):
            self._store_arrays(held, batch)
        elif batch:
            self._scores = held = held if isinstance(held, list) else list(held[: self.stored])
            held += batch
            case_bytes = 0 if held[-1].cases is None else held[-1].cases.nbytes
            self._bytes += len(batch) * (_OBJECT_ENTRY_BYTES + case_bytes)
        self.stored += len(batch)

    def _store_arrays(self, held: ScoreArrays, batch: ScoreArrays) -> None:
        totals, cases, integers = self._appended(held.totals, batch.totals), None, None
        if held.cases is not None and batch.cases is not None:
            cases = self._appended(held.cases, batch.cases)
            self._bytes += batch.cases.nbytes
        if held.integers is not None or batch.integers is not None:
            integers = self._appended(held.are_integers, batch.are_integers)
        self._scores = ScoreArrays(totals, cases, held.bit_count, integers)
        self._bytes += len(batch) * _ARRAY_ENTRY_BYTES

    def _appended(self, array: NDArray[Any], rows: NDArray[Any]) -> NDArray[Any]:
        """Write rows after the stored ones: in place, or in a longer copy if the array is short."""
        if self._numbering.count > len(array):
            array, old = np.empty((self._numbering.most, *rows.shape[1:]), rows.dtype), array
            array[: self.stored] = old[: self.stored]
        array[self.stored : self.stored + len(rows)] = rows
        return array

    def scores(self, entries: Indexes) -> Sequence[Score]:
        return take_scores(self._scores, entries)


def _has_same_shape(held: Sequence[Score], batch: ScoreArrays) -> TypeGuard[ScoreArrays]:
    shape = batch.case_count, batch.bit_count
    return type(held) is ScoreArrays and (held.case_count, held.bit_count) == shape
