"""Least squares for many sums of terms at once, by variable projection.

A sum stands for an intercept plus a multiple of each term, which generalises linear scaling. The
intercept and the multiples come from the normal equations, so Levenberg-Marquardt has to move only
the constants inside the terms.

Here a `Forest` of sums has all the terms of one sum end to end, in the place of one tree.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from stgp.aliases import Floats, Indexes
from stgp.constants.dataset import Dataset
from stgp.constants.differences import safe_norm, sum_of_squares
from stgp.constants.elimination import sweep
from stgp.constants.least_squares import Continuation, NormalEquations, levenberg_marquardt
from stgp.constants.parameters import (
    NodeRanges,
    Parameters,
    count_in_each,
    is_float_constant,
    ranks_among_equals,
)
from stgp.errors import StgpError
from stgp.interpreters.columns.evaluator import ONE, TARGET
from stgp.population.forest import Forest
from stgp.population.individuals import Individuals
from stgp.population.symbols import DEPTH_MASK
from stgp.trees.expr import Expr

_RIDGE = 1e-13
"""Added to the diagonal of the scaled normal equations, so that equal terms can be solved for."""
_SUMS_PER_BATCH = 50
"""Sums are solved in batches of similar width, so that little of each matrix is padding."""


class SumFit(NamedTuple):
    """The best fit of one sum.

    Attributes:
        terms: The terms, with their constants as fitted.
        error: The share of the target's variance that is left; infinite if a term is not defined.
            The normal equations cannot tell one below about 1e-11 from none.
        intercept: What is added to the terms.
        coefficients: The multiple of each term.
        losses: How much the error would rise without each term.

    Example:
        >>> def f(x: float) -> float: ...
        >>> primitives, x = stgp.PrimitiveSet([library.mul], signature=f), np.arange(5.0)
        >>> dataset = stgp.constants.Dataset(primitives, {"x": x})
        >>> terms = [primitives.parse("x"), primitives.parse("mul(x, x)")]
        >>> (fit,) = stgp.constants.SumRegression(dataset, 1 + 2 * x + 3 * x * x).fit([terms])
        >>> round(fit.intercept, 6), np.round(fit.coefficients, 6).tolist()
        (1.0, [2.0, 3.0])
    """

    terms: Sequence[Expr[object]]
    error: float
    intercept: float
    coefficients: Sequence[float]
    losses: Sequence[float]


class _LinearFits(NamedTuple):
    """The last fields of `SumFit`, with a row for each sum."""

    errors: Floats
    intercepts: Floats
    coefficients: Floats
    losses: Floats


class SumRegression:
    """Fits sums of terms to a target.

    Args:
        dataset: The columns that the terms read.
        target: The value that is wanted on each row.
        weights: What the residual of each row is multiplied by.

    Raises:
        StgpError: If the target or the weights are not a finite number for each row.

    Example:
        >>> def f(x: float) -> float: ...
        >>> primitives, x = stgp.PrimitiveSet([library.mul], signature=f), np.arange(5.0)
        >>> dataset = stgp.constants.Dataset(primitives, {"x": x})
        >>> sums = [[primitives.parse("x")], [primitives.parse("mul(x, x)")]]
        >>> fits = stgp.constants.SumRegression(dataset, 3 * x * x).fit(sums)
        >>> [round(fit.error, 2) for fit in fits]
        [0.08, 0.0]
    """

    def __init__(
        self, dataset: Dataset, target: ArrayLike, weights: ArrayLike | None = None
    ) -> None:
        self.dataset, wanted = dataset, dataset.column("target", target)
        given = np.ones(dataset.rows) if weights is None else dataset.column("weights", weights)
        if given.min() < 0 or given.max() == 0:
            raise StgpError("weights must not be negative, or all 0.")
        self._weights = given / given.max()
        self._mean = float(np.average(wanted, weights=self._weights**2))
        centred = (wanted - self._mean) * self._weights
        self._scale, self._total_weight = safe_norm(centred), float(sum_of_squares(self._weights))
        self._target = centred / self._scale
        self._evaluator = dataset.evaluator({ONE: self._weights, TARGET: self._target})

    def fit(
        self,
        sums: Sequence[Sequence[Expr[object]]],
        steps: int = 0,
        is_worthwhile: Continuation | None = None,
    ) -> list[SumFit]:
        """The fit of each sum, which is one or more terms.

        Args:
            sums: The terms of each sum.
            steps: The most steps of Levenberg-Marquardt for the constants inside the terms.
            is_worthwhile: Says which sums take each step, as for `levenberg_marquardt`.
        """
        if not all(sums):
            raise StgpError("Each sum needs at least one term.")
        species, terms = self.dataset.primitives.species, list(itertools.chain.from_iterable(sums))
        forest = Forest.of(species.grammars[0], terms)
        counts = np.array(list(map(len, sums)), np.int64)
        starts = forest.starts[np.concatenate([[0], counts.cumsum()])]
        values = forest.values if len(forest.values) else np.zeros(len(forest.nodes))
        forest = Forest(forest.symbols, forest.nodes, starts, values)
        widths = counts + count_in_each(is_float_constant(forest), starts) * bool(steps)
        order, fits = np.argsort(widths, kind="stable"), dict[int, SumFit]()
        for first in range(0, len(order), _SUMS_PER_BATCH):
            batch = order[first : first + _SUMS_PER_BATCH]
            programs = Individuals(species, (forest.take(batch),))
            with np.errstate(all="ignore"):
                if steps:
                    moved, linear = self._fit_inner_constants(programs, batch, steps, is_worthwhile)
                else:
                    moved, (linear, _) = {}, self._solved(programs.forests[0], 0)
            rows = zip(batch.tolist(), *(field.tolist() for field in linear), strict=True)
            for index, error, intercept, coefficients, losses in rows:
                fitted = moved.get(index, sums[index])
                count = len(fitted)
                fits[index] = SumFit(fitted, error, intercept, coefficients[:count], losses[:count])
        return [fits[index] for index in range(len(sums))]

    def _fit_inner_constants(
        self,
        programs: Individuals,
        batch: Indexes,
        steps: int,
        is_worthwhile: Continuation | None,
    ) -> tuple[dict[int, list[Expr[object]]], _LinearFits]:
        """Fit the constants inside the terms of the sums whose indexes are `batch`.

        Returns:
            The new terms of each sum whose constants moved, by its index; and all the linear fits.
        """
        (forest,) = programs.forests
        is_constant = is_float_constant(forest)
        # `_solved` has a column for every float constant, so each must be a parameter. The real
        # bounds, which pin those that are fixed, are put in afterwards.
        parameters = Parameters.of(
            programs, [NodeRanges(np.zeros(len(is_constant)), is_constant.astype(float))]
        )
        is_used, nodes = parameters.trees >= 0, forest.starts[:-1, None] + parameters.offsets
        for bounds, of_nodes in zip(parameters.box[1:], NodeRanges.unbounded(forest), strict=True):
            bounds[is_used] = of_nodes[nodes[is_used]]
        best: _LinearFits | None = None

        def linearize(rows: Indexes, values: Floats, to_beat: Floats) -> NormalEquations:
            """It also keeps the linear fit of each sum's best step so far."""
            nonlocal best
            (sums,) = parameters.programs_with(rows, values).forests
            linear, equations = self._solved(sums, values.shape[1])
            if best is None:
                best = _LinearFits(*map(np.copy, linear))
                return equations
            is_better = equations.errors < to_beat
            for kept, new in zip(best, linear, strict=True):
                used = kept if kept.ndim == 1 else kept[:, : new.shape[1]]
                used[rows[is_better]] = new[is_better]
            return equations

        def goes_on(
            step: int, rows: Indexes, errors: Floats, predicted: Floats
        ) -> NDArray[np.bool_]:
            if is_worthwhile is None:
                return predicted < errors
            return is_worthwhile(step, batch[rows], errors, predicted)

        values, _ = levenberg_marquardt(linearize, parameters.box, steps, goes_on)
        rows = np.flatnonzero((values != parameters.box.start).any(axis=1))
        (moved,) = parameters.programs_with(rows, values[rows]).forests
        assert best is not None
        return dict(zip(batch[rows].tolist(), _decoded(moved), strict=True)), best

    def _solved(self, sums: Forest, constants: int) -> tuple[_LinearFits, NormalEquations]:
        """The linear fit of each sum, and the equations for a step of its inner constants.

        Each sum has a column for each term, and then one for the derivative by each constant.
        Sweeping on the terms solves for their multiples, and also projects the terms out of the
        derivatives, which is the Jacobian of variable projection.

        Args:
            sums: The sums.
            constants: The width to pad the equations to; 0 to work out no derivatives.
        """
        terms, is_constant = _term_counts(sums), is_float_constant(sums) & bool(constants)
        width = int((terms + count_in_each(is_constant, sums.starts)).max())
        products, is_undefined = self._products(sums, bool(constants), 2 + width)
        is_undefined = is_undefined | ~np.isfinite(products).all(axis=(1, 2))
        products[is_undefined] = 0
        # The columns are relative to their values on the first row, `firsts`, to limit rounding.
        totals, firsts = products[:, 2:-1, 0], products[:, -1, 2:]

        # Centre and scale the columns. One that does not vary, beyond rounding, is left out.
        gram = (
            products[:, 2:-1, 2:] - totals[:, :, None] * (totals / self._total_weight)[:, None, :]
        )
        variances = np.einsum("pii->pi", gram)
        varies = variances > 1e6 * _RIDGE**2 * self._total_weight * firsts**2 + 1e-290
        scales = np.where(varies, 1 / np.sqrt(variances), 0)
        system, diagonal = np.zeros((len(sums), width + 1, width + 1)), np.arange(width)
        system[:, :width, :width] = gram * scales[:, :, None] * scales[:, None, :]
        system[:, width, :width] = system[:, :width, width] = products[:, 2:-1, 1] * scales
        max_terms = int(terms.max())
        gram, right_side = system[:, :max_terms, :max_terms].copy(), system[:, width, :max_terms]
        system[:, diagonal, diagonal] += _RIDGE
        reduced, is_term = sweep(system, terms), np.arange(max_terms) < terms[:, None]

        # `x` has the multiples of the scaled terms, after one step of iterative refinement.
        inverse = -reduced[:, :max_terms, :max_terms] * (is_term[:, :, None] & is_term[:, None, :])
        x = reduced[:, :max_terms, width] * is_term
        x += _matvec(inverse, right_side - _matvec(gram, x))
        # The error allows for what rounding can hide when large coefficients cancel.
        errors = abs(1 - (x * (2 * right_side - _matvec(gram, x))).sum(axis=1))
        errors += 1e-2 * _RIDGE * sum_of_squares(x)
        errors[is_undefined | ~np.isfinite(errors)] = math.inf
        multiples = x * scales[:, :max_terms]
        means = (firsts + totals / self._total_weight)[:, :max_terms]
        intercepts = self._mean - self._scale * (multiples * means).sum(axis=1)
        losses = np.nan_to_num(x**2 / np.einsum("pii->pi", inverse))
        linear = _LinearFits(errors, intercepts, multiples * self._scale, losses)

        # The derivative of a sum by a constant is that of its term, times the term's multiple.
        nodes = np.flatnonzero(is_constant)
        rows = np.searchsorted(sums.starts, nodes, "right") - 1
        owning_terms = (
            np.cumsum(sums.nodes & DEPTH_MASK == 0)[nodes] - 1 - (terms.cumsum() - terms)[rows]
        )
        places, shape = ranks_among_equals(rows), (len(sums), constants)
        columns, derivative_norms = np.zeros(shape, np.int64), np.zeros(shape)
        columns[rows, places] = constant_columns = terms[rows] + places
        derivative_norms[rows, places] = multiples[rows, owning_terms] * np.sqrt(
            variances[rows, constant_columns] * varies[rows, constant_columns]
        )
        each = np.arange(len(sums))[:, None]
        projected = reduced[each[:, :, None], columns[:, :, None], columns[:, None, :]]
        return linear, NormalEquations(
            errors,
            projected * derivative_norms[:, :, None] * derivative_norms[:, None, :],
            -reduced[each, columns, width] * derivative_norms,
            derivative_norms**2,
        )

    def _products(
        self, sums: Forest, derivatives: bool, width: int
    ) -> tuple[Floats, NDArray[np.bool_]]:
        """`BlockEvaluator.products`; or the same in NumPy, if the primitives do not compile."""
        from stgp.interpreters.columns.blocks import BlockEvaluator

        if isinstance(self._evaluator, BlockEvaluator):
            return self._evaluator.products(sums, np.arange(len(sums) + 1), derivatives, width)
        products = np.zeros((len(sums), width + 1, width))
        for index, matrix in enumerate(products):
            terms = _terms_of(sums[index : index + 1])
            outputs = self.dataset.outputs(terms)
            columns = outputs - outputs[:, :1]
            if derivatives:
                columns = np.concatenate([columns, self.dataset.derivatives(terms)])
            stacked = np.array([self._weights, self._target, *(columns * self._weights)])
            matrix[: len(stacked), : len(stacked)] = np.einsum("in,jn->ij", stacked, stacked)
            matrix[width, 2 : 2 + len(terms)] = outputs[:, 0]
        return products, np.zeros(len(sums), bool)


def _matvec(matrices: Floats, vectors: Floats) -> Floats:
    products: Floats = np.einsum("pij,pj->pi", matrices, vectors)
    return products


def _term_counts(sums: Forest) -> Indexes:
    return count_in_each(sums.nodes & DEPTH_MASK == 0, sums.starts)


def _terms_of(sums: Forest) -> Forest:
    """The same nodes, with each term as a tree of its constant_columns."""
    starts = np.append(np.flatnonzero(sums.nodes & DEPTH_MASK == 0), len(sums.nodes))
    return Forest(sums.symbols, sums.nodes, starts, sums.values)


def _decoded(sums: Forest) -> list[list[Expr[object]]]:
    """The terms of each sum."""
    terms = iter(_terms_of(sums))
    return [list(itertools.islice(terms, count)) for count in _term_counts(sums).tolist()]
