"""Which subclasses of `list`, `dict`, `set` and `tuple` compile, and how they are represented.

An instance is an object with one hidden field, `CONTENTS`, which holds a plain container. The
inherited methods are called on that. CPython often bypasses a subclass's special methods, so a
class that overrides one has no native form.
"""

from __future__ import annotations

from typing import Any

import attrs

from stgp.compiler.scalars import Class, memoised

CONTENTS = "#contents"

_CONTAINERS = (list, dict, set, tuple)
_OVERRIDABLE = {"__init__", "__repr__", "__str__", "__hash__", "__doc__", "__class_getitem__"}
_CALLED_IMPLICITLY = {"__bool__", "__reversed__", "get", "keys"}


class ContainerSubclass:
    """The key of the stand-in whose methods take the instance itself, and not its contents."""


@attrs.frozen(eq=False)
class SetContents:
    """The contents of an instance of a subclass of `set`. A copy could have another order."""

    instance: set[object]


@memoised
def container_base(cls: Class) -> Class | None:
    """Return the built-in container that a class derives from, if there is one."""
    return next((base for base in cls.__mro__[1:] if base in _CONTAINERS), None)


def unsupported_override(cls: Class) -> str | None:
    """Return the name of a method that keeps a subclass of a container from compiling, if any."""
    if (base := container_base(cls)) is None:
        return None
    special = {name for name in vars(base) if name.startswith("__")} - _OVERRIDABLE
    names = (name for owner in cls.__mro__[:-1] if owner is not base for name in vars(owner))
    return next((name for name in names if name in special | _CALLED_IMPLICITLY), None)


def contents_to_pack(instance: Any) -> object:
    """Return the value of an instance's `CONTENTS` field."""
    base: Any = container_base(type(instance))
    return SetContents(instance) if base is set else base(instance)


def fill(instance: Any, contents: Any) -> None:
    """Put unpacked contents in an empty instance, without calling a method of the user's."""
    base: Any = container_base(type(instance))
    base.__init__(instance, contents)
