"""Workers that belong to the user: a `concurrent.futures` executor, or a Dask cluster."""

from __future__ import annotations

import collections
import concurrent.futures as futures
import contextlib
import math
import time
import warnings
from typing import Any, Protocol, TypeVar, runtime_checkable

from stgp.errors import StgpError, brief
from stgp.interpreters.threads import usable_cores
from stgp.waiting import POLL_SECONDS
from stgp.workers.local import LocalPool
from stgp.workers.payload import JobFunction, NotLoaded, Payload, Unloadable, run_job
from stgp.workers.pools import JobFailure, Results, WorkerPool

J = TypeVar("J")

EMPTY_CLUSTER_SECONDS = 10.0
"""How long a cluster may be without a worker before local processes take its place."""
_COUNT_INTERVAL_SECONDS = 0.5
"""How often a cluster's workers are counted."""


@runtime_checkable
class DaskClient(Protocol):
    """Recognises a `distributed.Client` without importing Dask."""

    def get_executor(self, **options: Any) -> futures.Executor: ...
    def scatter(self, data: Any, *, workers: Any, hash: bool, timeout: Any) -> Any: ...
    def nthreads(self) -> Any: ...


def open_pool(executor: object, workers: int | None, timeout: float | None) -> WorkerPool:
    """The pool for the search settings `executor`, `workers` and `timeout`."""
    if executor is None:
        return LocalPool(workers or 1, timeout)
    if isinstance(executor, DaskClient):
        return DaskPool(executor, workers)
    if isinstance(executor, futures.Executor):
        return ExecutorPool(executor, workers)
    raise StgpError(f"executor must be an Executor or a Dask client, not {brief(executor)}.")


class ExecutorPool(WorkerPool):
    """The user's executor. While it can do no work, local processes take its place.

    Its workers may come and go unseen, so a job carries only the payload's key. A worker that
    lacks the payload says so, and the job is submitted again with the data.
    """

    def __init__(self, executor: futures.Executor, workers: int | None) -> None:
        self.size = workers or usable_cores()
        self._executor = executor
        self._fallback = LocalPool(min(self.size, usable_cores()))
        self._is_broken = False
        self._warned: set[str] = set()

    def run(
        self, payload: Payload, function: JobFunction[J], jobs: collections.deque[J]
    ) -> Results[J]:
        while jobs:
            if (outage := self._outage()) is None:
                yield from self._run_on_executor(payload, function, jobs)
                continue
            if outage not in self._warned:
                self._warned.add(outage)
                message = f"{outage}, so local processes are taking its place."
                warnings.warn(message, RuntimeWarning, stacklevel=1)
            yield from self._run_on_fallback(payload, function, jobs)

    def close(self) -> None:
        self._fallback.close()

    def _outage(self) -> str | None:
        """Why the executor can do no work now, or `None` if it can."""
        return "The executor is broken" if self._is_broken else None

    def _submit(
        self, payload: Payload, function: JobFunction[J], job: J, missing: NotLoaded | None
    ) -> futures.Future[Any]:
        """`missing` is the reply of a worker that needs the payload's data."""
        data = payload.data if missing else None
        return self._executor.submit(run_job, payload.key, data, function, job)

    def _abandon(self, future: futures.Future[Any]) -> None:
        future.cancel()

    def _run_on_executor(
        self, payload: Payload, function: JobFunction[J], jobs: collections.deque[J]
    ) -> Results[J]:
        """Run jobs until none is left or there is an outage; then unfinished ones are put back."""
        running: dict[futures.Future[Any], J] = {}

        def submit(job: J, missing: NotLoaded | None = None) -> None:
            try:
                running[self._submit(payload, function, job, missing)] = job
            except Exception:  # Each kind of executor has its own error for being shut down.
                jobs.appendleft(job)
                self._is_broken = True

        try:
            while (jobs or running) and self._outage() is None:
                while jobs and len(running) < 2 * self.size and not self._is_broken:
                    submit(jobs.popleft())
                futures.wait(running, POLL_SECONDS, futures.FIRST_COMPLETED)
                for future in [future for future in running if future.done()]:
                    job = running.pop(future)
                    result = JobFailure.LOST if _is_lost(future) else future.result()
                    if isinstance(result, NotLoaded):
                        submit(job, result)
                    elif isinstance(result, Unloadable):
                        payload.exclude(result.location)
                        submit(job)
                    else:
                        yield job, result
            jobs.extendleft(reversed(running.values()))
        finally:
            for future in running:
                self._abandon(future)

    def _run_on_fallback(
        self, payload: Payload, function: JobFunction[J], jobs: collections.deque[J]
    ) -> Results[J]:
        """Jobs are taken one at a time, so that the rest return to an executor that recovers."""
        count = min(len(jobs), self._fallback.size)
        taken = collections.deque(jobs.popleft() for _ in range(count))
        with contextlib.closing(self._fallback.run(payload, function, taken)) as results:
            for result in results:
                yield result
                if jobs and self._outage() is not None:
                    taken.append(jobs.popleft())


def _is_lost(future: futures.Future[Any]) -> bool:
    """Whether a future failed because its worker or executor did, not because its job raised."""
    error = futures.CancelledError() if future.cancelled() else future.exception()
    is_from_dask = type(error).__module__.startswith("distributed.")  # Such as `KilledWorker`.
    losses = futures.BrokenExecutor, futures.CancelledError, SystemExit
    return is_from_dask or isinstance(error, losses)


class DaskPool(ExecutorPool):
    """A Dask cluster, which may grow, shrink to nothing or close at any time.

    The payload is scattered to each worker that reports that it lacks it. The worker then keeps its
    own copy, so nothing depends on a replica that Dask may drop, or on a worker that has gone.
    """

    def __init__(self, client: Any, workers: int | None) -> None:
        super().__init__(client.get_executor(pure=False), workers)
        self._client, self._fixed_size = client, workers
        self._counted_at, self._had_workers_at = -math.inf, time.monotonic()
        self._scattered: dict[tuple[str, str | None], Any] = {}
        """Dask's future of the data, by the payload's key and the worker's address."""
        self._wake_up_task: futures.Future[Any] | None = None
        """An empty task: an adaptive cluster starts a worker only while some task waits."""
        self._count_workers()

    def run(
        self, payload: Payload, function: JobFunction[J], jobs: collections.deque[J]
    ) -> Results[J]:
        try:
            yield from super().run(payload, function, jobs)
        finally:
            self._scattered.clear()  # Dask will not retire the last worker that holds some data.

    def close(self) -> None:
        super().close()
        if self._wake_up_task is not None:
            self._abandon(self._wake_up_task)

    def _outage(self) -> str | None:
        self._count_workers()
        if self._is_broken or not self._is_connected():
            return "The cluster has closed"
        if self._counted_at - self._had_workers_at > EMPTY_CLUSTER_SECONDS:
            return "The cluster has no worker"
        return None

    def _count_workers(self) -> None:
        now = time.monotonic()
        if now - self._counted_at < _COUNT_INTERVAL_SECONDS or self._is_broken:
            return
        try:
            threads = sum(self._client.nthreads().values()) if self._is_connected() else 0
            if not threads and (self._wake_up_task is None or self._wake_up_task.done()):
                self._wake_up_task = self._executor.submit(int)
                self._had_workers_at = now
        except Exception:  # A client that is closing raises many kinds of error.
            self._is_broken = True
            return
        self._counted_at = now
        if threads:
            self._had_workers_at, self.size = now, self._fixed_size or threads

    def _is_connected(self) -> bool:
        return bool(self._client.status == "running")

    def _submit(
        self, payload: Payload, function: JobFunction[J], job: J, missing: NotLoaded | None
    ) -> futures.Future[Any]:
        if missing is None or (data := self._scatter(payload, missing.address)) is None:
            return super()._submit(payload, function, job, None)
        on_worker = self._client.get_executor(
            pure=False, workers=[missing.address], allow_other_workers=True
        )
        future: futures.Future[Any] = on_worker.submit(run_job, payload.key, data, function, job)
        return future

    def _scatter(self, payload: Payload, address: str | None) -> object:
        """Dask's future of the payload's data on a worker, or `None` if the worker has gone."""
        self._scattered = {
            place: data
            for place, data in self._scattered.items()
            if place[0] == payload.key and data.status == "finished"
        }
        if (place := (payload.key, address)) not in self._scattered:
            with contextlib.suppress(OSError, KeyError, futures.CancelledError):
                self._scattered[place] = self._client.scatter(
                    payload.data, workers=[address], hash=False, timeout=1
                )
        return self._scattered.get(place)

    def _abandon(self, future: futures.Future[Any]) -> None:
        if self._is_connected() and not self._is_broken:  # Cancelling asks the scheduler.
            future.cancel()
