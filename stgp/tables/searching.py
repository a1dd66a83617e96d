"""The search for one formula."""

from __future__ import annotations

import math
import time
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import attrs
import numpy as np

from stgp import Generation, Problem, Result, evolve
from stgp.constants import ROUNDING, Dataset, SumRegression
from stgp.operators import Nsga2, Space, pareto_front
from stgp.storage import StrPath
from stgp.tables import algebra, language, specification
from stgp.tables.choosing import Formula, Link, logistic, penalty_of, weighted
from stgp.tables.features import Columns
from stgp.tables.intervals import ranges_of
from stgp.tables.language import Floats, Nodes, Terms, sum_of
from stgp.tables.polishing import Polisher
from stgp.tables.specification import FormulaOptions, Front
from stgp.tables.terms import EXACT, TermFitter, printed_size
from stgp.tables.variation import Editor, cross
from stgp.types.terms import FLOAT

_LINKS = tuple(Link(power, True) for power in (1, -1, 2, -2, 0))
_TURN = 30
"""The generations of a search on one link before the next has a turn."""
_CLEAN = 0.01
"""An error below which the data may follow some law exactly."""
_SETTLING = 6
"""The generations that an exact program is given to shrink."""
_MAX_DEPTH = 100
_MAX_SIZE_ON_A_LINK = 50


@attrs.frozen(kw_only=True)
class FitSettings:
    """See `fit`."""

    seed: int
    seconds: float | None
    generations: int | None
    population: int
    max_size: int
    out: StrPath | None
    force: bool


@attrs.frozen
class FoundFormulas:
    """`front` is in order of size. `generation` is that of the main search when it ended."""

    chosen: Nodes
    front: list[Nodes]
    evaluations: int
    generation: int
    interrupted: bool


class FormulaSearch:
    """One long run on the target itself, and short ones on each link while the data looks clean.

    They share one budget, and a formula that proves exact ends them all.
    """

    def __init__(
        self,
        dataset: Dataset,
        columns: Columns,
        target: Floats,
        is_class: bool,
        settings: FitSettings,
    ) -> None:
        self._dataset, self._columns, self._target = dataset, columns, target
        self._is_class, self._settings = is_class, settings
        self._primitives, self._ranges = dataset.primitives, ranges_of(columns)
        self._polisher = Polisher(dataset, target, self._ranges)
        self._formulas: list[Formula] = []
        self._evaluations = self._generations = 0
        self._deadline, self._is_finished = math.inf, False

    def run(self, watch: Callable[[Generation[..., Any]], object]) -> FoundFormulas:
        self._deadline = time.monotonic() + (self._settings.seconds or math.inf)

        def try_links(generation: Generation[..., Any]) -> bool:
            cycle, turn = divmod(generation.number, 4 * _TURN)
            if turn == _TURN and generation.progress.best.score.values[0] <= _CLEAN:
                self._evolve_on_links(cycle)
            return self._is_finished

        result = self._evolve(Link(), 0, try_links, watch)
        return self._found(result.history[-1].generation, result.stopped == "interrupted")

    def _evolve_on_links(self, cycle: int) -> None:
        def is_turn_over(generation: Generation[..., Any]) -> bool:
            is_close = generation.record.best == EXACT and generation.number < 4 * _TURN
            return generation.number >= _TURN * (1 + cycle % 2) and not is_close

        has_one_sign = self._target.min() > 1e-70 or self._target.max() < -1e-70
        links = _LINKS if has_one_sign and abs(self._target).max() < 1e70 else _LINKS[:1]
        for number, link in enumerate(() if self._is_class else links, len(_LINKS) * cycle + 1):
            if self._evolve(link, number, is_turn_over).stopped == "interrupted":
                raise KeyboardInterrupt
            if self._is_finished:
                break

    def _evolve(
        self,
        link: Link,
        number: int,
        own_stop: Callable[[Generation[..., Any]], bool],
        watch: Callable[[Generation[..., Any]], object] | None = None,
    ) -> Result[..., float]:
        """Make the run of some number, which is 0 for the main one, and keep its formulas."""
        settings, variables = self._settings, self._primitives.grammar.vocabulary.variables
        size = min(settings.max_size, _MAX_SIZE_ON_A_LINK) if number else settings.max_size
        space = Space.of(self._primitives, max_depth=_MAX_DEPTH, max_size=size)
        target, weights = link.target(self._target)
        fitter = TermFitter(SumRegression(self._dataset, target, weights), self._ranges, space)
        calls = (call for call in self._dataset.calls if call is not language.SQUARE)
        unary = [call for call in calls if call.params == (FLOAT,) == (call.type,)]
        editor = Editor(variables, unary, self._ranges)
        seeds = list(map(sum_of, self._seeds(fitter, target)))
        seeds += editor.curves(settings.population // 4)

        def stop(generation: Generation[..., Any]) -> bool:
            if watch:
                watch(generation)
            self._generations += 1
            self._is_finished = self._is_budget_spent or self._is_exact(generation, fitter, link)
            return self._is_finished or own_stop(generation)

        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "No program was valid")
            result = evolve(
                Problem.from_batches(self._primitives, fitness=fitter.scores),
                seed=settings.seed + (number << 64),
                population=settings.population,
                generations=2**62,
                stop=stop,
                max_size=size,
                max_depth=_MAX_DEPTH,
                initial=[seed for seed in seeds if seed in space][: settings.population],
                generation=editor.generate,
                selection=Nsga2(),
                crossover=cross,
                crossover_rate=0.25,
                mutation=editor.mutation,
                improve=fitter.improve,
                workers=1,
                out=None if number else settings.out,
                force=settings.force,
            )
        self._collect(result, fitter, link)
        return result

    @property
    def _is_budget_spent(self) -> bool:
        most = self._settings.generations
        return time.monotonic() > self._deadline or (most is not None and self._generations > most)

    def _seeds(self, fitter: TermFitter, target: Floats) -> Iterator[Terms]:
        """The nearest power law; then linear models, grown by the most useful column each time."""
        variables = self._primitives.grammar.vocabulary.variables
        positive = [v for v in variables if v.type == FLOAT and self._ranges[v.name][0] > 0]
        if positive and abs(target).min() > 0:
            logs = np.column_stack(
                [*(np.log(self._columns[v.name]) for v in positive), np.ones(len(target))]
            )
            exponents = np.linalg.lstsq(logs, np.log(abs(target)))[0][:-1].clip(-6, 6)
            for integers in np.rint(exponents), np.trunc(1.05 * exponents):
                if integers.any():
                    pairs = zip(positive, integers, strict=True)
                    yield (algebra.product(1.0, {(v,): int(n) for v, n in pairs}),)
        plain: list[Nodes] = [
            (v,) if v.type == FLOAT else (language.WHEN, v, language.ONE) for v in variables
        ]
        terms: Terms = ()
        while plain and printed_size(terms) + 6 <= fitter.space.max_size:
            errors = [one.error for one in fitter.fit([(*terms, term) for term in plain])]
            yield (terms := (*terms, plain.pop(int(np.argmin(errors)))))

    def _is_exact(self, generation: Generation[..., Any], fitter: TermFitter, link: Link) -> bool:
        """Once the search has had a little time to shrink its best, that is fitted closely."""
        best, age = generation.progress.best, generation.number - generation.progress.changed
        if best.score.value != EXACT or age != _SETTLING:
            return False
        found = self._formula(fitter.terms(best.expr), fitter, link)
        return found is not None and (
            self._is_class or self._polisher.error(found.nodes) <= ROUNDING
        )

    def _collect(self, result: Result[..., float], fitter: TermFitter, link: Link) -> None:
        front = result.archive.front
        self._evaluations += result.evaluations
        programs = [fitter.terms(entry.expr) for entry in front]
        if link.is_relative:  # They were not fitted for the real error, so most are of no use.
            nearly_exact = programs[: sum(entry.score.values[0] < 1e-6 for entry in front)]
            programs = nearly_exact[-3:] + programs[:1]
        else:
            programs += self._seeds(fitter, self._target)
        found = (self._formula(terms, fitter, link) for terms in dict.fromkeys(programs))
        self._formulas += filter(None, found)

    def _formula(self, terms: Terms, fitter: TermFitter, link: Link) -> Formula | None:
        (fit,), rows, polisher = fitter.fit([terms]), len(self._target), self._polisher
        if fit.error == math.inf:
            return None
        if self._is_class:
            return logistic(terms, polisher.outputs, self._target)
        is_close, options = fit.error < 1e-8, []
        negligible = 1e-4 * float(np.median(abs(link.target(self._target)[0]))) if is_close else 0.0
        inverse = attrs.evolve(link, is_relative=link.is_relative or is_close)
        for intercept in [0.0] * (0 < abs(fit.intercept) <= negligible) + [fit.intercept]:
            summands = weighted(terms, fit.coefficients, intercept)
            nodes = inverse.formula(summands, self._target[0], self._ranges)
            nodes = polisher.fitted(nodes) if inverse.is_relative else nodes
            if polisher.is_defined(nodes) and len(nodes) <= self._settings.max_size:
                deviance = rows * math.log(polisher.error(nodes))
                options.append(Formula(nodes, deviance, penalty_of(terms, rows) + len(nodes) / 100))
        return min(options, key=lambda one: one.length, default=None)

    def _found(self, generation: int, interrupted: bool) -> FoundFormulas:
        polisher, rows = self._polisher, len(self._target)
        if self._is_class:
            flat = logistic((), lambda trees: np.zeros((len(trees), rows)), self._target)
        else:
            nodes = (language.number(float(self._target.mean())),)
            flat = Formula(nodes, rows * math.log(polisher.error(nodes)), 0.0)
        best = min([flat, *self._formulas], key=lambda one: one.length)
        chosen = best.nodes if self._is_class else polisher.snapped(polisher.fitted(best.nodes))
        others = (one for one in (flat, *self._formulas) if one is not best)
        formulas = [attrs.evolve(best, nodes=chosen), *others]
        front = pareto_front([(len(one.nodes), round(one.deviance, 6)) for one in formulas])
        shown = [formulas[index].nodes for index in front if formulas[index].nodes != chosen]
        shown = shown if self._is_class else list(map(polisher.rounded, shown))
        ordered = sorted([*shown, chosen], key=len)
        return FoundFormulas(chosen, ordered, self._evaluations, generation, interrupted)


def find_formulas(
    columns: Columns,
    target: Floats,
    options: FormulaOptions,
    watch: Callable[[int, float], object] | None = None,
) -> Front:
    """Search for formulas that give a target from some columns.

    Args:
        columns: The finite floats, or the booleans, of each variable by its name.
        target: The value that is wanted on each row.
        options: The budget, the loss and the limits.
        watch: Called in each generation with its number, and the least error so far as a share of
            a constant's.

    Raises:
        StgpError: If an option is wrong, or the run folder cannot be used.
    """
    kinds = {name: bool if c.dtype.kind == "b" else float for name, c in columns.items()}
    primitives = language.primitive_set(kinds, language.functions_named(options.functions))
    dataset = Dataset(primitives, columns, options.workers)
    names = attrs.fields_dict(FitSettings)
    settings = FitSettings(**{name: getattr(options, name) for name in names})
    found = FormulaSearch(dataset, columns, target, options.is_class, settings).run(
        lambda g: watch and watch(g.number, g.progress.best.score.values[0])
    )
    exprs, formulas = list(map(language.tree_of, found.front)), []
    for expr, values in zip(exprs, dataset.outputs(exprs), strict=True):
        losses = (
            np.logaddexp(0, values) - target * values
            if options.is_class
            else (values - target) ** 2
        )
        error, spread = float(losses.mean()), float(losses.std() / math.sqrt(len(target)))
        formulas.append(specification.Formula(expr, error, error, spread))
    loss, default = "log" if options.is_class else "squared", found.front.index(found.chosen)
    return Front(
        tuple(formulas), default, loss, found.evaluations, found.generation, found.interrupted
    )
