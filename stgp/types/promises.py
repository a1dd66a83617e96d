"""Types whose values are never empty or never zero.

A promise makes a subtype, so a slot that has one takes only what declares it too.
"""

from collections.abc import Iterable, Sized

from stgp.types.markers import NonEmpty, NonZero, Promise
from stgp.types.terms import (
    Distinct,
    Instance,
    LiteralType,
    Quantity,
    Refined,
    TupleType,
    Type,
    TypeVariable,
    UnionType,
    map_args,
    members,
    union,
    walk,
)

_APPLIES_TO: dict[type[Promise], tuple[type, ...]] = {NonEmpty: (Sized,), NonZero: (int, float)}


def promises_in(metadata: Iterable[object]) -> list[type[Promise]]:
    """The promises in the metadata of an `Annotated`, written as `NonZero` or as `NonZero()`."""
    given = list(metadata)
    return [p for p in _APPLIES_TO if any(item is p or type(item) is p for item in given)]


def applies(promise: type[Promise], type_: Type) -> bool:
    """Whether a promise means something for every value of a type."""
    match type_:
        case Instance(cls) | LiteralType(_, cls):
            return issubclass(cls, _APPLIES_TO[promise]) and cls is not bool
        case Quantity():
            return promise is NonZero
        case Distinct(_, base) | TypeVariable(_, base, ()) | Refined((base,)):
            return applies(promise, base)
        case UnionType(args) | TypeVariable(_, _, args):
            return all(applies(promise, arg) for arg in args)
    return isinstance(type_, TupleType) and promise is NonEmpty


def refined(type_: Type, promise: type[Promise]) -> Type:
    """A type with a promise added. For a union, the promise is added to each member."""
    return union(
        member
        if isinstance(member, Refined) and member.promise is promise
        else Refined((member,), promise)
        for member in members(type_)
    )


def unrefined(type_: Type) -> Type:
    """A type as a type checker sees it, with no promise in it."""
    if isinstance(type_, Refined):
        return unrefined(type_.args[0])
    return map_args(unrefined, type_)


def has_promise(type_: Type) -> bool:
    """Whether a type, any part of it, or the base of a `NewType` in it has a promise."""
    return any(
        isinstance(part, Refined) or (isinstance(part, Distinct) and has_promise(part.base))
        for part in walk(type_)
    )
