"""Compiles attribute access and method lookup, by Python's rules.

A class that is written in C has no source, so its members are looked up in its *stand-in*, a class
of the runtime library; see `forms.stands_for`.
"""

from __future__ import annotations

import enum
import functools
import inspect
import sys
import types
from collections.abc import Callable
from typing import Any

import attrs
import numpy as np

from stgp.compiler.callbacks import call_back
from stgp.compiler.code import Code
from stgp.compiler.errors import NoNativeFormError, UnsupportedError
from stgp.compiler.families import (
    described,
    has_contents,
    is_library,
    is_library_value,
    is_named_tuple,
    is_plain_class,
    no_native_form,
)
from stgp.compiler.flow import branch, by_kind, by_member, contents_of
from stgp.compiler.foreign import read_member
from stgp.compiler.forms import STAND_INS, InstanceProperty, Intrinsic, find_stand_in
from stgp.compiler.kinds import METHOD, MISSING, Family, Identity, Keywords, static_family
from stgp.compiler.memory import boxed, lift, read_field, require_writable, write_field
from stgp.compiler.scalars import Class, is_flag, memoised
from stgp.compiler.subclasses import NEVER_BYPASSED, ContainerSubclass, container_base
from stgp.compiler.values import Tagged, Unboxed, Value

SUPER = Family(super, "struct", 2)
"""The family of `super()`. Its fields are the class after which to search, and the instance."""

_METHODS = (
    *(types.FunctionType, Intrinsic, type(functools.cache(len))),
    *(types.MethodDescriptorType, types.WrapperDescriptorType),
)
_SET_FIELDS = ("_keys", "_hashes", "_table", "_filled")
"""The fields that the methods of a set read from another, which may be of a subclass."""
_FIXED_ENUM_ATTRIBUTES = ("name", "value")
_CONSTANT_CLASSES = (np.finfo, np.iinfo, np.dtype, type(sys.float_info))
"""Classes whose instances have constant attributes, which are read while compiling."""


@attrs.frozen
class ClassAttribute:
    """An attribute of a class, and the class in its MRO that has it."""

    owner: Class
    value: Any


@memoised
def _stand_in_members(cls: Class) -> dict[str, object]:
    """Return the methods and properties of a class's stand-in, by name.

    Those that it inherits from another stand-in are left out, since the real class's MRO decides
    whether they apply.
    """
    if (stand_in := find_stand_in(cls)) is None:
        return {}
    others = {*STAND_INS.values(), object} - {stand_in}
    bases = [base for base in reversed(stand_in.__mro__) if base not in others]
    members = {name: member for base in bases for name, member in vars(base).items()}
    kept = (*_METHODS, property, classmethod, staticmethod)
    return {name: member for name, member in members.items() if isinstance(member, kept)}


def find_member(
    code: Code, cls: Class, name: str, after: Class | None = None
) -> ClassAttribute | None:
    """Look up a name along a class's MRO, starting past `after` if that is given.

    A member of a user's class is added to the watchlist, so that replacing it is noticed.
    """
    if cls is Keywords:
        raise UnsupportedError("a `**` parameter compiles only where it is passed on")
    is_private = name.startswith("_") and not name.endswith("__") and code.position.is_runtime
    bases = cls.__mro__[cls.__mro__.index(after) + 1 :] if after else cls.__mro__
    container = container_base(cls) if is_plain_class(cls) else None
    for base in bases:
        members = _stand_in_members(base)
        if (
            base is container
            and name in vars(base)
            and name in _stand_in_members(ContainerSubclass)
        ):
            return ClassAttribute(ContainerSubclass, _stand_in_members(ContainerSubclass)[name])
        is_instance_attribute = isinstance(members.get(name), InstanceProperty)
        if name in members and (is_private or is_instance_attribute or hasattr(cls, name)):
            return ClassAttribute(base, members[name])
        if not is_library(base):
            code.unit.watchlist.read((base, name), functools.partial(vars(base).get, name))
        if name in vars(base):
            is_override = container and not is_library(base) and hasattr(container, name)
            if is_override and code.position.is_runtime and name not in NEVER_BYPASSED:
                # CPython's own code calls some overrides, and bypasses others.
                raise UnsupportedError(f"a built-in may call `{base.__name__}.{name}`")
            return ClassAttribute(base, vars(base)[name])
    return None


def has_method(cls: Class, function: object) -> bool:
    """Whether a function is a method or a class method of a class, or of its stand-in."""
    namespaces = [vars(base) for base in cls.__mro__]
    stand_ins = map(_stand_in_members, cls.__mro__)
    return any(
        (member.__func__ if isinstance(member, classmethod) else member) is function
        for members in (*stand_ins, *namespaces)
        for member in members.values()
    )


def call_method(code: Code, target: Value, name: str, *args: Value) -> Value:
    """Call a method as Python calls a special one: looked up on the class, not the instance."""

    def call(one: Value) -> Value:
        member = find_member(code, one.cls, name)
        if member is None or member.value is None:
            if one.family.layout == "foreign":
                raise no_native_form(one.family)
            code.type_error(f"needs `{name}` of {described(one.family)}")
        if is_library_value(one.family):
            return code.call(read_member(code, one, name), *args)
        return code.call(_bind_member(code, member, name, one, one.cls), *args)

    return by_kind(code, target, call)


def as_instance_of(code: Code, value: Value, owner: Class) -> Value:
    """Convert an instance of a subclass to the layout that the stand-in of `owner` expects."""
    if owner is str and value.family.layout == "scalar":  # A member of an enum of strings.
        return by_member(code, value, lambda member: lift(code, str.__str__(member)))
    if value.family.layout == "foreign" and owner is not object:
        raise no_native_form(value.family)
    return contents_of(code, value) if owner is container_base(value.cls) else value


def _bind_member(
    code: Code, member: ClassAttribute, name: str, instance: Value | None, cls: Class
) -> Value:
    """Apply the descriptor protocol to a class member.

    `instance` is `None` for access on a class.
    """
    value = member.value
    if isinstance(value, staticmethod):
        return lift(code, value.__func__)
    if isinstance(value, classmethod):
        return Unboxed(METHOD, (lift(code, value.__func__), code.static(cls)))
    if isinstance(value, _METHODS):
        if instance is None:
            return lift(code, value)
        return Unboxed(METHOD, (lift(code, value), as_instance_of(code, instance, member.owner)))
    if isinstance(value, property) and value.fget and instance is not None:
        return code.call(value.fget, instance)
    if isinstance(value, functools.cached_property) and instance is not None:
        result = code.call(value.func, instance)
        write_own_attribute(code, instance, name, result)
        return result
    if hasattr(type(value), "__get__"):
        raise NoNativeFormError(f"`{member.owner.__name__}.{name}` has no native form")
    return lift(code, value)


def read_attribute(
    code: Code, target: Value, name: str, otherwise: Callable[[], Value] | None = None
) -> Value:
    """`target.name`. If it is missing, `otherwise` is written, or by default a hand-back."""

    def read(one: Value) -> Value:
        def absent() -> Value:
            if find_member(code, one.cls, "__getattr__") is not None:
                raise UnsupportedError(f"`{one.cls.__name__}.__getattr__` does not compile")
            if otherwise is None:
                code.type_error(f"reads `{name}` of {described(one.family)}, which has none")
            return otherwise()

        if one.family == SUPER:
            return _read_inherited(code, one, name, absent)
        if isinstance(one.known, (type, types.ModuleType, *_CONSTANT_CLASSES)):
            return _read_static(code, one.known, name, absent)
        return _read_instance(code, one, name, absent)

    return by_kind(code, target, read)


def _read_inherited(code: Code, proxy: Value, name: str, absent: Callable[[], Value]) -> Value:
    def read(instance: Value) -> Value:
        is_class = isinstance(instance.known, type)
        cls = instance.known if is_class else instance.cls
        if not issubclass(cls, after := read_field(code, proxy, 0).known):
            code.type_error("calls `super` with an instance of another class")
        member = find_member(code, cls, name, after)
        return (
            _bind_member(code, member, name, None if is_class else instance, cls)
            if member
            else absent()
        )

    return by_kind(code, read_field(code, proxy, 1), read)


def _read_static(code: Code, target: Any, name: str, absent: Callable[[], Value]) -> Value:
    member = find_member(code, target, name) if isinstance(target, type) else None
    if member is not None and isinstance(member.value, classmethod | staticmethod):
        return _bind_member(code, member, name, None, target)
    if not hasattr(target, name):
        return absent()
    on_metaclass = isinstance(target, type) and inspect.getattr_static(type(target), name, None)
    if isinstance(on_metaclass, property):
        raise UnsupportedError(f"`{target.__name__}.{name}` is a property of a metaclass")
    if code.position.is_runtime or not isinstance(target, type | types.ModuleType):
        return lift(code, getattr(target, name))
    fetch = functools.partial(getattr, target, name)
    return lift(code, code.unit.watchlist.read((target, name, "attribute"), fetch))


def _read_instance(code: Code, target: Value, name: str, absent: Callable[[], Value]) -> Value:
    family, cls = target.family, target.cls
    if name == "__class__":
        return code.static(cls)
    if (
        code.position.is_runtime
        and has_contents(family)
        and name in _SET_FIELDS
        and issubclass(cls, set)
    ):
        return read_field(code, contents_of(code, target), name)
    if is_named_tuple(cls) and name in cls._fields:
        return read_field(code, target, cls._fields.index(name))
    if is_library_value(family):
        return read_member(code, target, name) if hasattr(cls, name) else absent()
    if family.layout == "foreign":
        raise no_native_form(family)
    if is_flag(cls) and name in ("value", "_value_"):
        return code.integer(boxed(code, target).bits)
    if issubclass(cls, enum.Enum) and family.layout == "scalar":
        members = cls.__members__.values()
        if name in _FIXED_ENUM_ATTRIBUTES or any(name in vars(one) for one in members):
            return _read_enum_attribute(code, target, name, absent)
        if name in cls.__members__:
            return code.literal(cls[name])
    member = find_member(code, cls, name)
    is_slot = member is not None and isinstance(member.value, types.MemberDescriptorType)

    def from_class() -> Value:
        if member is None and _has_unknown_attributes(code, family):
            code.hand_back(f"it reads `{name}` of {described(family)}")
        if member is None or (is_slot and is_plain_class(cls)):
            return absent()
        return _bind_member(code, member, name, target, cls)

    is_data_descriptor = member is not None and hasattr(type(member.value), "__set__")
    if not _has_visible_fields(code, family) or (is_data_descriptor and not is_slot):
        if member is None and family.layout == "static" and hasattr(target.known, name):
            raise UnsupportedError(f"it reads `{name}` of {described(family)}")
        return from_class()
    if name not in code.unit.fields(family):
        return from_class()
    return _field_or(code, target, name, from_class)


def _read_enum_attribute(
    code: Code, target: Value, name: str, absent: Callable[[], Value]
) -> Value:
    """Read an attribute that members of an enum store, and watch it."""

    def read(member: enum.Enum) -> Value:
        if name in _FIXED_ENUM_ATTRIBUTES:
            return lift(code, getattr(member, name))
        fetch = functools.partial(getattr, member, name, MISSING)
        value = code.unit.watchlist.read((Identity(member), name), fetch)
        return absent() if value is MISSING else lift(code, value)

    def read_of_combination() -> Value:
        return call_back(code, getattr, [target, lift(code, name)], {})

    return by_member(code, target, read, read_of_combination)


def _has_visible_fields(code: Code, family: Family) -> bool:
    """Whether the current code may access a family's fields.

    A stand-in's are for the runtime only.
    """
    return family.layout == "object" and (code.position.is_runtime or is_plain_class(family.cls))


def _has_unknown_attributes(code: Code, family: Family) -> bool:
    """Whether an object such as a `Queue` may have attributes that its stand-in lacks."""
    has_own_attributes = family.cls.__dictoffset__ != 0 and not issubclass(family.cls, dict)
    return (
        family.layout == "object" and has_own_attributes and not _has_visible_fields(code, family)
    )


def _field_or(code: Code, target: Value, name: str, otherwise: Callable[[], Value]) -> Value:
    """Read an object's field, and write `otherwise` for when it has not been assigned."""
    value, missing = read_field(code, target, name), static_family(MISSING)
    if missing not in value.families or not is_plain_class(target.cls):
        return value
    assert isinstance(value, Tagged)
    if len(value.kinds) == 1:
        return otherwise()
    return branch(
        code, code.has_family(value, missing), otherwise, lambda: value.excluding(missing)
    )


def write_attribute(code: Code, target: Value, name: str, value: Value) -> None:
    """`target.name = value`, through any `__setattr__` of the user's."""

    def write(one: Value) -> None:
        if one.family.layout in ("static", "foreign"):
            raise UnsupportedError(f"it changes {described(one.family)}, which outlives the call")
        hook = find_member(code, one.cls, "__setattr__")
        if hook is None or is_library(hook.owner):
            write_own_attribute(code, one, name, value)
        else:
            code.call(hook.value, one, lift(code, name), value)

    by_kind(code, target, write)


def write_own_attribute(code: Code, target: Value, name: str, value: Value) -> None:
    """`object.__setattr__`, on a value of one kind."""
    member = find_member(code, target.cls, name)
    descriptor = member.value if member and hasattr(type(member.value), "__set__") else None
    if isinstance(descriptor, property) and descriptor.fset is not None:
        code.call(descriptor.fset, target, value)
        return
    if not (code.position.is_runtime and target.family.layout == "object"):
        is_slot = isinstance(descriptor, types.MemberDescriptorType)
        if descriptor is not None and not is_slot and not isinstance(descriptor, property):
            raise UnsupportedError(f"assigning `{target.cls.__name__}.{name}` has no native form")
        has_room = is_slot or (descriptor is None and target.cls.__dictoffset__ != 0)
        if not (_has_visible_fields(code, target.family) and has_room):
            code.type_error(f"assigns `{name}` of {described(target.family)}")
    assert isinstance(target, Tagged)
    require_writable(code, target)
    write_field(code, target, name, value)
