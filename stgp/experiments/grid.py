"""Checking an experiment's grid and seeds, and building the problem at each point of the grid."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from stgp.engine.definition import ProblemDefinition
from stgp.engine.reproduction import Reproduction
from stgp.engine.settings import Settings
from stgp.errors import StgpError, brief, require_integer
from stgp.evaluation.problem import Problem

_MAX_POINTS = 10_000
_MAX_TRIALS = 1_000_000


class GridPoint(NamedTuple):
    """What the trials at one point of the grid share. Each sets its own seed."""

    problem: Problem[..., Any]
    settings: Settings

    @staticmethod
    def of(
        definition: ProblemDefinition, preset: str | None, given: Mapping[str, object]
    ) -> GridPoint:
        """`given` has options and settings, which override the preset's."""
        if "seed" in given:
            raise StgpError("An experiment has `seeds`, and no one `seed`.")
        problem, chosen = definition.prepare(preset, **given)
        settings = Settings.of({**chosen, "seed": 0, "workers": 1})
        Reproduction.of(problem, settings)  # Refuses settings that do not suit the problem.
        return GridPoint(problem, settings)


def combinations_of(grid: Mapping[str, Iterable[object]]) -> list[dict[str, object]]:
    """Every choice of one value for each key of a grid."""
    columns = []
    for name, values in grid.items():
        is_collection = isinstance(values, Iterable) and not isinstance(values, str)
        if not is_collection or not (column := list(values)):
            raise StgpError(f"The grid needs a list of values for {name}, not {brief(values)}.")
        columns.append(column)
    rows = list(itertools.islice(itertools.product(*columns), _MAX_POINTS + 1))
    require_integer("The number of settings in the grid", len(rows), 1, _MAX_POINTS)
    return [dict(zip(grid, row, strict=True)) for row in rows]


def checked_seeds(seeds: int | Iterable[int], point_count: int) -> Sequence[int]:
    """The distinct seeds, from a collection of them or from their number."""
    most = _MAX_TRIALS // point_count
    if not isinstance(seeds, Iterable):
        require_integer("seeds", seeds, 1, most)
        return range(1, seeds + 1)
    listed = list(dict.fromkeys(itertools.islice(seeds, most + 1)))
    require_integer("The number of seeds", len(listed), 1, most)
    for seed in listed:
        require_integer("A seed", seed, 0)
    return list(map(int, listed))
