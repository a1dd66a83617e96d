"""Pickling a problem for another process, and telling the user's modules from libraries."""

from __future__ import annotations

import contextlib
import functools
import importlib
import io
import os
import site
import sys
import sysconfig
import types
import typing
from collections.abc import Callable
from typing import Any

import attrs
import cloudpickle

from stgp.interpreters.exports.namespace import SCRIPTS, home_of
from stgp.trees.primitive import Primitive


def is_imported_user_module(name: object) -> bool:
    """Whether a name is that of an imported module of the user's, which is not the running script.

    An installed package is a library, unless it imports stgp.
    """
    if not isinstance(name, str) or name in SCRIPTS or (package := package_of(name)) == "stgp":
        return False
    path = source_path(name)
    return path is not None and (not _is_installed(path) or _imports_stgp(package))


def package_of(module_name: str) -> str:
    return module_name.partition(".")[0]


def module_name_of(value: Any) -> str:
    """The name of a module, or of the one that defines a class, a function or a value's class."""
    cls = type(value)
    if issubclass(cls, types.ModuleType):
        return str(object.__getattribute__(value, "__dict__").get("__name__"))
    definition = value if issubclass(cls, type | types.FunctionType) else cls
    return str(getattr(definition, "__module__", None))


def source_path(module_name: str) -> str | None:
    """The file of an imported module, or the folder of a namespace package."""
    namespace = getattr(sys.modules.get(module_name), "__dict__", {})
    path = namespace.get("__file__") or next(iter(namespace.get("__path__", ())), None)
    return path if isinstance(path, str) else None


def defining_module(function: types.FunctionType) -> str | None:
    """The name of the imported module whose globals a function uses."""
    name: str = function.__globals__.get("__name__", "")
    is_its_own = getattr(sys.modules.get(name), "__dict__", None) is function.__globals__
    return name if is_its_own else None


@functools.cache
def _is_installed(path: str) -> bool:
    folders = [*map(sysconfig.get_path, ("stdlib", "platstdlib")), *site.getsitepackages()]
    roots = {_resolved(folder) + os.sep for folder in folders if folder != sys.prefix}
    parts = _resolved(path).split(os.sep)
    return _resolved(path).startswith(tuple(roots)) or "site-packages" in parts


def _resolved(path: str) -> str:
    return os.path.normcase(os.path.realpath(path))


@functools.cache
def _imports_stgp(package: str) -> bool:
    if package in sys.stdlib_module_names:
        return False
    for name, module in list(sys.modules.items()):
        namespace = getattr(module, "__dict__", {}) if package_of(name) == package else {}
        for value in list(namespace.values()):
            if package_of(module_name_of(value)) == "stgp":
                return True
    return False


class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """cloudpickle, corrected for what a problem holds.

    `observe` is called with each object that is pickled, other than built-in scalars and
    containers.
    """

    def __init__(self, file: object, observe: Callable[[object], None] = lambda _: None) -> None:
        super().__init__(file)
        self._observe = observe
        if script := sys.modules.get("__problem__"):
            cloudpickle.register_pickle_by_value(script)  # A file that a command has loaded.

    def reducer_override(self, value: object) -> object:
        self._observe(value)
        if isinstance(value, types.FunctionType):
            return self._reduce_function(value)
        if type(value).__module__ == "multiprocessing.connection":
            raise TypeError("a pipe's handle means nothing in another process")
        # A primitive or a NewType pickles by name, which fails for one from the user's script.
        if isinstance(value, Primitive) and (
            value.import_path is None or value.import_path[0] in SCRIPTS
        ):
            return Primitive, attrs.astuple(value, recurse=False)
        if isinstance(value, typing.NewType) and home_of(value) is None:
            return typing.NewType, (getattr(value, "__name__", ""), value.__supertype__)
        if isinstance(value, typing.ForwardRef):  # It holds code, and on 3.14 all of its globals.
            return typing.ForwardRef, (value.__forward_arg__,)
        return super().reducer_override(value)

    def _reduce_function(self, function: types.FunctionType) -> object:
        module = defining_module(function)
        if module not in SCRIPTS and home_of(function) is not None:
            return super().reducer_override(function)
        if is_imported_user_module(module):
            # cloudpickle would give a lambda or a closure a private copy of its module's globals.
            state = {name: getattr(function, name) for name in _FUNCTION_ATTRIBUTES}
            args = module, function.__code__
            return _empty_function, args, (state, function.__closure__), None, None, _fill_function
        return super().reducer_override(_with_plain_annotations(function))


_FUNCTION_ATTRIBUTES = (
    *("__name__", "__qualname__", "__module__", "__doc__"),
    *("__defaults__", "__kwdefaults__", "__dict__"),
)


def _empty_function(module: str, code: types.CodeType) -> types.FunctionType:
    """A function on its module's real globals. Its closure is filled later, as it may be cyclic."""
    cells = tuple(types.CellType() for _ in code.co_freevars)
    return types.FunctionType(code, vars(importlib.import_module(module)), closure=cells)


def _fill_function(function: types.FunctionType, state: tuple[dict[str, Any], Any]) -> None:
    attributes, cells = state
    for name, value in attributes.items():
        setattr(function, name, value)
    for cell, original in zip(function.__closure__ or (), cells or (), strict=True):
        with contextlib.suppress(ValueError):  # The cell is empty.
            cell.cell_contents = original.cell_contents


def _with_plain_annotations(function: types.FunctionType) -> types.FunctionType:
    """A copy of a function, without its annotations if Python 3.14 fails to evaluate them."""
    copy = types.FunctionType(function.__code__, function.__globals__, closure=function.__closure__)
    for name in _FUNCTION_ATTRIBUTES:
        setattr(copy, name, getattr(function, name))
    try:
        copy.__annotations__ = function.__annotations__
    except Exception:
        copy.__annotations__ = {}
    return copy


def dumps(content: object) -> bytes:
    Pickler(buffer := io.BytesIO()).dump(content)
    return buffer.getvalue()
