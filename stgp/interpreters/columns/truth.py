"""The truth tables of a set in which every type is `bool`."""

import itertools
from typing import TypeAlias

from stgp.compiler.errors import UnsupportedError
from stgp.grammar.grammar import Grammar
from stgp.interpreters.semantics import Halt, accept_result
from stgp.trees.nodes import Call, Lambda
from stgp.trees.primitive import AnyPrimitive
from stgp.types.terms import BOOL

MAX_TABLE_ARITY = 8

Table: TypeAlias = tuple[bool, ...]
"""A result for each row of `itertools.product((False, True), repeat=arity)`."""


def is_boolean(grammar: Grammar) -> bool:
    """Whether every parameter, primitive and constant of a set is of type `bool`."""
    signature = grammar.signature
    types = [signature.result, *(param.type for param in signature.inputs)]
    types += [symbol.type for symbol in grammar.usable if not isinstance(symbol, Lambda)]
    return not grammar.has_lambdas and set(types) == {BOOL}


def truth_tables(grammar: Grammar) -> dict[AnyPrimitive, Table]:
    """Each primitive's table. Raises `UnsupportedError` if one is not a plain function."""
    if not is_boolean(grammar):
        raise UnsupportedError("not everything in the set is a bool")
    calls = (symbol for symbol in grammar.usable if isinstance(symbol, Call))
    return {primitive: _table(primitive) for primitive in dict.fromkeys(c.primitive for c in calls)}


def _table(primitive: AnyPrimitive) -> Table:
    params = primitive.signature.params
    # A primitive with no arguments may be a sensor of something outside the program.
    if (
        primitive.signature.takes_rng
        or not primitive.probe
        or not 0 < len(params) <= MAX_TABLE_ARITY
    ):
        raise UnsupportedError(f"`{primitive.name}` has no truth table")
    results = []
    for row in itertools.product((False, True), repeat=len(params)):
        args = [
            _OnceOnlyArgument(bit) if param.lazy else bit
            for param, bit in zip(params, row, strict=True)
        ]
        try:
            results.append(accept_result(primitive, primitive.function(*args)))
        except (Exception, Halt):
            raise UnsupportedError(f"`{primitive.name}` raises, or repeats an argument") from None
    if set(map(type, results)) != {bool}:
        raise UnsupportedError(f"`{primitive.name}` gives something other than a bool")
    return tuple(map(bool, results))


class _OnceOnlyArgument:
    """A lazy argument that halts if it is called twice, since a table cannot count its steps."""

    def __init__(self, value: bool) -> None:
        self._values = [value]

    def __call__(self) -> bool:
        if not self._values:
            raise Halt
        return self._values.pop()
