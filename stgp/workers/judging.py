"""Scoring programs on a crew."""

from __future__ import annotations

import collections
import contextlib
import functools
import time
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import attrs
import numpy as np
from numpy.typing import NDArray

from stgp.fitness.judges import Judge, Measure, Round
from stgp.fitness.score import NO_SCORE, Score
from stgp.grammar.codec import Encoded, encode
from stgp.trees.expr import Expr
from stgp.workers.cargo import Cargo
from stgp.workers.crews import Crew, Lanes, Mishap

_SECONDS_A_BATCH = 0.25
_STRIKES = 3
"""How often a program must kill its worker to be taken for the cause."""


@attrs.frozen(eq=False, slots=False)
class Terms:
    """All that a worker needs in order to score as the run does."""

    measure: Measure
    interpreter: str
    keep_cases: bool
    timeout: float | None

    def __getstate__(self) -> dict[str, object]:
        return attrs.asdict(self, recurse=False)

    def prepare(self) -> Judge:
        return self._direct

    @functools.cached_property
    def _direct(self) -> Judge:
        judge = self.measure.judge(self.interpreter, 1, self.keep_cases)
        judge.route.decide()  # Compiling must not count against a program's timeout.
        return judge

    @functools.cached_property
    def sheltered(self) -> Judge:
        """A judge in a process of its own, for a worker that we can neither stop nor watch."""
        return CrewJudge(self, self._direct, Lanes(1, self.timeout))


class _Batch(NamedTuple):
    first: int
    programs: Encoded
    round: Round
    is_sheltered: bool
    strikes: int = 0


class _Scored(NamedTuple):
    """`tried` and `handed_back` are what the batch added to those of the worker's `Route`."""

    scores: list[Score]
    tried: int
    handed_back: collections.Counter[str]


def _score(terms: Terms, batch: _Batch) -> _Scored:
    judge = terms.sheltered if batch.is_sheltered else terms.prepare()
    route = judge.route
    tried, handed_back = route.tried, route.handed_back.copy()
    scores = list(judge.scores(terms.measure.primitives.decode(batch.programs), batch.round))
    return _Scored(scores, route.tried - tried, route.handed_back - handed_back)


class CrewJudge(Judge):
    """A program that outruns the timeout, or kills its worker every time, has no score."""

    def __init__(self, terms: Terms, local: Judge, crew: Crew) -> None:
        self.route, self.vector_maths = local.route, local.vector_maths
        self._local, self._crew, self._cargo = local, crew, Cargo.of(terms)
        self._is_ours = isinstance(crew, Lanes)
        self._has_timeout = terms.timeout is not None
        self._seconds_each = _SECONDS_A_BATCH / 8

    def errors(self, expr: Expr[object], cases: Iterable[object]) -> NDArray[np.float64]:
        return self._local.errors(expr, cases)

    def scores(self, exprs: Sequence[Expr[object]], round: Round) -> Iterator[Score]:
        started, given = time.monotonic(), 0
        batches = collections.deque(self._batches(exprs, round))
        done: dict[int, list[Score]] = {}
        with contextlib.closing(self._crew.work(self._cargo, _score, batches)) as results:
            for batch, result in results:
                if not isinstance(result, Mishap):
                    done[batch.first] = result.scores
                    self.route.note_native(result.tried, result.handed_back)
                elif again := self._retries(batch, result, exprs):
                    batches.extendleft(again[::-1])
                else:
                    done[batch.first] = [NO_SCORE]
                while given in done:
                    ready = done.pop(given)
                    given += len(ready)
                    self._seconds_each = (time.monotonic() - started) * self._crew.width / given
                    yield from ready

    def _batches(self, exprs: Sequence[Expr[object]], round: Round) -> Iterator[_Batch]:
        """They shrink towards the end, so that the workers finish together."""
        is_timed_here = self._has_timeout and self._is_ours
        most = 1 if is_timed_here else int(_SECONDS_A_BATCH / self._seconds_each) + 1
        least = most // (50 if self._is_ours else 5) + 1
        first = 0
        while first < len(exprs):
            size = min(most, max(least, (len(exprs) - first) // (2 * self._crew.width)))
            is_sheltered = self._has_timeout and not self._is_ours
            yield _Batch(first, encode(exprs[first : first + size]), round, is_sheltered)
            first += size

    def _retries(
        self, batch: _Batch, mishap: Mishap, exprs: Sequence[Expr[object]]
    ) -> list[_Batch]:
        count = len(batch.programs["trees"])
        if not self._is_ours and not batch.is_sheltered:
            return [batch._replace(is_sheltered=True)]
        if count > 1:
            places = range(batch.first, batch.first + count)
            return [batch._replace(first=at, programs=encode([exprs[at]])) for at in places]
        is_guilty = mishap is Mishap.LATE or batch.strikes + 1 == _STRIKES
        return [] if is_guilty else [batch._replace(strikes=batch.strikes + 1)]
