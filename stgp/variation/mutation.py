"""Mutations. Each keeps types and limits, and returns the program itself if it cannot apply."""

import itertools
from collections.abc import Sequence

import attrs

from stgp.errors import StgpError, brief, require_positive
from stgp.variation.bases import ArrayGenerator, ArrayMutation, ArrayPoints
from stgp.variation.encoding import OperatorTable
from stgp.variation.generation import RampedHalfAndHalf
from stgp.variation.loops import mutation as opcodes
from stgp.variation.points import RandomPoint
from stgp.variation.protocols import Generator, Mutation, Points, require_kind


@attrs.frozen
class SubtreeMutation(ArrayMutation):
    """A new random subtree in place of one."""

    generate: Generator = RampedHalfAndHalf(0, 3)
    points: Points = RandomPoint()

    def encode(self, table: OperatorTable) -> Sequence[float]:
        generate = table.add(self.generate, ArrayGenerator)
        return opcodes.SUBTREE, generate, table.add(self.points, ArrayPoints)


@attrs.frozen
class HeadlessChicken(ArrayMutation):
    """Crossover with a new random program."""

    generate: Generator = RampedHalfAndHalf()
    points: Points = RandomPoint()

    def encode(self, table: OperatorTable) -> Sequence[float]:
        generate = table.add(self.generate, ArrayGenerator)
        return opcodes.HEADLESS_CHICKEN, generate, table.add(self.points, ArrayPoints)


@attrs.frozen
class PointMutation(ArrayMutation):
    """Another primitive or leaf that fits the same slot and takes the same arguments."""

    def encode(self, table: OperatorTable) -> Sequence[float]:
        return [opcodes.POINT]


@attrs.frozen
class ConstantMutation(ArrayMutation):
    """An ephemeral constant moves within its range, more often a little than a lot."""

    def encode(self, table: OperatorTable) -> Sequence[float]:
        return [opcodes.CONSTANT]


@attrs.frozen
class ShrinkMutation(ArrayMutation):
    """A branch becomes a leaf, or the smallest tree of its type."""

    def encode(self, table: OperatorTable) -> Sequence[float]:
        return [opcodes.SHRINK]


@attrs.frozen
class HoistMutation(ArrayMutation):
    """A subtree rises to take the place of a branch that holds it."""

    def encode(self, table: OperatorTable) -> Sequence[float]:
        return [opcodes.HOIST]


@attrs.frozen
class InsertMutation(ArrayMutation):
    """A new primitive goes above a subtree. Its other arguments are as small as they can be."""

    def encode(self, table: OperatorTable) -> Sequence[float]:
        return [opcodes.INSERT]


@attrs.frozen(init=False)
class OneOf(ArrayMutation):
    """One of several mutations, by weight. If it changes nothing, the others are tried in turn."""

    mutations: tuple[Mutation, ...]
    weights: tuple[float, ...]

    def __init__(self, *mutations: Mutation, weights: Sequence[float] | None = None) -> None:
        weights = tuple([1.0] * len(mutations) if weights is None else weights)
        if not mutations or len(weights) != len(mutations):
            raise StgpError(f"OneOf takes mutations and as many weights, not {brief(mutations)}.")
        for mutation, weight in zip(mutations, weights, strict=True):
            require_kind("Each argument of OneOf", mutation, "mutation")
            require_positive("A weight of OneOf", weight)
        self.__attrs_init__(mutations, weights)

    def encode(self, table: OperatorTable) -> Sequence[float]:
        offsets = [table.add(mutation, ArrayMutation) for mutation in self.mutations]
        pairs = zip(offsets, itertools.accumulate(self.weights), strict=True)
        return opcodes.ONE_OF, len(offsets), *itertools.chain.from_iterable(pairs)
