"""Checks, cheap enough for every call, that the globals that were compiled in are unchanged.

Other kernels check their `Watchlist` once for each batch. But the caller of a program may change
anything between two calls, so here each value that was read becomes a *guard*, which native code
tests.
"""

from __future__ import annotations

import collections
import functools
import gc
import struct
import sys
import types
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Any, TypeVar

from stgp.compiler import runtime
from stgp.compiler.code import Code
from stgp.compiler.errors import UnsupportedError
from stgp.compiler.families import family_of
from stgp.compiler.flow import branch, repeat
from stgp.compiler.ir import WORD
from stgp.compiler.numbers import bits_of
from stgp.compiler.source import outer_value
from stgp.compiler.unit import CompilationUnit, Function
from stgp.compiler.values import Value
from stgp.compiler.watching import Watchlist
from stgp.interpreters.entry.cpython import reference_offset

K = TypeVar("K")
T = TypeVar("T")

GUARD = struct.Struct("3q")
"""A guard is three words: a dict, a key, and the expected value, or 0 if the key must be absent.

If the key is 0, the first word is instead the address of a field that must hold the value.
"""

_UNGUARDED = "it reads something that could change unnoticed between two calls"


class Guards(Watchlist):
    """A watchlist that also records which native function made each read."""

    def __init__(self, unit: CompilationUnit) -> None:
        super().__init__()
        self._unit = unit
        self._getters: dict[Hashable, Callable[[], object]] = {}
        self._keys_by_reader = collections.defaultdict[object, set[Hashable]](set)
        self._kept: list[object] = []
        """The objects that guards point to, kept alive so that no other takes their addresses."""

    def read(self, key: Hashable, fetch: Callable[[], T]) -> T:
        value = super().read(key, fetch)
        self._getters.setdefault(key, fetch)
        self._keys_by_reader[self._unit.reader].add(key)
        return value

    def of_functions(self, functions: Mapping[K, Function]) -> dict[K, frozenset[bytes]]:
        """The guards that each of some functions needs. Call it once the unit is compiled.

        Raises `UnsupportedError` if something that was read cannot be guarded.
        """
        outer = [constant.value for constant in self._unit.constants]
        outer += [value for value, _ in self._unit.absorbed.values()]
        tables = _runtime_tables()
        if not all(id(value) in tables or _is_immutable(value) for value in outer):
            raise UnsupportedError(_UNGUARDED)
        guards = {key: self._guards_of(fetch) for key, fetch in self._getters.items()}
        if self.has_changed():
            raise UnsupportedError("a global was changed while it was being compiled")
        reads = {
            name: {
                key
                for callee in self._unit.reachable([own])
                for key in self._keys_by_reader[callee]
            }
            for name, own in functions.items()
        }
        unattributed = set(guards).difference(*reads.values())
        return {
            name: frozenset(guard for key in keys | unattributed for guard in guards[key])
            for name, keys in reads.items()
        }

    def _guards_of(self, fetch: Callable[[], object]) -> list[bytes]:
        """The guards for one read. Raises `UnsupportedError` for an unknown kind of read."""
        if not isinstance(fetch, functools.partial):
            raise UnsupportedError(_UNGUARDED)
        value, owner = fetch(), getattr(fetch.func, "__self__", None)
        match fetch.args:
            case (function, name) if fetch.func is outer_value:
                cells = dict(
                    zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
                )
                if name in cells:
                    return self._field(cells[name], value)
                return self._lookups([function.__globals__, function.__builtins__], name, value)
            case (types.FunctionType() as function, "__code__" | "__defaults__"):
                if not function.__kwdefaults__:
                    # Giving defaults to a function that has none cannot change a valid call.
                    return [] if value is None else self._field(function, value)
            case (types.ModuleType() as module, name) if fetch.func is getattr:
                return self._lookups([vars(module)], name, value)
            case (type() as cls, name) if fetch.func is getattr:
                return self._lookups(
                    [_dict_behind(vars(base)) for base in cls.__mro__], name, value
                )
            case (name,) if isinstance(owner, types.MappingProxyType):
                return self._lookups([_dict_behind(owner)], name, value)
        raise UnsupportedError(_UNGUARDED)

    def _field(self, holder: object, value: object) -> list[bytes]:
        self._kept += holder, value
        return [GUARD.pack(id(holder) + reference_offset(holder, value), 0, id(value))]

    def _lookups(self, scopes: Iterable[Any], name: str, value: object) -> list[bytes]:
        """The guards for a search of `scopes` for `name`, which found `value`, or `None`."""
        guards, found = [], None
        for scope in scopes:
            if type(scope) is not dict:
                raise UnsupportedError(_UNGUARDED)
            found = scope.get(name)
            self._kept += scope, name, found
            guards.append(GUARD.pack(id(scope), id(name), id(found) if name in scope else 0))
            if name in scope:
                break
        if found is not value:  # It came from a descriptor or a `__getattr__`.
            raise UnsupportedError(_UNGUARDED)
        return guards


def write_tests(code: Code, guards: str, count: str, fail: Callable[[], object]) -> None:
    """Write a test of an array of guards. `fail` writes the code for a broken one, and exits."""

    def test(index: str) -> None:
        guard = code.op("add", guards, code.op("mul", index, GUARD.size))
        holder, key, expected = (code.load(guard, WORD * at) for at in range(3))

        def look_up() -> Value:
            arguments = ("i64", holder), ("i64", key)
            return code.integer(code.call_python_api("i64", "PyDict_GetItemWithError", *arguments))

        is_field = code.op("icmp eq", key, 0)
        found = branch(code, is_field, lambda: code.integer(code.load(holder)), look_up)
        code.when(code.op("icmp ne", bits_of(found), expected), fail)

    repeat(code, count, test)


def _dict_behind(proxy: Mapping[str, object]) -> object:
    """The namespace of a class, which `vars` gives only as a proxy."""
    return next(iter(gc.get_referents(proxy)), None)


def _runtime_tables() -> set[int]:
    """The `id` of each global of the compiler's runtime library. Nothing changes those."""
    own = [m for name, m in list(sys.modules.items()) if name.startswith(runtime.__name__)]
    return {id(value) for module in own for value in vars(module).values()}


def _is_immutable(value: object) -> bool:
    if type(value) is tuple or type(value) is frozenset:
        return all(map(_is_immutable, value))
    return type(value) is str or family_of(value).layout in ("scalar", "static")
