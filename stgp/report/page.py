"""One self-contained HTML page, made from a run's folder alone. It has no scripts."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from stgp.drawing.charts import Series, chart
from stgp.drawing.markup import Markup, tag
from stgp.engine.curves import leading, score_chart, size_chart
from stgp.engine.folder.checkpoint import read_history
from stgp.engine.folder.checkpointer import (
    BEST,
    CHECKPOINT,
    RUN,
    has_begun,
    read_part,
)
from stgp.engine.folder.forms import read_value
from stgp.engine.history import Record
from stgp.errors import StgpError
from stgp.evaluation.score import read_directions
from stgp.runs import is_fit, read_fit
from stgp.storage import StrPath
from stgp.trees.pictures import to_svg
from stgp.words import value_text

_STYLE = Markup("""
body { font: 15px/1.5 system-ui, sans-serif; color: #1f2933; margin: 2rem auto; padding: 0 1rem;
  max-width: 68rem; }
h1 { margin-bottom: 0; } h2 { margin-top: 2.2rem; border-bottom: 1px solid #e4e7eb; }
pre, .wide { overflow: auto; max-height: 40rem; }
pre { background: #f5f7fa; padding: .8rem; border-radius: 6px; }
code { overflow-wrap: anywhere; } .program { white-space: pre-wrap; overflow-wrap: anywhere; }
table { border-collapse: collapse; }
th, td { text-align: left; vertical-align: top; padding: .2rem 1.2rem .2rem 0; }
tr + tr { border-top: 1px solid #e4e7eb; } td:last-child { overflow-wrap: anywhere; }
.charts { display: flex; flex-wrap: wrap; gap: 1rem; align-items: start; }
.charts svg { max-width: 100%; height: auto; }
""")


def page(folder: StrPath) -> str:
    if is_fit(folder):
        fit = read_fit(folder)
        name = Path(folder).absolute().name
        return _document(name, _of_a_fit(fit), fit["checks"] or "", fit["settings"])
    run = read_part(folder, RUN)
    if not has_begun(folder):
        raise StgpError(f"The run in {folder} has not finished a generation yet; resume it.")
    best = read_part(folder, BEST, run)
    history = read_history(read_part(folder, CHECKPOINT, run)["history"])
    name = (run["command"] or {}).get("name") or Path(folder).absolute().name
    charts = score_chart(history, read_directions(run["problem"]["maximize"])), size_chart(history)
    progress = [tag("h2", "Progress"), tag("div", *charts, class_="charts")]
    parts = _of_a_run(run, best, history[-1], progress)
    return _document(name, parts, run["checks"], run["settings"] | run["versions"])


def _document(name: str, parts: Sequence[Markup], checks: str, settings: Mapping[str, Any]) -> str:
    title = f"stgp run: {name}"
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag(
            "meta",
            http_equiv="Content-Security-Policy",
            content="default-src 'none'; style-src 'unsafe-inline'",
        ),
        tag("title", title),
        tag("style", _STYLE),
    )
    body = tag(
        "body",
        tag("h1", title),
        *parts,
        tag("h2", "Checks"),
        tag("pre", checks),
        tag("h2", "Settings"),
        _table(None, [(key, _setting(value)) for key, value in settings.items()]),
    )
    return f"<!DOCTYPE html>\n{tag('html', head, body, lang='en')}\n"


def _of_a_run(
    run: Mapping[str, Any], best: Mapping[str, Any], last: Record, progress: Sequence[Markup]
) -> list[Markup]:
    return [
        tag("pre", best["top"][0]["program"], class_="program"),
        _table(None, _facts(run, best, last)),
        *progress,
        tag("h2", "Best program"),
        tag("div", to_svg(best["tree"]), class_="wide"),
        tag("pre", best["source"]),
        tag("h2", "Pareto front"),
        tag("div", _front_chart(best["front"]), class_="charts"),
        _programs(best["front"]),
    ]


def _of_a_fit(fit: Mapping[str, Any]) -> list[Markup]:
    """The search's own programs lack their fitted scales, so the model stands in their place."""
    figures = [
        (rows, ", ".join(f"{name} {value_text(value)}" for name, value in found.items()))
        for rows, found in fit["figures"].items()
    ]
    measure = fit["measure"]
    points = [(row["size"], row["figure"]) for row in fit["front"]]
    curves = [
        Series(one["output"], list(zip(one["generations"], one["errors"], strict=True)))
        for one in fit["progress"]
    ]
    front = chart(f"Training {measure}", "size in nodes", [Series("", points, as_dots=True)])
    rows = [[r["size"], value_text(r["figure"]), tag("code", r["formula"])] for r in fit["front"]]
    return [
        tag("pre", fit["formula"], class_="program"),
        _table(None, [*figures, *(("note", note) for note in fit["notes"])]),
        tag("h2", "Predicted against actual"),
        *(_predictions(target, fit["classes"]) for target in fit["targets"]),
        tag("h2", "Progress"),
        tag("div", chart("Share of the variance left", "generation", curves), class_="charts"),
        tag("h2", "As Python"),
        tag("pre", fit["source"]),
        tag("h2", "Pareto front"),
        tag("div", front, class_="charts"),
        _table(["size", measure, "formula"], rows),
    ]


def _facts(
    run: Mapping[str, Any], best: Mapping[str, Any], last: Record
) -> list[tuple[str, object]]:
    top = best["top"][0]
    met = (
        []
        if run["problem"]["target"] is None
        else [("target met", "yes" if best["solved"] else "no")]
    )
    return [
        ("score", value_text(read_value(top["score"]))),
        *((f"{name} cases", top[name]) for name in ("invalid", "halted") if top[name]),
        *met,
        ("size", top["size"]),
        ("found in generation", f"{top['generation']:,} of {last.generation:,}"),
        ("evaluations", f"{last.evaluations:,} in {last.seconds:,.1f} s"),
        ("stopped by", best["stopped"] or "nothing yet"),
        ("interpreter", run["interpreter"]),
    ]


def _predictions(fit: Mapping[str, Any], classes: Sequence[str]) -> Markup:
    actual = fit["actual"]
    pairs = list(zip(actual, fit["predicted"], strict=True))
    if classes:
        rows = [[a, *(pairs.count((a, p)) for p in classes)] for a in classes]
        return _table(["actual \\ predicted", *classes], rows)
    ends = [(value, value) for value in (min(actual), max(actual))] if pairs else []
    series = [Series("held-out rows", pairs, as_dots=True), Series("exact", ends)]
    return tag("div", chart("Predicted", f"actual {fit['name']}", series), class_="charts")


def _front_chart(front: Sequence[Mapping[str, Any]]) -> Markup:
    if front and len(front[0]["objectives"] or ()) > 1:
        points = [read_value(row["objectives"])[1::-1] for row in front]
        return chart("First objective", "second objective", [Series("", points, as_dots=True)])
    points = [(row["size"], leading(read_value(row["score"]))) for row in front]
    return chart("Score", "size in nodes", [Series("", points, as_dots=True)])


def _programs(rows: Sequence[Mapping[str, Any]]) -> Markup:
    cells = [
        [
            row["size"],
            value_text(read_value(row["objectives"] or row["score"])),
            tag("code", row["program"]),
        ]
        for row in rows
    ]
    return _table(["size", "score", "program"], cells)


def _table(heads: Sequence[object] | None, rows: Iterable[Sequence[object]]) -> Markup:
    first = [tag("tr", *(tag("th", head) for head in heads))] if heads else []
    return tag("table", *first, *(tag("tr", *(tag("td", cell) for cell in row)) for row in rows))


def _setting(stored: object) -> str:
    if isinstance(stored, list):
        return f"[{', '.join(map(_setting, stored))}]"
    if not isinstance(stored, dict):
        return str(stored)
    fields = ", ".join(
        f"{key}={_setting(value)}" for key, value in stored.items() if key != "operator"
    )
    return f"{stored['operator']}({fields})" if "operator" in stored else fields
