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
from stgp.deduction.constants import of_outputs
from stgp.deduction.cost import cost
from stgp.deduction.givens import Given, combinations
from stgp.deduction.goal import Goal, slack_of
from stgp.deduction.lambdas import WORK_OF_RESULTS, WORK_OF_TOTALS, open_lambda
from stgp.deduction.language import Tree, filled
from stgp.deduction.likelihood import Likelihood
from stgp.deduction.lookup import matches
from stgp.deduction.possibilities import possibilities, want_of
from stgp.deduction.search import Deduction, Task
from stgp.deduction.wants import Want
from stgp.trees.expr import Expr
from stgp.trees.inverses import Inverse, Total
from stgp.trees.nodes import Call, Lambda, Variable
from stgp.types.terms import FunctionType

_MOST_MATCHES = 2
_OUTLIERS = 0.05
"""The share of the rows on which an inverse may fail. A condition can mend those later."""
_WORK_OF_A_ROW, _WORK_OF_OPENING_A_ROW = 3, 5
_PENALTY_OF_A_STEP = 3.0
"""A goal has many inverses, and the work on all of them should be like that of one other rule."""


def invert(search: Deduction, goal: Goal) -> Task:
    """Start a task for each inverse that could give the goal's type."""
    if not any(isinstance(want, tuple) for _, want in goal.sampled):
        return
    yield 500
    constants = of_outputs([want[0] for _, want in goal.sampled if isinstance(want, tuple)])
    for call, inverse in search.language.inverses(goal.type):
        step = Step(search, goal, call, inverse)
        slots = [call.params[at] for at in inverse.given]
        if not any(isinstance(slot, FunctionType) for slot in slots):
            search.start(
                step.each_of(combinations(goal, slots, constants)), goal, _PENALTY_OF_A_STEP
            )


def invert_each_item(search: Deduction, goal: Goal) -> Task:
    """Read a list as `map` of a primitive that has an inverse, which gives the list before it."""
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
                given = Given(cost(body), lambda _: None, Expr.of(Lambda.of(function), [body]))
                itemwise = Inverse(
                    functools.partial(_each_item, inverse), (0,), (1,), inverse.is_stock
                )
                Step(search, goal, map_call, itemwise).follow([given])


def _each_item(inverse: Inverse, result: list[object], _: object) -> list[list[object]]:
    firsts = [next(iter(inverse.function(item)), ...) for item in result]
    return [] if any(first is ... or isinstance(first, Total) for first in firsts) else [firsts]


@attrs.define
class Step:
    """One inverse, applied to one goal."""

    search: Deduction
    goal: Goal
    call: Call
    inverse: Inverse
    _likelihood: Likelihood = attrs.field(init=False)

    def __attrs_post_init__(self) -> None:
        self._likelihood = Likelihood(self.goal, self.call)

    def each_of(self, choices: Iterable[Sequence[Given] | None]) -> Task:
        """Follow each choice of given arguments. `None` means that the bank has no more as yet."""
        clock, spent, pause = self.search.clock, 0.0, 100.0
        yield pause
        began = clock.work
        for givens in choices:
            if givens is not None:
                self.follow(givens)
            if givens is None or spent + clock.work - began >= pause:
                spent = max(spent + clock.work - began, pause)
                pause = 1.5 * spent
                yield pause
                began = clock.work

    def follow(self, givens: Sequence[Given]) -> None:
        """Apply the inverse on the sample, and fill the call's other arguments if that is easy."""
        self.search.clock.work += _WORK_OF_A_ROW
        if (
            self.goal.cost + sum(given.size for given in givens) + 2
            >= self.search.solutions.best_cost
        ):
            return
        found = {}
        # A constant that most of the outputs suggested need not suit them all.
        spare = len(self.goal.sampled) // 10 * any(given.is_suggested for given in givens)
        for position, want in self.goal.sampled:
            options = self._possibilities(want, [given.value(position) for given in givens])
            if options:
                found[position] = options
            elif options is not None and (spare := spare - 1) < 0:
                return
        known = {at: given.tree for at, given in zip(self.inverse.given, givens, strict=True)}
        self._fill(known, found, self.inverse.missing)

    def _fill(
        self, known: dict[int, Tree], found: Mapping[int, Any], missing: Sequence[int]
    ) -> None:
        """All but the last of the missing arguments must be in the bank."""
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
        for tree in itertools.islice(matches(context, slot, wanted, slack), _MOST_MATCHES):
            if len(missing) == 1:
                search.offer(self.goal, filled(self.call, known)(tree))
                continue
            column, place = context.rows.column(tree), self.inverse.missing.index(hole)
            left = {
                at: tuple(one for one in options if one[place] == column[context.sample[at]])
                for at, options in found.items()
            }
            if all(left.values()):
                self._fill(known | {hole: tree}, left, missing[1:])
        if len(missing) == 1:
            penalty = self._likelihood.of_value(known, slot, [want for _, want in wanted])
            self._defer(known, hole, penalty, _WORK_OF_OPENING_A_ROW)

    def _defer(self, known: dict[int, Tree], hole: int, penalty: float, work: float) -> None:
        """`work` is about what opening the goal takes for each row."""
        self.search.start(self._opening(known, hole, penalty, work), self.goal, penalty)

    def _opening(self, known: dict[int, Tree], hole: int, penalty: float, work: float) -> Task:
        """Apply the inverse on all of the goal's rows, and open the goal that comes of it."""
        yield 300 + work * len(self.goal.wanted)
        goal, inverse = self.goal, self.inverse
        columns = {at: goal.context.rows.column(tree) for at, tree in known.items()}
        solved = [(place, columns[at]) for place, at in enumerate(inverse.missing) if at in known]
        wanted, failures = {}, 0
        for row, want in goal.wanted.items():
            options = self._possibilities(want, [columns[at][row] for at in inverse.given])
            if options and solved:
                options = [o for o in options if all(o[at] == its[row] for at, its in solved)]
            if options:
                wanted[row] = want_of(inverse, options, hole)
            elif options is not None:
                failures += 1
                if failures > _OUTLIERS * len(goal.wanted):
                    return
        wrap = filled(self.call, known)
        price = 1 + sum(map(cost, known.values()))
        child = goal.inside(wrap, self.call.params[hole], wanted, price, penalty + (failures > 0))
        if isinstance(child.type, FunctionType):
            open_lambda(self.search, child, self.call, known)
        else:
            self.search.open(child)

    def _possibilities(self, want: Want, args: Sequence[object]) -> Sequence[Any] | None:
        self.search.clock.work += _WORK_OF_A_ROW
        return possibilities(self.call, self.inverse, want, args, self.goal.type)
