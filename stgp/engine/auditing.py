"""Keeping the archive's scores true, and deciding when a program has won.

A fitness may turn out to be noisy, or may change, at any time. So a few programs are scored again
just after each generation is scored, where a difference means noise. A few more are scored again
just before the next generation, where a difference means a change.

A *full score* is taken on all the cases, and is a mean of several tries if scores are noisy. The
archive holds only full scores. A *contender* is a program that seems to meet the target. It is
*challenged*: searched for counterexamples, and scored by the reference interpreter. It wins only by
the score that the result will report.
"""

import functools
import math
from collections.abc import Sequence
from typing import Any

import attrs

from stgp.engine.archive import Archive, ArchiveEntry
from stgp.engine.generation import Attempt, Progress
from stgp.engine.result import reported_scores
from stgp.engine.streams import Purpose, stream
from stgp.evaluation.evaluator import Conditions
from stgp.evaluation.population import Population
from stgp.evaluation.problem import Problem
from stgp.evaluation.score import Score, as_costs
from stgp.evaluation.scorer import TRIES, Scorer
from stgp.interpreters.runners import Stream
from stgp.trees.expr import Expr

MAX_CHALLENGES = 10
"""The most contenders that are challenged in one generation."""

_AUDITED_PROGRAMS = 4
"""How many of a generation's best get full scores, when its own are noisy or on a sample."""
_NOISY_FINALISTS = 10
"""How many of the best programs are scored afresh at the end of a noisy run."""
_THOROUGH_CHECKS = 8
"""How many programs are scored again in the first generation, and after a change."""
_PROGRAMS_PER_CHECK = 200
"""The test for change scores one program again for each so many in the population."""
_MAX_EAGER_STEPS = 5000
"""Past this many steps, the reference interpreter scores the best only when it is read."""


@attrs.frozen
class Auditor:
    """Updates the progress with scores that have been checked.

    All full scores use one random stream, so that they are comparable. Reported scores use another,
    so that choosing the best does not bias them.
    """

    problem: Problem[..., Any]
    scorer: Scorer
    seed: int
    interpreter: str

    @property
    def _audit_stream(self) -> Stream:
        return stream(self.seed, 0, Purpose.AUDIT)

    @functools.cached_property
    def _target_cost(self) -> float | None:
        """The target's first part, signed so that lower is better, if the target is a value."""
        target = self.problem.target
        if target is None or callable(target):
            return None
        return as_costs(target if isinstance(target, tuple) else [target], self.problem.maximize)[0]

    @property
    def noisy_overhead(self) -> int:
        """The most calls that auditing a noisy fitness adds to a generation and to the result."""
        return TRIES * (_AUDITED_PROGRAMS + 1 + _NOISY_FINALISTS) if self.scorer.is_noisy else 0

    def finds_noise(self, population: Population, conditions: Conditions, thorough: bool) -> bool:
        """Score some of a generation again, and say whether this is the first sign of noise."""
        scorer = self.scorer
        if scorer.is_noisy or scorer.measure.is_trusted:
            return False
        if not thorough and (scorer.measure.case_count is not None or scorer.evaluator.snapshot()):
            # Cases are seldom noisy. If they are, `has_changed` will lead to a thorough test.
            return False
        sample = _leader_and_others(population, _THOROUGH_CHECKS - 1 if thorough else 0)
        self.scorer.is_noisy = not scorer.repeats(sample.exprs, sample.scores, conditions)
        return self.scorer.is_noisy

    def has_changed(
        self, progress: Progress, population: Population, conditions: Conditions, number: int
    ) -> bool:
        """Whether the fitness now differs from the one that scored a generation on `conditions`."""
        best = progress.best
        if self.scorer.is_noisy:
            return not best.score.invalid and not self._is_within_noise(best)
        count = min(_THOROUGH_CHECKS, 1 + len(population) // _PROGRAMS_PER_CHECK)
        sample = _leader_and_others(population, count, number)
        exprs, scores, first = list(sample.exprs), list(sample.scores), progress.archive.best
        is_comparable = conditions.sample is None and self.scorer.evaluator.vector_maths is None
        if is_comparable and first and first.has_value and first.expr not in exprs:
            exprs, scores = [*exprs, first.expr], [*scores, first.score]
        return not self.scorer.repeats(exprs, scores, conditions)

    def _is_within_noise(self, entry: ArchiveEntry) -> bool:
        """Whether an entry's score is as near to some new scores as those are to one another."""
        valid: list[tuple[float, ...]] = []
        for n in range(TRIES):
            self.scorer.calls += 1
            (score,) = self.scorer.evaluator.scores(
                [entry.expr], Conditions((n, *self._audit_stream))
            )
            if not score.invalid:
                valid.append(score.values)
                # More scores could only widen the range, so the first success is final.
                if all(map(_is_near, entry.score.values, zip(*valid, strict=False))):
                    return True
        return False

    def rescored(self, progress: Progress, number: int) -> Progress:
        """The progress with the archive scored again, and with no winner.

        This follows the discovery of noise, or a change to the fitness, cases or step limit.
        """
        archive = progress.archive
        kept = archive.entries
        if self.scorer.is_noisy:
            kept = [*archive.top[:_NOISY_FINALISTS], *archive.front]
        entries = {entry.expr: entry for entry in (*kept, progress.best)}
        # A program with no score may have hung or killed a worker, so it is not run again.
        again = [e for e, entry in entries.items() if entry.has_value or entry.score.halted]
        for expr, score in zip(again, self.in_full(again), strict=True):
            entries[expr] = attrs.evolve(entries[expr], score=score)
        return attrs.evolve(
            progress,
            archive=archive.with_only(list(entries.values())),
            attempt=Attempt(progress.attempt.began_in, None, number),
            improved_in=number,
            changed_in=number,
            winner=None,
            solved_in=None,
        )

    def update(
        self, progress: Progress, population: Population, conditions: Conditions, number: int
    ) -> Progress:
        """Add a scored generation to the archive."""
        if conditions.sample is not None or self.scorer.is_noisy:
            population = self._audited(
                population, progress.archive, is_sampled=conditions.sample is not None
            )
        progress = _with_archive(progress, population, number, self._target_cost)
        is_any_program_eligible = callable(self.problem.target) and not self.problem.counterexamples
        if is_any_program_eligible and progress.winner is None and not self.contender(progress):
            # A target that is a function may be met by a program that ranks too low to be archived.
            for index in population.order.tolist():
                if self.problem.is_met(score := population.scores[index]):
                    return self.challenge(
                        progress, ArchiveEntry(population.exprs[index], score, number), number
                    )
        return progress

    def contender(self, progress: Progress) -> ArchiveEntry | None:
        """The program that would win, or take the winner's place, if it passed a challenge."""
        problem, found = self.problem, progress.archive.best
        if problem.target is None:
            found = found if problem.counterexamples else None
        elif callable(problem.target):
            found = next((e for e in progress.archive.top if problem.is_met(e.score)), None)
        elif found and not problem.is_met(found.score):
            found = None
        return None if found and progress.winner and found.expr == progress.winner.expr else found

    def challenge(self, progress: Progress, entry: ArchiveEntry, number: int) -> Progress:
        """Test a contender: it wins, or adds counterexamples, or has its score corrected."""
        if self.add_counterexamples(entry.expr):
            challenged = (*progress.challenged, entry.expr)
            return attrs.evolve(self.rescored(progress, number), challenged=challenged)
        if self.problem.target is None:
            return attrs.evolve(progress, winner=entry)
        if not self.scorer.is_noisy:  # `in_full` has already confirmed a noisy score.
            if (confirmed := self._confirmed(entry)) is None:
                self.scorer.is_noisy = True
                return self.rescored(progress, number)
            entry = confirmed
        if self.problem.is_met(entry.score):
            return _with_winner(progress, entry)
        # Vectorised functions rounded in its favour. Archive its exact score, which is no win.
        others = [other for other in progress.archive.entries if other.expr != entry.expr]
        return attrs.evolve(progress, archive=progress.archive.with_only([*others, entry]))

    def _confirmed(self, entry: ArchiveEntry) -> ArchiveEntry | None:
        """The entry with the score to report, or `None` if its score varies, and so was luck."""
        scorer = self.scorer
        if not scorer.measure.can_run:
            return entry
        if not scorer.repeats(
            [entry.expr] * TRIES, [entry.score] * TRIES, Conditions(self._audit_stream)
        ):
            return None
        (reported,) = self.reported([entry])
        is_exact = scorer.evaluator.vector_maths is None
        return None if is_exact and reported.score.value != entry.score.value else reported

    def add_counterexamples(self, expr: Expr[object]) -> bool:
        """Add a program's counterexamples to the cases, and say whether it had any."""
        if found := self.problem.counterexamples_of(expr, self.scorer.evaluator):
            self.scorer.replace(self.scorer.measure.extended(found))
        return bool(found)

    def concluded(self, progress: Progress, number: int) -> tuple[Progress, Sequence[ArchiveEntry]]:
        """The progress at the end of the budget, and the best programs with the scores to report.

        The list is empty if the best score cannot change, and the reference interpreter would be
        slow to confirm it. `Result.best` then does that when it is first read.
        """
        scorer = self.scorer
        for _ in range(MAX_CHALLENGES):
            if entry := self.contender(progress):
                progress = self.challenge(progress, entry, number)
        if progress.solved_in is not None:
            return progress, [progress.best]
        work = (scorer.measure.case_count or 0) * progress.best.expr.size
        is_costly = work > _MAX_EAGER_STEPS or scorer.evaluator.route.name == "native"
        if not scorer.is_noisy and not scorer.changes and is_costly:
            return progress, ()
        for _ in range(MAX_CHALLENGES):
            leaders = progress.archive.top[: _NOISY_FINALISTS if scorer.is_noisy else 1]
            finalists = progress.archive.with_only(self.reported(leaders)).top
            met = next((entry for entry in finalists if self.problem.is_met(entry.score)), None)
            if met is None:
                break
            if not self.add_counterexamples(met.expr):
                return _with_winner(progress, met), [met]
        return progress, finalists

    def reported(self, entries: Sequence[ArchiveEntry]) -> list[ArchiveEntry]:
        """Some entries with the scores to report for them."""
        scorer = self.scorer
        scorer.calls += len(entries) * (TRIES if scorer.is_noisy else 1)
        return reported_scores(
            entries, scorer.measure, self.seed, scorer.is_noisy, self.interpreter
        )

    def _audited(self, population: Population, archive: Archive, is_sampled: bool) -> Population:
        """A few of a generation's best programs that are new to the archive, with full scores."""
        leading = population.take(population.order[: 8 * _AUDITED_PROGRAMS])
        rows = archive.new_among(leading.individuals)[:_AUDITED_PROGRAMS].tolist()
        if not is_sampled and archive.best_key and len(archive.top) >= _NOISY_FINALISTS:
            # A leader's one score is usually lucky. If even that is no record, its mean is none.
            keys = {r: self.problem.key(leading.scores[r], leading.exprs[r]) for r in rows[1:]}
            rows[1:] = [row for row, key in keys.items() if key < archive.best_key]
        audited = leading.take(rows).individuals
        return Population(audited, self.in_full(audited), population.maximize)

    def in_full(self, exprs: Sequence[Expr[object]]) -> list[Score]:
        """Full scores. A noisy one that meets the target is replaced by its reported score."""
        scores = self.scorer.in_full(exprs, self._audit_stream)
        if not self.scorer.is_noisy:
            return scores
        return [
            self.reported([ArchiveEntry(expr, score, 0)])[0].score
            if self.problem.is_met(score)
            else score
            for expr, score in zip(exprs, scores, strict=True)
        ]


def _with_archive(
    progress: Progress, population: Population, number: int, target_cost: float | None
) -> Progress:
    if not len(population):
        return progress
    archive = progress.archive.with_generation(population, number)
    before, after = progress.archive.best_key, archive.best_key
    return attrs.evolve(
        progress,
        archive=archive,
        attempt=progress.attempt.after(population.best_key, number, target_cost),
        changed_in=progress.changed_in if before == after else number,
        improved_in=progress.improved_in
        if before and after and before[:-1] == after[:-1]
        else number,
    )


def _is_near(old: float, new: Sequence[float]) -> bool:
    """Whether a number is within the range of some others, widened by its length on each side."""
    spread = max(new) - min(new) + 1e-9 * abs(old)
    return min(new) - spread <= old <= max(new) + spread


def _leader_and_others(population: Population, count: int, offset: int = 0) -> Population:
    """The best program and `count` others, to be scored again. All of them have a value."""
    leader = [index for index in population.order[:1] if population.invalid[index] < math.inf]
    return population.take([*leader, *(population.spread(count, offset) if count else ())])


def _with_winner(progress: Progress, entry: ArchiveEntry) -> Progress:
    solved_in = entry.generation if progress.solved_in is None else progress.solved_in
    return attrs.evolve(progress, winner=entry, solved_in=solved_in)
