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
    """A visitor for sets that have no lambdas and no automatically defined functions."""

    def visit_lambda(self, node: Lambda, args: tuple[Expr[object], ...]) -> R:
        raise self._refusal(node)

    def visit_branch_call(self, node: BranchCall, args: tuple[Expr[object], ...]) -> R:
        raise self._refusal(node)

    def visit_definitions(self, node: Definitions, args: tuple[Expr[object], ...]) -> R:
        raise self._refusal(node)

    def _refusal(self, node: Node) -> StgpError:
        name = type(self).__name__
        return StgpError(f"{name} cannot visit `{node.name}`; derive it from `Visitor` instead.")
