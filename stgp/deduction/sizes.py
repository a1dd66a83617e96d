"""The sizes of nodes in deduction's banks, which decide the order of enumeration."""

from stgp import library
from stgp.deduction.cost import node_cost
from stgp.enumeration.catalogue import is_bound_variable
from stgp.trees.nodes import Call, Constant, Lambda, Node
from stgp.types.terms import BOOL, Type

SIZE_PER_NODE = 3.5
"""About the mean of `enumeration_cost`."""

_COMMONEST = {library.length, library.chars}
_SPECIALISED = {
    *library.MORE_TEXT,
    *(library.round_to, library.chunks, library.product),
    *(library.sublist, library.replace, library.stepping),
    *(library.gcd, library.isqrt, library.power),
} - {library.rfind}
"""Stock primitives that few programs need, or that have many arguments to try."""


def enumeration_cost(wanted: Type, node: Node) -> int:
    """What a node adds to a program's size in a bank that seeks a type. See `SIZE_PER_NODE`.

    Variables come before constants, and calls that give the wanted type before others.
    """
    if isinstance(node, Constant):
        return 4 if node_cost(node) <= 1.5 else 5
    if not isinstance(node, Call):
        return 0 if isinstance(node, Lambda) else 3 - is_bound_variable(node)
    is_rare = node.primitive in _SPECIALISED or node.primitive.weight < 0.5
    is_wanted = node.type == wanted and (wanted == BOOL or len(node.params) > 1)
    return 4 - is_wanted - 2 * (node.primitive in _COMMONEST) + 3 * is_rare
