"""Bottom-up enumeration, which keeps one program for each behaviour on some inputs."""

from __future__ import annotations

import functools
import sys
import time
from collections.abc import Callable, Sequence

import attrs
import numpy as np

from stgp.enumeration.catalogue import (
    Catalogue,
    has_lazy_parameter,
    is_bound_variable,
    is_fully_listed,
)
from stgp.enumeration.deadline import NO_DEADLINE, Deadline
from stgp.enumeration.evaluator import CandidateEvaluator
from stgp.enumeration.keys import ABANDONED_KEY, DROPPED_KEY, FAULT_KEY, Keys
from stgp.enumeration.lambdas import Lambdas
from stgp.enumeration.level import Choices, Level, call_groups
from stgp.enumeration.operands import Operands
from stgp.enumeration.programs import ProgramArrays
from stgp.enumeration.samples import SAMPLE_ROWS, sample_rows
from stgp.enumeration.table import BehaviourTable, InputRow, PrimitiveWrapper
from stgp.enumeration.trees import NO_CHILD, Candidates, Ids, TreeStore
from stgp.grammar.grammar import Grammar
from stgp.grammar.scope import Scope
from stgp.population.forest import Forest
from stgp.trees.depths import MAX_DEPTH
from stgp.trees.expr import Expr
from stgp.trees.nodes import Call, Node, Variable
from stgp.types.terms import Type

DEFAULT_MAX_BYTES = 512 << 20

_SHARE_OF_PROGRAMS, _SHARE_OF_VALUES, _SHARE_OF_A_BODY_BANK = 1 / 2, 1 / 8, 1 / 64
"""Shares of `max_bytes`. The rest is room for an array to be copied as it grows."""
_MAX_CANDIDATES, _MAX_OUTPUTS = 1 << 14, 1 << 18
"""The limits of one batch. A candidate has an output for each row."""
_FIRST_BATCH, _BATCH_SECONDS = 32, 0.05
"""The size of the first batch, and how long later ones should take."""
_MAX_NESTED_PARAMETERS = 2
"""When bodies are merged, the most parameters that nested lambdas have between them."""
_SAMPLED_PROGRAMS = 40
"""How many of the smallest programs supply sample arguments for lambdas."""


def _unit_cost(node: Node) -> int:
    return 1


@attrs.define(eq=False, repr=False, slots=False)
class Bank:
    """A set's programs in order of size, without those that behave like a smaller one.

    A program's *behaviour* is its type and what it gives on each row of `inputs`. Each program has
    an *id*. The result does not depend on how `grow` is called, or on timing.

    Attributes:
        grammar: The set's grammar. Its `root` and its own functions are not applied.
        inputs: The rows: the state if there is one, the arguments, and the `scope`'s bound
            variables. They are not changed. With no rows, no program is merged with another.
        scope: The lambdas around the programs, if they are to be bodies.
        leaves: The variables and constants. The default is the set's, with all the values of a
            small ephemeral and a few of a large one. Bound variables are always added.
        calls: Which of the set's calls to use. The default is all that draw no random numbers.
        cost: What a node adds to a program's size. It is at least 1, or for a lambda 0.
        choices: Given a call, returns the constants to which some of its arguments are restricted,
            by position. With few arguments free, the bank reaches much deeper programs.
        keeps_faults: Whether a program that raises on some rows is kept, as a branch might avoid
            those rows. The default is to keep them if a call has a lazy argument.
        combines_constants: If false, a call on constants alone is skipped, unless there is no
            constant of its type.
        merges_bodies: Whether the bodies of lambdas are merged too, on sample arguments, and must
            read their parameters. That reaches larger bodies, but may lose a behaviour.
        step_limit: The most steps of the lambdas and lazy arguments in one call of a primitive.
        max_length: The most items in a string or a collection that a program gives.
        max_bytes: The most memory for the bank, apart from any `ProgramArrays` that are asked for.
        guard: Given a primitive, returns a function to call in place of its own. A bank with a
            guard has no lambdas and no native code.
        native: Whether to compile. The default is to do so when it pays and the set allows.
        size: Every program up to this size has been tried.
        candidates: How many programs have been tried.
        is_full: Whether it has stopped for lack of memory.
        confuses_faults: Whether a program that raises might have been merged with one that raises
            something else, which a primitive could tell by catching it.
    """

    grammar: Grammar
    inputs: Sequence[InputRow]
    scope: Scope = attrs.field(default=Scope(), kw_only=True)
    leaves: Sequence[Node] | None = attrs.field(default=None, kw_only=True)
    calls: Sequence[Call] | None = attrs.field(default=None, kw_only=True)
    cost: Callable[[Node], int] = attrs.field(default=_unit_cost, kw_only=True)
    choices: Choices | None = attrs.field(default=None, kw_only=True)
    keeps_faults: bool | None = attrs.field(default=None, kw_only=True)
    combines_constants: bool = attrs.field(default=True, kw_only=True)
    merges_bodies: bool = attrs.field(default=True, kw_only=True)
    step_limit: int = attrs.field(default=10_000, kw_only=True)
    max_length: int = attrs.field(default=1000, kw_only=True)
    max_bytes: int = attrs.field(default=DEFAULT_MAX_BYTES, kw_only=True)
    guard: PrimitiveWrapper | None = attrs.field(default=None, kw_only=True)
    native: bool | None = attrs.field(default=None, kw_only=True)
    _shared_trees: TreeStore | None = attrs.field(default=None, kw_only=True)

    def __attrs_post_init__(self) -> None:
        self.size, self.candidates, self.is_full = 0, 0, False
        catalogue = self._shared_trees.catalogue if self._shared_trees else None
        self._catalogue = catalogue or Catalogue.of(self.grammar)
        self._calls = self._catalogue.calls if self.calls is None else self.calls
        self._groups = call_groups(self._catalogue, self._calls, self.cost, self.choices)
        self._trees = self._shared_trees or TreeStore(
            self._catalogue, int(self.max_bytes * _SHARE_OF_PROGRAMS)
        )
        keeps_faults = (
            any(map(has_lazy_parameter, self._calls))
            if self.keeps_faults is None
            else self.keeps_faults
        )
        self.table = BehaviourTable(
            self._trees,
            self.inputs,
            self.scope.bound,
            keeps_faults,
            self.step_limit,
            self.max_length,
        )
        value_bytes = int(self.max_bytes * _SHARE_OF_VALUES)
        self._evaluator = CandidateEvaluator(self.table, self.guard, self.native, value_bytes)
        given = self._catalogue.leaves if self.leaves is None else self.leaves
        bound = [symbol for symbol in self.scope.symbols if isinstance(symbol, Variable)]
        self._leaves = list(dict.fromkeys([*given, *bound]))
        slots = (slot for group in self._groups for slot in group.params)
        self._operands = Operands(self._trees, slots, self._leaves)
        self._lambdas = Lambdas(self._trees, self._groups if self.guard is None else [], self.cost)
        self._ends = [0]
        """`_ends[n]` is the number of programs of size `n` or less, for each complete size."""
        self._largest = max(map(self.cost, self._leaves), default=1)
        self._has_skipped = self.confuses_faults = False
        self._batch_size = _FIRST_BATCH
        self._programs: dict[Type, tuple[int, ProgramArrays]] = {}
        self._level: Level | None = self._begin_level()

    def __len__(self) -> int:
        return len(self.table)

    @property
    def is_finished(self) -> bool:
        """Whether memory is full, or no larger program can have a new behaviour."""
        largest = max(self._largest, self._lambdas.largest)
        reach = (group.cost + len(group.params) * largest for group in self._groups)
        return self.is_full or self.size >= max([self._largest, *reach])

    @property
    def has_side_effects(self) -> bool:
        """Whether a primitive has been seen to change an argument or the state.

        Outputs stay right, since each candidate is then run whole, but merging may lose behaviours.
        """
        return self._evaluator.has_side_effects or self._lambdas.has_side_effects

    @property
    def is_exhaustive(self) -> bool:
        """Whether the bank is finished, and has the behaviour of every program of the set."""
        grammar = self.grammar
        return (
            self.is_finished
            and not (self.is_full or self._has_skipped or self.has_side_effects)
            and not (self.confuses_faults or grammar.is_scoped)
            and self.leaves is None
            and self.choices is None
            and self.combines_constants
            and all(map(is_fully_listed, grammar.vocabulary.ephemerals))
            and {symbol for symbol in grammar.usable if isinstance(symbol, Call)}
            <= set(self._calls)
        )

    def grow(self, candidates: int | None = None, deadline: Deadline = NO_DEADLINE) -> bool:
        """Try candidates of the next size, and return whether that size is now complete.

        It stops early after `candidates` more, or soon after the `deadline`. The next call resumes
        where this one stopped.
        """
        last = self.candidates + (sys.maxsize if candidates is None else candidates)
        while not self.is_finished and self.candidates < last and not deadline.has_passed:
            if self._level is None:
                body = self._lambdas.prepare(self.size + 1, self._operands, self._body_bank)
                if body is not None:
                    before = body.candidates
                    body.grow(last - self.candidates, deadline)
                    self.candidates += body.candidates - before
                    self.is_full = body.is_full
                else:
                    self._level = self._begin_level()
            elif batch := self._level.take(min(self._batch_size, last - self.candidates)):
                self._evaluate_batch(batch, deadline)
            else:
                self._end_level()
                return True
        return False

    def programs(self, slot: Type) -> ProgramArrays:
        """The programs that fit a slot of some type. Growing the bank only appends to them."""
        if self._programs.get(slot, (None,))[0] != len(self):
            self._programs[slot] = len(self), self.table.programs(slot, 0)
        return self._programs[slot][1]

    def whole_programs(self, first: int = 0) -> ProgramArrays:
        """The programs that the set allows as a root, skipping the bank's `first` programs."""
        return self.table.programs(None, first)

    def of_size(self, slot: Type, size: int) -> Ids:
        """The ids of the programs that fit a slot and have a size that is complete."""
        if not 1 <= size <= self.size:
            return self.table.ids[:0]
        return self.table.ids[
            self.table.table_indexes(slot, self._ends[size - 1], self._ends[size])
        ]

    @property
    def largest(self) -> int:
        """The size of the largest program."""
        return self._largest

    def expr(self, id_: int) -> Expr[object]:
        return self._trees.expr(int(id_))

    def exprs(self, ids: Ids) -> Forest:
        return self._trees.forest(np.ascontiguousarray(ids, np.int32))

    def value(self, id_: int, row: int) -> object:
        """What a program gives on a row, or `FAULT` if it raises. Do not change it."""
        return self._evaluator.value(int(id_), int(row))

    def values(self, id_: int) -> tuple[object, ...]:
        """What a program gives on each row, as for `value`."""
        return self._evaluator.values(int(id_))

    def _begin_level(self) -> Level:
        size = self.size + 1
        if leaves := [leaf for leaf in self._leaves if self.cost(leaf) == size]:
            self._add_leaves(leaves)
        return Level(self._groups, self._operands, size, self._trees.width)

    def _end_level(self) -> None:
        self.size, self._level = self.size + 1, None
        self._ends.append(len(self))
        if self._ends[-1] > self._ends[-2]:
            self._largest = max(self._largest, self.size)
            self._operands.add(self.table.ids[self._ends[-2] :], self.size)

    def _add_leaves(self, leaves: Sequence[Node]) -> None:
        """Add leaves to the table. Each is kept, even if it behaves like another."""
        children = np.full((len(leaves), self._trees.width), NO_CHILD, np.int32)
        new = Candidates(self._catalogue.numbers(leaves), children)
        keys = np.array([self.table.leaf_keys(leaf) for leaf in leaves], np.int64)
        self.table.new_behaviours(new.symbols, keys, np.arange(len(leaves)))
        self.table.add(new, self.size + 1, keys)

    def _evaluate_batch(self, batch: Candidates, deadline: Deadline) -> None:
        """Evaluate a batch, and keep the candidates whose behaviours are new."""
        started, wanted = time.monotonic(), len(batch.symbols)
        if not self.combines_constants:
            batch = self._operands.without_constant_calls(batch)
        self.candidates += len(batch.symbols)
        chosen = np.arange(len(batch.symbols))
        if self.size >= MAX_DEPTH // 2:  # Only then can a tree be too deep, lambdas included.
            chosen = np.flatnonzero(self._trees.node_counts(batch) <= MAX_DEPTH)
            self._has_skipped |= len(chosen) < len(batch.symbols)
        keys = np.zeros((len(batch.symbols), 0), np.int64)
        if self.inputs and len(chosen):
            keys = self._evaluator.evaluate(batch, deadline)
            reasons = keys[chosen, 0]
            self._has_skipped |= bool((reasons == ABANDONED_KEY).any())
            chosen = chosen[(reasons != ABANDONED_KEY) & (reasons != DROPPED_KEY)]
            chosen = self.table.new_behaviours(batch.symbols, keys, chosen)
        self._keep(batch.take(chosen), keys[chosen])
        self._adapt_batch_size(wanted, time.monotonic() - started)

    def _adapt_batch_size(self, count: int, seconds: float) -> None:
        """Aim for `_BATCH_SECONDS`: large batches are efficient, but overrun a deadline."""
        most = min(_MAX_CANDIDATES, _MAX_OUTPUTS // max(len(self.inputs), 1), 4 * self._batch_size)
        self._batch_size = max(1, min(most, int(count * _BATCH_SECONDS / max(seconds, 1e-6))))

    def _keep(self, new: Candidates, keys: Keys) -> None:
        if len(keys) > (room := self.table.room):
            new, keys, self.is_full = new.take(slice(room)), keys[:room], True
        if len(keys):
            self.table.add(new, self.size + 1, keys)
            self.confuses_faults |= self._may_catch_faults and bool((keys == FAULT_KEY).any())

    @functools.cached_property
    def _may_catch_faults(self) -> bool:
        """Whether a primitive might tell apart two lazy arguments by what they raise."""
        functions = (call.primitive.function for call in self._calls if has_lazy_parameter(call))
        codes = (getattr(function, "__code__", None) for function in functions)
        return any(code is None or code.co_exceptiontable for code in codes)

    def _body_bank(self, binds: tuple[Type, ...]) -> Bank | None:
        """A new bank for the bodies of lambdas whose parameters have some types.

        Returns `None` if there are no sample arguments of those types yet, or too many parameters.
        """
        rows: list[InputRow] = []
        if self.merges_bodies and self.inputs:
            if self.scope.bound and len(self.scope.bound + binds) > _MAX_NESTED_PARAMETERS:
                return None
            smallest = self.table.ids[:_SAMPLED_PROGRAMS].tolist()
            numbers = range(min(len(self.inputs), SAMPLE_ROWS))
            values = [[self.value(id_, row) for id_ in smallest] for row in numbers]
            if not (rows := sample_rows(self.inputs, values, binds)):
                return None
        return attrs.evolve(
            self,
            inputs=rows,
            scope=Scope(self.scope.bound + binds),
            leaves=[leaf for leaf in self._leaves if not is_bound_variable(leaf)],
            keeps_faults=True,
            max_bytes=int(self.max_bytes * _SHARE_OF_A_BODY_BANK),
            shared_trees=self._trees,
        )
