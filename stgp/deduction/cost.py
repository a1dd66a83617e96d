"""What a program is charged, so that of two that meet the examples the more general wins."""

from stgp import library
from stgp.trees.expr import Expr
from stgp.trees.nodes import Call, Constant, Lambda, Node
from stgp.types.terms import BOOL, Type

BRANCH_COST = 4.0
"""A condition can fit a few examples by coincidence, so it costs more than its one node."""

SIZE_OF_A_NODE = 3.5
"""About the mean of `enumeration_cost`."""

_SPECIALISED = {
    *library.MORE_TEXT,
    *(library.round_to, library.chunks, library.product),
    *(library.sublist, library.replace, library.stepping, library.gcd, library.power),
} - {library.rfind}
"""Stock primitives that few programs need, or that have many arguments to try."""

_COST_OF_A_DIGIT = 0.6
_COST_OF_A_CHARACTER = 0.5


def cost(expr: Expr[object]) -> float:
    """About the number of nodes, with more for branches and for constants that hold much."""
    return sum(map(node_cost, expr.nodes))


def node_cost(node: Node) -> float:
    if isinstance(node, Constant):
        return 1 + _content(node.value)
    return BRANCH_COST if isinstance(node, Call) and has_shape_of_branch(node) else 1.0


def enumeration_cost(wanted: Type, node: Node) -> int:
    """What a node adds to a program's size in a bank that seeks a type. See `SIZE_OF_A_NODE`.

    Variables come before constants, and calls that give the wanted type before others.
    """
    if isinstance(node, Constant):
        return 4 if _content(node.value) < _COST_OF_A_DIGIT else 5
    if not isinstance(node, Call):
        return 0 if isinstance(node, Lambda) else 3
    is_rare = node.primitive in _SPECIALISED or node.primitive.weight < 0.5
    is_wanted = node.type == wanted and (wanted == BOOL or len(node.params) > 1)
    return 4 - is_wanted + 3 * is_rare


def has_shape_of_branch(call: Call) -> bool:
    """Whether it takes a boolean and two values of its own result type."""
    return call.params == (BOOL, call.type, call.type)


def _content(value: object) -> float:
    if isinstance(value, str):
        return _COST_OF_A_CHARACTER * len(value.encode(errors="replace"))
    if isinstance(value, list | tuple):
        return sum(1 + _content(item) for item in value)
    if isinstance(value, int | float) and value not in (-1, 0, 1, 2):
        digits = f"{abs(value):.15e}".partition("e")[0].replace(".", "").rstrip("0")
        return _COST_OF_A_DIGIT * len(digits)
    return 0.0
