"""The cost of a program. Of those that meet the examples, the cheapest tends to generalise best."""

from stgp.deduction.string_costs import cost_of_literals, cost_on_strings
from stgp.trees.expr import Expr
from stgp.trees.nodes import Call, Constant, Node
from stgp.types.terms import BOOL

BRANCH_COST = 4.0
"""A condition can fit a few examples by coincidence, so it costs more than its one node."""

_COST_PER_DIGIT = 0.6
_COST_PER_CHARACTER = 0.5


def cost(expr: Expr[object]) -> float:
    """About the number of nodes, with more for branches and for long constants."""
    return sum(map(node_cost, expr.nodes)) + cost_of_literals(expr)


def node_cost(node: Node) -> float:
    if isinstance(node, Constant):
        return 1 + _content_cost(node.value)
    if isinstance(node, Call):
        return BRANCH_COST if has_shape_of_branch(node) else cost_on_strings(node) or 1.0
    return 1.0


def has_shape_of_branch(call: Call) -> bool:
    """Whether a call takes a boolean and two values of its own result type."""
    return call.params == (BOOL, call.type, call.type)


def _content_cost(value: object) -> float:
    """The extra cost of a constant, for its digits, characters or items."""
    if isinstance(value, str):
        return _COST_PER_CHARACTER * len(value.encode(errors="replace"))
    if isinstance(value, list | tuple):
        return sum(1 + _content_cost(item) for item in value)
    if isinstance(value, int | float) and value not in (-1, 0, 1, 2):
        digits = f"{abs(value):.15e}".partition("e")[0].replace(".", "").rstrip("0")
        return _COST_PER_DIGIT * len(digits)
    return 0.0
