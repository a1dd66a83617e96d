"""The rules that every interpreter shares."""

from __future__ import annotations

import copy
from collections.abc import Callable
from typing import TypeAlias

import attrs
import numpy as np

from stgp.errors import StepLimitError
from stgp.trees.expr import Expr
from stgp.trees.nodes import Constant
from stgp.trees.primitive import AnyPrimitive
from stgp.types.terms import Type
from stgp.types.values import INT_MAX, INT_MIN, classes, converter

DEFAULT_STEP_LIMIT = 1000

Thunk: TypeAlias = Callable[[], object]


class Halt(BaseException):
    """Unwinds a program at its step limit. It is no `Exception`, so primitives do not catch it."""


@attrs.define
class Frame:
    """One call of a program. `inputs` are the state, if there is one, and then the variables."""

    positions: dict[str, int]
    inputs: tuple[object, ...] = ()
    steps_left: int = 0
    bound: tuple[object, ...] = ()
    """The arguments of the lambdas that are running, for an interpreter that keeps them here."""
    rng: np.random.Generator | None = None


Interpreter: TypeAlias = Callable[[Expr[object], Frame], Thunk]
"""Prepares a tree to be run, any number of times, against what a frame then holds."""


def step_limit_of(expr: Expr[object], limit: int | None) -> int:
    """The default stretches, so that a program that repeats nothing never meets it."""
    return max(DEFAULT_STEP_LIMIT, len(expr.nodes)) if limit is None else limit


def accept_result(primitive: AnyPrimitive, result: object) -> object:
    """A primitive's result, taken as its declared type."""
    result = converter(primitive.signature.result)(result)
    if type(result) is int and not INT_MIN <= result <= INT_MAX:
        raise OverflowError(f"{primitive.name} gave an integer beyond 64 bits")
    return result


def is_mutable(node: Constant) -> bool:
    """Whether a constant is a list or the like, of which each visit must get its own."""
    return isinstance(node.value, list | dict | set | tuple) and (
        copy.deepcopy(node.value) is not node.value
    )


def is_array_type(type_: Type) -> bool:
    """Whether the values of a type may be NumPy arrays or pandas objects."""
    return any(
        issubclass(cls, np.ndarray) or cls.__module__.partition(".")[0] == "pandas"
        for cls in classes(type_)
    )


def declare(error: Exception) -> None:
    """Mark an exception as one that its primitive declared. It travels on as itself."""
    vars(error)["_stgp_declared"] = True


def is_fault(error: BaseException) -> bool:
    """Whether an exception makes a case invalid, rather than being a bug."""
    return isinstance(error, OverflowError) or "_stgp_declared" in vars(error)


def is_fault_or_halt(error: BaseException) -> bool:
    """Whether an exception from a program is the program's own doing, and no bug."""
    return is_fault(error) or isinstance(error, StepLimitError)
