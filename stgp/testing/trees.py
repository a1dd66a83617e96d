"""Well-typed trees, drawn through Hypothesis so that they shrink."""

from __future__ import annotations

import functools
from typing import Any, TypeVar, overload

import numpy as np
from hypothesis import strategies as st

from stgp.errors import require_whole
from stgp.grammar.slots import Slot
from stgp.primitive_set import PrimitiveSet
from stgp.trees.constants import Ephemeral, Grid, Interval
from stgp.trees.expr import Expr
from stgp.trees.nodes import Constant, Node
from stgp.trees.signature import MISSING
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
    type: object = MISSING,
    min_size: int = 1,
    max_size: int = 40,
    max_depth: int = 17,
) -> st.SearchStrategy[Expr[Any]]:
    """Programs of a set, or its trees of another `type`. They shrink towards the smallest."""
    slot = None if type is MISSING else primitives.grammar.slots(read_type(type, "`type=`"))
    space = Space.of(primitives, max_depth=max_depth, max_size=max_size, slot=slot)
    require_whole("min_size", min_size, 1, max_size)
    trees = _trees(space.slot, max_depth, min_size, max_size)
    return trees.filter(lambda tree: tree.size >= min_size) if min_size > 1 else trees


@st.composite
def _trees(draw: st.DrawFn, slot: Slot, depth: int, least: int, most: int) -> Expr[object]:
    # Every node makes the same two choices, so that Hypothesis can put a subtree in place of the
    # tree that holds it and still read the same subtree.
    functions, leaves = slot.functions(depth, most).symbols, slot.leaves.symbols
    branches = draw(st.integers(0, 2)) > 0 or least > 1
    options = sorted(functions, key=_arity) if functions and (branches or not leaves) else leaves
    symbol = options[draw(st.integers(0, len(options) - 1))]
    if isinstance(symbol, Ephemeral):
        return Expr.of(draw(_constants(symbol)))
    slots = slot.under(symbol)
    needs = [int(child.least_size(depth - 1)) for child in slots]
    spare, wanted, children = most - 1 - sum(needs), least - 1, []
    for index, (child, need) in enumerate(zip(slots, needs, strict=True)):
        share = -(-wanted // (len(slots) - index))
        children.append(draw(_trees(child, depth - 1, share, need + spare)))
        spare, wanted = spare - (children[-1].size - need), wanted - children[-1].size
    return Expr.of(symbol, children)


def _arity(symbol: Node | Ephemeral) -> int:
    return len(symbol.params) if isinstance(symbol, Node) else 0


@functools.lru_cache(maxsize=64)
def _constants(source: Ephemeral) -> st.SearchStrategy[Constant]:
    values = source.values
    if isinstance(values, Grid):
        zero = values.nearest_index(0)
        offsets = st.integers(-zero, values.count - 1 - zero)
        return offsets.map(lambda offset: source.holding(values.at(zero + offset)))
    if isinstance(values, Interval):
        return st.floats(values.low, values.high).map(source.holding)
    return st.integers(0, 2**32).map(lambda seed: source.draw(np.random.default_rng(seed)))
