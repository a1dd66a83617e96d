"""Bringing primitives into an exported module, with all that they use.

Functions are copied, so that the module shows what it computes. Classes are imported where they
can be, so that the caller's objects and enum members are the module's too. A script's are copied,
since importing it would run it, and give way to the originals where the script is loaded.
"""

from __future__ import annotations

import ast
import builtins
import collections
import collections.abc
import contextlib
import copy
import inspect
import sys
import textwrap
import types
import typing
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from stgp.compiler.errors import UnsupportedError
from stgp.compiler.source import definition_of
from stgp.errors import StgpError, brief
from stgp.interpreters.exports import runtime
from stgp.interpreters.exports.literals import Literals, UnwritableError
from stgp.interpreters.exports.namespace import Namespace, home_of
from stgp.interpreters.semantics import is_mutable
from stgp.trees.nodes import Constant
from stgp.trees.primitive import AnyPrimitive, Primitive
from stgp.trees.signature import Parameter
from stgp.types.markers import Lazy, State
from stgp.types.reading import read_base
from stgp.types.values import classes

_T = typing.TypeVar("_T")
_DATA = (
    int,
    float,
    str,
    bytes,
    type(None),
    tuple,
    list,
    dict,
    set,
    frozenset,
    np.ndarray,
    np.generic,
)
_NUMBERS = (bool, int, float, object)


class Definitions:
    """With `exact`, each primitive's result is taken as its declared type, as in the reference.

    `is_open` says that objects of the user's classes pass between the module and its caller.
    """

    def __init__(self, reserved: Iterable[str], exact: bool, is_open: bool = False) -> None:
        self._is_open = is_open
        self.namespace = Namespace(reserved)
        self.literals = Literals(self.refer)
        self._exact = exact
        self._names: dict[object, str] = {}
        self._kept: list[object] = []

    def annotation(self, param: Parameter) -> str:
        text = self.literals.type(param.type)
        return f"{self.refer(collections.abc.Callable)}[[], {text}]" if param.lazy else text

    def primitive(self, primitive: AnyPrimitive) -> str:
        if primitive not in self._names:
            name = self._names[primitive] = self.namespace.fresh(primitive.name)
            wanted = classes(primitive.signature.result)
            head = ""
            if self._exact and set(wanted) & set(_NUMBERS):
                listed = ", ".join(cls.__name__ for cls in _NUMBERS if cls in wanted)
                head = f"@{self.refer(runtime.gives)}({listed})\n"
            self.namespace.definitions.append(head + self._primitive(primitive, name))
        return self._names[primitive]

    def constant(self, node: Constant) -> str:
        """A named constant. One that could be changed is written out at each use instead."""
        if node not in self._names:
            try:
                text = self.literals.value(node.value, node.type)
            except UnwritableError:
                text = self._imported(node.value, node.name, type(node.value).__module__)
            if is_mutable(node):
                return text
            name = self._names[node] = self.namespace.fresh(node.name)
            self.namespace.definitions.append(f"{name}: {self.refer(typing.Final)} = {text}")
        return self._names[node]

    def refer(self, value: Any, wanted: str = "", user: str = "") -> str:
        """The name of anything. `wanted` is the one that it has in the module called `user`."""
        if isinstance(value, types.ModuleType):
            return self.namespace.module(value, wanted)
        is_ours = getattr(value, "__module__", None) == runtime.__name__
        is_copied = isinstance(value, typing.TypeVar | typing.ParamSpec) or value is Lazy or is_ours
        is_copied |= isinstance(value, types.FunctionType) and value.__module__ == user
        if not is_copied and typing.get_args(value) == () and (home := home_of(value)):
            return self.namespace.member(*home)
        has_identity = callable(value) or isinstance(value, typing.TypeVar | typing.ParamSpec)
        key = id(value), "" if has_identity else wanted
        if key not in self._names:
            self._kept.append(value)
            own = (
                getattr(value, "__name__", "")
                if has_identity and not typing.get_args(value)
                else ""
            )
            name = self._names[key] = self.namespace.fresh(
                own if own.isidentifier() else wanted or "function"
            )
            try:
                self.namespace.definitions.append(self._definition(value, name))
            except (UnwritableError, UnsupportedError, OSError):
                self._names[key] = self._imported(value, wanted, user)
        return self._names[key]

    def _imported(self, value: object, wanted: str, user: str) -> str:
        """What cannot be written out may still be where it was, even in a script."""
        if home := home_of(value, scripts=True):
            return self.namespace.member(*home)
        for module in user, "__main__":
            for name, found in vars(sys.modules.get(module, builtins)).items():
                if found is value and not name.startswith("__"):
                    return self.namespace.member(module, name)
        raise StgpError(
            f"The program uses {wanted or brief(value)}, which can be neither written out nor "
            "imported. Define it at the top level of a module."
        )

    def _definition(self, value: Any, name: str) -> str:
        spelt = self.literals.type
        if isinstance(value, typing.TypeVar):
            args = [repr(name), *(spelt(read_base(c)) for c in value.__constraints__)]
            args += [f"bound={spelt(read_base(value.__bound__))!r}"] if value.__bound__ else []
            args += [
                f"{v}=True" for v in ("covariant", "contravariant") if getattr(value, f"__{v}__")
            ]
            return f"{name} = {self.refer(typing.TypeVar)}({', '.join(args)})"
        if isinstance(value, typing.ParamSpec):
            return f"{name} = {self.refer(typing.ParamSpec)}({name!r})"
        if isinstance(value, typing.NewType):
            base = spelt(read_base(value.__supertype__))
            return f"{name} = {self.refer(typing.NewType)}({name!r}, {base})"
        if value is Lazy:
            return f"{name} = {self.refer(collections.abc.Callable)}[[], {self.refer(_T)}]"
        if typing.get_args(value) or hasattr(value, "__value__"):
            return f"{name}: {self.refer(typing.TypeAlias)} = {spelt(read_base(value))}"
        if isinstance(value, type):
            return self._class(value, name)
        if isinstance(value, types.FunctionType):
            return ast.unparse(self._function(value, name))
        if hasattr(value, "cache_info"):
            return ast.unparse(self._function(value.__wrapped__, name))
        if callable(value) and hasattr(value, "__name__") and not inspect.ismethod(value):
            raise UnwritableError
        is_empty = isinstance(value, list | dict | set) and not value
        return f"{name}{f': {self.refer(Any)}' * is_empty} = {self.literals.value(value)}"

    def _class(self, cls: type, name: str) -> str:
        try:
            node = ast.parse(textwrap.dedent(inspect.getsource(cls))).body[0]
        except (TypeError, SyntaxError):
            raise UnwritableError from None
        assert isinstance(node, ast.ClassDef)
        is_local, module = "<locals>" in cls.__qualname__, sys.modules[cls.__module__]
        if is_local and self._is_open and not issubclass(cls, State):
            raise UnwritableError  # The caller's objects would not be of the copy.
        node.name = name
        outside: dict[str, object] = {known.__name__: known for known in (cls, *cls.__bases__)}
        for member in vars(cls).values():
            method = getattr(member, "fget", getattr(member, "__func__", member))
            outside = _closure(method) | outside if inspect.isfunction(method) else outside
        self._resolve(node, collections.ChainMap(outside, vars(module)), cls.__module__)
        self._refresh(node, cls)
        if self._is_open and not is_local:
            script = Path(module.__file__ or "").name
            adopt = f"{self.refer(runtime.unless_loaded)}({script!r}, {cls.__qualname__!r})"
            node.decorator_list.insert(0, _expression(adopt))
        return ast.unparse(node)

    def _refresh(self, node: ast.ClassDef, cls: type) -> None:
        """Give a class's own data the values that it has now, whatever its source says."""
        held = {n: getattr(v, "_value_", v) if type(v) is cls else v for n, v in vars(cls).items()}
        data = {name: value for name, value in held.items() if isinstance(value, _DATA)}
        for statement in node.body:
            match statement:
                case ast.Assign([ast.Name(name)]) | ast.AnnAssign(ast.Name(name), _, ast.expr()):
                    if name in data:
                        statement.value = self._default(data.pop(name))
        for name, value in data.items():
            if not name.startswith("_"):
                node.body += ast.parse(f"{name} = {self.literals.value(value)}").body

    def _function(self, function: Any, name: str, typed: int = 0) -> ast.FunctionDef:
        """A copy under a name. The annotations of its first `typed` parameters are left out."""
        found = copy.deepcopy(definition_of(function))
        node = ast.parse("def function(): pass").body[0]
        assert isinstance(node, ast.FunctionDef)
        node.name, node.args = name, found.args
        if isinstance(found, ast.Lambda):
            node.body = [ast.Return(found.body)]
        else:
            node.body, node.returns = found.body, None if typed else found.returns
        if any(isinstance(part, ast.Nonlocal) for part in node.body):
            raise UnwritableError
        for arg in [*node.args.posonlyargs, *node.args.args][:typed]:
            arg.annotation = None
        node.args.defaults, node.args.kw_defaults = [], [None] * len(node.args.kwonlyargs)
        outside = {param.__name__: param for param in getattr(function, "__type_params__", ())}
        outside |= _closure(function)
        self._resolve(
            node,
            collections.ChainMap(outside, function.__globals__),
            function.__globals__.get("__name__", ""),
        )
        # The defaults were worked out where the function was defined, and are known now.
        named = function.__kwdefaults__ or {}
        node.args.defaults = [self._default(value) for value in function.__defaults__ or ()]
        node.args.kw_defaults = [
            self._default(named[arg.arg]) if arg.arg in named else None
            for arg in node.args.kwonlyargs
        ]
        return node

    def _default(self, value: object) -> ast.expr:
        return _expression(self.literals.value(value))

    def _resolve(self, node: ast.AST, outside: Mapping[str, object], user: str) -> None:
        """Give each name that a definition takes from outside the one that it has here."""
        parts = list(ast.walk(node))
        declared = {name for part in parts if isinstance(part, ast.Global) for name in part.names}
        own = {name for part in parts[1:] for name in _bound_by(part)} - declared
        built_in = vars(builtins)
        for part in parts:
            if isinstance(part, ast.Global):
                part.names = [self.refer(outside.get(name), name, user) for name in part.names]
            elif isinstance(part, ast.Name) and part.id not in own and part.id in outside:
                value = outside[part.id]
                if isinstance(value, Primitive):  # It can only be wanted for its `.function`.
                    holder = self.refer(types.SimpleNamespace)
                    part.id = f"{holder}(function={self.primitive(value)})"
                elif built_in.get(part.id, node) is not value:
                    part.id = self.refer(value, part.id, user)

    def _primitive(self, primitive: AnyPrimitive, name: str) -> str:
        signature, function = primitive.signature, primitive.function
        inputs, result = signature.inputs, self.literals.type(signature.result)
        if isinstance(function, types.FunctionType) and function.__code__.co_argcount == len(
            inputs
        ):
            with contextlib.suppress(UnwritableError, UnsupportedError):
                node = self._function(function, name, typed=len(inputs) + 1)
                for arg, param in zip(
                    [*node.args.posonlyargs, *node.args.args], inputs, strict=True
                ):
                    arg.annotation = _expression(self.annotation(param))
                node.returns = _expression(result)
                return ast.unparse(node)
        if primitive.home:
            callee = f"{self.namespace.member(*primitive.home)}.function"
        else:
            callee = self.refer(function, f"{name}_function")
        params = [f"{param.name}: {self.annotation(param)}" for param in inputs]
        args = [param.name for param in inputs]
        if signature.random:
            params, args = [*params, f"*, rng: {self.refer(Any)}"], [*args, "rng=rng"]
        return (
            f"def {name}({', '.join(params)}) -> {result}:\n"
            f"    result: {self.refer(Any)} = {callee}({', '.join(args)})\n"
            f"    return {self.refer(typing.cast)}({result!r}, result)"
        )


def _closure(function: Any) -> dict[str, object]:
    cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
    return {variable: cell.cell_contents for variable, cell in cells if variable != "__class__"}


def _expression(text: str) -> ast.expr:
    return ast.parse(text, mode="eval").body


def _bound_by(node: ast.AST) -> list[str]:
    match node:
        case (
            ast.Name(name, ast.Store()) | ast.arg(name) | ast.FunctionDef(name) | ast.ClassDef(name)
        ):
            return [name]
        case ast.ExceptHandler(name=str(name)) | ast.MatchAs(name=str(name)):
            return [name]
        case ast.alias(name, alias):
            return [alias or name.partition(".")[0]]
    return []
