"""The base of visitors that rewrite a tree."""

from __future__ import annotations

from typing import TypeVar, cast

from stgp.trees.expr import Expr
from stgp.trees.nodes import BranchCall, Call, Constant, Definitions, Lambda, Node, Variable
from stgp.trees.visitor import Visitor

T = TypeVar("T")


class Transformer(Visitor[Expr[object]]):
    """A visitor that rebuilds a tree from the leaves up. By default it changes nothing.

    Override `rewrite` to replace subtrees whose children are already transformed, or a `visit_`
    method to decide how to go down. A replacement that does not fit its parent raises
    `TypeMismatchError`.

    Example:
        >>> from stgp import Call, Expr, Transformer, constant
        >>> from stgp.library import add, neg
        >>> class DropDoubleNegation(Transformer):
        ...     def rewrite(self, expr: Expr[object]) -> Expr[object]:
        ...         match expr:
        ...             case Expr(Call("neg"), [Expr(Call("neg"), [inner])]):
        ...                 return inner
        ...         return expr
        >>> print(DropDoubleNegation()(add(constant(1), neg(neg(constant(2))))))
        add(1, 2)
    """

    def __call__(self, expr: Expr[T]) -> Expr[T]:
        """The transformed tree."""
        return cast(Expr[T], expr.accept(self))

    def rewrite(self, expr: Expr[object]) -> Expr[object]:
        """What takes the place of a subtree whose children have been transformed."""
        return expr

    def visit_call(self, node: Call, args: tuple[Expr[object], ...]) -> Expr[object]:
        """Transform the arguments, then `rewrite` the call."""
        return self._rebuild(node, args)

    def visit_constant(self, node: Constant) -> Expr[object]:
        """`rewrite` the constant."""
        return self._rebuild(node, ())

    def visit_variable(self, node: Variable) -> Expr[object]:
        """`rewrite` the variable."""
        return self._rebuild(node, ())

    def visit_lambda(self, node: Lambda, args: tuple[Expr[object], ...]) -> Expr[object]:
        """Transform the body, then `rewrite` the lambda."""
        return self._rebuild(node, args)

    def visit_branch_call(self, node: BranchCall, args: tuple[Expr[object], ...]) -> Expr[object]:
        """Transform the arguments, then `rewrite` the call."""
        return self._rebuild(node, args)

    def visit_definitions(self, node: Definitions, args: tuple[Expr[object], ...]) -> Expr[object]:
        """Transform the functions and the result branch, then `rewrite` the program."""
        return self._rebuild(node, args)

    def _rebuild(self, node: Node, args: tuple[Expr[object], ...]) -> Expr[object]:
        return self.rewrite(Expr.of(node, [arg.accept(self) for arg in args]))
