"""Evaluation safety: probes whether each primitive copes with what programs can give it.

A primitive without a state is called on values from `pools`. One with a state is reached by running
small random programs.
"""

from __future__ import annotations

import functools
import sys
from collections.abc import Iterator, Mapping, Sequence

import attrs

from stgp.checks.confinement import Abandoned, Stopped, confined, unconfined
from stgp.checks.edges import TypedValue, edge_values
from stgp.checks.guard import MAX_PROBED_INTEGER, probing
from stgp.checks.inspector import Inspector
from stgp.checks.laziness import uncalled_statements
from stgp.checks.pools import try_values
from stgp.grammar.grammar import Grammar
from stgp.interpreters.cases import Case, CaseTask
from stgp.interpreters.convention import Convention
from stgp.interpreters.isolation.copying import deep_copy
from stgp.interpreters.program import Program
from stgp.interpreters.reference import ReferenceVisitor
from stgp.interpreters.semantics import Frame, Interpreter, Thunk
from stgp.trees.depths import MAX_DEPTH
from stgp.trees.expr import Expr
from stgp.trees.nodes import Call
from stgp.trees.primitive import AnyPrimitive
from stgp.variation.bases import ArrayGenerator
from stgp.variation.encoding import OperatorTable
from stgp.variation.loops.generation import BY_WEIGHT, GROW
from stgp.variation.space import Space

_CALL_BUDGET = 5000
_PROBED_CASES = 4
_PROBED_PROGRAMS = 120
_STEPS_PER_PROGRAM = 30


@attrs.frozen
class Coverage:
    """Which primitives probing has called, and why it had to stop some of them."""

    tried: frozenset[AnyPrimitive] = frozenset()
    stopped: Mapping[AnyPrimitive, str] = attrs.Factory(dict)
    run_stopped: str | None = None
    """Why the problem's own `run` function had to be stopped, if it had."""

    def gaps(self, grammar: Grammar) -> dict[str, str]:
        """The reason for each primitive that was not probed, by its name."""
        return {
            primitive.name: self._reason(primitive)
            for primitive in grammar.vocabulary.primitives
            if primitive not in self.tried or primitive in self.stopped
        }

    def _reason(self, primitive: AnyPrimitive) -> str:
        if not primitive.probe:
            return "it has probe=False"
        if primitive in self.stopped:
            return self.stopped[primitive]
        if self.run_stopped:
            return f"`run` was stopped, since {self.run_stopped}"
        if primitive.signature.state:
            return "no trial reached it with a state; give some in `samples=` or in a problem"
        return (
            f"no arguments for it were at hand, or only numbers above {MAX_PROBED_INTEGER}; "
            "give `samples=`"
        )


def probe_set(grammar: Grammar, convention: Convention, samples: Sequence[TypedValue]) -> Coverage:
    """Probe a new set on its samples and edge values. Raises `ClosureError` with every fault."""
    signature = grammar.signature
    faults = dict(uncalled_statements(grammar.vocabulary.primitives))
    inspector = Inspector(signature.params, faults=faults)
    edges = [(param.type, value) for param in signature.params for value in edge_values(param.type)]
    values = [*samples, *edges]
    columns = [[v for type_, v in values if type_ == param.type] for param in signature.inputs]
    with probing():
        try_values(grammar, deep_copy(values), inspector, _CALL_BUDGET)
        if signature.state and all(columns):
            turns = range(max(map(len, columns)))
            cases = [Case(tuple(column[n % len(column)] for column in columns)) for n in turns]
            _try_programs(grammar, convention, CaseTask(len, on_state=False), cases, inspector)
    return _updated_coverage(Coverage(), inspector)


def probe_cases(
    grammar: Grammar,
    convention: Convention,
    task: CaseTask,
    cases: Sequence[Case],
    before: Coverage,
) -> Coverage:
    """Probe a set again on a problem's cases, and add to the coverage from `before`.

    Values from different cases are never passed together, since no program could do that.
    """
    signature, inspector = grammar.signature, Inspector()
    inspector.guard.stopped |= before.stopped
    with probing():
        if task.on_state or signature.state:
            stopped = _try_programs(grammar, convention, task, cases, inspector)
            before = attrs.evolve(before, run_stopped=stopped)
        else:
            for case in _varied_cases(cases):
                values = zip(
                    (param.type for param in signature.params), case.copy_args(), strict=True
                )
                try_values(grammar, values, inspector, _CALL_BUDGET // _PROBED_CASES // 2)
    return _updated_coverage(before, inspector)


def _updated_coverage(before: Coverage, inspector: Inspector) -> Coverage:
    """Raise `ClosureError` if the inspector found faults; otherwise add what it has covered."""
    inspector.refuse_faults()
    return attrs.evolve(
        before, tried=before.tried | inspector.tried, stopped=inspector.guard.stopped
    )


def _varied_cases(cases: Sequence[Case]) -> list[Case]:
    """The first and the last case, and those with the shortest and the longest `repr`."""
    by_length = sorted(cases[:: len(cases) // 200 + 1], key=lambda case: len(repr(case.args)))
    return list(dict.fromkeys([cases[0], by_length[0], by_length[-1], cases[-1]]))


@attrs.frozen
class _Grow(ArrayGenerator):
    """The grow method, up to a depth. With `is_branch`, the root is never a leaf."""

    depth: int
    is_branch: bool

    def encode(self, table: OperatorTable) -> Sequence[float]:
        return GROW, BY_WEIGHT, self.depth, self.is_branch


def _try_programs(
    grammar: Grammar,
    convention: Convention,
    task: CaseTask,
    cases: Sequence[Case],
    inspector: Inspector,
) -> str | None:
    """Run random programs on the cases, as a primitive's state depends on what ran before it.

    Returns the reason if the user's `run` had to be stopped.
    """
    start, rng = grammar.start, inspector.rng
    space = Space(grammar, start, MAX_DEPTH, int(start.least_size(MAX_DEPTH)) + _STEPS_PER_PROGRAM)

    interpreter = inspecting(inspector, _STEPS_PER_PROGRAM)
    for number in range(_PROBED_PROGRAMS):
        depth, is_branch = 1 + number % max(4, start.row.full_depth), number % 8 > 0
        expr = _Grow(depth, is_branch)(space, rng)
        # The first programs take the cases in order, and the rest take them at random.
        is_in_order = number < min(len(cases), _PROBED_PROGRAMS // 2)
        case = cases[number if is_in_order else int(rng.integers(len(cases)))]
        program = Program[..., object](expr, convention, interpreter, rng)
        run_case = functools.partial(task.call, program, case.copy_args())
        try:
            confined(run_case) if task.run else run_case()
        except Stopped as stop:
            return str(stop)
        except (Exception, Abandoned):  # What `run` itself raises is for the search to report.
            continue
    return None


def inspecting(inspector: Inspector, steps: int = sys.maxsize) -> Interpreter:
    """The reference interpreter, with each primitive called through an inspector.

    A program is abandoned after `steps` steps, counted over all its calls.
    """

    def interpreter(expr: Expr[object], frame: Frame) -> Thunk:
        visitor = _InspectingVisitor(frame, inspector, iter(range(steps)))
        return functools.partial(unconfined, functools.partial(expr.accept, visitor))

    return interpreter


@attrs.frozen
class _InspectingVisitor(ReferenceVisitor):
    inspector: Inspector
    steps_left: Iterator[int]

    def step(self) -> None:
        super().step()
        if next(self.steps_left, None) is None:
            raise Abandoned

    def apply(self, node: Call, values: list[object]) -> object:
        state = self.frame.inputs[:1] if node.primitive.signature.state else ()
        return self.inspector.call(node, state, values)
