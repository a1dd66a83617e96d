"""Closure of evaluation: each primitive copes with the values that programs can give it."""

from __future__ import annotations

import functools
import sys
from collections.abc import Iterator, Mapping, Sequence

import attrs

from stgp.checks.confinement import Abandoned, Stopped, confined, unconfined
from stgp.checks.edges import Typed, edge_values
from stgp.checks.guard import MAX_WHOLE, probing
from stgp.checks.inspector import Inspector
from stgp.checks.pools import try_values
from stgp.grammar.grammar import Grammar
from stgp.interpreters.cases import Case, Task
from stgp.interpreters.copying import deep_copy
from stgp.interpreters.program import Convention, Program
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

_CALLS = 5000
_EXAMPLES = 4
_PROGRAMS = 120
_STEPS_EACH = 30


@attrs.frozen
class Coverage:
    """Which primitives probing has called, and why it had to break off some of them."""

    tried: frozenset[AnyPrimitive] = frozenset()
    stopped: Mapping[AnyPrimitive, str] = attrs.Factory(dict)
    stopped_episode: str | None = None
    """Why the problem's own `run` had to be broken off, if it had."""

    def gaps(self, grammar: Grammar) -> dict[str, str]:
        """Why each primitive that could not be probed could not."""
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
        if self.stopped_episode:
            return f"`run` was stopped, since {self.stopped_episode}"
        if primitive.signature.state:
            return "no trial reached it with a state; give some in `samples=` or in a problem"
        return (
            f"no arguments for it were at hand, or only numbers above {MAX_WHOLE}; give `samples=`"
        )


def probe_set(grammar: Grammar, convention: Convention, samples: Sequence[Typed]) -> Coverage:
    """Raises `ClosureError` with every fault that is found."""
    signature, inspector = grammar.signature, Inspector()
    edges = [(param.type, value) for param in signature.params for value in edge_values(param.type)]
    values = [*samples, *edges]
    columns = [[v for type_, v in values if type_ == param.type] for param in signature.inputs]
    with probing():
        try_values(grammar, deep_copy(values), inspector, _CALLS)
        if signature.state and all(columns):
            turns = range(max(map(len, columns)))
            cases = [Case(tuple(column[n % len(column)] for column in columns)) for n in turns]
            _try_programs(grammar, convention, Task(len, on_state=False), cases, inspector)
    return _concluded(Coverage(), inspector)


def probe_cases(
    grammar: Grammar, convention: Convention, task: Task, cases: Sequence[Case], before: Coverage
) -> Coverage:
    """The same on a problem's own cases. Values from different ones never meet."""
    signature, inspector = grammar.signature, Inspector()
    inspector.guard.stopped |= before.stopped
    with probing():
        if task.on_state or signature.state:
            stopped = _try_programs(grammar, convention, task, cases, inspector)
            before = attrs.evolve(before, stopped_episode=stopped)
        else:
            for case in _unlike(cases):
                values = zip((param.type for param in signature.params), case.fresh(), strict=True)
                try_values(grammar, values, inspector, _CALLS // _EXAMPLES // 2)
    return _concluded(before, inspector)


def _concluded(before: Coverage, inspector: Inspector) -> Coverage:
    inspector.refuse_faults()
    return attrs.evolve(
        before, tried=before.tried | inspector.tried, stopped=inspector.guard.stopped
    )


def _unlike(cases: Sequence[Case]) -> list[Case]:
    """The first and the last, and those that are shortest and longest to write."""
    by_length = sorted(cases[:: len(cases) // 200 + 1], key=lambda case: len(repr(case.args)))
    return list(dict.fromkeys([cases[0], by_length[0], by_length[-1], cases[-1]]))


@attrs.frozen
class _Grow(ArrayGenerator):
    """As `Grow`, but with `is_branch` the root is no leaf."""

    depth: int
    is_branch: bool

    def encode(self, table: OperatorTable) -> Sequence[float]:
        return GROW, BY_WEIGHT, self.depth, self.is_branch


def _try_programs(
    grammar: Grammar,
    convention: Convention,
    task: Task,
    cases: Sequence[Case],
    inspector: Inspector,
) -> str | None:
    """What can reach a primitive depends on what ran before it, so whole programs are run.

    Gives the reason if the user's `run` had to be stopped.
    """
    start, rng = grammar.start, inspector.rng
    space = Space(grammar, start, MAX_DEPTH, int(start.least_size(MAX_DEPTH)) + _STEPS_EACH)

    interpreter = inspecting(inspector, _STEPS_EACH)
    for number in range(_PROGRAMS):
        expr = _Grow(1 + number % max(4, start.row.fullest), number % 8 > 0)(space, rng)
        case = cases[
            number if number < min(len(cases), _PROGRAMS // 2) else int(rng.integers(len(cases)))
        ]
        program = Program[..., object](expr, convention, interpreter, rng)
        play = functools.partial(task.call, program, case.fresh())
        try:
            confined(play) if task.run else play()
        except Stopped as stop:
            return str(stop)
        except (Exception, Abandoned):  # What `run` itself raises is for the search to report.
            continue
    return None


def inspecting(inspector: Inspector, steps: int = sys.maxsize) -> Interpreter:
    """The reference, with each call watched. A program is given up after some steps in all."""

    def interpreter(expr: Expr[object], frame: Frame) -> Thunk:
        visitor = _Inspecting(frame, inspector, iter(range(steps)))
        return functools.partial(unconfined, functools.partial(expr.accept, visitor))

    return interpreter


@attrs.frozen
class _Inspecting(ReferenceVisitor):
    inspector: Inspector
    fuel: Iterator[int]

    def step(self) -> None:
        super().step()
        if next(self.fuel, None) is None:
            raise Abandoned

    def apply(self, node: Call, values: list[object]) -> object:
        state = self.frame.inputs[:1] if node.primitive.signature.state else ()
        return self.inspector.call(node, state, values)
