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
import time
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from typing import Literal, TypeAlias

import attrs
import numpy as np

from stgp.deduction.clock import Clock
from stgp.deduction.constants import bank_constants
from stgp.deduction.context import Context, Rows, stratified, weight
from stgp.deduction.cost import cost, has_shape_of_branch
from stgp.deduction.goal import Goal, exact_values
from stgp.deduction.language import Language, Tree, is_lazy, lambda_count
from stgp.deduction.sizes import enumeration_cost
from stgp.deduction.solutions import Examples, Solutions
from stgp.deduction.wants import Want, identity
from stgp.enumeration import Bank, key_of
from stgp.grammar.scope import Scope
from stgp.trees.nodes import Node
from stgp.types.terms import BOOL, Type

Task: TypeAlias = Iterator[float]
Rule: TypeAlias = Callable[["Deduction", Goal], Task]

MAX_PENALTY = 18.0
"""A task with more would never get its turn."""

_SAMPLE_ROWS, _SAMPLE_ROWS_OF_FEW_CLASSES = 20, 40
_LEAST_SHARED_ROWS = 7
"""A goal that has fewer rows in its parent's sample gets a bank of its own."""
_FIRST_CANDIDATES = 1000
_WORK_OF_A_BANK, _WORK_OF_AN_OUTPUT = 4000, 0.04
_BANK_BONUS = 2.5
"""A bank serves many tasks, so its penalty is less than that of its first goal."""
_LEAST_MAX_LENGTH = 250
_BANK_BYTES = 192 << 20
_MOST_PARTIAL = 20
_MAX_ROWS = 400
"""Deduction works from no more examples than this. A solution must still meet them all."""


class Deduction:
    """One search for a program that meets some examples.

    Args:
        language: The primitive set.
        examples: What the program must do.
        rules: What to try on each goal.
        rng: Chooses the rows on which programs are enumerated.
        uses_lambdas: Whether the banks hold programs with lambdas. They reach less far if so.

    Attributes:
        solutions: The whole programs that have been tried, and the best.
        method: Whether the best came straight from the bank, or by deduction.
        banks: All that the search has made.
        root: The goal of the whole program.
    """

    def __init__(
        self,
        language: Language,
        examples: Examples,
        rules: Sequence[Rule],
        rng: np.random.Generator,
        uses_lambdas: bool,
    ) -> None:
        self.language, self.rng, self.clock = language, rng, Clock()
        self.method: Literal["enumeration", "deduction"] = "deduction"
        self._partial: dict[Tree, None] = {}
        self.deadline = math.inf
        self._rules = rules
        self._bank_calls = [
            call
            for call in language.calls
            if not (is_lazy(call) and has_shape_of_branch(call))
            and lambda_count(call) <= uses_lambdas
        ]
        longest = max(map(weight, (*examples.rows, *examples.outputs)))
        self._max_length = max(_LEAST_MAX_LENGTH, 2 * longest)
        self.banks: list[Bank] = []
        self._queue: list[tuple[float, int, float, float, Task]] = []
        self._ticket = itertools.count()
        self._opened: dict[Hashable, tuple[float, float]] = {}
        variables = language.grammar.vocabulary.variables
        rows = Rows(language, self.clock, Scope(), examples.rows, variables)
        self.solutions, outputs = Solutions(examples, rows, rng), examples.outputs
        if len(rows) > _MAX_ROWS:
            chosen = stratified(dict(enumerate(map(key_of, outputs))), rows.values, _MAX_ROWS, rng)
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

    def run(self, work: float, deadline: float) -> None:
        """Search until so much work is done, a solution has stood for long enough, or a time."""
        self.deadline = deadline
        while self._queue and time.monotonic() < deadline:
            if self.clock.work >= (self.solutions.last_work if self.solutions.best else work):
                return
            _, _, penalty, least_cost, task = heapq.heappop(self._queue)
            if least_cost < self.solutions.best_cost:
                self._schedule(task, penalty, least_cost)

    def start(self, task: Task, goal: Goal, penalty: float = 0.0) -> None:
        """Add a task that works on a goal, with some more penalty than the goal's."""
        if goal.penalty + penalty < MAX_PENALTY:
            self._schedule(task, goal.penalty + penalty, goal.cost + 1)

    def open(self, goal: Goal) -> None:
        """Set every rule to work on a goal, unless the same one is open, as cheap and as likely."""
        if (
            not goal.wanted
            or goal.penalty >= MAX_PENALTY
            or goal.cost + 1 >= self.solutions.best_cost
        ):
            return
        key = goal.context.rows, goal.type, *goal.wanted, *map(identity, goal.wanted.values())
        self.clock.work += 100 + 2 * len(goal.wanted)
        least_cost, least_penalty = self._opened.get(key, (math.inf, math.inf))
        if least_cost <= goal.cost and least_penalty <= goal.penalty + 1:
            return
        self._opened[key] = min(least_cost, goal.cost), min(least_penalty, goal.penalty)
        if len(goal.sampled) < min(len(goal.wanted), _LEAST_SHARED_ROWS):
            context = self.context_for(goal.context.rows, goal.type, goal.wanted, goal.penalty)
            goal = attrs.evolve(goal, context=context)
        is_settled = self._wants_a_constant(goal)  # No rule but the first could then do better.
        for rule in self._rules[:1] if is_settled and goal is not self.root else self._rules:
            self.start(rule(self, goal), goal)

    def _wants_a_constant(self, goal: Goal) -> bool:
        wants = iter(goal.wanted.values())
        first = next(wants)
        if not isinstance(first, tuple) or any(identity(w) != identity(first) for w in wants):
            return False
        return goal.type == BOOL or self.language.constant(first[0], goal.type) is not None

    def context_for(
        self, rows: Rows, type_: Type, wanted: Mapping[int, Want], penalty: float
    ) -> Context:
        """A new bank, on a sample of the rows of which something is wanted."""
        classes = {row: identity(want) for row, want in wanted.items()}
        is_few = len(set(classes.values())) <= 4
        count = _SAMPLE_ROWS_OF_FEW_CLASSES if is_few else _SAMPLE_ROWS
        sample = stratified(classes, rows.values, count, self.rng)
        constants = bank_constants(rows, exact_values(wanted))
        return self.context_on(rows, type_, sample, constants, penalty)

    def context_on(
        self,
        rows: Rows,
        type_: Type,
        sample: Sequence[int],
        constants: Sequence[Node],
        penalty: float,
    ) -> Context:
        """A new bank on some rows, with more constants than the set's. It grows by itself."""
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
        self.clock.work += _WORK_OF_A_BANK
        self._grow(bank, _FIRST_CANDIDATES)
        self._schedule(self._growing(bank), penalty - _BANK_BONUS, 0.0)
        return Context(rows, sample, bank)

    def offer(self, goal: Goal, tree: Tree | None, is_enumerated: bool = False) -> None:
        """Run the program that has a tree in a goal's hole, and keep it if it is the best yet."""
        self.clock.work += 10
        if tree is None or goal.cost + cost(tree) >= self.solutions.best_cost:
            return
        if self.solutions.add(goal.rebuild(tree)):
            self.method = "enumeration" if is_enumerated and goal is self.root else "deduction"

    def note(self, goal: Goal, tree: Tree) -> None:
        """Keep a program that is partly right, for evolution to start from."""
        if len(self._partial) < _MOST_PARTIAL:
            self._partial[goal.rebuild(tree)] = None

    def promising(self, count: int) -> list[Tree]:
        """The programs that came nearest, and then the smallest of the right type."""
        nearest = self.solutions.nearest(count // 2)
        context = self.root.context
        smallest = map(context.bank.expr, context.index(self.root.type).programs.ids[:count])
        trees = dict.fromkeys([*nearest, *self._partial, *smallest])
        return list(trees)[:count]

    def _schedule(self, task: Task, penalty: float, least_cost: float) -> None:
        self.clock.work += 3
        if (effort := next(task, None)) is not None:
            turn = math.log2(effort) + penalty
            heapq.heappush(self._queue, (turn, next(self._ticket), penalty, least_cost, task))

    def _growing(self, bank: Bank) -> Task:
        while not bank.is_finished:
            more = max(bank.candidates // 2, _FIRST_CANDIDATES)
            yield (bank.candidates + more) * _work_of_a_candidate(bank)
            self._grow(bank, more)

    def _grow(self, bank: Bank, candidates: int) -> None:
        first = bank.candidates
        while bank.grow(first + candidates - bank.candidates, self.deadline):
            pass
        self.clock.work += (bank.candidates - first) * _work_of_a_candidate(bank)


def efforts(first: float) -> Iterator[int]:
    """What a task yields if each piece of its work is twice the last."""
    return (int(first * 2**level) for level in range(24))


def _work_of_a_candidate(bank: Bank) -> float:
    return 1 + _WORK_OF_AN_OUTPUT * sum(1 + min(weight(row), 100) / 20 for row in bank.inputs)
