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
import dataclasses
import enum
import functools
import inspect
import itertools
import sys
import types
import typing
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from stgp.compiler.errors import UnsupportedError
from stgp.compiler.source import definition_of
from stgp.errors import StgpError, brief
from stgp.interpreters.copying import is_equal_only_to_itself
from stgp.interpreters.digests import is_users_module
from stgp.interpreters.exports import runtime
from stgp.interpreters.exports.classes import definition_of_class, methods_of
from stgp.interpreters.exports.layout import lines_of
from stgp.interpreters.exports.literals import Literals, UnwritableError, is_users_class
from stgp.interpreters.exports.namespace import SCRIPTS, Namespace, home_of
from stgp.interpreters.exports.scopes import bound_names, outer_names
from stgp.interpreters.exports.templates import is_standard, without_guards
from stgp.interpreters.graph_copy import ATOMS
from stgp.trees.constants import is_mutable
from stgp.trees.nodes import Constant
from stgp.trees.primitive import AnyPrimitive, Primitive
from stgp.trees.signature import Parameter
from stgp.types.markers import Lazy, State
from stgp.types.reading import read_base
from stgp.types.terms import Distinct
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
    """With `exact`, the reference's limits hold, and results are taken as their declared types.

    `is_open` says that objects of the user's classes pass between the module and its caller.
    `aliased` is for `Literals`.
    """

    def __init__(
        self,
        reserved: Iterable[str],
        exact: bool,
        is_open: bool = False,
        aliased: frozenset[int] = frozenset(),
    ) -> None:
        self._is_open = is_open
        self.namespace = Namespace(reserved)
        self.literals = Literals(self.refer, aliased)
        self.exact = exact
        self._names: dict[object, str] = {}
        self._kept: list[object] = []
        self._unfinished: list[object] = []
        """The values whose definitions are being written, outermost first."""
        self._waiting: list[Callable[[], None]] = []

    def annotation(self, param: Parameter) -> str:
        text = self.literals.type(param.type)
        return f"{self.refer(collections.abc.Callable)}[[], {text}]" if param.lazy else text

    def primitive(self, primitive: AnyPrimitive) -> str:
        if primitive not in self._names:
            name = self._names[primitive] = self.namespace.fresh(primitive.name)
            wanted = classes(primitive.signature.result)
            head = ""
            if self.exact and set(wanted) & set(_NUMBERS) and not is_standard(primitive):
                listed = ", ".join(self.refer(cls) for cls in _NUMBERS if cls in wanted)
                head = f"@{self.refer(runtime.gives)}({listed})\n"
            self.namespace.definitions.append(head + self._primitive(primitive, name))
        return self._names[primitive]

    def constant(self, node: Constant) -> str:
        """A constant's name. One that has none, or could be changed, is written out at each use."""
        if is_mutable(node) or not node.named:
            return Literals(self.refer).value(node.value, node.type)
        if node not in self._names:
            is_literal = self.literals.is_literal(node.value)
            if not is_literal and not isinstance(node.type, Distinct):
                return self.refer(node.value, node.name)
            text = self.literals.value(node.value, node.type)
            name = self._names[node] = self.namespace.fresh(node.name)
            self.namespace.definitions.append(f"{name}: {self.refer(typing.Final)} = {text}")
        return self._names[node]

    def refer(self, value: Any, wanted: str = "", user: str = "") -> str:
        """The name of anything. `wanted` is the one that it has in the module called `user`."""
        if isinstance(value, types.ModuleType):
            if value.__name__ in SCRIPTS:
                raise _refusal(wanted)
            return self.namespace.module(value, wanted)
        is_ours = getattr(value, "__module__", None) == runtime.__name__
        is_copied = isinstance(value, typing.TypeVar | typing.ParamSpec) or value is Lazy or is_ours
        if isinstance(value, typing.NewType):
            is_copied |= value.__module__.startswith("stgp.library")
        if isinstance(value, types.FunctionType):
            is_copied |= value.__module__ == user or is_users_module(value.__globals__)
        if not is_copied and typing.get_args(value) == () and (home := self._home(value)):
            return self.namespace.member(*home)
        is_atom = type(value) in ATOMS
        key = id(value), wanted if is_atom else "", user if is_atom else ""
        if key not in self._names:
            self._kept.append(value)
            is_named = callable(value) or isinstance(value, typing.TypeVar | typing.ParamSpec)
            own = getattr(value, "__name__", "") if is_named and not typing.get_args(value) else ""
            usual = "function" if callable(value) else type(value).__name__.lower()
            name = self.namespace.fresh(own if own.isidentifier() else wanted or usual)
            self._names[key] = name
            try:
                self._define(value, name)
            except (UnwritableError, UnsupportedError, OSError, RecursionError):
                del self._names[key]
                self._names[key] = self._imported(value, wanted, user)
            while self._waiting and not self._unfinished:
                self._waiting.pop(0)()
        elif self._is_circular(value):
            raise UnwritableError
        return self._names[key]

    def _define(self, value: object, name: str) -> None:
        self._unfinished.append(value)
        try:
            self.namespace.definitions.append(self._definition(value, name))
        finally:
            self._unfinished.pop()

    def _is_circular(self, value: object) -> bool:
        """Whether an object holds itself. A function or a class may name it before it is made."""
        inside = list(itertools.dropwhile(lambda each: each is not value, self._unfinished))
        return bool(inside) and not any(isinstance(e, type | types.FunctionType) for e in inside)

    def _home(self, value: Any) -> tuple[str, str] | None:
        """Where to import something from, if that is better than writing it out."""
        if home := home_of(value):
            return home
        owner = getattr(value, "__self__", None) if inspect.isroutine(value) else value
        cls = type(owner)
        is_unique = is_equal_only_to_itself(owner) and not self.literals.is_literal(owner)
        # A library's own object, as in `random.choice`; or one that the caller may pass.
        if is_unique and (self._is_open or not is_users_class(cls)):
            return _found_in(value, [cls.__module__])
        return None

    def _imported(self, value: object, wanted: str, user: str) -> str:
        """What cannot be written out may still be in a module. A script cannot be imported."""
        if home := home_of(value) or _found_in(value, [user, type(value).__module__]):
            return self.namespace.member(*home)
        if self._unfinished and not isinstance(self._unfinished[-1], type | types.FunctionType):
            raise UnwritableError  # The object that holds it may be importable.
        raise _refusal(wanted or getattr(value, "__name__", None) or brief(value))

    def _definition(self, value: Any, name: str) -> str:
        spelt = self.literals.type
        if isinstance(value, typing.TypeVar):
            args = [f'"{name}"', *(spelt(read_base(c)) for c in value.__constraints__)]
            args += [f"bound={spelt(read_base(value.__bound__))!r}"] if value.__bound__ else []
            args += [
                f"{v}=True" for v in ("covariant", "contravariant") if getattr(value, f"__{v}__")
            ]
            return f"{name} = {self.refer(typing.TypeVar)}({', '.join(args)})"
        if isinstance(value, typing.ParamSpec):
            return f'{name} = {self.refer(typing.ParamSpec)}("{name}")'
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
            return self._with_attributes(self._function(value, name), value)
        if hasattr(value, "cache_info"):
            node = self._function(value.__wrapped__, name)
            size, typed = (value.cache_parameters()[key] for key in ("maxsize", "typed"))
            cache = f"{self.refer(functools.lru_cache)}({size}, {typed})"
            node.decorator_list = [_expression(cache)]
            return ast.unparse(node)
        if not self.literals.is_literal(value):
            return f"{name} = {self.literals.instance(value)}"
        is_empty = isinstance(value, list | dict | set) and not value
        return f"{name}{f': {self.refer(Any)}' * is_empty} = {self.literals.in_place(value)}"

    def _with_attributes(self, node: ast.FunctionDef, function: types.FunctionType) -> str:
        attributes = (item for item in vars(function).items() if not item[0].startswith("__"))
        lines = [f"{node.name}.{name} = {self.literals.value(value)}" for name, value in attributes]
        return "\n".join([*lines_of([node]), *lines])

    def _class(self, cls: type, name: str) -> str:
        node = definition_of_class(cls)
        is_local, module = "<locals>" in cls.__qualname__, sys.modules[cls.__module__]
        if is_local and self._is_open and not issubclass(cls, State):
            raise UnwritableError  # The caller's objects would not be of the copy.
        node.name = name
        outside: dict[str, object] = {known.__name__: known for known in (cls, *cls.__bases__)}
        for method in methods_of(cls):
            outside = _closure(method) | outside
        self._resolve(node, collections.ChainMap(outside, vars(module)), cls.__module__)
        self._refresh(node, cls, name)
        if self._is_open and not is_local:
            script = Path(getattr(module, "__file__", None) or "").name
            adopt = f"{self.refer(runtime.unless_loaded)}({script!r}, {cls.__qualname__!r})"
            node.decorator_list.insert(0, _expression(adopt))
        return ast.unparse(node)

    def _refresh(self, node: ast.ClassDef, cls: type, name: str) -> None:
        """Give a class's own data the values that it has now, whatever its source says."""
        members = getattr(cls, "__members__", {}) if issubclass(cls, enum.Enum) else {}
        held = {n: v for n, v in vars(cls).items() if n not in members}
        if members and not any(m.__name__ == "__new__" for m in methods_of(cls)):
            held |= {n: member._value_ for n, member in members.items()}
        data = {n: value for n, value in held.items() if isinstance(value, _DATA)}
        declared = set()
        for statement in node.body:
            match statement:
                case ast.AnnAssign(ast.Name(field), _, ast.Call()) if field in _fields(cls):
                    data.pop(field, None)  # A call such as `field(init=False)` is no mere default.
                case ast.Assign([ast.Name(field)]) | ast.AnnAssign(ast.Name(field), _, ast.expr()):
                    declared.add(field)
                    if field in data:
                        statement.value = self._default(data.pop(field))
                case ast.FunctionDef(field) if _is_defined_in(cls, held.get(field)):
                    held.pop(field, None)
        for field, value in held.items():
            is_own = field in declared or not field.startswith("_")
            is_descriptor = hasattr(type(value), "__get__") and not inspect.isfunction(value)
            if field in data and is_own:
                node.body += ast.parse(f"{field} = {self.literals.value(value)}").body
            elif is_own and not (is_descriptor or isinstance(value, (*_DATA, type))):
                self._waiting.append(functools.partial(self._assign, f"{name}.{field}", value))

    def _assign(self, target: str, value: object) -> None:
        """Set a class's attribute to an object, which may need the class to exist first."""
        self.namespace.definitions.append(f"{target} = {self.literals.value(value)}")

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
            if str(function.__module__).startswith("stgp.") and (text := ast.get_docstring(found)):
                node.body[0] = ast.Expr(ast.Constant(text.partition("\n\n")[0]))  # No examples.
            if not self.exact:
                node.body = without_guards(node.body, function)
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
        bound, built_in = bound_names(node), vars(builtins)
        parts = list(ast.walk(node))
        declared = {name for part in parts if isinstance(part, ast.Global) for name in part.names}
        loads = {
            id(part.value): part
            for part in parts
            if isinstance(part, ast.Attribute) and isinstance(part.ctx, ast.Load)
        }
        renamed = {}
        for use in list(outer_names(node)):
            if use.id in built_in and outside.get(use.id, built_in[use.id]) is built_in[use.id]:
                use.id = self.namespace.member("builtins", use.id)
                continue
            if use.id not in outside:
                continue
            value, parent = outside[use.id], loads.get(id(use))
            if isinstance(value, Primitive):  # It can only be wanted for its `.function`.
                use.id = f"{self.refer(types.SimpleNamespace)}(function={self.primitive(value)})"
            elif parent and _is_users_setting(value, parent.attr):
                # The module may have been changed since its import, so its value is written out.
                name = self.refer(vars(value)[parent.attr], parent.attr, vars(value)["__name__"])
                parent.__class__, parent.id = ast.Name, self._unhidden(name, bound)  # type: ignore[assignment,attr-defined]
            else:
                name = self._unhidden(self.refer(value, use.id, user), bound - declared)
                renamed[use.id], use.id = name, name
        for part in parts:
            if isinstance(part, ast.Global):
                part.names = [renamed.get(name, name) for name in part.names]

    def _unhidden(self, name: str, bound: set[str]) -> str:
        """A name for the same thing that none of a definition's locals hides."""
        if name.partition(".")[0] not in bound:
            return name
        alias = self.namespace.fresh(name.replace(".", "_"), unlike=bound)
        self.namespace.definitions.append(f"{alias} = {name}")
        return alias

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
                return self._with_attributes(node, function)
        if primitive.home and not is_users_module(vars(sys.modules[primitive.home[0]])):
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


def _refusal(name: str) -> StgpError:
    return StgpError(
        f"The program uses {name}, which can be neither written out nor imported. Define it at the "
        "top level of a module that is not the script or the notebook."
    )


def _found_in(value: object, modules: Iterable[str]) -> tuple[str, str] | None:
    """The first of some modules, other than a script, that has a value, and its name there."""
    for module in modules:
        names = vars(sys.modules[module]) if module in sys.modules else {}
        for name, found in names.items() if module not in SCRIPTS else ():
            if found is value and not name.startswith("__"):
                return module, name
    return None


def _is_users_setting(module: object, name: str) -> bool:
    """Whether `module.name` is an attribute, other than a module, of one of the user's modules."""
    is_users = isinstance(module, types.ModuleType) and is_users_module(vars(module))
    value = vars(module).get(name, module) if is_users else module
    return is_users and not isinstance(value, types.ModuleType | Primitive)


def _fields(cls: type) -> list[str]:
    return [f.name for f in dataclasses.fields(cls)] if dataclasses.is_dataclass(cls) else []


def _is_defined_in(cls: type, member: object) -> bool:
    """Whether a method is still the one that the class statement made, perhaps decorated."""
    name = getattr(member, "__qualname__", None)
    return name is None or name.startswith(f"{cls.__qualname__}.") or "<locals>" in name
