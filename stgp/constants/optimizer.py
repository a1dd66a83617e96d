"""The stage of a search that fits the continuous constants of promising children."""

from __future__ import annotations

import math
import os
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from stgp.constants.differences import Differences, Residuals
from stgp.constants.least_squares import levenberg_marquardt
from stgp.constants.parameters import (
    NodeRanges,
    Floats,
    Parameters,
    Ranges,
    continuous_ranges,
    count_in_each,
)
from stgp.constants.simplex import nelder_mead
from stgp.constants.trials import Trials
from stgp.errors import StgpError
from stgp.evaluation.context import Context, Improved
from stgp.evaluation.outputs import expected_floats
from stgp.evaluation.population import Population
from stgp.evaluation.problem import Problem
from stgp.population.forest import Indexes
from stgp.population.individuals import Individuals
from stgp.population.numbering import distinct

K = dict(period=2, best=.01, front=.01, rand=0, most=12, steps=30, free=1, gain=.1, race=1.2, nperiod=5, nbest=.01, nfront=0, nrand=0, nmost=6, nsteps=20, small=0, inject=.2, pow=1, floor=8, times=3, mix=(6,2,1,1,.5))


@attrs.frozen
class ConstantOptimizer:
    ranges: tuple[Ranges, ...]
    has_examples: bool
    is_scaled: bool

    @staticmethod
    def of(problem: Problem[..., Any], setting: bool | None) -> ConstantOptimizer | None:
        bred = problem.scaling.bodies if problem.scaling else problem.primitives
        ranges = tuple(map(continuous_ranges, bred.species.grammars))
        if setting is False or not any(ranges) or not problem.measure.can_run:
            return None
        has_examples = not problem.maximize and expected_floats(problem.measure) is not None
        return ConstantOptimizer(ranges, has_examples, problem.scaling is not None)

    def room(self, count, context):
        if context.parents is None or context.number % K["period"] or not self.has_examples: return 0
        return int(count * K["inject"])

    def __call__(self, children: Individuals, context: Context) -> Improved:
        trials = Trials(context)
        self_n = "" if self.has_examples else "n"
        if context.number % K[self_n + "period"] or not trials.left:
            return Improved(children, 0)
        rows, before = self._promising(children, context, trials, self_n)
        if not len(rows):
            return Improved(children, trials.spent)
        programs, trials.reserved = before.individuals, len(rows)
        parameters = Parameters.of(programs, self._bounds(programs, True), K[self_n + "most"], context.rng)
        if self.has_examples:
            values = _by_least_squares(parameters, trials)
        else:
            values = _without_derivatives(parameters, trials, context)
        moved, trials.reserved = np.flatnonzero((values != parameters.box.start).any(axis=1)), 0
        if not len(moved):
            return Improved(children, trials.spent)
        after = trials.scored(parameters.programs_with(moved, values[moved]))
        old, new = np.split(Population.joined([before.take(moved), after]).ranks, 2)
        kept, chosen = np.flatnonzero(new <= old), np.arange(len(children))
        chosen[rows[moved[kept]]] = len(children) + kept
        everyone = Individuals.joined([children, after.individuals])
        return Improved(everyone.take(chosen), trials.spent)

    def _bounds(self, programs: Individuals, has_scaling: bool) -> list[NodeRanges]:
        bounds = list(map(NodeRanges.of, programs.forests, self.ranges))
        if self.is_scaled:
            coefficients, (low, high) = programs.forests[0].starts[1:, None] - (2, 1), bounds[0]
            low[coefficients], high[coefficients] = (-math.inf, math.inf) if has_scaling else (0, 0)
        return bounds

    def _promising(self, children, context, trials, n):
        pairs = zip(self._bounds(children, False), children.forests, strict=True)
        counts = sum(count_in_each(low < high, forest.starts) for (low, high), forest in pairs)
        rows = distinct(children.fingerprints)
        rows = rows[counts[rows] > 0]
        q = lambda name: math.ceil(K[n + name] * len(children))
        if context.scorer.keeps_scores:
            scored = context.scorer.score(children, context.round, context.deadline)
            if len(scored) < len(children):
                rows = rows[:0]
            scored = scored.take(rows)
        else:
            rows = np.concatenate([rows[:1], context.rng.permutation(rows[1:])[: len(children) // 10]])
            scored = trials.scored(children.take(rows))
        if not len(rows):
            return rows, scored
        order = scored.order[scored.invalid[scored.order] == 0]
        sizes = scored.sizes[order]
        front = order[np.diff(np.minimum.accumulate(sizes), prepend=1 << 30) < 0]
        rng = context.rng
        rand = order[np.argsort(rng.exponential(size=len(order)) * sizes ** K["small"], kind="stable")]
        chosen = np.unique(np.concatenate([order[rows[order] >= len(children) - self.room(len(children), context)], order[: q("best")], rng.permutation(front)[: q("front")], rand[: q("rand")]]))
        return rows[chosen], scored.take(chosen)


def _by_least_squares(parameters: Parameters, trials: Trials) -> Floats:
    sizes = parameters.programs.sizes
    order = np.argsort(sizes, kind="stable"); least = np.full(len(sizes), math.inf)
    ends = order[np.searchsorted(sizes[order], sizes, "right") - 1]
    def is_worthwhile(step, rows, errors, hoped):
        least[rows] = errors
        records = np.empty(len(least)); records[order] = np.minimum.accumulate(least[order])
        record = records[ends][rows]
        if step < K["free"]:
            return (hoped < errors * .999) & (errors > 1e-31)
        if step >= 5:
            return (hoped < errors * (1 - K["gain"])) & (errors <= K.get("late", 1) * record) & (errors > 1e-31)
        return (hoped < errors * .99) & (hoped < K["race"] * record) & (errors > 1e-31)

    model = Residuals(Differences(parameters, trials.outputs), trials.expected)
    return levenberg_marquardt(model, parameters.box, K["steps"], is_worthwhile, K.get("damp", 1e-4))[0]


def _without_derivatives(parameters: Parameters, trials: Trials, context: Context) -> Floats:
    def costs(rows: Indexes, values: Floats) -> Floats:
        return trials.costs(parameters.programs_with(rows, values))

    start, low, high = parameters.box
    shares = 10 ** context.rng.uniform(-2.5, -0.7, (len(start), 1))
    edges = shares * (high - low) * context.rng.choice((-1, 1), start.shape)
    return nelder_mead(costs, parameters.box, edges, K["nsteps"])[0]
