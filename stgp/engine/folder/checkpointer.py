"""Keeping a run's folder up to date."""

from __future__ import annotations

import secrets
import time
import warnings
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

import attrs

from stgp.engine.folder import forms
from stgp.engine.folder.checkpoint import checkpoint, restore
from stgp.engine.folder.claim import Claim, claiming, require_vacant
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

_PATIENCE = 40
"""The time between saves, in units of the time that the last one took."""


def read_part(folder: StrPath, kind: str, run: Mapping[str, Any] | None = None) -> dict[str, Any]:
    """One of the folder's documents, which must belong with `run`."""
    path = Path(folder) / f"{kind}.json"
    if kind == RUN and not path.exists():
        raise StgpError(f"{folder} is not the folder of a run: it has no {path.name}.")
    document = read_document(path, kind, FORMAT, sealed=True)
    if run is not None and document["id"] != run["id"]:
        raise StgpError(f"{path} belongs to another run than the rest of {folder}.")
    return document


def has_part(folder: StrPath, kind: str) -> bool:
    return (Path(folder) / f"{kind}.json").exists()


def has_begun(folder: StrPath) -> bool:
    return has_part(folder, CHECKPOINT) or has_part(folder, BEST)


def _is_noisy(search: Run[..., Any]) -> bool:
    """Whether a seed does not fix the scores, so that they cannot show a change to the problem."""
    return search.scorer.is_noisy and not search.scorer.measure.is_random


class Checkpointer:
    """`error` says why the last save failed, if it did. The run goes on, and tries again."""

    def __init__(
        self,
        claim: Claim,
        search: Run[..., Any],
        run: Mapping[str, Any],
        varying: Iterable[str] = (),
    ) -> None:
        """`varying` names the checksums of the values that the run itself was seen to change."""
        self._scoring, self._varying = run.get("scoring", {}), set(varying)
        self._claim, self._search, self._id = claim, search, run["id"]
        self._saved = search.latest
        self._due = 0.0
        self._stamps: list[tuple[int, int]] = []
        self.error: str | None = None
        self._write(RUN, {**run, "settings": forms.stored_settings(search.settings)})

    @staticmethod
    def create(search: Run[..., Any], command: object) -> Checkpointer:
        settings, problem = search.settings, search.problem
        assert settings.out is not None
        with claiming(settings.out) as claim:
            require_vacant(settings.out, settings.force)  # Another run may have come and gone.
            claim.clear()
            run = {
                "id": secrets.token_hex(8),
                "versions": forms.versions(),
                "interpreter": search.evaluator.route.name,
                "vector_maths": search.evaluator.vector_maths,
                "command": command,
                "problem": forms.identity(problem),
                "scoring": forms.scoring_digests(problem),
                "checks": str(problem.report),
            }
            return Checkpointer(claim, search, run)

    @staticmethod
    def reopen(
        folder: StrPath, problem: Problem[P, R], given: Mapping[str, object]
    ) -> tuple[Run[P, R], Checkpointer]:
        read_part(folder, RUN)  # So that a stranger's folder does not gain a lock.
        with claiming(folder) as claim:
            run = read_part(folder, RUN)
            forms.require_same_problem(run["problem"], problem, str(folder))
            stored = read_part(folder, CHECKPOINT, run) if has_begun(folder) else None
            varying = stored.get("varying", []) if stored else []
            edited = forms.differences(run.get("scoring", {}), forms.scoring_digests(problem))
            edited = [name for name in edited if name not in varying]
            settings = forms.resumed_settings(run["settings"], given)
            search = Run(problem, attrs.evolve(settings, out=folder))
            used, is_other = (
                run["vector_maths"],
                settings.interpreter != run["settings"]["interpreter"],
            )
            if is_other and used != search.evaluator.vector_maths:
                raise StgpError(
                    f"The run used {used or 'no'} vector maths, but would now use "
                    f"{search.evaluator.vector_maths or 'none'}, which rounds differently. "
                    f"Resume it with the {run['interpreter']} interpreter."
                )
            try:
                if stored:
                    restore(search, stored, str(folder), is_exact=used is None)
                if edited and _is_noisy(search):
                    raise forms.changed(str(folder), f"{edited[0]} is not the same")
            except BaseException:
                search.close()
                raise
            if edited:  # The scores are the same, so the edit was harmless.
                run["scoring"] = forms.scoring_digests(problem)
            return search, Checkpointer(claim, search, run, varying)

    def keep_up(self) -> None:
        if time.monotonic() >= self._due:
            self.save()

    def save(self, result: Result[..., Any] | None = None) -> None:
        search, started = self._search, time.monotonic()
        if (latest := search.latest) is None:
            return
        try:
            if latest is not self._saved:
                if _is_noisy(search):
                    now = forms.scoring_digests(search.problem)
                    self._varying.update(forms.differences(self._scoring, now))
                varying = sorted(self._varying)
                self._write(CHECKPOINT, {**checkpoint(search, latest), "varying": varying})
            self._saved = latest
            self._write(BEST, summary(search.problem.primitives, latest, result, search.grid()))
            self.error = None
        except StgpError as error:
            is_news, self.error = self.error is None, f"The run could not be saved. {error}"
            if is_news:
                warnings.warn(self.error, RuntimeWarning, stacklevel=1)
        self._due = time.monotonic() + _PATIENCE * (time.monotonic() - started)

    def pause(self) -> None:
        """Give up the lock, for a search whose user may never come back to it."""
        self._stamps = self._read_stamps()
        self._claim.release()

    def save_alone(self, result: Result[..., Any] | None) -> None:
        """Save after a `pause`, unless another run has written to the folder since."""
        self._claim.acquire()
        try:
            if self._read_stamps() != self._stamps:
                raise StgpError(f"Another run has taken {self._claim.path}; this one is not saved.")
            self.save(result)
            self._stamps = self._read_stamps()
        finally:
            self._claim.release()

    def _read_stamps(self) -> list[tuple[int, int]]:
        paths = (self._claim.path / f"{kind}.json" for kind in (RUN, CHECKPOINT))
        return [(s.st_ino, s.st_mtime_ns) for s in map(Path.stat, filter(Path.exists, paths))]

    def close(self) -> None:
        try:
            if self._search.latest is not self._saved:
                self.save()
        finally:
            self._claim.release()

    def _write(self, kind: str, content: Mapping[str, object]) -> None:
        path = self._claim.path / f"{kind}.json"
        write_document(path, kind, FORMAT, {**content, "id": self._id}, sealed=True)
