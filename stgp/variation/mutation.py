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
    """A new random subtree in place of one.

    Args:
        generate: What makes the new subtree.
        points: What chooses its place.

    Example:
        >>> def f(x: float, y: float) -> float: ...
        >>> primitives = stgp.PrimitiveSet([library.add, library.neg], signature=f)
        >>> space, rng = operators.Space.of(primitives), np.random.default_rng(0)
        >>> mutate = operators.SubtreeMutation(generate=operators.Full(depth=0))
        >>> sorted({str(mutate(primitives.parse("neg(x)"), space, rng)) for _ in range(40)})
        ['neg(x)', 'neg(y)', 'x', 'y']
    """

    generate: Generator = RampedHalfAndHalf(0, 3)
    points: Points = RandomPoint()

    def encode(self, table: OperatorTable) -> Sequence[float]:
        generate = table.add(self.generate, ArrayGenerator)
        return opcodes.SUBTREE, generate, table.add(self.points, ArrayPoints)


@attrs.frozen
class HeadlessChicken(ArrayMutation):
    """A mutation that is crossover with a new random program.

    Args:
        generate: What makes that program.
        points: What chooses the subtrees.

    Example:
        >>> def f(x: float, y: float) -> float: ...
        >>> primitives = stgp.PrimitiveSet([library.add, library.neg], signature=f)
        >>> space, rng = operators.Space.of(primitives), np.random.default_rng(0)
        >>> donor = primitives.parse("neg(y)")
        >>> mutate = operators.HeadlessChicken(generate=lambda space, rng: donor)
        >>> sorted({str(mutate(primitives.parse("neg(x)"), space, rng)) for _ in range(40)})
        ['neg(neg(y))', 'neg(y)', 'y']
    """

    generate: Generator = RampedHalfAndHalf()
    points: Points = RandomPoint()

    def encode(self, table: OperatorTable) -> Sequence[float]:
        generate = table.add(self.generate, ArrayGenerator)
        return opcodes.HEADLESS_CHICKEN, generate, table.add(self.points, ArrayPoints)


@attrs.frozen
class PointMutation(ArrayMutation):
    """Another primitive or leaf that fits the same slot and takes the same arguments.

    Example:
        >>> def f(x: float) -> float: ...
        >>> primitives = stgp.PrimitiveSet([library.add, library.mul], signature=f)
        >>> space, rng = operators.Space.of(primitives), np.random.default_rng(0)
        >>> print(operators.PointMutation()(primitives.parse("add(x, x)"), space, rng))
        mul(x, x)
    """

    def encode(self, table: OperatorTable) -> Sequence[float]:
        return [opcodes.POINT]


@attrs.frozen
class ConstantMutation(ArrayMutation):
    """An ephemeral constant moves within its range, more often a little than a lot.

    Example:
        >>> def f() -> int: ...
        >>> primitives = stgp.PrimitiveSet([stgp.ephemeral(int, low=1, high=3)], signature=f)
        >>> space, rng = operators.Space.of(primitives), np.random.default_rng(0)
        >>> mutate = operators.ConstantMutation()
        >>> {mutate(stgp.constant(2), space, rng).node.value for _ in range(30)}
        {1, 3}
    """

    def encode(self, table: OperatorTable) -> Sequence[float]:
        return [opcodes.CONSTANT]


@attrs.frozen
class ShrinkMutation(ArrayMutation):
    """A branch becomes a leaf, or the smallest tree of its type.

    Example:
        >>> def f(x: float, y: float) -> float: ...
        >>> primitives = stgp.PrimitiveSet([library.add, library.neg], signature=f)
        >>> space, rng = operators.Space.of(primitives), np.random.default_rng(0)
        >>> expr = primitives.parse("neg(neg(x))")
        >>> sorted({str(operators.ShrinkMutation()(expr, space, rng)) for _ in range(40)})
        ['neg(x)', 'neg(y)', 'x', 'y']
    """

    def encode(self, table: OperatorTable) -> Sequence[float]:
        return [opcodes.SHRINK]


@attrs.frozen
class HoistMutation(ArrayMutation):
    """A subtree rises to take the place of a branch that holds it.

    Example:
        >>> def f(x: float, y: float) -> float: ...
        >>> primitives = stgp.PrimitiveSet([library.add, library.neg], signature=f)
        >>> space, rng = operators.Space.of(primitives), np.random.default_rng(0)
        >>> expr = primitives.parse("add(neg(x), y)")
        >>> sorted({str(operators.HoistMutation()(expr, space, rng)) for _ in range(60)})
        ['add(x, y)', 'neg(x)', 'x', 'y']
    """

    def encode(self, table: OperatorTable) -> Sequence[float]:
        return [opcodes.HOIST]


@attrs.frozen
class InsertMutation(ArrayMutation):
    """A new primitive goes above a subtree. Its other arguments are as small as they can be.

    Example:
        >>> def f(x: float, y: float) -> float: ...
        >>> primitives = stgp.PrimitiveSet([library.add, library.neg], signature=f)
        >>> space, rng = operators.Space.of(primitives), np.random.default_rng(0)
        >>> expr = primitives.parse("x")
        >>> sorted({str(operators.InsertMutation()(expr, space, rng)) for _ in range(60)})
        ['add(x, x)', 'add(x, y)', 'add(y, x)', 'neg(x)']
    """

    def encode(self, table: OperatorTable) -> Sequence[float]:
        return [opcodes.INSERT]


@attrs.frozen(init=False)
class OneOf(ArrayMutation):
    """One of several mutations, by weight. If it changes nothing, the others are tried in turn.

    Args:
        *mutations: Stock mutations, or functions of your own.
        weights: How often each is tried first. By default they are equal.

    Example:
        There is no constant to move here, so the other mutation always applies.

        >>> def f(x: float) -> float: ...
        >>> primitives = stgp.PrimitiveSet([library.add, library.mul], signature=f)
        >>> space, rng = operators.Space.of(primitives), np.random.default_rng(0)
        >>> mutate = operators.OneOf(operators.ConstantMutation(), operators.PointMutation())
        >>> {str(mutate(primitives.parse("add(x, x)"), space, rng)) for _ in range(10)}
        {'mul(x, x)'}
    """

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
