"""Running and fitting single formulas over columns of numbers."""

from __future__ import annotations

import copy
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from stgp.aliases import Floats, Indexes
from stgp.compiler.errors import UnsupportedError
from stgp.constants.differences import FiniteDifferences, Residuals, safe_norm, sum_of_squares
from stgp.constants.least_squares import NormalEquations, levenberg_marquardt
from stgp.constants.parameters import NodeRanges, Parameters, is_float_constant
from stgp.errors import StgpError, brief
from stgp.interpreters.caches import Recent
from stgp.interpreters.columns.evaluator import ColumnEvaluator, pure_calls, scalar_class_of
from stgp.interpreters.threads import Threads
from stgp.population.individuals import Individuals, forest_of
from stgp.primitive_set import PrimitiveSet
from stgp.trees.expr import Expr

if TYPE_CHECKING:
    from stgp.interpreters.columns.kernel import BlockKernel

ROUNDING = 1e-27
"""The error, as a share of the target's sum of squares, that float64 alone can make."""

_NEGLIGIBLE_ROWS = 0.01
"""A fit ends when a step would lower the error by less than this share of one row's error."""


_KERNELS: Recent[BlockKernel] = Recent()
"""A cache of compiled kernels, by the primitives that they run."""


class Dataset:
    """Columns of numbers, on which formulas run natively, or in NumPy if they do not compile.

    Errors are sums of squares, as shares of the target's own. A formula's constants are the
    unnamed floats that the set's ephemerals cover by type; here they have no range.

    Args:
        primitives: Pure functions of floats, integers and booleans, whose programs give a float.
        columns: The values of each variable, by its name.
        workers: How many threads to use; by default one for each core.

    Raises:
        StgpError: If the set is not of that kind, or the columns do not suit it.

    Example:
        >>> def f(x: float) -> float: ...
        >>> members = [library.mul, stgp.ephemeral(float, low=-1, high=1)]
        >>> primitives, x = stgp.PrimitiveSet(members, signature=f), np.arange(5.0)
        >>> dataset = stgp.constants.Dataset(primitives, {"x": x})
        >>> fitted = dataset.fit(primitives.parse("mul(0.5, x)"), target=3 * x)
        >>> dataset.outputs([fitted]).round(6).tolist()
        [[0.0, 3.0, 6.0, 9.0, 12.0]]
    """

    def __init__(
        self,
        primitives: PrimitiveSet[..., float],
        columns: Mapping[str, ArrayLike],
        workers: int | None = None,
    ) -> None:
        from stgp.interpreters.columns.kernel import BlockKernel

        self.primitives, grammar = primitives, primitives.grammar
        try:
            self.calls = pure_calls(grammar)
            self._kinds = {v.name: scalar_class_of(v.type) for v in grammar.vocabulary.variables}
            if scalar_class_of(grammar.signature.result) is not float:
                raise UnsupportedError("its programs do not give a float")
        except UnsupportedError as error:
            raise StgpError(f"A `Dataset` cannot run this set: {error}.") from None
        self._threads = Threads(workers)
        try:
            self._kernel: BlockKernel | None = _KERNELS.find_or_make(
                tuple(self.calls), lambda: BlockKernel(self.calls)
            )
        except UnsupportedError:
            self._kernel = None
        self._set_columns(columns)

    def _set_columns(self, columns: Mapping[str, ArrayLike]) -> None:
        if missing := [name for name in self._kinds if name not in columns]:
            raise StgpError(f"There is no column for the variable {missing[0]!r}.")
        self._columns: dict[str, NDArray[Any]] = {
            name: np.asarray(columns[name], kind) for name, kind in self._kinds.items()
        }
        shapes = sorted({column.shape for column in self._columns.values()})
        if len(shapes) != 1 or len(shapes[0]) != 1 or not shapes[0][0]:
            raise StgpError(f"The columns must be sequences of one length, not of shapes {shapes}.")
        self.rows: int = shapes[0][0]
        self._evaluator = self.evaluator({})

    def take(self, rows: Indexes) -> Dataset:
        """A dataset of only the rows at some indexes. Nothing is compiled again."""
        return self.with_columns({name: column[rows] for name, column in self._columns.items()})

    def with_columns(self, columns: Mapping[str, ArrayLike]) -> Dataset:
        """A dataset with other values for every variable. Nothing is compiled again."""
        other = copy.copy(self)
        other._set_columns(columns)
        return other

    def evaluator(self, extra: Mapping[str, NDArray[Any]]) -> ColumnEvaluator:
        """For stgp's own use: an evaluator over these columns and some more."""
        from stgp.interpreters.columns.arrays import NumpyEvaluator
        from stgp.interpreters.columns.blocks import BlockEvaluator, PaddedColumns

        columns = {**self._columns, **extra}
        if self._kernel is None:
            return NumpyEvaluator(self.calls, columns)
        return BlockEvaluator(self._kernel, PaddedColumns(columns), self._threads)

    def column(self, name: str, values: ArrayLike) -> Floats:
        """For stgp's own use: an argument as an array, checked to be finite on every row."""
        column = np.asarray(values, np.float64)
        if column.shape != (self.rows,) or not np.isfinite(column).all():
            raise StgpError(f"{name} must be {self.rows} finite numbers, not {brief(values)}.")
        return column

    def outputs(self, exprs: Sequence[Expr[object]]) -> Floats:
        """The values of each formula, as a row. All are infinite if some node fails on some row."""
        if not len(exprs):
            return np.zeros((0, self.rows))
        values, is_undefined = self._evaluator.outputs(forest_of(self.primitives.grammar, exprs))
        values = np.array(values)
        values[is_undefined] = np.inf
        return values

    def error(self, expr: Expr[object], target: ArrayLike) -> float:
        """A formula's error: at least `ROUNDING`, and infinite if it is undefined on some row."""
        expected = self.column("target", target)
        with np.errstate(all="ignore"):
            error = sum_of_squares((self.outputs([expr])[0] - expected) / safe_norm(expected))
        return max(float(np.fmin(error, np.inf)), ROUNDING)

    def fit(
        self,
        expr: Expr[object],
        target: ArrayLike,
        *,
        weights: ArrayLike | None = None,
        positions: Sequence[int] | None = None,
        steps: int = 30,
        accepts: Callable[[Expr[object]], bool] | None = None,
    ) -> Expr[object]:
        """A formula with its constants fitted to a target, by Levenberg-Marquardt.

        Args:
            expr: The formula to start from.
            target: The value that is wanted on each row.
            weights: What the residual of each row is multiplied by.
            positions: The node indexes, in prefix order, of the constants to fit; by default all.
            steps: The most steps to try.
            accepts: A test that the result of each step must pass.
        """
        residuals = self._residuals(expr, target, weights, positions)
        parameters = residuals.differences.parameters

        def linearize(rows: Indexes, values: Floats, to_beat: Floats) -> NormalEquations:
            if accepts and not accepts(parameters.programs_with(rows, values)[0]):
                return NormalEquations.undefined(*values.shape)
            return residuals(rows, values, to_beat)

        def is_worthwhile(
            step: int, rows: Indexes, errors: Floats, predicted: Floats
        ) -> NDArray[np.bool_]:
            return (errors > ROUNDING) & (predicted < errors * (1 - _NEGLIGIBLE_ROWS / self.rows))

        values, _ = levenberg_marquardt(
            linearize, parameters.box, steps, is_worthwhile, damping=1e-12
        )
        return parameters.programs_with(np.zeros(1, np.int64), values)[0]

    def derivatives(self, exprs: Sequence[Expr[object]]) -> Floats:
        """The derivative of each formula by each of its float constants in turn, a row for each."""
        forest = forest_of(self.primitives.grammar, exprs)
        ranges = NodeRanges.unbounded(forest)
        parameters = Parameters.of(Individuals(self.primitives.species, (forest,)), [ranges])
        is_free = (ranges.low < ranges.high)[is_float_constant(forest)]
        found = np.zeros((len(is_free), self.rows))
        with np.errstate(all="ignore"):
            jacobians = FiniteDifferences(parameters, self.outputs).jacobians(
                np.arange(len(forest)), parameters.box.start, self.outputs(forest)
            )
        found[is_free] = jacobians[parameters.trees >= 0]
        return found

    def _residuals(
        self,
        expr: Expr[object],
        target: ArrayLike,
        weights: ArrayLike | None,
        positions: Sequence[int] | None,
    ) -> Residuals:
        programs = Individuals.of(self.primitives.species, [expr])
        ranges = NodeRanges.unbounded(programs.forests[0])
        if positions is not None:
            is_fixed = ~np.isin(np.arange(expr.size), positions)
            ranges.low[is_fixed] = ranges.high[is_fixed] = 0
        factors = 1.0 if weights is None else self.column("weights", weights)
        differences = FiniteDifferences(
            Parameters.of(programs, [ranges]), lambda programs: self.outputs(programs) * factors
        )
        return Residuals(differences, self.column("target", target) * factors)
