"""Scoring programs on a pool of workers."""

from __future__ import annotations

import collections
import contextlib
import functools
import time
from collections.abc import Generator, Iterable, Iterator, Sequence
from typing import NamedTuple

import attrs
import numpy as np
from numpy.typing import NDArray

from stgp.errors import EvaluationError
from stgp.evaluation.measures import Evaluator, Measure, Round
from stgp.evaluation.score import NO_SCORE, Score
from stgp.grammar.codec import Encoded, encode
from stgp.interpreters.threads import count_within
from stgp.trees.expr import Expr
from stgp.workers.local import LocalPool
from stgp.workers.payload import Payload
from stgp.workers.pools import Failure, WorkerPool
from stgp.workers.verification import Verifier

_SECONDS_A_BATCH = 0.25
_STRIKES = 3
"""How often a program must kill its worker to be taken for the cause."""
_CASES_VERIFIED = 256
_FAILED_BATCH = "_failed_batch"
"""The attribute by which a worker's error tells the parent which programs it was scoring."""


@attrs.frozen(eq=False, slots=False)
class Terms:
    """All that a worker needs in order to score as the run does."""

    measure: Measure
    interpreter: str
    keep_cases: bool
    timeout: float | None

    def __getstate__(self) -> dict[str, object]:
        return attrs.asdict(self, recurse=False)

    @property
    def changeable(self) -> list[object]:
        """The parts that the user can change during a run: all but the cases, which may be many."""
        fields = attrs.asdict(self.measure, recurse=False)  # type: ignore[arg-type]
        return [value for name, value in fields.items() if name not in ("cases", "read")]

    def prepare(self) -> Evaluator:
        return self._direct

    @functools.cached_property
    def _direct(self) -> Evaluator:
        evaluator = self.measure.evaluator(self.interpreter, 1, self.keep_cases)
        evaluator.route.decide()  # Compiling must not count against a program's timeout.
        return evaluator

    @functools.cached_property
    def sheltered(self) -> Evaluator:
        """An evaluator in a process of its own, for a worker that we can neither stop nor watch."""
        return PoolEvaluator(self, self._direct, LocalPool(1, self.timeout), is_nested=True)


class _Batch(NamedTuple):
    first: int
    programs: Encoded
    round: Round
    is_sheltered: bool
    strikes: int = 0

    @property
    def span(self) -> slice:
        return slice(self.first, self.first + len(self.programs["trees"]))


class _Scored(NamedTuple):
    """`tried` and `handed_back` are what the batch added to those of the worker's `Route`."""

    scores: list[Score]
    tried: int
    handed_back: collections.Counter[str]


def _score(terms: Terms, batch: _Batch) -> _Scored:
    evaluator = terms.sheltered if batch.is_sheltered else terms.prepare()
    route = evaluator.route
    tried, handed_back = route.tried, route.handed_back.copy()
    try:
        scores = list(
            evaluator.scores(terms.measure.primitives.decode(batch.programs), batch.round)
        )
    except EvaluationError as error:
        vars(error)[_FAILED_BATCH] = batch.span
        raise
    return _Scored(scores, route.tried - tried, route.handed_back - handed_back)


class PoolEvaluator(Evaluator):
    """Scores programs on a pool's workers, with the problem as it stands at each call.

    A program that outruns the timeout, or kills its worker every time, has no score.

    Args:
        terms: What the workers are sent.
        local: An evaluator of the same terms in this process.
        pool: The workers.
        is_nested: Whether this process is itself a worker. Then its problem does not change, and
            it must not run the programs.
    """

    def __init__(
        self, terms: Terms, local: Evaluator, pool: WorkerPool, is_nested: bool = False
    ) -> None:
        self.route, self.vector_maths = local.route, local.vector_maths
        self._local, self._pool = local, pool
        self._payload = Payload(terms, terms.changeable)
        self._is_ours = isinstance(pool, LocalPool)
        self._needs_shelter = terms.timeout is not None and pool.timeout is None
        self._seconds_each = _SECONDS_A_BATCH / 8
        self._verifier = None
        if not is_nested:
            self._verifier = Verifier(
                local, self._unverified, pool, self._payload, terms.measure.maximize, terms.timeout
            )

    def errors(self, expr: Expr[object], cases: Iterable[object]) -> NDArray[np.float64]:
        return self._local.errors(expr, cases)

    def batches(self, exprs: Sequence[Expr[object]], round: Round) -> Iterator[Sequence[Score]]:
        with contextlib.closing(self._verified(list(exprs), round)) as scores:
            yield from ([score] for score in scores)

    def _verified(
        self, exprs: Sequence[Expr[object]], round: Round
    ) -> Generator[Score, None, None]:
        if self._verifier is None or not exprs:
            yield from self._unverified(exprs, round)
            return
        self._payload.refresh()
        scores: list[Score | None] = []
        try:
            with contextlib.closing(self._in_order(exprs, round)) as results:
                for score in results:
                    scores.append(score)
                    if len(scores) < len(exprs):  # The caller may not come back after the last.
                        yield score or NO_SCORE
        except EvaluationError as error:
            self._verifier.explain(error, exprs[vars(error).pop(_FAILED_BATCH, slice(1))], round)
            raise
        self._verifier.check([(e, s) for e, s in zip(exprs, scores, strict=True) if s], round)
        yield scores[-1] or NO_SCORE

    def _unverified(self, exprs: Sequence[Expr[object]], round: Round) -> Iterator[Score]:
        with contextlib.closing(self._in_order(exprs, round)) as results:
            yield from (score or NO_SCORE for score in results)

    def _in_order(
        self, exprs: Sequence[Expr[object]], round: Round
    ) -> Generator[Score | None, None, None]:
        """Each program's score, or `None` if it hangs or kills its worker."""
        started, given = time.perf_counter(), 0
        batches = collections.deque(self._batches(exprs, round))
        done: dict[int, Sequence[Score | None]] = {}
        with contextlib.closing(self._pool.run(self._payload, _score, batches)) as results:
            for batch, result in results:
                if not isinstance(result, Failure):
                    done[batch.first] = result.scores
                    self.route.note_native(result.tried, result.handed_back)
                elif again := self._retries(batch, result, exprs):
                    batches.extendleft(again[::-1])
                else:
                    done[batch.first] = [None]
                while given in done:
                    ready = done.pop(given)
                    given += len(ready)
                    self._seconds_each = (time.perf_counter() - started) * self._pool.size / given
                    yield from ready

    def _batches(self, exprs: Sequence[Expr[object]], round: Round) -> Iterator[_Batch]:
        """They shrink towards the end, so that the workers finish together."""
        most = 1 if self._pool.timeout else count_within(_SECONDS_A_BATCH, self._seconds_each)
        least = most // (50 if self._is_ours else 5) + 1
        first = 0
        while first < len(exprs):
            size = min(most, max(least, (len(exprs) - first) // (2 * self._pool.size)))
            yield _Batch(first, encode(exprs[first : first + size]), round, self._needs_shelter)
            first += size

    def _retries(
        self, batch: _Batch, failure: Failure, exprs: Sequence[Expr[object]]
    ) -> list[_Batch]:
        if not self._is_ours and not batch.is_sheltered:
            return [batch._replace(is_sheltered=True)]
        if len(places := range(len(exprs))[batch.span]) > 1:
            return [batch._replace(first=at, programs=encode([exprs[at]])) for at in places]
        is_guilty = failure is Failure.TIMED_OUT or batch.strikes + 1 == _STRIKES
        return [] if is_guilty else [batch._replace(strikes=batch.strikes + 1)]


def verify_pool(terms: Terms, pool: WorkerPool, exprs: Sequence[Expr[object]]) -> None:
    """Raise `StgpError` unless a pool scores some programs as this process does.

    This is for work in which the parent sees no scores, such as an experiment's trials.
    """
    terms = attrs.evolve(terms, interpreter="python")  # A few programs are not worth compiling for.
    round = Round(sample=None if (count := terms.measure.case_count) is None else _spread(count))
    with contextlib.suppress(EvaluationError):  # The work itself reports a bug in the user's code.
        list(PoolEvaluator(terms, terms.prepare(), pool).scores(exprs, round))


def _spread(count: int) -> tuple[int, ...]:
    return tuple(range(0, count, count // _CASES_VERIFIED + 1))
