"""Goals for the body of a lambda. Each call of the lambda is one of their rows."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import attrs

from stgp.deduction.context import InputRows, stratified_sample
from stgp.deduction.goal import Goal
from stgp.deduction.search import Deduction, RuleTask
from stgp.deduction.tracing import WORK_PER_CALL, LambdaCalls
from stgp.deduction.wants import Want
from stgp.enumeration import key_of
from stgp.enumeration.table import InputRow
from stgp.grammar.scope import Scope
from stgp.trees.expr import Expr
from stgp.trees.nodes import Lambda, Variable
from stgp.types.terms import FunctionType

_MAX_ROWS = 400
_PENALTY_OF_FEW_ROWS = 1.5
"""The extra penalty for a body when the results of under a fifth of its calls are known."""
_WORK_OF_OPENING = 3000


class _Example(NamedTuple):
    """One call of the lambda: the row for its body, the key of its arguments, and its result."""

    row: InputRow
    arguments: int
    result: object


def function_type(goal: Goal) -> FunctionType:
    """The type of a goal whose hole is a lambda."""
    assert isinstance(goal.type, FunctionType)
    return goal.type


def body_rows(goal: Goal, values: Sequence[InputRow], is_closed: bool) -> InputRows:
    """Rows for the body of a goal's lambda. A closed body uses only the lambda's parameters."""
    outer, binds = goal.context.rows, function_type(goal).args[:-1]
    scope = Scope(outer.scope.bound + binds)
    bound = [symbol for symbol in scope.symbols if isinstance(symbol, Variable)]
    free = [variable for variable in outer.variables if variable.index is None]
    variables = bound[: len(binds)] if is_closed else [*bound, *free]
    return InputRows(outer.language, outer.counter, scope, values, tuple(variables))


def body_goal(goal: Goal, wanted: Mapping[int, Want], penalty: float) -> Goal:
    """The goal for the body of a goal's lambda. The caller must still give it its own context."""
    function = Lambda.of(function_type(goal))
    (result,) = function.params
    return goal.subgoal(lambda body: Expr.of(function, [body]), result, wanted, 1, penalty)


def open_body(
    search: Deduction, goal: Goal, calls: LambdaCalls, results: Mapping[int, Sequence[object]]
) -> None:
    """Open goals for the body of a goal's lambda.

    One may read any variable. If equal arguments always give equal results, another is *closed*: it
    reads only the lambda's parameters. `results` has what each of the `calls` must return, or `...`
    where that is unknown.
    """
    outer = goal.context.rows.values
    examples = [
        _Example(outer[row] + args, key_of(args), result)
        for row, own in results.items()
        for args, result in zip(calls[row], own, strict=False)
        if result is not ...
    ]
    search.counter.work += WORK_PER_CALL * len(examples)
    if len(examples) < sum(map(len, calls.values())) / 5:
        goal = attrs.evolve(goal, step_penalty=_PENALTY_OF_FEW_ROWS)
    distinct = {example.arguments: example for example in examples}
    penalty = 0.0
    if all(key_of(distinct[each.arguments].result) == key_of(each.result) for each in examples):
        search.start(_opening(search, goal, list(distinct.values()), True, 0), goal)
        # Each repeated call that agrees makes it less likely that the body reads anything else.
        penalty = min(0.5 + (len(examples) - len(distinct)) / 10, 4)
    search.start(_opening(search, goal, examples, False, penalty), goal, penalty)


def _opening(
    search: Deduction, goal: Goal, examples: Sequence[_Example], is_closed: bool, penalty: float
) -> RuleTask:
    """A task that builds a bank for a body, and opens its goal."""
    if len(examples) < 2:
        return
    yield _WORK_OF_OPENING
    if len(examples) > _MAX_ROWS:
        classes = {number: key_of(example.result) for number, example in enumerate(examples)}
        chosen = stratified_sample(classes, [()] * len(examples), _MAX_ROWS, search.rng)
        examples = [examples[number] for number in chosen]
    rows = body_rows(goal, [example.row for example in examples], is_closed)
    wanted = {number: (example.result,) for number, example in enumerate(examples)}
    body = body_goal(goal, wanted, penalty)
    context = search.context_for(rows, body.type, wanted, body.penalty)
    search.open(attrs.evolve(body, context=context))
