"""Choosing a position in a tree, or one of some options."""

from collections.abc import Sequence
from typing import TypeVar

import attrs

from stgp.errors import require_rate
from stgp.variation.bases import ArrayPoints
from stgp.variation.encoding import OperatorTable
from stgp.variation.loops.points import RANDOM, RESERVOIR
from stgp.variation.protocols import Rng

T = TypeVar("T")

_NO_PREFERENCE = -1.0


def pick(options: Sequence[T], rng: Rng) -> T:
    return options[int(rng.random() * len(options))]


@attrs.frozen
class RandomPoint(ArrayPoints):
    """Uniform over the positions that fit; or, with `functions`, a function with that chance."""

    functions: float | None = None

    def __attrs_post_init__(self) -> None:
        if self.functions is not None:
            require_rate("functions", self.functions)

    def encode(self, table: OperatorTable) -> Sequence[float]:
        return RANDOM, _NO_PREFERENCE if self.functions is None else self.functions


@attrs.frozen
class ReservoirPoint(ArrayPoints):
    """Uniform over the positions that fit, in one pass that never asks how many there are."""

    def encode(self, table: OperatorTable) -> Sequence[float]:
        return RESERVOIR, _NO_PREFERENCE
