"""The scheduler, which shares work between the rules of all open goals.

A *task* is a generator. It yields the total effort that it will have spent once its next piece of
work is done, and is resumed when `effort * 2 ** penalty` is the least of any task's. So a likely
goal gets much work and an unlikely one a little, and none is ever shut out (Levin's search).
"""

from __future__ import annotations

import functools
import heapq
import itertools
import math
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from typing import Literal, NamedTuple, TypeAlias

import attrs
import numpy as np

from stgp.deduction.constants import bank_constants
from stgp.deduction.context import GoalContext, InputRows, data_size, stratified_sample
from stgp.deduction.cost import cost, has_shape_of_branch
from stgp.deduction.goal import Goal, exact_values
from stgp.deduction.language import Language, lambda_count
from stgp.deduction.sizes import enumeration_cost
from stgp.deduction.solutions import Solutions, Specification
from stgp.deduction.wants import Want, want_key
from stgp.deduction.work import WorkCounter
from stgp.enumeration import NO_DEADLINE, Bank, Deadline, key_of
from stgp.enumeration.catalogue import has_lazy_parameter
from stgp.grammar.scope import Scope
from stgp.trees.expr import Tree
from stgp.trees.nodes import Node
from stgp.types.terms import BOOL, Type

RuleTask: TypeAlias = Iterator[float]
DeductionRule: TypeAlias = Callable[["Deduction", Goal], RuleTask]

MAX_PENALTY = 18.0
"""A task with this much penalty would never get a turn, so it is not queued."""

_SAMPLE_ROWS, _SAMPLE_ROWS_OF_FEW_CLASSES = 20, 40
_MIN_SHARED_ROWS = 7
"""A goal that has fewer rows in its parent's sample gets a bank of its own."""
_FIRST_CANDIDATES = 1000
_WORK_PER_BANK, _WORK_PER_OUTPUT = 4000, 0.04
_BANK_BONUS = 2.5
"""How much lower a bank's penalty is than its first goal's, since a bank serves many tasks."""
_USUAL_MAX_LENGTH = 250
_BANK_BYTES = 192 << 20
_MAX_PARTIAL = 20
_MAX_ROWS = 400
"""Deduction works from no more examples than this. A solution must still meet them all."""


class _Entry(NamedTuple):
    """A task in the queue. It is dropped once a solution costs no more than `min_cost`."""

    priority: float
    tie_breaker: int
    penalty: float
    min_cost: float
    task: RuleTask


class Deduction:
    """One search for a program that meets some examples.

    Args:
        language: The primitive set.
        examples: What the program must do.
        rules: What to try on each goal.
        rng: Chooses the rows on which programs are enumerated.
        uses_lambdas: Whether the banks hold programs with lambdas. They reach less far if so.
        deadline: When to stop filling the first bank, which the constructor does.

    Attributes:
        solutions: The whole programs that have been tried, and the best.
        method: Whether the best came straight from the bank, or by deduction.
        banks: Every bank that the search has made.
        root: The goal of the whole program.
    """

    def __init__(
        self,
        language: Language,
        examples: Specification,
        rules: Sequence[DeductionRule],
        rng: np.random.Generator,
        uses_lambdas: bool,
        deadline: Deadline = NO_DEADLINE,
    ) -> None:
        self.language, self.rng, self.counter = language, rng, WorkCounter()
        self.method: Literal["enumeration", "deduction"] = "deduction"
        self._partial: dict[Tree, None] = {}
        self.deadline = deadline
        self._rules = rules
        self._bank_calls = [
            call
            for call in language.calls
            if not (has_lazy_parameter(call) and has_shape_of_branch(call))
            and lambda_count(call) <= uses_lambdas
        ]
        longest = max(map(data_size, (*examples.rows, *examples.outputs)))
        self._max_length = max(_USUAL_MAX_LENGTH, 2 * longest)
        self.banks: list[Bank] = []
        self._queue: list[_Entry] = []
        self._tie_breakers = itertools.count()
        self._opened: dict[Hashable, tuple[float, float]] = {}
        """The least cost and the least penalty with which each goal has been opened."""
        self._seen: set[Hashable] = set()
        variables = language.grammar.vocabulary.variables
        rows = InputRows(language, self.counter, Scope(), examples.rows, variables)
        self.solutions, outputs = Solutions(examples, rows, rng), examples.outputs
        if len(rows) > _MAX_ROWS:
            chosen = stratified_sample(
                dict(enumerate(map(key_of, outputs))), rows.values, _MAX_ROWS, rng
            )
            rows = attrs.evolve(rows, values=[rows.values[row] for row in chosen])
            outputs = [outputs[row] for row in chosen]
        wanted: dict[int, Want] = {row: (value,) for row, value in enumerate(outputs)}
        type_ = language.grammar.start.type
        context = self.context_for(rows, type_, wanted, 0.0)
        self.root = Goal(context, type_, wanted, lambda tree: tree, 0.0, 0.0, examples.tolerance)
        self.open(self.root)

    @property
    def evaluations(self) -> int:
        """How many programs have been enumerated or run."""
        return len(self.solutions.tried) + sum(bank.candidates for bank in self.banks)

    def run(self, work: float, deadline: Deadline = NO_DEADLINE) -> None:
        """Search until the deadline, or until `work` is done without a solution.

        Once there is a solution, `Solutions.work_limit` replaces `work` as the limit.
        """
        self.deadline = deadline
        while self._queue and not deadline.has_passed:
            if self.counter.work >= (self.solutions.work_limit if self.solutions.best else work):
                return
            entry = heapq.heappop(self._queue)
            if entry.min_cost < self.solutions.best_cost:
                self._schedule(entry.task, entry.penalty, entry.min_cost)

    def start(self, task: RuleTask, goal: Goal, penalty: float = 0.0) -> None:
        """Queue a task that works on a goal. `penalty` is added to the goal's own."""
        if goal.penalty + penalty < MAX_PENALTY:
            self._schedule(task, goal.penalty + penalty, goal.cost + 1)

    def open(self, goal: Goal) -> None:
        """Start every rule on a goal, unless it is already open with no more cost and penalty."""
        if (
            not goal.wanted
            or goal.penalty >= MAX_PENALTY
            or goal.cost + 1 >= self.solutions.best_cost
        ):
            return
        key = goal.context.rows, goal.type, *goal.wanted, *map(want_key, goal.wanted.values())
        self.counter.work += 100 + 2 * len(goal.wanted)
        min_cost, min_penalty = self._opened.get(key, (math.inf, math.inf))
        if min_cost <= goal.cost and min_penalty <= goal.penalty + 1:
            return
        self._opened[key] = min(min_cost, goal.cost), min(min_penalty, goal.penalty)
        if len(goal.sampled) < min(len(goal.wanted), _MIN_SHARED_ROWS):
            context = self.context_for(goal.context.rows, goal.type, goal.wanted, goal.penalty)
            goal = attrs.evolve(goal, context=context)
        is_settled = self._wants_a_constant(goal)  # Then the first rule, a look-up, is enough.
        for rule in self._rules[:1] if is_settled and goal is not self.root else self._rules:
            self.start(rule(self, goal), goal)

    def is_new(self, key: Hashable) -> bool:
        """Whether this is the first call with a key. With it a rule avoids repeating its work."""
        is_new = key not in self._seen
        self._seen.add(key)
        return is_new

    def _wants_a_constant(self, goal: Goal) -> bool:
        wants = iter(goal.wanted.values())
        first = next(wants)
        if not isinstance(first, tuple) or any(want_key(w) != want_key(first) for w in wants):
            return False
        return goal.type == BOOL or self.language.constant(first[0], goal.type) is not None

    def context_for(
        self, rows: InputRows, type_: Type, wanted: Mapping[int, Want], penalty: float
    ) -> GoalContext:
        """A context with a new bank, on a stratified sample of the rows in `wanted`."""
        classes = {row: want_key(want) for row, want in wanted.items()}
        is_few = len(set(classes.values())) <= 4
        count = _SAMPLE_ROWS_OF_FEW_CLASSES if is_few else _SAMPLE_ROWS
        sample = stratified_sample(classes, rows.values, count, self.rng)
        constants = bank_constants(rows, exact_values(wanted))
        return self.context_on(rows, type_, sample, constants, penalty)

    def context_on(
        self,
        rows: InputRows,
        type_: Type,
        sample: Sequence[int],
        constants: Sequence[Node],
        penalty: float,
    ) -> GoalContext:
        """A context with a new bank on a given sample, and a task that keeps growing it.

        The bank's leaves are the variables, the set's constants and `constants`.
        """
        bank = Bank(
            self.language.grammar,
            [rows.values[row] for row in sample],
            scope=rows.scope,
            leaves=[*rows.variables, *self.language.grammar.constants, *constants],
            calls=self._bank_calls,
            cost=functools.partial(enumeration_cost, type_),
            keeps_faults=True,
            combines_constants=False,
            max_length=self._max_length,
            max_bytes=_BANK_BYTES,
        )
        self.banks.append(bank)
        self.counter.work += _WORK_PER_BANK
        self._grow(bank, _FIRST_CANDIDATES)
        self._schedule(self._growing(bank), penalty - _BANK_BONUS, 0.0)
        return GoalContext(rows, sample, bank)

    def offer(self, goal: Goal, tree: Tree | None, is_enumerated: bool = False) -> None:
        """Run the program that has a tree in a goal's hole, and keep it if it is the best yet."""
        self.counter.work += 10
        if tree is None or goal.cost + cost(tree) >= self.solutions.best_cost:
            return
        if self.solutions.add(goal.rebuild(tree)):
            self.method = "enumeration" if is_enumerated and goal is self.root else "deduction"

    def note(self, goal: Goal, tree: Tree) -> None:
        """Keep a program that is partly right, for evolution to start from."""
        if len(self._partial) < _MAX_PARTIAL:
            self._partial[goal.rebuild(tree)] = None

    def promising(self, count: int) -> list[Tree]:
        """The programs that came nearest, and then the smallest of the right type."""
        nearest = self.solutions.nearest(count // 2)
        context = self.root.context
        smallest = map(context.bank.expr, context.index(self.root.type).programs.ids[:count])
        trees = dict.fromkeys([*nearest, *self._partial, *smallest])
        return list(trees)[:count]

    def _schedule(self, task: RuleTask, penalty: float, min_cost: float) -> None:
        """Run a task up to its next `yield`, and queue it again unless it has ended."""
        self.counter.work += 3
        if (effort := next(task, None)) is not None:
            priority = math.log2(effort) + penalty
            entry = _Entry(priority, next(self._tie_breakers), penalty, min_cost, task)
            heapq.heappush(self._queue, entry)

    def _growing(self, bank: Bank) -> RuleTask:
        while not bank.is_finished:
            more = max(bank.candidates // 2, _FIRST_CANDIDATES)
            yield (bank.candidates + more) * _work_of_a_candidate(bank)
            self._grow(bank, more)

    def _grow(self, bank: Bank, candidates: int) -> None:
        first = bank.candidates
        while bank.grow(first + candidates - bank.candidates, self.deadline):
            pass
        self.counter.work += (bank.candidates - first) * _work_of_a_candidate(bank)


def efforts(first: float) -> Iterator[int]:
    """Doubling efforts, for a task that does twice as much work at each turn."""
    return (int(first * 2**level) for level in range(24))


def _work_of_a_candidate(bank: Bank) -> float:
    return 1 + _WORK_PER_OUTPUT * sum(1 + min(data_size(row), 100) / 20 for row in bank.inputs)
