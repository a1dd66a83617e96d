"""The dictionary of pieces: small formulas, from which guided mutation picks its changes.

Pieces come in batches, each with its values on a sample of the rows.
"""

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

from stgp.aliases import Floats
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
    NodeTuple,
    as_number,
    number,
)
from stgp.tables.search.algebra import Algebra, Exponents, times
from stgp.tables.search.constraints import Constraints
from stgp.tables.search.families import level_of
from stgp.trees.expr import from_nodes
from stgp.trees.nodes import Call
from stgp.types.units import DIMENSIONLESS

T = TypeVar("T")
U = TypeVar("U")

MANY_ROWS, FEW_ROWS = 1024, 128
"""The two sample sizes. A small gain shows only on many rows; on few, more pieces can be tried."""

_BATCH_VALUES = 1 << 19
"""About how many values a batch holds, over all its pieces."""
_MAX_BATCHES = 8
_CACHED_BATCHES = 40
_MAX_DEGREE = 6
_MAX_PER_DEGREE = 1200
_MAX_ARGUMENTS = 700
_MAX_PAIRS = 45
_MAX_PRODUCTS = 6000
_NATURAL_SCALES = (1.0, 2.0, 0.5, math.pi, math.tau, 1 / math.tau)


@attrs.frozen(eq=False, slots=False)
class PieceBatch:
    """Some pieces, and a row of values for each on the first rows of the sample."""

    pieces: Sequence[NodeTuple]
    values: Floats

    @staticmethod
    def of(pieces: Sequence[NodeTuple], dataset: Dataset) -> PieceBatch:
        """Evaluate some formulas, and keep those that are defined on every row."""
        values = dataset.outputs(list(map(from_nodes, pieces)))
        is_kept = abs(values).max(axis=1, initial=0) < 1e100
        return PieceBatch(list(itertools.compress(pieces, is_kept)), values[is_kept])

    @functools.cached_property
    def sizes(self) -> Floats:
        return np.fromiter(map(len, self.pieces), np.float64, len(self.pieces))

    @functools.cached_property
    def levels(self) -> NDArray[np.int64]:
        return np.fromiter(map(level_of, self.pieces), np.int64, len(self.pieces))

    @functools.cached_property
    def logarithms(self) -> PieceBatch:
        """The same pieces, with the logarithms of their magnitudes as values."""
        return PieceBatch(self.pieces, np.log(abs(self.values) + 1e-300))


class PieceDictionary:
    """Batches of pieces, each of which is made when it is first asked for.

    Args:
        dataset: The rows that are searched on.
        functions: The allowed functions that take only floats and give one.
        algebra: Builds products in their standard form.
        constraints: The units, which decide what a function may be applied to.
        seed: For the sample of rows, and the samples of pieces.

    Attributes:
        rows: The indexes of the rows that are in the sample.
        sample: Those rows.
        scaled_shapes, natural_shapes: Each gives a batch of functions of a subtree.
    """

    def __init__(
        self,
        dataset: Dataset,
        functions: Sequence[Call],
        algebra: Algebra,
        constraints: Constraints,
        seed: int,
    ) -> None:
        self._unary = [call for call in functions if len(call.params) == 1]
        self._multiary = [call for call in functions if len(call.params) > 1]
        self._algebra, self._constraints = algebra, constraints
        self._seed, variables = seed, dataset.primitives.grammar.vocabulary.variables
        self._leaves = list(map(as_number, variables))
        self._numeric_columns: list[NodeTuple] = [leaf for leaf in self._leaves if len(leaf) == 1]
        self.rows = np.random.default_rng(seed).permutation(dataset.rows)[:MANY_ROWS]
        self.sample, self._small_sample = (
            dataset.take(self.rows),
            dataset.take(self.rows[:FEW_ROWS]),
        )
        self._batch = functools.cache(self._make_batch)
        self.scaled_shapes = functools.lru_cache(_CACHED_BATCHES)(self._make_scaled_shapes)
        self.natural_shapes = functools.lru_cache(_CACHED_BATCHES)(self._make_natural_shapes)

    def small(self, rng: np.random.Generator) -> PieceBatch:
        """A random batch of pieces of one or two columns, on many rows."""
        batches = len(self._small_pieces) / self._batch_length(is_small=True)
        return self._batch(True, _random_batch_index(batches, rng))

    def large(self, rng: np.random.Generator) -> PieceBatch:
        """A random batch of pieces of several columns, on few rows."""
        batches = len(self._large_pieces) / self._batch_length(is_small=False)
        return self._batch(False, _random_batch_index(batches, rng))

    @functools.cached_property
    def logarithms(self) -> tuple[list[NodeTuple], Floats]:
        """The columns that are positive, and a row of the logarithms of each on the sample."""
        positive: list[NodeTuple] = [
            x for x in self._numeric_columns if self._algebra.ranges[x[0].name][0] > 0
        ]
        return positive, np.log(self.sample.outputs(list(map(from_nodes, positive))))

    def any_column(self, rng: np.random.Generator) -> NodeTuple:
        return pick(self._numeric_columns or self._leaves, rng)

    def _batch_length(self, is_small: bool) -> int:
        return _BATCH_VALUES // (max(self.sample.rows, 256) if is_small else FEW_ROWS)

    def _make_batch(self, is_small: bool, index: int) -> PieceBatch:
        pieces = self._small_pieces if is_small else self._large_pieces
        length = self._batch_length(is_small)
        batch = pieces[index * length : (index + 1) * length]
        return PieceBatch.of(batch, self.sample if is_small else self._small_sample)

    def _make_natural_shapes(self, argument: NodeTuple) -> PieceBatch:
        """Functions of simple multiples of an argument, and their squares and inverses."""
        pieces: list[NodeTuple] = []
        for scale in _NATURAL_SCALES:
            inner = argument if scale == 1 else (MUL, number(scale), *argument)
            pieces += [*self._binomials(ADD, inner), *self._binomials(SUB, inner)]
            if scale == 1:
                pieces += self._calls((ADD, ONE, *inner))
            calls = self._calls(inner)
            # Only `exp` needs a negated argument: the other stock functions are odd or even, or
            # are not defined for both signs.
            if EXP in self._unary:
                calls.append((EXP, MUL, number(-scale), *argument))
            for call in calls:
                pieces += [call, (SQUARE, *call), (DIV, ONE, *call), (DIV, ONE, SQUARE, *call)]
                for shifted in (ADD, ONE, *call), (SUB, ONE, *call):
                    pieces += [shifted, (DIV, ONE, *shifted)]
        return PieceBatch.of(pieces, self._small_sample)

    def _make_scaled_shapes(self, argument: NodeTuple) -> PieceBatch:
        """Functions of an argument that is scaled and shifted to suit its own values."""
        (values,) = self.sample.outputs([from_nodes(argument)])
        if not 1e-100 < (spread := float(values.std())) < 1e100:
            return PieceBatch.of([], self.sample)
        size, pieces = float(abs(values).mean()), list[NodeTuple]()
        for multiple in 0.3, 1, 3, 10, -0.3, -1, -3:
            inner = MUL, number(multiple / size), *argument
            pieces += [*self._binomials(ADD, inner), *self._calls(inner)]
        for middle in np.unique(np.quantile(values, [0.1, 0.3, 0.5, 0.7, 0.9])).tolist():
            moved = SUB, *argument, number(middle)
            pieces += [(SQUARE, *moved), *self._calls(moved)]
            for slope in 1 / spread, 3 / spread:
                pieces += self._calls(inner := (MUL, number(slope), *moved))
                pieces.append((DIV, ONE, ADD, ONE, SQUARE, *inner))
        if self._constraints.allows(POW):
            pieces += [(POW, *argument, number(n)) for n in (-1.4, -0.7, -0.3, 0.3, 0.7, 1.4, 2.8)]
        return PieceBatch.of(pieces, self.sample)

    def _calls(self, argument: NodeTuple) -> list[NodeTuple]:
        """Each unary function of an argument."""
        return [(function, *argument) for function in self._unary]

    def _powers(self, base: NodeTuple) -> list[NodeTuple]:
        """A base, its square and its root, and the inverse of each."""
        powers = [base, (SQUARE, *base)]
        if self._constraints.allows(SQRT):
            powers.append((SQRT, *base))
        return powers + [(DIV, ONE, *power) for power in powers]

    def _binomials(self, operator: Call, argument: NodeTuple) -> list[NodeTuple]:
        """The `_powers` of 1 plus or minus an argument."""
        return self._powers((operator, ONE, *argument))

    def _is_dimensionless(self, nodes: NodeTuple) -> bool:
        return not self._constraints.has_units or not self._constraints.violation(
            nodes, DIMENSIONLESS
        )

    @functools.cached_property
    def _small_pieces(self) -> list[NodeTuple]:
        pieces = [
            (ONE,),
            *self._leaves,
            *itertools.chain(*self._monomials[:2]),
            *self._dimensional_groups,
        ]
        for leaf in self._numeric_columns:
            pieces += self._powers(leaf)
            if self._is_dimensionless(leaf):
                pieces += self._calls(leaf)
        for function in self._multiary:
            tuples = itertools.permutations(self._numeric_columns, len(function.params))
            pieces += [sum(args, (function,)) for args in itertools.islice(tuples, _MAX_PAIRS)]
        return sorted(dict.fromkeys(pieces + self._pairs), key=len)

    @functools.cached_property
    def _large_pieces(self) -> list[NodeTuple]:
        """Monomials, sums of two columns, functions of those, and products; the smallest first."""
        rng = np.random.default_rng(self._seed)
        monomials = list(itertools.chain(self._dimensional_groups, *self._monomials))
        pieces = [*self._small_pieces, *monomials]
        arguments = itertools.islice(filter(self._is_dimensionless, monomials), _MAX_ARGUMENTS)
        for argument in arguments:
            pieces += self._calls(argument)
            for binomial in (ADD, ONE, *argument), (SUB, ONE, *argument):
                pieces += [binomial, (DIV, ONE, *binomial)]
            if EXP in self._unary:
                pieces.append((EXP, MUL, number(-1), *argument))
            if LOG in self._unary:
                pieces.append((LOG, ADD, ONE, *argument))
        for pair in self._pairs:
            pieces += self._powers(pair)
            if self._is_dimensionless(pair):
                pieces += self._calls(pair)
        calls = [
            c
            for leaf in filter(self._is_dimensionless, self._numeric_columns)
            for c in self._calls(leaf)
        ]
        pieces += [(DIV, ONE, *call) for call in calls] + [(SQUARE, *call) for call in calls]
        for a, b in _some_pairs(calls, calls, _MAX_PRODUCTS // 4, rng):
            pieces += [(MUL, *a, *b), (DIV, *a, *b)]
        simple = list(itertools.chain(*self._monomials[:2]))
        for monomial, call in _some_pairs(simple, calls, _MAX_PRODUCTS // 2, rng):
            pieces.append(term := (MUL, *monomial, *call))
            if self._is_dimensionless(monomial):
                pieces += [(ADD, ONE, *term), (SUB, ONE, *term)]
        return sorted(dict.fromkeys(pieces), key=len)

    @functools.cached_property
    def _dimensional_groups(self) -> list[NodeTuple]:
        """Products of columns that have no unit, and some that have the target's."""
        scale, basis = self._constraints.dimensional_analysis
        groups: list[Exponents] = [{p: k * n for p, n in g.items()} for g in basis for k in (1, -1)]
        pairs = _some_pairs(groups, groups, _MAX_ARGUMENTS, np.random.default_rng(self._seed))
        groups += [times((1, a), (1, b))[1] for a, b in pairs]
        if scale is not None:
            groups += [scale, *(times((1, scale), (1, group))[1] for group in groups)]
        return list(dict.fromkeys(self._algebra.build_product(1.0, g) for g in groups if g))

    @functools.cached_property
    def _pairs(self) -> list[NodeTuple]:
        """The sums and differences of two columns of one unit, and of their squares."""
        rng, found = np.random.default_rng(self._seed), list[NodeTuple]()
        columns = self._numeric_columns
        for a, b in _some_pairs(columns, columns, 2 * _MAX_PAIRS + 10, rng):
            if a[0].name < b[0].name and not self._constraints.violation((ADD, *a, *b)):
                for operator in ADD, SUB:
                    found += [(operator, *a, *b), (operator, SQUARE, *a, SQUARE, *b)]
                found.append((SQUARE, SUB, *a, *b))
        return found

    @functools.cached_property
    def _monomials(self) -> list[list[NodeTuple]]:
        """Products of columns and of their inverses, by degree. A degree with many is sampled."""
        rng, layers = np.random.default_rng(self._seed), []
        steps = [(index, sign) for index in range(len(self._numeric_columns)) for sign in (1, -1)]
        layer: list[tuple[tuple[int, int], ...]] = [()]
        for _ in range(_MAX_DEGREE):
            pairs = _some_pairs(layer, steps, 4 * _MAX_PER_DEGREE, rng)
            grown = (
                tuple(sorted([*old, (i, sign)]))
                for old, (i, sign) in pairs
                if (i, -sign) not in old
            )
            layer = list(dict.fromkeys(grown))[:_MAX_PER_DEGREE]
            layers.append(list(map(self._monomial, layer)))
        return layers

    def _monomial(self, steps: Sequence[tuple[int, int]]) -> NodeTuple:
        counts = collections.Counter(steps).items()
        powers: Exponents = {self._numeric_columns[i]: sign * n for (i, sign), n in counts}
        return self._algebra.build_product(1.0, powers)


def _some_pairs(
    firsts: Sequence[T], seconds: Sequence[U], limit: int, rng: np.random.Generator
) -> Iterator[tuple[T, U]]:
    """Every pair, or a random `limit` of them."""
    count = len(firsts) * len(seconds)
    for index in range(count) if count <= limit else rng.choice(count, limit, False).tolist():
        yield firsts[index // len(seconds)], seconds[index % len(seconds)]


def _random_batch_index(batches: float, rng: np.random.Generator) -> int:
    """The index of one of some batches. The first, whose pieces are smallest, are likeliest."""
    return int(min(math.ceil(batches), _MAX_BATCHES) * rng.random() ** 2)
