"""What the definition of a record class shows: a dataclass, an attrs class or a named tuple."""

import dataclasses
import inspect
import types
import typing
from typing import Any

import attrs

from stgp.compiler.families import is_named_tuple
from stgp.compiler.records import is_generated
from stgp.interpreters.isolation.copying import is_frozen_class
from stgp.interpreters.isolation.graph_copy import is_immutable_class

_IMMUTABLE_IF_ARGUMENTS_ARE = (tuple, frozenset, typing.Union, types.UnionType)


def is_deeply_immutable(annotation: Any, assumed: frozenset[type] = frozenset()) -> bool:
    """Whether no value of an annotation can change, or hold anything that can.

    A record must be frozen, as must its subclasses. `assumed` are the records that are being
    examined, which a recursive one refers to.
    """
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if origin is typing.Literal or annotation is ...:
        return True
    if origin in _IMMUTABLE_IF_ARGUMENTS_ARE:
        return bool(arguments) and all(is_deeply_immutable(each, assumed) for each in arguments)
    if isinstance(annotation, typing.NewType):
        return is_deeply_immutable(annotation.__supertype__, assumed)
    if origin is not None or not isinstance(annotation, type):
        return False
    if is_immutable_class(annotation) or annotation in assumed:
        return True
    fields = _field_types(annotation)
    parts: list[object] = [*(fields or ()), *type.__subclasses__(annotation)]
    return fields is not None and all(is_deeply_immutable(p, assumed | {annotation}) for p in parts)


def _field_types(cls: Any) -> list[object] | None:
    """The annotations of a frozen record's fields, or `None` if it is not one or lacks any."""
    if is_named_tuple(cls):
        names = cls._fields
    elif is_frozen_class(cls) and only_stores_arguments(cls):
        fields = attrs.fields(cls) if attrs.has(cls) else dataclasses.fields(cls)
        names = [field.name for field in fields]
    else:
        return None
    try:
        hints = typing.get_type_hints(cls)
        return [hints[name] for name in names]
    except (NameError, KeyError, TypeError):
        return None


def only_stores_arguments(cls: Any) -> bool:
    """Whether calling a class gives its arguments to none of the user's code."""
    if is_named_tuple(cls):
        return True
    if attrs.has(cls) and any(field.converter or field.validator for field in attrs.fields(cls)):
        return False
    setter = inspect.getattr_static(cls, "__setattr__")
    return (
        (dataclasses.is_dataclass(cls) or attrs.has(cls))
        and is_generated(inspect.getattr_static(cls, "__init__"))
        and inspect.getattr_static(cls, "__new__") is object.__new__
        and (setter is object.__setattr__ or is_generated(setter))
        and not any(hasattr(cls, hook) for hook in ("__post_init__", "__attrs_post_init__"))
    )
