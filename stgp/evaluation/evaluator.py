"""`Evaluator`: the interface of everything that scores programs."""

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

WarningFilter: TypeAlias = Callable[[], contextlib.AbstractContextManager[object]]
"""Returns the context manager within which programs are scored. It hides NumPy's warnings."""

MAX_PROGRAMS = 2048
"""The largest batch, which bounds the memory that programs take in their native form."""


@attrs.frozen
class Conditions:
    """The conditions under which programs are scored, which are the same for all that compete.

    Attributes:
        stream: The seed of any random numbers that a program or the fitness draws.
        sample: The indexes of the cases to use, or `None` for all of them.
    """

    stream: Stream = (0,)
    sample: tuple[int, ...] | None = None


class Evaluator(abc.ABC):
    """Scores programs by one measure, with one interpreter."""

    route: Route
    """Which interpreter runs the programs, and why."""
    vector_maths: str | None = None
    """The library of vectorised functions that it uses, if those may round unlike `math`."""

    @abc.abstractmethod
    def batches(
        self, exprs: Sequence[Expr[object]], conditions: Conditions
    ) -> Iterator[Sequence[Score]]:
        """Each program's score, in order, a batch at a time, so that a caller can stop early.

        `exprs` may be `Individuals`, and a batch may be `ScoreArrays`.
        """

    def scores(self, exprs: Sequence[Expr[object]], conditions: Conditions) -> Iterator[Score]:
        """The same, one score at a time."""
        return itertools.chain.from_iterable(self.batches(exprs, conditions))

    def snapshot(self) -> object | None:
        """A token that is the same object for as long as no score can have changed, or `None`.

        Machine code has no noise, and knows which globals it reads, so it can give this guarantee.
        Without one, a run scores a few programs twice to detect noise and change.
        """
        return None

    def errors(self, expr: Expr[object], cases: Iterable[object]) -> NDArray[np.float64]:
        """A program's error on each of some other cases."""
        raise StgpError("Only a problem made from examples or states has an error for each case.")
