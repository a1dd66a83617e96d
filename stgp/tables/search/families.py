"""Kinds of formula, from the plainest up. Each has its own cells, so that a close approximation of
one kind does not crowd out a rough draft of the true law."""

from __future__ import annotations

import functools

from stgp.tables.language import ADD, COS, LOG, SIN, SQRT, SUB, Nodes, Terms, constants_in
from stgp.tables.search.constraints import is_function
from stgp.trees.nodes import Node

MONOMIAL, ALGEBRAIC, TRIGONOMETRIC, ANY = LEVELS = range(4)
FAMILIES = 2 * len(LEVELS)
"""Each level without fitted constants, and then each with them."""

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


def level_of(nodes: Nodes) -> int:
    """The plainest level that has all of a tree's calls."""
    return max([_level_of_call(node) for node in nodes if node.params], default=MONOMIAL)


@functools.lru_cache(1 << 14)
def _traits(term: Nodes) -> tuple[int, bool]:
    return level_of(term), any(value % 0.5 for value in constants_in(term).values())


def family_of(terms: Terms, is_logarithmic: bool) -> int:
    """On the logarithmic link, a logarithm counts as the factor that it stands for."""
    traits = [_traits(t[1:] if is_logarithmic and t[0] is LOG else t) for t in terms]
    level = max((level for level, _ in traits), default=MONOMIAL)
    return level + len(LEVELS) * any(is_fitted for _, is_fitted in traits)
