"""One self-contained HTML page, made from a run's folder alone. It has no scripts."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from stgp.drawing.charts import Series, chart
from stgp.drawing.markup import Markup, tag
from stgp.errors import StgpError
from stgp.search.curves import leading, score_chart, size_chart
from stgp.search.folder.checkpoint import read_history
from stgp.search.folder.forms import read_value
from stgp.search.folder.keeper import BEST, CHECKPOINT, PREDICTIONS, RUN, read_part
from stgp.search.generation import Record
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
    run = read_part(folder, RUN)
    if not (Path(folder) / f"{BEST}.json").exists():
        raise StgpError(f"The run in {folder} has not finished a generation yet; resume it.")
    best = read_part(folder, BEST, run)
    history = read_history(read_part(folder, CHECKPOINT, run)["history"])
    title = f"stgp run: {(run['command'] or {}).get('name') or Path(folder).absolute().name}"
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
        tag("pre", best["top"][0]["program"], class_="program"),
        _table(None, _facts(run, best, history[-1])),
        *_predictions(folder, run),
        tag("h2", "Progress"),
        tag(
            "div",
            score_chart(history, run["problem"]["maximize"]),
            size_chart(history),
            class_="charts",
        ),
        tag("h2", "Best program"),
        tag("div", to_svg(best["tree"]), class_="wide"),
        tag("pre", best["source"]),
        tag("h2", "Pareto front"),
        tag("div", _front_chart(best["front"]), class_="charts"),
        _programs(best["front"]),
        tag("h2", "Checks"),
        tag("pre", run["checks"]),
        tag("h2", "Settings"),
        _table(
            None,
            [*((k, _setting(v)) for k, v in run["settings"].items()), *run["versions"].items()],
        ),
    )
    return f"<!DOCTYPE html>\n{tag('html', head, body, lang='en')}\n"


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


def _predictions(folder: StrPath, run: Mapping[str, Any]) -> list[Markup]:
    if not (Path(folder) / f"{PREDICTIONS}.json").exists():
        return []
    stored = read_part(folder, PREDICTIONS, run)
    pairs = list(zip(stored["actual"], stored["predicted"], strict=True))
    if classes := stored["classes"]:
        rows = [[a, *(pairs.count((a, p)) for p in classes)] for a in classes]
        shown = _table(["actual \\ predicted", *classes], rows)
    else:
        ends = (
            [(value, value) for value in (min(stored["actual"]), max(stored["actual"]))]
            if pairs
            else []
        )
        series = [Series("held-out rows", pairs, as_dots=True), Series("exact", ends)]
        shown = tag(
            "div", chart("Predicted", f"actual {stored['target']}", series), class_="charts"
        )
    formula = tag("pre", stored["formula"], class_="program")
    return [tag("h2", "Predicted against actual"), formula, shown]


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
