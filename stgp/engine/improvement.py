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
from stgp.evaluation.context import Context, Improved, Improver
from stgp.evaluation.linear_scaling import LinearScaling
from stgp.evaluation.problem import Problem
from stgp.population.individuals import Individuals
from stgp.trees.expr import Expr
from stgp.trees.nodes import Node


def improver_of(
    problem: Problem[..., Any], settings: Settings, reproduction: Reproduction
) -> Improver | None:
    """Those that apply of: the front's neighbours, `improve`, linear scaling, fitting constants."""
    stages: list[Improver | None] = [
        settings.improve and functools.partial(_by_function, settings.improve, reproduction),
        functools.partial(_scaled, problem.scaling) if problem.scaling else None,
    ]
    if any(grammar.vocabulary.ephemerals for grammar in reproduction.species.grammars):
        # Other runs start sooner without these modules.
        from stgp.constants.optimizer import ConstantOptimizer
        from stgp.engine.neighbours import FrontNeighbours

        setting = settings.optimize_constants
        if optimizer := ConstantOptimizer.of(problem, setting, settings.has_survival):
            stages = [FrontNeighbours.of(optimizer, reproduction), *stages, optimizer]
    chosen = [stage for stage in stages if stage is not None]
    return functools.partial(_in_turn, chosen) if chosen else None


def _in_turn(stages: Sequence[Improver], children: Individuals, context: Context) -> Improved:
    total = 0
    for stage in stages:
        children, spent = stage(children, context)
        total, context = total + spent, attrs.evolve(context, allowance=context.allowance - spent)
    return Improved(children, total)


def _scaled(scaling: LinearScaling, bodies: Individuals, context: Context) -> Improved:
    """Scaling is part of scoring a program, so it adds no evaluations."""
    return Improved(scaling.fitted(bodies, context.outputs(), context.round, context.deadline), 0)


def _by_function(
    improve: Improve, reproduction: Reproduction, children: Individuals, context: Context
) -> Improved:
    given, species, approved = list(children), children.species, set[Node]()
    parents = context.parents and reproduction.as_bred(context.parents)
    made = improve(list(given), parents, context.rng)
    if not isinstance(made, Sequence) or len(made) != len(given):
        raise StgpError(
            f"`improve` must give a list of {len(given)} programs, one for each child, "
            f"but it gave {brief(made)}."
        )
    rows = [row for row, old in enumerate(given) if made[row] is not old and made[row] != old]
    for new in (changed := [made[row] for row in rows]):
        if not isinstance(new, Expr) or (species.root and new.node is not species.root):
            raise StgpError(f"`improve` gave {brief(new)}, which is not a whole program.")
        for breeder, tree in zip(reproduction.breeders, species.trees(new), strict=True):
            breeder.space.check_quickly(tree, "A program that `improve` made", approved)
    return Improved(
        children.replacing(np.array(rows, np.int64), Individuals.of(species, changed)), 0
    )
