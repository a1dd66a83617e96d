"""The rules that every interpreter shares: step limits, converting results, and faults.

A *step* is one visit of a node, and a program *halts* when it has used up its steps. A *fault* is
an exception that only makes the case invalid, such as one that its primitive declares in `raises=`.
Any other exception is a *bug*, and stops the run.
"""

from __future__ import annotations

import re
import types
from collections.abc import Callable
from typing import Any, TypeAlias

import attrs
import numpy as np

from stgp.errors import StepLimitError, StgpError
from stgp.trees.expr import Expr
from stgp.trees.nodes import Constant
from stgp.trees.primitive import AnyPrimitive
from stgp.types.terms import Type
from stgp.types.values import INT_MAX, INT_MIN, classes, converter

DEFAULT_STEP_LIMIT = 1_000_000
"""The step limit of a set that does not give one."""
FIRST_STEP_LIMIT = 1000
"""The limit with which a search starts for such a set. It is raised if programs need more."""

_WARNING_NAMES = frozenset({"catch_warnings", "RuntimeWarning", "Warning"})
_SHAPE_ERROR = re.compile("be broadcast|not broadcast|not aligned|mismatch in its core dimension")

Thunk: TypeAlias = Callable[[], object]


class Halt(BaseException):
    """Unwinds a program at its step limit. It is not an `Exception`, so no primitive catches it."""


class _NoStepsAfterReturn(int):
    """A step count that raises when a step is charged, so that running nodes need no test."""

    def __sub__(self, steps: int) -> int:
        raise StgpError(
            "A `Lazy` argument was called after its program had returned. To keep one, annotate "
            "it as `Callable[[], T]` instead."
        )


RETURNED = _NoStepsAfterReturn()
"""A frame's `steps_left` while no call is in progress."""


@attrs.define
class Frame:
    """The state of one call of a program.

    Attributes:
        positions: The index of each variable in `inputs`, by name.
        inputs: The state, if there is one, and then the variables.
        steps_left: It is negative once the program has halted.
        bound: The arguments of the running lambdas, for an interpreter that keeps them here.
        rng: The generator for primitives that take one.
        limit: The step limit of a lambda that is called after the program has returned.
        add_steps: A callback that is given the steps of each such call.
    """

    positions: dict[str, int]
    inputs: tuple[object, ...] = ()
    steps_left: int = 0
    bound: tuple[object, ...] = ()
    rng: np.random.Generator | None = None
    limit: int = 0
    add_steps: Callable[[int], None] | None = None

    def call_lambda(
        self, body: Thunk, inputs: tuple[object, ...], bound: tuple[object, ...]
    ) -> object:
        """Run a lambda's body, which sees the `inputs` of the call that made the lambda."""
        if self.steps_left is RETURNED:
            return self._call_after_return(body, inputs, bound)
        outer_inputs, outer_bound = self.inputs, self.bound
        self.inputs, self.bound = inputs, bound
        try:
            return body()
        finally:
            self.inputs, self.bound = outer_inputs, outer_bound

    def _call_after_return(
        self, body: Thunk, inputs: tuple[object, ...], bound: tuple[object, ...]
    ) -> object:
        """Run a lambda that outlived its program's call, with a step limit of its own."""
        self.steps_left = limit = self.limit
        result = None
        try:
            result = self.call_lambda(body, inputs, bound)
        except (Halt, Exception):
            if self.steps_left >= 0:
                raise
        finally:
            left, self.steps_left = self.steps_left, RETURNED
            if self.add_steps:
                self.add_steps(limit - max(left, 0))
        if left < 0:
            raise step_limit_error(limit)
        return result


def step_limit_error(limit: int) -> StepLimitError:
    return StepLimitError(
        f"The program did not finish within {limit:,} steps. "
        "If it needs more, raise the set's `step_limit`."
    )


def quiet_float_errors() -> np.errstate:
    """A context in which NumPy does not warn of floating-point errors, such as a NaN.

    Such an error only makes a case invalid. One that NumPy was told to raise is still raised.
    """
    modes: dict[str, Any] = {name: "ignore" for name, mode in np.geterr().items() if mode == "warn"}
    return np.errstate(**modes)


def catches_warnings(function: object) -> bool:
    """Whether a function handles warnings itself, or through a helper in the same module."""
    functions = [getattr(function, "func", function)]
    for one in functions:
        names = getattr(getattr(one, "__code__", None), "co_names", ())
        if not _WARNING_NAMES.isdisjoint(names):
            return True
        scope = getattr(one, "__globals__", {})
        for named in map(scope.get, names):
            is_helper = isinstance(named, types.FunctionType) and named.__globals__ is scope
            if is_helper and named not in functions:
                functions.append(named)
    return False


Interpreter: TypeAlias = Callable[[Expr[object], Frame], Thunk]
"""Turns a tree into a thunk. Each call of the thunk runs the tree on the frame's current inputs."""


def step_limit_of(expr: Expr[object], limit: int | None) -> int:
    """A tree's step limit, given its set's.

    The default is at least the tree's size, so that a program with no loop never reaches it.
    """
    return max(FIRST_STEP_LIMIT, len(expr.nodes)) if limit is None else limit


def accept_result(primitive: AnyPrimitive, result: object) -> object:
    """Convert a primitive's result to its declared type. Raises `OverflowError` past 64 bits."""
    result = converter(primitive.signature.result)(result)
    if type(result) is int and not INT_MIN <= result <= INT_MAX:
        raise OverflowError(f"{primitive.name} gave an integer beyond 64 bits")
    return result


def is_array_type(type_: Type) -> bool:
    """Whether the values of a type may be NumPy arrays or pandas objects."""
    return any(
        issubclass(cls, np.ndarray) or cls.__module__.partition(".")[0] == "pandas"
        for cls in classes(type_)
    )


def mark_declared(error: Exception) -> None:
    """Mark an exception as declared in its primitive's `raises=`, which makes it a fault."""
    vars(error)["_stgp_declared"] = True


def is_fault(error: BaseException, expr: Expr[object] | None = None) -> bool:
    """Whether an exception makes a case invalid, rather than being a bug.

    Types do not tell shapes apart, so an array constant may stand where an array of another shape
    belongs. For a program `expr` that has one, NumPy's refusal of the shapes is therefore no bug.
    """
    if isinstance(error, OverflowError) or "_stgp_declared" in vars(error):
        return True
    return (
        expr is not None
        and type(error) is ValueError
        and _SHAPE_ERROR.search(str(error)) is not None
        and any(
            isinstance(n, Constant) and type(n.value) is np.ndarray and not n.named
            for n in expr.nodes
        )
    )


def is_fault_or_halt(error: BaseException, expr: Expr[object] | None = None) -> bool:
    """Whether an exception is a fault or the step limit, and so not a bug."""
    return is_fault(error, expr) or isinstance(error, StepLimitError)
