"""Worker processes on this machine.

Each has its own pipe and one job at a time, so that it can be killed alone, and a crash can be put
down to one job. They are loky's processes, which do not run the user's script again as those of
`multiprocessing` do. loky's executor is not used: it replaces a process whose memory has grown, and
the loaded problem would be lost with it.
"""

from __future__ import annotations

import collections
import contextlib
import math
import multiprocessing
import multiprocessing.connection
import os
import pickle
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable
from typing import Any, Generic, NamedTuple, TypeVar

import psutil
from joblib.externals.loky.backend import get_context

from stgp.errors import StgpError
from stgp.waiting import POLL_SECONDS
from stgp.workers.payload import JobFunction, Payload, Preparation, Unloadable, run_job
from stgp.workers.pickling import dumps
from stgp.workers.pools import JobFailure, Results, WorkerPool

J = TypeVar("J")

_MAX_FAILED_STARTS = 3
"""A pool gives up after this many deaths for each worker, while starting or loading a payload."""
_MAX_HANDLES = 60
"""The most pipes that Windows can wait for at once."""


class _Environment(NamedTuple):
    """What a new process inherits. It is sent with each payload, since it may change in a run."""

    variables: dict[str, str]
    directory: str
    path: list[str]

    @staticmethod
    def current() -> _Environment:
        return _Environment(dict(os.environ), os.getcwd(), list(sys.path))

    def adopt(self) -> None:
        for name in os.environ.keys() - self.variables.keys():
            del os.environ[name]
        os.environ.update(self.variables.items() - os.environ.items())
        os.chdir(self.directory)
        sys.path[:] = self.path


class _Raised(NamedTuple):
    """The reply to a call that raised."""

    error: BaseException
    traceback: str


class _RemoteTraceback(Exception):
    """Shows, as the cause of an error, where a worker raised it."""


def _serve(connection: Any, parent: int) -> None:
    """The main function of a worker: answer calls until the pipe closes."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent to handle.
    multiprocessing.current_process().daemon = False  # The user's code may start processes.
    threading.Thread(target=_exit_with, args=(parent,), daemon=True).start()
    with contextlib.suppress(EOFError, OSError):
        connection.send(None)
        while True:
            connection.send_bytes(_answer(connection.recv_bytes()))


def _answer(request: bytes) -> bytes:
    try:
        function, args = pickle.loads(request)
        return dumps(function(*args))
    except (Exception, KeyboardInterrupt) as error:
        text = traceback.format_exc()
        try:
            pickle.loads(reply := dumps(_Raised(error, text)))
        except Exception:  # Not every exception survives pickling.
            return dumps(_Raised(StgpError(f"A worker raised {error!r}."), text))
        return reply


def _exit_with(parent: int) -> None:
    """End this process when its parent ends, even by being killed."""
    if sys.platform == "win32":  # There, an orphan keeps its parent's ID.
        with contextlib.suppress(psutil.NoSuchProcess):
            psutil.Process(parent).wait()
    else:
        while os.getppid() == parent:
            time.sleep(POLL_SECONDS)
    os._exit(1)


def _load(environment: _Environment, key: str, data: bytes, warm_up: Preparation | None) -> object:
    environment.adopt()
    return run_job(key, data, _warm_up, warm_up)


def _warm_up(content: object, warm_up: Preparation | None) -> None:
    if warm_up:
        warm_up(content)


class _Worker(Generic[J]):
    """One process. It is busy from its start, or from a call, until its reply is received."""

    def __init__(self) -> None:
        context = get_context("loky")
        self.connection, child_end = context.Pipe()
        self._process = context.Process(target=_serve, args=(child_end, os.getpid()), daemon=True)
        # Python forbids a daemon, such as a Dask worker, to have children, which might be orphaned.
        # These cannot be: `_exit_with` ends them.
        multiprocessing.current_process().daemon = False
        self._process.start()
        child_end.close()
        self.is_busy = True
        self.loaded: tuple[str, _Environment] | None = None
        """The key of the payload that it was last sent, and the environment that came with it."""
        self.jobs: list[J] = []
        """The one job that it is running, or nothing. It is a list since a job may be `None`."""
        self._deadline = math.inf

    def call(self, seconds: float | None, function: Callable[..., object], *args: object) -> None:
        """Start `function(*args)` in the process, with a timeout of `seconds` if that is given."""
        self.is_busy = True
        with contextlib.suppress(OSError):  # It has died, as `receive` will say.
            self.connection.send_bytes(dumps((function, args)))
        self._deadline = time.monotonic() + (seconds or math.inf)

    def has_finished(self) -> bool:
        is_late = time.monotonic() >= self._deadline
        return is_late or self._can_read() or not self._process.is_alive()

    def receive(self) -> object:
        """The reply to the call that has finished: a result, a `_Raised` or a `JobFailure`."""
        if not self._can_read():
            return JobFailure.TIMED_OUT if self._process.is_alive() else JobFailure.LOST
        try:
            reply = self.connection.recv_bytes()
        except (EOFError, OSError):
            return JobFailure.LOST
        self.is_busy = False
        return pickle.loads(reply)

    def _can_read(self) -> bool:
        return bool(multiprocessing.connection.wait([self.connection], 0))

    def kill(self) -> None:
        """End the process, and any that it started."""
        processes = []
        with contextlib.suppress(psutil.Error):
            if self._process.is_alive():
                processes.append(process := psutil.Process(self._process.pid))
                processes += process.children(recursive=True)
        for member in processes:
            with contextlib.suppress(psutil.Error):
                member.kill()
        self.connection.close()
        self._process.join()


class LocalPool(WorkerPool):
    """Up to `size` processes. One whose job takes more than `timeout` seconds is killed."""

    def __init__(self, size: int, timeout: float | None = None) -> None:
        self.size, self.timeout = size, timeout
        self._workers: list[_Worker[Any]] = []

    def run(
        self, payload: Payload, function: JobFunction[J], jobs: collections.deque[J]
    ) -> Results[J]:
        environment, failed_starts = _Environment.current(), 0
        try:
            while jobs or any(worker.jobs for worker in self._workers):
                self._dispatch(payload, environment, function, jobs)
                for worker in self._finished():
                    reply = worker.receive()
                    ended, worker.jobs = worker.jobs, []
                    if isinstance(reply, _Raised):
                        worker.loaded = None
                        raise reply.error from _RemoteTraceback(reply.traceback)
                    if isinstance(reply, Unloadable):
                        payload.exclude(reply.location)
                    elif isinstance(reply, JobFailure):
                        self._remove(worker)
                        failed_starts += not ended
                        if failed_starts > _MAX_FAILED_STARTS * self.size:
                            raise StgpError("Workers keep dying as they load the problem.")
                    yield from ((job, reply) for job in ended)
        finally:
            # Only killing a worker stops its job. One that is starting or loading is kept.
            for worker in [worker for worker in self._workers if worker.jobs]:
                self._remove(worker)

    def close(self) -> None:
        for worker in list(self._workers):
            self._remove(worker)

    def _dispatch(
        self,
        payload: Payload,
        environment: _Environment,
        function: JobFunction[J],
        jobs: collections.deque[J],
    ) -> None:
        """Give each idle worker the payload or a job, and start more if jobs are waiting."""
        wanted = payload.key, environment
        for worker in [worker for worker in self._workers if not worker.is_busy]:
            if jobs and worker.loaded == wanted:
                worker.jobs = [jobs.popleft()]
                worker.call(self.timeout, run_job, payload.key, None, function, *worker.jobs)
            elif jobs:
                worker.loaded = wanted
                worker.call(None, _load, environment, payload.key, payload.data, payload.warm_up)
        running = sum(len(worker.jobs) for worker in self._workers)
        while len(self._workers) < min(self.size, running + len(jobs)):
            self._workers.append(_Worker())

    def _finished(self) -> list[_Worker[Any]]:
        """Wait briefly, and give the workers that have replied, died or run out of time."""
        busy = [worker for worker in self._workers if worker.is_busy]
        pipes = [worker.connection for worker in busy]
        if sys.platform == "win32" and len(pipes) > _MAX_HANDLES:
            multiprocessing.connection.wait(pipes[:_MAX_HANDLES], 0.001)
        else:
            multiprocessing.connection.wait(pipes, POLL_SECONDS)
        return [worker for worker in busy if worker.has_finished()]

    def _remove(self, worker: _Worker[Any]) -> None:
        self._workers.remove(worker)
        worker.kill()
