"""The sections of the page of a search."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from stgp.drawing.charts import Series, chart, heat_map
from stgp.drawing.markup import Markup, tag
from stgp.engine.curves import leading, score_chart, size_chart
from stgp.engine.folder.checkpoint import read_history
from stgp.engine.folder.checkpointer import BEST, CHECKPOINT, has_begun, read_part
from stgp.engine.folder.forms import read_value
from stgp.engine.history import Record
from stgp.errors import StgpError
from stgp.evaluation.score import Directions, maximizes_first, read_directions
from stgp.report.parts import closing_sections, side_by_side, table
from stgp.storage import StrPath
from stgp.trees.pictures import to_svg
from stgp.words import value_text

Stored = Mapping[str, Any]


def run_sections(folder: StrPath, run: Stored) -> list[Markup]:
    """`run` is the folder's run.json. Release 0.1.0 stored no `trees`, `details` or `grid`."""
    if not has_begun(folder):
        raise StgpError(f"The run in {folder} has not finished a generation yet; resume it.")
    best = read_part(folder, BEST, run)
    history = read_history(read_part(folder, CHECKPOINT, run)["history"])
    maximize = read_directions(run["problem"]["maximize"])
    checks = run["checks"]
    if best["solved"]:  # The checks ran before the search.
        proof = "sufficiency: proved: the best program of this run meets the target."
        checks = re.sub(r"(?m)^sufficiency: unknown.*", proof, checks)
    grid = best.get("grid")
    return [
        tag("pre", best["top"][0]["program"], class_="program"),
        table(None, _facts(run, best, history[-1], maximize)),
        tag("h2", "Progress"),
        side_by_side(score_chart(history, maximize), size_chart(history)),
        tag("h2", "Best program"),
        *_trees(best.get("trees") or [best["tree"]]),
        tag("pre", best["source"]),
        *(_grid(grid, run["settings"]["selection"], maximize) if grid else []),
        tag("h2", "Pareto front"),
        side_by_side(_front_chart(best["front"])),
        _programs(best["front"]),
        *closing_sections(checks, run["settings"] | run["versions"]),
    ]


def _facts(
    run: Stored, best: Stored, last: Record, maximize: Directions
) -> Iterator[tuple[str, object]]:
    top = best["top"][0]
    score = read_value(top["score"])
    parts = score if isinstance(score, tuple) else (score,)
    directions = maximize if isinstance(maximize, tuple) else (maximize,) * len(parts)
    for name, value, is_up in zip(_names("score", len(parts)), parts, directions, strict=False):
        yield name, f"{value_text(value)} ({'higher' if is_up else 'lower'} is better)"
    yield from ((f"{name} cases", top[name]) for name in ("invalid", "halted") if top[name])
    if run["problem"]["target"] is not None:
        yield "target met", value_text(best["solved"])
    yield from best.get("details", {}).items()
    yield "size", top["size"]
    yield "found in generation", f"{top['generation']:,} of {last.generation:,}"
    yield "evaluations", f"{last.evaluations:,} in {last.seconds:,.1f} s"
    yield "stopped by", best["stopped"] or "nothing yet"
    yield "interpreter", run["interpreter"]


def _names(kind: str, count: int) -> list[str]:
    """A label for each part of a score, or for each objective."""
    if count == 1:
        return [kind]
    return [f"{kind}{', part' * (kind == 'score')} {n + 1}" for n in range(count)]


def _trees(outlines: Sequence[Any]) -> Iterator[Markup]:
    for number, outline in enumerate(outlines, 1):
        if len(outlines) > 1:
            yield tag("h3", f"Tree {number}")
        yield tag("div", to_svg(outline), class_="wide")


def _grid(cells: Sequence[Stored], selection: Stored, maximize: Directions) -> list[Markup]:
    """A map for each pair of descriptors, which shows the best cell along any others."""
    ranges, bins = selection["ranges"], selection["bins"]
    shape = bins if isinstance(bins, list) else [bins] * len(ranges)
    is_up = maximizes_first(maximize)
    scored = ((leading(read_value(cell["score"])), cell["cell"]) for cell in cells)
    best_last = sorted(scored, reverse=not is_up)
    maps = []
    for axes in itertools.combinations(range(len(ranges)), min(2, len(ranges))):
        values = {tuple(cell[axis] for axis in axes): score for score, cell in best_last}
        sides = [
            (f"descriptor {axis + 1}", ranges[axis][0], ranges[axis][1], shape[axis])
            for axis in axes
        ]
        maps.append(heat_map("Best score in each cell", sides, values, is_up))
    filled = tag("p", f"{len(cells):,} cells have a program.")
    return [tag("h2", "MAP-Elites grid"), filled, side_by_side(*maps)]


def _front_chart(front: Sequence[Stored]) -> Markup:
    if front and len(front[0]["objectives"] or ()) > 1:
        points = [read_value(row["objectives"])[1::-1] for row in front]
        return chart("Objective 1", "objective 2", [Series("", points, as_dots=True)])
    points = [(row["size"], leading(read_value(row["score"]))) for row in front]
    return chart("Score", "size in nodes", [Series("", points, as_dots=True)])


def _programs(front: Sequence[Stored]) -> Markup:
    values = [read_value(row["objectives"] or row["score"]) for row in front]
    parts = [value if isinstance(value, tuple) else (value,) for value in values]
    count = max(map(len, parts), default=1)
    names = _names("objective" if front and front[0]["objectives"] else "score", count)
    rows = [
        [
            row["size"],
            *map(value_text, one),
            *[""] * (count - len(one)),
            tag("code", row["program"]),
        ]
        for row, one in zip(front, parts, strict=True)
    ]
    return table(["size", *names, "program"], rows)
