"""Writing LLVM's assembly language: functions, blocks and ways out."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Callable, Hashable, Mapping
from typing import TYPE_CHECKING, NoReturn

import attrs

from stgp.compiler.errors import UnsupportedError
from stgp.interpreters.cases import Status
from stgp.interpreters.native.kinds import Kind
from stgp.interpreters.native.outside import Outside

if TYPE_CHECKING:
    from stgp.interpreters.native.values import Value

MAX_INSTRUCTIONS = 100_000
"""The most in one function, with all that it calls written in."""

_MAX_PASSES = 50

# The words of the context that every function is passed. The program's variables follow them.
STEPS_LEFT, STEPS_USED, STEP_LIMIT, TURNS_LEFT, STATE, CONSTANTS, ROOT, BOUND, VARIABLES = range(9)


class Unreachable(BaseException):
    """Control does not reach the point being written, so nothing more is written there."""


@attrs.define
class Unit:
    """What the functions of one kernel share.

    What a variable or a field may hold is learnt as the code is written. When that changes after
    it was relied on, the unit is `stale` and everything is written again.
    """

    tags: dict[Kind, int] = attrs.Factory(dict)
    learnt: dict[Hashable, Value] = attrs.Factory(dict)
    declarations: dict[str, None] = attrs.Factory(dict)
    outside: Outside = attrs.Factory(Outside)
    stale: bool = False
    writes: bool = False
    vector_maths: Mapping[str, Callable[[Code, str], str]] = attrs.Factory(dict)
    """Functions that are written out in place, instead of being called in the C library."""
    used_vector_maths: bool = False

    def tag(self, kind: Kind) -> int:
        return self.tags.setdefault(kind, len(self.tags))


def settled(unit: Unit, write: Callable[[], list[str]]) -> list[str]:
    """Write some functions again and again, until they teach nothing new about their values."""
    for _ in range(_MAX_PASSES):
        unit.stale, unit.outside = False, Outside()
        functions = write()
        if not unit.stale:
            return functions
    raise UnsupportedError("the types of its variables do not settle")


@attrs.define(eq=False)
class Label:
    name: str
    reached: bool = False


class Code:
    """One function under construction. Operands are text: `%v7`, `42` or `true`."""

    def __init__(
        self, unit: Unit, declared: tuple[type[Exception], ...] = (), is_trusted: bool = False
    ) -> None:
        """Code of our own `is_trusted` neither to overflow nor to loop for ever."""
        self.unit, self.is_trusted = unit, is_trusted
        self.declared: tuple[type[Exception], ...] = (OverflowError, *declared)
        self.handlers: list[tuple[tuple[type[BaseException], ...], Label]] = []
        self._names = itertools.count()
        self._stack: list[str] = []
        self._lines: list[str] = []
        self.ends = {status: self.label() for status in Status}
        """Where the function goes when a program halts or faults, or when it bails."""

    def let(self, instruction: str) -> str:
        name = f"%v{next(self._names)}"
        self.do(f"{name} = {instruction}")
        return name

    def do(self, instruction: str) -> None:
        if len(self._lines) > MAX_INSTRUCTIONS:
            raise UnsupportedError(f"it is longer than {MAX_INSTRUCTIONS:,} machine instructions")
        self._lines.append(instruction)

    def local(self, type_: str = "i64", initial: str | None = None) -> str:
        """The address of a new word on the stack."""
        name = f"%v{next(self._names)}"
        self._stack.append(f"{name} = alloca {type_}")
        if initial is not None:
            self.store(initial, name, type_)
        return name

    def load(self, address: str, type_: str = "i64") -> str:
        return self.let(f"load {type_}, ptr {address}")

    def store(self, operand: str, address: str, type_: str = "i64") -> None:
        self.do(f"store {type_} {operand}, ptr {address}")

    def offset(self, address: str, count: str | int, stride: int = 1) -> str:
        return self.let(f"getelementptr inbounds [{stride} x i8], ptr {address}, i64 {count}")

    def context(self, word: int) -> str:
        return self.offset("%context", word, 8)

    def count_down(self, word: int) -> str:
        """Take one from a word of the context, and give whether it has run out."""
        address = self.context(word)
        left = self.let(f"sub i64 {self.load(address)}, 1")
        self.store(left, address)
        return self.let(f"icmp slt i64 {left}, 0")

    def call(self, result: str, name: str, type_: str, *operands: str) -> str:
        """Call an LLVM intrinsic or the C library, with operands that are all of one type."""
        # `nobuiltin` stops LLVM from putting its own arithmetic in place of the library's.
        flags = "" if name.startswith("llvm.") else " nobuiltin nounwind willreturn"
        types = ", ".join([type_] * len(operands))
        self.unit.declarations[f"declare {result} @{name}({types}){flags}"] = None
        return self.let(f"call {result} @{name}({', '.join(f'{type_} {x}' for x in operands)})")

    def negate(self, condition: str) -> str:
        known = {"true": "false", "false": "true"}
        return known.get(condition) or self.let(f"xor i1 {condition}, true")

    def label(self) -> Label:
        return Label(f"b{next(self._names)}")

    def enter(self, label: Label) -> None:
        if not label.reached:
            raise Unreachable
        self.do(f"{label.name}:")

    def goto(self, label: Label) -> None:
        label.reached = True
        self.do(f"br label %{label.name}")

    def leave(self, label: Label) -> NoReturn:
        self.goto(label)
        raise Unreachable

    def fork(self, condition: str, yes: Label, no: Label) -> None:
        if condition in ("true", "false"):
            self.goto(yes if condition == "true" else no)
        else:
            yes.reached = no.reached = True
            self.do(f"br i1 {condition}, label %{yes.name}, label %{no.name}")

    def switch(self, operand: str, targets: list[tuple[int, Label]], otherwise: Label) -> None:
        for label in otherwise, *(label for _, label in targets):
            label.reached = True
        arms = " ".join(f"i64 {number}, label %{label.name}" for number, label in targets)
        self.do(f"switch i64 {operand}, label %{otherwise.name} [{arms}]")

    def leave_if(self, condition: str, label: Label) -> None:
        if condition != "false":
            stay = self.label()
            self.fork(condition, label, stay)
            self.enter(stay)

    def block(self, label: Label, body: Callable[[], object], then: Label) -> None:
        """Write a block, if anything leads to it, and go on to `then` if its end is reached."""
        with contextlib.suppress(Unreachable):
            self.enter(label)
            body()
            self.goto(then)

    def branch(self, condition: str, yes: Callable[[], object], no: Callable[[], object]) -> None:
        first, second, after = self.label(), self.label(), self.label()
        self.fork(condition, first, second)
        self.block(first, yes, after)
        self.block(second, no, after)
        self.enter(after)

    def bail(self) -> NoReturn:
        self.leave(self.ends[Status.UNDECIDED])

    def bail_if(self, condition: str) -> None:
        self.leave_if(condition, self.ends[Status.UNDECIDED])

    def raise_if(self, condition: str, error: type[BaseException]) -> None:
        """Go where an exception would: to its handler, to an invalid case, or to Python."""
        catching = (label for caught, label in reversed(self.handlers) if issubclass(error, caught))
        status = Status.FAULTED if issubclass(error, self.declared) else Status.UNDECIDED
        self.leave_if(condition, next(catching, self.ends[status]))

    def turn(self) -> None:
        """Count a turn of a loop. Ctrl-C cannot stop native code, so an endless loop bails."""
        if not self.is_trusted:
            self.bail_if(self.count_down(TURNS_LEFT))

    def define(self, header: str) -> str:
        return "\n".join([f"define {header} nounwind {{", *self._stack, *self._lines, "}"])
