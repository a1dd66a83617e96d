"""Random vector constants, and weights for the columns of an array."""

import functools
from typing import NewType

import numpy as np

from stgp.errors import require_integer
from stgp.library.arrays import Array
from stgp.library.limits import MAX_LENGTH
from stgp.trees.constants import Ephemeral, ephemeral
from stgp.trees.decorator import primitive
from stgp.trees.primitive import Group

Vector = NewType("Vector", tuple[float, ...])
"""A constant vector. It is not an `Array`, so it never fills a slot meant for data."""


def random_vectors(
    size: int, *, low: float = -1.0, high: float = 1.0, weight: float = 1.0
) -> Ephemeral:
    """A source of `Vector` constants, for `weighted` and `weighted_sum`.

    Args:
        size: How many floats a vector has.
        low, high: The range that each is drawn from, uniformly.
        weight: How often the source is chosen, as for `ephemeral`.

    Example:
        >>> vector = library.random_vectors(3, low=0).draw(np.random.default_rng(0)).value
        >>> len(vector), all(0 <= item <= 1 for item in vector)
        (3, True)
    """
    require_integer("The size of random_vectors", size, 1, MAX_LENGTH)
    items = ephemeral(float, low=low, high=high)
    return ephemeral(Vector, functools.partial(_draw, items, size), weight=weight)


def _draw(items: Ephemeral, size: int, rng: np.random.Generator) -> tuple[object, ...]:
    return tuple(items.values.draw(rng) for _ in range(size))


def _weighted(x: Array, weights: Vector) -> Array:
    columns = x[:, None] if x.ndim == 1 else x
    if columns.shape[1] not in (1, len(weights)):
        raise ValueError(
            f"An array of {columns.shape[1]} columns cannot take {len(weights)} weights; "
            f"use `random_vectors({columns.shape[1]})`."
        )
    with np.errstate(all="ignore"):
        return np.ascontiguousarray(columns * np.array(weights))


@primitive
def weighted(x: Array, weights: Vector) -> Array:
    """Each column times its weight. A 1-D series stands for every column."""
    return _weighted(x, weights)


@primitive
def weighted_sum(x: Array, weights: Vector) -> Array:
    """The weighted sum of each row, in every column of that row."""
    terms = _weighted(x, weights)
    with np.errstate(all="ignore"):
        return np.repeat(terms.sum(axis=1, keepdims=True), len(weights), axis=1)


VECTORS: Group = (weighted, weighted_sum)
