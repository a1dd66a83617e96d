"""Values as Python expressions."""

from __future__ import annotations

import dataclasses
import enum
import functools
import math
import types
from collections.abc import Callable, Iterable
from typing import Any

import attrs
import numpy as np

from stgp.types.terms import OBJECT, Distinct, Instance, TupleType, Type, members, spell
from stgp.types.values import is_instance, type_of


class UnwritableError(Exception):
    """A value has no expression that would make it again."""


@attrs.frozen
class Literals:
    """`refer` gives the name of a class, a function or another thing that is not data."""

    refer: Callable[[object], str]

    def type(self, type_: Type) -> str:
        return spell(type_, self.refer)

    def value(self, value: Any, type_: Type = OBJECT) -> str:
        """An expression that a type checker takes to be of a type."""
        holders = [member for member in members(type_) if is_instance(value, member)]
        type_ = type_of(value) if type_of(value) in holders else next(iter(holders), OBJECT)  # type: ignore[assignment]
        if isinstance(type_, Distinct):
            return f"{self.refer(type_.source)}({self.value(value, type_.base)})"
        if type(value) in (list, tuple, set, frozenset, dict):
            return self._container(value, type_)
        if type(value) is float and not math.isfinite(value):
            return f'float("{value}")'
        if value is None or type(value) in (bool, int, float, complex, str, bytes, range):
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
            rows = self._called(np.array, [value.tolist()], {"dtype": value.dtype.name})
            return rows if value.size else f"{rows}.reshape({value.shape})"
        if isinstance(value, np.bool_ | np.integer | np.float32 | np.float64):
            return self._called(type(value), [value.item()], {})
        if isinstance(value, functools.partial):
            return self._called(functools.partial, [value.func, *value.args], value.keywords)
        if isinstance(value, types.MethodType):
            return f"{self.value(value.__self__)}.{value.__name__}"
        if isinstance(value, tuple) and hasattr(value, "_fields"):
            return self._called(type(value), value, {})
        if attrs.has(type(value)):
            fields = {f.alias: getattr(value, f.name) for f in attrs.fields(type(value)) if f.init}
            return self._called(type(value), [], fields)
        if dataclasses.is_dataclass(value) and not isinstance(value, type):
            fields = {f.name: getattr(value, f.name) for f in dataclasses.fields(value) if f.init}
            return self._called(type(value), [], fields)
        if callable(value) and hasattr(value, "__name__"):
            return self.refer(value)
        raise UnwritableError

    def _called(self, function: object, args: Iterable[object], keywords: dict[str, object]) -> str:
        texts = [*map(self.value, args), *(f"{k}={self.value(v)}" for k, v in keywords.items())]
        return f"{self.refer(function)}({', '.join(texts)})"
