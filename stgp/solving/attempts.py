"""One attempt at a problem: a deduction, or a run of evolution that starts from its best programs.

An attempt depends only on its number and the seed. It does a fixed amount of work, unless its time
runs out first.
"""

from __future__ import annotations

import functools
import statistics
import time
import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

import attrs
import numpy as np

from stgp.deduction import RULES, Deduction, Examples, Language, cost
from stgp.engine.evolve import evolve
from stgp.engine.result import Method
from stgp.evaluation.measures import ByCases
from stgp.evaluation.problem import Problem
from stgp.grammar.codec import Encoded, encode
from stgp.interpreters.cases import Case
from stgp.interpreters.routing import compiling_seconds
from stgp.interpreters.semantics import quiet_float_errors
from stgp.operators import InformedSampling, Lexicase, RampedHalfAndHalf, reduced
from stgp.operators.simplification import simplify
from stgp.trees.expr import Expr
from stgp.types.values import is_instance
from stgp.variation.space import DEFAULT_MAX_DEPTH

_FIRST_WORK, _MOST_WORK = 2e6, 24e6
"""Of a deduction. A unit is about a microsecond."""
_POPULATION = 500
_FIRST_GENERATIONS, _MOST_GENERATIONS = 60, 240
_CASES_A_GENERATION = 16
_LEAST_MAX_SIZE = 60
_COMPILING_MARGIN = 6
"""Compiling cannot be cut short, so it needs this many times its usual time to be left."""
_SECONDS_TO_SIMPLIFY = 1.0
_MOST_SEEDS = 50
_LEAST_TOLERANCE = 1e-11


class Attempt(NamedTuple):
    """It has at most `seconds`, and ends by the `time.time()` of `end`. Evolution uses `seeds`."""

    number: int
    seconds: float
    end: float
    seeds: Encoded


class Outcome(NamedTuple):
    """The best programs of an attempt. If it has a `method`, the first is a solution."""

    programs: Encoded
    method: Method | None
    evaluations: int
    generation: int = 0


@attrs.frozen(eq=False, slots=False)
class Solver:
    """Makes attempts at a problem. `cases` are its own, and any counterexamples since."""

    problem: Problem[..., Any]
    cases: Sequence[Case]
    seed: int

    def __getstate__(self) -> dict[str, object]:
        return attrs.asdict(self, recurse=False)

    def prepare(self) -> None:
        """A worker has nothing to do before its first attempt."""

    def attempt(self, attempt: Attempt) -> Outcome:
        """Of every three attempts one evolves. Each three do more work than those before."""
        rng = np.random.default_rng((self.seed, attempt.number))
        deadline = time.monotonic() + min(attempt.seconds, attempt.end - time.time())
        round_, turn = divmod(attempt.number, 3)
        # The second deduction of a round differs by enumerating lambdas, if the set has any.
        evolving_turn = 2 if self.problem.primitives.grammar.has_lambdas else 1
        if turn == evolving_turn or not self._can_deduce:
            generations = min(_FIRST_GENERATIONS << min(round_, 8), _MOST_GENERATIONS)
            return self._evolve(attempt.seeds, generations, rng, deadline)
        work = min(_FIRST_WORK * 2.5 ** min(2 * round_ + turn, 8), _MOST_WORK)
        return self._deduce(work, turn == 1, rng, deadline)

    @functools.cached_property
    def _can_deduce(self) -> bool:
        """Whether the examples show what a program must give, and it may have any root."""
        problem = self.problem
        grammar = problem.primitives.grammar
        is_free = grammar.root is None and grammar.vocabulary.functions is None
        is_plain = not (problem.maximize or problem.scaling or grammar.signature.state)
        are_outputs = all(is_instance(case.expected, grammar.start.type) for case in self.cases)
        return is_free and is_plain and are_outputs

    @functools.cached_property
    def _language(self) -> Language:
        return Language(self.problem.primitives)

    def _is_met(self, output: object, expected: object) -> bool:
        assert isinstance(self.problem.measure, ByCases)
        try:
            return self.problem.measure.task.judge(0, (), output, expected) == 0
        except Exception:  # The engine reports that properly, when it scores the programs.
            return False

    def _tolerance(self) -> float:
        """About how far the problem's `error` lets a float be off, as a share of the usual one."""
        floats = [case.expected for case in self.cases if type(case.expected) is float]
        scale = statistics.median_high(map(abs, floats)) if floats else 0.0
        tolerance = _LEAST_TOLERANCE
        while scale and tolerance < 0.1:
            if not all(self._is_met(one + tolerance * scale, one) for one in floats[:5]):
                break
            tolerance *= 2
        return tolerance

    def _deduce(
        self, work: float, uses_lambdas: bool, rng: np.random.Generator, deadline: float
    ) -> Outcome:
        rows, outputs = [case.fresh() for case in self.cases], [c.expected for c in self.cases]
        examples = Examples(rows, outputs, self._is_met, self._tolerance())
        with quiet_float_errors():
            search = Deduction(self._language, examples, RULES, rng, uses_lambdas)
            search.run(work, deadline)
            if search.solutions.best is None:
                return Outcome(encode(search.promising(_MOST_SEEDS)), None, search.evaluations)

            def keys(trees: Sequence[Expr[object]]) -> list[tuple[float, ...]]:
                is_late = time.monotonic() > deadline + _SECONDS_TO_SIMPLIFY
                return [
                    (is_late or not search.solutions.is_solution(tree), cost(tree))
                    for tree in trees
                ]

            best = reduced(search.solutions.best, self.problem.primitives, keys)
        return Outcome(encode([best]), search.method, search.evaluations)

    def _evolve(
        self, seeds: Encoded, generations: int, rng: np.random.Generator, deadline: float
    ) -> Outcome:
        problem = self.problem
        initial = [
            tree for tree in problem.primitives.decode(seeds) if tree.depth <= DEFAULT_MAX_DEPTH
        ]
        case_rate = min(1.0, _CASES_A_GENERATION / (problem.measure.case_count or 1))
        seconds = max(deadline - time.monotonic(), 0.01)
        can_compile = seconds > _COMPILING_MARGIN * compiling_seconds(problem.primitives.grammar)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "No program was valid")
            result = evolve(
                problem,
                seed=int(rng.integers(2**32)),
                population=_POPULATION,
                generations=generations,
                seconds=seconds,
                max_size=max([_LEAST_MAX_SIZE, *(tree.size for tree in initial)]),
                initial=initial,
                generation=RampedHalfAndHalf(1, 3),
                selection=Lexicase(),
                crossover_rate=0.3,
                case_rate=case_rate,
                case_sampling=InformedSampling() if case_rate < 1 else None,
                interpreter="auto" if can_compile else "python",
                workers=1,
            )
        if result.stopped == "interrupted":
            raise KeyboardInterrupt
        best = simplify(problem, result.best.expr) if result.solved else result.best.expr
        method: Method | None = "evolution" if result.solved else None
        return Outcome(encode([best]), method, result.evaluations, result.best.generation)
