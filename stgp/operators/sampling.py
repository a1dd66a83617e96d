"""Informed down-sampling (Boldi et al., 2024): choosing cases that tell programs apart."""

import attrs
import numpy as np
from numpy.typing import NDArray

from stgp.aliases import Indexes, Rng
from stgp.errors import require_integer

MAX_PARENTS = 64
"""A case's profile is one word, with a bit for each parent."""


@attrs.frozen
class InformedSampling:
    """Chooses the cases of `case_rate` so that few of them are passed by the same programs.

    Args:
        parents: How many parents, drawn at random, are scored on all the cases; at most 64.
        interval: The generations from one such draw to the next.

    Example:
        >>> def f(n: int) -> int: ...
        >>> primitives = stgp.PrimitiveSet([library.add, library.mul], signature=f)
        >>> problem = stgp.Problem.from_examples(primitives, [(n, n * n + n) for n in range(20)])
        >>> sampling = operators.InformedSampling(parents=8)
        >>> settings = {"case_rate": 0.2, "case_sampling": sampling, "seed": 1, "population": 50}
        >>> stgp.evolve(problem, **settings).solved
        True
    """

    parents: int = 16
    interval: int = 5

    def __attrs_post_init__(self) -> None:
        require_integer("parents", self.parents, 1, MAX_PARENTS)
        require_integer("interval", self.interval, 1)


def case_profiles(errors: NDArray[np.float64]) -> NDArray[np.uint64]:
    """For each case, a bit for each program that passes it. `errors` has a row for each program.

    A program passes where its error is 0. One that has no such case, as is usual where errors are
    continuous, passes where its error is below its median.
    """
    is_zero = errors == 0
    medians = np.sort(errors, axis=1)[:, errors.shape[1] // 2, None]
    passes = np.where(is_zero.any(axis=1, keepdims=True), is_zero, errors < medians)
    bits = passes.astype(np.uint64) << np.arange(len(errors), dtype=np.uint64)[:, None]
    profiles: NDArray[np.uint64] = np.bitwise_or.reduce(bits, axis=0)
    return profiles


def farthest_first(profiles: NDArray[np.uint64], count: int, rng: Rng) -> Indexes:
    """Choose cases one at a time, each the farthest in Hamming distance from those before it.

    The first is random, and so is the choice among equals.
    """
    shuffled = rng.permutation(len(profiles))
    # Each distinct profile is represented by its first case in the shuffled order.
    firsts = np.sort(np.unique(profiles[shuffled], return_index=True)[1])
    if len(firsts) <= count:  # After these, every case is at distance 0.
        return np.concatenate([shuffled[firsts], np.delete(shuffled, firsts)])[:count]
    candidates = shuffled[firsts]
    distinct = profiles[candidates]
    distances = np.full(len(distinct), MAX_PARENTS, np.uint8)
    chosen = np.empty(count, np.int64)
    for position in range(count):
        chosen[position] = farthest = distances.argmax()
        np.minimum(distances, np.bitwise_count(distinct ^ distinct[farthest]), out=distances)
    return candidates[chosen]
