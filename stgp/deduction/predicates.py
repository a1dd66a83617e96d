"""Finding a condition that holds on many of some rows, and on no others."""

from __future__ import annotations

import collections
import itertools
import math
from collections.abc import Iterator
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from stgp.deduction.constants import roundest
from stgp.deduction.cost import cost
from stgp.deduction.goal import Goal
from stgp.enumeration import FAULT
from stgp.trees.expr import Expr, Tree
from stgp.types.terms import BOOL, FLOAT, INT, STR

RowMask: TypeAlias = NDArray[np.bool_]
"""A boolean for each row of a goal."""

_FEATURE_TYPES = (INT, FLOAT, STR)
_MAX_TESTS = 2


class Predicate(NamedTuple):
    """A condition, or its negation, and the rows on which that holds."""

    tree: Tree
    is_negated: bool
    holds: RowMask


class _Cut(NamedTuple):
    """A comparison of a feature with a constant, and the rows that it would pick.

    A *feature* is a small program that gives a number or a string.
    """

    feature: Tree
    constant: object
    holds: RowMask


def predicates_within(goal: Goal, allowed: RowMask, effort: int, breadth: float) -> list[Predicate]:
    """The best few tests that hold only on allowed rows. `breadth` scales how many are run."""
    trees = _enumerated(goal, allowed, effort, int(3 * breadth))
    tests = [test for tree in trees for test in _tests_of(goal, tree, allowed)]
    features = _features(goal, allowed, int(6 * breadth))
    cuts = [cut for feature in features for cut in _cuts(goal, feature, allowed)]

    def merit(holds: RowMask, test_cost: float) -> float:
        return float(holds.sum() / (4 + test_cost))

    cuts.sort(key=lambda cut: -merit(cut.holds, cut.feature.size + _cost_of(goal, cut)))
    for cut in cuts[: int(breadth) + 1]:
        tests += itertools.islice(_comparisons(goal, cut, allowed), 1)
    tests.sort(key=lambda test: -merit(test.holds, cost(test.tree)))
    if not tests:
        return []
    # The widest test is kept too. Of tests that pick the same rows, the best is written last.
    widest = max(tests, key=lambda test: int(test.holds.sum()))
    kept = [widest, *reversed(tests[:_MAX_TESTS])]
    return list({test.holds.tobytes(): test for test in kept}.values())


def _values(goal: Goal, tree: Tree) -> list[Any] | None:
    """What a tree gives on each of a goal's rows, unless it faults on one."""
    column = goal.context.rows.column(tree)
    values = [column[row] for row in goal.wanted]
    goal.context.rows.counter.work += 10 + len(values) / 5
    return None if any(value is FAULT for value in values) else values


def _tests_of(goal: Goal, tree: Tree, allowed: RowMask) -> Iterator[Predicate]:
    """A boolean tree and its negation, each only if it holds on some rows, all of them allowed."""
    if (values := _values(goal, tree)) is not None:
        flags = np.array(values, bool)
        for is_negated, holds in (False, flags), (True, ~flags):
            if holds.any() and not (holds & ~allowed).any():
                yield Predicate(tree, is_negated, holds)


def _on_sample(goal: Goal, allowed: RowMask) -> tuple[list[int], RowMask]:
    """The goal's positions in the sample, and which of them are allowed."""
    flags = dict(zip(goal.wanted, allowed.tolist(), strict=True))
    positions = [position for position, _ in goal.sampled]
    return positions, np.array([flags[goal.context.sample[at]] for at in positions], bool)


def _enumerated(goal: Goal, allowed: RowMask, effort: int, count: int) -> Iterator[Tree]:
    """The bank's conditions that do best on the sample."""
    index = goal.context.index(BOOL)
    positions, inside = _on_sample(goal, allowed)
    flags = index.numbers(effort // 2, positions)
    trues, trues_outside = flags[:, inside].sum(axis=1), flags[:, ~inside].sum(axis=1)
    picked = np.maximum(
        trues * (trues_outside == 0), (inside.sum() - trues) * (trues_outside == (~inside).sum())
    )
    merits = np.nan_to_num(picked) / (4 + index.sizes[: len(flags)])
    best = np.argsort(-merits, kind="stable")[:count]
    return (goal.context.bank.expr(index.programs.ids[rank]) for rank in best if merits[rank])


def _features(goal: Goal, allowed: RowMask, count: int) -> Iterator[Tree]:
    """Small programs to compare with constants: those that best separate the allowed rows."""
    positions, inside = _on_sample(goal, allowed)
    compared = {slot for call in goal.context.rows.language.comparisons for slot in call.params}
    for type_ in filter(compared.__contains__, _FEATURE_TYPES):
        index = goal.context.index(type_)
        outputs = index.outputs[: 30 * count, positions]
        sizes = index.sizes[: len(outputs)]
        goal.context.rows.counter.work += 50 + outputs.size / 10
        is_varied = (outputs != outputs[:, :1]).any(axis=1)
        apart = _separation(outputs, inside, is_numeric=type_ != STR)
        if type_ == STR:  # Of strings, only single characters are likely to recur on other rows.
            ids = index.programs.ids[: len(outputs)].tolist()
            values = ([goal.context.value(id_, at) for at in positions[:3]] for id_ in ids)
            apart *= [1.0 if all(map(_is_character, own)) else 0.1 for own in values]
        merits = np.where(is_varied, apart / (1.0 + sizes), 0)
        variables = np.flatnonzero(is_varied & (sizes == 1)).tolist()
        for rank in dict.fromkeys([*variables, *np.argsort(-merits, kind="stable")[:count]]):
            if merits[rank]:
                yield goal.context.bank.expr(index.programs.ids[rank])


def _separation(outputs: NDArray[Any], inside: RowMask, is_numeric: bool) -> NDArray[np.float64]:
    """For each program, a score for how well its outputs tell the rows `inside` from the others.

    A row counts if its value occurs on no row outside. For numbers, a row counts for much more if a
    threshold sets it apart.
    """
    own, others = outputs[:, inside], outputs[:, ~inside]
    score: NDArray[np.float64] = (own[:, :, None] != others[:, None]).all(axis=2).sum(axis=1) + 0.5
    if is_numeric and not inside.all():
        above = (own > others.max(axis=1, keepdims=True)).sum(axis=1)
        below = (own < others.min(axis=1, keepdims=True)).sum(axis=1)
        score = score / 4 + np.maximum(above, below)
    return score


def _cuts(goal: Goal, feature: Tree, allowed: RowMask) -> Iterator[_Cut]:
    """The values, thresholds, divisors and alphabets by which a feature picks only allowed rows."""
    if (values := _values(goal, feature)) is None:
        return
    goal.context.rows.counter.work += 60 + len(values) / 2
    others = set(itertools.compress(values, ~allowed))
    own = collections.Counter(v for v in itertools.compress(values, allowed) if v not in others)
    if not own:
        return
    column = np.array(values, object if feature.node.type not in (INT, FLOAT) else None)
    commonest = own.most_common(1)[0][0]
    if own[commonest] > 1 or len(own) == 1:
        yield _Cut(feature, commonest, column == commonest)
    if feature.node.type in (INT, FLOAT):
        if (above := column > max(others)).any():
            yield _Cut(feature, roundest(max(others), column[above].min().item()), above)
        if (below := column < min(others)).any():
            yield _Cut(feature, roundest(column[below].max().item(), min(others)), below)
    if feature.node.type == INT:
        for side in own, others:
            if (divisor := math.gcd(*side)) > 2:
                holds = (column % divisor == 0) == (side is own)
                if not (holds & ~allowed).any():
                    yield _Cut(feature, divisor, holds)
    elif all(map(_is_character, values)):
        alphabet = "".join(sorted(own if len(own) < len(others) else others))
        yield _Cut(feature, alphabet, np.array([value in own for value in values]))


def _is_character(value: object) -> bool:
    return isinstance(value, str) and len(value) == 1


def _cost_of(goal: Goal, cut: _Cut) -> float:
    leaf = goal.context.rows.language.constant(cut.constant, cut.feature.node.type)
    return 1 + cost(leaf) if leaf else math.inf


def _comparisons(goal: Goal, cut: _Cut, allowed: RowMask) -> Iterator[Predicate]:
    """The tests that pick a cut's rows, built from any of the set's comparisons."""
    language, type_ = goal.context.rows.language, cut.feature.node.type
    if not (leaf := language.constant(cut.constant, type_)):
        return
    for call in (call for call in language.comparisons if call.params == (type_, type_)):
        for args in [cut.feature, leaf], [leaf, cut.feature]:
            for test in _tests_of(goal, Expr.of(call, args), allowed):
                if test.holds.sum() >= cut.holds.sum():
                    yield test
