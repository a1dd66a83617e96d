"""The state of the user's modules, as far as a problem's code can reach it.

Pickle sends a module's functions and classes by name, and a worker imports the module afresh. So
whatever was changed after import has to be sent too: globals, class attributes, and the defaults,
closures and code of functions.

`ModuleState` finds these by following names. A module is *reached* when a pickled value belongs to
it, or reached code imports it. A global of a reached module is captured when any reached code
mentions its name, and its value is searched in turn.
"""

from __future__ import annotations

import contextlib
import enum
import functools
import hashlib
import importlib
import inspect
import io
import pickle
import sys
import types
from collections.abc import Collection, Hashable, Iterator
from typing import Any, Literal

import attrs

from stgp.errors import brief
from stgp.interpreters.exports.namespace import SCRIPTS, home_of
from stgp.trees.primitive import Primitive
from stgp.workers.pickling import (
    Pickler,
    defining_module,
    is_imported_user_module,
    module_name_of,
    package_of,
)

_REFLECTION = frozenset({"getattr", "attrgetter", "globals", "vars", "__dict__", "eval", "exec"})
"""Code that mentions one of these may read a global without naming it."""
_METHODS = (types.FunctionType, staticmethod, classmethod, property)
_MAX_PATH = 8
"""How many attributes or items deep to look for picklable parts of an unpicklable object."""


@attrs.frozen
class ValuePath:
    """A place that holds a value: a module, and a path of attributes and items from it."""

    module: str
    path: tuple[tuple[Literal["attribute", "item"], Any], ...] = ()

    def attribute(self, name: str) -> ValuePath:
        return ValuePath(self.module, (*self.path, ("attribute", name)))

    def item(self, key: Hashable) -> ValuePath:
        return ValuePath(self.module, (*self.path, ("item", key)))

    def read(self) -> Any:
        value: Any = importlib.import_module(self.module)
        for kind, key in self.path:
            value = value[key] if kind == "item" else getattr(value, key)
        return value

    def write(self, value: object) -> None:
        owner, (kind, key) = ValuePath(self.module, self.path[:-1]).read(), self.path[-1]
        if kind == "item":
            owner[key] = value
        elif key == "__code__" and owner.__code__ == value:
            pass  # Keep the worker's equal code object, whose file name is right for its machine.
        elif isinstance(owner, type):
            type.__setattr__(owner, key, value)
        else:
            object.__setattr__(owner, key, value)

    def __str__(self) -> str:
        steps = (f"[{brief(key)}]" if kind == "item" else f".{key}" for kind, key in self.path)
        return self.module + "".join(steps)


class _DigestWriter:
    """A file-like object that keeps only a digest of what is written to it."""

    def __init__(self) -> None:
        self.hash = hashlib.sha256()

    def write(self, data: Any) -> None:
        self.hash.update(data.raw() if isinstance(data, pickle.PickleBuffer) else data)


class ModuleState:
    """What some root objects reach in the user's modules, at the moment of construction.

    Attributes:
        values: What a worker must assign, in order to have the same state.
        caches: The memoised functions, whose results in a worker may be out of date.
        unsent: The locations whose values cannot be pickled, each with the reason.
        modules: The names of the user's modules that were reached.
        libraries: The other top-level packages that were reached.
        names: Every name and string that reached code mentions.
        holders: The user's functions, classes and objects that were reached, by `id`.
        digest: Changes when the roots or any of `values` do.

    Args:
        roots: Where to start. Whatever pickling them raises is passed on.
        unloadable: Locations whose values are known to pickle but not to unpickle.
        earlier: A state whose modules and names count as reached.
    """

    def __init__(
        self, roots: object, unloadable: Collection[ValuePath], earlier: ModuleState | None = None
    ) -> None:
        self.values: dict[ValuePath, object] = {}
        self.caches: list[ValuePath] = []
        self.unsent: dict[ValuePath, str] = {}
        self.modules: set[str] = set(earlier.modules if earlier else ())
        self.libraries: set[str] = set(earlier.libraries if earlier else ())
        self.names: set[str] = set(earlier.names if earlier else ())
        self.holders: dict[int, object] = {}
        self._unloadable = unloadable
        self._known_modules: set[str] = set()
        self._visited: set[ValuePath] = set()
        self._expanded: dict[int, object] = {}
        """The objects whose parts were visited, by `id`. Holding them keeps each `id` unique."""
        self._digests = [self._search(roots)]
        while pending := list(self._named_globals()):
            for location, value in pending:
                self._visited.add(location)
                self._capture(location, value)
        self.digest = hashlib.sha256(b"".join(sorted(self._digests))).hexdigest()

    def _named_globals(self) -> Iterator[tuple[ValuePath, object]]:
        """The globals that are reached and not yet visited."""
        for module in sorted(self.modules):
            for name, value in list(getattr(sys.modules.get(module), "__dict__", {}).items()):
                location = ValuePath(module).attribute(name)
                if self._is_named(name, value) and location not in self._visited:
                    yield location, value

    def _is_named(self, name: str, value: object) -> bool:
        """Whether reached code may read a global: by its name or, for data, by reflection."""
        if name.startswith("__") and name.endswith("__"):
            return False
        is_data = not callable(value) and not isinstance(value, types.ModuleType)
        return name in self.names or (is_data and not self.names.isdisjoint(_REFLECTION))

    def _search(self, value: object) -> bytes:
        """Pickle a value, to find what it refers to. The result is the pickle's digest."""
        Pickler(writer := _DigestWriter(), self._observe).dump(value)
        return writer.hash.digest()

    def _search_each(self, *values: object) -> None:
        """Follow what some values refer to, as far as they pickle. They are not sent themselves."""
        for value in values:
            with contextlib.suppress(Exception):
                self._search(value)

    def _observe(self, value: Any) -> None:
        """The pickler's callback: note the code and the module of each object that it meets."""
        if isinstance(value, Primitive):
            value = value.function
        if type(value) is types.FunctionType:
            self._read_code(value)
        if isinstance(value, type | types.FunctionType) or _wrapped(value) is not None:
            module = str(getattr(value, "__module__", None))
            if self._reach(module):
                self.names.add(getattr(value, "__qualname__", "").partition(".")[0])
        elif isinstance(value, types.ModuleType):
            self._reach(module_name_of(value))
            return
        if (origin := module_name_of(value)) in SCRIPTS or origin in self.modules:
            self.holders[id(value)] = value

    def _reach(self, module: str) -> bool:
        """Note that a module is used, and say whether it is the user's."""
        if module not in self._known_modules:
            self._known_modules.add(module)
            if is_imported_user_module(module):
                self.modules.add(module)
            elif module in sys.modules and module not in SCRIPTS:
                self.libraries.add(package_of(module))
        return module in self.modules

    def _read_code(self, function: types.FunctionType) -> bool:
        """Note the names in a function, and say whether the user wrote it."""
        module = defining_module(function)
        if module is not None and module not in SCRIPTS and not self._reach(module):
            return False
        self.holders[id(function)] = function
        names = _names_in(function.__code__)
        self.names |= names
        # Any name may be that of a module which the function imports as it runs.
        parents = (module or "").split(".")
        for prefix in (".".join([*parents[:count], ""]) for count in range(len(parents) + 1)):
            for name in names:
                if prefix + name in sys.modules:
                    self._reach(prefix + name)
        return not function.__code__.co_filename.startswith("<")

    def _capture(self, location: ValuePath, value: Any) -> None:
        """Record a value whole if it can be sent, and otherwise in parts."""
        if _is_defined_at(location, value):
            self._capture_definition(location, value)
            return
        try:
            if location in self._unloadable:
                raise TypeError("it cannot be unpickled")
            if isinstance(value, io.IOBase) and not isinstance(value, io.StringIO | io.BytesIO):
                raise TypeError("it is an open file")
            self._digests.append(str(location).encode() + self._search(value))
            self.values[location] = value
        except Exception as error:
            self._capture_parts(location, value, str(error))

    def _capture_parts(self, location: ValuePath, value: Any, reason: str) -> None:
        """Record the picklable parts of an object, which a worker assigns into its own copy."""
        self._observe(type(value))
        parts: dict[ValuePath, object] = {}
        if isinstance(value, dict):
            parts = {location.item(k): v for k, v in value.items() if type(k) in (str, int)}
        elif isinstance(value, list | tuple):
            parts = {location.item(index): item for index, item in enumerate(value)}
        elif _is_plain_object(value):
            parts = {location.attribute(name): item for name, item in _attributes(value)}
        if not parts or len(location.path) >= _MAX_PATH:
            self.unsent[location] = reason
        elif self._first_expansion(value):
            for part_location, part in parts.items():
                self._capture(part_location, part)

    def _first_expansion(self, value: object) -> bool:
        """Mark an object as expanded into its parts, and say whether it was not already."""
        is_new = id(value) not in self._expanded
        self._expanded[id(value)] = value
        return is_new

    def _capture_definition(self, location: ValuePath, value: Any) -> None:
        """Record the changeable parts of a class or function that a worker gets by importing."""
        if not self._first_expansion(value):
            return
        if isinstance(value, Primitive):
            self._capture_definition(location.attribute("function"), value.function)
        elif isinstance(value, type):
            self._capture_class(location, value)
        elif type(value) is types.FunctionType and self._read_code(value):
            self._capture_function(location, value)
        else:  # A library's wrapper, or generated code.
            if hasattr(value, "cache_clear"):
                self.caches.append(location)
            self._search_each(*(contents for _, contents in _cells(value)))
            self._search_each(*getattr(value, "registry", {}).values())
            if (wrapped := _wrapped(value)) is not None:
                self._capture_definition(location.attribute("__wrapped__"), wrapped)

    def _capture_function(self, location: ValuePath, function: types.FunctionType) -> None:
        for name in "__code__", "__defaults__", "__kwdefaults__":
            self._capture(location.attribute(name), getattr(function, name))
        for index, contents in _cells(function):
            cell = location.attribute("__closure__").item(index)
            self._capture(cell.attribute("cell_contents"), contents)
        for name, value in list(vars(function).items()):
            self._capture(location.attribute(name), value)

    def _capture_class(self, location: ValuePath, cls: type) -> None:
        self._search_each(*cls.__mro__, type(cls))
        for name, member in list(vars(cls).items()):
            if _is_users_attribute(location, cls, name, member):
                self._capture(location.attribute(name), member)
            elif not name.startswith("__annotat"):  # `__annotations__`, or 3.14's `__annotate__`.
                self._search_each(member)


def _is_users_attribute(location: ValuePath, cls: type, name: str, member: object) -> bool:
    """Whether an attribute of the class at a location is not one that Python or a library made."""
    is_enum = isinstance(cls, enum.EnumType)
    is_reserved = name.startswith("_") and (name.endswith("_") or is_enum)
    if isinstance(member, _METHODS):
        return not is_reserved or _is_defined_at(location.attribute(name), member)
    if _wrapped(member) is not None:
        return True
    is_descriptor = hasattr(type(member), "__get__")
    is_enum_member = is_enum and isinstance(member, cls)
    return not (is_reserved or is_descriptor or is_enum_member or name == "_abc_impl")


def _is_defined_at(location: ValuePath, value: object) -> bool:
    """Whether a value is the class or function that importing its module puts at a location."""
    if isinstance(value, Primitive):
        home = value.import_path
    elif isinstance(value, type | types.FunctionType) or _wrapped(value) is not None:
        is_patch = isinstance(value, types.FunctionType) and defining_module(value) in SCRIPTS
        home = None if is_patch else home_of(value)
    else:
        return False
    return home is not None and ".".join(home) == str(location)


def _wrapped(value: object) -> object:
    """What `functools.wraps` says that a callable wraps, or `None`."""
    if not callable(value) or isinstance(value, type):
        return None
    return inspect.getattr_static(value, "__wrapped__", None)


def _is_plain_object(value: object) -> bool:
    """Whether an object is a namespace or of a user's class, so its attributes are safe to set."""
    module = type(value).__module__
    return module in ("types", "argparse", *SCRIPTS) or is_imported_user_module(module)


def _attributes(value: object) -> Iterator[tuple[str, object]]:
    yield from list(getattr(value, "__dict__", {}).items())
    for cls in type(value).__mro__:
        for name, member in vars(cls).items():
            if isinstance(member, types.MemberDescriptorType) and hasattr(value, name):
                yield name, getattr(value, name)


def _cells(function: object) -> Iterator[tuple[int, object]]:
    """The index and the contents of each cell of a closure that is not empty."""
    for index, cell in enumerate(getattr(function, "__closure__", None) or ()):
        try:
            contents = cell.cell_contents
        except ValueError:
            continue
        yield index, contents


@functools.lru_cache(maxsize=4096)
def _names_in(code: types.CodeType) -> frozenset[str]:
    """The globals, attributes, imports and strings in some code, and in the code nested in it."""
    names, constants = set(code.co_names), list(code.co_consts)
    for constant in constants:
        if isinstance(constant, types.CodeType):
            names |= _names_in(constant)
        elif isinstance(constant, tuple | frozenset):
            constants.extend(constant)
        elif isinstance(constant, str):
            names.add(constant)
    return frozenset(names)
