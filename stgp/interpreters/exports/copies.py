"""Copying the source of a function or a class, with its outer names rebound for the new module."""

from __future__ import annotations

import ast
import builtins
import collections
import copy
import dataclasses
import enum
import functools
import inspect
import sys
import types
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from stgp.compiler.source import definition_of
from stgp.interpreters.digests import is_users_module
from stgp.interpreters.exports import runtime
from stgp.interpreters.exports.classes import definition_of_class, methods_of
from stgp.interpreters.exports.layout import lines_of
from stgp.interpreters.exports.literals import Literals, UnwritableError
from stgp.interpreters.exports.namespace import Namespace
from stgp.interpreters.exports.scopes import bound_names, outer_names
from stgp.interpreters.exports.syntax import expression
from stgp.interpreters.exports.templates import without_guards
from stgp.trees.primitive import AnyPrimitive, Primitive
from stgp.types.markers import State

_DATA = (
    *(int, float, str, bytes, type(None), np.generic),
    *(tuple, list, dict, set, frozenset, np.ndarray),
)
"""The classes of the class attributes that are written as literals in the class's body."""


@attrs.frozen
class SourceCopier:
    """Copies functions and classes into the module that a `Definitions` is building.

    All the attributes but `postponed` are the members of that `Definitions` with the same names.
    `postponed` collects callbacks that each add a definition, and must wait until no other
    definition is half written.
    """

    namespace: Namespace
    literals: Literals
    refer: Callable[..., str]
    primitive: Callable[[AnyPrimitive], str]
    exact: bool
    shares_objects: bool
    postponed: list[Callable[[], None]] = attrs.Factory(list)

    def with_attributes(self, node: ast.FunctionDef, function: object) -> str:
        """The source of a copied function, and of the attributes that were set on the original."""
        attributes = (item for item in vars(function).items() if not item[0].startswith("__"))
        lines = [f"{node.name}.{name} = {self.literals.value(value)}" for name, value in attributes]
        return "\n".join([*lines_of([node]), *lines])

    def class_(self, cls: type, name: str) -> str:
        """The source of a copy of a class, under a new name."""
        node = definition_of_class(cls)
        is_local, module = "<locals>" in cls.__qualname__, sys.modules[cls.__module__]
        if is_local and self.shares_objects and not issubclass(cls, State):
            raise UnwritableError  # The caller's objects would not be of the copy.
        node.name = name
        outside: dict[str, object] = {known.__name__: known for known in (cls, *cls.__bases__)}
        for method in methods_of(cls):
            outside = _closure(method) | outside
        self._resolve(node, collections.ChainMap(outside, vars(module)), cls.__module__)
        self._update_attributes(node, cls, name)
        if self.shares_objects and not is_local:
            script = Path(getattr(module, "__file__", None) or "").name
            adopt = f"{self.refer(runtime.unless_loaded)}({script!r}, {cls.__qualname__!r})"
            node.decorator_list.insert(0, expression(adopt))
        return ast.unparse(node)

    def _update_attributes(self, node: ast.ClassDef, cls: type, name: str) -> None:
        """Update a class statement with the values that the class's attributes have now."""
        members = getattr(cls, "__members__", {}) if issubclass(cls, enum.Enum) else {}
        held = {n: v for n, v in vars(cls).items() if n not in members}
        if members and not any(m.__name__ == "__new__" for m in methods_of(cls)):
            held |= {n: member._value_ for n, member in members.items()}
        data = {n: value for n, value in held.items() if isinstance(value, _DATA)}
        declared = set()
        for statement in node.body:
            match statement:
                case ast.AnnAssign(ast.Name(field), _, ast.Call()) if field in _fields(cls):
                    data.pop(field, None)  # Keep a call such as `field(init=False)` as it is.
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
                self.postponed.append(functools.partial(self._assign, f"{name}.{field}", value))

    def _assign(self, target: str, value: object) -> None:
        """Set a class's attribute to an object, which may need the class to exist first."""
        self.namespace.definitions.append(f"{target} = {self.literals.value(value)}")

    def function(self, function: Any, name: str, is_annotated: bool = True) -> ast.FunctionDef:
        """A copy of a function under a new name.

        Without `is_annotated`, its result and its positional parameters lose their annotations.
        """
        found = copy.deepcopy(definition_of(function))
        node = ast.parse("def function(): pass").body[0]
        assert isinstance(node, ast.FunctionDef)
        node.name, node.args = name, found.args
        if isinstance(found, ast.Lambda):
            node.body = [ast.Return(found.body)]
        else:
            node.body, node.returns = found.body, found.returns if is_annotated else None
            if str(function.__module__).startswith("stgp.") and (text := ast.get_docstring(found)):
                node.body[0] = ast.Expr(ast.Constant(text.partition("\n\n")[0]))  # No examples.
            if not self.exact:
                node.body = without_guards(node.body, function)
        if any(isinstance(part, ast.Nonlocal) for part in node.body):
            raise UnwritableError
        if not is_annotated:
            for arg in (*node.args.posonlyargs, *node.args.args):
                arg.annotation = None
        node.args.defaults, node.args.kw_defaults = [], [None] * len(node.args.kwonlyargs)
        outside = {param.__name__: param for param in getattr(function, "__type_params__", ())}
        outside |= _closure(function)
        self._resolve(
            node,
            collections.ChainMap(outside, function.__globals__),
            function.__globals__.get("__name__", ""),
        )
        # Defaults were evaluated when the function was defined, so write their values.
        named = function.__kwdefaults__ or {}
        node.args.defaults = [self._default(value) for value in function.__defaults__ or ()]
        node.args.kw_defaults = [
            self._default(named[arg.arg]) if arg.arg in named else None
            for arg in node.args.kwonlyargs
        ]
        return node

    def _default(self, value: object) -> ast.expr:
        return expression(self.literals.value(value))

    def _resolve(self, node: ast.AST, outside: Mapping[str, object], user: str) -> None:
        """Rename, in place, each outer name of a definition to its name in the new module.

        `outside` has the values of those names, and `user` names the definition's own module.
        """
        bound, built_in = bound_names(node), vars(builtins)
        nodes = list(ast.walk(node))
        declared = {name for part in nodes if isinstance(part, ast.Global) for name in part.names}
        loads = {
            id(part.value): part
            for part in nodes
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
            if isinstance(value, Primitive):  # Running code has a use only for its `.function`.
                use.id = f"{self.refer(types.SimpleNamespace)}(function={self.primitive(value)})"
            elif parent and _is_users_setting(value, parent.attr):
                # The module may have been changed since its import, so its value is written out.
                name = self.refer(vars(value)[parent.attr], parent.attr, vars(value)["__name__"])
                # Turn the `module.name` node itself into a `Name`, as its own parent is not known.
                attribute: Any = parent
                attribute.__class__, attribute.id = ast.Name, self._unshadowed(name, bound)
            else:
                name = self._unshadowed(self.refer(value, use.id, user), bound - declared)
                renamed[use.id], use.id = name, name
        for part in nodes:
            if isinstance(part, ast.Global):
                part.names = [renamed.get(name, name) for name in part.names]

    def _unshadowed(self, name: str, bound: set[str]) -> str:
        """`name`, or a new alias for it if one of a definition's locals would shadow it."""
        if name.partition(".")[0] not in bound:
            return name
        alias = self.namespace.fresh(name.replace(".", "_"), unlike=bound)
        self.namespace.definitions.append(f"{alias} = {name}")
        return alias


def _closure(function: Any) -> dict[str, object]:
    cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
    return {variable: cell.cell_contents for variable, cell in cells if variable != "__class__"}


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
