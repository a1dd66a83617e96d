"""Montana's least squares. Types carry the dimensions, so no program has a shape error."""

from typing import Generic, TypeVar

import attrs
import numpy as np
from numpy.typing import NDArray

import stgp
from stgp import primitive

M = TypeVar("M")
N = TypeVar("N")
K = TypeVar("K")

_WORST_CONDITION = 1e10
"""A matrix whose condition number is about this, or more, counts as singular."""


@attrs.frozen(eq=False)
class Matrix(Generic[M, N]):
    values: NDArray[np.float64]


@attrs.frozen(eq=False)
class Vector(Generic[M]):
    values: NDArray[np.float64]


@primitive
def transpose(a: Matrix[M, N]) -> Matrix[N, M]:
    return Matrix(a.values.T)


@primitive(raises=np.linalg.LinAlgError)
def inverse(a: Matrix[N, N]) -> Matrix[N, N]:
    """Rounding hides most singular matrices from NumPy, so a nearly singular one is refused."""
    inverted = np.asarray(np.linalg.inv(a.values), np.float64)
    if not abs(a.values).max() * abs(inverted).max() < _WORST_CONDITION:
        raise np.linalg.LinAlgError("the matrix is singular")
    return Matrix(inverted)


@primitive
def product(a: Matrix[M, K], b: Matrix[K, N]) -> Matrix[M, N]:
    return Matrix(a.values @ b.values)


@primitive
def apply(a: Matrix[M, N], v: Vector[N]) -> Vector[M]:
    return Vector(a.values @ v.values)


def fit(A: Matrix[M, N], b: Vector[M]) -> Vector[N]:
    raise NotImplementedError


def error(output: Vector[object], best: NDArray[np.floating]) -> float:
    """The relative gap from the best solution, squashed into 0 to 1. Mere rounding counts as 0."""
    gap = float(abs(output.values - best).max() / abs(best).max())
    return 0.0 if gap < 1e-9 else gap / (1 + gap)


def build() -> stgp.Problem[..., Vector[object]]:
    """Montana's least squares: the x that brings A x nearest to b, for any size."""
    primitives: stgp.PrimitiveSet[..., Vector[object]] = stgp.PrimitiveSet(
        [transpose, inverse, product, apply], signature=fit
    )
    rng = np.random.default_rng(0)
    systems = [(rng.normal(size=(m, n)), rng.normal(size=m)) for m, n in ((5, 2), (7, 3), (9, 4))]
    examples = [
        ((Matrix[object, object](a), Vector[object](b)), np.linalg.lstsq(a, b)[0])
        for a, b in systems
    ]
    return stgp.Problem.from_examples(primitives, examples, error=error)


problem = stgp.ProblemDefinition(build, presets={"default": {"max_size": 30, "polish": 5}})
