"""What a generated function does when one of its lines raises an exception.

It keeps no count and has no handler of its own for each primitive. The number of the line says
which primitive was running and how many steps had been taken.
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
from stgp.interpreters.reference import ReferenceVisitor
from stgp.interpreters.semantics import Frame, Thunk, accept_result, declare
from stgp.trees.expr import Expr
from stgp.trees.nodes import Call


class Owner(Protocol):
    """The program that a generated function belongs to."""

    python_steps: int
    review_at: int
    rng: np.random.Generator | None

    @property
    def expr(self) -> Expr[object]: ...

    @property
    def is_reviewed(self) -> bool: ...

    def run_in_python(self, inputs: tuple[object, ...]) -> object: ...

    def review(self, /, *args: object, **kwargs: object) -> object: ...

    def deoptimize(self) -> None: ...


class OpenCall(NamedTuple):
    """A call that has begun and not ended.

    `args` are the expressions for the eager arguments that it has so far. They are `None` if it
    only has to return the value that is being computed.
    """

    position: int
    args: tuple[ast.expr, ...] | None
    caller: OpenCall | None


class Line(NamedTuple):
    """What had happened when a line began.

    `steps` have been taken and not yet added to the owner's, and `raises` are the exceptions that
    the line's primitive declares. A line with a `suspect` tests the class of that local, which
    holds the result of `call`.
    """

    steps: int
    raises: tuple[type[Exception], ...] = ()
    suspect: str | None = None
    call: OpenCall | None = None


@attrs.frozen
class Recovery:
    """The exception handler of a generated function. Line 1 tests the arguments."""

    owner: Owner
    convention: Convention
    lines: Mapping[int, Line]
    captured: Mapping[str, object]

    def __call__(self) -> Thunk:
        """Raise the current exception again, or give what will finish the call in another way."""
        error = sys.exception()
        assert error is not None
        assert error.__traceback__ is not None
        line = self.lines.get(error.__traceback__.tb_lineno)
        self.owner.python_steps += line.steps if line else 0
        if not isinstance(error, Exception):
            raise error
        if line and line.suspect is None:
            if isinstance(error, line.raises):
                declare(error)
            raise error
        self.owner.deoptimize()
        values = {**self.captured, **error.__traceback__.tb_frame.f_locals}
        inputs = self.convention.inputs(*map(values.get, self.convention.binder.parameters))
        if line is None or line.suspect is None:
            return functools.partial(self.owner.run_in_python, inputs)
        return functools.partial(self._resume, line.call, values[line.suspect], inputs, values)

    def _resume(
        self,
        call: OpenCall | None,
        result: object,
        inputs: tuple[object, ...],
        values: dict[str, object],
    ) -> object:
        """Finish the open calls, innermost first, with the reference interpreter."""
        frame = Frame(self.convention.positions, inputs, sys.maxsize, rng=self.owner.rng)
        try:
            while call is not None:
                subtree = self.owner.expr.subtree(call.position)
                assert isinstance(subtree.node, Call)
                if call.args is None:
                    result = accept_result(subtree.node.primitive, result)
                else:
                    known = [*(_evaluated(arg, values) for arg in call.args), result]
                    result = _finish(subtree.node, subtree.children, known, ReferenceVisitor(frame))
                call = call.caller
            return result
        finally:
            self.owner.python_steps += sys.maxsize - frame.steps_left


def _finish(
    node: Call, args: Sequence[Expr[object]], known: list[object], evaluator: ReferenceVisitor
) -> object:
    """Complete a call whose first eager arguments are `known`."""
    values: list[object] = []
    for param, arg in zip(node.primitive.signature.params, args, strict=True):
        thunk = functools.partial(arg.accept, evaluator)
        values.append(thunk if param.lazy else known.pop(0) if known else thunk())
    return evaluator.apply(node, values)


def _evaluated(expr: ast.expr, values: dict[str, object]) -> object:
    return eval(compile(ast.Expression(expr), "<stgp program>", "eval"), values)
