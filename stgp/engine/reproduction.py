"""The stages that make programs: generation, and selection with variation."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np

from stgp.aliases import Indexes, Rng
from stgp.engine.settings import Initial, Settings
from stgp.errors import StgpError, brief
from stgp.evaluation.linear_scaling import LinearScaling
from stgp.evaluation.population import Population
from stgp.evaluation.problem import Problem
from stgp.operators.branches import with_definitions
from stgp.population.forest import Forest
from stgp.population.individuals import Individuals, Species
from stgp.population.numbering import distinct
from stgp.representation import Representation
from stgp.trees.expr import Expr, Tree
from stgp.trees.nodes import Node
from stgp.variation.breeding import Breeder, Plan, PlannedBreeding
from stgp.variation.loops.breeding import GENERATE
from stgp.variation.space import Space

_REDRAWS = 10
"""How many times the duplicates in a new population are replaced by new programs."""


@attrs.frozen
class Reproduction:
    """Makes a run's programs.

    Attributes:
        settings: Those of the run.
        species: The grammars of the trees that are bred, which have no linear scaling.
        breeders: One for each tree of an individual.
        initial: The programs that the user gave to start with.
        scaling: The problem's linear scaling, if it has that.
    """

    settings: Settings
    species: Species
    breeders: tuple[Breeder, ...]
    initial: tuple[Tree, ...]
    scaling: LinearScaling | None = None

    @staticmethod
    def of(problem: Problem[..., Any], settings: Settings) -> Reproduction:
        """Raises `StgpError` if the settings do not suit the problem."""
        primitives, given = problem.primitives, settings.initial
        if scaling := problem.scaling:
            primitives, given = scaling.bodies, tuple(map(scaling.body_of, given))
        depths = _for_each_tree("max_depth", settings.max_depth, len(primitives.sets))
        sizes = _for_each_tree("max_size", settings.max_size, len(primitives.sets))
        if len(sizes) > 1 and not settings.has_planned_breeding:
            raise StgpError(
                "A `breeding=` scheme of your own works on one tree, but this problem has "
                f"{len(primitives.sets)}. Use `Exclusive()` or `Pipeline()`; a `crossover=` or "
                "`mutation=` of your own is given one tree at a time."
            )
        breeders = tuple(
            Breeder(
                Space.of(each, max_depth=depth, max_size=size),
                settings.variation(each.grammar.vocabulary.functions == ()),
                settings.generation,
            )
            for each, depth, size in zip(primitives.sets, depths, sizes, strict=True)
        )
        spaces = [breeder.space for breeder in breeders]
        initial = [_checked_initial(primitives, spaces, x, n) for n, x in enumerate(given, 1)]
        return Reproduction(settings, primitives.species, breeders, tuple(initial), scaling)

    def without_scaling(self, population: Population) -> Population:
        """A population as operators see it, with any linear scaling removed."""
        if self.scaling is None:
            return population
        return attrs.evolve(population, exprs=self.scaling.bodies_of(population.individuals))

    def generate(self, given: Sequence[Tree], count: int, rng: Rng) -> Individuals:
        """The given programs, then random ones up to `count`, which are distinct if they can be."""
        programs = Individuals.of(self.species, given)
        for redraws_left in range(_REDRAWS, -1, -1):
            if len(programs) >= count:
                break
            programs = Individuals.joined(
                [programs, self._random_programs(count - len(programs), rng)]
            )
            firsts = distinct(programs.fingerprints)
            kept = np.concatenate([np.arange(len(given)), firsts[firsts >= len(given)]])
            if redraws_left and len(kept) < len(programs):
                programs = programs.take(kept)
        return programs

    def select_and_vary(self, parents: Population, size: int, rng: Rng) -> Individuals:
        """The next generation of an island: its elites, and then children up to `size`."""
        settings, select = self.settings, self.settings.selection_method
        parents = self.without_scaling(parents)
        # A lone program is its own elite, which would leave no room for a child.
        elites = parents.order[: 0 if settings.has_survival else min(settings.elites, size - 1)]
        if not settings.has_planned_breeding:
            return self._breed_by_user_scheme(parents, elites, size - len(elites), rng)
        # Crossover pairs each parent with the next, so there is one more parent than children.
        chosen = np.concatenate([elites, select(parents, size - len(elites) + 1, rng)])
        copies = np.zeros(len(elites), np.uint8)  # A plan of 0 copies the parent.
        plans = [np.concatenate([copies, plan]) for plan in self._plans(size - len(elites), rng)]
        parts = zip(self.breeders, plans, parents.individuals.forests, strict=True)
        forests = [breeder(plan, forest, chosen, rng) for breeder, plan, forest in parts]
        return Individuals(self.species, tuple(forests))

    def _plans(self, count: int, rng: Rng) -> list[Plan]:
        """A plan for each tree. Each pair of children varies one tree, and copies the others."""
        breeding = self.settings.breeding
        assert isinstance(breeding, PlannedBreeding)
        plans = [breeding.plan(count, breeder.variation, rng) for breeder in self.breeders]
        if len(plans) == 1:
            return plans
        varied = rng.integers(len(plans), size=(count + 1) // 2).repeat(2)[:count]
        return [plan * (varied == tree) for tree, plan in enumerate(plans)]

    def _random_programs(self, count: int, rng: Rng) -> Individuals:
        plan, unused = np.full(count, GENERATE, np.uint8), np.zeros(0, np.int64)
        forests = [b(plan, Forest.of(b.space.grammar, []), unused, rng) for b in self.breeders]
        return Individuals(self.species, tuple(forests))

    def _breed_by_user_scheme(
        self, parents: Population, elites: Indexes, count: int, rng: Rng
    ) -> Individuals:
        def select(number: int) -> list[Tree]:
            return list(
                parents.individuals.take(self.settings.selection_method(parents, number, rng))
            )

        (breeder,), approved = self.breeders, set[Node]()
        children = list(
            self.settings.breeding(select, count, breeder.variation, breeder.space, rng)
        )
        if count and not children:
            raise StgpError(f"The breeding gave no children; it must give {count}.")
        for child in children:
            breeder.space.check_quickly(child, "A program that an operator made", approved)
        made = Individuals.of(self.species, children)
        return Individuals.joined([parents.individuals.take(elites), made])


def _for_each_tree(name: str, limit: int | Sequence[int], count: int) -> Sequence[int]:
    limits = limit if isinstance(limit, Sequence) else [limit] * count
    if len(limits) != count:
        raise StgpError(
            f"{name} takes one limit, or a tuple with one for each tree, which makes {count}, "
            f"but it is {brief(limit)}."
        )
    return limits


def _checked_initial(
    primitives: Representation[Any], spaces: Sequence[Space], given: Initial, number: int
) -> Tree:
    source = f"Initial program {number}"
    if not isinstance(given, Expr | str | tuple):
        raise StgpError(f"{source} is {brief(given)}, which is not a tree.")
    trees = list(primitives.species.trees(primitives.program(given)))
    for at, (space, label) in enumerate(zip(spaces, primitives.labels, strict=True)):
        if space.grammar.vocabulary.functions is not None:
            trees[at] = with_definitions(trees[at], space.slot.type)
        space.check(trees[at], source + label)
    return primitives.species.individual(trees)
