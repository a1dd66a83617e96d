"""Deciding when to compile, and saying how the work was run.

Native code and Python give the same results, so timing decides only how long a run takes.
"""

from __future__ import annotations

import collections
import contextlib
import math
import time
from collections.abc import Callable, Hashable, Iterator, Mapping
from typing import Any, Generic, Protocol, TypeVar

from stgp.compiler.errors import UnsupportedError
from stgp.errors import StgpError
from stgp.grammar.grammar import Grammar

ASKED_FOR = "it was asked for"
TOO_LITTLE_WORK = "there was too little work to repay compiling"

WORTH_COMPILING = 0.5
"""Seconds of work in Python that must lie ahead. Compiling takes about as long."""

_SMALL_SET = 50
"""The symbols that compile in about that time."""
_LEAST_SECONDS_A_CASE = 5e-6
"""What a case is taken to cost in Python before any has been timed."""
_LEAST_TO_JUDGE = 50
"""Cases that must have been tried before their share that was handed back changes the route."""
_SHOWN_REASONS = 3
_KEPT_KERNELS = 4


class _Kernel(Protocol):
    @property
    def is_stale(self) -> bool: ...
    @property
    def callback_seconds(self) -> float: ...


K = TypeVar("K", bound=_Kernel)

_kernels: collections.OrderedDict[Hashable, Any] = collections.OrderedDict()
"""The latest of this process, so that scoring the same problem again does not compile it again."""


def compiling_seconds(grammar: Grammar) -> float:
    """About how long a set takes to compile."""
    return WORTH_COMPILING * max(1, len(grammar.usable) / _SMALL_SET)


class Route:
    """How a runner does its work. `name` is the interpreter's, and `reason` says why it is used."""

    def __init__(self, name: str, reason: str) -> None:
        self.name, self._reason = name, reason
        self.tried = 0
        """The cases that native code has been given."""
        self.handed_back = collections.Counter[str]()
        """Those of them that it left to Python, by reason."""
        self._python_cases, self._python_seconds = 0, 0.0

    @property
    def reason(self) -> str:
        if not (count := self.handed_back.total()):
            return self._reason
        common = self.handed_back.most_common(_SHOWN_REASONS)
        why = "; ".join(f"{number:,} because {reason}" for reason, number in common)
        share = f"{count:,} of {self.tried:,} cases ({count / self.tried:.2%})"
        return f"{self._reason}; {share} were handed back to Python: {why}"

    @property
    def is_decided(self) -> bool:
        return True

    def note_native(self, cases: int, handed_back: Mapping[str, int]) -> None:
        self.tried += cases
        self.handed_back.update(handed_back)

    @contextlib.contextmanager
    def timing_python(self, cases: int) -> Iterator[None]:
        started = time.perf_counter()
        yield
        self._python_seconds += time.perf_counter() - started
        self._python_cases += cases

    def plan(self, cases: float, seconds: float) -> None:
        """Say that the work will go on until one of two budgets is spent."""

    def expect(self, cases: int) -> None:
        """Say that some cases are waiting."""

    def decide(self) -> None:
        """Make now any choice of interpreter that was put off."""


class Router(Route, Generic[K]):
    """Stays in Python until compiling will repay its cost, and returns there if it does not.

    With `is_required` it compiles at once, and raises `StgpError` if it cannot.
    """

    def __init__(
        self, grammar: Grammar, key: Hashable, compile_kernel: Callable[[], K], is_required: bool
    ) -> None:
        super().__init__("python", TOO_LITTLE_WORK)
        self._key, self._compile, self._is_required = key, compile_kernel, is_required
        self._kernel: K | None = None
        self._is_final = False
        self._threshold = compiling_seconds(grammar)
        self._waiting, self._deadline = 0, math.inf
        self._native_cases, self._native_seconds = 0, 0.0
        self._planned: float | None = None
        if is_required or (key in _kernels and not _kernels[key].is_stale):
            self.decide()
        if is_required and not self.is_native:
            raise StgpError(f"The native interpreter cannot run this problem: {self.reason}.")

    @property
    def is_native(self) -> bool:
        return self._kernel is not None

    @property
    def is_decided(self) -> bool:
        return self._is_final or self.is_native

    def plan(self, cases: float, seconds: float) -> None:
        self._planned, self._deadline = cases, time.monotonic() + seconds

    def expect(self, cases: int) -> None:
        self._waiting = cases

    def decide(self) -> None:
        if self.is_decided:
            return
        kernel = _kernels.pop(self._key, None)
        try:
            self._kernel = self._compile() if kernel is None or kernel.is_stale else kernel
        except UnsupportedError as error:
            self.give_up(str(error))
            return
        self.name, self._reason = "native", "everything compiles"
        _kernels[self._key] = self._kernel
        if len(_kernels) > _KEPT_KERNELS:
            _kernels.popitem(last=False)

    def give_up(self, reason: str) -> None:
        self.name, self._reason, self._kernel, self._is_final = "python", reason, None, True
        _kernels.pop(self._key, None)

    def kernel(self, cases: int) -> K | None:
        """What to run some cases with, or `None` for Python."""
        if self._kernel is not None and self._kernel.is_stale:
            # Each change must be paid for again, at a rising price in case they keep coming.
            self._kernel, self._threshold, self._planned = None, 2 * self._threshold, None
            self._python_cases, self._python_seconds = 0, 0.0
            self.name, self._reason = "python", "globals that it reads were changed during the run"
        if self._is_required or self._seconds_ahead(cases) >= self._threshold:
            self.decide()
        return self._kernel

    def _seconds_ahead(self, cases: int) -> float:
        """With no plan, as much work is taken to lie ahead as has been done."""
        each = self._python_seconds / self._python_cases if self._python_cases else 0
        each = max(each, _LEAST_SECONDS_A_CASE)
        waiting = max(cases, self._waiting) * each
        if self._planned is None:
            return waiting + self._python_seconds
        planned = (self._planned - self._python_cases) * each
        return min(max(waiting, planned), self._deadline - time.monotonic())

    @contextlib.contextmanager
    def timing_native(self, kernel: K, cases: int) -> Iterator[None]:
        """Native code is slower than Python only if most of its time goes on calling back."""
        started, before = time.perf_counter(), kernel.callback_seconds
        yield
        seconds = time.perf_counter() - started
        self._native_seconds += seconds
        self._native_cases += cases
        is_calling_back = 2 * (kernel.callback_seconds - before) > seconds
        is_slower = (
            self._native_seconds * self._python_cases > self._python_seconds * self._native_cases
        )
        if is_calling_back and is_slower and not self._is_required:
            self.give_up("it calls library functions so often that Python is quicker")

    def note_native(self, cases: int, handed_back: Mapping[str, int]) -> None:
        super().note_native(cases, handed_back)
        is_most = self.tried >= _LEAST_TO_JUDGE and 2 * self.handed_back.total() > self.tried
        if is_most and self.is_native and not self._is_required:
            self.give_up("native code left most of the work to Python")
