"""What scores programs for a search."""

from __future__ import annotations

import abc
import contextlib
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeAlias

import attrs
import numpy as np
from numpy.typing import NDArray

from stgp.errors import StgpError
from stgp.evaluation.score import Score
from stgp.interpreters.routing import Route
from stgp.interpreters.runners import Stream
from stgp.trees.expr import Expr

Quietly: TypeAlias = Callable[[], contextlib.AbstractContextManager[object]]
"""Makes the context to score in."""

MOST_PROGRAMS = 2048
"""The most programs in a batch, which bounds the memory that their native form takes."""


@attrs.frozen
class Round:
    """The terms on which rivals are scored: their random numbers, and which cases count."""

    stream: Stream = (0,)
    sample: tuple[int, ...] | None = None


class Evaluator(abc.ABC):
    """A problem made ready to score programs with one interpreter."""

    route: Route
    vector_maths: str | None = None
    """Whose functions it uses, if those may round differently than `math` does."""

    @abc.abstractmethod
    def batches(self, exprs: Sequence[Expr[object]], round: Round) -> Iterator[Sequence[Score]]:
        """Each program's score, in order, a batch at a time, so that a caller can stop early.

        `exprs` may be `Individuals`, and a batch may be `ScoreArrays`.
        """

    def scores(self, exprs: Sequence[Expr[object]], round: Round) -> Iterator[Score]:
        """The same, one score at a time."""
        return itertools.chain.from_iterable(self.batches(exprs, round))

    def snapshot(self) -> object | None:
        """`None`, or an object that stays the same for as long as no score can have changed.

        Machine code has no noise and knows the globals that it reads, so it needs no testing.
        """
        return None

    def errors(self, expr: Expr[object], cases: Iterable[object]) -> NDArray[np.float64]:
        """A program's error on each of some other cases."""
        raise StgpError("Only a problem made from examples or states has an error for each case.")
