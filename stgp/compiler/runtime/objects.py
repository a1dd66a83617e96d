"""What all objects, enums and generators have, and the built-ins that look at classes."""

from __future__ import annotations

import abc
import enum
import operator
import types
import typing
from collections.abc import Iterator
from typing import Any

import numpy as np

from stgp.compiler import operators
from stgp.compiler.absorbing import require_plain_strings
from stgp.compiler.attributes import SUPER, call_method, find_member, write_own_attribute
from stgp.compiler.code import Code
from stgp.compiler.errors import UnsupportedError
from stgp.compiler.families import described, is_library
from stgp.compiler.flow import by_kind
from stgp.compiler.forms import form_of, inline, intrinsic, stands_for
from stgp.compiler.generators import resume
from stgp.compiler.iteration import is_struct_tuple
from stgp.compiler.kinds import EXHAUSTED, IDENTITY_HASH, MISSING
from stgp.compiler.memory import boxed, fields_of, lift, read_field
from stgp.compiler.numbers import as_index, bits_of, fitted, require_bits
from stgp.compiler.runtime.intrinsics import hand_back, load_process_constant
from stgp.compiler.scalars import flag_bits
from stgp.compiler.scopes import materialised
from stgp.compiler.values import Unboxed, UnstartedGenerator, Value


def _attribute_name(value: Value) -> str:
    if not isinstance(value.known, str):
        raise UnsupportedError("the name of an attribute must be a constant")
    return value.known


def _initialise(code: Code, instance: Value, *args: Value, **keywords: Value) -> None:
    if args or keywords:
        code.type_error("passes arguments to a class that takes none")


def _equal(code: Code, instance: Value, other: Value) -> Value:
    """`object.__eq__`, which compares identities. A struct has no identity, so it is refused."""
    if instance.family.layout == "struct":
        raise UnsupportedError(f"it compares {described(instance.family)}")
    return code.call(_true_if_identical, instance, other)


def _not_implemented(code: Code, instance: Value, other: Value) -> Value:
    return code.static(NotImplemented)


def _set_attribute(code: Code, instance: Value, name: Value, value: Value) -> None:
    write_own_attribute(code, instance, _attribute_name(name), value)


@stands_for(object)
class Object:
    __init__ = intrinsic(_initialise)
    __eq__ = intrinsic(_equal)
    __setattr__ = intrinsic(_set_attribute)
    __lt__ = __le__ = __gt__ = __ge__ = intrinsic(_not_implemented)

    @inline
    def __ne__(self, other: Any) -> Any:
        result = self.__eq__(other)
        return result if result is NotImplemented else not result

    @intrinsic
    def __hash__(code: Code, instance: Value) -> Value:
        if instance.family.layout == "static":
            return load_process_constant(code, hash(instance.known))
        if instance.family.layout != "object":
            raise UnsupportedError(f"it hashes {described(instance.family)}")
        record = boxed(code, instance)
        code.unit.add(record.kind.field(IDENTITY_HASH), code.integer(0).kinds)
        return read_field(code, record, IDENTITY_HASH)


@inline
def _true_if_identical(a: Any, b: Any) -> Any:
    return True if a is b else NotImplemented


@intrinsic
def _enum_members(code: Code, cls: Value) -> Value:
    return lift(code, tuple(cls.known))


@intrinsic
def _flag_with_value(code: Code, cls: Value, value: Value) -> Value:
    return fitted(code, as_index(code, value), cls.known)


@stands_for(enum.EnumType)
class EnumClass:
    def __iter__(self) -> Iterator[Any]:
        yield from _enum_members(self)

    def __reversed__(self) -> Iterator[Any]:
        yield from reversed(_enum_members(self))

    @inline
    def __len__(self) -> int:
        return len(_enum_members(self))

    def __call__(self: Any, value: Any) -> Any:
        if issubclass(self, enum.Flag):
            if type(value) is self:
                return value
            if type(value) is not int:
                hand_back("it makes a flag from something other than an integer")
            return _flag_with_value(self, value)
        for member in self:
            if member.value == value or member == value:
                return member
        return hand_back("it asks an enum for a value that no member has")

    def __getitem__(self, name: Any) -> Any:
        for member in self:
            if member.name == name:
                return member
        return hand_back("it asks an enum for a name that no member has")


@intrinsic
def _require_members(code: Code, flags: Value) -> None:
    require_bits(code, bits_of(flags), flag_bits(flags.cls))


@stands_for(enum.Flag)
class Flag:
    """The operators of flags are in `arithmetic`."""

    value: int

    @inline
    def __contains__(self, other: Any) -> Any:
        if type(other) is not type(self):
            hand_back("it looks in a flag for a value of another class")
        return other.value & self.value == other.value

    def __iter__(self: Any) -> Iterator[Any]:
        _require_members(self)
        for member in type(self):
            if member in self:
                yield member

    def __len__(self) -> int:
        return self.value.bit_count()


@stands_for(typing.NewType)
class NewType:
    @inline
    def __call__(self, value: Any) -> Any:
        return value


@form_of(typing.cast)
@inline
def cast(typ: Any, val: Any) -> Any:
    return val


@form_of(typing.assert_never)
@inline
def assert_never(arg: Any, /) -> None:
    hand_back("it reaches `assert_never`")


@intrinsic
def _resume(code: Code, generator: Value) -> Value:
    return by_kind(code, generator, lambda one: resume(code, one))


@stands_for(types.GeneratorType)
class Generator:
    @inline
    def __iter__(self) -> Any:
        return self


@form_of(iter)
@intrinsic
def builtin_iter(code: Code, items: Value, /) -> Value:
    def start(one: Value) -> Value:
        with code.within(one.family):
            return materialised(code, call_method(code, one, "__iter__"))

    return by_kind(code, materialised(code, items), start)


@intrinsic
def _is_unstarted(code: Code, value: Value) -> Value:
    return code.literal(isinstance(value, UnstartedGenerator))


@form_of(next)
@inline
def builtin_next(iterator: Any, default: Any = MISSING, /) -> Any:
    if _is_unstarted(iterator):
        for item in iterator:
            return item
    elif isinstance(iterator, types.GeneratorType):
        if (item := _resume(iterator)) is not EXHAUSTED:
            return item
    else:
        try:
            return iterator.__next__()
        except StopIteration:
            pass
    if default is MISSING:
        raise StopIteration
    return default


def _classes(code: Code, value: Value) -> tuple[type, ...]:
    """Return the classes that the second argument of `isinstance` names."""
    if is_struct_tuple(value):
        return tuple(cls for part in fields_of(code, value) for cls in _classes(code, part))
    known = value.known
    if isinstance(known, types.UnionType):
        return known.__args__
    if not isinstance(known, type) or type(known) not in (type, abc.ABCMeta, enum.EnumType):
        raise UnsupportedError("the classes that are tested for must be fixed, and not protocols")
    return (known,)


@form_of(isinstance)
@intrinsic
def is_instance(code: Code, value: Value, classes: Value, /) -> Value:
    wanted = _classes(code, classes)
    asks_which_iterator = any(
        issubclass(cls, Iterator) and is_library(cls) for cls in {*wanted} - {Iterator}
    )
    if asks_which_iterator and not code.position.is_runtime:
        raise UnsupportedError("it asks for the class of an iterator")
    if not code.position.is_runtime and issubclass(np.str_, wanted) and not issubclass(str, wanted):
        require_plain_strings(code.unit, "asks for the class of a string")
    answers = {issubclass(family.cls, wanted) for family in value.families}
    if len(answers) == 1:
        return code.literal(answers.pop())
    return by_kind(code, value, lambda one: code.literal(issubclass(one.cls, wanted)))


@form_of(issubclass)
@intrinsic
def is_subclass(code: Code, cls: Value, classes: Value, /) -> Value:
    wanted = _classes(code, classes)
    return by_kind(code, cls, lambda one: code.literal(issubclass(_classes(code, one)[0], wanted)))


@form_of(type)
@intrinsic
def builtin_type(code: Code, value: Value, /) -> Value:
    def answer(one: Value) -> Value:
        if one.cls is types.GeneratorType and not code.position.is_runtime:
            raise UnsupportedError("it asks for the class of an iterator")
        if one.cls is str and not code.position.is_runtime:
            require_plain_strings(code.unit, "asks for the class of a string")
        return code.static(one.cls)

    return by_kind(code, value, answer)


@form_of(callable)
@intrinsic
def is_callable(code: Code, value: Value, /) -> Value:
    return by_kind(
        code, value, lambda one: code.literal(bool(find_member(code, one.cls, "__call__")))
    )


@form_of(super)
@intrinsic
def builtin_super(code: Code, cls: Value, instance: Value, /) -> Value:
    return Unboxed(SUPER, (code.static(_classes(code, cls)[0]), instance))


@form_of(bool, operator.truth)
@intrinsic
def builtin_bool(code: Code, value: Value | None = None, /) -> Value:
    return code.boolean("false" if value is None else operators.truth(code, value))


@form_of(len)
@intrinsic
def builtin_len(code: Code, value: Value, /) -> Value:
    return code.integer(operators.length(code, value))
