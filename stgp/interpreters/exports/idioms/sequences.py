"""Rules for lists, strings and comprehensions."""

from __future__ import annotations

import ast

from stgp.interpreters.exports.syntax import (
    call,
    class_of,
    expression,
    is_atom,
    is_same,
    load,
    loaded,
    number,
    number_of,
    replaced,
    substituted,
    type_of,
    typed,
    walk_all,
)
from stgp.types.terms import INT, STR, Instance

_SORTABLE = (Instance(list, (INT,)), Instance(list, (STR,)))
"""Lists whose equal items cannot be told apart, so that a sort's stability does not show."""
_CONSUMERS = ("all", "any", "max", "min", "sorted", "sum", "set")
"""Built-in functions that take any iterable, and use it up at once."""


def slices(node: ast.AST) -> ast.expr | None:
    if not isinstance(node, ast.Subscript) or class_of(node.value) not in (list, str):
        return None
    match node.value, node.slice:
        # items[0:n]  ->  items[:n]
        case _, ast.Slice(ast.Constant(0), end, None):
            return replaced(node, slice=ast.Slice(None, end, None))
        # items[::1]  ->  items[:]
        case _, ast.Slice(start, end, ast.Constant(1)):
            return replaced(node, slice=ast.Slice(start, end, None))
        # items[n:len(items)]  ->  items[n:]
        case ast.Name() as items, ast.Slice(start, ast.expr() as end, None) if _is_len(end, items):
            return replaced(node, slice=ast.Slice(start, None, None))
        # items[:n][2:]  ->  items[2:n]
        case ast.Subscript(inner, ast.Slice(None, end, None)), ast.Slice(start, None, None):
            if isinstance(start, ast.Constant):
                return ast.Subscript(inner, ast.Slice(start, end, None), ast.Load())
        # items[2:][:3]  ->  items[2:5]
        case ast.Subscript(inner, ast.Slice(start, None, None)), ast.Slice(None, end, None):
            first, count = number_of(start), number_of(end)
            if first is not None and first >= 0 and count is not None:
                span = ast.Slice(start, number(count if count < 0 else first + count), None)
                return ast.Subscript(inner, span, ast.Load())
        # sorted(items)[::-1]  ->  sorted(items, reverse=True)
        case ast.Call(ast.Name("sorted"), _, []) as ordered, span if _is_reversal(span):
            if type_of(ordered) in _SORTABLE:
                return replaced(ordered, keywords=[ast.keyword("reverse", expression("True"))])
    return None


def indexes(node: ast.AST) -> ast.expr | None:
    if not isinstance(node, ast.Subscript) or isinstance(node.slice, ast.Slice):
        return None
    match node.value, node.slice:
        # items[len(items) - 1]  ->  items[-1]
        case ast.Name() as items, ast.BinOp(end, ast.Sub(), ast.Constant(1)) if _is_len(end, items):
            return replaced(node, slice=number(-1)) if class_of(items) in (list, str) else None
        # items[::-1][0]  ->  items[-1]
        case ast.Subscript(inner, span), index if _is_reversal(span):
            if class_of(inner) in (list, str) and (position := number_of(index)) is not None:
                return ast.Subscript(inner, number(-1 - position), ast.Load())
        # list(text)[n]  ->  text[n]
        case ast.Call(ast.Name("list"), [text]), _ if class_of(text) is str:
            return replaced(node, value=text)
        # (a, b)[0]  ->  a
        case ast.Tuple(both), ast.Constant(int(position)) if all(map(is_atom, both)):
            return both[position] if position < len(both) else None
    return None


def _is_len(node: ast.expr, items: ast.expr) -> bool:
    match node:
        case ast.Call(ast.Name("len"), [measured]):
            return is_same(measured, items)
    return False


def _is_reversal(node: ast.expr) -> bool:
    match node:
        case ast.Slice(None, None, step):
            return number_of(step) == -1
    return False


def displays(node: ast.AST) -> ast.expr | None:
    """Simplify list displays, ranges, and lambdas that do nothing."""
    match node:
        # [*[a], b]  ->  [a, b]
        case ast.List(items) if any(_spread(item) != [item] for item in items):
            return replaced(node, elts=[each for item in items for each in _spread(item)])
        # [a] + items  ->  [a, *items], and items + [a]  ->  [*items, a]
        case ast.BinOp(left, ast.Add(), right) if class_of(left) is class_of(right) is list:
            # Unpacking copies `items` at once, so nothing after it may be able to change them.
            is_plain = isinstance(right, ast.List) and all(map(is_atom, right.elts))
            if isinstance(left, ast.List) or is_plain:
                return ast.List(
                    [ast.Starred(each, ast.Load()) for each in (left, right)], ast.Load()
                )
        # range(0, n)  ->  range(n), and range(a, b, 1)  ->  range(a, b)
        case ast.Call(ast.Name("range"), [ast.Constant(0), stop]):
            return replaced(node, args=[stop])
        case ast.Call(ast.Name("range"), [start, stop, ast.Constant(1)]):
            return replaced(node, args=[start, stop])
        # max(items, key=lambda a: a)  ->  max(items)
        case ast.Call(
            ast.Name("min" | "max" | "sorted"), _, [ast.keyword("key", ast.Lambda() as key)]
        ):
            is_identity = is_same(key.body, load(key.args.args[0].arg))
            return replaced(node, keywords=[]) if is_identity else None
        # lambda a: len(a)  ->  len
        case ast.Lambda(
            ast.arguments(args=params),
            ast.Call(ast.Name("len" | "min" | "max") as function, args, []),
        ):
            is_direct = list(map(ast.unparse, args)) == [param.arg for param in params]
            return function if is_direct else None
    return None


def _spread(item: ast.expr) -> list[ast.expr]:
    match item:
        case ast.Starred(ast.List(items)):
            return items
    return [item]


def fstrings(node: ast.AST) -> ast.expr | None:
    """A concatenation becomes one flat f-string. `layout` turns it back where `+` reads better."""
    match node:
        case ast.BinOp(left, ast.Add(), right) if class_of(left) is class_of(right) is str:
            return typed(ast.JoinedStr([_field(left), _field(right)]), STR)
        case ast.Call(ast.Name("str"), [value], []) | ast.Call(
            ast.Name("format"), [value, ast.Constant("")]
        ):
            return None if (known := number_of(value)) is None else ast.Constant(str(known))
        case ast.JoinedStr([ast.Constant() as only]):
            return only
        case ast.JoinedStr(values):
            pieces: list[ast.expr] = []
            for piece in (piece for value in values for piece in _pieces(value)):
                match pieces, piece:
                    case [*_, ast.Constant(str(before))], ast.Constant(str(after)):
                        pieces[-1] = ast.Constant(before + after)
                    case _:
                        pieces.append(piece)
            return None if pieces == values else replaced(node, values=pieces)
    return None


def _field(node: ast.expr) -> ast.expr:
    return ast.FormattedValue(node, -1, None)


def _pieces(piece: ast.expr) -> list[ast.expr]:
    match piece:
        case ast.FormattedValue(ast.JoinedStr(values)):
            return values
        case ast.FormattedValue(ast.Constant() as text):
            return [text]
    return [piece]


def iterables(node: ast.AST) -> ast.AST | None:
    """Do not build a list that is only iterated over, measured or indexed."""
    match node:
        case ast.For(iter=items) | ast.comprehension(iter=items):
            return replaced(node, iter=lazy) if (lazy := _unlisted(items)) else None
        case ast.Call(ast.Name(name), [items]) if name in _CONSUMERS:
            return replaced(node, args=[lazy]) if (lazy := _generated(items)) else None
        case ast.Call(ast.Attribute(separator, "join"), [items]) if class_of(separator) is str:
            return replaced(node, args=[lazy]) if (lazy := _generated(items)) else None
        case ast.Call(ast.Name("enumerate" | "zip"), args) if any(map(_unlisted, args)):
            return replaced(node, args=[_unlisted(items) or items for items in args])
        case ast.Compare(_, [ast.In() | ast.NotIn()], [ast.Call(ast.Name("list"), [span])]):
            is_range = isinstance(span, ast.Call) and is_same(span.func, load("range"))
            return replaced(node, comparators=[span]) if is_range else None
        case ast.Call(ast.Name("len"), [ast.Call(ast.Name("list"), [text])]):
            return replaced(node, args=[text]) if class_of(text) is str else None
        # [a for a in items if test(a)][0]  ->  next(a for a in items if test(a))
        case ast.Subscript(ast.ListComp(item, loops), ast.Constant(0)):
            return call("next", ast.GeneratorExp(item, loops))
        # (a, b)[0]  ->  a
        case ast.Subscript(ast.Tuple([first, second]), ast.Constant(0 | 1 as index)):
            return second if index else first
    return None


def _unlisted(node: ast.expr) -> ast.expr | None:
    """The `items` of `list(items)`."""
    match node:
        case ast.Call(ast.Name("list"), [items], []):
            return items
    return None


def _generated(node: ast.expr) -> ast.expr | None:
    """A lazy form of a list comprehension or of `list(items)`."""
    if isinstance(node, ast.ListComp):
        return ast.GeneratorExp(node.elt, node.generators)
    return _unlisted(node)


def fusion(node: ast.AST) -> ast.expr | None:
    """`[f(x) for x in [y for y in ys if test(y)]]` becomes `[f(y) for y in ys if test(y)]`."""
    if not isinstance(node, ast.ListComp | ast.GeneratorExp):
        return None
    match node.generators:
        case [ast.comprehension(ast.Name(name), ast.ListComp(value, [*loops, last]), tests)]:
            has_loop = any(
                isinstance(p, ast.comprehension | ast.Lambda) for p in walk_all([node.elt, *tests])
            )
            is_computed_once = loaded(node.elt, *tests).count(name) <= 1 and not has_loop
            if is_atom(value) or is_computed_once:
                item, *tests = (substituted(each, {name: value}) for each in (node.elt, *tests))
                both = [ast.BoolOp(ast.And(), [*last.ifs, *tests])] if last.ifs and tests else []
                loops.append(replaced(last, ifs=both or last.ifs or tests))
                return replaced(node, elt=item, generators=loops)
    return None
