"""The runner of the `columns` interpreter for Boolean sets, in which each case is one bit."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from stgp.compiler.errors import UnsupportedError
from stgp.interpreters.caches import Recent, identities
from stgp.interpreters.cases import Case, Outcomes, Status, Totals, unpack_bits
from stgp.interpreters.columns.circuits import BitCases, Circuit, CircuitResults, TruthTables
from stgp.interpreters.routing import Route
from stgp.interpreters.runners import Job, PythonRunner, Runner, Stream
from stgp.population.forest import Forest
from stgp.population.individuals import forest_of
from stgp.trees.expr import Expr

_FLOAT_PAIRS_PER_BATCH, _BIT_PAIRS_PER_BATCH = 1 << 20, 1 << 23

_cached_tables = Recent[TruthTables]()
_packed_cases = Recent[BitCases]()


class BitsRunner(Runner):
    """Runs programs as circuits. Raises `UnsupportedError` unless the set is pure and Boolean.

    Circuits count no steps, so a program that might halt is run again in Python.
    """

    def __init__(self, job: Job) -> None:
        self._job = job
        self._tables = self._current_tables()
        self.route = Route("columns", "everything is a bool, so each case is one bit")
        self._python = PythonRunner(job)
        self._cases: Sequence[Case] = ()
        self._circuit: Circuit | None = None
        self._snapshot: object | None = object()
        """It is `None` for good once a batch has had to run in Python."""

    @property
    def pairs_per_batch(self) -> int:
        is_packed = self._circuit is not None and self._circuit.cases.has_bit_errors
        return _BIT_PAIRS_PER_BATCH if is_packed else _FLOAT_PAIRS_PER_BATCH

    def snapshot(self) -> object | None:
        return None if self._tables.is_stale else self._snapshot

    def _current_tables(self) -> TruthTables:
        job = self._job
        return _cached_tables.find_or_make(
            identities(job.grammar, job.task.error), lambda: TruthTables(job)
        )

    def _circuit_for(self, cases: Sequence[Case]) -> Circuit:
        """Raises `UnsupportedError` if a changed global has left a primitive with no table."""
        if self._tables.is_stale:
            self._tables, self._circuit = self._current_tables(), None
            self._snapshot = self._snapshot and object()
        if self._circuit is None or cases is not self._cases:
            job, key = self._job, identities(self._tables, cases)
            packed = _packed_cases.find_or_make(key, lambda: BitCases(job.task, cases))
            self._circuit = Circuit(self._tables, packed, job.convention.step_limit)
            self._cases = cases
        return self._circuit

    def run(self, exprs: Sequence[Expr[object]], cases: Sequence[Case], stream: Stream) -> Outcomes:
        forest = forest_of(self._job.grammar, exprs)
        try:
            circuit = self._circuit_for(cases)
            results = circuit.run(forest, keeps_words=True)
        except UnsupportedError:
            self._snapshot = None
            return self._python.run(exprs, cases, stream)
        errors = unpack_bits(results.words, len(cases))
        if not circuit.cases.has_bit_errors:
            errors = np.where(errors, circuit.cases.errors[1], circuit.cases.errors[0])
        outcomes = Outcomes.finished(errors)
        if results.may_halt_count:
            rows, exact = self._rerun_halting(forest, results, cases, stream)
            outcomes.errors[rows], outcomes.status[rows] = exact.errors, exact.status
        return outcomes

    def totals(
        self, exprs: Sequence[Expr[object]], cases: Sequence[Case], stream: Stream, keep_cases: bool
    ) -> Totals:
        forest = forest_of(self._job.grammar, exprs)
        try:
            circuit = self._circuit_for(cases)
            results = circuit.run(forest, keep_cases) if circuit.cases.has_bit_errors else None
        except UnsupportedError:
            results = None
        if results is None:
            return super().totals(forest, cases, stream, keep_cases)
        if results.may_halt_count:
            rows, exact = self._rerun_halting(forest, results, cases, stream)
            results.totals[rows] = exact.totals(keep_cases=False).table
            # An infinite error does not fit in a bit.
            if keep_cases and results.totals[:, 1].any():
                errors = unpack_bits(results.words, len(cases))
                errors[rows] = exact.errors
                return Totals(results.totals, errors)
        if keep_cases:
            return Totals(results.totals, results.words, len(cases))
        return Totals(results.totals)

    def _rerun_halting(
        self, forest: Forest, results: CircuitResults, cases: Sequence[Case], stream: Stream
    ) -> tuple[NDArray[np.intp], Outcomes]:
        """The rows of the programs that may halt, and their true outcomes.

        If the set has no lazy argument, every node runs, and so all those programs do halt.
        """
        rows = np.flatnonzero(results.totals[:, 2])
        if self._tables.is_lazy:
            return rows, self._python.run(forest.take(rows), cases, stream)
        outcomes = Outcomes.undecided(len(rows), len(cases))
        outcomes.status[:] = Status.HALTED
        return rows, outcomes
