"""Editing the branches of a program that has functions of its own."""

from collections.abc import Callable, Sequence

from stgp.grammar.scope import Scope
from stgp.trees.expr import Expr
from stgp.trees.nodes import BranchCall, Definitions, Node
from stgp.types.terms import FunctionType, Type
from stgp.variation.protocols import Tree

_Edit = Callable[[Node, list[Tree], Scope], Tree | None]
"""Given a node, its edited children and its scope, gives the tree to take its place, if any."""


def program_of(branches: Sequence[Tree], result: Type) -> Tree:
    return Expr.of(Definitions.of(tuple(map(function_type, branches[:-1])), result), branches)


def with_definitions(expr: Tree, result: Type) -> Tree:
    """A program as one that may gain functions."""
    if isinstance(expr.node, Definitions):
        return expr
    return program_of([expr], result)


def without_unused(expr: Tree) -> Tree:
    """A program less the last of its functions that nothing calls, if there is one."""
    if not isinstance(expr.node, Definitions):
        return expr
    called = {node.index for node in expr.nodes if isinstance(node, BranchCall)}
    number = max(set(range(len(expr.node.functions))) - called, default=None)
    if number is None:
        return expr
    return program_of(branches_without(expr, number), expr.node.type)


def branches_without(expr: Tree, number: int) -> list[Tree]:
    """A program's branches, less a function that none of them calls."""
    branches = [renumbered(branch, lambda n: n - (n > number)) for branch in expr.children]
    del branches[number]
    return branches


def function_type(function: Tree) -> FunctionType:
    assert isinstance(function.node.type, FunctionType)
    return function.node.type


def renumbered(branch: Tree, new: Callable[[int], int]) -> Tree:
    nodes = [
        BranchCall.of(new(node.index), node.function) if isinstance(node, BranchCall) else node
        for node in branch.nodes
    ]
    return Expr(tuple(nodes), branch.depths)


def edited(expr: Tree, edit: _Edit, scope: Scope = Scope()) -> Tree:  # noqa: B008
    node = expr.node
    children = list(map(edited, expr.children, [edit] * len(node.params), scope.under(node)))
    return edit(node, children, scope) or Expr.of(node, children)
