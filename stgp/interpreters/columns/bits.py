"""Boolean programs on all their cases at once: a value is an `int` with one bit for each case."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import attrs
import numpy as np

from stgp.compiler.errors import UnsupportedError
from stgp.interpreters.cases import Case, Outcomes, Status, Totals
from stgp.interpreters.columns.purity import require_pure
from stgp.interpreters.columns.truth import Table, truth_tables
from stgp.interpreters.routing import Route
from stgp.interpreters.runners import Job, PythonRunner, Runner, Stream
from stgp.interpreters.semantics import step_limit_of
from stgp.trees.expr import Expr, Visitor
from stgp.trees.nodes import BranchCall, Call, Constant, Definitions, Lambda, Node, Variable
from stgp.trees.primitive import AnyPrimitive

_Instruction: TypeAlias = tuple[int, Any]
"""An arity and a function of bits; or 0 and some bits. All ones are -1, whatever the width."""

_MOST_FUNCTIONS = 4096


@functools.lru_cache(maxsize=_MOST_FUNCTIONS)
def _operation(table: Table) -> _Instruction:
    names = [f"x{index}" for index in range(len(table).bit_length() - 1)]
    if not names:
        return 0, -table[0]
    source = f"lambda {', '.join(names)}: {_formula(table, names)}"
    function: Callable[..., int] = eval(source, {})  # It is made of nothing but the names above.
    return len(names), function


def _formula(table: Table, names: Sequence[str]) -> str:
    """Shannon's expansion on the first argument, with the usual short cuts."""
    if len(set(table)) == 1:
        return str(-table[0])
    x, half = names[0], len(table) // 2
    low, high = (_formula(part, names[1:]) for part in (table[:half], table[half:]))
    if low == high:
        return low
    if {low, high} == {"0", "-1"}:
        return x if low == "0" else f"~{x}"
    if low == "0" or high == "0":
        return f"({x} & {high})" if low == "0" else f"(~{x} & {low})"
    if low == "-1" or high == "-1":
        return f"(~{x} | {high})" if low == "-1" else f"({x} | {low})"
    if all(a != b for a, b in zip(table[:half], table[half:], strict=True)):
        return f"({x} ^ {low})"
    return f"({x} & {high} | ~{x} & {low})"


def _packed(bits: Sequence[object]) -> int:
    return int.from_bytes(np.packbits(np.array(bits, bool), bitorder="little").tobytes(), "little")


@functools.cache
def _patterns(count: int) -> list[int]:
    """The columns of a truth table, last first."""
    rows = list(itertools.product((False, True), repeat=count))
    return [_packed(column) for column in zip(*rows, strict=True)][::-1]


@attrs.define
class _Lowering(Visitor[_Instruction]):
    """One of a program's own functions becomes a truth table, so a call of it is one operation."""

    tables: dict[AnyPrimitive, Table]
    variables: dict[str, int]
    bound: Sequence[int] = ()
    functions: list[_Instruction] = attrs.Factory(list)
    _shared: dict[Node, _Instruction] = attrs.Factory(dict)

    def visit_call(self, node: Call, args: tuple[Expr[object], ...]) -> _Instruction:
        return self._shared.setdefault(node, _operation(self.tables[node.primitive]))

    def visit_constant(self, node: Constant) -> _Instruction:
        return self._shared.setdefault(node, (0, -bool(node.value)))

    def visit_variable(self, node: Variable) -> _Instruction:
        if node.index is not None:
            return 0, self.bound[node.index]
        return self._shared.setdefault(node, (0, self.variables[node.name]))

    def visit_lambda(self, node: Lambda, args: tuple[Expr[object], ...]) -> _Instruction:
        self.bound = _patterns(len(node.binds))
        bits = self.value(args[0].nodes)
        return _operation(tuple([bits >> row & 1 == 1 for row in range(1 << len(node.binds))]))

    def visit_branch_call(self, node: BranchCall, args: tuple[Expr[object], ...]) -> _Instruction:
        return self.functions[node.index]

    def visit_definitions(self, node: Definitions, args: tuple[Expr[object], ...]) -> _Instruction:
        self.functions = []
        for function in args[:-1]:
            self.functions.append(function.accept(self))
        return 0, self.value(args[-1].nodes)

    def program(self, expr: Expr[object]) -> int:
        if type(expr.nodes[0]) is Definitions:
            return int(expr.accept(self)[1])
        return self.value(expr.nodes)

    def value(self, nodes: Sequence[Node]) -> int:
        stack: list[int] = []
        push, pop, known = stack.append, stack.pop, self._shared.get
        for node in reversed(nodes):
            arity, operand = known(node) or node.accept(self, ())
            if not arity:
                push(operand)
            elif arity == 2:
                push(operand(pop(), pop()))
            elif arity == 1:
                push(operand(pop()))
            elif arity == 3:
                push(operand(pop(), pop(), pop()))
            else:
                push(operand(*[pop() for _ in range(arity)]))
        return pop()


def _most_steps(expr: Expr[object]) -> int:
    """The steps that a program takes if it evaluates every lazy argument."""
    if type(expr.nodes[0]) is not Definitions:
        return len(expr.nodes)
    costs: list[int] = []
    for branch in expr.children:
        calls = sum([costs[node.index] for node in branch.nodes if type(node) is BranchCall])
        costs.append(len(branch.nodes) - 1 + calls)
    return costs[-1] + 2


class BitsRunner(Runner):
    """It counts no steps, so a program that might halt is left to Python."""

    cells = 1 << 20

    def __init__(self, job: Job) -> None:
        self._job = job
        self._watchlist, self._tables = require_pure(job), truth_tables(job.grammar)
        self._is_lazy = any(param.lazy for p in self._tables for param in p.signature.params)
        self.route = Route("columns", "everything is a bool, so each case is one bit")
        self._python = PythonRunner(job)
        self._cases: Sequence[Case] = ()

    def _prepare(self, cases: Sequence[Case]) -> None:
        if self._watchlist.has_changed():
            self._watchlist, self._tables = require_pure(self._job), truth_tables(self._job.grammar)
        elif cases is self._cases:
            return
        names = [param.name for param in self._job.grammar.signature.params]
        columns = map(_packed, zip(*(case.args for case in cases), strict=True))
        self._lowering = _Lowering(self._tables, dict(zip(names, columns, strict=True)))
        judge = self._job.task.judge
        self._errors = np.array(
            [[judge(0, (), bit, c.expected) for c in cases] for bit in (False, True)]
        )
        is_plain = set(self._errors.flat) <= {0, 1} and (self._errors.sum(axis=0) == 1).all()
        self._expected = _packed(self._errors[0]) if is_plain else None
        self._cases = cases

    def _is_ready(self, cases: Sequence[Case]) -> bool:
        try:
            self._prepare(cases)
        except UnsupportedError:  # A global has changed, so that some primitive has no table.
            return False
        return True

    def _may_halt(self, expr: Expr[object]) -> bool:
        return _most_steps(expr) > step_limit_of(expr, self._job.convention.step_limit)

    def run(self, exprs: Sequence[Expr[object]], cases: Sequence[Case], stream: Stream) -> Outcomes:
        if not self._is_ready(cases):
            return self._python.run(exprs, cases, stream)
        count, mask = len(cases), (1 << len(cases)) - 1
        data = [
            (self._lowering.program(e) & mask).to_bytes(-(-count // 8), "little") for e in exprs
        ]
        packed = np.frombuffer(b"".join(data), np.uint8).reshape(len(exprs), -1)
        outputs = np.unpackbits(packed, axis=1, count=count, bitorder="little").view(bool)
        errors = np.where(outputs, self._errors[1], self._errors[0])
        outcomes = Outcomes.finished(errors)
        if doubtful := [row for row, expr in enumerate(exprs) if self._may_halt(expr)]:
            outcomes.errors[doubtful] = np.inf
            outcomes.status[doubtful] = Status.UNDECIDED if self._is_lazy else Status.HALTED
            self._python.settle(exprs, cases, stream, outcomes)
        return outcomes

    def totals(
        self, exprs: Sequence[Expr[object]], cases: Sequence[Case], stream: Stream
    ) -> Totals:
        if not self._is_ready(cases) or self._expected is None or any(map(self._may_halt, exprs)):
            return super().totals(exprs, cases, stream)
        expected, mask, program = self._expected, (1 << len(cases)) - 1, self._lowering.program
        wrong = [float(((program(expr) ^ expected) & mask).bit_count()) for expr in exprs]
        return Totals(wrong, [0] * len(exprs), [0] * len(exprs))
