"""The Nelder-Mead method for many small problems at once, within bounds."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from stgp.aliases import Floats, Indexes
from stgp.constants.parameters import Box

Costs: TypeAlias = Callable[[Indexes, Floats], Floats]
"""Takes the indexes of some problems and a row of parameters for each. Lower costs are better."""


def nelder_mead(costs: Costs, box: Box, edges: Floats, steps: int) -> tuple[Floats, Floats]:
    """Minimise the cost of each of many small problems at once, within bounds, with no derivatives.

    There is no shrink step: a problem stops at the first step that fails to beat its worst vertex.

    Args:
        costs: `costs(rows, values)` gives the cost of the problems at some indexes, for a row of
            parameters each.
        box: Where each problem starts, and its bounds. A row's padding must come last.
        edges: The first move along each parameter.
        steps: The most steps to try.

    Returns:
        The best parameters of each problem, and their costs.

    Example:
        >>> from stgp.constants import Box, nelder_mead
        >>> def costs(rows, values):
        ...     return ((values - [1.0, -2.0]) ** 2).sum(axis=1)
        >>> box = Box(np.full((1, 2), 3.0), np.full((1, 2), -5.0), np.full((1, 2), 5.0))
        >>> best, _ = nelder_mead(costs, box, edges=np.ones((1, 2)), steps=60)
        >>> best.round(2).tolist()
        [[1.0, -2.0]]
    """
    count, width = box.start.shape
    dimensions = (box.low < box.high).sum(axis=1)
    is_inside = (box.low <= box.start + edges) & (box.start + edges <= box.high)
    moved = (box.start + np.where(is_inside, edges, -edges)).clip(box.low, box.high)
    points = box.start[:, None].repeat(width + 1, axis=1)
    points[:, np.arange(1, width + 1), np.arange(width)] = moved
    # A vertex that is only padding costs NaN, which sorts last.
    vertex_costs = np.full((count, width + 1), np.nan)
    rows, vertices = np.nonzero(np.arange(width + 1) <= dimensions[:, None])
    vertex_costs[rows, vertices] = costs(rows, points[rows, vertices])

    def probe(
        rows: Indexes, centroid: Floats, worst_point: Floats, factor: Floats
    ) -> tuple[Floats, Floats]:
        """Points on the line from the worst vertex through the centroid, and their costs."""
        point = (centroid + factor[:, None] * (centroid - worst_point)).clip(
            box.low[rows], box.high[rows]
        )
        return point, costs(rows, point) if len(rows) else np.zeros(0)

    rows = np.flatnonzero(dimensions)
    for _ in range(steps):
        order, last = np.argsort(vertex_costs[rows], axis=1, kind="stable"), dimensions[rows]
        ranked, each = np.take_along_axis(vertex_costs[rows], order, 1), np.arange(len(rows))
        best, second_worst, worst = ranked[:, 0], ranked[each, last - 1], ranked[each, last]
        vertex = order[each, last]
        # The centroid is of all the vertices but the worst, and the padding.
        weights = (np.argsort(order, axis=1) < last[:, None]) / last[:, None]
        centroid, worst_point = (
            (weights[:, :, None] * points[rows]).sum(axis=1),
            points[rows, vertex],
        )
        point, cost = probe(rows, centroid, worst_point, np.ones(len(rows)))
        # The reflection is followed by an expansion, or by a contraction on the better side.
        retried = np.flatnonzero((cost < best) | (cost >= second_worst))
        factor = np.where(cost < best, 2, np.where(cost < worst, 0.5, -0.5))
        other, other_cost = probe(
            rows[retried], centroid[retried], worst_point[retried], factor[retried]
        )
        is_lower = other_cost < cost[retried]
        point[retried[is_lower]], cost[retried[is_lower]] = other[is_lower], other_cost[is_lower]
        is_better = cost < worst
        rows, vertex = rows[is_better], vertex[is_better]
        points[rows, vertex], vertex_costs[rows, vertex] = point[is_better], cost[is_better]
        if not len(rows):
            break
    lowest = np.arange(count), np.nanargmin(vertex_costs, axis=1)
    return points[lowest], vertex_costs[lowest]
