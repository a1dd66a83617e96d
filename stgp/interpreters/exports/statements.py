"""The last rewriting of a function's statements: early returns, `+=`, and names for long parts."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator
from typing import Any

import attrs

from stgp.interpreters.exports.blocks import Propagator, branch, discarded
from stgp.interpreters.exports.idioms.logic import negation
from stgp.interpreters.exports.layout import INDENT, WIDTH, is_embeddable, text_of
from stgp.interpreters.exports.syntax import (
    Suite,
    assign,
    class_of,
    eager_operands,
    expression,
    is_atom,
    is_same,
    load,
    replaced,
    stored,
    type_of,
    typed,
    walk_all,
    with_children,
)
from stgp.types.terms import Type

_SHORTEST_PART, _LONGEST_PART = 20, 64
"""In a line that is too long, a part with a length in this range gets a variable of its own."""
_LONGEST_FIELD = 32
"""The longest expression that stays inside an f-string."""


@attrs.frozen
class StatementRewriter:
    """Rewrites the statements of one function into those that a person would write.

    Attributes:
        forwarder: Says which parts of a statement may be computed before it.
        fresh: Makes a `local_name` from a hint.
        spell: Gives the annotation of a type.
    """

    propagator: Propagator
    fresh: Callable[[str], str]
    spell: Callable[[Type], str]
    _assigned: set[str] = attrs.Factory(set)
    _unshared_lists: set[str] = attrs.Factory(set)
    """The variables whose lists have no alias while a loop extends them, so `append` is safe."""

    def __call__(self, block: Suite, depth: int) -> Suite:
        """A rewritten block. `depth` is its indentation, which decides what fits on a line."""
        self._unshared_lists.update(_find_unshared_lists(block))
        return [each for statement in block for each in self._rewritten(statement, depth)]

    def _rewritten(self, statement: ast.stmt, depth: int) -> Suite:
        if (rewritten := self._as_statements(statement, depth)) is not None:
            return self(rewritten, depth)
        if part := self._part_to_name(statement, depth):
            name = typed(load(self.fresh("")), type_of(part))
            return self([assign(name.id, part), _swapped(statement, part, name)], depth)
        match statement:
            case ast.If(test, then, otherwise) if otherwise and _always_returns(then):
                return self([ast.If(test, then, []), *otherwise], depth)
            case ast.If(test, [ast.If(inner, then, [])], []):
                return self([ast.If(ast.BoolOp(ast.And(), [test, inner]), then, [])], depth)
            case ast.If() | ast.For() | ast.While():
                inner_blocks = self(statement.body, depth + 1), self(statement.orelse, depth + 1)
                body, otherwise = inner_blocks[0] or [ast.Pass()], inner_blocks[1]
                return [self._annotated(replaced(statement, body=body, orelse=otherwise))]
            case ast.FunctionDef() | ast.With():
                return [replaced(statement, body=self(statement.body, depth + 1) or [ast.Pass()])]
        return [self._annotated(statement)]

    def _as_statements(self, statement: ast.stmt, depth: int) -> Suite | None:
        """What a person would write in the place of one simple statement, if that differs."""
        match statement:
            case ast.Expr(ast.IfExp() as choice):
                return discarded(choice)
            case ast.Assign([ast.Tuple(targets)], ast.Tuple(values)) if len(targets) == len(values):
                pairs = [
                    pair
                    for pair in zip(targets, values, strict=True)
                    if not _is_same_variable(*pair)
                ]
                if len(pairs) < len(targets) == 2:
                    return [ast.Assign([target], value) for target, value in pairs]
            case ast.Assign([target], value) if _is_same_variable(target, value):
                return []
            case ast.Assign([ast.Name() as target], value) if update := self._update(target, value):
                return [update]
            case ast.Assign([target], ast.IfExp(test, then, otherwise) as value):
                is_update = _is_same_variable(target, then) or _is_same_variable(target, otherwise)
                if is_update or _is_complex(value, depth):
                    return branch(test, _assignment(target, then), _assignment(target, otherwise))
            case ast.Return(ast.Call(ast.Name("next"), [ast.GeneratorExp(item, [loop]), default])):
                if is_atom(default) and len(loop.ifs) == 1:
                    found: Suite = [ast.If(loop.ifs[0], [ast.Return(item)], [])]
                    return [ast.For(loop.target, loop.iter, found, []), ast.Return(default)]
            case ast.Return(ast.IfExp(test, then, otherwise) as value) if _is_complex(value, depth):
                if _is_simple(otherwise, depth) and not _is_simple(then, depth):
                    test, then, otherwise = negation(test), otherwise, then
                return [ast.If(test, [ast.Return(then)], []), ast.Return(otherwise)]
        return None

    def _update(self, target: ast.Name, value: ast.expr) -> ast.stmt | None:
        """An assignment as `+=` or the like, or as `append`, if it extends a variable's value."""
        match value:
            case ast.BinOp(first, operator, right) if _is_same_variable(target, first):
                if class_of(value) in (int, float):
                    return ast.AugAssign(target, operator, right)
            case ast.JoinedStr([ast.FormattedValue(first), *rest]) if _is_same_variable(
                target, first
            ):
                return ast.AugAssign(target, ast.Add(), _unwrapped(replaced(value, values=rest)))
            case ast.List([ast.Starred(first), item]) if _is_same_variable(target, first):
                if target.id in self._unshared_lists and not isinstance(item, ast.Starred):
                    return ast.Expr(
                        ast.Call(ast.Attribute(first, "append", ast.Load()), [item], [])
                    )
        return None

    def _part_to_name(self, statement: ast.stmt, depth: int) -> ast.expr | None:
        """A part of a statement that should, and safely can, be computed in an earlier one."""
        for head in eager_operands(statement):
            lengths = {part: len(text_of(part)) for part in _eager_parts(head) if type_of(part)}
            chosen = [
                field.value
                for field in _eager_parts(head)
                if isinstance(field, ast.FormattedValue) and _is_awkward_in_fstring(field.value)
            ]
            if _is_long(head, depth):
                named = (part for part in lengths if _is_nameable(part, head, lengths[part]))
                chosen += sorted(named, key=lambda part: -lengths[part])
            for part in chosen:
                if self._may_precede(part, statement):
                    return part
        return None

    def _may_precede(self, part: ast.expr, statement: ast.stmt) -> bool:
        propagator = self.propagator
        return propagator.is_movable(part) or propagator.comes_first(statement, lambda n: n is part)

    def _annotated(self, statement: ast.stmt) -> ast.stmt:
        """A statement with a type for each empty list whose type a checker could not infer."""
        match statement:
            case ast.Assign([ast.Name(name) as target], value):
                is_first = name not in self._assigned
                self._assigned.add(name)
                if _is_empty_list(value) and (type_ := type_of(value)):
                    annotation = expression(self.spell(type_))
                    return ast.AnnAssign(target, annotation, value, 1) if is_first else statement
            case ast.Return(ast.expr() as value):
                return ast.Return(self._returned(value))
        return with_children(statement, self._with_list_types)

    def _returned(self, node: ast.expr) -> ast.expr:
        """A returned expression. An empty list that is itself the result needs no type."""
        if isinstance(node, ast.IfExp):
            arms = map(self._returned, (node.body, node.orelse))
            return typed(ast.IfExp(self._with_list_types(node.test), *arms), type_of(node))
        return node if _is_empty_list(node) else self._with_list_types(node)

    def _with_list_types(self, node: Any) -> Any:
        """An expression with each empty list written with its type, as in `list[int]()`."""
        if isinstance(node, ast.stmt):  # A nested statement has been rewritten already.
            return node
        if _is_empty_list(node) and (type_ := type_of(node)):
            return typed(expression(f"{self.spell(type_)}()"), type_)
        return with_children(node, self._with_list_types)


def _is_same_variable(target: ast.expr, value: ast.AST) -> bool:
    """Whether a value is just the target's own name, so that assigning it does nothing."""
    return isinstance(target, ast.Name) and is_same(load(target.id), value)


def _assignment(target: ast.expr, value: ast.expr) -> Suite:
    return [] if _is_same_variable(target, value) else [ast.Assign([target], value)]


def _unwrapped(text: ast.JoinedStr) -> ast.expr:
    """An f-string, or its only piece if it has just one."""
    match text.values:
        case [ast.FormattedValue(only) | (ast.Constant() as only)]:
            return only
    return text


def _find_unshared_lists(block: Suite) -> Iterator[str]:
    """The variables that start as new lists, which a loop then reads but never passes on."""
    for at, statement in enumerate(block):
        match statement:
            case ast.Assign([ast.Name(name)], ast.List()):
                loops = [each for each in block[at + 1 :] if name in stored(each)]
                if len(loops) == 1 and not any(_may_alias(part, name) for part in walk_all(loops)):
                    yield name


def _may_alias(node: ast.AST, name: str) -> bool:
    """Whether a node may create an alias of a variable's list, or assign another list to it."""
    match node:
        case ast.Assign([target], value) if name in stored(target):
            return not all(
                isinstance(arm, ast.List) or _is_same_variable(target, arm) for arm in _arms(value)
            )
        case ast.IfExp() | ast.Subscript() | ast.Starred() | ast.Compare() | ast.UnaryOp():
            return False
        case (
            ast.If() | ast.comprehension() | ast.Call(ast.Name("len" | "sum" | "min" | "max"), [_])
        ):
            return False
    children = (arm for child in ast.iter_child_nodes(node) for arm in _arms(child))
    return any(isinstance(child, ast.Name) and child.id == name for child in children)


def _arms(node: ast.AST) -> list[ast.AST]:
    """The expressions that a conditional expression may give."""
    return [*_arms(node.body), *_arms(node.orelse)] if isinstance(node, ast.IfExp) else [node]


def _is_empty_list(node: ast.AST) -> bool:
    return isinstance(node, ast.List) and not node.elts


def _always_returns(block: Suite) -> bool:
    match block:
        case [*_, ast.If(_, then, otherwise)]:
            return _always_returns(then) and _always_returns(otherwise)
    return bool(block) and isinstance(block[-1], ast.Return)


def _is_long(value: ast.expr, depth: int) -> bool:
    return len(INDENT * depth + "return " + text_of(value)) > WIDTH


def _is_simple(value: ast.expr, depth: int) -> bool:
    return not isinstance(value, ast.IfExp) and not _is_long(value, depth)


def _is_complex(value: ast.expr, depth: int) -> bool:
    """Whether a conditional expression holds another, or is too long for a line."""
    if not isinstance(value, ast.IfExp):
        return False
    is_nested = any(isinstance(arm, ast.IfExp) for arm in (value.body, value.orelse))
    return is_nested or _is_long(value, depth)


def _eager_parts(node: ast.AST) -> Iterator[ast.expr]:
    """Every subexpression that a node is sure to evaluate exactly once."""
    for operand in eager_operands(node):
        yield operand
        if not isinstance(operand, ast.GeneratorExp) or isinstance(node, ast.Call):
            yield from _eager_parts(operand)


def _is_awkward_in_fstring(value: ast.expr) -> bool:
    return not is_atom(value) and (not is_embeddable(value) or len(text_of(value)) > _LONGEST_FIELD)


def _is_nameable(part: ast.expr, whole: ast.expr, length: int) -> bool:
    """Whether a part of a long expression is worth a variable.

    A formula or a condition is not, since it reads better broken at its operators.
    """
    if is_atom(part) or isinstance(part, ast.GeneratorExp | ast.Lambda):
        return False
    has_loop = any(isinstance(each, ast.comprehension) for each in walk_all([part]))
    if class_of(part) in (float, bool) and class_of(whole) is not list and not has_loop:
        return False
    return _SHORTEST_PART <= length <= _LONGEST_PART or (
        has_loop and isinstance(part, ast.ListComp)
    )


def _swapped(statement: ast.stmt, old: ast.expr, new: ast.expr) -> ast.stmt:
    def visit(node: ast.AST) -> ast.AST:
        return new if node is old else with_children(node, visit)

    return with_children(statement, visit)
