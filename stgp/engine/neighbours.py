"""Mutants of the programs on a run's Pareto front, as candidates for the fitting of constants.

Selection soon loses a small program that lacks only a factor or an offset, since large programs
approximate the examples better. The front keeps it. A mutant of it that has the missing constant is
then exact, once that constant is fitted.
"""

from __future__ import annotations

import attrs
import numpy as np

from stgp.constants.optimizer import ConstantOptimizer
from stgp.engine.reproduction import Reproduction
from stgp.engine.settings import Settings
from stgp.evaluation.improver import Improved, ImproverContext
from stgp.population.individuals import Individuals
from stgp.variation.breeding import Breeder
from stgp.variation.generation import Grow
from stgp.variation.loops.breeding import MUTATE
from stgp.variation.mutation import (
    HoistMutation,
    InsertMutation,
    OneOf,
    PointMutation,
    ShrinkMutation,
    SubtreeMutation,
)

_MUTATION = OneOf(
    InsertMutation(),
    SubtreeMutation(Grow(2)),
    PointMutation(),
    ShrinkMutation(),
    HoistMutation(),
    weights=(6, 2, 1, 1, 0.5),
)
_MAX_MUTATIONS = 3
_SMALL = 8
"""Above this size, a program's chance of being a parent is inversely proportional to its size."""


@attrs.frozen
class FrontNeighbours:
    """An `Improver` that puts such mutants in place of the last children, just before fitting."""

    optimizer: ConstantOptimizer
    reproduction: Reproduction
    breeder: Breeder

    @staticmethod
    def of(optimizer: ConstantOptimizer, reproduction: Reproduction) -> FrontNeighbours | None:
        """`None` if the user chose the mutation or the breeding scheme, or turned mutation off."""
        settings, breeder = reproduction.settings, reproduction.breeders[0]
        is_default = settings.mutation == attrs.fields(Settings).mutation.default
        if not (optimizer.effort.last and is_default and settings.has_planned_breeding):
            return None
        if not breeder.variation.mutation_rate:
            return None
        variation = attrs.evolve(breeder.variation, mutation=_MUTATION)
        return FrontNeighbours(optimizer, reproduction, Breeder(breeder.space, variation, Grow()))

    def __call__(self, children: Individuals, context: ImproverContext) -> Improved:
        settings, rng = self.reproduction.settings, context.rng
        room = len(children) // settings.islands - settings.elites
        count = min(int(self.optimizer.effort.last * len(children)), room)
        is_due = count > 0 and context.parents is not None and self.optimizer.is_due(context)
        if not is_due or not len(front := context.front()):
            return Improved(children, 0)
        weights = 1 / np.maximum(front.sizes, _SMALL)
        parents = rng.choice(len(front), count + 1, p=weights / weights.sum())
        (forest,) = self.reproduction.without_scaling(front).individuals.forests
        mutations = 1 + rng.integers(_MAX_MUTATIONS, size=count)
        for done in range(_MAX_MUTATIONS):
            plan = np.where(mutations > done, MUTATE, 0).astype(np.uint8)
            forest, parents = self.breeder(plan, forest, parents, rng), np.arange(count + 1) % count
        neighbours = Individuals(children.species, (forest,))
        return Improved(Individuals.joined([children[:-count], neighbours]), 0)
