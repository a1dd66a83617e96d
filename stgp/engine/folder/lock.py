"""Locking a folder for one run or experiment, without touching the user's own files in it."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Iterator
from pathlib import Path

from stgp.errors import StgpError
from stgp.ownership import is_written_by_stgp
from stgp.storage import StrPath

_LOCK = ".lock"
_KINDS = {
    r"run\.json": "run",
    r"checkpoint\.json": "checkpoint",
    r"best\.json": "best",
    r"predictions\.json": "predictions",
    r"fit\.json": "fit",
    r"report\.html": "page",
    r"experiment\.json": "experiment",
    r"trial-\d+-\d+\.json": "trial",
    r"results\.json": "results",
    r"results\.csv": "results table",
    r"(fitness|success)\.svg": "results chart",
}
"""The pattern of each file name that stgp uses, and the kind of content that the file has."""
_TEMPORARY_FILE = re.compile(rf"\.({'|'.join(_KINDS)})\.\d+\.tmp")
"""The temporary file of an atomic write, which a killed run may have left behind."""

RUN_FILES = frozenset({"run", "checkpoint", "best"})
FIT_FILES = RUN_FILES | {"predictions", "fit"}
EXPERIMENT_FILES = frozenset({"experiment", "trial", "results", "results table", "results chart"})


def require_vacant(folder: StrPath, force: bool, kinds: frozenset[str] = RUN_FILES) -> None:
    """Refuse a folder in which a user's file would be replaced; without `force`, any in use.

    `kinds` are the kinds of file that will be written. A folder that has only a lock or temporary
    files counts as empty.
    """
    path = Path(folder)
    try:
        if os.path.lexists(path) and not path.is_dir():
            raise StgpError(f"{folder} is a file, but a run needs a folder.")
        entries = sorted(path.iterdir()) if path.is_dir() else []
        in_the_way = [entry.name for entry in entries if _is_in_the_way(entry, kinds)]
    except OSError as error:
        raise StgpError(f"Cannot use {folder}: {error.strerror}.") from None
    if in_the_way:
        raise StgpError(
            f"{folder} exists already, and has {', '.join(in_the_way[:5])}, which stgp did not "
            "write and will not replace, even with --force. Move that, or choose another folder."
        )
    if not force and any(
        e.name != _LOCK and not _TEMPORARY_FILE.fullmatch(e.name) for e in entries
    ):
        raise StgpError(
            f"{folder} exists already. Resume the run in it, choose another folder, or replace "
            "the run with --force (`force=True`)."
        )


def _kind_of(entry: Path) -> str | None:
    """The kind that a file has by its name. Where case is ignored, `Best.json` is `best.json`."""
    name = entry.name.lower()
    if name != entry.name and not os.path.lexists(entry.with_name(name)):
        return None
    return next((kind for pattern, kind in _KINDS.items() if re.fullmatch(pattern, name)), None)


def _is_stgp_file(entry: Path) -> bool:
    kind = _kind_of(entry)
    return kind is not None and not entry.is_symlink() and is_written_by_stgp(entry, kind)


def _is_in_the_way(entry: Path, kinds: frozenset[str]) -> bool:
    if entry.name == _LOCK:  # Taking a lock may empty its file.
        return entry.is_symlink() or not entry.is_file() or entry.stat().st_size > 0
    return _kind_of(entry) in kinds and not _is_stgp_file(entry)


class FolderLock:
    """A lock on a folder. The operating system releases it if its holder is killed."""

    def __init__(self, folder: StrPath) -> None:
        import filelock

        self.path, self._name = Path(folder).absolute(), folder
        self._lock = filelock.FileLock(self.path / _LOCK, timeout=0, thread_local=False)
        self.acquire()

    def acquire(self) -> None:
        import filelock

        folder = self._name
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            self._lock.acquire()
        except filelock.Timeout:
            raise StgpError(f"Cannot use {folder}: another run is using it.") from None
        except (OSError, NotImplementedError) as error:
            raise StgpError(f"Cannot use {folder}: {getattr(error, 'strerror', error)}.") from None
        self._remove(
            [entry for entry in self.path.iterdir() if _TEMPORARY_FILE.fullmatch(entry.name)]
        )

    def clear(self) -> None:
        """Delete every file that an earlier run or experiment wrote, and no other."""
        self._remove(list(filter(_is_stgp_file, self.path.iterdir())))

    def _remove(self, paths: list[Path]) -> None:
        try:
            for path in paths:
                path.unlink()
        except OSError as error:
            raise StgpError(f"Cannot clear {self.path}: {error.strerror}.") from None

    def release(self) -> None:
        self._lock.release()


@contextlib.contextmanager
def locking(folder: StrPath) -> Iterator[FolderLock]:
    """Lock a folder. The lock is released if the block raises, and is kept otherwise."""
    lock = FolderLock(folder)
    try:
        yield lock
    except BaseException:
        lock.release()
        raise
