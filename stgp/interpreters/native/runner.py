"""The runner of the `native` interpreter: a kernel, and Python for what that does not run."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from stgp.interpreters.caches import identities
from stgp.interpreters.cases import Case, Outcomes
from stgp.interpreters.routing import Router, compiling_seconds
from stgp.interpreters.runners import Job, PythonRunner, Runner, Stream
from stgp.interpreters.threads import Threads
from stgp.population.individuals import forest_of
from stgp.trees.expr import Expr

if TYPE_CHECKING:
    from stgp.interpreters.native.cases import CaseKernel

_PAIRS_PER_BATCH = 1 << 18


class NativeRunner(Runner):
    """Runs in Python until its router decides to compile, or at once natively if `is_required`."""

    def __init__(
        self, job: Job, cases: Sequence[Case], threads: int | None, is_required: bool
    ) -> None:
        def compile_kernel() -> CaseKernel:
            from stgp.interpreters.native.cases import CaseKernel

            return CaseKernel(job, cases)

        key = identities(job.grammar, job.convention, job.task.error, job.task.run)
        self.route: Router[CaseKernel] = Router(
            compiling_seconds(job.grammar), key, compile_kernel, is_required, cases
        )
        self._grammar, self._is_random = job.grammar, job.is_random
        self._threads = Threads(threads)
        self._python = PythonRunner(job)

    @property
    def pairs_per_batch(self) -> int:
        if not self.route.is_native:
            return self._python.pairs_per_batch
        return min(_PAIRS_PER_BATCH, self.route.max_batch)

    def snapshot(self) -> object | None:
        return None if self._is_random else self.route.snapshot()

    def run(self, exprs: Sequence[Expr[object]], cases: Sequence[Case], stream: Stream) -> Outcomes:
        forest, route = forest_of(self._grammar, exprs), self.route
        pairs = len(forest) * len(cases)
        outcomes = route.run_natively(
            pairs, lambda kernel: kernel.run(forest, cases, stream, self._threads)
        )
        self._python.allows_native_calls = outcomes is None and route.is_decided
        if outcomes is not None:
            if not outcomes.is_settled:
                self._python.settle(forest, cases, stream, outcomes, route.watch_globals())
            return outcomes
        with route.timing_python(pairs):
            return self._python.run(exprs, cases, stream)
