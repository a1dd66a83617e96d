"""Deciding, from measured times, which calls use the cache. No result depends on the decision."""

import attrs

_LEAST_SECONDS = 60e-6
"""The mean time of a call below which the cache cannot repay its look-ups."""
_ALLOWED_LOSS = 0.03
"""The share of the time of calls that may go on a cache that saves nothing."""
_MOST_CREDIT = 0.1
_TIMING_INTERVAL = 16
"""Where calls are far too quick for the cache, one program in this many is timed."""


@attrs.define
class Budget:
    """What the cache has saved and cost the programs of one set."""

    mean_seconds: float = 0.0
    """A moving average of the time that a call takes without the cache."""
    credit: float = _MOST_CREDIT / 2
    """The seconds that the cache may still lose. An empty cache loses some before it saves any."""
    _programs: int = 0

    def times_next_program(self) -> bool:
        """Whether a new program's calls are to be timed, and may use the cache."""
        self._programs += 1
        return self.mean_seconds > _LEAST_SECONDS / 8 or self._programs % _TIMING_INTERVAL == 1

    @property
    def has_costly_calls(self) -> bool:
        return self.mean_seconds > _LEAST_SECONDS

    @property
    def allows_sharing(self) -> bool:
        return self.has_costly_calls and self.credit > 0

    def record(self, uncached: float, actual: float) -> None:
        """Account for a call: the seconds that it takes without the cache, and that it took."""
        self.mean_seconds += (uncached - self.mean_seconds) / 8
        self.credit = min(self.credit + uncached * (1 + _ALLOWED_LOSS) - actual, _MOST_CREDIT)
