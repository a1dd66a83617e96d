"""The ways that a problem turns programs into scores."""

from __future__ import annotations

import abc
import contextlib
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import attrs
import numpy as np
from numpy.typing import NDArray

from stgp.compiler.errors import UnsupportedError
from stgp.compiler.kinds import Identity
from stgp.errors import StepLimitError, StgpError, TypeMismatchError, brief
from stgp.evaluation.score import HALTED, NO_SCORE, Directions, Score, Value, accepted
from stgp.interpreters.cases import Case, Outcomes, StateTable, Task, state_cases
from stgp.interpreters.choosing import choose_runner
from stgp.interpreters.program import Program
from stgp.interpreters.protection import protect, writers
from stgp.interpreters.routing import ASKED_FOR, Route, Router
from stgp.interpreters.runners import (
    IN_PYTHON,
    Job,
    Stream,
    bug,
    require_interpreter,
)
from stgp.interpreters.semantics import catches_warnings, is_fault_or_halt, quiet_float_errors
from stgp.interpreters.threads import Threads
from stgp.interpreters.writes import Writes
from stgp.primitive_set import PrimitiveSet
from stgp.signatures import signature_of
from stgp.trees.expr import Expr
from stgp.trees.signature import wants_rng

if TYPE_CHECKING:
    from stgp.evaluation.native import FitnessKernel

AnySet: TypeAlias = PrimitiveSet[Any, Any]
Summary: TypeAlias = Callable[[NDArray[np.float64], NDArray[np.int64], int], Score | Value]

_NATIVE_BATCH = 256
"""How many programs a `fitness=` function scores natively at a time."""
_TABLE_ROWS = 1 << 13
"""How many states of a table are tried at a time."""


@attrs.frozen
class Round:
    """The terms on which rivals are scored: their random numbers, and which cases count."""

    stream: Stream = (0,)
    sample: tuple[int, ...] | None = None


class Evaluator(abc.ABC):
    """A problem made ready to score programs with one interpreter."""

    route: Route
    vector_maths: str | None = None
    """Whose functions it uses, if those may round differently than `math` does."""

    @abc.abstractmethod
    def batches(self, exprs: Sequence[Expr[object]], round: Round) -> Iterator[Sequence[Score]]:
        """Each program's score, in order, a batch at a time, so that a caller can stop early.

        `exprs` may be `Individuals`, and a batch may be `ScoreArrays`.
        """

    def scores(self, exprs: Sequence[Expr[object]], round: Round) -> Iterator[Score]:
        """The same, one score at a time."""
        return itertools.chain.from_iterable(self.batches(exprs, round))

    def snapshot(self) -> object | None:
        """`None`, or an object that stays the same for as long as no score can have changed.

        Machine code has no noise and knows the globals that it reads, so it needs no testing.
        """
        return None

    def errors(self, expr: Expr[object], cases: Iterable[object]) -> NDArray[np.float64]:
        """A program's error on each of some other cases."""
        raise StgpError("Only a problem made from examples or states has an error for each case.")


class Measure(abc.ABC):
    """How a problem scores programs. It is a plain value, which can be sent to a worker."""

    primitives: AnySet
    maximize: Directions

    @property
    @abc.abstractmethod
    def is_random(self) -> bool:
        """Whether scoring asks for random numbers."""

    @property
    def case_count(self) -> int | None:
        """The number of cases, if stgp holds them."""
        return None

    @abc.abstractmethod
    def evaluator(
        self, interpreter: str, threads: int | None = 1, keep_cases: bool = True
    ) -> Evaluator:
        """`threads=None` is one for each core. Scores need hold `cases` only with `keep_cases`."""

    @abc.abstractmethod
    def extended(self, counterexamples: Sequence[object]) -> Measure:
        """The same, with more cases."""

    @property
    def writers(self) -> dict[str, Writes]:
        """The primitives, by name, that could change the data that a program is called with."""
        return writers(self.primitives.grammar.vocabulary.primitives, self.primitives.convention)

    def with_step_limit(self, step_limit: int) -> Measure:
        """The same, with another limit for each call of a program."""
        measure: Any = self
        changed: Measure = attrs.evolve(
            measure, primitives=self.primitives.with_step_limit(step_limit)
        )
        return changed

    def exercise(self, program: Program[..., object], round: Round) -> None:
        """Make the calls of a program that scoring it would. Only a halt leads here."""
        raise NotImplementedError

    @property
    def is_steady(self) -> bool:
        """Whether its scores are known to be free of noise and change, and so need no testing."""
        return False

    @property
    def can_run(self) -> bool:
        """Whether stgp can score any program with it, at any time."""
        return True

    @property
    def functions(self) -> Sequence[object]:
        """The user's functions that scoring calls, apart from the primitives."""
        return ()

    def quieting(self) -> Callable[[], contextlib.AbstractContextManager[object]]:
        """Makes the context to score in, which hides NumPy's warnings unless code uses them."""
        primitives = self.primitives.grammar.vocabulary.primitives
        is_declared = any(issubclass(cls, Warning) for p in primitives for cls in p.raises)
        functions = *self.functions, *(primitive.function for primitive in primitives)
        is_caught = any(map(catches_warnings, functions))
        return contextlib.nullcontext if is_declared or is_caught else quiet_float_errors


@attrs.frozen(eq=False)
class ByFunction(Measure):
    """The user's own `fitness(program)`."""

    primitives: AnySet
    maximize: Directions
    fitness: Callable[..., Score | Value]
    counterexamples: tuple[object, ...] | None = None

    def __attrs_post_init__(self) -> None:
        if not callable(self.fitness):
            raise StgpError(f"`fitness=` takes a function of a program, not {brief(self.fitness)}.")
        keywords = self.keywords(None)
        try:
            signature_of(self.fitness).bind(None, **keywords)
        except TypeError as error:
            call = ", ".join(["program", *(f"{name}=..." for name in keywords)])
            raise TypeMismatchError(
                f"`fitness` is called as fitness({call}), but: {error}."
            ) from None

    def keywords(self, rng: np.random.Generator | None) -> dict[str, object]:
        keywords: dict[str, object] = {"rng": rng} if wants_rng(self.fitness) else {}
        if self.counterexamples is not None:
            keywords["counterexamples"] = self.counterexamples
        return keywords

    @property
    def is_random(self) -> bool:
        return wants_rng(self.fitness) or self.primitives.is_random

    def evaluator(
        self, interpreter: str, threads: int | None = 1, keep_cases: bool = True
    ) -> Evaluator:
        return _FunctionEvaluator(self, interpreter, threads)

    def extended(self, counterexamples: Sequence[object]) -> Measure:
        return attrs.evolve(self, counterexamples=(*(self.counterexamples or ()), *counterexamples))

    def exercise(self, program: Program[..., object], round: Round) -> None:
        protect(program, self.writers)
        self.fitness(program, **self.keywords(np.random.default_rng(round.stream)))

    @property
    def functions(self) -> Sequence[object]:
        return (self.fitness,)


class _FunctionEvaluator(Evaluator):
    def __init__(self, measure: ByFunction, interpreter: str, threads: int | None) -> None:
        require_interpreter(interpreter)
        if interpreter == "columns":
            raise StgpError(
                "The columns interpreter cannot run a `fitness=` function. "
                "Use `Problem.from_examples`."
            )
        self._measure, self._threads = measure, Threads(threads)
        self._quietly = measure.quieting()
        self._keywords, self._is_random = measure.keywords(None), measure.is_random
        self._interpreter = IN_PYTHON.get(interpreter, IN_PYTHON["python"])
        self._writers = measure.writers
        self._router: Router[FitnessKernel] | None = None
        if interpreter not in IN_PYTHON:
            parts = measure.primitives, measure.fitness, measure.counterexamples
            self._router = Router(
                measure.primitives.grammar,
                tuple(map(Identity, parts)),
                self._compile,
                interpreter == "native",
            )
        self.route = self._router or Route(interpreter, ASKED_FOR)

    def _compile(self) -> FitnessKernel:
        from stgp.evaluation.native import FitnessKernel

        measure = self._measure
        return FitnessKernel(measure.primitives, measure.fitness, self._keywords, self._writers)

    def batches(self, exprs: Sequence[Expr[object]], round: Round) -> Iterator[Sequence[Score]]:
        exprs = list(exprs)
        # The fitness has a stream of its own, so that what a program draws cannot shift it.
        streams, done = ((1, *round.stream), round.stream), 0
        while done < len(exprs):
            batch = self._native(exprs[done : done + _NATIVE_BATCH], len(exprs) - done, streams)
            for score in batch or [None]:
                given = score or self._in_python(exprs[done], streams)
                yield [accepted(given, self._measure.maximize)]
                done += 1

    def _native(
        self, exprs: Sequence[Expr[object]], waiting: int, streams: tuple[Stream, Stream]
    ) -> list[Score | None]:
        """Nothing at all, if this is not the time for native code."""
        if self._router is None or (kernel := self._router.kernel(waiting)) is None:
            return []
        try:
            with self._router.timing_native(kernel, len(exprs)), self._quietly():
                scores, reasons = kernel.run(exprs, streams, self._threads)
        except UnsupportedError as error:
            self._router.give_up(str(error))
            return []
        self._router.note_native(len(exprs), reasons)
        return scores

    def _in_python(self, expr: Expr[object], streams: tuple[Stream, Stream]) -> Score | Value:
        measure = self._measure
        rngs = [np.random.default_rng(stream) if self._is_random else None for stream in streams]
        program = Program[..., object](
            expr, measure.primitives.convention, self._interpreter, rngs[0]
        )
        protect(program, self._writers)
        if self._router is not None and self._router.is_decided:
            program.allow_native(measure.primitives.grammar)
        keywords = self._keywords | ({"rng": rngs[1]} if "rng" in self._keywords else {})
        try:
            with self.route.timing_python(1), self._quietly():
                return measure.fitness(program, **keywords)
        except Exception as error:
            if not is_fault_or_halt(error, expr):
                raise bug(error, expr) from error
            return HALTED if isinstance(error, StepLimitError) else NO_SCORE


@attrs.frozen(eq=False)
class ByCases(Measure):
    """An error for each case, summed or given to `summary`. `read` checks a user's cases."""

    primitives: AnySet
    maximize: Directions
    task: Task
    cases: Sequence[Case]
    read: Callable[[Iterable[Any]], Sequence[Case]]
    summary: Summary | None = None

    @property
    def job(self) -> Job:
        return Job(self.primitives.grammar, self.primitives.convention, self.task)

    @property
    def is_random(self) -> bool:
        return self.job.is_random

    @property
    def case_count(self) -> int:
        return len(self.cases)

    def evaluator(
        self, interpreter: str, threads: int | None = 1, keep_cases: bool = True
    ) -> Evaluator:
        return _CaseEvaluator(self, interpreter, threads, keep_cases)

    def extended(self, counterexamples: Sequence[object]) -> Measure:
        return attrs.evolve(self, cases=[*self.cases, *self.read(counterexamples)])

    def exercise(self, program: Program[..., object], round: Round) -> None:
        for case in self.cases:
            status, output = self.task.play(program, args := case.fresh())
            self.task.judge(status, args, output, case.expected)  # It may call a kept lambda.

    @property
    def functions(self) -> Sequence[object]:
        return self.task.error, self.task.run, self.summary


class _CaseEvaluator(Evaluator):
    def __init__(
        self, measure: ByCases, interpreter: str, threads: int | None, keep_cases: bool
    ) -> None:
        self._measure = measure
        self._keep_cases, self._quietly = keep_cases, measure.quieting()
        self._runner = choose_runner(measure.job, measure.cases, interpreter, threads)
        self.route, self.vector_maths = self._runner.route, self._runner.vector_maths

    def batches(self, exprs: Sequence[Expr[object]], round: Round) -> Iterator[Sequence[Score]]:
        exprs = list(exprs)
        cases = self._measure.cases
        if round.sample is not None:
            cases = [cases[index] for index in round.sample]
        done = 0
        while done < len(exprs):
            self.route.expect((len(exprs) - done) * len(cases))
            batch = exprs[done : done + max(1, self._runner.cells // len(cases))]
            done += len(batch)
            with self._quietly():
                scores = list(self._batch(batch, cases, round.stream))
            yield scores

    def _batch(
        self, exprs: Sequence[Expr[object]], cases: Sequence[Case], stream: Stream
    ) -> Iterator[Score]:
        if self._keep_cases or self._measure.summary:
            return self._summed(exprs, self._runner.run(exprs, cases, stream))
        nothing = [None] * len(exprs)
        errors, *counts = self._runner.totals(exprs, cases, stream)
        return map(Score, errors, nothing, nothing, *counts)

    def _summed(self, exprs: Sequence[Expr[object]], outcomes: Outcomes) -> Iterator[Score]:
        errors, summary = outcomes.errors, self._measure.summary
        totals, invalid, halted = outcomes.totals
        if summary is None:
            rows = (np.frombuffer(row.tobytes()) for row in errors)
            yield from map(Score, totals, rows, [None] * len(exprs), invalid, halted)
            return
        for index, expr in enumerate(exprs):
            try:
                given = summary(errors[index], outcomes.steps[index], len(expr.nodes))
            except Exception as error:
                raise bug(error, expr) from error
            yield accepted(given, self._measure.maximize, invalid[index], halted[index])

    def errors(self, expr: Expr[object], cases: Iterable[object]) -> NDArray[np.float64]:
        if isinstance(cases, StateTable):
            self._measure.read(list(cases[:1]))
            known = state_cases(cases)
        else:
            known = self._measure.read(cases)
        self.route.expect(len(known))
        parts = (known[first : first + _TABLE_ROWS] for first in range(0, len(known), _TABLE_ROWS))
        with self._quietly():
            rows = [self._runner.run([expr], part, Round().stream).errors[0] for part in parts]
        return np.concatenate([np.zeros(0), *rows])
