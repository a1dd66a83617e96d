"""The folder of an experiment: its plan, and a file for each trial that has ended."""

from __future__ import annotations

import itertools
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs

from stgp.engine.folder.checkpointer import RUN, has_part
from stgp.engine.folder.identity import changed_error, problem_identity
from stgp.engine.folder.lock import EXPERIMENT_FILES, locking, require_vacant
from stgp.engine.folder.serialization import (
    has_user_code,
    is_same_setting,
    read_setting,
    read_value,
    stored_settings,
    stored_value,
    versions,
)
from stgp.engine.settings import EXECUTION, Settings
from stgp.errors import StgpError
from stgp.evaluation.problem import Problem
from stgp.experiments.grid import GridPoint
from stgp.experiments.scoring_check import SAMPLE, SAMPLE_SIZE, changed_score, described_scoring
from stgp.experiments.statistics import Trial
from stgp.ownership import is_written_by_stgp
from stgp.storage import StrPath, read_document, write_document

FORMAT = 1
_KIND, _TRIAL = "experiment", "trial"


def is_experiment(folder: StrPath) -> bool:
    """Whether a folder is an experiment's, not a run's with an `experiment.json` of the user's."""
    is_run = is_written_by_stgp(Path(folder) / f"{RUN}.json", RUN)
    return has_part(folder, _KIND) and not is_run


def read_experiment(folder: StrPath) -> dict[str, Any]:
    return read_document(Path(folder) / f"{_KIND}.json", _KIND, FORMAT, sealed=True)


def with_stored_settings(
    folder: StrPath, points: list[GridPoint], given: Collection[str]
) -> list[GridPoint]:
    """The points with their stored value for each setting that is not given.

    A default or a preset may have changed since the trials were run.
    """
    if not is_experiment(folder) or len(plan := read_experiment(folder)["plan"]) != len(points):
        return points
    names = attrs.fields_dict(Settings).keys() - {*given, "initial"}
    restored = []
    for (problem, settings), stored in zip(points, plan, strict=True):
        kept = [name for name in names & stored.keys() if not has_user_code(stored[name])]
        values = {name: read_setting(name, stored[name]) for name in kept}
        restored.append(GridPoint(problem, attrs.evolve(settings, **values)))
    return restored


class ExperimentFolder:
    """A folder that this process holds, until `close`, for the trials of an experiment.

    Args:
        folder: Where it is.
        points: The grid. On resuming they must be as they were, though there may be more seeds.
        command: What `stgp resume` needs in order to build the problem again.
        force: Whether to replace earlier work of stgp's there.
        resume: Whether to keep the trials of an experiment that is there already.
    """

    def __init__(
        self,
        folder: StrPath,
        points: Sequence[GridPoint],
        command: object,
        *,
        force: bool,
        resume: bool,
    ) -> None:
        plan = list(itertools.starmap(_described, points))
        resume = resume and is_experiment(folder)
        if resume:
            read_experiment(folder)  # Report a damaged plan as that, not as a stranger's file.
        require_vacant(folder, force or resume, EXPERIMENT_FILES)
        with locking(folder) as claim:
            self._claim, self.path = claim, claim.path
            if resume:
                stored_plan = read_experiment(folder)["plan"]
                _require_same_plan(stored_plan, plan, str(folder))
                for index, (point, stored) in enumerate(zip(points, stored_plan, strict=True)):
                    if change := changed_score(*point, stored, self._first_trials(index)):
                        raise changed_error(str(folder), change)
            else:
                require_vacant(folder, force, EXPERIMENT_FILES)  # Again, now under the lock.
                claim.clear()
            content = {"plan": plan, "command": command, "versions": versions()}
            write_document(self.path / f"{_KIND}.json", _KIND, FORMAT, content, sealed=True)

    def read(self, point: int, seed: int) -> Trial | None:
        """The stored trial of a seed at the point with some index, if it has ended."""
        if not (path := self._path(point, seed)).exists():
            return None
        stored = read_document(path, _TRIAL, FORMAT, sealed=True)
        numbers = {n: read_value(stored[n]) for n in attrs.fields_dict(Trial) if n != "program"}
        return Trial(program=stored["program"], **numbers)

    def write(self, point: int, trial: Trial) -> None:
        content = {name: stored_value(value) for name, value in attrs.asdict(trial).items()}
        write_document(self._path(point, trial.seed), _TRIAL, FORMAT, content, sealed=True)

    def _first_trials(self, point: int) -> Iterator[Trial]:
        """A few stored trials of a point: those with the lowest seeds."""
        paths = self.path.glob(self._path(point, "*").name)
        suffixes = (path.stem.rpartition("-")[2] for path in paths)
        seeds = sorted(int(suffix) for suffix in suffixes if suffix.isdecimal())
        return filter(None, (self.read(point, seed) for seed in seeds[:SAMPLE_SIZE]))

    def _path(self, point: int, seed: int | str) -> Path:
        return self.path / f"{_TRIAL}-{point}-{seed}.json"

    def close(self) -> None:
        self._claim.release()


def _described(problem: Problem[..., Any], settings: Settings) -> Mapping[str, object]:
    """One point's entry in the plan: all that must stay the same for its trials to compare."""
    stored = stored_settings(settings).items()
    return {
        **problem_identity(problem),
        **described_scoring(problem, settings),
        **{name: value for name, value in stored if name not in EXECUTION},
    }


def _require_same_plan(stored: list[Any], plan: list[Mapping[str, object]], source: str) -> None:
    if len(stored) != len(plan):
        raise StgpError(f"{source} has {len(stored)} settings, but this grid has {len(plan)}.")
    defaults = stored_settings(Settings(seed=0))
    for then, now in zip(stored, plan, strict=True):
        # If an older release stored no value for a setting, the setting had its default. Any other
        # missing key, such as a checksum, is taken to be unchanged.
        known = {**now, **defaults, **then}
        if names := [n for n in now if n != SAMPLE and not is_same_setting(known[n], now[n])]:
            raise StgpError(
                f"The trials in {source} had another {names[0]}, so new ones would not compare "
                "with them. Only the seeds and the workers may change."
            )
