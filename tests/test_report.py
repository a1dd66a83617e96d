import html.parser
import os
import shutil
import subprocess
from typing import NamedTuple
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import stgp
from stgp import library, operators
from stgp.tables import fit
from tests.samples import set_of

NASTY = '</pre><script>document.title="owned"</script><img src=x>&amp;"\\N\x1b'


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs") / "<b>run"
    primitives = set_of([library.concat, stgp.constant(NASTY)], {"s": str}, str)
    problem = stgp.Problem.from_examples(primitives, [("a", f"aa{NASTY}"), ("bc", f"bcbc{NASTY}")])
    return folder, stgp.evolve(problem, seed=1, population=20, polish=3, out=folder)


class Page(html.parser.HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(text)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        assert not {"src", "href"} & dict(attrs).keys()

    def handle_data(self, data):
        self.text += data


def assert_is_whole_and_inert(page, result):
    assert page.tags.count("svg") == 4
    assert not {"script", "img", "b"} & set(page.tags)
    for part in (
        str(result.best.expr),
        "def f(s: str) -> str",
        "sufficiency: proved",
        "Automatic()",
        "<b>run",
    ):
        assert part in page.text


def test_the_page_has_every_part_and_users_text_stays_text(run, cli):
    folder, result = run
    assert cli("report", folder).out.strip() == str(folder / "report.html")
    assert_is_whole_and_inert(Page((folder / "report.html").read_text()), result)


@pytest.mark.skipif(not shutil.which("chromium"), reason="there is no Chromium")
def test_the_page_in_a_browser(run, cli, tmp_path):
    folder, result = run
    cli("report", folder, "--out", tmp_path / "page.html")
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update disable-sync dump-dom"
    command = [
        "chromium",
        *(f"--{flag}" for flag in flags.split()),
        f"--user-data-dir={tmp_path / 'profile'}",
    ]
    command += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    dom = subprocess.run(
        [*command, (tmp_path / "page.html").as_uri()],
        capture_output=True,
        text=True,
        check=True,
        timeout=120,
    ).stdout
    assert "<title>stgp run: &lt;b&gt;run</title>" in dom
    assert_is_whole_and_inert(Page(dom), result)


def test_trees_and_results_draw_themselves(run):
    result = run[1]
    drawing = ElementTree.fromstring(result.best.expr._repr_svg_())
    assert f"{NASTY!r}: str" in [title.text for title in drawing.findall(".//{*}title")]
    assert "script" not in Page(result._repr_html_()).tags
    label = next(line for line in result.best.expr.to_dot().splitlines() if "script" in line)
    assert label.replace("\\\\", "").replace('\\"', "").count('"') == 2
    assert "&amp;amp;" in label


def page_of(folder, cli):
    assert cli("report", folder).status == 0
    return Page((folder / "report.html").read_text())


def test_the_page_of_a_fit_typesets_the_formula_and_marks_its_choice(tmp_path, cli):
    length = np.linspace(1, 5, 40)
    table = pd.DataFrame({"<b>L [m]": length, "T [s]": 2.5 * np.sqrt(length)})
    fit(table, "T", seed=1, generations=3, population=40, workers=1, out=tmp_path)
    page = page_of(tmp_path, cli)
    assert {"math", "msqrt"} <= set(page.tags)
    assert "b" not in page.tags
    for part in "T=2.5<b>L", "Residual", "■ chosen", "T [s]", r"T = 2.5\,\sqrt{<\text{b}>\text{L}}":
        assert part in page.text
    assert (tmp_path / "report.html").read_text().count('<tr class="marked">') == 1
    assert "sufficiency" not in page.text
    assert page_of(tmp_path, cli).text == page.text  # The first page is known to be stgp's.


def test_the_page_has_each_tree_each_part_the_details_and_the_grid(tmp_path, cli):
    sets = [set_of([library.add, library.mul, stgp.constant(1.0)], {"x": float}, float)] * 2

    def fitness(f, g):
        a, b = min(f(2.0), 99.0), min(g(2.0), 99.0)
        return stgp.Score((abs(a + b - 9), b), descriptors=(a, b))

    problem = stgp.Problem.from_sets(
        tuple(sets),
        fitness=fitness,
        details=lambda f, g: {"<b>sum": f(2.0) + g(2.0), "at": {"one": 1}},
    )
    selection = operators.MapElites(bins=5, ranges=[(0, 10), (0, 10)])
    result = stgp.evolve(
        problem, seed=1, generations=5, population=30, selection=selection, out=tmp_path
    )
    page = page_of(tmp_path, cli)
    for part in (
        "score, part 2",
        "<b>sum9",
        "at: one1",
        "Tree 2: f",
        f"{len(result.grid)} of 25 cells",
    ):
        assert part in page.text
    assert page.text.count("cell ") - page.text.count("each cell ") == len(result.grid)


class Costs(NamedTuple):
    total_miss: float
    magnitude: float


class Ends(NamedTuple):
    at_zero: float
    at_one: float


def costs(f):
    return Costs(abs(f(2.0) - 7), abs(f(1.0)))


def noisy_costs(f, *, rng):
    return Costs(abs(f(2.0) - 7) + rng.random(), abs(f(1.0)))


def described(f):
    return stgp.Score(f(2.0), objectives=costs(f), descriptors=Ends(f(0.0), f(1.0)))


@pytest.mark.parametrize(
    ("fitness", "selection", "labels"),
    [
        (costs, operators.Tournament(), ["total miss", "Magnitude (lower is better)size in nodes"]),
        (noisy_costs, operators.Nsga2(), ["Magnitude (lower is better)total miss (lower"]),
        (described, operators.MapElites(3, [(0, 9), (0, 9)]), ["total miss", "at zero", "at one"]),
    ],
)
def test_the_fields_of_named_tuples_label_the_page(fitness, selection, labels, tmp_path, cli):
    primitives = set_of([library.add, stgp.constant(1.0)], {"x": float}, float)
    settings = {"seed": 1, "population": 20, "generations": 2, "interpreter": "native"}
    problem = stgp.Problem(primitives, fitness=fitness)
    result = stgp.evolve(problem, selection=selection, out=tmp_path, **settings)
    assert "Costs" not in repr(result.best.score)
    text = page_of(tmp_path, cli).text
    assert all(label in text for label in labels)
    assert not any(numbered in text for numbered in ("part 1", "objective 1", "descriptor 1"))


def test_a_solved_run_has_shown_sufficiency(tmp_path, cli):
    primitives = set_of([library.add], {"x": float}, float)
    problem = stgp.Problem(primitives, fitness=lambda f: abs(f(1.0) - 2), target=0)
    assert "sufficiency: unknown" in str(problem.report)
    assert stgp.evolve(problem, seed=1, population=20, out=tmp_path).solved
    assert "sufficiency: proved" in page_of(tmp_path, cli).text
