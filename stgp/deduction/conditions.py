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
from stgp.deduction.context import weight
from stgp.deduction.cost import BRANCH_COST, cost
from stgp.deduction.givens import Given
from stgp.deduction.goal import Goal
from stgp.deduction.inverting import Step
from stgp.deduction.language import Tree
from stgp.deduction.likelihood import BITS_OF_A_NODE
from stgp.deduction.predicates import Mask, Test, tests_within
from stgp.deduction.search import Deduction, Task, efforts
from stgp.deduction.wants import accepts, identity
from stgp.trees.expr import Expr
from stgp.trees.inverses import Total
from stgp.trees.nodes import Constant
from stgp.types.terms import BOOL

_MOST_CONSTANT_ANSWERS = 4
_MOST_CLASSES = 10
_FIRST_EFFORT = 6000


class _Split(NamedTuple):
    penalty: float
    test: Test
    answer: Tree


def split_by_condition(search: Deduction, goal: Goal) -> Task:
    """Open a goal for the rows that are left by each likely pair of an answer and a condition."""
    if len(goal.wanted) < 2 or any(isinstance(want, Total) for want in goal.wanted.values()):
        return
    if goal.type == BOOL:
        yield from _offer_tests(search, goal)
        return
    if goal.type not in search.language.branches:
        return
    if goal is search.root:
        search.start(_seek_answers(search, goal), goal, 1.0)
    is_table = len(set(map(identity, goal.wanted.values()))) <= min(
        _MOST_CLASSES, len(goal.wanted) / 3
    )
    cheapest: dict[bytes, float] = {}
    for effort in efforts(_FIRST_EFFORT):
        yield effort
        breadth = math.sqrt(effort / _FIRST_EFFORT)
        splits = [
            _Split(_penalty(test, answer, right, is_table), test, answer)
            for answer, right in _answers(search, goal, effort, breadth)
            for test in tests_within(goal, right, effort, breadth)
        ]
        splits.sort(key=lambda split: split.penalty)
        for split in splits[: int(2 * breadth)]:
            key, price = split.test.holds.tobytes(), cost(split.test.tree) + cost(split.answer)
            if price < cheapest.get(key, math.inf):
                cheapest[key] = price
                _open_rest(search, goal, split, math.log2(len(cheapest)))


def _seek_answers(search: Deduction, goal: Goal) -> Task:
    """Open a goal for each side of the simplest conditions, in case the bank has neither answer.

    A program for one side is a near miss, and so becomes an answer.
    """
    context, seen = goal.context, set()
    for place in itertools.count():
        yield _FIRST_EFFORT + 1000 * place
        ids = context.index(BOOL).programs.ids
        if place >= len(ids):
            return
        column = context.rows.column(context.bank.expr(ids[place]))
        for value in True, False:
            side = tuple(row for row in goal.wanted if column[row] is value)
            if 0.3 < len(side) / len(goal.wanted) < 0.7 and len(side) > 10 and side not in seen:
                seen.add(side)
                wanted = {row: goal.wanted[row] for row in side}
                penalty = 1.5 + 1.5 * math.log2(len(seen))
                search.open(goal.inside(lambda tree: tree, goal.type, wanted, 0, penalty))


def _open_rest(search: Deduction, goal: Goal, split: _Split, penalty: float) -> None:
    test, branch = split.test, search.language.branches[goal.type]

    def wrap(rest: Tree) -> Tree:
        arms = (rest, split.answer) if test.is_negated else (split.answer, rest)
        return Expr.of(branch, [test.tree, *arms])

    wanted = dict(itertools.compress(goal.wanted.items(), ~test.holds))
    price = BRANCH_COST + cost(test.tree) + cost(split.answer)
    search.open(goal.inside(wrap, goal.type, wanted, price, split.penalty + penalty))


def _penalty(test: Test, answer: Tree, right: Mask, is_table: bool) -> float:
    """A split is likely if it takes all the answer's rows, and luck would hardly do that.

    A goal `is_table` if it wants only a few values, so that conditions are likely in any case.
    """
    total, good, taken = len(right), int(right.sum()), int(test.holds.sum())
    doubt = _doubt(test, right, (answer.size - 1) / (2 + good / 3))
    if is_table and taken == good:
        return min(doubt, 1) / 4
    most = 6.0 if taken < good else 2.5
    return min(doubt + 2 * doubt**2, most) + (1 - taken / good) + 1.5 * (1 - taken / total)


def _doubt(test: Test, right: Mask, more_nodes: float = 0) -> float:
    """The bits that it takes to state a test, over the bits of luck that it would otherwise be."""
    total, good, taken = len(right), int(right.sum()), int(test.holds.sum())
    evidence = math.log2(math.comb(total, taken)) - math.log2(math.comb(good, taken))
    values = (node.value for node in test.tree.nodes if isinstance(node, Constant))
    characters = sum(len(value) - 1 for value in values if isinstance(value, str) and value)
    return BITS_OF_A_NODE * (cost(test.tree) + more_nodes + characters / 2) / (evidence + 4)


def _answers(
    search: Deduction, goal: Goal, effort: int, breadth: float
) -> Iterator[tuple[Tree, Mask]]:
    """Programs that are right on some of a goal's rows and wrong on others, and those rows."""
    rows, seen = goal.context.rows, set()
    nearest = search.solutions.nearest(int(breadth) + 1) if goal is search.root else []
    for tree in (*_constant_answers(goal), *_enumerated_answers(goal, effort, breadth), *nearest):
        column = rows.column(tree)
        right = np.array([accepts(w, column[row], goal.slack) for row, w in goal.wanted.items()])
        rows.clock.work += len(right) / 2
        if right.all():
            search.offer(goal, tree)
        elif right.any() and right.tobytes() not in seen:
            seen.add(right.tobytes())
            search.note(goal, tree)
            yield tree, right


def _constant_answers(goal: Goal) -> Iterator[Tree]:
    """The values that are wanted most often, and that of the shortest row, as a base case."""
    rows, exact = goal.context.rows, goal.exact
    keys = {row: identity((value,)) for row, value in exact.items()}
    values = {key: exact[row] for row, key in keys.items()}
    counts = collections.Counter(keys.values()).most_common(_MOST_CONSTANT_ANSWERS)
    chosen = [key for key, count in counts if count > max(1, len(keys) / 20) or len(values) <= 4]
    if keys:
        chosen.append(keys[min(keys, key=lambda row: weight(rows.values[row]))])
    leaves = (rows.language.constant(values[key], goal.type) for key in dict.fromkeys(chosen))
    return filter(None, leaves)


def _enumerated_answers(goal: Goal, effort: int, breadth: float) -> Iterator[Tree]:
    """The bank's programs that are right on the most rows of the sample, for their size."""
    index = goal.context.index(goal.type)
    hits = index.hits(effort, goal.sampled, goal.slack)
    counts = hits.sum(axis=1)
    merits = counts / (1.0 + index.sizes[: len(hits)])
    places = np.flatnonzero(counts >= min(2, len(goal.sampled) // 3))
    chosen: list[int] = []
    for place in places[np.argsort(-merits[places], kind="stable")][:100].tolist():
        if len(chosen) < 1 + breadth and not any((hits[place] <= hits[c]).all() for c in chosen):
            chosen.append(place)
    return (goal.context.bank.expr(index.programs.ids[place]) for place in chosen)


def _offer_tests(search: Deduction, goal: Goal) -> Task:
    """A boolean needs no branch. A test that implies its value is joined to the rest by logic."""
    if len(goal.exact) < len(goal.wanted):
        return
    language, tried = search.language, set()
    wanted = np.array(list(goal.exact.values()), bool)
    steps = [
        Step(search, goal, call, inverse)
        for call, inverse in language.inverses(BOOL)
        if [call.params[at] for at in inverse.given] == [BOOL]
    ]
    for effort in efforts(_FIRST_EFFORT) if 0 < wanted.sum() < len(wanted) else ():
        yield effort
        breadth = math.sqrt(effort / _FIRST_EFFORT)
        for value in True, False:
            for test in tests_within(goal, wanted == value, effort, breadth):
                is_negated = test.is_negated == value
                tree = language.apply(library.not_, test.tree) if is_negated else test.tree
                if tree and tree not in tried:
                    tried.add(tree)
                    search.offer(goal, tree)
                    for step in steps if _doubt(test, wanted == value) < 1 else ():
                        step.follow([Given.of(tree, goal.context)])
