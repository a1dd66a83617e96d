"""The stage of a search that fits the continuous constants of promising children."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import attrs
import numpy as np
from numpy.typing import NDArray

from stgp.aliases import Floats, Indexes
from stgp.constants.budget import BudgetedRunner
from stgp.constants.differences import FiniteDifferences, Residuals
from stgp.constants.least_squares import levenberg_marquardt
from stgp.constants.parameters import (
    NodeRanges,
    Parameters,
    TypeRanges,
    continuous_ranges,
    count_in_each,
)
from stgp.constants.simplex import nelder_mead
from stgp.evaluation.improver import Improved, ImproverContext
from stgp.evaluation.outputs import expected_floats
from stgp.evaluation.population import Population
from stgp.evaluation.problem import Problem
from stgp.operators.pareto import pareto_front
from stgp.population.individuals import Individuals
from stgp.population.numbering import distinct


class Effort(NamedTuple):
    """When a fitting method runs, and on which children. Each share is of all the children.

    Attributes:
        period: The method runs once in this many generations.
        best: The share that is fitted for ranking highest.
        front: The largest share that is fitted for being on the front of score against size.
        last: The share at the end of the children that is fitted. The engine puts mutants of the
            run's front there; see `engine/neighbours.py`.
        constants: The most constants of one program that move at a time.
        steps: The most steps of one fit.
    """

    period: int
    best: float
    front: float
    last: float
    constants: int
    steps: int


_LEAST_SQUARES = Effort(period=2, best=0.01, front=0.01, last=0.2, constants=12, steps=30)
_DERIVATIVE_FREE = Effort(period=4, best=0.006, front=0, last=0, constants=6, steps=25)

_SAMPLED_SHARE = 0.1
"""When scores are not cached, only this share of the children is scored to choose those to fit."""
_ROUNDING_ERROR = 1e-31
"""A squared error, as a share of the target's, that is only rounding."""
_STEPS_FOR_CONTENDERS = 5
"""A contender gets this many steps, after which only the best program of each size goes on."""
_CONTENDER_FACTOR = 1.2
"""A contender's predicted error is within this factor of the best among programs no larger."""


@attrs.frozen
class ConstantOptimizer:
    """An `Improver`. A fitted child replaces its original only if it ranks no lower.

    Attributes:
        ranges: For each tree of an individual, the ranges of its continuous constants.
        has_examples: Whether the problem is examples with float results, as least squares needs.
        is_scaled: Whether each program ends in the two coefficients of linear scaling.
        is_forced: Whether to run even where the time is usually better spent on breeding.
    """

    ranges: tuple[TypeRanges, ...]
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
        has_several_objectives = has_survival or isinstance(problem.maximize, tuple)
        if setting is None and has_several_objectives and not has_examples:
            return None
        return ConstantOptimizer(ranges, has_examples, problem.scaling is not None, bool(setting))

    @property
    def effort(self) -> Effort:
        return _LEAST_SQUARES if self.has_examples else _DERIVATIVE_FREE

    def is_due(self, context: ImproverContext) -> bool:
        """Whether to fit constants in this generation."""
        # Nelder-Mead does not pay on a noisy fitness, which only the first scores can reveal.
        pays = self.has_examples or (context.scorer.keeps_scores and context.number > 0)
        is_turn = context.number % self.effort.period == 0
        return (pays or self.is_forced) and is_turn and context.allowance > 0

    def __call__(self, children: Individuals, context: ImproverContext) -> Improved:
        runner = BudgetedRunner(context)
        if self.is_due(context) and len(rows := self._with_constants(children)):
            rows, scored = self._promising(children, rows, context, runner)
            if len(rows):
                better, fitted = self._fitted(scored, context, runner)
                children = children.replacing(rows[better], fitted)
        return Improved(children, runner.spent)

    def _with_constants(self, children: Individuals) -> Indexes:
        """The indexes of the distinct children that have a constant to fit."""
        pairs = zip(self._node_ranges(children, coefficient_limit=0), children.forests, strict=True)
        counts = np.sum([count_in_each(r.low < r.high, f.starts) for r, f in pairs], axis=0)
        rows = distinct(children.fingerprints)
        kept: Indexes = rows[counts[rows] > 0]
        return kept

    def _node_ranges(self, programs: Individuals, coefficient_limit: float) -> list[NodeRanges]:
        """The ranges in each forest. Linear scaling's coefficients lie within ± the limit."""
        ranges = list(map(NodeRanges.of, programs.forests, self.ranges))
        if self.is_scaled:
            # The slope and the intercept are the last two nodes of each tree.
            coefficients = programs.forests[0].starts[1:, None] - (2, 1)
            ranges[0].low[coefficients], ranges[0].high[coefficients] = (
                -coefficient_limit,
                coefficient_limit,
            )
        return ranges

    def _promising(
        self, children: Individuals, rows: Indexes, context: ImproverContext, runner: BudgetedRunner
    ) -> tuple[Indexes, Population]:
        """The indexes, among `rows`, of the children that are worth fitting, and their scores."""
        effort, count, rng = self.effort, len(children), context.rng
        is_last = rows >= count - int(effort.last * count)
        if context.scorer.keeps_scores:  # The evaluation stage will find these in the cache.
            scored = context.scorer.score(children, context.conditions, context.deadline)
            if len(scored) < count:  # The time ran out.
                return rows[:0], scored
            scored = scored.take(rows)
        else:
            is_sampled = is_last | (rng.random(len(rows)) < _SAMPLED_SHARE) | (rows == rows[0])
            rows, is_last = rows[is_sampled], is_last[is_sampled]
            scored = runner.scored(children.take(rows))
        if scored.invalid.all():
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
        self, before: Population, context: ImproverContext, runner: BudgetedRunner
    ) -> tuple[Indexes, Individuals]:
        """The indexes and new forms of the programs that fitting changed and made no worse."""
        programs, effort = before.individuals, self.effort
        ranges = self._node_ranges(programs, coefficient_limit=math.inf)
        parameters = Parameters.of(programs, ranges, effort.constants, context.rng)
        with runner.reserving(len(programs)):  # For scoring the results.
            if self.has_examples:
                values = _by_least_squares(parameters, runner, effort.steps)
            else:
                values = _without_derivatives(parameters, runner, effort.steps, context)
        moved = np.flatnonzero((values != parameters.box.start).any(axis=1))
        fitted = parameters.programs_with(moved, values[moved])
        if not len(moved):
            return moved, fitted
        old, new = np.split(Population.joined([before.take(moved), runner.scored(fitted)]).ranks, 2)
        better = np.flatnonzero(new <= old)
        return moved[better], fitted.take(better)


def _by_least_squares(parameters: Parameters, runner: BudgetedRunner, steps: int) -> Floats:
    """Every program takes one step, contenders a few, and only the leaders at each size more."""
    sizes = parameters.programs.sizes
    by_size, latest_errors = np.argsort(sizes, kind="stable"), np.full(len(sizes), math.inf)
    # For each program, the last position in `by_size` of a program of its own size.
    no_larger = np.searchsorted(sizes[by_size], sizes, "right") - 1

    def is_worthwhile(
        step: int, rows: Indexes, errors: Floats, predicted: Floats
    ) -> NDArray[np.bool_]:
        latest_errors[rows] = errors
        to_match = np.minimum.accumulate(latest_errors[by_size])[no_larger[rows]]
        if step == 0:
            is_promising = predicted < 0.999 * errors
        elif step < _STEPS_FOR_CONTENDERS:
            is_promising = (predicted < 0.99 * errors) & (predicted < _CONTENDER_FACTOR * to_match)
        else:
            is_promising = (predicted < 0.9 * errors) & (errors <= to_match)
        return is_promising & (errors > _ROUNDING_ERROR)

    residuals = Residuals(FiniteDifferences(parameters, runner.outputs), runner.expected)
    return levenberg_marquardt(residuals, parameters.box, steps, is_worthwhile)[0]


def _without_derivatives(
    parameters: Parameters, runner: BudgetedRunner, steps: int, context: ImproverContext
) -> Floats:
    """Nelder-Mead, from simplexes whose edges are 1/256 to 1/4 of each constant's range.

    The scale is random because no step size is kept from one generation to the next.
    """

    def costs(rows: Indexes, values: Floats) -> Floats:
        return runner.costs(parameters.programs_with(rows, values))

    (start, low, high), rng = parameters.box, context.rng
    shares = np.ldexp(rng.choice((-1.0, 1.0), start.shape), rng.integers(-8, -1, (len(start), 1)))
    return nelder_mead(costs, parameters.box, shares * high - shares * low, steps)[0]
