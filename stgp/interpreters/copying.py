"""Deep copies, planned once so that they are cheap to repeat."""

import copy
import enum
import functools
import inspect
import keyword
import types
from collections.abc import Callable
from typing import Any, TypeVar, cast

import attrs
import numpy as np

T = TypeVar("T")

_Plan = Callable[[], object]

_ATOMS = (type(None), bool, int, float, complex, str, bytes, range, types.FunctionType)
_HOOKS = ("__deepcopy__", "__reduce__", "__reduce_ex__", "__getattribute__", "__new__")


class _TangledError(Exception):
    """A value shares parts or copies itself in its own way, which only `deepcopy` gets right."""


def copier(value: T) -> Callable[[], T]:
    """A function that gives what `copy.deepcopy(value)` would."""
    try:
        plan = _plan(value, set())
    except (_TangledError, RecursionError):
        return functools.partial(copy.deepcopy, value)
    return cast(Callable[[], T], plan) if plan else lambda: value


def fields_of(value: object) -> dict[str, object] | None:
    """The attributes of an object that is nothing but its attributes; otherwise `None`."""
    cls: type = type(value)
    slots = _slots_of(cls)
    if slots is None:
        return None
    filled = {name: getattr(value, name) for name in slots if hasattr(value, name)}
    return getattr(value, "__dict__", {}) | filled


@functools.lru_cache(maxsize=256)
def _slots_of(cls: type) -> tuple[str, ...] | None:
    bases = cls.__mro__[:-1]
    for base in bases:
        # A slotted attrs class gets state hooks that only list its fields.
        hooks = _HOOKS if attrs.has(base) else (*_HOOKS, "__getstate__", "__setstate__")
        if any(hook in vars(base) for hook in hooks) or base.__module__ == "builtins":
            return None
    members = (item for base in bases for item in vars(base).items())
    slots = tuple(name for name, kind in members if isinstance(kind, types.MemberDescriptorType))
    return slots if bases else None


def _plan(value: object, seen: set[int]) -> _Plan | None:
    """How to make a copy, or `None` if the value cannot change and so needs none."""
    if type(value) in _ATOMS or isinstance(value, enum.Enum | np.number | np.bool_ | type):
        return None
    if type(value) is not tuple:
        if id(value) in seen:
            raise _TangledError
        seen.add(id(value))
    if type(value) is np.ndarray and not value.dtype.hasobject:
        return functools.partial(value.copy, "K")
    if type(value) is list or type(value) is tuple:
        plans = [_plan(item, seen) for item in value]
        if not any(plans):
            return value.copy if isinstance(value, list) else None
        if type(value) is tuple and len(plans) == 1 and (only := plans[0]):
            return lambda: (only(),)
        cls, pairs = type(value), list(zip(value, plans, strict=True))
        return lambda: cls([plan() if plan else item for item, plan in pairs])
    if (fields := fields_of(value)) is None:
        raise _TangledError
    return _object_plan(type(value), [(n, v, _plan(v, seen)) for n, v in fields.items()])


def _object_plan(cls: type, fields: list[tuple[str, object, _Plan | None]]) -> _Plan:
    # Assignments that name their fields are several times faster than a loop, but would run a
    # class's own hook.
    is_direct = inspect.getattr_static(cls, "__setattr__") is object.__setattr__
    layout = tuple(
        (name if is_direct and _is_plain_name(name) else None, plan is not None)
        for name, _, plan in fields
    )
    return _maker(layout)(
        cls, [name for name, _, _ in fields], *(plan or value for _, value, plan in fields)
    )


def _is_plain_name(name: str) -> bool:
    return name.isascii() and name.isidentifier() and not keyword.iskeyword(name)


@functools.lru_cache(maxsize=256)
def _maker(layout: tuple[tuple[str | None, bool], ...]) -> Callable[..., _Plan]:
    lines = [f"def maker(cls, names, {', '.join(f'part{n}' for n in range(len(layout)))}):"]
    lines += [" def make():", "  made = new(cls)"]
    for n, (name, is_planned) in enumerate(layout):
        value = f"part{n}()" if is_planned else f"part{n}"
        lines.append(f"  made.{name} = {value}" if name else f"  assign(made, names[{n}], {value})")
    scope: dict[str, Any] = {"new": object.__new__, "assign": object.__setattr__}
    exec("\n".join([*lines, "  return made", " return make"]), scope)
    maker: Callable[..., _Plan] = scope["maker"]
    return maker
