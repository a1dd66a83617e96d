"""The block backend: compiled loops over blocks of rows, on all cores. This is its Python side."""

from __future__ import annotations

import struct
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stgp.aliases import Indexes
from stgp.compiler.addresses import address_of
from stgp.compiler.buffers import aligned_zeros
from stgp.compiler.ir import WORD
from stgp.compiler.scalars import encode, is_scalar
from stgp.interpreters.cases import Totals
from stgp.interpreters.columns import sweeps
from stgp.interpreters.columns.evaluator import (
    ONE,
    TARGET,
    ColumnEvaluator,
    Outputs,
    scalar_class_of,
)
from stgp.interpreters.columns.kernel import BlockKernel
from stgp.interpreters.columns.row_loops import BLOCK
from stgp.interpreters.templates import Templates
from stgp.interpreters.threads import Threads
from stgp.population.forest import Forest
from stgp.trees.expr import Expr
from stgp.trees.nodes import BranchCall, Call, Constant, Definitions, Lambda, Variable
from stgp.trees.visitor import Visitor
from stgp.types.values import classes

EXPECTED = "#expected"
"""The column that `BlockEvaluator.errors` compares outputs with."""

_NODE = struct.Struct("2q8xq")


class PaddedColumns:
    """Columns of 64-bit items, padded to a whole number of blocks.

    The padding repeats the first row, so that it can raise nothing new, and has a weight of zero.
    """

    def __init__(self, columns: Mapping[str, NDArray[Any]]) -> None:
        self.rows = rows = len(next(iter(columns.values())))
        self.length = rows + -rows % (BLOCK // WORD)
        self.arrays: dict[str, NDArray[Any]] = {}
        for name, column in columns.items():
            dtype = np.float64 if column.dtype.kind == "f" else np.int64
            padded = self.arrays[name] = aligned_zeros(self.length, dtype)
            padded[:rows], padded[rows:] = column, 0 if name in (ONE, TARGET) else column[0]

    def address(self, name: str) -> int:
        """The address of a column, or 0 if there is none of that name."""
        return address_of(self.arrays[name]) if name in self.arrays else 0


class BlockEvaluator(ColumnEvaluator, Visitor[bytes]):
    """Runs a kernel's sweeps, which raise `UnsupportedError` for a node that the kernel lacks.

    A visit returns the template of a node.
    """

    def __init__(self, kernel: BlockKernel, columns: PaddedColumns, threads: Threads) -> None:
        self.kernel, self._threads = kernel, threads
        self._results: NDArray[Any] = np.zeros(0, np.int64)
        self._columns, self.rows = columns, columns.rows
        self._templates: Templates | None = None

    @staticmethod
    def of(
        calls: Sequence[Call], columns: Mapping[str, NDArray[Any]], threads: Threads
    ) -> BlockEvaluator:
        """Compile some calls for `outputs` and `products`. Raises `UnsupportedError`."""
        return BlockEvaluator(BlockKernel(calls), PaddedColumns(columns), threads)

    def visit_call(self, node: Call, args: tuple[Expr[object], ...]) -> bytes:
        loop = self.kernel.loops.get(node.without_units())
        return _NODE.pack(sweeps.CALL, len(node.params), loop) if loop else b""

    def visit_variable(self, node: Variable) -> bytes:
        address = self._columns.address(node.name)
        return _NODE.pack(sweeps.VARIABLE, 0, address) if address else b""

    def visit_constant(self, node: Constant) -> bytes:
        cls = type(node.value)
        if cls not in (float, int, bool) or classes(node.type) != (cls,):
            return b""
        kind = sweeps.FLOAT_CONSTANT if cls is float else sweeps.CONSTANT
        return _NODE.pack(kind, 0, encode(node.value)) if is_scalar(node.value) else b""

    def visit_lambda(self, node: Lambda, args: tuple[Expr[object], ...]) -> bytes:
        return b""

    def visit_branch_call(self, node: BranchCall, args: tuple[Expr[object], ...]) -> bytes:
        return b""

    def visit_definitions(self, node: Definitions, args: tuple[Expr[object], ...]) -> bytes:
        return b""

    def outputs(self, forest: Forest) -> Outputs:
        """The values are valid only until the next call, which reuses their memory."""
        kind, size = scalar_class_of(forest[0].node.type), len(forest) * self._columns.length
        if len(self._results) < size:
            self._results = aligned_zeros(size, np.int64)
        values = self._results[:size].reshape(len(forest), -1)
        needs_fallback = self._run("outputs", forest, forest.starts, address_of(values))
        values = values[:, : self.rows]
        return Outputs(values != 0 if kind is bool else values.view(np.dtype(kind)), needs_fallback)

    def products(self, forest: Forest, groups: Indexes, derivatives: bool, width: int) -> Outputs:
        """For each group of trees of floats, the Gram matrix that a least-squares fit needs.

        It holds the dot product of each pair of these columns:

        1. `ONE` and `TARGET`, whose products with each other are left at 0;
        2. for each tree, its values minus its value on the first row, times `ONE`;
        3. with `derivatives`, for each float constant, the derivative of its tree by it, times
           `ONE`.

        Each matrix is padded with zeros to `width`, and has an extra last row of the trees' first
        values. `groups` has the index of each group's first tree, and then the number of trees.
        """
        sums, starts = np.zeros((len(groups) - 1, width + 1, width)), forest.starts[groups]
        needs_fallback = self._run("products", forest, starts, address_of(sums), width, derivatives)
        sums[:, :width] += np.tril(sums[:, :width], -1).transpose(0, 2, 1)
        return Outputs(sums, needs_fallback)

    def errors(
        self, forest: Forest, keep_cases: bool, tolerance: float
    ) -> tuple[Totals, NDArray[np.bool_]]:
        """Each tree's totals, and whether it needs the fallback.

        A tree also needs the fallback if none of its errors is larger than `tolerance`.
        """
        table = np.zeros((len(forest), 3))
        cases = np.empty((len(forest), self.rows)) if keep_cases else None
        results = 0 if cases is None else address_of(cases)
        needs_fallback = self._run(
            "errors",
            forest,
            forest.starts,
            results,
            totals=address_of(table),
            tolerance=tolerance,
        )
        return Totals(table, cases), needs_fallback

    def _run(
        self,
        sweep: str,
        forest: Forest,
        starts: Indexes,
        results: int,
        width: int = 0,
        derivatives: bool = False,
        totals: int = 0,
        tolerance: float = 0.0,
    ) -> NDArray[np.bool_]:
        """Run a sweep on the nodes between each two `starts`, and return which need the fallback.

        `results` and `totals` are addresses.
        """
        if self._templates is None or self._templates.symbols is not forest.symbols:
            self._templates = Templates.of(forest.symbols, self)
        words, _ = self._templates.expand(forest)
        columns, executable = self._columns, self.kernel.executable
        needs_fallback, starts = np.ones(len(starts) - 1, np.int64), np.ascontiguousarray(starts)
        fields = {
            sweeps.NODES: address_of(words),
            sweeps.STARTS: address_of(starts),
            sweeps.ROWS: columns.rows,
            sweeps.BYTES: columns.length * WORD,
            sweeps.RESULTS: results,
            sweeps.TROUBLED: address_of(needs_fallback),
            sweeps.ONE: columns.address(ONE),
            sweeps.TARGET: columns.address(TARGET),
            sweeps.WIDTH: width,
            sweeps.DERIVATIVES: derivatives,
            sweeps.ERROR_LOOP: self.kernel.error_loop,
            sweeps.EXPECTED: columns.address(EXPECTED),
            sweeps.TOTALS: totals,
            sweeps.TOLERANCE: encode(tolerance),
        }
        request = np.array([fields[offset] for offset in sorted(fields)], np.int64)
        largest = int((starts[1:] - starts[:-1]).max())
        scratch_bytes = (sweeps.SPARE_BLOCKS + width) * BLOCK + largest * sweeps.RECORD

        def run(first: int, last: int) -> None:
            scratch = aligned_zeros(scratch_bytes, np.uint8)
            executable.call(sweep, address_of(request), address_of(scratch), first, last)

        self._threads.share(len(needs_fallback), run, executable.cancelling)
        return needs_fallback.astype(bool)
