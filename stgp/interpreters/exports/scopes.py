"""Which of the names in a definition refer to something outside it."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator

_Function = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
_Comprehension = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp


def outer_names(node: ast.AST) -> Iterator[ast.Name]:
    """Each use of a name that no scope of a definition binds."""
    return _outer(node, frozenset(), frozenset())


def bound_names(node: ast.AST) -> set[str]:
    """The names that any scope inside a definition binds."""
    return {name for part in list(ast.walk(node))[1:] for name in _bound_by(part)}


def _outer(node: ast.AST, visible: frozenset[str], inherited: frozenset[str]) -> Iterator[ast.Name]:
    """The uses of names that are not `visible`.

    `inherited` has the visible names that a nested scope also sees, which leaves out a class
    body's.
    """
    if isinstance(node, ast.Name) and node.id not in visible:
        yield node
    for part in _same_scope(node):
        yield from _outer(part, visible, inherited)
    inner = _own_scope(node)
    if isinstance(node, ast.ClassDef):
        visible = inherited
        for statement in inner:  # Until a class binds a name, the name means the outer one.
            stored = frozenset(_locals([statement]))
            uses = _outer(statement, visible, inherited)
            yield from (
                use for use in uses if isinstance(use.ctx, ast.Load) or use.id not in stored
            )
            visible |= stored
    elif inner:
        params = _parameters(node.args) if isinstance(node, _Function) else []
        declared = {n for s in _walk(inner) if isinstance(s, ast.Global) for n in s.names}
        names = inherited.union(_locals(inner), (param.arg for param in params)) - declared
        for part in inner:
            yield from _outer(part, names, names)


def _own_scope(node: ast.AST) -> list[ast.AST]:
    """The children of a node that are evaluated in the scope which it opens."""
    if isinstance(node, _Function | ast.ClassDef):
        return [*node.body] if isinstance(node.body, list) else [node.body]
    if isinstance(node, _Comprehension):
        first = node.generators[0]
        return [
            first.target,
            *first.ifs,
            *(p for p in ast.iter_child_nodes(node) if p is not first),
        ]
    return []


def _same_scope(node: ast.AST) -> list[ast.AST]:
    """The children that are evaluated outside the node's own scope, such as defaults."""
    if isinstance(node, _Comprehension):
        return [node.generators[0].iter]
    own = set(map(id, _own_scope(node)))
    return [part for part in ast.iter_child_nodes(node) if id(part) not in own]


def _walk(nodes: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """The nodes of one scope. A comprehension's `:=` binds in the scope around it."""
    for part in nodes:
        yield part
        if isinstance(part, _Comprehension):
            yield from (each.target for each in ast.walk(part) if isinstance(each, ast.NamedExpr))
        yield from _walk(_same_scope(part))


def _locals(nodes: Iterable[ast.AST]) -> Iterator[str]:
    return (n for part in _walk(nodes) if not isinstance(part, ast.arg) for n in _bound_by(part))


def _parameters(args: ast.arguments) -> list[ast.arg]:
    return [part for part in ast.iter_child_nodes(args) if isinstance(part, ast.arg)]


def _bound_by(node: ast.AST) -> list[str]:
    match node:
        case ast.Name(name, ast.Store() | ast.Del()) | ast.arg(name):
            return [name]
        case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.ClassDef(name):
            return [name]
        case ast.ExceptHandler(name=str(name)) | ast.MatchAs(name=str(name)):
            return [name]
        case ast.MatchStar(str(name)) | ast.MatchMapping(rest=str(name)):
            return [name]
        case ast.alias(name, alias):
            return [alias or name.partition(".")[0]]
    return []
