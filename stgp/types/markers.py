"""The names that give an annotation a special meaning."""

from typing import TYPE_CHECKING, Any, Protocol, TypeVar

import numpy as np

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


class Promise:
    """A marker in `Annotated` that says more of a value than its class does."""

    @staticmethod
    def holds(value: Any) -> bool:
        """Whether a value of the annotated class keeps the promise."""
        raise NotImplementedError


class NonEmpty(Promise):
    """Marks a collection, string or array that has items: `Annotated[list[int], NonEmpty]`.

    Such a value may stand for a plain one, but not the other way round. The checks try no empty
    value of the type, and refuse examples, samples, constants and results that are empty.
    """

    @staticmethod
    def holds(value: Any) -> bool:
        return 0 not in value.shape if isinstance(value, np.ndarray) else len(value) > 0


class NonZero(Promise):
    """Marks an integer or a float that is not zero: `Annotated[float, NonZero]`.

    Such a value may stand for a plain one, but not the other way round. The checks try no zero
    of the type, and refuse examples, samples, constants, ranges and results that are or hold zero.
    """

    @staticmethod
    def holds(value: Any) -> bool:
        return bool(value != 0)
