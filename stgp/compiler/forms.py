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
"""A function that takes the `Code` and argument values, and writes a call.

It returns the result, where Python's `None` is short for `code.none`.
"""

FORMS: dict[Identity, object] = {}
STAND_INS: dict[Class, Class] = {}
"""For a class that is written in C, a class of the runtime library that has its methods."""

_LAZY_PACKAGES = {
    "cmath": "complexes",
    "contextlib": "context_managers",
    "datetime": "dates",
    "difflib": "matching",
    "numpy": "arrays",
    "numpy.random": "randomness",
    "queue": "queues",
    "random": "randomness",
    "re": "matching",
}
"""The part of the runtime library to import on first meeting something from a library."""

_INLINE, _UNCHECKED = "_stgp_inline", "_stgp_unchecked"


@attrs.frozen(eq=False, slots=False)
class Intrinsic:
    """A form that emits code directly, through `write`.

    It is written at each call site, or with `is_outlined` as a function for each shape of
    arguments.
    """

    write: Writer
    is_outlined: bool = False
    binds_arguments: bool = False
    """Whether it passes its arguments to `binding.bind`, and so takes a `**` dict."""

    @functools.cached_property
    def signature(self) -> inspect.Signature:
        return signature_of(functools.partial(self.write, None))

    def __call__(self, *args: Any, **keywords: Any) -> Any:
        raise NotImplementedError("An intrinsic can only be called from compiled code.")


class InstanceProperty(property):
    """A stand-in's property for an attribute that the real class sets on each instance."""


def intrinsic(write: Writer) -> Intrinsic:
    """Make a writer an intrinsic that is written at each call site."""
    return Intrinsic(write)


def outlined(write: Writer) -> Intrinsic:
    """Make a writer an intrinsic with a function of its own, as suits a long or recursive one."""
    return Intrinsic(write, is_outlined=True)


def find_form(target: object) -> object | None:
    """Return the form that is compiled in place of a Python callable, or `None`."""
    _import_forms(_module_of(target))
    return FORMS.get(Identity(target))


def find_stand_in(cls: Class) -> Any:
    """The stand-in of a class, or `None`."""
    _import_forms(_module_of(cls))
    return STAND_INS.get(cls)


def _module_of(target: object) -> str:
    """The module of a function or a class, or else that of an object's class."""
    if target is complex:
        return "cmath"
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
    """Register a class of the runtime library as the stand-in for some classes written in C.

    The compiler looks for methods and properties in the stand-in. If the instances have state, it
    also defines some of these hooks. All but the last are static methods that run in Python.

    - `_to_fields(value)` returns the native fields of an instance.
    - `_accepts(value)` says whether an instance can be represented, if not all can.
    - `_from_fields(cls, fields)` rebuilds an instance that cannot contain itself.
    - `_blank(cls, read_field)` and `_refill(blank, fields)` rebuild one that can, in two steps.
    - `_native_copy(self, copy_part)` is compiled, for `copy.copy` and `copy.deepcopy`.
    """

    def register(stand_in: type[T]) -> type[T]:
        STAND_INS.update(dict.fromkeys(classes, stand_in))
        return stand_in

    return register


def inline(function: T) -> T:
    """Mark a function to be inlined into its callers.

    It then sees which arguments are constants, takes lambdas and generators at no cost, and gives
    each caller a container with a kind of its own. It may consume a generator argument only once,
    unless it calls `iter` on it first.
    """
    setattr(function, _INLINE, True)
    return function


def unchecked(function: T) -> T:
    """Mark a function whose integers wrap at 64 bits, and whose `while` loops do not poll.

    A long loop in it should call `count_iterations`, so that Ctrl-C still works.
    """
    setattr(function, _UNCHECKED, True)
    return function


def is_inline(function: object) -> bool:
    return hasattr(function, _INLINE)


def is_unchecked(function: object) -> bool:
    return hasattr(function, _UNCHECKED)
