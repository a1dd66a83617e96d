"""Finding, among many types, those that fit a slot, without comparing each one with it."""

from __future__ import annotations

import collections.abc as abc
from collections.abc import Iterable, Iterator

from stgp.types.subtyping import Variance, is_subtype, variances
from stgp.types.terms import (
    OBJECT,
    Distinct,
    FunctionType,
    Instance,
    LiteralType,
    Refined,
    TupleType,
    Type,
    TypeVariable,
    UnionType,
    members,
)


class TypeIndex:
    """Some types, indexed by their constructors and by those that they derive from.

    A *constructor* is a type without its arguments, such as `list`. Under its own constructor, a
    type with arguments is indexed again by the first of them. The index only narrows the search:
    `is_subtype` decides.
    """

    def __init__(self, types: Iterable[Type]) -> None:
        self._order = {type_: rank for rank, type_ in enumerate(dict.fromkeys(types))}
        self._by_ancestor: dict[object, list[Type]] = {}
        self._by_first_argument: dict[object, dict[Type, list[Type]]] = {}
        for type_ in self._order:
            constructor, first = _constructor(type_), _first_argument(type_)
            if first is not None:
                group = self._by_first_argument.setdefault(constructor, {})
                group.setdefault(first, []).append(type_)
            for ancestor in _ancestors(type_):
                if first is None or ancestor != constructor:
                    self._by_ancestor.setdefault(ancestor, []).append(type_)
        self._first_arguments = {
            constructor: TypeIndex(group) for constructor, group in self._by_first_argument.items()
        }
        self._implementations: dict[type, list[object]] = {}
        self._fitting: dict[Type, list[Type]] = {}

    def fitting(self, slot: Type) -> list[Type]:
        """The indexed types that are subtypes of `slot`, in the order in which they were given."""
        if (found := self._fitting.get(slot)) is None:
            likely = {type_ for member in members(slot) for type_ in self._candidates(member)}
            found = self._fitting[slot] = sorted(
                (type_ for type_ in likely if is_subtype(type_, slot)), key=self._order.__getitem__
            )
        return found

    def _candidates(self, slot: Type) -> Iterator[Type]:
        """Every indexed type that could fit a slot that is not a union, and perhaps some others."""
        if slot == OBJECT:
            yield from self._order
            return
        constructor, first = _constructor(slot), _first_argument(slot)
        for fitting in self._fitting_constructors(constructor):
            yield from self._by_ancestor.get(fitting, ())
            group = self._by_first_argument.get(fitting, {})
            # A built-in container shares its first argument with the abstract classes it meets.
            is_shared = fitting == constructor or fitting.__module__ == "builtins"
            firsts: Iterable[Type] = group
            if group and first and is_shared and variances(slot)[0] != Variance.CONTRAVARIANT:
                firsts = self._first_arguments[fitting].fitting(first)
            yield from (type_ for argument in firsts for type_ in group[argument])

    def _fitting_constructors(self, wanted: object) -> list[object]:
        """The constructors to look under for a wanted one.

        A class can implement one of `collections.abc` without having it among its bases, so those
        implementations are searched for.
        """
        if not isinstance(wanted, type) or wanted.__module__ != abc.__name__:
            return [wanted]
        if wanted not in self._implementations:
            self._implementations[wanted] = [
                constructor
                for constructor in {**self._by_ancestor, **self._by_first_argument}
                if isinstance(constructor, type) and issubclass(constructor, wanted)
            ]
        return self._implementations[wanted]


def _constructor(type_: Type) -> object:
    if isinstance(type_, Instance | LiteralType):
        return type_.cls
    if isinstance(type_, Refined):
        return type_.promise
    return (type(type_), len(type_.args)) if isinstance(type_, TupleType | FunctionType) else type_


def _first_argument(type_: Type) -> Type | None:
    args = type_.args if isinstance(type_, Instance | TupleType | FunctionType) else ()
    return args[0] if args else None


def _ancestors(type_: Type) -> tuple[object, ...]:
    """The constructors of the slots that a type may fit.

    A union fits a slot only if its first member does, so that member stands for it.
    """
    match type_:
        case Instance(cls) | LiteralType(_, cls):
            return cls.__mro__
        case TupleType():
            return _constructor(type_), tuple
        case Distinct(_, base) | TypeVariable(_, base):
            return type_, *_ancestors(base)
        case Refined((base,), promise):
            return promise, *_ancestors(base)
        case UnionType(args):
            return _ancestors(args[0])
    return (_constructor(type_),)
