"""Finds the syntax tree of a function, and checks that it is what Python is running.

The source is compiled again and compared with the function's code object, so a file that was edited
after import is never trusted.
"""

import __future__

import ast
import collections
import functools
import linecache
import sys
import types
import warnings
from collections.abc import Iterator
from typing import Any, TypeAlias

from stgp.compiler.errors import UnsupportedError

Definition: TypeAlias = ast.FunctionDef | ast.Lambda


def definition_of(function: types.FunctionType) -> Definition:
    """Return a function's syntax tree. Raises `UnsupportedError` if it cannot be found."""
    code = function.__code__
    found = next(filter(None, (_find(code, source) for source in _sources(function))), None)
    if found is None:
        raise UnsupportedError(
            f"the source of `{code.co_name}` is missing, or was edited after import"
        )
    return found


def _sources(function: types.FunctionType) -> Iterator[str]:
    """Yield each source text that may contain a function."""
    filename = function.__code__.co_filename
    yield "".join(linecache.getlines(filename, function.__globals__))
    if filename.startswith("<timed"):
        # IPython runs a `%%time` cell from a string, which the line cache holds.
        for entry in reversed(list(linecache.cache.values())):
            text = "".join(entry[2]) if len(entry) == 4 else ""
            for node in ast.walk(_parsed(text)) if "run_cell_magic" in text else ():
                if isinstance(node, ast.Constant) and isinstance(node.value, str):
                    yield from _as_ipython_runs(node.value, function)


def _as_ipython_runs(cell: str, function: types.FunctionType) -> Iterator[str]:
    """Yield a cell as IPython transforms it: magics turned into Python, leading blanks dropped."""
    if (shell := function.__globals__.get("get_ipython")) is not None:
        yield shell().transform_cell(cell)


def outer_value(function: Any, name: str) -> object:
    """Return the current value of a free, global or built-in name. Raises `KeyError`."""
    if name in function.__code__.co_varnames + function.__code__.co_cellvars:
        raise KeyError(name)
    cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
    if name in cells:
        return cells[name].cell_contents
    return collections.ChainMap(function.__globals__, function.__builtins__)[name]


@functools.lru_cache(maxsize=1024)
def _find(code: types.CodeType, source: str) -> Definition | None:
    """Return the definition in a source text that compiles to `code`, if there is one."""
    flags = code.co_flags & __future__.annotations.compiler_flag
    module = _parsed(source)
    candidates = [
        (statement, node)
        for statement in module.body
        if _first_line(statement) <= code.co_firstlineno <= (statement.end_lineno or 0)
        for node in _definitions(statement).get(code.co_firstlineno, ())
        if _could_be(node, code)
    ]
    if not candidates:
        return None
    # Lambdas may share a line; this one is the innermost that spans its instructions.
    statement, found = candidates[-1]
    if "@pytest_ar" in {name for part in (code, *_nested(code)) for name in part.co_names}:
        return found if code in _compiled(_as_pytest_rewrites(source), flags) else None
    # A notebook compiles each statement alone, which can give other bytecode.
    units = module, ast.Module([statement], [])
    return found if any(code in _compiled(unit, flags) for unit in units) else None


@functools.lru_cache(maxsize=256)
def _definitions(statement: ast.stmt) -> dict[int, list[Definition]]:
    """Index the functions and lambdas within a statement by their first lines."""
    found = collections.defaultdict(list)
    for node in ast.walk(statement):
        if isinstance(node, Definition):
            found[_first_line(node)].append(node)
    return found


@functools.lru_cache(maxsize=8)
def _as_pytest_rewrites(source: str) -> ast.Module:
    """Parse a module and rewrite its asserts as pytest does, so that the bytecode matches."""
    module = ast.parse(source)
    with warnings.catch_warnings(action="ignore"):
        sys.modules["_pytest.assertion.rewrite"].rewrite_asserts(module, source.encode(), "")
    return module


@functools.lru_cache(maxsize=64)
def _parsed(source: str) -> ast.Module:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source)
    except (SyntaxError, ValueError):
        return ast.Module([], [])


@functools.lru_cache(maxsize=64)
def _compiled(module: ast.Module, flags: int) -> list[types.CodeType]:
    """Return every code object within a module, or none if it does not compile."""
    flags |= ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
    try:
        with warnings.catch_warnings(action="ignore"):
            return list(_nested(compile(module, "", "exec", flags, dont_inherit=True)))
    except SyntaxError:
        return []


def _nested(code: types.CodeType) -> Iterator[types.CodeType]:
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield constant
            yield from _nested(constant)


def _first_line(node: ast.stmt | ast.expr) -> int:
    decorators = getattr(node, "decorator_list", None)
    return int(decorators[0].lineno) if decorators else node.lineno


def _could_be(node: ast.AST, code: types.CodeType) -> bool:
    """Whether a definition has the name and the position of a code object."""
    if isinstance(node, ast.FunctionDef):
        return node.name == code.co_name and _first_line(node) == code.co_firstlineno
    if not isinstance(node, ast.Lambda) or code.co_name != "<lambda>":
        return False
    start, end = (node.lineno, node.col_offset), (node.end_lineno or 0, node.end_col_offset or 0)
    spans = [(line or 0, first or 0, last) for line, _, first, last in code.co_positions() if last]
    if not spans and isinstance(node.body, ast.Constant):
        # Python 3.12 gives no columns for a lambda that returns a constant.
        recompiled = next(_nested(compile(ast.Expression(node), "", "eval")))
        return node.lineno == code.co_firstlineno and _outline(recompiled) == _outline(code)
    return (
        node.lineno == code.co_firstlineno
        and _lambda_count(node) == 1 + sum(inner.co_name == "<lambda>" for inner in _nested(code))
        and bool(spans)
        and all(start <= (line, first) <= end for line, first, _ in spans)
    )


def _lambda_count(node: ast.Lambda) -> int:
    """Count a lambda and the lambdas nested in its body."""
    return 1 + sum(isinstance(inner, ast.Lambda) for inner in ast.walk(node.body))


def _outline(code: types.CodeType) -> str:
    """Summarise a code object by its parameters and constants."""
    counts = code.co_posonlyargcount, code.co_argcount, code.co_kwonlyargcount
    return repr((counts, code.co_varnames, code.co_consts))
