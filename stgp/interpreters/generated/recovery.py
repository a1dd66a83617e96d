"""The exception handler of a generated function.

For speed, a generated function neither counts steps nor has a `try` for each primitive. Instead,
the line number of an exception tells which primitive was running and how many steps had been taken.
A failed assumption also raises, and the call is then finished by a slower interpreter.
"""

from __future__ import annotations

import ast
import functools
import sys
from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol

import attrs
import numpy as np

from stgp.interpreters.convention import Convention
from stgp.interpreters.generated.syntax import GENERATED_FILE
from stgp.interpreters.reference import ReferenceVisitor
from stgp.interpreters.semantics import Frame, Thunk, accept_result, mark_declared
from stgp.trees.expr import Expr
from stgp.trees.nodes import Call


class Owner(Protocol):
    """What a generated function needs of the `Program` that it belongs to."""

    python_steps: int
    review_at: int
    rng: np.random.Generator | None

    @property
    def expr(self) -> Expr[object]: ...

    @property
    def may_become_native(self) -> bool: ...

    def run_in_python(self, inputs: tuple[object, ...]) -> object: ...

    def review(self, /, *args: object, **kwargs: object) -> object: ...

    def deoptimize(self) -> None: ...


class PendingCall(NamedTuple):
    """A call of a primitive that is waiting for the value that is being computed.

    Attributes:
        position: The index of its node in the tree.
        args: The expressions for the eager arguments that it already has, or `None` if the awaited
            value is its own result.
        caller: The call that is waiting for this one.
    """

    position: int
    args: tuple[ast.expr, ...] | None
    caller: PendingCall | None


class LineInfo(NamedTuple):
    """What is known when a line of the function raises.

    Attributes:
        steps: The steps taken so far that have not been added to the owner's count.
        raises: The exceptions that the line's primitive declares.
        tested_local: If the line tests an assumption, the local whose class it tests.
        call: The call whose result that local holds.
    """

    steps: int
    raises: tuple[type[Exception], ...] = ()
    tested_local: str | None = None
    call: PendingCall | None = None


@attrs.frozen
class Recovery:
    """The handler. Line 1 tests the arguments and the globals, and has no entry in `lines`."""

    owner: Owner
    convention: Convention
    lines: Mapping[int, LineInfo]
    captured: Mapping[str, object]

    def __call__(self) -> Thunk:
        """Re-raise the current exception or, if an assumption failed, return a thunk to finish."""
        error = sys.exception()
        assert error is not None
        assert error.__traceback__ is not None
        line = self.lines.get(error.__traceback__.tb_lineno)
        self.owner.python_steps += line.steps if line else 0
        if not isinstance(error, Exception):
            raise error
        if line and line.tested_local is None:
            if isinstance(error, line.raises):
                mark_declared(error)
            raise error
        self.owner.deoptimize()
        values = {**self.captured, **error.__traceback__.tb_frame.f_locals}
        inputs = self.convention.inputs(
            *map(values.get, self.convention.python_signature.parameters)
        )
        if line is None or line.tested_local is None:
            return functools.partial(self.owner.run_in_python, inputs)
        return functools.partial(self._resume, line.call, values[line.tested_local], inputs, values)

    def _resume(
        self,
        call: PendingCall | None,
        result: object,
        inputs: tuple[object, ...],
        values: dict[str, object],
    ) -> object:
        """Finish the pending calls, innermost first, with the reference interpreter."""
        frame = Frame(self.convention.positions, inputs, sys.maxsize, rng=self.owner.rng)
        try:
            while call is not None:
                subtree = self.owner.expr.subtree(call.position)
                assert isinstance(subtree.node, Call)
                if call.args is None:
                    result = accept_result(subtree.node.primitive, result)
                else:
                    known = [*(_evaluated(arg, values) for arg in call.args), result]
                    result = _finish_call(
                        subtree.node, subtree.children, known, ReferenceVisitor(frame)
                    )
                call = call.caller
            return result
        finally:
            self.owner.python_steps += sys.maxsize - frame.steps_left


def _finish_call(
    node: Call, args: Sequence[Expr[object]], known: list[object], evaluator: ReferenceVisitor
) -> object:
    """Complete a call whose first eager arguments are `known`."""
    values: list[object] = []
    for param, arg in zip(node.primitive.signature.params, args, strict=True):
        thunk = functools.partial(arg.accept, evaluator)
        values.append(thunk if param.lazy else known.pop(0) if known else thunk())
    return evaluator.apply(node, values)


def _evaluated(expr: ast.expr, values: dict[str, object]) -> object:
    return eval(compile(ast.Expression(expr), GENERATED_FILE, "eval"), values)
