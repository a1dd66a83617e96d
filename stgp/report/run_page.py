"""The sections of the page of a search, made from the documents in its folder."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence

import attrs

from stgp.drawing.charts import BinnedAxis, heat_map
from stgp.drawing.markup import Markup, tag
from stgp.engine.curves import score_chart, size_chart
from stgp.engine.folder.checkpoint import read_history
from stgp.engine.folder.checkpointer import BEST, CHECKPOINT, has_begun, read_part
from stgp.engine.folder.serialization import read_value
from stgp.engine.history import Record
from stgp.errors import StgpError
from stgp.evaluation.score import Directions, read_directions
from stgp.report.parts import (
    Stored,
    capitalized,
    closing_sections,
    fact_table,
    front_chart,
    side_by_side,
    table,
    without_open_sufficiency,
)
from stgp.storage import StrPath
from stgp.trees.pictures import Outline, to_svg
from stgp.words import value_text

_PROOF = "sufficiency: proved: the best program of this run meets the target.\n"
_NOISE_NOTE = (
    "The fitness is noisy. The score above is a mean of fresh tries; those below are the ones that "
    "the search saw."
)
_MAX_LEAVES_ON_A_PHONE = 6
"""A tree with more may be scaled down, so it gets a checkbox that shows it at its full size."""
_STOP_REASONS = {
    None: "nothing yet: the run was saved before its end",
    "target": "meeting the target",
    "interrupted": "an interruption",
    "error": "an error",
    "stop": "the function `stop`",
}
"""Any other reason is the name of a budget."""


@attrs.frozen
class _Quantity:
    """One of the numbers that a stored program has: a part of its score, or an objective.

    Attributes:
        field: The key that holds it in the program's entry: "score" or "objectives".
        index: Its position there.
    """

    name: str
    is_maximized: bool
    field: str
    index: int

    def of(self, entry: Stored) -> float:
        """Its value in an entry of best.json, or NaN if that program has no such number."""
        values = _numbers(entry[self.field])
        return values[self.index] if self.index < len(values) else math.nan

    @property
    def direction(self) -> str:
        return f"({'higher' if self.is_maximized else 'lower'} is better)"


def run_sections(folder: StrPath, run: Stored) -> list[Markup]:
    """The body of the page. `run` is the folder's run.json.

    The keys of best.json that release 0.1.0 did not write are read with `get`.

    Raises:
        StgpError: If the run has not finished its first generation.
    """
    if not has_begun(folder):
        raise StgpError(f"The run in {folder} has not finished a generation yet; resume it.")
    summary = read_part(folder, BEST, run)
    checkpoint = read_part(folder, CHECKPOINT, run)
    history = read_history(checkpoint["history"])
    maximize = read_directions(run["problem"]["maximize"])
    parts = _quantities(summary, "score", maximize)
    score_charts = (
        score_chart(history, maximize, part.index, capitalized(part.name)) for part in parts
    )
    return [
        tag("pre", summary["top"][0]["program"], class_="wrapped"),
        side_by_side(
            fact_table(_facts(run, summary, history[-1], parts), "Result"),
            *_problem_figures(summary),
        ),
        *([tag("p", _NOISE_NOTE)] if checkpoint["noisy"] and summary["stopped"] else []),
        tag("h2", "Progress"),
        side_by_side(*score_charts, size_chart(history)),
        tag("h2", "Best program"),
        *_trees(summary),
        tag("details", tag("summary", "As Python"), tag("pre", summary["source"])),
        *_grid(summary, run["settings"]["selection"], parts[0]),
        *_front(summary, parts, _quantities(summary, "objectives", maximize)),
        *closing_sections(_checks(run, summary), run["settings"] | run["versions"]),
    ]


def _checks(run: Stored, summary: Stored) -> str:
    """The report of the checks, which ran before the search and so could not know its outcome."""
    checks: str = run["checks"]
    if summary["solved"]:
        return without_open_sufficiency(checks, _PROOF)
    return without_open_sufficiency(checks) if run["problem"]["target"] is None else checks


def _numbers(stored: object) -> tuple[float, ...]:
    """A stored number, list of numbers or null, as a tuple."""
    value = () if stored is None else read_value(stored)
    return value if isinstance(value, tuple) else (value,)


def _labels(summary: Stored, field: str, count: int, numbered: str) -> list[str]:
    """The problem's own names for the numbers in a field of a score, or else `numbered` ones."""
    names = summary.get("names", {}).get(field) or ()
    if len(names) == count:
        return [name.replace("_", " ") for name in names]
    return [f"{numbered} {number}" for number in range(1, count + 1)]


def _quantities(summary: Stored, field: str, maximize: Directions) -> list[_Quantity]:
    """The parts of the "score", or the "objectives" that were given beside it."""
    count = len(_numbers(summary["top"][0][field]))
    are_objectives = field == "objectives" or summary.get("has_tuple_objectives")
    names = _labels(summary, field, count, "objective" if are_objectives else "score, part")
    if field == "score" and count == 1:
        names = ["score"]
    directions = maximize if isinstance(maximize, tuple) else (maximize,) * count
    return [_Quantity(name, directions[index], field, index) for index, name in enumerate(names)]


def _facts(
    run: Stored, summary: Stored, last: Record, parts: Sequence[_Quantity]
) -> Iterator[tuple[str, object]]:
    best, stopped = summary["top"][0], summary["stopped"]
    for part in parts:
        yield part.name, f"{value_text(part.of(best))} {part.direction}"
    if (validation := summary.get("validation")) is not None:
        yield "validation", value_text(read_value(validation))
    yield from ((f"{kind} cases", best[kind]) for kind in ("invalid", "halted") if best[kind])
    if run["problem"]["target"] is not None:
        yield "target met", value_text(summary["solved"])
    yield "size in nodes", best["size"]
    yield "found in generation", f"{best['generation']:,} of {last.generation:,}"
    yield "evaluations", f"{last.evaluations:,} in {last.seconds:,.1f} s"
    yield "stopped by", _STOP_REASONS.get(stopped, f"the limit on {stopped}")
    yield "interpreter", summary.get("interpreter") or run["interpreter"]


def _problem_figures(summary: Stored) -> list[Markup]:
    """What the problem's `details` function gave for the best program."""
    figures = [(name.replace("_", " "), text) for name, text in summary.get("details", ())]
    return [fact_table(figures, "The problem's own figures")] if figures else []


def _trees(summary: Stored) -> Iterator[Markup]:
    outlines = summary.get("trees") or [summary["tree"]]
    for index, outline in enumerate(outlines):
        if len(outlines) > 1:
            yield tag("h3", f"Tree {index + 1}: {summary['tree_names'][index]}")
        toggle = tag("label", tag("input", type="checkbox"), " Full size")
        is_wide = _leaf_count(outline) > _MAX_LEAVES_ON_A_PHONE
        yield tag("div", toggle if is_wide else "", tag("div", to_svg(outline)), class_="tree")


def _leaf_count(outline: Outline) -> int:
    return sum(map(_leaf_count, outline[2:])) or 1


def _grid(summary: Stored, selection: Stored, score: _Quantity) -> list[Markup]:
    """A heat map for each pair of descriptors, which shows the best cell along any others."""
    if not (cells := summary.get("grid")):
        return []
    ranges, bins = selection["ranges"], selection["bins"]
    shape = bins if isinstance(bins, list) else [bins] * len(ranges)
    names = _labels(summary, "descriptors", len(ranges), "descriptor")
    axes = [
        BinnedAxis(name, low, high, count)
        for name, (low, high), count in zip(names, ranges, shape, strict=True)
    ]
    best_last = sorted(cells, key=score.of, reverse=not score.is_maximized)
    maps = [
        heat_map(
            f"Best {score.name} in each cell",
            [axes[axis] for axis in shown],
            {tuple(cell["cell"][axis] for axis in shown): score.of(cell) for cell in best_last},
            score.is_maximized,
        )
        for shown in itertools.combinations(range(len(axes)), min(2, len(axes)))
    ]
    coverage = tag("p", f"{len(cells):,} of {math.prod(shape):,} cells have a program.")
    return [tag("h2", "MAP-Elites grid"), coverage, side_by_side(*maps)]


def _front(
    summary: Stored, parts: Sequence[_Quantity], objectives: Sequence[_Quantity]
) -> list[Markup]:
    """The objectives against the first of them; or, by default, the score against the size."""
    if not (front := summary["front"]):
        return []
    columns = objectives or parts
    if len(columns) > 1 and (objectives or summary.get("has_tuple_objectives")):
        first, *plotted = columns
        x_label, xs = f"{first.name} {first.direction}", list(map(first.of, front))
    else:
        plotted, x_label, xs = list(columns), "size in nodes", [entry["size"] for entry in front]
    best = summary["top"][0]["program"]
    marked = [index for index, entry in enumerate(front) if entry["program"] == best]
    charts = (
        front_chart(
            f"{y.name} {y.direction}",
            x_label,
            list(zip(xs, map(y.of, front), strict=True)),
            marked,
            "best",
        )
        for y in plotted
    )
    rows = (
        [entry["size"], *(value_text(c.of(entry)) for c in columns), tag("code", entry["program"])]
        for entry in front
    )
    header = ["size", *(column.name for column in columns), "program"]
    return [tag("h2", "Pareto front"), side_by_side(*charts), table(header, rows, marked)]
