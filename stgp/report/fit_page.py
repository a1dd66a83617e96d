"""The sections of the page of a table's fit."""

from __future__ import annotations

import collections
import math
from collections.abc import Mapping, Sequence
from typing import Any

from stgp.drawing.charts import Series, chart
from stgp.drawing.markup import Markup, tag
from stgp.drawing.notation import latex, mathml
from stgp.report.parts import closing_sections, side_by_side, table
from stgp.words import value_text

Stored = Mapping[str, Any]


def fit_sections(fit: Stored) -> list[Markup]:
    """`fit` is what `read_fit` gives. A folder of release 0.1.0 has no typeset formula."""
    typeset, classes = fit["typeset"], fit["classes"]
    facts = [
        (rows, ", ".join(f"{name} {value_text(value)}" for name, value in figures.items()))
        for rows, figures in fit["figures"].items()
        if figures
    ]
    if units := fit.get("units"):
        named = (n if n.endswith((")", "]")) else f"{n} [{unit}]" for n, unit in units.items())
        facts.append(("units", ", ".join(named)))
    curves = [
        Series(one["output"], list(zip(one["generations"], _floats(one["errors"]), strict=True)))
        for one in fit["progress"]
    ]
    return [
        *([mathml(typeset)] if typeset else []),
        tag("pre", fit["formula"], class_="program"),
        table(None, [*facts, *(("note", note) for note in fit["notes"])]),
        tag("h2", "Predicted against actual"),
        *(_confusion(one, classes) if classes else _residuals(one) for one in fit["targets"]),
        tag("h2", "Pareto front"),
        *_fronts(fit),
        tag("h2", "Progress"),
        side_by_side(chart("Error of the search", "generation", curves)),
        *([tag("h2", "As LaTeX"), tag("pre", latex(typeset), class_="program")] if typeset else []),
        tag("h2", "As Python"),
        tag("pre", fit["source"]),
        *closing_sections(fit["checks"], fit["settings"]),
    ]


def _confusion(target: Stored, classes: Sequence[str]) -> Markup:
    counts = collections.Counter(zip(target["actual"], target["predicted"], strict=True))
    rows = [[actual, *(counts[actual, label] for label in classes)] for actual in classes]
    return table([f"{target['rows']} rows: actual \\ predicted", *classes], rows)


def _residuals(target: Stored) -> Markup:
    """Predictions against the actual values, and beside them what is left over."""
    name, rows = target["name"], f"{target['rows']} rows"
    actual, predicted = _floats(target["actual"]), _floats(target["predicted"])
    pairs = list(zip(actual, predicted, strict=True))
    diagonal = [(end, end) for end in _ends(actual)]
    residuals = [(guess, value - guess) for value, guess in pairs]
    level = [(end, 0.0) for end in _ends(predicted)]
    return side_by_side(
        chart(
            f"Predicted {name}",
            f"actual {name}",
            [Series(rows, pairs, as_dots=True), Series("exact", diagonal)],
        ),
        chart(
            "Residual (actual \N{MINUS SIGN} predicted)",
            f"predicted {name}",
            [Series(rows, residuals, as_dots=True), Series("exact", level)],
        ),
    )


def _fronts(fit: Stored) -> list[Markup]:
    """A chart and a table for each target or class, with the chosen formula marked."""
    by_output = collections.defaultdict[str, list[Stored]](list)
    for row in fit["front"]:
        by_output[row["output"]].append(row)
    heads = {"figure": f"training {fit['measure']}"}
    if fit["loss"]:
        heads |= {"validated": f"validated {fit['loss']}", "standard_error": "standard error"}
    sections = []
    for output, front in by_output.items():
        charts = (_front_chart(heads[key], key, front) for key in list(heads)[:2])
        rows = [
            [row["size"], *(value_text(row[key]) for key in heads), tag("code", row["formula"])]
            for row in front
        ]
        chosen = [index for index, row in enumerate(front) if row["chosen"]]
        sections += [tag("h3", output)] if len(by_output) > 1 else []
        sections += [
            side_by_side(*charts),
            table(["size", *heads.values(), "formula"], rows, chosen),
        ]
    return sections


def _front_chart(title: str, key: str, front: Sequence[Stored]) -> Markup:
    sizes, values = (_floats([row[field] for row in front]) for field in ("size", key))
    points = list(zip(sizes, values, strict=True))
    chosen = [point for point, row in zip(points, front, strict=True) if row["chosen"]]
    series = [Series("formulas", points, as_dots=True), Series("chosen", chosen, as_rings=True)]
    return chart(title[0].upper() + title[1:], "size in nodes", series)


def _floats(stored: Sequence[float | str | None]) -> list[float]:
    """JSON has no NaN or infinity, which are stored as null or as text."""
    return [math.nan if value is None else float(value) for value in stored]


def _ends(values: Sequence[float]) -> tuple[float, ...]:
    finite = list(filter(math.isfinite, values))
    return (min(finite), max(finite)) if finite else ()
