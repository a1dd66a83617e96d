"""Lazy arguments and evolved lambdas, as the native values that a primitive is given.

Each holds a node and an *environment*: a linked list of the arguments of the enclosing lambdas.
"""

from __future__ import annotations

from collections.abc import Hashable
from typing import Protocol

import attrs

from stgp.compiler.code import Code
from stgp.compiler.flow import apply_repeatedly, branch
from stgp.compiler.forms import intrinsic
from stgp.compiler.ir import WORD
from stgp.compiler.kinds import Family
from stgp.compiler.memory import allocate, fields_of
from stgp.compiler.numbers import bits_of
from stgp.compiler.values import Tagged, Unboxed, Value
from stgp.interpreters.native.layout import Field, ProgramWords, read
from stgp.interpreters.native.steps import begin_call, end_call, finally_
from stgp.types.terms import FunctionType, Type


class _NodeEvaluator(Protocol):
    """What this module needs of `Nodes`, which imports it."""

    words: ProgramWords

    def evaluate(self, code: Code, node: str, environment: str, slot: Type) -> Tagged: ...

    def give(self, code: Code, value: Value, type_: Type, *detail: Hashable) -> Tagged: ...


def bind_variable(code: Code, environment: str, value: Tagged) -> str:
    """Allocate an environment that adds one value to another."""
    cell = allocate(code, 3 * WORD)
    for at, operand in enumerate((value.tag, value.bits, environment)):
        code.store(operand, cell, WORD * at, "environment")
    return cell


def read_bound_variable(code: Code) -> Tagged:
    """The body of the function of a lambda's parameter: look it up in the environment."""
    index = read(code, "%p0", Field.SECOND)
    cell = apply_repeatedly(
        code, index, "%p1", lambda cell: code.load(cell, 2 * WORD, "environment")
    )
    return Tagged((), code.load(cell, 0, "environment"), code.load(cell, WORD, "environment"))


@attrs.frozen
class _CallableDetail:
    """The `detail` of the family of a lazy argument or of a lambda."""

    nodes: _NodeEvaluator
    type: Type


def closure(code: Code, nodes: _NodeEvaluator, cls: type, type_: Type, *words: str) -> Value:
    """A `LazyArgument` or an `EvolvedLambda` whose fields are `words`."""
    fields = tuple(map(code.integer, words))
    return Unboxed(Family(cls, "struct", len(fields), _CallableDetail(nodes, type_)), fields)


def _parts(code: Code, function: Value) -> tuple[_CallableDetail, str, str]:
    detail = function.family.detail
    assert isinstance(detail, _CallableDetail)
    node, environment = map(bits_of, fields_of(code, function)[:2])
    return detail, node, environment


class LazyArgument:
    """A struct of a node and its environment."""

    @intrinsic
    def __call__(code: Code, argument: Value) -> Value:
        detail, node, environment = _parts(code, argument)
        return detail.nodes.evaluate(code, node, environment, detail.type)


class EvolvedLambda:
    """A struct of a lambda's body, and the environment and the inputs with which it was made.

    If it is called while the program is not running, the call has a step limit of its own.
    """

    @intrinsic
    def __call__(code: Code, function: Value, /, *args: Value) -> Value:
        detail, body, environment = _parts(code, function)
        assert isinstance(detail.type, FunctionType)
        *binds, result = detail.type.args
        if len(args) != len(binds):
            code.hand_back("it calls a lambda with the wrong number of arguments")
        for at, (arg, type_) in enumerate(zip(args, binds, strict=True)):
            environment = bind_variable(code, environment, detail.nodes.give(code, arg, type_, at))
        words = detail.nodes.words
        outer, is_after_return = (
            code.word(words.inputs),
            code.op("icmp eq", code.word(words.is_running), 0),
        )
        code.set_word(words.inputs, bits_of(fields_of(code, function)[2]))
        branch(code, is_after_return, lambda: begin_call(code, words), lambda: None, is_rare=True)

        def leave() -> None:
            code.set_word(words.inputs, outer)
            branch(code, is_after_return, lambda: end_call(code, words), lambda: None, is_rare=True)

        return finally_(code, lambda: detail.nodes.evaluate(code, body, environment, result), leave)
