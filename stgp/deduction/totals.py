"""Seeking the body of a lambda when only the total of its results is known, for each example."""

from __future__ import annotations

import itertools
import math
from collections.abc import Mapping
from typing import Any

import attrs
import numpy as np

from stgp.deduction.bodies import body_goal, body_rows, function_type, open_body
from stgp.deduction.constants import bank_constants
from stgp.deduction.context import stratified_sample
from stgp.deduction.fitting import linear_combinations
from stgp.deduction.goal import Goal
from stgp.deduction.search import Deduction, RuleTask, efforts
from stgp.deduction.shares import shares_of
from stgp.deduction.tracing import LambdaCalls
from stgp.deduction.wants import want_key
from stgp.enumeration import key_of
from stgp.trees.inverses import Total
from stgp.types.terms import BOOL, FLOAT, INT

_MAX_ROWS, _MAX_EXAMPLES, _MIN_EXAMPLES = 160, 24, 6
"""The limits on the calls and the examples over which bodies are summed."""
_FIRST_EFFORT = 10_000


def open_totals(
    search: Deduction, goal: Goal, calls: LambdaCalls, totals: Mapping[int, Any]
) -> None:
    """Open goals for a lambda's body, given the total of its results on each row.

    The results that the totals determine become the body's examples. If some remain unknown,
    enumerated bodies are also summed and compared with the totals.
    """
    result = function_type(goal).args[-1]
    if result == INT and any(isinstance(total, float) for total in totals.values()):
        if not all(math.isclose(total, round(total), abs_tol=1e-6) for total in totals.values()):
            return
        totals = {row: round(total) for row, total in totals.items()}  # Means times counts.
    if any(not calls[row] and not _may_be_empty(total) for row, total in totals.items()):
        return
    shares = shares_of(calls, totals, result == BOOL, search.counter)
    known = sum(share is not ... for own in shares.values() for share in own)
    # It is hardly chance if the parts of a few distinct items give many totals exactly.
    items = {key_of(args) for own in calls.values() for args in own}
    is_confirmed = result != FLOAT and len(items) < 0.9 * len(totals) and known > len(totals)
    penalty = goal.penalty + (goal.confirmation if is_confirmed else 0.5)
    open_body(search, attrs.evolve(goal, penalty=penalty), calls, shares)
    if result in (BOOL, INT, FLOAT) and known < sum(map(len, calls.values())):
        search.start(_sum_bodies(search, goal, calls, totals), goal)


def _may_be_empty(total: Any) -> bool:
    return 0 in total if isinstance(total, range) else not total


def _sum_bodies(
    search: Deduction, goal: Goal, calls: LambdaCalls, totals: Mapping[int, Any]
) -> RuleTask:
    """Enumerate bodies on all the calls of some examples, and see which add up to the totals."""
    yield _FIRST_EFFORT
    outer = goal.context.rows.values
    classes = {row: want_key(Total(total)) for row, total in totals.items() if calls[row]}
    order = stratified_sample(classes, outer, _MAX_EXAMPLES, search.rng)[::-1]
    ends = itertools.accumulate(len(calls[row]) for row in order)
    chosen = [row for row, end in zip(order, ends, strict=True) if end <= _MAX_ROWS]
    if not chosen or len(chosen) < min(len(order), _MIN_EXAMPLES):
        return
    rows = body_rows(goal, [outer[row] + args for row in chosen for args in calls[row]], False)
    body, positions = body_goal(goal, {}, 0.0), range(len(rows))
    constants = bank_constants(rows, {})
    context = search.context_on(rows, body.type, positions, constants, body.penalty + 1)
    counts = np.array([len(calls[row]) for row in chosen])
    starts = counts.cumsum() - counts
    lows, highs = np.array([_span(totals[row]) for row in chosen], float).T
    slack = body.tolerance * np.abs(lows).mean() * (body.type == FLOAT)
    last_count = 0
    for effort in efforts(_FIRST_EFFORT):
        yield effort
        index = context.index(body.type)
        count = min(len(index.programs), effort * 30 // len(rows))
        if count == last_count:
            continue
        last_count = count
        sums = np.add.reduceat(index.numbers(count, positions), starts, axis=1)
        is_right = ((lows - slack <= sums) & (sums <= highs + slack)).all(axis=1)
        for rank in np.flatnonzero(is_right)[: effort // 1000]:
            search.offer(body, context.bank.expr(index.programs.ids[rank]))
        if body.type != BOOL:
            for tree in linear_combinations(context, body.type, sums, lows, counts, slack):
                search.offer(body, tree)


def _span(total: Any) -> tuple[float, float]:
    return (total[0], total[-1]) if isinstance(total, range) else (total, total)
