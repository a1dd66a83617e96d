"""Classifies Python objects into families, and takes them apart into fields.

`absorbing` and `packing` both use this, so that they agree on how each object is represented.
"""

from __future__ import annotations

import enum
import functools
import logging
import operator
import sys
import types
import typing
from collections.abc import Hashable
from typing import Any

import numpy as np

from stgp.compiler.errors import NoNativeFormError
from stgp.compiler.forms import Intrinsic, find_form, find_stand_in
from stgp.compiler.kinds import (
    BYTES,
    COMPLEX,
    LIST,
    MAX_STRUCT_TUPLE,
    METHOD,
    RANGE,
    SLICE,
    STRING,
    TUPLE,
    Family,
    Identity,
    Keywords,
    Sentinel,
    array_family,
    scalar_family,
    static_family,
    tuple_family,
)
from stgp.compiler.scalars import Class, is_numpy, is_scalar, is_scalar_class, memoised
from stgp.compiler.subclasses import (
    CONTENTS,
    SetContents,
    container_base,
    contents_to_pack,
    unsupported_override,
)

MAX_ARRAY_DIMENSIONS = 4

_LIBRARIES = sys.stdlib_module_names | {
    *("numpy", "scipy", "pandas", "polars", "sklearn", "sympy", "numba", "matplotlib"),
    *("torch", "jax", "tensorflow", "gym", "gymnasium", "networkx", "simpy", "attr", "attrs"),
}
"""Packages whose Python source is not worth trying to compile."""

_PLAIN_BASES = {"abc.ABC", "typing.Generic", "typing.Protocol", "types.SimpleNamespace"}
_VALUE_CLASSES = {
    *("fractions.Fraction", "decimal.Decimal", "re.Pattern", "re.Match", "re.RegexFlag"),
    *("numpy.complex64", "numpy.complex128", "uuid.UUID"),
}
"""Immutable classes whose operators and methods are all pure, by name to save importing them."""
_HOOKS = ("__getattribute__", "__del__", "__new__")
_WITH_FIXED_PARTS = (str, bytes, complex, range, np.ndarray)
_STATIC = (
    *(type, types.ModuleType, types.FunctionType, types.BuiltinFunctionType, np.ufunc, np.dtype),
    *(types.MethodDescriptorType, types.WrapperDescriptorType, types.GenericAlias, types.UnionType),
    *(types.NotImplementedType, types.EllipsisType, typing.NewType, type(np.mean)),
    *(Intrinsic, Sentinel, logging.Logger, type(functools.cache(len))),
)


def is_library(target: object) -> bool:
    """Whether a class or a function belongs to the standard library or to a large package."""
    if isinstance(target, types.FunctionType):  # `functools.wraps` copies `__module__`.
        module = target.__globals__.get("__name__", "__main__")
    else:
        module = getattr(target, "__module__", None) or "builtins"
    return str(module).partition(".")[0] in _LIBRARIES


def is_value_class(cls: Class) -> bool:
    return f"{cls.__module__}.{cls.__name__}" in _VALUE_CLASSES


def is_library_value(family: Family) -> bool:
    """Whether a family is foreign, but Python can operate on it in callbacks; see `foreign`.

    That includes arrays of complex numbers, which callbacks are given read-only.
    """
    return family.layout == "foreign" and (family.detail is complex or is_value_class(family.cls))


def is_named_tuple(cls: Class) -> bool:
    """Whether a class is a named tuple, with no constructor or sequence method of its own."""
    constructors = [base for base in cls.__mro__[:-2] if "__new__" in vars(base)]
    return (
        issubclass(cls, tuple)
        and len(constructors) == 1
        and (fields := vars(constructors[0]).get("_fields")) is not None
        and cls.__init__ is object.__init__
        and all(getattr(cls, name) is getattr(constructors[0], name) for name in fields)
        and not _overridden_sequence_method(cls)
    )


def _overridden_sequence_method(cls: Class) -> str | None:
    """Name a tuple's override that CPython's own code calls in some places and not in others."""
    names = "__iter__", "__len__", "__getitem__"
    return next((name for name in names if getattr(cls, name) is not getattr(tuple, name)), None)


@memoised
def is_plain_class(cls: Class) -> bool:
    """Whether a class is a user's, and its instances have no state but their attributes.

    The contents of a container's subclass count as an attribute; see `subclasses`.
    """
    bases = [base for base in cls.__mro__[:-1] if base is not container_base(cls)]
    return (
        cls is not object
        and not unsupported_override(cls)
        and all(
            f"{base.__module__}.{base.__name__}" in _PLAIN_BASES
            or not (is_library(base) or any(hook in vars(base) for hook in _HOOKS))
            for base in bases
        )
    )


def has_contents(family: Family) -> bool:
    """Whether a family's values are instances of a user's subclass of a container."""
    cls = family.cls
    return family.layout == "object" and container_base(cls) is not None and is_plain_class(cls)


def has_fields(cls: Class) -> bool:
    """Whether a class has a stand-in that represents its instances as objects with fields."""
    return hasattr(find_stand_in(cls), "_to_fields")


def has_one_kind(family: Family) -> bool:
    """Whether all the values of a family share one kind, wherever they are created."""
    if family.layout == "object":
        return is_plain_class(family.cls)
    return family.layout not in ("sequence", "struct") or family.cls in _WITH_FIXED_PARTS


def has_identity(family: Family) -> bool:
    return family.layout in ("object", "foreign") or family == LIST


def family_of(value: Any) -> Family:
    """Return the family of a Python object. It is `foreign` if there is no native form."""
    cls: Class = type(value)
    if is_scalar(value):
        return scalar_family(cls)
    if cls is np.str_:  # See `absorbing.allow_numpy_strings`.
        return STRING
    if cls is list or cls is str:
        return LIST if cls is list else STRING
    if cls is bytes or cls is complex:
        return BYTES if cls is bytes else COMPLEX
    if cls is tuple:
        return tuple_family(len(value)) if len(value) <= MAX_STRUCT_TUPLE else TUPLE
    if isinstance(value, _STATIC) or find_form(value) is not None:
        return static_family(value)
    if is_named_tuple(cls) and not getattr(value, "__dict__", None):
        return tuple_family(len(value), cls)
    if cls is range and all(map(is_scalar, (value.start, value.stop, value.step))):
        return RANGE
    if cls is SetContents:
        return Family(set, family_of(set()).layout)
    if cls is Keywords:
        return Family(cls, "struct", len(value), tuple(value))
    if cls in (operator.itemgetter, operator.attrgetter):
        keys = value.__reduce__()[1]
        if all(type(key) in (int, str) for key in keys):
            return Family(cls, "struct", 0, keys)
    if cls is slice or cls is types.MethodType:
        return SLICE if cls is slice else METHOD
    if cls is np.ndarray and _is_plain_array(value):
        return array_family(value.dtype.type, value.ndim)
    if cls is np.ndarray and value.dtype.kind == "c":
        return Family(cls, "foreign", value.ndim, complex)
    if has_fields(cls):
        accepts = getattr(find_stand_in(cls), "_accepts", None)
        return Family(cls, "object" if accepts is None or accepts(value) else "foreign")
    if is_plain_class(cls):
        return Family(cls, "object")
    return Family(cls, "foreign")


def _is_plain_array(array: Any) -> bool:
    element = array.dtype.type
    return bool(
        is_numpy(element)
        and is_scalar_class(element)
        and array.dtype.isnative
        and array.flags.aligned
        and array.ndim <= MAX_ARRAY_DIMENSIONS
    )


def parts_of(value: Any, family: Family) -> dict[Hashable, object]:
    """The fields of a struct or an object, other than an array."""
    if has_contents(family):
        return {**attributes_of(value), CONTENTS: contents_to_pack(value)}
    if isinstance(value, SetContents):
        value = value.instance
    if isinstance(value, tuple):
        return dict(enumerate(value))
    if isinstance(value, Keywords):
        return dict(enumerate(value.values()))
    if family.layout == "struct" and not family.size:
        return {}
    if isinstance(value, range | slice):
        return {0: value.start, 1: value.stop, 2: value.step}
    if family == COMPLEX:
        return {0: value.real, 1: value.imag}
    if family == METHOD:
        return {0: value.__func__, 1: value.__self__}
    if has_fields(family.cls):
        return dict(find_stand_in(family.cls)._to_fields(value))
    return attributes_of(value)


def attributes_of(value: object) -> dict[Hashable, object]:
    """Return the attributes that are stored in an instance of a user's class."""
    slots = {name: getattr(value, name) for name in _slots(type(value)) if hasattr(value, name)}
    return {**getattr(value, "__dict__", {}), **slots}


@memoised
def _slots(cls: Class) -> list[str]:
    members = (item for base in cls.__mro__ for item in vars(base).items())
    return [
        name
        for name, member in members
        if isinstance(member, types.MemberDescriptorType) and name != "__dict__"
    ]


def no_native_form(family: Family, verb: str = "uses") -> NoNativeFormError:
    """Return the refusal for code that operates on a value that only Python can handle."""
    reason = f"it {verb} {described(family)}, which has no native form"
    cause = _obstacle(family.cls)
    return NoNativeFormError(f"{reason} as {cause}" if cause else reason)


def _obstacle(cls: Class) -> str | None:
    """Say what keeps a user's class from compiling, if that is known."""
    if is_library(cls):
        return None
    if issubclass(cls, enum.Enum):
        return "it is an enum with special methods or unusual values"
    if issubclass(cls, tuple) and (method := _overridden_sequence_method(cls)):
        return f"its class overrides `tuple.{method}`"
    hooks = (
        hook
        for base in cls.__mro__
        if not is_library(base)
        for hook in _HOOKS
        if hook in vars(base)
    )
    if method := next(hooks, None):
        return f"its class defines `{method}`"
    library = next(base for base in cls.__mro__ if is_library(base))
    if library is container_base(cls) and (method := unsupported_override(cls)):
        return f"its class overrides `{library.__name__}.{method}`"
    return None if library is object else f"its class derives from `{library.__name__}`"


def described(family: Family) -> str:
    """Describe a value of a family, for use in a reason."""
    if family.layout == "static" and isinstance(family.detail, Identity):
        target = family.detail.target
        return f"`{getattr(target, '__name__', None) or getattr(target, 'name', target)}`"
    if family.cls is int and family.layout == "foreign":
        return "an integer beyond 64 bits"
    return "None" if family.cls is types.NoneType else f"a value of class `{family.cls.__name__}`"
