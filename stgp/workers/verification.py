"""Checking that workers score as the parent does.

A payload carries all the state that can be sent. This check catches the rest: a library's setting,
an unpicklable object, or a file or environment variable that differs on another machine.
"""

from __future__ import annotations

import contextlib
import math
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeAlias

import numpy as np

from stgp.errors import EvaluationError, StgpError
from stgp.evaluation.evaluator import Conditions, Evaluator
from stgp.evaluation.score import Directions, RankKey, Score, rank_key
from stgp.trees.expr import Expr
from stgp.trees.nodes import Call
from stgp.workers.diagnosis import likely_causes
from stgp.workers.payload import Payload
from stgp.workers.pools import WorkerPool

_REPEATS = 8
"""How often each side must repeat its own score before a difference is not put down to noise."""
_ROUNDING = 1e-9
"""Another machine's libraries may round differently, by up to this share."""
_MAX_SAMPLE = 4
"""The most programs that one check scores again."""
_MAX_TIME_SHARE = 0.05
"""The share of a run's time that checks may take, beyond a first second."""

ScoredProgram: TypeAlias = tuple[Expr[object], Score]


class Verifier:
    """Scores a few programs again in the parent, and stops the run if the workers disagree.

    It checks each new best program, and some that use primitives which it has not checked yet. It
    runs only programs that a worker has finished, so none is known to hang or crash.

    Args:
        local: The parent's own evaluator.
        remote: Scores programs on the workers.
        pool: The workers.
        payload: What they were sent.
        maximize: Whether higher scores are better.
        timeout: The most seconds that a program may take.
    """

    def __init__(
        self,
        local: Evaluator,
        remote: Callable[[Sequence[Expr[object]], Conditions], Iterable[Score]],
        pool: WorkerPool,
        payload: Payload,
        maximize: Directions,
        timeout: float | None,
    ) -> None:
        self._local, self._remote, self._pool, self._payload = local, remote, pool, payload
        self._maximize, self._timeout = maximize, timeout
        self._best: RankKey = (math.inf,)
        self._checked_primitives: set[str] = set()
        self._is_noisy = False
        self._started, self._seconds_spent = time.perf_counter(), 0.0

    def check(self, scored: Sequence[ScoredProgram], conditions: Conditions) -> None:
        """Raise `StgpError` if the workers gave a score that this process would not."""
        started = time.perf_counter()
        is_affordable = self._seconds_spent <= _MAX_TIME_SHARE * (started - self._started) + 1
        if self._is_noisy or not is_affordable or not (sample := self._sample(scored)):
            return
        with self._payload.running_here():
            self._compare(sample, conditions)
        self._seconds_spent += time.perf_counter() - started

    def explain(
        self, error: EvaluationError, exprs: Sequence[Expr[object]], conditions: Conditions
    ) -> None:
        """Add the likely causes to a worker's error, if its programs do not raise here."""
        with self._payload.running_here():
            scores = self._score_here(exprs, conditions)
        if scores is not None:
            causes = likely_causes(self._pool, self._payload)
            error.args = (f"{error}\nThis happens on a worker, but not here. {causes}",)

    def _compare(self, sample: list[ScoredProgram], conditions: Conditions) -> None:
        for expr, there in sample:
            here = self._score_here([expr], conditions)
            if here is None or _agree(here[0], there):
                continue
            if not self._is_systematic(expr, conditions, here[0], there):
                self._is_noisy = True
                break
            causes = likely_causes(self._pool, self._payload)
            raise StgpError(
                f"The workers are not solving this process's problem: {expr} scores "
                f"{here[0].value} here, but {there.value} on a worker. {causes}"
            )

    def _sample(self, scored: Sequence[ScoredProgram]) -> list[ScoredProgram]:
        sample = []
        if scored and self._rank(best := min(scored, key=self._rank)) < self._best:
            sample.append(best)
            self._best = self._rank(best)
        # An invalid program's score says little, so the valid ones come first.
        for expr, score in sorted(scored, key=lambda pair: bool(pair[1].invalid)):
            used = {node.primitive.name for node in expr.nodes if isinstance(node, Call)}
            if len(sample) < _MAX_SAMPLE and not used <= self._checked_primitives:
                sample.append((expr, score))
                self._checked_primitives |= used
        return sample

    def _rank(self, scored: ScoredProgram) -> RankKey:
        return rank_key(scored[1], 0, self._maximize)

    def _score_here(
        self, exprs: Sequence[Expr[object]], conditions: Conditions
    ) -> list[Score] | None:
        """The parent's scores; `None` if it fails or times out, as when only workers have a GPU."""
        try:
            with _time_limit(self._timeout and self._timeout * len(exprs)):
                return list(self._local.scores(exprs, conditions))
        except (EvaluationError, _TimeLimitExceeded):
            return None

    def _is_systematic(
        self, expr: Expr[object], conditions: Conditions, here: Score, there: Score
    ) -> bool:
        """Whether each side keeps to its own score, which a noisy fitness does not."""
        for _ in range(_REPEATS):
            again = self._score_here([expr], conditions)
            if again is None or not _agree(again[0], here):
                return False
            if not all(_agree(score, there) for score in self._remote([expr], conditions)):
                return False
        return True


def _agree(a: Score, b: Score) -> bool:
    """Whether two scores have the same value, to within another machine's rounding."""
    if a.value == b.value:
        return True
    try:
        x, y = np.array(a.value, float), np.array(b.value, float)
    except OverflowError:  # An integer that is too large for a float.
        return False
    return x.shape == y.shape and np.allclose(
        x, y, rtol=_ROUNDING, atol=_ROUNDING**1.5, equal_nan=True
    )


class _TimeLimitExceeded(BaseException):
    """It is not an `Exception`, so that the user's code does not catch it."""


@contextlib.contextmanager
def _time_limit(seconds: float | None) -> Iterator[None]:
    """Raise `_TimeLimitExceeded` after some seconds, if SIGALRM is available and not in use."""
    if sys.platform != "win32":
        is_main = threading.current_thread() is threading.main_thread()
        if seconds and is_main and signal.getsignal(signal.SIGALRM) is signal.SIG_DFL:
            signal.signal(signal.SIGALRM, _raise_time_limit)
            signal.setitimer(signal.ITIMER_REAL, min(seconds, 1e8))
            try:
                yield
            finally:
                signal.setitimer(signal.ITIMER_REAL, 0)
                signal.signal(signal.SIGALRM, signal.SIG_DFL)
            return
    yield


def _raise_time_limit(*_: object) -> None:
    raise _TimeLimitExceeded
