"""A tree as the statements of a Python function."""

from __future__ import annotations

import ast
import collections
import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeVar

import attrs

from stgp.interpreters.exports import runtime
from stgp.interpreters.exports.blocks import branch, discarded, redirected, value_of
from stgp.interpreters.exports.callees import Callees
from stgp.interpreters.exports.layout import text_of
from stgp.interpreters.exports.syntax import (
    Block,
    assign,
    call,
    class_of,
    expression,
    hint_of,
    is_deep,
    load,
    number,
    number_of,
    replaced,
    substituted,
    typed,
    with_children,
)
from stgp.interpreters.exports.templates import deferred_parameters, is_standard
from stgp.trees.expr import Expr
from stgp.trees.nodes import BranchCall, Call, Constant, Definitions, Lambda, Variable
from stgp.trees.visitor import Visitor
from stgp.types.promises import unrefined
from stgp.types.terms import NONE, Instance, Type
from stgp.types.values import INT_MAX, classes

N = TypeVar("N", bound=ast.AST)

_MOST_NESTING = 12
"""Branches and loops that lie deeper are left as calls, since Python limits nested blocks."""
_LONGEST_REPEATED = 14
"""A longer expression that a program repeats is given a name."""


@attrs.frozen
class Deferred:
    """A lazy argument or a lambda: statements that compute a value from some parameters."""

    params: tuple[tuple[str, Type], ...]
    result: Type
    block: Block
    is_kept: bool
    """Whether its caller might keep it, and call it after the program has returned."""


@attrs.frozen
class Body(Visitor[Block]):
    """Gives statements that return the value of a tree.

    Attributes:
        callees: What is shared by all the code of one function.
        variables: The expression that each of the program's variables stands for.
        slot: The type that is wanted of the tree.
        bound: The names of the parameters of the lambdas around the tree.
        computed: Subtrees whose values are in variables already.
        nesting: How many lambdas and lazy arguments are around the tree.
    """

    callees: Callees
    variables: Mapping[str, ast.expr]
    slot: Type
    bound: tuple[str, ...] = ()
    computed: Mapping[Expr[object], str] = attrs.Factory(dict)
    nesting: int = 0

    def region(self, exprs: Sequence[Expr[object]], names: Sequence[str], ending: Block) -> Block:
        """Statements that assign some trees to variables, and go on with an `ending`.

        In a program whose work may be reordered, what they repeat is computed first, and once.
        """
        body, block, shared = self, list[ast.stmt](), list[str]()
        for expr in _repeated(exprs, self.computed) if self.callees.forwarder.is_free else ():
            own = body.value(expr, expr.node.type)
            if not (value := value_of(own)) or len(text_of(value)) > _LONGEST_REPEATED:
                shared.append(self.callees.fresh(""))
                block = self._assigned(block, shared[-1], own, expr.node.type)
                body = attrs.evolve(body, computed={**body.computed, expr: shared[-1]})
        for expr, name in zip(exprs, names, strict=True):
            block = self._assigned(block, name, body.value(expr, self.slot), expr.node.type)
        return self.callees.tidied([*block, *ending], [*shared, *names])

    def whole(self, expr: Expr[object]) -> Block:
        """Statements that return the value of one tree."""
        if not self.callees.forwarder.is_free or not any(_repeated([expr], self.computed)):
            return self.value(expr, self.slot)
        name = self.callees.fresh("result")
        return _returning_directly(self.region([expr], [name], [ast.Return(load(name))]), name)

    def value(self, expr: Expr[object], slot: Type) -> Block:
        if expr in self.computed:
            return [ast.Return(typed(load(self.computed[expr]), expr.node.type))]
        block = expr.accept(attrs.evolve(self, slot=slot))
        block = redirected(block, lambda value: [ast.Return(typed(value, expr.node.type))])
        return self._joined(self._count(1), block)

    def _joined(self, first: Block, second: Block) -> Block:
        """Two blocks in turn. Steps are counted together if nothing noticeable lies between."""
        if not second or not (later := self._steps(second[0])) or not self._is_quiet(first):
            return [*first, *second]
        at = max((at for at, each in enumerate(first) if self._steps(each)), default=0)
        earlier = self._steps(first[at]) if first else 0
        rest = first[at + 1 :] if earlier else first
        return [*first[:at], *self._count(earlier + later), *rest, *second[1:]]

    def _count(self, steps: int) -> Block:
        return [ast.Expr(call(step, number(steps)))] if (step := self.callees.step) else []

    def _is_quiet(self, block: Block) -> bool:
        """Whether nothing noticeable has happened since a block last counted steps."""
        since = itertools.takewhile(lambda each: not self._steps(each), reversed(block))
        return all(map(self._is_unnoticed, since))

    def _steps(self, statement: ast.stmt) -> int:
        match statement:
            case ast.Expr(ast.Call(ast.Name(self.callees.step), [ast.Constant(int(count))])):
                return count
        return 0

    def _is_unnoticed(self, statement: ast.stmt) -> bool:
        match statement:
            case ast.Assign([ast.Name()], value):
                return self.callees.forwarder.is_movable(value)
        return isinstance(statement, ast.FunctionDef)

    def _assigned(self, before: Block, name: str, block: Block, type_: Type) -> Block:
        """Some statements, and then a block whose value goes to a variable."""
        if type_ == NONE:
            own = [*redirected(block, discarded), assign(name, ast.Constant(None))]
        else:
            own = redirected(block, lambda value: [assign(name, typed(value, type_))])
        return self._joined(before, own)

    def visit_constant(self, node: Constant) -> Block:
        type_ = unrefined(node.type)
        if isinstance(type_, Instance) and type_.cls is list and node.value == []:
            return [ast.Return(ast.List([], ast.Load()))]
        return [ast.Return(expression(self.callees.definitions.constant(node)))]

    def visit_variable(self, node: Variable) -> Block:
        if node.index is None:
            return [ast.Return(self.variables[node.name])]
        return [ast.Return(load(self.bound[-1 - node.index]))]

    def visit_lambda(self, node: Lambda, args: tuple[Expr[object], ...]) -> Block:
        """One that is a value like any other, as where it is the program's result."""
        function = self._lambda(node, args[0], is_kept=True)
        inliner = _Inliner(self, {"function": function}, is_inlined=False)
        value = inliner.expression(load("function"))
        return [*inliner.definitions, ast.Return(value)]

    def _lambda(self, node: Lambda, body: Expr[object], is_kept: bool) -> Deferred:
        names = tuple(self.callees.fresh("") for _ in node.binds)
        closed = {expr: name for expr, name in self.computed.items() if _is_closed(expr)}
        inner = attrs.evolve(
            self,
            slot=node.params[0],
            bound=self.bound + names,
            computed=closed,
            nesting=self.nesting + 1,
        )
        params = tuple(zip(names, node.binds, strict=True))
        return Deferred(params, node.params[0], inner.whole(body), is_kept)

    def visit_call(self, node: Call, args: tuple[Expr[object], ...]) -> Block:
        callees, primitive = self.callees, node.primitive
        is_deferred = deferred_parameters(primitive)
        may_inline = self.nesting < _MOST_NESTING or not any(is_deferred)
        inlined = callees.inlined(node, args) if may_inline else None
        names, template = inlined or callees.called(node, args, self.slot)
        block: Block = []
        deferred: dict[str, Deferred] = {}
        for name, param, slot, arg in zip(
            names, primitive.signature.params, node.params, args, strict=True
        ):
            if param.lazy:
                inner = attrs.evolve(self, slot=slot, nesting=self.nesting + 1)
                deferred[name] = Deferred((), slot, inner.whole(arg), is_kept=False)
            elif isinstance(arg.node, Lambda):
                is_kept = not inlined and not is_standard(primitive)
                deferred[name] = self._lambda(arg.node, arg.children[0], is_kept)
                block = self._joined(block, self._count(1))
            else:
                own = self.value(arg, slot)
                # A call has room for `step(n) or argument`, which spares a variable.
                if not inlined and not self._is_quiet(block) and (value := self.as_expression(own)):
                    own = [ast.Return(value)]
                block = self._assigned(block, name, own, arg.node.type)
                template = [
                    substituted(s, {name: typed(load(name), arg.node.type)}) for s in template
                ]
        inliner = _Inliner(self, deferred, is_inlined=inlined is not None)
        own = inliner.block(list(map(callees.idioms, template)))
        if inlined or is_standard(primitive):
            own = redirected(own, lambda value: [ast.Return(self._in_range(value, node))])
        leading = list(itertools.takewhile(self._steps, block))
        block = [*leading, *inliner.definitions, *block[len(leading) :]]
        return callees.tidied(self._joined(block, own), names)

    def _in_range(self, value: ast.expr, node: Call) -> ast.expr:
        """A result that raises, as the reference does, if it is an integer beyond 64 bits."""
        value, definitions = typed(value, node.type), self.callees.definitions
        if not definitions.exact or {int, object}.isdisjoint(classes(node.type)):
            return value
        if _fits_64_bits(value, self.callees.range_check):
            return value
        self.callees.range_check.add(check := definitions.refer(runtime.int64))
        return typed(call(check, value), node.type)

    def visit_branch_call(self, node: BranchCall, args: tuple[Expr[object], ...]) -> Block:
        names = [self.callees.fresh("") for _ in args]
        block: Block = []
        for name, slot, arg in zip(names, node.params, args, strict=True):
            block = self._assigned(block, name, self.value(arg, slot), arg.node.type)
        given = (typed(load(n), arg.node.type) for n, arg in zip(names, args, strict=True))
        result = call(self.callees.branch(node.index), *given)
        return self.callees.tidied([*block, ast.Return(result)], names)

    def visit_definitions(self, node: Definitions, args: tuple[Expr[object], ...]) -> Block:
        block: Block = []
        for index, function in enumerate(args[:-1]):
            assert isinstance(function.node, Lambda)
            own = self._lambda(function.node, function.children[0], is_kept=False)
            block.append(self.definition(self.callees.branch(index), own))
        return [*block, *self.whole(args[-1])]

    def definition(self, name: str, function: Deferred) -> ast.stmt:
        """A `def` for a lambda or a lazy argument."""
        spell, block = self.callees.definitions.literals.type, function.block
        params = [ast.arg(param, expression(spell(type_))) for param, type_ in function.params]
        return replaced(
            ast.parse(f"def function() -> {spell(function.result)}: pass").body[0],
            name=name,
            args=ast.arguments([], params, None, [], [], None, []),
            body=redirected(block, discarded) if function.result == NONE else block,
        )

    def as_expression(self, block: Block) -> ast.expr | None:
        """The value of a block as one expression, if it can be. `step(n)` is always false."""
        match block:
            case [ast.Expr(count) as first, ast.Return(ast.expr() as value)] if self._steps(first):
                return ast.BoolOp(ast.Or(), [count, value])
        return value_of(block)


@attrs.frozen
class _Inliner:
    """Writes the lazy arguments and lambdas of one call into its primitive's statements.

    Those that need statements, where the primitive has room only for an expression, become
    `definitions`, which must come first.
    """

    body: Body
    deferred: Mapping[str, Deferred]
    is_inlined: bool
    definitions: Block = attrs.Factory(list)

    def block(self, statements: Block) -> Block:
        return [each for statement in statements for each in self._statement(statement)]

    def _statement(self, statement: ast.stmt) -> Block:
        if not self.deferred:
            return [statement]
        match statement:
            case ast.Expr(value):
                return redirected(self._value(value), discarded)
            case ast.Return(ast.expr() as value) | ast.Assign([ast.Name()], value):
                return redirected(self._value(value), lambda v: [replaced(statement, value=v)])
            case ast.If(test, then, otherwise):
                return branch(self.expression(test), self.block(then), self.block(otherwise))
            case ast.For() | ast.While():
                head = self.expression(replaced(statement, body=[], orelse=[]))
                return [
                    replaced(
                        head, body=self.block(statement.body), orelse=self.block(statement.orelse)
                    )
                ]
        return [self.expression(statement)]

    def _value(self, node: ast.expr) -> Block:
        """Statements that return the value of an expression."""
        match node:
            case ast.Call(ast.Name(name), args, []) if name in self.deferred and _are_plain(args):
                return self._applied(self.deferred[name], list(map(self.expression, args)))
            case ast.IfExp(test, then, otherwise):
                test, arms = self.expression(test), (self._value(then), self._value(otherwise))
                first, second = map(value_of, arms)
                if first and second:
                    return [ast.Return(ast.IfExp(test, first, second))]
                return [ast.If(test, *arms)]
        return [ast.Return(self.expression(node))]

    def _applied(self, function: Deferred, args: Sequence[ast.expr]) -> Block:
        names = [name for name, _ in function.params]
        given = (typed(arg, type_) for arg, (_, type_) in zip(args, function.params, strict=True))
        return self.body.callees.tidied([*map(assign, names, given), *function.block], names)

    def expression(self, node: N) -> N:
        """A node in which each use of a lazy argument or a lambda is an expression."""
        result: Any
        match node:
            case ast.Call(ast.Name(name), args, []) if name in self.deferred and _are_plain(args):
                function, args = self.deferred[name], list(map(self.expression, args))
                result = self.body.as_expression(self._applied(function, args))
                if result is None:
                    given = (typed(a, t) for a, (_, t) in zip(args, function.params, strict=True))
                    result = typed(call(self._defined(name, args), *given), function.result)
            case ast.Name(name) if name in self.deferred:
                result = self._as_value(name)
            case _:
                result = with_children(node, self.expression)
        same_kind: N = result
        return same_kind

    def _as_value(self, name: str) -> ast.expr:
        function = self.deferred[name]
        value = self.body.as_expression(function.block)
        inner = list(ast.walk(value)) if value else []
        # A type checker cannot infer these from a generic function of Python's own.
        is_unclear = len(function.params) > 1 or any(isinstance(p, ast.Lambda) for p in inner)
        result: ast.expr
        if value is None or is_deep(value) or (self.is_inlined and is_unclear):
            result = load(self._defined(name))
        else:
            params = [ast.arg(param) for param, _ in function.params]
            result = ast.Lambda(ast.arguments([], params, None, [], [], None, []), value)
        step = self.body.callees.step
        return call(f"{step}.keepable", result) if step and function.is_kept else result

    def _defined(self, name: str, args: Sequence[ast.expr] = ()) -> str:
        """The name of a new `def`, whose parameters are named like the `args` of its call."""
        function, fresh = self.deferred[name], self.body.callees.fresh
        hints = [hint_of(arg.id) if isinstance(arg, ast.Name) else None for arg in args]
        pairs = list(itertools.zip_longest(function.params, hints))
        params = tuple((fresh(hint or ""), type_) for (_, type_), hint in pairs)
        renamed = {old: load(new) for ((old, _), _), (new, _) in zip(pairs, params, strict=True)}
        block = [substituted(statement, renamed) for statement in function.block]
        own = fresh(hint_of(name) or name)
        function = attrs.evolve(function, params=params, block=block)
        self.definitions.append(self.body.definition(own, function))
        return own


def _are_plain(args: Sequence[ast.expr]) -> bool:
    return not any(isinstance(arg, ast.Starred) for arg in args)


def _returning_directly(block: Block, name: str) -> Block:
    """A block that ends by returning a variable, with a `return` where that is assigned."""
    match block:
        case [*before, ast.If() as choice, ast.Return(ast.Name(last))] if last == name:
            return [*before, _as_returns(choice, name)]
    return block


def _as_returns(node: Any, name: str) -> Any:
    match node:
        case ast.Assign([ast.Name(target)], value) if target == name:
            return ast.Return(value)
    return with_children(node, lambda part: _as_returns(part, name))


def _fits_64_bits(node: ast.expr, checks: set[str]) -> bool:
    """Whether an integer expression is sure to be in range. `checks` name the range check."""
    match node:
        case ast.IfExp(_, then, otherwise):
            return _fits_64_bits(then, checks) and _fits_64_bits(otherwise, checks)
        case ast.Call(ast.Name(name)):
            return name in ("len", "ord") or name in checks
        case ast.Call(ast.Attribute(receiver, "count" | "find" | "index" | "rfind")):
            return class_of(receiver) in (str, list)
        case ast.BinOp(_, ast.Mod(), divisor):
            return _fits_64_bits(divisor, checks)
    return (value := number_of(node)) is not None and abs(value) <= INT_MAX


def _is_closed(expr: Expr[object]) -> bool:
    return not any(isinstance(node, Variable) and node.index is not None for node in expr.nodes)


def _repeated(
    exprs: Sequence[Expr[object]], computed: Mapping[Expr[object], str]
) -> Iterator[Expr[object]]:
    """The subtrees that some trees always evaluate, and have in another place too; small first."""
    counts, certain = collections.Counter[Expr[object]](), dict[Expr[object], None]()
    pending = [(expr, True, False) for expr in exprs]
    while pending:
        expr, is_certain, is_in_lambda = pending.pop()
        node = expr.node
        if expr.size == 1 or expr in computed or isinstance(node, Definitions):
            continue
        if isinstance(node, Call | BranchCall) and (not is_in_lambda or _is_closed(expr)):
            counts[expr] += 1
            if is_certain:
                certain[expr] = None
        lazy = [p.lazy for p in node.primitive.signature.params] if isinstance(node, Call) else []
        is_lambda = isinstance(node, Lambda)
        for child, is_lazy in itertools.zip_longest(expr.children, lazy):
            pending.append(
                (child, is_certain and not is_lazy and not is_lambda, is_in_lambda or is_lambda)
            )
    return iter(sorted((expr for expr in certain if counts[expr] > 1), key=lambda e: e.size))
