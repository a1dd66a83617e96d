"""Whether a primitive may change its arguments, read from its source.

The analysis follows each argument through the locals of the primitive, and of the user's functions
and methods that it calls. Where it cannot tell, it answers `POSSIBLE`, which costs only a copy.
"""

from __future__ import annotations

import ast
import builtins
import dataclasses
import enum
import functools
import inspect
import types
from collections.abc import Callable, Iterable, Mapping, Sequence

import attrs
import numpy as np

from stgp.compiler.errors import Place, UnsupportedError, located
from stgp.compiler.source import definition_of
from stgp.interpreters.bodies import resolve_outer, statements_of
from stgp.interpreters.digests import is_users_module
from stgp.interpreters.isolation.immutability import is_deeply_immutable, only_stores_arguments
from stgp.interpreters.sharing.purity import is_pure_library_function
from stgp.trees.primitive import AnyPrimitive, Primitive
from stgp.types.terms import FunctionType, Type, walk
from stgp.types.values import classes


class Writes(enum.IntEnum):
    """What the source shows of a change to an argument."""

    NONE = 0
    POSSIBLE = 1
    """The analysis cannot rule out a write."""
    PRESENT = 2
    """The source has a write to an argument."""


class _Origin(enum.IntEnum):
    """How a value is related to the arguments. A higher origin is riskier to write to."""

    NEW = 0
    """It shares nothing with an argument."""
    CONTAINER = 1
    """A new container, whose items may be parts of an argument."""
    UNSURE = 2
    """It may be an argument, or a part of one."""
    ARGUMENT = 3
    """An argument, a part of one, or a view of one."""


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_WRITING_METHODS = _words("""append appendleft clear discard extend extendleft fill insert
difference_update intersection_update symmetric_difference_update partition pop popitem popleft put
remove resize reverse rotate setdefault setfield setflags sort update __setitem__ __delitem__
__iadd__ __imul__ __setattr__""")
_VIEWING_METHODS = _words("""diagonal get items keys ravel reshape squeeze swapaxes to_numpy
transpose values view _replace""")
_COPYING_METHODS = _words("""abs all any apply argmax argmin argsort astype bfill clip copy corr
count cov cummax cummin cumprod cumsum diff difference div dot dropna endswith ewm expanding ffill
fillna flatten groupby index intersection isna issubset issuperset item join kurt lower map mask max
mean median min mul nonzero notna pct_change pow prod quantile rank repeat replace rolling round
searchsorted shift skew sort_index sort_values split stack startswith std strip sub sum take tobytes
tolist trace transform union unique unstack upper var where _asdict""")
_WRITING_FUNCTIONS = _words("""at copyto delattr delitem fill_diagonal heapify heappop heappush
heappushpop heapreplace iadd imul insort insort_left insort_right isub place put put_along_axis
putmask setattr setitem shuffle""")
_VIEWING_FUNCTIONS = _words("""array_split asanyarray asarray ascontiguousarray atleast_1d
atleast_2d atleast_3d broadcast_to diag diagonal expand_dims flip fliplr flipud hsplit imag moveaxis
ravel real reshape rot90 sliding_window_view split squeeze swapaxes transpose vsplit""")
_SELECTING_BUILTINS = _words("getattr max min next vars")
_READING_MODULES = _words("bisect _bisect collections itertools math statistics")
_MAX_CALL_DEPTH = 6


def is_mutable_type(type_: Type) -> bool:
    """Whether a value of a type can be changed, or can hold one that can."""
    if isinstance(type_, FunctionType):
        return False
    return any(
        not (cls in (tuple, frozenset) or is_deeply_immutable(cls))
        for part in walk(type_)
        for cls in classes(part)
    )


def writes_of(primitive: AnyPrimitive) -> Writes:
    """Whether a primitive changes an argument other than the state."""
    return _analysed(primitive).writes


def described_write(primitive: AnyPrimitive) -> str:
    """Say that a primitive may change an argument, and where."""
    return located(f"`{primitive.name}` may change an argument", _analysed(primitive).write_place)


@functools.lru_cache(maxsize=4096)
def _analysed(primitive: AnyPrimitive) -> _Analysis:
    signature, function = primitive.signature, primitive.function
    is_mutable = [is_mutable_type(param.type) for param in signature.params]
    if not any(is_mutable) or primitive.is_stock:
        return _Analysis(())
    origins = [_Origin.NEW] * bool(signature.state) + [
        _Origin.ARGUMENT if each else _Origin.NEW for each in is_mutable
    ]
    argument_classes = [
        cls for p in signature.params for part in walk(p.type) for cls in classes(part)
    ]
    analysis = _Analysis(argument_classes)
    analysis.call(function, origins, {})
    return analysis


class _Analysis:
    """The analysis of one primitive, whose result accumulates in `writes`.

    A method that is called on an argument is looked up in `argument_classes`.
    """

    def __init__(self, argument_classes: Sequence[type]) -> None:
        self.writes = Writes.NONE
        self.place: Place | None = None
        """The statement that is being followed."""
        self.write_place: Place | None = None
        """The first place that gave `writes` its value."""
        self._argument_classes = argument_classes
        self._calls: list[object] = []
        """The calls that are being followed, each as a function and its arguments' origins."""

    def write_to(self, origin: _Origin) -> None:
        """Record a write to a value of some origin."""
        writes = Writes.PRESENT if origin is _Origin.ARGUMENT else Writes.POSSIBLE
        if origin >= _Origin.UNSURE and writes > self.writes:
            self.writes, self.write_place = writes, self.place

    def call(self, callee: object, args: list[_Origin], named: Mapping[str, _Origin]) -> _Origin:
        """Record what a call may change, and return the origin of its result."""
        highest = max([_Origin.NEW, *args, *named.values()])
        name, first = getattr(callee, "__name__", ""), max(args[:1], default=highest)
        if highest is _Origin.NEW:
            return highest
        if isinstance(callee, types.MethodType) and inspect.isfunction(callee.__func__):
            return self.call(callee.__func__, [_Origin.NEW, *args], named)
        if isinstance(callee, types.FunctionType) and is_users_module(callee.__globals__):
            return self._follow_call(callee, args, named)
        if isinstance(callee, type) and only_stores_arguments(callee):
            return _Origin.CONTAINER
        if callee in (dataclasses.replace, attrs.evolve) and self._are_records_plain():
            return _Origin.CONTAINER
        if name == "deepcopy":
            return _Origin.NEW
        if name in _WRITING_FUNCTIONS:
            self.write_to(first)
        elif isinstance(callee, np.ufunc):  # Arguments after its inputs are outputs.
            self.write_to(max([_Origin.NEW, *args[callee.nin :]]))
            return _Origin.NEW
        elif getattr(builtins, name, None) is callee:
            return _Origin.UNSURE if name in _SELECTING_BUILTINS else _Origin.CONTAINER
        elif is_pure_library_function(callee):
            if name in _VIEWING_FUNCTIONS:
                return first
            may_wrap_argument = name[:1].isupper()  # A class, such as `pd.Series`.
            return _Origin.UNSURE if may_wrap_argument else _Origin.NEW
        elif getattr(callee, "__module__", None) not in _READING_MODULES:
            self.write_to(min(highest, _Origin.UNSURE))
        return _Origin.UNSURE

    def _are_records_plain(self) -> bool:
        """Whether making an instance of any argument's dataclass runs none of the user's code."""
        records = (c for c in self._argument_classes if dataclasses.is_dataclass(c) or attrs.has(c))
        return all(map(only_stores_arguments, records))

    def call_method(
        self, name: str, owner: _Origin, args: list[_Origin], named: Mapping[str, _Origin]
    ) -> _Origin:
        """Like `call`, for a method of a value whose origin is `owner` and class is unknown."""
        highest = max([owner, *args, *named.values()])
        methods = [
            getattr(cls, name, None) for cls in self._argument_classes if owner >= _Origin.UNSURE
        ]
        users_methods = [
            m for m in methods if inspect.isfunction(m) and is_users_module(m.__globals__)
        ]
        if users_methods:
            return max(self.call(method, [owner, *args], named) for method in users_methods)
        if name in _COPYING_METHODS:
            return min(owner, _Origin.CONTAINER)
        if name in _WRITING_METHODS or name == "add":
            self.write_to(min(owner, _Origin.UNSURE) if name == "add" else owner)
        elif name in _WRITING_FUNCTIONS:
            self.write_to(highest)
        elif name not in _VIEWING_METHODS:
            self.write_to(min(highest, _Origin.UNSURE))
        return _part_of(highest)

    def _follow_call(
        self, function: types.FunctionType, args: list[_Origin], named: Mapping[str, _Origin]
    ) -> _Origin:
        try:
            node = definition_of(function)
        except UnsupportedError:
            node = None
        if (call := (function, args, named)) in self._calls:  # Its writes are being recorded.
            return _Origin.UNSURE
        is_too_deep = len(self._calls) == _MAX_CALL_DEPTH
        if node is None or is_too_deep or node.args.vararg or node.args.kwarg:
            self.write_to(_Origin.UNSURE)
            return _Origin.UNSURE
        if self.writes is Writes.PRESENT:
            return _Origin.UNSURE
        names = [param.arg for param in (*node.args.posonlyargs, *node.args.args)]
        body = _BodyAnalysis(self, function, dict(zip(names, args, strict=False)) | dict(named))
        self._calls.append(call)
        body.run(statements_of(function))
        self._calls.pop()
        return body.result


class _BodyAnalysis:
    """Follows the origins of a function's locals through its statements."""

    def __init__(
        self, analysis: _Analysis, function: types.FunctionType, origins: dict[str, _Origin]
    ) -> None:
        self.result = _Origin.NEW
        self._analysis, self._function = analysis, function
        self._origins, self._params = origins, set(origins)

    def run(self, statements: Iterable[ast.AST]) -> None:
        outer = self._analysis.place
        for statement in statements:
            if isinstance(statement, ast.stmt):
                self._analysis.place = Place(self._function.__name__, statement)
            self._statement(statement)
        self._analysis.place = outer

    def _follow_optional(self, *steps: Callable[[], object]) -> None:
        """Follow code that may not run. Each local keeps the higher of its old and new origins."""
        for step in steps:
            before = dict(self._origins)
            step()
            self._origins |= {n: max(o, self._origins[n]) for n, o in before.items()}

    def _statement(self, node: ast.AST) -> None:
        match node:
            case ast.Assign(targets, value):
                origin = self._origin_of(value)
                for target in targets:
                    self._assign(target, origin)
            case ast.AnnAssign(target, _, ast.expr() as value):
                self._assign(target, self._origin_of(value))
            case ast.AugAssign(ast.Name(name), _, value):
                # `x += 1` may only rebind `x`, if it is a number that was read from an argument.
                origin = self._origins.get(name, _Origin.NEW)
                self._analysis.write_to(
                    origin if name in self._params else min(origin, _Origin.UNSURE)
                )
                self._origins[name] = max(origin, min(self._origin_of(value), _Origin.CONTAINER))
            case ast.AugAssign(target, _, value):
                self._assign(target, self._origin_of(value))
            case ast.Delete(targets):
                for target in targets:
                    self._assign(target, _Origin.NEW)
            case ast.Return(ast.expr() as value):
                self.result = max(self.result, self._origin_of(value))
            case ast.For(target, items) | ast.comprehension(target, items):
                self._follow_optional(
                    lambda: self._assign(target, _part_of(self._origin_of(items)))
                )
                self._children(node)
            case ast.withitem(value, ast.expr() as target):
                self._assign(target, self._origin_of(value))
            case ast.arg(name) | ast.MatchAs(name=str(name)) | ast.MatchStar(str(name)):
                self._origins[name] = max(self._origins.get(name, _Origin.NEW), _Origin.UNSURE)
            case ast.expr():
                self._origin_of(node)
            case _:
                self._children(node)

    def _children(self, node: ast.AST) -> None:
        """Follow each block of a compound statement. A loop's are followed twice."""
        blocks = [
            [part for part in (field if isinstance(field, list) else [field]) if _is_node(part)]
            for name, field in ast.iter_fields(node)
            if name not in ("target", "annotation", "returns")
        ]
        passes = 2 if isinstance(node, ast.For | ast.While) else 1
        self._follow_optional(*[functools.partial(self.run, block) for block in blocks] * passes)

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
                self._analysis.write_to(min(self._origin_of(owner), _Origin.UNSURE))
            case ast.Attribute(owner) | ast.Subscript(owner):
                self._analysis.write_to(self._origin_of(owner))
                self._note_stored_in(owner, origin)

    def _note_stored_in(self, owner: ast.expr, origin: _Origin) -> None:
        """Record that a value of some origin was stored in `owner`, if that is a local."""
        if isinstance(owner, ast.Name) and origin:
            self._origins[owner.id] = max(
                self._origins.get(owner.id, _Origin.NEW), _Origin.CONTAINER
            )

    def _origin_of(self, node: ast.expr) -> _Origin:
        match node:
            case ast.Name(name):
                return self._origins.get(name, _Origin.NEW)
            case ast.Attribute(_, "shape" | "size" | "ndim" | "dtype"):
                return _Origin.NEW
            case ast.Attribute(owner) | ast.Starred(owner):
                return _part_of(self._origin_of(owner))
            case ast.Subscript(owner, index):
                self._origin_of(index)
                origin = _part_of(self._origin_of(owner))
                # A slice of an array is a view, but one of a list is new.
                return min(origin, _Origin.UNSURE) if isinstance(index, ast.Slice) else origin
            case ast.NamedExpr(target, value):
                self._follow_optional(lambda: self._assign(target, self._origin_of(value)))
                return self._origin_of(target)
            case ast.Call():
                return self._call(node)
        parts = list(ast.iter_child_nodes(node))
        self.run(part for part in parts if not isinstance(part, ast.expr))
        origin = max([_Origin.NEW, *(self._origin_of(p) for p in parts if isinstance(p, ast.expr))])
        if isinstance(node, ast.Yield | ast.YieldFrom):
            self.result = max(self.result, origin)
        return (
            origin if isinstance(node, ast.IfExp | ast.BoolOp) else min(origin, _Origin.CONTAINER)
        )

    def _call(self, node: ast.Call) -> _Origin:
        args = list(map(self._origin_of, node.args))
        named = {keyword.arg or "": self._origin_of(keyword.value) for keyword in node.keywords}
        callee = self._outer(node.func)
        owner = _Origin.NEW
        if callee is None:
            owner = self._origin_of(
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
            self._note_stored_in(node.func.value, max([_Origin.NEW, *args]))
            return self._analysis.call_method(node.func.attr, owner, args, named)
        if not (isinstance(node.func, ast.Name) and node.func.id in self._params):
            self._analysis.write_to(min(max([owner, *args]), _Origin.UNSURE))
        return _part_of(max([owner, *args]))  # A lazy argument returns the value of its subtree.

    def _outer(self, node: ast.expr) -> object:
        """What `resolve_outer` gives, or a primitive's `function`. It is `None` for a local."""
        root = node
        while isinstance(root, ast.Attribute):
            root = root.value
        is_local = isinstance(root, ast.Name) and root.id in self._origins
        if is_local:
            return None
        if isinstance(node, ast.Attribute) and node.attr == "function":
            owner = resolve_outer(self._function, node.value)
            if isinstance(owner, Primitive):
                return owner.function
        return resolve_outer(self._function, node)


def _is_node(value: object) -> bool:
    return isinstance(value, ast.AST)


def _part_of(origin: _Origin) -> _Origin:
    """The origin of an item or an attribute of a value."""
    return _Origin.UNSURE if origin is _Origin.CONTAINER else origin
