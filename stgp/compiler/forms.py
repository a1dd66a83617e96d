"""The table of native forms: what is compiled in place of Python's built-ins and libraries.

A form is either a function of the runtime library, which is written in the subset that compiles, or
an `Intrinsic`, which writes code itself.
"""

from __future__ import annotations

import functools
import importlib
import inspect
import types
from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar

import attrs

from stgp.compiler.kinds import Identity
from stgp.compiler.scalars import Class
from stgp.compiler.values import Value
from stgp.signatures import signature_of

T = TypeVar("T")

Writer: TypeAlias = Callable[..., Value | None]
"""Takes the `Code` being written and then values. Giving nothing stands for `None`."""

FORMS: dict[Identity, object] = {}
STAND_INS: dict[Class, Class] = {}
"""For a class that is written in C, a class of the runtime library that has its methods."""

_LAZY_PACKAGES = {
    "numpy": "arrays",
    "numpy.random": "randomness",
    "random": "randomness",
}
"""The packages of the runtime library to import on first meeting something of a library."""

_INLINE, _UNCHECKED = "_stgp_inline", "_stgp_unchecked"


@attrs.frozen(eq=False, slots=False)
class Intrinsic:
    """With `is_outlined`, it is written once for each kind of arguments and then called."""

    write: Writer
    is_outlined: bool = False
    binds_arguments: bool = False
    """Whether it passes its arguments to `binding.bind`, and so takes a `**` dict."""

    @functools.cached_property
    def signature(self) -> inspect.Signature:
        return signature_of(functools.partial(self.write, None))

    def __call__(self, *args: Any, **keywords: Any) -> Any:
        raise NotImplementedError("An intrinsic can only be called from compiled code.")


def intrinsic(write: Writer) -> Intrinsic:
    return Intrinsic(write)


def outlined(write: Writer) -> Intrinsic:
    """An intrinsic that is long, or that may reach itself through nested values."""
    return Intrinsic(write, is_outlined=True)


def find_form(target: object) -> object | None:
    """What is compiled in place of a Python callable."""
    _import_forms(_module_of(target))
    return FORMS.get(Identity(target))


def find_stand_in(cls: Class) -> Any:
    """The stand-in of a class, or `None`."""
    _import_forms(_module_of(cls))
    return STAND_INS.get(cls)


def _module_of(target: object) -> str:
    """The module of a function or a class, or else that of an object's class."""
    if isinstance(target, types.FunctionType):  # `functools.wraps` copies `__module__`.
        return str(target.__globals__.get("__name__"))
    if isinstance(target, types.MethodType | types.BuiltinMethodType):
        owner = target.__self__
        if owner is None or isinstance(owner, types.ModuleType):
            return str(target.__module__)
        target = owner
    if type(target).__name__ == "cython_function_or_method":
        return str(target.__module__)
    return str(getattr(target if isinstance(target, type) else type(target), "__module__", None))


@functools.cache
def _import_forms(module: str) -> None:
    for library, package in _LAZY_PACKAGES.items():
        if f"{module}.".startswith(f"{library}."):
            importlib.import_module(f"stgp.compiler.runtime.{package}")


def form_of(*targets: object) -> Callable[[T], T]:
    """Compile a function or an intrinsic wherever one of some Python callables is called."""

    def register(form: T) -> T:
        FORMS.update(dict.fromkeys(map(Identity, targets), form))
        return form

    return register


def stands_for(*classes: Class) -> Callable[[type[T]], type[T]]:
    """Look for the methods and properties of some classes in a class of the runtime library.

    A stand-in that has `_to_fields(value)` is an object whose fields are those that this gives.
    `_from_fields(cls, fields)` goes the other way. `_accepts(value)`, if it has that, says which
    values it can stand for. All three are static methods that run in Python. One that cannot
    contain itself may have `_native_copy(self, copy_part)`, which `copy` and `deepcopy` compile.
    One that can is made by `_blank(cls, read_field)` and then filled by `_refill(blank, fields)`.
    """

    def register(stand_in: type[T]) -> type[T]:
        STAND_INS.update(dict.fromkeys(classes, stand_in))
        return stand_in

    return register


def inline(function: T) -> T:
    """Write a function into its callers.

    It then sees which arguments are constants, takes lambdas and generators at no cost, and gives
    each caller a container with a kind of its own. It may consume a generator argument only once,
    unless it calls `iter` on it first.
    """
    setattr(function, _INLINE, True)
    return function


def unchecked(function: T) -> T:
    """In this function integers wrap at 64 bits, and loops must call `spend` themselves."""
    setattr(function, _UNCHECKED, True)
    return function


def is_inline(function: object) -> bool:
    return hasattr(function, _INLINE)


def is_unchecked(function: object) -> bool:
    return hasattr(function, _UNCHECKED)
