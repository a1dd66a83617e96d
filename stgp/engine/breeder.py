"""Making one generation's programs from the last, for one island or for a run that has none."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import Any, cast

import attrs
import numpy as np

from stgp.engine.settings import Settings
from stgp.engine.streams import Purpose, stream
from stgp.errors import StgpError, brief
from stgp.evaluation.measures import Round
from stgp.evaluation.population import Population
from stgp.operators.breeding import Pipeline, Variation, require_children
from stgp.operators.protocols import Rng, Survival, Tree
from stgp.operators.space import Space
from stgp.trees.expr import Expr
from stgp.trees.nodes import Node

_REDRAWS = 10
"""How often a starting program is drawn again because it is a duplicate."""


@attrs.frozen
class Breeder:
    """`size` is that of its population. Each method takes the number of the new generation."""

    settings: Settings
    space: Space
    size: int
    island: int = 0

    @property
    def survival(self) -> Survival | None:
        selection = self.settings.selection
        return cast(Survival, selection) if hasattr(selection, "survivors") else None

    def starters(self, number: int, given: Sequence[Tree] = ()) -> list[Tree]:
        settings, rng = self.settings, self._rng(number, Purpose.BREEDING)
        exprs, seen = list(given), {expr.nodes for expr in given}
        while len(exprs) < min(self.size, settings.evaluations or math.inf):
            for _ in range(_REDRAWS):
                expr = settings.generation(self.space, rng)
                if getattr(expr, "nodes", None) not in seen:
                    break
            exprs += self._checked([expr])
            seen.add(expr.nodes)
        return exprs

    def children(self, number: int, parents: Population) -> list[Tree]:
        settings, rng = self.settings, self._rng(number, Purpose.BREEDING)

        def select(count: int) -> list[Tree]:
            chosen = np.asarray(settings.selection(parents, count, rng))
            if chosen.shape != (count,) or chosen.dtype.kind not in "iu":
                raise StgpError(
                    f"The selection must give {count} indexes, but gave {brief(chosen)}."
                )
            if count and not -len(parents) <= chosen.min() <= chosen.max() < len(parents):
                raise StgpError(
                    f"The selection must give indexes below {len(parents)}, "
                    f"but gave {brief(chosen)}."
                )
            return list(map(parents.exprs.__getitem__, chosen.tolist()))

        # A lone program is its own elite, which would leave no room for a child.
        kept = 0 if self.survival else min(settings.elites, self.size - 1)
        elites = [parents.exprs[index] for index in parents.order[:kept].tolist()]
        variation = settings.variation(self.space.grammar.vocabulary.functions == ())
        if isinstance(settings.breeding, Pipeline):
            variation = self._checking(variation)
        bred = settings.breeding(select, self.size - len(elites), variation, self.space, rng)
        return elites + (bred if _is_stock((settings.breeding, variation)) else self._checked(bred))

    def survivors(self, rivals: Population) -> Population:
        """Under a selection that has parents compete with their children, those who stay."""
        survival = self.survival
        return rivals.take(survival.survivors(rivals, self.size)) if survival else rivals

    def round(self, number: int, cases: int | None) -> Round:
        """It is the same on every island, so that scores compare."""
        settings, sample = self.settings, None
        if cases and (count := math.ceil(cases * settings.case_rate)) < cases:
            rng = np.random.default_rng(stream(settings.seed, number, Purpose.SAMPLING))
            sample = tuple(np.sort(rng.choice(cases, count, replace=False)).tolist())
        return Round(stream(settings.seed, number, Purpose.SCORING), sample)

    def _rng(self, number: int, purpose: Purpose) -> Rng:
        return np.random.default_rng(stream(self.settings.seed, number, purpose, self.island))

    def _checked(self, exprs: Sequence[Tree]) -> list[Tree]:
        """Refuse any program that the set could not have made. Each node is tested once."""
        space, source = self.space, "A program that an operator made"
        for expr in exprs:
            if type(expr) is not Expr or expr not in space:
                space.check(expr, source)
        nodes = set[Node]().union(*[expr.nodes for expr in exprs])
        if doubtful := set(itertools.filterfalse(space.grammar.fits_any_scope, nodes)):
            for expr in exprs:
                if not doubtful.isdisjoint(expr.nodes):
                    space.check(expr, source)
        return list(exprs)

    def _checking(self, variation: Variation) -> Variation:
        """The same operators, with each child checked before another operator can be given it."""

        def cross(mother: Tree, father: Tree, space: Space, rng: Rng) -> list[Tree]:
            return self._checked(require_children(variation.crossover(mother, father, space, rng)))

        def mutate(parent: Tree, space: Space, rng: Rng) -> Tree:
            return self._checked([variation.mutation(parent, space, rng)])[0]

        return attrs.evolve(
            variation,
            crossover=variation.crossover if _is_stock(variation.crossover) else cross,
            mutation=variation.mutation if _is_stock(variation.mutation) else mutate,
        )


def _is_stock(part: Any) -> bool:
    """Whether an operator is wholly one of ours, whose children need no second look."""
    if isinstance(part, tuple):
        return all(map(_is_stock, part))
    if type(part).__module__.startswith("stgp.operators.") and attrs.has(type(part)):
        return _is_stock(attrs.astuple(part, recurse=False))
    return not callable(part)
