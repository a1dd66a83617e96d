"""The inherited methods of a container's subclass that need the instance; see `subclasses`."""

from __future__ import annotations

from typing import Any

from stgp.compiler.forms import inline, stands_for
from stgp.compiler.kinds import MISSING
from stgp.compiler.runtime.intrinsics import contents, hand_back
from stgp.compiler.subclasses import ContainerSubclass


def _in_place(name: str) -> Any:
    """Make the method for an augmented assignment, which returns the instance."""

    @inline
    def update(self: Any, other: Any) -> Any:
        return NotImplemented if getattr(contents(self), name)(other) is NotImplemented else self

    return update


@stands_for(ContainerSubclass)
class Subclass:
    @inline
    def __init__(self: Any, items: Any = MISSING, /, **named: Any) -> None:
        own = contents(self)
        if isinstance(own, dict):
            own.update(items, **named)
            return
        if own:
            hand_back("it initialises a container that is not empty")
        if isinstance(own, list):
            own.extend(() if items is MISSING else items, **named)
        else:
            own.update(() if items is MISSING else items, **named)

    @inline
    def __getitem__(self: Any, key: Any) -> Any:
        own = contents(self)
        if isinstance(own, dict) and hasattr(type(self), "__missing__") and key not in own:
            return type(self).__missing__(self, key)
        return own[key]

    __iadd__, __isub__, __imul__ = map(_in_place, ("__iadd__", "__isub__", "__imul__"))
    __ior__, __iand__, __ixor__ = map(_in_place, ("__ior__", "__iand__", "__ixor__"))
