"""Joining blocks of statements, and removing the variables that joining them leaves.

Each argument of a primitive is first assigned to a variable of its own, in the order in which the
reference evaluates them. `Forwarder` then moves each value to where it is used, wherever no caller
could tell the difference.
"""

from __future__ import annotations

import ast
from collections.abc import Callable, Collection, Iterable

import attrs

from stgp.interpreters.exports.idioms.logic import negation
from stgp.interpreters.exports.syntax import (
    Block,
    Comprehension,
    assign,
    certain_operands,
    class_of,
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


def value_of(block: Block) -> ast.expr | None:
    """The value of a block that is only a `return`."""
    match block:
        case [ast.Return(value)]:
            return value
    return None


def redirected(block: Block, use: Callable[[ast.expr], Block]) -> Block:
    """A block that does something else with its value than to return it."""
    *before, last = block
    if isinstance(last, ast.If):
        arms = redirected(last.body, use), redirected(last.orelse, use)
        return [*before, *branch(last.test, *arms)]
    assert isinstance(last, ast.Return)
    assert last.value
    return [*before, *use(last.value)]


def branch(test: ast.expr, then: Block, otherwise: Block) -> Block:
    """An `if`, either of whose arms may be empty."""
    if isinstance(test, ast.Constant):
        return then if test.value else otherwise
    if not then and not otherwise:
        return discarded(test)
    return [ast.If(test, then, otherwise) if then else ast.If(negation(test), otherwise, [])]


def discarded(value: ast.expr) -> Block:
    """Statements that evaluate an expression only for its effects."""
    if isinstance(value, ast.IfExp):
        return branch(value.test, discarded(value.body), discarded(value.orelse))
    if is_atom(value):
        return []
    return [ast.Expr(value) if isinstance(value, ast.Call) else assign(_UNUSED, value)]


@attrs.frozen
class Forwarder:
    """Moves values from variables to their uses.

    Attributes:
        is_pure: Whether the whole program is without effects.
        keeps_faults: Whether the code must raise whenever the program does, and the same error.
        variables: The names of the function's parameters.
    """

    is_pure: bool
    keeps_faults: bool
    variables: Collection[str]

    @property
    def is_free(self) -> bool:
        """Whether any expression may be evaluated later than the program has it, or never."""
        return self.is_pure and not self.keeps_faults

    def is_movable(self, value: ast.expr) -> bool:
        """Whether an expression may be evaluated later than the program has it, or never."""
        return self.is_free or is_atom(value) or (self.is_pure and _cannot_raise(value))

    def __call__(self, block: Block, names: Iterable[str]) -> Block:
        """A block without as many of some variables as can be spared, which are in its order."""
        for name in reversed(list(names)):
            for at, statement in enumerate(block):
                match statement:
                    case ast.Assign([ast.Name(target)], value) if target == name:
                        block = [*block[:at], *self._forwarded(name, value, block[at + 1 :])]
                        break
        return block

    def without_aliases(self, block: Block) -> Block:
        """A block that does not make a tuple of some variables only to unpack it into others."""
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

    def _forwarded(self, name: str, value: ast.expr, rest: Block) -> Block:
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
            is_anywhere = self.is_movable(value) and not any(_repeats(s, name) for s in rest)
            if not (is_anywhere or self.comes_first(rest[0], lambda node: _is_name(node, name))):
                return kept
        return [substituted(statement, {name: value}) for statement in rest]

    def comes_first(self, node: ast.AST, is_wanted: Callable[[ast.AST], bool]) -> bool:
        """Whether a node always evaluates a part of itself, and does nothing noticeable before."""
        for operand in certain_operands(node):
            if any(map(is_wanted, ast.walk(operand))):
                return is_wanted(operand) or self.comes_first(operand, is_wanted)
            is_callee = isinstance(node, ast.Call) and operand is certain_operands(node)[0]
            if not self._is_unnoticed(operand, is_callee):
                break
        return False

    def _is_unnoticed(self, node: ast.expr, is_callee: bool) -> bool:
        if isinstance(node, ast.Name) and not self.is_pure:  # A call may assign to a global.
            return is_callee or node.id in self.variables or hint_of(node.id) is not None
        return isinstance(node, ast.Lambda) or self.is_movable(node)


def _is_name(node: ast.AST, name: str) -> bool:
    return isinstance(node, ast.Name) and node.id == name


def _repeats(node: ast.AST, name: str) -> bool:
    """Whether the one use of a name is where it may be evaluated many times."""
    if not isinstance(node, ast.For | ast.While | ast.Lambda | ast.FunctionDef | Comprehension):
        return any(_repeats(child, name) for child in ast.iter_child_nodes(node))
    once = certain_operands(node)
    return _repeats(once[0], name) if name in loaded(*once) else name in loaded(node)


def _cannot_raise(node: ast.expr) -> bool:
    """For an expression of a pure program."""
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
