"""The best programs of a run so far."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import NamedTuple

import attrs
import numpy as np

from stgp.evaluation.population import Population
from stgp.evaluation.score import Directions, Key, Score
from stgp.evaluation.score_arrays import ScoreArrays, in_arrays
from stgp.operators.pareto import crowding, pareto_front
from stgp.population.forest import Indexes
from stgp.population.individuals import Individuals, Species
from stgp.population.numbering import distinct
from stgp.trees.expr import Expr

MAX_TOP = 100
MAX_FRONT = 1000

_MOST_WAITING_BYTES = 6 << 20
"""Merging costs less for many generations than for each, so it waits until they take this much."""
_BYTES_A_PROGRAM = 100
"""Apart from its trees and its cases."""


@attrs.frozen
class Entry:
    """A program, its score on all the cases, and the generation in which it first appeared."""

    expr: Expr[object]
    score: Score
    generation: int

    @property
    def has_value(self) -> bool:
        return self.score.value == self.score.value


class _Part(NamedTuple):
    population: Population
    generations: Indexes

    def entry(self, index: int) -> Entry:
        population = self.population
        return Entry(
            population.exprs[index], population.scores[index], int(self.generations[index])
        )

    def take(self, rows: Indexes) -> _Part:
        return _Part(self.population.take(rows), self.generations[rows])


@attrs.frozen(eq=False, slots=False)
class Archive:
    """`top` and `front` are in order of rank. Of equals, the earlier is kept.

    `front` holds what nothing beats in every objective. With `has_tuple_objectives`, the items of
    a tuple are objectives. Otherwise the tuple is one objective, compared item by item, and the
    size is the other.
    """

    species: Species
    maximize: Directions = False
    has_tuple_objectives: bool = False
    best: Entry | None = None
    best_key: Key | None = None
    _parts: tuple[_Part, ...] = ()
    """Programs that may belong, oldest first."""
    _waiting_bytes: int = 0

    @functools.cached_property
    def top(self) -> tuple[Entry, ...]:
        return self._entries(self._merged.population.order[:MAX_TOP]) if self._parts else ()

    @functools.cached_property
    def front(self) -> tuple[Entry, ...]:
        return self._entries(self._front(self._merged.population)) if self._parts else ()

    @property
    def entries(self) -> list[Entry]:
        return list(self._entries(self._merged.population.order)) if self._parts else []

    def front_since(self, generation: int) -> Population:
        """Those of the `front` that appeared in a generation or later. The archive has a `best`."""
        population, generations = self._merged
        rows = self._front(population)
        return population.take(rows[generations[rows] >= generation])

    def unknown(self, individuals: Individuals) -> Indexes:
        """The index of the first of each of some programs that the archive does not have."""
        if not self._parts:
            return distinct(individuals.fingerprints)
        own = self._merged.population.individuals.fingerprints
        return distinct(np.concatenate([own, individuals.fingerprints]))[len(own) :] - len(own)

    def holding(self, entries: Sequence[Entry]) -> Archive:
        """An archive of the best of some entries alone."""
        exprs = Individuals.of(self.species, [entry.expr for entry in entries])
        scores = in_arrays([entry.score for entry in entries])
        scores = scores.packed() if type(scores) is ScoreArrays else scores
        population = Population(exprs, scores, self.maximize)
        empty = Archive(self.species, self.maximize, self.has_tuple_objectives)
        return empty._with(_Part(population, np.array([e.generation for e in entries], np.int64)))

    def merged(self, population: Population, generation: int) -> Archive:
        return self._with(_Part(population, np.full(len(population), generation)))

    def _with(self, part: _Part) -> Archive:
        if not len(population := part.population):
            return self
        best, best_key, leader = self.best, self.best_key, population.order[0]
        if best_key is None or population.best_key < best_key:
            best, best_key = part.entry(leader), population.best_key
        if 4 * _bytes_of(population) > _MOST_WAITING_BYTES:
            part = part.take(self._notable(population))
        parts, waiting = self._parts, self._waiting_bytes
        if "_merged" in vars(self) or waiting > _MOST_WAITING_BYTES:
            parts, waiting = (self._merged,), 0
        parts, waiting = (*parts, part), waiting + _bytes_of(part.population)
        return Archive(
            self.species, self.maximize, self.has_tuple_objectives, best, best_key, parts, waiting
        )

    @functools.cached_property
    def _merged(self) -> _Part:
        populations, generations = zip(*self._parts, strict=True)
        whole = _Part(Population.joined(populations), np.concatenate(generations))
        notable = whole.take(self._notable(whole.population))
        return notable.take(distinct(notable.population.individuals.fingerprints))

    def _entries(self, rows: Indexes) -> tuple[Entry, ...]:
        population, generations = self._merged.take(rows)
        return tuple(map(Entry, population.exprs, population.scores, generations.tolist()))

    def _notable(self, population: Population) -> Indexes:
        """The best distinct programs and those on the front, in the order in which they stand."""
        order, count = population.order, 3 * MAX_TOP
        while True:
            firsts = distinct(population.individuals.take(order[:count]).fingerprints)
            if len(firsts) >= MAX_TOP or count >= len(order):
                break
            count *= 4
        is_notable = np.zeros(len(order), bool)
        is_notable[order[firsts[:MAX_TOP]]] = is_notable[self._front(population)] = True
        return is_notable.nonzero()[0]

    def _front(self, population: Population) -> Indexes:
        """One program for each point of the Pareto front. An invalid one is on no front."""
        pool = population.eligible
        if population.best_key[0]:
            return pool[:0]
        first = None if type(population.scores) is ScoreArrays else population.scores[pool[0]]
        if first is None or not (
            first.objectives or (self.has_tuple_objectives and isinstance(first.value, tuple))
        ):
            # Against size alone, the front is each program that is smaller than all better ones.
            least = np.minimum.accumulate(population.sizes[pool])
            return np.concatenate([pool[:1], pool[1:][least[1:] < least[:-1]]])
        points = population.objectives
        firsts = pareto_front(points)
        spacing = crowding(points[firsts], np.zeros(len(firsts), np.intp))
        chosen: Indexes = np.sort(firsts[np.argsort(-spacing, kind="stable")[:MAX_FRONT]])
        return pool[chosen]


def _bytes_of(population: Population) -> int:
    scores, size = population.scores, len(population) * _BYTES_A_PROGRAM
    for forest in population.individuals.forests:
        size += forest.nodes.nbytes + forest.values.nbytes
    if type(scores) is ScoreArrays:
        return size + (0 if scores.cases is None else scores.cases.nbytes)
    return size + len(scores) * (0 if scores[0].cases is None else scores[0].cases.nbytes)
