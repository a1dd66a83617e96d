"""Values as Python expressions."""

from __future__ import annotations

import collections
import dataclasses
import enum
import functools
import inspect
import io
import math
import pickle
import sys
import types
from collections.abc import Callable, Iterable
from typing import Any

import attrs
import numpy as np

from stgp.interpreters.digests import is_users_module
from stgp.interpreters.exports import runtime
from stgp.interpreters.exports.namespace import SCRIPTS
from stgp.interpreters.isolation.copying import fields_of
from stgp.interpreters.isolation.graph_copy import ATOMS
from stgp.signatures import signature_of
from stgp.types.promises import unrefined
from stgp.types.terms import OBJECT, Distinct, Instance, TupleType, Type, members, spell
from stgp.types.values import is_instance, type_of

_LITERALS = ATOMS | {list, tuple, set, frozenset, dict, functools.partial}
_SCALARS = (enum.Enum, np.bool_, np.integer, np.float32, np.float64)


class UnwritableError(Exception):
    """No expression can be written that would recreate a value."""


@attrs.frozen
class Literals:
    """Writes values and types as Python expressions.

    Attributes:
        refer: Gives the name of a class, a function or any other object that has no literal.
        aliased: The `id` of each container to name with `refer`, so that all its holders share it.
        written: Collects each mutable container, once for each time that it is written out.
    """

    refer: Callable[[object], str]
    aliased: frozenset[int] = frozenset()
    written: list[object] = attrs.Factory(list)

    @property
    def repeated(self) -> frozenset[int]:
        """The `id` of each mutable container that was written out more than once."""
        counts = collections.Counter(map(id, self.written))
        return frozenset(key for key, count in counts.items() if count > 1)

    def type(self, type_: Type) -> str:
        return spell(unrefined(type_), self.refer)

    @staticmethod
    def is_literal(value: object) -> bool:
        """Whether a value is written out in place, and not named through `refer`."""
        if type(value) is np.ndarray:
            return value.dtype.kind in "biuf"
        is_named_tuple = isinstance(value, tuple) and hasattr(value, "_fields")
        return type(value) in _LITERALS or isinstance(value, _SCALARS) or is_named_tuple

    def value(self, value: Any, type_: Type = OBJECT) -> str:
        """An expression for a value, which a type checker will take to have the type `type_`."""
        return self.refer(value) if id(value) in self.aliased else self.in_place(value, type_)

    def in_place(self, value: Any, type_: Type = OBJECT) -> str:
        """The same as `value`, but written out even if the container is in `aliased`."""
        if type(value) in (list, dict, set, np.ndarray) and self.is_literal(value):
            self.written.append(value)
        holders = [member for member in members(unrefined(type_)) if is_instance(value, member)]
        own_type = type_of(value)
        type_ = own_type if own_type and own_type in holders else next(iter(holders), OBJECT)
        if isinstance(type_, Distinct):
            return f"{self.refer(type_.source)}({self.in_place(value, type_.base)})"
        if type(value) in (list, tuple, set, frozenset, dict):
            return self._container(value, type_)
        if type(value) is float and not math.isfinite(value):
            return f'float("{value}")'
        if type(value) is complex:
            return f"complex({self.value(value.real)}, {self.value(value.imag)})"
        if value is None or type(value) in (bool, int, float, str, bytes, range):
            return repr(value)
        return self._object(value)

    def _container(self, value: Any, type_: Type) -> str:
        cls = type(value)
        args = type_.args if isinstance(type_, Instance | TupleType) else ()
        if cls is dict:
            keys, items = args if len(args) == 2 else (OBJECT, OBJECT)
            pairs = (f"{self.value(k, keys)}: {self.value(v, items)}" for k, v in value.items())
            text = "{" + ", ".join(pairs) + "}"
        else:
            inner = args if isinstance(type_, TupleType) else (args or (OBJECT,))[:1] * len(value)
            texts = list(map(self.value, value, inner))
            if cls is tuple:
                return f"({', '.join(texts)}{',' * (len(texts) == 1)})"
            text = f"[{', '.join(texts if cls is list else sorted(texts))}]"
        if args and type_ != type_of(value):
            return f"{self.type(Instance(cls, args))}({text if value else ''})"
        return text if cls in (list, dict) else f"{cls.__name__}({text})"

    def _object(self, value: Any) -> str:
        if isinstance(value, enum.Enum):
            owner, name = self.refer(type(value)), value.name or ""
            return (
                f"{owner}.{name}" if name.isidentifier() else f"{owner}({self.value(value.value)})"
            )
        if type(value) is np.ndarray and value.dtype.kind in "biuf":
            order = {"order": "F"} if value.flags.fnc else {}  # Layout changes how sums round.
            rows = self._called(np.array, [value.tolist()], {"dtype": value.dtype.name, **order})
            return rows if value.size else f"{rows}.reshape({value.shape})"
        if isinstance(value, np.bool_ | np.integer | np.float32 | np.float64):
            return self._called(type(value), [value.item()], {})
        if type(value) is functools.partial:
            return self._called(functools.partial, [value.func, *value.args], value.keywords)
        if isinstance(value, tuple) and hasattr(value, "_fields"):
            return self._called(type(value), value, {})
        return self.refer(value)

    def instance(self, value: Any) -> str:
        """An expression that recreates an object as it is now, for `refer` to give a name to."""
        cls = type(value)
        if isinstance(value, types.MethodType | types.BuiltinFunctionType):
            owner, name = value.__self__, value.__name__
            if getattr(owner, name, None) == value and not isinstance(owner, types.ModuleType):
                is_shared = isinstance(owner, list | dict | set)
                return f"{self.refer(owner) if is_shared else self.value(owner)}.{name}"
            if isinstance(value, types.MethodType):
                return self._called(types.MethodType, [value.__func__, owner], {})
        elif cls is collections.defaultdict:
            return self._called(cls, [value.default_factory, dict(value)], {})
        elif cls is collections.deque:
            return self._called(cls, [list(value), value.maxlen], {})
        elif cls in (collections.Counter, collections.OrderedDict):
            return self._called(cls, [dict(value)], {})
        elif cls is types.SimpleNamespace:
            return self._called(cls, [], vars(value))
        elif cls is object:
            return "object()"
        elif (fields := fields_of(value)) is not None and is_users_class(cls):
            if (keywords := _constructor_keywords(cls, fields)) is not None:
                return self._called(cls, [], keywords)
            return self._called(runtime.restored, [cls, fields], {})
        return self._called(pickle.loads, [_pickled(value)], {})

    def _called(self, function: object, args: Iterable[object], keywords: dict[str, object]) -> str:
        texts = [*map(self.value, args), *(f"{k}={self.value(v)}" for k, v in keywords.items())]
        return f"{self.refer(function)}({', '.join(texts)})"


def is_users_class(cls: type) -> bool:
    module = sys.modules.get(cls.__module__)
    return module is None or is_users_module(vars(module))


def _constructor_keywords(cls: Any, fields: dict[str, object]) -> dict[str, object] | None:
    """The arguments that give an object its fields, if its constructor only stores them."""
    if attrs.has(cls):
        names = {f.name: f.alias for f in attrs.fields(cls) if f.init and not f.converter}
    elif dataclasses.is_dataclass(cls):
        names = {field.name: field.name for field in dataclasses.fields(cls) if field.init}
    else:
        return None
    hooks = "__post_init__", "__attrs_post_init__", "__attrs_pre_init__"
    written = (
        getattr(getattr(cls, name), "__code__", None) for name in ("__init__", "__setattr__")
    )
    is_plain = (
        names.keys() == fields.keys()
        and not any(hasattr(cls, hook) for hook in hooks)
        and not any(code and code.co_qualname.startswith(_own_prefixes(cls)) for code in written)
        and set(signature_of(cls).parameters) == set(names.values())
        and not any(hasattr(inspect.getattr_static(cls, n, None), "fset") for n in names)
    )
    return {names[name]: fields[name] for name in names} if is_plain else None


def _own_prefixes(cls: type) -> tuple[str, ...]:
    """How `co_qualname` starts for a method from a class's source, but not a generated one."""
    return tuple(f"{base.__qualname__}." for base in cls.__mro__)


class _Pickler(pickle.Pickler):
    def reducer_override(self, thing: object) -> Any:
        owner = thing if isinstance(thing, type | types.FunctionType) else type(thing)
        if owner.__module__ in SCRIPTS:  # No other process could find it.
            raise UnwritableError
        return NotImplemented


def _pickled(value: object) -> bytes:
    """The pickle of an object whose internals are unknown, such as a library's fitted model."""
    try:
        _Pickler(buffer := io.BytesIO(), 4).dump(value)
    except (pickle.PickleError, TypeError, AttributeError, ValueError, RecursionError):
        raise UnwritableError from None
    return buffer.getvalue()
