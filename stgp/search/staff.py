"""Who does a run's work: this thread, native threads, or a crew of workers."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

from stgp.fitness.judges import Judge, Measure
from stgp.fitness.population import Population
from stgp.fitness.problem import Problem
from stgp.fitness.scorer import Scorer
from stgp.interpreters.runners import IN_PYTHON
from stgp.search.settings import Settings

if TYPE_CHECKING:
    from stgp.search.islands import Archipelago, Landing
    from stgp.workers.crews import Crew
    from stgp.workers.judging import Terms

MAX_KEPT_CASES = 4096
"""With more cases than this, scores drop their errors unless the selection insists on them."""


class Staff:
    """Processes start only when they are needed, and their modules load only then."""

    def __init__(self, problem: Problem[..., Any], settings: Settings) -> None:
        self._problem, self._settings = problem, settings
        self._crews: dict[float | None, Crew] = {}
        self._archipelago: Archipelago | None = None
        self._scoring: tuple[Measure, bool, int] | None = None

    def judge(self, measure: Measure) -> Judge:
        settings = self._settings
        local = measure.judge(settings.interpreter, settings.workers, self._keeps_cases(measure))
        needs_crew = bool(settings.timeout) or settings.executor is not None
        if needs_crew or (settings.workers or 1) > 1:
            local.route.decide()
        elif self._problem.target is None and settings.islands == 1:
            generations = (
                math.inf if settings.last_generation is None else settings.last_generation + 1
            )
            programs = min(settings.population * generations, settings.evaluations or math.inf)
            cases = (measure.case_count or 1) * settings.case_rate
            local.route.plan(programs * cases, settings.seconds or math.inf)
        if not (needs_crew or ((settings.workers or 1) > 1 and local.route.name in IN_PYTHON)):
            return local
        from stgp.workers.judging import CrewJudge

        return CrewJudge(self._terms(measure), local, self._crew(settings.timeout))

    def sail(
        self, scorer: Scorer, population: Population, numbers: range, seconds: float
    ) -> Landing:
        from stgp.search.islands import Archipelago

        settings = self._settings
        scoring = scorer.measure, scorer.is_noisy, scorer.changes
        if self._archipelago is None or scoring != self._scoring:  # The islands' cache is stale.
            self._scoring = scoring
            cache = self._problem.cache and not scorer.is_noisy
            self._archipelago = Archipelago(self._terms(scorer.measure), settings, cache)
        is_alone = (settings.workers or 1) == 1 and settings.executor is None
        return self._archipelago.sail(
            population, numbers, seconds, None if is_alone else self._crew(None)
        )

    def dismiss(self) -> None:
        for crew in self._crews.values():
            crew.close()
        self._archipelago = None

    def _keeps_cases(self, measure: Measure) -> bool:
        # A selection's `needs_cases` is `None` if it can do either with them or without.
        needs = getattr(self._settings.selection, "needs_cases", True)
        few = (measure.case_count or 0) * self._settings.case_rate <= MAX_KEPT_CASES
        return callable(self._problem.target) or (few if needs is None else needs)

    def _terms(self, measure: Measure) -> Terms:
        from stgp.workers.judging import Terms

        settings = self._settings
        return Terms(measure, settings.interpreter, self._keeps_cases(measure), settings.timeout)

    def _crew(self, timeout: float | None) -> Crew:
        from stgp.workers.crews import hire

        if timeout not in self._crews:
            self._crews[timeout] = hire(self._settings.executor, self._settings.workers, timeout)
        return self._crews[timeout]
