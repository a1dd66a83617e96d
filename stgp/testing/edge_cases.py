"""Primitives for random sets. Most have an edge case on which an interpreter could go wrong."""

import enum
import math
from collections.abc import Callable
from typing import Literal, TypeVar

import attrs
import numpy as np
from numpy.typing import NDArray

from stgp.trees.decorator import primitive
from stgp.trees.primitive import Group
from stgp.types.markers import Lazy, State

T = TypeVar("T")


class Colour(enum.Enum):
    RED = "red"
    GREEN = "green"
    BLUE = "blue"


@attrs.define
class World(State):
    count: int
    cells: NDArray[np.int64]
    level: float = 0.0


_PRIMES = (2, 3, 5, 7, 11)


@primitive(raises=IndexError)
def prime(index: int) -> int:
    return _PRIMES[index]


@primitive
def mul_mod(a: int, b: int) -> int:
    """The product may pass 64 bits, which is no fault inside a primitive."""
    return a * b * 4_000_000_007 % 1_000_003


@primitive(raises=ZeroDivisionError)
def ratio(a: int, b: int) -> float:
    return a / b


@primitive
def half(a: int) -> float:
    """An `int`, to be taken as a `float`."""
    return a // 2


@primitive(raises=ValueError)
def arcsine(a: float) -> float:
    return math.asin(a)


@primitive
def positive(a: int) -> int | None:
    return a if a > 0 else None


@primitive
def otherwise(a: T | None, default: Lazy[T]) -> T:
    return default() if a is None else a


@primitive
def attempt(work: Lazy[int], fallback: int) -> int:
    """It catches every fault, but must not catch a halt."""
    try:
        return work()
    except Exception:
        return fallback


@primitive
def total_until(term: Lazy[int], done: Lazy[bool]) -> int:
    """It may loop until the step limit."""
    total = 0
    while not done():
        total += term()
    return total


@primitive
def shade(a: int) -> Colour:
    return (Colour.RED, Colour.GREEN, Colour.BLUE)[a % 3]


@primitive
def is_red(colour: Colour) -> bool:
    return colour is Colour.RED


@primitive
def shift(a: int, by: Literal[1, 40]) -> int:
    return a << by


@primitive
def is_nothing(a: object) -> bool:
    return a is None


@primitive
def tick(world: World) -> int:
    world.count += 1
    return world.count


@primitive(raises=IndexError)
def peek(world: World, index: int) -> int:
    return int(world.cells[index])


@primitive(raises=IndexError)
def poke(world: World, index: int, value: int) -> None:
    world.cells[index] = value


@primitive
def pour(world: World, amount: float) -> bool:
    world.level += amount
    return world.level > 1


@primitive
def twice(function: Callable[[T], T], start: T) -> T:
    return function(function(start))


def mix(*values: object) -> int:
    """The body of each primitive that has a random signature."""
    total = 1
    for value in values:
        total = (total * 31 + (value % 97 if isinstance(value, int) else 5)) % 101
    return total


SCALAR: Group = (
    *(prime, mul_mod, ratio, half, arcsine, positive, otherwise, attempt, total_until),
    *(shade, is_red, shift, is_nothing),
)
