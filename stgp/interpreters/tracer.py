"""The reference interpreter, telling what it does."""

from collections.abc import Callable

import attrs

from stgp.errors import brief
from stgp.interpreters.reference import Evaluator
from stgp.interpreters.semantics import Frame, Thunk
from stgp.trees.expr import Expr
from stgp.trees.nodes import Call

MAX_EVENTS = 10_000


@attrs.frozen
class Event:
    """One finished call of a primitive, and the state as shown just after it."""

    step: int
    call: str
    result: str
    state: str | None


@attrs.define
class Tracer:
    """An interpreter that records each call. `show` describes a program's state."""

    show: Callable[[object], str] | None
    events: list[Event] = attrs.Factory(list)
    steps: int = 0
    dropped: int = 0

    def __call__(self, expr: Expr[object], frame: Frame) -> Thunk:
        evaluator = _Tracing(frame, self)
        return lambda: expr.accept(evaluator)


@attrs.frozen
class _Tracing(Evaluator):
    _tracer: Tracer

    def step(self) -> None:
        super().step()
        self._tracer.steps += 1

    def apply(self, node: Call, values: list[object]) -> object:
        given = zip(node.primitive.signature.params, values, strict=True)
        args = ", ".join("..." if param.lazy else brief(value) for param, value in given)
        result = super().apply(node, values)
        tracer = self._tracer
        if len(tracer.events) == MAX_EVENTS:
            tracer.dropped += 1
            return result
        call = f"{node.name}({args})" if args else node.name
        state = tracer.show(next(iter(self.frame.inputs), None)) if tracer.show else None
        tracer.events.append(Event(tracer.steps, call, brief(result), state))
        return result
