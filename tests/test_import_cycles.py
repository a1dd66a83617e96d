"""The modules of the core import one another in no cycle, even from inside a function."""

import ast
import graphlib
from pathlib import Path

import pytest

import stgp


def run_time_imports(node):
    """The modules that some code imports, apart from those for type checkers."""
    if isinstance(node, ast.ImportFrom):
        yield node.module
        yield from (f"{node.module}.{alias.name}" for alias in node.names)
    elif not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
        for child in ast.iter_child_nodes(node):
            yield from run_time_imports(child)


@pytest.mark.parametrize("package", ["types", "trees", "grammar", "checks", "testing"])
def test_a_package_has_no_import_cycle(package):
    imports = {
        f"stgp.{package}.{path.stem}": set(run_time_imports(ast.parse(path.read_bytes())))
        for path in (Path(stgp.__file__).parent / package).glob("*.py")
    }
    assert any(imports.keys() & imported for imported in imports.values())
    graphlib.TopologicalSorter(imports).prepare()  # It raises `CycleError`.
