"""Well-typed trees, drawn through Hypothesis so that they shrink."""

from __future__ import annotations

import random
from typing import TYPE_CHECKING, Any, TypeVar, overload

from hypothesis import strategies as st

from stgp.errors import require_integer
from stgp.primitive_set import PrimitiveSet
from stgp.testing.choices import choices_of, subtrees
from stgp.testing.sampling import TreeSampler
from stgp.trees.expr import Expr
from stgp.types.reading import read_type
from stgp.variation.space import Space

if TYPE_CHECKING:
    from hypothesis.internal.conjecture.data import ConjectureData

R = TypeVar("R")
T = TypeVar("T")


@overload
def programs(
    primitives: PrimitiveSet[..., R],
    *,
    min_size: int = ...,
    max_size: int = ...,
    max_depth: int = ...,
) -> st.SearchStrategy[Expr[R]]: ...
@overload
def programs(
    primitives: PrimitiveSet[..., R],
    *,
    type: type[T],
    min_size: int = ...,
    max_size: int = ...,
    max_depth: int = ...,
) -> st.SearchStrategy[Expr[T]]: ...
@overload
def programs(
    primitives: PrimitiveSet[..., R],
    *,
    type: object,
    min_size: int = ...,
    max_size: int = ...,
    max_depth: int = ...,
) -> st.SearchStrategy[Expr[object]]: ...
def programs(
    primitives: PrimitiveSet[..., Any],
    *,
    type: object = ...,
    min_size: int = 1,
    max_size: int = 40,
    max_depth: int = 17,
) -> st.SearchStrategy[Expr[Any]]:
    """A strategy for well-typed trees, which shrink towards the smallest that fails.

    Sizes are spread between the limits. Each tree uses a random subset of the primitives, favours
    0, 1, -1 and the ends of a range as constants, and may repeat its own subtrees.

    Args:
        primitives: The set whose programs to draw.
        type: Draw its trees of this type instead.
        min_size: The fewest nodes.
        max_size: The most nodes.
        max_depth: The most edges from the root to a leaf.

    Raises:
        StgpError: If no tree is within the limits.

    Example:
        >>> import hypothesis
        >>> def f(x: float) -> float: ...
        >>> primitives = stgp.PrimitiveSet([library.add, library.mul], signature=f)
        >>> print(hypothesis.find(testing.programs(primitives), lambda expr: "mul" in str(expr)))
        mul(x, x)
    """
    grammar = primitives.grammar
    slot = grammar.start if type is ... else grammar.slots(read_type(type, "`type=`"))
    space = Space.of_slot(grammar, slot, max_depth, max_size)
    require_integer("min_size", min_size, 1, max_size)
    trees = _Trees(space, min_size)
    return trees.filter(lambda tree: tree.size >= min_size) if min_size > 1 else trees


class _Trees(st.SearchStrategy[Expr[object]]):
    """Trees that `TreeSampler` makes from a seed, and that shrink as `subtrees` do.

    After the seed come the tree's choices, each of which is forced to the value that it has. With
    the seed 0, `subtrees` reads those same choices instead. So Hypothesis can shrink the seed to 0
    without changing the tree, and is then free to shrink the tree.

    `st.composite` would be several times slower. It gives each choice a span, and Hypothesis then
    spends its time on copying one span over another, which cannot change a sampled tree.
    """

    def __init__(self, space: Space, min_size: int) -> None:
        super().__init__()
        self._space, self._min_size = space, min_size

    def do_draw(self, data: ConjectureData) -> Expr[object]:
        space, seed = self._space, data.draw_integer(0, 2**64)
        if seed == 0:
            return data.draw(subtrees(space))
        rng = random.Random(seed)
        # Larger trees are a little likelier: they hold more patterns, and shrink in any case.
        size = self._min_size + int(rng.random() ** 0.75 * (space.max_size + 1 - self._min_size))
        sampler = TreeSampler(rng)
        expr = sampler.tree(space, size)
        for choice in choices_of(expr, space.slot, sampler.constant_codes):
            if isinstance(choice, int):
                data.draw_integer(forced=choice)
            else:
                data.draw_float(forced=choice)
        return expr

    def __repr__(self) -> str:
        return f"programs(type={self._space.slot.type}, max_size={self._space.max_size})"
