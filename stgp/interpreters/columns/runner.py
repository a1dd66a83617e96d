"""The runner of the `columns` interpreter for examples made of numbers and booleans."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stgp.aliases import Indexes
from stgp.compiler.errors import UnsupportedError
from stgp.compiler.scalars import is_scalar
from stgp.grammar.grammar import Grammar
from stgp.interpreters.caches import ArrayWatcher, Recent, identities
from stgp.interpreters.cases import Case, Outcomes, Totals
from stgp.interpreters.columns.blocks import EXPECTED, BlockEvaluator, PaddedColumns
from stgp.interpreters.columns.continuity import is_continuous
from stgp.interpreters.columns.evaluator import pure_calls, scalar_class_of
from stgp.interpreters.columns.kernel import BlockKernel
from stgp.interpreters.routing import Route
from stgp.interpreters.runners import Job, Runner, Stream
from stgp.interpreters.threads import Threads
from stgp.population.forest import Forest
from stgp.population.individuals import forest_of
from stgp.trees.expr import Expr
from stgp.trees.nodes import Call, Variable
from stgp.trees.primitive import Primitive
from stgp.trees.signature import Parameter, Signature
from stgp.types.terms import FLOAT, Instance

_NEARLY_EXACT = 1e-9
"""An error this small, relative to the expected values, may be only vector maths' rounding."""
_PAIRS_PER_BATCH = 1 << 22

_kernels = Recent[BlockKernel]()
_packed_cases = Recent[PaddedColumns]()


class ColumnsRunner(Runner):
    """Runs programs on blocks of cases, with `error` as one more call at the root.

    Some programs are left to the runner that `scalar` returns: those that need the fallback, those
    that may halt, and those whose errors are so small that vector maths could decide whether they
    are zero. Raises `UnsupportedError`.
    """

    def __init__(
        self, job: Job, cases: Sequence[Case], threads: int | None, scalar: Callable[[], Runner]
    ) -> None:
        if job.task.on_state:
            raise UnsupportedError("it acts on a state")
        self._calls, self._job, self._make_scalar = pure_calls(job.grammar), job, scalar
        self._expected_class = type(cases[0].expected)
        self._threads, self._has_used_scalar = Threads(threads), False
        self._prepare(cases)
        self._array_watcher = ArrayWatcher()
        self.route = Route("columns", "it is pure, so native code runs many cases at once")
        self.vector_maths = "native" if self._blocks.kernel.uses_vector_maths else None

    @property
    def pairs_per_batch(self) -> int:
        return _PAIRS_PER_BATCH

    def snapshot(self) -> object | None:
        kernel = self._blocks.kernel
        if kernel.is_stale or (self._has_used_scalar and self._scalar.snapshot() is None):
            return None
        return self._array_watcher.token(kernel.global_arrays)

    @functools.cached_property
    def _scalar(self) -> Runner:
        return self._make_scalar()

    def _prepare(self, cases: Sequence[Case]) -> None:
        """Pack the cases and compile the kernel, or find them in the caches."""
        grammar, task, expected = self._job.grammar, self._job.task, self._expected_class
        columns = _packed_cases.find_or_make(
            identities(grammar, expected, cases), lambda: _columns(grammar, expected, cases)
        )
        key = identities(grammar, expected, task.error, task.allows_vector_maths)
        kernel = _kernels.find_or_make(key, self._compile)
        self._blocks, self._cases = BlockEvaluator(kernel, columns, self._threads), cases
        scale = max(1.0, float(np.abs(columns.arrays[EXPECTED]).max()))
        self._tolerance = _NEARLY_EXACT * scale if kernel.uses_vector_maths else -1.0

    def _compile(self) -> BlockKernel:
        function, output = self._job.task.error, self._job.grammar.start.type
        params = Parameter("output", output), Parameter("expected", Instance(self._expected_class))
        error = Call.of(Primitive(function, "error", Signature(params, FLOAT)))
        is_all_continuous = is_continuous(function, allows_guards=False) and all(
            is_continuous(call.primitive.function, allows_guards=True) for call in self._calls
        )
        uses_vector_maths = is_all_continuous and self._job.task.allows_vector_maths
        return BlockKernel(self._calls, error, is_exact=not uses_vector_maths)

    def run(self, exprs: Sequence[Expr[object]], cases: Sequence[Case], stream: Stream) -> Outcomes:
        forest = forest_of(self._job.grammar, exprs)
        totals, rows = self._sweep(forest, cases, keep_cases=True)
        assert totals.cases is not None
        outcomes = Outcomes.finished(np.asarray(totals.cases, np.float64))
        for part, exact in self._scalar_outcomes(forest, rows, cases, stream):
            outcomes.errors[part], outcomes.status[part] = exact.errors, exact.status
        return outcomes

    def totals(
        self, exprs: Sequence[Expr[object]], cases: Sequence[Case], stream: Stream, keep_cases: bool
    ) -> Totals:
        forest = forest_of(self._job.grammar, exprs)
        totals, rows = self._sweep(forest, cases, keep_cases)
        for part, exact in self._scalar_outcomes(forest, rows, cases, stream):
            totals.table[part] = exact.totals(keep_cases=False).table
            if totals.cases is not None:
                totals.cases[part] = exact.errors
        return totals

    def _sweep(
        self, forest: Forest, cases: Sequence[Case], keep_cases: bool
    ) -> tuple[Totals, Indexes]:
        """The totals, and the rows of them that a scalar runner must fill in."""
        try:
            if self._blocks.kernel.is_stale:
                self._array_watcher = ArrayWatcher()
                self._prepare(cases)
            elif cases is not self._cases:
                self._prepare(cases)
            totals, needs_fallback = self._blocks.errors(forest, keep_cases, self._tolerance)
        except UnsupportedError:
            errors = np.empty((len(forest), len(cases))) if keep_cases else None
            return Totals(np.empty((len(forest), 3)), errors), np.arange(len(forest))
        if (limit := self._job.convention.step_limit) is not None:
            needs_fallback |= forest.sizes > limit
        return totals, np.flatnonzero(needs_fallback)

    def _scalar_outcomes(
        self, forest: Forest, rows: Indexes, cases: Sequence[Case], stream: Stream
    ) -> Iterator[tuple[Indexes, Outcomes]]:
        """Run some rows of a forest on the scalar runner, a batch at a time."""
        while len(rows):
            self._has_used_scalar = True
            self._scalar.route.expect(len(rows) * len(cases))
            count = max(1, self._scalar.pairs_per_batch // len(cases))
            part, rows = rows[:count], rows[count:]
            yield part, self._scalar.run(forest.take(part), cases, stream)


def _columns(grammar: Grammar, expected: type, cases: Sequence[Case]) -> PaddedColumns:
    """A column for each variable that is used, and for `EXPECTED`. Raises `UnsupportedError`."""
    last = Variable.of(EXPECTED, Instance(expected))
    variables, used = [*grammar.vocabulary.variables, last], {*grammar.usable, last}
    columns: dict[str, NDArray[Any]] = {}
    rows = ((*case.args, case.expected) for case in cases)
    for variable, values in zip(variables, zip(*rows, strict=True), strict=True):
        if variable in used:
            kind = scalar_class_of(variable.type)
            is_uniform = set(map(type, values)) == {kind}
            if not (is_uniform and is_scalar(min(values)) and is_scalar(max(values))):
                raise UnsupportedError(
                    f"the values of {variable.name} are not all of one plain class"
                )
            columns[variable.name] = np.array(values, kind)
    return PaddedColumns(columns)
