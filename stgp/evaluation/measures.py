"""`Measure`: how a problem turns programs into scores, by a fitness function or by cases."""

from __future__ import annotations

import abc
import contextlib
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import attrs
import numpy as np

from stgp.errors import StgpError, TypeMismatchError, brief
from stgp.evaluation.case_evaluator import CaseEvaluator, Summary
from stgp.evaluation.evaluator import Conditions, Evaluator, WarningFilter
from stgp.evaluation.function_evaluator import FunctionEvaluator
from stgp.evaluation.score import Directions, Score, ScoreValue
from stgp.interpreters.cases import Case, CaseTask
from stgp.interpreters.choosing import choose_runner
from stgp.interpreters.isolation.protection import protect, writing_primitives_of
from stgp.interpreters.isolation.writes import Writes
from stgp.interpreters.program import Program
from stgp.interpreters.runners import Job
from stgp.interpreters.semantics import catches_warnings, quiet_float_errors
from stgp.representation import AnySet, Representation
from stgp.signatures import why_not_callable
from stgp.trees.signature import wants_rng


class Measure(abc.ABC):
    """How a problem scores programs. It is a plain value, which can be sent to a worker."""

    primitives: Representation[Any]
    maximize: Directions

    @property
    @abc.abstractmethod
    def is_random(self) -> bool:
        """Whether scoring draws random numbers from an `rng` that stgp supplies."""

    @property
    def case_count(self) -> int | None:
        """The number of cases, if stgp holds them."""
        return None

    @abc.abstractmethod
    def evaluator(
        self, interpreter: str, threads: int | None = 1, keep_cases: bool = True
    ) -> Evaluator:
        """Make an evaluator of this measure.

        Args:
            interpreter: The name of an interpreter, or "auto".
            threads: The number of native threads, or `None` for one on each core.
            keep_cases: Whether scores must hold their errors on each case.
        """

    @abc.abstractmethod
    def extended(self, counterexamples: Sequence[object]) -> Measure:
        """The same measure, with some counterexamples as further cases."""

    @property
    def writers(self) -> list[dict[str, Writes]]:
        """For each set, the primitives that could change the data that a program is called with."""
        return [
            writing_primitives_of(s.grammar.vocabulary.primitives, s.convention)
            for s in self.primitives.sets
        ]

    def with_step_limit(self, step_limit: int) -> Measure:
        """The same measure, with another limit on the steps of each call of a program."""
        measure: Any = self
        changed: Measure = attrs.evolve(
            measure, primitives=self.primitives.with_step_limit(step_limit)
        )
        return changed

    def run_programs(
        self, programs: Sequence[Program[..., object]], conditions: Conditions
    ) -> None:
        """Call an individual's programs as scoring would, to count or trace their steps.

        Only a measure that runs programs itself implements this.
        """
        raise NotImplementedError

    @property
    def is_trusted(self) -> bool:
        """Whether scores are trusted, so that a run does not test them for noise or change."""
        return False

    @property
    def can_run(self) -> bool:
        """Whether stgp can score any program at any time. It cannot in an ask-and-tell search."""
        return True

    @property
    def functions(self) -> Sequence[object]:
        """The user's functions that scoring calls, apart from the primitives."""
        return ()

    def warning_filter(self) -> WarningFilter:
        """The context to score in. It hides NumPy's warnings, unless user code relies on them."""
        primitives = [p for s in self.primitives.sets for p in s.grammar.vocabulary.primitives]
        is_declared = any(issubclass(cls, Warning) for p in primitives for cls in p.raises)
        functions = *self.functions, *(primitive.function for primitive in primitives)
        is_caught = any(map(catches_warnings, functions))
        return contextlib.nullcontext if is_declared or is_caught else quiet_float_errors


@attrs.frozen(eq=False)
class ByFunction(Measure):
    """The user's `fitness(program)`, or `fitness(first, second, ...)` for several sets.

    `counterexamples` are those that have been found so far, or `None` if the problem seeks none.
    """

    primitives: Representation[Any]
    maximize: Directions
    fitness: Callable[..., Score | ScoreValue]
    counterexamples: tuple[object, ...] | None = None

    def __attrs_post_init__(self) -> None:
        if not callable(self.fitness):
            raise StgpError(f"`fitness=` takes a function of a program, not {brief(self.fitness)}.")
        programs, keywords = ["program"] * len(self.primitives.sets), self.keywords(None)
        if reason := why_not_callable(self.fitness, *programs, keywords=keywords):
            call = ", ".join([*programs, *(f"{name}=..." for name in keywords)])
            raise TypeMismatchError(f"`fitness` is called as fitness({call}), but: {reason}.")

    def keywords(self, rng: np.random.Generator | None) -> dict[str, object]:
        """The keyword arguments that the fitness function takes."""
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
        return FunctionEvaluator(
            self.primitives,
            self.fitness,
            self.keywords(None),
            self.maximize,
            self.warning_filter(),
            interpreter,
            threads,
        )

    def extended(self, counterexamples: Sequence[object]) -> Measure:
        return attrs.evolve(self, counterexamples=(*(self.counterexamples or ()), *counterexamples))

    def run_programs(
        self, programs: Sequence[Program[..., object]], conditions: Conditions
    ) -> None:
        for program, its_writers in zip(programs, self.writers, strict=True):
            protect(program, its_writers)
        self.fitness(*programs, **self.keywords(np.random.default_rng(conditions.stream)))

    @property
    def functions(self) -> Sequence[object]:
        return (self.fitness,)


@attrs.frozen(eq=False)
class ByCases(Measure):
    """An error for each example or state. The errors are summed, or passed to `summary`.

    `read` checks a user's examples or states, and turns them into cases.
    """

    primitives: AnySet
    maximize: Directions
    task: CaseTask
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
        return CaseEvaluator(
            grammar=self.primitives.grammar,
            runner=choose_runner(self.job, self.cases, interpreter, threads),
            cases=self.cases,
            read=self.read,
            summary=self.summary,
            maximize=self.maximize,
            warning_filter=self.warning_filter(),
            keep_cases=keep_cases,
        )

    def extended(self, counterexamples: Sequence[object]) -> Measure:
        return attrs.evolve(self, cases=[*self.cases, *self.read(counterexamples)])

    def run_programs(
        self, programs: Sequence[Program[..., object]], conditions: Conditions
    ) -> None:
        (program,) = programs
        for case in self.cases:
            status, output = self.task.run_case(program, args := case.copy_args())
            self.task.error_of(status, args, output, case.expected)  # It may call a kept lambda.

    @property
    def functions(self) -> Sequence[object]:
        return self.task.error, self.task.run, self.summary
