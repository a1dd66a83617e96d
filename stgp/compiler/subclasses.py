"""Which subclasses of `list`, `dict`, `set` and `tuple` compile, and how they are represented.

An instance is an object with one hidden field, `CONTENTS`, which holds a plain container. The
inherited methods are called on that. CPython's own code calls some overrides and bypasses others,
so an override compiles only where the user's code calls it. A class that overrides a special method
other than those listed here has no native form.
"""

from __future__ import annotations

from typing import Any

import attrs

from stgp.compiler.scalars import Class, memoised

CONTENTS = "#contents"

_CONTAINERS = (list, dict, set, tuple)
NEVER_BYPASSED = {"__init__", "__repr__", "__str__", "__hash__"}
"""The methods whose overrides CPython's own code always calls."""
ITEM_METHODS = {"__getitem__", "__setitem__", "__delitem__", "__contains__"}
_OVERRIDABLE = {*NEVER_BYPASSED, *ITEM_METHODS, "__doc__", "__class_getitem__"}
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


def own_names(cls: Class) -> set[str]:
    """Return the names that a subclass of a container adds to it or overrides."""
    return {name for base in cls.__mro__[:-1] if base not in _CONTAINERS for name in vars(base)}


def unsupported_override(cls: Class) -> str | None:
    """Return the name of a method that keeps a subclass of a container from compiling, if any."""
    if (base := container_base(cls)) is None:
        return None
    special = {name for name in vars(base) if name.startswith("__")} - _OVERRIDABLE
    return min(own_names(cls) & (special | _CALLED_IMPLICITLY), default=None)


def contents_to_pack(instance: Any) -> object:
    """Return the value of an instance's `CONTENTS` field."""
    base: Any = container_base(type(instance))
    return SetContents(instance) if base is set else base(instance)


def fill(instance: Any, contents: Any) -> None:
    """Put unpacked contents in an empty instance, without calling a method of the user's."""
    base: Any = container_base(type(instance))
    base.__init__(instance, contents)
