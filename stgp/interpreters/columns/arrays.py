"""The NumPy backend: for predictions, and for fitting constants if primitives do not compile."""

from __future__ import annotations

import contextlib
import math
import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stgp.compiler.errors import UnsupportedError
from stgp.interpreters.columns.evaluator import ColumnEvaluator, Outputs, scalar_class_of
from stgp.interpreters.columns.translation import EvaluatedArgument, Translation
from stgp.interpreters.reference import reference
from stgp.interpreters.semantics import Frame, accept_result
from stgp.population.forest import Forest
from stgp.trees.expr import Expr, from_nodes
from stgp.trees.nodes import Call, Constant, Node, Variable
from stgp.trees.visitor import FirstOrderVisitor

_DTYPES: dict[type, Any] = {float: np.float64, int: np.int64, bool: np.bool_}


class _UndefinedError(Exception):
    """A primitive raised, or returned a value of another class, on some row."""


class NumpyEvaluator(ColumnEvaluator, FirstOrderVisitor[Any]):
    """Evaluates trees with NumPy. A primitive that cannot be translated is called on each row."""

    def __init__(self, calls: Sequence[Call], columns: Mapping[str, NDArray[Any]]) -> None:
        self._translatable = set(filter(self._can_translate, calls))
        self._stack: list[Any] = []
        self._undefined: NDArray[np.bool_] | None = None
        """While `partial` runs, the rows on which some node has failed."""
        self._columns, self.rows = columns, len(next(iter(columns.values())))

    def _can_translate(self, node: Call) -> bool:
        """Whether `Translation` can run a call, as a trial on one row shows."""
        ones = [np.ones(1, _DTYPES[scalar_class_of(type_)]) for type_ in node.params]
        try:
            with np.errstate(all="ignore"):
                result = Translation().call(node.primitive.function, _wrap_lazy(node, ones))
        except (UnsupportedError, KeyError, AttributeError):
            return False
        return bool(getattr(result, "dtype", None) == _DTYPES[scalar_class_of(node.type)])

    def visit_call(self, node: Call, args: tuple[Expr[object], ...]) -> Any:
        values = [self._stack.pop() for _ in node.params]
        result, needs_python = _DTYPES[scalar_class_of(node.type)](0), True
        if node.without_units() in self._translatable:
            translation = Translation()
            result = translation.call(node.primitive.function, _wrap_lazy(node, values))
            if (needs_python := translation.needs_python) is False:
                return result
        result = np.broadcast_to(result, self.rows).copy()
        rows = np.flatnonzero(np.broadcast_to(needs_python, self.rows))
        columns = [np.broadcast_to(value, self.rows)[rows].tolist() for value in values]
        for row, given in zip(rows.tolist(), zip(*columns, strict=True), strict=True):
            try:
                value = accept_result(
                    node.primitive, node.primitive.function(*_wrap_lazy(node, given))
                )
            except Exception:
                value = None
            if type(value) is scalar_class_of(node.type):
                result[row] = value
            elif self._undefined is None:
                raise _UndefinedError
            else:
                self._undefined[row] = True
        return result

    def visit_constant(self, node: Constant) -> Any:
        return _DTYPES[type(node.value)](node.value)

    def visit_variable(self, node: Variable) -> Any:
        return self._columns[node.name]

    def _values(self, tree: Sequence[Node]) -> NDArray[Any]:
        self._stack = []
        with np.errstate(all="ignore"):
            for node in reversed(tree):
                self._stack.append(node.accept(self, ()))
        return np.broadcast_to(self._stack.pop(), self.rows)

    def values_or_nan(self, tree: Sequence[Node]) -> NDArray[np.float64]:
        """The values of a tree of floats, with NaN wherever it is undefined or infinite."""
        self._undefined = undefined = np.zeros(self.rows, bool)
        try:
            values = self._values(tree)
        finally:
            self._undefined = None
        values = np.where(undefined, np.nan, values)
        if undefined.any() and any(map(_has_lazy_argument, tree)):
            # The node that failed may be in a branch that the row does not take.
            values[undefined] = list(self._reference_values(from_nodes(tuple(tree)), undefined))
        return np.where(np.isfinite(values), values, np.nan)

    def _reference_values(self, expr: Expr[object], rows: NDArray[np.bool_]) -> Iterator[object]:
        """A tree's values on some rows by the reference interpreter, with NaN where it raises."""
        frame = Frame({name: at for at, name in enumerate(self._columns)}, steps_left=sys.maxsize)
        run = reference(expr, frame)
        for inputs in zip(*(each[rows].tolist() for each in self._columns.values()), strict=True):
            frame.inputs = inputs
            try:
                yield run()
            except Exception:
                yield math.nan

    def outputs(self, forest: Forest) -> Outputs:
        values = np.zeros((len(forest), self.rows), _DTYPES[scalar_class_of(forest[0].node.type)])
        needs_fallback = np.ones(len(forest), bool)
        for index, expr in enumerate(forest):
            with contextlib.suppress(_UndefinedError):
                values[index], needs_fallback[index] = self._values(expr.nodes), False
        return Outputs(values, needs_fallback)


def _has_lazy_argument(node: Node) -> bool:
    return isinstance(node, Call) and any(param.lazy for param in node.primitive.signature.params)


def _wrap_lazy(node: Call, values: Sequence[Any]) -> list[Any]:
    params = node.primitive.signature.params
    return [
        EvaluatedArgument(value) if param.lazy else value
        for param, value in zip(params, values, strict=True)
    ]
