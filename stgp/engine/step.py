"""The step from one generation to the next: migrate, select, vary, improve, evaluate, survive.

Last, the leader is validated. The step keeps no state. What it gives follows from the last
generation, the seed and the scores.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Sequence
from typing import NamedTuple

import attrs
import numpy as np

from stgp.engine.assessment import Assessment
from stgp.engine.generation import Attempt, Progress, RunState
from stgp.engine.reproduction import Reproduction
from stgp.engine.settings import Settings
from stgp.engine.streams import Purpose, generator
from stgp.engine.validation import Validator
from stgp.evaluation.context import Improver
from stgp.evaluation.population import Population
from stgp.operators.map_elites import MapElites
from stgp.operators.selection import Survival
from stgp.population.forest import Indexes
from stgp.population.individuals import Individuals
from stgp.population.numbering import Numbering


class Proposal(NamedTuple):
    """A generation that is ready to be scored.

    `islands` has the count of each island's programs. Under a `Survival`, each island's parents
    come before its children, and `parents` has them all with their old scores.
    """

    number: int
    programs: Individuals
    islands: Sequence[int]
    parents: Population | None
    progress: Progress


@attrs.frozen
class Step:
    """The stages of a run. `restarts` says that a population which is stuck is replaced."""

    settings: Settings
    reproduction: Reproduction
    improver: Improver | None
    assessment: Assessment
    validator: Validator | None
    restarts: bool

    def __call__(self, last: RunState | None) -> RunState:
        return self.complete(self.propose(last))

    def propose(self, last: RunState | None) -> Proposal:
        """The stages up to evaluation. Without a last generation, this is the first."""
        if last is None:
            return self._start(0, self.assessment.no_progress)
        number, progress = last.number + 1, self.assessment.follow(last)
        patience = self.settings.restart
        if self.restarts and patience and progress.attempt.is_stuck(last.number, patience):
            return self._start(number, attrs.evolve(progress, attempt=Attempt(number), probes=()))
        if self.settings.case_sampling:
            probes = self.assessment.sampler.probes(number, last.population, progress.probes)
            progress = attrs.evolve(progress, probes=probes)
        islands, broods = self.migrate(last.population, number), []
        for island, (parents, size) in enumerate(zip(islands, self._island_sizes, strict=True)):
            rng = generator(self.settings.seed, number, Purpose.BREEDING, island)
            broods.append(self.reproduction.select_and_vary(parents, size, rng))
        broods, progress = self.improve(broods, last.population, number, progress)
        if not self.settings.has_survival:
            return Proposal(number, Individuals.joined(broods), self._island_sizes, None, progress)
        pairs = list(zip((parents.individuals for parents in islands), broods, strict=True))
        programs = Individuals.joined(list(itertools.chain.from_iterable(pairs)))
        counts = [len(parents) + len(brood) for parents, brood in pairs]
        return Proposal(number, programs, counts, last.population, progress)

    def complete(self, proposal: Proposal) -> RunState:
        """The stages from evaluation on."""
        number, programs, islands, parents, progress = proposal
        scored, progress = self.assessment.evaluate(number, programs, len(parents or ()), progress)
        if parents and len(scored) < len(programs):  # Time ran out, which must lose no parent.
            scored, islands = Population.joined([parents, scored]), [len(parents) + len(scored)]
        population = self.survive(scored, islands)
        if isinstance(self.settings.selection, MapElites):
            progress = attrs.evolve(progress, births=_births(population, proposal))
        state = RunState(number, population, progress)
        return state._replace(progress=self.validator(state)) if self.validator else state

    def migrate(self, population: Population, number: int) -> list[Population]:
        """The islands. Every so often, each one's best take the places of the next one's worst."""
        settings = self.settings
        if settings.islands == 1:
            return [population]
        # A generation that ran out of time may be short, and then some programs serve twice.
        rows = np.arange(settings.population) % len(population)
        islands = list(map(population.take, np.split(rows, np.cumsum(self._island_sizes[:-1]))))
        if number == 1 or (number - 1) % settings.migration_interval:
            return islands
        return list(map(self._with_migrants, islands, [islands[-1], *islands]))

    def improve(
        self, broods: list[Individuals], parents: Population | None, number: int, progress: Progress
    ) -> tuple[list[Individuals], Progress]:
        """Each island's children after local search, whose evaluations count."""
        if self.improver is None:
            return broods, progress
        context = self.assessment.context(number, parents, progress)
        children, evaluations = self.improver(Individuals.joined(broods), context)
        spans = itertools.pairwise(itertools.accumulate(map(len, broods), initial=0))
        progress = attrs.evolve(progress, evaluations=progress.evaluations + evaluations)
        return [children[start:end] for start, end in spans], progress

    def survive(self, scored: Population, islands: Sequence[int]) -> Population:
        """Under a `Survival`, those who keep a place on each island; otherwise everyone."""
        survival = self.settings.selection
        if not isinstance(survival, Survival):
            return scored
        if len(islands) == 1 or len(scored) < sum(islands):
            return scored.take(survival.survivors(scored, self.settings.population))
        parts = np.split(np.arange(len(scored)), np.cumsum(islands[:-1]))
        kept = [
            rows[survival.survivors(scored.take(rows), size)]
            for rows, size in zip(parts, self._island_sizes, strict=True)
        ]
        return scored.take(np.concatenate(kept))

    def _start(self, number: int, progress: Progress) -> Proposal:
        settings, given = self.settings, () if number else self.reproduction.initial
        count = min(settings.population, settings.evaluations or settings.population)
        rng = generator(settings.seed, number, Purpose.BREEDING)
        brood = self.reproduction.generate(given, count, rng)
        (programs,), progress = self.improve([brood], None, number, progress)
        return Proposal(number, programs, self._island_sizes, None, progress)

    @functools.cached_property
    def _island_sizes(self) -> list[int]:
        population, count = self.settings.population, self.settings.islands
        return [len(range(island, population, count)) for island in range(count)]

    def _with_migrants(self, home: Population, neighbour: Population) -> Population:
        count = min(self.settings.migrants, len(home) - 1)
        stayers = home.take(np.sort(home.order[: len(home) - count]))
        return Population.joined([stayers, neighbour.take(neighbour.order[:count])])


def _births(population: Population, proposal: Proposal) -> Indexes:
    """The generation in which each program joined the population."""
    parents, earlier = proposal.parents, proposal.progress.births
    if parents is None or earlier is None:
        return np.full(len(population), proposal.number)
    numbering = Numbering(len(parents) + len(population))
    births = np.full(numbering.most, proposal.number)
    births[numbering.add(parents.individuals.fingerprints)[0]] = earlier
    return births[numbering.add(population.individuals.fingerprints)[0]]
