"""Editing the branches of a program that has functions of its own."""

from collections.abc import Callable, Sequence

from stgp.trees.expr import Expr
from stgp.trees.nodes import BranchCall, Definitions
from stgp.types.terms import FunctionType, Type
from stgp.variation.protocols import Tree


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
