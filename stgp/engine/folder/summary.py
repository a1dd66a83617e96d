"""A run's best programs, for a reader and for its page. Nothing here is needed to resume."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping
from typing import Any

from stgp.engine.archive import ArchiveEntry
from stgp.engine.folder.serialization import stored_value
from stgp.engine.generation import Generation
from stgp.engine.result import Result
from stgp.engine.solution import Solution
from stgp.errors import StgpError
from stgp.evaluation.score import Score, part_names
from stgp.representation import Representation
from stgp.trees.expr import Expr
from stgp.trees.pictures import outline
from stgp.words import flattened, value_text

_TOP = 10
_FRONT = 100


def summary(
    primitives: Representation[Any],
    latest: Generation[..., Any],
    result: Result[..., Any] | None,
    grid: Mapping[tuple[int, ...], ArchiveEntry] | None,
) -> dict[str, object]:
    """Once there is a `result`, the best has the score that the reference gave it."""
    archive = result.archive if result else latest.progress.archive
    chosen = latest.progress.chosen
    best = result.best if result else (chosen.entry if chosen else latest.progress.best)
    others = [entry for entry in archive.top[:_TOP] if entry.expr != best.expr]
    trees = list(primitives.species.trees(best.expr))
    return {
        "stopped": result.stopped if result else latest.stopped,
        "solved": result.solved if result else latest.record.solved,
        "top": list(map(_row, [best, *others][:_TOP])),
        "front": list(map(_row, archive.front[:: len(archive.front) // _FRONT + 1])),
        "has_tuple_objectives": archive.has_tuple_objectives,
        "names": _names(best.score, result),
        "validation": stored_value(chosen.score.value) if chosen else None,
        "interpreter": result.interpreter if result else None,
        "tree": outline(best.expr),
        "trees": [outline(tree) for tree in trees] if len(trees) > 1 else None,
        "tree_names": [each.convention.name for each in primitives.sets],
        "source": _source(primitives, best.expr),
        "details": _details(result),
        "grid": grid
        and [
            {"cell": cell, "score": stored_value(entry.score.value)} for cell, entry in grid.items()
        ],
    }


def _names(score: Score, result: Result[..., Any] | None) -> dict[str, object]:
    """The field names of each `NamedTuple` in the best program's score."""
    has_parts = len(score.values) > 1 or score.objectives or score.descriptors
    if has_parts and result and result.is_noisy and result.stopped != "interrupted":
        # A noisy score is a mean of several, and has lost its names.
        with contextlib.suppress(StgpError):
            score = result.problem.score(result.best.expr)
    parts = {"score": score.value, "objectives": score.objectives, "descriptors": score.descriptors}
    return {kind: part_names(values) for kind, values in parts.items()}


def _details(result: Result[..., Any] | None) -> list[tuple[str, str]]:
    """The problem's own figures, as text. They run the user's code, so only the end has them."""
    if result is None or result.stopped == "interrupted" or result.is_invalid:
        return []
    try:
        return [(name, value_text(value)) for name, value in flattened(result.details)]
    except Exception as error:  # The run is saved even so, and `result.details` raises it again.
        return [("details", f"failed with {type(error).__name__}: {error}")]


def _row(entry: ArchiveEntry | Solution[..., Any]) -> dict[str, object]:
    score = entry.score
    return {
        "program": str(entry.expr),
        "score": stored_value(score.value),
        "objectives": score.objectives and stored_value(score.objectives),
        "invalid": score.invalid,
        "halted": score.halted,
        "size": entry.expr.size,
        "generation": entry.generation,
    }


def _source(primitives: Representation[Any], expr: Expr[Any]) -> str:
    try:
        return primitives.to_python(expr)
    except StgpError as error:  # That is no reason to lose the rest.
        return f"# {error}"
