"""Protecting the data that a `fitness=` function passes to a program from in-place primitives.

`writing_primitives_of` finds the primitives that may change an argument, and `protect` makes a
program that uses one copy its arguments on every call. Other programs pay nothing.
"""

from __future__ import annotations

import functools
from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

import numpy as np

from stgp.interpreters.convention import Convention
from stgp.interpreters.isolation.copying import is_equal_only_to_itself
from stgp.interpreters.isolation.graph_copy import ATOMS, GraphCopy, UncopyableError
from stgp.interpreters.isolation.links import find_links
from stgp.interpreters.isolation.writes import Writes, is_mutable_type, writes_of
from stgp.interpreters.program import Program
from stgp.trees.nodes import Call
from stgp.trees.primitive import AnyPrimitive
from stgp.types.markers import State

T = TypeVar("T")


def writing_primitives_of(
    primitives: Iterable[AnyPrimitive], convention: Convention
) -> dict[str, Writes]:
    """The primitives that could change a program's arguments, other than its state, by name."""
    if not any(is_mutable_type(param.type) for param in convention.signature.params):
        return {}
    return {each.name: writes for each in primitives if (writes := writes_of(each))}


def private_copy(value: T, writes: Writes) -> T:
    """A copy for a primitive to change, or the value itself if it needs no copy or is uncopyable.

    A `State` is never copied, since it is meant to be changed. An object that compares by identity
    could be told from its copy, so it is copied only if `writes` is `PRESENT`.
    """
    cls = type(value)
    if cls in ATOMS or writes is Writes.NONE:
        return value
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        return value.copy("K")
    if isinstance(value, list) and cls is list and ATOMS.issuperset(map(type, value)):
        return value.copy()  # type: ignore[return-value]

    def keep(part: object) -> bool:
        is_unique = is_equal_only_to_itself(part) and writes is not Writes.PRESENT
        return is_unique or isinstance(part, State) or callable(part)

    try:
        made: T = GraphCopy(find_links(value, keep), keep).copy(value)
    except UncopyableError:
        return value
    return made


def protect(program: Program[..., Any], writing_primitives: Mapping[str, Writes]) -> None:
    """Make a program copy its arguments if it uses one of some writing primitives."""
    calls = (
        (node for node in program.expr.nodes if isinstance(node, Call))
        if writing_primitives
        else ()
    )
    writes = max(
        (writing_primitives.get(c.primitive.name, Writes.NONE) for c in calls), default=Writes.NONE
    )
    if writes:
        base: Any = type(program)
        program.__class__ = _copying_class(base, writes)


@functools.cache
def _copying_class(base: Any, writes: Writes) -> Any:
    """A subclass of the program class `base`, whose `__call__` copies the arguments first."""

    def call(self: object, /, *args: object, **kwargs: object) -> object:
        copies = {id(each): private_copy(each, writes) for each in (*args, *kwargs.values())}
        named = {name: copies[id(each)] for name, each in kwargs.items()}
        return base.__call__(self, *[copies[id(each)] for each in args], **named)

    return type(base.__name__, (base,), {"__slots__": (), "__call__": call})
