"""The archive of a run: its best programs so far, and its Pareto front."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import NamedTuple

import attrs
import numpy as np

from stgp.aliases import Indexes
from stgp.evaluation.population import Population
from stgp.evaluation.score import Directions, RankKey, Score
from stgp.evaluation.score_arrays import ScoreArrays, in_arrays
from stgp.operators.pareto import crowding, pareto_front
from stgp.population.individuals import Individuals, Species
from stgp.population.numbering import distinct
from stgp.trees.expr import Expr

MAX_TOP = 100
MAX_FRONT = 1000

_MAX_UNMERGED_BYTES = 6 << 20
"""Merging many generations at once is cheaper, so it is put off until they take this much."""
_PROGRAM_BYTES = 100
"""The memory that a program takes apart from its trees and its cases."""


@attrs.frozen
class ArchiveEntry:
    """A program, its score on all the cases, and the generation in which it first appeared."""

    expr: Expr[object]
    score: Score
    generation: int

    @property
    def has_value(self) -> bool:
        """Whether its value is not NaN."""
        return self.score.value == self.score.value


class _Part(NamedTuple):
    """Some programs, and the generation in which each appeared."""

    population: Population
    generations: Indexes

    def entry(self, index: int) -> ArchiveEntry:
        population = self.population
        return ArchiveEntry(
            population.exprs[index], population.scores[index], int(self.generations[index])
        )

    def take(self, rows: Indexes) -> _Part:
        return _Part(self.population.take(rows), self.generations[rows])


@attrs.frozen(eq=False, slots=False)
class Archive:
    """An immutable record of the best programs of a run.

    `top` has the best distinct programs, and `front` those that no other beats in every objective.
    Both are in order of rank, and of equal programs the earlier is kept. With
    `has_tuple_objectives`, each item of a tuple is an objective. Otherwise the whole value is one
    objective, and the size is the other.

    Only `best` is kept up to date. The generations are merged when `top` or `front` is read.
    """

    species: Species
    maximize: Directions = False
    has_tuple_objectives: bool = False
    best: ArchiveEntry | None = None
    best_key: RankKey | None = None
    _parts: tuple[_Part, ...] = ()
    """The programs that may belong in `top` or `front`, oldest first."""
    _unmerged_bytes: int = 0

    @functools.cached_property
    def top(self) -> tuple[ArchiveEntry, ...]:
        return self._entries(self._merged.population.order[:MAX_TOP]) if self._parts else ()

    @functools.cached_property
    def front(self) -> tuple[ArchiveEntry, ...]:
        return self._entries(self._front(self._merged.population)) if self._parts else ()

    @property
    def entries(self) -> list[ArchiveEntry]:
        """All of `top` and `front`, in order of rank."""
        return list(self._entries(self._merged.population.order)) if self._parts else []

    def front_since(self, generation: int) -> Population:
        """The part of `front` that appeared in a generation or later. `best` must be set."""
        population, generations = self._merged
        rows = self._front(population)
        return population.take(rows[generations[rows] >= generation])

    def new_among(self, individuals: Individuals) -> Indexes:
        """The indexes of the distinct programs, among some, that the archive does not have."""
        if not self._parts:
            return distinct(individuals.fingerprints)
        own = self._merged.population.individuals.fingerprints
        return distinct(np.concatenate([own, individuals.fingerprints]))[len(own) :] - len(own)

    def with_only(self, entries: Sequence[ArchiveEntry]) -> Archive:
        """An archive of the same kind that has only the best of some entries."""
        exprs = Individuals.of(self.species, [entry.expr for entry in entries])
        scores = in_arrays([entry.score for entry in entries])
        scores = scores.packed() if type(scores) is ScoreArrays else scores
        population = Population(exprs, scores, self.maximize)
        empty = Archive(self.species, self.maximize, self.has_tuple_objectives)
        return empty._with_part(
            _Part(population, np.array([e.generation for e in entries], np.int64))
        )

    def with_generation(self, population: Population, generation: int) -> Archive:
        """The archive after a scored generation has been offered to it."""
        return self._with_part(_Part(population, np.full(len(population), generation)))

    def _with_part(self, part: _Part) -> Archive:
        if not len(population := part.population):
            return self
        best, best_key, leader = self.best, self.best_key, population.order[0]
        if best_key is None or population.best_key < best_key:
            best, best_key = part.entry(leader), population.best_key
        if 4 * _bytes_of(population) > _MAX_UNMERGED_BYTES:
            part = part.take(self._worth_keeping(population))
        parts, unmerged = self._parts, self._unmerged_bytes
        # A merge that has been cached is reused, so its cost is paid once.
        if "_merged" in vars(self) or unmerged > _MAX_UNMERGED_BYTES:
            parts, unmerged = (self._merged,), 0
        parts, unmerged = (*parts, part), unmerged + _bytes_of(part.population)
        return Archive(
            self.species, self.maximize, self.has_tuple_objectives, best, best_key, parts, unmerged
        )

    @functools.cached_property
    def _merged(self) -> _Part:
        """All the parts as one, with only the distinct programs that are worth keeping."""
        populations, generations = zip(*self._parts, strict=True)
        whole = _Part(Population.joined(populations), np.concatenate(generations))
        kept = whole.take(self._worth_keeping(whole.population))
        return kept.take(distinct(kept.population.individuals.fingerprints))

    def _entries(self, rows: Indexes) -> tuple[ArchiveEntry, ...]:
        population, generations = self._merged.take(rows)
        return tuple(map(ArchiveEntry, population.exprs, population.scores, generations.tolist()))

    def _worth_keeping(self, population: Population) -> Indexes:
        """The indexes, in rising order, of the best distinct programs and of those on the front."""
        order, count = population.order, 3 * MAX_TOP
        while True:
            firsts = distinct(population.individuals.take(order[:count]).fingerprints)
            if len(firsts) >= MAX_TOP or count >= len(order):
                break
            count *= 4
        is_kept = np.zeros(len(order), bool)
        is_kept[order[firsts[:MAX_TOP]]] = is_kept[self._front(population)] = True
        return is_kept.nonzero()[0]

    def _front(self, population: Population) -> Indexes:
        """One program for each point of the Pareto front. Invalid programs are left out."""
        pool = population.eligible
        if population.invalid[pool[0]]:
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
    scores, size = population.scores, len(population) * _PROGRAM_BYTES
    for forest in population.individuals.forests:
        size += forest.nodes.nbytes + forest.values.nbytes
    if type(scores) is ScoreArrays:
        return size + (0 if scores.cases is None else scores.cases.nbytes)
    return size + len(scores) * (0 if scores[0].cases is None else scores[0].cases.nbytes)
