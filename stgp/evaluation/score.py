"""`Score`: how good a program is, and how scores are ranked, checked and averaged."""

from __future__ import annotations

import itertools
import math
import numbers
from collections.abc import Iterable, Sequence
from typing import TypeAlias

import attrs
import numpy as np
from numpy.typing import ArrayLike, NDArray

from stgp.errors import StgpError, brief

ScoreValue: TypeAlias = float | tuple[float, ...]
RankKey: TypeAlias = tuple[float, ...]
"""What programs are sorted by. See `rank_key`."""
Directions: TypeAlias = bool | tuple[bool, ...]
"""Whether higher is better: in every part of a score, or in each."""


def _as_cases(cases: ArrayLike | None) -> NDArray[np.float64] | None:
    if cases is None or (isinstance(cases, np.ndarray) and _is_frozen(cases)):
        return cases
    try:
        return np.frombuffer(np.asarray(cases, np.float64).tobytes())  # A copy that cannot change.
    except (TypeError, ValueError):
        raise StgpError(f"A score's `cases` must be numbers, not {brief(cases)}.") from None


def _is_frozen(array: NDArray[np.float64]) -> bool:
    """Whether an array came from `_as_cases`, and so needs no further copy."""
    owner: object = array.base
    return type(owner) is bytes and array.ndim == 1


def _cases_key(row: NDArray[np.float64] | None) -> bytes | None:
    return None if row is None else row.astype(np.float64).tobytes()


class _NamedParts(tuple[float, ...]):
    """The numbers of a user's `NamedTuple`, with its field names, which label a run's page.

    It prints and compares as a plain tuple, and pickles without the user's class.
    """

    names: tuple[str, ...]


def part_names(parts: object) -> tuple[str, ...] | None:
    """The field names of a score's value, objectives or descriptors, if it was a `NamedTuple`."""
    return parts.names if isinstance(parts, _NamedParts) else None


def _as_numbers(parts: Iterable[float]) -> tuple[float, ...]:
    converted = tuple(map(_as_number, parts))
    if type(parts) is tuple or not (names := getattr(parts, "_fields", None) or part_names(parts)):
        return converted
    named = _NamedParts(converted)
    named.names = names
    return named


def _as_tuple(parts: Iterable[float] | None) -> tuple[float, ...] | None:
    return None if parts is None else _as_numbers(parts)


def _as_number(value: object) -> float:
    if type(value) is float or type(value) is int:
        return value
    if isinstance(value, numbers.Integral | np.bool_):
        return int(value)
    if isinstance(value, numbers.Real):
        return float(value)
    raise StgpError(f"A score is a number, a tuple of numbers or a `Score`, not {brief(value)}.")


def as_value(value: ScoreValue) -> ScoreValue:
    if type(value) is float:
        return value
    return _as_numbers(value) if isinstance(value, tuple) else _as_number(value)


@attrs.frozen(weakref_slot=False)
class Score:
    """A program's worth. Lower is better, in each part that the problem does not maximise.

    A fitness function may give one in place of a plain number or tuple. The field names of a
    `NamedTuple` in it label the page of `stgp report`.

    Attributes:
        value: A number, or a tuple compared in order. It is NaN if the program gave none. A type
            checker takes it for a `float`, so read a tuple from `values`.
        cases: A number for each case, for lexicase selection, in the value's direction.
        objectives: What the Pareto front trades off; the value and the size by default.
        invalid: How many cases were invalid. It is filled in for you.
        halted: How many cases met the step limit. It is filled in for you.
        descriptors: How the program behaves, which places it on the grid of `MapElites`.

    Example:
        >>> stgp.Score(3.0, cases=[1.0, 2.0]).value < 5
        True
        >>> stgp.Score((0, 12.5)).values
        (0, 12.5)
    """

    value: float = attrs.field(converter=as_value)
    cases: NDArray[np.float64] | None = attrs.field(
        default=None, converter=_as_cases, eq=_cases_key, repr=False
    )
    objectives: tuple[float, ...] | None = attrs.field(default=None, converter=_as_tuple)
    invalid: int = 0
    halted: int = 0
    descriptors: tuple[float, ...] | None = attrs.field(default=None, converter=_as_tuple)

    @property
    def values(self) -> tuple[float, ...]:
        """The value as a tuple, even if it is one number."""
        value = self.number_or_tuple
        return value if isinstance(value, tuple) else (value,)

    @property
    def number_or_tuple(self) -> ScoreValue:
        """`value`, with the type that covers both of its forms."""
        return self.value


NO_SCORE = Score(math.nan, invalid=1)
"""The score of a program that gave no value: it raised, or the fitness was NaN."""
HALTED = Score(math.nan, invalid=1, halted=1)
"""The score of a program whose `StepLimitError` escaped a fitness function."""


def read_directions(maximize: object) -> Directions:
    """Check what a user gave as `maximize=`."""
    is_several = isinstance(maximize, tuple | list)
    given = maximize if isinstance(maximize, tuple | list) else [maximize or False]
    if not given or not all(isinstance(x, int | np.bool_) and x in (0, 1) for x in given):
        raise StgpError(
            "`maximize=` takes True or False, or a tuple of those with one for each objective, "
            f"not {brief(maximize)}."
        )
    return tuple(map(bool, given)) if is_several else bool(given[0])


def maximizes_first(maximize: Directions) -> bool:
    """The direction of a value that is one number, of a tuple's first item, and of the cases."""
    return maximize[0] if isinstance(maximize, tuple) else maximize


def as_costs(values: Sequence[float], maximize: Directions) -> tuple[float, ...]:
    """The leading parts of a score, with those that are maximised negated."""
    directions = maximize if isinstance(maximize, tuple) else itertools.repeat(maximize)
    return tuple(
        -v if is_maximized else v for v, is_maximized in zip(values, directions, strict=False)
    )


def rank_key(score: Score, size: int, maximize: Directions) -> RankKey:
    """Lower is better: the invalid cases, then the value, then the halted cases, then the size."""
    value = score.number_or_tuple
    if isinstance(value, tuple):
        costs = as_costs(value, maximize) if maximize else value
        return (score.invalid, *costs, score.halted, size)
    if value != value:
        return (math.inf, 0, 0, size)
    return (score.invalid, -value if maximizes_first(maximize) else value, score.halted, size)


def checked_score(
    given: Score | ScoreValue, maximize: Directions, invalid: int = 0, halted: int = 0
) -> Score:
    """Make a `Score` of what a user's function returned, and count NaN and infinity as invalid.

    `invalid` and `halted` are stgp's own counts of such cases, where it ran the cases itself.
    """
    score = given if isinstance(given, Score) else Score(given)
    if score.cases is not None:
        invalid = max(invalid, len(score.cases) - int(np.isfinite(score.cases).sum()))
    invalid, halted = max(invalid, score.invalid), max(halted, score.halted)
    parts = *score.values, *(score.objectives or ()), *(score.descriptors or ())
    if all(-math.inf < number < math.inf for number in parts):
        if isinstance(maximize, tuple):
            _require_directions(score, maximize)
        same = (invalid, halted) == (score.invalid, score.halted)
        return score if same else attrs.evolve(score, invalid=invalid, halted=halted)
    if not invalid or score is NO_SCORE:
        return NO_SCORE
    if score is HALTED:
        return HALTED
    worst = -math.inf if maximizes_first(maximize) else math.inf
    return Score(worst, score.cases, None, invalid, halted)


def _require_directions(score: Score, maximize: tuple[bool, ...]) -> None:
    counts = {len(part) for part in (score.value, score.objectives) if isinstance(part, tuple)}
    if (counts or {1}) != {len(maximize)}:
        raise StgpError(
            f"`maximize=` has {len(maximize)} directions, but the fitness gave {brief(score)}. "
            "Give as many objectives, as a tuple or as `Score(value, objectives=...)`."
        )


def is_same_score(first: Score, second: Score) -> bool:
    """Unlike `==`, it takes two scores that both have no value to be the same."""
    return first == second or (first.value != first.value and second.value != second.value)


def mean_score(scores: Sequence[Score]) -> Score:
    """The mean of several scores of one noisy program; or the worst, if any has invalid cases."""
    worst = max(scores, key=lambda score: (score.value != score.value, score.invalid))
    if worst.invalid:
        return worst

    def mean(rows: Sequence[ArrayLike | None]) -> list[float] | None:
        alike = len({None if row is None else np.shape(row) for row in rows}) == 1
        return np.mean(np.array(rows), axis=0).tolist() if alike and rows[0] is not None else None

    values = mean([score.values for score in scores]) or worst.values
    return Score(
        tuple(values) if isinstance(worst.number_or_tuple, tuple) else values[0],
        mean([score.cases for score in scores]),
        mean([score.objectives for score in scores]),
        halted=max(score.halted for score in scores),
        descriptors=mean([score.descriptors for score in scores]),
    )
