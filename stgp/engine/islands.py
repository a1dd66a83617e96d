"""The island model: parts of a population breed apart, and now and then the best move on.

A population is laid out island after island. Between two migrations each island makes a *voyage*
of several generations, which needs nothing from the others and so can run on any worker.
"""

from __future__ import annotations

import contextlib
import functools
import itertools
import math
import time
from typing import NamedTuple

import attrs

from stgp.engine.breeder import Breeder
from stgp.engine.settings import Settings
from stgp.evaluation.population import Population
from stgp.evaluation.score import Score
from stgp.evaluation.scorer import Scorer
from stgp.grammar.codec import Encoded, encode
from stgp.operators.protocols import Tree
from stgp.operators.space import Space
from stgp.workers.evaluator import Terms
from stgp.workers.payload import Payload
from stgp.workers.pools import WorkerPool


class _Voyage(NamedTuple):
    island: int
    programs: Encoded
    scores: list[Score]
    numbers: range
    seconds: float


class Landing(NamedTuple):
    """The programs of the last generation of some voyages, and how many came before them."""

    exprs: list[Tree]
    evaluations: int


@attrs.frozen(eq=False, slots=False)
class Archipelago:
    terms: Terms
    settings: Settings
    cache: bool

    def __getstate__(self) -> dict[str, object]:
        portable = attrs.evolve(self.settings, stop=None, executor=None, out=None, initial=())
        return {"terms": self.terms, "settings": portable, "cache": self.cache}

    def prepare(self) -> None:
        self.terms.prepare()

    def sail(
        self, population: Population, numbers: range, seconds: float, pool: WorkerPool | None
    ) -> Landing:
        """Take each island through some generations. The last of them is left to be scored."""
        parts = self._parts(population)
        if (numbers[0] - 1) % self.settings.migration_interval == 0 and numbers[0] > 1:
            parts = list(map(self._with_migrants, parts, [parts[-1], *parts]))
        voyages = [
            _Voyage(island, encode(part.exprs), list(part.scores), numbers, seconds)
            for island, part in enumerate(parts)
        ]
        if pool is None:
            ends = [
                _sail(self, voyage._replace(seconds=seconds / len(voyages))) for voyage in voyages
            ]
        else:
            self._payload.refresh()
            with contextlib.closing(pool.run_all(self._payload, _sail, voyages)) as results:
                ends = [end for _, end in sorted(results, key=lambda done: done[0].island)]
        decode = self.terms.measure.primitives.decode
        exprs = [expr for programs, _ in ends for expr in decode(programs)]
        return Landing(exprs, sum(spent for _, spent in ends))

    @functools.cached_property
    def _payload(self) -> Payload:
        return Payload(self, self.terms.changeable)

    @functools.cached_property
    def scorer(self) -> Scorer:
        terms = self.terms
        return Scorer(
            terms.measure,
            self.cache,
            lambda _: terms.sheltered if terms.timeout else terms.prepare(),
        )

    def breeder(self, island: int) -> Breeder:
        settings = self.settings
        space = Space.of(
            self.terms.measure.primitives, max_depth=settings.max_depth, max_size=settings.max_size
        )
        return Breeder(settings, space, self._size(island), island)

    def _size(self, island: int) -> int:
        return len(range(island, self.settings.population, self.settings.islands))

    def _parts(self, population: Population) -> list[Population]:
        # A generation that ran out of time may be short, and then some programs serve twice.
        indexes = itertools.cycle(range(len(population)))
        sizes = map(self._size, range(self.settings.islands))
        return [population.take(itertools.islice(indexes, size)) for size in sizes]

    def _with_migrants(self, home: Population, neighbour: Population) -> Population:
        count = min(self.settings.migrants, len(home) - 1)
        stayers = sorted(home.order[: len(home) - count].tolist())
        return home.take(stayers) + neighbour.take(neighbour.order[:count].tolist())


def _sail(archipelago: Archipelago, voyage: _Voyage) -> tuple[Encoded, int]:
    breeder, scorer = archipelago.breeder(voyage.island), archipelago.scorer
    measure, deadline, spent = scorer.measure, time.monotonic() + voyage.seconds, 0
    population = Population(
        measure.primitives.decode(voyage.programs), voyage.scores, measure.maximize
    )
    calls = scorer.calls
    for number in voyage.numbers:
        exprs = breeder.children(number, population)
        is_last = number == voyage.numbers[-1] or time.monotonic() >= deadline
        if not is_last or breeder.survival:
            rivals = [*population.exprs, *exprs] if breeder.survival else exprs
            scorer.score(rivals, breeder.round(number, measure.case_count), math.inf)
            population = breeder.survivors(scorer.population(rivals))
            exprs = list(population.exprs)
        if is_last:
            break
        spent += breeder.size
    return encode(exprs), spent if archipelago.cache else max(spent, scorer.calls - calls)
