"""Joining blocks of statements, and removing the variables that joining them leaves.

Each argument of a primitive is first assigned to a variable of its own, in the order in which the
reference evaluates them. `Propagator` then substitutes each value where it is used, unless that
would change the program's results, effects or exceptions.
"""

from __future__ import annotations

import ast
from collections.abc import Callable, Collection, Iterable

import attrs

from stgp.aliases import Comprehension
from stgp.interpreters.exports.idioms.logic import negation
from stgp.interpreters.exports.syntax import (
    Suite,
    assign,
    class_of,
    eager_operands,
    hint_of,
    is_atom,
    is_deep,
    loaded,
    local_name,
    number_of,
    stored,
    substituted,
)

_UNUSED = local_name("unused", 0)


def value_of(block: Suite) -> ast.expr | None:
    """The value of a block that is only a `return`."""
    match block:
        case [ast.Return(value)]:
            return value
    return None


def replace_returns(block: Suite, use: Callable[[ast.expr], Suite]) -> Suite:
    """A block with each final `return value` replaced by the statements `use(value)`."""
    *before, last = block
    if isinstance(last, ast.If):
        arms = replace_returns(last.body, use), replace_returns(last.orelse, use)
        return [*before, *branch(last.test, *arms)]
    assert isinstance(last, ast.Return)
    assert last.value
    return [*before, *use(last.value)]


def branch(test: ast.expr, then: Suite, otherwise: Suite) -> Suite:
    """An `if`, either of whose arms may be empty."""
    if isinstance(test, ast.Constant):
        return then if test.value else otherwise
    if not then and not otherwise:
        return discarded(test)
    return [ast.If(test, then, otherwise) if then else ast.If(negation(test), otherwise, [])]


def discarded(value: ast.expr) -> Suite:
    """Statements that evaluate an expression only for its effects."""
    if isinstance(value, ast.IfExp):
        return branch(value.test, discarded(value.body), discarded(value.orelse))
    if is_atom(value):
        return []
    return [ast.Expr(value) if isinstance(value, ast.Call) else assign(_UNUSED, value)]


@attrs.frozen
class Propagator:
    """Replaces variables by their values (forward substitution), where that is safe.

    Attributes:
        is_pure: Whether the whole program is without effects.
        keeps_faults: Whether the code must raise the same exception whenever the program raises.
        variables: The names of the function's parameters.
    """

    is_pure: bool
    keeps_faults: bool
    variables: Collection[str]

    @property
    def may_reorder(self) -> bool:
        """Whether every expression may be evaluated later than in the program, or not at all."""
        return self.is_pure and not self.keeps_faults

    def is_movable(self, value: ast.expr) -> bool:
        """Whether an expression may be evaluated later than in the program, or not at all."""
        return self.may_reorder or is_atom(value) or (self.is_pure and _cannot_raise(value))

    def __call__(self, block: Suite, names: Iterable[str]) -> Suite:
        """A block with as many as possible of `names`, in order of assignment, substituted."""
        for name in reversed(list(names)):
            for at, statement in enumerate(block):
                match statement:
                    case ast.Assign([ast.Name(target)], value) if target == name:
                        block = [*block[:at], *self._substituted(name, value, block[at + 1 :])]
                        break
        return block

    def without_aliases(self, block: Suite) -> Suite:
        """A block in which `a, b = x, y`, on simple values, is replaced by substitution."""
        for at, statement in enumerate(block):
            match statement:
                case ast.Assign([ast.Tuple(targets) as target], ast.Tuple(values) as value):
                    names = stored(target)
                    is_new = set(names).isdisjoint([*stored(*block[:at]), *loaded(value)])
                    if (
                        is_new
                        and len(names) == len(targets) == len(values)
                        and all(map(is_atom, values))
                    ):
                        rest = self([*map(assign, names, values), *block[at + 1 :]], names)
                        return [*block[:at], *rest]
        return block

    def _substituted(self, name: str, value: ast.expr, rest: Suite) -> Suite:
        """The statements for `name = value` and then `rest`, without the variable if possible."""
        kept, changed = [assign(name, value), *rest], set(stored(*rest))
        if name in changed:
            return kept
        if not (uses := loaded(*rest).count(name)):
            return rest if self.is_movable(value) else [*discarded(value), *rest]
        if not changed.isdisjoint(loaded(value)):
            return kept
        if not is_atom(value):
            if uses > 1 or is_deep(value):
                return kept
            can_move_anywhere = self.is_movable(value) and not any(
                _is_used_repeatedly(s, name) for s in rest
            )
            if not (
                can_move_anywhere or self.comes_first(rest[0], lambda node: _is_name(node, name))
            ):
                return kept
        return [substituted(statement, {name: value}) for statement in rest]

    def comes_first(self, node: ast.AST, is_wanted: Callable[[ast.AST], bool]) -> bool:
        """Whether a node always evaluates the wanted part, before anything with an effect."""
        for operand in eager_operands(node):
            if any(map(is_wanted, ast.walk(operand))):
                return is_wanted(operand) or self.comes_first(operand, is_wanted)
            is_callee = isinstance(node, ast.Call) and operand is eager_operands(node)[0]
            if not self._is_order_independent(operand, is_callee):
                break
        return False

    def _is_order_independent(self, node: ast.expr, is_callee: bool) -> bool:
        """Whether evaluating a node before or after another expression makes no difference."""
        if isinstance(node, ast.Name) and not self.is_pure:  # A call may assign to a global.
            return is_callee or node.id in self.variables or hint_of(node.id) is not None
        return isinstance(node, ast.Lambda) or self.is_movable(node)


def _is_name(node: ast.AST, name: str) -> bool:
    return isinstance(node, ast.Name) and node.id == name


def _is_used_repeatedly(node: ast.AST, name: str) -> bool:
    """Whether the only use of a name is in a loop or a function, and so may run many times."""
    if not isinstance(node, ast.For | ast.While | ast.Lambda | ast.FunctionDef | Comprehension):
        return any(_is_used_repeatedly(child, name) for child in ast.iter_child_nodes(node))
    once = eager_operands(node)
    return _is_used_repeatedly(once[0], name) if name in loaded(*once) else name in loaded(node)


def _cannot_raise(node: ast.expr) -> bool:
    """Whether an expression of a pure program is certain not to raise."""
    match node:
        case ast.Name() | ast.Constant():
            return True
        case ast.BinOp(left, ast.Add() | ast.Sub() | ast.Mult(), right):
            is_total = class_of(left) is class_of(right) is float
        case ast.BinOp(left, ast.Div() | ast.Mod(), right):
            is_total = class_of(left) is float and bool(number_of(right))
        case ast.Compare(left, _, [right]):
            is_total = class_of(left) is class_of(right) and class_of(left) in (int, float, str)
        case ast.Call(ast.Name("min" | "max"), [_, _, *_] as args) | ast.Call(
            ast.Name("abs" | "len"), args
        ):
            return all(map(_cannot_raise, args))
        case _:
            is_total = isinstance(node, ast.UnaryOp | ast.BoolOp | ast.IfExp | ast.Tuple | ast.List)
    operands = (part for part in ast.iter_child_nodes(node) if isinstance(part, ast.expr))
    return is_total and all(map(_cannot_raise, operands))
