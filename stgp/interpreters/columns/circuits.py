"""A Boolean set as truth tables, its cases as columns of bits, and running programs on those."""

from __future__ import annotations

import functools
import struct
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stgp.compiler.buffers import GATE_WORDS, aligned_zeros
from stgp.compiler.errors import UnsupportedError
from stgp.interpreters.cases import Case, Task, pack_bits
from stgp.interpreters.columns import gates
from stgp.interpreters.columns.purity import require_pure
from stgp.interpreters.columns.truth import MAX_ARITY, truth_tables
from stgp.interpreters.reuse import Snapshots, global_arrays
from stgp.interpreters.runners import Job
from stgp.interpreters.semantics import FIRST_STEP_LIMIT
from stgp.interpreters.templates import FOREIGN, Templates
from stgp.population.forest import Forest
from stgp.trees.expr import Expr
from stgp.trees.nodes import BranchCall, Call, Constant, Definitions, Lambda, Variable
from stgp.trees.visitor import Visitor

_NODE = struct.Struct("4q")
_BLOCK_CASES = 64 * GATE_WORDS
_TABLE_ROWS = np.arange(1 << MAX_ARITY)
_FIRST_ROOM = 256
_PYTHON_SECONDS_A_NODE = 3e-6
"""For each block, when Python runs the routine."""
_NO_RESULTS = np.zeros((0, 0), np.int64)
_PATTERNS = pack_bits(np.arange(_BLOCK_CASES) >> np.arange(MAX_ARITY)[:, None] & 1 == 1).ravel()


class Logic(Visitor[bytes]):
    """The truth tables of a set, and the template of each node. Raises `UnsupportedError`."""

    def __init__(self, job: Job) -> None:
        unit = require_pure(job)
        self._watchlist, self._arrays = unit.watchlist, global_arrays(unit)
        self._snapshots = Snapshots()
        self._snapshot = self._snapshots.take(self._arrays)
        if self._snapshot is None:
            raise UnsupportedError("it reads a large global array")
        tables = truth_tables(job.grammar)
        self._numbers = {p: number for number, p in enumerate(tables, gates.PRIMITIVE_TABLES)}
        self._positions = job.convention.positions
        self.is_lazy = any(param.lazy for p in tables for param in p.signature.params)
        self.tables = np.zeros((gates.PRIMITIVE_TABLES + len(tables), gates.TABLE_WORDS), np.int64)
        for primitive, table in tables.items():
            self.tables[self._numbers[primitive]] = pack_bits(
                np.array(table)[_TABLE_ROWS % len(table)]
            )

    @property
    def is_stale(self) -> bool:
        """Whether a global that the primitives or `error` read has changed since."""
        return (
            self._watchlist.has_changed()
            or self._snapshots.take(self._arrays) is not self._snapshot
        )

    def visit_call(self, node: Call, args: tuple[Expr[object], ...]) -> bytes:
        number = self._numbers.get(node.primitive)
        return b"" if number is None else _NODE.pack(len(node.params), -1, number, 0)

    def visit_branch_call(self, node: BranchCall, args: tuple[Expr[object], ...]) -> bytes:
        arity = len(node.params)
        return _NODE.pack(arity, -1, node.index, 0) if arity <= MAX_ARITY else b""

    def visit_constant(self, node: Constant) -> bytes:
        if type(node.value) is not bool:
            return b""
        return _leaf(gates.TRUE if node.value else gates.FALSE)

    def visit_variable(self, node: Variable) -> bytes:
        if node.index is not None:
            is_known = node.index < MAX_ARITY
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
    """Some cases, packed.

    Attributes:
        errors: A row of the errors of a false output, and a row of those of a true one.
        has_bit_errors: Whether all of those are 0 or 1. If so, a program's result on a case is its
            error. Otherwise it is its output.
        columns: For each block of cases, the slots from `gates.COLUMNS` on.
    """

    def __init__(self, task: Task, cases: Sequence[Case]) -> None:
        def judge(expected: object) -> list[float]:
            return [task.judge(0, (), output, expected) for output in (False, True)]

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


class Results(NamedTuple):
    """What `gates.run_programs` gives. `words` has a row for each program, if they were kept."""

    totals: NDArray[np.float64]
    words: NDArray[np.int64]
    doubtful: int


class Circuit:
    """Runs the programs of one set on some cases. It is for one thread at a time."""

    def __init__(self, logic: Logic, cases: BitCases, step_limit: int | None) -> None:
        self.logic, self.cases = logic, cases
        self._templates: Templates | None = None
        self._row_words = -(-cases.count // 64)
        self._work = gates.GateWorkspace(
            columns=cases.columns,
            block_words=cases.columns[0].size,
            row_words=self._row_words,
            tables=logic.tables.copy(),
            costs=np.zeros(len(logic.tables), np.int64),
            step_limit=FIRST_STEP_LIMIT if step_limit is None else step_limit,
            stretches=step_limit is None,
            ends=np.zeros(gates.GATES_TOGETHER + 1, np.int32),
        )
        self._make_room(_FIRST_ROOM)

    def _make_room(self, room: int) -> None:
        slots = aligned_zeros(gates.COLUMNS + self._work.block_words + GATE_WORDS * room, np.int64)
        slots[gates.TRUE : gates.TRUE + GATE_WORDS] = -1
        slots[gates.PATTERNS : gates.PATTERNS + len(_PATTERNS)] = _PATTERNS
        most_gates = gates.GATES_TOGETHER + gates.MOST_GATES_A_NODE * room + 1
        self._work.assign(
            room=room,
            slots=slots,
            stack=np.zeros(room + 2, np.int32),
            gates=np.empty(gates.GATE_FIELDS * most_gates, np.int32),
        )

    def run(self, forest: Forest, keeps_words: bool) -> Results:
        """Raises `UnsupportedError`."""
        if self._templates is None:
            self._templates = Templates.of(forest.symbols, self.logic)
        nodes, templates, _ = self._templates.resolve(forest)
        count = len(forest)
        totals = np.zeros((count, 3))
        words = np.empty((count, self._row_words), np.int64) if keeps_words else _NO_RESULTS
        seconds = _PYTHON_SECONDS_A_NODE * len(nodes) * len(self.cases.columns)
        doubtful = gates.run_programs(
            *(self._work, templates, nodes, forest.starts, count, totals, words, keeps_words),
            python_seconds=seconds,
        )
        if doubtful == gates.HAS_FOREIGN_NODE:
            raise UnsupportedError(FOREIGN)
        if doubtful == gates.NO_ROOM:
            self._make_room(2 * forest.largest)
            return self.run(forest, keeps_words)
        return Results(totals, words, doubtful)
