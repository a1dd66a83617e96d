"""Names for a function's local variables, from what each holds and how it is used."""

from __future__ import annotations

import ast
import itertools
import keyword
from collections.abc import Container, Iterator, Mapping
from typing import Any

from stgp.aliases import Comprehension
from stgp.interpreters.exports.syntax import (
    Suite,
    hint_of,
    loaded,
    number_of,
    replaced,
    stored,
    type_of,
    walk_all,
    with_children,
)
from stgp.types.terms import Instance, Type
from stgp.types.values import classes

_BY_CLASS: dict[type, tuple[str, ...]] = {
    bool: ("flag", "condition"),
    int: ("number", "value", "n", "m", "k"),
    float: ("value", "x", "y"),
    str: ("text", "part", "piece"),
    tuple: ("pair",),
    list: ("items", "values"),
}
_BY_ITEM: dict[type, tuple[str, ...]] = {
    bool: ("flags",),
    int: ("numbers", "values"),
    float: ("values", "numbers"),
    str: ("parts", "pieces"),
    tuple: ("pairs",),
    list: ("rows",),
}
_BY_FUNCTION = {
    "len": "length",
    "sum": "total",
    "max": "largest",
    "min": "smallest",
    "abs": "magnitude",
    "sorted": "ordered",
    "find": "position",
    "index": "position",
    "count": "count",
    "strip": "stripped",
    "lower": "lowered",
    "upper": "uppercase",
    "replace": "replaced",
    "join": "joined",
    "ord": "code",
    "chr": "char",
    "gcd": "divisor",
    "rfind": "position",
}
_BY_UPDATE: dict[type, str] = {ast.Add: "total", ast.Mult: "product"}
_BY_OPERATOR: dict[type, str] = {
    **_BY_UPDATE,
    ast.Sub: "difference",
    ast.Mod: "remainder",
    ast.FloorDiv: "quotient",
    ast.Div: "ratio",
}
_FUNCTION_NAMES = {"function": "transform", "test": "is_wanted", "key": "sort_key"}
_VAGUE_HINTS = frozenset(
    {"", "a", "b", "first", "second", "items", "item", "one", "other", "both", "value"}
)

_Scope = Comprehension | ast.Lambda | ast.FunctionDef


def with_names(block: Suite, taken: Container[str]) -> Suite:
    """A function's body with a readable name, not in `taken`, for each `local_name`."""
    named: ast.Module = _Namer(block, taken).scope(ast.Module(block, []), {})
    return named.body


class _Namer:
    """Tries names that tell where a variable's value comes from, and then names for its type."""

    def __init__(self, block: Suite, taken: Container[str]) -> None:
        self._taken, self._read = taken, set(loaded(*block))
        self._types: dict[str, Type] = {}
        self._updates: dict[str, ast.expr] = {}
        """The new value of each variable that is computed from its own earlier value."""
        self._iterated = set(stored(*(p for p in walk_all(block) if isinstance(p, ast.While))))
        for part in walk_all(block):
            match part:
                case ast.Name(name) if type_ := type_of(part):
                    self._types.setdefault(name, type_)
                case ast.AugAssign(ast.Name(name) as target, operator, value):
                    self._updates[name] = ast.BinOp(target, operator, value)
                    self._read.add(name)
                case ast.Assign([target], value):
                    for name, own in _paired(target, value):
                        if own and name in loaded(own):
                            self._updates[name] = own

    def scope(self, node: Any, outer: Mapping[str, str]) -> Any:
        """Name the variables that a scope binds. A sibling scope may reuse the same names."""
        names = dict(outer)
        for local, binder in _bindings(node):
            if local not in names and hint_of(local) is not None:
                names[local] = self._chosen(local, binder, names)

        def visit(part: Any) -> Any:
            if isinstance(part, _Scope) and part is not node:
                return self.scope(part, names)
            field = {ast.Name: "id", ast.arg: "arg", ast.FunctionDef: "name"}.get(type(part))
            if field and (name := names.get(getattr(part, field))):
                part = replaced(part, **{field: name})
            return with_children(part, visit)

        return visit(node)

    def _chosen(self, local: str, binder: ast.AST, names: Mapping[str, str]) -> str:
        is_unused = local not in self._read and not isinstance(binder, ast.arg | ast.FunctionDef)
        if is_unused and "_" not in self._taken:  # Only this name may have any number of types.
            return "_"
        wanted = ["_unused"] if is_unused else self._by_origin(local, binder, names)
        wanted = [*wanted, *self._by_type(local)]
        numbered = (f"{wanted[0]}{count}" for count in itertools.count(2))
        used = set(names.values())
        return next(
            name
            for name in itertools.chain(wanted, numbered)
            if name not in self._taken and name not in used and not keyword.iskeyword(name)
        )

    def _by_origin(self, local: str, binder: ast.AST, names: Mapping[str, str]) -> Iterator[str]:
        hint = hint_of(local) or ""
        match binder:
            case ast.FunctionDef(name) if name == local:
                yield _FUNCTION_NAMES.get(hint, hint)
            case ast.For(target, items) | ast.comprehension(target, items):
                yield from _item_names(local, target, items, names)
            case ast.Assign([ast.Name()], value) if local not in self._updates:
                yield from _value_names(value)
        match self._updates.get(local):
            case ast.BinOp(_, ast.Add(), ast.Constant(1)):
                yield "count"
            case ast.BinOp(_, operator) as update if type(operator) in _BY_UPDATE:
                if _class(self._types.get(local) or type_of(update)) not in (list, str):
                    yield _BY_UPDATE[type(operator)]
            case ast.Call() as update:
                yield from _value_names(update)
        if hint == "state":
            yield from ("current", "previous") if local in self._iterated else ("result", "current")
        elif hint == "states":
            yield from ("results", hint)
        elif hint not in _VAGUE_HINTS:
            yield hint

    def _by_type(self, local: str) -> tuple[str, ...]:
        type_ = self._types.get(local)
        if isinstance(type_, Instance) and type_.cls is list and type_.args:
            return _BY_ITEM.get(_class(type_.args[0]), _BY_CLASS[list])
        cls = _class(type_)
        own = cls.__name__.lower() if cls is not object else hint_of(local) or "value"
        return _BY_CLASS.get(cls, (own if own.isidentifier() else "value",))


def _class(type_: Type | None) -> type:
    found = classes(type_) if type_ else ()
    return found[0] if len(found) == 1 else object


def _paired(target: ast.expr, value: ast.expr | None) -> Iterator[tuple[str, ast.expr | None]]:
    """Each name in an assignment's target, with its part of the value, or `None` if unknown."""
    match target, value:
        case ast.Name(name), _:
            yield name, value
        case ast.Tuple(targets), ast.Tuple(values) if len(targets) == len(values):
            yield from itertools.chain.from_iterable(map(_paired, targets, values))
        case _:
            yield from ((name.id, None) for name in ast.walk(target) if isinstance(name, ast.Name))


def _bindings(scope: ast.AST) -> Iterator[tuple[str, ast.AST]]:
    """Each name that a scope binds, with the node that binds it, in order."""
    for part in ast.iter_child_nodes(scope):
        match part:
            case ast.Assign([target, *_]) | ast.AnnAssign(target) | ast.For(target):
                yield from ((name, part) for name, _ in _paired(target, None))
            case ast.comprehension(target):
                yield from ((name, part) for name, _ in _paired(target, None))
            case ast.arg(name) | ast.FunctionDef(name) | ast.Name(name, ast.Store()):
                yield name, part
        if not isinstance(part, _Scope):
            yield from _bindings(part)


def _value_names(value: ast.expr) -> Iterator[str]:
    """Names that describe the value of an expression."""
    match value:
        case ast.Call(ast.Attribute(attr="split"), [] | [ast.Constant(" ")]):
            yield "words"
        case ast.Call(ast.Attribute(attr="split"), [ast.Constant("\n")]):
            yield "lines"
        case ast.Call(ast.Name("sum"), [ast.GeneratorExp(ast.Constant(1))]):
            yield "count"
        case ast.Call(ast.Name("list"), [text]) if _class(type_of(text)) is str:
            yield "chars"
        case ast.Call(ast.Name(name) | ast.Attribute(attr=name)) if name in _BY_FUNCTION:
            yield _BY_FUNCTION[name]
        case ast.ListComp(ast.Name(), [ast.comprehension(ifs=[_, *_])]):
            yield "selected"
        case ast.Subscript(_, ast.Slice(None, None, ast.expr())):
            yield "backwards"
        case ast.Subscript(_, ast.Slice(lower, upper)):
            yield "middle" if lower and upper else "rest" if lower else "prefix"
        case ast.Subscript(_, index) if number_of(index) in (0, -1):
            yield "last" if number_of(index) else "first"
        case ast.BinOp(ast.Constant(2), ast.Mult()) | ast.BinOp(_, ast.Mult(), ast.Constant(2)):
            yield "doubled"
        case ast.BinOp(_, ast.FloorDiv() | ast.Div(), ast.Constant(2)):
            yield "half"
        case ast.BinOp(op=operator) if _class(type_of(value)) in (int, float):
            yield _BY_OPERATOR.get(type(operator), "value")


def _item_names(
    local: str, target: ast.expr, items: ast.expr, names: Mapping[str, str]
) -> Iterator[str]:
    """Names for the variable `local` of a loop `for target in items`."""
    match target, items:
        case ast.Tuple([ast.Name(name), _]), ast.Call(ast.Name("enumerate")) if name == local:
            yield from ("index", "position")
        case ast.Tuple([_, inner]), ast.Call(ast.Name("enumerate"), [each]):
            yield from _item_names(local, inner, each, names)
        case ast.Tuple(targets), ast.Call(ast.Name("zip"), args) if len(targets) == len(args):
            for inner, each in zip(targets, args, strict=True):
                if isinstance(inner, ast.Name) and inner.id == local:
                    yield from _item_names(local, inner, each, names)
        case _, ast.Call(ast.Attribute(attr="accumulate"), [_]):
            yield "total"
        case _, ast.Call(ast.Name("range")):
            yield from "ijk"
        case _ if _class(type_of(items)) is str:
            yield from ("char", "other_char")
        case _, ast.Name(name):
            yield from _singular(names.get(name, name))
            if isinstance(type_ := type_of(items), Instance) and type_.cls is list and type_.args:
                yield from _BY_CLASS.get(_class(type_.args[0]), ())[:1]
        case _, ast.Subscript(inner, ast.Slice()) | ast.Call(ast.Name("sorted"), [inner]):
            yield from _item_names(local, target, inner, names)
        case _:
            for plural in _value_names(items):
                yield from _singular(plural)


def _singular(plural: str) -> Iterator[str]:
    """The singular of an English plural, or nothing if a name does not look like one."""
    for ending, singular in ("ies", "y"), ("sses", "ss"), ("xes", "x"), ("s", ""):
        if plural.endswith(ending) and not plural.endswith("ss"):
            if (name := plural.removesuffix(ending) + singular).isidentifier():
                yield name
            return
