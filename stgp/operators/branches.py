"""Adding and removing the root that holds a program's own functions (ADFs), on an `Expr`."""

from stgp.trees.expr import Expr, Tree
from stgp.trees.nodes import BranchCall, Definitions, Node
from stgp.types.terms import Type


def with_definitions(expr: Tree, result: Type) -> Tree:
    """A program with a `Definitions` root, so that it can gain functions."""
    if isinstance(expr.node, Definitions):
        return expr
    return Expr.of(Definitions.of((), result), [expr])


def without_unused(expr: Tree) -> Tree:
    """A program without the last of its functions that nothing calls, if it has such a one."""
    if not isinstance(root := expr.node, Definitions):
        return expr
    called = {node.index for node in expr.nodes if isinstance(node, BranchCall)}
    if not (unused := set(range(len(root.functions))) - called):
        return expr
    removed = max(unused)

    def renumbered(node: Node) -> Node:
        if isinstance(node, BranchCall) and node.index > removed:
            return BranchCall.of(node.index - 1, node.function)
        return node

    branches: list[Tree] = [Expr(tuple(map(renumbered, b.nodes)), b.depths) for b in expr.children]
    functions = list(root.functions)
    del branches[removed], functions[removed]
    return Expr.of(Definitions.of(tuple(functions), root.type), branches)
