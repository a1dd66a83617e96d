"""`getattr`, `setattr`, `hasattr`, `id`, and `asdict` and `astuple` of dataclasses."""

from __future__ import annotations

import dataclasses
import functools
import inspect
import operator
from collections.abc import Callable
from typing import Any

from stgp.compiler import operators
from stgp.compiler.attributes import read_attribute, write_attribute
from stgp.compiler.code import Code
from stgp.compiler.context import Word
from stgp.compiler.errors import UnsupportedError
from stgp.compiler.families import has_identity, is_plain_class
from stgp.compiler.flow import by_kind, first_of
from stgp.compiler.forms import form_of, inline, intrinsic
from stgp.compiler.inference import MUTATED
from stgp.compiler.kinds import EXHAUSTED
from stgp.compiler.memory import boxed, lift, new_tuple
from stgp.compiler.values import Value


def _likely_names(code: Code, instance: Value, is_read: bool) -> list[str]:
    """Return the attributes that a computed name is likely to be. Any other is handed back.

    They are the fields, the properties, and the string constants and keywords in the code. A method
    counts only for reading, and also if a constant such as `"on_"` starts its name.
    """
    cls, constants = instance.cls, code.unit.names()
    members = {name: inspect.getattr_static(cls, name, None) for name in dir(cls)}
    fields = getattr(cls, "_fields", None) or code.unit.fields(instance.family)
    names = [name for name in fields if isinstance(name, str) and name.isidentifier()]
    names += [name for name, member in members.items() if isinstance(member, property)]
    names += [name for name in constants if not hasattr(type(members.get(name)), "__get__")]
    if is_read:
        prefixes = tuple(name for name in constants if name.endswith("_") and name.strip("_"))
        names += [
            name
            for name, member in members.items()
            if inspect.isfunction(member) and (name in constants or name.startswith(prefixes))
        ]
    return [name for name in dict.fromkeys(names) if not name.startswith("__")]


def _by_name(
    code: Code,
    target: Value,
    name: Value,
    action: Callable[[Value, str], Value | None],
    is_read: bool,
) -> Value:
    """Write an action on an attribute that is named by a string value.

    A name that is not a constant is compared at run time with each of `_likely_names`.
    """

    def among_fields(one: Value) -> Value:
        if not is_plain_class(one.cls) and not hasattr(one.cls, "_fields"):
            raise UnsupportedError("the name of this attribute must be a constant")

        def arm(option: str) -> tuple[str, Callable[[], Value]]:
            is_named = operators.binary(code, operator.eq, name, lift(code, option))
            return operators.truth(code, is_named), lambda: action(one, option) or code.none

        options = _likely_names(code, one, is_read)
        reason = "it names an attribute that is not a field"
        return first_of(code, map(arm, options), functools.partial(code.hand_back, reason))

    if isinstance(name.known, str):
        return action(target, name.known) or code.none
    return by_kind(code, target, among_fields)


@form_of(getattr)
@intrinsic
def get_attribute(code: Code, target: Value, name: Value, default: Value | None = None, /) -> Value:
    otherwise = None if default is None else lambda: default
    return _by_name(
        code,
        target,
        name,
        lambda one, text: read_attribute(code, one, text, otherwise),
        is_read=True,
    )


@form_of(hasattr)
@intrinsic
def has_attribute(code: Code, target: Value, name: Value, /) -> Value:
    found = code.call(getattr, target, name, absent := code.static(EXHAUSTED))
    return code.boolean(code.negate(operators.identical(code, found, absent)))


@form_of(setattr)
@intrinsic
def set_attribute(code: Code, target: Value, name: Value, value: Value, /) -> None:
    _by_name(
        code, target, name, lambda one, text: write_attribute(code, one, text, value), is_read=False
    )


@form_of(id)
@intrinsic
def builtin_id(code: Code, value: Value, /) -> Value:
    """Return an object's offset in the heap, which is unique among live objects, as `id` is."""

    def offset(one: Value) -> Value:
        if not has_identity(one.family):
            raise UnsupportedError("`id` compiles only for lists and objects")
        record, start = boxed(code, one), code.word(Word.HEAP_START)
        code.unit.mark(record.kind.field(MUTATED))  # So that a case's objects are in the heap.
        result = code.op("sub", record.bits, start)
        size = code.op("sub", code.word(Word.HEAP_END), start)
        code.hand_back_if(code.op("icmp ugt", result, size), "it takes the `id` of a global")
        return code.integer(code.op("add", result, 1))

    return by_kind(code, value, offset)


@intrinsic
def _scalar_fields(code: Code, instance: Value) -> Value:
    """Return a dataclass's fields as pairs of name and value. Only immutable ones compile."""

    def pairs(one: Value) -> Value:
        if not dataclasses.is_dataclass(one.cls):
            code.type_error("takes apart something other than a dataclass")
        values = {
            field.name: read_attribute(code, one, field.name)
            for field in dataclasses.fields(one.cls)
        }
        families = {family for value in values.values() for family in value.families}
        if not all(family.layout == "scalar" or family.cls is str for family in families):
            raise UnsupportedError(
                "`asdict` and `astuple` compile only for fields that are scalars"
            )
        return new_tuple([new_tuple([lift(code, name), value]) for name, value in values.items()])

    return by_kind(code, instance, pairs)


@form_of(dataclasses.asdict)
@inline
def as_dict(obj: Any) -> Any:
    return dict(_scalar_fields(obj))


@form_of(dataclasses.astuple)
@inline
def as_tuple(obj: Any) -> Any:
    return tuple([value for _, value in _scalar_fields(obj)])
