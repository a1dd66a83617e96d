"""The names that give an annotation a special meaning."""

from typing import TYPE_CHECKING, Any, Protocol, TypeVar

import numpy as np

T_co = TypeVar("T_co", covariant=True)


class State:
    """The world that programs act on.

    A first parameter whose class derives from `State` is supplied by the run, not evolved.

    Example:
        >>> class Robot(stgp.State):
        ...     position = 0
        >>> @stgp.primitive
        ... def forward(robot: Robot) -> None:
        ...     robot.position += 1
        >>> def plan(robot: Robot) -> None: ...
        >>> primitives, robot = stgp.PrimitiveSet([forward, library.seq], signature=plan), Robot()
        >>> primitives.compile("seq(forward, forward)")(robot)
        >>> robot.position
        2
    """

    __slots__ = ()

    if TYPE_CHECKING:
        # Type checkers have no "any type but this one". Hiding a method that every other object
        # has lets the overloads of `primitive` tell a state from `object` or a type variable.
        __sizeof__: None  # type: ignore[assignment]


class Lazy(Protocol[T_co]):
    """An argument that is evaluated each time it is called, and not otherwise.

    It cannot be called after the program has returned. In a tree, `Lazy[T]` takes any `T`.

    Example:
        >>> @stgp.primitive
        ... def or_else(first: int, second: stgp.Lazy[int]) -> int:
        ...     return first or second()
        >>> def f(n: int) -> int: ...
        >>> primitives = stgp.PrimitiveSet([or_else, library.quotient, library.sub], signature=f)
        >>> primitives.compile("or_else(n, quotient(n, sub(n, n)))")(5)  # It never divides.
        5
    """

    def __call__(self) -> T_co:
        """Evaluate the argument."""


class Promise:
    """A marker in `Annotated` that says more of a value than its class does."""

    @staticmethod
    def holds(value: Any) -> bool:
        """For stgp's own use: whether a value of the annotated class keeps the promise."""
        raise NotImplementedError


class NonEmpty(Promise):
    """Marks a collection, string or array that has items: `Annotated[list[int], NonEmpty]`.

    Such a value may stand for a plain one, but not the other way round. The checks try no empty
    value of the type, and refuse examples, samples, constants and results that are empty.

    Example:
        >>> from typing import Annotated
        >>> @stgp.primitive
        ... def largest(items: Annotated[list[int], stgp.NonEmpty]) -> int:
        ...     return max(items)  # It needs no `raises=ValueError`.
        >>> def f(items: Annotated[list[int], stgp.NonEmpty]) -> int: ...
        >>> stgp.PrimitiveSet([largest], signature=f).compile("largest(items)")([3, 8])
        8
    """

    @staticmethod
    def holds(value: Any) -> bool:
        return 0 not in value.shape if isinstance(value, np.ndarray) else len(value) > 0


class NonZero(Promise):
    """Marks an integer or a float that is not zero: `Annotated[float, NonZero]`.

    Such a value may stand for a plain one, but not the other way round. The checks try no zero
    of the type, and refuse examples, samples, constants, ranges and results that are or hold zero.

    Example:
        >>> from typing import Annotated
        >>> stgp.ephemeral(Annotated[int, stgp.NonZero], low=-3, high=3)
        Traceback (most recent call last):
        stgp.errors.TypeMismatchError: ephemeral(...) could draw 0. Use one range for each ...
    """

    @staticmethod
    def holds(value: Any) -> bool:
        return bool(value != 0)
