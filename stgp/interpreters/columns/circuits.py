"""The inputs of `gates.run_programs`: a set as truth tables, and its cases as columns of bits."""

from __future__ import annotations

import functools
import struct
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stgp.compiler.buffers import GATE_WORDS, aligned_zeros
from stgp.compiler.errors import UnsupportedError
from stgp.interpreters.caches import ArrayWatcher, global_arrays
from stgp.interpreters.cases import Case, CaseTask, Status, pack_bits
from stgp.interpreters.columns import gates
from stgp.interpreters.columns.purity import require_pure
from stgp.interpreters.columns.truth import MAX_TABLE_ARITY, truth_tables
from stgp.interpreters.runners import Job
from stgp.interpreters.semantics import FIRST_STEP_LIMIT
from stgp.interpreters.templates import FOREIGN_NODE, Templates
from stgp.population.forest import Forest
from stgp.trees.expr import Expr
from stgp.trees.nodes import BranchCall, Call, Constant, Definitions, Lambda, Variable
from stgp.trees.visitor import Visitor

_NODE = struct.Struct("4q")
_BLOCK_CASES = 64 * GATE_WORDS
_TABLE_ROWS = np.arange(1 << MAX_TABLE_ARITY)
_INITIAL_CAPACITY = 256
_PYTHON_SECONDS_PER_NODE = 3e-6
"""The time of a node on one block, if the routine runs in Python."""
_NO_RESULTS = np.zeros((0, 0), np.int64)
_PATTERNS = pack_bits(
    np.arange(_BLOCK_CASES) >> np.arange(MAX_TABLE_ARITY)[:, None] & 1 == 1
).ravel()
"""For each parameter of a function, its column of a truth table."""


class TruthTables(Visitor[bytes]):
    """The truth tables of a set, as `words`. A visit returns the template of a node.

    Raises `UnsupportedError` if the set or its `error` is not pure.
    """

    def __init__(self, job: Job) -> None:
        unit = require_pure(job)
        self._watchlist, self._arrays = unit.watchlist, global_arrays(unit)
        self._array_watcher = ArrayWatcher()
        self._snapshot = self._array_watcher.token(self._arrays)
        if self._snapshot is None:
            raise UnsupportedError("it reads a large global array")
        tables = truth_tables(job.grammar)
        self._numbers = {p: number for number, p in enumerate(tables, gates.PRIMITIVE_TABLES)}
        self._positions = job.convention.positions
        self.is_lazy = any(param.lazy for p in tables for param in p.signature.params)
        self.words = np.zeros((gates.PRIMITIVE_TABLES + len(tables), gates.TABLE_WORDS), np.int64)
        for primitive, table in tables.items():
            self.words[self._numbers[primitive]] = pack_bits(
                np.array(table)[_TABLE_ROWS % len(table)]
            )

    @property
    def is_stale(self) -> bool:
        """Whether a global that the primitives or `error` read has changed since."""
        return (
            self._watchlist.has_changed()
            or self._array_watcher.token(self._arrays) is not self._snapshot
        )

    def visit_call(self, node: Call, args: tuple[Expr[object], ...]) -> bytes:
        number = self._numbers.get(node.primitive)
        return b"" if number is None else _NODE.pack(len(node.params), -1, number, 0)

    def visit_branch_call(self, node: BranchCall, args: tuple[Expr[object], ...]) -> bytes:
        arity = len(node.params)
        return _NODE.pack(arity, -1, node.index, 0) if arity <= MAX_TABLE_ARITY else b""

    def visit_constant(self, node: Constant) -> bytes:
        if type(node.value) is not bool:
            return b""
        return _leaf(gates.TRUE if node.value else gates.FALSE)

    def visit_variable(self, node: Variable) -> bytes:
        if node.index is not None:
            is_known = node.index < MAX_TABLE_ARITY
            return _leaf(gates.PATTERNS + GATE_WORDS * node.index) if is_known else b""
        position = self._positions.get(node.name)
        return b"" if position is None else _leaf(gates.VARIABLES + GATE_WORDS * position)

    def visit_lambda(self, node: Lambda, args: tuple[Expr[object], ...]) -> bytes:
        return b""  # The routine goes straight to the body of a function.

    def visit_definitions(self, node: Definitions, args: tuple[Expr[object], ...]) -> bytes:
        return _NODE.pack(0, 0, gates.DEFINITIONS_TABLE, gates.FALSE)


def _leaf(slot: int) -> bytes:
    return _NODE.pack(0, 0, gates.LEAF_TABLE, slot)


class BitCases:
    """Cases packed as bits.

    Attributes:
        errors: Two rows: each case's error if the output is false, and if it is true.
        has_bit_errors: Whether all those errors are 0 or 1. If so, a program's result on a case is
            its error. Otherwise the result is its output.
        columns: For each block of cases, the slots from `gates.COLUMNS` on.
    """

    def __init__(self, task: CaseTask, cases: Sequence[Case]) -> None:
        def judge(expected: object) -> list[float]:
            return [
                task.error_of(Status.FINISHED, (), output, expected) for output in (False, True)
            ]

        judge_bool = functools.cache(judge)
        expected = (case.expected for case in cases)
        self.count = count = len(cases)
        self.errors = np.array([judge_bool(x) if type(x) is bool else judge(x) for x in expected]).T
        self.has_bit_errors = bool(((self.errors == 0) | (self.errors == 1)).all())
        inputs = np.array([case.args for case in cases], bool).T
        bits = np.zeros((2 + len(inputs), count + -count % _BLOCK_CASES), bool)
        bits[:2, :count] = self.errors if self.has_bit_errors else [[False], [True]]
        bits[2:, :count] = inputs
        self.columns = pack_bits(bits).reshape(len(bits), -1, GATE_WORDS).transpose(1, 0, 2).copy()


class CircuitResults(NamedTuple):
    """What `gates.run_programs` computes. `words` has each program's results, if kept."""

    totals: NDArray[np.float64]
    words: NDArray[np.int64]
    may_halt_count: int


class Circuit:
    """Runs the programs of one set on some cases. It is not thread-safe."""

    def __init__(self, tables: TruthTables, cases: BitCases, step_limit: int | None) -> None:
        self._tables, self.cases = tables, cases
        self._templates: Templates | None = None
        self._row_words = -(-cases.count // 64)
        self._workspace = gates.GateWorkspace(
            columns=cases.columns,
            block_words=cases.columns[0].size,
            row_words=self._row_words,
            tables=tables.words.copy(),
            costs=np.zeros(len(tables.words), np.int64),
            step_limit=FIRST_STEP_LIMIT if step_limit is None else step_limit,
            is_default_limit=step_limit is None,
            ends=np.zeros(gates.GATES_PER_BATCH + 1, np.int32),
        )
        self._allocate(_INITIAL_CAPACITY)

    def _allocate(self, capacity: int) -> None:
        """Make the workspace large enough for trees of `capacity` nodes."""
        slots = aligned_zeros(
            gates.COLUMNS + self._workspace.block_words + GATE_WORDS * capacity, np.int64
        )
        slots[gates.TRUE : gates.TRUE + GATE_WORDS] = -1
        slots[gates.PATTERNS : gates.PATTERNS + len(_PATTERNS)] = _PATTERNS
        max_gates = gates.GATES_PER_BATCH + gates.MAX_GATES_PER_NODE * capacity + 1
        self._workspace.assign(
            capacity=capacity,
            slots=slots,
            stack=np.zeros(capacity + 2, np.int32),
            gates=np.empty(gates.GATE_FIELDS * max_gates, np.int32),
        )

    def run(self, forest: Forest, keeps_words: bool) -> CircuitResults:
        """Run each tree on every case. Raises `UnsupportedError` for a node from another set."""
        if self._templates is None:
            self._templates = Templates.of(forest.symbols, self._tables)
        nodes, templates, _ = self._templates.resolve(forest)
        count = len(forest)
        totals = np.zeros((count, 3))
        words = np.empty((count, self._row_words), np.int64) if keeps_words else _NO_RESULTS
        seconds = _PYTHON_SECONDS_PER_NODE * len(nodes) * len(self.cases.columns)
        may_halt_count = gates.run_programs(
            *(self._workspace, templates, nodes, forest.starts, count, totals, words, keeps_words),
            python_seconds=seconds,
        )
        if may_halt_count == gates.HAS_FOREIGN_NODE:
            raise UnsupportedError(FOREIGN_NODE)
        if may_halt_count == gates.TREE_TOO_LARGE:
            self._allocate(2 * forest.largest)
            return self.run(forest, keeps_words)
        return CircuitResults(totals, words, may_halt_count)
