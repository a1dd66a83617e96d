"""Where a run's programs are scored: this thread, native threads, or a pool of workers."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

from stgp.engine.settings import Settings
from stgp.evaluation.evaluator import Evaluator
from stgp.evaluation.measures import Measure
from stgp.evaluation.problem import Problem
from stgp.interpreters.runners import IN_PYTHON

if TYPE_CHECKING:
    from stgp.workers.pools import WorkerPool

MAX_KEPT_CASES = 4096
"""With more cases than this, scores omit the error on each, unless the selection needs those."""


class Resources:
    """Makes a run's evaluators, and owns its pool of workers, which starts only if it is needed."""

    def __init__(self, problem: Problem[..., Any], settings: Settings) -> None:
        self._problem, self._settings = problem, settings
        self._pool: WorkerPool | None = None

    def evaluator(self, measure: Measure, needs_cases: bool = False) -> Evaluator:
        """An evaluator for whole generations, as the run's settings ask."""
        settings, keeps_cases = self._settings, needs_cases or self._keeps_cases(measure)
        local = measure.evaluator(settings.interpreter, settings.workers, keeps_cases)
        needs_pool = bool(settings.timeout) or settings.executor is not None
        is_parallel = (settings.workers or 1) > 1
        if needs_pool or is_parallel:
            local.route.decide()
        elif self._problem.target is None:  # The run will use its whole budget.
            local.route.plan(self._budget_in_cases(measure), settings.seconds or math.inf)
        # Native code runs in threads, so only Python needs processes to be parallel.
        if not (needs_pool or (is_parallel and local.route.name in IN_PYTHON)):
            return local
        from stgp.workers.evaluator import PoolEvaluator, ScoringSetup
        from stgp.workers.external import open_pool

        self._pool = self._pool or open_pool(settings.executor, settings.workers, settings.timeout)
        terms = ScoringSetup(measure, settings.interpreter, keeps_cases, settings.timeout)
        return PoolEvaluator(terms, local, self._pool)

    def evaluator_for_few(self, measure: Measure) -> Evaluator:
        """An evaluator for a few programs at a time. It uses workers only to enforce a timeout."""
        settings = self._settings
        if settings.timeout:
            return self.evaluator(measure)
        return measure.evaluator("reference" if settings.interpreter == "reference" else "auto")

    def close(self) -> None:
        if self._pool is not None:
            self._pool.close()

    def _budget_in_cases(self, measure: Measure) -> float:
        """How many times the run will score a program on a case, which may be infinite."""
        settings, last = self._settings, self._settings.last_generation
        programs = math.inf if last is None else settings.population * (last + 1)
        cases = (measure.case_count or 1) * settings.case_rate
        return min(programs, settings.evaluations or math.inf) * cases

    def _keeps_cases(self, measure: Measure) -> bool:
        needs = bool(self._settings.case_sampling) or self._settings.selection_method.needs_cases
        few = (measure.case_count or 0) * self._settings.case_rate <= MAX_KEPT_CASES
        return callable(self._problem.target) or (few if needs is None else needs)
