"""The folder of an experiment: what it is, and a file for each trial that has ended."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import attrs

from stgp.engine.folder import forms
from stgp.engine.folder.checkpointer import RUN, has_part
from stgp.engine.folder.claim import EXPERIMENT_FILES, claiming, require_vacant
from stgp.errors import StgpError
from stgp.experiments.statistics import Trial
from stgp.ownership import is_written_by_stgp
from stgp.storage import StrPath, read_document, write_document

FORMAT = 1
_KIND, _TRIAL = "experiment", "trial"


def is_experiment(folder: StrPath) -> bool:
    """A run may lie beside the user's own `experiment.json`."""
    is_run = is_written_by_stgp(Path(folder) / f"{RUN}.json", RUN)
    return has_part(folder, _KIND) and not is_run


def read_experiment(folder: StrPath) -> dict[str, Any]:
    return read_document(Path(folder) / f"{_KIND}.json", _KIND, FORMAT, sealed=True)


class Ledger:
    """`plan` is all that must stay the same for stored trials to count. The seeds may grow."""

    def __init__(
        self,
        folder: StrPath,
        plan: list[Mapping[str, object]],
        command: object,
        *,
        force: bool,
        resume: bool,
    ) -> None:
        resume = resume and is_experiment(folder)
        if resume:
            read_experiment(folder)  # So that damage is reported as such.
        require_vacant(folder, force or resume, EXPERIMENT_FILES)
        with claiming(folder) as claim:
            self._claim, self.path = claim, claim.path
            if resume:
                _require_same(read_experiment(folder)["plan"], plan, str(folder))
            else:
                require_vacant(folder, force, EXPERIMENT_FILES)
                claim.clear()
            content = {"plan": plan, "command": command, "versions": forms.versions()}
            write_document(self.path / f"{_KIND}.json", _KIND, FORMAT, content, sealed=True)

    def read(self, setting: int, seed: int) -> Trial | None:
        if not (path := self._path(setting, seed)).exists():
            return None
        stored = read_document(path, _TRIAL, FORMAT, sealed=True)
        numbers = {
            n: forms.read_value(stored[n]) for n in attrs.fields_dict(Trial) if n != "program"
        }
        return Trial(program=stored["program"], **numbers)

    def write(self, setting: int, trial: Trial) -> None:
        content = {name: forms.stored_value(value) for name, value in attrs.asdict(trial).items()}
        write_document(self._path(setting, trial.seed), _TRIAL, FORMAT, content, sealed=True)

    def _path(self, setting: int, seed: int) -> Path:
        return self.path / f"{_TRIAL}-{setting}-{seed}.json"

    def close(self) -> None:
        self._claim.release()


def _require_same(stored: list[Any], plan: list[Mapping[str, object]], source: str) -> None:
    if len(stored) != len(plan):
        raise StgpError(f"{source} has {len(stored)} settings, but this grid has {len(plan)}.")
    for then, now in zip(stored, plan, strict=True):
        if names := [name for name in now if then.get(name, now[name]) != now[name]]:
            raise StgpError(
                f"The trials in {source} had another {names[0]}, so new ones would not compare "
                "with them. Only the seeds and the workers may change."
            )
