"""The family of a formula: how complex its functions are, and whether it has fitted constants.

Each family has its own cells in the grid. So a close approximation from one family does not crowd
out a rough draft of the true law from a simpler one.
"""

from __future__ import annotations

import functools

from stgp.tables.language import (
    ADD,
    COS,
    LOG,
    SIN,
    SQRT,
    SUB,
    NodeTuple,
    Terms,
    constants_in,
    is_function,
)
from stgp.trees.nodes import Node

MONOMIAL, ALGEBRAIC, TRIGONOMETRIC, ANY = LEVELS = range(4)
FAMILIES = 2 * len(LEVELS)
"""The number of families: each level without fitted constants, and then each with them."""

_LEVELS: dict[Node, int] = {
    SQRT: MONOMIAL,
    ADD: ALGEBRAIC,
    SUB: ALGEBRAIC,
    SIN: TRIGONOMETRIC,
    COS: TRIGONOMETRIC,
}


@functools.cache
def _level_of_call(node: Node) -> int:
    return _LEVELS.get(node, ANY if is_function(node) else MONOMIAL)


def level_of(nodes: NodeTuple) -> int:
    """The simplest level that has all of a tree's calls."""
    return max([_level_of_call(node) for node in nodes if node.params], default=MONOMIAL)


@functools.lru_cache(1 << 14)
def _traits(term: NodeTuple) -> tuple[int, bool]:
    """A term's level, and whether it has a fitted constant: one that is no multiple of 0.5."""
    return level_of(term), any(value % 0.5 for value in constants_in(term).values())


def family_of(terms: Terms, is_logarithmic: bool) -> int:
    """The index of a sum's family. On the logarithmic link, the term `log(x)` counts as `x`."""
    traits = [_traits(t[1:] if is_logarithmic and t[0] is LOG else t) for t in terms]
    level = max((level for level, _ in traits), default=MONOMIAL)
    return level + len(LEVELS) * any(is_fitted for _, is_fitted in traits)
