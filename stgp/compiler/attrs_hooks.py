"""The converters, validators and `on_setattr` hooks of attrs classes.

attrs's own hooks and its common validators are written from what they mean. Any other is called.
"""

from __future__ import annotations

import inspect
from typing import Any

import attrs

from stgp.compiler.code import Code
from stgp.compiler.errors import UnsupportedError
from stgp.compiler.flow import by_kind
from stgp.compiler.memory import lift
from stgp.compiler.operators import contains, length, truth
from stgp.compiler.scalars import Class
from stgp.compiler.values import Value


def _setattr_hooks(cls: Class) -> Any:
    """Return each field's hook, by name, from the `__setattr__` that attrs generated, or `None`."""
    method = cls.__setattr__
    closure = inspect.getclosurevars(method).nonlocals if inspect.isfunction(method) else {}
    return closure.get("sa_attrs")


def has_hooks(cls: Class) -> bool:
    """Whether a class has validators or `on_setattr` hooks, which are given the instance."""
    if not attrs.has(cls):
        return False
    return bool(_setattr_hooks(cls)) or any(field.validator for field in attrs.fields(cls))


def run_setattr_hooks(code: Code, owner: Class, instance: Value, name: str, value: Value) -> Value:
    """Write the hooks for assigning a field of the class `owner`, and return the value to store."""
    if (hooks := _setattr_hooks(owner)) is None:
        code.hand_back(f"it assigns to `{name}` of a frozen class")
    if name not in hooks:
        return value
    field, hook, *_ = hooks[name]
    return _run_hook(code, hook, instance, field, value)


def _run_hook(code: Code, hook: Any, instance: Value, field: Any, value: Value) -> Value:
    if hook is attrs.setters.frozen:
        code.hand_back(f"it assigns to `{field.name}`, which is frozen")
    if hook is attrs.setters.convert:
        return code.call(lift(code, field.converter), value) if field.converter else value
    if hook is attrs.setters.validate:
        validate(code, instance, field, value)
        return value
    if getattr(hook, "__code__", None) is attrs.setters.pipe().__code__:
        for at, step in enumerate(inspect.getclosurevars(hook).nonlocals["setters"]):
            with code.within(at):
                value = _run_hook(code, step, instance, field, value)
        return value
    if not inspect.isfunction(hook) or inspect.isgeneratorfunction(hook):
        raise UnsupportedError(f"the `on_setattr` hook of `{field.name}` is not a plain function")
    return code.call(hook, instance, lift(code, field), value)


def validate(code: Code, instance: Value, field: Any, value: Value) -> None:
    """Write a field's validator, if it has one and validators are enabled."""
    is_disabled = attrs.validators.get_disabled
    if field.validator and not code.unit.watchlist.read(is_disabled, is_disabled):
        _run_validator(code, field.validator, instance, field, value)


def _run_validator(code: Code, validator: Any, instance: Value, field: Any, value: Value) -> None:
    def run(inner: Any, one: Value) -> None:
        with code.within(id(inner)):
            _run_validator(code, inner, instance, field, one)

    def require(condition: str, error: type[Exception] = ValueError) -> None:
        code.raise_if(code.negate(condition), error)

    cls = type(validator)
    match cls.__name__ if cls.__module__.startswith("attr.") else None:
        case "_AndValidator":
            for inner in validator._validators:
                run(inner, value)
        case "_OptionalValidator":
            by_kind(code, value, lambda v: None if v.known is None else run(validator.validator, v))
        case "_InstanceOfValidator":
            is_instance = code.call(isinstance, value, lift(code, validator.type))
            require(truth(code, is_instance), TypeError)
        case "_NumberValidator":
            holds = code.call(validator.compare_func, value, lift(code, validator.bound))
            require(truth(code, holds))
        case "_InValidator":
            require(contains(code, lift(code, validator.options), value))
        case "_MinLengthValidator":
            require(code.op("icmp sge", length(code, value), validator.min_length))
        case "_MaxLengthValidator":
            require(code.op("icmp sle", length(code, value), validator.max_length))
        case _:
            code.call(lift(code, validator), instance, lift(code, field), value)
