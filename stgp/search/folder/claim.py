"""Taking a folder for one run alone."""

from __future__ import annotations

import contextlib
import os
import sqlite3
from collections.abc import Iterable, Iterator
from pathlib import Path

from stgp.errors import StgpError
from stgp.storage import StrPath

_LOCK = ".lock"


def require_vacant(folder: StrPath, force: bool) -> None:
    """An empty folder is vacant, as is one that a run took and never wrote to."""
    path = Path(folder)
    try:
        if os.path.lexists(path) and not path.is_dir():
            raise StgpError(f"{folder} is a file, but a run needs a folder.")
        names = [entry.name for entry in path.iterdir()] if path.is_dir() else []
    except OSError as error:
        raise StgpError(f"Cannot use {folder}: {error.strerror}.") from None
    if not force and any(name != _LOCK and not _is_draft(name) for name in names):
        raise StgpError(
            f"{folder} exists already. Resume the run in it, choose another folder, or replace "
            "the run with --force (`force=True`)."
        )


def _is_draft(name: str) -> bool:
    return name.startswith(".") and name.endswith(".tmp") and ".json." in name


class Claim:
    """SQLite's lock is the portable one that the system lifts when its holder is killed."""

    def __init__(self, folder: StrPath) -> None:
        self.path = Path(folder).absolute()
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            self._lock = sqlite3.connect(self.path / _LOCK, timeout=0, check_same_thread=False)
        except (OSError, sqlite3.Error) as error:
            raise StgpError(f"Cannot use {folder}: {getattr(error, 'strerror', error)}.") from None
        try:
            self._lock.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
        except sqlite3.Error as error:
            self._lock.close()
            is_busy = error.sqlite_errorcode == sqlite3.SQLITE_BUSY
            problem = "another run is using it" if is_busy else error
            raise StgpError(f"Cannot use {folder}: {problem}.") from None
        self.remove(entry.name for entry in self.path.iterdir() if _is_draft(entry.name))

    def remove(self, patterns: Iterable[str]) -> None:
        try:
            for path in [found for pattern in patterns for found in self.path.glob(pattern)]:
                path.unlink()
        except OSError as error:
            raise StgpError(f"Cannot clear {self.path}: {error.strerror}.") from None

    def release(self) -> None:
        self._lock.close()


@contextlib.contextmanager
def claiming(folder: StrPath) -> Iterator[Claim]:
    """A claim that is given up only if something goes wrong."""
    claim = Claim(folder)
    try:
        yield claim
    except BaseException:
        claim.release()
        raise
