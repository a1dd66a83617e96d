"""The step from one generation to the next."""

from __future__ import annotations

import math
import time
from collections.abc import Iterator, Sequence
from typing import Any, Generic, ParamSpec, TypeVar, cast

import attrs
import numpy as np

from stgp.errors import StgpError, brief
from stgp.fitness.judges import Judge, Measure, Round
from stgp.fitness.population import Population
from stgp.fitness.problem import Problem
from stgp.fitness.scorer import Scorer
from stgp.operators.architecture import with_definitions
from stgp.operators.protocols import Rng, Survival, Tree
from stgp.operators.space import Space
from stgp.search.generation import Attempt, Generation, Progress, Record, StopReason
from stgp.search.result import Result
from stgp.search.settings import Settings
from stgp.search.standings import MAX_CHALLENGES, Standings
from stgp.search.streams import Purpose, stream
from stgp.trees.expr import Expr

P = ParamSpec("P")
R = TypeVar("R")

MAX_KEPT_CASES = 4096
"""With more cases than this, scores drop their errors unless the selection needs them."""

_REDRAWS = 10
"""How often a starting program is drawn again because it is a duplicate."""


class Search(Generic[P, R]):
    """One run. Building it checks the settings against the problem; iterating does the work."""

    def __init__(self, problem: Problem[P, R], settings: Settings) -> None:
        if not isinstance(problem, Problem):
            raise StgpError(f"A search needs a `Problem`, but was given {brief(problem)}.")
        self._started = time.monotonic()
        self.problem, self.settings = problem, settings
        self.space = Space.of(
            problem.primitives, max_depth=settings.max_depth, max_size=settings.max_size
        )
        self._initial = [self._starter(given, n) for n, given in enumerate(settings.initial, 1)]
        if settings.case_rate < 1 and problem.measure.case_count is None:
            raise StgpError("case_rate needs a problem that is made from examples or states.")
        self._scorer = Scorer(problem, self._judge)
        self._standings = Standings(self._scorer, stream(settings.seed, 0, Purpose.AUDIT))
        self._pending: Sequence[Tree] = ()
        self.history: list[Record] = []
        self.latest: Generation[P, R] | None = None

    def __iter__(self) -> Iterator[Generation[P, R]]:
        while self.latest is None or self.latest.stopped is None:
            number, parents = len(self.history), self.latest
            progress = parents.progress if parents else Progress()
            if self._is_stuck(progress, number - 1):
                parents, progress = None, attrs.evolve(progress, attempt=Attempt(number))
            self._pending = self._children(parents) if parents else self._starters(number)
            generation = self._settle(self._pending, parents, progress)
            self.history.append(generation.record)
            self.latest = attrs.evolve(generation, stopped=self._why_stop(generation))
            yield self.latest

    def result(self, stopped: StopReason) -> Result[P, R] | None:
        """The result so far, unless no program has been scored yet."""
        scorer = self._scorer
        history, progress = self.history, self.latest.progress if self.latest else None
        if progress is None:
            if not (population := self._scored(self._pending)):
                return None
            progress = Progress(Progress().archive.merged(population, 0), len(population))
            history = [self._record(0, population, progress)]
        if stopped not in ("interrupted", "error"):
            progress = self._standings.concluded(progress, history[-1].generation)
        judge = scorer.judge
        return Result(
            self.problem,
            tuple(history),
            self.settings.seed,
            judge.interpreter,
            judge.reason,
            stopped,
            scorer.is_noisy,
            progress,
            scorer.measure,
        )

    @property
    def judge(self) -> Judge:
        return self._scorer.judge

    def _starter(self, given: Expr[Any] | str, number: int) -> Tree:
        expr = self.problem.primitives.parse(given) if isinstance(given, str) else given
        if isinstance(expr, Expr) and self.space.grammar.vocabulary.functions is not None:
            expr = with_definitions(expr, self.space.slot.type)
        self.space.check(expr, f"Initial program {number}")
        return expr

    def _judge(self, measure: Measure) -> Judge:
        settings = self.settings
        few = (measure.case_count or 0) * settings.case_rate <= MAX_KEPT_CASES
        keep_cases = (
            few or getattr(settings.selection, "needs_cases", True) or callable(self.problem.target)
        )
        return measure.judge(settings.interpreter, settings.workers, keep_cases)

    def _rng(self, number: int, purpose: Purpose) -> Rng:
        return np.random.default_rng(stream(self.settings.seed, number, purpose))

    def _starters(self, number: int) -> list[Tree]:
        settings, rng = self.settings, self._rng(number, Purpose.BREEDING)
        exprs = [] if number else list(self._initial)
        seen = {expr.nodes for expr in exprs}
        while len(exprs) < min(settings.population, settings.evaluations or math.inf):
            for _ in range(_REDRAWS):
                expr = settings.generation(self.space, rng)
                if getattr(expr, "nodes", None) not in seen:
                    break
            exprs += self._checked([expr])
            seen.add(expr.nodes)
        return exprs

    def _children(self, generation: Generation[P, R]) -> list[Tree]:
        settings, population = self.settings, generation.population
        rng = self._rng(generation.number + 1, Purpose.BREEDING)

        def select(count: int) -> list[Tree]:
            chosen = np.asarray(settings.selection(population, count, rng))
            if chosen.shape != (count,) or chosen.dtype.kind not in "iu":
                raise StgpError(
                    f"The selection must give {count} indexes, but gave {brief(chosen)}."
                )
            return [population.exprs[index] for index in chosen.tolist()]

        # A lone program is its own elite, which would leave no room for a child.
        kept = 0 if _survival(settings.selection) else min(settings.elites, settings.population - 1)
        elites = [population.exprs[index] for index in population.order[:kept].tolist()]
        count = settings.population - len(elites)
        return elites + self._checked(
            settings.breeding(
                select,
                count,
                settings.variation(self.space.grammar.vocabulary.functions == ()),
                self.space,
                rng,
            )
        )

    def _checked(self, exprs: list[Tree]) -> list[Tree]:
        space = self.space
        for expr in exprs:
            if type(expr) is not Expr or expr not in space:
                space.check(expr, "A program that an operator made")
        return exprs

    def _round(self, number: int) -> Round:
        settings, cases = self.settings, self._scorer.measure.case_count
        sample = None
        if cases and (count := math.ceil(cases * settings.case_rate)) < cases:
            drawn = self._rng(number, Purpose.SAMPLING).choice(cases, count, replace=False)
            sample = tuple(np.sort(drawn).tolist())
        return Round(stream(settings.seed, number, Purpose.SCORING), sample)

    def _scored(self, exprs: Sequence[Tree]) -> Population:
        found = list(map(self._scorer.scored.get, [expr.nodes for expr in exprs]))
        scores = list(filter(None, found))
        if len(scores) < len(exprs):
            exprs = [expr for expr, score in zip(exprs, found, strict=True) if score]
        return Population(exprs, scores, self.problem.maximize)

    def _settle(
        self, children: Sequence[Tree], parents: Generation[P, R] | None, progress: Progress
    ) -> Generation[P, R]:
        """Score a generation, and again each time that counterexamples join the cases."""
        settings, scorer, standings = self.settings, self._scorer, self._standings
        number = len(self.history)
        survival = _survival(settings.selection) if parents else None
        exprs = [*parents.population.exprs, *children] if parents and survival else children
        deadline = self._started + (settings.seconds or math.inf)
        for challenges_left in range(MAX_CHALLENGES, -1, -1):
            round = self._round(number)
            scorer.score(exprs, round, deadline)
            if number == 0:
                scorer.listen_for_noise(exprs, round)
            population = self._scored(exprs)
            progress = standings.update(progress, population, round, number)
            if not (
                challenges_left
                and self._is_polished(progress, number)
                and standings.is_contender(progress)
            ):
                break
            progress = standings.challenge(progress, number)
        spent = max(0, len(population) - (len(exprs) - len(children)))
        progress = attrs.evolve(progress, evaluations=progress.evaluations + spent)
        if survival:
            population = population.take(survival.survivors(population, settings.population))
        record = self._record(number, population, progress)
        return Generation(
            record, population, progress, settings.seed, scorer.judge.interpreter, self.problem
        )

    def _record(self, number: int, population: Population, progress: Progress) -> Record:
        best, order = progress.archive.top[0], population.order
        return Record(
            generation=number,
            evaluations=progress.evaluations,
            best=best.score.value,
            best_size=best.expr.size,
            leader=population.scores[order[0]].value,
            median=population.scores[order[len(order) // 2]].value,
            mean_size=sum(population.sizes) / len(population),
            invalid=int(np.count_nonzero(population.invalid)),
            solved=progress.winner is not None and self.problem.target is not None,
            seconds=time.monotonic() - self._started,
        )

    def _is_stuck(self, progress: Progress, number: int) -> bool:
        """Starting again suits only a search for a target."""
        patience = self.settings.restart
        return (
            patience is not None
            and self.problem.target is not None
            and progress.attempt.is_stuck(number, patience)
        )

    def _is_polished(self, progress: Progress, number: int) -> bool:
        return number - progress.changed >= self.settings.polish

    def _why_stop(self, generation: Generation[P, R]) -> StopReason | None:
        settings, progress, number = self.settings, generation.progress, generation.number
        reasons: dict[StopReason, object] = {
            "target": self._standings.has_won(progress) and self._is_polished(progress, number),
            "stop": settings.stop and settings.stop(generation),
            "generations": settings.last_generation is not None
            and number >= settings.last_generation,
            "evaluations": progress.evaluations + settings.population
            > (settings.evaluations or math.inf),
            "patience": number - progress.improved >= (settings.patience or math.inf),
            "seconds": generation.record.seconds >= (settings.seconds or math.inf),
        }
        return next((reason for reason, holds in reasons.items() if holds), None)


def _survival(selection: object) -> Survival | None:
    return cast(Survival, selection) if hasattr(selection, "survivors") else None
