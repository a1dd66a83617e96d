"""The stage between variation and evaluation, in which local search may improve the children."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np

from stgp.engine.reproduction import Reproduction
from stgp.engine.settings import Improve, Settings
from stgp.errors import StgpError, brief
from stgp.evaluation.improver import Improved, Improver, ImproverContext
from stgp.evaluation.linear_scaling import LinearScaling
from stgp.evaluation.problem import Problem
from stgp.population.individuals import Individuals
from stgp.trees.expr import Expr
from stgp.trees.nodes import Node


def improver_of(
    problem: Problem[..., Any], settings: Settings, reproduction: Reproduction
) -> Improver | None:
    """One improver for a run, or `None` if it needs none.

    It has those of these stages that apply, in order: mutants of the Pareto front, the user's
    `improve`, linear scaling, and the fitting of constants.
    """
    stages: list[Improver | None] = [
        settings.improve
        and functools.partial(_apply_user_function, settings.improve, reproduction),
        functools.partial(_apply_scaling, problem.scaling) if problem.scaling else None,
    ]
    if any(grammar.vocabulary.ephemerals for grammar in reproduction.species.grammars):
        # These are imported here so that runs without constants start sooner.
        from stgp.constants.optimizer import ConstantOptimizer
        from stgp.engine.neighbours import FrontNeighbours

        setting = settings.optimize_constants
        if optimizer := ConstantOptimizer.of(problem, setting, settings.has_survival):
            stages = [FrontNeighbours.of(optimizer, reproduction), *stages, optimizer]
    chosen = [stage for stage in stages if stage is not None]
    return functools.partial(_in_turn, chosen) if chosen else None


def _in_turn(
    stages: Sequence[Improver], children: Individuals, context: ImproverContext
) -> Improved:
    total = 0
    for stage in stages:
        children, spent = stage(children, context)
        total, context = total + spent, attrs.evolve(context, allowance=context.allowance - spent)
    return Improved(children, total)


def _apply_scaling(
    scaling: LinearScaling, bodies: Individuals, context: ImproverContext
) -> Improved:
    """Scaling is part of scoring a program, so it adds no evaluations."""
    return Improved(
        scaling.fitted(bodies, context.outputs(), context.conditions, context.deadline), 0
    )


def _apply_user_function(
    improve: Improve, reproduction: Reproduction, children: Individuals, context: ImproverContext
) -> Improved:
    """Call the user's `improve` on `Expr`s, and check each program that it changed."""
    given, species, approved = list(children), children.species, set[Node]()
    parents = context.parents and reproduction.without_scaling(context.parents)
    improved = improve(list(given), parents, context.rng)
    if not isinstance(improved, Sequence) or len(improved) != len(given):
        raise StgpError(
            f"`improve` must give a list of {len(given)} programs, one for each child, "
            f"but it gave {brief(improved)}."
        )
    rows = [
        row for row, old in enumerate(given) if improved[row] is not old and improved[row] != old
    ]
    changed = [improved[row] for row in rows]
    for new in changed:
        if not isinstance(new, Expr) or (species.root and new.node is not species.root):
            raise StgpError(f"`improve` gave {brief(new)}, which is not a whole program.")
        for breeder, tree in zip(reproduction.breeders, species.trees(new), strict=True):
            breeder.space.check_quickly(tree, "A program that `improve` made", approved)
    return Improved(
        children.replacing(np.array(rows, np.int64), Individuals.of(species, changed)), 0
    )
