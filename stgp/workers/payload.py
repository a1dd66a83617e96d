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
from stgp.workers.module_state import Location, ModuleState
from stgp.workers.pickling import Pickler, source_path
from stgp.workers.snapshot import Snapshot

J = TypeVar("J")

Task: TypeAlias = Callable[[Any, J], object]
"""A function of a module, which takes a payload's content and a job."""

_PAYLOADS_KEPT = 2
_IMPORT_ID = uuid.uuid4().hex


def _process_id() -> tuple[str, int]:
    """Tells this process from its forks, and from those of other machines."""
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

    location: Location


class _Header(NamedTuple):
    """The first pickle of a payload. The content follows, then a value for each location."""

    sender: tuple[str, int]
    sources: dict[str, str | None]
    locations: list[Location]
    caches: list[Location]


class _Look(NamedTuple):
    """Parts of the `ModuleState` of what may change. `digest` is `None` if it cannot be pickled."""

    digest: str | None
    unsent: set[Location]
    holders: dict[int, object]
    names: set[str]


class Payload:
    """Some content, with the state of the user's modules that it reaches.

    Args:
        content: What each task is given.
        changeable: The part of the content that `refresh` watches; by default all of it.

    Raises:
        StgpError: The content cannot be pickled.
    """

    key: str
    data: bytes
    state: ModuleState
    _latest: _Look

    def __init__(self, content: object, changeable: object = None) -> None:
        self._content = content
        self._changeable = content if changeable is None else changeable
        self._unloadable: set[Location] = set()
        self._pack()

    def refresh(self) -> None:
        """Pickle everything again, under a new key, if any of it has changed."""
        if self._look().digest != self._latest.digest:
            self._pack()

    @contextlib.contextmanager
    def running_here(self) -> Iterator[None]:
        """Run the user's code in this process, without spoiling the payload.

        The code may fill a cache or open a connection on first use, as each worker does for itself.
        That is no reason to send the payload again. If it has left something that cannot be sent,
        its variables are put back, so that a later payload can still be made.
        """
        before = self._latest
        snapshot = Snapshot(before.holders.values(), before.names)
        try:
            yield
        finally:
            self._latest = self._look()
            if self._latest.digest is None or self._latest.unsent - before.unsent:
                snapshot.restore()
                self._latest = self._look()

    def exclude(self, location: Location) -> None:
        """Stop sending whole a value that a worker could not unpickle."""
        if location not in self._unloadable:
            self._unloadable.add(location)
            self._pack()

    def _look(self) -> _Look:
        try:
            state = ModuleState(self._changeable, self._unloadable, self.state)
        except Exception:
            return _Look(None, set(), self.state.holders, self.state.names)
        return _Look(state.digest, set(state.unsent), state.holders, state.names)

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
        self._latest = self._look()


def run_job(key: str, data: bytes | None, task: Task[J], job: J) -> object:
    """Run a task in a worker. `data` is needed only if the worker does not hold the payload.

    Returns:
        The task's result, `NotLoaded` or `Unloadable`. Dask would log them if they were raised.
    """
    # Content such as an evaluator is not thread-safe, so each thread loads its own.
    loaded: dict[str, _Loaded] = vars(_thread).setdefault("loaded", {})
    if key not in loaded:
        if (data := data or _received.get(key)) is None:
            return NotLoaded(_dask_address())
        _remember(_received, key, data)
        if isinstance(found := _load(data), Unloadable):
            return found
        _remember(loaded, key, found)
    with _modules.set_to(key, loaded[key]):
        return task(loaded[key].content, job)


class _Loaded(NamedTuple):
    content: object
    values: dict[Location, object]
    caches: list[Location]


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
    if header.sender == _process_id():  # A thread of the parent has the modules themselves.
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


def _remember(cache: dict[str, Any], key: str, value: object) -> None:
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
        # A place may be read-only or absent here. If that alters a score, verification reports it.
        for location, value in loaded.values.items():
            with contextlib.suppress(Exception):
                location.write(value)
        for location in loaded.caches:
            with contextlib.suppress(Exception):
                location.read().cache_clear()


_thread = threading.local()
_received: dict[str, bytes] = {}
_modules = _SharedModules()
