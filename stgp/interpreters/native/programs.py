"""Calling a program from native code, such as a compiled `run` or `fitness` function."""

from __future__ import annotations

import functools
from collections.abc import Sequence

import attrs

from stgp.compiler.binding import bind, or_default
from stgp.compiler.code import Code
from stgp.compiler.forms import Intrinsic, intrinsic
from stgp.compiler.ir import WORD
from stgp.compiler.kinds import Family
from stgp.compiler.memory import allocate, boxed, lift
from stgp.compiler.numbers import any_of
from stgp.compiler.values import Tagged, Unboxed, Value
from stgp.compiler.versions import call_version
from stgp.errors import StepLimitError
from stgp.interpreters.convention import Convention
from stgp.interpreters.native.layout import ProgramWords, node_count
from stgp.interpreters.native.nodes import DECLARED, Nodes, converted
from stgp.interpreters.native.steps import begin_call, end_call, finally_


@attrs.frozen(eq=False)
class Programs:
    """Writes the calls of one set's current program, which `select` puts in the context."""

    nodes: Nodes
    convention: Convention

    @property
    def words(self) -> ProgramWords:
        return self.nodes.words

    @property
    def value(self) -> Value:
        """The program as a native value, to pass to the user's function."""
        return Unboxed(Family(NativeProgram, "struct", 0, self), ())

    def reserve_inputs(self, code: Code) -> None:
        """Reserve stack space for the inputs. If the set has lambdas, each call uses the heap."""
        code.set_word(
            self.words.inputs, code.stack_words(2 * len(self.convention.signature.inputs))
        )

    def select(self, code: Code, row: str) -> None:
        """Make a tree the current program. `row` is the address of a row of `LinkedTrees.table`."""
        code.set_word(self.words.root, code.load(row))
        code.set_word(self.words.step_limit, code.load(row, WORD))
        code.set_word(self.words.steps_used, 0)
        code.set_word(self.words.is_running, 0)

    def run(self, code: Code, inputs: Sequence[Value]) -> Value:
        """Call the program on inputs that are in order and of their declared types."""
        return call_version(code, self, inputs, self._write_run)

    def _write_run(self, code: Code, inputs: Sequence[Value]) -> Value:
        nodes, signature = self.nodes, self.convention.signature
        code.hand_back_if(
            code.op("icmp ne", code.word(self.words.is_running), 0),
            "the program is called by its own primitive",
        )
        if nodes.grammar.has_lambdas and inputs:  # A lambda may read them after later calls.
            code.set_word(self.words.inputs, allocate(code, 2 * WORD * len(inputs)))
        for position, (param, value) in enumerate(zip(signature.inputs, inputs, strict=True)):
            if position == 0 and signature.state is not None:
                given = boxed(code, value, "state")
                code.unit.add(nodes.state, given.kinds)
            else:
                given = nodes.give(code, value, param.type, position)
            nodes.set_input(code, position, given)
        begin_call(code, self.words)
        root = code.word(self.words.root)
        return finally_(
            code,
            lambda: nodes.evaluate(code, root, "0", signature.result),
            lambda: end_call(code, self.words),
        )


def halted_or_faulted(code: Code, error: Tagged) -> str:
    """Return a condition that is true if an exception is a halt, and false if it is a fault.

    Any other exception is a bug. It is passed on, so that Python meets it again and reports it.
    """
    is_halt = code.is_exception(error.tag, (StepLimitError,))
    is_declared = code.op("icmp eq", error.bits, DECLARED)
    is_known = any_of(code, [is_halt, is_declared, code.is_exception(error.tag, (OverflowError,))])
    code.when(code.negate(is_known), lambda: code.throw(error.tag, error.bits))
    return is_halt


def _programs_of(program: Value) -> Programs:
    assert isinstance(program.family.detail, Programs)
    return program.family.detail


class NativeExpr:
    """The native form of `program.expr`, of which only `size` compiles."""

    @property
    @intrinsic
    def size(code: Code, expr: Value) -> Value:
        return code.integer(node_count(code, code.word(_programs_of(expr).words.root)))

    def __getattr__(self, name: str) -> object:
        """Never called. The compiler refuses unknown attributes of a class that defines it."""
        raise NotImplementedError


class NativeProgram:
    """The native form of a `Program`. It has no fields, since the context holds the tree."""

    @functools.partial(Intrinsic, binds_arguments=True)
    def __call__(code: Code, program: Value, /, *args: Value, **keywords: Value) -> Value:
        programs = _programs_of(program)
        binder, inputs = programs.convention.python_signature, []
        given = bind(code, binder, args, keywords)
        for name, param in zip(
            binder.parameters, programs.convention.signature.inputs, strict=True
        ):
            with code.within(name):
                default = functools.partial(lift, code, binder.parameters[name].default)
                value = or_default(code, given.get(name), default)
                inputs.append(converted(code, value, param.type))
        return programs.run(code, inputs)

    @property
    @intrinsic
    def steps(code: Code, program: Value) -> Value:
        return code.integer(code.word(_programs_of(program).words.steps_used))

    @property
    @intrinsic
    def expr(code: Code, program: Value) -> Value:
        return Unboxed(Family(NativeExpr, "struct", 0, _programs_of(program)), ())

    __getattr__ = NativeExpr.__getattr__
