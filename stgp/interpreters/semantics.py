"""The rules that every interpreter shares."""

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
"""For a set that gives no limit."""
FIRST_STEP_LIMIT = 1000
"""What a search allows the programs of such a set, until it finds that they need more."""

_WARNING_NAMES = frozenset({"catch_warnings", "RuntimeWarning", "Warning"})
_SHAPE_ERROR = re.compile("be broadcast|not broadcast|not aligned|mismatch in its core dimension")

Thunk: TypeAlias = Callable[[], object]


class Halt(BaseException):
    """Unwinds a program at its step limit. It is no `Exception`, so primitives do not catch it."""


class _Returned(int):
    def __sub__(self, steps: int) -> int:
        raise StgpError(
            "A `Lazy` argument was called after its program had returned. To keep one, annotate "
            "it as `Callable[[], T]` instead."
        )


RETURNED = _Returned()
"""A frame's `steps_left` between calls. Counting a step against it is an error."""


@attrs.define
class Frame:
    """One call of a program. `inputs` are the state, if there is one, and then the variables."""

    positions: dict[str, int]
    inputs: tuple[object, ...] = ()
    steps_left: int = 0
    bound: tuple[object, ...] = ()
    """The arguments of the lambdas that are running, for an interpreter that keeps them here."""
    rng: np.random.Generator | None = None
    limit: int = 0
    """The steps for each call of a lambda that has outlived the program's call."""
    add_steps: Callable[[int], None] | None = None
    """Is told the steps that such a call took."""

    def call_lambda(
        self, body: Thunk, inputs: tuple[object, ...], bound: tuple[object, ...]
    ) -> object:
        """Run a lambda's body, which sees the `inputs` of the call that made the lambda."""
        if self.steps_left is RETURNED:
            return self._call_kept(body, inputs, bound)
        outer_inputs, outer_bound = self.inputs, self.bound
        self.inputs, self.bound = inputs, bound
        try:
            return body()
        finally:
            self.inputs, self.bound = outer_inputs, outer_bound

    def _call_kept(
        self, body: Thunk, inputs: tuple[object, ...], bound: tuple[object, ...]
    ) -> object:
        """With no call of the program under way, the lambda's is limited and counted as one."""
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
    """A context in which NumPy ignores what it would warn of, such as a NaN.

    That only makes a case invalid. An error that NumPy was told to raise is still raised.
    """
    modes: dict[str, Any] = {name: "ignore" for name, mode in np.geterr().items() if mode == "warn"}
    return np.errstate(**modes)


def catches_warnings(function: object) -> bool:
    """Whether a function, or one of its module that it names, handles warnings itself."""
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
"""Prepares a tree to be run, any number of times, against what a frame then holds."""


def step_limit_of(expr: Expr[object], limit: int | None) -> int:
    """The first limit stretches, so that a program that repeats nothing never meets it."""
    return max(FIRST_STEP_LIMIT, len(expr.nodes)) if limit is None else limit


def accept_result(primitive: AnyPrimitive, result: object) -> object:
    """A primitive's result, taken as its declared type."""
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


def declare(error: Exception) -> None:
    """Mark an exception as one that its primitive declared. It travels on as itself."""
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
    """Whether an exception from a program is the program's own doing, and no bug."""
    return is_fault(error, expr) or isinstance(error, StepLimitError)
