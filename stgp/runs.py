"""The run machinery that applications need besides `evolve`: the folder of a fit, and checks.

This is the one module through which `tables` and `synthesis` reach the engine's internals. The
folder is here, and not in `stgp.tables`, so that `stgp report` can read one without that extra.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Unpack

import attrs

from stgp.engine.evolve import sigterm_as_interrupt
from stgp.engine.folder.checkpointer import (
    CHECKPOINT,
    RUN,
    has_part,
    read_part,
)
from stgp.engine.folder.lock import FIT_FILES, FolderLock, require_vacant
from stgp.engine.folder.serialization import read_value
from stgp.engine.settings import SearchOptions, Settings
from stgp.errors import StgpError
from stgp.ownership import is_written_by_stgp
from stgp.storage import StrPath, read_document, write_document

__all__ = [
    "FitFolder",
    "checked_seed",
    "is_fit",
    "read_fit",
    "read_fit_document",
    "sigterm_as_interrupt",
]

_FIT_FILE = "fit.json"
_FIT_FORMAT = 1
_PREDICTIONS = "predictions"
"""The document that release 0.1.0 wrote for a fit, beside those of the engine's run."""


def checked_seed(**settings: Unpack[SearchOptions]) -> int:
    """The seed that `evolve` would use with some settings: the one given, or one drawn now.

    Raises:
        StgpError: If `evolve` would refuse the settings for any problem.
    """
    return Settings.of(settings).seed


def is_fit(folder: StrPath) -> bool:
    """Whether a folder holds a table's fit, from this release or from 0.1.0."""
    return is_written_by_stgp(Path(folder) / _FIT_FILE, "fit") or _is_fit_of_0_1(folder)


def _is_fit_of_0_1(folder: StrPath) -> bool:
    return is_written_by_stgp(Path(folder) / f"{_PREDICTIONS}.json", _PREDICTIONS)


def read_fit_document(folder: StrPath) -> dict[str, Any]:
    """The content of a fit's `fit.json`: its plan, its model and its report.

    Raises:
        StgpError: If the folder is not that of a fit, or is from 0.1.0, which kept only a report.
    """
    if not is_fit(folder):
        raise StgpError(f"{folder} is not the folder of a fit: it has no {_FIT_FILE}.")
    if _is_fit_of_0_1(folder):
        raise StgpError(
            f"{folder} is from release 0.1.0, which kept only what `stgp report` shows. "
            "Use the model that --out wrote, or fit again."
        )
    return read_document(Path(folder) / _FIT_FILE, "fit", _FIT_FORMAT, sealed=True)


def read_fit(folder: StrPath) -> dict[str, Any]:
    """What the page of a fit shows, in one shape for every format. See docs/formats.md."""
    if _is_fit_of_0_1(folder):
        return _migrated_report(folder)
    stored = read_fit_document(folder)
    if (report := stored["report"]) is None:
        raise StgpError(f"The fit in {folder} has not chosen a formula yet; resume it.")
    searches = {
        output: _search_folder(folder, number)
        for number, output in enumerate(stored["plan"]["outputs"])
    }
    progress = [_progress(*pair) for pair in searches.items() if has_part(pair[1], CHECKPOINT)]
    run = next((read_part(path, RUN) for path in searches.values() if has_part(path, RUN)), {})
    settings = report["settings"] | run.get("versions", {})
    return {**report, "progress": progress, "settings": settings, "checks": run.get("checks")}


def _progress(output: str, folder: StrPath) -> dict[str, object]:
    """The best error in each generation of the search for one target or class."""
    history = read_part(folder, CHECKPOINT, read_part(folder, RUN))["history"]
    errors = list(map(read_value, history["best"]))
    return {"output": output, "generations": history["generation"], "errors": errors}


def _migrated_report(folder: StrPath) -> dict[str, Any]:
    """What `read_fit` gives, from release 0.1.0's `predictions.json` and first search."""
    run = read_part(folder, RUN)
    stored = read_part(folder, _PREDICTIONS, run)
    classes, target, formula = stored["classes"], stored["target"], stored["formula"]

    def entry(size: int, figure: float, text: str) -> dict[str, object]:
        """A row of the front. For a classifier, its class must be read from its printed text."""
        output, is_chosen = target, text == formula
        for label in classes:
            if text.startswith(head := f"{target} = {label!r} if ("):
                score = text.removeprefix(head).rpartition(") > 0 else ")[0]
                as_chosen = f"{head}{score}) > 0 else {classes[0]!r}", f"  {label}: {score}"
                output, is_chosen = label, not set(as_chosen).isdisjoint(formula.split("\n"))
        known = {"output": output, "size": size, "formula": text, "figure": figure}
        return known | {"validated": None, "standard_error": None, "chosen": is_chosen}

    front = [entry(*row) for row in stored["front"]]
    values = {key: stored[key] for key in ("actual", "predicted")}
    return {
        **{key: stored[key] for key in ("classes", "formula", "source", "notes", "figures")},
        "typeset": None,
        "measure": "accuracy" if classes else "R²",
        "loss": None,
        "front": front,
        "targets": [{"name": target, "rows": "held out", **values}],
        "progress": [_progress(str(front[0]["output"]), folder)],
        "settings": run["settings"] | run["versions"],
        "checks": run["checks"],
    }


def _search_folder(folder: StrPath, number: int) -> Path:
    return Path(folder) / f"search-{number + 1}"


@attrs.define
class FitFolder:
    """The folder of a table's fit: its document, and a run's folder for each of its searches."""

    _folder: StrPath
    _is_new: bool
    _force: bool = False
    _document: dict[str, object] = attrs.field(factory=dict, init=False)

    @staticmethod
    def new(folder: StrPath, force: bool) -> FitFolder:
        """The folder for a new fit. Nothing is written or replaced until it is `locked`.

        Raises:
            StgpError: If a file of the user's is in the way; or without `force`, if any run is.
        """
        (new := FitFolder(folder, True, force))._require_vacant()
        return new

    @staticmethod
    def existing(folder: StrPath) -> FitFolder:
        """The folder of a fit that is to be resumed."""
        read_fit_document(folder)  # Refuses any other folder before a lock file is put in it.
        return FitFolder(folder, False)

    @contextlib.contextmanager
    def locked(self, plan: Mapping[str, object]) -> Iterator[None]:
        """Take the folder for this process alone, and write what resuming the fit needs.

        Raises:
            StgpError: If another run is using the folder.
        """
        lock = FolderLock(self._folder)
        try:
            if self._is_new:
                self._clear(lock)
                self._document = {"model": None, "report": None}
            else:
                self._document = read_fit_document(self._folder)
            self._write(plan=plan)
            yield
        finally:
            lock.release()

    def search(self, number: int) -> tuple[Path, bool]:
        """The folder of the search at an index, from 0, and whether that search has begun."""
        path = _search_folder(self._folder, number)
        return path, has_part(path, RUN)

    def finish(self, model: Mapping[str, object], report: object) -> None:
        """Store the finished fit's model, and the content of its report page."""
        self._write(model=model, report=report)

    def _write(self, **changes: object) -> None:
        self._document |= changes
        path = Path(self._folder) / _FIT_FILE
        write_document(path, "fit", _FIT_FORMAT, self._document, sealed=True)

    def _searches(self) -> list[Path]:
        found = Path(self._folder).glob("search-*")
        return [path for path in found if path.name.removeprefix("search-").isdigit()]

    def _require_vacant(self) -> None:
        require_vacant(self._folder, self._force, FIT_FILES)
        for path in self._searches():
            require_vacant(path, self._force)

    def _clear(self, lock: FolderLock) -> None:
        """Delete what stgp wrote before, so that no search of an earlier fit is ever resumed."""
        self._require_vacant()  # Another run may have used the folder since `new` checked it.
        lock.clear()
        for path in self._searches():
            search_lock = FolderLock(path)
            try:
                search_lock.clear()
            finally:
                search_lock.release()
