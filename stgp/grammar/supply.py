"""Which types some symbols can give at all, before any question of depth or size."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from stgp.grammar.vocabulary import Symbol, literal_constants, params_of
from stgp.types.subtyping import is_subtype
from stgp.types.terms import FunctionType, Instance, TupleType, Type, members


def _head(type_: Type) -> object:
    """What a compound type is made with; `None` for any other."""
    if isinstance(type_, Instance):
        return type_.cls if type_.args else None
    return (
        (type(type_), len(type_.args))
        if isinstance(type_, TupleType | FunctionType) and type_.args
        else None
    )


def _first(compound: Any) -> Type:
    first: Type = compound.args[0]
    return first


class Supply:
    """Generics make thousands of compound types, so each is compared only with likely ones."""

    def __init__(self, types: Iterable[Type]) -> None:
        self._groups: dict[object, dict[Type | None, list[Type]]] = {}
        for type_ in dict.fromkeys(types):
            first = _first(type_) if (head := _head(type_)) else None
            self._groups.setdefault(head, {}).setdefault(first, []).append(type_)
        self._fitting: dict[Type, list[Type]] = {}

    def fitting(self, slot: Type) -> list[Type]:
        """Those of the types that fit a slot."""
        if (found := self._fitting.get(slot)) is None:
            found = self._fitting[slot] = [t for t in self._likely(slot) if is_subtype(t, slot)]
        return found

    def _likely(self, slot: Type) -> Iterable[Type]:
        own = _head(slot)
        for head, group in self._groups.items():
            if own is not None and head == own:
                arg = _first(slot)
                near = (
                    ts
                    for t, ts in group.items()
                    if t and (is_subtype(t, arg) or is_subtype(arg, t))
                )
                yield from (type_ for types in near for type_ in types)
            elif own is None or head is None or _may_derive(head, own):
                yield from (type_ for types in group.values() for type_ in types)

    def reach(
        self, symbols: Sequence[Symbol], given: Iterable[Type], is_hopeful: bool
    ) -> set[Symbol]:
        """The symbols whose arguments can all be made, with leaves of some types given too.

        A lambda's parameters count for nothing; or if it `is_hopeful`, for leaves everywhere.
        """
        have, filled, reached = set(given), set[Type](), set[Symbol]()

        def can_fill(slot: Type) -> bool:
            if slot not in filled and (
                not have.isdisjoint(self.fitting(slot))
                or literal_constants(slot)
                or any(
                    is_hopeful or can_fill(t.args[-1])
                    for t in members(slot)
                    if isinstance(t, FunctionType)
                )
            ):
                filled.add(slot)
            return slot in filled

        while found := [symbol for symbol in symbols if all(map(can_fill, params_of(symbol)))]:
            reached.update(found)
            have.update(symbol.type for symbol in found)
            slots = dict.fromkeys(
                slot for symbol in found if is_hopeful for slot in params_of(symbol)
            )
            have.update(bound for slot in slots for bound in binds_of(slot))
            symbols = [symbol for symbol in symbols if symbol not in reached]
        return reached


def binds_of(slot: Type) -> list[Type]:
    """The types of the parameters that a lambda in a slot would have."""
    return [bound for t in members(slot) if isinstance(t, FunctionType) for bound in t.args[:-1]]


def _may_derive(head: object, slot_head: object) -> bool:
    if not isinstance(slot_head, type):
        return False
    return slot_head.__module__ != "builtins" or issubclass(
        head if isinstance(head, type) else tuple, slot_head
    )
