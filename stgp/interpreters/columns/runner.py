"""The `columns` interpreter for examples made of numbers and booleans."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stgp.compiler.errors import UnsupportedError
from stgp.compiler.scalars import is_scalar
from stgp.interpreters.cases import Case, Outcomes
from stgp.interpreters.columns.blocks import Blocks
from stgp.interpreters.columns.continuity import is_continuous
from stgp.interpreters.columns.evaluator import kind_of, pure_calls
from stgp.interpreters.routing import Route
from stgp.interpreters.runners import Job, Runner, Stream
from stgp.interpreters.semantics import step_limit_of
from stgp.interpreters.threads import Threads
from stgp.trees.expr import Expr
from stgp.trees.nodes import Call, Constant, Node, Variable
from stgp.trees.primitive import Primitive
from stgp.trees.signature import Parameter, Signature
from stgp.types.terms import FLOAT, Instance

_EXPECTED = "#expected"
_NEARLY_EXACT = 1e-9
"""An error this small, beside the expected values, may be all the doing of vector maths."""


class ColumnsRunner(Runner):
    """`error` is one more call, at the root. A troubled program is left to a scalar runner.

    So is a program whose error is about zero, if vector maths could decide whether it is zero.
    """

    cells = 1 << 17

    def __init__(
        self, job: Job, cases: Sequence[Case], threads: int | None, scalar: Callable[[], Runner]
    ) -> None:
        if job.task.on_state:
            raise UnsupportedError("it acts on a state")
        calls, self._job, self._make_scalar = pure_calls(job.grammar), job, scalar
        expected = Instance(type(cases[0].expected))
        params = Parameter("output", job.grammar.start.type), Parameter("expected", expected)
        self._error = Call.of(Primitive(job.task.error, "error", Signature(params, FLOAT)))
        self._expected = Variable.of(_EXPECTED, expected)
        self._calls = [*calls, self._error]
        self._known = frozenset(self._calls)
        self._threads, self._cases = Threads(threads), cases
        self._evaluator = self._compiled(cases)
        self.route = Route("columns", "it is pure, so native code runs many cases at once")
        self.vector_maths = self._evaluator.backend if self._evaluator.uses_vector_maths else None

    def _compiled(self, cases: Sequence[Case]) -> Blocks:
        is_smooth = all(
            is_continuous(c.primitive.function, c is not self._error) for c in self._calls
        )
        return Blocks(self._calls, self._columns(cases), self._threads, is_exact=not is_smooth)

    @functools.cached_property
    def _scalar(self) -> Runner:
        return self._make_scalar()

    def _columns(self, cases: Sequence[Case]) -> dict[str, NDArray[Any]]:
        variables = [*self._job.grammar.vocabulary.variables, self._expected]
        used = {*self._job.grammar.usable, self._expected}
        columns: dict[str, NDArray[Any]] = {}
        rows = ((*case.args, case.expected) for case in cases)
        for variable, values in zip(variables, zip(*rows, strict=True), strict=True):
            if variable in used:
                kind = kind_of(variable.type)
                if set(map(type, values)) != {kind} or not (
                    is_scalar(min(values)) and is_scalar(max(values))
                ):
                    raise UnsupportedError(
                        f"the values of {variable.name} are not all of one plain class"
                    )
                columns[variable.name] = np.array(values, kind)
        self._scale = max(1.0, float(np.abs(columns[_EXPECTED]).max()))
        return columns

    def _is_plain(self, expr: Expr[object]) -> bool:
        limit = step_limit_of(expr, self._job.convention.step_limit)
        return len(expr.nodes) <= limit and all(map(self._has, set(expr.nodes) - self._known))

    def _has(self, node: Node) -> bool:
        if isinstance(node, Constant):
            return type(node.value) is kind_of(node.type) and is_scalar(node.value)
        return isinstance(node, Variable)

    def run(self, exprs: Sequence[Expr[object]], cases: Sequence[Case], stream: Stream) -> Outcomes:
        try:
            if self._evaluator.is_stale:
                self._evaluator = self._compiled(cases)
                self._cases = cases
            if cases is not self._cases:
                self._evaluator.load(self._columns(cases))
                self._cases = cases
            if not all(map(self._is_plain, exprs)):
                raise UnsupportedError("a program may halt, or has what the set does not")
        except UnsupportedError:
            return self._scalar.run(exprs, cases, stream)
        errors, troubled = self._evaluator.outputs(
            [(self._error, *e.nodes, self._expected) for e in exprs]
        )
        errors = np.where(np.isfinite(errors), errors, np.inf)
        outcomes = Outcomes.finished(errors)
        if self._evaluator.uses_vector_maths:
            troubled = troubled | (
                np.maximum(errors.max(axis=1), -errors.min(axis=1)) <= _NEARLY_EXACT * self._scale
            )
        if rows := np.flatnonzero(troubled).tolist():
            self._scalar.route.expect(len(rows) * len(cases))
            exact = self._scalar.run([exprs[row] for row in rows], cases, stream)
            outcomes.errors[rows], outcomes.status[rows] = exact.errors, exact.status
        return outcomes
