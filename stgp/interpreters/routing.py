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

import attrs

from stgp.compiler.errors import UnsupportedError
from stgp.compiler.watching import Watchlist
from stgp.errors import StgpError
from stgp.grammar.grammar import Grammar
from stgp.interpreters.reuse import Arrays, Recent, Snapshots, identities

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


class _Kernel(Protocol):
    @property
    def is_stale(self) -> bool: ...
    @property
    def callback_seconds(self) -> float: ...
    @property
    def global_arrays(self) -> Arrays: ...


class RefusedKernelError(UnsupportedError):
    """A kernel does not compile. That stands until something on the `watchlist` changes."""

    watchlist: Watchlist


@attrs.frozen
class _Refusal:
    reason: str
    watchlist: Watchlist

    @property
    def is_stale(self) -> bool:
        return self.watchlist.has_changed()


K = TypeVar("K", bound=_Kernel)
T = TypeVar("T")

_kernels = Recent[Any]()
_refusals = Recent[_Refusal]()
"""The latest of this process, so that scoring the same problem again does not compile it again."""


def compiling_seconds(grammar: Grammar) -> float:
    """About how long a set takes to compile."""
    return WORTH_COMPILING * max(1, len(grammar.runnable) / _SMALL_SET)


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
        if handed_back:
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

    With `is_required` it compiles at once, and raises `StgpError` if it cannot. Routers with one
    `key` share a kernel. They share a refusal only if their `data`, such as cases, is the same.
    """

    def __init__(
        self,
        seconds_to_compile: float,
        key: Hashable,
        compile_kernel: Callable[[], K],
        is_required: bool,
        data: object = None,
    ) -> None:
        super().__init__("python", TOO_LITTLE_WORK)
        self._key, self._compile, self._is_required = key, compile_kernel, is_required
        self._refusal_key = key, identities(data)
        self._kernel: K | None = None
        self._snapshots = Snapshots()
        self._is_final = False
        self._threshold = seconds_to_compile
        self._waiting, self._deadline = 0, math.inf
        self._native_cases, self._native_seconds = 0, 0.0
        self._planned: float | None = None
        if is_required or _kernels.find(key) is not None:
            self.decide()
        if is_required and not self.is_native:
            raise StgpError(f"The native interpreter cannot run this problem: {self.reason}.")

    @property
    def is_native(self) -> bool:
        return self._kernel is not None

    @property
    def is_decided(self) -> bool:
        return self._is_final or self.is_native

    @property
    def native_seconds_each(self) -> float | None:
        """What a case has taken in native code, if any has run."""
        return self._native_seconds / self._native_cases if self._native_cases else None

    def plan(self, cases: float, seconds: float) -> None:
        self._planned, self._deadline = cases, time.monotonic() + seconds

    def expect(self, cases: int) -> None:
        self._waiting = cases

    def decide(self) -> None:
        if self.is_decided:
            return
        if not self._is_required and (refusal := _refusals.find(self._refusal_key)):
            self._stay_in_python(refusal.reason)
            return
        try:
            self._kernel = _kernels.find_or_make(self._key, self._compile)
        except UnsupportedError as error:
            if isinstance(error, RefusedKernelError):
                _refusals.put(self._refusal_key, _Refusal(str(error), error.watchlist))
            self._give_up(str(error))
            return
        self.name, self._reason, self._snapshots = "native", "everything compiles", Snapshots()

    def _stay_in_python(self, reason: str) -> None:
        self.name, self._reason, self._kernel, self._is_final = "python", reason, None, True

    def _give_up(self, reason: str) -> None:
        self._stay_in_python(reason)
        _kernels.discard(self._key)

    def snapshot(self) -> object | None:
        """`None`, or an object that stays the same for as long as the kernel's results do.

        What is handed back may reach code that was never compiled, so after that it is `None`.
        """
        if self._kernel is None or self.handed_back or self._kernel.is_stale:
            return None
        return self._snapshots.take(self._kernel.global_arrays)

    def run_natively(self, cases: int, run: Callable[[K], tuple[T, Mapping[str, int]]]) -> T | None:
        """What `run` makes of some cases with the kernel, or `None` if Python must do them.

        `run` also counts the cases that it handed back, by reason.
        """
        if (kernel := self._current_kernel(cases)) is None:
            return None
        started, before = time.perf_counter(), kernel.callback_seconds
        try:
            result, handed_back = run(kernel)
        except UnsupportedError as error:
            self._give_up(str(error))
            return None
        self._note_time(cases, time.perf_counter() - started, kernel.callback_seconds - before)
        self.note_native(cases, handed_back)
        return result

    def _current_kernel(self, cases: int) -> K | None:
        if self._kernel is not None and self._kernel.is_stale:
            # Each change must be paid for again, at a rising price in case they keep coming.
            self._kernel, self._threshold, self._planned = None, 2 * self._threshold, None
            self._python_cases, self._python_seconds = 0, 0.0
            self.name, self._reason = "python", "globals that it reads were changed during the run"
        if not self.is_decided and (
            self._is_required or self._seconds_ahead(cases) >= self._threshold
        ):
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

    def _note_time(self, cases: int, seconds: float, callback_seconds: float) -> None:
        """Native code is slower than Python only if most of its time goes on calling back."""
        self._native_seconds += seconds
        self._native_cases += cases
        is_calling_back = 2 * callback_seconds > seconds
        is_slower = (
            self._native_seconds * self._python_cases > self._python_seconds * self._native_cases
        )
        if is_calling_back and is_slower and not self._is_required:
            self._give_up("it calls library functions so often that Python is quicker")

    def note_native(self, cases: int, handed_back: Mapping[str, int]) -> None:
        super().note_native(cases, handed_back)
        is_most = self.tried >= _LEAST_TO_JUDGE and 2 * self.handed_back.total() > self.tried
        if is_most and self.is_native and not self._is_required:
            self._give_up("native code left most of the work to Python")
