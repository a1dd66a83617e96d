"""The subtype relation, which decides what may fill a slot.

The rules are mypy's, but stricter: `bool` is not an `int`, `int` is not a `float`, and a class
implements a protocol only by inheriting from it.
"""

import collections.abc as abc
import enum
import functools
from collections.abc import Iterator
from typing import get_origin

from stgp.types.reading import read_base
from stgp.types.terms import (
    INT,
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
    args_of,
    finite_values,
    substitute,
    union,
)


class Variance(enum.IntEnum):
    """How a type argument may differ. Variances compose by multiplication."""

    CONTRAVARIANT = -1
    INVARIANT = 0
    COVARIANT = 1


_STANDARD_MODULES = ("builtins", "collections", abc.__name__)
_COVARIANT_CONTAINERS = (
    tuple,
    frozenset,
    abc.Iterable,
    abc.Iterator,
    abc.Reversible,
    abc.Container,
    abc.Collection,
    abc.Sequence,
    abc.Set,
)


@functools.lru_cache(maxsize=1 << 16)
def is_subtype(left: Type, right: Type) -> bool:
    """Whether a value of the type `left` may stand where `right` is wanted."""
    if left is right or right in (left, OBJECT):
        return True
    if isinstance(left, UnionType):
        return all(is_subtype(member, right) for member in left.args)
    if isinstance(left, Distinct) and is_subtype(left.base, right):
        return True
    if isinstance(left, Refined) and is_subtype(left.args[0], right):
        return True
    if isinstance(right, UnionType):
        if any(is_subtype(left, member) for member in right.args):
            return True
        # `bool` is `Literal[False, True]`, and an enum is the union of its members.
        values = finite_values(left) or ()
        return len(values) > 1 and all(is_subtype(LiteralType(v, type(v)), right) for v in values)
    pairs = matched_arguments(left, right)
    return pairs is not None and all(
        (variance is Variance.CONTRAVARIANT or is_subtype(left_arg, right_arg))
        and (variance is Variance.COVARIANT or is_subtype(right_arg, left_arg))
        for left_arg, right_arg, variance in pairs
    )


def matched_arguments(left: Type, right: Type) -> list[tuple[Type, Type, Variance]] | None:
    """The pairs of type arguments that decide whether `left` fits `right`, with their variances.

    `None` means that `left` does not derive from the constructor of `right`, so it cannot fit.
    """
    arguments = _arguments_as(left, right)
    if arguments is None or len(arguments) != len(wanted := variances(right)):
        return None
    return list(zip(arguments, args_of(right), wanted, strict=True))


def variances(type_: Type) -> list[Variance]:
    """The variance of each of a type's arguments."""
    match type_:
        case FunctionType(args):
            return [Variance.CONTRAVARIANT] * (len(args) - 1) + [Variance.COVARIANT]
        case Instance(cls, args) if cls not in _COVARIANT_CONTAINERS:
            if cls is abc.Mapping:
                return [Variance.INVARIANT, Variance.COVARIANT]
            declared = [
                Variance(getattr(p, "__covariant__", 0) - getattr(p, "__contravariant__", 0))
                for p in getattr(cls, "__parameters__", ())
            ]
            return declared if len(declared) == len(args) else [Variance.INVARIANT] * len(args)
        case Instance(_, args) | TupleType(args) | Refined(args):
            return [Variance.COVARIANT] * len(args)
    return []


def _arguments_as(left: Type, right: Type) -> tuple[Type, ...] | None:
    """The type arguments of `left`, seen as an instance of the constructor of `right`.

    For example, `str` seen as a `Sequence` has the argument `str`. `None` means that `left` does
    not derive from that constructor.
    """
    if left == right or (isinstance(left, TupleType | FunctionType) and type(left) is type(right)):
        return args_of(left)
    if isinstance(left, Refined) and isinstance(right, Refined) and left.promise is right.promise:
        return left.args
    if isinstance(left, Instance) and isinstance(right, Instance):
        if left.cls is right.cls:
            return left.args if right.args else ()
        if right.cls.__module__ == abc.__name__ and left.cls.__module__ in _STANDARD_MODULES:
            return _arguments_as_abstract(left, right) if issubclass(left.cls, right.cls) else None
        if right.cls.__module__ != abc.__name__ and right.cls not in left.cls.__mro__:
            return None
    elif isinstance(left, Instance | TupleType) and not isinstance(right, Instance):
        return None
    inherited = (_arguments_as(parent, right) for parent in _parents(left))
    return next((arguments for arguments in inherited if arguments is not None), None)


def _arguments_as_abstract(left: Instance, right: Instance) -> tuple[Type, ...]:
    """`_arguments_as` for a standard container and one of `collections.abc` that it implements."""
    if left.cls is str:
        return (left,)[: len(right.args)]
    if left.cls in (bytes, bytearray, range):
        return (INT,)[: len(right.args)]
    return left.args[: len(right.args)]


@functools.lru_cache(maxsize=1 << 12)
def _parents(type_: Type) -> list[Type]:
    """The direct supertypes of a type."""
    return list(_each_parent(type_))


def _each_parent(type_: Type) -> Iterator[Type]:
    match type_:
        case Distinct(_, base) | TypeVariable(_, base) | Refined((base,)):
            yield base
        case LiteralType(_, cls):
            yield Instance(cls)
        case TupleType(args) if args:
            yield Instance(tuple, (union(args),))
        case Instance(cls, args) if cls is not bool:
            names = map(read_base, getattr(cls, "__parameters__", ()))
            given = zip(names, args, strict=False)
            bindings = {name: arg for name, arg in given if isinstance(name, TypeVariable)}
            generic = {get_origin(base): base for base in vars(cls).get("__orig_bases__", ())}
            for parent in cls.__bases__:
                if (
                    parent.__module__ != "typing"
                ):  # `Generic` and `Protocol` are not real supertypes.
                    written = generic.get(parent)
                    yield substitute(read_base(written), bindings) if written else Instance(parent)
