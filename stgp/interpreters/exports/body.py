"""A tree as the statements of a Python function."""

from __future__ import annotations

import ast
import collections
import functools
import itertools
from collections.abc import Mapping, Sequence

import attrs

from stgp.interpreters.exports.blocks import discarded, replace_returns, value_of
from stgp.interpreters.exports.context import FunctionContext
from stgp.interpreters.exports.deferred import DeferredArgument, Splicer
from stgp.interpreters.exports.syntax import (
    Suite,
    assign,
    call,
    expression,
    is_atom,
    load,
    substituted,
    typed,
)
from stgp.interpreters.exports.templates import deferred_parameters, is_stock_on_builtins
from stgp.trees.expr import Expr
from stgp.trees.nodes import BranchCall, Call, Constant, Definitions, Lambda, Variable
from stgp.trees.visitor import Visitor
from stgp.types.promises import unrefined
from stgp.types.terms import NONE, Instance, Type

_MAX_NESTING = 12
"""Branches and loops nested deeper than this stay as calls, since Python limits nested blocks."""


@attrs.frozen
class BodyWriter(Visitor[Suite]):
    """A visitor that gives the statements which return the value of a tree.

    Attributes:
        callees: The state that all the code of one function shares.
        variables: The expression that each of the program's variables stands for.
        slot: The type that is wanted of the tree.
        bound: The names of the parameters of the lambdas around the tree.
        computed: For each subtree that has been computed already, the variable that holds it.
        nesting: How many lambdas and lazy arguments are around the tree.
    """

    context: FunctionContext
    variables: Mapping[str, ast.expr]
    slot: Type
    bound: tuple[str, ...] = ()
    computed: Mapping[Expr[object], str] = attrs.Factory(dict)
    nesting: int = 0

    def returning(self, expr: Expr[object]) -> Suite:
        """Statements that return the value of a whole function, lambda or lazy argument."""
        body, block, shared = self._with_common_subtrees([expr])
        block = self.context.tidied([*block, *body._value(expr, self.slot)], shared)
        # Substitution may have left two counts of steps side by side, so merge those.
        return functools.reduce(self.context.steps.joined, ([each] for each in block))

    def assigning(self, exprs: Mapping[str, Expr[object]], ending: Suite) -> Suite:
        """Statements that assign some trees to variables, followed by an `ending`."""
        body, block, shared = self._with_common_subtrees(list(exprs.values()))
        for name, expr in exprs.items():
            block = self._assigned(block, name, body._value(expr, expr.node.type), expr.node.type)
        return self.context.tidied([*block, *ending], [*shared, *exprs])

    def _with_common_subtrees(
        self, exprs: Sequence[Expr[object]]
    ) -> tuple[BodyWriter, Suite, list[str]]:
        """Compute common subexpressions first, if the program's work may be reordered.

        Returns:
            A visitor that uses those values, the statements that compute them, and their names.
        """
        body, block, names = self, list[ast.stmt](), list[str]()
        if not self.context.propagator.may_reorder:
            return body, block, names
        for expr in _repeated(exprs, self.computed):
            own = body._value(expr, expr.node.type)
            if not _is_trivial(value_of(own)):
                names.append(self.context.fresh(""))
                block = self._assigned(block, names[-1], own, expr.node.type)
                body = attrs.evolve(body, computed={**body.computed, expr: names[-1]})
        return body, block, names

    def _value(self, expr: Expr[object], slot: Type) -> Suite:
        """Statements that count a step for a tree's root, and return its value."""
        if expr in self.computed:
            return [ast.Return(typed(load(self.computed[expr]), expr.node.type))]
        block = expr.accept(attrs.evolve(self, slot=slot))
        block = replace_returns(block, lambda value: [ast.Return(typed(value, expr.node.type))])
        return self.context.steps.joined(self.context.steps.count(1), block)

    def _assigned(self, before: Suite, name: str, block: Suite, type_: Type) -> Suite:
        """The statements `before`, and then a `block` whose value is assigned to a variable."""
        if type_ == NONE:
            own = [*replace_returns(block, discarded), assign(name, ast.Constant(None))]
        else:
            own = replace_returns(block, lambda value: [assign(name, typed(value, type_))])
        return self.context.steps.joined(before, own)

    def visit_constant(self, node: Constant) -> Suite:
        type_ = unrefined(node.type)
        if isinstance(type_, Instance) and type_.cls is list and node.value == []:
            return [
                ast.Return(ast.List([], ast.Load()))
            ]  # `StatementRewriter` adds a type if it needs one.
        return [ast.Return(expression(self.context.definitions.constant(node)))]

    def visit_variable(self, node: Variable) -> Suite:
        if node.index is None:
            return [ast.Return(self.variables[node.name])]
        return [ast.Return(load(self.bound[-1 - node.index]))]

    def visit_lambda(self, node: Lambda, args: tuple[Expr[object], ...]) -> Suite:
        """A lambda that is not an argument of a call, as when it is the program's result."""
        name = self.context.fresh("function")
        splicer = Splicer(self.context, {name: self._lambda(node, args[0], True)}, is_inlined=False)
        value = splicer.expression(load(name))
        return [*splicer.definitions, ast.Return(value)]

    def _lambda(self, node: Lambda, body: Expr[object], is_kept: bool) -> DeferredArgument:
        params = {self.context.fresh(""): type_ for type_ in node.binds}
        inner = attrs.evolve(
            self,
            slot=node.params[0],
            bound=(*self.bound, *params),
            computed={expr: name for expr, name in self.computed.items() if _is_closed(expr)},
            nesting=self.nesting + 1,
        )
        return DeferredArgument(params, node.params[0], inner.returning(body), is_kept)

    def visit_call(self, node: Call, args: tuple[Expr[object], ...]) -> Suite:
        context, steps, primitive = self.context, self.context.steps, node.primitive
        may_inline = self.nesting < _MAX_NESTING or not any(deferred_parameters(primitive))
        inlined = context.inlined(node, args) if may_inline else None
        names, template = inlined or context.called(node, args, self.slot)
        is_checked_here = inlined is not None or is_stock_on_builtins(primitive)

        block: Suite = []
        deferred: dict[str, DeferredArgument] = {}
        values: dict[str, ast.expr] = {}
        slots = zip(primitive.signature.params, node.params, strict=True)
        for name, (param, slot), arg in zip(names, slots, args, strict=True):
            if param.lazy:
                inner = attrs.evolve(self, slot=slot, nesting=self.nesting + 1)
                deferred[name] = DeferredArgument({}, slot, inner.returning(arg))
            elif isinstance(arg.node, Lambda):
                deferred[name] = self._lambda(arg.node, arg.children[0], not is_checked_here)
                block = steps.joined(block, steps.count(1))
            else:
                own = self._value(arg, slot)
                # In a call's arguments, `step(n) or argument` counts steps without a variable.
                if (
                    not inlined
                    and not steps.is_quiet(block)
                    and (value := steps.as_expression(own))
                ):
                    own = [ast.Return(value)]
                block = self._assigned(block, name, own, arg.node.type)
                values[name] = typed(load(name), arg.node.type)

        splicer = Splicer(context, deferred, is_inlined=inlined is not None)
        own = splicer.block([context.idioms(substituted(each, values)) for each in template])
        if is_checked_here:  # A copy of a user's primitive checks its own result.
            own = replace_returns(
                own, lambda value: [ast.Return(context.in_range(value, node.type))]
            )
        block = steps.joined(steps.joined(splicer.definitions, block), own)
        return context.tidied(block, names)

    def visit_branch_call(self, node: BranchCall, args: tuple[Expr[object], ...]) -> Suite:
        names = [self.context.fresh("") for _ in args]
        block: Suite = []
        for name, slot, arg in zip(names, node.params, args, strict=True):
            block = self._assigned(block, name, self._value(arg, slot), arg.node.type)
        given = (typed(load(name), arg.node.type) for name, arg in zip(names, args, strict=True))
        result = call(self.context.branch(node.index), *given)
        return self.context.tidied([*block, ast.Return(result)], names)

    def visit_definitions(self, node: Definitions, args: tuple[Expr[object], ...]) -> Suite:
        block: Suite = []
        for index, function in enumerate(args[:-1]):
            assert isinstance(function.node, Lambda)
            own = self._lambda(function.node, function.children[0], is_kept=False)
            block.append(own.definition(self.context.branch(index), self.context))
        return self.context.steps.joined(block, self.returning(args[-1]))


def _is_trivial(value: ast.expr | None) -> bool:
    """Whether an expression is too simple to be worth a variable."""
    match value:
        case ast.Call(ast.Name("len" | "abs" | "float"), [operand]) | ast.UnaryOp(_, operand):
            return is_atom(operand)
        case ast.BinOp(left, _, right) | ast.Subscript(left, right) | ast.Compare(left, _, [right]):
            return is_atom(left) and is_atom(right)
    return value is not None and is_atom(value)


def _is_closed(expr: Expr[object]) -> bool:
    """Whether a tree reads no lambda's parameter, and so means the same in any scope."""
    return not any(isinstance(node, Variable) and node.index is not None for node in expr.nodes)


def _repeated(
    exprs: Sequence[Expr[object]], computed: Mapping[Expr[object], str]
) -> list[Expr[object]]:
    """The subtrees that occur more than once, and are always evaluated; smallest first."""
    counts, certain = collections.Counter[Expr[object]](), dict[Expr[object], None]()

    def visit(expr: Expr[object], is_certain: bool, is_in_lambda: bool) -> None:
        node = expr.node
        if expr.size == 1 or expr in computed or isinstance(node, Definitions):
            return
        if isinstance(node, Lambda):
            visit(expr.children[0], is_certain=False, is_in_lambda=True)
            return
        if not is_in_lambda or _is_closed(expr):
            counts[expr] += 1
        if is_certain:
            certain[expr] = None
        lazy = [p.lazy for p in node.primitive.signature.params] if isinstance(node, Call) else []
        for child, is_lazy in itertools.zip_longest(expr.children, lazy):
            visit(child, is_certain and not is_lazy, is_in_lambda)

    for expr in exprs:
        visit(expr, is_certain=True, is_in_lambda=False)
    return sorted((expr for expr in certain if counts[expr] > 1), key=lambda expr: expr.size)
