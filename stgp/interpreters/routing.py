"""Deciding when native code is worth compiling, and recording which interpreter ran and why.

Native code and Python give the same results, so these timings affect only how long a run takes.
"""

from __future__ import annotations

import collections
import contextlib
import math
import sys
import time
from collections.abc import Callable, Hashable, Iterator, Mapping
from typing import Any, Generic, Protocol, TypeVar

import attrs

from stgp.compiler.errors import UnsupportedError
from stgp.compiler.watching import Watchlist
from stgp.errors import StgpError
from stgp.grammar.grammar import Grammar
from stgp.interpreters.caches import ArrayWatcher, GlobalArrays, Recent, identities

ASKED_FOR = "it was asked for"
TOO_LITTLE_WORK = "there was too little work to repay compiling"

WORTH_COMPILING = 0.5
"""About how many seconds a small set takes to compile, and so how much work must lie ahead."""

_SYMBOLS_IN_SMALL_SET = 50
"""A larger set takes proportionally longer."""
_MIN_SECONDS_PER_CASE = 5e-6
"""The lowest estimate of a case's time in Python. It is used until one has been timed."""
_MIN_CASES_TO_JUDGE = 50
"""How many cases native code must try before it can be dropped for handing most back."""
_SHOWN_REASONS = 3
_MAX_WATCHED_ITEMS = 2_000
"""How many items of global containers are compared after each case that is handed back."""
_MAX_RETRIES = 4
"""How often a batch is run again natively, after callbacks have returned new kinds of result."""
_SAMPLE_SECONDS = 0.05
"""The shortest timing on which native code is compared with Python."""
_MAX_LOST_SECONDS = 0.15
"""How much callbacks may lose to Python between comparisons. They start slowly, with no memo."""
_SECONDS_BEFORE_CHECK = 2.0
"""How long native code with few callbacks runs before its one comparison with Python."""
_MAX_SLOWDOWN = 1.5
"""How many times Python's time it may then take. The two are timed on different programs."""


class _Kernel(Protocol):
    """What a `Router` needs of a kernel."""

    @property
    def is_stale(self) -> bool: ...
    @property
    def watchlist(self) -> Watchlist: ...
    @property
    def has_callbacks(self) -> bool: ...
    @property
    def has_uncompiled_code(self) -> bool: ...
    @property
    def callback_seconds(self) -> float: ...
    @property
    def compile_seconds(self) -> float: ...
    def slowest_callbacks(self) -> list[str]: ...
    def recompile_for_unexpected(self) -> bool: ...
    @property
    def global_arrays(self) -> GlobalArrays: ...


class RefusedKernelError(UnsupportedError):
    """A kernel does not compile, and will not until something on `watchlist` changes."""

    watchlist: Watchlist


@attrs.frozen
class _Refusal:
    """Why a problem stays in Python, until something on `watchlist` changes."""

    reason: str
    watchlist: Watchlist

    @property
    def is_stale(self) -> bool:
        return self.watchlist.has_changed()


@attrs.define
class _Timing:
    """The time that some cases took."""

    cases: int = 0
    seconds: float = 0.0

    def add(self, cases: int, seconds: float) -> None:
        self.cases += cases
        self.seconds += seconds

    @property
    def seconds_each(self) -> float:
        return self.seconds / self.cases if self.cases else 0.0


K = TypeVar("K", bound=_Kernel)
T = TypeVar("T")

_kernels = Recent[Any]()
_refusals = Recent[_Refusal]()
"""These caches last for the process, so that scoring a problem again does not compile it again."""


def compiling_seconds(grammar: Grammar) -> float:
    """About how long a set takes to compile."""
    return WORTH_COMPILING * max(1, len(grammar.runnable) / _SYMBOLS_IN_SMALL_SET)


class Route:
    """Which interpreter a runner uses, and why. Both are shown to the user.

    This class is a fixed choice, whose planning methods do nothing. `Router` chooses as it goes.
    """

    def __init__(self, name: str, reason: str) -> None:
        self.name, self._reason = name, reason
        self.tried = 0
        """How many cases native code has been given."""
        self.handed_back = collections.Counter[str]()
        """How many of those it handed back to Python, by reason."""
        self._python = _Timing()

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
        """Record that native code was given some cases, and handed some of them back."""
        self.tried += cases
        if handed_back:
            self.handed_back.update(handed_back)

    @contextlib.contextmanager
    def timing_python(self, cases: int) -> Iterator[None]:
        """Record the time of a block that runs some cases in Python."""
        started = time.perf_counter()
        yield
        self._python.add(cases, time.perf_counter() - started)

    def plan(self, cases: float, seconds: float) -> None:
        """Announce a run that will end after `cases` or after `seconds`, whichever is first."""

    def expect(self, cases: int) -> None:
        """Announce that some cases are about to be run."""

    def decide(self) -> None:
        """Choose the interpreter now, without waiting to see how much work there is."""


class Router(Route, Generic[K]):
    """Stays in Python until compiling will repay its cost, and goes back if it does not.

    When callbacks have taken most of native code's time, the next few cases are run in Python, and
    the times are compared. If native code wins, the comparison is repeated at ever longer
    intervals. Other native code rarely loses, as on large arrays or where Python keeps a cache
    between calls, so it is compared once, in a long run.

    Args:
        seconds_to_compile: It compiles once this much work in Python lies ahead.
        key: Routers with equal keys share a kernel.
        compile_kernel: Returns a new kernel, or raises `UnsupportedError`.
        is_required: Whether to compile at once, and raise `StgpError` if that fails.
        data: The cases, if a refusal may depend on them. Only routers with the same data share one.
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
        self._latest_kernel: K | None = None
        """The kernel that ran the latest batch, even if it was then dropped."""
        self._array_watcher = ArrayWatcher()
        self._is_final = False
        self._seconds_to_compile = seconds_to_compile
        self._waiting_cases, self._deadline = 0, math.inf
        self._native = _Timing()
        self._callbacks = _Timing()
        """Of the batches since the last comparison in which callbacks took most of the time."""
        self._seconds_to_compare = _SAMPLE_SECONDS
        self._is_comparing = self._was_compared = False
        self._planned_cases: float | None = None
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
        """The mean time of a case in native code, or `None` if none has run."""
        return self._native.seconds_each if self._native.cases else None

    @property
    def max_batch(self) -> int:
        """The most cases to give `run_natively` next.

        Where Python may prove faster, batches start small and double, so that little time is lost.
        """
        if self._kernel is None or self._is_required:
            return sys.maxsize
        if self._is_comparing:
            return max(1, self._python.cases)
        return max(1, self._native.cases) if self._kernel.has_callbacks else sys.maxsize

    def plan(self, cases: float, seconds: float) -> None:
        self._planned_cases, self._deadline = cases, time.monotonic() + seconds

    def expect(self, cases: int) -> None:
        self._waiting_cases = cases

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
        self.name, self._reason, self._array_watcher = (
            "native",
            "everything compiles",
            ArrayWatcher(),
        )

    def _stay_in_python(self, reason: str) -> None:
        self.name, self._reason, self._kernel, self._is_final = "python", reason, None, True

    def _give_up(self, reason: str) -> None:
        self._stay_in_python(reason)
        _kernels.discard(self._key)

    def snapshot(self) -> object | None:
        """An object that is replaced whenever the kernel's results may change, or `None`.

        It is `None` once a case has been handed back, since Python may run code that is not
        watched.
        """
        if self._kernel is None or self.handed_back or self._kernel.is_stale:
            return None
        return self._array_watcher.token(self._kernel.global_arrays)

    def watch_globals(self) -> Callable[[], bool]:
        """Return a test to make after Python has run each handed-back case of the latest batch.

        Such a case may reach code that the compiler never saw, and change a global that the kernel
        reads. The test is then true, the kernel is dropped, and Python must run the rest of the
        batch again. Large globals are slow to compare, so their contents are watched here only if
        some branch did not compile. The test's time counts as native code's.
        """
        kernel = self._latest_kernel
        assert kernel is not None
        watcher, max_items = self._array_watcher, float(_MAX_WATCHED_ITEMS)
        if kernel.has_uncompiled_code:
            watcher, max_items = ArrayWatcher(math.inf), math.inf
        token = watcher.token(arrays := kernel.global_arrays)

        def has_changed() -> bool:
            started = time.perf_counter()
            if kernel.watchlist.has_changed(max_items) or watcher.token(arrays) is not token:
                self._give_up("a case that was handed back to Python changed a global")
                return True
            self._native.add(0, time.perf_counter() - started)
            return False

        return has_changed

    def run_natively(self, cases: int, run: Callable[[K], tuple[T, Mapping[str, int]]]) -> T | None:
        """Call `run` with the kernel and return its result, or `None` if Python must do the work.

        `run` returns its result, and how many of the `cases` it handed back for each reason.
        """
        if (kernel := self._current_kernel(cases)) is None:
            return None
        started, before = time.perf_counter() - kernel.compile_seconds, kernel.callback_seconds
        self._latest_kernel = kernel
        try:
            result, handed_back = run(kernel)
            for _ in range(_MAX_RETRIES):
                if not (handed_back and kernel.recompile_for_unexpected()):
                    break
                result, handed_back = run(kernel)
        except UnsupportedError as error:
            self._give_up(str(error))
            return None
        seconds = time.perf_counter() - kernel.compile_seconds - started
        self._note_time(cases, seconds, kernel.callback_seconds - before)
        self.note_native(cases, handed_back)
        return result

    def _current_kernel(self, cases: int) -> K | None:
        if self._kernel is not None and self._kernel.is_stale:
            # Double the threshold, so that globals that keep changing cause few compilations.
            self._seconds_to_compile *= 2
            self._kernel = self._planned_cases = None
            self._python, self._callbacks, self._is_comparing = _Timing(), _Timing(), False
            self.name, self._reason = "python", "globals that it reads were changed during the run"
        if not self.is_decided and (
            self._is_required or self._seconds_ahead(cases) >= self._seconds_to_compile
        ):
            self.decide()
        if self._kernel is not None and self._is_comparing:
            if self._python.seconds < max(_SAMPLE_SECONDS, self._callbacks.seconds / 16):
                return None
            self._compare_with_python(self._kernel)
        return self._kernel

    def _compare_with_python(self, kernel: K) -> None:
        """Drop a kernel, for later runs too, if it takes longer than Python."""
        reason, python_each = None, self._python.seconds_each
        if self._callbacks.seconds >= self._seconds_to_compare:
            if self._callbacks.seconds - self._callbacks.cases * python_each > _MAX_LOST_SECONDS:
                names = ", ".join(f"`{name}`" for name in kernel.slowest_callbacks())
                reason = f"it calls library functions ({names}) so often that Python is quicker"
        elif self._native.seconds_each > _MAX_SLOWDOWN * python_each:
            reason = "native code was timed, and Python is quicker"
        if reason is not None:
            _refusals.put(self._refusal_key, _Refusal(reason, kernel.watchlist))
            self._give_up(reason)
        self._callbacks, self._is_comparing = _Timing(), False
        self._seconds_to_compare *= 4

    def _seconds_ahead(self, cases: int) -> float:
        """Estimate the work left in Python. With no plan, assume as much again as has been done."""
        each = max(self._python.seconds_each, _MIN_SECONDS_PER_CASE)
        waiting = max(cases, self._waiting_cases) * each
        if self._planned_cases is None:
            return waiting + self._python.seconds
        planned = (self._planned_cases - self._python.cases) * each
        return min(max(waiting, planned), self._deadline - time.monotonic())

    def _note_time(self, cases: int, seconds: float, callback_seconds: float) -> None:
        """Record a native run, and start a comparison with Python if that is due."""
        self._native.add(cases, seconds)
        if self._is_required:
            return
        if 2 * callback_seconds > seconds:
            self._callbacks.add(cases, seconds)
            self._is_comparing = self._callbacks.seconds >= self._seconds_to_compare
        elif not self._was_compared and self._native.seconds >= _SECONDS_BEFORE_CHECK:
            could_lose = self._native.seconds_each > _MIN_SECONDS_PER_CASE
            self._is_comparing, self._was_compared = could_lose, True
        if self._is_comparing:
            self._python = _Timing()

    def note_native(self, cases: int, handed_back: Mapping[str, int]) -> None:
        super().note_native(cases, handed_back)
        is_mostly_handed_back = (
            self.tried >= _MIN_CASES_TO_JUDGE and 2 * self.handed_back.total() > self.tried
        )
        if is_mostly_handed_back and self.is_native and not self._is_required:
            self._give_up("native code left most of the work to Python")
