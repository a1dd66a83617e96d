"""Types as immutable values. Each prints as the annotation that it stands for."""

from __future__ import annotations

import enum
import functools
import operator
import typing
from collections.abc import Callable, Iterable, Iterator, Mapping
from types import NoneType
from typing import Any, TypeAlias, TypeVar, cast

import attrs

from stgp.types.markers import Promise
from stgp.types.units import Unit


class _Term:
    """The base of every kind of type."""

    __slots__ = ()

    def __str__(self) -> str:
        return spell(cast(Type, self))


@attrs.frozen(cache_hash=True)
class Instance(_Term):
    """A class and its type arguments. `tuple[T, ...]` is `tuple` with one argument."""

    cls: type
    args: tuple[Type, ...] = ()


@attrs.frozen(cache_hash=True)
class TupleType(_Term):
    """A tuple of fixed length."""

    args: tuple[Type, ...]


@attrs.frozen(cache_hash=True)
class FunctionType(_Term):
    """A `Callable`. Its `args` are the types of its parameters, and then that of its result."""

    args: tuple[Type, ...]


@attrs.frozen(cache_hash=True)
class UnionType(_Term):
    """Two or more alternatives. Build one with `union`, which fixes their order."""

    args: tuple[Type, ...]


@attrs.frozen(cache_hash=True)
class Refined(_Term):
    """`Annotated[T, promise]`, for a promise such as `NonEmpty`. Its `args` hold only `T`."""

    args: tuple[Type, ...]
    promise: type[Promise]


@attrs.frozen(cache_hash=True)
class LiteralType(_Term):
    """A `Literal` of one value. `cls` tells `Literal[1]` from `Literal[True]`, as `1 == True`."""

    value: object
    cls: type


@attrs.frozen(cache_hash=True)
class Distinct(_Term):
    """A named subtype of `base`.

    Its `source` is a `NewType`, or a `TypeVar` of the evolved signature. The caller of a program
    chooses such a variable, so the program must treat it as a type of its own.
    """

    source: Any
    base: Type


@attrs.frozen(cache_hash=True)
class TypeVariable(_Term):
    """A `TypeVar`, with its bound (`object` if it has none) and its constraints."""

    source: TypeVar
    bound: Type
    constraints: tuple[Type, ...]


@attrs.frozen(cache_hash=True)
class Opaque(_Term):
    """A type argument that stgp cannot read, such as the `Any` in an `NDArray`.

    It equals only itself.
    """

    source: object


@attrs.frozen(cache_hash=True)
class Quantity(_Term):
    """A float with a physical unit. It is no subtype of `float`. Build one with `quantity`."""

    unit: Unit


Compound: TypeAlias = Instance | TupleType | FunctionType | UnionType | Refined
Type: TypeAlias = Compound | LiteralType | Distinct | TypeVariable | Opaque | Quantity
Bindings: TypeAlias = Mapping[TypeVariable, Type]

OBJECT = Instance(object)
NONE = Instance(NoneType)
BOOL = Instance(bool)
INT = Instance(int)
FLOAT = Instance(float)
STR = Instance(str)

_own_name = operator.attrgetter("__name__")


@functools.lru_cache(maxsize=1 << 12)
def quantity(unit: Unit) -> Type:
    """The type of floats in a unit, which for a pure number is `float`."""
    return Quantity(unit) if unit.powers else FLOAT


def members(type_: Type) -> tuple[Type, ...]:
    """The alternatives of a union, or the type alone."""
    return type_.args if isinstance(type_, UnionType) else (type_,)


def union(types: Iterable[Type]) -> Type:
    """The union of one or more types, in an order that depends on nothing but their names."""
    flat = dict.fromkeys(member for type_ in types for member in members(type_))
    if OBJECT in flat:
        return OBJECT
    ordered = sorted(flat, key=lambda member: (member == NONE, str(member)))
    return ordered[0] if len(ordered) == 1 else UnionType(tuple(ordered))


def args_of(type_: Type) -> tuple[Type, ...]:
    """The types directly inside a type."""
    return type_.args if isinstance(type_, Compound) else ()


def map_args(function: Callable[[Type], Type], type_: Type) -> Type:
    """The same kind of type, with a function applied to each type directly inside it."""
    if not isinstance(type_, Compound) or not type_.args:
        return type_
    args = tuple(map(function, type_.args))
    match type_:
        case Instance(cls):
            return Instance(cls, args)
        case Refined(_, promise):
            return Refined(args, promise)
        case UnionType():
            return union(args)
    return type(type_)(args)


def walk(type_: Type) -> Iterator[Type]:
    """A type and all the types inside it, outermost first."""
    yield type_
    for arg in args_of(type_):
        yield from walk(arg)


def type_variables(*types: Type) -> tuple[TypeVariable, ...]:
    """The distinct type variables in some types, in order of appearance."""
    found = (part for type_ in types for part in walk(type_) if isinstance(part, TypeVariable))
    return tuple(dict.fromkeys(found))


def substitute(type_: Type, bindings: Bindings) -> Type:
    """Put types in place of type variables."""
    if isinstance(type_, TypeVariable):
        return bindings.get(type_, type_)
    return map_args(lambda arg: substitute(arg, bindings), type_)


def finite_values(type_: Type) -> tuple[object, ...] | None:
    """Every value of `None`, `bool`, an enum, a literal or a union of them; otherwise `None`."""
    match type_:
        case LiteralType(value):
            return (value,)
        case UnionType(args):
            parts = [finite_values(arg) for arg in args]
            return None if None in parts else tuple(v for part in parts for v in part or ())
        case Instance(cls) if cls is NoneType:
            return (None,)
        case Instance(cls) if cls is bool:
            return (False, True)
        case Instance(cls) if issubclass(cls, enum.Enum) and not issubclass(cls, enum.Flag):
            return tuple(cls) or None
    return None


def spell(type_: Type, name: Callable[[Any], str] = _own_name) -> str:
    """The text of a type's annotation. `name(cls)` gives the text for each class in it."""

    def listed(args: Iterable[Type]) -> str:
        return ", ".join(spell(arg, name) for arg in args)

    def value(literal: object) -> str:
        if isinstance(literal, enum.Enum):
            return f"{name(type(literal))}.{literal.name}"
        return repr(literal)

    match type_:
        case Instance(cls, args):
            if cls is NoneType:
                return "None"
            more = ", ..." if cls is tuple else ""
            return f"{name(cls)}[{listed(args)}{more}]" if args else name(cls)
        case TupleType(args):
            return f"tuple[{listed(args) or '()'}]"
        case FunctionType(args):
            return f"{name(Callable)}[[{listed(args[:-1])}], {spell(args[-1], name)}]"
        case UnionType(args):
            values = [value(arg.value) for arg in args if isinstance(arg, LiteralType)]
            literals = [f"{name(typing.Literal)}[{', '.join(values)}]"] if values else []
            others = [spell(arg, name) for arg in args if not isinstance(arg, LiteralType)]
            return " | ".join(literals + others)
        case Refined(args, promise):
            return f"{name(typing.Annotated)}[{listed(args)}, {name(promise)}]"
        case LiteralType(literal):
            return f"{name(typing.Literal)}[{value(literal)}]"
        case Distinct(source) | TypeVariable(source):
            return name(source)
        case Quantity(unit) if name is _own_name:
            return f"float[{unit}]"
        case Quantity(unit):  # Source code, which must run without stgp.
            return f"{name(typing.Annotated)}[{name(float)}, {str(unit)!r}]"
        case Opaque(source):
            return name(Any) if source is Any else repr(source)


def annotation(type_: Type) -> Any:
    """The inverse of `read_type`: the Python object, such as `list[int]`, for a type."""
    if isinstance(type_, LiteralType):
        return typing.Literal[type_.value]
    if isinstance(type_, Quantity):
        return typing.Annotated[float, type_.unit]
    if not isinstance(type_, Compound):
        return type_.source
    args = tuple(annotation(arg) for arg in type_.args)
    match type_:
        case Instance(cls) if not args:
            return None if cls is NoneType else cls
        case Instance(cls):
            return operator.getitem(cls, (*args, ...) if cls is tuple else args)  # type: ignore[call-overload]
        case TupleType():
            return annotation(Instance(tuple))[args]
        case FunctionType():
            return annotation(Instance(Callable))[list(args[:-1]), args[-1]]  # type: ignore[arg-type]
        case Refined(_, promise):
            return typing.Annotated[args[0], promise]
        case UnionType():
            return functools.reduce(operator.or_, args)


def rigid(variable: TypeVariable) -> Distinct:
    """A type variable as the body of its own function sees it: one fixed but unknown type."""
    return Distinct(variable.source, union(variable.constraints or [variable.bound]))
