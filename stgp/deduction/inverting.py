"""The rule that works back through a primitive's inverse.

The arguments that the inverse takes are *given*: they come from the bank, smallest first. What the
inverse then says of the remaining argument is looked up at once, and may become a goal of its own.
"""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import attrs

from stgp import library
from stgp.deduction.constants import of_outputs
from stgp.deduction.cost import cost
from stgp.deduction.givens import Given, combinations
from stgp.deduction.goal import Goal, slack_of
from stgp.deduction.lambdas import WORK_OF_RESULTS, WORK_OF_TOTALS, has_thresholds, open_lambda
from stgp.deduction.language import Tree
from stgp.deduction.lookup import matches
from stgp.deduction.search import MAX_PENALTY, Deduction, Task
from stgp.deduction.wants import Want, bits
from stgp.enumeration import FAULT
from stgp.errors import StgpError, brief
from stgp.trees.expr import Expr
from stgp.trees.inverses import UNBOUNDED, Inverse, Total
from stgp.trees.nodes import Call, Constant, Lambda, Variable
from stgp.types.terms import BOOL, INT, FunctionType, Type
from stgp.types.values import classes, is_instance

_MOST_RESULTS = 8
"""A row that accepts more values than this tells an inverse nothing."""
_MOST_POSSIBILITIES = 32
_MOST_MATCHES = 2
_OUTLIERS = 0.05
"""The share of the rows on which an inverse may fail. A condition can mend those later."""
_WORK_OF_A_ROW = 3
_PENALTY_OF_A_STEP = 3.0
"""A goal has many inverses, and the work on all of them should be like that of one other rule."""
_BITS_OF_A_NODE = 4

_ANYTHING: Any = object()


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
                itemwise = Inverse(functools.partial(_each_item, inverse), (0,), (1,))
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
    _ranks: dict[bool, int] = attrs.Factory(lambda: {True: 0, False: 0})
    """How many goals it has opened, by whether they look likely."""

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
        if self.goal.cost + sum(given.size for given in givens) + 2 >= self.search.best_cost:
            return
        found = {}
        # A constant that most of the outputs suggested need not suit them all.
        spare = len(self.goal.sampled) // 10 * any(given.is_suggested for given in givens)
        for position, want in self.goal.sampled:
            options = self._possibilities(want, [given.value(position) for given in givens])
            if not options:
                if (spare := spare - 1) < 0:
                    return
            elif options is not _ANYTHING:
                found[position] = options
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
                self._defer(known, hole, self._penalty_of_a_lambda(known, found), work)
            return
        if not found:
            return
        wanted = [(at, self._want(options, hole)) for at, options in found.items()]
        slack = slack_of((want for _, want in wanted), self.goal.tolerance)
        for tree in itertools.islice(matches(context, slot, wanted, slack), _MOST_MATCHES):
            if len(missing) == 1:
                search.offer(self.goal, self._tree(known, hole, tree))
                continue
            column, place = context.rows.column(tree), self.inverse.missing.index(hole)
            left = {
                at: tuple(one for one in options if one[place] == column[context.sample[at]])
                for at, options in found.items()
            }
            if all(left.values()):
                self._fill(known | {hole: tree}, left, missing[1:])
        if len(missing) == 1:
            self._defer(known, hole, self._penalty(known, slot, [want for _, want in wanted]))

    @functools.cached_property
    def _bits(self) -> float:
        return 1 + bits(want for _, want in self.goal.sampled)

    def _penalty(self, known: Mapping[int, Tree], slot: Type, wanted: Sequence[Want]) -> float:
        """A step is likely if it leaves less to explain, by more than it takes to state it."""
        is_conversion = slot != self.goal.type
        saved = self._bits - bits(wanted)
        if not known:
            is_decoded = saved > self._bits / 3 and all(isinstance(w, tuple) for w in wanted)
            is_nested = bool(self.goal.context.rows.scope.bound)
            return 0.0 if is_decoded else 1.3 + 2 * is_nested if is_conversion else 2.5
        size = sum(tree.size for tree in known.values())
        widths = [len(want) for want in wanted if isinstance(want, range)]
        if widths and not is_conversion:  # A bound says a little, and a short range no less.
            saved = saved / 3 if min(widths) > UNBOUNDED / 2 else 0
        least = (
            _BITS_OF_A_NODE * size
            if is_conversion
            else max(_BITS_OF_A_NODE * size, self._bits / 20)
        )
        if saved < least or (is_conversion and self.goal.type == BOOL):
            return 4 + 1.3 * self._rank(False)
        share = saved / self._bits
        base = max(2 - 3 * share, 0.7) if is_conversion else max(1.5 - 5 * share, -0.5)
        is_variable = any(type(tree.node) is not Constant for tree in known.values())
        base += 2 * (is_conversion and is_variable and classes(slot) == (list,))
        base += bool(widths) + (self.goal.type in (BOOL, INT))
        return base + 0.3 * (size - 1) + self._rank(True)

    def _penalty_of_a_lambda(self, known: Mapping[int, Tree], found: Mapping[int, Any]) -> float:
        """It is seldom chance if a list lines up with another on every row, or a test is simple."""
        goal, context = self.goal, self.goal.context
        results = {at: own[0] for at, own in found.items() if isinstance(own[0], list)}
        lengths = set(map(len, results.values()))
        is_aligned = classes(self.call.type) == (list,) and 2 < len(lengths) < len(results) - 2
        size = sum(tree.size - 1 for tree in known.values())
        # If no row shows more than one call, the only evidence is a row that is met with no call at all.
        if lengths <= {0, 1} and len(results) == len(found):
            is_met = 0 in lengths
            return 0.3 * size + self._rank(is_met) + (0.5 if is_met else 4)
        penalty = 0.3 * size + 0.7 * self._rank(True) + 1.5 * bool(context.rows.scope.bound)
        is_constant = not any(type(n) is Variable for tree in known.values() for n in tree.nodes)
        if is_constant or len(set(known.values())) < len(known):
            penalty += 4
        if is_aligned:
            return penalty + goal.confirmation
        if len(lengths) > 2 and goal.penalty + penalty < MAX_PENALTY / 2:
            runners = {at: context.rows.runner(tree) for at, tree in known.items()}
            examples = (
                ({at: run(context.sample[position]) for at, run in runners.items()}, own)
                for position, own in results.items()
            )
            if has_thresholds(self.search, self.call, examples):
                return 0.3 * size
        return penalty + 1.3

    def _rank(self, is_likely: bool) -> float:
        """The penalty for coming after other goals of this step, which grows with each."""
        self._ranks[is_likely] += 1
        return math.log2(self._ranks[is_likely])

    def _defer(self, known: dict[int, Tree], hole: int, penalty: float, work: float = 5) -> None:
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
            if solved and options is not _ANYTHING:
                options = [o for o in options if all(o[at] == its[row] for at, its in solved)]
            if not options:
                failures += 1
                if failures > _OUTLIERS * len(goal.wanted):
                    return
            elif options is not _ANYTHING:
                wanted[row] = self._want(options, hole)
        wrap = functools.partial(self._tree, known, hole)
        price = 1 + sum(map(cost, known.values()))
        child = goal.inside(wrap, self.call.params[hole], wanted, price, penalty + (failures > 0))
        if isinstance(child.type, FunctionType):
            open_lambda(self.search, child, self.call, known)
        else:
            self.search.open(child)

    def _tree(self, known: Mapping[int, Tree], hole: int, tree: Tree) -> Tree:
        return Expr.of(self.call, [known.get(at, tree) for at in range(len(self.call.params))])

    def _want(self, options: Any, hole: int) -> Want:
        """What is wanted of one of the missing arguments."""
        if len(self.inverse.missing) > 1:
            return tuple(one[self.inverse.missing.index(hole)] for one in options)
        if isinstance(options, range):
            return options if len(options) > 1 else tuple(options)
        first: Want = options[0]
        return first if isinstance(first, Total) else tuple(options)

    def _possibilities(self, want: Want, args: Sequence[object]) -> Any:
        """The inverse's values for all the results that are wanted, or `_ANYTHING`."""
        self.search.clock.work += _WORK_OF_A_ROW
        if any(arg is FAULT for arg in args):
            return ()
        if isinstance(want, Total) or (len(want[: _MOST_RESULTS + 1]) > _MOST_RESULTS):
            return _ANYTHING
        found: list[Any] = []
        for result in want:
            if self.call.type != self.goal.type and not is_instance(result, self.call.type):
                continue
            try:
                options = self.inverse.function(result, *args)
                if isinstance(options, range) and options.step == 1 and len(want) == 1:
                    return options
                found += itertools.islice(options, _MOST_POSSIBILITIES + 1)
            except (ArithmeticError, LookupError, ValueError):
                continue
        if len(found) > _MOST_POSSIBILITIES or any(option is ... for option in found):
            return _ANYTHING
        if not self.call.primitive.is_stock:
            self._check(found)
        return found

    def _check(self, options: Sequence[Any]) -> None:
        slots = [self.call.params[at] for at in self.inverse.missing]
        for option in options:
            values = option if len(slots) > 1 else (option,)
            is_shaped = isinstance(values, tuple) and len(values) == len(slots)
            if not is_shaped or not all(map(_suits, values, slots)):
                wanted = ", ".join(map(str, slots))
                raise StgpError(
                    f"An inverse of {self.call.name} gave {brief(option)} as one possibility, but "
                    f"what it must find is {wanted}. It should return a list of possibilities."
                )


def _suits(value: object, slot: Any) -> bool:
    if isinstance(slot, FunctionType) and isinstance(value, list):
        return all(is_instance(result, slot.args[-1]) for result in value)
    return isinstance(value, Total) or is_instance(value, slot)
