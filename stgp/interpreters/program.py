"""A tree as an ordinary function."""

from __future__ import annotations

import functools
import math
import sys
import types
import weakref
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Generic, ParamSpec, TypeVar

import numpy as np

from stgp.compiler.errors import UnsupportedError
from stgp.interpreters.closures import closures
from stgp.interpreters.convention import Convention
from stgp.interpreters.generated.warm_up import LONG_WARM_UP
from stgp.interpreters.generated.writer import write_function
from stgp.interpreters.semantics import RETURNED, Frame, Halt, Interpreter, Thunk, step_limit_error, step_limit_of
from stgp.interpreters.sharing.evaluator import SharingThunk, has_arrays
from stgp.trees.expr import Expr

__all__ = ["Convention", "Program"]

P = ParamSpec("P")
R_co = TypeVar("R_co", covariant=True)

_HEADROOM = 8
"""The bits by which a generated function lets integer arguments grow, for each time it is built."""

if TYPE_CHECKING:

    class _Forwarder:
        def _set_entry(self, entry: Callable[..., object]) -> None: ...

else:

    class _Forwarder(functools.partial):
        """Passes each call to another callable. No Python class has a cheaper `__call__`."""

        def __new__(cls, *args, **kwargs):
            return super().__new__(cls, object)

        def _set_entry(self, entry):
            """Send every later call, with its arguments as they were given, to `entry`."""
            functools.partial.__setstate__(self, (entry, (), None, vars(self)))

        if sys.version_info >= (3, 13):

            def __get__(self, instance, owner=None):
                """Unlike a `partial`, it does not become a method as an attribute of a class."""
                return self


class Program(Generic[P, R_co], _Forwarder):
    """A compiled tree, called like the set's signature.

    It raises `StepLimitError` at the step limit, and whatever its primitives raise. `steps` is
    the total over its calls so far.

    With the `python` interpreter, a program starts as closures, which are quick to build. Once it
    has been called often it becomes one generated function, which is quick to call.
    """

    __slots__ = ("_calls_left", "_convention", "_idle", "_limit", "_optimized", "rng", "steps")

    _calls_left: float
    """Until the program is written as one function."""

    def __init__(
        self,
        expr: Expr[R_co],
        convention: Convention,
        interpreter: Interpreter,
        rng: np.random.Generator | None,
    ) -> None:
        self.expr = expr
        self.steps = 0
        self.rng = rng
        self._convention = convention
        self._interpreter = interpreter
        self._limit = step_limit_of(expr, convention.step_limit)
        # Each call under way has a frame to itself, so threads may share a program.
        self._idle: list[tuple[Frame, Thunk]] = []
        self._builds = 0
        self._optimized: Callable[..., object] | None = None
        # The weak reference lets a program that stays interpreted be freed without the collector.
        self._interpreted = types.MethodType(_interpret, weakref.ref(self))
        self._calls_left = convention.warm_up.begin() if interpreter is closures else math.inf
        self._set_entry(self._interpreted)

    if TYPE_CHECKING:

        def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R_co: ...

    def run(self, inputs: tuple[object, ...]) -> object:
        """Call the program on inputs that are already in order and of their declared types."""
        if self._optimized is not None:
            return self._optimized(*inputs)
        self._calls_left -= 1
        if self._calls_left < 0:
            self.optimize(inputs)
        try:
            machine = self._idle.pop()
        except IndexError:
            machine = self._machine()
        frame, thunk = machine
        frame.inputs, frame.steps_left, frame.rng = inputs, self._limit, self.rng
        try:
            result = thunk()
        except Halt:
            result = None
        except Exception:
            if frame.steps_left >= 0:  # Otherwise a primitive caught the halt and failed after it.
                raise
            result = None
        finally:
            left, frame.steps_left = frame.steps_left, RETURNED
            self.steps += self._limit - left if left > 0 else self._limit
            self._idle.append(machine)
        if left < 0:
            raise step_limit_error(self._limit)
        return result

    def optimize(self, sample: Sequence[object]) -> bool:
        """Become one generated function, suited to arguments like `sample`, if that is possible.

        A program does this by itself after its warm-up. Returns whether it happened.
        """
        self._calls_left = math.inf
        self._convention.warm_up.finish()
        if self._convention.budget.has_costly_calls and has_arrays(self.expr):
            return False
        self._builds += 1
        try:
            function = write_function(self, self._convention, sample, _HEADROOM * self._builds)
        except UnsupportedError:
            return False
        self._optimized = function
        self._set_entry(function)
        return True

    def count_kept_call(self, steps: int) -> None:
        """Note the steps of a lambda that was called after the program had returned."""
        self.steps += steps

    def deoptimize(self) -> None:
        """Go back to the interpreter, for twice as many calls as the last time."""
        self._optimized = None
        self._calls_left = LONG_WARM_UP << self._builds
        self._set_entry(self._interpreted)

    def _machine(self) -> tuple[Frame, Thunk]:
        add_steps = functools.partial(_add_steps, weakref.ref(self))
        frame = Frame(self._convention.positions, limit=self._limit, add_steps=add_steps)
        budget = self._convention.budget
        if self._interpreter is closures and budget.times_next_program() and has_arrays(self.expr):
            return frame, SharingThunk(self.expr, frame, budget)
        return frame, self._interpreter(self.expr, frame)

    def __reduce__(self) -> tuple[object, ...]:
        return Program, (self.expr, self._convention, self._interpreter, self.rng)

    def __repr__(self) -> str:
        return f"<Program {self.expr}>"


def _add_steps(reference: Callable[[], Program[..., object] | None], steps: int) -> None:
    if (program := reference()) is not None:
        program.count_kept_call(steps)


def _interpret(
    reference: Callable[[], Program[..., object]], /, *args: object, **kwargs: object
) -> object:
    """The entry of a program that has no generated function."""
    program = reference()
    inputs = program._convention.inputs(*args, **kwargs)
    if program._calls_left <= 0:  # The arguments as given show which conversions to expect.
        program.optimize(args if len(args) == len(inputs) else inputs)
    return program.run(inputs)
