"""The evaluator of a problem that has a `fitness=` function."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from stgp.errors import StepLimitError, StgpError
from stgp.evaluation.evaluator import MAX_PROGRAMS, Conditions, Evaluator, WarningFilter
from stgp.evaluation.score import HALTED, NO_SCORE, Directions, Score, ScoreValue, checked_score
from stgp.interpreters.caches import identities
from stgp.interpreters.isolation.protection import protect, writing_primitives_of
from stgp.interpreters.program import Program
from stgp.interpreters.routing import ASKED_FOR, Route, Router, compiling_seconds
from stgp.interpreters.runners import IN_PYTHON, Stream, evaluation_error, require_interpreter
from stgp.interpreters.semantics import is_fault_or_halt
from stgp.interpreters.threads import Threads, count_within
from stgp.population.individuals import Individuals
from stgp.representation import Representation
from stgp.trees.expr import Expr

if TYPE_CHECKING:
    from stgp.evaluation.native import FitnessKernel, NativeScores

_FIRST_NATIVE_BATCH = 256
_NATIVE_BATCH_SECONDS = 0.05
"""A native batch grows beyond its first size only while it takes less than this."""


class FunctionEvaluator(Evaluator):
    """Calls the fitness function in Python, and natively once its router has compiled it.

    `keywords` are passed to the function unchanged, except that each call gets a fresh `rng`.
    """

    def __init__(
        self,
        primitives: Representation[Any],
        fitness: Callable[..., Score | ScoreValue],
        keywords: dict[str, object],
        maximize: Directions,
        warning_filter: WarningFilter,
        interpreter: str,
        threads: int | None,
    ) -> None:
        require_interpreter(interpreter)
        if interpreter == "columns":
            raise StgpError(
                "The columns interpreter cannot run a `fitness=` function. "
                "Use `Problem.from_examples`."
            )
        self._primitives, self._fitness, self._keywords = primitives, fitness, keywords
        self._species, self._maximize, self._warning_filter = (
            primitives.species,
            maximize,
            warning_filter,
        )
        self._is_random = primitives.is_random or "rng" in keywords
        self._threads = Threads(threads)
        self._interpreter = IN_PYTHON.get(interpreter, IN_PYTHON["python"])
        self._writers = [
            writing_primitives_of(s.grammar.vocabulary.primitives, s.convention)
            for s in primitives.sets
        ]
        self._router: Router[FitnessKernel] | None = None
        if interpreter not in IN_PYTHON:
            key = identities(primitives, fitness, keywords.get("counterexamples"))
            seconds = sum(map(compiling_seconds, self._species.grammars))
            self._router = Router(seconds, key, self._compile, interpreter == "native")
        self.route = self._router or Route(interpreter, ASKED_FOR)

    def _compile(self) -> FitnessKernel:
        from stgp.evaluation.native import FitnessKernel

        return FitnessKernel(self._primitives, self._fitness, self._keywords, self._writers)

    def snapshot(self) -> object | None:
        return None if self._router is None or self._is_random else self._router.snapshot()

    def batches(
        self, exprs: Sequence[Expr[object]], conditions: Conditions
    ) -> Iterator[Sequence[Score]]:
        # The fitness has a stream of its own, so that what a program draws cannot shift it.
        streams = (1, *conditions.stream), conditions.stream
        individuals, done = Individuals.of(self._species, exprs), 0
        rest: Iterator[Expr[object]] | None = None
        while done < len(individuals):
            if scored := self._score_natively(individuals, done, streams):
                for scores in self._with_handed_back(individuals, done, scored, streams):
                    done, rest = done + len(scores), None
                    yield scores
            else:
                rest = rest or iter(individuals[done:])
                yield [self._score_in_python(next(rest), streams)]
                done += 1

    def _score_natively(
        self, individuals: Individuals, first: int, streams: tuple[Stream, Stream]
    ) -> NativeScores | None:
        """Score the next batch from `first` on, or return `None` if Python is to score it."""
        router = self._router
        if router is None or (router.is_decided and not router.is_native):
            return None
        waiting, count = len(individuals) - first, _FIRST_NATIVE_BATCH
        if (seconds_each := router.native_seconds_each) is not None:
            count = max(count, count_within(_NATIVE_BATCH_SECONDS, seconds_each))
        count = min(count, waiting, MAX_PROGRAMS, router.max_batch)
        router.expect(waiting)

        def run(kernel: FitnessKernel) -> tuple[NativeScores, Mapping[str, int]]:
            with self._warning_filter():
                return kernel.run(individuals[first : first + count], streams, self._threads)

        return router.run_natively(count, run)

    def _with_handed_back(
        self,
        individuals: Individuals,
        first: int,
        scored: NativeScores,
        streams: tuple[Stream, Stream],
    ) -> Iterator[Sequence[Score]]:
        """The scores of a native batch in order. Python scores any that were handed back.

        They end early if Python changes a global, since the later ones are then out of date.
        """
        assert self._router is not None
        (arrays, others), maximize, done = scored, self._maximize, 0
        has_changed: Callable[[], bool] | None = None
        for index in *sorted(others), len(arrays):
            if done < index:
                numbers = arrays if index - done == len(arrays) else arrays[done:index]
                if isinstance(maximize, tuple):  # `checked_score` checks the number of objectives.
                    yield [checked_score(score, maximize) for score in numbers]
                else:
                    yield numbers
            if given := others.get(index):
                yield [checked_score(given, maximize)]
            elif index in others:
                has_changed = has_changed or self._router.watch_globals()
                yield [self._score_in_python(individuals[first + index], streams)]
                if has_changed():
                    return
            done = index + 1

    def _score_in_python(self, expr: Expr[object], streams: tuple[Stream, Stream]) -> Score:
        rngs = [np.random.default_rng(stream) if self._is_random else None for stream in streams]
        programs = []
        for (each, tree), its_writers in zip(
            self._primitives.trees(expr), self._writers, strict=True
        ):
            program = Program[..., object](tree, each.convention, self._interpreter, rngs[0])
            protect(program, its_writers)
            if self._router is not None and self._router.is_decided:
                program.allow_native(each.grammar)
            programs.append(program)
        keywords = self._keywords | ({"rng": rngs[1]} if "rng" in self._keywords else {})
        try:
            with self.route.timing_python(1), self._warning_filter():
                given = self._fitness(*programs, **keywords)
        except Exception as error:
            if not is_fault_or_halt(error, expr):
                raise evaluation_error(error, expr) from error
            return HALTED if isinstance(error, StepLimitError) else NO_SCORE
        return checked_score(given, self._maximize)
