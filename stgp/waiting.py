"""Waiting in a way that Ctrl-C can interrupt. On Windows, a signal is seen only between waits."""

import concurrent.futures
from typing import TypeVar

T = TypeVar("T")

POLL_SECONDS = 0.1
"""The longest that the main thread should wait at a time."""


def interruptible_result(future: concurrent.futures.Future[T]) -> T:
    """Wait for a future, and return its result or raise its error."""
    while not concurrent.futures.wait([future], POLL_SECONDS).done:
        pass
    return future.result()
