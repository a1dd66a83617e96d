"""The reference interpreter, telling what it does."""

from collections.abc import Callable

import attrs

from stgp.errors import brief
from stgp.interpreters.reference import ReferenceVisitor
from stgp.interpreters.semantics import Frame, Thunk
from stgp.trees.expr import Expr
from stgp.trees.nodes import Call

MAX_EVENTS = 10_000
PROGRAM, EPISODE = "(program)", "(episode)"


@attrs.frozen
class Event:
    """One finished call of a primitive, and the state as shown just after it."""

    step: int
    call: str
    result: str
    state: str | None


@attrs.define
class Tracer:
    """An interpreter that records each call. `show` describes a program's state.

    In an episode it also records what the program gives, and the state that the episode hands it.
    """

    show: Callable[[object], str] | None
    is_episode: bool = False
    events: list[Event] = attrs.Factory(list)
    steps: int = 0
    dropped: int = 0

    def __call__(self, expr: Expr[object], frame: Frame) -> Thunk:
        evaluator = _Tracing(frame, self)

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
class _Tracing(ReferenceVisitor):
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
