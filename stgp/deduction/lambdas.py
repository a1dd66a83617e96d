"""Working back into the lambda of a higher-order primitive."""

from __future__ import annotations

import itertools
import math
from collections.abc import Hashable, Mapping, Sequence

from stgp.deduction.bodies import function_type, open_body
from stgp.deduction.cost import cost
from stgp.deduction.givens import GivenArgument, combinations
from stgp.deduction.goal import Goal
from stgp.deduction.language import call_builder
from stgp.deduction.likelihood import NESTING_PENALTY, PENALTY_PER_NODE
from stgp.deduction.search import Deduction, RuleTask
from stgp.deduction.shares import lengths_add_up
from stgp.deduction.totals import open_totals
from stgp.deduction.tracing import MAX_CALLS, WORK_PER_CALL, trace
from stgp.enumeration import FAULT, key_of
from stgp.enumeration.table import InputRow
from stgp.trees.expr import Tree
from stgp.trees.inverses import Total
from stgp.trees.nodes import Call, Variable
from stgp.types.terms import BOOL, FunctionType, Instance
from stgp.types.values import classes

WORK_OF_RESULTS, WORK_OF_TOTALS = 15, 50
"""About the work of `open_lambda` for each row, if it knows the results or only their total."""

_MAX_TRACED = 1200
"""The most calls with known results that are traced. More would add little."""
_PREVIEW_ROWS = 8
_PENALTY_OF_A_MAPPING = 1.5
_WORK_PER_PREVIEW = 100


def open_lambda(search: Deduction, goal: Goal, call: Call, known: Mapping[int, Tree]) -> None:
    """Open goals for the body of a lambda, given the call's other arguments by position.

    Each row of the goal wants a list of the lambda's results, or their `Total`.
    """
    language, is_predicate = search.language, function_type(goal).args[-1] == BOOL
    columns = {at: goal.context.rows.column(tree) for at, tree in known.items()}
    calls: dict[int, list[InputRow]] = {}
    results: dict[int, Sequence[object]] = {}
    totals, traced = {}, 0
    sampled = filter(goal.wanted.__contains__, goal.context.sample)
    for row in dict.fromkeys([*sampled, *goal.wanted]):
        want, args = goal.wanted[row], {at: column[row] for at, column in columns.items()}
        if isinstance(want, Total):
            # A primitive such as `all` stops early on one of the two booleans.
            fillers = [True, False] if is_predicate else [want.value]
            traces = (trace(language, call, args, itertools.repeat(f, MAX_CALLS)) for f in fillers)
            calls[row] = max((each.calls for each in traces), key=len)
            totals[row] = want.value * len(calls[row]) if want.is_mean else want.value
        elif isinstance(want, tuple) and len(want) == 1 and traced < _MAX_TRACED:
            results[row] = want[0]
            calls[row] = trace(language, call, args, results[row]).calls
            traced += len(calls[row])
    search.counter.work += WORK_PER_CALL * sum(map(len, calls.values()))
    lists = (value for column in columns.values() for value in column if isinstance(value, list))
    if all(len(each) < 2 for each in itertools.chain(calls.values(), lists)):
        return  # The lambda is never called twice, so a program without it would do.
    if totals:
        open_totals(search, goal, {row: calls[row] for row in totals}, totals)
    else:
        open_body(search, goal, calls, results)


def map_to_parts(search: Deduction, goal: Goal) -> RuleTask:
    """Where only the total of a list is known, try each primitive that maps a lambda over lists."""
    if not all(isinstance(want, Total) for want in goal.wanted.values()):
        return
    yield 300
    for call in search.language.calls:
        holes = [(at, t) for at, t in enumerate(call.params) if isinstance(t, FunctionType)]
        if call.type == goal.type and len(holes) == 1 and call.primitive.inverses:
            ((hole, function),) = holes
            if call.type == Instance(list, function.args[-1:]):
                search.start(_mappings(search, goal, call, hole), goal, _PENALTY_OF_A_MAPPING)


def _mappings(search: Deduction, goal: Goal, call: Call, hole: int) -> RuleTask:
    """A task that tries each choice of a call's arguments other than its lambda.

    The lambda is traced with unique tokens as its results. The task ends if the primitive returns
    anything but the list of those tokens, since it is then not a mapping.
    """
    others = [at for at in range(len(call.params)) if at != hole]
    preview = goal.sampled[:_PREVIEW_ROWS]
    totals = [want.value for _, want in preview if isinstance(want, Total)]
    tokens = [object() for _ in range(MAX_CALLS)]
    seen: set[Hashable] = set()
    effort = _WORK_PER_PREVIEW
    for givens in combinations(goal, [call.params[at] for at in others]):
        effort = 2 * effort if givens is None else effort + _WORK_PER_PREVIEW
        yield effort
        if givens is None or not _can_be_zipped(givens, [position for position, _ in preview]):
            continue
        rows = ([given.value(position) for given in givens] for position, _ in preview)
        traces = [
            trace(search.language, call, dict(zip(others, row, strict=True)), tokens)
            for row in rows
        ]
        calls = [each.calls for each in traces]
        search.counter.work += 30 + WORK_PER_CALL * sum(map(len, calls))
        if any(
            each.output is not FAULT and each.output != tokens[: len(each.calls)] for each in traces
        ):
            return
        if any(each.output is FAULT and len(each.calls) < MAX_CALLS for each in traces):
            continue
        key = tuple(map(key_of, calls))
        if key not in seen and max(map(len, calls)) > 1 and len(set(key)) > 1:
            seen.add(key)
            known = {at: given.tree for at, given in zip(others, givens, strict=True)}
            size = sum(tree.size - 1 for tree in known.values())
            penalty = 0.9 + PENALTY_PER_NODE * max(size - len(known), 0) + math.log2(len(seen))
            penalty += NESTING_PENALTY * goal.is_in_a_lambda
            # It is rarely chance if the items' lengths add up, or two inputs are equally long.
            if all(map(lengths_add_up, totals, calls)) or _are_separate_lists(list(known.values())):
                penalty = min(penalty, PENALTY_PER_NODE * size - 1)
            search.start(_opening(search, goal, call, known, hole, penalty), goal, penalty)


def _can_be_zipped(givens: Sequence[GivenArgument], positions: Sequence[int]) -> bool:
    """Whether the first two lists among some arguments, if any, differ but are equally long."""
    rows = ([given.value(position) for given in givens] for position in positions)
    lists = ([value for value in row if isinstance(value, list)] for row in rows)
    pairs = [own[:2] for own in lists if len(own) > 1]
    return not pairs or (all(len(a) == len(b) for a, b in pairs) and any(a != b for a, b in pairs))


def _are_separate_lists(trees: Sequence[Tree]) -> bool:
    """Whether some trees are two lists that read different variables."""
    lists = [tree for tree in trees if classes(tree.node.type) == (list,)]
    read = [{node for node in tree.nodes if isinstance(node, Variable)} for tree in lists]
    return len(read) == 2 and all(read) and read[0].isdisjoint(read[1])


def _opening(
    search: Deduction, goal: Goal, call: Call, known: Mapping[int, Tree], hole: int, penalty: float
) -> RuleTask:
    """A task that opens the goals for a mapping's lambda."""
    yield WORK_OF_TOTALS * len(goal.wanted) + 500
    added_cost = 1 + sum(map(cost, known.values()))
    function = goal.subgoal(
        call_builder(call, known), call.params[hole], goal.wanted, added_cost, penalty
    )
    open_lambda(search, function, call, known)
