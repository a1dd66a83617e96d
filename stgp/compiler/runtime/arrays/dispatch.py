"""Registering forms for NumPy's functions and methods, each of which may decline a call."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from stgp.compiler.callbacks import call_back
from stgp.compiler.code import Code
from stgp.compiler.errors import UnsupportedError
from stgp.compiler.families import has_contents
from stgp.compiler.flow import by_kinds, contents_of
from stgp.compiler.forms import Intrinsic, Writer, form_of, intrinsic, stands_for
from stgp.compiler.iteration import is_struct_tuple
from stgp.compiler.memory import fields_of
from stgp.compiler.numbers import as_index
from stgp.compiler.scalars import Class, is_numpy, is_scalar_class
from stgp.compiler.subclasses import NEVER_BYPASSED, own_names
from stgp.compiler.values import Starred, Tagged, Value
from stgp.compiler.versions import call_version
from stgp.signatures import signature_of

W = TypeVar("W", bound=Writer)

_MUTATING = ("fill", "sort", "__setitem__")


class DeclinedError(Exception):
    """A form declines a call, because of the kinds or constants among its arguments."""


@stands_for(np.ndarray)
class ArrayMethods:
    """The stand-in for arrays. `array_method` and `array_property` add its members."""


def decline_unless(condition: object) -> None:
    """Decline the call unless a compile-time condition holds."""
    if not condition:
        raise DeclinedError


def declinable(write: Writer, fallback: Callable[..., Any] | str) -> Intrinsic:
    """An intrinsic whose writer sees arguments of one kind each, and may raise `DeclinedError`.

    `fallback` is the pure function that Python then calls, or else the reason for a refusal.
    """
    signature = signature_of(write)

    def attempt(code: Code, args: list[Value], keywords: dict[str, Value]) -> Value | None:
        start, bindings, first = code.block, code.bindings, code.new_block()
        code.jump(first)
        code.block = first
        try:
            for value in *args, *keywords.values():
                decline_unless(not isinstance(value, Starred) and value.family.layout != "foreign")
            try:
                signature.bind(code, *args, **keywords)
            except TypeError:
                raise DeclinedError from None
            return write(code, *args, **keywords)
        except DeclinedError:
            if isinstance(fallback, str):
                raise UnsupportedError(fallback) from None
        code.block, code.bindings = start, bindings  # What was written is left unreachable.
        return call_back(code, fallback, args, keywords)

    def dispatch(code: Code, /, *args: Value, **keywords: Value) -> Value:
        def narrowed(*given: Value) -> Value | None:
            values = [_as_numpy_sees(code, value) for value in given]
            named = dict(zip(keywords, values[len(args) :], strict=True))
            with code.within(*(None if isinstance(v, Starred) else v.family for v in values)):
                return attempt(code, list(values[: len(args)]), named)

        return by_kinds(code, [*args, *keywords.values()], narrowed)

    return intrinsic(dispatch)


def _as_numpy_sees(code: Code, value: Value) -> Value:
    """Return the contents of a subclass of `list`, unless NumPy could call one of its methods."""
    if isinstance(value, Tagged) and has_contents(value.family) and issubclass(value.cls, list):
        names = own_names(value.cls) - NEVER_BYPASSED - {"__doc__", "__module__"}
        if names.isdisjoint(vars(np.ndarray)):
            return contents_of(code, value)
    return value


def numpy_function(*targets: Callable[..., Any]) -> Callable[[W], W]:
    """Register a writer for some of NumPy's pure functions."""

    def register(write: W) -> W:
        for target in targets:
            form_of(target)(declinable(write, target))
        return write

    return register


def array_method(*names: str) -> Callable[[W], W]:
    """Register a writer for some methods of arrays."""

    def register(write: W) -> W:
        for name in names:
            refusal = f"`ndarray.{name}` has no native form for these arguments"
            fallback = refusal if name in _MUTATING else getattr(np.ndarray, name)
            setattr(ArrayMethods, name, declinable(write, fallback))
        return write

    return register


def array_property(name: str) -> Callable[[W], W]:
    """Register a writer for a property of arrays."""

    def register(write: W) -> W:
        setattr(ArrayMethods, name, property(intrinsic(write)))
        return write

    return register


def call_outlined(code: Code, write: Writer, *args: Value, **settings: object) -> Value:
    """Call `write(code, *args, **settings)` as a separate native function. It must not decline."""
    bound = functools.partial(write, **settings)
    key = write, tuple(settings.items())
    return call_version(code, key, args, lambda inner, values: bound(inner, *values) or inner.none)


# Arguments.


def is_given(value: Value | None) -> bool:
    """Whether an optional argument was passed, and is not the constant `None`."""
    return value is not None and value.known is not None


def constant_argument(value: Value | None, default: object = None) -> Any:
    """Return an argument's value, or `default` if it was omitted. Declines if it is no constant."""
    if value is None:
        return default
    decline_unless(
        value.is_known and (value.family.layout in ("scalar", "static") or value.cls is str)
    )
    return value.known


def element_of(dtype: Value | None) -> Class | None:
    """The class of element that a `dtype` argument asks for, if any."""
    if (known := constant_argument(dtype)) is None:
        return None
    try:
        parsed = np.dtype(known)
    except (TypeError, ValueError):
        raise DeclinedError from None
    element: Class = parsed.type
    decline_unless(parsed.isnative and is_numpy(element) and is_scalar_class(element))
    return element


def axis_of(axis: Value | None, ndim: int, default: int | None = None) -> int | None:
    """Return a constant `axis` argument as a non-negative number, or `None` for all axes."""
    if (known := constant_argument(axis, default)) is None:
        return None
    decline_unless(type(known) is int and -ndim <= known < ndim)
    return int(known % ndim)


def is_index(value: Value) -> bool:
    """Whether NumPy takes a value as an integer index. It does not take a boolean as one."""
    return all(
        family.layout == "scalar"
        and issubclass(family.cls, int | np.integer)
        and family.cls is not bool
        for family in value.families
    )


def integers_of(code: Code, value: Value) -> list[str]:
    """Return the operands of an argument such as a shape: an integer, or a tuple of them."""
    parts = fields_of(code, value) if is_struct_tuple(value) else (value,)
    decline_unless(all(map(is_index, parts)))
    return [as_index(code, part) for part in parts]
