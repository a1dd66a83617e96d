"""Where a run's programs are scored: this thread, native threads, or a pool of workers."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

from stgp.engine.settings import Settings
from stgp.evaluation.measures import Evaluator, Measure
from stgp.evaluation.problem import Problem
from stgp.interpreters.runners import IN_PYTHON

if TYPE_CHECKING:
    from stgp.workers.pools import WorkerPool

MAX_KEPT_CASES = 4096
"""With more cases than this, scores drop their errors unless the selection insists on them."""


class Resources:
    """Processes start only when they are needed, and their modules load only then."""

    def __init__(self, problem: Problem[..., Any], settings: Settings) -> None:
        self._problem, self._settings = problem, settings
        self._pool: WorkerPool | None = None

    def evaluator(self, measure: Measure, needs_cases: bool = False) -> Evaluator:
        settings, keeps_cases = self._settings, needs_cases or self._keeps_cases(measure)
        local = measure.evaluator(settings.interpreter, settings.workers, keeps_cases)
        needs_pool = bool(settings.timeout) or settings.executor is not None
        if needs_pool or (settings.workers or 1) > 1:
            local.route.decide()
        elif self._problem.target is None:
            generations = (
                math.inf if settings.last_generation is None else settings.last_generation + 1
            )
            programs = min(settings.population * generations, settings.evaluations or math.inf)
            cases = (measure.case_count or 1) * settings.case_rate
            local.route.plan(programs * cases, settings.seconds or math.inf)
        if not (needs_pool or ((settings.workers or 1) > 1 and local.route.name in IN_PYTHON)):
            return local
        from stgp.workers.evaluator import PoolEvaluator, Terms
        from stgp.workers.external import open_pool

        self._pool = self._pool or open_pool(settings.executor, settings.workers, settings.timeout)
        terms = Terms(measure, settings.interpreter, keeps_cases, settings.timeout)
        return PoolEvaluator(terms, local, self._pool)

    def occasional(self, measure: Measure) -> Evaluator:
        """For a few programs now and then, which go to the workers only to keep the timeout."""
        settings = self._settings
        if settings.timeout:
            return self.evaluator(measure)
        return measure.evaluator("reference" if settings.interpreter == "reference" else "auto")

    def close(self) -> None:
        if self._pool is not None:
            self._pool.close()

    def _keeps_cases(self, measure: Measure) -> bool:
        needs = bool(self._settings.case_sampling) or self._settings.selection_method.needs_cases
        few = (measure.case_count or 0) * self._settings.case_rate <= MAX_KEPT_CASES
        return callable(self._problem.target) or (few if needs is None else needs)
