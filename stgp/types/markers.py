"""The two names that give an annotation a special meaning."""

from typing import TYPE_CHECKING, Protocol, TypeVar

T_co = TypeVar("T_co", covariant=True)


class State:
    """The world that programs act on.

    A first parameter whose class derives from `State` is supplied by the run, not evolved.
    """

    __slots__ = ()

    if TYPE_CHECKING:
        # Type checkers have no "any type but this one". Hiding a method that every other object
        # has lets the overloads of `primitive` tell a state from `object` or a type variable.
        __sizeof__: None  # type: ignore[assignment]


class Lazy(Protocol[T_co]):
    """An argument that is evaluated each time it is called, and not otherwise."""

    def __call__(self) -> T_co: ...
