"""Columns in NumPy: for predictions, and for tables whose functions do not compile."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stgp.compiler.errors import UnsupportedError
from stgp.interpreters.columns.evaluator import (
    ColumnEvaluator,
    Outputs,
    kind_of,
)
from stgp.interpreters.columns.translation import Lazily, Translation
from stgp.interpreters.semantics import accept_result
from stgp.population.forest import Forest
from stgp.trees.expr import Expr
from stgp.trees.nodes import Call, Constant, Node, Variable
from stgp.trees.visitor import FirstOrderVisitor

_DTYPES: dict[type, Any] = {float: np.float64, int: np.int64, bool: np.bool_}


class _TroubleError(Exception):
    pass


class Arrays(ColumnEvaluator, FirstOrderVisitor[Any]):
    """A primitive that cannot be put in NumPy's terms is called on each row in turn."""

    backend = "numpy"

    def __init__(self, calls: Sequence[Call], columns: Mapping[str, NDArray[Any]]) -> None:
        self.uses_vector_maths = False
        self._translated = set(filter(self._translates, calls))
        self._stack: list[Any] = []
        self._undefined: NDArray[np.bool_] | None = None
        self._columns, self.rows = columns, len(next(iter(columns.values())))

    def _translates(self, node: Call) -> bool:
        ones = [np.ones(1, _DTYPES[kind_of(type_)]) for type_ in node.params]
        with (
            contextlib.suppress(UnsupportedError, KeyError, AttributeError),
            np.errstate(all="ignore"),
        ):
            result = (translation := Translation()).call(
                node.primitive.function, _lazily(node, ones)
            )
            if getattr(result, "dtype", None) == _DTYPES[kind_of(node.type)]:
                self.uses_vector_maths |= translation.used_vector_maths
                return True
        return False

    def visit_call(self, node: Call, args: tuple[Expr[object], ...]) -> Any:
        values = [self._stack.pop() for _ in node.params]
        result, doubtful = _DTYPES[kind_of(node.type)](0), True
        if node.without_units() in self._translated:
            result = (translation := Translation()).call(
                node.primitive.function, _lazily(node, values)
            )
            if (doubtful := translation.doubtful) is False:
                return result
        result = np.broadcast_to(result, self.rows).copy()
        rows = np.flatnonzero(np.broadcast_to(doubtful, self.rows))
        columns = [np.broadcast_to(value, self.rows)[rows].tolist() for value in values]
        for row, given in zip(rows.tolist(), zip(*columns, strict=True), strict=True):
            try:
                value = accept_result(
                    node.primitive, node.primitive.function(*_lazily(node, given))
                )
            except Exception:
                value = None
            if type(value) is kind_of(node.type):
                result[row] = value
            elif self._undefined is None:
                raise _TroubleError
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

    def partial(self, tree: Sequence[Node]) -> NDArray[np.float64]:
        """A tree of floats on each row, with NaN on those where it is not defined."""
        self._undefined = undefined = np.zeros(self.rows, bool)
        try:
            values = self._values(tree)
        finally:
            self._undefined = None
        return np.where(undefined | ~np.isfinite(values), np.nan, values)

    def outputs(self, forest: Forest) -> Outputs:
        values = np.zeros((len(forest), self.rows), _DTYPES[kind_of(forest[0].node.type)])
        troubled = np.ones(len(forest), bool)
        for index, expr in enumerate(forest):
            with contextlib.suppress(_TroubleError):
                values[index], troubled[index] = self._values(expr.nodes), False
        return Outputs(values, troubled)


def _lazily(node: Call, values: Sequence[Any]) -> list[Any]:
    params = node.primitive.signature.params
    return [
        Lazily(value) if param.lazy else value for param, value in zip(params, values, strict=True)
    ]
