"""Goals for the body of a lambda.

The primitive is run with a stand-in for its lambda, which records the arguments of each call. Each
call becomes a row on which the body is evaluated.
"""

from __future__ import annotations

import contextlib
import itertools
import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import attrs
import numpy as np

from stgp.deduction.constants import bank_constants
from stgp.deduction.context import Row, Rows, stratified
from stgp.deduction.cost import cost
from stgp.deduction.fitting import linear_combinations
from stgp.deduction.givens import Given, combinations
from stgp.deduction.goal import Goal
from stgp.deduction.language import Language, Tree
from stgp.deduction.search import Deduction, Task, efforts
from stgp.deduction.shares import is_as_long, shares_of
from stgp.deduction.wants import Want, identity
from stgp.enumeration import FAULT, key_of
from stgp.grammar.scope import Scope
from stgp.trees.expr import Expr
from stgp.trees.inverses import Total
from stgp.trees.nodes import Call, Lambda, Variable
from stgp.types.terms import BOOL, FLOAT, INT, FunctionType, Type

Calls: TypeAlias = Mapping[int, Sequence[Row]]
"""The arguments of each call of a lambda, by the number of the row on which they are made."""

WORK_OF_RESULTS, WORK_OF_TOTALS = 15, 50
"""About what `open_lambda` takes for each row, by what is known of the lambda."""

_MAX_ROWS, _MAX_TRACED = 400, 1200
_MAX_CALLS = 300
"""Of a lambda, on one row."""
_SUMMED_ROWS, _SUMMED_EXAMPLES = 160, 24
_DOUBT_OF_FEW_ROWS = 1.5
_LEAST_OF_A_CLASS = 5
_WORK_OF_A_CALL = 3


class _OutOfResults(BaseException):
    """Ends a primitive whose stand-in lambda has no more to return."""


def open_lambda(search: Deduction, goal: Goal, call: Call, known: Mapping[int, Tree]) -> None:
    """Open goals for the body of a lambda, given the call's other arguments.

    Each row of the goal wants a list of the lambda's results, or their `Total`.
    """
    assert isinstance(goal.type, FunctionType)
    rows, result = goal.context.rows, goal.type.args[-1]
    columns = {at: rows.column(tree) for at, tree in known.items()}
    calls, totals = {}, {}
    results: dict[int, Sequence[object]] = {}
    count = 0
    for row in dict.fromkeys(
        [*filter(goal.wanted.__contains__, goal.context.sample), *goal.wanted]
    ):
        want = goal.wanted[row]
        args = {at: column[row] for at, column in columns.items()}
        if isinstance(want, Total):
            # A primitive such as `all` stops early on one of the two.
            fillers = [True, False] if result == BOOL else [want.value]
            traces = (
                _trace(search.language, call, args, itertools.repeat(one, _MAX_CALLS))[0]
                for one in fillers
            )
            calls[row] = max(traces, key=len)
            totals[row] = want.value * len(calls[row]) if want.is_mean else want.value
        elif isinstance(want, tuple) and len(want) == 1 and count < _MAX_TRACED:
            calls[row] = _trace(search.language, call, args, want[0])[0]
            results[row] = want[0]
            count += len(calls[row])
    search.clock.work += _WORK_OF_A_CALL * sum(map(len, calls.values()))
    lengths = (len(v) for column in columns.values() for v in column if isinstance(v, list))
    if max([0, *lengths, *map(len, calls.values())]) < 2:  # There is then no need for a lambda.
        return
    if totals:
        _open_totals(search, goal, {row: calls[row] for row in totals}, totals)
    else:
        _open_body(search, goal, calls, results)


def map_to_parts(search: Deduction, goal: Goal) -> Task:
    """Where only the total of a list is known, try each primitive that maps a lambda to a list."""
    if not all(isinstance(want, Total) for want in goal.wanted.values()):
        return
    yield 300
    for call in search.language.calls:
        holes = [at for at, slot in enumerate(call.params) if isinstance(slot, FunctionType)]
        if call.type == goal.type and len(holes) == 1 and call.primitive.inverses:
            search.start(_mappings(search, goal, call, holes[0]), goal, 1.5)


def _mappings(search: Deduction, goal: Goal, call: Call, hole: int) -> Task:
    places = [at for at in range(len(call.params)) if at != hole]
    # The lambda of a mapping gives the items of the result.
    if getattr(call.type, "args", None) != getattr(call.params[hole], "args", ())[-1:]:
        return
    seen: set[Hashable] = set()
    effort, tokens = 100.0, [object() for _ in range(_MAX_CALLS)]
    for givens in combinations(goal, [call.params[at] for at in places]):
        effort = 2 * effort if givens is None else effort + 100
        yield effort
        if givens is None or not _go_together(givens, goal):
            continue
        traces = []
        for position, _ in goal.sampled[:8]:
            args = {at: given.value(position) for at, given in zip(places, givens, strict=True)}
            made, output = _trace(search.language, call, args, tokens)
            if len(made) < len(tokens) and output != tokens[: len(made)]:
                if output is not FAULT:  # The primitive is no mapping.
                    return
                break
            traces.append(made)
        else:
            search.clock.work += 30 + _WORK_OF_A_CALL * sum(map(len, traces))
            key = tuple(key_of(made) for made in traces)
            if key not in seen and max(map(len, traces)) > 1 and len(set(key)) > 1:
                seen.add(key)
                known = {at: given.tree for at, given in zip(places, givens, strict=True)}
                size = sum(tree.size - 1 for tree in known.values())
                penalty = 0.3 * max(size - len(known), 0) + math.log2(len(seen))
                penalty += 0.5 + 1.5 * bool(goal.context.rows.scope.bound)
                wholes = (want.value for _, want in goal.sampled if isinstance(want, Total))
                if all(map(is_as_long, wholes, traces)):
                    penalty = min(penalty, 0.3 * size - 1)
                search.start(_opening(search, goal, call, known, hole, penalty), goal, penalty)


def _go_together(givens: Sequence[Given], goal: Goal) -> bool:
    """Whether any lists among some arguments differ, and are as long as each other."""
    rows = [[given.value(position) for given in givens] for position, _ in goal.sampled[:6]]
    lists = [[value for value in row if isinstance(value, list)] for row in rows]
    if len(lists[0]) < 2:
        return True
    return all(len(a) == len(b) for a, b, *_ in filter(lambda own: own[1:], lists)) and any(
        own[:1] != own[1:2] for own in lists
    )


def _opening(
    search: Deduction, goal: Goal, call: Call, known: Mapping[int, Tree], hole: int, penalty: float
) -> Task:
    def wrap(function: Tree) -> Tree:
        return Expr.of(call, [known.get(at, function) for at in range(len(call.params))])

    yield WORK_OF_TOTALS * len(goal.wanted) + 500
    price = 1 + sum(map(cost, known.values()))
    open_lambda(
        search, goal.inside(wrap, call.params[hole], goal.wanted, price, penalty), call, known
    )


def has_thresholds(
    search: Deduction, call: Call, examples: Iterable[tuple[Mapping[int, object], Sequence[object]]]
) -> bool:
    """Whether a test's results change only once or twice as its numeric argument grows.

    `examples` have the other arguments of the call, and the results of the test.
    """
    pairs: list[tuple[Any, object]] = []
    for args, results in examples:
        made = _trace(search.language, call, args, results)[0]
        pairs += zip((each[-1] for each in made if each), results, strict=False)
        search.clock.work += 5 + len(made)
    if not all(type(number) in (int, float) and type(flag) is bool for number, flag in pairs):
        return False
    runs = [len(list(run)) for _, run in itertools.groupby(flag for _, flag in sorted(pairs))]
    return 2 <= len(runs) <= 3 and min(runs) >= _LEAST_OF_A_CLASS


def _trace(
    language: Language, call: Call, args: Mapping[int, object], results: Iterable[object]
) -> tuple[list[Row], object]:
    """Run a primitive with a lambda that returns some results. Give its calls, and the output."""
    made: list[Row] = []
    waiting = iter(results)

    def stand_in(*values: object) -> object:
        if (result := next(waiting, FAULT)) is FAULT:
            raise _OutOfResults
        made.append(values)
        return result

    if not any(value is FAULT for value in args.values()):
        values = language.copies([args.get(at, stand_in) for at in range(len(call.params))])
        params = call.primitive.signature.params
        given = [_thunk(v) if param.lazy else v for param, v in zip(params, values, strict=True)]
        with contextlib.suppress(_OutOfResults, Exception):
            return made, call.primitive.function(*given)
    return made, FAULT


def _thunk(value: object) -> object:
    return lambda: value


def _body_rows(goal: Goal, values: Sequence[Row], is_closed: bool) -> Rows:
    """Rows for the body of a goal's lambda. A closed body uses only the lambda's parameters."""
    assert isinstance(goal.type, FunctionType)
    outer, binds = goal.context.rows, goal.type.args[:-1]
    scope = Scope(outer.scope.bound + binds)
    bound = [symbol for symbol in scope.symbols if isinstance(symbol, Variable)]
    free = [variable for variable in outer.variables if variable.index is None]
    variables = bound[: len(binds)] if is_closed else [*bound, *free]
    return Rows(outer.language, outer.clock, scope, values, tuple(variables))


def _body_goal(goal: Goal, wanted: Mapping[int, Want], penalty: float) -> Goal:
    assert isinstance(goal.type, FunctionType)
    function = Lambda.of(goal.type)
    return goal.inside(
        lambda body: Expr.of(function, [body]), goal.type.args[-1], wanted, 1, penalty
    )


def _open_body(
    search: Deduction, goal: Goal, calls: Calls, results: Mapping[int, Sequence[object]]
) -> None:
    """`results` has what each call must return, or `...` where that is not known."""
    outer = goal.context.rows.values
    every = [
        (outer[row] + args, key_of(args), result)
        for row, own in results.items()
        for args, result in zip(calls[row], own, strict=False)
        if result is not ...
    ]
    search.clock.work += _WORK_OF_A_CALL * len(every)
    distinct = {key: (values, key, result) for values, key, result in every}
    is_closed = all(key_of(distinct[key][2]) == key_of(result) for _, key, result in every)
    is_sparse = len(every) < sum(map(len, calls.values())) / 5
    if is_sparse:
        goal = attrs.evolve(goal, doubt=_DOUBT_OF_FEW_ROWS)
    # If the same arguments often give the same result, the body hardly reads anything else.
    repeats = len(every) - len(distinct)
    if is_closed:
        search.start(_opening_body(search, goal, list(distinct.values()), True, 0), goal)
    penalty = min(0.5 + repeats / 10, 4) if is_closed else 0
    search.start(_opening_body(search, goal, every, False, penalty), goal, penalty)


def _opening_body(
    search: Deduction,
    goal: Goal,
    examples: Sequence[tuple[Row, int, object]],
    is_closed: bool,
    penalty: float,
) -> Task:
    if len(examples) < 2:
        return
    yield 3000
    if len(examples) > _MAX_ROWS:
        kinds = {number: identity((result,)) for number, (*_, result) in enumerate(examples)}
        chosen = stratified(kinds, [()] * len(examples), _MAX_ROWS, search.rng)
        examples = [examples[number] for number in chosen]
    rows = _body_rows(goal, [values for values, *_ in examples], is_closed)
    wanted = {number: (result,) for number, (*_, result) in enumerate(examples)}
    body = _body_goal(goal, wanted, penalty)
    context = search.context_for(rows, body.type, wanted, body.penalty)
    search.open(attrs.evolve(body, context=context))


def _open_totals(search: Deduction, goal: Goal, calls: Calls, totals: Mapping[int, Any]) -> None:
    assert isinstance(goal.type, FunctionType)
    result = goal.type.args[-1]
    if result == INT and not all(isinstance(total, int | range) for total in totals.values()):
        if not all(math.isclose(total, round(total), abs_tol=1e-6) for total in totals.values()):
            return
        totals = {row: round(total) for row, total in totals.items()}  # They come from a mean.
    if any(not calls[row] and not _may_be_empty(total) for row, total in totals.items()):
        return
    shares = shares_of(calls, totals, result == BOOL, search.clock)
    known = sum(share is not ... for own in shares.values() for share in own)
    # Few items that settle many totals are no coincidence.
    is_confirmed = len({key_of(a) for own in calls.values() for a in own}) < 0.9 * len(totals)
    is_confirmed &= known > len(totals) and any(
        isinstance(t, str | list | int) for t in totals.values()
    )
    penalty = goal.penalty + (goal.confirmation if is_confirmed else 0.5)
    _open_body(search, attrs.evolve(goal, penalty=penalty), calls, shares)
    if result in (BOOL, INT, FLOAT) and known < sum(map(len, calls.values())):
        search.start(_sum_bodies(search, goal, calls, totals, result), goal)


def _may_be_empty(total: Any) -> bool:
    return 0 in total if isinstance(total, range) else not total


def _sum_bodies(
    search: Deduction, goal: Goal, calls: Calls, totals: Mapping[int, Any], result: Type
) -> Task:
    """Enumerate bodies on all the calls of some examples, and see which add up to the totals."""
    yield 10_000
    kinds = {row: identity(Total(total)) for row, total in totals.items() if calls[row]}
    outer = goal.context.rows.values
    order = stratified(kinds, outer, _SUMMED_EXAMPLES, search.rng)[::-1]
    ends = itertools.accumulate(len(calls[row]) for row in order)
    chosen = [row for row, end in zip(order, ends, strict=True) if end <= _SUMMED_ROWS]
    if len(chosen) < min(len(order), 6) or not chosen:
        return
    rows = _body_rows(goal, [outer[row] + args for row in chosen for args in calls[row]], False)
    body = _body_goal(goal, {}, 0.0)
    positions = range(len(rows))
    context = search.context_on(rows, result, positions, bank_constants(rows, {}), body.penalty + 1)
    counts = np.array([len(calls[row]) for row in chosen])
    spans = np.array([_span(totals[row]) for row in chosen], float)
    slack = body.tolerance * np.abs(spans).mean() * (result == FLOAT)
    last_count = 0
    for effort in efforts(10_000):
        yield effort
        index = context.index(result)
        count = min(len(index.programs), effort * 30 // len(rows))
        if count == last_count:
            continue
        last_count, ids = count, index.programs.ids
        with np.errstate(all="ignore"):
            sums = np.add.reduceat(
                index.numbers(count, positions), counts.cumsum() - counts, axis=1
            )
        is_right = ((spans[:, 0] - slack <= sums) & (sums <= spans[:, 1] + slack)).all(axis=1)
        for place in np.flatnonzero(is_right)[: effort // 1000]:
            search.offer(body, context.bank.expr(ids[place]))
        if result != BOOL:
            for tree in linear_combinations(context, result, sums, spans[:, 0], counts, slack):
                search.offer(body, tree)


def _span(total: Any) -> tuple[float, float]:
    return (total[0], total[-1]) if isinstance(total, range) else (total, total)
