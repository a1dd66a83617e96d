"""The reference interpreter with a log of its calls, for showing a user what a program does."""

from collections.abc import Callable

import attrs

from stgp.errors import brief
from stgp.interpreters.reference import ReferenceVisitor
from stgp.interpreters.semantics import Frame, Thunk
from stgp.trees.expr import Expr
from stgp.trees.nodes import Call

MAX_EVENTS = 10_000
PROGRAM, EPISODE = "(program)", "(episode)"
"""The `Event.call` for a program's result, and for the start of each call in an episode."""


@attrs.frozen
class Event:
    """One finished call of a primitive, with a description of the state just after it."""

    step: int
    call: str
    result: str
    state: str | None


@attrs.define
class Tracer:
    """An `Interpreter` that records each call of a primitive.

    Attributes:
        show: Describes the program's state, if it has one.
        is_episode: Whether to also record the start and the result of each call of the program.
        events: The first `MAX_EVENTS` events.
        steps: The steps taken so far.
        dropped: How many later events were not recorded.
    """

    show: Callable[[object], str] | None
    is_episode: bool = False
    events: list[Event] = attrs.Factory(list)
    steps: int = 0
    dropped: int = 0

    def __call__(self, expr: Expr[object], frame: Frame) -> Thunk:
        evaluator = _TracingVisitor(frame, self)

        def run() -> object:
            if self.is_episode:
                self.record(EPISODE, "", None)
            result = expr.accept(evaluator)
            if self.is_episode and result is not None:
                self.record(PROGRAM, brief(result), None)
            return result

        return run

    def record(self, call: str, result: str, state: object) -> None:
        if len(self.events) == MAX_EVENTS:
            self.dropped += 1
        else:
            self.events.append(Event(self.steps, call, result, self.show and self.show(state)))


@attrs.frozen
class _TracingVisitor(ReferenceVisitor):
    _tracer: Tracer

    def step(self) -> None:
        super().step()
        self._tracer.steps += 1

    def apply(self, node: Call, values: list[object]) -> object:
        given = zip(node.primitive.signature.params, values, strict=True)
        args = ", ".join("..." if param.lazy else brief(value) for param, value in given)
        result = super().apply(node, values)
        call = f"{node.name}({args})" if args else node.name
        self._tracer.record(call, brief(result), next(iter(self.frame.inputs), None))
        return result
