"""Calling a user's primitive on values of our choosing, without ever hanging on it."""

from __future__ import annotations

import contextlib
import dis
import functools
import math
import operator
import sys
import sysconfig
import types
import warnings
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

import numpy as np

from stgp.trees.primitive import AnyPrimitive
from stgp.types.values import classes

T = TypeVar("T")

MAX_WHOLE = 4096
"""No larger number goes to a primitive that might use it as a power or a count."""

_MAX_LINES = 20_000
_INSTALLED = tuple({sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")})
_QUICK_NAMES = {"abs", "min", "max", "len", "int", "float", "bool", "isinstance", "math", "sqrt"}
_QUICK_NAMES |= {"sin", "cos", "tan", "tanh", "exp", "log", "floor", "ceil"}
_QUICK_FUNCTIONS = [
    *(getattr(operator, name) for name in ("add", "sub", "neg", "truediv", "floordiv", "mod")),
    *(getattr(math, name) for name in _QUICK_NAMES if hasattr(math, name)),
]


class Abandoned(BaseException):
    """A trial is given up. It is no `Exception`, so primitives do not catch it."""


class Unfinished(Abandoned):
    """A primitive ran for too many lines."""


@functools.lru_cache(maxsize=4096)
def is_quick(primitive: AnyPrimitive) -> bool:
    """Whether a primitive plainly takes little time, however large its numbers are."""
    function = primitive.function
    if not isinstance(function, types.FunctionType):
        return any(function is known for known in _QUICK_FUNCTIONS)
    if function.__module__.startswith("stgp.library"):
        return True
    code, signature = function.__code__, primitive.signature
    types_ = [signature.result, *(param.type for param in signature.params)]
    numeric = all(set(classes(type_)) <= {int, float, bool} for type_ in types_)
    slow = {"**", "**=", "<<", "<<=", *(() if numeric else ("*", "*="))}
    return (
        set(code.co_names) <= _QUICK_NAMES
        and not code.co_freevars
        and not any(
            step.argrepr in slow or "BACKWARD" in step.opname or step.opname == "MAKE_FUNCTION"
            for step in dis.get_instructions(code)
        )
    )


def is_large(value: object) -> bool:
    if isinstance(value, list | tuple):
        return any(map(is_large, value))
    return isinstance(value, int) and abs(value) > MAX_WHOLE


def guarded(primitive: AnyPrimitive, values: Iterable[object], call: Callable[[], T]) -> T:
    """Make a call of a primitive. Lines are counted, not seconds, so the outcome is repeatable."""
    if is_quick(primitive):
        return call()
    if any(map(is_large, values)):
        raise Abandoned
    left, home = _MAX_LINES, getattr(primitive.function, "__globals__", None)

    def count(frame: types.FrameType, event: str, arg: object) -> Any:
        nonlocal left
        left -= 1
        if left < 0:
            raise Unfinished
        return count

    def enter(frame: types.FrameType, event: str, arg: object) -> Any:
        # Other packages are left alone, since breaking off an import could damage one.
        names = frame.f_globals
        foreign = frame.f_code.co_filename.startswith((*_INSTALLED, "<frozen"))
        ours = str(names.get("__name__")).startswith("stgp.")
        return count(frame, event, arg) if names is home or not (foreign or ours) else None

    outer = sys.gettrace()
    sys.settrace(enter)
    try:
        return call()
    finally:
        sys.settrace(outer)


@contextlib.contextmanager
def quietly() -> Iterator[None]:
    """What primitives warn of, on values that we chose, is not the user's concern."""
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        yield
