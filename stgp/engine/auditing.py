"""From a scored generation to the run's best programs, and keeping their scores true.

A fitness may be noisy, or may change, at any time. So a few programs are scored again after each
generation is scored, and a few more before the next one is. A difference in the first test is
noise, and in the second a change. A program wins only by the score that will be reported for it.
"""

import functools
import math
from collections.abc import Sequence
from typing import Any

import attrs

from stgp.engine.archive import Archive, Entry
from stgp.engine.generation import Attempt, Progress
from stgp.engine.result import reported_scores
from stgp.engine.streams import Purpose, stream
from stgp.evaluation.measures import Round
from stgp.evaluation.population import Population
from stgp.evaluation.problem import Problem
from stgp.evaluation.score import Score, as_costs
from stgp.evaluation.scorer import TRIES, Scorer
from stgp.interpreters.runners import Stream
from stgp.trees.expr import Expr

MAX_CHALLENGES = 10
"""How many would-be winners may be challenged at one time."""

_AUDITS = 4
"""How many of a generation's best are scored in full, when its own scores are not."""
_NOISY_FINALISTS = 10
_THOROUGH_SAMPLE = 8
"""How many programs are scored again where noise is likeliest: at first, and after a change."""
_PROGRAMS_FOR_EACH_SAMPLED = 200
_MOST_EAGER_STEPS = 5000


@attrs.frozen
class Auditor:
    """All full scores are taken on one stream, so that they compare, and reported on another."""

    problem: Problem[..., Any]
    scorer: Scorer
    seed: int
    interpreter: str

    @property
    def _audit(self) -> Stream:
        return stream(self.seed, 0, Purpose.AUDIT)

    @functools.cached_property
    def _goal(self) -> float | None:
        target = self.problem.target
        if target is None or callable(target):
            return None
        return as_costs(target if isinstance(target, tuple) else [target], self.problem.maximize)[0]

    @property
    def noisy_overhead(self) -> int:
        """The most calls that a steady noisy fitness adds to a generation and to the result."""
        return TRIES * (_AUDITS + 1 + _NOISY_FINALISTS) if self.scorer.is_noisy else 0

    def finds_noise(self, population: Population, round: Round, thorough: bool) -> bool:
        """Whether a generation is the first to show noise, when a little of it is scored again."""
        scorer = self.scorer
        if scorer.is_noisy or scorer.measure.is_steady:
            return False
        if not thorough and (scorer.measure.case_count is not None or scorer.evaluator.snapshot()):
            return False  # Cases are seldom noisy, and `has_changed` will lead to a thorough test.
        sample = _leader_and_others(population, _THOROUGH_SAMPLE - 1 if thorough else 0)
        self.scorer.is_noisy = not scorer.repeats(sample.exprs, sample.scores, round)
        return self.scorer.is_noisy

    def has_changed(
        self, progress: Progress, population: Population, round: Round, number: int
    ) -> bool:
        """Whether the fitness now differs from the one that scored a generation on `round`."""
        best = progress.best
        if self.scorer.is_noisy:
            return not best.score.invalid and not self._is_within_noise(best)
        count = min(_THOROUGH_SAMPLE, 1 + len(population) // _PROGRAMS_FOR_EACH_SAMPLED)
        sample = _leader_and_others(population, count, number)
        exprs, scores, first = list(sample.exprs), list(sample.scores), progress.archive.best
        is_comparable = round.sample is None and self.scorer.evaluator.vector_maths is None
        if is_comparable and first and first.has_value and first.expr not in exprs:
            exprs, scores = [*exprs, first.expr], [*scores, first.score]
        return not self.scorer.repeats(exprs, scores, round)

    def _is_within_noise(self, entry: Entry) -> bool:
        """Whether its score is as near to some new tries as they are to one another."""
        rounds = [Round((n, *self._audit)) for n in range(TRIES)]
        tries = [s for round in rounds for s in self.scorer.evaluator.scores([entry.expr], round)]
        self.scorer.calls += TRIES
        if not (valid := [score.values for score in tries if not score.invalid]):
            return False
        for then, *now in zip(entry.score.values, *valid, strict=False):
            spread = max(now) - min(now) + 1e-9 * abs(then)
            if not min(now) - spread <= then <= max(now) + spread:
                return False
        return True

    def rescored(self, progress: Progress, number: int) -> Progress:
        """After noise began, or the fitness, its cases or its step limit changed.

        No old score stands, nor any win that rested on one.
        """
        archive = progress.archive
        kept = archive.entries
        if self.scorer.is_noisy:
            kept = [*archive.top[:_NOISY_FINALISTS], *archive.front]
        entries = {entry.expr: entry for entry in (*kept, progress.best)}
        # One with no score may have hung or killed a worker.
        again = [e for e, entry in entries.items() if entry.has_value or entry.score.halted]
        for expr, score in zip(again, self.in_full(again), strict=True):
            entries[expr] = attrs.evolve(entries[expr], score=score)
        return attrs.evolve(
            progress,
            archive=archive.holding(list(entries.values())),
            attempt=Attempt(progress.attempt.began, None, number),
            improved=number,
            changed=number,
            winner=None,
            solved_in=None,
        )

    def update(
        self, progress: Progress, population: Population, round: Round, number: int
    ) -> Progress:
        """Take a scored generation into the archive."""
        if round.sample is not None or self.scorer.is_noisy:
            population = self._audited(population, progress.archive)
        progress = _with_archive(progress, population, number, self._goal)
        is_any_program_eligible = callable(self.problem.target) and not self.problem.counterexamples
        if is_any_program_eligible and progress.winner is None and not self.contender(progress):
            # A target of the user's own making may be met by a program that ranks low.
            for index in population.order.tolist():
                if self.problem.is_met(score := population.scores[index]):
                    return self.challenge(
                        progress, Entry(population.exprs[index], score, number), number
                    )
        return progress

    def contender(self, progress: Progress) -> Entry | None:
        """The program that would win, or take the winner's place, if it passed a challenge."""
        problem, found = self.problem, progress.archive.best
        if problem.target is None:
            found = found if problem.counterexamples else None
        elif callable(problem.target):
            found = next((e for e in progress.archive.top if problem.is_met(e.score)), None)
        elif found and not problem.is_met(found.score):
            found = None
        return None if found and progress.winner and found.expr == progress.winner.expr else found

    def challenge(self, progress: Progress, entry: Entry, number: int) -> Progress:
        """A contender wins, or its counterexamples join the cases, or its score is corrected."""
        if self.add_counterexamples(entry.expr):
            challenged = (*progress.challenged, entry.expr)
            return attrs.evolve(self.rescored(progress, number), challenged=challenged)
        if self.problem.target is None:
            return attrs.evolve(progress, winner=entry)
        if not self.scorer.is_noisy:  # A noisy score that meets the target comes from `in_full`.
            if (confirmed := self._confirmed(entry)) is None:
                self.scorer.is_noisy = True
                return self.rescored(progress, number)
            entry = confirmed
        if self.problem.is_met(entry.score):
            return _won(progress, entry)
        # Only vector maths leads here. The archive keeps the exact score, which misses the target.
        others = [other for other in progress.archive.entries if other.expr != entry.expr]
        return attrs.evolve(progress, archive=progress.archive.holding([*others, entry]))

    def _confirmed(self, entry: Entry) -> Entry | None:
        """With the score to report, or `None` if noise shows. Rare noise can give a lucky win."""
        scorer = self.scorer
        if not scorer.measure.can_run:
            return entry
        if not scorer.repeats([entry.expr] * TRIES, [entry.score] * TRIES, Round(self._audit)):
            return None
        (reported,) = self.reported([entry])
        is_exact = scorer.evaluator.vector_maths is None
        return None if is_exact and reported.score.value != entry.score.value else reported

    def add_counterexamples(self, expr: Expr[object]) -> bool:
        """Say whether a program had any."""
        if found := self.problem.counterexamples_of(expr, self.scorer.evaluator):
            self.scorer.replace(self.scorer.measure.extended(found))
        return bool(found)

    def concluded(self, progress: Progress, number: int) -> tuple[Progress, Sequence[Entry]]:
        """The progress at the end of the budget, and the best programs with the scores to report.

        No program is given where its score could only come out the same, and is so much work
        for the reference interpreter that it should wait until it is asked for.
        """
        scorer = self.scorer
        for _ in range(MAX_CHALLENGES):
            if entry := self.contender(progress):
                progress = self.challenge(progress, entry, number)
        if progress.solved_in is not None:
            return progress, [progress.best]
        work = (scorer.measure.case_count or 0) * progress.best.expr.size
        is_costly = work > _MOST_EAGER_STEPS or scorer.evaluator.route.name == "native"
        if not scorer.is_noisy and not scorer.changes and is_costly:
            return progress, ()
        for _ in range(MAX_CHALLENGES):
            leaders = progress.archive.top[: _NOISY_FINALISTS if scorer.is_noisy else 1]
            finalists = progress.archive.holding(self.reported(leaders)).top
            met = next((entry for entry in finalists if self.problem.is_met(entry.score)), None)
            if met is None:
                break
            if not self.add_counterexamples(met.expr):
                return _won(progress, met), [met]
        return progress, finalists

    def reported(self, entries: Sequence[Entry]) -> list[Entry]:
        """Some entries with the scores to report for them."""
        scorer = self.scorer
        scorer.calls += len(entries) * (TRIES if scorer.is_noisy else 1)
        return reported_scores(
            entries, scorer.measure, self.seed, scorer.is_noisy, self.interpreter
        )

    def _audited(self, population: Population, archive: Archive) -> Population:
        leading = population.individuals.take(population.order[: 8 * _AUDITS])
        audited = leading.take(archive.unknown(leading)[:_AUDITS])
        return Population(audited, self.in_full(audited), population.maximize)

    def in_full(self, exprs: Sequence[Expr[object]]) -> list[Score]:
        """Scores on all the cases. A noisy one that meets the target gives way to the reported."""
        scores = self.scorer.in_full(exprs, self._audit)
        if not self.scorer.is_noisy:
            return scores
        return [
            self.reported([Entry(expr, score, 0)])[0].score if self.problem.is_met(score) else score
            for expr, score in zip(exprs, scores, strict=True)
        ]


def _with_archive(
    progress: Progress, population: Population, number: int, goal: float | None
) -> Progress:
    if not len(population):
        return progress
    archive = progress.archive.merged(population, number)
    before, after = progress.archive.best_key, archive.best_key
    return attrs.evolve(
        progress,
        archive=archive,
        attempt=progress.attempt.after(population.best_key, number, goal),
        changed=progress.changed if before == after else number,
        improved=progress.improved if before and after and before[:-1] == after[:-1] else number,
    )


def _leader_and_others(population: Population, count: int, offset: int = 0) -> Population:
    """One that has no value is left out, since it may have hung or killed a worker."""
    leader = [index for index in population.order[:1] if population.invalid[index] < math.inf]
    return population.take([*leader, *(population.spread(count, offset) if count else ())])


def _won(progress: Progress, entry: Entry) -> Progress:
    solved_in = entry.generation if progress.solved_in is None else progress.solved_in
    return attrs.evolve(progress, winner=entry, solved_in=solved_in)
