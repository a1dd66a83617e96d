"""Run-time values and their types: testing a value against a type, and converting numbers."""

import functools
import typing
from collections.abc import Callable, Collection, Mapping

import numpy as np

from stgp.types.subtyping import is_subtype
from stgp.types.terms import (
    OBJECT,
    Distinct,
    FunctionType,
    Instance,
    LiteralType,
    Opaque,
    Quantity,
    Refined,
    TupleType,
    Type,
    TypeVariable,
    UnionType,
    members,
    union,
)

INT_MIN, INT_MAX = -(2**63), 2**63 - 1
_NUMPY_NUMBERS = (np.bool_, np.integer, np.floating)


def classes(type_: Type) -> tuple[type, ...]:
    """The classes that values of a type have at run time, or derive from."""
    match type_:
        case Instance(cls) | LiteralType(_, cls):
            return (cls,)
        case Distinct(_, base) | TypeVariable(_, base, ()) | Refined((base,)):
            return classes(base)
        case UnionType(args) | TypeVariable(_, _, args):
            return tuple(dict.fromkeys(cls for arg in args for cls in classes(arg)))
        case TupleType():
            return (tuple,)
        case Quantity():
            return (float,)
    return (object,)


@functools.lru_cache(maxsize=1 << 12)
def converter(type_: Type) -> Callable[[object], object]:
    """A function that converts a number to `type_`, and leaves any other value alone.

    A NumPy scalar becomes Python's, a `bool` an `int` and an `int` a `float`, each only as far as
    it takes to reach a class that the type names.
    """
    return functools.partial(convert, classes(type_))


def convert(wanted: tuple[type, ...], value: object) -> object:
    """Convert a number to one of the `wanted` classes, as `converter` describes."""
    if type(value) in wanted or object in wanted:
        return value
    plain = value.item() if isinstance(value, _NUMPY_NUMBERS) else value
    if type(plain) in wanted:
        return plain
    if type(plain) is bool and int in wanted:
        return int(plain)
    if (type(plain) is bool or type(plain) is int) and float in wanted:
        return float(plain)
    return value


def type_of(value: object) -> Type | None:
    """The type that a value shows by itself, or `None` if it shows none, as `[]` does not."""
    if type(value) is tuple:
        items = [type_of(item) for item in value]
        return None if None in items else TupleType(tuple(item for item in items if item))
    if isinstance(value, list | dict | set | frozenset):
        groups = [value, value.values()] if isinstance(value, dict) else [value]
        found = [[type_of(item) for item in group] for group in groups]
        if not value or any(None in group for group in found):
            return None
        return Instance(type(value), tuple(union(filter(None, group)) for group in found))
    return Instance(type(value))


def is_instance(value: object, type_: Type) -> bool:
    """Whether a value belongs to a type, as far as can be told at run time."""
    value = converter(type_)(value)
    return any(_is_instance_of_member(value, member) for member in members(type_))


def _is_instance_of_member(value: object, type_: Type) -> bool:
    match type_:
        case LiteralType(literal, cls):
            return type(value) is cls and value == literal
        case Distinct(_, base) | TypeVariable(_, base):
            return is_instance(value, base)
        case Refined((base,), promise):
            return is_instance(value, base) and promise.holds(value)
        case TupleType(args):
            return (
                isinstance(value, tuple)
                and len(value) == len(args)
                and all(map(is_instance, value, args))
            )
        case Quantity():
            return isinstance(value, float)
        case FunctionType():
            return callable(value)
        case Instance(cls, args):
            if typing.Protocol in cls.__bases__ or hasattr(cls, "__required_keys__"):
                return True  # Protocols and TypedDicts refuse `isinstance`.
            if type(value) is bool:
                return is_subtype(Instance(bool), type_)
            return isinstance(value, cls) and _items_fit(value, cls, args)
    return isinstance(type_, Opaque)


def _items_fit(value: object, cls: type, args: tuple[Type, ...]) -> bool:
    """Whether the items of a standard container have the types `args`."""
    if not args or cls.__module__ not in ("builtins", "collections", "collections.abc"):
        return True
    if isinstance(value, Mapping) and len(args) == 2:
        return all(is_instance(k, args[0]) and is_instance(v, args[1]) for k, v in value.items())
    if isinstance(value, Collection) and args[0] != OBJECT:
        return all(is_instance(item, args[0]) for item in value)
    return True
