"""Raising `OverflowError` natively for `a + b`, `a - b` and `a * b`, which often pass 64 bits."""

import ast
import operator
from collections.abc import Sequence

from stgp.compiler.arithmetic import with_overflow
from stgp.compiler.code import Code
from stgp.compiler.kinds import scalar_family
from stgp.compiler.numbers import bits_of
from stgp.compiler.values import Tagged, Value
from stgp.interpreters.bodies import inlinable_body
from stgp.trees.primitive import AnyPrimitive
from stgp.types.values import converter

_OPERATORS = {ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul}


def raise_on_overflow(code: Code, primitive: AnyPrimitive, args: Sequence[Value]) -> None:
    """If a primitive is just one operation on integers, raise when its result passes 64 bits.

    Any other overflow is handed back, since Python might go on to a smaller result.
    """
    body = inlinable_body(primitive)
    if body is None or type(converter(primitive.signature.result)(0)) is not int:
        return
    integers = {
        name: bits_of(arg)
        for name, arg in zip(body.params, args, strict=True)
        if isinstance(arg, Tagged) and arg.families == (scalar_family(int),)
    }
    match body.flow:
        case ast.BinOp(ast.Name(a), op, ast.Name(b)) if {a, b} <= integers.keys():
            if operation := _OPERATORS.get(type(op)):
                _, overflows = with_overflow(code, operation, integers[a], integers[b])
                code.raise_if(overflows, OverflowError)
