"""Checksums of values and of code, which tell whether a stored run still matches its problem.

A checksum must be the same in every process and on every platform. So it covers no address, module
name or iteration order of a set, and it rounds off the last bits of floats, in which maths
libraries differ. Stored files hold these checksums: a change to the encoding invalidates them.
"""

from __future__ import annotations

import ast
import collections
import contextlib
import copy
import dataclasses
import enum
import functools
import hashlib
import io
import logging
import pathlib
import platform
import random
import sys
import sysconfig
import types
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from stgp.compiler.errors import UnsupportedError
from stgp.compiler.source import definition_of, outer_value
from stgp.interpreters.isolation.copying import fields_of
from stgp.interpreters.isolation.graph_copy import code_names
from stgp.trees.primitive import Primitive

INSTALLED = tuple({sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")})
"""The folders of Python's own modules and of installed packages."""

_DROPPED_BITS = 12
"""How many low bits of each float in an array are rounded off."""
_MAX_NESTING = 100
_MAX_NAMED_ITEMS = 100
"""A smaller dict with string keys gets a checksum for each item, so a message can name the item."""
_RESOURCES = (types.ModuleType, io.IOBase, logging.Logger, pathlib.PurePath)
_GENERATORS = (random.Random, np.random.Generator, np.random.RandomState)


def is_users_module(names: Mapping[str, object]) -> bool:
    """Whether `names` are the globals of a script, a notebook or a module that is not installed."""
    name, file = str(names.get("__name__")), names.get("__file__")
    if name.partition(".")[0] in ("stgp", *sys.builtin_module_names):
        return False
    return not str(file).startswith(INSTALLED)


def digest(value: object) -> str:
    """A checksum of a value's content. Open files, locks and caches do not count."""
    return hashlib.sha256(_Encoder().encode(value)).hexdigest()[:16]


def code_digests(roots: Mapping[str, object]) -> dict[str, str]:
    """Checksums of the user's code that `roots` can reach, and of each value that the code reads.

    Each key describes its item for an error message, as in "the code of fitness". Random number
    generators are left out.
    """
    found: dict[str, str] = {}
    seen: dict[int, object] = {}
    waiting = collections.deque(roots.items())
    while waiting:
        name, value = waiting.popleft()
        if isinstance(value, _GENERATORS + _RESOURCES):
            continue
        if isinstance(value, types.FunctionType):
            text, is_source = _code_text(value)
            version = "" if is_source else f" under Python {platform.python_version()}"
            found[f"the code of {name}{version}"] = digest(text)
        elif (parts := _named_parts(value)) is None:
            found[f"the value of {name}"] = digest(value)
            continue
        if id(value) not in seen:
            seen[id(value)] = value
            if isinstance(value, types.FunctionType):
                waiting += ((f"{key} in {name}", part) for key, part in _outer_values(value))
            else:
                waiting += ((f"{name}.{key}", part) for key, part in (parts or {}).items())
    return found


def _named_parts(value: Any) -> dict[str, object] | None:
    """The parts of a value that get checksums of their own, or `None` if it gets only one."""
    if isinstance(value, Primitive):
        return {"function": value.function}
    if isinstance(value, functools.partial):
        args = {f"args[{index}]": arg for index, arg in enumerate(value.args)}
        return {"func": value.func, **args, **value.keywords}
    if isinstance(value, types.MethodType):
        return {"__func__": value.__func__, "__self__": value.__self__}
    if isinstance(value, staticmethod | classmethod) or hasattr(type(value), "cache_info"):
        return {"__wrapped__": value.__wrapped__}
    if (
        type(value) is dict
        and len(value) < _MAX_NAMED_ITEMS
        and all(type(key) is str for key in value)
    ):
        return dict(value)
    cls = value if isinstance(value, type) else type(value)
    module = sys.modules.get(cls.__module__)
    if isinstance(value, enum.Enum) or (module and not is_users_module(vars(module))):
        return None
    if value is not cls:
        fields = _significant_fields(value)
        return None if fields is None else {**fields, "__class__": cls}
    members = (item for base in cls.__mro__[-2::-1] for item in vars(base).items())
    return {n: each for n, each in members if not n.startswith("_") or n == "__call__"}


def _outer_values(function: types.FunctionType) -> Iterator[tuple[str, object]]:
    """The names and values of the globals, closure variables and defaults that a function reads.

    Variables that the function assigns are left out, since they change as it runs.
    """
    code = function.__code__
    is_users = is_users_module(function.__globals__)
    names = {*code.co_freevars, *(code_names(code, "LOAD_GLOBAL") if is_users else ())}
    for name in sorted(names - code_names(code, "STORE_GLOBAL") - code_names(code, "STORE_DEREF")):
        with contextlib.suppress(KeyError, ValueError):  # It is not defined yet.
            yield name, (value := outer_value(function, name))
            if isinstance(value, types.ModuleType) and is_users_module(vars(value)):
                read = code_names(code, "LOAD_ATTR") | code_names(code, "LOAD_METHOD")
                yield from ((f"{name}.{n}", vars(value)[n]) for n in sorted(read & {*vars(value)}))
    yield from ((f"default {n}", each) for n, each in enumerate(function.__defaults__ or (), 1))
    yield from (function.__kwdefaults__ or {}).items()


def _code_text(function: types.FunctionType) -> tuple[str, bool]:
    """A function's statements without comments or docstring, and `True`.

    If there is no source, it returns a text of the bytecode, and `False`.
    """
    if not is_users_module(function.__globals__):
        return function.__name__, True
    try:
        node = definition_of(function)
    except UnsupportedError:
        return _bytecode_text(function.__code__), False
    body = node.body if isinstance(node.body, list) else [node.body]
    has_docstring = isinstance(node, ast.FunctionDef) and ast.get_docstring(node) is not None
    return "\n".join(map(ast.unparse, body[has_docstring:])), True


def _bytecode_text(code: types.CodeType) -> str:
    constants = [
        _bytecode_text(each) if isinstance(each, types.CodeType) else digest(each)
        for each in code.co_consts
    ]
    return repr((code.co_code, code.co_names, constants))


def _significant_fields(value: Any) -> dict[str, object] | None:
    """Like `fields_of`, without caches and without fields that equality ignores."""
    # Stored checksums describe a frozen dataclass with slots through its hooks.
    if (fields := fields_of(value, ignores_dataclass_hooks=False)) is None:
        return None
    cls: Any = type(value)
    ignored = {f.name for f in attrs.fields(cls) if not f.eq} if attrs.has(cls) else set()
    if dataclasses.is_dataclass(cls):
        ignored = {field.name for field in dataclasses.fields(cls) if not field.compare}
    return {
        name: fields[name]
        for name in sorted(fields.keys() - ignored)
        if not isinstance(getattr(cls, name, None), functools.cached_property)
        and not (name.startswith("_") and ("cache" in name or "memo" in name))
    }


class _Encoder:
    """Turns a value into canonical bytes. A container or an object becomes a hash of its parts."""

    def __init__(self) -> None:
        self._in_progress: list[int] = []
        self._done: dict[int, tuple[object, bytes]] = {}

    def encode(self, value: Any) -> bytes:
        cls = type(value)
        if cls is float:
            return f"{value:.12g}".encode()
        if value is None or cls in (bool, str, bytes, range):
            return ascii(value).encode()
        if cls is int:
            return hex(value).encode()
        if id(value) in self._in_progress or len(self._in_progress) > _MAX_NESTING:
            return b"..."
        if id(value) not in self._done:
            self._in_progress.append(id(value))
            parts = b",".join([cls.__name__.encode(), *self._parts(value)])
            self._in_progress.pop()
            self._done[id(value)] = value, hashlib.sha256(parts).digest()
        return self._done[id(value)][1]

    def _parts(self, value: Any) -> Iterable[bytes]:
        encode = self.encode
        if isinstance(value, tuple | list):
            return list(map(encode, value))
        if isinstance(value, set | frozenset):
            return sorted(map(encode, value))
        if isinstance(value, dict):
            return sorted(encode(key) + b":" + encode(item) for key, item in value.items())
        if isinstance(value, np.ndarray | np.generic):
            return self._array(np.asarray(value))
        if isinstance(value, enum.Enum):
            return encode(value.name), encode(value.value)
        if isinstance(value, _RESOURCES):
            return ()
        if isinstance(value, types.FunctionType):
            text, is_source = _code_text(value)
            cells = [
                each for name, each in _outer_values(value) if name in value.__code__.co_freevars
            ]
            return encode(text if is_source else None), encode(cells), encode(value.__defaults__)
        if isinstance(value, type | types.BuiltinFunctionType | np.ufunc):
            return (encode(value.__name__),)
        if type(value).__module__.partition(".")[0] == "pandas" and hasattr(value, "to_numpy"):
            axes = [np.asarray(axis) for axis in getattr(value, "axes", ())]
            return encode(value.to_numpy()), encode(axes)
        if (fields := _significant_fields(value)) is not None:
            return (encode(fields),)
        try:
            recipe = value.__reduce_ex__(2)
        except (TypeError, copy.Error):  # A lock or the like, which has no content.
            return ()
        parts = [recipe] if isinstance(recipe, str) else recipe[1:]
        return [encode(list(part) if isinstance(part, Iterator) else part) for part in parts]

    def _array(self, array: NDArray[Any]) -> Iterable[bytes]:
        kind = array.dtype.kind
        if kind in "fc":
            floats = (
                np.array(array, "<f8" if kind == "f" else "<c16", order="C").ravel().view("<f8")
            )
            bits = np.where(np.isnan(floats), np.nan, floats).view("<u8")
            data = ((bits + (1 << _DROPPED_BITS - 1)) >> _DROPPED_BITS).tobytes()
        elif kind in "biumM":
            data = array.astype("<i8").tobytes()
        else:
            data = self.encode(array.tolist())
        return kind.encode(), self.encode(array.shape), data
