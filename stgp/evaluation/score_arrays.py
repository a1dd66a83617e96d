"""Many scores in arrays, as kernels give them and as selection reads them."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from typing import overload

import attrs
import numpy as np
from numpy.typing import ArrayLike, NDArray

from stgp.aliases import Indexes
from stgp.evaluation.score import HALTED, NO_SCORE, Score
from stgp.interpreters.cases import pack_bits, unpack_bits
from stgp.population.symbols import MAX_EXACT_INTEGER


@attrs.frozen(eq=False, repr=False)
class ScoreArrays(Sequence[Score]):
    """Scores whose values are single numbers. It makes each `Score` when that is asked for.

    Attributes:
        totals: A row for each score: its value, then its counts of invalid and of halted cases.
        cases: A row for each score, if they have errors for each case.
        bit_count: If it is not 0, there are that many cases, and each error is one bit of a row of
            64-bit words, from the lowest bit of the first word on. The bits past them are 0.
        integers: For each score, whether its value is an `int`. It is `None` if none is.
    """

    totals: NDArray[np.float64]
    cases: NDArray[np.float64] | NDArray[np.int64] | None = None
    bit_count: int = 0
    integers: NDArray[np.bool_] | None = None

    @staticmethod
    def of(
        values: ArrayLike,
        invalid: ArrayLike = 0,
        halted: ArrayLike = 0,
        cases: NDArray[np.float64] | NDArray[np.int64] | None = None,
        bit_count: int = 0,
    ) -> ScoreArrays:
        """Scores from columns. `cases` is not copied, so it must not be changed afterwards."""
        totals = np.empty((np.size(values), 3))
        totals[:, 0], totals[:, 1], totals[:, 2] = values, invalid, halted
        return ScoreArrays(totals, cases, bit_count)

    @property
    def case_count(self) -> int:
        return self.bit_count or (0 if self.cases is None else self.cases.shape[1])

    @property
    def are_integers(self) -> NDArray[np.bool_]:
        """`integers`, with an array of `False` in place of `None`."""
        return np.zeros(len(self), bool) if self.integers is None else self.integers

    def value(self, index: int) -> float:
        """One score's value, as an `int` if it is one."""
        value = float(self.totals[index, 0])
        return int(value) if self.integers is not None and self.integers[index] else value

    def errors(self, rows: Indexes | slice) -> NDArray[np.float64]:
        """The cases of some scores as floats, whichever way they are held."""
        assert self.cases is not None
        if not self.bit_count:
            return np.asarray(self.cases[rows], np.float64)
        return unpack_bits(self.cases[rows], self.bit_count)

    def packed(self) -> ScoreArrays:
        """The same scores, with their cases as bits if each is 0 or 1."""
        if self.cases is None or self.bit_count:
            return self
        for errors in self.cases[-1:], self.cases:  # One row usually shows that they are not.
            if not ((errors.view(np.int64) == 0) | (errors == 1)).all():
                return self
        return attrs.evolve(self, cases=pack_bits(errors == 1), bit_count=self.case_count)

    def take(self, rows: Indexes | slice) -> ScoreArrays:
        cases = None if self.cases is None else self.cases[rows]
        integers = None if self.integers is None else self.integers[rows]
        return ScoreArrays(self.totals[rows], cases, self.bit_count, integers)

    def __len__(self) -> int:
        return len(self.totals)

    @overload
    def __getitem__(self, index: int) -> Score: ...
    @overload
    def __getitem__(self, index: slice) -> ScoreArrays: ...
    def __getitem__(self, index: int | slice) -> Score | ScoreArrays:
        if isinstance(index, slice):
            return self.take(index)
        value, (invalid, halted) = self.value(index), self.totals[index, 1:].tolist()
        if value != value and invalid == 1 and self.cases is None:
            return HALTED if halted else NO_SCORE
        cases = None if self.cases is None else self.errors(slice(index, index + 1 or None))[0]
        return Score(value, cases, None, int(invalid), int(halted))

    def __iter__(self) -> Iterator[Score]:
        return map(self.__getitem__, range(len(self)))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and list(self) == list(other)

    def __repr__(self) -> str:
        return f"<{len(self)} scores>"


def in_arrays(scores: Sequence[Score]) -> Sequence[Score]:
    """The same scores, as `ScoreArrays` if those can hold them exactly."""
    if type(scores) is ScoreArrays:
        return scores
    widths = {None if score.cases is None else len(score.cases) for score in scores}
    if len(widths) > 1 or 0 in widths or not all(map(_fits_in_arrays, scores)):
        return scores
    totals = np.array([(s.value, s.invalid, s.halted) for s in scores], np.float64).reshape(-1, 3)
    cases = np.array([score.cases for score in scores], np.float64) if any(widths) else None
    integers = [type(score.value) is int for score in scores]
    return ScoreArrays(totals, cases, 0, np.array(integers) if any(integers) else None)


def _fits_in_arrays(score: Score) -> bool:
    value = score.value
    is_exact = type(value) is float or (type(value) is int and abs(value) <= MAX_EXACT_INTEGER)
    return is_exact and score.objectives is None and score.descriptors is None


def take_scores(scores: Sequence[Score], rows: Indexes) -> Sequence[Score]:
    """The scores at some indexes. They stay in arrays if they are in arrays."""
    if isinstance(scores, ScoreArrays):
        return scores.take(rows)
    return list(map(scores.__getitem__, rows.tolist()))


def join_scores(parts: Sequence[Sequence[Score]]) -> Sequence[Score]:
    """Some batches of scores, one after another. They stay in arrays if all of them are."""
    parts = [part for part in parts if len(part)]
    if len(parts) == 1:
        return parts[0]
    arrays = [part for part in parts if type(part) is ScoreArrays]
    if len(arrays) < len(parts) or len({part.case_count for part in arrays}) != 1:
        return list(itertools.chain.from_iterable(parts))
    totals, first = np.concatenate([part.totals for part in arrays]), arrays[0]
    integers = None
    if any(part.integers is not None for part in arrays):
        integers = np.concatenate([part.are_integers for part in arrays])
    if first.cases is None:
        return ScoreArrays(totals, None, 0, integers)
    if all(part.bit_count for part in arrays):
        words = np.concatenate([np.asarray(part.cases, np.int64) for part in arrays])
        return ScoreArrays(totals, words, first.bit_count, integers)
    errors = np.concatenate([part.errors(slice(None)) for part in arrays])
    return ScoreArrays(totals, errors, 0, integers)
