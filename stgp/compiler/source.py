"""The syntax tree of a function, provided that its source is still what Python is running."""

import __future__

import ast
import collections
import functools
import linecache
import types
import warnings
from collections.abc import Iterator
from typing import Any, TypeAlias

from stgp.compiler.errors import UnsupportedError

Definition: TypeAlias = ast.FunctionDef | ast.Lambda


def definition_of(function: types.FunctionType) -> Definition:
    code = function.__code__
    found = _find(code, "".join(linecache.getlines(code.co_filename, function.__globals__)))
    if found is None:
        raise UnsupportedError(
            f"the source of `{code.co_name}` is missing, or was edited after import"
        )
    return found


def outer_value(function: Any, name: str) -> object:
    """What a name that is not a function's own means to it now. Raises `KeyError`."""
    if name in function.__code__.co_varnames + function.__code__.co_cellvars:
        raise KeyError(name)
    cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
    if name in cells:
        return cells[name].cell_contents
    return collections.ChainMap(function.__globals__, function.__builtins__)[name]


@functools.lru_cache(maxsize=1024)
def _find(code: types.CodeType, source: str) -> Definition | None:
    flags = code.co_flags & __future__.annotations.compiler_flag
    module = _parsed(source)
    for statement in module.body:
        if _first_line(statement) <= code.co_firstlineno <= (statement.end_lineno or 0):
            # A notebook compiles each statement alone, which can give other bytecode.
            units = (module, ast.Module([statement], []))
            named = [node for node in ast.walk(statement) if _could_be(node, code)]
            if named and any(code in _compiled(unit, flags) for unit in units):
                # Lambdas may share a line; this one is the innermost that spans its instructions.
                found = named[-1]
                return found if isinstance(found, ast.FunctionDef | ast.Lambda) else None
    return None


@functools.lru_cache(maxsize=32)
def _parsed(source: str) -> ast.Module:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source)
    except (SyntaxError, ValueError):
        return ast.Module([], [])


@functools.lru_cache(maxsize=32)
def _compiled(module: ast.Module, flags: int) -> list[types.CodeType]:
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
    return min(part.lineno for part in (node, *getattr(node, "decorator_list", ())))


def _could_be(node: ast.AST, code: types.CodeType) -> bool:
    if isinstance(node, ast.FunctionDef):
        return node.name == code.co_name and _first_line(node) == code.co_firstlineno
    if not isinstance(node, ast.Lambda) or code.co_name != "<lambda>":
        return False
    start, end = (node.lineno, node.col_offset), (node.end_lineno or 0, node.end_col_offset or 0)
    spans = [(line or 0, first or 0, last) for line, _, first, last in code.co_positions() if last]
    if not spans and isinstance(node.body, ast.Constant):
        # Python 3.12 gives no columns for a lambda that returns a constant.
        own = next(_nested(compile(ast.Expression(node), "", "eval")))
        return node.lineno == code.co_firstlineno and _outline(own) == _outline(code)
    return (
        node.lineno == code.co_firstlineno
        and all(inner.co_name != "<lambda>" for inner in _nested(code))
        and bool(spans)
        and all(start <= (line, first) <= end for line, first, _ in spans)
    )


def _outline(code: types.CodeType) -> str:
    """The parameters and the constants of some code."""
    counts = code.co_posonlyargcount, code.co_argcount, code.co_kwonlyargcount
    return repr((counts, code.co_varnames, code.co_consts))
