"""The type of `primitive`, which lets a type checker check each argument of a hand-built tree.

Python's types cannot map over a list of parameters, so there are three overloads for each number
of them, up to eleven: a state and ten more. They go from the most to the fewest, so that the
trailing `P` only ever captures keywords such as `rng`:

1. The first parameter is `object` or a type variable. It would accept a state, but is not one.
2. The first parameter is a `State`, so the builder does not take it.
3. Anything else.

With twelve or more, the arguments are checked only when the tree is built.
"""

# mypy: disable-error-code="overload-overlap"
# pyright: reportOverlappingOverload=false

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, Concatenate, ParamSpec, Protocol, TypedDict, TypeVar, Unpack, overload

from stgp.trees.arguments import Argument as Arg
from stgp.trees.expr import Expr
from stgp.trees.primitive import Primitive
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
G = TypeVar("G")
H = TypeVar("H")
J = TypeVar("J")
K = TypeVar("K")
L = TypeVar("L")
M = TypeVar("M")
R = TypeVar("R")


class PrimitiveOptions(TypedDict, total=False):
    """The options that `primitive` describes."""

    name: str
    weight: float
    raises: type[Exception] | tuple[type[Exception], ...]
    probe: bool
    units: str | None


class Decorator(Protocol):
    """Makes a `Primitive` of an annotated function. `help(stgp.primitive)` has its options."""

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
        function: Callable[Concatenate[A, B, C, D, E, F, G, H, J, K, L, M, P], R],
        /,
        **options: Unpack[PrimitiveOptions],
    ) -> Primitive[
        Callable[..., Expr[R]], Callable[Concatenate[A, B, C, D, E, F, G, H, J, K, L, M, P], R]
    ]: ...
    @overload
    def __call__(
        self,
        function: Callable[Concatenate[V, B, C, D, E, F, G, H, J, K, L, P], R],
        /,
        **options: Unpack[PrimitiveOptions],
    ) -> Primitive[
        Callable[
            [
                Arg[V],
                Arg[B],
                Arg[C],
                Arg[D],
                Arg[E],
                Arg[F],
                Arg[G],
                Arg[H],
                Arg[J],
                Arg[K],
                Arg[L],
            ],
            Expr[R],
        ],
        Callable[Concatenate[V, B, C, D, E, F, G, H, J, K, L, P], R],
    ]: ...
    @overload
    def __call__(
        self,
        function: Callable[Concatenate[S, B, C, D, E, F, G, H, J, K, L, P], R],
        /,
        **options: Unpack[PrimitiveOptions],
    ) -> Primitive[
        Callable[
            [Arg[B], Arg[C], Arg[D], Arg[E], Arg[F], Arg[G], Arg[H], Arg[J], Arg[K], Arg[L]],
            Expr[R],
        ],
        Callable[Concatenate[S, B, C, D, E, F, G, H, J, K, L, P], R],
    ]: ...
    @overload
    def __call__(
        self,
        function: Callable[Concatenate[A, B, C, D, E, F, G, H, J, K, L, P], R],
        /,
        **options: Unpack[PrimitiveOptions],
    ) -> Primitive[
        Callable[
            [
                Arg[A],
                Arg[B],
                Arg[C],
                Arg[D],
                Arg[E],
                Arg[F],
                Arg[G],
                Arg[H],
                Arg[J],
                Arg[K],
                Arg[L],
            ],
            Expr[R],
        ],
        Callable[Concatenate[A, B, C, D, E, F, G, H, J, K, L, P], R],
    ]: ...
    @overload
    def __call__(
        self,
        function: Callable[Concatenate[V, B, C, D, E, F, G, H, J, K, P], R],
        /,
        **options: Unpack[PrimitiveOptions],
    ) -> Primitive[
        Callable[
            [Arg[V], Arg[B], Arg[C], Arg[D], Arg[E], Arg[F], Arg[G], Arg[H], Arg[J], Arg[K]],
            Expr[R],
        ],
        Callable[Concatenate[V, B, C, D, E, F, G, H, J, K, P], R],
    ]: ...
    @overload
    def __call__(
        self,
        function: Callable[Concatenate[S, B, C, D, E, F, G, H, J, K, P], R],
        /,
        **options: Unpack[PrimitiveOptions],
    ) -> Primitive[
        Callable[[Arg[B], Arg[C], Arg[D], Arg[E], Arg[F], Arg[G], Arg[H], Arg[J], Arg[K]], Expr[R]],
        Callable[Concatenate[S, B, C, D, E, F, G, H, J, K, P], R],
    ]: ...
    @overload
    def __call__(
        self,
        function: Callable[Concatenate[A, B, C, D, E, F, G, H, J, K, P], R],
        /,
        **options: Unpack[PrimitiveOptions],
    ) -> Primitive[
        Callable[
            [Arg[A], Arg[B], Arg[C], Arg[D], Arg[E], Arg[F], Arg[G], Arg[H], Arg[J], Arg[K]],
            Expr[R],
        ],
        Callable[Concatenate[A, B, C, D, E, F, G, H, J, K, P], R],
    ]: ...
    @overload
    def __call__(
        self,
        function: Callable[Concatenate[V, B, C, D, E, F, G, H, J, P], R],
        /,
        **options: Unpack[PrimitiveOptions],
    ) -> Primitive[
        Callable[[Arg[V], Arg[B], Arg[C], Arg[D], Arg[E], Arg[F], Arg[G], Arg[H], Arg[J]], Expr[R]],
        Callable[Concatenate[V, B, C, D, E, F, G, H, J, P], R],
    ]: ...
    @overload
    def __call__(
        self,
        function: Callable[Concatenate[S, B, C, D, E, F, G, H, J, P], R],
        /,
        **options: Unpack[PrimitiveOptions],
    ) -> Primitive[
        Callable[[Arg[B], Arg[C], Arg[D], Arg[E], Arg[F], Arg[G], Arg[H], Arg[J]], Expr[R]],
        Callable[Concatenate[S, B, C, D, E, F, G, H, J, P], R],
    ]: ...
    @overload
    def __call__(
        self,
        function: Callable[Concatenate[A, B, C, D, E, F, G, H, J, P], R],
        /,
        **options: Unpack[PrimitiveOptions],
    ) -> Primitive[
        Callable[[Arg[A], Arg[B], Arg[C], Arg[D], Arg[E], Arg[F], Arg[G], Arg[H], Arg[J]], Expr[R]],
        Callable[Concatenate[A, B, C, D, E, F, G, H, J, P], R],
    ]: ...
    @overload
    def __call__(
        self,
        function: Callable[Concatenate[V, B, C, D, E, F, G, H, P], R],
        /,
        **options: Unpack[PrimitiveOptions],
    ) -> Primitive[
        Callable[[Arg[V], Arg[B], Arg[C], Arg[D], Arg[E], Arg[F], Arg[G], Arg[H]], Expr[R]],
        Callable[Concatenate[V, B, C, D, E, F, G, H, P], R],
    ]: ...
    @overload
    def __call__(
        self,
        function: Callable[Concatenate[S, B, C, D, E, F, G, H, P], R],
        /,
        **options: Unpack[PrimitiveOptions],
    ) -> Primitive[
        Callable[[Arg[B], Arg[C], Arg[D], Arg[E], Arg[F], Arg[G], Arg[H]], Expr[R]],
        Callable[Concatenate[S, B, C, D, E, F, G, H, P], R],
    ]: ...
    @overload
    def __call__(
        self,
        function: Callable[Concatenate[A, B, C, D, E, F, G, H, P], R],
        /,
        **options: Unpack[PrimitiveOptions],
    ) -> Primitive[
        Callable[[Arg[A], Arg[B], Arg[C], Arg[D], Arg[E], Arg[F], Arg[G], Arg[H]], Expr[R]],
        Callable[Concatenate[A, B, C, D, E, F, G, H, P], R],
    ]: ...
    @overload
    def __call__(
        self,
        function: Callable[Concatenate[V, B, C, D, E, F, G, P], R],
        /,
        **options: Unpack[PrimitiveOptions],
    ) -> Primitive[
        Callable[[Arg[V], Arg[B], Arg[C], Arg[D], Arg[E], Arg[F], Arg[G]], Expr[R]],
        Callable[Concatenate[V, B, C, D, E, F, G, P], R],
    ]: ...
    @overload
    def __call__(
        self,
        function: Callable[Concatenate[S, B, C, D, E, F, G, P], R],
        /,
        **options: Unpack[PrimitiveOptions],
    ) -> Primitive[
        Callable[[Arg[B], Arg[C], Arg[D], Arg[E], Arg[F], Arg[G]], Expr[R]],
        Callable[Concatenate[S, B, C, D, E, F, G, P], R],
    ]: ...
    @overload
    def __call__(
        self,
        function: Callable[Concatenate[A, B, C, D, E, F, G, P], R],
        /,
        **options: Unpack[PrimitiveOptions],
    ) -> Primitive[
        Callable[[Arg[A], Arg[B], Arg[C], Arg[D], Arg[E], Arg[F], Arg[G]], Expr[R]],
        Callable[Concatenate[A, B, C, D, E, F, G, P], R],
    ]: ...
    @overload
    def __call__(
        self,
        function: Callable[Concatenate[V, B, C, D, E, F, P], R],
        /,
        **options: Unpack[PrimitiveOptions],
    ) -> Primitive[
        Callable[[Arg[V], Arg[B], Arg[C], Arg[D], Arg[E], Arg[F]], Expr[R]],
        Callable[Concatenate[V, B, C, D, E, F, P], R],
    ]: ...
    @overload
    def __call__(
        self,
        function: Callable[Concatenate[S, B, C, D, E, F, P], R],
        /,
        **options: Unpack[PrimitiveOptions],
    ) -> Primitive[
        Callable[[Arg[B], Arg[C], Arg[D], Arg[E], Arg[F]], Expr[R]],
        Callable[Concatenate[S, B, C, D, E, F, P], R],
    ]: ...
    @overload
    def __call__(
        self,
        function: Callable[Concatenate[A, B, C, D, E, F, P], R],
        /,
        **options: Unpack[PrimitiveOptions],
    ) -> Primitive[
        Callable[[Arg[A], Arg[B], Arg[C], Arg[D], Arg[E], Arg[F]], Expr[R]],
        Callable[Concatenate[A, B, C, D, E, F, P], R],
    ]: ...
    @overload
    def __call__(
        self,
        function: Callable[Concatenate[V, B, C, D, E, P], R],
        /,
        **options: Unpack[PrimitiveOptions],
    ) -> Primitive[
        Callable[[Arg[V], Arg[B], Arg[C], Arg[D], Arg[E]], Expr[R]],
        Callable[Concatenate[V, B, C, D, E, P], R],
    ]: ...
    @overload
    def __call__(
        self,
        function: Callable[Concatenate[S, B, C, D, E, P], R],
        /,
        **options: Unpack[PrimitiveOptions],
    ) -> Primitive[
        Callable[[Arg[B], Arg[C], Arg[D], Arg[E]], Expr[R]],
        Callable[Concatenate[S, B, C, D, E, P], R],
    ]: ...
    @overload
    def __call__(
        self,
        function: Callable[Concatenate[A, B, C, D, E, P], R],
        /,
        **options: Unpack[PrimitiveOptions],
    ) -> Primitive[
        Callable[[Arg[A], Arg[B], Arg[C], Arg[D], Arg[E]], Expr[R]],
        Callable[Concatenate[A, B, C, D, E, P], R],
    ]: ...
    @overload
    def __call__(
        self,
        function: Callable[Concatenate[V, B, C, D, P], R],
        /,
        **options: Unpack[PrimitiveOptions],
    ) -> Primitive[
        Callable[[Arg[V], Arg[B], Arg[C], Arg[D]], Expr[R]], Callable[Concatenate[V, B, C, D, P], R]
    ]: ...
    @overload
    def __call__(
        self,
        function: Callable[Concatenate[S, B, C, D, P], R],
        /,
        **options: Unpack[PrimitiveOptions],
    ) -> Primitive[
        Callable[[Arg[B], Arg[C], Arg[D]], Expr[R]], Callable[Concatenate[S, B, C, D, P], R]
    ]: ...
    @overload
    def __call__(
        self,
        function: Callable[Concatenate[A, B, C, D, P], R],
        /,
        **options: Unpack[PrimitiveOptions],
    ) -> Primitive[
        Callable[[Arg[A], Arg[B], Arg[C], Arg[D]], Expr[R]], Callable[Concatenate[A, B, C, D, P], R]
    ]: ...
    @overload
    def __call__(
        self, function: Callable[Concatenate[V, B, C, P], R], /, **options: Unpack[PrimitiveOptions]
    ) -> Primitive[
        Callable[[Arg[V], Arg[B], Arg[C]], Expr[R]], Callable[Concatenate[V, B, C, P], R]
    ]: ...
    @overload
    def __call__(
        self, function: Callable[Concatenate[S, B, C, P], R], /, **options: Unpack[PrimitiveOptions]
    ) -> Primitive[Callable[[Arg[B], Arg[C]], Expr[R]], Callable[Concatenate[S, B, C, P], R]]: ...
    @overload
    def __call__(
        self, function: Callable[Concatenate[A, B, C, P], R], /, **options: Unpack[PrimitiveOptions]
    ) -> Primitive[
        Callable[[Arg[A], Arg[B], Arg[C]], Expr[R]], Callable[Concatenate[A, B, C, P], R]
    ]: ...
    @overload
    def __call__(
        self, function: Callable[Concatenate[V, B, P], R], /, **options: Unpack[PrimitiveOptions]
    ) -> Primitive[Callable[[Arg[V], Arg[B]], Expr[R]], Callable[Concatenate[V, B, P], R]]: ...
    @overload
    def __call__(
        self, function: Callable[Concatenate[S, B, P], R], /, **options: Unpack[PrimitiveOptions]
    ) -> Primitive[Callable[[Arg[B]], Expr[R]], Callable[Concatenate[S, B, P], R]]: ...
    @overload
    def __call__(
        self, function: Callable[Concatenate[A, B, P], R], /, **options: Unpack[PrimitiveOptions]
    ) -> Primitive[Callable[[Arg[A], Arg[B]], Expr[R]], Callable[Concatenate[A, B, P], R]]: ...
    @overload
    def __call__(
        self, function: Callable[Concatenate[V, P], R], /, **options: Unpack[PrimitiveOptions]
    ) -> Primitive[Callable[[Arg[V]], Expr[R]], Callable[Concatenate[V, P], R]]: ...
    @overload
    def __call__(
        self, function: Callable[Concatenate[S, P], R], /, **options: Unpack[PrimitiveOptions]
    ) -> Primitive[Callable[[], Expr[R]], Callable[Concatenate[S, P], R]]: ...
    @overload
    def __call__(
        self, function: Callable[Concatenate[A, P], R], /, **options: Unpack[PrimitiveOptions]
    ) -> Primitive[Callable[[Arg[A]], Expr[R]], Callable[Concatenate[A, P], R]]: ...
    @overload
    def __call__(
        self, function: Callable[P, R], /, **options: Unpack[PrimitiveOptions]
    ) -> Primitive[Callable[[], Expr[R]], Callable[P, R]]: ...
