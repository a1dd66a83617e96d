"""Syntax trees as text: `ast.unparse`, but with double quotes, fewer brackets and short lines."""

from __future__ import annotations

import ast
import functools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from stgp.errors import StgpError
from stgp.interpreters.exports.syntax import (
    class_of,
    is_atom,
    load,
    replaced,
    type_of,
    with_children,
)

WIDTH = 88
INDENT = "    "
_MAX_INDENTS = 95
"""Python refuses code that is indented a hundred levels."""
_LONGEST_FSTRING = 72

_CONDITIONAL, _OR, _AND, _NOT, _COMPARISON, _BITWISE, _SUM, _PRODUCT, _UNARY, _PRIMARY = range(10)
_OPERATORS: dict[type, tuple[str, int]] = {
    ast.Or: ("or", _OR),
    ast.And: ("and", _AND),
    ast.Not: ("not", _NOT),
    ast.Add: ("+", _SUM),
    ast.Sub: ("-", _SUM),
    ast.Mult: ("*", _PRODUCT),
    ast.Div: ("/", _PRODUCT),
    ast.FloorDiv: ("//", _PRODUCT),
    ast.Mod: ("%", _PRODUCT),
}


def text_of(node: ast.AST) -> str:
    """An expression on one line."""
    return ast.unparse(_respelled(node))


def _respelled(node: Any) -> Any:
    """A tree for `ast.unparse`, with each part that it would format badly replaced by text.

    The text is stored as a `Name`, which `ast.unparse` writes as it is.
    """
    match node:
        case ast.Constant(str(value)):
            return load(repr(value) if '"' in value else f'"{_escaped(value)}"')
        case ast.JoinedStr():
            return _fstring(node) if type_of(node) else node
        case ast.Call(ast.Name("format"), [_, ast.Constant(str())], []) if type_of(node):
            if text := _fstring_text(ast.JoinedStr([ast.FormattedValue(node, -1, None)])):
                return load(text)
        case ast.Call(_, [ast.GeneratorExp() as only], []):
            return replaced(node, func=_respelled(node.func), args=[load(text_of(only)[1:-1])])
        case ast.BoolOp(_, operands):
            return replaced(node, values=[load(_operand(each, _NOT)) for each in operands])
        case ast.Slice(lower, upper, None) if not all(is_atom(e) for e in (lower, upper) if e):
            texts = [_operand(end, _OR) if end else "" for end in (lower, upper)]
            return load(" : ".join(texts).strip())
    return with_children(node, _respelled)


def _escaped(text: str) -> str:
    """A string with the escapes that it needs between double quotes."""
    return "".join({'"': '\\"', "'": "'"}.get(char) or repr(char)[1:-1] for char in text)


def _fstring(node: ast.JoinedStr) -> ast.expr:
    """The text of a concatenation: an f-string if possible, and otherwise a sum."""
    if (text := _fstring_text(node)) is None:
        return with_children(_concatenation(node), _respelled)
    return load(text)


def _fstring_text(node: ast.JoinedStr) -> str | None:
    """A concatenation as an f-string, or `None` if it must or should be written with `+`."""
    fields = [piece.value for piece in node.values if isinstance(piece, ast.FormattedValue)]
    only_joins = len(fields) == len(node.values) and all(_field(h)[0] is h for h in fields)
    if only_joins or not all(map(is_embeddable, fields)):
        return None
    text = f'f"{"".join(map(_piece_text, node.values))}"'
    return text if len(text) <= _LONGEST_FSTRING else None


def _piece_text(piece: ast.expr) -> str:
    if not isinstance(piece, ast.FormattedValue):
        return _escaped(ast.literal_eval(piece)).replace("{", "{{").replace("}", "}}")
    value, spec = _field(piece.value)
    return f"{{{ast.unparse(value)}{':' * bool(spec)}{spec}}}"


def _field(node: ast.expr) -> tuple[ast.expr, str]:
    """The value and the format specification of the f-string field that gives a string."""
    match node:
        case ast.Call(ast.Name("str"), [value], []) if class_of(value) in (int, float):
            return value, ""
        case ast.Call(ast.Name("format"), [value, ast.Constant(str(spec))], []):
            return value, spec
    return node, ""


def is_embeddable(node: ast.expr) -> bool:
    """Whether an expression is legal in an f-string of Python 3.11, and easy to read there."""
    unclear = ast.JoinedStr | ast.Lambda | ast.IfExp | ast.comprehension
    if any(isinstance(part, unclear) for part in ast.walk(node)):
        return False
    literals = (repr(part.value) for part in ast.walk(node) if isinstance(part, ast.Constant))
    return set('\\"#{}').isdisjoint("".join(literals)) and "{" not in ast.unparse(node)


def _concatenation(node: ast.JoinedStr) -> ast.expr:
    operands = [p.value if isinstance(p, ast.FormattedValue) else p for p in node.values]
    return functools.reduce(lambda left, right: ast.BinOp(left, ast.Add(), right), operands)


def _precedence(node: ast.expr) -> int:
    match node:
        case ast.IfExp() | ast.Lambda() | ast.NamedExpr():
            return _CONDITIONAL
        case ast.Compare():
            return _COMPARISON
        case ast.UnaryOp(ast.USub() | ast.UAdd() | ast.Invert()) | ast.BinOp(op=ast.Pow()):
            return _UNARY
        case ast.BoolOp(operator) | ast.BinOp(op=operator) | ast.UnaryOp(operator):
            return _OPERATORS.get(type(operator), ("", _BITWISE))[1]
        case ast.JoinedStr() if type_of(node) and _fstring_text(node) is None:
            return _SUM
    return _PRIMARY


def _operand(node: ast.expr, min_precedence: int) -> str:
    """An expression's text, in parentheses if its precedence is below `min_precedence`."""
    return text_of(node) if _precedence(node) >= min_precedence else f"({text_of(node)})"


class _Item(NamedTuple):
    """One line of a broken expression: a node, the precedence it needs, and the text around it."""

    node: ast.expr
    min_precedence: int = _CONDITIONAL
    prefix: str = ""
    suffix: str = ""

    def __str__(self) -> str:
        return self.prefix + _operand(self.node, self.min_precedence) + self.suffix


def _operands(node: ast.expr) -> list[_Item] | None:
    """The lines into which a chain of operators is broken, or `None` for any other node."""
    level = _precedence(node)
    match node:
        case ast.JoinedStr() if level == _SUM:
            return _operands(_concatenation(node))
        case ast.BinOp(left, operator, right) if type(operator) in _OPERATORS:
            before = _operands(left) if _precedence(left) == level else None
            last = _Item(right, level + 1, f"{_OPERATORS[type(operator)][0]} ")
            return [*(before or [_Item(left, level)]), last]
        case ast.BoolOp(operator, [first, *others]):
            word = _OPERATORS[type(operator)][0]
            return [_Item(first, _NOT), *(_Item(other, _NOT, f"{word} ") for other in others)]
        case ast.Compare(left, [relation], [right]):
            word = ast.unparse(ast.Compare(load(""), [relation], [load("")])).lstrip()
            return [_Item(left, _BITWISE), _Item(right, _BITWISE, word)]
        case ast.IfExp(test, then, otherwise):
            return [_Item(then, _OR), _Item(test, _OR, "if "), _Item(otherwise, prefix="else ")]
    return None


def _clauses(node: ast.ListComp | ast.GeneratorExp) -> list[_Item]:
    items = [_Item(node.elt)]
    for loop in node.generators:
        items.append(_Item(loop.iter, _OR, f"for {_bare(loop.target)} in "))
        items += [_Item(test, _OR, "if ") for test in loop.ifs]
    return items


def _listed(args: Sequence[ast.expr], keywords: Sequence[ast.keyword] = ()) -> list[_Item]:
    named = (_Item(k.value, prefix=f"{k.arg}=" if k.arg else "**", suffix=",") for k in keywords)
    return [*(_Item(arg, suffix=",") for arg in args), *named]


def _bracketed(node: ast.expr) -> tuple[str, list[_Item], str] | None:
    """The text up to an opening bracket, what lies within, and the text from the closing one."""
    match node:
        case ast.Call(function, [ast.GeneratorExp() as only], []):
            return f"{_operand(function, _PRIMARY)}(", _clauses(only), ")"
        case ast.Call(function, [only], []) if not isinstance(only, ast.Starred):
            return f"{_operand(function, _PRIMARY)}(", _operands(only) or [_Item(only)], ")"
        case ast.Call(function, args, keywords) if args or keywords:
            return f"{_operand(function, _PRIMARY)}(", _listed(args, keywords), ")"
        case ast.Subscript(items, ast.Slice(lower, upper, step)):
            bounds = (lower, ""), (upper, ": " if lower else ":"), (step, ": " if upper else "::")
            ends = [_Item(end, _OR, prefix) for end, prefix in bounds if end]
            return f"{_operand(items, _PRIMARY)}[", ends, "]" if upper or step else ":]"
        case ast.Subscript(items, index) if not isinstance(index, ast.Tuple):
            return f"{_operand(items, _PRIMARY)}[", _operands(index) or [_Item(index)], "]"
        case ast.ListComp():
            return "[", _clauses(node), "]"
        case ast.GeneratorExp():
            return "(", _clauses(node), ")"
        case ast.List([_, *_] as elements):
            return "[", _listed(elements), "]"
        case ast.Tuple([_, *_] as elements):
            return "(", _listed(elements), ")"
    return ("(", operands, ")") if (operands := _operands(node)) else None


def _wrapped(item: _Item, depth: int) -> Iterator[str]:
    """The lines of an item, broken at brackets and operators until each fits the width."""
    node, min_precedence, prefix, suffix = item
    indent = INDENT * depth
    if len(flat := indent + str(item)) <= WIDTH:
        yield flat
        return
    inner, before, after = _innermost(node)
    if inner is not None:
        if _precedence(node) < min_precedence:
            before, after = f"({before}", f"{after})"
        level = _CONDITIONAL if isinstance(node, ast.Lambda) else _PRIMARY
        yield from _wrapped(_Item(inner, level, prefix + before, after + suffix), depth)
    elif brackets := _bracketed(node):
        opening, items, closing = brackets
        yield indent + prefix + opening
        together = indent + INDENT + " ".join(map(str, items))
        if len(together) <= WIDTH:
            yield together.removesuffix("," if len(items) > 1 else "")
        else:
            for each in items:
                yield from _wrapped(each, depth + 1)
        yield indent + closing + suffix
    else:
        yield flat


def _innermost(node: ast.expr) -> tuple[ast.expr | None, str, str]:
    """The one long part of an expression, if it has one, and the text before and after that."""
    hole = load("\0")
    shell: ast.expr
    match node:
        case ast.Lambda(body=inner):
            shell = replaced(node, body=hole)
        case ast.UnaryOp(operand=inner):
            shell = replaced(node, operand=hole)
        case ast.Subscript(items, index) if len(text_of(index)) > len(text_of(items)):
            return None, "", ""
        case ast.Subscript(inner) | ast.Starred(inner) | ast.Attribute(inner):
            shell = replaced(node, value=hole)
        case ast.Call(ast.Attribute(inner) as method) if len(text_of(inner)) > WIDTH // 2:
            shell = replaced(node, func=replaced(method, value=hole))
        case _:
            return None, "", ""
    before, _, after = text_of(shell).partition(hole.id)
    return inner, before, after


def _bare(node: ast.expr) -> str:
    """An expression's text, without parentheses if it is a tuple, as in an assignment."""
    is_tuple = isinstance(node, ast.Tuple) and len(node.elts) > 1
    return text_of(node)[1:-1] if is_tuple else text_of(node)


def _statement(prefix: str, value: ast.expr, suffix: str, depth: int) -> Iterator[str]:
    if len(flat := INDENT * depth + prefix + _bare(value) + suffix) <= WIDTH:
        yield flat
    else:
        yield from _wrapped(_Item(value, _CONDITIONAL, prefix, suffix), depth)


def lines_of(block: Sequence[ast.stmt], depth: int = 0) -> Iterator[str]:
    """Some statements, indented so many times."""
    if depth > _MAX_INDENTS:
        raise StgpError("The program's branches and lambdas are nested too deeply for Python.")
    for at, statement in enumerate(block):
        if at and ast.FunctionDef in (type(statement), type(block[at - 1])):
            yield ""
        yield from _lines(statement, depth)


def _lines(statement: ast.stmt, depth: int, keyword: str = "if") -> Iterator[str]:
    indent, is_generic = INDENT * depth, bool(vars(statement).get("type_params"))
    match statement:
        case ast.Return(ast.expr() as value):
            yield from _statement("return ", value, "", depth)
        case ast.Expr(ast.Constant(str())):  # A docstring.
            yield indent + ast.unparse(ast.Module([statement], []))
        case ast.Expr(value):
            yield from _statement("", value, "", depth)
        case ast.Assign(targets, value):
            yield from _statement("".join(f"{_bare(t)} = " for t in targets), value, "", depth)
        case ast.AnnAssign(value=ast.expr() as value) | ast.AugAssign(value=value):
            yield from _statement(text_of(replaced(statement, value=load(""))), value, "", depth)
        case ast.If(test, body, otherwise) | ast.While(test, body, otherwise):
            word = keyword if isinstance(statement, ast.If) else "while"
            yield from _statement(f"{word} ", test, ":", depth)
            yield from lines_of(body, depth + 1)
            yield from _otherwise(otherwise, depth, isinstance(statement, ast.If))
        case ast.For(target, items, body, otherwise):
            yield from _statement(f"for {_bare(target)} in ", items, ":", depth)
            yield from lines_of(body, depth + 1)
            yield from _otherwise(otherwise, depth, False)
        case ast.With(managers, body):
            yield f"{indent}with {', '.join(map(text_of, managers))}:"
            yield from lines_of(body, depth + 1)
        case ast.FunctionDef(name, arguments, body, decorators, result) if not is_generic:
            yield from (f"{indent}@{text_of(decorator)}" for decorator in decorators)
            yield from header_lines(
                name, [text_of(arguments)], text_of(result) if result else None, depth
            )
            yield from lines_of(body, depth + 1)
        case ast.Raise() | ast.Assert():
            yield indent + text_of(statement)
        case _:
            # A string may span lines, so indent by nesting in `if` statements, and drop those.
            nested = ast.unparse(functools.reduce(_nested, range(depth), statement))
            yield nested.split("\n", depth)[-1].lstrip("\n")


def _nested(statement: ast.stmt, _: int) -> ast.stmt:
    return ast.If(load("_"), [statement], [])


def _otherwise(block: list[ast.stmt], depth: int, follows_if: bool) -> Iterator[str]:
    if follows_if and len(block) == 1 and isinstance(block[0], ast.If):
        yield from _lines(block[0], depth, "elif")
    elif block:
        yield f"{INDENT * depth}else:"
        yield from lines_of(block, depth + 1)


def header_lines(name: str, params: Sequence[str], result: str | None, depth: int) -> list[str]:
    """The `def` of a function, given the text of each parameter."""
    indent, ending = INDENT * depth, f") -> {result}:" if result else "):"
    listed, inner = ", ".join(params), INDENT * (depth + 1)
    if len(flat := f"{indent}def {name}({listed}{ending}") <= WIDTH or not listed:
        return [flat]
    lines = [listed] if len(inner + listed) <= WIDTH else [f"{param}," for param in params]
    return [f"{indent}def {name}(", *(inner + line for line in lines), indent + ending]
