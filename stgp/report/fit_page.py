"""The sections of the page of `stgp fit`, made from the document in its folder."""

from __future__ import annotations

import collections
import math
from collections.abc import Iterator, Sequence

from stgp.drawing.charts import Point, Series, chart
from stgp.drawing.markup import Markup, tag
from stgp.drawing.notation import latex, mathml
from stgp.report.parts import (
    Stored,
    closing_sections,
    fact_table,
    front_chart,
    side_by_side,
    table,
    without_open_sufficiency,
)
from stgp.words import value_text


def fit_sections(fit: Stored) -> list[Markup]:
    """The body of the page, from what `read_fit` gives. Release 0.1.0 typeset no formula."""
    typeset, classes = fit["typeset"], fit["classes"]
    curves = [
        Series(one["output"], list(zip(one["generations"], _floats(one["errors"]), strict=True)))
        for one in fit["progress"]
    ]
    # A fit has no target to meet, so whether its functions suffice is not a question.
    checks = fit["checks"] and without_open_sufficiency(fit["checks"])
    return [
        *([mathml(typeset)] if typeset else []),
        tag("pre", fit["formula"], class_="wrapped"),
        fact_table(_facts(fit)),
        tag("h2", "Predicted against actual"),
        *(
            _confusion_matrix(target, classes) if classes else _prediction_charts(target)
            for target in fit["targets"]
        ),
        tag("h2", "Pareto front"),
        *_fronts(fit),
        tag("h2", "Progress"),
        side_by_side(chart("Error of the search", "generation", curves)),
        *([tag("h2", "As LaTeX"), tag("pre", latex(typeset), class_="wrapped")] if typeset else []),
        tag("h2", "As Python"),
        tag("pre", fit["source"]),
        *closing_sections(checks, fit["settings"]),
    ]


def _facts(fit: Stored) -> Iterator[tuple[str, str]]:
    for rows, figures in fit["figures"].items():
        if figures:
            yield rows, ", ".join(f"{name} {value_text(value)}" for name, value in figures.items())
    if units := fit.get("units"):
        yield "units", ", ".join(_with_unit(column, unit) for column, unit in units.items())
    yield from (("note", note) for note in fit["notes"])


def _with_unit(column: str, unit: str) -> str:
    """A column's name that ends in a bracket has its unit already, as in `mass (kg)`."""
    return column if column.endswith((")", "]")) else f"{column} [{unit}]"


def _confusion_matrix(target: Stored, classes: Sequence[str]) -> Markup:
    counts = collections.Counter(zip(target["actual"], target["predicted"], strict=True))
    rows = [[actual, *(counts[actual, label] for label in classes)] for actual in classes]
    return table([f"{target['rows']} rows: actual \\ predicted", *classes], rows)


def _prediction_charts(target: Stored) -> Markup:
    """Predictions against the actual values, and the residuals against the predictions."""
    name, rows = target["name"], f"{target['rows']} rows"
    actual, predicted = _floats(target["actual"]), _floats(target["predicted"])
    pairs = list(zip(actual, predicted, strict=True))
    diagonal = [(end, end) for end in _finite_range(actual)]
    residuals = [(prediction, value - prediction) for value, prediction in pairs]
    zero_line = [(end, 0.0) for end in _finite_range(predicted)]
    return side_by_side(
        chart(
            f"Predicted {name}",
            f"actual {name}",
            [Series(rows, pairs, "dots"), Series("exact", diagonal)],
        ),
        chart(
            "Residual (actual \N{MINUS SIGN} predicted)",
            f"predicted {name}",
            [Series(rows, residuals, "dots"), Series("exact", zero_line)],
        ),
    )


def _fronts(fit: Stored) -> list[Markup]:
    """A chart and a table for each target or class, with the chosen formula marked."""
    by_output = collections.defaultdict[str, list[Stored]](list)
    for row in fit["front"]:
        by_output[row["output"]].append(row)
    columns = {"figure": f"training {fit['measure']}"}
    if fit["loss"]:
        columns |= {"validated": f"validated {fit['loss']}", "standard_error": "standard error"}
    sections = []
    for output, front in by_output.items():
        chosen = [index for index, row in enumerate(front) if row["chosen"]]
        charts = (
            front_chart(label, "size in nodes", _against_size(front, key), chosen, "chosen")
            for key, label in columns.items()
            if key != "standard_error"
        )
        rows = [
            [row["size"], *(value_text(row[key]) for key in columns), tag("code", row["formula"])]
            for row in front
        ]
        if len(by_output) > 1:
            sections.append(tag("h3", output))
        header = ["size", *columns.values(), "formula"]
        sections += [side_by_side(*charts), table(header, rows, chosen)]
    return sections


def _against_size(front: Sequence[Stored], key: str) -> list[Point]:
    values = _floats([row[key] for row in front])
    return [(row["size"], value) for row, value in zip(front, values, strict=True)]


def _floats(stored: Sequence[float | str | None]) -> list[float]:
    """JSON has no NaN or infinity, which are stored as null or as text."""
    return [math.nan if value is None else float(value) for value in stored]


def _finite_range(values: Sequence[float]) -> tuple[float, ...]:
    finite = list(filter(math.isfinite, values))
    return (min(finite), max(finite)) if finite else ()
