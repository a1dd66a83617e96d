"""From a scored generation to the run's best programs, each judged in full and challenged."""

from collections.abc import Sequence

import attrs

from stgp.fitness.judges import Round
from stgp.fitness.population import Population
from stgp.fitness.scorer import Scorer, full_scores
from stgp.interpreters.runners import Stream
from stgp.search.archive import Archive, Entry
from stgp.search.generation import Progress
from stgp.trees.expr import Expr

_AUDITS = 4
"""How many of a generation's best are scored in full, when its own scores are not."""


@attrs.frozen
class Standings:
    """`audit` is the one stream on which all full scores are taken, so that they compare."""

    scorer: Scorer
    audit: Stream

    def update(
        self, progress: Progress, population: Population, round: Round, number: int
    ) -> Progress:
        if round.sample is not None or self.scorer.is_noisy:
            population = self._audited(population, progress.archive)
        archive = progress.archive.merged(population, number)
        before = progress.archive.top[:1]
        key = self.scorer.problem.key
        same = (
            before
            and key(before[0].score, before[0].expr)[:-1]
            == key(archive.top[0].score, archive.top[0].expr)[:-1]
        )
        return attrs.evolve(
            progress, archive=archive, improved=progress.improved if same else number
        )

    def contender(
        self, progress: Progress, population: Population, round: Round, number: int
    ) -> Entry | None:
        """The program that would win if nothing spoke against it."""
        problem, best = self.scorer.problem, progress.archive.top[0]
        if problem.is_met(best.score) or problem.target is None:
            return best
        if (
            callable(problem.target)
            and progress.winner is None
            and round.sample is None
            and not self.scorer.is_noisy
        ):
            # A target of the user's own making may be met by a program that is not the best.
            for index in population.order.tolist():
                if problem.is_met(population.scores[index]):
                    return Entry(population.exprs[index], population.scores[index], number)
        return None

    def rescored(self, archive: Archive) -> Archive:
        entries = archive.entries
        scores = self._in_full([entry.expr for entry in entries]).scores
        fresh = [
            attrs.evolve(entry, score=score) for entry, score in zip(entries, scores, strict=True)
        ]
        return Archive.of(fresh, self.scorer.problem.maximize)

    def _audited(self, population: Population, archive: Archive) -> Population:
        known = {entry.expr for entry in archive.entries}
        ranked = dict.fromkeys(
            population.exprs[index] for index in population.order[: 8 * _AUDITS].tolist()
        )
        return self._in_full([expr for expr in ranked if expr not in known][:_AUDITS])

    def _in_full(self, exprs: Sequence[Expr[object]]) -> Population:
        scorer = self.scorer
        scores = full_scores(scorer.judge, exprs, self.audit, scorer.is_noisy)
        return Population(exprs, scores, scorer.problem.maximize)
