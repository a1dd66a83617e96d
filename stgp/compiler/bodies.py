"""Static analysis of a function's syntax: its parameters, and the scope of each name."""

from __future__ import annotations

import ast
import collections
import functools
import inspect
import itertools
import types
from collections.abc import Iterable, Iterator
from typing import Any, TypeAlias

import attrs

from stgp.aliases import Comprehension
from stgp.compiler.forms import is_inline, is_unchecked
from stgp.compiler.source import definition_of

Nested: TypeAlias = ast.FunctionDef | ast.Lambda | Comprehension

FIRST_ITERABLE = "_stgp_iterable"
"""The parameter of a comprehension, which is compiled as a generator function."""

_RUNTIME = "stgp.compiler.runtime"
_Parameter = inspect.Parameter


@attrs.frozen
class Default:
    """A placeholder in a signature, for a default whose value the function or closure holds."""

    name: str


@attrs.frozen(eq=False)
class FunctionSyntax:
    """What the compiler needs to know about a `def`, a lambda or a comprehension."""

    name: str
    signature: inspect.Signature
    statements: list[ast.stmt]
    locals: frozenset[str]
    reassigned: frozenset[str]
    """The locals that may be bound more than once in a call."""
    outer: tuple[str, ...]
    """The names that it, or anything nested in it, takes from enclosing scopes."""
    nonlocals: frozenset[str]
    """The outer names that it, or anything nested in it, assigns."""
    globals: frozenset[str]
    yields: int
    """The number of `yield`s, which is 0 unless it is a generator."""
    keywords_used_as_dict: str | None
    """The `**` parameter, if anything is done with it other than passing it on."""
    iterables: frozenset[str]
    """The parameters that are annotated `Iterable[...]`, or that a comprehension loops over."""
    originals: dict[ast.AST, ast.expr]
    """For each node that was made here, the expression of the user's that reasons should quote."""

    @property
    def defaults(self) -> list[str]:
        parameters = self.signature.parameters.values()
        return [p.name for p in parameters if isinstance(p.default, Default)]


@attrs.frozen(cache_hash=True)
class Body:
    """A function's syntax, with the context that gives its names their meaning.

    `function` is the outermost Python function, which supplies the globals. `parent` is the body
    that encloses a nested one.
    """

    syntax: FunctionSyntax
    function: Any
    parent: Body | None = None

    @property
    def name(self) -> str:
        """The name of the innermost `def`, for messages."""
        is_anonymous = self.syntax.name.startswith("<")
        return self.parent.name if is_anonymous and self.parent else self.syntax.name

    @property
    def is_runtime(self) -> bool:
        """Whether it belongs to the runtime library, and not to a user."""
        return str(self.function.__globals__.get("__name__")).startswith(_RUNTIME)

    @property
    def is_unchecked(self) -> bool:
        return is_unchecked(self.function)

    @property
    def is_inline(self) -> bool:
        return self.parent is None and is_inline(self.function)

    @property
    def captured(self) -> list[str]:
        """The outer names that are variables of enclosing bodies."""
        return [name for name in self.syntax.outer if self.parent and self.parent.sees(name)]

    def sees(self, name: str) -> bool:
        """Whether a name is a variable of this body or of an enclosing one."""
        if name in self.syntax.globals:
            return False
        return name in self.syntax.locals or (self.parent is not None and self.parent.sees(name))

    def nested(self, node: Nested) -> Body:
        return Body(syntax_of(node), self.function, self)

    def mangled(self, attribute: str) -> str:
        """The name that Python gives a private attribute inside a class."""
        if not attribute.startswith("__") or attribute.endswith("__"):
            return attribute
        parts = self.function.__code__.co_qualname.split(".")
        pairs = itertools.pairwise(parts)
        classes = [part for part, after in pairs if "<locals>" not in (part, after)]
        return f"_{classes[-1].lstrip('_')}{attribute}" if classes else attribute


def body_of(function: types.FunctionType) -> Body:
    """Return a function's body. Raises `UnsupportedError` if the source cannot be found."""
    return _body_of(function, function.__code__)


@functools.lru_cache(maxsize=1 << 11)
def _body_of(function: types.FunctionType, code: types.CodeType) -> Body:
    """`code` is part of the cache's key, since a function's `__code__` can be reassigned."""
    return Body(syntax_of(definition_of(function)), function)


@functools.lru_cache(maxsize=1 << 13)
def syntax_of(node: Nested) -> FunctionSyntax:
    if isinstance(node, ast.FunctionDef):
        name, signature, statements = node.name, _signature(node.args), node.body
    elif isinstance(node, ast.Lambda):
        returned = ast.copy_location(ast.Return(node.body), node.body)
        name, signature, statements = "<lambda>", _signature(node.args), [returned]
    else:
        signature = inspect.Signature([_Parameter(FIRST_ITERABLE, _Parameter.POSITIONAL_ONLY)])
        name, statements = "<comprehension>", [_as_loops(node)]
    names = _Names(statements)
    if isinstance(node, Comprehension):  # `:=` in a comprehension binds in the function around it.
        names.nonlocals |= names.named_expressions
    names.stores.update(signature.parameters.keys())
    own = frozenset(names.stores) - names.nonlocals - names.globals
    return FunctionSyntax(
        name=name,
        signature=signature,
        statements=statements,
        locals=own,
        reassigned=frozenset(n for n in own if names.stores[n] > 1 or n in names.inner_stores),
        outer=tuple(sorted((names.loads | names.nonlocals) - own - names.globals)),
        nonlocals=frozenset((names.nonlocals | names.inner_stores) - own),
        globals=frozenset(names.globals),
        yields=names.yields,
        keywords_used_as_dict=_keywords_used_as_dict(node),
        iterables=_iterables(node),
        originals=_originals(node, statements[0]),
    )


def _originals(node: Nested, rewritten: ast.stmt) -> dict[ast.AST, ast.expr]:
    if isinstance(node, ast.FunctionDef):
        return {}
    made = {*ast.walk(rewritten)} - {*ast.walk(node)}
    return dict.fromkeys(made, node.body if isinstance(node, ast.Lambda) else node)


def _keywords_used_as_dict(node: Nested) -> str | None:
    if isinstance(node, Comprehension) or node.args.kwarg is None:
        return None
    name, parts = node.args.kwarg.arg, list(ast.walk(node))
    passed = {part.value for part in parts if isinstance(part, ast.keyword) and part.arg is None}
    uses = {part for part in parts if isinstance(part, ast.Name) and part.id == name}
    return name if uses - passed else None


@functools.lru_cache(maxsize=1 << 13)
def assigned_in(statements: tuple[ast.AST, ...]) -> frozenset[str]:
    """Return the names that some statements assign."""
    return frozenset(_Names(statements).stores)


def has_yield(statements: Iterable[ast.AST]) -> bool:
    """Whether some statements have a `yield`, other than in a nested function."""
    return _Names(statements).yields > 0


def default_expressions(args: ast.arguments) -> list[ast.expr]:
    """Return the expressions of the defaults, in the order of `FunctionSyntax.defaults`."""
    return [*args.defaults, *filter(None, args.kw_defaults)]


def _iterables(node: Nested) -> frozenset[str]:
    if isinstance(node, Comprehension):
        return frozenset([FIRST_ITERABLE])
    annotated = [arg for arg in (*node.args.posonlyargs, *node.args.args) if arg.annotation]
    return frozenset(a.arg for a in annotated if ast.unparse(a).startswith(f"{a.arg}: Iterable["))


def _signature(args: ast.arguments) -> inspect.Signature:
    positional = [*args.posonlyargs, *args.args]
    with_default = {
        *positional[len(positional) - len(args.defaults) :],
        *(arg for arg, default in zip(args.kwonlyargs, args.kw_defaults, strict=True) if default),
    }
    groups = (
        (args.posonlyargs, _Parameter.POSITIONAL_ONLY),
        (args.args, _Parameter.POSITIONAL_OR_KEYWORD),
        ([args.vararg] if args.vararg else [], _Parameter.VAR_POSITIONAL),
        (args.kwonlyargs, _Parameter.KEYWORD_ONLY),
        ([args.kwarg] if args.kwarg else [], _Parameter.VAR_KEYWORD),
    )
    return inspect.Signature(
        [
            _Parameter(
                a.arg, kind, default=Default(a.arg) if a in with_default else _Parameter.empty
            )
            for group, kind in groups
            for a in group
        ]
    )


def _as_loops(node: Comprehension) -> ast.stmt:
    """Rewrite a comprehension as the nested loops of a generator."""
    item = (
        ast.Tuple([node.key, node.value], ast.Load())
        if isinstance(node, ast.DictComp)
        else node.elt
    )
    statement: ast.stmt = ast.Expr(ast.Yield(item))
    for clause in reversed(node.generators):
        for condition in reversed(clause.ifs):
            statement = ast.If(condition, [statement], [])
        is_first = clause is node.generators[0]
        iterable = ast.Name(FIRST_ITERABLE, ast.Load()) if is_first else clause.iter
        statement = ast.For(clause.target, iterable, [statement], [], None)
    return ast.fix_missing_locations(ast.copy_location(statement, node))


class _Names:
    """Collects the names that some statements use.

    A store inside a loop counts twice, since it may rebind the variable. `inner_stores` are the
    outer names that nested functions assign.
    """

    def __init__(self, statements: Iterable[ast.AST]) -> None:
        self.stores: collections.Counter[str] = collections.Counter()
        self.loads: set[str] = set()
        self.nonlocals: set[str] = set()
        self.globals: set[str] = set()
        self.named_expressions: set[str] = set()
        self.inner_stores: set[str] = set()
        self.yields = 0
        pending = [(node, 1) for node in statements]
        while pending:
            node, weight = pending.pop()
            weight = 2 if isinstance(node, ast.For | ast.While) else weight
            pending += [(child, weight) for child in self._visit(node, weight)]

    def _visit(self, node: ast.AST, weight: int) -> Iterator[ast.AST]:
        """Record a node's names, and return those of its children that are in the same scope."""
        match node:
            case ast.Name(name, ast.Load()):
                self.loads.add(name)
            case (
                ast.Name(name)
                | ast.FunctionDef(name)
                | ast.ClassDef(name)
                | ast.ExceptHandler(name=str(name))
                | ast.MatchAs(name=str(name))
                | ast.MatchStar(name=str(name))
                | ast.MatchMapping(rest=str(name))
            ):
                self.stores[name] += weight
            case ast.alias(name, alias):
                self.stores[alias or name.partition(".")[0]] += weight
            case ast.NamedExpr(ast.Name(name)):
                self.named_expressions.add(name)
            case ast.Nonlocal(names):
                self.nonlocals.update(names)
            case ast.Global(names):
                self.globals.update(names)
            case ast.Yield() | ast.YieldFrom():
                self.yields += 1
            case ast.AnnAssign(target, _, value):
                return iter(filter(None, (target, value)))
        if not isinstance(node, Nested):
            return ast.iter_child_nodes(node)
        inner = syntax_of(node)
        self.loads.update(inner.outer)
        self.inner_stores |= inner.nonlocals
        if isinstance(node, Comprehension):
            self.named_expressions |= inner.nonlocals
            self.stores.update(dict.fromkeys(inner.nonlocals, 2))
            return iter([node.generators[0].iter])
        return iter([*default_expressions(node.args), *getattr(node, "decorator_list", ())])
