"""`lambda_`, which builds a lambda's tree from a Python function."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import Any, TypeVar, get_args, get_origin, overload

from stgp.errors import StgpError, brief
from stgp.signatures import signature_of
from stgp.trees.expr import Expr
from stgp.trees.nodes import Lambda, Variable
from stgp.trees.signature import Hints
from stgp.trees.transformer import Transformer
from stgp.types.reading import read_type
from stgp.types.terms import FunctionType, Type

A = TypeVar("A")
B = TypeVar("B")
C = TypeVar("C")
D = TypeVar("D")
R = TypeVar("R")

_PLACEHOLDER_NUMBERS = itertools.count()


@overload
def lambda_(build: Callable[[], Expr[R]], /) -> Expr[Callable[[], R]]: ...
@overload
def lambda_(build: Callable[[Expr[A]], Expr[R]], /) -> Expr[Callable[[A], R]]: ...
@overload
def lambda_(build: Callable[[Expr[A], Expr[B]], Expr[R]], /) -> Expr[Callable[[A, B], R]]: ...
@overload
def lambda_(
    build: Callable[[Expr[A], Expr[B], Expr[C]], Expr[R]], /
) -> Expr[Callable[[A, B, C], R]]: ...
@overload
def lambda_(
    build: Callable[[Expr[A], Expr[B], Expr[C], Expr[D]], Expr[R]], /
) -> Expr[Callable[[A, B, C, D], R]]: ...
def lambda_(build: Callable[..., Expr[Any]], /) -> Expr[Any]:
    """A lambda, as a tree, from an annotated function that builds its body.

    Args:
        build: Takes a tree for each of the lambda's parameters, and gives the body. Its annotations
            are `Expr[T]`, and give the lambda its type. It may use the parameters of an enclosing
            `lambda_`.

    Raises:
        StgpError: If an annotation is missing or is not `Expr[T]`.
        TypeMismatchError: If the body does not have the annotated type.

    Example:
        >>> from stgp import Expr, constant, lambda_
        >>> from stgp.library import add, map_
        >>> @lambda_
        ... def double(n: Expr[int]) -> Expr[int]:
        ...     return add(n, n)
        >>> map_(double, constant([1, 2])).type
        list[int]
    """
    *params, result = _annotated_types(build)
    # A de Bruijn index depends on the lambdas between a use and this one, which are not known until
    # the body is built. So the body is built on placeholders, which `_Binder` then replaces.
    placeholders = [
        Variable.of(f"{name}#{next(_PLACEHOLDER_NUMBERS)}", type_)
        for name, type_ in zip(signature_of(build).parameters, params, strict=True)
    ]
    unbound = Expr.of(
        Lambda.of(FunctionType((*params, result))), [build(*map(Expr.of, placeholders))]
    )
    return unbound.with_children(_Binder(placeholders)(unbound.children[0]))


def _annotated_types(build: Callable[..., object]) -> list[Type]:
    """The `T` of each `Expr[T]` among a function's parameters, and last of its result."""
    if not callable(build):
        raise StgpError(f"lambda_ takes an annotated function, but was given {brief(build)}.")
    name, declared = getattr(build, "__name__", brief(build)), signature_of(build)
    annotations = {
        f"The parameter {param.name!r} of {name}": param.annotation
        for param in declared.parameters.values()
    } | {f"The result of {name}": declared.return_annotation}
    hints, types = Hints(build, name), []
    for where, annotation in annotations.items():
        if get_origin(hint := hints.resolve(annotation, where)) is not Expr:
            raise StgpError(f"{where} must be annotated as a tree, as in `Expr[int]`.")
        types.append(read_type(get_args(hint)[0], where))
    return types


class _Binder(Transformer):
    """Turns the placeholders for a lambda's parameters, in its body, into de Bruijn indexes."""

    def __init__(self, placeholders: list[Variable], inner_params: int = 0) -> None:
        self._placeholders, self._inner_params = placeholders, inner_params

    def visit_variable(self, node: Variable) -> Expr[object]:
        if node not in self._placeholders:
            return Expr.of(node)
        index = self._inner_params + self._placeholders[::-1].index(node)
        return Expr.of(Variable.bound(index, node.type))

    def visit_lambda(self, node: Lambda, args: tuple[Expr[object], ...]) -> Expr[object]:
        inner = _Binder(self._placeholders, self._inner_params + len(node.binds))
        return Expr.of(node, [inner(args[0])])
