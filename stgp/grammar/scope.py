"""What a place in a program can refer to."""

from __future__ import annotations

import attrs

from stgp.trees.expr import Expr
from stgp.trees.nodes import BranchCall, Definitions, Lambda, Node, Variable
from stgp.types.terms import FunctionType, Type


@attrs.frozen(cache_hash=True)
class Scope:
    """`bound` are the types of the enclosing lambdas' parameters, outermost first.

    `functions` are the program's own that may be called. Inside one of them, the program's
    `variables` are out of sight.
    """

    bound: tuple[Type, ...] = ()
    functions: tuple[FunctionType, ...] = ()
    variables: bool = True

    @property
    def symbols(self) -> list[Node]:
        """What can be chosen here because of this scope."""
        bound = [Variable.bound(index, type_) for index, type_ in enumerate(reversed(self.bound))]
        return [*bound, *(BranchCall.of(*numbered) for numbered in enumerate(self.functions))]

    def under(self, node: Node) -> list[Scope]:
        """The scope of each child of a node that stands here."""
        if isinstance(node, Lambda):
            return [Scope(self.bound + node.binds, self.functions, self.variables)]
        if isinstance(node, Definitions):
            own = node.functions
            return [*(Scope((), own[:count], False) for count in range(len(own))), Scope((), own)]
        return [self] * len(node.params)

    def stranger(self, expr: Expr[object], first: int, last: int) -> Node | None:
        """A node of the subtree in a span that would refer to nothing, or to another type, here."""
        waiting = [self]
        for node in expr.nodes[first:last]:
            scope = waiting.pop()
            if type(node) is Variable:
                if not scope._has(node):
                    return node
            elif type(node) is BranchCall and not scope._can_call(node):
                return node
            elif node.params:
                waiting += reversed(scope.under(node))
        return None

    def _has(self, node: Variable) -> bool:
        if node.index is None:
            return self.variables
        return node.index < len(self.bound) and self.bound[-1 - node.index] == node.type

    def _can_call(self, node: BranchCall) -> bool:
        return node.index < len(self.functions) and self.functions[node.index] == node.function
