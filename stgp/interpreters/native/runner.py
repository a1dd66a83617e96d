"""The `native` interpreter: a kernel, and Python for the cases that it hands back."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from stgp.compiler.errors import UnsupportedError
from stgp.compiler.kinds import Identity
from stgp.interpreters.cases import Case, Outcomes
from stgp.interpreters.routing import Router
from stgp.interpreters.runners import Job, PythonRunner, Runner, Stream
from stgp.interpreters.threads import Threads
from stgp.trees.expr import Expr

if TYPE_CHECKING:
    from stgp.interpreters.native.cases import CaseKernel

_NATIVE_CELLS = 1 << 18


class NativeRunner(Runner):
    """Unless it `is_required`, it runs in Python for as long as its router says to."""

    def __init__(
        self, job: Job, cases: Sequence[Case], threads: int | None, is_required: bool
    ) -> None:
        def compile_kernel() -> CaseKernel:
            from stgp.interpreters.native.cases import CaseKernel

            return CaseKernel(job, cases)

        parts = job.grammar, job.convention, job.task.error, job.task.run
        self.route: Router[CaseKernel] = Router(
            job.grammar, tuple(map(Identity, parts)), compile_kernel, is_required
        )
        self._threads = Threads(threads)
        self._python = PythonRunner(job)

    def run(self, exprs: Sequence[Expr[object]], cases: Sequence[Case], stream: Stream) -> Outcomes:
        pairs = len(exprs) * len(cases)
        kernel = self.route.kernel(pairs)
        self.cells = 1 if kernel is None else _NATIVE_CELLS
        self._python.allows_native_calls = kernel is None and self.route.is_decided
        if kernel is not None:
            try:
                with self.route.timing_native(kernel, pairs):
                    outcomes, reasons = kernel.run(exprs, cases, stream, self._threads)
            except UnsupportedError as error:
                self.route.give_up(str(error))
            else:
                self._python.settle(exprs, cases, stream, outcomes)
                self.route.note_native(pairs, reasons)
                return outcomes
        with self.route.timing_python(pairs):
            return self._python.run(exprs, cases, stream)
