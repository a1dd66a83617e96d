"""Python's expressions."""

from __future__ import annotations

import ast
import contextlib
import functools
import operator
from collections.abc import Callable, Iterator

from stgp.compiler.errors import UnsupportedError
from stgp.interpreters.native import containers, prelude
from stgp.interpreters.native.arithmetic import Operator, binary, unary
from stgp.interpreters.native.attributes import get_attribute, set_attribute
from stgp.interpreters.native.calls import call
from stgp.interpreters.native.code import Label, Unreachable
from stgp.interpreters.native.comparisons import compare, identical, truth
from stgp.interpreters.native.iteration import iterate
from stgp.interpreters.native.scope import Caller, Scope
from stgp.interpreters.native.values import (
    Cursor,
    Items,
    Static,
    Value,
    flag,
    lift,
)
from stgp.interpreters.native.variables import Join, first_of

_OPERATORS: dict[type[ast.AST], Operator] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
    ast.LShift: operator.lshift,
    ast.RShift: operator.rshift,
    ast.BitAnd: operator.and_,
    ast.BitOr: operator.or_,
    ast.BitXor: operator.xor,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    ast.Invert: operator.invert,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}


def unsupported(node: ast.AST) -> UnsupportedError:
    text = ast.unparse(node).partition("\n")[0]
    return UnsupportedError(f"it has `{text if len(text) <= 50 else text[:47] + '...'}`")


class Expressions:
    """Writes the code of the expressions in one scope. `at(node)` is a place to call from."""

    def __init__(self, scope: Scope, at: Callable[[Scope, ast.AST], Caller]) -> None:
        self.scope = scope
        self.code = scope.code
        self._at = at

    def value(self, node: ast.expr) -> Value:
        code = self.code
        match node:
            case ast.Constant(constant):
                return lift(code, constant)
            case ast.Name(name):
                return self.scope.load(name)
            case ast.Attribute() | ast.Subscript():
                return self.place(node)[0]()
            case ast.Tuple(items):
                return Items(tuple(self._spread(items)))
            case ast.Call(function, args, keywords) if all(k.arg for k in keywords):
                callee, given = self.value(function), list(self._spread(args))
                named = {str(keyword.arg): self.value(keyword.value) for keyword in keywords}
                return call(self._at(self.scope, node), callee, given, named)
            case ast.BinOp(left, op, right):
                return self.operate(node, op, self.value(left), self.value(right))
            case ast.UnaryOp(ast.Not(), operand):
                return flag(code, code.negate(self.test(operand)))
            case ast.UnaryOp(op, operand):
                return unary(code, _OPERATORS[type(op)], self.value(operand))
            case ast.BoolOp():
                return self._short_circuit(node, self.value)
            case ast.IfExp(test, yes, no):
                arms = [(self.test(test), functools.partial(self.value, yes))]
                return first_of(code, arms, functools.partial(self.value, no))
            case ast.Compare(left):
                return self._chain(node, self.value(left), 0)
            case ast.NamedExpr(target, inner):
                self.assign(target, value := self.value(inner))
                return value
            case ast.GeneratorExp(item, [clause]) if not clause.is_async:
                return self._generator(node, item, clause)
        raise unsupported(node)

    def test(self, node: ast.expr) -> str:
        """An expression's truth. The operands of `and` and `or` need then not be alike."""
        if isinstance(node, ast.BoolOp):
            found = self._short_circuit(node, lambda part: flag(self.code, self.test(part)))
            return truth(self.code, found)
        return truth(self.code, self.value(node))

    def operate(self, node: ast.AST, op: ast.operator, left: Value, right: Value) -> Value:
        match left, op, right:
            case Static(type() as a), ast.BitOr(), Static(type() as b):
                return Items((Static(a), Static(b)))  # As in `isinstance(x, int | float)`.
        if type(op) not in _OPERATORS:
            raise unsupported(node)
        return binary(self.code, _OPERATORS[type(op)], left, right)

    def place(self, node: ast.expr) -> tuple[Callable[[], Value], Callable[[Value], None]]:
        """Evaluate what a target depends on, once, and give the ways to read and to write it."""
        match node:
            case ast.Name(name):
                return lambda: self.scope.load(name), lambda value: self.scope.store(name, value)
            case ast.Attribute(inner, name) if not name.startswith("__"):
                at, owner = self._at(self.scope, node), self.value(inner)
                return (
                    functools.partial(get_attribute, at, owner, name),
                    functools.partial(set_attribute, at, owner, name),
                )
            case ast.Subscript(inner, index):
                owner, key = self.value(inner), self._key(index)
                return (
                    functools.partial(containers.get_item, self.code, owner, key),
                    functools.partial(containers.set_item, self.code, owner, key),
                )
        raise unsupported(node)

    def assign(self, target: ast.expr, value: Value) -> None:
        if not isinstance(target, ast.Tuple | ast.List):
            self.place(target)[1](value)
            return
        code, count = self.code, len(target.elts)
        code.bail_if(code.let(f"icmp ne i64 {containers.length(code, value)}, {count}"))
        items = [containers.get_item(code, value, lift(code, index)) for index in range(count)]
        for part, item in zip(target.elts, items, strict=True):
            self.assign(part, item)

    def iterable(self, node: ast.expr) -> Value:
        """Something that is only looked through, for which a list display is as good as a tuple."""
        if isinstance(node, ast.List):
            return Items(tuple(self._spread(node.elts)))
        return self.value(node)

    def _key(self, node: ast.expr) -> Value | slice:
        if isinstance(node, ast.Slice) and node.step is None:
            return slice(*(bound and self.value(bound) for bound in (node.lower, node.upper)))
        return self.value(node)

    def _spread(self, nodes: list[ast.expr]) -> Iterator[Value]:
        for node in nodes:
            if not isinstance(node, ast.Starred):
                yield self.value(node)
            elif isinstance(spread := self.value(node.value), Items):
                yield from spread.items
            else:
                raise unsupported(node)

    def _short_circuit(self, node: ast.BoolOp, operand: Callable[[ast.expr], Value]) -> Value:
        code, join = self.code, Join(self.code)
        with contextlib.suppress(Unreachable):
            for part in node.values[:-1]:
                value = operand(part)
                holds = truth(code, value)
                decides = holds if isinstance(node.op, ast.Or) else code.negate(holds)
                join.arrive_if(decides, lambda value=value: value)  # type: ignore[misc]
            join.arrive(operand(node.values[-1]))
        return join.result()

    def _chain(self, node: ast.Compare, left: Value, index: int) -> Value:
        code, op, operand = self.code, node.ops[index], node.comparators[index]
        if isinstance(op, ast.In | ast.NotIn):
            right = self._haystack(operand)
            found = truth(
                code, self._at(self.scope, operand).inline(prelude.contains, [right, left])
            )
            result: Value = flag(code, found if isinstance(op, ast.In) else code.negate(found))
        elif isinstance(op, ast.Is | ast.IsNot):
            same = identical(code, left, right := self.value(operand))
            result = flag(code, same if isinstance(op, ast.Is) else code.negate(same))
        else:
            result = compare(code, _OPERATORS[type(op)], left, right := self.value(operand))
        if index + 1 == len(node.ops):
            return result
        arms = [(truth(code, result), lambda: self._chain(node, right, index + 1))]
        return first_of(code, arms, lambda: result)

    def _haystack(self, node: ast.expr) -> Value:
        """The right side of `in`, where order does not matter and so sets will do."""
        if isinstance(node, ast.Set):
            return Items(tuple(self._spread(node.elts)))
        value = self.iterable(node)
        if isinstance(value, Static) and type(value.object) in (set, frozenset, dict):
            return lift(self.code, tuple(value.object))  # type: ignore[arg-type]
        return value

    def _generator(self, node: ast.expr, item: ast.expr, clause: ast.comprehension) -> Cursor:
        code, source = self.code, iterate(self.code, self.iterable(clause.iter))
        inner = Expressions(self.scope.nested(node), self._at)
        inner.scope.declare(clause.target)

        def advance(done: Label) -> Value:
            again = code.label()
            code.goto(again)
            code.enter(again)
            inner.assign(clause.target, source.advance(done))
            for condition in clause.ifs:
                code.leave_if(code.negate(inner.test(condition)), again)
            return inner.value(item)

        return Cursor(advance)
