"""Solving many small symmetric systems, with the same rounding on any machine and any BLAS."""

import numpy as np
from numpy.typing import NDArray

from stgp.aliases import Indexes
from stgp.compiler import buffers
from stgp.compiler.routines import Routine


def sweep(matrices: NDArray[np.float64], pivots: Indexes) -> NDArray[np.float64]:
    """The sweep operator, applied to the first `pivots[n]` rows and columns of matrix `n`.

    It turns `[[A, B], [B', C]]` into `[[-A⁻¹, A⁻¹B], [B'A⁻¹, C - B'A⁻¹B]]`. A pivot that is not
    positive marks a dependent column, whose row and column become 0.
    """
    result = np.array(matrices, order="C")
    _sweep_in_place(result, len(result), result.shape[1], np.ascontiguousarray(pivots, np.int64))
    return result


@Routine
def _sweep_in_place(cells: buffers.Floats, count: int, width: int, pivots: buffers.Int64s) -> None:
    for matrix in range(count):
        first = matrix * width * width
        for pivot in range(pivots[matrix]):
            pivot_row = first + pivot * width
            inverse = 1 / cells[pivot_row + pivot] if cells[pivot_row + pivot] > 1e-300 else 0.0
            for row in range(first, first + width * width, width):
                if row != pivot_row and cells[row + pivot] != 0:
                    factor = cells[row + pivot] * inverse
                    for column in range(width):
                        cells[row + column] -= factor * cells[pivot_row + column]
                    cells[row + pivot] = factor
            for column in range(width):
                cells[pivot_row + column] *= inverse
            cells[pivot_row + pivot] = -inverse
