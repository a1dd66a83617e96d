"""The step from one generation to the next: migrate, select, vary, improve, evaluate, survive.

Then the generation's best program is validated. A step maps one immutable `RunState` to the next,
and holds no random state. What it learns about the fitness is kept in `Assessment`: the
counterexamples and step limit in force, whether scores are noisy, the cache, and the count of
calls. So the states of a run must be stepped in order, each once.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Sequence
from typing import NamedTuple

import attrs
import numpy as np

from stgp.aliases import Indexes
from stgp.engine.assessment import Assessment
from stgp.engine.generation import Attempt, Progress, RunState
from stgp.engine.reproduction import Reproduction
from stgp.engine.settings import Settings
from stgp.engine.streams import Purpose, generator
from stgp.engine.validation import Validator
from stgp.evaluation.improver import Improver
from stgp.evaluation.population import Population
from stgp.operators.map_elites import MapElites
from stgp.operators.selection import Survival
from stgp.population.individuals import Individuals
from stgp.population.numbering import Numbering


class Proposal(NamedTuple):
    """A generation that is ready to be scored.

    `islands` has the number of programs on each island. Under a `Survival`, each island's parents
    come before its children in `programs`, and `parents` has all the parents with their old scores.
    """

    number: int
    programs: Individuals
    islands: Sequence[int]
    parents: Population | None
    progress: Progress


@attrs.frozen
class Step:
    """The stages of a run. With `restarts`, a population that is stuck is replaced by a new one."""

    settings: Settings
    reproduction: Reproduction
    improver: Improver | None
    assessment: Assessment
    validator: Validator | None
    restarts: bool

    def __call__(self, last: RunState | None) -> RunState:
        return self.complete(self.propose(last))

    def propose(self, last: RunState | None) -> Proposal:
        """Run the stages before evaluation. With no last generation, make the first."""
        if last is None:
            return self._propose_new_population(0, self.assessment.initial_progress)
        number, progress = last.number + 1, self.assessment.refreshed(last)
        patience = self.settings.restart
        if self.restarts and patience and progress.attempt.is_stuck(last.number, patience):
            return self._propose_new_population(
                number, attrs.evolve(progress, attempt=Attempt(number), probes=())
            )
        if self.settings.case_sampling:
            probes = self.assessment.sampler.probes(number, last.population, progress.probes)
            progress = attrs.evolve(progress, probes=probes)
        islands, children = self.migrate(last.population, number), []
        for island, (parents, size) in enumerate(zip(islands, self._island_sizes, strict=True)):
            rng = generator(self.settings.seed, number, Purpose.BREEDING, island)
            children.append(self.reproduction.select_and_vary(parents, size, rng))
        children, progress = self.improve(children, last.population, number, progress)
        if not self.settings.has_survival:
            return Proposal(
                number, Individuals.joined(children), self._island_sizes, None, progress
            )
        pairs = list(zip((parents.individuals for parents in islands), children, strict=True))
        programs = Individuals.joined(list(itertools.chain.from_iterable(pairs)))
        counts = [len(parents) + len(offspring) for parents, offspring in pairs]
        return Proposal(number, programs, counts, last.population, progress)

    def complete(self, proposal: Proposal) -> RunState:
        """Run evaluation and the stages after it."""
        number, programs, islands, parents, progress = proposal
        scored, progress = self.assessment.evaluate(number, programs, len(parents or ()), progress)
        if parents and len(scored) < len(programs):  # Time ran out; keep every parent.
            scored, islands = Population.joined([parents, scored]), [len(parents) + len(scored)]
        population = self.survive(scored, islands)
        if isinstance(self.settings.selection, MapElites):
            progress = attrs.evolve(progress, births=_births(population, proposal))
        state = RunState(number, population, progress)
        return state._replace(progress=self.validator(state)) if self.validator else state

    def migrate(self, population: Population, number: int) -> list[Population]:
        """The islands. At intervals, each one's best replace the next one's worst."""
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
        self,
        children: list[Individuals],
        parents: Population | None,
        number: int,
        progress: Progress,
    ) -> tuple[list[Individuals], Progress]:
        """Each island's children after local search, and the progress with its evaluations."""
        if self.improver is None:
            return children, progress
        context = self.assessment.context(number, parents, progress)
        improved, evaluations = self.improver(Individuals.joined(children), context)
        spans = itertools.pairwise(itertools.accumulate(map(len, children), initial=0))
        progress = attrs.evolve(progress, evaluations=progress.evaluations + evaluations)
        return [improved[start:end] for start, end in spans], progress

    def survive(self, scored: Population, islands: Sequence[int]) -> Population:
        """Under a `Survival`, the programs that keep a place on each island; otherwise all."""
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

    def _propose_new_population(self, number: int, progress: Progress) -> Proposal:
        settings, given = self.settings, () if number else self.reproduction.initial
        count = min(settings.population, settings.evaluations or settings.population)
        rng = generator(settings.seed, number, Purpose.BREEDING)
        offspring = self.reproduction.generate(given, count, rng)
        (programs,), progress = self.improve([offspring], None, number, progress)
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
