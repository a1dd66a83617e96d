"""What the two backends for columns of numbers have in common."""

from __future__ import annotations

import abc
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stgp.compiler.errors import UnsupportedError
from stgp.grammar.grammar import Grammar
from stgp.interpreters.bodies import may_loop
from stgp.population.forest import Forest
from stgp.trees.nodes import Call
from stgp.types.terms import Type
from stgp.types.values import classes

MAX_ARITY = 4


class Outputs(NamedTuple):
    """A row for each tree. Where a tree is `troubled`, its row says nothing."""

    values: NDArray[Any]
    troubled: NDArray[np.bool_]


def kind_of(type_: Type) -> type:
    found = classes(type_)
    if found not in ((float,), (int,), (bool,)):
        raise UnsupportedError(f"{type_} is not a plain float, int or bool")
    return found[0]


def pure_calls(grammar: Grammar) -> list[Call]:
    """The calls of a set, if its programs can be run with every argument worked out first."""
    if grammar.signature.state is not None or grammar.is_scoped:
        raise UnsupportedError("it has a state, lambdas or functions of its own")
    for type_ in grammar.start.type, *(symbol.type for symbol in grammar.usable):
        kind_of(type_)
    calls = [symbol for symbol in grammar.runnable if isinstance(symbol, Call)]
    for call in calls:
        primitive = call.primitive
        if (
            primitive.signature.random
            or may_loop(primitive)
            or not 0 < len(call.params) <= MAX_ARITY
        ):
            raise UnsupportedError(
                f"`{call.name}` is not a pure function of 1 to {MAX_ARITY} values"
            )
        for type_ in call.params:
            kind_of(type_)
    return calls


class ColumnEvaluator(abc.ABC):
    """Some calls, made ready to run over columns, which are given by the names of variables.

    A tree is *troubled* if, on some row, some node raises or leaves the backend unsure of Python's
    answer. That includes a node in a branch that the row does not take.
    """

    backend: str
    uses_vector_maths: bool
    """Whether some function may round differently than `math` does."""
    rows: int

    @abc.abstractmethod
    def outputs(self, forest: Forest) -> Outputs:
        """Each tree's value on each row. The trees are all of one kind."""


ONE, TARGET = "#one", "#target"

STEP = 1e-7
"""Of the differences that stand for derivatives, relative to the constant."""
LEAST_SCALE = 1e-6
