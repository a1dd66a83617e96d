"""Time limits for enumeration and deduction, on the wall clock and in CPU time."""

from __future__ import annotations

import math
import time

import attrs

from stgp.grammar.grammar import Grammar
from stgp.interpreters.routing import compiling_seconds

_COMPILING_MARGIN = 3.0
"""Compiling cannot be interrupted, so it starts only if this many times its estimate is left."""
_RECOMPILING_MARGIN = 0.5
"""The margin once a kernel exists. New rows may force it to recompile, but that is quicker."""
_MIN_MEASURED_SECONDS = 0.1
"""Over a shorter time, the CPU clock of some platforms is too coarse to show the load."""
_MIN_CORE_SHARE = 0.01


@attrs.frozen
class LoadMeter:
    """Measures how much of a core the current thread has had since the meter was made."""

    _started: float = attrs.field(init=False, factory=lambda: time.monotonic())
    _cpu_started: float = attrs.field(init=False, factory=lambda: time.thread_time())

    @property
    def core_share(self) -> float:
        """CPU seconds for each second on the wall clock: about 1 on an idle machine."""
        elapsed = time.monotonic() - self._started
        if elapsed < _MIN_MEASURED_SECONDS:
            return 1.0
        share = (time.thread_time() - self._cpu_started) / elapsed
        return min(max(share, _MIN_CORE_SHARE), 1.0)


@attrs.frozen
class Deadline:
    """When some work must stop. By default, it never has to.

    Attributes:
        end: The `time.monotonic()` at which the whole search's time is up.
        cpu_end: The `time.thread_time()` at which this part of the search has had its share. It is
            in CPU time so that a busy machine slows the work without changing its result.
        load: Converts the time that is left into the CPU time that it is likely to give.
    """

    end: float = math.inf
    cpu_end: float = math.inf
    load: LoadMeter = attrs.Factory(LoadMeter)

    @property
    def has_passed(self) -> bool:
        return time.monotonic() >= self.end or time.thread_time() >= self.cpu_end

    @property
    def seconds_left(self) -> float:
        """About how long it is, on the wall clock, until the nearer of the two limits."""
        cpu_seconds_left = self.cpu_end - time.thread_time()
        return min(self.end - time.monotonic(), cpu_seconds_left / self.load.core_share)

    def extended(self, seconds: float) -> Deadline:
        return attrs.evolve(self, end=self.end + seconds, cpu_end=self.cpu_end + seconds)

    def leaves_time_to_compile(self, grammar: Grammar, is_compiled: bool = False) -> bool:
        """Whether compiling a set would finish well before `end`, under the present load."""
        margin = _RECOMPILING_MARGIN if is_compiled else _COMPILING_MARGIN
        cpu_seconds_left = (self.end - time.monotonic()) * self.load.core_share
        return cpu_seconds_left > margin * compiling_seconds(grammar)


NO_DEADLINE = Deadline()
