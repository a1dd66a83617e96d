"""`Program`: a tree as a Python callable, which moves to faster interpreters as it is called.

Two counters drive the moves. When `_calls_left` runs out, `optimize` replaces the closures with a
generated function. When `python_steps` reaches `review_at`, the next call goes through `review`,
which reports its time to the set's `EntryRouter` and moves to the native entry if there is one.
"""

from __future__ import annotations

import functools
import math
import sys
import time
import types
import weakref
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Generic, ParamSpec, TypeVar, cast

import numpy as np

from stgp.compiler.errors import UnsupportedError
from stgp.interpreters.closures import closures
from stgp.interpreters.convention import Convention
from stgp.interpreters.entry.forwarder import Forwarder, native_steps
from stgp.interpreters.entry.router import EntryRouter
from stgp.interpreters.generated.warm_up import LONG_WARM_UP
from stgp.interpreters.generated.writer import write_function
from stgp.interpreters.semantics import (
    RETURNED,
    Frame,
    Halt,
    Interpreter,
    Thunk,
    step_limit_error,
    step_limit_of,
)
from stgp.interpreters.sharing.evaluator import SharingThunk, has_arrays
from stgp.trees.expr import Expr

if TYPE_CHECKING:
    from stgp.grammar.grammar import Grammar
    from stgp.interpreters.entry.kernel import EntryKernel


P = ParamSpec("P")
R_co = TypeVar("R_co", covariant=True)

_HEADROOM_BITS = 8
"""How much larger than the sample a generated function's integer arguments may be.

Each rewriting of the function allows this many bits more.
"""

_NEVER = sys.maxsize
_MAX_UNTIMED_CALLS = 4095
"""The most calls between two reviews."""


class Program(Generic[P, R_co], Forwarder):
    """A tree as a function, called like the set's signature. `PrimitiveSet.compile` makes one.

    It raises `StepLimitError` at the step limit, and whatever its primitives raise.

    With the `python` interpreter, a program starts as closures, which are quick to build. Once it
    has been called often it becomes one generated function, which is quick to call. Where a set's
    programs take and give only numbers, and have spent long enough in Python, its primitives are
    compiled. Calls then go to native code, which leaves only the unusual ones to Python.

    Attributes:
        expr: Its tree.
        rng: What its primitives draw their random numbers from.

    For stgp's own use: `python_steps`, `review_at` and `__init__`.

    Example:
        >>> def f(x: float) -> float: ...
        >>> primitives = stgp.PrimitiveSet([library.add, library.mul], signature=f)
        >>> program = primitives.compile("mul(x, x)")
        >>> program(3.0), program(x=4.0), program.steps
        (9.0, 16.0, 6)
    """

    __slots__ = (
        "_calls_left",
        "_convention",
        "_idle_frames",
        "_limit",
        "_optimized",
        "python_steps",
        "review_at",
        "rng",
    )

    _calls_left: float
    """The calls until the program becomes a generated function."""
    python_steps: int
    """The steps taken in Python. Assigning to `steps` does not change it."""
    review_at: int
    """The value of `python_steps` from which the next call in Python goes through `review`."""

    _router: EntryRouter | None = None
    """Set by `allow_native`."""
    _kernel: EntryKernel | None = None
    """The latest kernel that it has tried to move to."""
    _steps_offset = 0
    """The steps taken in earlier kernels, plus any adjustment made by assigning to `steps`."""
    _untimed_calls = 0
    _last_call_seconds = 0.0

    def __init__(
        self,
        expr: Expr[R_co],
        convention: Convention,
        interpreter: Interpreter,
        rng: np.random.Generator | None,
    ) -> None:
        self.expr = expr
        self.python_steps = 0
        self.review_at = _NEVER
        self.rng = rng
        self._convention = convention
        self._interpreter = interpreter
        self._limit = step_limit_of(expr, convention.step_limit)
        # Each call in progress takes its own frame, so threads may share a program.
        self._idle_frames: list[tuple[Frame, Thunk]] = []
        self._builds = 0
        self._optimized: Callable[..., object] | None = None
        # The weak reference lets a program that stays interpreted be freed without the collector.
        self._interpreted = types.MethodType(_interpret, weakref.ref(self))
        self._calls_left = convention.warm_up.begin() if interpreter is closures else math.inf
        Forwarder.__init__(self, self._interpreted)

    if TYPE_CHECKING:

        def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R_co: ...

    @property
    def steps(self) -> int:
        """How many nodes its calls have evaluated so far. It may be assigned to."""
        steps = self.python_steps + self._steps_offset
        return steps if self._lowered is None else steps + native_steps(self._lowered)

    @steps.setter
    def steps(self, value: int) -> None:
        native = 0 if self._lowered is None else native_steps(self._lowered)
        self._steps_offset = value - self.python_steps - native

    def allow_native(self, grammar: Grammar) -> None:
        """For stgp's own use: let calls go to its set's native entry, whenever there is one."""
        router = self._convention.entry_router
        if self._interpreter is closures and router.admits(grammar, _entry_kernel):
            self._router, self.review_at = router, 0

    @property
    def may_become_native(self) -> bool:
        """For stgp's own use: whether it may yet move to a native entry, or to a newer one."""
        return self._router is not None and self._router.refusal is None

    def review(self, /, *args: object, **kwargs: object) -> object:
        """For stgp's own use: make a call, natively if the set has a new native entry.

        Otherwise the call is timed, and the router is given an estimate of the time of all the
        calls since the last review. Reviews grow rarer, so that timing costs little.
        """
        self.review_at, router = _NEVER, self._router
        if router is None or router.refusal is not None:
            return self._python_entry(*args, **kwargs)
        steps, started = self.python_steps, None
        try:
            if self._move_to(router.kernel()):
                return cast("Callable[..., object]", self)(*args, **kwargs)
            started = time.perf_counter()
            return self._python_entry(*args, **kwargs)
        finally:
            if started is not None:
                seconds = time.perf_counter() - started
                # Use the shorter of the last two times, so that one pause is not multiplied.
                usual, self._last_call_seconds = min(seconds, self._last_call_seconds), seconds
                router.python_seconds += seconds + self._untimed_calls * usual
                self._untimed_calls = min(4 * self._untimed_calls + 3, _MAX_UNTIMED_CALLS)
            steps_per_call = self.python_steps - steps
            self.review_at = self.python_steps + self._untimed_calls * steps_per_call

    def _move_to(self, kernel: EntryKernel | None) -> bool:
        """Send later calls to a kernel if it is new and can run the tree. Returns success."""
        if kernel is None or kernel is self._kernel:
            return False
        self._kernel = kernel
        if not self._can_forward_natively or (lowered := kernel.lower_program(self.expr)) is None:
            return False
        if (replaced := self._set_native_entry(kernel.address, lowered)) is not None:
            self._steps_offset += native_steps(replaced)
        return True

    def run(self, inputs: tuple[object, ...]) -> object:
        """For stgp's own use: call it on inputs that are in order and of their declared types."""
        if self._lowered is not None:
            return cast("Callable[..., object]", self)(*inputs)
        if self.python_steps >= self.review_at:
            return self.review(*inputs)
        return self.run_in_python(inputs)

    def run_in_python(self, inputs: tuple[object, ...]) -> object:
        """For stgp's own use: the same as `run`, without the native entry."""
        if self._optimized is not None:
            return self._optimized(*inputs)
        self._calls_left -= 1
        if self._calls_left < 0:
            self.optimize(inputs)
        try:
            frame_and_thunk = self._idle_frames.pop()
        except IndexError:
            frame_and_thunk = self._new_frame_and_thunk()
        frame, thunk = frame_and_thunk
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
            self.python_steps += self._limit - left if left > 0 else self._limit
            self._idle_frames.append(frame_and_thunk)
        if left < 0:
            raise step_limit_error(self._limit)
        return result

    def optimize(self, sample: Sequence[object]) -> bool:
        """For stgp's own use: become one generated function, suited to arguments like `sample`.

        A program does this by itself after its warm-up. Returns whether it was possible.
        """
        self._calls_left = math.inf
        self._convention.warm_up.finish()
        if self._convention.budget.has_costly_calls and has_arrays(self.expr):
            return False
        self._builds += 1
        started = time.perf_counter()
        try:
            function = write_function(self, self._convention, sample, _HEADROOM_BITS * self._builds)
        except UnsupportedError:
            return False
        if self._router is not None:
            self._router.python_seconds += time.perf_counter() - started
        self._optimized = function
        self._set_python_entry(function)
        return True

    def count_kept_call(self, steps: int) -> None:
        """For stgp's own use: count the steps of a lambda that outlived the call that made it."""
        self.python_steps += steps

    def deoptimize(self) -> None:
        """For stgp's own use: drop the generated function, and double the next warm-up."""
        self._optimized = None
        self._calls_left = LONG_WARM_UP << self._builds
        self._set_python_entry(self._interpreted)

    def _new_frame_and_thunk(self) -> tuple[Frame, Thunk]:
        add_steps = functools.partial(_add_steps, weakref.ref(self))
        frame = Frame(self._convention.positions, limit=self._limit, add_steps=add_steps)
        budget = self._convention.budget
        if (
            self._interpreter is closures
            and budget.should_time_next_program()
            and has_arrays(self.expr)
        ):
            return frame, SharingThunk(self.expr, frame, budget)
        return frame, self._interpreter(self.expr, frame)

    def __reduce__(self) -> tuple[object, ...]:
        return Program, (self.expr, self._convention, self._interpreter, self.rng)

    def __repr__(self) -> str:
        return f"<Program {self.expr}>"


def _entry_kernel(grammar: Grammar, convention: Convention) -> EntryKernel:
    """Compile a set's native entry. The compiler is imported only now, since that takes time."""
    from stgp.interpreters.entry.kernel import EntryKernel

    return EntryKernel(grammar, convention)


def _add_steps(reference: Callable[[], Program[..., object] | None], steps: int) -> None:
    if (program := reference()) is not None:
        program.count_kept_call(steps)


def _interpret(
    reference: Callable[[], Program[..., object]], /, *args: object, **kwargs: object
) -> object:
    """Handle a call of a program that has no generated function."""
    program = reference()
    if program.python_steps >= program.review_at:
        return program.review(*args, **kwargs)
    inputs = program._convention.inputs(*args, **kwargs)
    # The unconverted arguments show the generated function which conversions to expect.
    if program._calls_left <= 0:
        program.optimize(args if len(args) == len(inputs) else inputs)
    return program.run_in_python(inputs)
