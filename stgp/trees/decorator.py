"""`primitive`, and the overloads that let a type checker check hand-built trees.

There are three overloads for each number of parameters, from the most to the fewest, so that
the trailing `P` only ever captures keywords such as `rng`:

1. The first parameter is `object` or a type variable. It would accept a state, but is not one.
2. The first parameter is a `State`, so the builder does not take it.
3. Anything else.
"""

# mypy: disable-error-code="overload-overlap"
# pyright: reportOverlappingOverload=false

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import (
    Any,
    Concatenate,
    Final,
    ParamSpec,
    Protocol,
    TypedDict,
    TypeVar,
    Unpack,
    overload,
)

import attrs

from stgp.errors import StgpError, brief, suggestion
from stgp.trees.arguments import Argument
from stgp.trees.expr import Expr
from stgp.trees.primitive import AnyPrimitive, Primitive
from stgp.trees.signature import MISSING, Signature, read_signature
from stgp.types.markers import State


class _NotState(Protocol):
    def __sizeof__(self) -> int: ...


P = ParamSpec("P")
S = TypeVar("S", bound=State)
V = TypeVar("V", bound=_NotState)
A = TypeVar("A")
B = TypeVar("B")
C = TypeVar("C")
D = TypeVar("D")
E = TypeVar("E")
F = TypeVar("F")
R = TypeVar("R")


class PrimitiveOptions(TypedDict, total=False):
    """See `primitive`."""

    name: str
    weight: float
    raises: type[Exception] | tuple[type[Exception], ...]
    probe: bool
    units: str | None


@attrs.frozen
class Decorator:
    """Makes a primitive of an annotated function: `@primitive`, or `@primitive(weight=2)`.

    - `name` is its name in a program's text; the function's own by default.
    - `weight` is how often it is chosen, relative to others that fit the same slot.
    - `raises` lists the exceptions that make a case invalid. Any other stops the run.
    - `probe=False` keeps the checks from calling it.
    - `units` lets its floats have any unit, and says which the result has, as in "u, v -> u/v".
    - `args` and `result` are the types of a function without annotations, such as `math.sin`.
    """

    _options: dict[str, Any] = attrs.field(factory=dict)

    @overload
    def __call__(
        self,
        *,
        args: Sequence[object] = ...,
        result: object = ...,
        **options: Unpack[PrimitiveOptions],
    ) -> Decorator: ...
    @overload
    def __call__(
        self,
        function: Callable[..., Any],
        /,
        *,
        args: Sequence[object],
        result: type[R],
        **options: Unpack[PrimitiveOptions],
    ) -> Primitive[Callable[..., Expr[R]], Callable[..., R]]: ...
    @overload
    def __call__(
        self,
        function: Callable[..., R],
        /,
        *,
        args: Sequence[object],
        result: object = ...,
        **options: Unpack[PrimitiveOptions],
    ) -> Primitive[Callable[..., Expr[R]], Callable[..., R]]: ...
    @overload
    def __call__(
        self,
        function: Callable[Concatenate[A, B, C, D, E, F, P], R],
        /,
        **options: Unpack[PrimitiveOptions],
    ) -> Primitive[Callable[..., Expr[R]], Callable[Concatenate[A, B, C, D, E, F, P], R]]: ...
    @overload
    def __call__(
        self,
        function: Callable[Concatenate[V, B, C, D, E, P], R],
        /,
        **options: Unpack[PrimitiveOptions],
    ) -> Primitive[
        Callable[[Argument[V], Argument[B], Argument[C], Argument[D], Argument[E]], Expr[R]],
        Callable[Concatenate[V, B, C, D, E, P], R],
    ]: ...
    @overload
    def __call__(
        self,
        function: Callable[Concatenate[S, B, C, D, E, P], R],
        /,
        **options: Unpack[PrimitiveOptions],
    ) -> Primitive[
        Callable[[Argument[B], Argument[C], Argument[D], Argument[E]], Expr[R]],
        Callable[Concatenate[S, B, C, D, E, P], R],
    ]: ...
    @overload
    def __call__(
        self,
        function: Callable[Concatenate[A, B, C, D, E, P], R],
        /,
        **options: Unpack[PrimitiveOptions],
    ) -> Primitive[
        Callable[[Argument[A], Argument[B], Argument[C], Argument[D], Argument[E]], Expr[R]],
        Callable[Concatenate[A, B, C, D, E, P], R],
    ]: ...
    @overload
    def __call__(
        self,
        function: Callable[Concatenate[V, B, C, D, P], R],
        /,
        **options: Unpack[PrimitiveOptions],
    ) -> Primitive[
        Callable[[Argument[V], Argument[B], Argument[C], Argument[D]], Expr[R]],
        Callable[Concatenate[V, B, C, D, P], R],
    ]: ...
    @overload
    def __call__(
        self,
        function: Callable[Concatenate[S, B, C, D, P], R],
        /,
        **options: Unpack[PrimitiveOptions],
    ) -> Primitive[
        Callable[[Argument[B], Argument[C], Argument[D]], Expr[R]],
        Callable[Concatenate[S, B, C, D, P], R],
    ]: ...
    @overload
    def __call__(
        self,
        function: Callable[Concatenate[A, B, C, D, P], R],
        /,
        **options: Unpack[PrimitiveOptions],
    ) -> Primitive[
        Callable[[Argument[A], Argument[B], Argument[C], Argument[D]], Expr[R]],
        Callable[Concatenate[A, B, C, D, P], R],
    ]: ...
    @overload
    def __call__(
        self, function: Callable[Concatenate[V, B, C, P], R], /, **options: Unpack[PrimitiveOptions]
    ) -> Primitive[
        Callable[[Argument[V], Argument[B], Argument[C]], Expr[R]],
        Callable[Concatenate[V, B, C, P], R],
    ]: ...
    @overload
    def __call__(
        self, function: Callable[Concatenate[S, B, C, P], R], /, **options: Unpack[PrimitiveOptions]
    ) -> Primitive[
        Callable[[Argument[B], Argument[C]], Expr[R]], Callable[Concatenate[S, B, C, P], R]
    ]: ...
    @overload
    def __call__(
        self, function: Callable[Concatenate[A, B, C, P], R], /, **options: Unpack[PrimitiveOptions]
    ) -> Primitive[
        Callable[[Argument[A], Argument[B], Argument[C]], Expr[R]],
        Callable[Concatenate[A, B, C, P], R],
    ]: ...
    @overload
    def __call__(
        self, function: Callable[Concatenate[V, B, P], R], /, **options: Unpack[PrimitiveOptions]
    ) -> Primitive[
        Callable[[Argument[V], Argument[B]], Expr[R]], Callable[Concatenate[V, B, P], R]
    ]: ...
    @overload
    def __call__(
        self, function: Callable[Concatenate[S, B, P], R], /, **options: Unpack[PrimitiveOptions]
    ) -> Primitive[Callable[[Argument[B]], Expr[R]], Callable[Concatenate[S, B, P], R]]: ...
    @overload
    def __call__(
        self, function: Callable[Concatenate[A, B, P], R], /, **options: Unpack[PrimitiveOptions]
    ) -> Primitive[
        Callable[[Argument[A], Argument[B]], Expr[R]], Callable[Concatenate[A, B, P], R]
    ]: ...
    @overload
    def __call__(
        self, function: Callable[Concatenate[V, P], R], /, **options: Unpack[PrimitiveOptions]
    ) -> Primitive[Callable[[Argument[V]], Expr[R]], Callable[Concatenate[V, P], R]]: ...
    @overload
    def __call__(
        self, function: Callable[Concatenate[S, P], R], /, **options: Unpack[PrimitiveOptions]
    ) -> Primitive[Callable[[], Expr[R]], Callable[Concatenate[S, P], R]]: ...
    @overload
    def __call__(
        self, function: Callable[Concatenate[A, P], R], /, **options: Unpack[PrimitiveOptions]
    ) -> Primitive[Callable[[Argument[A]], Expr[R]], Callable[Concatenate[A, P], R]]: ...
    @overload
    def __call__(
        self, function: Callable[P, R], /, **options: Unpack[PrimitiveOptions]
    ) -> Primitive[Callable[[], Expr[R]], Callable[P, R]]: ...
    def __call__(self, *given: Any, **options: Any) -> Any:
        options = self._options | options
        known = [*PrimitiveOptions.__annotations__, "args", "result"]
        if unknown := [option for option in options if option not in known]:
            raise StgpError(
                f"primitive has no option {unknown[0]!r}. {suggestion(unknown[0], known)}"
            )
        if not given:
            return Decorator(options)
        function = given[0] if len(given) == 1 else given
        if isinstance(function, Primitive):
            inherited = {name: getattr(function, name) for name in PrimitiveOptions.__annotations__}
            if options.keys() & {"args", "result"}:  # The rule was for the old types.
                del inherited["units"]
            else:
                inherited["inverses"] = list(function.inverses)
            return _make(function.function, function.signature, **(inherited | options))
        if not callable(function):
            raise StgpError(f"primitive takes a function, but was given {brief(function)}.")
        return _make(function, None, **options)


def _make(
    function: Callable[..., object],
    signature: Signature | None,
    *,
    name: str | None = None,
    args: Sequence[object] | None = None,
    result: object = MISSING,
    raises: type[Exception] | Sequence[type[Exception]] = (),
    **options: Any,
) -> AnyPrimitive:
    if name is None:
        name = getattr(function, "__name__", brief(function))
    if signature is None or args is not None or result is not MISSING:
        signature = read_signature(function, name, args, result)
    kinds = tuple(raises) if isinstance(raises, tuple | list) else (raises,)
    return Primitive(function, name, signature, raises=kinds, **options)


primitive: Final = Decorator()
