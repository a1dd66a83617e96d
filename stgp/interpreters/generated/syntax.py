"""Building a Python function directly from a syntax tree, which is faster than parsing source."""

import ast
import inspect
import types
from collections.abc import Sequence
from typing import Any, TypeVar

Located = TypeVar("Located", bound=ast.AST)

LOAD, STORE = ast.Load(), ast.Store()
GENERATED_FILE = "<stgp program>"
"""The file name of generated code, in tracebacks."""


class FunctionBuilder:
    """Collects the statements of one function, and the objects that they refer to.

    Its own names start with a dot, so they cannot collide with a parameter or a global.
    """

    def __init__(self) -> None:
        self.block: list[ast.stmt] = []
        """Where `add` puts a statement."""
        self.line = 1
        """The line number that new nodes are given."""
        self.globals: dict[str, Any] | None = None
        """The module whose globals the function reads, if there is one."""
        self.captured: dict[str, object] = {}
        self._names: dict[int, str] = {}
        self._locals = 0

    def node(self, kind: type[Located], *fields: object) -> Located:
        """A node of any kind, on the current line."""
        return kind(*fields, lineno=self.line, col_offset=0)  # type: ignore[call-arg]

    def add(self, kind: type[ast.stmt], *fields: object) -> None:
        self.block.append(self.node(kind, *fields))

    def load(self, name: str) -> ast.Name:
        return ast.Name(name, LOAD, lineno=self.line, col_offset=0)

    def store(self, name: str) -> ast.Name:
        return ast.Name(name, STORE, lineno=self.line, col_offset=0)

    def new_local(self) -> str:
        self._locals += 1
        return f".v{self._locals}"

    def assignment(self, name: str, value: ast.expr) -> ast.stmt:
        return ast.Assign([self.store(name)], value, lineno=self.line, col_offset=0)

    def capture(self, value: object) -> ast.Name:
        """An expression that evaluates to this very object."""
        name = self._names.setdefault(id(value), f".c{len(self._names)}")
        self.captured[name] = value
        return self.load(name)

    def constant(self, value: object) -> ast.expr:
        return self.node(ast.Constant, value)

    def attribute(self, owner: ast.expr, name: str) -> ast.expr:
        return self.node(ast.Attribute, owner, name, LOAD)

    def call(self, function: object, *args: ast.expr) -> ast.expr:
        return self.node(ast.Call, self.capture(function), list(args), [])

    def compare(self, left: ast.expr, operator: type[ast.cmpop], right: ast.expr) -> ast.expr:
        return self.node(ast.Compare, left, [operator()], [right])

    def class_of(self, name: str) -> ast.expr:
        """The class of a local's value. Reading `__class__` is faster than calling `type`."""
        return self.attribute(self.load(name), "__class__")

    def class_test(self, name: str, operator: type[ast.cmpop], other: object) -> ast.expr:
        """A comparison of a local's class with `other`, such as `x.__class__ is float`."""
        return self.compare(self.class_of(name), operator, self.capture(other))

    def function(self, name: str, signature: inspect.Signature) -> types.FunctionType:
        """The function whose body is `block`."""
        params = signature.parameters.values()
        positional = [param.name for param in params if param.kind is param.POSITIONAL_ONLY]
        others = [param.name for param in params if param.kind is not param.POSITIONAL_ONLY]
        defaults = tuple(param.default for param in params if param.default is not param.empty)
        definition = self._definition(positional, others, self.block)
        if self.globals is None:
            code, scope, cells = _inner_code(_compiled(definition)), self.captured, None
        else:
            # The globals are the user's, so the captured objects must be closure variables.
            enclosing = self._definition([], list(self.captured), [definition])
            code, scope = _inner_code(_inner_code(_compiled(enclosing))), self.globals
            cells = tuple(types.CellType(self.captured[free]) for free in code.co_freevars)
        code = code.replace(co_name=name, co_qualname=name)
        return types.FunctionType(code, scope, name, defaults or None, cells)

    def _definition(
        self, positional: Sequence[str], others: Sequence[str], body: list[ast.stmt]
    ) -> ast.stmt:
        first, second = ([self.node(ast.arg, n) for n in names] for names in (positional, others))
        arguments = ast.arguments(first, second, None, [], [], None, [])
        return self.node(ast.FunctionDef, ".function", arguments, body, [])


def _compiled(definition: ast.stmt) -> types.CodeType:
    return compile(ast.Module([definition], []), GENERATED_FILE, "exec", dont_inherit=True)


def _inner_code(code: types.CodeType) -> types.CodeType:
    return next(constant for constant in code.co_consts if isinstance(constant, types.CodeType))
