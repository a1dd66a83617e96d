"""What many jobs share: pickled once by the parent, and loaded once by each worker."""

from __future__ import annotations

import contextlib
import hashlib
import importlib
import importlib.util
import io
import os
import pickle
import sys
import threading
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias, TypeVar

import attrs

from stgp.errors import StgpError
from stgp.workers.module_state import ModuleState, ValuePath
from stgp.workers.pickling import Pickler, source_path
from stgp.workers.snapshot import Snapshot

J = TypeVar("J")

JobFunction: TypeAlias = Callable[[Any, J], object]
"""Takes a payload's content and a job. It is sent by name, so it must be importable."""
Preparation: TypeAlias = Callable[[Any], None]
"""Takes a payload's content, and does slow work that no job should be timed for."""

_PAYLOADS_KEPT = 2
"""How many of the latest payloads a worker caches."""
_IMPORT_ID = uuid.uuid4().hex


def _process_id() -> tuple[str, int]:
    """Distinguishes this process from its forks, and from any with its PID on another machine."""
    return _IMPORT_ID, os.getpid()


@attrs.frozen
class NotLoaded:
    """In place of a result: the worker was given only the key of a payload that it does not hold.

    `address` is that of the worker, if it is one of Dask's.
    """

    address: str | None


@attrs.frozen
class Unloadable:
    """In place of a result: the worker cannot unpickle one of the values of a module."""

    location: ValuePath


class _Header(NamedTuple):
    """The first pickle of a payload. The content follows, then a value for each location.

    Attributes:
        sender: The `_process_id` of the parent.
        sources: The file of each of the user's modules, by the module's name.
        locations: Where each of the values belongs.
        caches: The memoised functions to clear once the values are assigned.
    """

    sender: tuple[str, int]
    sources: dict[str, str | None]
    locations: list[ValuePath]
    caches: list[ValuePath]


class _Observation(NamedTuple):
    """Some fields of the `ModuleState` of a payload's changeable part, at one moment.

    `digest` is `None` if that part could not be pickled.
    """

    digest: str | None
    unsent: set[ValuePath]
    holders: dict[int, object]
    names: set[str]


class Payload:
    """Some content, with the state of the user's modules that it reaches.

    Args:
        content: What each job's function is given.
        changeable: The part of the content that `refresh` watches; by default all of it.
        warm_up: What a local worker does before its first job, outside any timeout.

    Attributes:
        data: The pickles that a worker loads.
        key: The digest of `data`, by which a job names the payload.
        state: What the content reaches in the user's modules.

    Raises:
        StgpError: The content cannot be pickled.
    """

    key: str
    data: bytes
    state: ModuleState
    _latest: _Observation

    def __init__(
        self, content: object, changeable: object = None, warm_up: Preparation | None = None
    ) -> None:
        self._content, self.warm_up = content, warm_up
        self._changeable = content if changeable is None else changeable
        self._unloadable: set[ValuePath] = set()
        self._pack()

    def refresh(self) -> None:
        """Pickle everything again, under a new key, if any of it has changed."""
        if self._observe().digest != self._latest.digest:
            self._pack()

    @contextlib.contextmanager
    def running_here(self) -> Iterator[None]:
        """A context for running the user's code in the parent, which `refresh` will not react to.

        The code may fill a cache or open a connection on first use, as each worker does for itself.
        That is no reason to send the payload again. If it has left something that cannot be sent,
        its variables are put back, so that a later payload can still be made.
        """
        before = self._latest
        snapshot = Snapshot(before.holders.values(), before.names)
        try:
            yield
        finally:
            self._latest = self._observe()
            if self._latest.digest is None or self._latest.unsent - before.unsent:
                snapshot.restore()
                self._latest = self._observe()

    def exclude(self, location: ValuePath) -> None:
        """From now on, send only the parts of a value that a worker could not unpickle whole."""
        if location not in self._unloadable:
            self._unloadable.add(location)
            self._pack()

    def _observe(self) -> _Observation:
        try:
            state = ModuleState(self._changeable, self._unloadable, self.state)
        except Exception:
            return _Observation(None, set(), self.state.holders, self.state.names)
        return _Observation(state.digest, set(state.unsent), state.holders, state.names)

    def _pack(self) -> None:
        pickler = Pickler(buffer := io.BytesIO())
        try:
            state = self.state = ModuleState(self._content, self._unloadable)
            sources = {module: source_path(module) for module in sorted(state.modules)}
            header = _Header(_process_id(), sources, list(state.values), state.caches)
            for part in header, self._content, *state.values.values():
                pickler.dump(part)  # One pickler has one memo, so aliases stay aliases.
        except Exception as error:
            raise StgpError(
                f"The problem cannot be sent to a worker: {error}. Open files, locks and the like "
                "inside the function that uses them."
            ) from error
        self.data = buffer.getvalue()
        self.key = hashlib.sha256(self.data).hexdigest()
        self._latest = self._observe()


def run_job(key: str, data: bytes | None, function: JobFunction[J], job: J) -> object:
    """Run a job in a worker. `data` is needed only if the worker does not hold the payload.

    Returns:
        The result, or else `NotLoaded` or `Unloadable`. Those are returned and not raised, since
        Dask logs every exception.
    """
    # Content such as an evaluator is not thread-safe, so each thread loads its own.
    loaded: dict[str, _Loaded] = vars(_thread_state).setdefault("loaded", {})
    if key not in loaded:
        if (data := data or _received.get(key)) is None:
            return NotLoaded(_dask_address())
        _cache_latest(_received, key, data)
        if isinstance(found := _load(data), Unloadable):
            return found
        _cache_latest(loaded, key, found)
    with _modules.set_to(key, loaded[key]):
        return function(loaded[key].content, job)


class _Loaded(NamedTuple):
    content: object
    values: dict[ValuePath, object]
    caches: list[ValuePath]


def _load(data: bytes) -> _Loaded | Unloadable:
    unpickler = pickle.Unpickler(io.BytesIO(data))
    header: _Header = unpickler.load()
    for module, source in header.sources.items():
        # If the module is really needed, unpickling fails below and names it.
        with contextlib.suppress(Exception):
            _import(module, source)
    try:
        content = unpickler.load()
    except Exception as error:
        raise StgpError(
            f"A worker cannot load the problem: {type(error).__name__}: {error}. Each worker needs "
            "the same Python, packages and modules as this process."
        ) from error
    if header.sender == _process_id():  # A thread of the parent shares its modules already.
        return _Loaded(content, {}, [])
    values = {}
    for location in header.locations:
        try:
            values[location] = unpickler.load()
        except Exception:
            return Unloadable(location)
    return _Loaded(content, values, header.caches)


def _import(name: str, source: str | None) -> None:
    """Import a module, from the parent's file if it is not on this worker's path."""
    try:
        importlib.import_module(name)
    except ModuleNotFoundError:
        if source is None or not Path(source).exists():
            raise
        path = Path(source).parent if Path(source).stem == "__init__" else Path(source)
        if path.stem == name.rpartition(".")[2]:
            sys.path.append(str(path.parents[name.count(".")]))
            importlib.import_module(name)
        elif (spec := importlib.util.spec_from_file_location(name, source)) and spec.loader:
            sys.modules[name] = importlib.util.module_from_spec(spec)
            spec.loader.exec_module(sys.modules[name])


def _cache_latest(cache: dict[str, Any], key: str, value: object) -> None:
    """Add an item to a cache, and evict all but the latest few."""
    cache[key] = value
    for old in list(cache)[:-_PAYLOADS_KEPT]:
        cache.pop(old, None)


def _dask_address() -> str | None:
    try:
        return str(sys.modules["distributed"].get_worker().address)
    except (KeyError, ValueError):
        return None


class _SharedModules:
    """A worker's threads share its modules, so jobs that need different states take turns."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._key: str | None = None
        self._users = 0

    @contextlib.contextmanager
    def set_to(self, key: str, loaded: _Loaded) -> Iterator[None]:
        """A context in which the modules have the state of the payload with some key."""
        if not loaded.values:
            yield
            return
        with self._changed:
            self._changed.wait_for(lambda: self._key == key or not self._users)
            if self._key != key:
                self._install(loaded)
            self._key, self._users = key, self._users + 1
        try:
            yield
        finally:
            with self._changed:
                self._users -= 1
                self._changed.notify_all()

    @staticmethod
    def _install(loaded: _Loaded) -> None:
        # A location may be read-only or absent here. If that alters a score, `Verifier` says so.
        for location, value in loaded.values.items():
            with contextlib.suppress(Exception):
                location.write(value)
        for location in loaded.caches:
            with contextlib.suppress(Exception):
                location.read().cache_clear()


_thread_state = threading.local()
_received: dict[str, bytes] = {}
"""The data of the latest payloads by key, so that each process is sent one only once."""
_modules = _SharedModules()
