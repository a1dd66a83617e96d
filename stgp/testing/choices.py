"""A tree as the sequence of choices that Hypothesis shrinks, and back again.

| Subtree  | Its choices                                                                      |
|----------|----------------------------------------------------------------------------------|
| A leaf   | `_LEAF`, its index in the slot and, for an ephemeral, the code of its constant   |
| A repeat | `_REPEAT`, the index of an earlier argument, and that of a part of the argument  |
| A branch | `_BRANCH`, its index in the slot, each child's choices, and which child to hoist |

A repeat refers to its original, so the two shrink together. A choice means the same wherever in a
tree it stands, so Hypothesis can move a subtree. `choices_of` is the inverse of `subtrees`.
"""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence

from hypothesis import strategies as st

from stgp.grammar.slots import Slot
from stgp.testing.constants import codes, constant_for
from stgp.testing.sampling import ConstantCodes, admits, next_argument, repeatable
from stgp.trees.constants import Ephemeral
from stgp.trees.expr import Expr
from stgp.trees.nodes import Node
from stgp.variation.space import Space

_KINDS = _LEAF, _REPEAT, _BRANCH = range(3)


@st.composite
def subtrees(draw: st.DrawFn, space: Space, earlier: Sequence[Expr[object]] = ()) -> Expr[object]:
    """Any tree of a space. A choice that does not fit counts as the simplest one that does.

    `earlier` are the arguments before this one, of its parent and of its other ancestors.
    """

    def choose(count: int) -> int:
        return draw(_indexes(count))

    kind = choose(len(_KINDS))
    if kind == _REPEAT and earlier:
        parts = repeatable(earlier[-1 - choose(len(earlier))])
        if admits(space, part := parts[choose(len(parts))]):
            return part
    leaves = space.slot.leaves.symbols
    fitting = space.slot.branches_within(space.max_depth, space.max_size).symbols
    if not fitting or (leaves and kind != _BRANCH):
        leaf = leaves[choose(len(leaves))]
        if isinstance(leaf, Ephemeral):
            return Expr.of(constant_for(leaf, draw(codes(leaf))))
        return Expr.of(leaf)
    branches = _branches(space.slot)
    node = branches[choose(len(branches))]
    if node not in fitting:
        node = next(branch for branch in branches if branch in fitting)
    children: list[Expr[object]] = []
    for _ in node.params:
        below = next_argument(space, node, children)
        children.append(draw(subtrees(below, [*earlier, *children])))
    # Hoisting keeps a child that repeats part of a sibling, which deleting the sibling would lose.
    hoistable = [child for child in children if admits(space, child)]
    hoisted = choose(len(children) + 1)
    return hoistable[hoisted] if hoisted < len(hoistable) else Expr.of(node, children)


def choices_of(
    expr: Expr[object],
    slot: Slot,
    constant_codes: ConstantCodes,
    earlier: Sequence[Sequence[Expr[object]]] = (),
) -> Iterator[float]:
    """The choices from which `subtrees` makes a sampled tree.

    `earlier` has the repeatable parts of each earlier argument, nearest first.
    """
    node = expr.node
    for index, leaf in enumerate(() if node.params else slot.leaves.symbols):
        if leaf is node:
            yield from (_LEAF, index)
            return
        if isinstance(leaf, Ephemeral) and (leaf, node) in constant_codes:
            yield from (_LEAF, index, constant_codes[leaf, node])
            return
    for index, parts in enumerate(earlier):
        if expr in parts:
            yield from (_REPEAT, index, parts.index(expr))
            return
    yield from (_BRANCH, _branches(slot).index(node))
    for child, below in zip(expr.children, slot.under(node), strict=True):
        yield from choices_of(child, below, constant_codes, earlier)
        earlier = [repeatable(child), *earlier]
    yield len(node.params)


def _branches(slot: Slot) -> list[Node]:
    """The nodes with children that have a slot's type, whatever the limits; simplest first."""
    return sorted(slot.row.branches, key=lambda node: len(node.params))


@functools.cache
def _indexes(count: int) -> st.SearchStrategy[int]:
    return st.integers(0, count - 1)
