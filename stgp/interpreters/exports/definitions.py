"""Bringing primitives into an exported module, with all that they use.

Functions are copied, so that the module shows what it computes. Classes are imported where they
can be, so that the caller's objects and enum members are the module's too. A script's are copied,
since importing it would run it, and each copy is replaced by the original if the script is loaded.
"""

from __future__ import annotations

import ast
import collections.abc
import contextlib
import functools
import inspect
import itertools
import sys
import types
import typing
from collections.abc import Iterable
from typing import Any

from stgp.compiler.errors import UnsupportedError
from stgp.errors import StgpError, brief
from stgp.interpreters.digests import is_users_module
from stgp.interpreters.exports import runtime
from stgp.interpreters.exports.copies import SourceCopier
from stgp.interpreters.exports.literals import Literals, UnwritableError, is_users_class
from stgp.interpreters.exports.namespace import SCRIPTS, Namespace, home_of
from stgp.interpreters.exports.syntax import expression
from stgp.interpreters.exports.templates import is_stock_on_builtins
from stgp.interpreters.isolation.copying import is_equal_only_to_itself
from stgp.interpreters.isolation.graph_copy import ATOMS
from stgp.trees.constants import is_mutable
from stgp.trees.nodes import Constant
from stgp.trees.primitive import AnyPrimitive
from stgp.trees.signature import Parameter, is_from_library
from stgp.types.markers import Lazy
from stgp.types.reading import read_base
from stgp.types.terms import Distinct
from stgp.types.values import classes

_T = typing.TypeVar("_T")
_NUMBERS = (bool, int, float, object)


class ModuleBuilder:
    """Collects the imports and definitions of an exported module, and gives each a name.

    Args:
        reserved: Names that nothing else in the module may take.
        exact: Whether the reference's limits hold, and results are converted to their declared
            types.
        is_open: Whether objects of the user's classes pass between the module and its caller.
        aliased: As for `Literals`.
    """

    def __init__(
        self,
        reserved: Iterable[str],
        exact: bool,
        shares_objects: bool = False,
        aliased: frozenset[int] = frozenset(),
    ) -> None:
        self._shares_objects = shares_objects
        self.namespace = Namespace(reserved)
        self.literals = Literals(self.refer, aliased)
        self.exact = exact
        self._names: dict[object, str] = {}
        self._kept: list[object] = []
        """Keeps alive each value whose `id` is a key of `_names`."""
        self._unfinished: list[object] = []
        """The values whose definitions are being written, outermost first."""
        self._copier = SourceCopier(
            self.namespace, self.literals, self.refer, self.primitive, exact, shares_objects
        )

    def annotation(self, param: Parameter) -> str:
        text = self.literals.type(param.type)
        return f"{self.refer(collections.abc.Callable)}[[], {text}]" if param.lazy else text

    def primitive(self, primitive: AnyPrimitive) -> str:
        """The name of the module's copy of a primitive."""
        if primitive not in self._names:
            name = self._names[primitive] = self.namespace.fresh(primitive.name)
            wanted = classes(primitive.signature.result)
            head = ""
            if self.exact and set(wanted) & set(_NUMBERS) and not is_stock_on_builtins(primitive):
                listed = ", ".join(self.refer(cls) for cls in _NUMBERS if cls in wanted)
                head = f"@{self.refer(runtime.gives)}({listed})\n"
            self.namespace.definitions.append(head + self._primitive(primitive, name))
        return self._names[primitive]

    def constant(self, node: Constant) -> str:
        """The source for a constant: its name, or a literal if it is unnamed or mutable."""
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
        """The name of any value in the new module, which imports or defines it if need be.

        Args:
            value: A module, a class, a function or any other object.
            wanted: The name that it has in the code that uses it, which is kept if possible.
            user: The name of the module that has that code.

        Raises:
            StgpError: If it can be neither written out nor imported.
        """
        if isinstance(value, types.ModuleType):
            if value.__name__ in SCRIPTS:
                raise _refusal(wanted)
            return self.namespace.module(value, wanted)
        is_importable = not _must_be_copied(value, user) and not typing.get_args(value)
        if is_importable and (home := self._home(value)):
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
            while self._copier.postponed and not self._unfinished:
                self._copier.postponed.pop(0)()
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
        """Whether an object contains itself, other than through a function or a class.

        Those two may name the object before it is defined.
        """
        inside = list(itertools.dropwhile(lambda each: each is not value, self._unfinished))
        return bool(inside) and not any(isinstance(e, type | types.FunctionType) for e in inside)

    def _home(self, value: Any) -> tuple[str, str] | None:
        """Where to import something from, if that is better than writing it out."""
        if home := home_of(value):
            return home
        owner = getattr(value, "__self__", None) if inspect.isroutine(value) else value
        cls = type(owner)
        is_unique = is_equal_only_to_itself(owner) and not self.literals.is_literal(owner)
        # Identity matters for a library's singleton (`random.choice`), or what the caller may pass.
        if is_unique and (self._shares_objects or not is_users_class(cls)):
            return _found_in(value, [cls.__module__])
        return None

    def _imported(self, value: object, wanted: str, user: str) -> str:
        """Import a value that cannot be written out, if a module other than a script has it."""
        if home := home_of(value) or _found_in(value, [user, type(value).__module__]):
            return self.namespace.member(*home)
        if self._unfinished and not isinstance(self._unfinished[-1], type | types.FunctionType):
            raise UnwritableError  # The object that holds it may be importable.
        raise _refusal(wanted or getattr(value, "__name__", None) or brief(value))

    def _definition(self, value: Any, name: str) -> str:
        """The statement that defines `name` as a value."""
        spell = self.literals.type
        if isinstance(value, typing.TypeVar):
            args = [f'"{name}"', *(spell(read_base(c)) for c in value.__constraints__)]
            args += [f"bound={spell(read_base(value.__bound__))!r}"] if value.__bound__ else []
            args += [
                f"{v}=True" for v in ("covariant", "contravariant") if getattr(value, f"__{v}__")
            ]
            return f"{name} = {self.refer(typing.TypeVar)}({', '.join(args)})"
        if isinstance(value, typing.ParamSpec):
            return f'{name} = {self.refer(typing.ParamSpec)}("{name}")'
        if isinstance(value, typing.NewType):
            base = spell(read_base(value.__supertype__))
            return f"{name} = {self.refer(typing.NewType)}({name!r}, {base})"
        if value is Lazy:
            return f"{name} = {self.refer(collections.abc.Callable)}[[], {self.refer(_T)}]"
        if typing.get_args(value) or hasattr(value, "__value__"):
            return f"{name}: {self.refer(typing.TypeAlias)} = {spell(read_base(value))}"
        if isinstance(value, type):
            return self._copier.class_(value, name)
        if isinstance(value, types.FunctionType):
            return self._copier.with_attributes(self._copier.function(value, name), value)
        if hasattr(value, "cache_info"):
            node = self._copier.function(value.__wrapped__, name)
            size, typed = (value.cache_parameters()[key] for key in ("maxsize", "typed"))
            cache = f"{self.refer(functools.lru_cache)}({size}, {typed})"
            node.decorator_list = [expression(cache)]
            return ast.unparse(node)
        if not self.literals.is_literal(value):
            return f"{name} = {self.literals.instance(value)}"
        is_empty = isinstance(value, list | dict | set) and not value
        return f"{name}{f': {self.refer(Any)}' * is_empty} = {self.literals.in_place(value)}"

    def _primitive(self, primitive: AnyPrimitive, name: str) -> str:
        """The source of a primitive: a copy of its function, or else a typed wrapper around it."""
        signature, function = primitive.signature, primitive.function
        inputs, result = signature.inputs, self.literals.type(signature.result)
        is_function = isinstance(function, types.FunctionType)
        if is_function and function.__code__.co_argcount == len(inputs):
            with contextlib.suppress(UnwritableError, UnsupportedError):
                node = self._copier.function(function, name, is_annotated=False)
                positional = [*node.args.posonlyargs, *node.args.args]
                for arg, param in zip(positional, inputs, strict=True):
                    arg.annotation = expression(self.annotation(param))
                node.returns = expression(result)
                return self._copier.with_attributes(node, function)
        if primitive.import_path and not is_users_module(
            vars(sys.modules[primitive.import_path[0]])
        ):
            callee = f"{self.namespace.member(*primitive.import_path)}.function"
        else:
            callee = self.refer(function, f"{name}_function")
        params = [f"{param.name}: {self.annotation(param)}" for param in inputs]
        args = [param.name for param in inputs]
        if signature.takes_rng:
            params, args = [*params, f"*, rng: {self.refer(Any)}"], [*args, "rng=rng"]
        return (
            f"def {name}({', '.join(params)}) -> {result}:\n"
            f"    result: {self.refer(Any)} = {callee}({', '.join(args)})\n"
            f"    return {self.refer(typing.cast)}({result!r}, result)"
        )


def _must_be_copied(value: object, user: str) -> bool:
    """Whether to copy a definition even if it could be imported. `user` is as for `refer`."""
    if isinstance(value, typing.TypeVar | typing.ParamSpec) or value is Lazy:
        return True
    if getattr(value, "__module__", None) == runtime.__name__:
        return True
    if isinstance(value, typing.NewType):
        return is_from_library(value)
    if isinstance(value, types.FunctionType):
        return value.__module__ == user or is_users_module(value.__globals__)
    return False


def _refusal(name: str) -> StgpError:
    return StgpError(
        f"The program uses {name}, which can be neither written out nor imported. Define it at the "
        "top level of a module that is not the script or the notebook."
    )


def _found_in(value: object, modules: Iterable[str]) -> tuple[str, str] | None:
    """The first of some modules, other than a script, that has a value, and its name there."""
    for module in modules:
        if module in SCRIPTS or module not in sys.modules:
            continue
        for name, found in vars(sys.modules[module]).items():
            if found is value and not name.startswith("__"):
                return module, name
    return None
