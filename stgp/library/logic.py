"""Boolean operations and comparisons."""

from typing import TYPE_CHECKING, TypeVar

from stgp.trees.decorator import primitive
from stgp.trees.primitive import Group

T = TypeVar("T")
if TYPE_CHECKING:  # Through a decorator, mypy loses a constrained variable that the result lacks.
    N = TypeVar("N", bound=float)
else:
    N = TypeVar("N", int, float)


@primitive
def and_(a: bool, b: bool) -> bool:
    """Whether both are true. Both are always evaluated."""
    return a and b


@primitive
def or_(a: bool, b: bool) -> bool:
    """Whether either is true. Both are always evaluated."""
    return a or b


@primitive
def not_(a: bool) -> bool:
    """Whether it is false."""
    return not a


@primitive
def xor(a: bool, b: bool) -> bool:
    """Whether exactly one is true."""
    return a != b


@primitive
def nand(a: bool, b: bool) -> bool:
    """Whether either is false."""
    return not (a and b)


@primitive
def nor(a: bool, b: bool) -> bool:
    """Whether both are false."""
    return not (a or b)


@primitive
def equal(a: T, b: T) -> bool:
    """Whether `a == b`."""
    return a == b


@primitive(units="u, u -> 1")
def less(a: N, b: N) -> bool:
    """Whether `a < b`."""
    return a < b


@primitive(units="u, u -> 1")
def at_most(a: N, b: N) -> bool:
    """Whether `a <= b`."""
    return a <= b


GATES: Group = (and_, or_, not_, xor, nand, nor)
COMPARISONS: Group = (equal, less, at_most)
LOGIC: Group = (*GATES, *COMPARISONS)
