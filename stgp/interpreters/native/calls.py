"""Calls: of the user's own functions, and of the built-ins that compile."""

import enum
import functools
import inspect
import math
import operator
import sys
import types
import typing
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from stgp.compiler.errors import UnsupportedError
from stgp.interpreters.native import arithmetic, comparisons, iteration, maths, prelude
from stgp.interpreters.native.arithmetic import scalar
from stgp.interpreters.native.code import Code
from stgp.interpreters.native.comparisons import equal_items, truth
from stgp.interpreters.native.containers import length
from stgp.interpreters.native.kinds import is_kind
from stgp.interpreters.native.scope import Caller
from stgp.interpreters.native.values import (
    Items,
    Routine,
    Scalar,
    Static,
    Value,
    describe,
    flag,
    lift,
    whole,
)
from stgp.interpreters.native.variables import by_kind, first_of


def call(
    caller: Caller, callee: Value, args: Sequence[Value], keywords: Mapping[str, Value]
) -> Value:
    code = caller.code
    match callee:
        case Routine(routine):
            return _apply(callee, routine, args, keywords)
        case Static(types.MethodType() as method):
            return call(
                caller, Static(method.__func__), [lift(code, method.__self__), *args], keywords
            )
        case Static(functools.partial() as partial):
            given = {name: lift(code, value) for name, value in partial.keywords.items()}
            args = [*(lift(code, value) for value in partial.args), *args]
            return call(caller, Static(partial.func), args, given | dict(keywords))
        case Static(typing.NewType()):
            return _apply(callee, lambda value, /: value, args, keywords)
        case Static(enum.EnumType() as cls) if is_kind(cls):
            return _apply(callee, functools.partial(_member, code, cls), args, keywords)
        case Static(function) if isinstance(function, typing.Hashable) and function in _BUILT_IN:
            return _apply(callee, functools.partial(_BUILT_IN[function], code), args, keywords)
        case Static(function) if function is min or function is max:
            return _apply(
                callee, functools.partial(_extreme, caller, function is min), args, keywords
            )
        case Static(function) if isinstance(function, typing.Hashable) and function in _IN_PRELUDE:
            return caller.inline(_IN_PRELUDE[function], args, keywords)
        case Static(types.FunctionType() as function):
            return caller.inline(function, args, keywords)
        case Static(np.ufunc()):
            raise UnsupportedError(f"it calls NumPy's {describe(callee)}; `math` compiles instead")
    raise UnsupportedError(f"it calls {describe(callee)}")


def _apply(
    callee: Value, write: Callable[..., Value], args: Sequence[Value], keywords: Mapping[str, Value]
) -> Value:
    try:
        inspect.signature(write).bind(*args, **keywords)
    except TypeError:
        raise UnsupportedError(f"it calls {describe(callee)} with these arguments") from None
    return write(*args, **keywords)


def _extreme(caller: Caller, least: bool, first: Value, /, *others: Value) -> Value:
    if not others:
        return caller.inline(prelude.least if least else prelude.greatest, [first])
    pick = prelude.lesser if least else prelude.greater
    return functools.reduce(lambda a, b: caller.inline(pick, [a, b]), others, first)


def _member(code: Code, cls: enum.EnumType, value: Value, /) -> Value:
    if isinstance(value, Scalar) and value.kinds == (cls,):
        return value
    members: list[enum.Enum] = list(cls)
    arms = (
        (equal_items(code, value, lift(code, member.value)), functools.partial(lift, code, member))
        for member in members
    )
    return first_of(code, arms, code.bail)


def python_object(value: Value) -> typing.Any:
    """A class, or a tuple of them, as `isinstance` and `except` take."""
    match value:
        case Static(type() | types.UnionType() as cls):
            return cls
        case Items(items):
            return tuple(map(python_object, items))
    raise UnsupportedError(f"it uses {describe(value)} as a class")


def _isinstance(code: Code, value: Value, classes: Value, /) -> Value:
    wanted = python_object(classes)
    return by_kind(code, scalar(value), lambda one: lift(code, issubclass(one.kind, wanted)))


def _binary(op: arithmetic.Operator) -> Callable[[Code, Value, Value], Value]:
    operate = comparisons.compare if op in comparisons.ORDERINGS else arithmetic.binary
    return lambda code, a, b, /: operate(code, op, a, b)


def _unary(op: arithmetic.Operator) -> Callable[[Code, Value], Value]:
    return lambda code, a, /: arithmetic.unary(code, op, a)


_BUILT_IN: dict[object, Callable[..., Value]] = {
    **maths.FUNCTIONS,
    **{op: _binary(op) for op in (*arithmetic.BINARY, *comparisons.ORDERINGS)},
    **{op: _unary(op) for op in arithmetic.UNARY},
    pow: _binary(operator.pow),
    abs: _unary(operator.abs),
    bool: lambda code, value, /: flag(code, truth(code, value)),
    operator.not_: lambda code, value, /: flag(code, code.negate(truth(code, value))),
    len: lambda code, container, /: whole(length(code, container)),
    isinstance: _isinstance,
    range: iteration.make_range,
    enumerate: iteration.enumerated,
    zip: iteration.zipped,
    reversed: iteration.backwards,
    typing.cast: lambda code, type_, value, /: value,
}
_IN_PRELUDE: dict[object, object] = {
    sum: prelude.total if sys.version_info < (3, 12) else prelude.compensated_total,
    any: prelude.some,
    all: prelude.every,
    divmod: prelude.quotient_and_rest,
    math.gcd: prelude.common_divisor,
}
