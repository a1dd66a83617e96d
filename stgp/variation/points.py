"""Choosing a position in a tree, or one of some options."""

from collections.abc import Sequence
from typing import TypeVar

import attrs

from stgp.aliases import Rng
from stgp.errors import require_rate
from stgp.variation.bases import ArrayPoints
from stgp.variation.encoding import OperatorTable
from stgp.variation.loops.points import RANDOM, RESERVOIR

T = TypeVar("T")

_NO_PREFERENCE = -1.0


def pick(options: Sequence[T], rng: Rng) -> T:
    """One of some `options`, chosen uniformly with `rng`. Unlike `rng.choice`, it makes no array.

    Example:
        >>> operators.pick([("a", 1), ("b", 2)], np.random.default_rng(0))
        ('b', 2)
    """
    return options[int(rng.random() * len(options))]


@attrs.frozen
class RandomPoint(ArrayPoints):
    """Chooses a position of a tree, uniformly among those that fit.

    Args:
        functions: The chance of choosing among the nodes that have children. By default they are
            no likelier than leaves.

    Example:
        >>> expr, rng = library.neg(library.neg(stgp.constant(1))), np.random.default_rng(0)
        >>> {operators.RandomPoint(functions=1.0)(expr, None, rng) for _ in range(30)}
        {0, 1}
    """

    functions: float | None = None

    def __attrs_post_init__(self) -> None:
        if self.functions is not None:
            require_rate("functions", self.functions)

    def encode(self, table: OperatorTable) -> Sequence[float]:
        return RANDOM, _NO_PREFERENCE if self.functions is None else self.functions


@attrs.frozen
class ReservoirPoint(ArrayPoints):
    """Uniform over the positions that fit, in one pass that never asks how many there are.

    Example:
        >>> expr, rng = library.neg(library.neg(stgp.constant(1))), np.random.default_rng(0)
        >>> {operators.ReservoirPoint()(expr, lambda at: at > 0, rng) for _ in range(30)}
        {1, 2}
    """

    def encode(self, table: OperatorTable) -> Sequence[float]:
        return RESERVOIR, _NO_PREFERENCE
