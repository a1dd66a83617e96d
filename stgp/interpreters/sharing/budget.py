"""Deciding, from measured times, which calls use the cache. No result depends on the decision."""

import attrs

_MIN_CALL_SECONDS = 60e-6
"""If calls take less than this on average, the cache cannot repay its look-ups."""
_ALLOWED_LOSS = 0.03
"""The fraction of the time of calls that may be wasted on finding out whether the cache helps."""
_MAX_CREDIT_SECONDS = 0.1
_TIMING_INTERVAL = 16
"""Where calls are far too fast for the cache, only one program in this many is timed."""


@attrs.define
class CacheBudget:
    """The time that the cache has saved and cost the programs of one set."""

    mean_seconds: float = 0.0
    """A moving average of the time that a call takes without the cache."""
    credit: float = _MAX_CREDIT_SECONDS / 2
    """The seconds that the cache may still lose. An empty cache needs some, to fill up."""
    _programs: int = 0

    def should_time_next_program(self) -> bool:
        """Whether a new program should run as a `SharingThunk`, which times its calls."""
        self._programs += 1
        return self.mean_seconds > _MIN_CALL_SECONDS / 8 or self._programs % _TIMING_INTERVAL == 1

    @property
    def has_costly_calls(self) -> bool:
        return self.mean_seconds > _MIN_CALL_SECONDS

    @property
    def allows_caching(self) -> bool:
        return self.has_costly_calls and self.credit > 0

    def record(self, uncached: float, actual: float) -> None:
        """Record the seconds that a call would take without the cache, and those that it took."""
        self.mean_seconds += (uncached - self.mean_seconds) / 8
        self.credit = min(
            self.credit + uncached * (1 + _ALLOWED_LOSS) - actual, _MAX_CREDIT_SECONDS
        )
