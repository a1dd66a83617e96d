"""The `native` interpreter: a kernel for each layout of cases, and Python for what it leaves."""

import functools
from collections.abc import Sequence

from stgp.compiler.errors import UnsupportedError
from stgp.interpreters.cases import Case, Outcomes
from stgp.interpreters.native.batches import Kernel
from stgp.interpreters.native.packing import Words
from stgp.interpreters.native.threads import Threads
from stgp.interpreters.runners import Job, PythonRunner, Runner, Stream
from stgp.trees.expr import Expr


class NativeRunner(Runner):
    name = "native"
    cells = 1 << 18

    def __init__(self, job: Job, cases: Sequence[Case], threads: int | None) -> None:
        self._compile = functools.partial(Kernel, job.grammar, job.convention, job.task)
        self._kernels = [self._compile(cases)]
        self._threads = Threads(threads)
        self._python = PythonRunner(job)
        self._packed: tuple[Sequence[Case], int, Words] | None = None
        self.reason = self._kernels[0].remark or "everything compiles"

    def run(self, exprs: Sequence[Expr[object]], cases: Sequence[Case], stream: Stream) -> Outcomes:
        try:
            index, words = self._pack(cases)
        except UnsupportedError:
            return self._python.run(exprs, cases, stream)
        outcomes = self._kernels[index].run(exprs, cases, words, self._threads)
        self._python.settle(exprs, cases, outcomes)
        return outcomes

    def _pack(self, cases: Sequence[Case]) -> tuple[int, Words]:
        """Which kernel takes some cases, and their words. Unlike ones get a new kernel."""
        if any(kernel.is_stale for kernel in self._kernels):
            self._kernels, self._packed = [], None
        if self._packed is None or self._packed[0] is not cases:
            attempts = ((i, kernel.pack(cases)) for i, kernel in enumerate(self._kernels))
            index, words = next((found for found in attempts if found[1] is not None), (-1, None))
            if words is None:
                self._kernels = [*self._kernels[-3:], self._compile(cases)]
                words = self._kernels[-1].pack(cases)
            if words is None:
                raise UnsupportedError("the cases are not all alike")
            self._packed = cases, index, words
        return self._packed[1:]
