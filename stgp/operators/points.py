"""Choosing a position in a tree, or one of some options."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import attrs

from stgp.errors import require_rate
from stgp.operators.protocols import Rng, Tree

T = TypeVar("T")

_GUESSES = range(8)


def pick(options: Sequence[T], rng: Rng) -> T:
    return options[int(rng.random() * len(options))]


@attrs.frozen
class RandomPoint:
    """Uniform over the positions that fit; or, with `functions`, a function with that chance."""

    functions: float | None = None

    def __attrs_post_init__(self) -> None:
        if self.functions is not None:
            require_rate("functions", self.functions)

    def __call__(self, expr: Tree, fits: Callable[[int], bool] | None, rng: Rng) -> int | None:
        nodes, uniform = expr.nodes, rng.random
        if fits is None and self.functions is None:
            return int(uniform() * len(nodes))
        shunned = None if self.functions is None else uniform() < self.functions
        # A guess that fits is as uniform as a choice from the whole list, and far cheaper.
        for _ in _GUESSES:
            position = int(uniform() * len(nodes))
            if (not nodes[position].params) is not shunned and (fits is None or fits(position)):
                return position
        fitting = list(filter(fits, range(len(nodes))) if fits else range(len(nodes)))
        found = [at for at in fitting if (not nodes[at].params) is not shunned] or fitting
        return pick(found, rng) if found else None


@attrs.frozen
class ReservoirPoint:
    """Uniform over the positions that fit, in one pass that never asks how many there are."""

    def __call__(self, expr: Tree, fits: Callable[[int], bool] | None, rng: Rng) -> int | None:
        chosen, seen = None, 0
        for position, _ in enumerate(expr.nodes):
            if fits is None or fits(position):
                seen += 1
                if rng.random() * seen < 1:
                    chosen = position
        return chosen
