"""Many small formulas with their values on a sample of rows, from which changes are picked."""

from __future__ import annotations

import collections
import functools
import itertools
import math
from collections.abc import Iterator, Sequence
from typing import TypeVar

import attrs
import numpy as np
from numpy.typing import NDArray

from stgp.constants import Dataset
from stgp.operators import pick
from stgp.tables.language import (
    ADD,
    DIV,
    EXP,
    LOG,
    MUL,
    ONE,
    POW,
    SQRT,
    SQUARE,
    SUB,
    Floats,
    Nodes,
    as_number,
    number,
)
from stgp.tables.search.algebra import Algebra, Powers, times
from stgp.tables.search.constraints import Constraints
from stgp.tables.search.families import level_of
from stgp.trees.expr import from_nodes
from stgp.trees.nodes import Call
from stgp.types.units import PURE

T = TypeVar("T")
U = TypeVar("U")

MANY_ROWS, FEW_ROWS = 1024, 128
"""A small gain shows only on many rows. On few, more formulas can be tried in the same time."""

_CELLS_A_PAGE = 1 << 19
_MOST_PAGES = 8
_MOST_CACHED_PAGES = 40
_MOST_DEGREE = 6
_MOST_OF_A_DEGREE = 1200
_MOST_ARGUMENTS = 700
_MOST_PAIRS = 45
_MOST_PRODUCTS = 6000
_NATURAL_SCALES = (1.0, 2.0, 0.5, math.pi, math.tau, 1 / math.tau)


@attrs.frozen(eq=False, slots=False)
class Page:
    """Some formulas, and a row of values for each on the first rows of the sample."""

    items: Sequence[Nodes]
    values: Floats

    @staticmethod
    def of(items: Sequence[Nodes], dataset: Dataset) -> Page:
        """It has those of the formulas that are defined on every row."""
        values = dataset.outputs(list(map(from_nodes, items)))
        is_kept = abs(values).max(axis=1, initial=0) < 1e100
        return Page(list(itertools.compress(items, is_kept)), values[is_kept])

    @functools.cached_property
    def sizes(self) -> Floats:
        return np.fromiter(map(len, self.items), np.float64, len(self.items))

    @functools.cached_property
    def levels(self) -> NDArray[np.int64]:
        return np.fromiter(map(level_of, self.items), np.int64, len(self.items))

    @functools.cached_property
    def logarithms(self) -> Page:
        """The same items, with the logarithms of their magnitudes."""
        return Page(self.items, np.log(abs(self.values) + 1e-300))


class Dictionary:
    """Pages of formulas, which are made when they are first asked for.

    `functions` are those that take only floats and give one.

    Attributes:
        rows: The indexes of the rows that are in the sample.
        sample: Those rows.
    """

    def __init__(
        self,
        dataset: Dataset,
        functions: Sequence[Call],
        algebra: Algebra,
        constraints: Constraints,
        seed: int,
    ) -> None:
        self._functions = [call for call in functions if len(call.params) == 1]
        self._wider_functions = [call for call in functions if len(call.params) > 1]
        self._algebra, self._constraints = algebra, constraints
        self._seed, variables = seed, dataset.primitives.grammar.vocabulary.variables
        self._leaves = list(map(as_number, variables))
        self._numbers: list[Nodes] = [leaf for leaf in self._leaves if len(leaf) == 1]
        self.rows = np.random.default_rng(seed).permutation(dataset.rows)[:MANY_ROWS]
        self.sample, self._few = dataset.take(self.rows), dataset.take(self.rows[:FEW_ROWS])
        self._page = functools.cache(self._made_page)
        self.scaled_shapes = functools.lru_cache(_MOST_CACHED_PAGES)(self._made_scaled_shapes)
        self.natural_shapes = functools.lru_cache(_MOST_CACHED_PAGES)(self._made_natural_shapes)

    def small(self, rng: np.random.Generator) -> Page:
        """Formulas of one or two columns, on many rows."""
        return self._page(True, _early(len(self._small_items) / self._page_length(True), rng))

    def large(self, rng: np.random.Generator) -> Page:
        """Formulas of several columns, on few rows."""
        return self._page(False, _early(len(self._large_items) / self._page_length(False), rng))

    @functools.cached_property
    def logarithms(self) -> tuple[list[Nodes], Floats]:
        """The columns that are positive, and a row of the logarithms of each on the sample."""
        positive: list[Nodes] = [x for x in self._numbers if self._algebra.ranges[x[0].name][0] > 0]
        return positive, np.log(self.sample.outputs(list(map(from_nodes, positive))))

    def any_column(self, rng: np.random.Generator) -> Nodes:
        return pick(self._numbers or self._leaves, rng)

    def _page_length(self, is_small: bool) -> int:
        return _CELLS_A_PAGE // (max(self.sample.rows, 256) if is_small else FEW_ROWS)

    def _made_page(self, is_small: bool, index: int) -> Page:
        items, length = (
            self._small_items if is_small else self._large_items,
            self._page_length(is_small),
        )
        page = items[index * length : (index + 1) * length]
        return Page.of(page, self.sample if is_small else self._few)

    def _made_natural_shapes(self, argument: Nodes) -> Page:
        """Functions of simple multiples of an argument, and a step beyond those, on few rows."""
        items: list[Nodes] = []
        for scale in _NATURAL_SCALES:
            inner = argument if scale == 1 else (MUL, number(scale), *argument)
            negated = MUL, number(-scale), *argument
            items += [*self._binomials(ADD, inner), *self._binomials(SUB, inner)]
            items += self._calls((ADD, ONE, *inner)) if scale == 1 else []
            # The other stock functions are odd or even, or not defined for both signs.
            for call in self._calls(inner) + [(EXP, *negated)] * (EXP in self._functions):
                items += [call, (SQUARE, *call), (DIV, ONE, *call), (DIV, ONE, SQUARE, *call)]
                for shifted in (ADD, ONE, *call), (SUB, ONE, *call):
                    items += [shifted, (DIV, ONE, *shifted)]
        return Page.of(items, self._few)

    def _made_scaled_shapes(self, argument: Nodes) -> Page:
        """Functions of an argument at the scale and place of its own values, on many rows."""
        (values,) = self.sample.outputs([from_nodes(argument)])
        if not 1e-100 < (spread := float(values.std())) < 1e100:
            return Page.of([], self.sample)
        size, items = float(abs(values).mean()), list[Nodes]()
        for multiple in 0.3, 1, 3, 10, -0.3, -1, -3:
            inner = MUL, number(multiple / size), *argument
            items += [*self._binomials(ADD, inner), *self._calls(inner)]
        for middle in np.unique(np.quantile(values, [0.1, 0.3, 0.5, 0.7, 0.9])).tolist():
            moved = SUB, *argument, number(middle)
            items += [(SQUARE, *moved), *self._calls(moved)]
            for slope in 1 / spread, 3 / spread:
                items += self._calls(inner := (MUL, number(slope), *moved))
                items.append((DIV, ONE, ADD, ONE, SQUARE, *inner))
        if self._constraints.allows(POW):
            items += [(POW, *argument, number(n)) for n in (-1.4, -0.7, -0.3, 0.3, 0.7, 1.4, 2.8)]
        return Page.of(items, self.sample)

    def _calls(self, argument: Nodes) -> list[Nodes]:
        return [(function, *argument) for function in self._functions]

    def _powers(self, base: Nodes) -> list[Nodes]:
        powers = [base, (SQUARE, *base), *[(SQRT, *base)] * self._constraints.allows(SQRT)]
        return powers + [(DIV, ONE, *power) for power in powers]

    def _binomials(self, operator: Call, argument: Nodes) -> list[Nodes]:
        return self._powers((operator, ONE, *argument))

    def _is_pure(self, nodes: Nodes) -> bool:
        return not self._constraints.has_units or not self._constraints.fault(nodes, PURE)

    @functools.cached_property
    def _small_items(self) -> list[Nodes]:
        items = [(ONE,), *self._leaves, *itertools.chain(*self._monomials[:2]), *self._groups]
        for leaf in self._numbers:
            items += self._powers(leaf)
            if self._is_pure(leaf):
                items += self._calls(leaf)
        for function in self._wider_functions:
            tuples = itertools.permutations(self._numbers, len(function.params))
            items += [sum(args, (function,)) for args in itertools.islice(tuples, _MOST_PAIRS)]
        return sorted(dict.fromkeys(items + self._pairs), key=len)

    @functools.cached_property
    def _large_items(self) -> list[Nodes]:
        """Monomials, sums of two columns, functions of those, and products; the smallest first."""
        rng = np.random.default_rng(self._seed)
        monomials = list(itertools.chain(self._groups, *self._monomials))
        items = [*self._small_items, *monomials]
        arguments = list(itertools.islice(filter(self._is_pure, monomials), _MOST_ARGUMENTS))
        for argument in arguments:
            items += self._calls(argument)
            for binomial in (ADD, ONE, *argument), (SUB, ONE, *argument):
                items += [binomial, (DIV, ONE, *binomial)]
            items += [(EXP, MUL, number(-1), *argument)] * (EXP in self._functions)
            items += [(LOG, ADD, ONE, *argument)] * (LOG in self._functions)
        for pair in self._pairs:
            items += self._powers(pair) + self._calls(pair) * self._is_pure(pair)
        calls = [c for leaf in filter(self._is_pure, self._numbers) for c in self._calls(leaf)]
        items += [(DIV, ONE, *call) for call in calls] + [(SQUARE, *call) for call in calls]
        for a, b in _some_pairs(calls, calls, _MOST_PRODUCTS // 4, rng):
            items += [(MUL, *a, *b), (DIV, *a, *b)]
        simple = list(itertools.chain(*self._monomials[:2]))
        for monomial, call in _some_pairs(simple, calls, _MOST_PRODUCTS // 2, rng):
            items.append(term := (MUL, *monomial, *call))
            if self._is_pure(monomial):
                items += [(ADD, ONE, *term), (SUB, ONE, *term)]
        return sorted(dict.fromkeys(items), key=len)

    @functools.cached_property
    def _groups(self) -> list[Nodes]:
        """Products of columns that have no unit, and some that have the target's."""
        scale, basis = self._constraints.dimensional_analysis
        groups: list[Powers] = [{p: k * n for p, n in g.items()} for g in basis for k in (1, -1)]
        pairs = _some_pairs(groups, groups, _MOST_ARGUMENTS, np.random.default_rng(self._seed))
        groups += [times((1, a), (1, b))[1] for a, b in pairs]
        if scale is not None:
            groups += [scale, *(times((1, scale), (1, group))[1] for group in groups)]
        return list(dict.fromkeys(self._algebra.product(1.0, g) for g in groups if g))

    @functools.cached_property
    def _pairs(self) -> list[Nodes]:
        """The sums and differences of two columns of one unit, and of their squares."""
        rng, found = np.random.default_rng(self._seed), list[Nodes]()
        for a, b in _some_pairs(self._numbers, self._numbers, 2 * _MOST_PAIRS + 10, rng):
            if a[0].name < b[0].name and not self._constraints.fault((ADD, *a, *b)):
                for operator in ADD, SUB:
                    found += [(operator, *a, *b), (operator, SQUARE, *a, SQUARE, *b)]
                found.append((SQUARE, SUB, *a, *b))
        return found

    @functools.cached_property
    def _monomials(self) -> list[list[Nodes]]:
        """Products of columns and of their inverses, by degree. A degree with many is sampled."""
        rng, layers = np.random.default_rng(self._seed), []
        steps = [(index, sign) for index in range(len(self._numbers)) for sign in (1, -1)]
        layer: list[tuple[tuple[int, int], ...]] = [()]
        for _ in range(_MOST_DEGREE):
            pairs = _some_pairs(layer, steps, 4 * _MOST_OF_A_DEGREE, rng)
            grown = (
                tuple(sorted([*old, (i, sign)]))
                for old, (i, sign) in pairs
                if (i, -sign) not in old
            )
            layer = list(dict.fromkeys(grown))[:_MOST_OF_A_DEGREE]
            layers.append(list(map(self._monomial, layer)))
        return layers

    def _monomial(self, steps: Sequence[tuple[int, int]]) -> Nodes:
        counts = collections.Counter(steps).items()
        return self._algebra.product(1.0, {self._numbers[i]: sign * n for (i, sign), n in counts})


def _some_pairs(
    firsts: Sequence[T], seconds: Sequence[U], most: int, rng: np.random.Generator
) -> Iterator[tuple[T, U]]:
    """Every pair, or a random `most` of them."""
    count = len(firsts) * len(seconds)
    for index in range(count) if count <= most else rng.choice(count, most, False).tolist():
        yield firsts[index // len(seconds)], seconds[index % len(seconds)]


def _early(pages: float, rng: np.random.Generator) -> int:
    """The index of a page. The first pages, whose formulas are smallest, are likeliest."""
    return int(min(math.ceil(pages), _MOST_PAGES) * rng.random() ** 2)
