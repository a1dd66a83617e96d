"""One self-contained HTML page, made from a run's folder alone. It has no scripts."""

from __future__ import annotations

from pathlib import Path

from stgp.drawing.markup import Markup, tag
from stgp.engine.folder.checkpointer import RUN, read_part
from stgp.report.fit_page import fit_sections
from stgp.report.run_page import run_sections
from stgp.runs import is_fit, read_fit
from stgp.storage import StrPath

_STYLE = Markup("""
body { font: 15px/1.5 system-ui, sans-serif; color: #1f2933; margin: 2rem auto; padding: 0 1rem;
  max-width: 68rem; }
h1 { margin-bottom: 0; font-size: 1.7rem; overflow-wrap: anywhere; }
h2 { margin-top: 2.2rem; border-bottom: 1px solid #e4e7eb; }
pre, .data, .tree div { overflow: auto; } summary { cursor: pointer; margin-top: 1rem; }
pre { background: #f5f7fa; padding: .8rem; border-radius: 6px; }
.wrapped { white-space: pre-wrap; overflow-wrap: anywhere; }
table { border-collapse: collapse; } caption { text-align: left; font-weight: bold; }
th, td { text-align: left; vertical-align: baseline; padding: .2rem 1.2rem .2rem 0; }
tr + tr { border-top: 1px solid #e4e7eb; }
.facts th { font-weight: normal; color: #52606d; } .facts td { overflow-wrap: anywhere; }
.data td { white-space: nowrap; } .marked { background: #fdf3e1; }
.data code { white-space: normal; overflow-wrap: anywhere; }
.charts { display: grid; gap: 1rem 2rem; align-items: start; margin-bottom: 1rem;
  grid-template-columns: repeat(auto-fill, minmax(min(26rem, 100%), 1fr)); }
.charts svg, .tree:not(:has(:checked)) svg { max-width: 100%; height: auto; }
.tree label { display: block; color: #52606d; font-size: .85rem; }
.equation { font-size: 1.4rem; margin: 1.2rem 0; padding: .2rem 0; overflow: auto hidden; }
math { margin: .2rem 0;
  font-family: "Latin Modern Math", "STIX Two Math", "Cambria Math", math; }
mtd { text-align: left; text-align: -webkit-left; }
@media (max-width: 40rem) {
  body, pre, code { font-size: 13px; } .equation { font-size: 1.05rem; }
  .charts svg { font-size: 15px; } th, td { padding-right: .5rem; }
  /* A program gets a line of its own, under its numbers. */
  .data:has(code) table { width: 100%; } .data:has(code) tr { display: flex; flex-wrap: wrap; }
  .data:has(code) tr > * { flex: 1; } .data:has(code) tr > :first-child { flex: 0 0 2rem; }
  .data:has(code) tr > :last-child { flex-basis: 100%; }
}
""")


def page(folder: StrPath) -> str:
    """The HTML of the page of a run, or of a table's fit.

    Raises:
        StgpError: If the folder holds neither.
    """
    name = Path(folder).absolute().name
    if is_fit(folder):
        title, sections = f"stgp fit: {name}", fit_sections(read_fit(folder))
    else:
        run = read_part(folder, RUN)
        title = f"stgp run: {(run['command'] or {}).get('name') or name}"
        sections = run_sections(folder, run)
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
    body = tag("body", tag("h1", title), *sections)
    return f"<!DOCTYPE html>\n{tag('html', head, body, lang='en')}\n"
