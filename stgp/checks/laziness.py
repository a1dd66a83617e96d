"""Finds the usual mistakes with `Lazy`: forgetting to call an argument, or to annotate it."""

import ast
import types
from collections.abc import Callable, Iterable, Iterator, Sequence

import attrs

from stgp.compiler.errors import UnsupportedError
from stgp.compiler.source import definition_of
from stgp.errors import TypeMismatchError
from stgp.trees.primitive import AnyPrimitive


@attrs.frozen(repr=False)
class LazyProbe:
    """What probing passes for a `Lazy` parameter. It shows when it is used without a call."""

    _evaluate: Callable[[], object]
    name: str

    def __call__(self) -> object:
        return self._evaluate()

    def __bool__(self) -> bool:
        raise TypeMismatchError(f"`{self.name}` is Lazy, so test `{self.name}()`.")

    def __repr__(self) -> str:
        return f"<the uncalled Lazy argument `{self.name}`>"


def lazy_mistake(primitive: AnyPrimitive, args: Sequence[object], error: Exception) -> str | None:
    """The advice for an exception from a call with `args`, if a mistake with `Lazy` caused it."""
    if isinstance(error, TypeMismatchError):
        return str(error)
    signature = primitive.signature
    if isinstance(error, TypeError | AttributeError) and LazyProbe.__name__ in str(error):
        calls = " or ".join(f"`{param.name}()`" for param in signature.params if param.lazy)
        return f"It uses a Lazy argument without calling it; write {calls}."
    annotations = [
        f"`{param.name}: Lazy[{signature.aliases.spell(param.type)}]`"
        for param, arg in zip(signature.params, args, strict=True)
        if str(error) == f"'{type(arg).__name__}' object is not callable"
    ]
    if annotations:
        return f"It calls an argument that is not Lazy; write {' or '.join(annotations)}."
    return None


def uncalled_statements(primitives: Iterable[AnyPrimitive]) -> Iterator[tuple[AnyPrimitive, str]]:
    """Each primitive with a statement such as `first` for `first()`, and the message for it.

    Such a statement silently does nothing, so only the source can show it.
    """
    for primitive in primitives:
        lazy = [param.name for param in primitive.signature.params if param.lazy]
        if not lazy or primitive.is_stock:
            continue
        discarded = _discarded_names(primitive.function)
        if name := next((name for name in lazy if name in discarded), None):
            problem = f"has the statement `{name}`, which does nothing"
            yield primitive, f"{primitive.name} {problem}. It is Lazy, so write `{name}()`."


def _discarded_names(function: object) -> set[str]:
    """The variables whose values are the result of an expression statement in a function."""
    if not isinstance(function, types.FunctionType):
        return set()
    try:
        nodes = ast.walk(definition_of(function))
    except UnsupportedError:
        return set()
    return {name for node in nodes if isinstance(node, ast.Expr) for name in _results(node.value)}


def _results(expression: ast.expr) -> list[str]:
    """The variables that an expression may evaluate to, or put in a tuple."""
    match expression:
        case ast.Name(name):
            return [name]
        case ast.IfExp(_, then, otherwise):
            return _results(then) + _results(otherwise)
        case ast.Tuple(parts) | ast.BoolOp(_, parts):
            return [name for part in parts for name in _results(part)]
    return []
