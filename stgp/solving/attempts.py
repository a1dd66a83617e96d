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

from stgp.deduction import RULES, Deduction, Language, Specification, cost
from stgp.engine.evolve import evolve
from stgp.engine.result import Method
from stgp.enumeration.deadline import Deadline, LoadMeter
from stgp.evaluation.measures import ByCases
from stgp.evaluation.problem import Problem
from stgp.grammar.codec import Encoded, encode
from stgp.interpreters.cases import Case
from stgp.interpreters.semantics import quiet_float_errors
from stgp.operators import InformedSampling, Lexicase, RampedHalfAndHalf, reduced
from stgp.operators.simplification import simplify
from stgp.trees.expr import Expr
from stgp.types.values import is_instance
from stgp.variation.space import DEFAULT_MAX_DEPTH

_FIRST_WORK, _MAX_WORK = 2e6, 24e6
"""The work limits of the first and of the longest deduction. A unit is about a microsecond."""
_POPULATION = 500
_FIRST_GENERATIONS, _MAX_GENERATIONS = 60, 240
_CASES_PER_GENERATION = 16
_USUAL_MAX_SIZE = 60
"""The `max_size` for evolution, unless one of its initial programs is larger."""
_GRACE_SECONDS = 1.0
"""How long past its deadline a deduction may take to fill its first bank, or to simplify."""
_MAX_SEEDS = 50
_MIN_TOLERANCE = 1e-11


class AttemptPlan(NamedTuple):
    """The description of one attempt, which may be sent to a worker.

    Attributes:
        number: Counts from 0, and decides the kind of attempt and its random stream.
        seconds: The most CPU time that it may take.
        end: The `time.time()` at which the whole search ends.
        seeds: The programs from which evolution starts.
    """

    number: int
    seconds: float
    end: float
    seeds: Encoded


class AttemptResult(NamedTuple):
    """The best programs of an attempt. If `method` is set, the first of them is a solution."""

    programs: Encoded
    method: Method | None
    evaluations: int
    generation: int = 0


@attrs.frozen(eq=False, slots=False)
class Solver:
    """Makes attempts at a problem. `cases` are its examples, and any counterexamples so far."""

    problem: Problem[..., Any]
    cases: Sequence[Case]
    seed: int

    def __getstate__(self) -> dict[str, object]:
        """Leave out the cached properties, which belong to one process."""
        return attrs.asdict(self, recurse=False)

    def attempt(self, attempt: AttemptPlan) -> AttemptResult:
        """Make one attempt. Each round has two deductions and one evolution, of rising length."""
        rng = np.random.default_rng((self.seed, attempt.number))
        end = time.monotonic() + attempt.end - time.time()
        deadline = Deadline(end, time.thread_time() + attempt.seconds, self._load)
        round_, turn = divmod(attempt.number, 3)
        # The second deduction of a round differs by enumerating lambdas, if the set has any.
        evolving_turn = 2 if self.problem.primitives.grammar.has_lambdas else 1
        if turn == evolving_turn or not self._can_deduce:
            generations = min(_FIRST_GENERATIONS << min(round_, 8), _MAX_GENERATIONS)
            return self._evolve(attempt.seeds, generations, rng, deadline)
        work = min(_FIRST_WORK * 2.5 ** min(2 * round_ + turn, 8), _MAX_WORK)
        return self._deduce(work, turn == 1, rng, deadline)

    @functools.cached_property
    def _can_deduce(self) -> bool:
        """Whether the expected values are plain outputs, and the set has no fixed structure."""
        problem = self.problem
        grammar = problem.primitives.grammar
        has_free_structure = grammar.root is None and grammar.vocabulary.functions is None
        compares_outputs = not (problem.maximize or problem.scaling or grammar.signature.state)
        result_type = grammar.start.type
        have_result_type = all(is_instance(case.expected, result_type) for case in self.cases)
        return has_free_structure and compares_outputs and have_result_type

    @functools.cached_property
    def _load(self) -> LoadMeter:
        """Measures the load on this process from its first attempt on."""
        return LoadMeter()

    @functools.cached_property
    def _language(self) -> Language:
        return Language(self.problem.primitives)

    def _is_met(self, output: object, expected: object) -> bool:
        assert isinstance(self.problem.measure, ByCases)
        try:
            return self.problem.measure.task.error_of(0, (), output, expected) == 0
        except Exception:  # The engine reports the exception when it scores the final programs.
            return False

    def _tolerance(self) -> float:
        """About how far the problem's `error` lets a float be off, as a share of the usual one."""
        floats = [case.expected for case in self.cases if type(case.expected) is float]
        scale = statistics.median_high(map(abs, floats)) if floats else 0.0
        tolerance = _MIN_TOLERANCE
        while scale and tolerance < 0.1:
            if not all(self._is_met(one + tolerance * scale, one) for one in floats[:5]):
                break
            tolerance *= 2
        return tolerance

    def _deduce(
        self, work: float, uses_lambdas: bool, rng: np.random.Generator, deadline: Deadline
    ) -> AttemptResult:
        rows, outputs = [case.copy_args() for case in self.cases], [c.expected for c in self.cases]
        examples = Specification(rows, outputs, self._is_met, self._tolerance())
        grace = deadline.extended(_GRACE_SECONDS)
        with quiet_float_errors():
            search = Deduction(self._language, examples, RULES, rng, uses_lambdas, grace)
            search.run(work, deadline)
            if search.solutions.best is None:
                return AttemptResult(encode(search.promising(_MAX_SEEDS)), None, search.evaluations)

            def keys(trees: Sequence[Expr[object]]) -> list[tuple[float, ...]]:
                """Rank solutions first, by cost. Once time is up, no tree is run or accepted."""
                is_late = grace.has_passed
                return [
                    (is_late or not search.solutions.is_solution(tree), cost(tree))
                    for tree in trees
                ]

            best = reduced(search.solutions.best, self.problem.primitives, keys)
        return AttemptResult(encode([best]), search.method, search.evaluations)

    def _evolve(
        self, seeds: Encoded, generations: int, rng: np.random.Generator, deadline: Deadline
    ) -> AttemptResult:
        problem = self.problem
        initial = [
            tree for tree in problem.primitives.decode(seeds) if tree.depth <= DEFAULT_MAX_DEPTH
        ]
        case_rate = min(1.0, _CASES_PER_GENERATION / (problem.measure.case_count or 1))
        seconds = max(deadline.seconds_left, 0.01)
        can_compile = deadline.leaves_time_to_compile(problem.primitives.grammar)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "No program was valid")
            result = evolve(
                problem,
                seed=int(rng.integers(2**32)),
                population=_POPULATION,
                generations=generations,
                seconds=seconds,
                max_size=max([_USUAL_MAX_SIZE, *(tree.size for tree in initial)]),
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
        return AttemptResult(encode([best]), method, result.evaluations, result.best.generation)
