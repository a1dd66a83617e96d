"""Branches, sequences and bounded loops."""

from typing import TypeVar

from stgp.trees.decorator import primitive
from stgp.trees.primitive import Group
from stgp.types.markers import Lazy

T = TypeVar("T")
N = TypeVar("N", int, float)

MAX_REPEATS = 100
"""The most iterations of `times` and `while_`."""


@primitive
def if_(condition: bool, then: Lazy[T], otherwise: Lazy[T]) -> T:
    """`then` if the condition holds, and else `otherwise`. Only that one is evaluated."""
    return then() if condition else otherwise()


@primitive(units="u, u, 1, 1 -> 1")
def if_less(a: N, b: N, then: Lazy[T], otherwise: Lazy[T]) -> T:
    """`then` if `a < b`, and else `otherwise`. Only that one is evaluated."""
    return then() if a < b else otherwise()


@primitive
def seq(first: None, second: None) -> None:
    """Two actions. Arguments run left to right, so there is nothing left to do."""


@primitive
def times(count: int, work: Lazy[None]) -> None:
    """Do some work `count` times, up to 100."""
    for _ in range(min(count, MAX_REPEATS)):
        work()


@primitive
def while_(condition: Lazy[bool], work: Lazy[None]) -> None:
    """Do some work while a condition holds, up to 100 times."""
    for _ in range(MAX_REPEATS):
        if not condition():
            return
        work()


CONTROL: Group = (if_, if_less, seq, times, while_)
