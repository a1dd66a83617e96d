"""The stage of a search that fits the continuous constants of promising children."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import attrs
import numpy as np
from numpy.typing import NDArray

from stgp.constants.differences import Differences, Residuals
from stgp.constants.least_squares import levenberg_marquardt
from stgp.constants.parameters import (
    Floats,
    NodeRanges,
    Parameters,
    Ranges,
    continuous_ranges,
    count_in_each,
)
from stgp.constants.simplex import nelder_mead
from stgp.constants.trials import Trials
from stgp.evaluation.context import Context, Improved
from stgp.evaluation.outputs import expected_floats
from stgp.evaluation.population import Population
from stgp.evaluation.problem import Problem
from stgp.operators.pareto import pareto_front
from stgp.population.forest import Indexes
from stgp.population.individuals import Individuals
from stgp.population.numbering import distinct


class Effort(NamedTuple):
    """How much a method does. Each share is of the generation's children.

    Attributes:
        period: It runs in every so many generations.
        best: The share that it fits because they rank highest.
        front: The most that it fits because no smaller child ranks higher.
        last: The share that it fits because they come last, where the engine puts new neighbours
            of the run's front.
        constants: The most constants of one program that move at a time.
        steps: The most steps of one fit.
    """

    period: int
    best: float
    front: float
    last: float
    constants: int
    steps: int


LEAST_SQUARES = Effort(period=2, best=0.01, front=0.01, last=0.2, constants=12, steps=30)
DERIVATIVE_FREE = Effort(period=4, best=0.006, front=0, last=0, constants=6, steps=25)

_SAMPLED = 0.1
"""The share of the children that is scored to choose among, when their scores cannot be kept."""
_EXACT = 1e-31
"""A squared error, as a share of the target's, that is only rounding."""
_STEPS_FOR_CONTENDERS = 5
_CONTENDING = 1.2
"""A contender's predicted error is within this factor of the least of any that is no larger."""


@attrs.frozen
class ConstantOptimizer:
    """An `Improver`. A fitted child replaces its original only if it ranks no lower.

    Attributes:
        ranges: Those of the continuous constants of each tree of an individual.
        has_examples: Whether programs give floats that should be near known ones.
        is_scaled: Whether each program ends in the two coefficients of linear scaling.
        is_forced: Whether to run even where the time is usually better spent on breeding.
    """

    ranges: tuple[Ranges, ...]
    has_examples: bool
    is_scaled: bool
    is_forced: bool

    @staticmethod
    def of(
        problem: Problem[..., Any], setting: bool | None, has_survival: bool
    ) -> ConstantOptimizer | None:
        """The stage for a value of `optimize_constants`, unless it would have nothing to do.

        `has_survival` says that selection keeps a front or a grid, which one score does not rank.
        """
        bred = problem.scaling.bodies if problem.scaling else problem.primitives
        ranges = tuple(map(continuous_ranges, bred.species.grammars))
        if setting is False or not any(ranges) or not problem.measure.can_run:
            return None
        has_examples = not problem.maximize and expected_floats(problem.measure) is not None
        has_several_aims = has_survival or isinstance(problem.maximize, tuple)
        if setting is None and has_several_aims and not has_examples:
            return None
        return ConstantOptimizer(ranges, has_examples, problem.scaling is not None, bool(setting))

    @property
    def effort(self) -> Effort:
        return LEAST_SQUARES if self.has_examples else DERIVATIVE_FREE

    def is_due(self, context: Context) -> bool:
        """Nelder-Mead waits for the first scores, which show whether the fitness is noisy."""
        wins = self.has_examples or (context.scorer.keeps_scores and context.number > 0)
        is_turn = context.number % self.effort.period == 0
        return (wins or self.is_forced) and is_turn and context.allowance > 0

    def __call__(self, children: Individuals, context: Context) -> Improved:
        trials = Trials(context)
        if self.is_due(context) and len(rows := self._with_constants(children)):
            rows, scored = self._promising(children, rows, context, trials)
            if len(rows):
                better, fitted = self._fitted(scored, context, trials)
                children = children.replacing(rows[better], fitted)
        return Improved(children, trials.spent)

    def _with_constants(self, children: Individuals) -> Indexes:
        """The first of each distinct child that has a constant to fit."""
        pairs = zip(self._node_ranges(children, reach=0), children.forests, strict=True)
        counts = np.sum([count_in_each(r.low < r.high, f.starts) for r, f in pairs], axis=0)
        rows = distinct(children.fingerprints)
        kept: Indexes = rows[counts[rows] > 0]
        return kept

    def _node_ranges(self, programs: Individuals, reach: float) -> list[NodeRanges]:
        """`reach` is the largest magnitude that a coefficient of linear scaling may take."""
        ranges = list(map(NodeRanges.of, programs.forests, self.ranges))
        if self.is_scaled:
            coefficients = programs.forests[0].starts[1:, None] - (2, 1)
            ranges[0].low[coefficients], ranges[0].high[coefficients] = -reach, reach
        return ranges

    def _promising(
        self, children: Individuals, rows: Indexes, context: Context, trials: Trials
    ) -> tuple[Indexes, Population]:
        """Those of some rows of the children that are worth fitting, with their scores."""
        effort, count, rng = self.effort, len(children), context.rng
        is_last = rows >= count - int(effort.last * count)
        if context.scorer.keeps_scores:  # The evaluation stage will find these in the cache.
            scored = context.scorer.score(children, context.round, context.deadline)
            scored = scored.take(rows := rows[: len(rows) * (len(scored) == count)])
        else:
            is_sampled = is_last | (rng.random(len(rows)) < _SAMPLED) | (rows == rows[0])
            rows, is_last = rows[is_sampled], is_last[is_sampled]
            scored = trials.scored(children.take(rows))
        if not len(rows) or scored.invalid.all():
            return rows[:0], scored
        valid = scored.eligible
        front = pareto_front(np.column_stack([scored.ranks[valid], scored.sizes[valid]]))
        groups = (
            valid[: math.ceil(effort.best * count)],
            valid[rng.permutation(front)[: math.ceil(effort.front * count)]],
            valid[is_last[valid]],
        )
        # Sorting by rank lets the best go first when the budget runs out.
        chosen = valid[np.isin(valid, np.concatenate(groups))]
        return rows[chosen], scored.take(chosen)

    def _fitted(
        self, before: Population, context: Context, trials: Trials
    ) -> tuple[Indexes, Individuals]:
        """The indexes of the programs that fitting has changed and not made worse, and those."""
        programs, effort = before.individuals, self.effort
        ranges = self._node_ranges(programs, reach=math.inf)
        parameters = Parameters.of(programs, ranges, effort.constants, context.rng)
        with trials.reserving(len(programs)):
            if self.has_examples:
                values = _by_least_squares(parameters, trials, effort.steps)
            else:
                values = _without_derivatives(parameters, trials, effort.steps, context)
        moved = np.flatnonzero((values != parameters.box.start).any(axis=1))
        fitted = parameters.programs_with(moved, values[moved])
        if not len(moved):
            return moved, fitted
        old, new = np.split(Population.joined([before.take(moved), trials.scored(fitted)]).ranks, 2)
        better = np.flatnonzero(new <= old)
        return moved[better], fitted.take(better)


def _by_least_squares(parameters: Parameters, trials: Trials, steps: int) -> Floats:
    """Every program takes one step, contenders a few, and only the leaders at each size more."""
    sizes = parameters.programs.sizes
    by_size, latest = np.argsort(sizes, kind="stable"), np.full(len(sizes), math.inf)
    no_larger = np.searchsorted(sizes[by_size], sizes, "right") - 1

    def is_worthwhile(
        step: int, rows: Indexes, errors: Floats, predicted: Floats
    ) -> NDArray[np.bool_]:
        latest[rows] = errors
        least = np.minimum.accumulate(latest[by_size])[no_larger[rows]]
        if step == 0:
            is_promising = predicted < 0.999 * errors
        elif step < _STEPS_FOR_CONTENDERS:
            is_promising = (predicted < 0.99 * errors) & (predicted < _CONTENDING * least)
        else:
            is_promising = (predicted < 0.9 * errors) & (errors <= least)
        return is_promising & (errors > _EXACT)

    residuals = Residuals(Differences(parameters, trials.outputs), trials.expected)
    return levenberg_marquardt(residuals, parameters.box, steps, is_worthwhile)[0]


def _without_derivatives(
    parameters: Parameters, trials: Trials, steps: int, context: Context
) -> Floats:
    """No step size is kept between generations, so each simplex is of a random scale."""

    def costs(rows: Indexes, values: Floats) -> Floats:
        return trials.costs(parameters.programs_with(rows, values))

    (start, low, high), rng = parameters.box, context.rng
    shares = np.ldexp(rng.choice((-1.0, 1.0), start.shape), rng.integers(-8, -1, (len(start), 1)))
    return nelder_mead(costs, parameters.box, shares * high - shares * low, steps)[0]
