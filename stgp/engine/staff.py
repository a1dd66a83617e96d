"""Who does a run's work: this thread, native threads, or a pool of workers."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

from stgp.engine.settings import Settings
from stgp.evaluation.measures import Evaluator, Measure
from stgp.evaluation.population import Population
from stgp.evaluation.problem import Problem
from stgp.evaluation.scorer import Scorer
from stgp.interpreters.runners import IN_PYTHON

if TYPE_CHECKING:
    from stgp.engine.islands import Archipelago, Landing
    from stgp.workers.evaluator import Terms
    from stgp.workers.pools import WorkerPool

MAX_KEPT_CASES = 4096
"""With more cases than this, scores drop their errors unless the selection insists on them."""


class Staff:
    """Processes start only when they are needed, and their modules load only then."""

    def __init__(self, problem: Problem[..., Any], settings: Settings) -> None:
        self._problem, self._settings = problem, settings
        self._pools: dict[float | None, WorkerPool] = {}
        self._archipelago: Archipelago | None = None
        self._scoring: tuple[Measure, bool, int] | None = None

    def evaluator(self, measure: Measure) -> Evaluator:
        settings = self._settings
        local = measure.evaluator(
            settings.interpreter, settings.workers, self._keeps_cases(measure)
        )
        needs_pool = bool(settings.timeout) or settings.executor is not None
        if needs_pool or (settings.workers or 1) > 1:
            local.route.decide()
        elif self._problem.target is None and settings.islands == 1:
            generations = (
                math.inf if settings.last_generation is None else settings.last_generation + 1
            )
            programs = min(settings.population * generations, settings.evaluations or math.inf)
            cases = (measure.case_count or 1) * settings.case_rate
            local.route.plan(programs * cases, settings.seconds or math.inf)
        if not (needs_pool or ((settings.workers or 1) > 1 and local.route.name in IN_PYTHON)):
            return local
        from stgp.workers.evaluator import PoolEvaluator

        return PoolEvaluator(self._terms(measure), local, self._pool(settings.timeout))

    def sail(
        self, scorer: Scorer, population: Population, numbers: range, seconds: float
    ) -> Landing:
        from stgp.engine.islands import Archipelago
        from stgp.workers.evaluator import PoolEvaluator, verify_pool

        settings = self._settings
        is_alone = (settings.workers or 1) == 1 and settings.executor is None
        pool = None if is_alone else self._pool(None)
        scoring = scorer.measure, scorer.is_noisy, scorer.changes
        if self._archipelago is None or scoring != self._scoring:  # The islands' cache is stale.
            self._scoring = scoring
            cache = self._problem.cache and not scorer.is_noisy
            self._archipelago = Archipelago(self._terms(scorer.measure), settings, cache)
            if pool is not None and not isinstance(scorer.evaluator, PoolEvaluator):
                verify_pool(self._archipelago.terms, pool, population.exprs[:8])
        return self._archipelago.sail(population, numbers, seconds, pool)

    def dismiss(self) -> None:
        for pool in self._pools.values():
            pool.close()
        self._archipelago = None

    def _keeps_cases(self, measure: Measure) -> bool:
        # A selection's `needs_cases` is `None` if it can do either with them or without.
        needs = getattr(self._settings.selection, "needs_cases", True)
        few = (measure.case_count or 0) * self._settings.case_rate <= MAX_KEPT_CASES
        return callable(self._problem.target) or (few if needs is None else needs)

    def _terms(self, measure: Measure) -> Terms:
        from stgp.workers.evaluator import Terms

        settings = self._settings
        return Terms(measure, settings.interpreter, self._keeps_cases(measure), settings.timeout)

    def _pool(self, timeout: float | None) -> WorkerPool:
        from stgp.workers.external import open_pool

        if timeout not in self._pools:
            self._pools[timeout] = open_pool(
                self._settings.executor, self._settings.workers, timeout
            )
        return self._pools[timeout]
