"""Sets of workers: our own processes, or someone else's executor or cluster."""

from __future__ import annotations

import abc
import collections
import concurrent.futures as futures
import contextlib
import enum
import math
import multiprocessing
import os
import signal
import threading
import time
import warnings
from collections.abc import Callable, Generator
from typing import Any, Protocol, TypeAlias, TypeVar, runtime_checkable

import attrs

from stgp.errors import StgpError, brief
from stgp.interpreters.threads import usable_cores
from stgp.workers.cargo import Cargo, NotHereError, perform

J = TypeVar("J")

Task: TypeAlias = Callable[[Any, J], object]
"""A function of a module, which takes what a cargo holds and a job."""


@runtime_checkable
class DaskClient(Protocol):
    def get_executor(self, *, pure: bool) -> futures.Executor: ...
    def scatter(self, data: Any, *, broadcast: bool, hash: bool) -> Any: ...
    def nthreads(self) -> Any: ...


class Mishap(enum.Enum):
    """In place of a job's result."""

    LOST = "its worker died"
    LATE = "it ran past the timeout"


class Crew(abc.ABC):
    """`width` is about how many jobs it does at once. It starts when it is first given some."""

    width: int

    @abc.abstractmethod
    def work(
        self, cargo: Cargo, task: Task[J], jobs: collections.deque[J]
    ) -> Generator[tuple[J, Any], None, None]:
        """Each job with its result, as it ends. The caller may add jobs meanwhile."""

    @abc.abstractmethod
    def close(self) -> None: ...


def hire(executor: object, workers: int | None, timeout: float | None) -> Crew:
    if executor is None:
        return Lanes(workers or 1, timeout)
    if not isinstance(executor, futures.Executor | DaskClient):
        raise StgpError(f"executor must be an Executor or a Dask client, not {brief(executor)}.")
    return Outsiders(executor, workers)


def _enlist(parent: int) -> None:
    """Ctrl-C is for the parent to handle, and a worker does not outlive it."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.25)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


def _prepare(content: Any, job: None) -> int:
    content.prepare()
    return os.getpid()


@attrs.define(eq=False)
class _Lane:
    """A pool of one process, so that it can be stopped alone and its death blames one job."""

    pool: Any = None
    key: str | None = None
    deadline: float = math.inf
    latest: futures.Future[Any] | None = None

    def submit(self, *args: object) -> futures.Future[Any]:
        from joblib.externals.loky import ProcessPoolExecutor

        if self.pool is None:
            # Python forbids a daemon, such as a Dask worker, to have children, lest they be
            # orphaned. These end themselves.
            multiprocessing.current_process().daemon = False
            self.pool = ProcessPoolExecutor(1, initializer=_enlist, initargs=(os.getpid(),))
        try:
            future: futures.Future[Any] = self.pool.submit(perform, *args)
        except futures.BrokenExecutor as error:  # It died while it was idle.
            (future := futures.Future()).set_exception(error)
        self.latest = future
        return future

    def stop(self) -> None:
        if self.pool is not None:
            # loky's own thread crashes if it is told to kill while a job is still in its queue.
            for _ in range(1000):
                if self.latest and not (self.latest.running() or self.latest.done()):
                    time.sleep(0.001)
            self.pool.shutdown(wait=True, kill_workers=True)
        self.pool = self.key = None


class Lanes(Crew):
    """Processes on this machine. A job that takes over `timeout` seconds is stopped."""

    _MOST_FALSE_STARTS = 3

    def __init__(self, width: int, timeout: float | None) -> None:
        self.width = width
        self._timeout = timeout or math.inf
        self._lanes = [_Lane() for _ in range(width)]

    def work(
        self, cargo: Cargo, task: Task[J], jobs: collections.deque[J]
    ) -> Generator[tuple[J, Any], None, None]:
        idle, false_starts = self._lanes[::-1], 0
        busy: dict[futures.Future[Any], tuple[_Lane, list[J]]] = {}
        try:
            while jobs or busy:
                while idle and jobs:
                    lane = idle.pop()
                    if lane.key == cargo.key:
                        job = jobs.popleft()
                        busy[lane.submit(cargo.key, None, task, job)] = lane, [job]
                        lane.deadline = time.monotonic() + self._timeout
                    else:  # Starting and compiling do not count against the timeout.
                        busy[lane.submit(cargo.key, cargo.data, _prepare, None)] = lane, []
                        lane.deadline = math.inf
                soonest = min(lane.deadline for lane, _ in busy.values())
                futures.wait(
                    busy, min(max(soonest - time.monotonic(), 0), 3600), futures.FIRST_COMPLETED
                )
                for future, (lane, held) in list(busy.items()):
                    if not future.done() and time.monotonic() < lane.deadline:
                        continue
                    del busy[future]
                    idle.append(lane)
                    result = _result(future)
                    lane.key = cargo.key
                    if isinstance(result, Mishap):
                        lane.stop()
                        false_starts += not held
                        if false_starts > self._MOST_FALSE_STARTS * self.width:
                            raise StgpError("Workers keep dying as they load the problem.")
                    yield from ((job, result) for job in held)
        finally:
            for lane, _ in busy.values():
                lane.stop()

    def close(self) -> None:
        for lane in self._lanes:
            lane.stop()


def _result(future: futures.Future[Any]) -> object:
    if not future.done():
        return Mishap.LATE
    try:
        return future.result()
    except (futures.BrokenExecutor, futures.CancelledError, SystemExit):
        return Mishap.LOST
    except Exception as error:
        if type(error).__module__.startswith("distributed."):  # Such as `KilledWorker`.
            return Mishap.LOST
        raise


class Outsiders(Crew):
    """The user's executor or Dask client. If it breaks for good, our own processes take over."""

    def __init__(self, executor: futures.Executor | DaskClient, workers: int | None) -> None:
        self._client = executor if isinstance(executor, DaskClient) else None
        if isinstance(executor, DaskClient):
            workers = workers or sum(executor.nthreads().values())
            executor = executor.get_executor(pure=False)
        self.width = workers or usable_cores()
        self._executor = executor
        self._reserve = Lanes(min(self.width, usable_cores()), None)
        self._is_broken = False
        self._scattered: tuple[str, Any] | None = None

    def _data(self, cargo: Cargo) -> Any:
        """A cluster holds the data itself. Any other worker asks for it when it needs it."""
        if self._client is None:
            return None
        known = self._scattered
        if known is None or known[0] != cargo.key or known[1].status != "finished":
            known = cargo.key, self._client.scatter(cargo.data, broadcast=True, hash=False)
        self._scattered = known
        return known[1]

    def work(
        self, cargo: Cargo, task: Task[J], jobs: collections.deque[J]
    ) -> Generator[tuple[J, Any], None, None]:
        busy: dict[futures.Future[Any], J] = {}

        def submit(job: J, data: bytes | None) -> None:
            try:
                busy[self._executor.submit(perform, cargo.key, data, task, job)] = job
            except futures.BrokenExecutor:
                jobs.appendleft(job)
                if not self._is_broken:
                    message = "The executor is broken, so local processes are taking its place."
                    warnings.warn(message, RuntimeWarning, stacklevel=1)
                self._is_broken = True

        try:
            while busy or (jobs and not self._is_broken):
                while jobs and len(busy) < 2 * self.width and not self._is_broken:
                    submit(jobs.popleft(), self._data(cargo))
                for future in futures.wait(busy, return_when=futures.FIRST_COMPLETED).done:
                    job = busy.pop(future)
                    if not future.cancelled() and isinstance(future.exception(), NotHereError):
                        submit(job, cargo.data)
                    else:
                        yield job, _result(future)
        finally:
            for future in busy:
                future.cancel()
        with contextlib.closing(self._reserve.work(cargo, task, jobs)) as rest:
            yield from rest

    def close(self) -> None:
        self._reserve.close()
        self._scattered = None


def insisting(
    crew: Crew, cargo: Cargo, task: Task[J], jobs: list[J]
) -> Generator[tuple[J, Any], None, None]:
    """Like `work`, for jobs that must all be done: one whose worker dies is given to another."""
    waiting, losses = collections.deque(jobs), collections.Counter[int]()
    with contextlib.closing(crew.work(cargo, task, waiting)) as results:
        for job, result in results:
            if not isinstance(result, Mishap):
                yield job, result
                continue
            losses[id(job)] += 1
            if losses[id(job)] > 3:
                raise StgpError(
                    "One piece of work has killed its worker four times. If programs can do that, "
                    "set `timeout=`, and each runs where it can do no harm."
                )
            waiting.append(job)
