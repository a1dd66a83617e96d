"""`Argument[A]`: for a type checker, a tree that fills a parameter of the type `A`.

An `Expr[T]` fills `T`, and `Lazy[T]` too. mypy infers type variables through only one way to say
that, and pyright through only the other. mypy takes `MYPY` to be true.
"""

from collections.abc import Callable
from typing import Final, Protocol, TypeAlias, TypeVar

from stgp.trees.expr import Expr

__all__ = ["Argument"]

A = TypeVar("A")
R_co = TypeVar("R_co", covariant=True)


class _Delayed(Protocol[R_co]):
    def _delayed(self) -> R_co: ...


MYPY: Final = False
if MYPY:

    class Argument(Protocol[A]):
        def _fill(self, slot: A, /) -> A: ...

        # mypy infers a nested generic call from its slot first, and from both overloads of `_fill`
        # at once, which gives `Never`. This leaves it no solution, so it turns to the arguments.
        def _unled(self) -> Callable[[_Delayed[A]], int]: ...

else:
    Argument: TypeAlias = Expr[A] | _Delayed[A]
