"""Every example in the docs, run as a reader would: each page in a folder of its own.

- A `python` block whose first line is `# name.py` starts that file, and later blocks continue it.
  Each file runs, under pytest if it is a test, and must pass `mypy --strict`.
- A `text` block is what the code before it prints, with `...` for whatever is left out.
- A `console` block is commands and their output. A `csv` or `jsonl` block is the file it names.
- In an `sh` block the commands take minutes, so each of stgp's runs with the least budget.
"""

import doctest
import os
import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import stgp
import stgp.synthesis
import stgp.tables
import stgp.testing
from stgp.engine.settings import SearchOptions
from tests import readme, reference
from tests.strict_mypy import strict_mypy

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(\w+) ?(\S*)\n(.*?)^```", re.DOTALL | re.MULTILINE)
LEAST = {
    "experiment": "--seeds 1 --generations 0 --population 72 --workers 1",
    "run": "--generations 0 --population 72",
}


def scripts_of(page):
    """The source of each file, and what it prints."""
    scripts, name = {}, "example.py"
    for language, _, text in BLOCK.findall(page.read_text()):
        if language == "python":
            name = named[1] if (named := re.match(r"# (\w+\.py)\n", text)) else name
            scripts.setdefault(name, ["", "..."])[0] += f"{text}\n\n"
        elif language == "text":
            scripts[name][1] += f"{text}..."
    return scripts


def shell(command, folder):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    env = {**os.environ, "PATH": path, "COLUMNS": "100"}
    ran = subprocess.run(
        command, shell=True, cwd=folder, env=env, text=True, stdout=-1, stderr=-2, check=False
    )
    return ran.returncode, re.sub(r" +\n", "\n", ran.stdout)


def assert_prints(wanted, got):
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    assert doctest.OutputChecker().check_output(wanted, f"{got}\n.", flags), (
        f"{wanted}\nis not\n{got}"
    )


@pytest.mark.skipif(os.name != "posix", reason="The commands are a POSIX shell's.")
@pytest.mark.parametrize("page", [p for p in PAGES if "```" in p.read_text()], ids=lambda p: p.stem)
def test_the_examples_run(page, tmp_path, cli, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "100")
    blocks, scripts = BLOCK.findall(page.read_text()), scripts_of(page)
    for name, text in [
        *((name, text) for _, name, text in blocks if name),
        *((name, source) for name, (source, _) in scripts.items()),
    ]:
        (tmp_path / name).write_text(text)
    for name, (_, wanted) in scripts.items():
        runner = "-m pytest -q " * name.startswith("test_")
        status, output = shell(f"python {runner}{name}", tmp_path)
        assert status == 0, output
        assert_prints(wanted, output)
    for language, _, text in blocks:
        for step in re.split(r"^\$ ", text, flags=re.MULTILINE)[1:] * (language == "console"):
            command, _, wanted = step.partition("\n")
            if command.startswith("stgp ") and not re.search(r"[|>&]| \w+\.py", command):
                ran = cli(*shlex.split(command)[1:])  # A new process would import pandas again.
                status, output = ran.status, ran.err + ran.out
            else:
                status, output = shell(command, tmp_path)
            assert status == (2 if wanted.startswith("stgp: ") else 0), output
            assert_prints(f"...{wanted}...", output)
        for line in text.replace("\\\n", "").splitlines() * (language == "sh"):
            if line.startswith("stgp ") and "--scheduler" not in line:
                args = shlex.split(line, comments=True)[1:]
                ran = cli(*args, *LEAST.get(args[0], "").split())
                assert ran.status == 0, ran.err


@pytest.mark.parametrize(
    ("slip", "old", "new"),
    [
        ("`Queue = list[Job]`", "Annotated[list[Job], stgp.NonEmpty]", "list[Job]"),
        ("No `or queue`", "< limit] or queue", "< limit]"),
        ("Neither", "[most_urgent, shortest, ", "["),
        ("`shortest(stgp", "rng = ", "shortest(stgp.constant(3))\nrng = "),
    ],
)
def test_each_slip_in_the_readme_gets_its_message(slip, old, new, tmp_path):
    (row,) = [line for line in readme.TEXT.splitlines() if line.startswith(f"| {slip}")]
    quoted = re.findall(r"`(.*?)`", row.split("|")[2])
    (script := tmp_path / "slip.py").write_text(readme.PROBLEM.replace(old, new))
    with pytest.raises(stgp.StgpError, match="(?s)" + ".*".join(map(re.escape, quoted))):
        runpy.run_path(str(script))


def test_the_examples_pass_strict_mypy(tmp_path):
    for page in PAGES:
        for name, (source, _) in scripts_of(page).items():
            assert not (tmp_path / name).exists() or name == "example.py", name
            (tmp_path / name.replace("example", page.stem.replace("-", "_"))).write_text(source)
    (tmp_path / "mypy.ini").write_text(
        f"[mypy]\nmypy_path = {ROOT}:{ROOT / 'problems'}\nfollow_imports = silent\n"
        "[mypy-sklearn.*,joblib.*,cloudpickle.*,llvmlite.*,sympy.*]\nignore_missing_imports = True\n"
    )
    ran = strict_mypy(tmp_path)
    assert ran.returncode == 0, ran.stdout


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(
        r"\]\(([^)#:]*)(?:#([^)]*))?\)", BLOCK.sub("", page.read_text())
    ):
        target = page.parent / path if path else page
        assert target.exists(), path
        titles = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
        assert not anchor or anchor in [
            re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles
        ]


def test_every_public_name_and_setting_is_in_the_docs():
    words = set(re.findall(r"\w+", "".join(page.read_text() for page in PAGES)))
    modules = stgp, stgp.constants, stgp.operators, stgp.testing, stgp.tables, stgp.synthesis
    names = {name for module in modules for name in module.__all__}
    groups = [value for value in vars(stgp.library).values() if isinstance(value, tuple)]
    stock = {primitive.name for group in groups for primitive in group}
    assert (names | stock | SearchOptions.__annotations__.keys()) - words == set()


def test_the_reference_has_what_the_docstrings_say():
    assert reference.PAGE.read_text() == reference.updated(), "Run `python -m tests.reference`."
