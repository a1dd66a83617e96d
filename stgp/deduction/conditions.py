"""The rule that learns conditions over partial solutions.

An *answer* is a program that is right on some of a goal's rows. A condition that holds only on such
rows sends them to the answer, and the other rows become a goal of their own. So a chain of
conditions is built one at a time, and each branch may be deduced in any way.
"""

from __future__ import annotations

import collections
import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from stgp import library
from stgp.deduction.context import data_size
from stgp.deduction.cost import BRANCH_COST, cost
from stgp.deduction.givens import GivenArgument
from stgp.deduction.goal import Goal
from stgp.deduction.inverting import InverseStep
from stgp.deduction.likelihood import BITS_PER_NODE
from stgp.deduction.predicates import Predicate, RowMask, predicates_within
from stgp.deduction.search import Deduction, RuleTask, efforts
from stgp.deduction.wants import accepts, want_key
from stgp.trees.expr import Expr, Tree
from stgp.trees.inverses import Total
from stgp.trees.nodes import Constant
from stgp.types.terms import BOOL

_MAX_CONSTANT_ANSWERS = 4
_MAX_CLASSES = 10
_MIN_ROWS_OF_A_SIDE = 10
_FIRST_EFFORT = 6000


class _Split(NamedTuple):
    """A candidate branch: `answer` is used on the rows where `test` holds."""

    penalty: float
    test: Predicate
    answer: Tree


def split_by_condition(search: Deduction, goal: Goal) -> RuleTask:
    """For each likely pair of an answer and a condition, open a goal for the other rows."""
    if len(goal.wanted) < 2 or any(isinstance(want, Total) for want in goal.wanted.values()):
        return
    if goal.type == BOOL:
        yield from _offer_tests(search, goal)
        return
    if goal.type not in search.language.branches:
        return
    if goal is search.root:
        search.start(_seek_answers(search, goal), goal, 1.0)
    distinct_values = len(set(map(want_key, goal.wanted.values())))
    has_few_values = distinct_values <= min(_MAX_CLASSES, len(goal.wanted) / 3)
    cheapest: dict[bytes, float] = {}
    for effort in efforts(_FIRST_EFFORT):
        yield effort
        breadth = math.sqrt(effort / _FIRST_EFFORT)
        splits = [
            _Split(_penalty(test, answer, right, has_few_values), test, answer)
            for answer, right in _answers(search, goal, effort, breadth)
            for test in predicates_within(goal, right, effort, breadth)
        ]
        splits.sort(key=lambda split: split.penalty)
        for split in splits[: int(2 * breadth)]:
            key, split_cost = split.test.holds.tobytes(), cost(split.test.tree) + cost(split.answer)
            if split_cost < cheapest.get(key, math.inf):
                cheapest[key] = split_cost
                _open_rest(search, goal, split, math.log2(len(cheapest)))


def _seek_answers(search: Deduction, goal: Goal) -> RuleTask:
    """Open a goal for each side of the simplest conditions, in case the bank has no answer.

    A program that solves one side is a near miss for the whole goal, and `_answers` picks it up.
    """
    context, seen = goal.context, set()
    for rank in itertools.count():
        yield _FIRST_EFFORT + 1000 * rank
        ids = context.index(BOOL).programs.ids
        if rank >= len(ids):
            return
        column = context.rows.column(context.bank.expr(ids[rank]))
        for value in True, False:
            side = tuple(row for row in goal.wanted if column[row] is value)
            is_about_half = 0.3 < len(side) / len(goal.wanted) < 0.7
            if is_about_half and len(side) > _MIN_ROWS_OF_A_SIDE and side not in seen:
                seen.add(side)
                wanted = {row: goal.wanted[row] for row in side}
                penalty = 1.5 + 1.5 * math.log2(len(seen))
                search.open(goal.subgoal(lambda tree: tree, goal.type, wanted, 0, penalty))


def _open_rest(search: Deduction, goal: Goal, split: _Split, penalty: float) -> None:
    """Open the goal for the other arm of a split's branch."""
    test, branch = split.test, search.language.branches[goal.type]

    def wrap(rest: Tree) -> Tree:
        arms = (rest, split.answer) if test.is_negated else (split.answer, rest)
        return Expr.of(branch, [test.tree, *arms])

    wanted = dict(itertools.compress(goal.wanted.items(), ~test.holds))
    split_cost = BRANCH_COST + cost(test.tree) + cost(split.answer)
    search.open(goal.subgoal(wrap, goal.type, wanted, split_cost, split.penalty + penalty))


def _penalty(test: Predicate, answer: Tree, right: RowMask, has_few_values: bool) -> float:
    """The penalty of a split. It is low if the test picks all the rows where the answer is right.

    `right` marks those rows. `has_few_values` says that the goal wants few distinct values, which
    makes any condition likelier.
    """
    total, right_count, picked_count = len(right), int(right.sum()), int(test.holds.sum())
    coincidence = _coincidence(test, right, (answer.size - 1) / (2 + right_count / 3))
    if has_few_values and picked_count == right_count:
        return min(coincidence, 1) / 4
    cap = 6.0 if picked_count < right_count else 2.5
    return (
        min(coincidence + 2 * coincidence**2, cap)
        + (1 - picked_count / right_count)
        + 1.5 * (1 - picked_count / total)
    )


def _coincidence(test: Predicate, right: RowMask, more_nodes: float = 0) -> float:
    """How far a test looks like a coincidence; below 1, it hardly does.

    This is the bits needed to write the test, over the bits of surprise that all its rows are
    `right`.
    """
    total, right_count, picked_count = len(right), int(right.sum()), int(test.holds.sum())
    evidence = math.log2(math.comb(total, picked_count)) - math.log2(
        math.comb(right_count, picked_count)
    )
    values = (node.value for node in test.tree.nodes if isinstance(node, Constant))
    characters = sum(len(value) - 1 for value in values if isinstance(value, str) and value)
    return BITS_PER_NODE * (cost(test.tree) + more_nodes + characters / 2) / (evidence + 4)


def _answers(
    search: Deduction, goal: Goal, effort: int, breadth: float
) -> Iterator[tuple[Tree, RowMask]]:
    """Each program that is right on only some of a goal's rows, with a mask of those rows."""
    rows, seen = goal.context.rows, set()
    nearest = search.solutions.nearest(int(breadth) + 1) if goal is search.root else []
    for tree in (*_constant_answers(goal), *_enumerated_answers(goal, effort, breadth), *nearest):
        column = rows.column(tree)
        right = np.array([accepts(w, column[row], goal.slack) for row, w in goal.wanted.items()])
        rows.counter.work += len(right) / 2
        if right.all():
            search.offer(goal, tree)
        elif right.any() and right.tobytes() not in seen:
            seen.add(right.tobytes())
            search.note(goal, tree)
            yield tree, right


def _constant_answers(goal: Goal) -> Iterator[Tree]:
    """The commonest wanted values, and that of the smallest row, which may be a base case."""
    rows, exact = goal.context.rows, goal.exact
    keys = {row: want_key((value,)) for row, value in exact.items()}
    values = {key: exact[row] for row, key in keys.items()}
    counts = collections.Counter(keys.values()).most_common(_MAX_CONSTANT_ANSWERS)
    chosen = [key for key, count in counts if count > max(1, len(keys) / 20) or len(values) <= 4]
    if keys:
        chosen.append(keys[min(keys, key=lambda row: data_size(rows.values[row]))])
    leaves = (rows.language.constant(values[key], goal.type) for key in dict.fromkeys(chosen))
    return filter(None, leaves)


def _enumerated_answers(goal: Goal, effort: int, breadth: float) -> Iterator[Tree]:
    """The bank's programs that are right on the most rows of the sample, for their size."""
    index = goal.context.index(goal.type)
    hits = index.hits(effort, goal.sampled, goal.slack)
    counts = hits.sum(axis=1)
    merits = counts / (1.0 + index.sizes[: len(hits)])
    ranks = np.flatnonzero(counts >= min(2, len(goal.sampled) // 3))
    chosen: list[int] = []
    for rank in ranks[np.argsort(-merits[ranks], kind="stable")][:100].tolist():
        if len(chosen) >= 1 + breadth:
            break
        if not any((hits[rank] <= hits[other]).all() for other in chosen):  # Right on a new row.
            chosen.append(rank)
    return (goal.context.bank.expr(index.programs.ids[rank]) for rank in chosen)


def _offer_tests(search: Deduction, goal: Goal) -> RuleTask:
    """Solve a boolean goal without a branch.

    Each test that implies the goal's value is offered, and passed to the inverses of `and`, `or`
    and the like, which deduce the other operand.
    """
    if len(goal.exact) < len(goal.wanted):
        return
    language, tried = search.language, set()
    wanted = np.array(list(goal.exact.values()), bool)
    steps = [
        InverseStep(search, goal, call, inverse)
        for call, inverse in language.inverses(BOOL)
        if [call.params[at] for at in inverse.given] == [BOOL]
    ]
    if wanted.all() or not wanted.any():
        return
    for effort in efforts(_FIRST_EFFORT):
        yield effort
        breadth = math.sqrt(effort / _FIRST_EFFORT)
        for value in True, False:
            for test in predicates_within(goal, wanted == value, effort, breadth):
                is_negated = test.is_negated == value
                tree = language.apply(library.not_, test.tree) if is_negated else test.tree
                if tree and tree not in tried:
                    tried.add(tree)
                    search.offer(goal, tree)
                    if _coincidence(test, wanted == value) < 1:
                        for step in steps:
                            step.follow([GivenArgument.of(tree, goal.context)])
