"""`Argument[A]`: the static type of a tree that may fill a parameter of the type `A`.

An `Expr[T]` fills a parameter of the type `T`, and also one of the type `Lazy[T]`. mypy can infer
type variables through that only if it is written as a protocol, and pyright only if it is written
as a union. So there are two definitions: mypy takes any constant called `MYPY` to be true. The
methods that they match are declared on `Expr`, and do not exist at run time.
"""

from collections.abc import Callable
from typing import Final, Protocol, TypeAlias, TypeVar

from stgp.trees.expr import Expr

__all__ = ["Argument"]

A = TypeVar("A")
R_co = TypeVar("R_co", covariant=True)


class _AsLazy(Protocol[R_co]):
    def _as_lazy(self) -> R_co: ...


MYPY: Final = False
if MYPY:

    class Argument(Protocol[A]):
        def _fill(self, slot: A, /) -> A: ...

        # For a generic call inside another, mypy first infers the inner result from the outer
        # parameter, through both overloads of `_fill` at once, and gets `Never`. This method makes
        # that attempt fail, so that mypy infers the inner call from its own arguments instead.
        def _block_context(self) -> Callable[[_AsLazy[A]], int]: ...

else:
    Argument: TypeAlias = Expr[A] | _AsLazy[A]
