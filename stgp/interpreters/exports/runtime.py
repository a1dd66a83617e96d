"""Helpers that are copied into an exported module, so that it behaves as the reference does."""

import functools
import os
import sys
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar, cast

from stgp.errors import StepLimitError

P = ParamSpec("P")
R = TypeVar("R")


class Steps:
    """Enforces the step limit. `step(n) or f(x)` counts n steps, and then evaluates f(x)."""

    class Halt(BaseException):
        pass

    def __init__(self, limit: int) -> None:
        self.limit = self.left = limit

    def __call__(self, count: int) -> tuple[()]:
        self.left -= count
        if self.left < 0:
            raise self.Halt
        return ()

    def __enter__(self) -> "Steps":
        self.left, self.is_running = self.limit, True
        return self

    def __exit__(self, *_: object) -> None:
        self.is_running = False
        if self.left < 0:
            raise StepLimitError(f"The program did not finish within {self.limit} steps.") from None

    def keepable(self, function: R) -> R:
        """Wrap a lambda, so that each call after the program's return has its own step limit."""
        inner: Any = function

        def call(*args: object) -> object:
            if self.is_running:
                return inner(*args)
            with self:
                return inner(*args)

        return cast(R, call)


def taken(value: R, *wanted: type) -> R:
    """A number converted to one of its declared types. Any other value is returned as it is."""
    if type(value) in wanted or object in wanted:
        return value
    plain: Any = value
    if type(plain).__module__ == "numpy" and plain.shape == ():
        plain = plain.item()
    for narrow, wide in (bool, int), (bool, float), (int, float):
        if type(plain) is narrow and narrow not in wanted and wide in wanted:
            plain = wide(plain)
    converted: R = plain
    return converted if type(plain) in wanted else value


def int64(value: R) -> R:
    """The value, unless it is an integer beyond 64 bits."""
    if isinstance(value, int) and not -(2**63) <= value < 2**63:
        raise OverflowError("a primitive gave an integer beyond 64 bits")
    return value


def gives(*wanted: type) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """Decorates a function, to convert its result as `taken` does and check it with `int64`."""

    def decorate(function: Callable[P, R]) -> Callable[P, R]:
        @functools.wraps(function)
        def checked(*args: P.args, **kwargs: P.kwargs) -> R:
            return int64(taken(function(*args, **kwargs), *wanted))

        return checked

    return decorate


def unless_loaded(script: str, name: str) -> Callable[[type[R]], type[R]]:
    """Decorates a copy of a script's class. If the script is loaded, the original is used.

    A notebook has no file, so its `script` is empty.
    """
    found: Any = None
    for module in list(sys.modules.values()):
        names = getattr(module, "__dict__", {})
        is_notebook = names.get("__name__") == "__main__" and "get_ipython" in names
        if os.path.basename(names.get("__file__") or "") == script and (script or is_notebook):
            found = found or getattr(module, name, None)
    return lambda copy: found or copy


def restored(cls: type[R], fields: dict[str, Any]) -> R:
    """An object with some attributes, made without running its constructor."""
    made = object.__new__(cls)
    for name, value in fields.items():
        if hasattr(cls, "__slots__"):
            object.__setattr__(made, name, value)
        else:
            vars(made)[name] = value
    return made
