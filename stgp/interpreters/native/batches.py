"""Running batches of programs on batches of cases in native code."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from stgp.compiler.errors import UnsupportedError
from stgp.extras import has
from stgp.grammar.grammar import Grammar
from stgp.interpreters.cases import Case, Outcomes, Status, TableCases, Task
from stgp.interpreters.native.kernel import ARGS, Assembly, assemble
from stgp.interpreters.native.kinds import decode
from stgp.interpreters.native.layout import WORD, Record, layout_of
from stgp.interpreters.native.nodes import NODE, InstructionSet, Lowering
from stgp.interpreters.native.packing import MisfitError, Packer, Words, part
from stgp.interpreters.native.threads import Threads
from stgp.interpreters.program import Convention
from stgp.interpreters.semantics import step_limit_of
from stgp.trees.expr import Expr

_MAX_PACKED = 1 << 23
"""Bytes of a table, or of final states, held at one time."""


class Kernel:
    """One set and task, compiled for cases like some given ones. Raises `UnsupportedError`."""

    def __init__(
        self, grammar: Grammar, convention: Convention, task: Task, cases: Sequence[Case]
    ) -> None:
        instructions = InstructionSet.of(grammar)
        if not has("llvmlite"):
            raise UnsupportedError("the `native` extra of stgp-framework is not installed")
        from stgp.interpreters.native.jit import load

        def attempt(judges: bool) -> tuple[Record, Assembly]:
            layout = layout_of(_pairs(cases), set())
            assert isinstance(layout, Record)
            return layout, assemble(instructions, convention, task, layout, judges)

        self.remark: str | None = None
        """Why `error` runs in Python, if it does."""
        try:
            self._layout, self._assembly = attempt(judges=True)
        except UnsupportedError as error:
            self._layout, self._assembly = attempt(judges=False)
            self.remark = f"`error` runs in Python: {error}"
        unit = self._assembly.unit
        self._task = task
        self._step_limit = convention.step_limit
        self._machine = load(self._assembly.text)
        self._link, self._run = self._machine.function("link", 2), self._machine.function("run", 12)
        self._packer = Packer(unit.tags)
        self._lowering = Lowering(instructions, unit, [p.name for p in grammar.signature.params])
        self._constants = np.frombuffer(unit.outside.blob, np.int64)

    @property
    def is_stale(self) -> bool:
        """Whether something that was compiled in, such as a global, has changed since."""
        return self._assembly.unit.outside.has_changed()

    @property
    def table_rows(self) -> int:
        """How many rows of a table to pack at a time."""
        return max(1, _MAX_PACKED // max(self._layout.size, WORD))

    def pack(self, cases: Sequence[Case]) -> Words | None:
        """The cases as native code takes them, unless they are unlike those it was made for."""
        pairs = _pairs(cases)
        words = np.zeros((len(pairs), self._layout.size // WORD), np.int64)
        try:
            self._packer.pack(self._layout, pairs, words, set())
            if isinstance(cases, TableCases):
                words = words.repeat(len(cases), axis=0)
                self._pack_columns(cases, words)
        except MisfitError:
            return None
        return words

    def _pack_columns(self, cases: TableCases, words: Words) -> None:
        layout: Any = self._layout
        for key in ARGS, 0:
            words, layout = part(words, layout, key), layout.fields[key]
        for name, column in cases.table.columns.items():
            self._packer.pack_column(layout.fields[name], column, part(words, layout, name))

    def run(
        self, exprs: Sequence[Expr[object]], cases: Sequence[Case], words: Words, threads: Threads
    ) -> Outcomes:
        """Some pairs may be left undecided."""
        batch = self._batch(exprs, words)
        pairs = len(exprs) * len(cases)
        if self._assembly.judges:
            threads.share(pairs, batch.run)
            return batch.outcomes
        errors, statuses = batch.outcomes.errors.reshape(-1), batch.outcomes.status.reshape(-1)
        for first, last in _ranges(0, pairs, self.table_rows):
            for pair, final in enumerate(batch.run(first, last, keep=True), first):
                case, status = cases[pair % len(cases)], int(statuses[pair])
                if status == Status.UNDECIDED:
                    continue
                try:
                    errors[pair] = self._task.judge(
                        status, *self._left(case, status, final), case.expected
                    )
                except Exception:
                    statuses[pair] = Status.UNDECIDED  # Python meets the same bug, and reports it.
        return batch.outcomes

    def _left(self, case: Case, status: int, final: Words) -> tuple[tuple[object, ...], object]:
        """The arguments and the output after a case."""
        args, unit = case.fresh(), self._assembly.unit
        if unit.writes:
            args = self._packer.unpack(
                self._layout.fields[ARGS], part(final, self._layout, ARGS), args
            )
        if self._task.on_state or status != Status.FINISHED:
            return args, None
        return args, decode(list(unit.tags)[final[-1]], int(final[-2]))

    def _batch(self, exprs: Sequence[Expr[object]], words: Words) -> _Batch:
        trees = [expr.nodes for expr in exprs]
        nodes = np.frombuffer(self._lowering.lower(list(itertools.chain(*trees))), np.int64)
        self._link(address_of(nodes), nodes.nbytes // NODE.size)
        sizes = np.array(list(map(len, trees)), np.int64)
        roots = address_of(nodes) + NODE.size * (sizes.cumsum() - sizes)
        limits = np.array([step_limit_of(expr, self._step_limit) for expr in exprs], np.int64)
        outcomes = Outcomes.undecided(len(exprs), len(words))
        return _Batch(self._run, nodes, roots, limits, words, self._constants, outcomes)


@attrs.frozen
class _Batch:
    """Holds on to every array whose address native code is given."""

    function: Callable[..., None]
    nodes: Words
    roots: Words
    limits: Words
    cases: Words
    constants: Words
    outcomes: Outcomes

    def run(self, first: int, last: int, keep: bool = False) -> Words:
        """Do some pairs. With `keep`, give what each left: its record, then its output."""
        work = np.empty((last - first if keep else 1, self.cases.shape[1] + 2), np.int64)
        out = self.outcomes
        arrays: list[NDArray[Any]] = [self.constants, out.errors, out.steps, out.status, work]
        self.function(
            *map(address_of, (self.roots, self.limits, self.cases)),
            len(self.cases),
            *map(address_of, arrays),
            work.strides[0] * keep,
            first,
            last,
        )
        return work


def _ranges(start: int, stop: int, size: int) -> Iterator[tuple[int, int]]:
    return ((first, min(first + size, stop)) for first in range(start, stop, size))


def address_of(array: NDArray[Any]) -> int:
    return int(array.__array_interface__["data"][0])


def _pairs(cases: Sequence[Case]) -> list[tuple[object, object]]:
    """A table's first state stands for them all."""
    return [
        (case.args, case.expected)
        for case in (cases[:1] if isinstance(cases, TableCases) else cases)
    ]
