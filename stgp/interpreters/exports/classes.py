"""Finding the syntax tree of a class, in its file or in a notebook's cell."""

from __future__ import annotations

import ast
import contextlib
import enum
import functools
import inspect
import linecache
import sys
import types
from collections.abc import Iterator

from stgp.interpreters.exports.literals import UnwritableError


def definition_of_class(cls: type) -> ast.ClassDef:
    """The statement that made a class. Raises `UnwritableError` if it cannot be found.

    `inspect.getsource` finds nothing in a notebook, and takes the first of two classes of one name.
    """
    codes = [
        method.__code__
        for method in methods_of(cls)
        if method.__code__.co_qualname == f"{cls.__qualname__}.{method.__code__.co_name}"
    ]
    home = vars(sys.modules[cls.__module__]) if cls.__module__ in sys.modules else {}
    cells = [name for name in reversed(list(linecache.cache)) if "get_ipython" in home]
    files = [*(code.co_filename for code in codes), home.get("__file__") or "", *cells]
    for file in dict.fromkeys(files):
        text = "".join(linecache.getlines(file, home if file == home.get("__file__") else None))
        lines = [code.co_firstlineno for code in codes if code.co_filename == file]
        with contextlib.suppress(SyntaxError):
            module = ast.parse(text if f"class {cls.__name__}" in text else "")
            for name, node in reversed(list(_classes(module, ""))):
                first = min([node.lineno, *(each.lineno for each in node.decorator_list)])
                is_around = all(first <= line <= (node.end_lineno or 0) for line in lines)
                if name == cls.__qualname__ and is_around and _has_members(node, cls):
                    return node
    raise UnwritableError


def methods_of(cls: type) -> Iterator[types.FunctionType]:
    """The functions behind a class's own methods and properties."""
    for member in vars(cls).values():
        if isinstance(member, property):
            member = member.fget
        elif isinstance(member, functools.cached_property):
            member = member.func
        elif isinstance(member, staticmethod | classmethod):
            member = member.__func__
        if inspect.isfunction(member):
            yield inner if inspect.isfunction(inner := inspect.unwrap(member)) else member


def _classes(node: ast.AST, prefix: str) -> Iterator[tuple[str, ast.ClassDef]]:
    """Each class statement, with the qualified name that it gives."""
    for part in ast.iter_child_nodes(node):
        if isinstance(part, ast.ClassDef):
            yield prefix + part.name, part
            yield from _classes(part, f"{prefix}{part.name}.")
        elif isinstance(part, ast.FunctionDef):
            yield from _classes(part, f"{prefix}{part.name}.<locals>.")
        elif not isinstance(part, ast.expr):
            yield from _classes(part, prefix)


def _has_members(node: ast.ClassDef, cls: type) -> bool:
    """Whether a statement binds only names that a class has."""
    fields = getattr(cls, "__dataclass_fields__", ())
    known = {*vars(cls), *fields, *(cls.__members__ if issubclass(cls, enum.Enum) else ())}
    bound = set()
    for statement in node.body:
        match statement:
            case ast.FunctionDef(name) | ast.Assign([ast.Name(name)]):
                bound.add(name)
            case ast.AnnAssign(ast.Name(name)) if fields and name != "_" and name not in known:
                return False
    return all(name in known or name.startswith("_") for name in bound)
