"""A whole kernel as LLVM assembly: its nodes, and the function that does one case."""

from __future__ import annotations

import contextlib
import functools

import attrs

from stgp.compiler.errors import UnsupportedError
from stgp.interpreters.cases import Status, Task
from stgp.interpreters.native import memory
from stgp.interpreters.native.arithmetic import scalar
from stgp.interpreters.native.calls import call
from stgp.interpreters.native.code import (
    ROOT,
    STATE,
    STEP_LIMIT,
    STEPS_LEFT,
    STEPS_USED,
    VARIABLES,
    Code,
    Unit,
    Unreachable,
    settled,
)
from stgp.interpreters.native.driver import driver
from stgp.interpreters.native.kinds import is_number
from stgp.interpreters.native.layout import WORD, Record
from stgp.interpreters.native.nodes import InstructionSet, converted, received, run_node
from stgp.interpreters.native.numbers import INFINITY, as_double, is_wild
from stgp.interpreters.native.statements import Site
from stgp.interpreters.native.values import Items, Pointer, Routine, Scalar, Static, Value, real
from stgp.interpreters.native.variables import by_kind
from stgp.interpreters.program import Convention

ARGS, EXPECTED = 0, 1
"""A case is packed as this pair."""


@attrs.frozen
class Assembly:
    """A kernel's text. Unless it `judges`, Python works out each error from what a case left."""

    text: str
    unit: Unit
    judges: bool


def assemble(
    instructions: InstructionSet, convention: Convention, task: Task, layout: Record, judges: bool
) -> Assembly:
    unit = Unit()
    for kind in instructions.kinds:
        unit.tag(kind)

    def write() -> list[str]:
        case = _Case(Code(unit), instructions, convention, task, layout)
        return [case.write(judges), *instructions.functions(unit, case.state)]

    functions, variables = settled(unit, write), len(convention.signature.params)
    functions.append(driver(len(functions) - 1, layout.size, variables, unit.writes))
    return Assembly("\n".join([*functions, *unit.declarations]), unit, judges)


@attrs.define
class _Case:
    """The function that plays one case and judges it."""

    code: Code
    instructions: InstructionSet
    convention: Convention
    task: Task
    layout: Record
    state: Record | None = None
    """The layout of the state that the program turns out to be called with."""

    def write(self, judges: bool) -> str:
        code, ends = self.code, dict(self.code.ends)
        status, verdict = code.local("i8", "0"), code.label()
        output: list[Value] = []
        with contextlib.suppress(Unreachable):
            output.append(self._play())
            code.goto(verdict)
        if self.task.on_state:
            halt = functools.partial(code.store, str(Status.HALTED.value), status, "i8")
            code.block(ends.pop(Status.HALTED), halt, verdict)
        with contextlib.suppress(Unreachable):
            code.enter(verdict)
            if judges:
                self._judge(output)
            elif not self.task.on_state:
                result = scalar(output[0])
                code.store(result.bits, "%output")
                code.store(result.tag_in(code), code.offset("%output", WORD))
            code.do(f"ret i8 {code.load(status, 'i8')}")
        for end, label in ends.items():
            if label.reached:
                code.enter(label)
                code.do(f"ret i8 {end.value}")
        return code.define("internal i8 @case(ptr %context, ptr %record, ptr %error, ptr %output)")

    def _args(self) -> tuple[Value, ...]:
        args = memory.read_field(self.code, self.layout, "%record", ARGS, "an argument of a case")
        assert isinstance(args, Items)
        return args.items

    def _play(self) -> Value:
        if self.task.run is None:
            return self._program(*self._args())
        try:
            if self.task.random:
                raise UnsupportedError("it draws random numbers")
            args = [Routine(self._program), *self._args()]
            return call(Site(self.code, ("run",)), Static(self.task.run), args, {})
        except UnsupportedError as error:
            raise UnsupportedError(f"`run` does not compile: {error}") from None

    def _judge(self, output: list[Value]) -> None:
        code = self.code
        code.declared = ()
        if self.task.on_state:
            args = list(self._args())
        else:
            args = [*output, memory.read_field(code, self.layout, "%record", EXPECTED, "a result")]

        def as_error(one: Scalar) -> Value:
            return real(code, as_double(code, one)) if is_number(one.kind) else code.bail()

        given = call(Site(code, ("error",)), Static(self.task.error), args, {})
        error = as_double(code, scalar(by_kind(code, scalar(given), as_error)))
        valid = code.let(f"select i1 {is_wild(code, error)}, double {INFINITY}, double {error}")
        code.store(valid, "%error", "double")

    def _program(self, *args: Value, **keywords: Value) -> Value:
        code, signature = self.code, self.convention.signature
        try:
            given = self.convention.binder.bind(*args, **keywords).args
        except TypeError as error:
            raise UnsupportedError(f"it calls the program wrongly: {error}") from None
        if len(given) != len(signature.inputs):
            raise UnsupportedError("it leaves some of the program's arguments to their defaults")
        if signature.state is not None:
            self._supply(given[0])
        for index, param in enumerate(signature.params):
            value = converted(code, given[index - len(signature.params)], param.type)
            code.store(value.tag_in(code), code.context(VARIABLES + 2 * index))
            code.store(value.bits, code.context(VARIABLES + 2 * index + 1))

        limit = code.load(code.context(STEP_LIMIT))
        code.store(limit, code.context(STEPS_LEFT))
        pair = run_node(code, code.load(code.context(ROOT), "ptr"))
        left = code.call("i64", "llvm.smax.i64", "i64", code.load(code.context(STEPS_LEFT)), "0")
        used, total = code.let(f"sub i64 {limit}, {left}"), code.context(STEPS_USED)
        code.store(code.let(f"add i64 {code.load(total)}, {used}"), total)
        return received(code, pair, self.instructions.kinds_for([signature.result]))

    def _supply(self, state: Value) -> None:
        if not (isinstance(state, Pointer) and isinstance(state.target, Record)):
            raise UnsupportedError("the program's state is not part of the case")
        if self.state not in (None, state.target):
            raise UnsupportedError("it calls the program with more than one state")
        self.state = state.target
        self.code.store(state.address, self.code.context(STATE), "ptr")
