"""What an application that is built on `evolve` needs beside it."""

import contextlib
import functools
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, Unpack

from stgp.engine.evolve import terminable
from stgp.engine.folder.checkpointer import (
    CHECKPOINT,
    PREDICTIONS,
    RUN,
    add_predictions,
    has_predictions,
    read_part,
)
from stgp.engine.folder.claim import FIT_FILES, Claim, require_vacant
from stgp.engine.folder.forms import read_value, versions
from stgp.engine.settings import SearchOptions, Settings
from stgp.errors import StgpError
from stgp.ownership import is_written_by_stgp
from stgp.storage import StrPath, read_document, write_document

__all__ = [
    "add_predictions",
    "checked_seed",
    "is_fit",
    "keeping_fit",
    "read_fit",
    "read_fit_document",
    "require_room_for_predictions",
    "terminable",
    "versions",
]

_FIT_FILE = "fit.json"
_FIT_FORMAT = 1


def checked_seed(**settings: Unpack[SearchOptions]) -> int:
    """The seed that `evolve` would use with some settings: the one given, or one drawn now.

    Raises:
        StgpError: If `evolve` would refuse the settings for any problem.
    """
    return Settings.of(settings).seed


def require_room_for_predictions(folder: StrPath, force: bool = False) -> None:
    """Raise `StgpError` unless a run and its predictions could be written to a folder."""
    require_vacant(folder, force, FIT_FILES)


def is_fit(folder: StrPath) -> bool:
    """Whether a folder holds a table's fit, from this release or from 0.1.0."""
    return is_written_by_stgp(Path(folder) / _FIT_FILE, "fit") or has_predictions(folder)


def read_fit_document(folder: StrPath) -> dict[str, Any]:
    """All that a fit keeps in its folder.

    Raises:
        StgpError: If the folder is not that of a fit, or is from 0.1.0, which kept only a report.
    """
    if not is_fit(folder):
        raise StgpError(f"{folder} is not the folder of a fit: it has no {_FIT_FILE}.")
    if has_predictions(folder):
        raise StgpError(
            f"{folder} is from release 0.1.0, which kept only what `stgp report` shows. "
            "Use the model that --out wrote, or fit again."
        )
    return read_document(Path(folder) / _FIT_FILE, "fit", _FIT_FORMAT, sealed=True)


def read_fit(folder: StrPath) -> dict[str, Any]:
    """What the page of a fit shows, in one shape for every format. See docs/formats.md."""
    if has_predictions(folder):
        return _migrated_report(folder)
    report: dict[str, Any] | None = read_fit_document(folder)["report"]
    if report is None:
        raise StgpError(f"The fit in {folder} has not chosen a formula yet; resume it.")
    return report


def _migrated_report(folder: StrPath) -> dict[str, Any]:
    """Release 0.1.0 kept the engine's run for the first formula, and `predictions.json`."""
    run = read_part(folder, RUN)
    stored, history = (read_part(folder, part, run) for part in (PREDICTIONS, CHECKPOINT))
    classes, target, formula = stored["classes"], stored["target"], stored["formula"]

    def entry(size: int, figure: float, text: str) -> dict[str, object]:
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
    errors = list(map(read_value, history["history"]["best"]))
    progress = {"generations": history["history"]["generation"], "errors": errors}
    return {
        **{key: stored[key] for key in ("classes", "formula", "source", "notes", "figures")},
        "typeset": None,
        "measure": "accuracy" if classes else "R²",
        "loss": None,
        "front": front,
        "targets": [{"name": target, "rows": "held out", **values}],
        "progress": [{"output": front[0]["output"], **progress}],
        "settings": run["settings"] | run["versions"],
        "checks": run["checks"],
    }


@contextlib.contextmanager
def keeping_fit(
    folder: StrPath, is_new: bool, force: bool = False
) -> Iterator[Callable[[Mapping[str, object]], None]]:
    """Lock a fit's folder, and give a function that replaces the document in it.

    Args:
        folder: The folder, which is made if need be.
        is_new: Whether the fit starts now. If not, the folder must hold one already.
        force: Whether a new fit may replace what stgp wrote there before.

    Raises:
        StgpError: If the folder is in use, or has files in the way.
    """
    if is_new:
        require_vacant(folder, force, FIT_FILES)
    else:
        read_fit_document(folder)  # So that a stranger's folder does not gain a lock.
    claim = Claim(folder)
    try:
        if is_new:
            require_vacant(folder, force, FIT_FILES)  # Another run may have come and gone.
            claim.clear()
        path = claim.path / _FIT_FILE
        yield functools.partial(write_document, path, "fit", _FIT_FORMAT, sealed=True)
    finally:
        claim.release()
