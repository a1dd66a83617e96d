"""The `Runner` interface, which runs many programs on many cases, and its Python implementation."""

from __future__ import annotations

import abc
import math
import time
import traceback
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Literal, TypeAlias, get_args

import attrs
import numpy as np

from stgp.errors import EvaluationError, StepLimitError, StgpError, brief, suggestion
from stgp.grammar.grammar import Grammar
from stgp.interpreters.cases import Case, CaseTask, Outcomes, Status, Totals
from stgp.interpreters.closures import CLOSURE_FILE, closures
from stgp.interpreters.convention import Convention
from stgp.interpreters.digests import is_users_module
from stgp.interpreters.generated.syntax import GENERATED_FILE
from stgp.interpreters.program import Program
from stgp.interpreters.reference import ReferenceVisitor, reference
from stgp.interpreters.routing import ASKED_FOR, Route
from stgp.interpreters.semantics import Interpreter, is_fault
from stgp.interpreters.threads import count_within
from stgp.population.forest import Forest
from stgp.trees.expr import Expr

InterpreterName: TypeAlias = Literal["auto", "native", "columns", "python", "reference"]
Stream: TypeAlias = tuple[int, ...]
"""The seed of the generator that a program is given. Programs that are compared get the same."""

IN_PYTHON: dict[str, Interpreter] = {"python": closures, "reference": reference}

_DECLARE_IT = (
    "If a primitive may raise this, declare it with `raises=`, and the case is only invalid."
)
_SECONDS_PER_BATCH = 0.002
"""The target length of a batch in Python. The caller can stop only between batches."""


def require_interpreter(name: str) -> None:
    """Raise `StgpError` unless `name` is an `InterpreterName`."""
    known = get_args(InterpreterName)
    if name not in known:
        raise StgpError(f"There is no interpreter {brief(name)}. {suggestion(str(name), known)}")


def evaluation_error(
    error: Exception, expr: Expr[object], case: str | None = None
) -> EvaluationError:
    """The error that stops a run when the user's code raises something that it did not declare."""
    where = "" if case is None else f"\n  case: {case}"
    if _came_from_primitive(error):
        advice = _DECLARE_IT
    else:
        advice = f"No primitive raised this. {_users_line(error)}"
    return EvaluationError(f"{type(error).__name__}: {error}\n  program: {expr}{where}\n{advice}")


def _came_from_primitive(error: Exception) -> bool:
    """Whether a traceback passes through the code with which an interpreter calls primitives."""
    return any(
        frame.f_code is ReferenceVisitor.apply.__code__
        or frame.f_code.co_filename in (CLOSURE_FILE, GENERATED_FILE)
        for frame, _ in traceback.walk_tb(error.__traceback__)
    )


def _users_line(error: Exception) -> str:
    """A sentence that names the last line of the user's own code in a traceback."""
    for frame, line in reversed(list(traceback.walk_tb(error.__traceback__))):
        if is_users_module(frame.f_globals):
            code = frame.f_code
            return f"See `{code.co_name}`, line {line} of {Path(code.co_filename).name}."
    return "Check the parameters and the result of the functions that run and score the program."


@attrs.frozen
class Job:
    """All that a runner needs to know, apart from the programs and the cases."""

    grammar: Grammar
    convention: Convention
    task: CaseTask

    @property
    def is_random(self) -> bool:
        primitives = self.grammar.vocabulary.primitives
        return self.task.random or any(primitive.signature.takes_rng for primitive in primitives)


class Runner(abc.ABC):
    """Runs the programs of one `Job` on cases. `route` says which interpreter it uses."""

    route: Route
    vector_maths: str | None = None
    """The backend whose `sin`, `exp` and so on it uses, if they may round unlike `math`'s."""

    @property
    @abc.abstractmethod
    def pairs_per_batch(self) -> int:
        """The preferred size of a batch, in pairs of a program and a case."""

    @abc.abstractmethod
    def run(self, exprs: Sequence[Expr[object]], cases: Sequence[Case], stream: Stream) -> Outcomes:
        """Run each program on each case. It is fastest if `exprs` is a `Forest`."""

    def totals(
        self, exprs: Sequence[Expr[object]], cases: Sequence[Case], stream: Stream, keep_cases: bool
    ) -> Totals:
        """Like `run`, but return only the sums, and with `keep_cases` the errors."""
        return self.run(exprs, cases, stream).totals(keep_cases)

    def snapshot(self) -> object | None:
        """An object that is replaced whenever an outcome may change, or `None` if unknown."""
        return None


class PythonRunner(Runner):
    """Runs each tree as a `Program`, with the `python` or the `reference` interpreter."""

    def __init__(self, job: Job, name: str = "python") -> None:
        self.route = Route(name, ASKED_FOR)
        self.allows_native_calls = False
        """Whether its programs may use their set's native entry."""
        self._job = job
        self._is_random = job.is_random
        self._cells = 1

    @property
    def pairs_per_batch(self) -> int:
        return self._cells

    def run(self, exprs: Sequence[Expr[object]], cases: Sequence[Case], stream: Stream) -> Outcomes:
        outcomes, started = Outcomes.undecided(len(exprs), len(cases)), time.perf_counter()
        for row, expr in enumerate(exprs):
            results = self._results(expr, cases, stream)
            outcomes.errors[row], outcomes.steps[row], outcomes.status[row] = results
        pairs = max(outcomes.status.size, 1)
        seconds_each = (time.perf_counter() - started) / pairs
        self._cells = min(
            2 * max(pairs, self._cells), count_within(_SECONDS_PER_BATCH, seconds_each)
        )
        return outcomes

    def settle(
        self,
        forest: Forest,
        cases: Sequence[Case],
        stream: Stream,
        out: Outcomes,
        has_changed: Callable[[], bool],
    ) -> None:
        """Fill in the outcomes that a faster interpreter left `UNDECIDED` in `out`.

        `has_changed` is called after each. Once it is true, all later outcomes are computed again.
        """
        undecided, is_outdated = out.status == Status.UNDECIDED, False

        def cases_to_run(columns: list[int]) -> Iterator[Case]:
            """Yield the cases at some columns. After a change, all the later columns are added."""
            nonlocal is_outdated
            for count, column in enumerate(columns, start=1):
                yield cases[column]
                if not is_outdated and has_changed():
                    is_outdated, columns[count:] = True, range(column + 1, len(cases))

        rows = np.flatnonzero(undecided.any(axis=1))
        for row, expr in zip(rows.tolist(), forest.take(rows), strict=True):
            # One generator serves all of a program's cases, so a random program redoes them all.
            at = np.flatnonzero(undecided[row] | self._is_random).tolist()
            results = self._results(expr, cases_to_run(at), stream)
            out.errors[row, at], out.steps[row, at], out.status[row, at] = results
            if is_outdated:
                later = np.arange(row + 1, len(forest))
                again = self.run(list(forest.take(later)), cases, stream)
                out.errors[later], out.steps[later] = again.errors, again.steps
                out.status[later] = again.status
                return

    def _results(
        self, expr: Expr[object], cases: Iterable[Case], stream: Stream
    ) -> tuple[list[float], list[int], list[int]]:
        """One program's errors, step counts and statuses. Raises `EvaluationError` for a bug."""
        rng = np.random.default_rng(stream) if self._is_random else None
        program = Program[..., object](expr, self._job.convention, IN_PYTHON[self.route.name], rng)
        if self.allows_native_calls:
            program.allow_native(self._job.grammar)
        play, judge = self._job.task.run_case, self._job.task.error_of
        errors, steps, statuses = [], [], []
        for case in cases:
            args, program.steps = case.copy_args(), 0
            try:
                status, output = play(program, args)
                errors.append(judge(status, args, output, case.expected))
            except Exception as error:
                # `error` called a lambda that the program returned.
                if isinstance(error, StepLimitError):
                    status = Status.HALTED
                elif is_fault(error, expr):
                    status = Status.FAULTED
                else:
                    raise evaluation_error(error, expr, ", ".join(map(brief, case.args))) from error
                errors.append(math.inf)
            steps.append(program.steps)
            statuses.append(status)
        return errors, steps, statuses
