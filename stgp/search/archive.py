"""The best programs of a run so far."""

from __future__ import annotations

from collections.abc import Sequence

import attrs
import numpy as np

from stgp.fitness.population import Population
from stgp.fitness.score import Score
from stgp.operators.pareto import crowding, distinct_rows, front_numbers
from stgp.trees.expr import Expr

MAX_TOP = 100
MAX_FRONT = 1000


@attrs.frozen
class Entry:
    """A program, its score on all the cases, and the generation in which it first appeared."""

    expr: Expr[object]
    score: Score
    generation: int


@attrs.frozen
class Archive:
    """Both are in order of rank. `front` holds what nothing beats in every objective."""

    top: tuple[Entry, ...] = ()
    front: tuple[Entry, ...] = ()

    @property
    def entries(self) -> list[Entry]:
        return list({entry.expr.nodes: entry for entry in (*self.top, *self.front)}.values())

    @staticmethod
    def of(entries: Sequence[Entry], maximize: bool) -> Archive:
        """Of equals, the earlier entry is kept."""
        pool = Population(
            [entry.expr for entry in entries], [entry.score for entry in entries], maximize
        )
        top = pool.order[:MAX_TOP].tolist()
        return Archive(tuple(entries[i] for i in top), tuple(entries[i] for i in _front(pool)))

    def merged(self, population: Population, generation: int) -> Archive:
        entries = {entry.expr.nodes: entry for entry in self.entries}
        seen = set()
        for index in [*_leaders(population), *_front(population)]:
            expr = population.exprs[index]
            if expr.nodes not in entries:
                seen.add(index)
                entries[expr.nodes] = Entry(expr, population.scores[index], generation)
        return Archive.of(list(entries.values()), population.maximize) if seen else self


def _leaders(population: Population) -> list[int]:
    found: dict[object, int] = {}
    for index in population.order.tolist():
        found.setdefault(population.exprs[index].nodes, index)
        if len(found) == MAX_TOP:
            break
    return list(found.values())


def _front(population: Population) -> list[int]:
    """One program for each point of the Pareto front. An invalid one is on no front."""
    pool = population.soundest
    if not len(pool) or population.invalid[pool[0]]:
        return []
    if population.scores[pool[0]].objectives is None:
        # Against size alone, the front is each program that is smaller than all better ones.
        sizes = np.array(population.sizes)[pool]
        chosen = pool[np.diff(np.minimum.accumulate(sizes), prepend=sizes[0] + 1) < 0]
    else:
        points = population.objectives
        firsts = distinct_rows(points)
        firsts = firsts[front_numbers(points[firsts]) == 0]
        spacing = crowding(points[firsts], np.zeros(len(firsts), np.intp))
        chosen = pool[np.sort(firsts[np.argsort(-spacing, kind="stable")[:MAX_FRONT]])]
    return list(chosen.tolist())
