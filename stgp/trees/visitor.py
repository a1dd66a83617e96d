"""The base of everything that walks a tree."""

from __future__ import annotations

import abc
from typing import TYPE_CHECKING, Generic, TypeVar

from stgp.errors import StgpError

if TYPE_CHECKING:
    from stgp.trees.expr import Expr
    from stgp.trees.nodes import BranchCall, Call, Constant, Definitions, Lambda, Node, Variable

R = TypeVar("R")


class Visitor(abc.ABC, Generic[R]):
    """An operation on trees that gives an `R`, with one method for each kind of node.

    A visitor decides when, and how often, to visit a child: `child.accept(self)`.

    Example:
        >>> class Depth(stgp.Visitor[int]):
        ...     def visit_call(self, node, args):
        ...         return max((1 + arg.accept(self) for arg in args), default=0)
        ...     def visit_constant(self, node):
        ...         return 0
        ...     visit_variable = visit_constant
        ...     visit_lambda = visit_branch_call = visit_definitions = visit_call
        >>> library.neg(library.neg(stgp.constant(1))).accept(Depth())
        2
    """

    @abc.abstractmethod
    def visit_call(self, node: Call, args: tuple[Expr[object], ...]) -> R:
        """Visit a primitive and its arguments."""

    @abc.abstractmethod
    def visit_constant(self, node: Constant) -> R:
        """Visit a constant."""

    @abc.abstractmethod
    def visit_variable(self, node: Variable) -> R:
        """Visit a variable."""

    @abc.abstractmethod
    def visit_lambda(self, node: Lambda, args: tuple[Expr[object], ...]) -> R:
        """Visit a lambda, whose one child is its body."""

    @abc.abstractmethod
    def visit_branch_call(self, node: BranchCall, args: tuple[Expr[object], ...]) -> R:
        """Visit a call of one of the program's own functions, and its arguments."""

    @abc.abstractmethod
    def visit_definitions(self, node: Definitions, args: tuple[Expr[object], ...]) -> R:
        """Visit a program's own functions, each a lambda, and last its result branch."""


class FirstOrderVisitor(Visitor[R]):
    """A visitor for sets that have no lambdas and no automatically defined functions.

    It leaves three methods to write: `visit_call`, `visit_constant` and `visit_variable`.

    Example:
        >>> class Postfix(stgp.FirstOrderVisitor[str]):
        ...     def visit_call(self, node, args):
        ...         return " ".join([*(arg.accept(self) for arg in args), node.name])
        ...     def visit_constant(self, node):
        ...         return repr(node.value)
        ...     def visit_variable(self, node):
        ...         return node.name
        >>> library.add(stgp.constant(1), library.neg(stgp.constant(2))).accept(Postfix())
        '1 2 neg add'
    """

    def visit_lambda(self, node: Lambda, args: tuple[Expr[object], ...]) -> R:
        """Refuse the node, with a `StgpError`."""
        raise self._refusal(node)

    def visit_branch_call(self, node: BranchCall, args: tuple[Expr[object], ...]) -> R:
        """Refuse the node, with a `StgpError`."""
        raise self._refusal(node)

    def visit_definitions(self, node: Definitions, args: tuple[Expr[object], ...]) -> R:
        """Refuse the node, with a `StgpError`."""
        raise self._refusal(node)

    def _refusal(self, node: Node) -> StgpError:
        name = type(self).__name__
        return StgpError(f"{name} cannot visit `{node.name}`; derive it from `Visitor` instead.")
