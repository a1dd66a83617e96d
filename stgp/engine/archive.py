"""The best programs of a run so far."""

from __future__ import annotations

from collections.abc import Sequence

import attrs
import numpy as np

from stgp.evaluation.population import Population
from stgp.evaluation.score import Directions, Score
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

    @property
    def has_value(self) -> bool:
        return self.score.value == self.score.value


@attrs.frozen
class Archive:
    """Both are in order of rank. `front` holds what nothing beats in every objective.

    With `has_tuple_objectives`, the items of a tuple are objectives. Otherwise the tuple is one
    objective, compared item by item, and the size is the other.
    """

    maximize: Directions = False
    has_tuple_objectives: bool = False
    top: tuple[Entry, ...] = ()
    front: tuple[Entry, ...] = ()

    @property
    def entries(self) -> list[Entry]:
        return list({entry.expr.nodes: entry for entry in (*self.top, *self.front)}.values())

    def holding(self, entries: Sequence[Entry]) -> Archive:
        """An archive of the best of some entries alone. Of equals, the earlier is kept."""
        pool = Population(
            [entry.expr for entry in entries], [entry.score for entry in entries], self.maximize
        )
        top, front = pool.order[:MAX_TOP].tolist(), _front(pool, self.has_tuple_objectives)
        return attrs.evolve(
            self, top=tuple(entries[i] for i in top), front=tuple(entries[i] for i in front)
        )

    def merged(self, population: Population, generation: int) -> Archive:
        entries = {entry.expr.nodes: entry for entry in self.entries}
        seen = set()
        for index in [*_leaders(population), *_front(population, self.has_tuple_objectives)]:
            expr = population.exprs[index]
            if expr.nodes not in entries:
                seen.add(index)
                entries[expr.nodes] = Entry(expr, population.scores[index], generation)
        return self.holding(list(entries.values())) if seen else self


def _leaders(population: Population) -> list[int]:
    found: dict[object, int] = {}
    for index in population.order.tolist():
        found.setdefault(population.exprs[index].nodes, index)
        if len(found) == MAX_TOP:
            break
    return list(found.values())


def _front(population: Population, has_tuple_objectives: bool) -> list[int]:
    """One program for each point of the Pareto front. An invalid one is on no front."""
    pool = population.soundest
    if not len(pool) or population.invalid[pool[0]]:
        return []
    first = population.scores[pool[0]]
    if first.objectives is None and not (has_tuple_objectives and isinstance(first.value, tuple)):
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
