"""Primitive sets with any number of types."""

from types import GenericAlias
from typing import NewType

import stgp
from stgp import library

WITH_IF = library.if_, stgp.constant(True)


def _primitive(name, params, result, make):
    def unary(a):
        return make()

    def binary(a, b):
        return make()

    function = (lambda: make(), unary, binary)[len(params)]
    function.__name__ = function.__qualname__ = name
    function.__annotations__ = {**dict(zip("ab", params, strict=False)), "return": result}
    return stgp.primitive(function)


def classes(count):
    return [type(f"T{n}", (), {}) for n in range(count)]


def new_types(count):
    return [NewType(f"T{n}", int) for n in range(count)]


def subclasses(count):
    """A hierarchy in which each class has three subclasses."""
    made = [type("T0", (), {})]
    for n in range(1, count):
        made.append(type(f"T{n}", (made[(n - 1) // 3],), {}))
    return made


def lists(count):
    """Classes, each followed by the type of a list of it."""
    return [type_ for cls in classes(count // 2) for type_ in (cls, list[cls])]


def chain(types, generics=(), leaf_every=1):
    """The members and the signature of a set in which each type is made from the next one."""
    members = []
    for n, own in enumerate(types):
        make = own if isinstance(own, type | GenericAlias) else int
        members.append(_primitive(f"join{n}", [own, own], own, make))
        if n + 1 < len(types):
            members.append(_primitive(f"lift{n}", [types[n + 1]], own, make))
        if (len(types) - 1 - n) % leaf_every == 0:
            members.append(_primitive(f"leaf{n}", [], own, make))
    return [*members, *generics], stgp.signature("chain", {}, types[0])
