"""A tree as an ordinary function."""

from __future__ import annotations

import inspect
import operator
from typing import Generic, ParamSpec, TypeVar, cast

import attrs
import numpy as np

from stgp.errors import StepLimitError
from stgp.interpreters.semantics import Frame, Halt, Interpreter, Thunk, step_limit_of
from stgp.trees.expr import Expr
from stgp.trees.signature import Signature
from stgp.types.values import classes, convert

P = ParamSpec("P")
R_co = TypeVar("R_co", covariant=True)


@attrs.frozen
class Convention:
    """How the programs of one set are called."""

    name: str
    signature: Signature
    binder: inspect.Signature
    step_limit: int | None
    positions: dict[str, int] = attrs.field(init=False)
    classes: tuple[tuple[type, ...], ...] = attrs.field(init=False)

    @positions.default
    def _positions(self) -> dict[str, int]:
        return {param.name: index for index, param in enumerate(self.signature.inputs)}

    @classes.default
    def _classes(self) -> tuple[tuple[type, ...], ...]:
        return tuple(classes(param.type) for param in self.signature.inputs)

    def inputs(self, args: tuple[object, ...], kwargs: dict[str, object]) -> tuple[object, ...]:
        """A call's arguments in order, each taken as its declared type."""
        if kwargs or len(args) != len(self.classes):
            bound = self.binder.bind(*args, **kwargs)
            bound.apply_defaults()
            args = bound.args
        if all(map(operator.contains, self.classes, map(type, args))):
            return args
        return tuple(map(convert, self.classes, args))


class Program(Generic[P, R_co]):
    """A compiled tree, called like the set's signature.

    It raises `StepLimitError` at the step limit, and whatever its primitives raise. `steps` is
    the total over its calls so far.
    """

    def __init__(
        self,
        expr: Expr[R_co],
        convention: Convention,
        interpreter: Interpreter,
        rng: np.random.Generator | None,
    ) -> None:
        self.expr = expr
        self.steps = 0
        self._convention = convention
        self._interpreter = interpreter
        self.rng = rng
        self._limit = step_limit_of(expr, convention.step_limit)
        # Each call under way has a frame to itself, so threads may share a program.
        self._idle: list[tuple[Frame, Thunk]] = []

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R_co:
        return cast(R_co, self.run(self._convention.inputs(args, kwargs)))

    def run(self, inputs: tuple[object, ...]) -> object:
        """Call the program on inputs that are already in order and of their declared types."""
        try:
            machine = self._idle.pop()
        except IndexError:
            frame = Frame(self._convention.positions, rng=self.rng)
            machine = frame, self._interpreter(self.expr, frame)
        frame, thunk = machine
        frame.inputs, frame.steps_left = inputs, self._limit
        try:
            result = thunk()
        except Halt:
            result = None
        except Exception:
            if frame.steps_left >= 0:  # Otherwise a primitive caught the halt and failed after it.
                raise
            result = None
        finally:
            left = frame.steps_left
            self.steps += self._limit - left if left > 0 else self._limit
            self._idle.append(machine)
        if left < 0:
            raise StepLimitError(
                f"The program did not finish within {self._limit:,} steps. "
                "If it needs more, raise the set's `step_limit`."
            )
        return result

    def __reduce__(self) -> tuple[object, ...]:
        return Program, (self.expr, self._convention, self._interpreter, self.rng)

    def __repr__(self) -> str:
        return f"<Program {self.expr}>"
