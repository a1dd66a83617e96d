"""Whether a primitive may change its arguments, read from its source.

The analysis follows each argument through the locals of the primitive, and of the user's functions
and methods that it calls. Where it cannot tell, it answers `POSSIBLE`, which costs only a copy.
"""

from __future__ import annotations

import ast
import builtins
import enum
import functools
import inspect
import types
from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np

from stgp.compiler.errors import UnsupportedError
from stgp.compiler.source import definition_of, outer_value
from stgp.interpreters.digests import is_users_module
from stgp.interpreters.graph_copy import ATOMS
from stgp.interpreters.sharing.purity import is_pure_library_function
from stgp.trees.primitive import AnyPrimitive
from stgp.types.terms import FunctionType, Type, walk
from stgp.types.values import classes


class Writes(enum.IntEnum):
    """What the source shows of a change to an argument."""

    NONE = 0
    POSSIBLE = 1
    PRESENT = 2


class _Origin(enum.IntEnum):
    """How a value is related to the arguments."""

    NEW = 0
    HOLDER = 1
    """A new container, whose items may be parts of an argument."""
    UNSURE = 2
    ARGUMENT = 3
    """An argument, a part of one, or a view of one."""


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_WRITING_METHODS = _words("""append appendleft clear discard extend extendleft fill insert
difference_update intersection_update symmetric_difference_update partition pop popitem popleft put
remove resize reverse rotate setdefault setfield setflags sort update __setitem__ __delitem__
__iadd__ __imul__ __setattr__""")
_VIEWING_METHODS = _words("""diagonal get items keys ravel reshape squeeze swapaxes to_numpy
transpose values view""")
_COPYING_METHODS = _words("""abs all any apply argmax argmin argsort astype bfill clip copy corr
count cov cummax cummin cumprod cumsum diff difference div dot dropna endswith ewm expanding ffill
fillna flatten groupby index intersection isna issubset issuperset item join kurt lower map mask max
mean median min mul nonzero notna pct_change pow prod quantile rank repeat replace rolling round
searchsorted shift skew sort_index sort_values split stack startswith std strip sub sum take tobytes
tolist trace transform union unique unstack upper var where""")
_WRITING_FUNCTIONS = _words("""at copyto delattr delitem fill_diagonal heapify heappop heappush
heappushpop heapreplace iadd imul insort insort_left insort_right isub place put put_along_axis
putmask setattr setitem shuffle""")
_VIEWING_FUNCTIONS = _words("""array_split asanyarray asarray ascontiguousarray atleast_1d
atleast_2d atleast_3d broadcast_to diag diagonal expand_dims flip fliplr flipud hsplit imag moveaxis
ravel real reshape rot90 sliding_window_view split squeeze swapaxes transpose vsplit""")
_READING_MODULES = _words("bisect _bisect collections itertools math statistics")
_MOST_NESTING = 6


def is_mutable_type(type_: Type) -> bool:
    """Whether a value of a type can be changed, or can hold one that can."""
    if isinstance(type_, FunctionType):
        return False
    fixed = (enum.Enum, np.generic)
    return any(
        not (cls in ATOMS or cls in (tuple, frozenset) or issubclass(cls, fixed))
        for part in walk(type_)
        for cls in classes(part)
    )


@functools.lru_cache(maxsize=4096)
def writes_of(primitive: AnyPrimitive) -> Writes:
    """Whether a primitive changes an argument other than the state."""
    signature, function = primitive.signature, primitive.function
    is_mutable = [is_mutable_type(param.type) for param in signature.params]
    if not any(is_mutable) or primitive.is_stock:
        return Writes.NONE
    origins = [_Origin.NEW] * bool(signature.state) + [
        _Origin.ARGUMENT if each else _Origin.NEW for each in is_mutable
    ]
    owners = [cls for p in signature.params for part in walk(p.type) for cls in classes(part)]
    analysis = _Analysis(owners)
    analysis.call(function, origins, {})
    return analysis.writes


class _Analysis:
    """`owners` are the classes in which methods of the arguments are looked up."""

    def __init__(self, owners: Sequence[type]) -> None:
        self.writes = Writes.NONE
        self._owners = owners
        self._depth = 0

    def write_to(self, origin: _Origin) -> None:
        self.writes = max(self.writes, Writes(max(origin - _Origin.HOLDER, 0)))

    def call(self, callee: object, args: list[_Origin], named: Mapping[str, _Origin]) -> _Origin:
        """Note what a call may change, and give the origin of its result."""
        given = max([_Origin.NEW, *args, *named.values()])
        name, first = getattr(callee, "__name__", ""), max(args[:1], default=given)
        if given is _Origin.NEW:
            return given
        if isinstance(callee, types.MethodType) and inspect.isfunction(callee.__func__):
            return self.call(callee.__func__, [_Origin.NEW, *args], named)
        if isinstance(callee, types.FunctionType) and is_users_module(callee.__globals__):
            return self._enter(callee, args, named)
        if name in _WRITING_FUNCTIONS:
            self.write_to(first)
        elif isinstance(callee, np.ufunc):
            self.write_to(max([_Origin.NEW, *args[callee.nin :]]))
            return _Origin.NEW
        elif getattr(builtins, name, None) is callee:
            return (
                _Origin.UNSURE
                if name in ("getattr", "max", "min", "next", "vars")
                else _Origin.HOLDER
            )
        elif is_pure_library_function(callee):
            is_view = name in _VIEWING_FUNCTIONS
            return first if is_view else _Origin.UNSURE if name[:1].isupper() else _Origin.NEW
        elif getattr(callee, "__module__", None) not in _READING_MODULES:
            self.write_to(min(given, _Origin.UNSURE) if name != "deepcopy" else _Origin.NEW)
        return _Origin.NEW if name == "deepcopy" else _Origin.UNSURE

    def call_method(
        self, name: str, owner: _Origin, args: list[_Origin], named: Mapping[str, _Origin]
    ) -> _Origin:
        """The same for a method of a value whose class is not known."""
        given = max([owner, *args, *named.values()])
        methods = [getattr(cls, name, None) for cls in self._owners if owner >= _Origin.UNSURE]
        own = [m for m in methods if inspect.isfunction(m) and is_users_module(m.__globals__)]
        if own:
            return max(self.call(method, [owner, *args], named) for method in own)
        if name in _COPYING_METHODS:
            return min(owner, _Origin.HOLDER)
        if name in _WRITING_METHODS or name == "add":
            self.write_to(min(owner, _Origin.UNSURE) if name == "add" else owner)
        elif name in _WRITING_FUNCTIONS:
            self.write_to(given)
        elif name not in _VIEWING_METHODS:
            self.write_to(min(given, _Origin.UNSURE))
        return _part_of(given)

    def _enter(
        self, function: types.FunctionType, args: list[_Origin], named: Mapping[str, _Origin]
    ) -> _Origin:
        try:
            node = definition_of(function)
        except UnsupportedError:
            node = None
        if node is None or self._depth == _MOST_NESTING or node.args.vararg or node.args.kwarg:
            self.write_to(_Origin.UNSURE)
            return _Origin.UNSURE
        if self.writes is Writes.PRESENT:
            return _Origin.UNSURE
        names = [param.arg for param in (*node.args.posonlyargs, *node.args.args)]
        body = _Body(self, function, dict(zip(names, args, strict=False)) | dict(named))
        self._depth += 1
        body.run(node.body if isinstance(node.body, list) else [ast.Return(node.body)])
        self._depth -= 1
        return body.result


class _Body:
    """Follows the origins of a function's locals through its statements."""

    def __init__(
        self, analysis: _Analysis, function: types.FunctionType, origins: dict[str, _Origin]
    ) -> None:
        self.result = _Origin.NEW
        self._analysis, self._function = analysis, function
        self._origins, self._params = origins, set(origins)

    def run(self, statements: Iterable[ast.AST]) -> None:
        for statement in statements:
            self._statement(statement)

    def _perhaps(self, *steps: Callable[[], object]) -> None:
        """Follow some code that may not run, so that each local keeps its earlier origin too."""
        for step in steps:
            before = dict(self._origins)
            step()
            self._origins |= {n: max(o, self._origins[n]) for n, o in before.items()}

    def _statement(self, node: ast.AST) -> None:
        match node:
            case ast.Assign(targets, value):
                origin = self._value(value)
                for target in targets:
                    self._assign(target, origin)
            case ast.AnnAssign(target, _, ast.expr() as value):
                self._assign(target, self._value(value))
            case ast.AugAssign(ast.Name(name), _, value):
                # A local that came from an argument may be one of its numbers.
                origin = self._origins.get(name, _Origin.NEW)
                self._analysis.write_to(
                    origin if name in self._params else min(origin, _Origin.UNSURE)
                )
                self._origins[name] = max(origin, min(self._value(value), _Origin.HOLDER))
            case ast.AugAssign(target, _, value):
                self._assign(target, self._value(value))
            case ast.Delete(targets):
                for target in targets:
                    self._assign(target, _Origin.NEW)
            case ast.Return(ast.expr() as value):
                self.result = max(self.result, self._value(value))
            case ast.For(target, items) | ast.comprehension(target, items):
                self._perhaps(lambda: self._assign(target, _part_of(self._value(items))))
                self._children(node)
            case ast.withitem(value, ast.expr() as target):
                self._assign(target, self._value(value))
            case ast.arg(name) | ast.MatchAs(name=str(name)) | ast.MatchStar(str(name)):
                self._origins[name] = max(self._origins.get(name, _Origin.NEW), _Origin.UNSURE)
            case ast.expr():
                self._value(node)
            case _:
                self._children(node)

    def _children(self, node: ast.AST) -> None:
        blocks = [
            [part for part in (field if isinstance(field, list) else [field]) if _is_node(part)]
            for name, field in ast.iter_fields(node)
            if name not in ("target", "annotation", "returns")
        ]
        turns = 2 if isinstance(node, ast.For | ast.While) else 1
        self._perhaps(*[functools.partial(self.run, block) for block in blocks] * turns)

    def _assign(self, target: ast.expr, origin: _Origin) -> None:
        match target:
            case ast.Name(name):
                self._origins[name] = origin
            case ast.Tuple(parts) | ast.List(parts):
                for part in parts:
                    self._assign(part, _part_of(origin))
            case ast.Starred(part):
                self._assign(part, origin)
            case ast.Attribute(owner, name) if name.startswith("_"):  # It may be only a cache.
                self._analysis.write_to(min(self._value(owner), _Origin.UNSURE))
            case ast.Attribute(owner) | ast.Subscript(owner):
                self._analysis.write_to(self._value(owner))
                self._hold(owner, origin)

    def _hold(self, owner: ast.expr, origin: _Origin) -> None:
        """Note that a local container was given an item."""
        if isinstance(owner, ast.Name) and origin:
            self._origins[owner.id] = max(self._origins.get(owner.id, _Origin.NEW), _Origin.HOLDER)

    def _value(self, node: ast.expr) -> _Origin:
        match node:
            case ast.Name(name):
                return self._origins.get(name, _Origin.NEW)
            case ast.Attribute(_, "shape" | "size" | "ndim" | "dtype"):
                return _Origin.NEW
            case ast.Attribute(owner) | ast.Starred(owner):
                return _part_of(self._value(owner))
            case ast.Subscript(owner, index):
                self._value(index)
                origin = _part_of(self._value(owner))
                # A slice of an array is a view, but one of a list is new.
                return min(origin, _Origin.UNSURE) if isinstance(index, ast.Slice) else origin
            case ast.NamedExpr(target, value):
                self._perhaps(lambda: self._assign(target, self._value(value)))
                return self._value(target)
            case ast.Call():
                return self._call(node)
        parts = list(ast.iter_child_nodes(node))
        self.run(part for part in parts if not isinstance(part, ast.expr))
        origin = max([_Origin.NEW, *(self._value(p) for p in parts if isinstance(p, ast.expr))])
        if isinstance(node, ast.Yield | ast.YieldFrom):
            self.result = max(self.result, origin)
        return origin if isinstance(node, ast.IfExp | ast.BoolOp) else min(origin, _Origin.HOLDER)

    def _call(self, node: ast.Call) -> _Origin:
        args = list(map(self._value, node.args))
        named = {keyword.arg or "": self._value(keyword.value) for keyword in node.keywords}
        callee = self._outer(node.func)
        owner = _Origin.NEW
        if callee is None:
            owner = self._value(
                node.func.value if isinstance(node.func, ast.Attribute) else node.func
            )
        for keyword in node.keywords:
            setting = getattr(keyword.value, "value", None)
            if keyword.arg in ("out", "output"):
                self._analysis.write_to(named[keyword.arg])
            elif keyword.arg == "inplace" and setting is not False:
                self._analysis.write_to(owner)
            elif (keyword.arg or "overwrite").startswith("overwrite") or (
                keyword.arg == "copy" and setting is not True
            ):
                self._analysis.write_to(min(max([owner, *args]), _Origin.UNSURE))
        if callee is not None:
            return self._analysis.call(callee, args, named)
        if isinstance(node.func, ast.Attribute):
            self._hold(node.func.value, max([_Origin.NEW, *args]))
            return self._analysis.call_method(node.func.attr, owner, args, named)
        if not (isinstance(node.func, ast.Name) and node.func.id in self._params):
            self._analysis.write_to(min(max([owner, *args]), _Origin.UNSURE))
        return _part_of(max([owner, *args]))  # A lazy argument gives what it stands for.

    def _outer(self, node: ast.expr) -> object:
        """What a global name, or a path through modules from one, stands for. Otherwise `None`."""
        if isinstance(node, ast.Attribute):
            owner = self._outer(node.value)
            is_library = isinstance(owner, types.ModuleType | np.ufunc)
            return getattr(owner, node.attr, None) if is_library else None
        try:
            is_outer = isinstance(node, ast.Name) and node.id not in self._origins
            return outer_value(self._function, node.id) if is_outer else None  # type: ignore[attr-defined]
        except (KeyError, ValueError):
            return None


def _is_node(value: object) -> bool:
    return isinstance(value, ast.AST)


def _part_of(origin: _Origin) -> _Origin:
    return _Origin.UNSURE if origin is _Origin.HOLDER else origin
