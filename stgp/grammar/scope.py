"""`Scope`: the variables and the functions that a place in a program can refer to."""

from __future__ import annotations

import attrs

from stgp.trees.expr import Expr
from stgp.trees.nodes import BranchCall, Definitions, Lambda, Node, Variable
from stgp.types.terms import FunctionType, Type


@attrs.frozen(cache_hash=True)
class Scope:
    """What is visible at a place in a tree.

    Attributes:
        bound: The types of the enclosing lambdas' parameters, outermost first.
        functions: The types of the automatically defined functions that may be called.
        variables: Whether the program's parameters are visible. Inside a function they are not.
    """

    bound: tuple[Type, ...] = ()
    functions: tuple[FunctionType, ...] = ()
    variables: bool = True

    @property
    def symbols(self) -> list[Node]:
        """A variable for each lambda parameter, innermost first, and a call of each function."""
        bound = [Variable.bound(index, type_) for index, type_ in enumerate(reversed(self.bound))]
        return [*bound, *(BranchCall.of(*numbered) for numbered in enumerate(self.functions))]

    def under(self, node: Node) -> list[Scope]:
        """The scope of each child of a node that stands here."""
        if isinstance(node, Lambda):
            return [Scope(self.bound + node.binds, self.functions, self.variables)]
        if isinstance(node, Definitions):
            functions = node.functions
            return [
                *(Scope((), functions[:count], False) for count in range(len(functions))),
                Scope((), functions),
            ]
        return [self] * len(node.params)

    def first_out_of_scope(self, expr: Expr[object], first: int, last: int) -> Node | None:
        """The first node of a subtree that would be out of scope here, or have the wrong type.

        The subtree is `expr.nodes[first:last]`.
        """
        pending = [self]
        for node in expr.nodes[first:last]:
            scope = pending.pop()
            if type(node) is Variable:
                if not scope._can_read(node):
                    return node
            elif type(node) is BranchCall and not scope._can_call(node):
                return node
            elif node.params:
                pending += reversed(scope.under(node))
        return None

    def _can_read(self, node: Variable) -> bool:
        if node.index is None:
            return self.variables
        return node.index < len(self.bound) and self.bound[-1 - node.index] == node.type

    def _can_call(self, node: BranchCall) -> bool:
        return node.index < len(self.functions) and self.functions[node.index] == node.function
