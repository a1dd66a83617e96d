"""`copy.copy`, `copy.deepcopy`, `dataclasses.replace` and `attrs.evolve`."""

from __future__ import annotations

import collections
import copy
import dataclasses
import re
import types
from decimal import Decimal
from fractions import Fraction
from typing import Any

import attrs
import numpy as np

from stgp.compiler.attributes import read_attribute
from stgp.compiler.code import Code
from stgp.compiler.errors import UnsupportedError
from stgp.compiler.families import described, is_plain_class
from stgp.compiler.flow import by_kind
from stgp.compiler.forms import form_of, inline, intrinsic
from stgp.compiler.kinds import IDENTITY_HASH
from stgp.compiler.memory import boxed, fields_of, new_record, read_field, write_field
from stgp.compiler.numbers import bits_of
from stgp.compiler.records import is_generated
from stgp.compiler.runtime.dicts import empty_dict
from stgp.compiler.runtime.intrinsics import for_each_kind, is_struct, raw_bits
from stgp.compiler.subclasses import CONTENTS, own_names
from stgp.compiler.values import Tagged, Unboxed, Value, of_kind

_ATOMIC_CLASSES = (
    str,
    range,
    types.FunctionType,
    int,
    bytes,
    complex,
    Decimal,
    Fraction,
    re.Pattern,
)
_USED_BY_COPY = ("append", "extend", "items", "__setitem__")
"""The methods of a container's subclass that `copy` calls."""
_COPY_HOOKS = (
    "__copy__",
    "__deepcopy__",
    "__reduce__",
    "__reduce_ex__",
    "__setstate__",
    "__getstate__",
)


@intrinsic
def _is_atomic(code: Code, value: Value) -> Value:
    """Whether `copy` returns a value itself, as it does for numbers, strings and functions."""

    def answer(one: Value) -> Value:
        is_fixed = one.cls in _ATOMIC_CLASSES
        return code.literal(is_fixed or one.family.layout in ("scalar", "static"))

    return by_kind(code, value, answer)


@intrinsic
def _is_users_object(code: Code, value: Value) -> Value:
    """Whether a value is an instance of a user's class, which may be a subclass of a container."""
    return by_kind(
        code,
        value,
        lambda one: code.literal(one.family.layout == "object" and is_plain_class(one.cls)),
    )


def _field_names(code: Code, instance: Value) -> list[Any]:
    """Return the names of the fields that an object may have, other than its hash."""
    fields = code.unit.fields(instance.family)
    kind = boxed(code, instance).kind
    return [name for name in fields if name != IDENTITY_HASH and code.unit.read(kind.field(name))]


@intrinsic
def _clone(code: Code, instance: Tagged) -> Value:
    """A shallow copy of an instance of a user's class."""
    cls = instance.cls
    owners = [base for base in cls.__mro__[:-1] if vars(base).keys() & set(_COPY_HOOKS)]
    if not is_plain_class(cls) or any(
        not is_generated(vars(base).get("__getstate__")) for base in owners
    ):
        raise UnsupportedError(f"copying {described(instance.family)} has no native form")
    fields = {name: read_field(code, instance, name) for name in _field_names(code, instance)}
    if CONTENTS in fields:
        if not own_names(cls).isdisjoint(_USED_BY_COPY):
            raise UnsupportedError(f"copying {described(instance.family)} calls its own methods")
        fields[CONTENTS] = code.call(copy.copy, fields[CONTENTS])
    return new_record(code, instance.kind, fields)


@intrinsic
def _copy_fields(code: Code, value: Value, memo: Value) -> Value:
    """Replace each field of a new object, or of a struct, with a deep copy."""

    def copied(name: object, field: Value) -> Value:
        with code.within(name):
            return code.call(_deep_copy, field, memo)

    if value.family.layout == "struct":
        return Unboxed(
            value.family, tuple([copied(*pair) for pair in enumerate(fields_of(code, value))])
        )
    for name in _field_names(code, value):
        write_field(code, boxed(code, value), name, copied(name, read_field(code, value, name)))
    return value


@intrinsic
def _to_memo(code: Code, original: Tagged, result: Tagged) -> Value:
    """Return a copy's address. Its kind is unified with the original's, for `_from_memo`."""
    code.unit.unify(original.kind, result.kind)
    return code.integer(result.bits)


@intrinsic
def _from_memo(code: Code, original: Tagged, address: Value) -> Value:
    """Return the copy at an address from the memo."""
    return of_kind(original.kind, bits_of(address))


@inline
def _deep_copy(value: Any, memo: dict[int, int]) -> Any:
    return for_each_kind(value, lambda one: one if _is_atomic(one) else _copy_parts(one, memo))


def _copy_parts(value: Any, memo: dict[int, int]) -> Any:
    """Deep-copy a value of one kind. `memo` maps each original's address to its copy's."""
    if isinstance(value, np.ndarray):
        return value.copy(order="K")
    if isinstance(value, tuple | types.MethodType) and not _is_users_object(value):
        return _copy_fields(value, memo) if is_struct(value) else tuple(_copies(value, memo))
    if (address := memo.get(raw_bits(value), 0)) != 0:
        return _from_memo(value, address)
    if hasattr(value, "_native_copy"):
        result = value._native_copy(lambda part: _deep_copy(part, memo))
        memo[raw_bits(value)] = _to_memo(value, result)
        return result
    result = _blank(value)
    memo[raw_bits(value)] = _to_memo(value, result)
    if _is_users_object(value):
        _copy_fields(result, memo)
    elif isinstance(value, list | collections.deque):
        result.extend(_copies(value, memo))
    elif isinstance(value, set | frozenset):
        result._update(list(_copies(value, memo)))
    elif isinstance(value, dict):
        for key, item in value.items():
            result[_deep_copy(key, memo)] = _deep_copy(item, memo)
    return result


def _copies(items: Any, memo: dict[int, int]) -> Any:
    for item in items:
        yield _deep_copy(item, memo)


@inline
def _blank(value: Any) -> Any:
    """Return an empty container of a value's class, or a shallow copy of an object."""
    if _is_users_object(value):
        return _clone(value)
    if isinstance(value, list):
        return []
    if isinstance(value, dict):
        return empty_dict(type(value), value._factory)  # type: ignore[attr-defined]
    if isinstance(value, set | frozenset):
        return type(value)()
    if isinstance(value, collections.deque):
        return collections.deque(maxlen=value.maxlen)
    return _clone(value)


@form_of(copy.deepcopy)
@inline
def deep_copy(x: Any) -> Any:
    return _deep_copy(x, {})


@form_of(copy.copy)
@inline
def shallow_copy(x: Any) -> Any:
    return for_each_kind(x, _shallow_copy)


def _shallow_copy(x: Any) -> Any:
    if _is_users_object(x):
        return _clone(x)
    if _is_atomic(x) or isinstance(x, tuple):
        return x
    if isinstance(x, np.ndarray):
        return x.copy(order="K")
    if isinstance(x, list | dict | set | frozenset | collections.deque):
        return x.copy()
    if hasattr(x, "_native_copy"):
        return x._native_copy(lambda part: part)
    return _clone(x)


@form_of(dataclasses.replace)
@intrinsic
def dataclass_replace(code: Code, instance: Value, /, **changes: Value) -> Value:
    def replace(one: Value) -> Value:
        if not dataclasses.is_dataclass(one.cls):
            code.type_error("gives `replace` something other than a dataclass")
        names = [field.name for field in dataclasses.fields(one.cls) if field.init]
        kept = {name: read_attribute(code, one, name) for name in names if name not in changes}
        return code.call(one.cls, **kept, **changes)

    return by_kind(code, instance, replace)


@form_of(attrs.evolve)
@intrinsic
def attrs_evolve(code: Code, instance: Value, /, **changes: Value) -> Value:
    def evolve(one: Value) -> Value:
        if not attrs.has(one.cls):
            code.type_error("gives `evolve` something other than an instance of an attrs class")
        fields = [
            field for field in attrs.fields(one.cls) if field.init and field.alias not in changes
        ]
        kept = {field.alias: read_attribute(code, one, field.name) for field in fields}
        return code.call(one.cls, **kept, **changes)

    return by_kind(code, instance, evolve)
