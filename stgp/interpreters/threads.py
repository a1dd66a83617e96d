"""Spreading native work over cores. Timing decides which thread does a piece, never its result."""

import collections
import concurrent.futures
import contextlib
import functools
import os
import time
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from stgp.waiting import interruptible_result

_PIECES_PER_THREAD = 8
_SECONDS_PER_PIECE = 0.005
_MIN_SECONDS_FOR_THREADS = 0.0005
"""For less work than this, waking other threads costs more than it saves."""


def usable_cores() -> int:
    """How many cores this process may run on."""
    affinity = getattr(os, "sched_getaffinity", None)  # Only some systems have it.
    return len(affinity(0)) if affinity else os.cpu_count() or 1


def count_within(seconds: float, seconds_each: float) -> int:
    """About how many items fit in `seconds`, and at least one. `seconds_each` may be zero."""
    return int(seconds / max(seconds_each, 1e-9)) + 1


class Threads:
    """`count` threads, the caller's included, or one for each core if `count` is `None`."""

    def __init__(self, count: int | None) -> None:
        self._helpers = (count or usable_cores()) - 1
        self._seconds_each = _SECONDS_PER_PIECE / 256

    @functools.cached_property
    def _pool(self) -> concurrent.futures.ThreadPoolExecutor:
        return concurrent.futures.ThreadPoolExecutor(self._helpers, "stgp")

    def share(
        self,
        total: int,
        run: Callable[[int, int], object],
        cancelling: Callable[[], contextlib.AbstractContextManager[None]],
    ) -> None:
        """Call `run(first, last)` on pieces that cover `range(total)`, and wait for them all.

        Pieces are sized from the time of the previous call, and kept short so that Ctrl-C is
        noticed. After an exception, `cancelling()` is entered to stop the pieces in progress.
        """
        helpers = self._helpers if total * self._seconds_each > _MIN_SECONDS_FOR_THREADS else 0
        even_size = -(-total // ((helpers + 1) * _PIECES_PER_THREAD)) if helpers else total
        size = min(even_size, count_within(_SECONDS_PER_PIECE, self._seconds_each))
        started = time.perf_counter()
        if size == total:
            run(0, total)
            self._seconds_each = (time.perf_counter() - started) / max(total, 1)
            return
        pieces = collections.deque(
            (first, min(first + size, total)) for first in range(0, total, size)
        )

        def work() -> None:
            while True:
                try:
                    piece = pieces.popleft()
                except IndexError:
                    return
                run(*piece)

        def assist(float_errors: Mapping[str, Any]) -> None:
            with np.errstate(**float_errors):  # NumPy keeps these settings for each thread.
                work()

        futures = [
            self._pool.submit(assist, np.geterr()) for _ in range(min(helpers, len(pieces) - 1))
        ]
        try:
            work()
            for future in futures:
                if not future.cancel():
                    interruptible_result(future)
        except BaseException:
            pieces.clear()
            with cancelling():
                concurrent.futures.wait(futures)
            raise
        self._seconds_each = (time.perf_counter() - started) * (len(futures) + 1) / total
