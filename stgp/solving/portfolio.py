"""`solve`: makes attempts, in this process and then in workers, until one solves the problem."""

from __future__ import annotations

import collections
import contextlib
import itertools
import time
from collections.abc import Generator, Iterator
from typing import Any, ParamSpec, TypeVar

import attrs

from stgp.aliases import Watch
from stgp.engine.evolve import evolve, sigterm_as_interrupt
from stgp.engine.generation import StopReason
from stgp.engine.result import Result
from stgp.engine.settings import Settings
from stgp.errors import StgpError, brief, require_positive
from stgp.evaluation.measures import ByCases
from stgp.evaluation.problem import Problem
from stgp.grammar.codec import encode
from stgp.interpreters.threads import usable_cores
from stgp.solving.attempts import AttemptPlan, AttemptResult, Solver
from stgp.terminal import progress as live_line
from stgp.trees.depths import MAX_DEPTH
from stgp.trees.expr import Expr
from stgp.variation.space import DEFAULT_MAX_DEPTH, DEFAULT_MAX_SIZE

P = ParamSpec("P")
R = TypeVar("R")


_SHARE_OF_AN_ATTEMPT = 0.4
"""The share of `seconds` that one attempt may use as CPU time, in case primitives are slow."""
_PROGRAMS_PER_ATTEMPT = 12
"""How many of an attempt's best programs compete to be the result if the search fails."""
_MIN_SECONDS = 4.0
"""An attempt may use this much CPU time, even if that is more than its share."""


def solve(
    problem: Problem[P, R],
    *,
    seed: int | None = None,
    seconds: float = 60.0,
    workers: int | None = None,
    progress: bool | Watch = False,
) -> Result[P, R]:
    """Find a program that meets some examples, by enumeration, deduction and then evolution.

    Deduction works back from the outputs, through the inverses that the primitives declare. Ctrl-C
    gives the best so far.

    Args:
        problem: One from `Problem.from_examples`.
        seed: One seed gives one program, on any number of workers, unless time cuts an attempt
            short. By default one is drawn.
        seconds: How long to go on without a solution.
        workers: How many processes make attempts, if the first fails. By default, one a core.
        progress: Whether to show a live line of progress; or a callback, which is called after
            each attempt with the share of the time that is spent, and a line of status.

    Returns:
        A result whose `method` is "enumeration", "deduction" or "evolution" if it is `solved`.
        If not, its `best` is the nearest program that any attempt found.

    Raises:
        EvaluationError: If the problem's code raises what it did not declare.
        StgpError: If the problem is not made from examples, a setting is wrong, or an inverse
            gives a value of the wrong type.

    Example:
        >>> def f(text: str) -> str: ...
        >>> members = [library.concat, library.upper, library.reverse_text]
        >>> primitives = stgp.PrimitiveSet(members, signature=f)
        >>> problem = stgp.Problem.from_examples(primitives, [("ab", "abAB"), ("xyz", "xyzXYZ")])
        >>> result = stgp.solve(problem, seed=1)
        >>> print(result.solved, result.best.expr)
        True concat(text, upper(text))
    """
    measure = getattr(problem, "measure", None)
    if not isinstance(measure, ByCases) or measure.task.on_state:
        raise StgpError(
            f"solve needs a problem from `Problem.from_examples`, but was given {brief(problem)}. "
            "For any other problem, use `evolve`."
        )
    require_positive("seconds", seconds)
    seed = Settings.of({"seed": seed, "workers": workers}).seed
    portfolio = _Portfolio(Solver(problem, measure.cases, seed), seconds, workers or usable_cores())
    stopped: StopReason = "seconds"
    try:
        with (
            sigterm_as_interrupt(),
            _progress_callback(progress) as watch,
            contextlib.closing(portfolio.run()) as run,
        ):
            for count, _ in enumerate(run, 1):
                status = f"attempt {count}, {portfolio.evaluations:,} evaluations"
                watch(portfolio.elapsed / seconds, status)
    except KeyboardInterrupt:
        if not portfolio.programs:
            raise
        stopped = "interrupted"
    return portfolio.result(stopped)


def _progress_callback(progress: bool | Watch) -> contextlib.AbstractContextManager[Watch]:
    if callable(progress):
        return contextlib.nullcontext(progress)
    return live_line() if progress else contextlib.nullcontext(lambda share, status: None)


class _Portfolio:
    """Runs the attempts of one search.

    Results are taken in the order of the attempts' numbers, whichever ends first, so the number of
    workers does not change the solution.
    """

    def __init__(self, solver: Solver, seconds: float, workers: int) -> None:
        self.evaluations = 0
        self.programs: dict[Expr[Any], None] = {}
        self._solver, self._seconds, self._workers = solver, seconds, workers
        self._started = time.monotonic()
        self._seeds = encode([])
        self._winner: AttemptResult | None = None

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self._started

    def run(self) -> Generator[None, None, None]:
        """Make attempts, and yield after each. Start again if a solution has counterexamples."""
        problem = self._solver.problem
        while self._winner is None and (self.elapsed < self._seconds or not self.programs):
            with contextlib.closing(self._outcomes()) as outcomes:
                for outcome in outcomes:
                    trees = problem.primitives.decode(outcome.programs)
                    self.evaluations += outcome.evaluations
                    self.programs |= dict.fromkeys(trees[:_PROGRAMS_PER_ATTEMPT])
                    # An error of 0 on every example need not meet a target of the user's own.
                    is_met = outcome.method and problem.is_met(
                        problem.score(trees[0], interpreter="python")
                    )
                    if is_met:
                        self._challenge(outcome, trees[0])
                    yield
                    if is_met:
                        break
                else:
                    return

    def result(self, stopped: StopReason) -> Result[Any, Any]:
        """Build the `Result`, by having `evolve` score the programs as a first generation.

        So the engine alone decides whether the problem is solved.
        """
        problem, winner = self._solver.problem, self._winner
        initial = problem.primitives.decode(winner.programs) if winner else list(self.programs)
        largest = max((tree.size for tree in initial), default=0)
        result = evolve(
            problem,
            seed=self._solver.seed,
            initial=initial,
            population=len(initial) or Settings().population,
            generations=0,
            max_size=max(largest, DEFAULT_MAX_SIZE),
            max_depth=MAX_DEPTH if initial else DEFAULT_MAX_DEPTH,
            optimize_constants=False,
            interpreter="python",
            workers=1,
        )
        method = winner.method if winner and winner.method else "deduction"
        generation = winner.generation if winner else 0
        return result.after(self.evaluations, self.elapsed, method, stopped, generation)

    def _challenge(self, outcome: AttemptResult, tree: Expr[Any]) -> None:
        """Accept a solution, or add its counterexamples to the solver's cases."""
        solver = self._solver
        measure = solver.problem.measure
        assert isinstance(measure, ByCases)
        found = solver.problem.counterexamples and solver.problem.counterexamples_of(
            tree, measure.evaluator("python")
        )
        if found:
            self._solver = attrs.evolve(solver, cases=[*solver.cases, *measure.read(found)])
        else:
            self._winner = outcome

    def _attempts(self) -> Iterator[AttemptPlan]:
        """Attempts until the time is up, and always at least one."""
        cpu_seconds = max(_SHARE_OF_AN_ATTEMPT * self._seconds, _MIN_SECONDS)
        for number in itertools.count():
            left = self._seconds - self.elapsed
            if number and left <= 0:
                return
            yield AttemptPlan(number, cpu_seconds, time.time() + left, self._seeds)

    def _outcomes(self) -> Generator[AttemptResult, None, None]:
        """The result of each attempt, in order.

        The first is made in this process, since most problems take less time than starting workers
        does. Its best programs seed the later attempts.
        """
        attempts = self._attempts()
        first = self._solver.attempt(next(attempts))
        self._seeds = first.programs
        yield first
        if self._workers == 1:
            yield from map(self._solver.attempt, attempts)
        else:
            yield from self._in_workers(attempts)

    def _in_workers(self, attempts: Iterator[AttemptPlan]) -> Iterator[AttemptResult]:
        from stgp.workers.local import LocalPool
        from stgp.workers.payload import Payload

        jobs = collections.deque(itertools.islice(attempts, self._workers))
        ended: dict[int, AttemptResult] = {}
        next_number = 1
        with (
            contextlib.closing(LocalPool(self._workers)) as pool,
            contextlib.closing(pool.run(Payload(self._solver), Solver.attempt, jobs)) as results,
        ):
            for attempt, outcome in results:
                is_lost = not isinstance(outcome, AttemptResult)  # The worker died.
                ended[attempt.number] = AttemptResult(encode([]), None, 0) if is_lost else outcome
                while next_number in ended:
                    yield ended.pop(next_number)
                    next_number += 1
                if not any(each.method for each in ended.values()):
                    jobs.extend(itertools.islice(attempts, 1))
