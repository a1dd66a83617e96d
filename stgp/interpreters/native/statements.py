"""Running *statements*, the nodes of type `None`, in one loop instead of by recursion.

Linking gives each statement the address of the one that runs after it. A *sequence*, such as `seq`,
is then never run, and a call of a *tail argument*, such as either branch of `if_`, is a jump. The
primitives are all written into the loop, so LLVM can keep the state's fields in registers.

No primitive runs between entering a sequence and entering its first child. So that child counts the
steps of both, and a program halts at the same point as in Python.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Mapping
from types import NoneType
from typing import NoReturn, Protocol

from stgp.compiler.code import Code, Unreachable
from stgp.compiler.flow import catch, switch_on
from stgp.compiler.forms import intrinsic
from stgp.compiler.ir import WORD
from stgp.compiler.kinds import Family, KindSet
from stgp.compiler.memory import fields_of
from stgp.compiler.numbers import bits_of
from stgp.compiler.unit import CompilationUnit, Function
from stgp.compiler.values import Tagged, Unboxed, Value, of_kind
from stgp.grammar.grammar import Grammar
from stgp.interpreters.native.control import is_sequence, tail_arguments
from stgp.interpreters.native.layout import (
    TREE,
    Field,
    ProgramWords,
    children,
    first_child,
    read,
    write,
)
from stgp.interpreters.native.steps import count_steps
from stgp.trees.nodes import Call
from stgp.types.terms import NONE, Type

MAX_STATEMENTS = 32
"""The most primitives that are written into the loop. It calls the functions of any others."""

_TARGETS = Field.FIRST_TARGET, Field.SECOND_TARGET


class _NodeRunner(Protocol):
    """What this module needs of `Nodes`, which imports it."""

    unit: CompilationUnit
    grammar: Grammar
    state: KindSet
    words: ProgramWords

    def results(self, type_: Type) -> KindSet: ...

    def call(
        self, node: Call, code: Code, address: str, state: Value | None, given: Mapping[int, Value]
    ) -> Tagged: ...

    def dispatch(self, code: Code, node: str, environment: str, slot: Type | None) -> Tagged: ...


class _Jump(BaseException):
    """Leaves a primitive for one of its tail arguments. Its bits are that argument's address."""


class TailArgument:
    """A tail argument, as a struct of its parent node. Its family's `detail` is a `Field`.

    Calling it jumps to the address in that field of the parent.
    """

    @intrinsic
    def __call__(code: Code, argument: Value) -> Value:
        node, field = bits_of(fields_of(code, argument)[0]), argument.family.detail
        assert isinstance(field, Field)
        # `opaque` keeps this a branch, which the processor can predict, unlike a `select`.
        code.throw(str(code.unit.exception_tag(_Jump)), code.opaque(read(code, node, field)))


class StatementLoop:
    """Writes and links one set's statement loop, if the set has a sequence or a tail argument."""

    def __init__(self, nodes: _NodeRunner) -> None:
        self._nodes, self._unit = nodes, nodes.unit
        calls = [s for s in nodes.grammar.runnable if isinstance(s, Call) and s.type == NONE]
        self._sequences = [call for call in calls if is_sequence(call)][:MAX_STATEMENTS]
        actions = [call for call in calls if call not in self._sequences][:MAX_STATEMENTS]
        self._targets = {
            call: dict(zip(tail_arguments(call), _TARGETS, strict=False)) for call in actions
        }
        """For each statement that is not a sequence: the field of each tail argument's address."""
        self._arms = {call: arm for arm, call in enumerate([*actions, *self._sequences], 1)}
        has_control = self._sequences or any(self._targets.values())
        self._loop = self._unit.new_function(self._define) if has_control else None

    @property
    def loop(self) -> Function | None:
        """The loop's function. There is none if a statement may return anything but `None`."""
        kinds = self._unit.read(self._nodes.results(NONE)) if self._loop else ()
        return self._loop if all(kind.family.cls is NoneType for kind in kinds) else None

    @property
    def arms(self) -> Mapping[Call, int]:
        """The `Field.ARM` of each statement that only the loop can run. They count from 1."""
        return self._arms if self.loop else {}

    def is_looped(self, code: Code, node: str) -> str:
        """Whether a node is one of `arms`, as a condition."""
        return code.op("icmp ult", code.op("sub", read(code, node, Field.ARM), 1), len(self._arms))

    # Linking.

    def link_entry(self, code: Code, node: str) -> None:
        """Set `Field.ENTRY` of a sequence, once its first child has been linked."""
        is_sequence = self._is_sequence(code, node)
        child = code.select(is_sequence, first_child(code, node), node)
        distance = code.op("sub", self._entry(code, child), node)
        write(
            code,
            node,
            Field.ENTRY,
            code.select(is_sequence, distance, read(code, node, Field.ENTRY)),
        )

    def link_successors(self, code: Code, node: str) -> None:
        """Set the successors of a node's children. Its parent must have been linked first."""
        distance = read(code, node, Field.SUCCESSOR_DISTANCE)
        is_last, successor = code.op("icmp eq", distance, 0), code.op("add", node, distance)

        def pass_successor_to(child: str) -> None:
            remaining = code.select(is_last, 0, code.op("sub", successor, child))
            write(code, child, Field.SUCCESSOR_DISTANCE, remaining)

        def link_sequence(call: Call) -> None:
            parts = children(code, node, len(call.params))
            write(code, parts[0], Field.COST, code.op("add", read(code, node, Field.COST), 1))
            for part, following in itertools.pairwise(parts):
                gap = code.op("sub", self._entry(code, following), part)
                write(code, part, Field.SUCCESSOR_DISTANCE, gap)
            pass_successor_to(parts[-1])

        def link_tails(call: Call) -> None:
            parts = children(code, node, len(call.params))
            for at, target in self._targets[call].items():
                write(code, node, target, self._entry(code, parts[at]))
                pass_successor_to(parts[at])

        address, function = code.select(is_last, 0, successor), read(code, node, Field.FUNCTION)
        write(
            code, node, Field.SUCCESSOR, code.select(self.is_looped(code, node), address, function)
        )
        arms = [
            (arm, functools.partial(link_tails if call in self._targets else link_sequence, call))
            for call, arm in self._arms.items()
            if call in self._sequences or self._targets[call]
        ]
        switch_on(code, read(code, node, Field.ARM), arms, lambda: None)

    def _is_sequence(self, code: Code, node: str) -> str:
        index = code.op("sub", read(code, node, Field.ARM), len(self._targets) + 1)
        return code.op("icmp ult", index, len(self._sequences))

    def _entry(self, code: Code, node: str) -> str:
        """The first node of a subtree that is not a sequence."""
        distance = code.select(self._is_sequence(code, node), read(code, node, Field.ENTRY), 0)
        return code.op("add", node, distance)

    # The loop.

    def _define(self, function: Function) -> str:
        """Define the loop. It has the parameters of a node's function, and counts every step."""
        code = Code(self._unit, function)
        with code.noting_refusals():
            self._write_loop(code)
        # A few comparisons are predicted better than one indirect jump.
        return code.define(2, '"no-jump-tables"="true"')

    def _write_loop(self, code: Code) -> None:
        nodes, state = self._nodes, self._read_state(code)
        start, top = self._entry(code, "%p0"), code.new_block()
        current = code.phi(top, [(start, code.block)])
        code.jump(top)
        # With one way back to the top, LLVM does not split the loop into nested ones.
        code.block = latch = code.new_block()
        following = code.phi(latch)
        current.incoming.append((code.opaque(following.name), latch))
        code.jump(top, is_plain_loop=True)
        code.block, node = top, current.name

        def go_to(target: str) -> NoReturn:
            following.incoming.append((target, code.block))
            code.jump(latch)
            raise Unreachable

        def finish_if_zero(operand: str) -> None:
            code.when(
                code.op("icmp eq", operand, 0), lambda: code.return_value(code.none), is_rare=False
            )

        def follow_jump(error: Tagged) -> Value:
            is_other = code.op("icmp ne", error.tag, self._unit.exception_tag(_Jump))
            code.when(is_other, lambda: code.throw(error.tag, error.bits))
            go_to(error.bits)

        def run_arm(call: Call) -> Value:
            tails = {
                at: Unboxed(Family(TailArgument, "struct", 1, target), (code.integer(node),))
                for at, target in self._targets[call].items()
            }
            apply = functools.partial(nodes.call, call, code, node, state, tails)
            with code.within(call):
                catch(code, apply, follow_jump) if tails else apply()
            finish_if_zero(successor := read(code, node, Field.SUCCESSOR))
            go_to(successor)

        def run_other() -> Value:
            result = nodes.dispatch(code, node, "%p1", NONE)
            code.pass_on_failure(result.tag, result.bits)
            finish_if_zero(distance := read(code, node, Field.SUCCESSOR_DISTANCE))
            go_to(code.op("add", node, distance))

        count_steps(code, self._nodes.words, read(code, node, Field.COST))
        arms = [(self._arms[call], functools.partial(run_arm, call)) for call in self._targets]
        switch_on(code, read(code, node, Field.ARM), arms, run_other)

    def _read_state(self, code: Code) -> Value | None:
        """The state, if it has one class. LLVM is told that it may load its fields early."""
        kinds = self._unit.read(self._nodes.state)
        if len(kinds) != 1 or kinds[0].family.layout != "object":
            return None
        size = WORD * len(self._unit.fields(kinds[0].family))
        return of_kind(
            kinds[0], code.load_address(code.word(self._nodes.words.inputs), WORD, TREE, size)
        )
