"""The rule that works back through a primitive's inverse.

The arguments that the inverse takes are *given*: they come from the bank, smallest first. What the
inverse then says of the remaining argument is looked up at once, and may become a goal of its own.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import attrs

from stgp import library
from stgp.deduction.constants import output_constants
from stgp.deduction.cost import cost
from stgp.deduction.givens import GivenArgument, combinations
from stgp.deduction.goal import Goal, slack_of
from stgp.deduction.lambdas import WORK_OF_RESULTS, WORK_OF_TOTALS, open_lambda
from stgp.deduction.language import call_builder
from stgp.deduction.likelihood import Likelihood
from stgp.deduction.lookup import matches
from stgp.deduction.possibilities import possibilities, want_of
from stgp.deduction.search import Deduction, RuleTask
from stgp.deduction.wants import Want
from stgp.trees.expr import Expr, Tree
from stgp.trees.inverses import Inverse, Total
from stgp.trees.nodes import Call, Lambda, Variable
from stgp.types.terms import FunctionType

_MAX_MATCHES = 2
_MAX_SHARE_OF_OUTLIERS = 0.05
"""The share of the rows on which an inverse may fail. A condition can handle those later."""
_WORK_PER_ROW, _WORK_OF_OPENING_A_ROW = 3, 5
_PENALTY_OF_A_STEP = 3.0
"""A goal has many inverses, which together should get about as much work as one other rule."""


def invert(search: Deduction, goal: Goal) -> RuleTask:
    """Start a task for each inverse that could give the goal's type."""
    if not any(isinstance(want, tuple) for _, want in goal.sampled):
        return
    yield 500
    constants = output_constants([want[0] for _, want in goal.sampled if isinstance(want, tuple)])
    for call, inverse in search.language.inverses(goal.type):
        step = InverseStep(search, goal, call, inverse)
        slots = [call.params[at] for at in inverse.given]
        if not any(isinstance(slot, FunctionType) for slot in slots):
            search.start(
                step.each_of(combinations(goal, slots, constants)), goal, _PENALTY_OF_A_STEP
            )


def invert_each_item(search: Deduction, goal: Goal) -> RuleTask:
    """Treat a wanted list as `map(f, items)`, for each unary `f` that has an inverse."""
    maps = [call for call in search.language.instances(library.map_) if call.type == goal.type]
    if not maps or not any(goal.exact.values()):
        return
    yield 1000
    for map_call in maps:
        function = map_call.params[0]
        assert isinstance(function, FunctionType)
        item, result = function.args
        for call, inverse in search.language.inverses(result):
            if call.params == (item,):
                body = Expr.of(call, [Expr.of(Variable.bound(0, item))])
                given = GivenArgument(
                    cost(body), lambda _: None, Expr.of(Lambda.of(function), [body])
                )
                itemwise = Inverse(
                    functools.partial(_each_item, inverse), (0,), (1,), inverse.is_stock
                )
                InverseStep(search, goal, map_call, itemwise).follow([given])


def _each_item(inverse: Inverse, result: list[object], _: object) -> list[list[object]]:
    """The inverse of mapping a primitive over a list: the first possibility for each item."""
    firsts = [next(iter(inverse.function(item)), ...) for item in result]
    return [] if any(first is ... or isinstance(first, Total) for first in firsts) else [firsts]


@attrs.define
class InverseStep:
    """One inverse, applied to one goal."""

    search: Deduction
    goal: Goal
    call: Call
    inverse: Inverse
    _likelihood: Likelihood = attrs.field(init=False)

    def __attrs_post_init__(self) -> None:
        self._likelihood = Likelihood(self.goal, self.call)

    def each_of(self, choices: Iterable[Sequence[GivenArgument] | None]) -> RuleTask:
        """A task that follows each choice of given arguments, in ever longer runs.

        `None` among the `choices` means that there are no more until the bank has grown.
        """
        counter, spent, pause = self.search.counter, 0.0, 100.0
        yield pause
        began = counter.work
        for givens in choices:
            if givens is not None:
                self.follow(givens)
            if givens is None or spent + counter.work - began >= pause:
                spent = max(spent + counter.work - began, pause)
                pause = 1.5 * spent
                yield pause
                began = counter.work

    def follow(self, givens: Sequence[GivenArgument]) -> None:
        """Apply the inverse on the sample, and look for the call's remaining arguments."""
        self.search.counter.work += _WORK_PER_ROW
        min_cost = self.goal.cost + sum(given.size for given in givens) + 2
        if min_cost >= self.search.solutions.best_cost:
            return
        found = {}
        # A constant that most of the outputs suggested need not suit them all.
        spare_failures = len(self.goal.sampled) // 10 * any(given.is_suggested for given in givens)
        for position, want in self.goal.sampled:
            options = self._possibilities(want, [given.value(position) for given in givens])
            if options:
                found[position] = options
            elif options is not None and (spare_failures := spare_failures - 1) < 0:
                return
        known = {at: given.tree for at, given in zip(self.inverse.given, givens, strict=True)}
        self._fill(known, found, self.inverse.missing)

    def _fill(
        self, known: dict[int, Tree], found: Mapping[int, Any], missing: Sequence[int]
    ) -> None:
        """Look up the `missing` arguments in the bank. The last may also become a goal.

        `found` has the inverse's possibilities at each position of the sample.
        """
        search, context = self.search, self.goal.context
        hole, slot = missing[0], self.call.params[missing[0]]
        if isinstance(slot, FunctionType):
            if len(missing) == 1:
                is_total = any(isinstance(options[0], Total) for options in found.values())
                work = WORK_OF_TOTALS if is_total else WORK_OF_RESULTS
                self._defer(known, hole, self._likelihood.of_lambda(known, found), work)
            return
        if not found:
            return
        wanted = [(at, want_of(self.inverse, options, hole)) for at, options in found.items()]
        slack = slack_of((want for _, want in wanted), self.goal.tolerance)
        for tree in itertools.islice(matches(context, slot, wanted, slack), _MAX_MATCHES):
            if len(missing) == 1:
                search.offer(self.goal, call_builder(self.call, known)(tree))
                continue
            column, offset = context.rows.column(tree), self.inverse.missing.index(hole)
            left = {
                at: tuple(one for one in options if one[offset] == column[context.sample[at]])
                for at, options in found.items()
            }
            if all(left.values()):
                self._fill(known | {hole: tree}, left, missing[1:])
        if len(missing) == 1:
            penalty = self._likelihood.of_value(known, slot, [want for _, want in wanted])
            self._defer(known, hole, penalty, _WORK_OF_OPENING_A_ROW)

    def _defer(self, known: dict[int, Tree], hole: int, penalty: float, work: float) -> None:
        """Schedule the opening of a goal for a hole, which takes about `work` for each row."""
        self.search.start(self._opening(known, hole, penalty, work), self.goal, penalty)

    def _opening(self, known: dict[int, Tree], hole: int, penalty: float, work: float) -> RuleTask:
        """A task that applies the inverse on all the goal's rows, and opens the resulting goal."""
        yield 300 + work * len(self.goal.wanted)
        goal, inverse = self.goal, self.inverse
        columns = {at: goal.context.rows.column(tree) for at, tree in known.items()}
        solved = [(offset, columns[at]) for offset, at in enumerate(inverse.missing) if at in known]
        wanted, failures = {}, 0
        for row, want in goal.wanted.items():
            options = self._possibilities(want, [columns[at][row] for at in inverse.given])
            if options and solved:
                options = [o for o in options if all(o[at] == column[row] for at, column in solved)]
            if options:
                wanted[row] = want_of(inverse, options, hole)
            elif options is not None:
                failures += 1
                if failures > _MAX_SHARE_OF_OUTLIERS * len(goal.wanted):
                    return
        wrap = call_builder(self.call, known)
        added_cost = 1 + sum(map(cost, known.values()))
        child = goal.subgoal(
            wrap, self.call.params[hole], wanted, added_cost, penalty + (failures > 0)
        )
        if isinstance(child.type, FunctionType):
            open_lambda(self.search, child, self.call, known)
        else:
            self.search.open(child)

    def _possibilities(self, want: Want, args: Sequence[object]) -> Sequence[Any] | None:
        self.search.counter.work += _WORK_PER_ROW
        return possibilities(self.call, self.inverse, want, args, self.goal.type)
