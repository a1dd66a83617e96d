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
from typing import Any, Literal, NamedTuple, TypeAlias

import attrs
import numpy as np

from stgp.deduction.clock import Clock
from stgp.deduction.constants import bank_constants
from stgp.deduction.context import Context, Row, Rows, stratified, weight
from stgp.deduction.cost import cost, has_shape_of_branch
from stgp.deduction.goal import Goal, exact_values
from stgp.deduction.language import Language, Tree, is_lazy, lambda_count
from stgp.deduction.sizes import enumeration_cost
from stgp.deduction.wants import Want, bits, identity
from stgp.enumeration import FAULT, Bank, key_of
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
_FIRST_FAILURES = 3
_EXAMPLES_FOR_A_NODE, _BITS_FOR_A_NODE = 2, 7
_PLAIN_COST, _PATIENCE_FOR_A_NODE = 10, 60_000
"""A costlier solution may be a coincidence, and is given more work for each node beyond that."""
_PATIENCE = {True: (1.3, 6e4), False: (2.0, 1e6)}
"""By whether the examples outweigh a solution, how long to seek a cheaper one: a multiple of the
work so far, and more work."""


class Examples(NamedTuple):
    """What to deduce a program from.

    Attributes:
        rows: The arguments of each example.
        outputs: What is expected of each.
        is_met: Says whether an output, the first argument, meets an expected one.
        tolerance: About how far a float may be off, as a share of the usual output.
    """

    rows: Sequence[Row]
    outputs: Sequence[object]
    is_met: Callable[[Any, Any], bool]
    tolerance: float


class Deduction:
    """One search for a program that meets some examples.

    Args:
        language: The primitive set.
        examples: What the program must do.
        rules: What to try on each goal.
        rng: Chooses the rows on which programs are enumerated.
        uses_lambdas: Whether the banks hold programs with lambdas. They reach less far if so.

    Attributes:
        best: The cheapest program found that meets every example.
        method: The kind of rule that found it.
        near_misses: Programs that meet many of the examples, and how many each fails.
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
        self.best: Tree | None = None
        self.best_cost = math.inf
        self.method: Literal["enumeration", "deduction"] = "deduction"
        self.near_misses: dict[Tree, int] = {}
        self._partial: dict[Tree, None] = {}
        self.deadline = math.inf
        self._examples, self._rules = examples, rules
        self._bank_calls = [
            call
            for call in language.calls
            if not (is_lazy(call) and has_shape_of_branch(call))
            and lambda_count(call) <= uses_lambdas
        ]
        longest = max(map(weight, (*examples.rows, *examples.outputs)))
        self._max_length = max(_LEAST_MAX_LENGTH, 2 * longest)
        self._banks: list[Bank] = []
        self._queue: list[tuple[float, int, float, float, Task]] = []
        self._ticket = itertools.count()
        self._opened: dict[Hashable, tuple[float, float]] = {}
        self._tried: set[Tree] = set()
        self._order = rng.permutation(len(examples.rows)).tolist()
        self._last_work = math.inf
        variables = language.grammar.vocabulary.variables
        rows = Rows(language, self.clock, Scope(), examples.rows, variables)
        wanted: dict[int, Want] = {row: (value,) for row, value in enumerate(examples.outputs)}
        type_ = language.grammar.start.type
        context = self.context_for(rows, type_, wanted, 0.0)
        self.root = Goal(context, type_, wanted, lambda tree: tree, 0.0, 0.0, examples.tolerance)
        self.open(self.root)

    @property
    def evaluations(self) -> int:
        """How many programs have been enumerated or run."""
        return len(self._tried) + sum(bank.candidates for bank in self._banks)

    def run(self, work: float, deadline: float) -> None:
        """Search until so much work is done, a solution has stood for long enough, or a time."""
        self.deadline = deadline
        while self._queue and time.monotonic() < deadline:
            if self.clock.work >= (self._last_work if self.best else work):
                return
            _, _, penalty, least_cost, task = heapq.heappop(self._queue)
            if least_cost < self.best_cost:
                self._schedule(task, penalty, least_cost)

    def conclude(self) -> None:
        """Seek a cheaper solution than the best only briefly, since none is to be expected."""
        self._last_work = min(self._last_work, self.clock.work + _PATIENCE[True][1])

    def start(self, task: Task, goal: Goal, penalty: float = 0.0) -> None:
        """Add a task that works on a goal, with some more penalty than the goal's."""
        if goal.penalty + penalty < MAX_PENALTY:
            self._schedule(task, goal.penalty + penalty, goal.cost + 1)

    def open(self, goal: Goal) -> None:
        """Set every rule to work on a goal, unless the same one is open, as cheap and as likely."""
        if not goal.wanted or goal.penalty >= MAX_PENALTY or goal.cost + 1 >= self.best_cost:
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
        self._banks.append(bank)
        self.clock.work += _WORK_OF_A_BANK
        self._grow(bank, _FIRST_CANDIDATES)
        self._schedule(self._growing(bank), penalty - _BANK_BONUS, 0.0)
        return Context(rows, sample, bank)

    def offer(self, goal: Goal, tree: Tree | None, is_enumerated: bool = False) -> None:
        """Run the program that has a tree in a goal's hole, and keep it if it is the best yet."""
        self.clock.work += 10
        if tree is None or goal.cost + cost(tree) >= self.best_cost:
            return
        program = goal.rebuild(tree)
        if program in self._tried or cost(program) >= self.best_cost:
            return
        self._tried.add(program)
        failures = self.failures(program, _FIRST_FAILURES)
        if not failures:
            self.best, self.best_cost = program, cost(program)
            self.method = "enumeration" if is_enumerated and goal is self.root else "deduction"
            self._last_work = min(self._last_work, self._patience(program))
        elif failures < math.inf:
            self.near_misses[program] = int(failures)

    def _patience(self, solution: Tree) -> float:
        """The work at which to stop seeking a cheaper solution than one that was just found.

        That is soon if the examples say far more than the solution does, since it is then no
        coincidence.
        """
        outputs, price = self._examples.outputs, cost(solution)
        is_varied = 2 * len(set(map(key_of, outputs))) > len(outputs)
        are_strings = isinstance(outputs[0], str)  # Many programs copy the same characters.
        evidence = bits((output,) for output in outputs) if is_varied and not are_strings else 0
        is_outweighed = (
            len(outputs) >= _EXAMPLES_FOR_A_NODE * price or evidence >= _BITS_FOR_A_NODE * price
        )
        factor, more = _PATIENCE[is_outweighed]
        if is_outweighed and price > solution.size + 1:  # It has branches or fitted constants.
            more += _PATIENCE_FOR_A_NODE * max(price - _PLAIN_COST, 0)
        return factor * self.clock.work + more

    def note(self, goal: Goal, tree: Tree) -> None:
        """Keep a program that is partly right, for evolution to start from."""
        if len(self._partial) < _MOST_PARTIAL:
            self._partial[goal.rebuild(tree)] = None

    def promising(self, count: int) -> list[Tree]:
        """The programs that came nearest, and then the smallest of the right type."""
        nearest = sorted(self.near_misses, key=lambda tree: (self.near_misses[tree], cost(tree)))
        context = self.root.context
        smallest = map(context.bank.expr, context.index(self.root.type).programs.ids[:count])
        trees = dict.fromkeys([*nearest[: count // 2], *self._partial, *smallest])
        return list(trees)[:count]

    def failures(self, program: Tree, spare: int) -> float:
        """How many examples a program fails; or infinity, as soon as that seems to be many.

        With no `spare` failures, one is many. With some, it takes most of the examples besides.
        """
        run, examples = self.root.context.rows.runner(program), self._examples
        failures = 0
        for count, row in enumerate(self._order):
            output = run(row)
            if output is FAULT or not examples.is_met(output, examples.outputs[row]):
                failures += 1
                if not spare or failures > spare + 0.7 * count:
                    return math.inf
        return failures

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
