"""The built wheel, used from outside the checkout: by a script, and by two type checkers."""

import graphlib
import json
import os
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import grimp
import pytest
from hatchling.builders.wheel import WheelBuilder

from tests import readme
from tests.strict_mypy import strict_mypy

ROOT = Path(__file__).parent.parent
TYPED = Path(__file__).parent / "fixtures" / "typed_use.txt"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    (wheel,) = WheelBuilder(str(ROOT)).build(directory=str(folder), versions=["standard"])
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(folder)
    return folder


def python(site, folder, *args):
    env = {**os.environ, "PYTHONPATH": str(site)}
    return subprocess.run(
        [sys.executable, *args], cwd=folder, env=env, capture_output=True, text=True, check=False
    )


def test_the_readmes_example_runs_natively_from_the_wheel(site, tmp_path):
    (tmp_path / "jobs.py").write_text(f"{readme.EXAMPLE}print(stgp.__file__)\n")
    ran = python(site, tmp_path, "jobs.py")
    assert ran.stdout == f"{readme.OUTPUT}{site / 'stgp' / '__init__.py'}\n", ran.stderr


def test_the_version_is_the_wheels_and_importing_it_loads_nothing_more(site, tmp_path):
    code = "import stgp, sys; print(stgp.__version__, [m for m in sys.modules if m.startswith(('stgp.', 'numpy'))])"
    (wheel,) = site.glob("*.whl")
    assert python(site, tmp_path, "-c", code).stdout == f"{wheel.name.split('-')[1]} []\n"


def test_a_missing_extra_is_named(site, tmp_path):
    code = "import sys; sys.modules['pandas'] = None; from stgp.cli import main; main(['predict', 'a', 'b'])"
    assert "pandas, from the `tables` extra" in python(site, tmp_path, "-c", code).stderr


def wrong_lines():
    return {
        number for number, line in enumerate(TYPED.read_text().splitlines(), 1) if "# wrong" in line
    }


def test_mypy_pins_types_and_errors(site, tmp_path):
    (tmp_path / "use.py").write_text(TYPED.read_text())
    ran = strict_mypy(tmp_path, PYTHONPATH=str(site))
    assert {int(n) for n in re.findall(r"use.py:(\d+): error", ran.stdout)} == wrong_lines(), (
        ran.stdout
    )


def test_pyright_pins_types_and_errors(site, tmp_path):
    (tmp_path / "use.py").write_text(TYPED.read_text())
    (tmp_path / "pyrightconfig.json").write_text(
        json.dumps({"typeCheckingMode": "standard", "extraPaths": [str(site)]})
    )
    ran = python(
        site,
        tmp_path,
        "-m",
        "basedpyright",
        "--outputjson",
        "--pythonpath",
        sys.executable,
        "use.py",
    )
    errors = [
        one for one in json.loads(ran.stdout)["generalDiagnostics"] if one["severity"] == "error"
    ]
    found = {one["range"]["start"]["line"] + 1: one["message"] for one in errors}
    assert found.keys() == wrong_lines(), {n: found.get(n) for n in found.keys() ^ wrong_lines()}


def test_no_modules_import_one_another_in_a_circle():
    """An import inside a function counts. One that is only for annotations does not."""
    graph = grimp.build_graph("stgp", exclude_type_checking_imports=True, cache_dir=None)
    imports = {name: graph.find_modules_directly_imported_by(name) for name in graph.modules}
    assert len(list(graphlib.TopologicalSorter(imports).static_order())) > 300
