"""The search for one formula."""

from __future__ import annotations

import functools
import math
import time
from collections.abc import Callable, Iterator
from typing import Any

import attrs
import numpy as np

from stgp.compiler.errors import UnsupportedError
from stgp.engine.folder.checkpointer import Checkpointer
from stgp.engine.generation import Generation
from stgp.engine.run import Run
from stgp.engine.settings import Settings
from stgp.errors import require_whole
from stgp.evaluation.problem import Problem
from stgp.interpreters.columns.arrays import Arrays
from stgp.interpreters.columns.blocks import Blocks
from stgp.interpreters.columns.evaluator import ColumnEvaluator, pure_calls
from stgp.interpreters.threads import Threads
from stgp.operators.pareto import Nsga2
from stgp.primitive_set import PrimitiveSet
from stgp.storage import StrPath
from stgp.tables import algebra, language
from stgp.tables.choosing import Candidate, Link, front_of, logistic, price_of, weighted
from stgp.tables.features import Columns
from stgp.tables.intervals import ranges_of
from stgp.tables.language import Nodes, sum_of
from stgp.tables.polishing import ROUNDING, Polisher
from stgp.tables.solver import EXACT, Floats, Solver, Terms
from stgp.tables.variation import Editor, cross
from stgp.tables.workshop import Workshop, printed_size
from stgp.types.terms import FLOAT
from stgp.variation.space import Space

_LINKS = tuple(Link(power, True) for power in (1, -1, 2, -2, 0))
_STINT = 30
"""The generations of a search before another has a turn."""
_CLEAN = 0.01
"""An error below which the data may follow some law exactly."""
_SETTLING = 6
_MAX_DEPTH = 100


@attrs.frozen(kw_only=True)
class Options:
    """See `fit`."""

    seed: int
    seconds: float | None
    generations: int | None
    population: int
    max_size: int
    workers: int | None
    out: StrPath | None
    force: bool

    def __attrs_post_init__(self) -> None:
        Settings.of(
            {n: getattr(self, n) for n in ("seconds", "generations", "population", "workers")}
        )
        require_whole("max_size", self.max_size, 7, 300)


@attrs.frozen
class Outcome:
    """`generation` is that of the main search when it ended."""

    chosen: Nodes
    front: list[Nodes]
    evaluations: int
    generation: int
    interrupted: bool


class Hunt:
    """One long search on the target itself. While the data looks clean, short ones on each link
    take turns with it, and any formula that proves exact ends them all."""

    def __init__(
        self,
        primitives: PrimitiveSet[..., float],
        columns: Columns,
        target: Floats,
        is_class: bool,
        options: Options,
    ) -> None:
        self._primitives, self._columns, self._target = primitives, columns, target
        self._is_class, self._options = is_class, options
        self._calls, self._ranges = pure_calls(primitives.grammar), ranges_of(columns)
        self._polisher = Polisher(self._evaluator(), primitives.grammar, target, self._ranges)
        self._candidates: list[Candidate] = []
        self._evaluations = self._generations = 0
        self._deadline = math.inf

    def run(self, watch: Callable[[Generation[..., Any]], object]) -> Outcome:
        options, interrupted = self._options, False
        main, workshop = self._search(Link(), 0)
        self._deadline = time.monotonic() + (options.seconds or math.inf)
        checkpointer = Checkpointer.create(main, None) if options.out else None
        try:
            for turn, generation in enumerate(main):
                watch(generation)
                if checkpointer:
                    checkpointer.keep_up()
                if self._is_over() or self._is_exact(generation, workshop, Link()):
                    break
                if turn % (4 * _STINT) == _STINT and self._try_links(
                    generation, turn // (4 * _STINT)
                ):
                    break
        except KeyboardInterrupt:
            if main.latest is None:
                raise
            interrupted = True
        finally:
            if checkpointer:
                checkpointer.close()
        assert main.latest is not None
        self._collect(main.latest, workshop, Link())
        return self._outcome(main.latest.number, interrupted)

    def _is_over(self) -> bool:
        """Count a generation, and say whether a budget is spent."""
        self._generations += 1
        most = self._options.generations
        return time.monotonic() > self._deadline or (most is not None and self._generations > most)

    def _evaluator(self) -> ColumnEvaluator:
        try:
            return Blocks.of(self._calls, self._columns, Threads(self._options.workers))
        except UnsupportedError:  # NumPy's can call a primitive that does not compile.
            return Arrays(self._calls, self._columns)

    @functools.cached_property
    def _side_evaluator(self) -> ColumnEvaluator:
        return self._evaluator()

    def _search(self, link: Link, number: int) -> tuple[Run[..., Any], Workshop]:
        options, grammar = self._options, self._primitives.grammar
        evaluator = self._side_evaluator if number else self._evaluator()
        target, weights = link.target(self._target)
        solver = Solver.of(evaluator, grammar, self._columns, target, weights)
        size = min(options.max_size, 50) if number else options.max_size
        workshop = Workshop(self._primitives, solver, self._ranges, size)
        unary = [
            c for c in self._calls if c.params == (FLOAT,) == (c.type,) and c is not language.SQUARE
        ]
        editor = Editor(grammar.vocabulary.variables, unary, self._ranges)
        seeds = [sum_of(terms) for terms in self._seeds(workshop, target)]
        seeds += editor.curves(options.population // 4)
        space = Space.of(self._primitives, max_depth=_MAX_DEPTH, max_size=size)
        seeds = [seed for seed in seeds if seed in space][: options.population]
        settings = Settings(
            seed=options.seed + (number << 64),
            population=options.population,
            generations=2**62,
            max_size=size,
            max_depth=_MAX_DEPTH,
            initial=workshop.tuned(seeds, space),
            generation=editor.generate,
            selection=Nsga2(),
            breeding=workshop,
            crossover=cross,
            crossover_rate=0.25,
            mutation=editor.mutation,
            workers=1,
            out=None if number else options.out,
            force=options.force,
        )
        return Run(Problem.of(workshop, {"target": None}), settings), workshop

    def _seeds(self, workshop: Workshop, target: Floats) -> Iterator[Terms]:
        """The nearest power law; then linear models, grown by the most useful column each time."""
        variables = self._primitives.grammar.vocabulary.variables
        positive = [v for v in variables if v.type == FLOAT and self._ranges[v.name][0] > 0]
        if positive and abs(target).min() > 0:
            logs = np.column_stack(
                [*(np.log(self._columns[v.name]) for v in positive), np.ones(len(target))]
            )
            exponents = np.linalg.lstsq(logs, np.log(abs(target)))[0][:-1].clip(-6, 6)
            for whole in np.rint(exponents), np.trunc(1.05 * exponents):
                if whole.any():
                    yield (
                        algebra.product(
                            1.0, {(v,): int(n) for v, n in zip(positive, whole, strict=True)}
                        ),
                    )
        plain: list[Nodes] = [
            (v,) if v.type == FLOAT else (language.WHEN, v, language.ONE) for v in variables
        ]
        terms: Terms = ()
        while plain and printed_size(terms) + 6 <= workshop.max_size:
            errors = [
                one.error for one in workshop.solver.solve([(*terms, term) for term in plain])
            ]
            yield (terms := (*terms, plain.pop(int(np.argmin(errors)))))

    def _try_links(self, main: Generation[..., Any], cycle: int) -> bool:
        """Say whether the hunt is over."""
        if self._is_class or main.progress.best.score.values[0] > _CLEAN:
            return False
        magnitudes = abs(self._target)
        has_one_sign = self._target.min() > 1e-70 or self._target.max() < -1e-70
        for number, link in enumerate(
            _LINKS if has_one_sign and magnitudes.max() < 1e70 else _LINKS[:1], 1
        ):
            search, workshop = self._search(link, len(_LINKS) * cycle + number)
            for generation in search:
                is_over = self._is_over() or self._is_exact(generation, workshop, link)
                is_close = generation.record.best == EXACT and generation.number < 4 * _STINT
                if is_over or (generation.number >= _STINT * (1 + cycle % 2) and not is_close):
                    break
            self._collect(generation, workshop, link)
            if is_over:
                return True
        return False

    def _is_exact(self, generation: Generation[..., Any], workshop: Workshop, link: Link) -> bool:
        """Once the search has had a little time to shrink its best, that is fitted closely."""
        best = generation.progress.best
        if (
            best.score.value != EXACT
            or generation.number - generation.progress.changed != _SETTLING
        ):
            return False
        found = self._candidate(workshop.terms(best.expr), workshop, link)
        return found is not None and (
            self._is_class or self._polisher.error(found.nodes) <= ROUNDING
        )

    def _collect(self, generation: Generation[..., Any], workshop: Workshop, link: Link) -> None:
        archive = generation.progress.archive
        self._evaluations += generation.evaluations
        programs = [workshop.terms(entry.expr) for entry in archive.front]
        if (
            link.is_relative
        ):  # It was not fitted for the real error, so it counts only if near exact.
            programs = (
                programs[: sum(entry.score.values[0] < 1e-6 for entry in archive.front)][-3:]
                + programs[:1]
            )
        else:
            programs += self._seeds(workshop, self._target)
        found = (self._candidate(terms, workshop, link) for terms in dict.fromkeys(programs))
        self._candidates += filter(None, found)

    def _candidate(self, terms: Terms, workshop: Workshop, link: Link) -> Candidate | None:
        (solved,), rows, polisher = (
            workshop.solver.solve([terms]),
            len(self._target),
            self._polisher,
        )
        if solved.error == math.inf:
            return None
        if self._is_class:
            return logistic(
                terms, lambda trees: polisher.outputs(trees).values.copy(), self._target
            )
        is_close = solved.error < 1e-8
        negligible = 1e-4 * float(np.median(abs(link.target(self._target)[0]))) if is_close else 0.0
        options = []
        for least in dict.fromkeys([negligible, 0.0]):
            nodes = attrs.evolve(link, is_relative=link.is_relative or is_close).formula(
                weighted(terms, solved, least), self._target[0], self._ranges
            )
            nodes = polisher.fitted(nodes) if is_close or link.is_relative else nodes
            if polisher.is_sound(nodes) and len(nodes) <= self._options.max_size:
                misfit = rows * math.log(polisher.error(nodes))
                options.append(Candidate(nodes, misfit, price_of(terms, rows) + len(nodes) / 100))
        return min(options, key=lambda one: one.length, default=None)

    def _outcome(self, generation: int, interrupted: bool) -> Outcome:
        polisher, mean = self._polisher, float(self._target.mean())
        if self._is_class:
            flat = logistic(
                (), lambda trees: np.zeros((len(trees), len(self._target))), self._target
            )
        else:
            nodes = (language.number(mean),)
            flat = Candidate(nodes, len(self._target) * math.log(polisher.error(nodes)), 0.0)
        candidates = [flat, *self._candidates]
        best = min(candidates, key=lambda one: one.length)
        chosen = best.nodes if self._is_class else polisher.snapped(polisher.fitted(best.nodes))
        front = front_of(
            [attrs.evolve(best, nodes=chosen), *(one for one in candidates if one is not best)]
        )
        shown = [
            one.nodes if self._is_class else polisher.rounded(one.nodes)
            for one in front
            if one.nodes != chosen
        ]
        return Outcome(
            chosen,
            sorted([*shown, chosen], key=len),
            self._evaluations,
            generation,
            interrupted,
        )
