"""Recursion schemes: loops whose shape is fixed, and whose steps are evolved lambdas.

Each one terminates: it walks a list once, or makes its case invalid after `MAX_ITERATIONS` steps.
A pair of states is passed to a lambda as two parameters, so it need not take a tuple apart.
"""

from collections.abc import Callable
from typing import TypeVar

from stgp.library.limits import limit_iterations
from stgp.trees.decorator import primitive
from stgp.trees.primitive import Group

T = TypeVar("T")
U = TypeVar("U")
# The two items of a pair. Each instance of a primitive is compiled, and the bound keeps them few.
A = TypeVar("A", bound=int | float | str)
B = TypeVar("B", bound=int | float | str)


@primitive
def let(value: T, body: Callable[[T], U]) -> U:
    """Compute a value once, for a body that may use it many times."""
    return body(value)


@primitive
def unpack(both: tuple[A, B], body: Callable[[A, B], U]) -> U:
    """A `let` for the two items of a pair."""
    left, right = both
    return body(left, right)


@primitive
def fold_pair(
    next_state: Callable[[A, B, T], A],
    next_other: Callable[[A, B, T], B],
    state: A,
    other: B,
    items: list[T],
) -> tuple[A, B]:
    """A fold with two states. Each step sees both as they were before the item.

    >>> library.fold_pair.function(
    ...     lambda s, n, item: s + item, lambda s, n, item: n + 1, 0, 0, [4, 6]
    ... )
    (10, 2)
    """
    for item in items:
        state, other = next_state(state, other, item), next_other(state, other, item)
    return state, other


@primitive
def scan_from(step: Callable[[U, T], U], state: U, items: list[T]) -> list[U]:
    """The state of a fold after each item.

    >>> library.scan_from.function(lambda total, item: total + item, 10, [1, 2, 3])
    [11, 13, 16]
    """
    states: list[U] = []
    for item in items:
        state = step(state, item)
        states.append(state)
    return states


@primitive
def unfold(is_done: Callable[[T], bool], step: Callable[[T], T], state: T) -> list[T]:
    """The state, its step, the step of that, and so on, without the first that is done.

    >>> library.unfold.function(lambda n: n > 20, lambda n: 2 * n, 3)
    [3, 6, 12]
    """
    states: list[T] = []
    while not is_done(state):
        limit_iterations(len(states) + 1)
        states.append(state)
        state = step(state)
    return states


@primitive
def iterate_until(is_done: Callable[[T], bool], step: Callable[[T], T], state: T) -> T:
    """The first state that is done.

    >>> library.iterate_until.function(lambda n: n > 20, lambda n: 2 * n, 3)
    24
    """
    iterations = 0
    while not is_done(state):
        iterations += 1
        limit_iterations(iterations)
        state = step(state)
    return state


@primitive
def iterate_pair(
    is_done: Callable[[A, B], bool],
    next_state: Callable[[A, B], A],
    next_other: Callable[[A, B], B],
    state: A,
    other: B,
) -> tuple[A, B]:
    """`iterate_until` with two states. Each step sees both as they were before it.

    >>> library.iterate_pair.function(
    ...     lambda a, b: b == 0, lambda a, b: b, lambda a, b: a % b, 12, 18
    ... )
    (6, 0)
    """
    iterations = 0
    while not is_done(state, other):
        iterations += 1
        limit_iterations(iterations)
        state, other = next_state(state, other), next_other(state, other)
    return state, other


@primitive
def map_indexed(function: Callable[[int, T], U], items: list[T]) -> list[U]:
    """The function of each index, from 0, and its item."""
    return [function(index, item) for index, item in enumerate(items)]


@primitive
def filter_indexed(test: Callable[[int, T], bool], items: list[T]) -> list[T]:
    """The items that pass a test of their index, from 0, and themselves."""
    return [item for index, item in enumerate(items) if test(index, item)]


SCHEMES: Group = (
    *(let, unpack, fold_pair, scan_from, unfold, iterate_until, iterate_pair),
    *(map_indexed, filter_indexed),
)
