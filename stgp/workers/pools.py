"""`WorkerPool`, the interface that local processes, executors and Dask clusters all implement."""

from __future__ import annotations

import abc
import collections
import contextlib
import enum
from collections.abc import Generator, Iterable
from typing import Any, TypeAlias, TypeVar

from stgp.errors import StgpError
from stgp.workers.payload import JobFunction, Payload

J = TypeVar("J")

Results: TypeAlias = Generator[tuple[J, Any], None, None]
"""Jobs in the order in which they end, each with its result or a `JobFailure`."""

_MAX_LOSSES = 4
"""`run_all` gives up on a job once this many workers have died running it."""


class JobFailure(enum.Enum):
    """Why a job has no result."""

    LOST = "its worker died"
    TIMED_OUT = "it ran past the timeout"


class WorkerPool(abc.ABC):
    """Workers that run jobs. They start when they are first given some.

    Attributes:
        size: About how many jobs run at once.
        timeout: The seconds after which the pool stops a job, if it does.
    """

    size: int
    timeout: float | None = None

    @abc.abstractmethod
    def run(
        self, payload: Payload, function: JobFunction[J], jobs: collections.deque[J]
    ) -> Results[J]:
        """Call `function(content, job)` for each job. The caller may add jobs meanwhile.

        What the function raises is raised here. Closing the generator abandons the running jobs.
        """

    @abc.abstractmethod
    def close(self) -> None:
        """Stop any processes that the pool started."""

    def run_all(self, payload: Payload, function: JobFunction[J], jobs: Iterable[J]) -> Results[J]:
        """Like `run`, but a job whose worker dies is given to another."""
        waiting, losses = collections.deque(jobs), collections.Counter[int]()
        with contextlib.closing(self.run(payload, function, waiting)) as results:
            for job, result in results:
                if not isinstance(result, JobFailure):
                    yield job, result
                    continue
                losses[id(job)] += 1
                if losses[id(job)] == _MAX_LOSSES:
                    raise StgpError(
                        f"One job has killed its worker {_MAX_LOSSES} times. If programs can crash "
                        "Python, set `timeout=`, which runs each in a process that may die."
                    )
                waiting.append(job)
