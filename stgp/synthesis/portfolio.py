"""Attempt after attempt, on as many cores as there are, until each output has a solution."""

from __future__ import annotations

import collections
import contextlib
import itertools
import math
import time
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence

import attrs

from stgp.errors import StgpError
from stgp.grammar.codec import Encoded, encode
from stgp.interpreters.threads import usable_cores
from stgp.runs import checked_seed, terminable
from stgp.storage import StrPath
from stgp.synthesis.attempts import AttemptPlan, Found, attempt, held_back
from stgp.synthesis.examples import read_examples
from stgp.synthesis.goal import PRIMITIVES, Goal
from stgp.synthesis.source import DEFAULT_NAME, identifiers, require_function_name, to_source
from stgp.trees.expr import Expr

_PLAIN = 13
"""A solution with no more nodes than this is taken at once."""
_SECOND_THOUGHTS = 4
"""How many more attempts may better a larger one."""


@attrs.frozen
class Synthesis:
    """`source` is a module that defines `solution`, and `exprs` has a tree for each output.

    `unmet` names the examples that it gets wrong. `held_back` of them all guided no attempt's
    search until it had something to choose between.
    """

    source: str
    exprs: tuple[Expr[object], ...]
    examples: int
    unmet: tuple[str, ...]
    held_back: int
    generation: int
    evaluations: int
    seconds: float
    seed: int
    interrupted: bool

    @property
    def solved(self) -> bool:
        return not self.unmet


def synthesize(
    examples: StrPath | Iterable[Mapping[str, object]],
    *,
    name: str = DEFAULT_NAME,
    seed: int | None = None,
    seconds: float = 60.0,
    workers: int | None = None,
    watch: Callable[[float, str], object] | None = None,
) -> Synthesis:
    """Find a function that meets some examples: a file of JSON lines, or mappings like them.

    The keys `output`, or `output1`, `output2` and so on, are the result, and the others are the
    parameters. `watch` is told the share of the time that is spent, and how things stand.
    """
    require_function_name(name)
    seed = checked_seed(seed=seed, seconds=seconds, workers=workers)
    started, given = time.monotonic(), read_examples(examples)
    names = identifiers([column.name for column in given.inputs], [p.name for p in PRIMITIVES])
    inputs = tuple(
        attrs.evolve(column, name=name) for column, name in zip(given.inputs, names, strict=True)
    )
    goals = _Goals([Goal(inputs, output) for output in given.outputs])
    race, interrupted = _Race(goals, seed, started + seconds), False
    try:
        with terminable(), contextlib.closing(race.run(workers or usable_cores())) as steps:
            for _ in steps:
                if watch:
                    watch((time.monotonic() - started) / seconds, race.standing)
    except KeyboardInterrupt:
        if not all(found.expr for found in race.best):
            raise
        interrupted = True
    exprs = tuple(found.expr for found in race.best if found.expr)
    if len(exprs) < len(goals.each):
        raise StgpError(f"Nothing was found for every output in {seconds:g} seconds; allow more.")
    failed = {
        index for goal, expr in zip(goals.each, exprs, strict=True) for index in goal.failures(expr)
    }
    return Synthesis(
        to_source(given, names, exprs, len(failed), name),
        exprs,
        len(given.places),
        tuple(given.places[index] for index in sorted(failed)),
        held_back(len(given.places)),
        max(found.generation for found in race.best),
        race.evaluations,
        time.monotonic() - started,
        seed,
        interrupted,
    )


@attrs.frozen
class _Goals:
    each: Sequence[Goal]

    def prepare(self) -> None:
        """A worker has nothing to do before its first attempt."""


def _attempt(goals: _Goals, plan: AttemptPlan) -> tuple[Encoded, Found]:
    found = attempt(goals.each[plan.goal], plan)
    return encode([found.expr] if found.expr else []), found._replace(expr=None)


class _Race:
    """Each goal's attempts count in the order of their numbers, whichever of them ends first."""

    def __init__(self, goals: _Goals, seed: int, deadline: float) -> None:
        count = len(goals.each)
        self.best = [Found(None, math.inf, 0)] * count
        self.evaluations = 0
        self._goals, self._seed, self._deadline = goals, seed, deadline
        self._begun, self._counted = [0] * count, [0] * count
        self._wanted = [math.inf] * count
        self._ended: dict[tuple[int, int], Found] = {}

    @property
    def standing(self) -> str:
        failures = ", ".join(f"{found.failures:g}" for found in self.best)
        return f"attempt {sum(self._counted)}, {self.evaluations:,} evaluations; unmet: {failures}"

    def run(self, width: int) -> Generator[None, None, None]:
        if width == 1:
            while plan := self._next():
                self._count(plan, attempt(self._goals.each[plan.goal], plan))
                yield
            return
        from stgp.workers.local import LocalPool
        from stgp.workers.payload import Payload
        from stgp.workers.pools import Failure

        jobs = collections.deque(filter(None, (self._next() for _ in range(width))))
        with (
            contextlib.closing(LocalPool(width)) as pool,
            contextlib.closing(pool.run(Payload(self._goals), _attempt, jobs)) as ended,
        ):
            for plan, result in ended:
                found = Found(None, math.inf, 0)
                if not isinstance(result, Failure):
                    exprs = self._goals.each[plan.goal].primitives.decode(result[0])
                    found = result[1]._replace(expr=next(iter(exprs), None))
                self._count(plan, found)
                yield
                if all(
                    counted >= wanted
                    for counted, wanted in zip(self._counted, self._wanted, strict=True)
                ):
                    return
                jobs.extend(filter(None, [self._next()]))

    def _next(self) -> AttemptPlan | None:
        """An attempt at the open goal that has had the fewest. Each goal gets at least one."""
        seconds = self._deadline - time.monotonic()
        pairs = zip(self._begun, itertools.count())
        open_ = [(n, goal) for n, goal in pairs if n < (self._wanted[goal] if seconds > 0 else 1)]
        if not open_:
            return None
        number, goal = min(open_)
        self._begun[goal] += 1
        return AttemptPlan(goal, number, self._seed, seconds)

    def _count(self, plan: AttemptPlan, found: Found) -> None:
        goal = plan.goal
        self._ended[goal, plan.number] = found
        while (
            self._counted[goal] < self._wanted[goal] and (goal, self._counted[goal]) in self._ended
        ):
            found = self._ended.pop((goal, self._counted[goal]))
            self._counted[goal] += 1
            self.evaluations += found.evaluations
            self.best[goal] = min(self.best[goal], found, key=lambda one: one.rank)
            if not found.failures:
                more = 0 if found.rank[1] <= _PLAIN else _SECOND_THOUGHTS
                self._wanted[goal] = min(self._wanted[goal], self._counted[goal] + more)
