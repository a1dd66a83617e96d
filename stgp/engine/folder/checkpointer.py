"""Creating, reopening and saving to a run's folder."""

from __future__ import annotations

import secrets
import time
import warnings
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

import attrs

from stgp.engine.folder.checkpoint import checkpoint, restore
from stgp.engine.folder.identity import (
    changed_error,
    differing_digests,
    problem_identity,
    require_same_problem,
    scoring_digests,
)
from stgp.engine.folder.lock import FolderLock, locking, require_vacant
from stgp.engine.folder.serialization import resumed_settings, stored_settings, versions
from stgp.engine.folder.summary import summary
from stgp.engine.result import Result
from stgp.engine.run import Run
from stgp.errors import StgpError
from stgp.evaluation.problem import Problem
from stgp.storage import StrPath, read_document, write_document

P = ParamSpec("P")
R = TypeVar("R")

FORMAT = 1
RUN, CHECKPOINT, BEST = "run", "checkpoint", "best"
PAGE = "report.html"

_SAVE_INTERVAL = 40
"""The time between saves, as a multiple of the time that the last save took."""


def read_part(
    folder: StrPath, kind: str, header: Mapping[str, Any] | None = None
) -> dict[str, Any]:
    """Read one of the folder's documents. With the `header`, it must be of the same run."""
    path = Path(folder) / f"{kind}.json"
    if kind == RUN and not path.exists():
        raise StgpError(f"{folder} is not the folder of a run: it has no {path.name}.")
    document = read_document(path, kind, FORMAT, sealed=True)
    if header is not None and document["id"] != header["id"]:
        raise StgpError(f"{path} belongs to another run than the rest of {folder}.")
    return document


def has_part(folder: StrPath, kind: str) -> bool:
    return (Path(folder) / f"{kind}.json").exists()


def has_begun(folder: StrPath) -> bool:
    """Whether the run in a folder has saved a generation."""
    return has_part(folder, CHECKPOINT) or has_part(folder, BEST)


def _has_unseeded_noise(run: Run[..., Any]) -> bool:
    """Whether the seed does not fix the scores, which then cannot show that the problem changed."""
    return run.scorer.is_noisy and not run.scorer.measure.is_random


class Checkpointer:
    """Saves a run to its folder, whose lock it holds.

    A failed save does not end the run. `error` then says why it failed, until a later one succeeds.
    """

    def __init__(
        self,
        lock: FolderLock,
        run: Run[..., Any],
        header: Mapping[str, Any],
        varying: Iterable[str] = (),
    ) -> None:
        """`header` is the content of `run.json`.

        `varying` names the checksums of values that change while the run goes on, such as a counter
        in the fitness. A difference in those is not an edit of the problem.
        """
        self._scoring, self._varying = header.get("scoring", {}), set(varying)
        self._lock, self._run, self._id = lock, run, header["id"]
        self._saved = run.latest
        self._due = 0.0
        self._file_stamps: list[tuple[int, int]] = []
        self.error: str | None = None
        self._write(RUN, {**header, "settings": stored_settings(run.settings)})

    @staticmethod
    def create(run: Run[..., Any], command: object) -> Checkpointer:
        """Lock and clear the folder of a new run, and write its header."""
        settings, problem = run.settings, run.problem
        assert settings.out is not None
        with locking(settings.out) as lock:
            require_vacant(settings.out, settings.force)  # Again, now that it is locked.
            lock.clear()
            header = {
                "id": secrets.token_hex(8),
                "versions": versions(),
                "interpreter": run.evaluator.route.name,
                "vector_maths": run.evaluator.vector_maths,
                "command": command,
                "problem": problem_identity(problem),
                "scoring": scoring_digests(problem),
                "checks": str(problem.report),
            }
            return Checkpointer(lock, run, header)

    @staticmethod
    def reopen(
        folder: StrPath, problem: Problem[P, R], given: Mapping[str, object]
    ) -> tuple[Run[P, R], Checkpointer]:
        """Restore the run in a folder, if its problem and settings are still the same."""
        read_part(folder, RUN)  # Refuse any other folder before a lock file is put in it.
        with locking(folder) as lock:
            header = read_part(folder, RUN)
            require_same_problem(header["problem"], problem, str(folder))
            stored = read_part(folder, CHECKPOINT, header) if has_begun(folder) else None
            varying = stored.get("varying", []) if stored else []
            edited = differing_digests(header.get("scoring", {}), scoring_digests(problem))
            edited = [name for name in edited if name not in varying]
            settings = resumed_settings(header["settings"], given)
            run = Run(problem, attrs.evolve(settings, out=folder))
            used = header["vector_maths"]
            has_switched = settings.interpreter != header["settings"]["interpreter"]
            if has_switched and used != run.evaluator.vector_maths:
                raise StgpError(
                    f"The run used {used or 'no'} vector maths, but would now use "
                    f"{run.evaluator.vector_maths or 'none'}, which rounds differently. "
                    f"Resume it with the {header['interpreter']} interpreter."
                )
            try:
                if stored:
                    restore(run, stored, str(folder), is_exact=used is None)
                if edited and _has_unseeded_noise(run):
                    raise changed_error(str(folder), f"{edited[0]} is not the same")
            except BaseException:
                run.close()
                raise
            if edited:  # The scores are the same, so the edit was harmless.
                header["scoring"] = scoring_digests(problem)
            return run, Checkpointer(lock, run, header, varying)

    def save_if_due(self) -> None:
        if time.monotonic() >= self._due:
            self.save()

    def save(self, result: Result[..., Any] | None = None) -> None:
        """Write the checkpoint and the summary. At the end of a run, pass its `result`."""
        run, started = self._run, time.monotonic()
        if (latest := run.latest) is None:
            return
        try:
            if latest is not self._saved:
                if _has_unseeded_noise(run):
                    now = scoring_digests(run.problem)
                    self._varying.update(differing_digests(self._scoring, now))
                varying = sorted(self._varying)
                self._write(CHECKPOINT, {**checkpoint(run, latest), "varying": varying})
            self._saved = latest
            self._write(BEST, summary(run.problem.primitives, latest, result, run.grid()))
            self.error = None
        except StgpError as error:
            is_first_failure, self.error = (
                self.error is None,
                f"The run could not be saved. {error}",
            )
            if is_first_failure:
                warnings.warn(self.error, RuntimeWarning, stacklevel=1)
        self._due = time.monotonic() + _SAVE_INTERVAL * (time.monotonic() - started)

    def pause(self) -> None:
        """Release the lock, for an ask-and-tell search whose user may never return to it."""
        self._file_stamps = self._read_file_stamps()
        self._lock.release()

    def save_while_paused(self, result: Result[..., Any] | None) -> None:
        """Save after a `pause`, unless another run has written to the folder since."""
        self._lock.acquire()
        try:
            if self._read_file_stamps() != self._file_stamps:
                raise StgpError(f"Another run has taken {self._lock.path}; this one is not saved.")
            self.save(result)
            self._file_stamps = self._read_file_stamps()
        finally:
            self._lock.release()

    def _read_file_stamps(self) -> list[tuple[int, int]]:
        """The inode and time of each file, which change when another run writes it."""
        paths = (self._lock.path / f"{kind}.json" for kind in (RUN, CHECKPOINT))
        return [(s.st_ino, s.st_mtime_ns) for s in map(Path.stat, filter(Path.exists, paths))]

    def close(self) -> None:
        try:
            if self._run.latest is not self._saved:
                self.save()
        finally:
            self._lock.release()

    def _write(self, kind: str, content: Mapping[str, object]) -> None:
        path = self._lock.path / f"{kind}.json"
        write_document(path, kind, FORMAT, {**content, "id": self._id}, sealed=True)
