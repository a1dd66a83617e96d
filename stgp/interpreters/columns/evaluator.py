"""What the two backends for columns of numbers, `blocks` and `arrays`, have in common."""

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
    """A row of `values` for each tree. The row is meaningless where `needs_fallback` is set."""

    values: NDArray[Any]
    needs_fallback: NDArray[np.bool_]


def scalar_class_of(type_: Type) -> type:
    """The one class of a type's values: `float`, `int` or `bool`. Raises `UnsupportedError`."""
    found = classes(type_)
    if found not in ((float,), (int,), (bool,)):
        raise UnsupportedError(f"{type_} is not a plain float, int or bool")
    return found[0]


def pure_calls(grammar: Grammar) -> list[Call]:
    """The calls of a set, if evaluating all its lazy arguments eagerly changes no result.

    Raises `UnsupportedError` otherwise, or if the set has anything but numbers and booleans.
    """
    if grammar.signature.state is not None or grammar.is_scoped:
        raise UnsupportedError("it has a state, lambdas or functions of its own")
    for type_ in grammar.start.type, *(symbol.type for symbol in grammar.usable):
        scalar_class_of(type_)
    calls = [symbol for symbol in grammar.runnable if isinstance(symbol, Call)]
    for call in calls:
        primitive = call.primitive
        if (
            primitive.signature.takes_rng
            or may_loop(primitive)
            or not 0 < len(call.params) <= MAX_ARITY
        ):
            raise UnsupportedError(
                f"`{call.name}` is not a pure function of 1 to {MAX_ARITY} values"
            )
        for type_ in call.params:
            scalar_class_of(type_)
    return calls


class ColumnEvaluator(abc.ABC):
    """Evaluates trees over columns, of which there is one for each variable, by name.

    A tree *needs the fallback* if some node, on some row, raises or has a value that the backend
    cannot guarantee. That includes a node in a branch that the row does not take.
    """

    rows: int

    @abc.abstractmethod
    def outputs(self, forest: Forest) -> Outputs:
        """Each tree's value on each row. All the trees must return the same class."""


ONE, TARGET = "#one", "#target"
"""The names of the columns of weights and of weighted targets, for `BlockEvaluator.products`."""

STEP = 1e-7
"""The step of a finite difference, relative to the constant."""
MIN_SCALE = 1e-6
"""A smaller constant takes the step of a constant of this size."""
