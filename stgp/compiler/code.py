"""`Code`, the state of one native function while it is being written.

Nearly every function of the compiler takes a `Code`, and appends instructions to it. It adds to
`ir.Builder` Python's variables, exceptions, handing back, calls, and polling for Ctrl-C.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import NamedTuple, NoReturn

import attrs

from stgp.compiler.addresses import python_address
from stgp.compiler.context import (
    FIRST_EXCEPTION,
    ITERATIONS_PER_POLL,
    POLL_REQUEST,
    SETS_FLOAT_ERRORS,
    Failure,
    Word,
)
from stgp.compiler.errors import NoNativeFormError, Place, Refusal, UnsupportedError, located
from stgp.compiler.ir import PAIR, WORD, Block, Builder, is_literal
from stgp.compiler.kinds import Family, Kind, KindSet
from stgp.compiler.scalars import Class, encode
from stgp.compiler.unit import CompilationUnit, Function
from stgp.compiler.values import Tagged, Value, Variables, of_kind, of_kinds


class Unreachable(BaseException):
    """Raised while compiling when control cannot reach the point being written.

    It skips the rest of that path. Whoever writes a branch catches it, and goes on to the next one.
    """


@attrs.define
class Edge:
    """An unterminated block that leads to a label, with its variables and the value it sends."""

    block: Block
    bindings: Variables
    value: Value


@attrs.define(eq=False)
class Label:
    """A jump target that collects the edges to it. `flow.enter` then joins them."""

    edges: list[Edge] = attrs.Factory(list)


class Position(NamedTuple):
    """Where in the source the code being written comes from."""

    site: int
    """The number of this place in the code; see `CompilationUnit.site`."""
    place: Place | None = None
    """The innermost line of the user's code, which reasons quote."""
    handler: Label | None = None
    """Where an exception goes; with none, it leaves the function."""
    scopes: tuple[Hashable, ...] = ()
    """The keys of the scopes whose variables are live, outermost first."""
    inlined: tuple[Hashable, ...] = ()
    """The bodies that are being written into this function, outermost first."""
    is_unchecked: bool = False
    """Whether integers wrap and loops do not poll for Ctrl-C; see `forms.unchecked`."""
    is_runtime: bool = False
    """Whether the code is the runtime library's, which sees the fields of stand-ins."""
    is_conditional: bool = False
    """Whether the code is inside an `if`, a `case` or an `except`, and so may rarely run."""
    is_in_generator: bool = False
    """Whether an exception from here leaves a generator before it meets a handler."""

    def moved(self, site: int, place: Place | None) -> Position:
        """Return a copy with another site and place. `_replace` is too slow for this hot path."""
        return tuple.__new__(Position, (site, place, *self[2:]))


@attrs.define
class _PositionSwap:
    """The context manager of `Code.at`. It swaps the code's position with its own, and back."""

    _code: Code
    _position: Position

    def __enter__(self) -> None:
        self._position, self._code.position = self._code.position, self._position

    def __exit__(self, *error: object) -> None:
        self._code.position = self._position


class Code(Builder):
    """Writes one pass over one function of a unit.

    Attributes:
        unit: The unit that the function belongs to.
        function: The function being written.
        bindings: The value of each Python variable at the current point.
        position: The place in the source that is being compiled.
        none: The value `None`.
    """

    def __init__(self, unit: CompilationUnit, function: Function) -> None:
        super().__init__(unit.module)
        self.unit, self.function = unit, function
        self.bindings: Variables = {}
        self.position = Position(unit.site(function))
        self.none = self.literal(None)
        self._exits: dict[tuple[int, int], Block] = {}

    def at(self, position: Position) -> contextlib.AbstractContextManager[None]:
        """Return a context manager inside which the code has another position."""
        return _PositionSwap(self, position)

    def within(self, *detail: Hashable) -> contextlib.AbstractContextManager[None]:
        """Return a context manager for a sub-site of the current site.

        Containers that are created at different sites get different kinds. Use this when one
        expression creates several that should not be unified.
        """
        return self.at(self.position.moved(self.site(*detail), self.position.place))

    def back_at(
        self, position: Position, detail: Hashable
    ) -> contextlib.AbstractContextManager[None]:
        """Return to a loop's own position, to write its body from inside an inlined generator."""
        return self.at(position._replace(site=self.site(detail), scopes=self.position.scopes))

    def site(self, *detail: Hashable) -> int:
        """Return the number of a sub-site of the current site."""
        return self.unit.site(self.position.site, *detail)

    # Values.

    def scalar(self, cls: Class, bits: str | int) -> Tagged:
        """Return the value of a scalar class that has some bits."""
        return of_kind(self.unit.scalar_kind(cls), str(bits))

    def literal(self, value: object) -> Tagged:
        """Return a scalar constant."""
        return of_kind(self.unit.scalar_kind(type(value)), str(encode(value)), value)

    def static(self, target: object) -> Tagged:
        return self.unit.static(target)

    def integer(self, bits: str | int) -> Tagged:
        return self.literal(int(bits)) if is_literal(bits) else self.scalar(int, bits)

    def from_double(self, double: str, cls: Class = float) -> Tagged:
        """Return a float from an operand of type `double`."""
        return self.scalar(cls, self.let(f"bitcast double {double} to i64"))

    def boolean(self, condition: str, cls: Class = bool) -> Tagged:
        if condition in ("true", "false"):
            return self.literal(cls(condition == "true"))
        return self.scalar(cls, self.let(f"zext i1 {condition} to i64"))

    def has_family(self, value: Tagged, family: Family) -> str:
        """Return the condition that a value is of one family."""
        return self.op("icmp eq", value.tag, self.unit.kind(family).tag)

    def members(self, kinds: KindSet) -> tuple[Kind, ...]:
        """Return the kinds that a field or result may have. If it has none, hand back instead."""
        return self.unit.read(kinds) or self.hand_back("it reads a value that was never stored")

    # The context.

    def word(self, index: int) -> str:
        """Load a word of the context; see `context.Word`."""
        return self.load("%context", WORD * index, f"context {index}")

    def set_word(self, index: int, operand: str | int) -> None:
        self.store(operand, "%context", WORD * index, f"context {index}")

    def add_to_word(self, index: int, amount: str | int) -> str:
        self.set_word(index, result := self.op("add", self.word(index), amount))
        return result

    # Leaving.

    def edge(self, value: Value | None = None) -> Edge:
        return Edge(self.block, self.bindings, value or self.none)

    def goto(self, label: Label, value: Value | None = None) -> None:
        """Add an edge from the current block to a label. The caller must then switch blocks."""
        label.edges.append(self.edge(value))

    def leave(self, label: Label, value: Value | None = None) -> NoReturn:
        """Go to a label, and raise `Unreachable`."""
        self.goto(label, value)
        raise Unreachable

    def when(self, condition: str, leave: Callable[[], object], is_rare: bool = True) -> None:
        """Write a side exit, and continue where the condition is false.

        `leave` writes the exit, which must return, raise or go to a label.
        """
        if condition == "true":
            leave()
            raise Unreachable
        if condition != "false":
            taken, stay, bindings = self.new_block(), self.new_block(), self.bindings
            self.fork(condition, taken, stay, is_rare)
            self.block = taken
            with contextlib.suppress(Unreachable):
                leave()
            self.block, self.bindings = stay, bindings

    def fail_if(self, condition: str, tag: int, bits: int = 0) -> None:
        """Return a failure if a condition holds, bypassing any exception handler."""
        if condition == "false":
            return
        if (tag, bits) not in self._exits:
            self._exits[tag, bits] = self.new_block()
            self.return_pair(int(tag), bits, self._exits[tag, bits])
        if condition == "true":
            self.jump(self._exits[tag, bits])
            raise Unreachable
        self.fork(condition, self._exits[tag, bits], stay := self.new_block(), is_rare=True)
        self.block = stay

    def hand_back_if(self, condition: str, reason: str) -> None:
        """Abandon the native call if a condition holds, so that Python runs it again."""
        if condition != "false":
            number = self.unit.reason(located(reason, self.position.place))
            self.fail_if(condition, Failure.HANDED_BACK, number)

    def hand_back(self, reason: str) -> NoReturn:
        self.hand_back_if("true", reason)
        raise Unreachable

    def type_error(self, what: str) -> NoReturn:
        """Hand back where Python probably raises `TypeError`, so that Python decides."""
        self.hand_back(f"it {what}")

    def raise_if(self, condition: str, cls: type[BaseException]) -> None:
        """Raise an exception in native code if a condition holds."""
        if condition == "false":
            return
        tag = self.unit.exception_tag(cls)
        if self.position.handler is None and cls is not StopIteration:
            self.fail_if(condition, tag)
        else:
            self.when(condition, lambda: self.throw(str(tag), "0"))

    def is_exception(self, tag: str, classes: tuple[type[BaseException], ...]) -> str:
        """Return the condition that an exception's tag is that of a subclass of `classes`."""
        condition = "false"
        for own in self.unit.exception_tags(classes):
            condition = self.let(f"or i1 {condition}, {self.op('icmp eq', tag, own)}")
        return condition

    def throw(self, tag: str, bits: str) -> NoReturn:
        """Raise the exception with a tag. A handler receives it as a `Tagged` with no kinds."""
        if self.position.is_in_generator:  # Python would raise `RuntimeError`, or end the loop.
            is_stop = self.op("icmp eq", tag, FIRST_EXCEPTION)
            self.hand_back_if(is_stop, "`StopIteration` is raised in a generator")
        if self.position.handler is not None:
            self.leave(self.position.handler, Tagged((), tag, bits))
        self.return_pair(tag, bits)
        raise Unreachable

    def refuse(self, error: UnsupportedError) -> None:
        """Record why some code does not compile. Writing goes on, to find the other reasons."""
        position, can_hand_back = self.position, isinstance(error, NoNativeFormError)
        self.function.refusals += [
            Refusal(reason, position.place, can_hand_back, position.is_conditional)
            for reason in error.args
        ]

    def abandon_path(self, error: UnsupportedError) -> None:
        """Record a refusal, hand back at this point, and go on writing in a dead block."""
        self.refuse(error)
        if error.args and self.block.end is None:
            number = self.unit.reason(located(str(error), self.position.place))
            self.return_pair(Failure.HANDED_BACK.value, number)
        self.block = self.new_block()
        self.block.is_dead = True

    # Calls.

    def call(self, callee: object, /, *args: Value, **keywords: Value) -> Value:
        """Call a value, or a Python function of the runtime library."""
        value = callee if isinstance(callee, Value) else self.static(callee)
        return self.unit.invoke(self, value, args, keywords)

    def call_pair(self, target: str, operands: Sequence[str]) -> tuple[str, str]:
        args = "".join(f", i64 {operand}" for operand in operands)
        return self.split_pair(self.let(f"call fastcc {PAIR} {target}(ptr %context{args})"))

    def call_unchecked(self, function: Function, operands: Sequence[str]) -> tuple[str, str]:
        """Call a function, and return its tag and bits without testing for a failure.

        A call that hands back skips the `__exit__` of any `np.errstate`, so the setting is restored
        here.
        """
        if not self.unit.is_marked(self.unit.kind_set(SETS_FLOAT_ERRORS)):
            return self._call_counting_depth(function, operands)
        ignored = self.word(Word.IGNORED_FLOAT_ERRORS)
        pair = self._call_counting_depth(function, operands)
        self.set_word(Word.IGNORED_FLOAT_ERRORS, ignored)
        return pair

    def _call_counting_depth(self, function: Function, operands: Sequence[str]) -> tuple[str, str]:
        if not self.position.is_conditional:
            self.function.conditional_callees.discard(function)
        elif function not in self.function.callees:
            self.function.conditional_callees.add(function)
        self.function.callees.setdefault(function, self.position.place)
        self.unit.prepare(function)
        if function not in self.function.recursive_callees:
            return self.call_pair(function.name, operands)
        self.count_iterations()
        is_too_deep = self.op("icmp slt", self.add_to_word(Word.DEPTH_LEFT, -1), 0)
        self.hand_back_if(is_too_deep, "it recurses too deeply")
        pair = self.call_pair(function.name, operands)
        self.add_to_word(Word.DEPTH_LEFT, 1)
        return pair

    def call_function(self, function: Function, operands: Sequence[str]) -> Tagged:
        """Call a function of the unit, propagate any failure, and return its result."""
        tag, bits = self._call_counting_depth(function, operands)
        self.pass_on_failure(tag, bits)
        if not self.unit.read(function.result) and self.unit.refusals([function]):
            raise UnsupportedError
        return of_kinds(self.members(function.result), tag, bits)

    def pass_on_failure(self, tag: str, bits: str) -> None:
        """If a tag is negative, raise its exception, or return it if it is a `Failure`."""

        def fail() -> None:
            if self.position.handler is not None:
                is_uncatchable = self.op("icmp sgt", tag, FIRST_EXCEPTION)
                self.when(is_uncatchable, lambda: self.return_pair(tag, bits))
            self.throw(tag, bits)

        self.when(self.op("icmp slt", tag, 0), fail)

    def call_python_api(self, result: str, name: str, *args: tuple[str, str | int]) -> str:
        return self.call_c(result, f"python.{name}", *args, address=python_address(name))

    def call_host(self, request: str | int) -> None:
        """Take the GIL and call the context's Python function. If that raises, the call ends."""
        self.set_word(Word.REQUEST, request)
        lock = self.call_python_api("i32", "PyGILState_Ensure")
        result = self.call_python_api("i64", "PyObject_CallNoArgs", ("i64", self.word(Word.HOST)))
        self.call_python_api("void", "Py_DecRef", ("i64", result))
        self.call_python_api("void", "PyGILState_Release", ("i32", lock))
        self.fail_if(self.op("icmp eq", result, 0), Failure.INTERRUPTED)

    def count_iterations(self, iterations: str | int = 1) -> None:
        """Count loop iterations, and poll for Ctrl-C after each `ITERATIONS_PER_POLL` of them."""
        left = self.op("sub", self.word(Word.ITERATIONS_LEFT), iterations)
        self.set_word(Word.ITERATIONS_LEFT, left)
        polling, after = self.new_block(), self.new_block()
        self.fork(self.op("icmp slt", left, 0), polling, after, is_rare=True)
        self.block = polling
        versions = self.unit.versions.setdefault("poll", {})
        poll = versions.get(()) or versions.setdefault((), self.unit.new_function(self._poll))
        tag, _ = self._call_counting_depth(poll, ())
        self.fail_if(self.op("icmp slt", tag, 0), Failure.INTERRUPTED)
        self.jump(after)
        self.block = after

    def _poll(self, function: Function) -> str:
        code = Code(self.unit, function)
        code.set_word(Word.ITERATIONS_LEFT, ITERATIONS_PER_POLL)
        code.call_host(POLL_REQUEST)
        code.return_pair(0, 0)
        return code.define(0, "cold noinline")

    def return_value(self, value: Tagged) -> None:
        """Return a value from the native function."""
        self.unit.add(self.function.result, value.kinds)
        self.return_pair(value.tag, value.bits)

    @contextlib.contextmanager
    def noting_refusals(self) -> Iterator[None]:
        """Wrap the writing of a whole function: record its refusals, and absorb `Unreachable`."""
        try:
            yield
        except UnsupportedError as error:
            self.abandon_path(error)
        except Unreachable:
            pass

    def define(self, parameters: int, attributes: str = "") -> str:
        """Return the function's assembly. Its parameters are `%context`, `%p0`, `%p1` and so on."""
        params = "".join(f", i64 %p{index}" for index in range(parameters))
        head = f"define internal fastcc {PAIR} {self.function.name}(ptr %context{params})"
        unfinished = f"{Failure.HANDED_BACK:d}", "0"
        return f"{head} nounwind {attributes} {self.body(unfinished)}"
