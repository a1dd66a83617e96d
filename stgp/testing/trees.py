"""Well-typed trees, drawn through Hypothesis so that they shrink."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeVar, overload

import numpy as np
from hypothesis import strategies as st

from stgp.errors import require_whole
from stgp.grammar.vocabulary import Symbol
from stgp.primitive_set import PrimitiveSet
from stgp.testing.sampling import TreeSampler, admits, next_argument, repeatable
from stgp.trees.constants import Ephemeral, Grid, Interval
from stgp.trees.expr import Expr
from stgp.trees.nodes import Constant, Node
from stgp.types.reading import read_type
from stgp.variation.space import Space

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
    require_whole("min_size", min_size, 1, max_size)
    trees = _trees(space, min_size)
    return trees.filter(lambda tree: tree.size >= min_size) if min_size > 1 else trees


@st.composite
def _trees(draw: st.DrawFn, space: Space, min_size: int) -> Expr[object]:
    """A sampled tree, drawn through choices that describe it and not how it was sampled.

    Each choice is drawn from a range that holds only the sampled tree's value. With the seed 0
    there is no sampled tree and the ranges are whole. So Hypothesis can shrink the seed to 0
    without changing the tree, and is then free to shrink the tree.
    """
    sampled = None
    if seed := draw(st.integers(0, 2**64)):
        rng = np.random.default_rng(seed)
        # Larger trees are a little likelier: they hold more patterns, and shrink in any case.
        size = min_size + int(rng.random() ** 0.75 * (space.max_size + 1 - min_size))
        sampled = TreeSampler(rng).tree(space, size)
    return draw(_subtrees(space, (), sampled))


_LEAF, _REPEAT, _FUNCTION = range(3)


@st.composite
def _subtrees(
    draw: st.DrawFn, space: Space, earlier: Sequence[Expr[object]], sampled: Expr[object] | None
) -> Expr[object]:
    """`sampled`, or any tree of the space if that is `None`. `earlier` is as in `TreeSampler`.

    A choice means the same wherever in a tree it stands, so that Hypothesis can move a subtree.
    One that does not fit here counts as the simplest that does.
    """

    def choose(count: int, value: int | None) -> int:
        return draw(st.integers(0, count - 1) if value is None else st.integers(value, value))

    nearby = repeatable(earlier)
    wanted_kind, wanted_index, wanted_part = _choices_for(sampled, space, nearby)
    kind = choose(3, wanted_kind)
    # A repeat refers to its original, so that the two shrink together.
    if kind == _REPEAT and nearby:
        parts = nearby[choose(len(nearby), wanted_index)]
        if admits(space, part := parts[choose(len(parts), wanted_part)]):
            return part
    leaves, fitting = space.slot.leaves.symbols, _fitting_functions(space)
    if not fitting or (leaves and kind != _FUNCTION):
        leaf = leaves[choose(len(leaves), wanted_index)]
        if isinstance(leaf, Ephemeral):
            return Expr.of(draw(_constants(leaf, sampled)))
        return Expr.of(leaf)
    functions = _functions(space)
    node = functions[choose(len(functions), wanted_index)]
    if node not in fitting:
        node, sampled = fitting[0], None
    children: list[Expr[object]] = []
    for wanted in sampled.children if sampled else [None] * len(node.params):
        below = next_argument(space, node, children)
        children.append(draw(_subtrees(below, [*earlier, *children], wanted)))
    # One child may stand for the whole tree, though it repeats a part of another.
    kept = choose(len(children) + 1, len(children) if sampled else None)
    if kept < len(children) and admits(space, children[kept]):
        return children[kept]
    return Expr.of(node, children)


def _choices_for(
    sampled: Expr[object] | None, space: Space, nearby: Sequence[Sequence[Expr[object]]]
) -> tuple[int | None, int | None, int | None]:
    """The kind of a sampled tree's root, its index among that kind and, for a repeat, its part."""
    if sampled is None:
        return None, None, None
    node = sampled.node
    for index, leaf in enumerate(space.slot.leaves.symbols):
        if leaf is node or _drawn_value(leaf, sampled) is not None:
            return _LEAF, index, None
    for index, parts in enumerate(nearby):
        if sampled in parts:
            return _REPEAT, index, parts.index(sampled)
    functions = _functions(space)
    return (_FUNCTION, functions.index(node), None) if node in functions else (_LEAF, None, None)


def _drawn_value(source: Symbol, sampled: Expr[object] | None) -> Any:
    """The value of a sampled constant that a source could have drawn, and otherwise `None`."""
    node = sampled.node if sampled else None
    is_drawn = isinstance(source, Ephemeral) and isinstance(node, Constant) and source.admits(node)
    return getattr(node, "value", None) if is_drawn else None


def _functions(space: Space) -> list[Node]:
    """Whatever the limits, the nodes with children that have the space's type; simplest first."""
    return sorted(space.slot.row.branches, key=lambda node: len(node.params))


def _fitting_functions(space: Space) -> list[Node]:
    fitting = set(space.slot.functions(space.max_depth, space.max_size).symbols)
    return [node for node in _functions(space) if node in fitting]


def _constants(source: Ephemeral, sampled: Expr[object] | None) -> st.SearchStrategy[Constant]:
    """The constants of a source, which shrink towards 0, or only the one that was sampled."""
    values = source.values
    value = _drawn_value(source, sampled)
    if isinstance(values, Grid):
        zero = values.nearest_index(0)
        low, high = (0, values.count - 1) if value is None else [values.index(value)] * 2
        offsets = st.integers(low - zero, high - zero)
        return offsets.map(lambda offset: source.holding(values.at(zero + offset)))
    if isinstance(values, Interval):
        ends = (values.low, values.high) if value is None else (value, value)
        return st.floats(*ends).map(source.holding)
    # A user's sampler can be described only by its seed, so its constant is drawn afresh.
    return st.integers(0, 2**32).map(lambda seed: source.draw(np.random.default_rng(seed)))
