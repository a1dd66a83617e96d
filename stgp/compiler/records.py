"""The methods that dataclasses, attrs and named tuples generate.

They have no source to compile, so each is written here from what it means.
"""

from __future__ import annotations

import dataclasses
import dis
import functools
import operator
import types
from collections.abc import Sequence
from typing import Any

import attrs

from stgp.compiler.attributes import (
    call_method,
    read_attribute,
    write_attribute,
    write_own_attribute,
)
from stgp.compiler.attrs_hooks import run_setattr_hooks, validate
from stgp.compiler.binding import bind, or_default
from stgp.compiler.code import Code
from stgp.compiler.errors import UnsupportedError
from stgp.compiler.flow import branch, by_kind
from stgp.compiler.forms import Intrinsic
from stgp.compiler.memory import fields_of, lift, new_tuple
from stgp.compiler.operators import binary, identical, truth
from stgp.compiler.scalars import Class, memoised
from stgp.compiler.values import Value
from stgp.signatures import signature_of

_COMPARISONS = ("__eq__", "__lt__", "__le__", "__gt__", "__ge__")


def is_generated(function: object) -> bool:
    """Whether dataclasses, attrs or namedtuple made a method."""
    if not isinstance(function, types.FunctionType):
        return False
    module, code = function.__globals__.get("__name__"), function.__code__
    return (
        code.co_filename.startswith(("<string>", "<attrs generated"))
        or module in ("attr._make", "dataclasses")
        or (module == "collections" and code.co_qualname.startswith("namedtuple."))
    )


_NO_DEFAULT = object()


@attrs.frozen
class _Field:
    """A field of a dataclass or of an attrs class, described in one way for both.

    `parameter` is its name in `__init__`, if it has one. `needs_instance` means that the factory
    takes `self`. `is_stored` is false for an `InitVar`.
    """

    name: str
    parameter: str | None
    default: object
    factory: object
    converter: object = None
    needs_instance: bool = False
    is_stored: bool = True
    is_compared: bool = True
    is_ordered: bool = True
    is_hashed: bool = True

    @property
    def is_assigned(self) -> bool:
        """Whether the generated `__init__` always sets the attribute."""
        has_value = self.parameter or self.factory or self.default is not _NO_DEFAULT
        return self.is_stored and bool(has_value)


def declared_fields(cls: Class) -> list[_Field]:
    if "__attrs_attrs__" in vars(cls):
        return [_attrs_field(cls, field) for field in attrs.fields(cls)]
    if "__dataclass_fields__" not in vars(cls):
        raise UnsupportedError(f"the source of a method of `{cls.__name__}` is missing")
    stored, parameters = dataclasses.fields(cls), signature_of(cls.__init__).parameters
    return [
        _Field(
            field.name,
            field.name if field.init else None,
            _NO_DEFAULT if field.default is dataclasses.MISSING else field.default,
            None if field.default_factory is dataclasses.MISSING else field.default_factory,
            is_stored=field in stored,
            is_compared=field.compare,
            is_ordered=field.compare,
            is_hashed=field.compare if field.hash is None else field.hash,
        )
        for field in cls.__dataclass_fields__.values()
        if field in stored or field.name in parameters
    ]


def _attrs_field(cls: Class, field: Any) -> _Field:
    if field.eq_key or field.order_key or hasattr(cls, "__attrs_pre_init__"):
        raise UnsupportedError(f"`{cls.__name__}` uses a hook of attrs that does not compile")
    factory = (
        getattr(field.default, "factory", None) if type(field.default) is attrs.Factory else None
    )
    return _Field(
        field.name,
        field.alias if field.init else None,
        _NO_DEFAULT if factory or field.default is attrs.NOTHING else field.default,
        factory,
        field.converter,
        needs_instance=bool(factory and field.default.takes_self),
        is_compared=field.eq,
        is_ordered=field.order,
        is_hashed=field.eq if field.hash is None else field.hash,
    )


def post_init_name(cls: Class) -> str:
    return "__attrs_post_init__" if "__attrs_attrs__" in vars(cls) else "__post_init__"


@memoised
def generated_form(function: types.FunctionType, cls: Class) -> Intrinsic | None:
    """The form of a generated method, as it is called on an instance of a class."""
    for owner in cls.__mro__:
        for name, member in vars(owner).items():
            if member is not function:
                continue
            if name == "__init__":
                return Intrinsic(functools.partial(_initialise, owner), binds_arguments=True)
            if name == "__ne__":
                return Intrinsic(lambda code, a, b: code.call(object.__ne__, a, b))
            if name in _COMPARISONS:
                return Intrinsic(functools.partial(_compare, owner, name), is_outlined=True)
            if name == "__hash__" and "__attrs_attrs__" not in vars(owner):
                return Intrinsic(functools.partial(_hash, owner), is_outlined=True)
            if name == "__setattr__":
                return Intrinsic(functools.partial(_set_attribute, owner))
            if name == "_asdict":
                return Intrinsic(_as_dict)
            if name == "_replace":
                return Intrinsic(_replace)
    return None


def _initialise(owner: Class, code: Code, /, *args: Value, **keywords: Value) -> None:
    """Write the `__init__` that was generated for the class `owner`."""
    instance, given = args[0], bind(code, signature_of(owner.__init__), args, keywords)
    is_attrs, init_vars = "__attrs_attrs__" in vars(owner), []
    bypasses_setattr = is_attrs or owner.__dataclass_params__.frozen
    store = write_own_attribute if bypasses_setattr else write_attribute
    for field in declared_fields(owner):
        with code.within(field.name):
            value = given.get(field.parameter or "")
            if field.factory or field.default is not _NO_DEFAULT:
                value = or_default(
                    code, value, functools.partial(_default_of, code, field, instance)
                )
            if value is not None and field.converter:
                value = code.call(lift(code, field.converter), value)
            if value is not None and field.is_stored:
                store(code, instance, field.name, value)
            elif value is not None:
                init_vars.append(value)
    for attribute in attrs.fields(owner) if is_attrs else ():
        has_value = attribute.init or attribute.default is not attrs.NOTHING
        if attribute.validator and has_value:
            with code.within(attribute.name, "validator"):
                validate(code, instance, attribute, read_attribute(code, instance, attribute.name))
    if hasattr(owner, post_init_name(owner)):
        call_method(code, instance, post_init_name(owner), *init_vars)


def _default_of(code: Code, field: _Field, instance: Value) -> Value:
    if not field.factory:
        return lift(code, field.default)
    return code.call(lift(code, field.factory), *[instance] * field.needs_instance)


def _as_tuple(code: Code, instance: Value, names: Sequence[str]) -> Value:
    return new_tuple([read_attribute(code, instance, name) for name in names])


def _compare(owner: Class, name: str, code: Code, instance: Value, other: Value) -> Value:
    is_equality = name == "__eq__"
    names = [
        field.name
        for field in declared_fields(owner)
        if field.is_stored and (field.is_compared if is_equality else field.is_ordered)
    ]

    def compare(one: Value) -> Value:
        if one.cls is not instance.cls:
            return code.static(NotImplemented)
        if name == "__eq__" and not _compares_tuples(vars(owner)[name]):
            equal = functools.partial(_equal_fields, code, instance, one, names)
            is_same_object = "false" if attrs.has(owner) else identical(code, instance, one)
            return branch(code, is_same_object, lambda: code.literal(True), equal)
        tuples = _as_tuple(code, instance, names), _as_tuple(code, one, names)
        return binary(code, getattr(operator, name), *tuples)

    return by_kind(code, other, compare)


def _compares_tuples(method: types.FunctionType) -> bool:
    """Whether a generated `__eq__` compares tuples of fields.

    Later versions of attrs and of dataclasses instead join one `==` for each field with `and`.
    """
    return any(step.opname == "BUILD_TUPLE" for step in dis.get_instructions(method))


def _equal_fields(code: Code, instance: Value, other: Value, names: Sequence[str]) -> Value:
    if not names:
        return code.literal(True)
    with code.within(names[0]):
        result = binary(
            code, operator.eq, *(read_attribute(code, x, names[0]) for x in (instance, other))
        )
    if len(names) == 1:
        return result
    rest = functools.partial(_equal_fields, code, instance, other, names[1:])
    return branch(code, truth(code, result), rest, lambda: result)


def _hash(owner: Class, code: Code, instance: Value) -> Value:
    names = [field.name for field in declared_fields(owner) if field.is_stored and field.is_hashed]
    return call_method(code, _as_tuple(code, instance, names), "__hash__")


def _set_attribute(owner: Class, code: Code, instance: Value, name: Value, value: Value) -> None:
    """Write the generated `__setattr__` of a frozen class, or of an attrs class with hooks."""
    if not isinstance(name.known, str):
        raise UnsupportedError("the name of this attribute must be a constant")
    if not attrs.has(owner):
        code.hand_back(f"it assigns to `{name.known}` of a frozen class")
    value = run_setattr_hooks(code, owner, instance, name.known, value)
    write_own_attribute(code, instance, name.known, value)


def _replace(code: Code, instance: Value, /, **changes: Value) -> Value:
    fields = dict(zip(instance.cls._fields, fields_of(code, instance), strict=True))
    return code.call(instance.cls, **(fields | changes))


def _as_dict(code: Code, instance: Value) -> Value:
    cls: Any = instance.cls
    return code.call(dict, **dict(zip(cls._fields, fields_of(code, instance), strict=True)))
