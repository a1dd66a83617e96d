"""The `python` interpreter: a tree becomes nested closures, one call for each step."""

import copy
import functools
from collections.abc import Callable
from typing import Any

import attrs

from stgp.interpreters.semantics import Frame, Halt, Thunk, accept_result, declare, is_mutable
from stgp.trees.expr import Expr, Visitor
from stgp.trees.nodes import Call, Constant, Variable
from stgp.trees.signature import Signature
from stgp.types.values import classes


def closures(expr: Expr[object], frame: Frame) -> Thunk:
    return expr.accept(_Compiler(frame))


@attrs.frozen
class _Compiler(Visitor[Thunk]):
    frame: Frame

    def visit_call(self, node: Call, args: tuple[Expr[object], ...]) -> Thunk:
        thunks = [arg.accept(self) for arg in args]
        return _factory(node.primitive.signature)(self.frame, node.primitive, *thunks)

    def visit_constant(self, node: Constant) -> Thunk:
        frame, value = self.frame, node.value

        def constant() -> object:
            frame.steps_left = left = frame.steps_left - 1
            if left < 0:
                raise Halt
            return value

        return (lambda: copy.deepcopy(constant())) if is_mutable(node) else constant

    def visit_variable(self, node: Variable) -> Thunk:
        frame, position = self.frame, self.frame.positions[node.name]

        def variable() -> object:
            frame.steps_left = left = frame.steps_left - 1
            if left < 0:
                raise Halt
            return frame.inputs[position]

        return variable


# A closure that loops over its arguments takes twice as long as one that names them, so there is
# one for each shape of signature. No name or text of the user's goes into this source.
_TEMPLATE = """
def factory(frame, primitive, {thunks}):
    function = primitive.function
    def call():
        frame.steps_left = left = frame.steps_left - 1
        if left < 0:
            raise Halt
        {evaluate}
        try:
            result = function({arguments})
        except primitive.raises as error:
            declare(error)
            raise
        return result if {is_settled} else accept_result(primitive, result)
    return call
"""


@functools.lru_cache(maxsize=1024)
def _factory(signature: Signature) -> Callable[..., Thunk]:
    lazy = [param.lazy for param in signature.params]
    arguments = [f"thunk{i}" if delayed else f"value{i}" for i, delayed in enumerate(lazy)]
    source = _TEMPLATE.format(
        thunks=", ".join(f"thunk{i}" for i in range(len(lazy))),
        evaluate="; ".join(f"value{i} = thunk{i}()" for i in range(len(lazy)) if not lazy[i]),
        arguments=", ".join(
            ["frame.inputs[0]"] * bool(signature.state)
            + arguments
            + ["rng=frame.rng"] * signature.random
        ),
        is_settled=_settled_test(classes(signature.result)),
    )
    scope: dict[str, Any] = {"Halt": Halt, "declare": declare, "accept_result": accept_result}
    exec(compile(source, "<stgp closure>", "exec"), scope)
    factory: Callable[..., Thunk] = scope["factory"]
    return factory


def _settled_test(wanted: tuple[type, ...]) -> str:
    """A quick test for the usual results, which `accept_result` would leave as they are."""
    if object in wanted:
        return "type(result) is not int"
    tests = {
        # Python compares integers of up to 30 bits fastest.
        int: "type(result) is int and -0x3FFFFFFF <= result <= 0x3FFFFFFF",
        float: "type(result) is float",
        bool: "result is True or result is False",
        type(None): "result is None",
    }
    if not {int, float, bool} & set(wanted):
        return "result is None or type(result) is not int"
    return " or ".join(test for cls, test in reversed(tests.items()) if cls in wanted)
