"""Converts Python's annotations to the types of `terms`, and refuses those that stgp cannot use."""

import collections.abc
import sys
import types
import typing
from typing import Annotated, Any, Literal, NewType, TypeVar, get_args, get_origin

import typing_extensions

from stgp.errors import StgpError, brief
from stgp.types.markers import Lazy
from stgp.types.promises import applies, promises_in, refined
from stgp.types.terms import (
    FLOAT,
    NONE,
    OBJECT,
    Distinct,
    FunctionType,
    Instance,
    LiteralType,
    Opaque,
    TupleType,
    Type,
    TypeVariable,
    quantity,
    substitute,
    union,
)
from stgp.types.units import Unit

MAX_NESTING = 32

_CALLABLE: tuple[object] = (collections.abc.Callable,)
ALIAS_CLASSES = (
    typing_extensions.TypeAliasType,
    getattr(typing, "TypeAliasType", typing_extensions.TypeAliasType),
)


class _UnsupportedError(Exception):
    """Says what is wrong with an annotation. `read_type` adds where the annotation is."""


def read_type(annotation: object, where: str) -> Type:
    """The type that an annotation means. `where` names the annotation in an error message."""
    try:
        return _read(annotation, MAX_NESTING)
    except _UnsupportedError as error:
        raise StgpError(f"{where} has the type {brief(annotation)}, but {error}.") from None


def read_base(annotation: object) -> Type:
    """The type of a generic base class, or of another annotation that the user did not write.

    It never raises: what cannot be read is `Opaque`.
    """
    return _read_leniently(annotation, MAX_NESTING)


def read_parameter(annotation: object, where: str) -> tuple[Type, bool]:
    """A parameter's type, and whether it is `Lazy`."""
    bare, metadata = annotation, list[object]()
    while get_origin(bare) is Annotated or isinstance(bare, ALIAS_CLASSES):
        metadata += get_args(bare)[1:]
        bare = getattr(bare, "__value__", None) or get_args(bare)[0]
    if get_origin(bare) is Lazy:
        inner = get_args(bare)[0]
        return read_type(Annotated[inner, *metadata] if metadata else inner, where), True
    return read_type(annotation, where), False


def _read(annotation: Any, depth_left: int) -> Type:
    if depth_left == 0:
        raise _UnsupportedError(f"types may not be recursive or nest more than {MAX_NESTING} deep")

    def read(arg: object) -> Type:
        return _read(arg, depth_left - 1)

    origin, args = get_origin(annotation) or annotation, get_args(annotation)
    if annotation is None:
        return NONE
    if origin is Annotated:
        return _with_promises(_with_units(read(args[0]), args[1:]), args[1:])
    if isinstance(origin, ALIAS_CLASSES):
        given = zip(map(read, origin.__type_params__), map(read, args), strict=False)
        bindings = {name: arg for name, arg in given if isinstance(name, TypeVariable)}
        return substitute(read(origin.__value__), bindings)
    if origin in (typing.Union, types.UnionType):
        return union(map(read, args))
    if origin is Literal:
        return union(NONE if value is None else LiteralType(value, type(value)) for value in args)
    if isinstance(annotation, NewType):
        return Distinct(annotation, read(annotation.__supertype__))
    if isinstance(annotation, TypeVar):
        bound = OBJECT if annotation.__bound__ is None else read(annotation.__bound__)
        return TypeVariable(annotation, bound, tuple(map(read, annotation.__constraints__)))
    if origin is Lazy:
        raise _UnsupportedError("`Lazy[T]` can only be the whole type of a primitive's parameter")
    if annotation is Any:
        raise _UnsupportedError("`Any` would turn the checks off; write `object` or a TypeVar")
    if isinstance(annotation, tuple | list):
        raise _UnsupportedError("that is a value; write a type such as `tuple[float, float]`")
    if not isinstance(origin, type):
        raise _UnsupportedError("stgp does not support that; use a class, a union or a TypeVar")
    if origin in _CALLABLE:
        if not args or not isinstance(args[0], list):
            raise _UnsupportedError("a Callable must list its parameters: `Callable[[int], int]`")
        return FunctionType(tuple(map(read, [*args[0], args[1]])))
    if origin is tuple and annotation not in (tuple, typing.Tuple):  # noqa: UP006
        if args[1:] == (...,):
            return Instance(tuple, (read(args[0]),))
        return TupleType(tuple(map(read, args)))
    if _is_generic_only_in_stubs(origin):
        return Instance(origin, tuple(_read_leniently(arg, depth_left - 1) for arg in args))
    if not args and _needs_arguments(origin):
        raise _UnsupportedError(f"it needs type arguments, as in `{origin.__name__}[int]`")
    return Instance(origin, tuple(map(read, args)))


def _with_promises(type_: Type, metadata: tuple[object, ...]) -> Type:
    for promise in promises_in(metadata):
        if not applies(promise, type_):
            raise _UnsupportedError(
                f"`{promise.__name__}` cannot be said of {type_}; `NonZero` is for int and float, "
                "and `NonEmpty` for what has a length"
            )
        type_ = refined(type_, promise)
    return type_


def _with_units(type_: Type, metadata: tuple[object, ...]) -> Type:
    units = [item for item in metadata if isinstance(item, Unit)]
    if units and (type_ != FLOAT or len(units) > 1):
        raise _UnsupportedError(
            'one `Unit` goes on a plain float, as in `list[Annotated[float, Unit("m")]]`'
        )
    return quantity(units[0]) if units else type_


def _read_leniently(annotation: Any, depth_left: int) -> Type:
    """As `_read`, but what is unsupported is `Opaque`, as is the `Any` inside an `NDArray`."""
    try:
        return _read(annotation, depth_left)
    except _UnsupportedError:
        if get_origin(annotation) is tuple and get_args(annotation) == (Any, ...):
            return Instance(tuple, (Opaque(Any),))
        return Opaque(annotation)


def _needs_arguments(cls: type) -> bool:
    return bool(getattr(cls, "__parameters__", ())) or (
        _is_standard_library(cls) and hasattr(cls, "__class_getitem__") and cls is not str
    )


def _is_standard_library(cls: type) -> bool:
    return cls.__module__.partition(".")[0] in sys.stdlib_module_names


def _is_generic_only_in_stubs(cls: type) -> bool:
    """Whether a class may have type parameters that only its stubs declare, as `ndarray` has."""
    return not _is_standard_library(cls) and not issubclass(cls, typing.Generic)
