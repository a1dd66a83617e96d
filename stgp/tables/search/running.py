"""The search for the formulas of one target: one run of `evolve`, and the choice among its best."""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits  # type: ignore[import-untyped]

from stgp import Generation, PrimitiveSet, Problem, Result, evolve, resume
from stgp.aliases import Floats
from stgp.constants import Dataset
from stgp.operators import Exclusive
from stgp.tables import language
from stgp.tables.features import Columns
from stgp.tables.language import NodeTuple
from stgp.tables.search.algebra import Algebra
from stgp.tables.search.candidates import promising_programs, starting_formulas, whole_formulas
from stgp.tables.search.choosing import FormulaChooser, ValidatedFormula
from stgp.tables.search.constraints import Constraints
from stgp.tables.search.grid import Elites, FormulaGrid
from stgp.tables.search.intervals import ranges_of
from stgp.tables.search.links import links_for
from stgp.tables.search.losses import Loss, losses_for
from stgp.tables.search.polishing import Polisher
from stgp.tables.search.programs import MAX_DEPTH, LinkedSum, SumOperators
from stgp.tables.search.specification import FormulaFront, FormulaOptions
from stgp.tables.search.terms import EXACT, TermFitter
from stgp.trees.primitive import AnyPrimitive

_SETTLING_GENERATIONS = 4
"""For every 8 nodes of an exact formula, the generations spent looking for a smaller one."""
_MAX_SIZE_ON_A_LINK = 48
_BOX_POINTS = 4000
_MAX_RELATIVE_ERROR = 0.25
"""Under "auto", a formula that is further off than this is not fitted by its relative error."""


def find_formulas(
    columns: Columns,
    target: Floats,
    options: FormulaOptions,
    watch: Callable[[int, float], object] | None = None,
) -> FormulaFront:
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
        return _Search(columns, target, options).run(watch)


def check_options(columns: Columns, target: Floats, options: FormulaOptions) -> None:
    """Raise the `StgpError` that `find_formulas` would for its options, without searching."""
    with np.errstate(all="ignore"):
        losses_for(target, options)
        Constraints(_term_primitives(columns, options).grammar.vocabulary.variables, options)


def _term_functions(options: FormulaOptions) -> list[AnyPrimitive]:
    """The user's functions, and `log` for the logarithmic link, whose formulas do not keep it."""
    functions = language.functions_named(options.functions)
    has_log = any(function.name == language.log.name for function in functions)
    return functions if has_log else [*functions, language.log]


def _term_primitives(columns: Columns, options: FormulaOptions) -> PrimitiveSet[..., float]:
    return language.primitive_set(_variable_types(columns), _term_functions(options))


def _variable_types(columns: Columns) -> dict[str, type]:
    return {name: bool if column.dtype.kind == "b" else float for name, column in columns.items()}


class _Search:
    """One search. It has a chooser for the loss that it searches under, and for any alternative."""

    def __init__(self, columns: Columns, target: Floats, options: FormulaOptions) -> None:
        self._options = options
        losses = losses_for(target, options)
        loss, types, functions = losses[0], _variable_types(columns), _term_functions(options)
        dataset = Dataset(_term_primitives(columns, options), columns, options.workers)
        constraints = Constraints(dataset.primitives.grammar.vocabulary.variables, options)
        self._algebra = algebra = Algebra(ranges_of(columns), constraints.allows)
        self._initial = [expr.nodes for expr in options.initial]

        links = links_for(loss, constraints, language.log in functions)
        short = min(options.max_size, _MAX_SIZE_ON_A_LINK)
        fitters = [
            TermFitter(
                link, dataset, loss, algebra, constraints, short if link.root else options.max_size
            )
            for link in links
        ]
        self._operators = SumOperators(dataset, fitters, algebra, constraints, options.seed)
        roots = [link.root for link in links if link.root]
        self._primitives = language.primitive_set(types, [*functions, *roots])

        box = dataset.with_columns(_points_in(algebra, types))
        rows = _effective_rows(columns, loss)
        self._choosers = [
            FormulaChooser(
                Polisher(dataset, box, each, algebra, constraints), rows, options.max_size
            )
            for each in losses
        ]
        self._tried: set[LinkedSum] = set()
        self._exact: list[tuple[NodeTuple, int]] = []
        """Each exact formula that was the smallest yet, and the generation that found it."""

    def run(self, watch: Callable[[int, float], object] | None) -> FormulaFront:
        result = self._evolve(watch)
        errors = {
            self._operators.read(elite.expr): elite.score.objectives[0]
            for elite in (result.grid or {}).values()
            if elite.score.objectives
        }
        chooser, *alternatives = self._choosers
        programs = promising_programs(self._operators, errors, chooser.rows)
        front, default = self._choose(programs, chooser)
        for relative in alternatives:
            relative_front, relative_default = self._choose(programs, relative)
            if _relative_loss_is_better(relative_default, default, chooser.polisher.loss):
                chooser, front, default = relative, relative_front, relative_default
        return FormulaFront(
            formulas=tuple(map(chooser.reported, front)),
            default=front.index(default),
            loss=chooser.polisher.loss.name,
            evaluations=result.evaluations,
            generation=result.history[-1].generation,
            interrupted=result.stopped == "interrupted",
        )

    def _choose(
        self, programs: Sequence[LinkedSum], chooser: FormulaChooser
    ) -> tuple[list[ValidatedFormula], ValidatedFormula]:
        """The front and its default, from some programs and the exact and starting formulas."""
        formulas = [nodes for nodes, _ in self._exact]
        formulas += starting_formulas(self._initial, chooser.polisher)
        formulas += self._formulas(programs, chooser.polisher)
        return chooser.choose(formulas)

    def _evolve(self, watch: Callable[[int, float], object] | None) -> Result[..., float]:
        options, operators = self._options, self._operators

        def stop(generation: Generation[..., Any]) -> bool:
            operators.adapt_to(elites := Elites.of(generation.population))
            if watch:
                watch(generation.number, float(elites.errors[elites.links == 0].min(initial=1)))
            return self._is_settled(generation, elites)

        problem = Problem.from_batches(self._primitives, fitness=operators.scores)
        settings: dict[str, Any] = {
            "seconds": options.seconds,
            "generations": options.generations,
            "workers": 1,
            "stop": stop,
            "generation": operators.generate,
            "selection": FormulaGrid.of(len(operators.fitters), options.max_size),
            "crossover": operators.cross,
            "mutation": operators.mutate,
            "improve": operators.improve,
        }
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "No program was valid")
            if options.out is not None and options.resume:
                return resume(options.out, problem, initial=(), **settings)
            return evolve(
                problem,
                seed=options.seed,
                population=options.population,
                max_size=operators.max_size,
                max_depth=MAX_DEPTH,
                initial=list(dict.fromkeys(operators.seeds(self._initial)))[: options.population],
                breeding=Exclusive(),
                crossover_rate=0.12,
                mutation_rate=0.88,
                optimize_constants=False,
                out=options.out,
                **settings,
            )

    def _is_settled(self, generation: Generation[..., Any], elites: Elites) -> bool:
        """Whether some formula is exact, and no smaller one has turned up for a while."""
        chooser, is_exact = self._choosers[0], elites.errors <= EXACT
        for link in np.unique(elites.links[is_exact]).tolist():
            on_link = np.flatnonzero(is_exact & (elites.links == link))
            index = int(elites.indexes[on_link[elites.sizes[on_link].argmin()]])
            program = self._operators.read(generation.population.exprs[index])
            if program not in self._tried:
                self._tried.add(program)
                for formula in self._formulas([program], chooser.polisher):
                    nodes = chooser.polisher.snapped(formula)
                    is_smaller = not self._exact or len(nodes) < len(self._exact[-1][0])
                    if is_smaller and chooser.is_exact(nodes):
                        self._exact.append((nodes, generation.number))
        if not self._exact:
            return False
        nodes, found_in = self._exact[-1]
        return generation.number >= found_in + _SETTLING_GENERATIONS * (len(nodes) // 8)

    def _formulas(self, programs: Sequence[LinkedSum], polisher: Polisher) -> Iterator[NodeTuple]:
        for link, terms in programs:
            yield from whole_formulas(terms, self._operators.fitters[link], polisher)


def _points_in(algebra: Algebra, types: dict[str, Any]) -> Columns:
    """Random rows within the columns' widened ranges. Many of their cells are at an end."""
    rng, points = np.random.default_rng(0), {}
    for name, (low, high) in algebra.ranges.items():
        shares = rng.uniform(-0.3, 1.3, _BOX_POINTS).clip(0, 1)
        points[name] = shares > 0.5 if types[name] is bool else low + shares * (high - low)
    return points


def _effective_rows(columns: Columns, loss: Loss) -> float:
    """How many rows the data is worth. Unequal weights make it fewer, as do copies of a row."""
    rows = len(loss.target) / float(np.mean(loss.weights**2))
    distinct = np.unique(np.column_stack([*columns.values(), loss.target]), axis=0)
    has_copies = loss.name != "log" and any(map(is_continuous, distinct.T[:-1]))
    return min(rows, len(distinct)) if has_copies else rows


def is_continuous(column: Floats) -> bool:
    """Whether a column of distinct rows is so fine-grained that no rows are equal by chance.

    Equal rows are then copies of one observation. Otherwise they are separate evidence.
    """
    return len(np.unique(column)) == len(column) and bool((column % 1 > 0).any())


def _relative_loss_is_better(
    relative: ValidatedFormula, squared: ValidatedFormula, squared_loss: Loss
) -> bool:
    """Whether noise that grows with the target is likelier than noise of one size.

    The arguments are the default formulas under the relative and the squared loss.
    """
    if squared.error <= squared_loss.floor and len(squared.nodes) <= len(relative.nodes):
        return False
    log_sizes = np.log(abs(squared_loss.target) / squared_loss.scale)
    typical_square = math.exp(2 * np.average(log_sizes, weights=squared_loss.weights))
    return relative.validated <= min(_MAX_RELATIVE_ERROR**2, squared.validated / typical_square)
