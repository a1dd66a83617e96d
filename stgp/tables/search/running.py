"""The search for the formulas of one target: one run of `evolve`, and the choice among its best."""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits  # type: ignore[import-untyped]

from stgp import Generation, Problem, Result, evolve, resume
from stgp.constants import Dataset
from stgp.errors import StgpError, brief
from stgp.operators import Exclusive
from stgp.tables import language
from stgp.tables.features import Columns
from stgp.tables.language import Floats, Nodes
from stgp.tables.search.algebra import Algebra
from stgp.tables.search.candidates import notable, starting_formulas, whole_formulas
from stgp.tables.search.choosing import Candidate, Chooser
from stgp.tables.search.constraints import Constraints
from stgp.tables.search.grid import Cells, FormulaGrid
from stgp.tables.search.intervals import ranges_of
from stgp.tables.search.links import PLAIN, links_for
from stgp.tables.search.losses import Loss, Squared, losses_for
from stgp.tables.search.polishing import Polisher
from stgp.tables.search.programs import MAX_DEPTH, Program, Programs
from stgp.tables.search.specification import FormulaOptions, Front
from stgp.tables.search.terms import EXACT, TermFitter

_SETTLING = 4
"""The generations that an exact formula is given to shrink, for every 8 of its nodes."""
_MAX_SIZE_ON_A_LINK = 48
_BOX_POINTS = 4000
_MOST_RELATIVE_ERROR = 0.25
"""Under "auto", a formula that is further off than this is not fitted by its relative error."""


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
    # The matrices are small, so threads would cost more than they save.
    with np.errstate(all="ignore"), threadpool_limits(1, "blas"):
        return _Search(*_checked(columns, target, options), options).run(watch)


def check_options(columns: Columns, target: Floats, options: FormulaOptions) -> None:
    """Raise the `StgpError` that `find_formulas` would for its options, without searching."""
    with np.errstate(all="ignore"):
        _checked(columns, target, options)


def _checked(
    columns: Columns, target: Floats, options: FormulaOptions
) -> tuple[Columns, list[Loss], Constraints]:
    """The columns without any rows of weight 0, and what the options come to."""
    weights = _checked_weights(options.weights, len(target))
    if not (is_used := weights > 0).all():
        columns = {name: column[is_used] for name, column in columns.items()}
    losses = losses_for(np.asarray(target, np.float64)[is_used], weights[is_used], options)
    variables = language.primitive_set(_kinds(columns), ()).grammar.vocabulary.variables
    constraints = Constraints(variables, options)
    for number, expr in enumerate(options.initial, 1):
        fault = constraints.fault(expr.nodes, constraints.target_unit)
        if expr.size > options.max_size:
            fault = f"has {expr.size} nodes, but max_size is {options.max_size}"
        if fault:
            raise StgpError(f"Starting formula {number} {fault}.")
    return columns, losses, constraints


def _kinds(columns: Columns) -> dict[str, type]:
    return {name: bool if column.dtype.kind == "b" else float for name, column in columns.items()}


def _checked_weights(given: Floats | None, rows: int) -> Floats:
    weights = np.ones(rows) if given is None else np.asarray(given, np.float64)
    if weights.shape != (rows,) or not (weights.min() >= 0 and 0 < weights.max() < math.inf):
        raise StgpError(
            f"The weights must be {rows} finite numbers, none negative and not all 0, "
            f"but they are {brief(given)}."
        )
    return weights / float(weights.max())


class _Search:
    """`losses` has the one to search under, and then any other that the choice may prefer."""

    def __init__(
        self,
        columns: Columns,
        losses: Sequence[Loss],
        constraints: Constraints,
        options: FormulaOptions,
    ) -> None:
        self._options, self._constraints = options, constraints
        loss, kinds = losses[0], _kinds(columns)
        functions = language.functions_named(options.functions)
        if all(function.name != language.log.name for function in functions):
            functions.append(language.log)  # The logarithmic link needs it, but no formula does.
        dataset = Dataset(language.primitive_set(kinds, functions), columns, options.workers)
        self._algebra = algebra = Algebra(ranges_of(columns), constraints.allows)
        self._initial = [expr.nodes for expr in options.initial]

        links = [PLAIN]
        if isinstance(loss, Squared):
            links = links_for(loss, constraints, language.log in functions)
        short = min(options.max_size, _MAX_SIZE_ON_A_LINK)
        fitters = [
            TermFitter(
                link, dataset, loss, algebra, constraints, short if link.root else options.max_size
            )
            for link in links
        ]
        self._programs = Programs(dataset, fitters, algebra, constraints, options.seed)
        roots = [link.root for link in links if link.root]
        self._primitives = language.primitive_set(kinds, [*functions, *roots])

        box = dataset.with_columns(_points_in(algebra, kinds))
        rows = _effective_rows(columns, loss)
        self._choosers = [
            Chooser(Polisher(dataset, box, each, algebra, constraints), rows, options.max_size)
            for each in losses
        ]
        self._tried: set[Program] = set()
        self._exact: list[tuple[Nodes, int]] = []
        """Each exact formula that was the smallest yet, and the generation that found it."""

    def run(self, watch: Callable[[int, float], object] | None) -> Front:
        result = self._evolve(watch)
        elites = [(one.expr, one.score.objectives) for one in (result.grid or {}).values()]
        errors = {self._programs.read(expr): own[0] for expr, own in elites if own}
        programs, fronts = notable(self._programs, errors, self._choosers[0].rows), []
        for chooser in self._choosers:
            formulas = [nodes for nodes, _ in self._exact]
            formulas += starting_formulas(self._initial, chooser.polisher)
            formulas += self._formulas(programs, chooser.polisher)
            fronts.append((chooser, *chooser.choose(formulas)))
        chooser, front, default = fronts[0]
        if len(fronts) > 1 and _suits_better(fronts[1][0], fronts[1][2], chooser, default):
            chooser, front, default = fronts[1]
        return Front(
            tuple(map(chooser.reported, front)),
            front.index(default),
            chooser.polisher.loss.name,
            result.evaluations,
            result.history[-1].generation,
            result.stopped == "interrupted",
        )

    def _evolve(self, watch: Callable[[int, float], object] | None) -> Result[..., float]:
        options, programs = self._options, self._programs

        def stop(generation: Generation[..., Any]) -> bool:
            programs.follow(cells := Cells.of(generation.population))
            if watch:
                watch(generation.number, float(cells.errors[cells.links == 0].min(initial=1)))
            return self._is_settled(generation, cells)

        problem = Problem.from_batches(self._primitives, fitness=programs.scores)
        settings: dict[str, Any] = {
            "seconds": options.seconds,
            "generations": options.generations,
            "workers": 1,
            "stop": stop,
            "generation": programs.generate,
            "selection": FormulaGrid.of(len(programs.fitters), options.max_size),
            "crossover": programs.cross,
            "mutation": programs.mutate,
            "improve": programs.improve,
        }
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "No program was valid")
            if options.resume:
                if options.out is None:
                    raise StgpError("To resume a search, `out` must name its folder.")
                return resume(options.out, problem, initial=(), **settings)
            return evolve(
                problem,
                seed=options.seed,
                population=options.population,
                max_size=programs.max_size,
                max_depth=MAX_DEPTH,
                initial=list(dict.fromkeys(programs.seeds(self._initial)))[: options.population],
                breeding=Exclusive(),
                crossover_rate=0.12,
                mutation_rate=0.88,
                optimize_constants=False,
                out=options.out,
                force=options.force,
                **settings,
            )

    def _is_settled(self, generation: Generation[..., Any], cells: Cells) -> bool:
        """Whether some formula is exact, and no smaller one has turned up for a while."""
        chooser, is_exact = self._choosers[0], cells.errors <= EXACT
        for link in np.unique(cells.links[is_exact]).tolist():
            own = np.flatnonzero(is_exact & (cells.links == link))
            index = int(cells.indexes[own[cells.sizes[own].argmin()]])
            program = self._programs.read(generation.population.exprs[index])
            if program not in self._tried:
                self._tried.add(program)
                for nodes in map(
                    chooser.polisher.snapped, self._formulas([program], chooser.polisher)
                ):
                    is_smaller = not self._exact or len(nodes) < len(self._exact[-1][0])
                    if is_smaller and chooser.is_exact(nodes):
                        self._exact.append((nodes, generation.number))
        if not self._exact:
            return False
        nodes, found_in = self._exact[-1]
        return generation.number >= found_in + _SETTLING * (len(nodes) // 8)

    def _formulas(self, programs: Sequence[Program], polisher: Polisher) -> Iterator[Nodes]:
        for link, terms in programs:
            yield from whole_formulas(terms, self._programs.fitters[link], polisher)


def _points_in(algebra: Algebra, kinds: dict[str, Any]) -> Columns:
    """Random rows within the columns' widened ranges. Many of their cells are at an end."""
    rng, points = np.random.default_rng(0), {}
    for name, (low, high) in algebra.ranges.items():
        shares = rng.uniform(-0.3, 1.3, _BOX_POINTS).clip(0, 1)
        points[name] = shares > 0.5 if kinds[name] is bool else low + shares * (high - low)
    return points


def _effective_rows(columns: Columns, loss: Loss) -> float:
    """How many rows the data is worth. Unequal weights make it fewer, as do copies of a row."""
    rows = len(loss.target) / float(np.mean(loss.weights**2))
    distinct = np.unique(np.column_stack([*columns.values(), loss.target]), axis=0)
    has_copies = loss.name != "log" and any(map(is_continuous, distinct.T[:-1]))
    return min(rows, len(distinct)) if has_copies else rows


def is_continuous(column: Floats) -> bool:
    """Whether an input of some distinct rows shows that no two could be equal by chance.

    Then equal rows are copies of one observation. Otherwise they are separate evidence.
    """
    return len(np.unique(column)) == len(column) and bool((column % 1 > 0).any())


def _suits_better(relative: Chooser, its: Candidate, squared: Chooser, other: Candidate) -> bool:
    """Whether noise that grows with the target is likelier than noise of one size."""
    loss = squared.polisher.loss
    typical = math.exp(2 * np.average(np.log(abs(loss.target) / loss.scale), weights=loss.weights))
    is_exact = other.error <= loss.floor and len(other.nodes) <= len(its.nodes)
    return not is_exact and its.validated <= min(_MOST_RELATIVE_ERROR**2, other.validated / typical)
