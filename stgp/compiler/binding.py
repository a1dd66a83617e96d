"""Matching a call's arguments with a function's parameters."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from stgp.compiler.attributes import call_method
from stgp.compiler.code import Code
from stgp.compiler.errors import UnsupportedError
from stgp.compiler.flow import by_kind
from stgp.compiler.iteration import unpack
from stgp.compiler.kinds import DOUBLE_STARRED, MISSING, Family, Keywords, static_family
from stgp.compiler.memory import lift, new_tuple
from stgp.compiler.numbers import bits_of
from stgp.compiler.operators import identical, length
from stgp.compiler.scopes import without
from stgp.compiler.values import Starred, Tagged, Unboxed, Value

_Parameter = inspect.Parameter
_POSITIONAL = (_Parameter.POSITIONAL_ONLY, _Parameter.POSITIONAL_OR_KEYWORD)


class MismatchError(Exception):
    """The arguments do not fit the parameters."""


def spread(
    code: Code, signature: inspect.Signature, args: Sequence[Value], keywords: Mapping[str, Value]
) -> list[Value]:
    """Unpack from a final `Starred` as many arguments as there are parameters left to fill.

    If the function has `*args`, the remaining items stay starred.
    """
    if not (args and isinstance(last := args[-1], Starred)):
        return list(args)
    parameters = signature.parameters.values()
    named = [p for p in parameters if p.kind in _POSITIONAL and p.name not in keywords]
    count = max(len(named) - len(args) + 1, 0)
    has_rest = any(p.kind is _Parameter.VAR_POSITIONAL for p in parameters)
    if has_rest and not count:
        return list(args)
    size = code.call(len, last.items)
    is_wrong = code.op("icmp slt" if has_rest else "icmp ne", bits_of(size), count)
    code.hand_back_if(is_wrong, "a starred argument does not fill the parameters exactly")
    values = list(unpack(code, last.items, count + has_rest, count if has_rest else None).fields)
    return [*args[:-1], *values[:count], *map(Starred, values[count:])]


def named_arguments(
    signature: inspect.Signature, args: Sequence[Value], keywords: Mapping[str, Value]
) -> dict[str, Any]:
    """`signature.bind`, with a quick way for the usual call. Raises `MismatchError`."""
    parameters = signature.parameters
    if (
        not keywords
        and len(args) == len(parameters)
        and all(p.kind in _POSITIONAL for p in parameters.values())
    ):
        return dict(zip(parameters, args, strict=True))
    try:
        return signature.bind(*args, **keywords).arguments
    except TypeError as error:
        raise MismatchError(str(error)) from None


def match_arguments(
    code: Code, signature: inspect.Signature, args: Sequence[Value], keywords: Mapping[str, Value]
) -> dict[str, Value]:
    """Return the value of each parameter, by name. Raises `MismatchError`.

    A parameter that takes its default is left out, or may be `MISSING`; see `or_default`.
    """
    args = spread(code, signature, args, keywords)
    if DOUBLE_STARRED in keywords:
        keywords = _keywords_from_dict(code, signature, len(args), keywords)
    bound = named_arguments(signature, args, keywords)
    for name, parameter in signature.parameters.items():
        if parameter.kind is _Parameter.VAR_POSITIONAL:
            bound[name] = _variadic_tuple(code, bound.get(name, ()))
        elif parameter.kind is _Parameter.VAR_KEYWORD:
            given = bound.get(name, {})
            bound[name] = Unboxed(
                Family(Keywords, "struct", len(given), tuple(given)), tuple(given.values())
            )
    return bound


def _keywords_from_dict(
    code: Code, signature: inspect.Signature, positional: int, keywords: Mapping[str, Value]
) -> dict[str, Value]:
    """Look up the unfilled parameters in a `**` dict, and hand back if it has any other key."""
    found, parameters = dict(keywords), list(signature.parameters.values())
    mapping, count = found.pop(DOUBLE_STARRED), "0"
    if any(p.kind is _Parameter.VAR_KEYWORD for p in parameters):
        raise UnsupportedError("a dict cannot be passed on to a `**` parameter")
    reason, missing = "a `**` argument does not match the parameters", code.static(MISSING)
    for at, parameter in enumerate(parameters):
        is_left = parameter.kind is _Parameter.POSITIONAL_OR_KEYWORD and at >= positional
        if (is_left or parameter.kind is _Parameter.KEYWORD_ONLY) and parameter.name not in found:
            value = call_method(code, mapping, "get", lift(code, parameter.name), missing)
            count = code.op("add", count, code.select(identical(code, value, missing), 0, 1))
            is_required = parameter.default is _Parameter.empty
            found[parameter.name] = without(code, value, MISSING, reason) if is_required else value
    code.hand_back_if(code.op("icmp ne", count, length(code, mapping)), reason)
    return found


def or_default(code: Code, value: Value | None, default: Callable[[], Value]) -> Value:
    """Return an argument from `match_arguments`, or its default where it was omitted."""
    if value is None:
        return default()
    if not isinstance(value, Tagged) or static_family(MISSING) not in value.families:
        return value
    return by_kind(code, value, lambda one: default() if one.known is MISSING else one)


def bind(
    code: Code, signature: inspect.Signature, args: Sequence[Value], keywords: Mapping[str, Value]
) -> dict[str, Value]:
    """Like `match_arguments`, but a mismatch hands back, so that Python raises its `TypeError`."""
    try:
        return match_arguments(code, signature, args, keywords)
    except MismatchError as error:
        code.type_error(f"calls a function wrongly: {error}")


def _variadic_tuple(code: Code, values: Sequence[Value]) -> Value:
    """Collect the extra positional arguments into the tuple of a `*args` parameter."""
    if not (values and isinstance(last := values[-1], Starred)):
        return new_tuple(values)
    rest = code.call(tuple, last.items)
    return call_method(code, new_tuple(values[:-1]), "__add__", rest) if values[:-1] else rest
