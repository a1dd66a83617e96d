"""From a scored generation to the run's best programs, each judged in full and challenged."""

from collections.abc import Sequence
from typing import Any

import attrs

from stgp.fitness.judges import Round
from stgp.fitness.population import Population
from stgp.fitness.problem import Candidate, Problem
from stgp.fitness.scorer import Scorer, full_scores
from stgp.interpreters.runners import Stream
from stgp.search.archive import Archive, Entry
from stgp.search.generation import Attempt, Progress
from stgp.trees.expr import Expr

MAX_CHALLENGES = 10
"""How many would-be winners may be asked for counterexamples at one time."""

_AUDITS = 4
"""How many of a generation's best are scored in full, when its own scores are not."""


@attrs.frozen
class Standings:
    """`audit` is the one stream on which all full scores are taken, so that they compare."""

    problem: Problem[..., Any]
    scorer: Scorer
    audit: Stream

    def update(
        self, progress: Progress, population: Population, round: Round, number: int
    ) -> Progress:
        problem = self.problem
        if round.sample is not None or self.scorer.is_noisy:
            population = self._audited(population, progress.archive)
        archive = progress.archive.merged(population, number)
        if len(population):
            first = int(population.order[0])
            leader = problem.key(population.scores[first], population.exprs[first])
            progress = attrs.evolve(progress, attempt=progress.attempt.after(leader, number))
        progress = self._with_archive(progress, archive, number)
        if problem.counterexamples is None and progress.winner is None:
            # A target of the user's own making may be met by a program that is not the best.
            for index in population.order[: None if callable(problem.target) else 1].tolist():
                if problem.is_met(score := population.scores[index]):
                    return attrs.evolve(
                        progress, winner=Entry(population.exprs[index], score, number)
                    )
        return progress

    def has_won(self, progress: Progress) -> bool:
        """Whether the best program meets the target, and has no counterexample."""
        best = progress.archive.top[0]
        return self.problem.is_met(best.score) and not self._is_in_doubt(progress)

    def is_contender(self, progress: Progress) -> bool:
        """Whether the best program would win, but has yet to be asked for counterexamples."""
        problem, best = self.problem, progress.archive.top[0]
        return self._is_in_doubt(progress) and (
            problem.target is None or problem.is_met(best.score)
        )

    def challenge(self, progress: Progress, number: int) -> Progress:
        """Either the best program becomes the winner, or its counterexamples join the cases."""
        best = progress.archive.top[0]
        if not self.add_counterexamples(best.expr):
            return attrs.evolve(progress, winner=best)
        entries = progress.archive.entries
        scores = self.in_full([entry.expr for entry in entries]).scores
        fresh = [
            attrs.evolve(entry, score=score) for entry, score in zip(entries, scores, strict=True)
        ]
        return attrs.evolve(
            progress,
            archive=Archive.of(fresh, self.problem.maximize),
            attempt=Attempt(progress.attempt.began, None, number),
            improved=number,
            changed=number,
            challenged=(*progress.challenged, best.expr),
        )

    def add_counterexamples(self, expr: Expr[object]) -> bool:
        """Say whether a program had any."""
        find, primitives = self.problem.counterexamples, self.problem.primitives
        if found := list(find(Candidate(expr, primitives, self.scorer.judge))) if find else []:
            self.scorer.extend(found)
        return bool(found)

    def concluded(self, progress: Progress, number: int) -> Progress:
        """When the budget ends, the best is challenged without waiting for it to be polished."""
        for _ in range(MAX_CHALLENGES):
            if self.is_contender(progress):
                progress = self.challenge(progress, number)
        return progress

    def _is_in_doubt(self, progress: Progress) -> bool:
        cleared = (
            progress.winner is not None and progress.winner.expr == progress.archive.top[0].expr
        )
        return self.problem.counterexamples is not None and not cleared

    def _with_archive(self, progress: Progress, archive: Archive, number: int) -> Progress:
        key = self.problem.key
        before, after = (
            [key(e.score, e.expr) for e in a.top[:1]] for a in (progress.archive, archive)
        )
        return attrs.evolve(
            progress,
            archive=archive,
            changed=progress.changed if before == after else number,
            improved=progress.improved if before and before[0][:-1] == after[0][:-1] else number,
        )

    def _audited(self, population: Population, archive: Archive) -> Population:
        known = {entry.expr for entry in archive.entries}
        leading = population.order[: 8 * _AUDITS].tolist()
        ranked = dict.fromkeys(population.exprs[index] for index in leading)
        return self.in_full([expr for expr in ranked if expr not in known][:_AUDITS])

    def in_full(self, exprs: Sequence[Expr[object]]) -> Population:
        scorer = self.scorer
        scores = full_scores(scorer.judge, exprs, self.audit, scorer.is_noisy)
        return Population(exprs, scores, self.problem.maximize)
