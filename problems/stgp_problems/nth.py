"""Montana's NTH: the n-th item of a list of anything, counting from 0."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

import stgp
from stgp import primitive
from stgp.library import head, tail

T = TypeVar("T")


@primitive
def loop(count: int, step: Callable[[T], T], start: T) -> T:
    """Apply `step` to `start`, and then to each result, `count` times."""
    for _ in range(count):
        start = step(start)
    return start


def nth(items: list[T], n: int) -> T:
    raise NotImplementedError


def build() -> stgp.Problem[..., object]:
    """Montana's NTH: the n-th item of a list, whatever its items are."""
    primitives: stgp.PrimitiveSet[..., object] = stgp.PrimitiveSet(
        [head, tail, loop], signature=nth
    )
    rng = np.random.default_rng(0)
    lists = [rng.permutation(100)[:length].tolist() for length in range(1, 8)]
    examples = [((items, n), item) for items in lists for n, item in enumerate(items)]
    return stgp.Problem.from_examples(primitives, examples)


problem = stgp.ProblemDefinition(build)
