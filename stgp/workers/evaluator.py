"""`PoolEvaluator`, which scores programs in batches on a pool of workers."""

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
from stgp.evaluation.evaluator import Conditions, Evaluator
from stgp.evaluation.measures import Measure
from stgp.evaluation.score import NO_SCORE, Score
from stgp.grammar.codec import Encoded, encode
from stgp.interpreters.threads import count_within
from stgp.trees.expr import Expr
from stgp.workers.local import LocalPool
from stgp.workers.payload import Payload
from stgp.workers.pools import JobFailure, WorkerPool
from stgp.workers.verification import Verifier

_SECONDS_PER_BATCH = 0.25
_MAX_CRASHES = 3
"""A program is invalid once its worker has died this many times while scoring it alone."""
_CASES_VERIFIED = 256
"""The most cases that `verify_pool` scores each program on."""
_FAILED_BATCH = "_failed_batch"
"""The attribute by which a worker's error tells the parent which programs it was scoring."""


@attrs.frozen(eq=False, slots=False)
class ScoringSetup:
    """All that a worker needs in order to score as the run does."""

    measure: Measure
    interpreter: str
    keep_cases: bool
    timeout: float | None

    def __getstate__(self) -> dict[str, object]:
        return attrs.asdict(self, recurse=False)  # Without the cached evaluators.

    @property
    def changeable(self) -> list[object]:
        """The parts that the user can change during a run: all but the cases, which may be many."""
        fields = attrs.asdict(self.measure, recurse=False)  # type: ignore[arg-type]
        return [value for name, value in fields.items() if name not in ("cases", "read")]

    @functools.cached_property
    def evaluator(self) -> Evaluator:
        """One that scores in the process that asks for it."""
        evaluator = self.measure.evaluator(self.interpreter, 1, self.keep_cases)
        evaluator.route.decide()  # Compiling must not count against a program's timeout.
        return evaluator

    @functools.cached_property
    def isolated_evaluator(self) -> Evaluator:
        """One that scores in a child process, which can be timed out or crash without harm.

        A worker of the user's executor needs this, since stgp can neither kill nor restart it.
        """
        return PoolEvaluator(self, self.evaluator, LocalPool(1, self.timeout), is_nested=True)


class _Batch(NamedTuple):
    """One job: some consecutive programs, of which the first has the index `first`."""

    first: int
    programs: Encoded
    conditions: Conditions
    is_isolated: bool
    crashes: int = 0

    @property
    def span(self) -> slice:
        return slice(self.first, self.first + len(self.programs["trees"]))


class _BatchScores(NamedTuple):
    """A worker's reply. `tried` and `handed_back` are what the batch added to its `Route`."""

    scores: list[Score]
    tried: int
    handed_back: collections.Counter[str]


def _compile(terms: ScoringSetup) -> None:
    _ = terms.evaluator


def _score(terms: ScoringSetup, batch: _Batch) -> _BatchScores:
    evaluator = terms.isolated_evaluator if batch.is_isolated else terms.evaluator
    route = evaluator.route
    tried, handed_back = route.tried, route.handed_back.copy()
    try:
        scores = list(
            evaluator.scores(terms.measure.primitives.decode(batch.programs), batch.conditions)
        )
    except EvaluationError as error:
        vars(error)[_FAILED_BATCH] = batch.span
        raise
    return _BatchScores(scores, route.tried - tried, route.handed_back - handed_back)


class PoolEvaluator(Evaluator):
    """Scores programs on a pool's workers, with the problem as it stands at each call.

    A program that outruns the timeout, or kills its worker every time, has no score.

    Args:
        terms: What the workers are sent.
        local: An evaluator of the same terms in this process.
        pool: The workers.
        is_nested: Whether this process is itself a worker. It then verifies no score, since a
            program that it ran itself could hang or crash it.
    """

    def __init__(
        self, terms: ScoringSetup, local: Evaluator, pool: WorkerPool, is_nested: bool = False
    ) -> None:
        self.route, self.vector_maths = local.route, local.vector_maths
        self._local, self._pool = local, pool
        self._payload = Payload(terms, terms.changeable, warm_up=_compile)
        self._is_local = isinstance(pool, LocalPool)
        self._needs_isolation = terms.timeout is not None and pool.timeout is None
        self._seconds_per_program = _SECONDS_PER_BATCH / 8
        self._verifier = None
        if not is_nested:
            self._verifier = Verifier(
                local, self._unverified, pool, self._payload, terms.measure.maximize, terms.timeout
            )

    def errors(self, expr: Expr[object], cases: Iterable[object]) -> NDArray[np.float64]:
        return self._local.errors(expr, cases)

    def batches(
        self, exprs: Sequence[Expr[object]], conditions: Conditions
    ) -> Iterator[Sequence[Score]]:
        with contextlib.closing(self._verified(list(exprs), conditions)) as scores:
            yield from ([score] for score in scores)

    def _verified(
        self, exprs: Sequence[Expr[object]], conditions: Conditions
    ) -> Generator[Score, None, None]:
        """Each score as it arrives, but for the last, which waits until the verifier has passed."""
        if self._verifier is None or not exprs:
            yield from self._unverified(exprs, conditions)
            return
        self._payload.refresh()
        scores: list[Score | None] = []
        try:
            with contextlib.closing(self._in_order(exprs, conditions)) as results:
                for score in results:
                    scores.append(score)
                    if len(scores) < len(exprs):  # A caller need not resume this after the last.
                        yield score or NO_SCORE
        except EvaluationError as error:
            self._verifier.explain(
                error, exprs[vars(error).pop(_FAILED_BATCH, slice(1))], conditions
            )
            raise
        self._verifier.check([(e, s) for e, s in zip(exprs, scores, strict=True) if s], conditions)
        yield scores[-1] or NO_SCORE

    def _unverified(self, exprs: Sequence[Expr[object]], conditions: Conditions) -> Iterator[Score]:
        with contextlib.closing(self._in_order(exprs, conditions)) as results:
            yield from (score or NO_SCORE for score in results)

    def _in_order(
        self, exprs: Sequence[Expr[object]], conditions: Conditions
    ) -> Generator[Score | None, None, None]:
        """Each program's score, or `None` if it hangs or kills its worker."""
        started, yielded = time.perf_counter(), 0
        batches = collections.deque(self._batches(exprs, conditions))
        done: dict[int, Sequence[Score | None]] = {}
        with contextlib.closing(self._pool.run(self._payload, _score, batches)) as results:
            for batch, result in results:
                if not isinstance(result, JobFailure):
                    done[batch.first] = result.scores
                    self.route.note_native(result.tried, result.handed_back)
                elif retries := self._retries(batch, result, exprs):
                    batches.extendleft(reversed(retries))
                else:
                    done[batch.first] = [None]
                while yielded in done:
                    ready = done.pop(yielded)
                    yielded += len(ready)
                    worker_seconds = (time.perf_counter() - started) * self._pool.size
                    self._seconds_per_program = worker_seconds / yielded
                    yield from ready

    def _batches(self, exprs: Sequence[Expr[object]], conditions: Conditions) -> Iterator[_Batch]:
        """Batches that shrink towards the end, so that the workers finish together."""
        # A pool times whole jobs, so under a timeout each job is one program.
        most = (
            1 if self._pool.timeout else count_within(_SECONDS_PER_BATCH, self._seconds_per_program)
        )
        # A job costs more to send to an external executor, so its smallest batch is larger.
        least = most // (50 if self._is_local else 5) + 1
        first = 0
        while first < len(exprs):
            size = min(most, max(least, (len(exprs) - first) // (2 * self._pool.size)))
            yield _Batch(
                first, encode(exprs[first : first + size]), conditions, self._needs_isolation
            )
            first += size

    def _retries(
        self, batch: _Batch, failure: JobFailure, exprs: Sequence[Expr[object]]
    ) -> list[_Batch]:
        """The jobs that replace a failed one; none if its one program is at fault."""
        if not self._is_local and not batch.is_isolated:
            return [batch._replace(is_isolated=True)]
        if len(indexes := range(len(exprs))[batch.span]) > 1:
            return [batch._replace(first=at, programs=encode([exprs[at]])) for at in indexes]
        is_at_fault = failure is JobFailure.TIMED_OUT or batch.crashes + 1 == _MAX_CRASHES
        return [] if is_at_fault else [batch._replace(crashes=batch.crashes + 1)]


def verify_pool(terms: ScoringSetup, pool: WorkerPool, exprs: Sequence[Expr[object]]) -> None:
    """Raise `StgpError` unless a pool scores some programs as this process does.

    This is for work in which the parent sees no scores, such as an experiment's trials.
    """
    terms = attrs.evolve(terms, interpreter="python")  # A few programs are not worth compiling for.
    count = terms.measure.case_count
    sample = None if count is None else tuple(range(0, count, count // _CASES_VERIFIED + 1))
    with contextlib.suppress(EvaluationError):  # The work itself reports a bug in the user's code.
        list(PoolEvaluator(terms, terms.evaluator, pool).scores(exprs, Conditions(sample=sample)))
