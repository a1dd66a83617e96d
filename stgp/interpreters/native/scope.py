"""The names of one call of one function, which is compiled in place wherever it is called."""

from __future__ import annotations

import abc
import ast
import collections
import functools
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import attrs

from stgp.compiler.errors import UnsupportedError
from stgp.compiler.source import outer_value
from stgp.interpreters.native.code import Code
from stgp.interpreters.native.values import Value, lift
from stgp.interpreters.native.variables import Local


class Caller(abc.ABC):
    """A place in the code from which Python functions can be called."""

    code: Code

    @abc.abstractmethod
    def inline(
        self, function: object, args: Sequence[Value], keywords: Mapping[str, Value] | None = None
    ) -> Value:
        """Write a Python function's body here, and give its result."""


@attrs.frozen
class Scope:
    """`path` is the chain of calls that led here, and tells these variables from all others."""

    code: Code
    function: Any
    """A `FunctionType`, which mypy would take for a method here."""
    path: tuple[Hashable, ...]
    names: collections.ChainMap[str, Value | Local] = attrs.Factory(collections.ChainMap)

    def declare(self, body: ast.AST, own: Sequence[str] | None = None) -> None:
        """Make a variable of each name that some code assigns to, if it is among `own`."""
        assigned = [
            node.id if isinstance(node, ast.Name) else node.name
            for node in ast.walk(body)
            if isinstance(node, ast.MatchAs)
            or (isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store))
        ]
        for name in dict.fromkeys(assigned):
            if name is not None and (own is None or name in own):
                self.names[name] = Local(self.code, (self.path, name))

    def nested(self, node: ast.AST) -> Scope:
        return Scope(self.code, self.function, (*self.path, node), self.names.new_child())

    def load(self, name: str) -> Value:
        if name in self.names:
            found = self.names[name]
            return found.load() if isinstance(found, Local) else found
        try:
            fetch = functools.partial(outer_value, self.function, name)
            return lift(self.code, self.code.unit.outside.read(fetch))
        except (KeyError, ValueError):
            raise UnsupportedError(f"the name `{name}` is not defined") from None

    def store(self, name: str, value: Value) -> None:
        found = self.names.get(name)
        if not isinstance(found, Local):
            raise UnsupportedError(f"it assigns to `{name}`, which is not its own variable")
        found.store(value)
